"""The candidate features of one parent.

A parent's values are divided into segments: the intervals between knots, then the points (states,
text states and values with a mass of their own). Every candidate is linear within each segment, so
sums over the rows of each segment are sufficient to score them all.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bnapp.learning.regressions.sampling import get_central_range, get_quantiles, sample_row_indices
from bnapp.model.arrays import Floats, Ints
from bnapp.model.numeric import MIN_TEXT_VALUE, count_values, is_number
from bnapp.model.terms import Feature

KNOT_SAMPLE_ROWS = 4096
# A value further than this many central 90% ranges from that range is an outlier.
FENCE_WIDTH = 1.5
MIN_POINT_PROPORTION = 0.1
MAX_ORDERED_STATES = 12
# A numeric parent with at most this many values may be nominal, so each has an indicator.
MAX_CODE_COUNT = 10
# The prior cost of selecting a ramp or a run of states in place of a simpler feature, in nats.
FLEXIBLE_COST = 1.0
MAX_COARSE_CASES = 1000
_CURVE_KINDS_AND_COSTS = {
    "line": ("line", 0.0),
    "clipped": ("curve", 0.0),
    "square": ("line", 0.5),
    "log": ("curve", 0.5),
}


@dataclass(frozen=True)
class Dictionary:
    """Candidate i has `values[i]` at the knots, followed by its values at the points."""

    variable: str
    knots: Floats
    points: Floats
    values: Floats
    kinds: list[str]
    costs: Floats
    complements: Ints
    """The index of the candidate that is nonzero where candidate i is 0, or i if there is none."""
    base_indices: list[int]
    """The candidates of a linear model: a line, and indicators of states."""
    smooth_indices: list[int]
    """A few ramps that partition the range, and the indicators of values with their own mass."""

    @property
    def segment_count(self) -> int:
        return max(len(self.knots) - 1, 0) + len(self.points)

    def find_segments(self, inputs: Floats) -> tuple[Ints, Floats]:
        """Return the segment of each input, and its position from 0 to 1 within an interval."""
        knots = self.knots
        if not len(knots):
            return self.points.searchsorted(inputs), np.zeros(len(inputs))
        numbers = np.minimum(inputs, knots[-1])
        segments = knots[1:-1].searchsorted(numbers, "right")
        fractions = (numbers - knots.take(segments)) / np.diff(knots).take(segments)
        for segment, point in enumerate(self.points, len(knots) - 1):
            rows = np.flatnonzero(inputs == point)
            segments[rows], fractions[rows] = segment, 0.0
        return segments, fractions

    def get_segment_lines(self) -> tuple[Floats, Floats]:
        """Return each candidate's value at the start of each segment, and its change across it."""
        knot_values, point_values = np.hsplit(self.values, [len(self.knots)])
        starts = np.hstack([knot_values[:, :-1], point_values])
        return starts, np.hstack([np.diff(knot_values), np.zeros_like(point_values)])

    def build_feature(self, index: int) -> Feature:
        knot_values, point_values = np.split(self.values[index], [len(self.knots)])
        kind = self.kinds[index]
        if kind == "lookup":
            is_used = point_values != 0
            return Feature(
                self.variable, kind, tuple(self.points[is_used]), tuple(point_values[is_used])
            )
        slopes = np.diff(knot_values) / np.diff(self.knots)
        is_used = np.r_[True, np.abs(np.diff(slopes)) > 1e-7 * np.abs(slopes[1:]), True]
        return Feature(self.variable, kind, tuple(self.knots[is_used]), tuple(knot_values[is_used]))


