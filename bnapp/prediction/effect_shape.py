"""The partial dependence (Friedman 2001) of a prediction on one column."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.learning.inputs import DataInput
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.numeric import is_number
from bnapp.model.progress import Progress, ignore_progress
from bnapp.prediction import messages
from bnapp.prediction.case_reading import read_cases
from bnapp.prediction.forecasts import find_state, forecast_rows, select_default_state
from bnapp.prediction.metrics import compute_quantiles
from bnapp.prediction.splits import get_case_weights

if TYPE_CHECKING:
    import pandas as pd

_MAX_ROWS, _GRID_SIZE, _MAX_STATES = 300, 15, 50


@dataclass(frozen=True, eq=False)
class EffectShape:
    """The result of `compute_effect_shape`."""

    column: str
    target: str
    state: str | None
    is_numeric: bool
    """Whether `values` are numbers, not labels."""
    values: tuple[float, ...] | tuple[str, ...]
    predictions: Floats
    case_counts: Floats

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"value": self.values, "prediction": self.predictions, "cases": self.case_counts}
        return pd.DataFrame(columns)

    @property
    def sentence(self) -> str:
        return messages.describe_effect_shape(self)


def compute_effect_shape(
    network: Network,
    data: DataInput,
    target: str,
    column: str,
    state: str | None = None,
    progress: Progress = ignore_progress,
) -> EffectShape:
    """Compute the average prediction as one column varies and the others keep their values.

    This partial dependence describes the model. It is not the effect of an intervention.

    Parameters
    ----------
    network
        The network to predict with.
    data
        The cases to average over. Above 300 rows, a fixed sample of 300 is used.
    target
        The variable to predict.
    column
        The variable to vary: over its central 99% if it is numeric, and otherwise over its 50 most
        frequent states.
    state
        The state whose probability is averaged, by default as in `evaluate_predictions`. For a
        numeric target, the mean is averaged.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    EffectShape
        With `state`, `is_numeric` and `sentence`. `table` has the columns value (in the units of
        `column`), prediction, and cases (the number that are nearest to the value).

    Raises
    ------
    InputError
        If a name is unknown, `column` is `target`, or `data` has no value of `column`.
    """
    check_type(network, "network", Network)
    if network.index(column) == network.index(target):
        raise InputError(f"`column` and `target` are both {target!r}. Choose another column.")
    cases = read_cases(network, data)
    columns, weights = cases.to_columns(network), get_case_weights(cases.data)
    if not (is_used := is_number(columns[column]) & (weights > 0)).any():
        raise InputError(f"`data` has no value of {column!r}, so there is no range to vary it in.")
    is_numeric = column in network.scales
    grid, case_counts = _build_grid(columns[column][is_used], weights[is_used], is_numeric)
    state = _select_state(network, target, state, columns[target], weights)
    rows = np.arange(len(weights))
    if len(rows) > _MAX_ROWS:
        rows = _sample_rows(weights)
        weights = np.ones(_MAX_ROWS)
    columns = {name: np.tile(values[rows], len(grid)) for name, values in columns.items()}
    forecast = forecast_rows(
        network, {**columns, column: grid.repeat(len(rows))}, target, progress
    ).values
    predictions = forecast[0 if state is None else network.states(target).index(state)]
    # A row that is impossible at a value has no forecast there.
    averages = np.ma.average(np.ma.masked_invalid(predictions.reshape(len(grid), -1)), 1, weights)
    values = grid.tolist() if is_numeric else [network.states(column)[int(code)] for code in grid]
    return EffectShape(
        column,
        target,
        state,
        is_numeric,
        tuple(values),
        np.ma.filled(averages, np.nan),
        case_counts,
    )


def _build_grid(values: Floats, weights: Floats, is_numeric: bool) -> tuple[Floats, Floats]:
    """Return the values to predict at, and the number of cases that are nearest to each."""
    grid, indices = np.unique_inverse(values)
    if not is_numeric or len(grid) <= 2 * _GRID_SIZE:
        counts = np.bincount(indices, weights).astype(float)
        kept_indices = np.sort(np.argsort(-counts, kind="stable")[:_MAX_STATES])
        return grid[kept_indices], counts[kept_indices]
    quantiles = compute_quantiles(values, np.linspace(0.005, 0.995, _GRID_SIZE), weights)
    # Equal steps resolve the tails, where quantiles are far apart.
    steps = grid[np.searchsorted(grid, np.linspace(quantiles[0], quantiles[-1], _GRID_SIZE))]
    grid = np.union1d(quantiles, steps)
    # Round to the second significant digit of the median step, for readable values.
    if len(grid) > 1:
        digits = 1 - math.floor(math.log10(np.median(np.diff(grid))))
        grid = np.unique([round(value, digits) for value in grid.tolist()])
    nearest_indices = np.searchsorted(grid[:-1] / 2 + grid[1:] / 2, values)
    return grid, np.bincount(nearest_indices, weights, len(grid)).astype(float)


def _sample_rows(weights: Floats) -> np.ndarray:
    """Draw a systematic sample of shuffled rows, with probabilities proportional to `weights`."""
    order = np.random.default_rng(0).permutation(len(weights))
    cdf = weights[order].cumsum() / weights.sum()
    return order[np.searchsorted(cdf, (np.arange(_MAX_ROWS) + 0.5) / _MAX_ROWS)]


def _select_state(
    network: Network, target: str, state: str | None, codes: Floats, weights: Floats
) -> str | None:
    if target in network.scales:
        return None
    states = network.states(target)
    if state is not None:
        return find_state(target, states, state)
    has_code = ~np.isnan(codes)
    counts = np.bincount(codes[has_code].astype(int), weights[has_code], len(states))
    return select_default_state(states, counts * 1.0)
