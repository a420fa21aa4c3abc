"""The monitor of one variable: its Z path and a calibrated simultaneous band.

The formulas are in `prequential`, and those of the band in `null_distribution` and `bands`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnapp.inference.blanket import list_blanket_families
from bnapp.learning.counts import compute_cell_indices
from bnapp.model.arguments import check_choice, check_type
from bnapp.model.arrays import Bools, Floats, Ints, freeze_array
from bnapp.model.checks import check_integer, check_number
from bnapp.model.dataset import MISSING
from bnapp.model.errors import InputError
from bnapp.model.evidence import normalise_value
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.monitors import messages
from bnapp.monitors.bands import compute_threshold, fit_envelope, get_simulation_count
from bnapp.monitors.config import DataFrame, MonitorConfig, MonitorInput, build_config, build_frame
from bnapp.monitors.null_distribution import compute_checkpoints
from bnapp.monitors.order import RowOrder
from bnapp.monitors.paths import compute_paths, score_each_row
from bnapp.monitors.prequential import PathSpec, compute_z

_MIN_SIMULATIONS, _MAX_SURPLUS_STATES = 199, 12


@dataclass(frozen=True, eq=False)
class MonitorBand:
    """Each array has the shape (paths, rows): first Z, then the surplus of each monitored state."""

    low: Floats
    high: Floats
    outside: Bools
    nearest: int
    """The index of the surplus path with the largest deviation, or 0 if there is none."""

    def __post_init__(self) -> None:
        freeze_fields(self)


@dataclass(frozen=True, eq=False)
class NodeMonitor:
    """The result of `node_monitor`, which documents the attributes."""

    variable: str
    kind: str
    parents: Mapping[str, str]
    score: str
    level: float
    seed: int
    trial: MonitorConfig
    losses: tuple[str | int, ...]
    sums: Floats
    """S, E and V, each as (losses, rows)."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @cached_property
    def paths(self) -> Floats:
        return freeze_array(compute_z(self.sums))

    @property
    def z(self) -> Floats:
        return self.paths[0]

    @property
    def rows(self) -> Ints:
        return self.trial.row_numbers

    @property
    def states(self) -> list[str]:
        return [self.trial.network.states(self.variable)[int(code)] for code in self.losses[1:]]

    @property
    def blanks(self) -> int:
        return int((self.trial.data.get_column(self.variable) == MISSING).sum())

    @property
    def impossible(self) -> Ints:
        return self.rows[np.isinf(self.sums[0, 0])]

    @cached_property
    def band(self) -> MonitorBand:
        return calibrate_band(self)

    @property
    def alarm(self) -> bool:
        return bool(self.impossible.size or self.band.outside.any())

    @property
    def table(self) -> DataFrame:
        return self.build_table(self.band)

    def build_table(self, band: MonitorBand | None) -> DataFrame:
        """Build `table` with a band that was calibrated separately, or without one."""
        states = self.trial.data.select([self.variable]).to_frame()[self.variable]
        terms = np.where(states.isna(), np.nan, self.sums[:, 0])
        columns = {"row": self.rows, "state": states.array}
        columns |= dict(zip(("surprise", "expected", "variance"), terms, strict=True))
        for index, prefix in enumerate(["", *(f"surplus of {state}: " for state in self.states)]):
            columns[f"{prefix}z"] = self.paths[index]
            if band is not None:
                columns |= {f"{prefix}low": band.low[index], f"{prefix}high": band.high[index]}
        return build_frame(columns)


