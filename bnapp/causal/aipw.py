"""The doubly robust estimator (augmented inverse probability weighting).

    do(x) = mean of m_x(z) + Σ_{cases at x} w (y − m_x(z)) / Σ w,        w = 1 / e_x(z)

m_x regresses the outcome on the confounders, and the propensity e_x is a logistic regression for
level x. The estimate is consistent if either model is correct. m_x is a regression pooled over all
levels plus a penalised deviation for each, which shrinks a level with few cases to the others. The
sandwich variance includes the regression's extrapolation to strata where a level has no cases.
"""

import math
from typing import NamedTuple

import numpy as np

from bnapp.causal.methods import EstimationOptions
from bnapp.causal.sample import AnalysisSample, OutcomeMoments, divide_or_zero, get_weights
from bnapp.causal.source import Variables, get_shape, has_unbinned_values
from bnapp.causal.stratification import LevelEstimates, compute_strata_covariance
from bnapp.learning.counts import compute_cell_indices, count_states, find_incomplete_rows
from bnapp.model.arrays import Floats, Ints
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_list
from bnapp.model.progress import Progress, scale_progress

MAX_TERMS = 500
# Cells of one design matrix. Larger data is split at random, and the estimates are averaged.
MAX_BATCH_CELLS = 10_000_000
# Ridge penalties, in cases.
_INTERCEPT_PENALTY, _POOLED_PENALTY, _DEVIATION_PENALTY = 1e-3, 0.25, 2.0
# Weights are truncated at this multiple of the inverse marginal probability of the level.
_MAX_RELATIVE_WEIGHT = 50
# An integer confounder with at most this many values is tested for lack of fit at this level.
_MAX_CATEGORIES, _LACK_OF_FIT_ALPHA = 200, 0.001
# A level with a smaller proportion of the cases is exempt from the positivity check.
_MIN_CHECKED_PROPORTION = 0.02

type AipwResult = tuple[LevelEstimates, float]
"""The estimates, and the largest proportion of cases whose weight for a level is truncated."""


class AipwData(NamedTuple):
    """One entry per row, or per cell of a contingency table."""

    moments: OutcomeMoments
    levels: Ints
    """MISSING where the treatment or the outcome is missing. Those entries are only predicted."""
    design: Floats


