"""Forecasts of readable ranges by a fixed network, whose regressions use the unbinned values.

Each result has the shape (ranges, rows).
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bnapp.inference.numeric_cases import predict_rows
from bnapp.inference.queries import posteriors
from bnapp.inference.range_queries import get_range_probabilities, sum_ranges
from bnapp.model.arrays import Bools, Floats, Ints, iter_blocks
from bnapp.model.compilation import compile_table, select_regression
from bnapp.model.cpds import NumericCPD
from bnapp.model.evidence import list_ranges
from bnapp.model.network import Network
from bnapp.model.numeric import Columns

_BLOCK_ROWS = 20_000
_SAMPLED_PSEUDO_COUNT = 1e-3
"""Added to a sampled forecast, in which a zero does not mean that the range is impossible."""


def forecast_from_parents(model: Network, columns: Columns, name: str, rows: Ints) -> Floats:
    """Forecast `name` in `rows` from its parents or, if one is missing, from its predecessors."""
    ranges, parents = list_ranges(model, name), model.parents(name)
    forecast, is_complete = np.empty((len(ranges), len(rows))), has_values(columns, parents)[rows]
    complete_indices = np.flatnonzero(is_complete)
    for block in iter_blocks(len(complete_indices), _BLOCK_ROWS):
        indices = complete_indices[block]
        observed = {parent: columns[parent][rows[indices]] for parent in parents}
        forecast[:, indices] = _evaluate_cpd(model, name, observed).T
    if not is_complete.all():
        order, incomplete_rows = model.graph.order, rows[~is_complete]
        predecessors = {v: columns[v][incomplete_rows] for v in order[: order.index(name)]}
        probabilities, is_exact = forecast_from_values(model, predecessors, name)
        probabilities[:, ~is_exact | ~probabilities.any(axis=0)] += _SAMPLED_PSEUDO_COUNT
        forecast[:, ~is_complete] = probabilities / probabilities.sum(axis=0)
    return forecast


def forecast_from_values(model: Network, columns: Columns, name: str) -> tuple[Floats, Bools]:
    """Forecast `name` from the other `columns`, and return which rows needed no sampling."""
    predictions = predict_rows(model, columns, name)
    forecast = sum_ranges(np.nan_to_num(predictions.probabilities), list_ranges(model, name))
    return forecast, predictions.is_exact


def forecast_marginals(model: Network) -> dict[str, Floats]:
    """Forecast each variable from nothing, as one column for all rows."""
    result = posteriors(model)
    return {name: get_range_probabilities(result, name)[:, None] for name in model.variables}


def has_values(columns: Columns, names: Iterable[str]) -> Bools:
    """Return which rows have a value of each of `names`."""
    is_complete = np.ones(len(next(iter(columns.values()))), bool)
    for name in names:
        is_complete &= ~np.isnan(columns[name])
    return is_complete


def _evaluate_cpd(model: Network, name: str, observed: Columns) -> Floats:
    """Return the probabilities of the ranges, as (rows, ranges) or one row for all."""
    ranges = list_ranges(model, name)
    if not isinstance(cpd := select_regression(model, name, observed), NumericCPD):
        return sum_ranges(compile_table(model, name, observed), ranges, 1)
    # Evaluating the distribution only at the cuts between ranges is many times faster.
    scale = model.scales[name]
    starts = [item.start for item in ranges if item.start < scale.bin_count]
    cuts, proportions = tuple(scale.cuts[i - 1] for i in starts[1:]), scale.proportions[starts]
    scale = replace(
        scale, cuts=cuts, points=scale.points[starts], proportions=proportions, ranges=()
    )
    return np.atleast_2d(cpd.compute_bin_probabilities(observed, scale, len(ranges)))