def node_monitor(
    network: Network,
    data: MonitorInput,
    variable: str,
    kind: str = "marginal",
    alpha: float | None = None,
    *,
    parents: Mapping[str, str] | None = None,
    score: str = "log",
    tables: str = "learned",
    order_by: RowOrder = None,
    level: float = 0.05,
    seed: int = 0,
) -> NodeMonitor:
    """Forecast a variable in each row from the preceding rows, and test the forecasts.

    With the loss S of each row, its expectation E and its variance V under the forecast, the path
    is `Z = (ΣS - ΣE) / sqrt(ΣV)` (Leonelli, Ramanathan and Wilkerson, bnmonitor). For up to 12
    states, each state's standardised surplus of observed over expected count is monitored too. One
    simultaneous band covers all these paths. It is simulated on first use.

    Parameters
    ----------
    network
        The network to check.
    data
        A data set, a data frame or a path, with one row per case.
    variable
        The variable to forecast.
    kind
        "marginal" uses no evidence, "conditional" uses the rest of the row, and "parent-child"
        covers only the rows that match `parents`.
    alpha
        The pseudo-count of each row of a table. By default the largest number of states, or 20 for
        updated tables.
    parents
        A state, or a readable range, for each parent, for the kind "parent-child".
    score
        The loss: "log" or "brier".
    tables
        "learned" from the preceding rows, which tests only the arcs; the network's own, "fixed" or
        "updated" by each row; or "in-sample", fitted with the row included, as in bnmonitor.
    order_by
        A column to sort by, or `Shuffled`. By default the file order.
    level
        The probability of a false alarm, from 0.005 to 0.5.
    seed
        The seed of the band's simulation.

    Returns
    -------
    NodeMonitor
        `z` is the path in forecasting order, NaN until a forecast is non-uniform, and `rows` has
        the 1-based row numbers. `paths` adds the surplus of each of `states`. `band` has `low`,
        `high` and `outside` for each path. `alarm` is true if a path leaves the band, or if
        `impossible` lists rows whose state had probability 0. `blanks` counts the rows that lack
        the variable. `table` has `row`, `state`, `surprise`, `expected`, `variance`, `z`, `low` and
        `high`, and the last three again for each state, prefixed with "surplus of STATE: ".

    Raises
    ------
    InputError
        If an argument is invalid, the rows have weights, or no selected row has the variable.
    TooLargeError
        Above 20,000,000 path points, or 10,000,000,000 parameters times rows.
    """
    config = build_config(network, data, alpha, tables, order_by)
    check_choice(kind, "kind of monitor (`kind`)", messages.MONITOR_KINDS)
    check_type(parents, "parents", Mapping | None)
    check_test_options(score, level, seed)
    return build_monitor(config, variable, kind, parents or {}, score, level, seed)


