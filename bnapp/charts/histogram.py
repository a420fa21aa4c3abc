"""The small histogram of a numeric variable's posterior, on the canvas, in bars and in reports."""

import math
from dataclasses import dataclass

import numpy as np

from bnapp.inference.messages import format_summary
from bnapp.inference.queries import Posteriors
from bnapp.model.arrays import Floats
from bnapp.model.formatting import format_exact, format_measurement
from bnapp.model.numeric import POINTS_PER_BIN, NumericScale

_MAX_CELLS = 30
_TAIL_PROBABILITY = 0.005
_MIN_VISIBLE_CHANGE = 0.02


@dataclass(frozen=True)
class Histogram:
    """Cells of equal width from `low` to `high`, so a height is proportional to a density."""

    low: float
    high: float
    step: float
    """The resolution of a value that is picked on the axis."""
    axis_labels: tuple[str, str]
    heights: tuple[float, ...]
    """From 0 to 1."""
    previous_heights: tuple[float, ...]
    """The prior's, on the same scale. Empty if they are not visibly different."""
    title: str
    caption: str
    value: float | None = None
    """The number that was observed or set. It replaces `heights`."""

    def get_fraction(self, value: float) -> float:
        """Return the position of `value` on the axis, clipped to [0, 1]."""
        return min(max((value - self.low) / (self.high - self.low), 0), 1)


def build_histogram(
    name: str, prior: Posteriors, posterior: Posteriors, value: float | None = None
) -> Histogram:
    """Describe the posterior of the numeric variable `name`, or its observed `value`."""
    scale, summary = posterior.network.scales[name], posterior.summarise(name)
    edges = _select_edges(scale, (summary.low, summary.high) if value is None else ())
    before, after = (
        _rebin_probabilities(scale, result.get_vector(name), edges) for result in (prior, posterior)
    )
    if value is not None:
        after, title, caption = after * 0, f"= {format_exact(value)}", ""
    elif math.isnan(summary.mean):
        title, caption = "no number", ""
    else:
        mean, interval = format_summary(summary)
        title, caption = f"mean {mean}", f"90%: {interval}"
    peak = max(before.max(), after.max()) or 1
    is_changed = np.abs(after - before).max() > _MIN_VISIBLE_CHANGE * peak
    low, high = edges[[0, -1]].tolist()
    step = _round_up_step((high - low) / 100)
    # The cells of an integer variable extend half a unit beyond their integers.
    margin = 0.5 * scale.is_integer
    return Histogram(
        low,
        high,
        max(step, 1) if scale.is_integer else step,
        (
            format_measurement(low + margin, high - low),
            format_measurement(high + margin * (1 if edges[1] - low > 1 else -1), high - low),
        ),
        tuple((after / peak).round(3).tolist()),
        tuple((before / peak).round(3).tolist()) if is_changed else (),
        title,
        caption,
        value,
    )


def _select_edges(scale: NumericScale, included_values: tuple[float, ...]) -> Floats:
    """Return round edges that cover the marginal without its outliers, and `included_values`."""
    points, cdf = scale.points.ravel(), _compute_cdf(scale.proportions)
    bounds = [*np.interp([_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY], cdf, points), *included_values]
    low, high = float(np.nanmin(bounds)), float(np.nanmax(bounds))
    width = _round_up_step(max(high - low, abs(high) * 1e-9) / _MAX_CELLS or 1)
    if scale.is_integer:
        low, high, width = round(low), round(high), max(width, 1)
    edges = np.arange(math.floor(low / width), math.floor(high / width) + 2) * float(width)
    return edges - 0.5 * scale.is_integer


def _rebin_probabilities(scale: NumericScale, probabilities: Floats, edges: Floats) -> Floats:
    """Return the probability between each pair of adjacent `edges`."""
    points, probabilities = scale.points.ravel(), probabilities[: scale.bin_count]
    # Each point's probability is spread uniformly to the midpoints with its neighbours in the bin,
    # or to the bin's cuts. A repeated point is a point mass, and is not spread.
    bounds = np.concatenate([points[:1], points[:-1] / 2 + points[1:] / 2, points[-1:]])
    bounds[POINTS_PER_BIN:-1:POINTS_PER_BIN] = np.subtract(scale.cuts, 0.5 * scale.is_integer)
    is_mass = (np.diff(points, prepend=-np.inf) == 0) | (np.diff(points, append=np.inf) == 0)
    starts = np.where(is_mass, points, np.minimum(bounds[:-1], points))
    stops = np.where(is_mass, points, np.maximum(bounds[1:], points))
    widths = np.maximum(stops - starts, (edges[1] - edges[0]) * 1e-9)
    fractions = (edges[:, None] - starts).clip(0, widths) / widths
    return np.diff(fractions @ probabilities.repeat(POINTS_PER_BIN)) / POINTS_PER_BIN


def _compute_cdf(probabilities: Floats) -> Floats:
    weights = probabilities.repeat(POINTS_PER_BIN) / POINTS_PER_BIN
    return weights.cumsum() - weights / 2


def _round_up_step(step: float) -> float:
    """Return the least of 1, 2 or 5 times a power of 10 that is at least `step`."""
    exponent = math.floor(math.log10(step))
    candidates = (float(f"{digit}e{exponent}") for digit in (1, 2, 5, 10))
    return next(candidate for candidate in candidates if candidate >= step * (1 - 1e-9))
