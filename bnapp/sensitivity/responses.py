"""One query as a function of each coefficient, evaluated on a grid of steps."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.errors import TooLargeError
from bnapp.model.progress import Progress
from bnapp.sensitivity.coefficients import MAX_STEPS, Coefficient, CoefficientAxis, iter_axes
from bnapp.sensitivity.evaluators import QueryEvaluator

MAX_COEFFICIENTS = 2_000
STEP_COUNTS = (1, 4, MAX_STEPS)
"""The grid on each side of the current value."""
_DIFFERENCE_STEP_COUNT = 1e-5
_NEGLIGIBLE_CHANGE = 1e-9
_THRESHOLD_TOLERANCE = 1e-3


class CoefficientFunction:
    """The posterior of the outcomes as a function of the number of steps along `axis`."""

    def __init__(self, evaluator: QueryEvaluator, axis: CoefficientAxis) -> None:
        self.axis, self._evaluator, self._cache = axis, evaluator, {0.0: evaluator.posterior}

    def compute_posterior(self, step_count: float) -> Floats:
        if step_count not in self._cache:
            self._cache[step_count] = self._evaluator.compute_posterior(self.axis, step_count)
        return self._cache[step_count]

    def compute_answer(self, step_count: float) -> float:
        return float(self.compute_posterior(step_count)[self._evaluator.target_index])


def find_first_root(
    compute_gap: Callable[[float], float], step_counts: Sequence[float], tolerance: float
) -> float | None:
    """Return the first step count, from 0 along `step_counts`, at which a gap turns negative."""
    for start, end in pairwise([0, *step_counts]):
        if compute_gap(end) < 0:
            from scipy.optimize import brentq

            # A gap is NaN where a sample is too small, which is never taken for a root.
            return brentq(
                lambda x: np.nan_to_num(compute_gap(x), nan=1), start, end, xtol=tolerance
            )
    return None


def iter_functions(evaluator: QueryEvaluator, progress: Progress) -> Iterator[CoefficientFunction]:
    """Yield a function for each coefficient that can affect the query."""
    network, codes = evaluator.query.network, evaluator.query.codes
    candidates = (
        axis
        for name in evaluator.relevant_regressions
        for axis in iter_axes(network, name)
        if (state := axis.coefficient.parent_state) is None
        or (parent := axis.coefficient.parent) not in codes
        or network.states(parent)[codes[parent]] == state
    )
    if len(axes := list(islice(candidates, MAX_COEFFICIENTS + 1))) > MAX_COEFFICIENTS:
        raise TooLargeError(
            f"The answer depends on more than {MAX_COEFFICIENTS:,} coefficients of regressions, "
            "which is the limit. Add findings, or merge the states of the variables that have many."
        )
    for index, axis in enumerate(axes):
        progress(index / len(axes), f"varying coefficient {index + 1:,} of {len(axes):,}")
        yield CoefficientFunction(evaluator, axis)


@dataclass(frozen=True)
class CoefficientResponse:
    """The influence of one coefficient. Values are in the coefficient's units."""

    coefficient: Coefficient
    value: float
    step: float
    derivative: float
    perturbed_values: tuple[float, float]
    """The coefficient decreased and increased by one step."""
    perturbed_answers: tuple[float, float]
    answer_range: tuple[float, float]
    """The lowest and the highest answer on the grid."""
    thresholds: tuple[float, float]
    """The values below and above which the most probable outcome changes, or NaN."""
    margin_steps: float
    """The number of steps to the nearer threshold, or NaN."""
    nearest_threshold: float


def compute_response(function: CoefficientFunction) -> CoefficientResponse:
    axis, answer = function.axis, function.compute_answer(0)
    mode, grids = function.compute_posterior(0).argmax(), np.outer([-1, 1], STEP_COUNTS).tolist()
    answers = [answer, *(function.compute_answer(count) for grid in grids for count in grid)]
    low, high, derivative = float(np.nanmin(answers)), float(np.nanmax(answers)), 0.0
    if high - low > _NEGLIGIBLE_CHANGE * high:
        value_change = axis.compute_value(_DIFFERENCE_STEP_COUNT) - axis.value
        answer_change = function.compute_answer(_DIFFERENCE_STEP_COUNT) - answer
        derivative = answer_change / (value_change or _DIFFERENCE_STEP_COUNT * axis.step)
    else:
        low = high = answer

    def compute_gap(step_count: float) -> float:
        posterior = function.compute_posterior(step_count)
        return float(posterior[mode] - np.delete(posterior, mode).max(initial=0))

    roots = [find_first_root(compute_gap, grid, _THRESHOLD_TOLERANCE) for grid in grids]
    below, above = (math.nan if root is None else axis.compute_value(root) for root in roots)
    margins = [math.inf if root is None else abs(root) for root in roots]
    return CoefficientResponse(
        axis.coefficient,
        axis.value,
        axis.step,
        float(np.nan_to_num(derivative)),
        (axis.compute_value(-1), axis.compute_value(1)),
        (function.compute_answer(-1), function.compute_answer(1)),
        (low, high),
        (below, above),
        min(margins) if min(margins) < math.inf else math.nan,
        below if margins[0] < margins[1] else above,
    )
