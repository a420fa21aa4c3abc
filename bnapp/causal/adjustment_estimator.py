"""Estimation by adjustment: stratification where no stratum is empty, and AIPW otherwise."""

import math
from itertools import repeat

import numpy as np

from bnapp.causal.aipw import AipwEstimator
from bnapp.causal.methods import EstimationMethod, EstimationOptions
from bnapp.causal.missing_data_weights import inflate_variances, reweight_sample
from bnapp.causal.result import MAX_EMPTY_STRATA, EffectEstimate
from bnapp.causal.sample import AnalysisSample, OutcomeMoments
from bnapp.causal.source import Variables, format_stratum, get_shape, has_unbinned_values
from bnapp.causal.stratification import LevelEstimates, estimate_by_strata, to_beta_draws
from bnapp.learning.counts import count_states
from bnapp.model.arrays import Bools
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_list

MAX_STRATA_CELLS = 1_000_000


def estimate_by_adjustment(
    raw_sample: AnalysisSample, treatments: Variables, adjust: Variables, options: EstimationOptions
) -> EffectEstimate:
    """Estimate each level that occurs. With no `treatments`, estimate the outcome's mean."""
    sample = reweight_sample(raw_sample, treatments, adjust)
    data, is_number = sample.complete_rows, sample.outcome.is_number
    aipw = AipwEstimator(sample, treatments, adjust, options)
    is_present = count_states(data, treatments).ravel() > 0
    cell_count = math.prod(get_shape(data, adjust)) * len(is_present)
    requires_strata = options.method is EstimationMethod.STRATA
    # Stratifying on bins would leave residual confounding.
    use_unbinned = not requires_strata and any(has_unbinned_values(data, name) for name in adjust)
    method, truncation_rate = EstimationMethod.DOUBLY_ROBUST, 0.0
    empty_labels, empty_count = list[str](), 0
    if use_unbinned or cell_count > MAX_STRATA_CELLS:
        if requires_strata:
            raise TooLargeError(
                f"There are {cell_count:,} strata, and the limit is {MAX_STRATA_CELLS:,}. Use the "
                "doubly robust method (`method`)."
            )
        estimates, truncation_rate = aipw.estimate_from_rows()
        for name in adjust:
            labels, stratum_count = _find_empty_strata(sample, [name], treatments, is_present)
            empty_labels, empty_count = empty_labels + labels, empty_count + stratum_count
    else:
        table = sample.compute_moments([*adjust, *treatments]).reshape(-1, len(is_present))
        moments = OutcomeMoments(*(array[:, is_present] for array in table))
        stratum_sizes = count_states(sample.all_rows, adjust).ravel()
        estimates = estimate_by_strata(moments, stratum_sizes)
        has_all_strata = moments.counts[stratum_sizes > 0].min(0) > 0
        if not has_all_strata.all():
            empty_labels, empty_count = _find_empty_strata(sample, adjust, treatments, is_present)
        if empty_labels and requires_strata:
            raise InputError(
                f"No row has {format_list(empty_labels, 'or', 3)}, so method='strata' cannot "
                "estimate the effect. Use the doubly robust method, or merge some states."
            )
        if adjust and (empty_labels or options.method is EstimationMethod.DOUBLY_ROBUST):
            aipw_estimates, truncation_rate = aipw.estimate_from_moments(moments, stratum_sizes)
            # A level with cases in every stratum needs no model.
            use_strata = has_all_strata & (options.method is None)
            arrays = map(np.where, repeat(use_strata), estimates, aipw_estimates, strict=False)
            estimates = LevelEstimates(*arrays)._replace(covariance=aipw_estimates.covariance)
        else:
            method = EstimationMethod.STRATA
    if sample is not raw_sample:
        estimates = inflate_variances(estimates, raw_sample.complete_rows, data, treatments)
    values = estimates.values if is_number else estimates.values.clip(0, 1)
    draws = estimates.sample_draws(options.draw_count, options.rng, use_student_t=is_number)
    if not is_number:
        draws = to_beta_draws(values, draws, estimates.effective_sizes, options.rng)
    empty_strata = tuple(empty_labels[:MAX_EMPTY_STRATA])
    return EffectEstimate(method, values, draws, empty_strata, empty_count, truncation_rate)


def _find_empty_strata(
    sample: AnalysisSample, adjust: Variables, treatments: Variables, is_present: Bools
) -> tuple[list[str], int]:
    """Return the labels of the empty cells in the largest strata, and the count of all of them."""
    data, variables, level_count = sample.complete_rows, [*adjust, *treatments], len(is_present)
    counts = count_states(data, variables).reshape(-1, level_count)
    stratum_sizes = count_states(sample.all_rows, adjust).ravel()
    empty_cells = np.flatnonzero((counts == 0) & is_present & (stratum_sizes > 0)[:, None])
    order = np.argsort(-stratum_sizes[empty_cells // level_count], kind="stable")[:MAX_EMPTY_STRATA]
    return [format_stratum(data, variables, cell) for cell in empty_cells[order]], len(empty_cells)
