"""Numeric variables: their values, their bins, and summaries in their own units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bnapp.model.arrays import Bools, Floats, Ints, freeze_array
from bnapp.model.errors import InputError

type Columns = Mapping[str, Floats]
"""Per variable: its numbers if it is numeric, and otherwise its state codes. NaN is missing."""

POINTS_PER_BIN = 8
_SLICE_LEVELS = np.linspace(0, 1, POINTS_PER_BIN + 1)
MIN_TEXT_VALUE = 2.0**1000
"""A text state of a numeric variable, such as "refused", is stored as a multiple of this."""


def get_text_value(index: Any) -> Any:
    """Return the value of text state `index`, counted from the first state after the bins."""
    return (index + 1) * MIN_TEXT_VALUE


def is_number(values: ArrayLike) -> Bools:
    """Return which of `values` are neither missing nor a text state."""
    return np.asarray(values) < MIN_TEXT_VALUE


def select_rows(columns: Columns, rows: np.ndarray | slice) -> dict[str, Floats]:
    return {name: values[rows] for name, values in columns.items()}


def count_values(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the sorted distinct `values`, which have no NaN, and the total weight of each."""
    if not len(weights) or weights.min() < weights.max():
        distinct_values, inverse = np.unique(values, return_inverse=True)
        return distinct_values, np.bincount(inverse, weights)
    # Without ties, this is several times as fast as `np.unique`.
    values = np.sort(values)
    if (is_new := values[1:] != values[:-1]).all():
        return values, weights.astype(float)
    bounds = np.concatenate([[0], is_new.nonzero()[0] + 1, [len(values)]])
    return values[bounds[:-1]], (bounds[1:] - bounds[:-1]) * float(weights[0])


class StateRange(NamedTuple):
    """A readable range of a numeric variable: the states from `start` up to `stop`, exclusive."""

    label: str
    start: int
    stop: int


class NumericSummary(NamedTuple):
    """The moments and the 5%, 50% and 95% quantiles. Each is a float, or an array over cases."""

    mean: Any
    deviation: Any
    low: Any
    median: Any
    high: Any


@dataclass(frozen=True, eq=False)
class NumericScale:
    """The bins of a numeric variable. Bin i holds cuts[i - 1] <= x < cuts[i]."""

    cuts: tuple[float, ...]
    points: Floats
    """Of shape (bins, `POINTS_PER_BIN`): the means of equally probable slices of each bin."""
    proportions: Floats
    """The marginal probability of each bin, among the cases that have a number."""
    ranges: tuple[StateRange, ...] = ()
    """A partition of the bins. By default, each bin is readable and has no other label."""
    is_integer: bool = False
    minimum: float = -np.inf
    maximum: float = np.inf
    """The extremes of the data. A value beyond them is an extrapolation."""

    def __post_init__(self) -> None:
        cuts, ranges = tuple(map(float, self.cuts)), tuple(StateRange(*r) for r in self.ranges)
        points, proportions = freeze_array(self.points), freeze_array(self.proportions)
        vars(self).update(cuts=cuts, ranges=ranges, points=points, proportions=proportions)
        if not all(lower < upper for lower, upper in pairwise((-np.inf, *cuts, np.inf))):
            raise InputError(f"`cuts` must be finite and increasing, not {cuts}.")
        shape = (len(cuts) + 1, POINTS_PER_BIN)
        if points.shape != shape or not np.isfinite(points).all():
            raise InputError(f"`points` must be finite numbers of shape {shape}.")
        if proportions.shape != shape[:1] or not ((proportions >= 0) & (proportions <= 1)).all():
            raise InputError(f"`proportions` must be {shape[0]} numbers from 0 to 1.")
        starts, stops = [r.start for r in ranges], [r.stop for r in ranges]
        if ranges and ([*starts, shape[0]] != [0, *stops] or np.any(np.diff([0, *stops]) <= 0)):
            raise InputError(f"`ranges` must partition {shape[0]} bins in order, not {ranges}.")

    @classmethod
    def from_values(
        cls,
        values: Floats,
        weights: Floats | None,
        cuts: Sequence[float],
        ranges: Sequence[StateRange] = (),
    ) -> NumericScale:
        """Describe the distribution of the numbers in `values` within the bins of `cuts`."""
        is_used = is_number(values) if weights is None else is_number(values) & (weights > 0)
        if weights is None:
            numbers = np.sort(values[is_used])
            weights = np.ones(len(numbers))
        else:
            numbers, weights = values[is_used], weights[is_used]
            if (numbers[1:] < numbers[:-1]).any():
                order = numbers.argsort()
                numbers, weights = numbers[order], weights[order]
        bounds = [0, *numbers.searchsorted(cuts), len(numbers)]
        edges = [*cuts[:1], *cuts, *cuts[-1:]] if len(cuts) else [0.0, 0.0]
        points, totals = np.empty((len(cuts) + 1, POINTS_PER_BIN)), np.zeros(len(cuts) + 1)
        for index, (start, stop) in enumerate(pairwise(bounds)):
            if start < stop:
                points[index] = _average_slices(numbers[start:stop], weights[start:stop])
                totals[index] = weights[start:stop].sum()
            else:
                low, high = edges[index : index + 2]
                spaced_points = np.linspace(low, high, POINTS_PER_BIN, endpoint=False)
                points[index] = spaced_points if index else np.nextafter(low, -np.inf)
        is_integer = bool((numbers == np.floor(numbers)).all())
        proportions, extremes = totals / (totals.sum() or 1), numbers[[0, -1][: 2 * len(numbers)]]
        return cls(tuple(cuts), points, proportions, tuple(ranges), is_integer, *extremes.tolist())

    @property
    def bin_count(self) -> int:
        return len(self.cuts) + 1

    def find_states(self, values: ArrayLike) -> Ints:
        """Return the state code of each value, or -1 where it is NaN."""
        values = np.asarray(values, float)
        codes = np.searchsorted(self.cuts, values, "right")
        if (is_numeric := is_number(values)).all():
            return codes
        text_codes = np.nan_to_num(values / MIN_TEXT_VALUE + len(self.cuts), nan=-1)
        return np.where(is_numeric, codes, text_codes.astype(np.intp))

    def get_state_points(self, state_count: int) -> Floats:
        """Return `points`, followed by a constant row for each text state."""
        text_values = get_text_value(np.arange(state_count - self.bin_count))
        return np.vstack([self.points, text_values[:, None].repeat(POINTS_PER_BIN, axis=1)])

    def get_range(self, label: object) -> StateRange | None:
        return next((item for item in self.ranges if item.label == label), None)

    def summarise(self, probabilities: Floats) -> NumericSummary:
        """Summarize distributions over the states (the last axis), given that there is a number."""
        weights = probabilities[..., : self.bin_count].repeat(POINTS_PER_BIN, axis=-1)
        return summarise_points(self.points.ravel(), weights, self.is_integer)

    def __reduce__(self) -> tuple[Any, ...]:
        return NumericScale, tuple(vars(self).values())

    def __repr__(self) -> str:
        return f"NumericScale({self.bin_count} bins)"


