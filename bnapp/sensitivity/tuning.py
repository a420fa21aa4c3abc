"""Parameter changes that make a query meet a goal (Chan and Darwiche 2002, 2005).

In the notation of `functions`, f(x) = goal at x = s0 / (s0 - s1), where s = w (a - goal) at each
endpoint. Under proportional covariation the CD distance d is the change in the parameter's log
odds. It bounds every other query: no odds change by more than a factor exp(d), and so no
probability by more than tanh(d / 4).

A coefficient of a regression has no such bound. Its change is found by root-finding, and is ranked
as a change in log odds of the same number of steps.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Floats, Ints
from bnapp.model.checks import check_integer, check_number
from bnapp.model.evidence import Do, Given
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.sensitivity.coefficients import LOG_ODDS_STEP, Coefficient
from bnapp.sensitivity.covariation import compute_cd_distance, compute_max_shift, replace_parameter
from bnapp.sensitivity.evaluators import build_evaluator
from bnapp.sensitivity.functions import SensitivityFunctions, Target, build_functions
from bnapp.sensitivity.parameters import (
    Parameter,
    build_parameter_table,
    get_parameter,
    get_parameter_layout,
    merge_coefficient_rows,
    replace_readable_table,
)
from bnapp.sensitivity.responses import (
    STEP_COUNTS,
    CoefficientFunction,
    find_first_root,
    iter_functions,
)
from bnapp.sensitivity.table_tuning import find_nearest_table

if TYPE_CHECKING:
    import pandas as pd

type Relation = Literal["at least", "at most", "exactly"]
RELATIONS: tuple[Relation, ...] = get_args(Relation.__value__)

_GOAL_TOLERANCE = 1e-9
_STEP_COUNTS = (*STEP_COUNTS, 25)


@dataclass(frozen=True)
class ParameterChange:
    parameter: Parameter | Coefficient
    value: float
    new_value: float
    cd_distance: float
    """NaN for a coefficient."""
    answer: float
    """The answer after the change."""
    step_count: float = math.nan
    """For a coefficient, the signed size of the change."""

    @property
    def size(self) -> float:
        """The CD distance, or its counterpart for a coefficient."""
        is_coefficient = isinstance(self.parameter, Coefficient)
        return abs(self.step_count) * LOG_ODDS_STEP if is_coefficient else self.cd_distance

    def apply(self, network: Network) -> Network:
        """Return `network` with the new value, under proportional covariation."""
        return replace_parameter(network, self.parameter, self.new_value)


@dataclass(frozen=True, eq=False, repr=False)
class TableChange:
    functions: SensitivityFunctions
    variable: str
    new_table: Floats
    cd_distance: float

    def __post_init__(self) -> None:
        freeze_fields(self)

    def apply(self, network: Network) -> Network:
        """Return `network` with the new table."""
        return replace_readable_table(network, self.variable, self.new_table)

    @property
    def table(self) -> pd.DataFrame:
        """The changed parameters, largest change first. A binary row counts once."""
        network, new_values = self.functions.network, self.new_table.ravel()
        offset = get_parameter_layout(network.structure).cells.starts[network.index(self.variable)]
        changes = np.abs(new_values - network.table(self.variable).ravel()).astype(np.float32)
        changes *= self.functions.is_distinct[offset:][: len(new_values)]
        indices = np.argsort(-changes, kind="stable")[: np.count_nonzero(changes)]
        return build_parameter_table(network, offset + indices, new_value=new_values[indices])


@dataclass(frozen=True, eq=False, repr=False)
class TuningResult:
    """The result of `tune`. The arrays have one entry per change, smallest CD distance first."""

    functions: SensitivityFunctions
    goal: float
    relation: Relation
    met: bool
    """Whether the goal already holds, in which case there are no changes."""
    places: Ints
    """The indices in `network.parameters`."""
    new_values: Floats
    distances: Floats
    coefficient_changes: tuple[ParameterChange, ...] = ()
    """The changes of coefficients that meet the goal, which the arrays omit."""
    closest_changes: tuple[ParameterChange, ...] = ()
    """For each other coefficient, the change that comes closest."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def answer(self) -> float:
        return self.functions.answer

    @property
    def exact(self) -> bool:
        return self.functions.is_exact

    def __len__(self) -> int:
        return len(self.places) + len(self.coefficient_changes)

    def top(self, count: int) -> list[ParameterChange]:
        """Return the `count` smallest changes."""
        check_integer(count, "The number of changes (`count`)", 0)
        entries = zip(self.places[:count], self.new_values, strict=False)
        changes = [self._build_change(index, value, self.goal) for index, value in entries]
        changes += self.coefficient_changes
        return [
            changes[index] for index in np.argsort(self._get_sizes(count), kind="stable")[:count]
        ]

    def _get_sizes(self, count: int) -> Floats:
        """Return the sizes of the first `count` changes in the arrays, then of the coefficients."""
        sizes = [change.size for change in self.coefficient_changes]
        return np.append(np.maximum.accumulate(self.distances[:count]), sizes)

    @cached_property
    def nearest(self) -> ParameterChange | None:
        """For an unreachable goal, the change that minimizes the error, if any reduces it."""
        if self.met or len(self):
            return None
        endpoints, sign = self.functions.endpoints, np.sign(self.goal - self.answer)
        gains = np.where(self.functions.is_distinct, (endpoints - self.answer) * sign, 0)
        endpoint, index = np.unravel_index(gains.argmax(), gains.shape)
        entry = self._build_change(int(index), float(endpoint), float(endpoints[endpoint, index]))
        change = max([entry, *self.closest_changes], key=lambda item: item.answer * sign)
        is_closer = (change.answer - self.answer) * sign > _GOAL_TOLERANCE * self.answer
        return change if is_closer else None

    @cached_property
    def whole_tables(self) -> tuple[TableChange, ...]:
        """The minimal change of each table that can meet the goal, smallest first."""
        functions, network = self.functions, self.functions.network
        joint, evidence = functions.gradients
        gradient = (joint - self.goal * evidence) * np.sign(self.goal - self.answer)
        variable_indices = get_parameter_layout(network.structure).variable_indices
        changes = []
        for index in () if self.met else np.unique(variable_indices[functions.derivative != 0]):
            old_table = network.table(name := network.variables[index])
            new_table = find_nearest_table(old_table, network.slice_table(gradient, name))
            if new_table is not None:
                distance = float(compute_cd_distance(old_table.ravel(), new_table.ravel()))
                changes.append(TableChange(functions, name, new_table, distance))
        return tuple(sorted(changes, key=lambda change: change.cd_distance))

    @property
    def table(self) -> pd.DataFrame:
        columns = {"new_value": self.new_values.copy(), "cd_distance": self.distances.copy()}
        columns["largest_shift"] = compute_max_shift(self.distances)
        table = build_parameter_table(self.functions.network, self.places, **columns)
        if not self.functions.regression_names:
            return table
        rows = [
            (change.parameter, {"value": change.value, "new_value": change.new_value})
            for change in self.coefficient_changes
            if isinstance(change.parameter, Coefficient)
        ]
        return merge_coefficient_rows(table, rows, self._get_sizes(len(self.places)))

    def _build_change(self, index: int, new_value: float, answer: float) -> ParameterChange:
        network = self.functions.network
        parameter, value = get_parameter(network, index), network.parameters[index]
        distance = float(_compute_log_odds_change(value, np.array(new_value)))
        return ParameterChange(parameter, float(value), float(new_value), distance, answer)


