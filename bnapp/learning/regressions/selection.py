"""Greedy selection of terms by the evidence, in rounds of screening, adding and pruning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnapp.learning.regressions.candidates import CandidateProduct, CandidateSpace, compute_gains
from bnapp.learning.regressions.likelihoods import Likelihood
from bnapp.learning.regressions.ridge import (
    INTERCEPT_PRIOR,
    Prior,
    RidgeFit,
    fit_ridge,
    get_design_dtype,
    get_rank_ratio,
)

# A term is pruned below this proportion of its cost, as the Wald statistic understates large gains.
PRUNING_RATIO = 0.5
# Candidates are not evaluated exactly if the screen finds less than this proportion of the cost.
SCREENING_RATIO = 0.3
MIN_MULTIPLIERS = 8
# In a wide table, a round screens this many variables, or one per ROWS_PER_VARIABLE rows.
MIN_SCREENED_VARIABLES, ROWS_PER_VARIABLE = 32, 20


@dataclass(frozen=True)
class SearchOptions:
    prior: Prior
    """The prior of the selected terms."""
    max_order: int
    """The maximum number of factors in a term."""
    multiplier_count: int
    """How many terms a round extends by one factor."""
    shortlist_size: int
    """How many screened candidates a round evaluates exactly."""
    terms_per_round: int
    max_terms: int
    tolerance: float = 0.01


@dataclass(frozen=True)
class SearchState:
    """A fitted model. The terms from `base_count` on are the selected ones."""

    products: tuple[CandidateProduct, ...]
    priors: tuple[Prior, ...]
    base_count: int
    design: np.ndarray
    fit: RidgeFit


def start_search(
    space: CandidateSpace,
    base_terms: Sequence[tuple[CandidateProduct, Prior]],
    likelihood: Likelihood,
    options: SearchOptions,
    warm_start: SearchState | None = None,
) -> SearchState:
    """Fit the intercept and `base_terms`, which begin with the terms of `warm_start`."""
    products, priors = zip(((), INTERCEPT_PRIOR), *base_terms, strict=True)
    design = space.evaluate(products, get_design_dtype(len(products), space.row_count))
    previous_fit = warm_start.fit if warm_start else None
    fit = fit_ridge(design, priors, likelihood, previous_fit, options.tolerance)
    return SearchState(products, priors, len(products), design, fit)


def extend_search(
    space: CandidateSpace, state: SearchState, options: SearchOptions, threshold: float
) -> SearchState:
    """Run one round. Return `state` itself if no term gains more than `threshold` plus its cost."""
    free_count = options.max_terms - len(state.products) + state.base_count
    penalty = 1 / state.fit.variances.get(options.prior, options.prior.deviation**2)
    if free_count <= 0 or not (
        shortlist := _screen_candidates(space, state, options, threshold, penalty)
    ):
        return state
    columns = space.evaluate(shortlist, state.design.dtype.type)
    costs = np.array([threshold + _get_cost(space, product) for product in shortlist])
    count = min(options.terms_per_round, free_count)
    if not (chosen := _choose_columns(state, columns, costs, penalty, count)):
        return state
    products = state.products + tuple(shortlist[index] for index in chosen)
    priors = state.priors + (options.prior,) * len(chosen)
    design = np.vstack([state.design, columns[chosen]])
    fit = fit_ridge(design, priors, state.fit.likelihood, state.fit, options.tolerance)
    extended = SearchState(products, priors, state.base_count, design, fit)
    extended = _prune_terms(space, extended, options, threshold)
    is_better = _get_score(space, extended, threshold) > _get_score(space, state, threshold)
    return extended if is_better and extended.products != state.products else state


def _prune_terms(
    space: CandidateSpace, state: SearchState, options: SearchOptions, threshold: float
) -> SearchState:
    """Remove, one at a time, the selected terms whose gain is below their cost."""
    fit = state.fit
    coefficients, covariances = fit.coefficients.copy(), fit.covariances.copy()
    rank_ratio = get_rank_ratio(len(coefficients))
    selected = list(range(state.base_count, len(state.products)))
    costs = np.array([threshold + _get_cost(space, product) for product in state.products])
    while selected:
        variances = np.maximum(covariances[:, selected, selected], 1e-300)
        losses = coefficients[:, selected] ** 2 / variances
        losses += rank_ratio * np.log(variances * fit.penalties[selected])
        margins = losses.sum(axis=0) / 2 - PRUNING_RATIO * costs[selected]
        if margins.min() >= 0:
            break
        index = selected.pop(position := int(margins.argmin()))
        slopes = covariances[:, index] / variances[:, position, None]
        coefficients -= slopes * coefficients[:, index, None]
        covariances -= slopes[:, :, None] * covariances[:, index, None]
    if len(retained := [*range(state.base_count), *selected]) == len(state.products):
        return state
    priors, design = tuple(state.priors[index] for index in retained), state.design[retained]
    warm_start = replace(fit, coefficients=coefficients[:, retained])
    fit = fit_ridge(design, priors, fit.likelihood, warm_start, options.tolerance)
    products = tuple(state.products[index] for index in retained)
    return SearchState(products, priors, state.base_count, design, fit)


def _get_cost(space: CandidateSpace, product: CandidateProduct) -> float:
    """Return minus the log prior probability of selecting `product`, up to a constant."""
    variable_cost, order = math.log(len(space.dictionaries)), len(product)
    if order <= 1:
        return variable_cost + space.get_cost(product)
    return 1.5 * variable_cost + (order - 1) / 2 + space.get_cost(product) / order


def _get_score(space: CandidateSpace, state: SearchState, threshold: float) -> float:
    selected = state.products[state.base_count :]
    costs = sum(threshold + _get_cost(space, product) for product in selected)
    return state.fit.log_evidence - PRUNING_RATIO * costs


def _rank_terms(state: SearchState) -> list[CandidateProduct]:
    """Return the terms by decreasing variance of their effects, with a bonus for selected ones."""
    fit = state.fit
    curvature = fit.derivatives.curvature.mean(axis=0)
    proportions = (curvature / (curvature.sum() + 1e-300) + 1e-20).astype(state.design.dtype)
    variances = (
        np.vecdot(state.design * proportions, state.design) - (state.design @ proportions) ** 2
    )
    effects = (fit.coefficients**2).sum(axis=0) * variances
    effects[state.base_count :] *= 4
    return [state.products[index] for index in np.argsort(-effects) if index]


def _list_multipliers(
    space: CandidateSpace, ranking: Sequence[CandidateProduct], count: int, max_order: int
) -> list[CandidateProduct]:
    """Return the first terms of `ranking`, and their variants with a factor negated or removed."""
    multipliers: dict[CandidateProduct, None] = {}
    for product in ranking[: 2 * count]:
        variants = [product]
        for position, factor in enumerate(product):
            before, after = product[:position], product[position + 1 :]
            variants += [(*before, space.get_complement(factor), *after), before + after]
        multipliers |= {item: None for item in variants if 0 < len(item) < max_order}
    return list(multipliers)[:count]


def _screen_candidates(
    space: CandidateSpace,
    state: SearchState,
    options: SearchOptions,
    threshold: float,
    penalty: float,
) -> list[CandidateProduct]:
    """Return the candidates with the highest approximate gain: the best few of each family."""
    derivatives = state.fit.derivatives
    min_gain = SCREENING_RATIO * (threshold + math.log(len(space.dictionaries)))
    ranking, variables = _rank_terms(state), list(range(len(space.dictionaries)))
    max_variables = max(MIN_SCREENED_VARIABLES, space.row_count // ROWS_PER_VARIABLE)
    if ranking and len(variables) > max_variables:
        variables = [*dict.fromkeys(item[0] for term in ranking for item in term)][:max_variables]
    main_effects: dict[CandidateProduct, float] = {}
    screens = space.screen_main_effects(derivatives, variables, state.products, penalty)
    for variable, (indices, gains) in zip(variables, screens, strict=True):
        for position in {0, *np.argsort(-gains)[:3]}:
            if gains[position] > min_gain:
                main_effects[((variable, int(indices[position])),)] = gains[position]
    best_first = sorted(main_effects, key=main_effects.__getitem__, reverse=True)
    shortlist = dict.fromkeys(best_first[: options.shortlist_size // 3])
    count = max(options.multiplier_count // len(derivatives.gradient), MIN_MULTIPLIERS)
    multipliers = _list_multipliers(space, ranking, count, options.max_order)
    if len(variables) > 1 and multipliers:
        indices, gains = space.screen_products(derivatives, variables, multipliers, penalty)
        for position in np.argsort(-gains, axis=None).tolist():
            row, column = divmod(position, len(multipliers))
            if gains[row, column] <= min_gain or len(shortlist) >= options.shortlist_size:
                break
            if variables[row] in dict(multipliers[column]):
                continue
            factor = variables[row], int(indices[row, column])
            for choice in (factor, space.get_complement(factor)):
                shortlist[tuple(sorted((*multipliers[column], choice)))] = None
    selected = set(state.products[state.base_count :])
    return [product for product in shortlist if product not in selected]


def _choose_columns(
    state: SearchState, columns: np.ndarray, costs: np.ndarray, penalty: float, max_count: int
) -> list[int]:
    """Select forward among `columns`, under the quadratic approximation of the likelihood."""
    fit = state.fit
    scores = (fit.derivatives.gradient.astype(columns.dtype) @ columns.T).astype(float)
    information = np.empty((len(scores), len(columns), len(columns)))
    for block, curvature, covariance in zip(
        information, fit.derivatives.curvature, fit.covariances, strict=True
    ):
        weighted = columns * (curvature + 1e-14).astype(columns.dtype)
        cross = weighted @ state.design.T
        block[:] = weighted @ columns.T - cross @ covariance @ cross.T
    chosen: list[int] = []
    best_margin = 0.0
    while len(chosen) < max_count:
        margins = compute_gains(scores, information.diagonal(0, 1, 2), penalty, axis=0) - costs
        margins[chosen] = -np.inf
        index = int(margins.argmax())
        # A weak term is deferred to the next round, whose screen may find a better one.
        if margins[index] <= best_margin / 20:
            break
        best_margin = max(best_margin, margins[index])
        chosen.append(index)
        precisions = np.maximum(information[:, index, index, None], 0) + penalty
        slopes = information[:, index] / precisions
        scores = scores - slopes * scores[:, index, None]
        information = information - slopes[:, :, None] * information[:, index, None]
    return chosen