def summarise_points(points: Floats, weights: Floats, is_integer: bool) -> NumericSummary:
    """Summarize weighted `points`, which are sorted along the last axis."""
    points, weights = np.broadcast_arrays(points, weights)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        weights = weights / weights.sum(axis=-1, keepdims=True)
        mean = (points * weights).sum(axis=-1)
        deviation = np.sqrt(((points - mean[..., None]) ** 2 * weights).sum(axis=-1))
        cdf, quantiles = weights.cumsum(axis=-1), []
        for level in (0.05, 0.5, 0.95):
            # Each point's weight is spread between the midpoints to its neighbours.
            index = (cdf < level).sum(axis=-1, keepdims=True).clip(max=cdf.shape[-1] - 1)
            point, weight, end = (np.take_along_axis(a, index, -1) for a in (points, weights, cdf))
            offset = 0.5 - (end - level) / weight
            neighbour = (index + np.where(offset > 0, 1, -1)).clip(0, cdf.shape[-1] - 1)
            other_point, other_weight = (
                np.take_along_axis(array, neighbour, -1) for array in (points, weights)
            )
            # A point mass, such as the one at zero, is not spread.
            fraction = np.abs(offset) * np.minimum(2 * other_weight / (weight + other_weight), 1)
            quantile = (point + fraction * (other_point - point))[..., 0]
            quantiles.append(np.round(quantile) if is_integer else quantile)
    return NumericSummary(*(v if v.ndim else float(v) for v in (mean, deviation, *quantiles)))


def _average_slices(numbers: Floats, weights: Floats) -> Floats:
    """Return the mean of each of `POINTS_PER_BIN` equally weighted slices of sorted `numbers`."""
    proportions = weights / weights.sum()
    # The integral is 0 up to the first cumulative proportion, as `interp` extrapolates.
    integrals = ((numbers - numbers[0]) * proportions).cumsum()
    integrals = np.interp(_SLICE_LEVELS, proportions.cumsum(), integrals)
    means = numbers[0] + (integrals[1:] - integrals[:-1]) * POINTS_PER_BIN
    return np.maximum.accumulate(means.clip(numbers[0], numbers[-1]))
