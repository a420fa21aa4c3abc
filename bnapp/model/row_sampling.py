"""Random samples of weighted rows.

A row of weight w is ceil(w) cases that share it. Sampling cases, not rows, gives a frequency table
the sampling noise that its sampled weights imply, which scores and tests rely on.
"""

import numpy as np

from bnapp.model.arrays import Floats, Ints

_MAX_CASES = 2**62


def sample_cases(weights: Floats, max_cases: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Sample cases without replacement. Return their rows' indices, in order, and new weights."""
    case_counts = np.ceil(weights).clip(max=_MAX_CASES // len(weights)).astype(np.int64)
    total = int((stops := case_counts.cumsum())[-1])
    cases = rng.choice(total, min(max_cases, total), replace=False)
    indices, sampled_counts = np.unique_counts(stops.searchsorted(cases, "right"))
    return indices, weights[indices] * sampled_counts / case_counts[indices]


def thin_preselected_cases(weights: Floats, rate: float, rng: np.random.Generator) -> Floats:
    """Return the weights that sampling each case with probability `rate` < 1 leaves.

    Each row was preselected with probability min(1, `rate` * ceil(weight)), which is an upper
    bound on the probability that any of its cases is sampled.
    """
    case_counts = np.ceil(weights)
    uniforms = rng.random(len(weights)) * np.minimum(1, rate * case_counts)
    # The index of a row's first sampled case is geometric; the later cases are independent of it.
    later_counts = case_counts - 1 - np.floor(np.log1p(-uniforms) / np.log1p(-rate))
    sampled_counts = 1 + rng.binomial(later_counts.clip(0).astype(np.int64), rate)
    return np.where(later_counts >= 0, weights * sampled_counts / case_counts, 0)
