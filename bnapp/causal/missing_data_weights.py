"""Inverse probability weights for confounders and mediators that are missing at random.

    weight = cases with this treatment and outcome / complete cases among them

Complete-case analysis would bias the confounders' distribution if the rate of missing values
differs between treatment levels.
"""

from dataclasses import replace

import numpy as np

from bnapp.causal.sample import AnalysisSample, divide_or_zero, get_weights
from bnapp.causal.source import Variables
from bnapp.causal.stratification import LevelEstimates
from bnapp.learning.counts import count_states, find_incomplete_rows
from bnapp.model.dataset import Dataset


def reweight_sample(
    sample: AnalysisSample, treatments: Variables, covariates: Variables
) -> AnalysisSample:
    """Return `sample` with the weights applied, or `sample` itself if no covariate is missing."""
    data = sample.all_rows
    if not (is_incomplete := find_incomplete_rows(data.select(covariates))).any():
        return sample
    groups = np.zeros(len(data), np.intp)
    for name in (*treatments, sample.outcome.variable):
        # A missing value counts as an additional state.
        cell_indices = groups * (len(data.states(name)) + 1) + data.get_column(name)
        groups = np.unique(cell_indices, return_inverse=True)[1]
    weights = np.where(is_incomplete, 0.0, get_weights(data))
    total_counts = np.bincount(groups, get_weights(data)).astype(float)
    weights *= divide_or_zero(total_counts, np.bincount(groups, weights).astype(float))[groups]
    complete_rows = replace(sample.complete_rows, weights=weights[sample.is_complete])
    return replace(sample, complete_rows=complete_rows, all_rows=replace(data, weights=weights))


def inflate_variances(
    estimates: LevelEstimates, raw_data: Dataset, weighted_data: Dataset, treatments: Variables
) -> LevelEstimates:
    """Multiply the variances by the design effect, since reweighting adds no information."""
    squared_weights = divide_or_zero(get_weights(weighted_data) ** 2, get_weights(raw_data))
    counts = count_states(weighted_data, treatments).ravel()
    squares = count_states(replace(raw_data, weights=squared_weights), treatments).ravel()
    design_effects = squares[counts > 0] / counts[counts > 0]
    covariance = estimates.covariance * squares.sum() / counts.sum()
    variances = estimates.variances * design_effects
    effective_sizes = estimates.effective_sizes / design_effects
    return LevelEstimates(estimates.values, variances, covariance, effective_sizes)
