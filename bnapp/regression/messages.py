"""The sentences, notes and labels of regression results."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.arrays import Bools
from bnapp.model.formatting import (
    format_count,
    format_list,
    format_number,
    format_odds_ratio,
    format_percent,
)
from bnapp.regression.likelihood import BetaBinomialModel

if TYPE_CHECKING:
    from bnapp.regression.comparison import RegressionComparison
    from bnapp.regression.design import RegressionTerm
    from bnapp.regression.observations import BinomialObservations
    from bnapp.regression.predictive_check import RowCheck
    from bnapp.regression.result import Regression

_MIN_ESS, _MAX_R_HAT = 400, 1.05


def label_term(term: RegressionTerm) -> str:
    contrast = f"{term.level} against {term.baseline}"
    return f"{term.predictor}: {contrast if term.level else f'each {term.per:,.10g} more'}"


def label_model(fit: Regression) -> str:
    return f"{fit.family}: {' + '.join(fit.predictors) or 'no predictors'}"


def label_rows(rows: BinomialObservations, band_count: int) -> list[str]:
    """Label each band or, if `band_count` is 0, each row."""
    return [f"band {index + 1} of {band_count}" for index in range(band_count)] or [
        ", ".join(f"{f.name} {f.format_value(f.values[index])}" for f in rows.features)
        or ("all rows" if rows.unpooled else f"row {number}")
        for index, number in enumerate(rows.numbers)
    ]


def describe_dropped_rows(incomplete_columns: Iterable[str], *masks: Bools) -> tuple[str, ...]:
    """Count the incomplete, empty and total rows, which `masks` mark in that order."""
    names = format_list([*map(repr, incomplete_columns)], "or")
    reasons = (f"no value for {names}", "no trials", "totals of the others")
    counts = zip((int(mask.sum()) for mask in masks), reasons, strict=True)
    return tuple(f"Left out {format_count(n, 'row')} with {reason}." for n, reason in counts if n)


def describe_effect(fit: Regression) -> str:
    """Describe the first predictor, by its term with the largest absolute z-score."""
    table, terms, outcome = fit.table, fit.design.terms, f"“{fit.rows.outcome}”"
    if not fit.predictors:
        log_odds = fit.draws.iloc[:, 0].quantile([0.5, 0.025, 0.975]).clip(-30, 30)
        rate, low, high = (format_percent(1 / (1 + math.exp(-value))) for value in log_odds)
        return f"The rate of {outcome} is {rate} (95% interval {low} to {high})."
    (name, *covariates), z_scores = fit.predictors, (table["mean"] / table["sd"]).abs().tolist()
    index = max((i for i, t in enumerate(terms) if t.predictor == name), key=z_scores.__getitem__)
    term, row = terms[index], table.iloc[index]
    change = f"higher by {term.per:,.10g}"
    change = f"{term.level} rather than {term.baseline}" if term.level else change
    change += f" and the same {format_list(covariates, max_items=3)}" if covariates else ""
    direction = "higher" if row.odds_ratio > 1 else "lower"
    if row.low <= 0 <= row.high:
        finding = f"there is no clear difference in the odds of {outcome}"
    elif 0.1 < row.odds_ratio < 2:
        percentage = format_number(100 * abs(row.odds_ratio - 1))
        finding = f"the odds of {outcome} are {percentage}% {direction}"
    else:
        finding = f"the odds of {outcome} are {direction if row.odds_ratio > 1 else 'far lower'}"
    median, low, high = map(format_odds_ratio, (row.odds_ratio, row.odds_low, row.odds_high))
    return f"With {name} {change}, {finding}: odds ratio {median} (95% interval {low} to {high})."


def iter_caveats(fit: Regression) -> Iterator[str]:
    model, terms = fit.model, fit.design.terms
    remedy = "these figures are rough. Narrow the prior, use fewer predictors or take more draws."
    if fit.ess < _MIN_ESS:
        yield f"The effective sample size is only {fit.ess:,.0f}, so {remedy}"
    elif fit.r_hat > _MAX_R_HAT:
        yield f"The chains disagree (R-hat is {fit.r_hat:.2f}), so {remedy}"
    is_weak = fit.sample.points.std(0)[: len(terms)] > 0.3 * model.prior_sd
    if names := [repr(terms[index].name) for index in np.flatnonzero(is_weak)]:
        yield (
            f"The data alone do not pin down {format_list(names, max_items=4)}, so the prior has "
            "a large say. That happens with few trials, a group of all successes or all failures, "
            "predictors that repeat each other, or a narrow prior."
        )
    if isinstance(model, BetaBinomialModel):
        phi, phi_sd = fit.table[["mean", "sd"]].iloc[-1]
        if (fit.rows.trials > 1).sum() <= 1 or len(fit.rows) <= len(terms):
            yield (
                "There are too few rows of several trials to show how much rows vary, so phi "
                "comes from its prior. Use the binomial model."
            )
        elif phi_sd > 1.3 * model.phi_mean:  # With uninformative data, phi_sd equals phi_mean.
            yield (
                f"The data push phi to {format_number(phi)}, well above its prior mean of "
                f"{format_number(model.phi_mean)}. The prior holds it back, which widens the "
                "intervals: raise that mean."
            )


def describe_sampling(fit: Regression) -> str:
    trials = format_count(int(fit.rows.trials.sum()), "trial")
    text = (
        f"{trials} in {format_count(len(fit.rows), 'row')}. Estimated from "
        f"{len(fit.sample.points):,} draws by {fit.sample.method}; the smallest effective sample "
        f"size is {fit.ess:,.0f}, and the largest R-hat is {fit.r_hat:.3f}."
    )
    if isinstance(fit.model, BetaBinomialModel):
        text += f" The prior mean of phi is {fit.model.phi_mean:,.10g}."
    return text


def describe_coverage(check: RowCheck) -> str:
    unit = "bands of similar cases" if check.banded else "rows"
    return (
        f"{check.covered:,} of {len(check.table):,} {unit} ({format_percent(check.coverage)}) fall "
        f"inside the 95% interval for their count. {describe_dispersion(check)}"
    )


def describe_dispersion(check: RowCheck) -> str:
    if check.verdict == "untestable":
        requirement = "rows of several trials, and more rows than coefficients"
        return f"Overdispersion cannot be judged: that takes {requirement}."
    if check.verdict == "overdispersed":
        ratio = f"{format_number(math.sqrt(check.dispersion))} times"
        return f"The rows are overdispersed: they scatter {ratio} as widely as this model allows."
    if check.verdict == "underdispersed":
        return "The rows scatter less than this model expects, so its intervals are too wide."
    if check.family == "binomial":
        return "There is no sign of overdispersion."
    return "The model allows for overdispersion, and none is left over."


def describe_overdispersion_remedy(check: RowCheck) -> str:
    remedy = "use the beta-binomial" if check.family == "binomial" else "look for outlying rows"
    cause = f"The intervals are too narrow, and the row furthest out is “{check.furthest}”."
    return f"{cause} Add a predictor, or {remedy}."


def describe_comparison(comparison: RegressionComparison) -> str:
    best_name, other_models = comparison.table.model[0], comparison.table.iloc[1:]
    text = f"“{best_name}” predicts a left-out {comparison.unit} best"
    is_tied = other_models.behind <= np.maximum(2 * other_models.behind_se, 2)
    if ties := [f"“{name}”" for name in other_models.model[is_tied]]:
        return f"{text}, but the data cannot tell it from {format_list(ties, max_items=2)}."
    return f"{text}, by a clear {format_number(other_models.behind.iloc[0])} points of log score."


def iter_comparison_caveats(comparison: RegressionComparison) -> Iterator[str]:
    counts = zip(comparison.table.model, comparison.table.doubtful, strict=True)
    if names := [f"“{name}” ({format_count(count, 'row')})" for name, count in counts if count]:
        yield (
            f"The leave-one-out diagnostic is poor for {format_list(names, max_items=4)}: those "
            "rows sway the fit too much, so the score is probably too high. Narrow the prior or "
            "use fewer predictors."
        )
