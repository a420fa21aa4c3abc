"""A normal mixture for residuals, fitted by EM to their histogram and sized by BIC."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bnapp.learning.regressions.likelihoods import estimate_variance
from bnapp.learning.regressions.sampling import get_quantiles
from bnapp.model.arrays import Floats
from bnapp.model.cpds import NormalMixture

BINS_PER_DEVIATION = 48
COMPONENT_COUNTS = (2, 3, 5, 8, 12)
MIN_COMPONENT_CASES = 10
EM_ITERATIONS = 60
# The standard normal deviate beyond which a test rejects normality.
CRITICAL_DEVIATE = 3.3
MAX_MOMENT_SCORE = 3.7


class _Histogram(NamedTuple):
    """The case count of each nonempty bin, and the mean and variance within it."""

    counts: Floats
    means: Floats
    variances: Floats


def compute_moment_scores(values: Floats, weights: Floats) -> tuple[float, float]:
    """Return the skewness and the excess kurtosis, in standard errors under normality."""
    scores, case_count = _standardize_values(values, weights), weights.sum()
    weighted_cubes = weights * scores * scores * scores
    kurtosis = weighted_cubes @ scores - 3 * case_count
    return weighted_cubes.sum() / math.sqrt(6 * case_count), kurtosis / math.sqrt(24 * case_count)


def is_normal(residuals: Floats, weights: Floats) -> bool:
    """Return whether the Jarque-Bera test and a chi-square test both accept normality."""
    if np.ptp(residuals) == 0:
        return True
    if math.hypot(*compute_moment_scores(residuals, weights)) > MAX_MOMENT_SCORE:
        return False
    scores, case_count = _standardize_values(residuals, weights), weights.sum()
    bin_count = int(np.clip(case_count ** (1 / 3) * 1.5, 4, 32))
    bins = ((scores + 2.5) * (bin_count / 5)).clip(0, bin_count - 1).astype(np.intp)
    edges = np.linspace(-2.5, 2.5, bin_count + 1)[1:-1]
    expected = case_count * np.diff(ndtr(edges), prepend=0, append=1)
    statistic = ((np.bincount(bins, weights, bin_count) - expected) ** 2 / expected).sum()
    # The Wilson-Hilferty approximation of the chi-square quantile.
    dof = bin_count - 2
    spread = 2 / (9 * dof)
    return bool(statistic < dof * (1 - spread + CRITICAL_DEVIATE * math.sqrt(spread)) ** 3)


def fit_mixture(
    residuals: Floats, weights: Floats, component_counts: tuple[int, ...] = COMPONENT_COUNTS
) -> tuple[NormalMixture, float]:
    """Return the mixture with the best BIC, and its log likelihood minus the BIC penalty."""
    histogram = _build_histogram(residuals, weights)
    case_count = histogram.counts.sum()
    best_score, best_mixture = -np.inf, NormalMixture()
    failure_count = 0
    for count in (1, *component_counts):
        if failure_count == 2 or (count > 1 and count * MIN_COMPONENT_CASES > case_count):
            break
        failure_count += 1
        for assignments in _list_initial_assignments(histogram, count):
            mixture, log_likelihood = _run_em(histogram, assignments)
            score = log_likelihood - 1.5 * (len(mixture.weights) - 1) * math.log(max(case_count, 2))
            if score > best_score:
                best_score, best_mixture, failure_count = score, mixture, 0
    return best_mixture, best_score


def _standardize_values(values: Floats, weights: Floats) -> Floats:
    centered = (values - weights @ values / weights.sum()) / (np.ptp(values) or 1.0)
    return centered / (math.sqrt(weights @ centered**2 / weights.sum()) or 1.0)


def _build_histogram(residuals: Floats, weights: Floats) -> _Histogram:
    """Bin uniformly near 0 and logarithmically in the tails, so that outliers cost few bins."""
    deviation = math.sqrt(estimate_variance(residuals**2, weights))
    positions = np.arcsinh(residuals / deviation) * BINS_PER_DEVIATION
    bins = (positions - positions.min()).astype(np.intp)
    counts = np.bincount(bins, weights)
    is_used = counts > 0
    means = np.bincount(bins, weights * residuals) / np.where(is_used, counts, 1)
    squares = np.bincount(bins, weights * (residuals - means.take(bins)) ** 2)
    return _Histogram(counts[is_used], means[is_used], squares[is_used] / counts[is_used])


def _list_initial_assignments(histogram: _Histogram, component_count: int) -> list[Floats]:
    """Return responsibilities that split the bins by position, and for heavy tails by distance."""
    counts, means, _ = histogram
    levels = (counts.cumsum() - counts / 2) / counts.sum()
    # The arcsine gives more components to the tails.
    components = [(np.arccos(1 - 2 * levels) / np.pi * component_count).astype(np.intp)]
    if component_count in (2, 3):
        distances = np.abs(means - get_quantiles(means, counts, 0.5))
        order = distances.argsort()
        limits = get_quantiles(distances[order], counts[order], [0.8, 0.98][: component_count - 1])
        components.append(limits.searchsorted(distances))
    return [(item == np.unique(item)[:, None]).astype(float) for item in components]


def _run_em(histogram: _Histogram, responsibilities: Floats) -> tuple[NormalMixture, float]:
    counts, bin_means, bin_variances = histogram
    case_count = counts.sum()
    low, high = get_quantiles(bin_means, counts, [0.1, 0.9])
    # One pseudo-case with this variance prevents a component from collapsing onto a few cases.
    prior_variance = ((high - low) / 2.56 / len(responsibilities)) ** 2 + 1e-12
    log_likelihood = -np.inf
    for _ in range(EM_ITERATIONS):
        weighted_responsibilities = responsibilities * counts
        totals = weighted_responsibilities.sum(axis=1) + 1e-9
        means = weighted_responsibilities @ bin_means / totals
        squares = (bin_means - means[:, None]) ** 2 + bin_variances
        variances = (np.vecdot(weighted_responsibilities, squares) + prior_variance) / (totals + 1)
        log_weights = np.log(totals / case_count) - np.log(2 * math.pi * variances) / 2
        log_densities = log_weights[:, None] - squares * (0.5 / variances)[:, None]
        maxima = log_densities.max(axis=0)
        responsibilities = np.exp(log_densities - maxima)
        densities = responsibilities.sum(axis=0)
        responsibilities /= densities
        previous, log_likelihood = log_likelihood, counts @ (maxima + np.log(densities))
        if log_likelihood - previous < 0.02 + 1e-6 * case_count:
            break
    mixture = NormalMixture(tuple(totals / totals.sum()), tuple(means), tuple(np.sqrt(variances)))
    return mixture, float(log_likelihood)
