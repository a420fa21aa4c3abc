"""Simultaneous bands, which contain a correct model's paths from the first row to the last.

At each checkpoint, the observed and the simulated paths together give a median and a spread on each
side. A path's statistic is its largest deviation in those units, and its p-value is the proportion
of paths that deviate at least as far. This Monte Carlo test is valid for paths of any shape, and
taking the maximum over several monitors corrects for their number.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnapp.model.arrays import Floats, Ints

_EARLY_WIDENING_EXPONENT = 0.25
"""The first rows have little power, so the band allocates little of its level to them."""
_MIN_SPREAD = 0.3
"""In units of Z. Where most paths are equal, one rare state must not count as a large deviation."""
_OVERSHOOT = 0.583
"""The continuity correction, in step standard deviations, for paths seen only at checkpoints."""


@dataclass(frozen=True, eq=False)
class PathEnvelope:
    """Each array has the shape (monitors, 1, checkpoints)."""

    median: Floats
    lower_spread: Floats
    upper_spread: Floats

    def compute_deviations(self, paths: Floats) -> Floats:
        """Return each value's distance from the median in spreads, or 0 where it is NaN."""
        offsets = paths - self.median
        return np.nan_to_num(np.maximum(offsets / self.upper_spread, -offsets / self.lower_spread))

    def interpolate_bounds(self, checkpoints: Ints, threshold: float) -> list[Floats]:
        """Return the lower and the upper bound at every row, each as (monitors, rows)."""
        rows = np.arange(1, checkpoints[-1] + 1)
        correction = _OVERSHOOT * np.sqrt((np.diff(checkpoints, prepend=0) - 1) / checkpoints)
        low = self.median - threshold * self.lower_spread - correction
        high = self.median + threshold * self.upper_spread + correction
        return [np.array([np.interp(rows, checkpoints, y) for [y] in side]) for side in (low, high)]


def fit_envelope(paths: Floats, checkpoints: Ints) -> PathEnvelope:
    """`paths` has the shape (monitors, data sets, checkpoints), and includes the observed set."""
    sorted_paths = np.sort(np.nan_to_num(paths), axis=1).astype(np.float64)
    tail_size, median_rank = paths.shape[1] // 20, paths.shape[1] // 2
    low, median, high = (sorted_paths[:, [i]] for i in (tail_size, median_rank, -1 - tail_size))
    widening = (checkpoints[-1] / checkpoints) ** _EARLY_WIDENING_EXPONENT
    spreads = np.maximum([median - low, high - median], _MIN_SPREAD) * widening
    # Rescale each monitor, or one with heavy-tailed paths would set the threshold for all.
    maxima = np.sort(PathEnvelope(median, *spreads).compute_deviations(paths).max(axis=2))
    scale = np.maximum(maxima[:, -1 - 2 * tail_size], 1)[:, None, None]
    return PathEnvelope(median, *(spreads * scale))


def compute_threshold(level: float, null_maxima: Floats) -> float:
    """Return the deviation above which the Monte Carlo p-value is at most `level`."""
    return float(np.sort(null_maxima)[-math.floor(level * (len(null_maxima) + 1) + 1e-9)])


def get_simulation_count(level: float, minimum: int) -> int:
    """Return a number of simulated data sets with which a p-value can reach `level`."""
    return max(minimum, math.ceil(1 / level - 1e-9) - 1)
