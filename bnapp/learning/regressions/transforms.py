"""Increasing transforms that remove the skew of a numeric child."""

from collections.abc import Iterator

import numpy as np

from bnapp.learning.regressions.sampling import get_central_range
from bnapp.model.arrays import Floats
from bnapp.model.numeric import count_values
from bnapp.model.terms import Feature

KNOT_COUNT = 48
# The offsets of a shifted logarithm, as multiples of the central 90% range.
LOG_SHIFTS = (0.01, 0.05, 0.2, 0.8)


def list_transforms(
    variable: str, numbers: Floats, weights: Floats, extremes: tuple[float, float]
) -> Iterator[Feature]:
    """Yield piecewise linear approximations of logarithms and roots, between `extremes`."""
    (minimum, maximum), (low, high) = extremes, get_central_range(*count_values(numbers, weights))
    span = maximum - minimum
    shifts = [shift * (high - low) for shift in LOG_SHIFTS]
    for shift in [*shifts, minimum] if 0 < minimum < span else shifts:
        distances = np.geomspace(shift, shift + span, KNOT_COUNT)
        yield from _build_line(variable, minimum + (distances - shift), np.log(distances))
    for shift in shifts[1:]:
        distances = np.geomspace(shift + span, shift, KNOT_COUNT)
        yield from _build_line(variable, maximum - (distances - shift), -np.log(distances))
    if 0 <= minimum < span:
        roots = np.linspace(np.sqrt(minimum), np.sqrt(maximum), KNOT_COUNT)
        yield from _build_line(variable, roots**2, roots)


def apply_transform(transform: Feature | None, numbers: Floats) -> Floats:
    return transform.evaluate(numbers) if transform else numbers


def compute_slopes(transform: Feature | None, numbers: Floats) -> Floats:
    return transform.compute_slopes(numbers) if transform else np.ones(len(numbers))


def _build_line(variable: str, knots: Floats, values: Floats) -> Iterator[Feature]:
    """Yield the line, unless rounding has made two of its knots equal."""
    if np.diff(knots).min() > 0 and np.diff(values).min() > 0:
        yield Feature(variable, "line", tuple(knots), tuple(values))
