"""The stratified estimator of the adjustment formula.

    do(x) = Σ_z w_z ȳ_xz        variance = Σ_z w_z² s²_xz / n_xz + Var_z(ȳ_xz) / n

w_z is the proportion of all cases in stratum z, including those with a missing treatment or
outcome. Each s² is shrunk, with two pseudo-counts, to the larger of the pooled variances of its
level and its stratum, so that a few equal outcomes do not give a variance of zero.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bnapp.causal.sample import OutcomeMoments, divide_or_zero
from bnapp.model.arrays import Floats

_VARIANCE_PSEUDO_COUNTS = 2


class LevelEstimates(NamedTuple):
    """An estimate for each treatment level, and the parameters of its sampling distribution."""

    values: Floats
    variances: Floats
    """The variance due to the outcomes, which is independent between levels."""
    covariance: Floats
    """The covariance between levels due to the sampled proportions of the strata."""
    effective_sizes: Floats

    def sample_draws(self, draw_count: int, rng: Generator, use_student_t: bool) -> Floats:
        shape, dof = (draw_count, len(self.values)), np.maximum(self.effective_sizes - 1, 1)
        errors = rng.standard_t(dof, shape) if use_student_t else rng.standard_normal(shape)
        # The variance floor keeps the ranks of the draws independent between constant levels.
        errors *= np.sqrt(np.maximum(self.variances, 0 if use_student_t else 1e-20))
        means, covariance = self.values, self.covariance
        return errors + rng.multivariate_normal(means, covariance, draw_count, check_valid="ignore")


def estimate_by_strata(moments: OutcomeMoments, stratum_sizes: Floats) -> LevelEstimates:
    """Estimate from strata-by-levels `moments`. Only levels with no empty stratum are valid."""
    proportions, dof = stratum_sizes / stratum_sizes.sum(), np.maximum(moments.counts - 1, 0)
    level_variances, stratum_variances = (
        (moments.squares.sum(axis, keepdims=True) + moments.overall_variance)
        / (dof.sum(axis, keepdims=True) + 1)
        for axis in (0, 1)
    )
    prior_squares = _VARIANCE_PSEUDO_COUNTS * np.maximum(level_variances, stratum_variances)
    cell_variances = (moments.squares + prior_squares) / (dof + _VARIANCE_PSEUDO_COUNTS)
    leverage = divide_or_zero(proportions[:, None] ** 2, moments.counts)
    values, variances = proportions @ moments.means, (leverage * cell_variances).sum(0)
    covariance = compute_strata_covariance(moments.means, stratum_sizes)
    return LevelEstimates(values, variances, covariance, 1 / leverage.sum(0))


def compute_strata_covariance(means: Floats, stratum_sizes: Floats) -> Floats:
    """Return the covariance of the averages of strata-by-levels `means` under multinomial sizes."""
    proportions = stratum_sizes / stratum_sizes.sum()
    deviations = means - proportions @ means
    return (deviations.T * proportions) @ deviations / stratum_sizes.sum()


def to_beta_draws(values: Floats, draws: Floats, effective_sizes: Floats, rng: Generator) -> Floats:
    """Replace `draws` by Jeffreys beta draws with the same ranks and about the same variance.

    These lie in [0, 1], and give an interval of positive width to an estimate of exactly 0.
    """
    beta_sizes = divide_or_zero(values * (1 - values), draws.var(0))
    beta_sizes = np.where(beta_sizes > 1e-6, np.minimum(beta_sizes, 1e15), effective_sizes)
    beta_draws = rng.beta(values * beta_sizes + 0.5, (1 - values) * beta_sizes + 0.5, draws.shape)
    return np.take_along_axis(np.sort(beta_draws, 0), draws.argsort(0).argsort(0), 0)
