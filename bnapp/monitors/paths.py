"""The observed and the simulated paths of a monitor, from tables or from regressions on values.

A fixed regression's forecast of a row does not depend on the earlier rows. So it is computed once,
and each null path draws the monitored variable from it, with the rest of the row as observed.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bnapp.learning.inputs import create_rng
from bnapp.model.arrays import Floats, Ints
from bnapp.model.cpds import draw_states
from bnapp.model.dataset import MISSING
from bnapp.model.progress import Progress, ignore_progress
from bnapp.monitors import value_forecasts
from bnapp.monitors.config import MonitorConfig
from bnapp.monitors.null_distribution import compute_checkpoints, simulate_null_paths
from bnapp.monitors.prequential import (
    PathSpec,
    check_path_size,
    compute_loss_terms,
    compute_z,
    score_forecasts,
)


def score_each_row(config: MonitorConfig, spec: PathSpec, progress: Progress) -> Floats:
    """Return S, E and V, each as (targets, losses, rows)."""
    codes, checkpoints = config.data.codes[:, None], np.arange(1, len(config.data) + 1)
    if not config.forecasts_from_values:
        return score_forecasts(config, spec, codes, checkpoints, progress)[:, :, :, 0]
    check_path_size(spec, len(checkpoints))
    terms = np.empty((3, len(spec.targets), len(spec.losses), len(checkpoints)))
    for index, (name, _, forecast) in enumerate(_iter_forecasts(config, spec, progress)):
        counts = config.data.get_column(name) == np.arange(len(forecast))[:, None]
        for loss_index, loss in enumerate(spec.losses):
            terms[:, index, loss_index] = compute_loss_terms(forecast, counts, loss, False)
    return terms


def compute_paths(
    config: MonitorConfig, spec: PathSpec, null_count: int, seed: int, progress: Progress
) -> Floats:
    """Return Z as (targets, losses, data sets, checkpoints). The first data set is the observed."""
    checkpoints = compute_checkpoints(len(config.data))
    if not config.forecasts_from_values:
        codes = config.data.codes[:, None]
        terms = score_forecasts(config, spec, codes, checkpoints, ignore_progress)
        null_paths = simulate_null_paths(config, spec, null_count, seed, progress)
        return np.concatenate([compute_z(terms).astype(np.float32), null_paths], axis=2)
    shape = (len(spec.targets), len(spec.losses), 1 + null_count, len(checkpoints))
    paths: np.ndarray = np.empty(shape, np.float32)
    rng, starts, rows = create_rng(seed), np.append(0, checkpoints[:-1]), np.arange(checkpoints[-1])
    for index, (name, kind, forecast) in enumerate(_iter_forecasts(config, spec, progress)):
        codes = config.data.get_column(name)
        state_terms = [_score_each_state(forecast, codes, loss) for loss in spec.losses]
        null_forecast = _get_null_forecast(config, name, kind, forecast)
        for set_index in range(1 + null_count):
            if set_index and null_forecast is not None:
                codes = draw_states(null_forecast.T, len(rows), rng)
            for loss_index, (surprises, moments) in enumerate(state_terms):
                terms = np.add.reduceat([surprises[codes, rows], *moments], starts, axis=1)
                paths[index, loss_index, set_index] = compute_z(terms)
    return paths


def forecast_observed_states(
    config: MonitorConfig, name: str, required_names: Iterable[str]
) -> Floats:
    """Return the probability of each row's state of `name`, or NaN without `required_names`."""
    rows = np.flatnonzero(value_forecasts.has_values(config.columns, required_names))
    forecast = value_forecasts.forecast_from_parents(config.model, config.columns, name, rows)
    probabilities, codes = np.full(len(config.data), np.nan), config.data.get_column(name)[rows]
    probabilities[rows] = forecast[codes, np.arange(len(rows))]
    return probabilities


def _iter_forecasts(
    config: MonitorConfig, spec: PathSpec, progress: Progress
) -> Iterator[tuple[str, str, Floats]]:
    """Yield each target's name, kind and forecast. A row that is not scored has only zeros."""
    model, columns, marginals = config.model, config.columns, dict[str, Floats]()
    for index, (name, kind) in enumerate(spec.targets):
        progress(index / len(spec.targets), "forecasting each row")
        if kind == "conditional":
            forecast, is_exact = value_forecasts.forecast_from_values(model, columns, name)
            forecast = forecast * is_exact
        elif kind == "marginal":
            marginals = marginals or value_forecasts.forecast_marginals(model)
            forecast = marginals[name].repeat(len(config.data), axis=1)
        else:
            rows = np.arange(len(config.data))
            forecast = value_forecasts.forecast_from_parents(model, columns, name, rows)
        yield name, kind, forecast


def _score_each_state(forecast: Floats, codes: Ints, loss: str | int) -> tuple[Floats, Floats]:
    """Return S if each row had each state, and E and V. They are 0 where `codes` is missing."""
    indicators = np.eye(len(forecast), dtype=bool)[:, :, None] & (codes != MISSING)
    terms = np.array([compute_loss_terms(forecast, counts, loss, False) for counts in indicators])
    return terms[:, 0], terms[0, 1:]


def _get_null_forecast(
    config: MonitorConfig, name: str, kind: str, forecast: Floats
) -> Floats | None:
    """Return the distribution of `name` in the sorted rows, or None if it is what sorts them."""
    if (order_by := config.order_by) is None or order_by not in config.model.graph:
        return forecast
    if name == order_by:
        return None
    if kind != "marginal":
        return forecast
    columns = {order_by: config.columns[order_by]}
    return value_forecasts.forecast_from_values(config.model, columns, name)[0]
