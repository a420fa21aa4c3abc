"""A score that corrects `GramScore` for what additive normal regressions cannot represent.

On a sample of the rows, a family is fitted with products of parents, a logistic link, point masses,
a log-linear scale and any noise distribution, each if its BIC improves. The gain over the additive
model on that sample, scaled up, is added to the additive score on all cases. A family that is
additive and normal therefore has no sampling error. A categorical family has its table's score.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from bnapp.learning.mixed.bases import Basis, MixedData, NumericBasis
from bnapp.learning.mixed.designs import Projection, list_interactions, stack_columns
from bnapp.learning.mixed.gram_score import GramScore, compute_canonical_gain, compute_penalty
from bnapp.learning.regressions.likelihoods import CategoricalLikelihood, PredictionDerivatives
from bnapp.model.arrays import Bools, Floats, Ints

SAMPLE_ROWS = 2_000
_MAX_INTERACTION_COLUMNS, _MIN_CASES_PER_COLUMN, _MIN_CONTINUOUS_ROWS = 60, 10, 30
_SHAPE_PARAMETERS = 3
_LOGISTIC_TOLERANCE, _MAX_LOGISTIC_ITERATIONS = 0.2, 20
_SCALE_ITERATIONS = 3
_MIN_DEVIATION = 1e-4


class RowScore:
    """The `FamilyScore` of complete `data`. `bonuses[parent, child]` is added for each arc."""

    def __init__(
        self,
        data: MixedData,
        gram: GramScore,
        score_table: Callable[[int, tuple[int, ...]], float],
        rng: Generator,
    ) -> None:
        self.gram, self._score_table, self._is_numeric = gram, score_table, data.is_numeric
        self.case_count, self.evaluation_count = data.case_count, 0
        self.bonuses = np.zeros((len(data.bases),) * 2)
        self.is_exempt = ~(data.is_numeric | data.is_numeric[:, None])
        """The pairs that may be joined without the support of the additive score."""
        self._sample = _draw_cases(data)
        self.scale = data.case_count / len(self._sample)
        """The number of cases that each row of the sample represents."""
        self._jitter = rng.uniform(-0.5, 0.5, len(self._sample))
        self._expand = cache(
            lambda variable, width: self._sample.bases[variable].expand_columns(width)
        )
        self._scores: dict[tuple[int, tuple[int, ...]], float] = {}
        self._corrections: dict[tuple[int, tuple[int, ...]], float] = {}

    def compute_deltas(self, child: int, parents: tuple[int, ...], requested: Bools) -> Floats:
        deltas, current = np.full(len(requested), np.nan), self.score_family(child, parents)
        # The sample alone cannot add an arc: its error, scaled to all cases, exceeds the penalty.
        is_supported = self.gram.compute_deltas(child, parents, requested) > 0
        # Dependence without a marginal effect on the mean shows only in the reverse direction.
        is_supported |= self.is_exempt[child] | (
            self.gram.compute_deltas(child, (), requested) <= 0
        )
        is_supported[list(parents)] = True
        deltas[~is_supported] = -np.inf
        for other in (requested & is_supported).nonzero()[0].tolist():
            delta = self.score_family(child, tuple(sorted({*parents} ^ {other}))) - current
            deltas[other] = delta + self.bonuses.item(other, child) * (
                -1 if other in parents else 1
            )
        return deltas

    def score_family(self, child: int, parents: tuple[int, ...]) -> float:
        """Return the score, up to a constant of `child`."""
        if (score := self._scores.get((child, parents))) is not None:
            return score
        self.evaluation_count += 1
        categorical_parents = tuple(v for v in parents if not self._is_numeric[v])
        if self._is_numeric[child]:
            score = self.score_regression(child, parents)
        else:
            score = self._score_table(child, categorical_parents)
            if parents != categorical_parents:
                # A difference on one sample, so that its sampling error cancels.
                score += self.score_regression(child, parents)
                score -= self.score_regression(child, categorical_parents)
        self._scores[child, parents] = score
        return score

    def score_regression(self, child: int, parents: tuple[int, ...]) -> float:
        correction = self._get_correction(child, parents)
        return self.gram.score_family(child, parents) + self.scale * correction

    def is_additive(self, child: int, parents: tuple[int, ...]) -> bool:
        """Return whether the sample shows no departure from an additive normal regression."""
        return bool(self._is_numeric[child]) and abs(self._get_correction(child, parents)) < 1e-3

    def _get_correction(self, child: int, parents: tuple[int, ...]) -> float:
        """Return the gain over the additive model on the sample."""
        if (correction := self._corrections.get((child, parents))) is None:
            correction = self._corrections[child, parents] = self._fit_family(child, parents)
        return correction

    def _fit_family(self, child: int, parents: tuple[int, ...]) -> float:
        basis, row_count = self._sample.bases[child], len(self._sample)
        if basis.has_many_states or not basis.width:
            return 0.0
        parent_bases, widths = [self._sample.bases[v] for v in parents], self.gram.widths[child]
        blocks = [self._expand(v, widths.item(v)) for v in parents]
        additive = Projection(stack_columns(blocks, row_count), None)
        if not isinstance(basis, NumericBasis):
            indicators = additive.centre_features(basis.expand_columns())
            total = indicators @ indicators.T + 1e-9 * np.eye(basis.width)
            whitened = np.linalg.solve(np.linalg.cholesky(total), indicators)
            explained = additive.compute_explained(whitened)
            gain = compute_canonical_gain(explained, self.gram.blocks[child].saturation)
            return _fit_logistic(basis, parent_bases, additive) - row_count * float(gain)

        responses = np.array([basis.values, basis.normal_scores])
        choice = int(self.gram.prefers_normal_scores(child, parents))
        [residuals] = additive.compute_residuals(responses[choice, None])
        baseline = _compute_normal_likelihood(residuals) + choice * basis.log_slopes.sum()
        if basis.jitter_width:
            jitter = basis.jitter_width * self._jitter
            responses += [jitter, np.exp(basis.log_slopes) * jitter]
        log_likelihood, is_continuous = 0.0, basis.codes == 0
        if basis.state_count > 1:
            log_likelihood = _fit_logistic(basis, parent_bases, additive)
            log_likelihood -= compute_penalty(len(additive.design), row_count) / self.scale
            if np.count_nonzero(is_continuous) < _MIN_CONTINUOUS_ROWS + 2 * len(additive.design):
                return 0.0
            basis, responses = basis.select_rows(is_continuous), responses[:, is_continuous]
            parent_bases = [parent.select_rows(is_continuous) for parent in parent_bases]
            additive = Projection(additive.design[:, is_continuous], None)
        offsets = np.array([0, basis.log_slopes.sum()])
        if basis.origin is not None:
            # The normal scores of the marginal do not make multiplicative noise additive.
            logs = np.log(
                np.maximum(responses[0] - basis.origin, (basis.values - basis.origin) / 2)
            )
            responses, offsets = np.vstack([responses, logs]), np.append(offsets, -logs.sum())
        offsets[np.arange(len(offsets)) != choice] -= _compute_extension_penalty(1, row_count)
        residuals = additive.compute_residuals(responses)
        return log_likelihood + _fit_density(residuals, offsets, parent_bases, additive) - baseline


def _compute_extension_penalty(parameter_count: int, row_count: int) -> float:
    """Penalise one parameter more than BIC, since a spurious gain is scaled to all cases."""
    return compute_penalty(parameter_count + 1, row_count)


def _draw_cases(data: MixedData) -> MixedData:
    """Return unweighted rows, by systematic sampling if `data` has weights."""
    if data.weights is None:
        return data.select_rows(slice(SAMPLE_ROWS))
    row_count = min(math.ceil(data.case_count), SAMPLE_ROWS)
    positions = (np.arange(row_count) + 0.5) * (data.case_count / row_count)
    return MixedData(data.select_rows(data.weights.cumsum().searchsorted(positions)).bases, None)


def _select_interactions(
    residuals: Floats, parents: Sequence[Basis], additive: Projection
) -> Floats:
    """Return the products of `parents` that explain enough of `residuals` to improve the BIC."""
    row_count = residuals.shape[1]
    budget = min(row_count // _MIN_CASES_PER_COLUMN, _MAX_INTERACTION_COLUMNS)
    if len(parents) < 2 or not (blocks := list_interactions(parents, 0, budget)):
        return np.empty((0, row_count))
    products = additive.compute_residuals(np.concatenate(blocks))
    sizes = np.array([len(block) for block in blocks])
    block_indices = np.arange(len(blocks)).repeat(sizes)
    # A block-diagonal matrix tests all pairs in one solve.
    gram = products @ products.T * (block_indices[:, None] == block_indices)
    gram.flat[:: len(gram) + 1] += 1e-9 * row_count
    cross = products @ residuals.T / np.sqrt(np.vecdot(residuals, residuals) + 1e-300)
    explained = np.add.reduceat(cross * np.linalg.solve(gram, cross), sizes.cumsum() - sizes)
    penalties = [_compute_extension_penalty(len(block), row_count) for block in blocks]
    is_selected = row_count / 2 * explained.max(axis=1) > penalties
    return products[is_selected.repeat(sizes)]


def _fit_logistic(basis: Basis, parents: Sequence[Basis], additive: Projection) -> float:
    """Return the log likelihood gain of a multinomial regression of the codes over no parents."""
    if not len(additive.design):
        return 0.0
    row_count, codes = len(basis.codes), basis.codes.astype(np.intp)
    likelihood = CategoricalLikelihood(np.ones(row_count), codes, basis.state_count)
    logits = likelihood.get_intercepts()[:, None].repeat(row_count, axis=1)
    null = likelihood.compute_derivatives(logits)
    fit = _maximise_likelihood(likelihood, logits, null, additive)
    gain = fit.log_likelihood - null.log_likelihood
    if len(products := _select_interactions(fit.gradient, parents, additive)):
        penalty = compute_penalty(len(products) * (basis.state_count - 1), row_count)
        extended = Projection(np.concatenate([additive.design, products]), None)
        extended_fit = _maximise_likelihood(likelihood, logits, fit, extended)
        gain += max(extended_fit.log_likelihood - fit.log_likelihood - penalty, 0)
    return gain


def _maximise_likelihood(
    likelihood: CategoricalLikelihood, logits: Floats, fit: PredictionDerivatives, model: Projection
) -> PredictionDerivatives:
    """Update `logits` in place by conjugate gradients, preconditioned with least squares.

    This reuses one factorisation, and is several times as fast as `fit_ridge`.
    """
    scales = 1 / np.maximum(fit.curvature.mean(axis=1, keepdims=True), 1e-3)
    direction, previous_gradient, previous_norm = np.zeros_like(logits), fit.gradient, np.inf
    for _ in range(_MAX_LOGISTIC_ITERATIONS):
        ascent = model.compute_coefficients(fit.gradient).dot(model.design)
        ascent = scales * (ascent + fit.gradient.sum(axis=1, keepdims=True) / logits.shape[1])
        norm = np.vdot(ascent, fit.gradient)
        momentum = max(norm - np.vdot(ascent, previous_gradient), 0) / previous_norm
        direction = ascent + momentum * direction
        curvature = np.vdot(fit.apply_information(direction), direction)
        slope = np.vdot(fit.gradient, direction)
        if slope**2 <= 2 * _LOGISTIC_TOLERANCE * curvature:
            break
        step = direction * (slope / (curvature + 1e-9))
        while (trial := likelihood.compute_derivatives(logits + step)).log_likelihood < (
            fit.log_likelihood - _LOGISTIC_TOLERANCE
        ):
            step /= 4
        logits += step
        previous_gradient, previous_norm, fit = fit.gradient, norm, trial
    return fit


def _fit_density(
    residuals: Floats, offsets: Floats, parents: Sequence[Basis], additive: Projection
) -> float:
    """Return the penalised log likelihood of the best response, whose additive residuals are the
    rows of `residuals` and whose log Jacobians are `offsets`."""
    row_count = residuals.shape[1]
    if len(products := _select_interactions(residuals, parents, additive)):
        residuals = Projection(products, None).compute_residuals(residuals)
        offsets = offsets - compute_penalty(len(products), row_count)
    likelihoods = [_compute_noise_likelihood(residual) for residual in residuals] + offsets
    choice = int(likelihoods.argmax())
    if not parents or row_count < _MIN_CONTINUOUS_ROWS:
        return float(likelihoods[choice])
    blocks = [
        np.array([parent.normal_scores, np.abs(parent.normal_scores)])
        if isinstance(parent, NumericBasis)
        else parent.expand_columns()
        for parent in parents
    ]
    scale_model, best_likelihood = Projection(np.concatenate(blocks), None), likelihoods[choice]
    penalty = _compute_extension_penalty(len(scale_model.design), row_count)
    for index in np.argsort(-likelihoods)[:2]:
        if (log_scales := _fit_log_scales(residuals[index], scale_model, penalty)) is None:
            break
        likelihood = _compute_noise_likelihood(residuals[index] * np.exp(-log_scales))
        likelihood += offsets[index] - log_scales.sum() - penalty
        best_likelihood = max(best_likelihood, likelihood)
    return float(best_likelihood)


def _fit_log_scales(residuals: Floats, model: Projection, penalty: float) -> Floats | None:
    """Fit a gamma regression of |residuals|, unless a score test puts its gain below `penalty`."""
    magnitudes, log_scales = np.abs(residuals) + _MIN_DEVIATION, np.zeros(len(residuals))
    for iteration in range(_SCALE_ITERATIONS):
        # Fisher scoring, whose information matrix is constant.
        ratios = magnitudes * np.exp(-log_scales) if iteration else magnitudes
        ratios = model.centre_features(np.minimum(ratios * (len(ratios) / ratios.sum()), 10)[None])
        [step] = model.compute_coefficients(ratios).dot(model.design)
        if not iteration and step @ step * len(step) < 2 * penalty * np.vdot(ratios, ratios):
            return None
        log_scales += step.clip(-1.5, 1.5)
    return log_scales


def _compute_normal_likelihood(residuals: Floats) -> float:
    variance = residuals @ residuals / len(residuals) + _MIN_DEVIATION**2
    return -len(residuals) / 2 * math.log(2 * math.pi * math.e * variance)


def _compute_noise_likelihood(residuals: Floats) -> float:
    """Return the log likelihood under a normal density, or a histogram's if its BIC is higher."""
    normal_likelihood, row_count = _compute_normal_likelihood(residuals), len(residuals)
    if row_count < 3 * _MIN_CONTINUOUS_ROWS:
        return normal_likelihood
    ranks, proportions = _get_histogram_bins(row_count)
    edges = np.sort(residuals).take(ranks)
    inverse_densities = (edges[1:] - edges[:-1]) / proportions + 4 * _MIN_DEVIATION
    likelihood = -row_count * proportions.dot(np.log(inverse_densities))
    penalty = len(proportions) / 2 + _compute_extension_penalty(_SHAPE_PARAMETERS, row_count)
    return max(normal_likelihood, float(likelihood) - penalty)


@cache
def _get_histogram_bins(row_count: int) -> tuple[Ints, Floats]:
    """Return the ranks of edges that are equally spaced for normal noise, and the bins' masses."""
    probabilities = ndtr(np.linspace(-3, 3, round(2 * row_count ** (1 / 3))))
    inner_ranks = (probabilities * row_count).astype(int) // 3 * 3
    ranks = np.unique([0, *inner_ranks[inner_ranks < row_count - 3], row_count - 1])
    return ranks, np.diff(ranks) / (row_count - 1)
