"""A `LinearPredictor` for any likelihood: its terms selected, or only its coefficients fitted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnapp.learning.regressions.candidates import CandidateProduct, CandidateSpace
from bnapp.learning.regressions.dictionaries import (
    Dictionary,
    build_categorical_dictionary,
    build_numeric_dictionary,
)
from bnapp.learning.regressions.likelihoods import Likelihood
from bnapp.learning.regressions.ridge import (
    INTERCEPT_PRIOR,
    Prior,
    RidgeFit,
    fit_ridge,
    get_design_dtype,
    multiply_design,
)
from bnapp.learning.regressions.sampling import sample_row_indices
from bnapp.learning.regressions.selection import (
    SearchOptions,
    SearchState,
    extend_search,
    start_search,
)
from bnapp.model.arrays import Floats
from bnapp.model.numeric import Columns, select_rows
from bnapp.model.terms import Feature, LinearPredictor, Term

# A parent's linear effect is hardly shrunk, because that would leave residual confounding.
LINEAR_PRIOR = Prior("linear", 2.5, min_deviation=2.0)
SELECTED_PRIOR = Prior("selected", 1.0, min_deviation=0.5)
SEARCH_OPTIONS = SearchOptions(
    SELECTED_PRIOR,
    max_order=3,
    multiplier_count=8,
    shortlist_size=18,
    terms_per_round=4,
    max_terms=24,
)
# The gain in nats that a term needs. Under 1% of linear families get a spurious one.
SELECTION_THRESHOLD = 6.0
MAX_ROUNDS = 12
# The rows of the sample on which terms are selected, times the outputs (at least 2).
MAX_SEARCH_CELLS, MIN_SEARCH_ROWS = 40_000, 4000
MAX_FIXED_INDICATORS = 6
# Rare states are pooled to keep the indicators of all parents within these limits.
MAX_INDICATOR_COEFFICIENTS, MAX_INDICATORS, MIN_INDICATORS = 4000, 500, 8


class ColumnSpec(NamedTuple):
    """`text_count` is the number of text states of a numeric column."""

    is_numeric: bool
    state_count: int
    text_count: int = 0


class FittedPredictor(NamedTuple):
    predictor: LinearPredictor
    predictions: Floats
    """Of shape (outputs, rows). They are out of fold if `parameter_count` is 0."""
    parameter_count: float


@dataclass(frozen=True)
class Regressors:
    """The complete rows of the parents. The candidate terms are built once, on demand."""

    columns: Columns
    specs: Mapping[str, ColumnSpec]
    weights: Floats
    output_count: int = 1
    smooth_count: int = 0
    max_search_cells: int = MAX_SEARCH_CELLS
    source: Regressors | None = None
    """The rows of which these are a sample. Its candidates are reused."""
    unclipped_names: frozenset[str] = frozenset()
    """The parents whose linear term continues through their outliers."""

    @cached_property
    def dictionaries(self) -> list[Dictionary]:
        if self.source:
            return self.source.dictionaries
        specs = [self.specs[name] for name in self.columns]
        state_counts = [spec.state_count for spec in specs if not spec.is_numeric]
        budget = min(MAX_INDICATOR_COEFFICIENTS // self.output_count, MAX_INDICATORS)
        max_indicators = max([*state_counts, MIN_INDICATORS])
        while (
            np.minimum(state_counts, max_indicators).sum() > budget
            and max_indicators > MIN_INDICATORS
        ):
            max_indicators = int(0.9 * max_indicators)
        dictionaries = (
            build_numeric_dictionary(name, values, self.weights, self.smooth_count)
            if self.specs[name].is_numeric
            else build_categorical_dictionary(name, values, self.weights, max_indicators)
            for name, values in self.columns.items()
        )
        return list(filter(None, dictionaries))

    @cached_property
    def search_rows(self) -> np.ndarray | slice:
        max_rows = max(self.max_search_cells // max(self.output_count, 2), MIN_SEARCH_ROWS)
        return sample_row_indices(len(self.weights), max_rows)

    @cached_property
    def search_columns(self) -> Columns:
        return select_rows(self.columns, self.search_rows)

    @cached_property
    def space(self) -> CandidateSpace:
        return CandidateSpace(self.dictionaries, self.search_columns)

    def select_rows(self, rows: np.ndarray | slice) -> Regressors:
        return replace(self, columns=select_rows(self.columns, rows), weights=self.weights[rows])

    def unclip_parents(self, values: Floats) -> Regressors:
        """Keep the outliers of each parent if the child's `values` follow them."""
        names, scores = set(), values / (np.abs(values).max() or 1.0)
        for item in self.dictionaries:
            if len(item.knots) and item.base_indices[0] and np.ptp(scores):
                inputs = self.columns[item.variable]
                curves = [item.build_feature(index).evaluate(inputs) for index in (0, 1)]
                covariance = np.cov([scores, *curves], aweights=self.weights, bias=True)
                explained = covariance[0, 1:] ** 2 / (covariance.diagonal()[1:] + 1e-300)
                line_error, clipped_error = np.maximum(1 - explained / covariance[0, 0], 1e-12)
                if (
                    self.weights.sum() / 2 * np.log(clipped_error / line_error)
                    > SELECTION_THRESHOLD
                ):
                    names.add(item.variable)
        if not names:
            return self
        return replace(self, unclipped_names=frozenset(names), source=self.source or self)

    def _list_base_indices(self, item: Dictionary) -> list[int]:
        is_unclipped = item.variable in self.unclipped_names
        return [0, *item.base_indices[1:]] if is_unclipped else item.base_indices

    def list_base_terms(self, linear_prior: Prior) -> list[tuple[CandidateProduct, Prior]]:
        """Return the terms of a linear model."""
        return [
            (
                ((variable, index),),
                _get_base_prior(item.variable, len(item.base_indices), linear_prior),
            )
            for variable, item in enumerate(self.dictionaries)
            for index in self._list_base_indices(item)
        ]


