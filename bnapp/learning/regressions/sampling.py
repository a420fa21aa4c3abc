"""Deterministic row samples and weighted quantiles."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from bnapp.model.arrays import Floats, Ints

# Not a small integer: data that was simulated from the same seed would correlate with the draws.
_SEED = 0x5EED_7A3C_91D4


def draw_uniforms(count: int) -> Floats:
    """Return the same uniform numbers in every call, so that a fit is reproducible."""
    return np.random.default_rng(_SEED).random(count)


def sample_row_indices(row_count: int, max_count: int) -> Ints | slice:
    """Return at most `max_count` sorted rows: a seeded draw from each of as many equal strata."""
    if row_count <= max_count:
        return slice(None)
    return _draw_stratified_rows(row_count, max_count)


@lru_cache(maxsize=16)
def _draw_stratified_rows(row_count: int, max_count: int) -> Ints:
    bounds = np.arange(max_count + 1) * row_count // max_count
    offsets = draw_uniforms(max_count) * np.diff(bounds)
    rows = bounds[:-1] + offsets.astype(np.intp)
    rows.flags.writeable = False
    return rows


def get_quantiles(sorted_values: Floats, counts: Floats, levels: ArrayLike) -> Floats:
    """Return quantiles that are among `sorted_values`, which occur `counts` times."""
    totals = counts.cumsum()
    indices = totals.searchsorted(np.asarray(levels, float) * totals[-1])
    return sorted_values[np.minimum(indices, len(totals) - 1)]


def get_central_range(sorted_values: Floats, counts: Floats) -> tuple[float, float]:
    """Return the 5% and 95% quantiles, or those of the distinct values if the two are equal."""
    low, high = get_quantiles(sorted_values, counts, [0.05, 0.95])
    if low == high:
        low, high = get_quantiles(sorted_values, np.ones(len(counts)), [0.05, 0.95])
    return float(low), float(high)