def build_categorical_dictionary(
    variable: str, codes: Floats, weights: Floats, max_indicators: int
) -> Dictionary | None:
    """Return None for a constant. States beyond the `max_indicators` most frequent are pooled."""
    counts = np.bincount(codes.astype(np.intp), weights)
    points = np.flatnonzero(counts)
    if (state_count := len(points)) < 2:
        return None
    indicated_states = np.sort(np.argsort(-counts[points], kind="stable")[:max_indicators])
    if state_count == 2:
        indicated_states = counts[points].argmin(keepdims=True)
    masks = indicated_states[:, None] == np.arange(state_count)
    if 3 < state_count <= MAX_ORDERED_STATES:
        masks = np.vstack([masks, np.tri(state_count, dtype=bool)[1:-2]])
    costs = FLEXIBLE_COST * (np.arange(len(masks)) >= len(indicated_states))
    return Dictionary(
        variable,
        np.empty(0),
        points.astype(float),
        np.vstack([masks, ~masks]).astype(float),
        ["lookup"] * (2 * len(masks)),
        np.tile(costs + np.log(state_count / 2), 2),
        np.roll(np.arange(2 * len(masks)), len(masks)),
        list(range(len(indicated_states))),
        [],
    )


def build_numeric_dictionary(
    variable: str, inputs: Floats, weights: Floats, smooth_count: int = 0
) -> Dictionary | None:
    """Return curves, ramps between quantiles and indicators of points, or None for a constant.

    `smooth_count` is the number of ramps in `smooth_indices`.
    """
    text_values = np.empty(0)
    if inputs.max() >= MIN_TEXT_VALUE:
        is_numeric = is_number(inputs)
        text_values = np.unique(inputs[~is_numeric])
        inputs, weights = inputs[is_numeric], weights[is_numeric]
    if not len(inputs) or inputs.min() == inputs.max():
        return _build_text_dictionary(variable, np.r_[inputs[:1], text_values])
    numbers, counts = _count_sample(inputs, weights)
    low, high = get_central_range(numbers, counts)
    margin = FENCE_WIDTH * (high - low)
    fences = np.clip([low - margin, high + margin], numbers[0], numbers[-1])
    levels = _get_knot_levels(weights.sum() > MAX_COARSE_CASES)
    quantiles = numbers if len(numbers) <= len(levels) else get_quantiles(numbers, counts, levels)
    knots = np.unique(np.concatenate([quantiles, fences, numbers[[0, -1]]]))
    nearest_knots = np.interp(numbers, knots, np.arange(len(knots))).round().astype(np.intp)
    proportions = np.bincount(nearest_knots, counts, len(knots)) / counts.sum()
    is_point = (len(numbers) <= MAX_CODE_COUNT) | (counts >= MIN_POINT_PROPORTION * counts.sum())
    points = np.concatenate([numbers[is_point & (len(numbers) > 2)], text_values])

    curves = _build_curves(knots, proportions, fences, high - low)
    ramps, ramp_kinds, partition_size = _build_ramps(knots, proportions, smooth_count)
    knot_values = np.vstack([*curves.values(), ramps, 1 - ramps])
    point_values = knot_values @ _get_interpolation_weights(knots, points)
    indicators = np.eye(len(points), len(knots) + len(points), len(knots))
    values = np.vstack([np.hstack([knot_values, point_values]), indicators])

    indices = np.arange(len(values))
    _, rising, falling, masses, texts = np.split(
        indices, np.cumsum([len(curves), len(ramps), len(ramps), len(points) - len(text_values)])
    )
    complements = np.concatenate([indices[: len(curves)], falling, rising, masses, texts])
    curve_kinds, curve_costs = zip(*map(_CURVE_KINDS_AND_COSTS.__getitem__, curves), strict=True)
    smooth_indices = [*rising[len(rising) - partition_size :].tolist(), *masses.tolist()]
    return Dictionary(
        variable,
        knots,
        points,
        values,
        [*curve_kinds, *ramp_kinds, *ramp_kinds, *["lookup"] * len(points)],
        np.concatenate([curve_costs, np.full(len(values) - len(curves), FLEXIBLE_COST)]),
        complements,
        [int("clipped" in curves), *texts.tolist()],
        smooth_indices if smooth_count else [],
    )