def select_predictor(
    regressors: Regressors, likelihood: Likelihood, *, linear_prior: Prior | None = LINEAR_PRIOR
) -> FittedPredictor:
    """Add terms to a linear model while the evidence rises.

    If `linear_prior` is None, start from the intercept alone, and add no products.
    """
    if not regressors.dictionaries:
        return fit_terms([()], [INTERCEPT_PRIOR], regressors.columns, likelihood)
    space, rows = regressors.space, regressors.search_rows
    options = SEARCH_OPTIONS if linear_prior else replace(SEARCH_OPTIONS, max_order=1)
    base_terms = regressors.list_base_terms(linear_prior) if linear_prior else []
    state = start_search(space, base_terms, likelihood.select_rows(rows), options)
    for _ in range(MAX_ROUNDS):
        previous_state, state = state, extend_search(space, state, options, SELECTION_THRESHOLD)
        if state is previous_state:
            break
    if not isinstance(rows, slice):
        return fit_search_terms(regressors, state, likelihood)
    return _build_predictor([*map(space.build_term, state.products)], state.design, state.fit)


def fit_search_terms(
    regressors: Regressors, state: SearchState, likelihood: Likelihood
) -> FittedPredictor:
    """Fit to all rows the terms that were selected on a sample."""
    terms = [*map(regressors.space.build_term, state.products)]
    likelihood = likelihood.with_dispersion(state.fit.likelihood.dispersion)
    return fit_terms(terms, state.priors, regressors.columns, likelihood, state.fit)


def refit_predictor(
    predictor: LinearPredictor, columns: Columns, likelihood: Likelihood
) -> FittedPredictor:
    """Estimate the coefficients of the terms of `predictor` again."""
    terms = [(), *filter(None, predictor.terms)]
    indicator_counts = Counter(
        term[0].variable for term in terms if len(term) == 1 and term[0].kind == "lookup"
    )
    priors = [INTERCEPT_PRIOR] + [
        _get_base_prior(first.variable, indicator_counts[first.variable], LINEAR_PRIOR)
        if not others and (first.kind == "lookup" or len(first.knots) == 2)
        else SELECTED_PRIOR
        for first, *others in terms[1:]
    ]
    return fit_terms(terms, priors, columns, likelihood)


def fit_terms(
    terms: Sequence[Term],
    priors: Sequence[Prior],
    columns: Columns,
    likelihood: Likelihood,
    warm_start: RidgeFit | None = None,
) -> FittedPredictor:
    """Fit `terms`, of which the first is the intercept."""
    row_count = len(likelihood.weights)
    if len(terms) == 1 and likelihood.has_exact_intercepts:
        intercepts = likelihood.get_intercepts()
        predictions = np.broadcast_to(intercepts[:, None], (len(intercepts), row_count))
        return FittedPredictor(LinearPredictor.from_constant(*intercepts), predictions, 1)
    design: np.ndarray = np.ones((len(terms), row_count), get_design_dtype(len(terms), row_count))
    for row, term in zip(design, terms, strict=True):
        for feature in term:
            row *= feature.evaluate(columns[feature.variable])
    return _build_predictor(terms, design, fit_ridge(design, priors, likelihood, warm_start))


def merge_curves(predictor: LinearPredictor) -> LinearPredictor:
    """Return an equal predictor with one curve per variable, if it has a single output."""
    if predictor.output_count > 1:
        return predictor
    groups: dict[str | int, list[int]] = {}
    for index, term in enumerate(predictor.terms):
        is_curve = len(term) == 1 and term[0].kind != "lookup"
        groups.setdefault(term[0].variable if is_curve else index, []).append(index)
    terms, coefficients = [], []
    for indices in groups.values():
        term, coefficient = predictor.terms[indices[0]], predictor.coefficients[indices[0]]
        if len(indices) > 1:
            features = [predictor.terms[index][0] for index in indices]
            knots = np.unique(np.concatenate([feature.knots for feature in features]))
            # The outer knots carry the slopes beyond the data.
            knots = np.r_[knots[0] - np.ptp(knots), knots, knots[-1] + np.ptp(knots)]
            values = predictor.coefficients[indices, 0] @ [f.evaluate(knots) for f in features]
            term = (Feature(term[0].variable, "line", tuple(knots), tuple(values)),)
            coefficient = np.ones(1)
        terms.append(term)
        coefficients.append(coefficient)
    return LinearPredictor(tuple(terms), np.array(coefficients))


def _build_predictor(terms: Sequence[Term], design: np.ndarray, fit: RidgeFit) -> FittedPredictor:
    predictor = LinearPredictor(tuple(terms), fit.coefficients.T)
    return FittedPredictor(
        predictor, multiply_design(fit.coefficients, design), fit.parameter_count
    )


def _get_base_prior(variable: str, term_count: int, linear_prior: Prior) -> Prior:
    """The indicators of a variable with many states are a random effect with its own variance."""
    return (
        Prior(f"states of {variable}", 1.0) if term_count > MAX_FIXED_INDICATORS else linear_prior
    )
