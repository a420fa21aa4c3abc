"""All parameters, ranked by their influence on one query (Chan and Darwiche 2002)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Floats, Ints
from bnapp.model.checks import check_integer
from bnapp.model.evidence import Do, Given
from bnapp.model.immutable import freeze_value
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.sensitivity.admissible_deviation import AdmissibleDeviation, compute_admissible_deviation
from bnapp.sensitivity.coefficients import MAX_STEPS, Coefficient
from bnapp.sensitivity.evaluators import build_evaluator
from bnapp.sensitivity.functions import PERTURBATION, SensitivityFunctions, Target, build_functions
from bnapp.sensitivity.parameters import (
    Parameter,
    build_parameter_table,
    get_parameter,
    get_parameter_layout,
    merge_coefficient_rows,
)
from bnapp.sensitivity.responses import CoefficientResponse, compute_response, iter_functions

if TYPE_CHECKING:
    import pandas as pd

type RankingCriterion = Literal["derivative", "range", "margin"]


@dataclass(frozen=True)
class ParameterInfluence:
    parameter: Parameter | Coefficient
    value: float
    derivative: float
    ends: tuple[float, float]
    """The answer with the parameter at 0 and at 1. For a coefficient, its lowest and highest."""
    nudged: tuple[float, float]
    """The answer with the parameter decreased and increased to `perturbed_values`."""
    flips_at: float | None
    """The nearest value beyond which the most probable state changes."""
    perturbed_values: tuple[float, float]
    """`value` minus and plus `PERTURBATION`, within [0, 1], or one step of a coefficient."""


@dataclass(frozen=True, eq=False, repr=False)
class ParameterRanking:
    """The result of `rank_parameters`."""

    functions: SensitivityFunctions
    verdict: AdmissibleDeviation
    by: RankingCriterion
    responses: tuple[CoefficientResponse, ...] = ()
    """One for each coefficient that can affect the answer."""

    @property
    def answer(self) -> float:
        return self.functions.answer

    @property
    def exact(self) -> bool:
        return self.functions.is_exact

    @cached_property
    def _response_scores(self) -> Floats:
        """On the scale of `_local_scores`, with one step counted as `PERTURBATION`."""
        responses = self.responses
        if self.by == "margin":
            return np.nan_to_num([1 - item.margin_steps / MAX_STEPS for item in responses])
        if self.by == "range":
            return np.array([np.ptp(item.answer_range) for item in responses])
        return np.abs([item.derivative * item.step / PERTURBATION for item in responses])

    def _merge_order(self, offsets: Ints, is_complete: bool = False) -> Ints:
        """Return the order of the parameters at the sorted local `offsets`, then `responses`.

        Unless `is_complete`, a response with a score of 0 is omitted.
        """
        # The running minimum keeps the order of `offsets` where rounding error broke a tie.
        scores = np.append(
            np.minimum.accumulate(self._local_scores[offsets]), self._response_scores
        )
        order = np.argsort(-scores, kind="stable")
        return order[(order < len(offsets)) | (scores[order] > 0) | is_complete]

    @cached_property
    def _local_scores(self) -> Floats:
        """Larger for more influence, and 0 for none."""
        if self.by == "margin":
            return np.nan_to_num(1 - self.verdict.margin)
        a0, a1 = self.functions.local_endpoints
        return np.abs(self.functions.local_derivative if self.by == "derivative" else a1 - a0)

    @cached_property
    def _local_order(self) -> Ints:
        """The local indices of the parameters with a nonzero score, highest first."""
        indices = np.flatnonzero(self._local_scores)
        keys = self.verdict.margin if self.by == "margin" else -self._local_scores
        # In single precision, keys that differ by rounding error tie and keep the network's order.
        return indices[np.argsort(keys[indices].astype(np.float32), kind="stable")]

    @cached_property
    def order(self) -> Ints:
        """The indices of all parameters of tables, most influential first."""
        ranked_indices = self.functions.relevant.indices[self._local_order]
        has_no_influence = self.functions.is_listed.copy()
        has_no_influence[ranked_indices] = False
        return freeze_value(np.concatenate([ranked_indices, np.flatnonzero(has_no_influence)]))

    def list_parameters(self, count: int) -> list[Parameter | Coefficient]:
        """Return the first `count` parameters, influential or not. A binary row counts once."""
        indices = self.order[self.functions.is_distinct[self.order]][:count]
        items: list[Parameter | Coefficient]
        items = [get_parameter(self.functions.network, index) for index in indices.tolist()]
        ranked_count = len(offsets := self._get_distinct_offsets(count))
        ranked_items = [*items[:ranked_count], *(item.coefficient for item in self.responses)]
        order = self._merge_order(offsets, is_complete=True)
        return [*(ranked_items[index] for index in order), *items[ranked_count:]][:count]

    def top(self, count: int) -> list[ParameterInfluence]:
        """Return the first `count` parameters that have any influence. A binary row counts once."""
        check_integer(count, "The number of parameters (`count`)", 0)
        offsets = self._get_distinct_offsets(count)
        influences = [*self._list_influences(offsets), *map(_to_influence, self.responses)]
        return [influences[index] for index in self._merge_order(offsets)[:count]]

    def _get_distinct_offsets(self, count: int) -> Ints:
        functions, offsets = self.functions, self._local_order
        return offsets[functions.is_distinct[functions.relevant.indices[offsets]]][:count]

    def _list_influences(self, offsets: Ints) -> list[ParameterInfluence]:
        functions, deviation = self.functions, self.verdict
        indices = functions.relevant.indices[offsets]
        values = functions.network.parameters[indices]
        perturbed_values = np.clip([values - PERTURBATION, values + PERTURBATION], 0, 1)
        answers = np.array([functions.compute_answers(indices, row) for row in perturbed_values])
        is_above = deviation.above[offsets] - values == deviation.margin[offsets]
        thresholds = np.where(is_above, deviation.above[offsets], deviation.below[offsets])
        return [
            ParameterInfluence(
                get_parameter(functions.network, index),
                float(values[rank]),
                float(functions.derivative[index]),
                tuple(functions.endpoints[:, index].tolist()),
                tuple(answers[:, rank].tolist()),
                None if np.isnan(thresholds[rank]) else float(thresholds[rank]),
                tuple(perturbed_values[:, rank].tolist()),
            )
            for rank, index in enumerate(indices.tolist())
        ]

    @property
    def by_variable(self) -> dict[str, float]:
        """The highest score in each variable's table or regression."""
        network = self.functions.network
        scores = self.functions.relevant.to_global(self._local_scores, 0)
        maxima = np.maximum.reduceat(scores, get_parameter_layout(network.structure).cells.starts)
        indices = [network.index(item.coefficient.variable) for item in self.responses]
        np.maximum.at(maxima, np.array(indices, int), self._response_scores)
        return dict(zip(network.variables, maxima.tolist(), strict=True))

    @property
    def table(self) -> pd.DataFrame:
        functions, order = self.functions, self.order
        local_columns = {
            "derivative": (functions.local_derivative, 0.0),
            "low": (np.minimum(*functions.local_endpoints), self.answer),
            "high": (np.maximum(*functions.local_endpoints), self.answer),
            "flips_below": (self.verdict.below, np.nan),
            "flips_above": (self.verdict.above, np.nan),
            "margin": (self.verdict.margin, np.nan),
        }
        ranks = np.empty(len(functions.network.parameters), int)
        ranks[order] = np.arange(len(order))
        columns, local_ranks = {}, functions.relevant.to_local(ranks)
        for name, (local_values, fill_value) in local_columns.items():
            columns[name] = np.full(len(order), fill_value)
            columns[name][local_ranks] = local_values
        table = build_parameter_table(functions.network, order, **columns)
        if not functions.regression_names:
            return table
        rows = [(item.coefficient, _to_row(item)) for item in self.responses]
        scores = functions.relevant.to_global(self._local_scores, 0)[order]
        keys = -np.append(np.minimum.accumulate(scores), self._response_scores)
        return merge_coefficient_rows(table.assign(step=PERTURBATION), rows, keys)