def build_monitor(
    config: MonitorConfig,
    variable: str,
    kind: str,
    parents: Mapping[str, str],
    score: str,
    level: float = 0.05,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> NodeMonitor:
    network, state_count = config.network, len(config.network.states(variable))
    config.check_no_weights(f"The {kind} monitor")
    if kind == "parent-child":
        config = config.select_parent_configuration(variable, parents)
        parents = {name: str(normalise_value(network, name, parents[name])) for name in parents}
    elif parents:
        raise InputError(f"`parents` applies only to kind='parent-child', not to kind={kind!r}.")
    elif kind == "marginal":
        config = config.select_ancestors([variable])
    else:
        names = list_blanket_families(network, variable)
        # With a missing value in the Markov blanket, any other variable may affect the forecast.
        if all(compute_cell_indices(config.data, network.get_family(v)).min() >= 0 for v in names):
            config = config.select_ancestors(names)
    if config.data.get_column(variable).max() == MISSING:
        raise InputError(f"None of these rows has a value of {variable!r}. Choose other rows.")
    # The two surpluses of a binary variable differ only in sign.
    surplus_codes = range(1 if state_count <= 2 else 0, state_count)
    losses = (score, *surplus_codes) if state_count <= _MAX_SURPLUS_STATES else (score,)
    terms = score_each_row(config, PathSpec([(variable, kind)], losses), progress)[:, 0]
    return NodeMonitor(variable, kind, dict(parents), score, level, seed, config, losses, terms)


def calibrate_band(monitor: NodeMonitor, progress: Progress = ignore_progress) -> MonitorBand:
    config, spec = monitor.trial, PathSpec([(monitor.variable, monitor.kind)], monitor.losses)
    checkpoints = compute_checkpoints(len(config.data))
    simulation_count = get_simulation_count(monitor.level / 10, _MIN_SIMULATIONS)
    [paths] = compute_paths(config, spec, simulation_count, monitor.seed, progress)
    # Sorting by a coarse parent gives the path a trend, which updating the tables only at the
    # checkpoints would distort. The observed path is then judged with that same updating.
    has_trend = not config.sorted_variables.isdisjoint(config.coarse_parents)
    if not has_trend:
        paths = np.concatenate([monitor.paths[:, None, checkpoints - 1], paths[:, 1:]], axis=1)
    envelope = fit_envelope(paths, checkpoints)
    maxima = envelope.compute_deviations(paths).max(axis=2)
    threshold = compute_threshold(monitor.level, maxima[:, 1:].max(axis=0))
    low, high = envelope.interpolate_bounds(checkpoints, threshold)
    if has_trend:
        rows, observed_paths = np.arange(1, len(config.data) + 1), np.nan_to_num(paths[:, 0])
        offsets = monitor.paths - [np.interp(rows, checkpoints, path) for path in observed_paths]
        low, high = low + np.nan_to_num(offsets), high + np.nan_to_num(offsets)
    # Null paths are in single precision, and a path that ties with them is not outside.
    is_outside = (monitor.paths < low - 1e-4) | (monitor.paths > high + 1e-4)
    surplus_index = int(maxima[1:, 0].argmax()) + 1 if len(maxima) > 1 else 0
    return MonitorBand(low, high, is_outside, surplus_index)


def z_paths(
    network: Network,
    data: MonitorInput,
    kind: str = "marginal",
    alpha: float | None = None,
    *,
    score: str = "log",
    tables: str = "learned",
    order_by: RowOrder = None,
    progress: Progress = ignore_progress,
) -> DataFrame:
    """Compute every variable's Z path in one pass, without bands. See `node_monitor`.

    Parameters
    ----------
    network
        The network to check.
    data
        A data set, a data frame or a path, with one row per case.
    kind
        "marginal" or "conditional".
    alpha
        The pseudo-count of each row of a table, as for `node_monitor`.
    score
        The loss: "log" or "brier".
    tables
        "learned", "fixed", "updated" or "in-sample", as for `node_monitor`.
    order_by
        A column to sort by, or `Shuffled`. By default the file order.
    progress
        Called with the fraction complete and a description of the step.

    Returns
    -------
    DataFrame
        A column for each variable, in forecasting order, indexed by the 1-based `row` number.

    Raises
    ------
    InputError
        If an argument is invalid, or the rows have weights.
    TooLargeError
        Above 20,000,000 path points, or 10,000,000,000 parameters times rows.
    """
    import pandas as pd

    check_choice(kind, "kind of monitor (`kind`)", messages.MONITOR_KINDS)
    check_choice(score, "scoring rule (`score`)", messages.SCORES)
    if kind == "parent-child":
        raise InputError("kind='parent-child' selects rows for each variable. Use `node_monitor`.")
    config, names = build_config(network, data, alpha, tables, order_by), list(network.variables)
    config.check_no_weights("A Z path")
    spec = PathSpec([(name, kind) for name in names], [score])
    loss_terms = score_each_row(config, spec, progress)
    paths = np.array([compute_z(terms) for terms in loss_terms[:, :, 0].swapaxes(0, 1)])
    return pd.DataFrame(paths.T, pd.Index(config.row_numbers, name="row"), names, copy=False)


def check_test_options(score: str, level: float, seed: int) -> None:
    check_choice(score, "scoring rule (`score`)", messages.SCORES)
    check_number(level, "The significance level (`level`)", 0.005, 0.5)
    check_integer(seed, "The random seed (`seed`)", 0)
