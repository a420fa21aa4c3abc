"""A network with regressions, as small tables over the readable ranges of its variables.

Tables over fine bins are too sparse to learn row by row, or to describe in a sentence. A range is
a coarse parent, so these tables are approximate, and each test must allow for that.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from bnapp.inference.assignments import sample
from bnapp.inference.plan import get_plan
from bnapp.learning.counts import compute_cell_indices, count_states
from bnapp.learning.independence_tests import compute_g_statistics
from bnapp.learning.inputs import create_rng
from bnapp.model import binning
from bnapp.model.arrays import Floats
from bnapp.model.dataset import MISSING, CountSource, Dataset
from bnapp.model.network import Network, NetworkStructure
from bnapp.model.range_states import build_range_variables
from bnapp.monitors.value_forecasts import forecast_from_parents

_TABLE_CELL_LIMITS, _MAX_PLAN_CELLS = (500, 100, 0), 20_000
"""The first limit on a regression's table is used with which the plan is small enough."""
_PRIOR_ROWS, _MAX_AVERAGED_ROWS = 3_000, 200_000


def build_range_network(model: Network) -> Network:
    """Return the ranges and arcs of `model`, with uniform tables.

    A regression with too many parents for a table keeps those that predict it best.
    """
    arguments = (empty_network := build_range_variables(model)).to_arguments()
    states, parents = arguments["states"], _select_parents(model, empty_network)
    shapes = {name: [len(states[v]) for v in (*parents[name], name)] for name in states}
    tables = {name: np.full(shape, 1 / shape[-1]) for name, shape in shapes.items()}
    return Network(states, parents, tables, empty_network.recipe)


def align_to_ranges[T: CountSource](data: T, model: Network, network: Network) -> T:
    """Align `data` to the range `network`. Its columns may have the fine bins of `model`."""
    if isinstance(data, Dataset):
        names = [v for v in model.scales if data.labels.get(v) == model.states(v)]
        names = [name for name in names if name not in data.measurements]
        values = {name: binning.get_network_values(data, model, name) for name in names}
        data = replace(data, measurements={**data.measurements, **values}) if values else data
    return data.align_to(network)


def average_tables(model: Network, network: Network, data: CountSource) -> Network:
    """Give each table of `network` the mean forecast of `model` for the rows in each table row.

    The expected counts are then those of the regressions on the values, wherever in its range each
    parent lies. A table row with no data has the mean forecast for simulated rows.
    """
    datasets = _simulate_rows(model, network), data.sample_rows(_MAX_AVERAGED_ROWS, create_rng(0))
    tables = {name: network.table(name) for name in network.variables}
    for rows in datasets:
        columns = rows.to_columns(model)
        for name, table in tables.items():
            totals = _sum_forecasts(model, network, rows, columns, name)
            counts = totals.sum(axis=-1, keepdims=True)
            tables[name] = np.divide(totals, counts, out=table.copy(), where=counts > 0)
    return network.with_tables(tables)


def list_coarse_parents(model: Network, network: Network, name: str) -> list[str]:
    """Return the parents in `model` that the table in `network` has only as ranges, or omits."""
    return [v for v in model.parents(name) if v in model.scales or v not in network.parents(name)]


def _sum_forecasts(
    model: Network, network: Network, data: Dataset, columns: Mapping[str, Floats], name: str
) -> Floats:
    cells, shape = compute_cell_indices(data, network.get_family(name)), network.table(name).shape
    rows = np.flatnonzero(cells != MISSING)
    forecast = forecast_from_parents(model, columns, name, rows)
    forecast *= 1 if data.weights is None else data.weights[rows]
    table_rows, row_count = cells[rows] // shape[-1], math.prod(shape[:-1])
    totals = [np.bincount(table_rows, probabilities, row_count) for probabilities in forecast]
    return np.transpose(totals).reshape(shape).astype(float)


def _select_parents(model: Network, empty_network: Network) -> dict[str, tuple[str, ...]]:
    sizes = dict(zip(model.variables, empty_network.structure.sizes, strict=True))
    get_rows = cache(partial(_simulate_rows, model, empty_network))

    def compute_dependence(child: str, parent: str) -> float:
        counts = count_states(get_rows(), [child, parent])[None]
        return float(compute_g_statistics(counts, np.array([sizes[parent]]))[0][0])

    def select_family(name: str, cell_limit: int) -> tuple[str, ...]:
        parents = model.parents(name)
        cell_count = math.prod(sizes[member] for member in model.get_family(name))
        if name not in model.regressions or len(parents) < 2 or cell_count <= cell_limit:
            return parents
        best_parent, *ranking = sorted(parents, key=partial(compute_dependence, name), reverse=True)
        selected_names, cell_count = {best_parent}, sizes[name] * sizes[best_parent]
        for parent in ranking:
            if cell_count * sizes[parent] <= cell_limit:
                selected_names.add(parent)
                cell_count *= sizes[parent]
        return tuple(filter(selected_names.__contains__, parents))

    for cell_limit in _TABLE_CELL_LIMITS:
        parents = {name: select_family(name, cell_limit) for name in model.variables}
        families = tuple(tuple(map(model.index, (*parents[name], name))) for name in parents)
        plan = get_plan(NetworkStructure(tuple(sizes.values()), families))
        if plan.cell_count <= _MAX_PLAN_CELLS:
            break
    return parents


def _simulate_rows(model: Network, network: Network) -> Dataset:
    return sample(model, _PRIOR_ROWS, 0).align_to(network)