def _count_sample(inputs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the distinct values of a sample and the extremes of `inputs`, with their counts."""
    rows = sample_row_indices(len(inputs), KNOT_SAMPLE_ROWS)
    numbers, counts = count_values(inputs[rows], weights[rows])
    numbers = np.concatenate([[inputs.min()], numbers, [inputs.max()]])
    counts = np.concatenate([[counts.min()], counts, [counts.min()]])
    is_distinct = np.ones(len(numbers), bool)
    is_distinct[[0, -1]] = numbers[[0, -1]] != numbers[[1, -2]]
    return numbers[is_distinct], counts[is_distinct]


def _build_curves(
    knots: Floats, proportions: Floats, fences: Floats, unit: float
) -> dict[str, Floats]:
    """Return global shapes at the knots, each with mean 0 and standard deviation 1/2."""
    line, clipped = ((values - fences[0]) / unit for values in (knots, knots.clip(*fences)))
    curves = {"line": line}
    if (clipped != line).any():
        curves["clipped"] = clipped
    if len(knots) > 4:
        curves["square"] = (clipped - proportions @ clipped) ** 2
        if 0 <= knots[0] < unit * 10:
            curves["log"] = np.log(knots + (0 if knots[0] else knots[1]))
    centered = {
        name: (values - proportions @ values) / np.ptp(values) for name, values in curves.items()
    }
    return {
        name: values / (2 * np.sqrt(proportions @ values**2)) for name, values in centered.items()
    }


def _build_ramps(
    knots: Floats, proportions: Floats, smooth_count: int
) -> tuple[Floats, list[str], int]:
    """Return ramps from 0 to 1, their kinds, and how many at the end partition the range."""
    starts, stops = _list_ramp_bounds(len(knots))
    # Only a wide ramp has a slope that is reliable enough to extrapolate.
    kinds = np.where((stops - starts) * 5 >= len(knots), "line", "curve").tolist()
    levels = np.linspace(0.02, 0.98, smooth_count + 1 if len(knots) > 2 else 1)
    cuts = np.unique(proportions.cumsum().searchsorted(levels))
    lower = knots[np.concatenate([starts, cuts[:-1]]), None]
    upper = knots[np.concatenate([stops, cuts[1:]]), None]
    ramps = (knots.clip(lower, upper) - lower) / (upper - lower)
    return ramps, kinds + ["curve"] * (len(cuts) - 1), len(cuts) - 1


def _get_interpolation_weights(knots: Floats, points: Floats) -> Floats:
    """Return the weight of each knot at each point. A text state has none."""
    positions = np.interp(points, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(positions - np.arange(len(knots))[:, None]), 0) * is_number(points)


def _build_text_dictionary(variable: str, points: Floats) -> Dictionary | None:
    """Return the indicators of a numeric variable that has at most one distinct number."""
    if len(points) < 2:
        return None
    indices = np.arange(len(points))
    return Dictionary(
        variable,
        np.empty(0),
        points,
        np.eye(len(points)),
        ["lookup"] * len(points),
        np.zeros(len(points)),
        indices,
        indices[1:].tolist(),
        [],
    )


@cache
def _get_knot_levels(is_fine: bool) -> Floats:
    tail = np.array([0, 0.004, 0.012] if is_fine else [0, 0.025])
    return np.r_[tail, np.linspace(0, 1, 33 if is_fine else 17)[1:-1], 1 - tail[::-1]]


@cache
def _list_ramp_bounds(knot_count: int) -> tuple[Ints, Ints]:
    """Return the first and last knot of each ramp: all hinges, and ramps of doubling widths."""
    last = knot_count - 1
    bounds = {(0, stop) for stop in range(1, knot_count)} | {(start, last) for start in range(last)}
    for width, stride in ((1, 1), (2, 1), (4, 2), (8, 2), (16, 4)):
        bounds |= {(start, start + width) for start in range(0, knot_count - width, stride)}
    starts, stops = np.array(sorted(bounds)).T
    return starts, stops