class AipwEstimator(NamedTuple):
    sample: AnalysisSample
    treatments: Variables
    adjust: Variables
    options: EstimationOptions

    def estimate_from_moments(self, moments: OutcomeMoments, stratum_sizes: Floats) -> AipwResult:
        """Estimate from strata-by-levels `moments`. `stratum_sizes` include incomplete cases."""
        if np.count_nonzero(moments.counts) * self._count_terms() > MAX_BATCH_CELLS:
            return self.estimate_from_rows()
        shape = get_shape(self.sample.all_rows, self.adjust)
        missing_counts = np.maximum(stratum_sizes - moments.counts.sum(1), 0)
        counts = np.column_stack([missing_counts, moments.counts])
        strata, columns = np.nonzero(counts)
        indicators = [np.eye(shape[i])[c] for i, c in enumerate(np.unravel_index(strata, shape))]
        design, levels = np.column_stack([np.ones(len(strata)), *indicators]), columns + MISSING
        means, squares = moments.means[strata, levels], moments.squares[strata, levels]
        cell_moments = OutcomeMoments(counts[strata, columns], means, squares)
        data = AipwData(cell_moments, levels, design)
        return self._estimate_batch(data, moments.counts.shape[1], self.options.progress)

    def estimate_from_rows(self) -> AipwResult:
        """Estimate from the rows, where a binned confounder enters with its unbinned values."""
        sample, data, is_complete = self.sample, self.sample.all_rows, self.sample.is_complete
        is_present = count_states(sample.complete_rows, self.treatments).ravel() > 0
        cell_indices = compute_cell_indices(sample.complete_rows, self.treatments)
        levels, values = np.full(len(data), MISSING), np.zeros(len(data))
        levels[is_complete] = (np.cumsum(is_present) - 1)[cell_indices]
        values[is_complete] = sample.outcome_values
        weights, level_count = get_weights(data), int(is_present.sum())
        row_ids = np.flatnonzero((weights > 0) & ~find_incomplete_rows(data.select(self.adjust)))
        term_count, categorical_codes = self._count_terms(), []
        for name in self.adjust:
            codes = _detect_categorical_codes(sample, name)
            if codes is not None and term_count + codes.max() < MAX_TERMS:
                term_count += codes.max() + 1
                categorical_codes.append(codes)
        batch_count = math.ceil(len(row_ids) * (term_count + level_count) / MAX_BATCH_CELLS)
        if batch_count > 1:
            self.options.rng.shuffle(row_ids)
        results, progress = [], self.options.progress
        for index, rows in enumerate(np.array_split(row_ids, batch_count)):
            if not is_complete[rows].any():
                continue
            columns = [_encode_confounder(data, name, rows) for name in self.adjust]
            columns += [np.eye(codes.max() + 1)[codes[rows]] for codes in categorical_codes]
            design = np.column_stack([np.ones(len(rows)), *columns])
            moments = OutcomeMoments(weights[rows], values[rows], np.zeros(len(rows)))
            callback = scale_progress(progress, index / batch_count, (index + 1) / batch_count)
            batch = AipwData(moments, levels[rows], design)
            estimates, truncation_rate = self._estimate_batch(batch, level_count, callback)
            case_counts = weights[rows].sum() * (estimates.effective_sizes > 0)
            results.append((estimates, case_counts, truncation_rate))
        batches, batch_sizes, truncation_rates = zip(*results, strict=True)
        batch_weights = np.array(batch_sizes) / np.sum(batch_sizes, 0)
        weighted_batches = list(zip(batch_weights, batches, strict=True))
        return LevelEstimates(
            np.sum([w * batch.values for w, batch in weighted_batches], 0),
            np.sum([w**2 * batch.variances for w, batch in weighted_batches], 0),
            np.sum([np.outer(w, w) * batch.covariance for w, batch in weighted_batches], 0),
            np.sum([batch.effective_sizes for batch in batches], 0),
        ), float(np.mean(truncation_rates))

    def _count_terms(self) -> int:
        data = self.sample.all_rows
        spline_count = sum(has_unbinned_values(data, name) for name in self.adjust)
        if (term_count := 1 + sum(get_shape(data, self.adjust)) + 4 * spline_count) > MAX_TERMS:
            raise TooLargeError(
                f"The regression would have {term_count:,} terms, and the limit is {MAX_TERMS}. "
                "Merge the rare states of the confounders."
            )
        return term_count

    def _estimate_batch(self, data: AipwData, level_count: int, progress: Progress) -> AipwResult:
        if _is_treatment_collinear(data):
            raise InputError(
                f"In these rows {format_list(self.treatments)} is determined by "
                f"{format_list(self.adjust)}, so their effects cannot be separated. Add rows with "
                "equal confounders and different treatments, or merge some states."
            )
        return _compute_aipw(data, level_count, self.sample.outcome.is_number, progress)


def _encode_confounder(data: Dataset, name: str, rows: Ints) -> Floats:
    """Return a spline basis of the unbinned values, with state indicators if any is missing."""
    indicators = np.eye(len(data.states(name)))[data.get_column(name)[rows]]
    if not has_unbinned_values(data, name):
        return indicators
    values = data.measurements[name][rows]
    if not (is_finite := np.isfinite(values)).any():
        return indicators
    basis = _build_spline_basis(values)
    return basis if is_finite.all() else np.column_stack([basis, indicators])


def _build_spline_basis(values: Floats) -> Floats:
    """Return a linear spline basis of the standardised `values`, with knots at the quartiles."""
    finite_values = values[is_finite := np.isfinite(values)]
    z_scores = np.where(is_finite, values - finite_values.mean(), 0) / (finite_values.std() or 1)
    hinges = np.maximum(z_scores[:, None] - np.quantile(z_scores, [0.25, 0.5, 0.75]), 0)
    return np.column_stack([z_scores, hinges])


