"""The support of a numeric child: its atoms, its resolution and its bounds."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from bnapp.learning.regressions.dictionaries import MAX_CODE_COUNT
from bnapp.learning.regressions.sampling import sample_row_indices
from bnapp.learning.regressions.transforms import apply_transform
from bnapp.model.arrays import Floats
from bnapp.model.cpds import NumericCPD
from bnapp.model.numeric import count_values

SAMPLE_ROWS = 8192
MIN_ATOM_PROPORTION, MIN_ATOM_CASES, MAX_ATOMS = 0.01, 4, 4
MIN_CASES_PER_CODE = 3


def find_atoms(numbers: Floats, weights: Floats) -> Floats:
    """Return all of a few repeated values, or those far more frequent than their neighbours."""
    # With unequal weights, an atom can be a single row, which a sample would miss.
    is_uniform = not len(weights) or weights.min() == weights.max()
    rows = sample_row_indices(len(numbers), SAMPLE_ROWS if is_uniform else len(numbers))
    values, counts = count_values(numbers[rows], weights[rows])
    if len(values) <= MAX_CODE_COUNT and counts.sum() >= MIN_CASES_PER_CODE * len(values):
        return values
    if len(values) < 2:
        return values
    min_count = max(MIN_ATOM_PROPORTION * counts.sum(), MIN_ATOM_CASES)
    atom_indices = []
    for index in np.flatnonzero(counts >= min_count):
        # The window is wide enough to contain the next heap of rounded values.
        neighbours = np.r_[counts[max(index - 10, 0) : index], counts[index + 1 : index + 11]]
        is_extreme = index in (0, len(values) - 1)
        expected = neighbours.max() * (1.5 if is_extreme else 3)
        if counts[index] > expected + 2 * math.sqrt(expected):
            atom_indices.append(index)
    atom_indices.sort(key=lambda index: -counts[index])
    return np.sort(values[atom_indices[:MAX_ATOMS]])


def estimate_resolution(numbers: Floats) -> float:
    """Return the step to which `numbers` are rounded, or 0 if they have few ties."""
    sample = numbers[sample_row_indices(len(numbers), SAMPLE_ROWS // 4)]
    gaps = np.diff(np.unique(sample))
    return float(np.quantile(gaps, 0.25)) if 0 < len(gaps) < 0.5 * len(sample) else 0.0


def add_bounds(
    cpd: NumericCPD, numbers: Floats, locations: Floats, scales: Floats, case_count: float
) -> NumericCPD:
    """Bound `cpd`, which has no atoms, where it predicts cases beyond the range of `numbers`.

    `locations` and `scales` are those of a sample of the rows.
    """
    noise, margin = cpd.noise, 0.5 * cpd.is_integer
    minimum, maximum = float(numbers.min()), float(numbers.max())
    limits = np.array([minimum - margin, -margin, maximum + margin])
    limits = apply_transform(cpd.transform, limits)
    residuals = (limits[:, None] - locations) / scales
    cdf = ndtr((residuals[..., None] - noise.means) / noise.deviations) @ noise.weights
    below_minimum, below_zero, below_maximum = cdf.mean(axis=1) * case_count
    # The expected count beyond an extreme of the sample is exponential with mean 1.
    lower = minimum if below_minimum > 8 else -math.inf
    upper = maximum if case_count - below_maximum > 8 else math.inf
    is_gaussian = not (cpd.transform or cpd.is_integer or len(noise.weights) > 1)
    if minimum >= 0 and (below_zero > 3 or not is_gaussian):
        lower = max(lower, 0.0)
    return replace(cpd, minimum=lower, maximum=upper)