def tune(
    network: Network,
    target: Target,
    given: Given | None = None,
    *,
    goal: float,
    do: Do | None = None,
    relation: Relation = "exactly",
    progress: Progress = ignore_progress,
) -> TuningResult:
    """Find every change of one parameter that makes P(target | given, do) meet a goal.

    Each sensitivity function is solved for `goal` under proportional covariation (Chan and
    Darwiche 2002). A binary row counts once. A change with CD distance d changes no probability
    in the network by more than tanh(d / 4). The baseline and the effects of a regression (see
    `Coefficient`) are searched for up to 25 steps in each direction, and have no CD distance.

    Parameters
    ----------
    network
        The network.
    target
        The event of interest: one state or readable range each of one or more variables.
    given
        The findings by variable: a state, a number, a range or a likelihood per state.
    goal
        The required probability, from 0 to 1.
    do
        The interventions by variable: a state, a number or a range.
    relation
        Whether the answer must be "exactly", "at least" or "at most" `goal`.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    TuningResult
        `answer` is the current probability, and `met` is whether it meets the goal. `table` has
        one row per change, smallest CD distance first, with the columns `variable`, `state`,
        `parents`, `value`, `new_value`, `cd_distance` and `largest_shift`. `top(count)` lists the
        smallest changes, `nearest` is the closest one if none meets the goal, and `whole_tables`
        has the minimal change of each table that can. A change's `apply(network)` returns the
        changed network. On a network with regressions, `table` also has `parameter`, and `exact`
        is False if the figures are estimates from a sample.

    Raises
    ------
    UnknownNameError
        If a variable, a state or the value of `relation` does not exist.
    ImpossibleEvidenceError
        If `given` has probability 0.
    TooLargeError
        If inference exceeds the memory limit, or more than 2,000 coefficients are relevant.
    InputError
        If `goal` is not from 0 to 1, or a target variable is observed or set.
    """
    check_number(goal, "The goal (`goal`)", 0, 1)
    check_choice(relation, "relation", RELATIONS)
    functions = build_functions(evaluator := build_evaluator(network, target, given, do))
    answer, endpoints = functions.answer, functions.endpoints
    is_met = {"at least": answer > goal, "at most": answer < goal, "exactly": False}[relation]
    is_met = is_met or math.isclose(answer, goal, rel_tol=_GOAL_TOLERANCE)

    residuals = np.where(np.isclose(endpoints, goal, 1e-12, 0), 0, endpoints - goal)
    has_root = np.sign(residuals[0]) != np.sign(residuals[1])
    indices = np.flatnonzero(has_root & functions.is_distinct & (not is_met))
    s0, s1 = np.abs(functions.weights * residuals)[:, indices]
    old_values, new_values = functions.network.parameters[indices], s0 / (s0 + s1)
    distances = _compute_log_odds_change(old_values, new_values)
    order = np.lexsort([np.abs(new_values - old_values), distances.round(11)])
    arrays = indices[order], new_values[order], distances[order]
    coefficient_functions = () if is_met else iter_functions(evaluator, progress)
    changes = [_tune_coefficient(function, goal) for function in coefficient_functions]
    solutions = tuple(change for change, is_solved in changes if is_solved)
    closest_changes = tuple(change for change, is_solved in changes if not is_solved)
    return TuningResult(functions, goal, relation, is_met, *arrays, solutions, closest_changes)