def _detect_categorical_codes(sample: AnalysisSample, name: str) -> Ints | None:
    """Return category codes for an integer confounder, if a spline in it fails to fit the outcome.

    Such integers are identifiers, as of sites. The criterion is the lack-of-fit F test.
    """
    if not has_unbinned_values(sample.all_rows, name):
        return None
    values = sample.all_rows.measurements[name]
    if (values - np.floor(values) > 0).any():
        return None
    categories, codes = np.unique(values, return_inverse=True)
    if len(categories) > _MAX_CATEGORIES:
        return None
    from scipy.special import fdtrc

    groups, weights = codes[sample.is_complete], get_weights(sample.complete_rows)
    counts = np.bincount(groups, weights, len(categories)).astype(float)
    y_sums = np.bincount(groups, weights * sample.outcome_values, len(categories)).astype(float)
    means, group_count = divide_or_zero(y_sums, counts), np.count_nonzero(counts)
    design = np.column_stack([np.ones(len(categories)), _build_spline_basis(categories)])
    lack_of_fit, rank = _compute_residual_squares(design, means, counts)
    pure_error = weights @ (sample.outcome_values - means[groups]) ** 2
    between_dof, within_dof = group_count - rank, counts.sum() - group_count
    if min(between_dof, within_dof, lack_of_fit) <= 0:
        return None
    statistic = lack_of_fit / between_dof / (pure_error / within_dof) if pure_error else math.inf
    return codes if fdtrc(between_dof, within_dof, statistic) < _LACK_OF_FIT_ALPHA else None


def _is_treatment_collinear(data: AipwData) -> bool:
    """Return whether the confounders determine a level, which violates positivity.

    The regression would then attribute their effect to the treatment, with a narrow interval.
    """
    counts = data.moments.counts * (data.levels != MISSING)
    # The first column, for MISSING, has no cases.
    indicators = np.eye(data.levels.max() + 2)[data.levels + 1]
    level_sizes = counts @ indicators
    is_checked = level_sizes >= _MIN_CHECKED_PROPORTION * counts.sum()
    residual_squares = _compute_residual_squares(data.design, indicators, counts)[0]
    is_determined = (residual_squares < 1e-9 * level_sizes)[is_checked].any()
    return bool(is_determined and np.count_nonzero(level_sizes) > 1)


def _compute_residual_squares(design: Floats, y: Floats, weights: Floats) -> tuple[Floats, int]:
    """Return the weighted residual sum of squares of each column of `y`, and the design's rank."""
    xt_w = design.T * weights
    coefficients, _, rank, _ = np.linalg.lstsq(xt_w @ design, xt_w @ y, rcond=1e-11)
    return weights @ (y - design @ coefficients) ** 2, int(rank)