def _to_influence(response: CoefficientResponse) -> ParameterInfluence:
    threshold = None if math.isnan(response.nearest_threshold) else response.nearest_threshold
    slope = response.coefficient, response.value, response.derivative
    answers = response.answer_range, response.perturbed_answers
    return ParameterInfluence(*slope, *answers, threshold, response.perturbed_values)


def _to_row(response: CoefficientResponse) -> dict[str, float]:
    (low, high), (below, above) = response.answer_range, response.thresholds
    row = {"value": response.value, "derivative": response.derivative, "low": low, "high": high}
    margin = abs(response.nearest_threshold - response.value)
    return row | {
        "flips_below": below,
        "flips_above": above,
        "margin": margin,
        "step": response.step,
    }


def rank_parameters(
    network: Network,
    target: Target,
    given: Given | None = None,
    *,
    do: Do | None = None,
    by: RankingCriterion = "derivative",
    progress: Progress = ignore_progress,
) -> ParameterRanking:
    """Rank every parameter of a network by its influence on P(target | given, do).

    Under proportional covariation the answer is a quotient of two linear functions of any one
    parameter (Coupé and van der Gaag 2002). Two backward passes give all of these exactly.

    The parameters of a regression are its baseline and each parent's effect (see `Coefficient`).
    Each is varied by up to 10 steps, where a step is the counterpart of 0.1 in a probability.

    Parameters
    ----------
    network
        The network.
    target
        The event of interest: one state or readable range each of one or more variables.
    given
        The findings by variable: a state, a number, a range or a likelihood per state.
    do
        The interventions by variable: a state, a number or a range.
    by
        The criterion: the absolute "derivative", the "range" of the answer as the parameter goes
        from 0 to 1, or the "margin" before the target's most probable state changes.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    ParameterRanking
        `answer` is P(target | given, do). `table` has one row per parameter, most influential
        first, with the columns `variable`, `state`, `parents`, `value`, `derivative`, `low`,
        `high`, `flips_below`, `flips_above` and `margin`. `top(count)` lists the first influential
        parameters, and `by_variable` is the highest score of each variable. On a network with
        regressions, `table` also has `step` and `parameter`, and `exact` is False if the figures
        are estimates from a sample.

    Raises
    ------
    UnknownNameError
        If a variable, a state or the value of `by` does not exist.
    ImpossibleEvidenceError
        If `given` has probability 0.
    TooLargeError
        If inference exceeds the memory limit, or more than 2,000 coefficients are relevant.
    InputError
        If a target variable is observed or set, or an argument has the wrong type.
    """
    check_choice(by, "ranking criterion (`by`)", get_args(RankingCriterion.__value__))
    evaluator = build_evaluator(network, target, given, do)
    functions = build_functions(evaluator)
    deviation = compute_admissible_deviation(functions, evaluator, progress)
    responses = tuple(map(compute_response, iter_functions(evaluator, progress)))
    return ParameterRanking(functions, deviation, by, responses)
