"""A verdict for every variable, with control of the family-wise error rate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnapp.model.errors import TooLargeError
from bnapp.model.graph import Arc
from bnapp.model.immutable import FrozenDict
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.monitors import messages
from bnapp.monitors.bands import compute_threshold, fit_envelope, get_simulation_count
from bnapp.monitors.config import DataFrame, MonitorConfig, MonitorInput, build_config, build_frame
from bnapp.monitors.messages import NO_DATA, NO_FAULT, POOR_FORECASTS
from bnapp.monitors.misspecification_tests import DirectTester, MisspecificationTest
from bnapp.monitors.node import check_test_options
from bnapp.monitors.null_distribution import compute_checkpoints
from bnapp.monitors.order import RowOrder
from bnapp.monitors.paths import compute_paths
from bnapp.monitors.prequential import PathSpec

MAX_VARIABLES = 1_000
_MIN_SIMULATIONS = 99
_PATH_LEVEL_FRACTION = 0.2
_RANKS = {"impossible": 0, "drift": 1, "missing arc": 1, "wrong probabilities": 2}
_RANKS |= {POOR_FORECASTS: 3}


@dataclass(frozen=True)
class VariableVerdict:
    variable: str
    verdict: str
    p_value: float
    """The smallest of the variable's tests, corrected for every test in the overview."""
    faults: tuple[MisspecificationTest, ...]
    """The significant tests, most severe first."""
    message: str


@dataclass(frozen=True, eq=False)
class MonitorOverview:
    """The result of `monitor_overview`, which documents the attributes."""

    trial: MonitorConfig
    level: float
    tests: tuple[MisspecificationTest, ...]

    @property
    def faults(self) -> list[MisspecificationTest]:
        significant_tests = [test for test in self.tests if test.p_value <= self.level]
        return sorted(significant_tests, key=lambda test: (_RANKS[test.kind], -test.strength))

    @cached_property
    def verdicts(self) -> Mapping[str, VariableVerdict]:
        names, unobserved_names = self.trial.network.variables, self.trial.unobserved_variables
        p_values = {name: np.nan if name in unobserved_names else 1.0 for name in names}
        strengths, faults, verdicts = dict.fromkeys(names, 0.0), self.faults, {}
        for test in self.tests:
            p_values[test.variable] = min(p_values[test.variable], test.p_value)
            strengths[test.variable] = max(strengths[test.variable], test.strength)
        ranking = sorted(names, key=lambda v: (np.nan_to_num(p_values[v], nan=2), -strengths[v]))
        for name in dict.fromkeys([*(fault.variable for fault in faults), *ranking]):
            own_faults = tuple(fault for fault in faults if fault.variable == name)
            default_verdict = NO_DATA if name in unobserved_names else NO_FAULT
            verdict = own_faults[0].kind if own_faults else default_verdict
            message = messages.describe_faults(self.trial, own_faults, faults)
            verdicts[name] = VariableVerdict(name, verdict, p_values[name], own_faults, message)
        return FrozenDict(verdicts)

    @property
    def alarm(self) -> bool:
        return bool(self.faults)

    @property
    def flagged(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.faults]

    @property
    def arcs_to_try(self) -> list[Arc]:
        return [(test.other, test.variable) for test in self.faults if test.kind == "missing arc"]

    @property
    def sentence(self) -> str:
        return messages.describe_overview(self)

    @property
    def table(self) -> DataFrame:
        verdicts = self.verdicts.values()
        sources = {child: parent for parent, child in self.arcs_to_try}
        columns = {
            "variable": list(self.verdicts),
            "verdict": [verdict.verdict for verdict in verdicts],
            "alarm": [bool(verdict.faults) for verdict in verdicts],
            "p_value": [verdict.p_value for verdict in verdicts],
            "from_row": [next((f.row for f in v.faults if f.row), None) for v in verdicts],
            "arc_from": [sources.get(name) for name in self.verdicts],
            "message": [verdict.message for verdict in verdicts],
        }
        return build_frame(columns).astype({"from_row": "Int64"})