def _compute_aipw(
    data: AipwData, level_count: int, is_linear: bool, progress: Progress
) -> AipwResult:
    design, counts, y = data.design, data.moments.counts, data.moments.means
    is_observed, term_count = data.levels != MISSING, design.shape[1]
    moments = OutcomeMoments(counts * is_observed, y, data.moments.squares * is_observed)
    centre = moments.overall_mean if is_linear else 0.0
    y, proportions = y - centre, counts / counts.sum()
    pooled_penalty = np.r_[_INTERCEPT_PENALTY, np.full(term_count - 1, _POOLED_PENALTY)]
    level_penalty = np.r_[_INTERCEPT_PENALTY, np.full(term_count - 1, _DEVIATION_PENALTY)]
    pooled_design = np.column_stack([design, np.eye(level_count)[data.levels]])
    penalty = np.r_[pooled_penalty, np.full(level_count, _INTERCEPT_PENALTY)]
    pooled_beta = _fit_ridge(pooled_design, y, moments.counts, penalty, is_linear)[0]
    pooled_predictor = design @ pooled_beta[:term_count]
    values, variances, effective_sizes, truncation_rates = np.zeros((4, level_count))
    predictions, propensity = np.zeros((len(y), level_count)), np.zeros(len(y))
    for level in np.unique(data.levels[is_observed]):
        progress(level / level_count, "fitting the regressions")
        in_level = data.levels == level
        x, n, level_y = design[in_level], counts[in_level], y[in_level]
        offset = pooled_predictor + pooled_beta[term_count + level]
        deviation, h_inv = _fit_ridge(x, level_y, n, level_penalty, is_linear, offset[in_level])
        y_hat, derivative = _apply_inverse_link(offset + design @ deviation, is_linear)
        if level == 1 and level_count == 2 and is_observed.all() and not in_level.all():
            propensity = 1 - propensity
        else:
            coefficients = _fit_ridge(design, 1.0 * in_level, counts, pooled_penalty, False)[0]
            propensity = _apply_inverse_link(design @ coefficients, False)[0]
        min_propensity = proportions[in_level].sum() / _MAX_RELATIVE_WEIGHT
        weights = 1 / np.maximum(propensity[in_level], min_propensity)
        weights /= weights @ n
        residuals = level_y - y_hat[in_level]
        values[level] = centre + proportions @ y_hat + (weights * n) @ residuals
        # The regression corrects the imbalance that remains after weighting, and adds its error.
        imbalance = (proportions * derivative) @ design - (weights * n * derivative[in_level]) @ x
        correction = h_inv @ imbalance
        influence = weights + x @ correction
        leverage = np.minimum(derivative[in_level] * ((x @ h_inv) * x).sum(1), 0.9)
        squares = (data.moments.squares[in_level] + n * residuals**2) / (1 - leverage)
        if not is_linear:
            # Average with the model's variance: a few heavily weighted outcomes can all be equal.
            squares = (squares + n * derivative[in_level]) / 2 / (1 - leverage)
        scale = (squares.sum() + moments.overall_variance) / (n.sum() + 1) if is_linear else 1
        variances[level] = influence**2 @ squares + scale * level_penalty @ correction**2
        effective_sizes[level] = 1 / (influence**2 @ n)
        predictions[:, level] = y_hat
        truncation_rates[level] = proportions[propensity < min_propensity].sum()
    covariance, max_rate = compute_strata_covariance(predictions, counts), truncation_rates.max()
    return LevelEstimates(values, variances, covariance, effective_sizes), float(max_rate)


def _apply_inverse_link(predictor: Floats, is_linear: bool) -> tuple[Floats, Floats]:
    """Return the identity or the logistic function of `predictor`, and its derivative."""
    if is_linear:
        return predictor, np.ones(len(predictor))
    probability = 0.5 + 0.5 * np.tanh(predictor / 2)
    return probability, probability * (1 - probability)


def _fit_ridge(
    x: Floats, y: Floats, counts: Floats, penalty: Floats, is_linear: bool, offset: Floats | int = 0
) -> tuple[Floats, Floats]:
    """Fit a linear or logistic model by Newton's method. Also return the inverse Hessian."""

    def compute_loss(coefficients: Floats) -> float:
        predictor = offset + x @ coefficients
        softplus = np.maximum(predictor, 0) + np.log1p(np.exp(-np.abs(predictor)))
        return float(counts @ (softplus - y * predictor) + penalty @ coefficients**2 / 2)

    coefficients = np.zeros(x.shape[1])
    loss = math.inf if is_linear else compute_loss(coefficients)
    for _ in range(100):
        y_hat, derivative = _apply_inverse_link(offset + x @ coefficients, is_linear)
        weighted_x = x * np.sqrt(counts * derivative)[:, None]
        hessian = weighted_x.T @ weighted_x
        # With very large counts, `penalty` would round to zero and leave the Hessian singular.
        hessian += np.diag(np.maximum(penalty, 1e-11 * hessian.diagonal()))
        inverse_hessian = np.linalg.inv(hessian).astype(float)
        gradient = (counts * (y - y_hat)) @ x - penalty * coefficients
        step = inverse_hessian @ gradient
        if is_linear or gradient @ step < 1e-3:
            return coefficients + step, inverse_hessian
        while (next_loss := compute_loss(coefficients + step)) > loss:
            step /= 2
        coefficients, loss = coefficients + step, next_loss
    return coefficients, inverse_hessian
