"""Cut points for a numeric column, and labels for its bins.

Bin i holds cuts[i - 1] <= x < cuts[i]. A quantile cut is the roundest number that has the target
proportion of cases below it, within `_TOLERANCE`. Ties are never split: the cut moves to the nearer
side of the tie, and the remaining cases are divided among the remaining bins.
"""

import math
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.formatting import format_exact

MIN_POSITIVE = math.nextafter(0, 1)
_TOLERANCE = 0.01
_FINE_TOLERANCE = 0.35
"""The fraction of a bin by which `refine_cuts` moves a cut to make it round."""
_MIN_ZERO_PROPORTION = 0.15
"""Zero gets its own bin from this proportion of the cases."""


def compute_quantile_cuts(values: Floats, weights: Floats, bin_count: int) -> list[float]:
    """Cut the sorted distinct `values`, which have the case counts `weights`."""
    is_negative, is_positive = values < 0, values > 0
    sign_count = int(is_negative.any()) + int(is_positive.any())
    is_zero_inflated = weights[values == 0].sum() >= _MIN_ZERO_PROPORTION * weights.sum()
    if not (is_zero_inflated and 0 < sign_count < bin_count):
        return _split_values(values, weights, bin_count)
    proportion = (weight := weights[is_negative].sum()) / (weight + weights[is_positive].sum())
    lower_count = round(proportion * (bin_count - 1))
    if sign_count == 2:
        lower_count = min(max(lower_count, 1), bin_count - 2)
    upper_count = bin_count - 1 - lower_count
    lower_cuts = _split_values(values[is_negative], weights[is_negative], lower_count)
    cuts = [*lower_cuts, 0.0] if is_negative.any() else []
    upper_cuts = _split_values(values[is_positive], weights[is_positive], upper_count)
    return [*cuts, MIN_POSITIVE, *upper_cuts] if is_positive.any() else cuts


def refine_cuts(
    values: Floats, weights: Floats, cuts: Sequence[float], bin_count: int
) -> list[float]:
    """Add round cuts to `cuts` for up to `bin_count` bins of the sorted distinct `values`.

    The bins have equal widths in arcsin(sqrt(cdf)), so that those in the tails hold fewer cases.
    """
    cdf = np.cumsum(weights)
    widths = np.diff(np.arcsin(np.sqrt(cdf / cdf[-1])), prepend=0).clip(1e-12)
    segments = [slice(*bounds) for bounds in pairwise([0, *np.searchsorted(values, cuts), None])]
    totals = np.array([widths[segment].sum() for segment in segments])
    distinct_counts = np.array([len(values[segment]) for segment in segments])
    bin_counts = np.ones(len(segments), int)
    for _ in range(bin_count - len(segments)):
        priorities = np.where(bin_counts < distinct_counts, totals / (bin_counts + 0.5), 0)
        bin_counts[priorities.argmax()] += priorities.any()
    new_cuts = (
        _split_values(values[segment], widths[segment], count, _FINE_TOLERANCE / count)
        for segment, count in zip(segments, bin_counts.tolist(), strict=True)
    )
    return sorted(chain(cuts, *new_cuts))


def compute_width_cuts(low: float, high: float, bin_count: int) -> list[float]:
    """Return equally spaced cuts, each rounded by at most 2% of the bin width."""
    width = high / bin_count - low / bin_count
    targets = (low + width * index for index in range(1, bin_count))
    cuts = {_find_round_cut(target - width / 50, target + width / 50, target) for target in targets}
    return sorted(cut for cut in cuts if low < cut <= high)


def format_bins(cuts: Sequence[float], is_integer: bool, has_zero_bin: bool) -> tuple[str, ...]:
    """Label the bins. If `is_integer`, upper bounds are inclusive: [10, 20) is "10 to 19"."""
    if not cuts:
        return ("any",)
    first_label = "0 or less" if cuts[0] == MIN_POSITIVE else f"under {format_exact(cuts[0])}"
    last_label = "over 0" if cuts[-1] == MIN_POSITIVE else f"{format_exact(cuts[-1])} or more"
    inner_labels = (_format_interval(low, high, is_integer) for low, high in pairwise(cuts))
    return ("0" if has_zero_bin else first_label, *inner_labels, last_label)


def _format_interval(low: float, high: float, is_integer: bool) -> str:
    low_text = format_exact(low)
    if high == MIN_POSITIVE:
        return "0" if low == 0 else f"{low_text} to 0"
    if is_integer:
        return low_text if high - low == 1 else f"{low_text} to {format_exact(high - 1)}"
    return f"{'over 0,' if low == MIN_POSITIVE else low_text + ' to'} under {format_exact(high)}"


def _split_values(
    values: Floats, weights: Floats, bin_count: int, tolerance: float | None = None
) -> list[float]:
    if len(values) < 2:
        return []
    # cdf[i] is the proportion of the cases below a cut between values[i] and values[i + 1].
    cdf = np.cumsum(weights)[:-1] / weights.sum()
    tolerance = tolerance or min(_TOLERANCE, 0.1 / bin_count)
    cuts, start, last_cdf = list[float](), 0, 0.0
    for bin_budget in range(min(bin_count, len(values)), 1, -1):
        # Reserve a gap for each later cut, so that a tie at the maximum costs no bin.
        if not len(candidates := cdf[start : len(cdf) - (bin_budget - 2)]):
            continue
        target, level = last_cdf + (1 - last_cdf) / bin_budget, 1 - (bin_budget - 1) / bin_count
        target = level if abs(target - level) <= tolerance else target
        i, j = start + np.searchsorted(candidates, [target - tolerance, target + tolerance])
        lower_index = max(int(candidates.searchsorted(target)) - 1, 0)
        distances = np.abs(candidates[lower_index : lower_index + 2] - target)
        nearest_index = start + lower_index + int(distances.argmin())
        low, high = values[[i, j] if i < j else [nearest_index, nearest_index + 1]]
        cuts.append(_find_round_cut(low, high, values[nearest_index + 1]))
        start = int(np.searchsorted(values, cuts[-1]))
        last_cdf = cdf[start - 1]
    return cuts


def _find_round_cut(low: float, high: float, target: float) -> float:
    """Return the number in (`low`, `high`] with the fewest digits, nearest to `target` on a tie."""
    low, high = float(low), float(high)
    if low < 0 <= high or low == high:
        return 0.0 if low < high else high
    max_exponent = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(max_exponent - 1, max(max_exponent - 16, -301), -1):
        for step in (10, 5):
            index = math.floor(target / (step * 10.0**exponent))
            multiples = (float(f"{k * step}e{exponent}") for k in (index - 1, index, index + 1))
            if candidates := [number for number in multiples if low < number <= high]:
                return min(candidates, key=lambda number: abs(number - target))
    return high