def _tune_coefficient(function: CoefficientFunction, goal: float) -> tuple[ParameterChange, bool]:
    """Return the smallest change that meets `goal` and True, or the closest one and False."""
    axis, sign = function.axis, np.sign(goal - function.compute_answer(0))

    def compute_gap(step_count: float) -> float:
        return float(sign * (goal - function.compute_answer(step_count)))

    roots: list[float] = []
    for length in range(1, len(_STEP_COUNTS) + 1):
        grids = np.outer([-1, 1], _STEP_COUNTS[:length]).tolist()
        results = [find_first_root(compute_gap, grid, _GOAL_TOLERANCE) for grid in grids]
        if roots := [root for root in results if root is not None]:
            break
    if roots:
        step_count, answer = min(roots, key=abs), goal
    else:
        step_counts = [0, *np.ravel(grids).tolist()]
        step_count = step_counts[np.nanargmin([*map(compute_gap, step_counts)])]
        answer = function.compute_answer(step_count)
    values = axis.value, axis.compute_value(step_count)
    return ParameterChange(axis.coefficient, *values, math.nan, answer, step_count), bool(roots)


def _compute_log_odds_change(p: Floats, q: Floats) -> Floats:
    return compute_cd_distance(np.stack([p, 1 - p], axis=-1), np.stack([q, 1 - q], axis=-1))
