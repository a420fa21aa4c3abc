"""The predictor of a prediction target: the average of searches on overlapping training sets.

Each search holds out one fold. The held-out predictions choose how many rounds to keep, calibrate
the result, and replace it with the base rate if it is no better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from bnapp.learning.regressions.candidates import CandidateProduct, CandidateSpace
from bnapp.learning.regressions.likelihoods import (
    Likelihood,
    LocationLikelihood,
    PredictionDerivatives,
)
from bnapp.learning.regressions.predictors import (
    FittedPredictor,
    Regressors,
    fit_search_terms,
    fit_terms,
    merge_curves,
    select_predictor,
)
from bnapp.learning.regressions.ridge import INTERCEPT_PRIOR, Prior, multiply_design
from bnapp.learning.regressions.selection import (
    SearchOptions,
    SearchState,
    extend_search,
    start_search,
)
from bnapp.model.arrays import Floats, Ints
from bnapp.model.numeric import Columns
from bnapp.model.terms import LinearPredictor

FOLD_COUNT = 5
TARGET_LINEAR_PRIOR = Prior("linear", 2.0)
SMOOTH_PRIOR, POINT_PRIOR = Prior("smooth", 0.3), Prior("points", 0.2)
TARGET_OPTIONS = SearchOptions(
    Prior("selected", 1.5, min_deviation=0.3),
    max_order=4,
    multiplier_count=32,
    shortlist_size=60,
    terms_per_round=12,
    max_terms=150,
    tolerance=0.3,
)
# The selection threshold of each round, in nats. The first rounds find significant terms. The later
# ones add many weak terms that are strongly shrunk, as boosting does.
STRONG_THRESHOLDS, WEAK_THRESHOLDS = [3, 2, 1, 0], [-2, -3, -4, -5, -5, -5]
# The prior deviation of a weak term, in log odds. A location's noise counts as LOGIT_NOISE of them.
WEAK_DEVIATION, LOGIT_NOISE = 0.6, 2.0
WEAK_TERMS_PER_ROUND = 16
MAX_ROUNDS_WITHOUT_GAIN = 2
# Cases times parents. A smaller table cannot validate more than one round of each phase.
MAX_SMALL_TABLE_CELLS = 600
# Each round's model is blended with those before it, in this proportion.
LEARNING_RATE = 0.6
# A larger model must exceed the initial one's likelihood by this many standard errors.
MIN_STANDARD_ERRORS = 0.75
# To replace the base rate, a model needs a held-out gain, and either this log Bayes factor for its
# initial terms or this many standard errors.
MIN_LOG_BAYES_FACTOR, MIN_BASE_RATE_STANDARD_ERRORS = math.log(10), 2.0
# The prior of the calibration slope. An average is more accurate than its members, so it exceeds 1.
SLOPE_MEAN, SLOPE_DEVIATION = 1.1, 0.3
# Rows times outputs. Above the first, one search is stable enough, and its terms are fitted again.
MAX_AVERAGED_CELLS, MAX_TARGET_CELLS = 24_000, 80_000
SMOOTH_RAMP_COUNT, MAX_SMOOTH_COEFFICIENTS = 4, 800
# With fewer distinct rows of parents, a held-out row is not like the training rows.
MIN_PATTERNS = 20
# Equal rows this frequent, such as a mass at zero, recur in new data, so they are in every fold.
MIN_SPLIT_PROPORTION, MIN_SPLIT_ROWS = 0.03, 15
# The log evidence that smooth curves need. A plain linear location has answers in closed form.
MIN_SMOOTH_EVIDENCE, MIN_SMOOTH_LOCATION_EVIDENCE = -2.0, 1.0


@dataclass(frozen=True)
class _Blend:
    """A weighted average of models, and its predictions for the held-out rows."""

    coefficients: dict[CandidateProduct, Floats]
    predictions: Floats
    states: Sequence[SearchState] = ()
    """The latest searches in the average."""

    def interpolate_blend(self, other: _Blend, weight: float) -> _Blend:
        coefficients = {key: (1 - weight) * value for key, value in self.coefficients.items()}
        for product, value in other.coefficients.items():
            coefficients[product] = coefficients.get(product, 0) + weight * value
        predictions = self.predictions + weight * (other.predictions - self.predictions)
        return _Blend(coefficients, predictions, other.states)


@dataclass(frozen=True)
class _Validation:
    """The held-out rows. Search i holds out fold i. A fold without a search has weight 0."""

    likelihood: Likelihood
    folds: Ints

    def average_states(self, states: Sequence[SearchState]) -> _Blend:
        coefficients: dict[CandidateProduct, Floats] = {}
        predictions = np.zeros((len(states[0].fit.coefficients), len(self.folds)))
        for fold, state in enumerate(states):
            is_held_out = self.folds == fold
            fold_predictions = multiply_design(state.fit.coefficients, state.design)
            predictions[:, is_held_out] = fold_predictions[:, is_held_out]
            for product, value in zip(state.products, state.fit.coefficients.T, strict=True):
                coefficients[product] = coefficients.get(product, 0) + value / len(states)
        return _Blend(coefficients, predictions, states)

    def compute_derivatives(self, predictions: Floats) -> PredictionDerivatives:
        return self.likelihood.update_dispersion(predictions, 0).compute_derivatives(predictions)

    def compute_gain(self, blend: _Blend, baseline: _Blend) -> tuple[float, float]:
        """Return the held-out gain of `blend` in log likelihood, and its standard error."""
        after, before = map(self.compute_derivatives, (blend.predictions, baseline.predictions))
        changes = blend.predictions - baseline.predictions
        # The trapezoid rule gives each row's gain.
        row_gains = ((after.gradient + before.gradient) * changes).sum(axis=0) / 2
        variance = (row_gains**2 / np.maximum(self.likelihood.weights, 1e-300)).sum()
        return after.log_likelihood - before.log_likelihood, math.sqrt(variance)

    def calibrate_blend(self, blend: _Blend, constant: _Blend) -> _Blend:
        """Scale the difference between `blend` and `constant` by the most probable slope."""
        changes = blend.predictions - constant.predictions

        def compute_loss(slope: float) -> float:
            derivatives = self.compute_derivatives(constant.predictions + slope * changes)
            return ((slope - SLOPE_MEAN) / SLOPE_DEVIATION) ** 2 / 2 - derivatives.log_likelihood

        slope = minimize_scalar(compute_loss, bounds=(0.3, 1.8), options={"xatol": 1e-3}).x
        return constant.interpolate_blend(blend, slope)


def average_predictors(regressors: Regressors, likelihood: Likelihood) -> FittedPredictor:
    """Return the predictor with the best held-out likelihood that the search finds."""
    cells_per_row = max(regressors.output_count, 2)
    smooth_size = SMOOTH_RAMP_COUNT * len(regressors.columns) * regressors.output_count
    smooth_count = SMOOTH_RAMP_COUNT * (smooth_size <= MAX_SMOOTH_COEFFICIENTS)
    regressors = replace(regressors, smooth_count=smooth_count, max_search_cells=MAX_TARGET_CELLS)
    sample = likelihood.select_rows(regressors.search_rows)
    folds = _assign_folds(regressors.search_columns, sample)
    if folds is None or not regressors.dictionaries:
        return select_predictor(regressors, likelihood, linear_prior=TARGET_LINEAR_PRIOR)
    is_averaged = len(regressors.weights) * cells_per_row <= MAX_AVERAGED_CELLS
    search_count = FOLD_COUNT if is_averaged else 1
    validation = _Validation(sample.with_weights(sample.weights * (folds < search_count)), folds)
    training = [sample.with_weights(sample.weights * (folds != i)) for i in range(search_count)]
    marginal = fit_terms([()], [INTERCEPT_PRIOR], {}, likelihood)
    intercepts = marginal.predictor.coefficients[0]
    constant = _Blend({(): intercepts}, intercepts[:, None].repeat(len(folds), axis=1))
    states = _start_searches(regressors, training)
    if regressors.output_count > 1:
        states = _relax_linear_prior(regressors.space, states, validation, constant)
    blend = validation.calibrate_blend(
        _run_searches(regressors.space, states, validation), constant
    )
    gain, standard_error = validation.compute_gain(blend, constant)
    null_states = [start_search(regressors.space, [], item, TARGET_OPTIONS) for item in training]
    has_evidence = _average_evidence(states) - _average_evidence(null_states) > MIN_LOG_BAYES_FACTOR
    if gain <= (0 if has_evidence else MIN_BASE_RATE_STANDARD_ERRORS * standard_error):
        return marginal
    if not is_averaged:
        return fit_search_terms(regressors, blend.states[0], likelihood)
    terms = tuple(map(regressors.space.build_term, blend.coefficients))
    predictor = LinearPredictor(terms, np.array([*blend.coefficients.values()]))
    return FittedPredictor(merge_curves(predictor), blend.predictions, 0)


def _assign_folds(columns: Columns, likelihood: Likelihood) -> Ints | None:
    """Return stratified folds that keep duplicate rows together, or None below MIN_PATTERNS."""
    hashes = np.zeros(len(likelihood.weights), np.uint64)
    for values in columns.values():
        hashes = (hashes ^ (values + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    distinct_hashes, patterns = np.unique(hashes, return_inverse=True)
    if len(distinct_hashes) < MIN_PATTERNS:
        return None
    weights = likelihood.weights
    means = np.bincount(patterns, weights * likelihood.values) / np.bincount(patterns, weights)
    ranks = means.round(9).argsort(kind="stable").argsort()
    is_frequent = np.bincount(patterns) >= max(MIN_SPLIT_PROPORTION * len(patterns), MIN_SPLIT_ROWS)
    rows = np.flatnonzero(is_frequent[patterns])
    rows, row_ranks = rows[np.lexsort((likelihood.values[rows], patterns[rows]))], ranks[patterns]
    row_ranks[rows] = np.arange(len(rows))
    return row_ranks % FOLD_COUNT


def _start_searches(regressors: Regressors, training: Sequence[Likelihood]) -> list[SearchState]:
    """Fit linear models, with a smooth curve for every numeric parent if the evidence is higher."""
    space, linear_terms = regressors.space, regressors.list_base_terms(TARGET_LINEAR_PRIOR)
    linear = [start_search(space, linear_terms, item, TARGET_OPTIONS) for item in training]
    smooth_terms = [
        (((variable, index),), POINT_PRIOR if dictionary.kinds[index] == "lookup" else SMOOTH_PRIOR)
        for variable, dictionary in enumerate(regressors.dictionaries)
        for index in dictionary.smooth_indices
    ]
    if not smooth_terms:
        return linear
    smooth = [
        start_search(
            space, linear_terms + smooth_terms, state.fit.likelihood, TARGET_OPTIONS, state
        )
        for state in linear
    ]
    is_location = isinstance(training[0], LocationLikelihood)
    min_gain = MIN_SMOOTH_LOCATION_EVIDENCE if is_location else MIN_SMOOTH_EVIDENCE
    return smooth if _average_evidence(smooth) - _average_evidence(linear) > min_gain else linear


def _relax_linear_prior(
    space: CandidateSpace, states: list[SearchState], validation: _Validation, constant: _Blend
) -> list[SearchState]:
    """Double the prior deviation of the linear terms if that improves the held-out likelihood.

    The approximate evidence of a softmax shrinks too much when its states are well separated.
    """
    relaxed_states = []
    for state in states:
        deviation = 2 * math.sqrt(state.fit.variances.get(TARGET_LINEAR_PRIOR, 1.0))
        relaxed_prior = Prior("relaxed", deviation, deviation, deviation)
        priors = [
            relaxed_prior if prior == TARGET_LINEAR_PRIOR else prior for prior in state.priors
        ]
        terms = [*zip(state.products, priors, strict=True)][1:]
        relaxed_states.append(
            start_search(space, terms, state.fit.likelihood, TARGET_OPTIONS, state)
        )
    gain, standard_error = validation.compute_gain(
        validation.calibrate_blend(validation.average_states(relaxed_states), constant),
        validation.calibrate_blend(validation.average_states(states), constant),
    )
    return relaxed_states if gain > MIN_STANDARD_ERRORS * standard_error else states


def _average_evidence(states: Sequence[SearchState]) -> float:
    return sum(state.fit.log_evidence for state in states) / len(states)


def _list_phases(
    likelihood: Likelihood, variable_count: int
) -> list[tuple[SearchOptions, Sequence[float]]]:
    """Return the options and the thresholds for strong terms, then for weak ones."""
    deviation = WEAK_DEVIATION
    if isinstance(likelihood, LocationLikelihood):
        deviation *= math.sqrt(likelihood.dispersion) / LOGIT_NOISE
    prior = Prior("weak", deviation, deviation / 2, deviation)
    weak_options = replace(TARGET_OPTIONS, prior=prior, terms_per_round=WEAK_TERMS_PER_ROUND)
    is_small = likelihood.weights.sum() * variable_count < MAX_SMALL_TABLE_CELLS
    rounds = slice(1, 2) if is_small else slice(None)
    return [(TARGET_OPTIONS, STRONG_THRESHOLDS[rounds]), (weak_options, WEAK_THRESHOLDS[rounds])]


def _run_searches(
    space: CandidateSpace, states: Sequence[SearchState], validation: _Validation
) -> _Blend:
    """Extend all searches round by round, and return the blend with the best held-out gain."""
    blend = peak_blend = best_blend = baseline = validation.average_states(states)
    best_margin = max_gain = 0.0
    for options, thresholds in _list_phases(states[0].fit.likelihood, len(space.dictionaries)):
        rounds_without_gain = 0
        for threshold in thresholds:
            previous_states = states
            states = [extend_search(space, state, options, threshold) for state in states]
            blend = blend.interpolate_blend(validation.average_states(states), LEARNING_RATE)
            gain, standard_error = validation.compute_gain(blend, baseline)
            if (margin := gain - MIN_STANDARD_ERRORS * standard_error) > best_margin:
                best_blend, best_margin = blend, margin
            if gain > max_gain:
                max_gain, rounds_without_gain, peak_blend = gain, 0, blend
            elif any(new is not old for new, old in zip(states, previous_states, strict=True)):
                rounds_without_gain += 1
            if rounds_without_gain == MAX_ROUNDS_WITHOUT_GAIN:
                break
        blend, states = peak_blend, peak_blend.states
    return best_blend