def monitor_overview(
    network: Network,
    data: MonitorInput,
    alpha: float | None = None,
    *,
    score: str = "log",
    tables: str = "learned",
    order_by: RowOrder = None,
    level: float = 0.05,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> MonitorOverview:
    """Test every variable for impossible rows, drift, missing arcs and wrong probabilities.

    Four fifths of `level` go to tests that identify a cause. One fifth goes to a simultaneous
    band over every marginal and conditional Z path. Weighted rows have no order, so they get
    neither drift tests nor paths.

    Parameters
    ----------
    network
        The network to check.
    data
        A data set, a data frame or a path.
    alpha
        The pseudo-count of each row of a table, as for `node_monitor`.
    score
        The loss of the Z paths: "log" or "brier".
    tables
        "learned", "fixed", "updated" or "in-sample", as for `node_monitor`.
    order_by
        A column to sort by, or `Shuffled`. By default the file order.
    level
        The probability that a correct model raises any alarm, from 0.005 to 0.5.
    seed
        The seed of the band's simulation.
    progress
        Called with the fraction complete and a description of the step.

    Returns
    -------
    MonitorOverview
        `table` has a row for each `variable`, worst first, with its `verdict`, `alarm`, corrected
        `p_value`, `from_row`, `arc_from` and `message`; `verdicts` has them by variable. `alarm` is
        true if any test is significant, and `flagged` lists those variables. `arcs_to_try` can all
        be added together without a cycle. `tests` has every test, `faults` the significant ones,
        most severe first, and `sentence` summarises them.

    Raises
    ------
    InputError
        If an argument is invalid, or `data` has no rows or lacks a variable whose table is learned.
    TooLargeError
        If the network has more than 1,000 variables, or is too large for exact inference.
    """
    check_test_options(score, level, seed)
    config = build_config(network, data, alpha, tables, order_by)
    overview = run_direct_tests(config, level, scale_progress(progress, 0, 0.1))
    return add_path_tests(overview, score, seed, scale_progress(progress, 0.1, 1))


def run_direct_tests(
    config: MonitorConfig, level: float = 0.05, progress: Progress = ignore_progress
) -> MonitorOverview:
    """Run only the fast tests. `add_path_tests` can add alarms to them, but removes none."""
    if (variable_count := len(config.network.variables)) > MAX_VARIABLES:
        raise TooLargeError(
            f"The verdicts cover up to {MAX_VARIABLES:,} variables, and this model (`network`) has "
            f"{variable_count:,}. Monitor its variables one at a time."
        )
    tester = DirectTester(config, level, 1 - _PATH_LEVEL_FRACTION * (config.data.weights is None))
    return MonitorOverview(config, level, tuple(tester.run_tests(progress)))


def add_path_tests(
    overview: MonitorOverview, score: str, seed: int = 0, progress: Progress = ignore_progress
) -> MonitorOverview:
    config, level, tests = overview.trial, overview.level * _PATH_LEVEL_FRACTION, [*overview.tests]
    names = [name for name in config.network.variables if name not in config.unobserved_variables]
    if config.data.weights is not None or not names:
        return overview
    spec = PathSpec([(v, kind) for v in names for kind in ("marginal", "conditional")], [score])
    checkpoints = compute_checkpoints(len(config.data))
    simulation_count = get_simulation_count(level, _MIN_SIMULATIONS)
    observed_deviations, null_maxima = [], np.zeros(simulation_count)
    # Process one monitor at a time, to limit the size of the temporary arrays.
    for paths in compute_paths(config, spec, simulation_count, seed, progress):
        [deviations] = fit_envelope(paths, checkpoints).compute_deviations(paths)
        observed_deviations.append(deviations[0])
        null_maxima = np.maximum(null_maxima, deviations[1:].max(axis=1))
    threshold = compute_threshold(level, null_maxima)
    for (name, kind), deviations in zip(spec.targets, observed_deviations, strict=True):
        maximum = float(deviations.max())
        p_value = float(1 + (null_maxima >= maximum).sum()) / (simulation_count + 1)
        p_value = min(1.0, round(p_value / _PATH_LEVEL_FRACTION, 12))
        row = int(config.row_numbers[checkpoints[(deviations > threshold).argmax()] - 1])
        tests.append(MisspecificationTest(name, POOR_FORECASTS, p_value, maximum, row, kind))
    return replace(overview, tests=tuple(tests))
