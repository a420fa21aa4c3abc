"""Fit the regression CPD of one family. docs/regression-cpds.md describes the method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnapp.learning.regressions.averaging import average_predictors
from bnapp.learning.regressions.continuous import fit_continuous, refit_continuous
from bnapp.learning.regressions.likelihoods import CategoricalLikelihood, Likelihood
from bnapp.learning.regressions.predictors import (
    ColumnSpec,
    FittedPredictor,
    Regressors,
    refit_predictor,
    select_predictor,
)
from bnapp.learning.regressions.sampling import draw_uniforms
from bnapp.learning.regressions.support import find_atoms
from bnapp.model.arrays import Floats, Ints
from bnapp.model.cpds import LogisticCPD, NumericCPD, RegressionCPD, find_selector_states
from bnapp.model.dataset import CountSource
from bnapp.model.errors import InputError
from bnapp.model.numeric import Columns, get_text_value, is_number, select_rows
from bnapp.model.recipe import get_rules
from bnapp.model.terms import LinearPredictor

__all__ = ["ColumnSpec", "fit_regression", "get_column_specs", "refit_regression"]

MAX_EXPANDED_ROWS = 50_000
# Rows times states. A larger softmax is fitted to a stratified sample.
MAX_LOGIT_CELLS, MIN_STATE_ROWS = 2_000_000, 10


def get_column_specs(data: CountSource) -> dict[str, ColumnSpec]:
    rules = get_rules(data.recipe)
    return {
        name: ColumnSpec(True, len(states), len(states) - len(rules[name].cuts) - 1)
        if name in data.numeric_variables
        else ColumnSpec(False, len(states))
        for name, states in data.labels.items()
    }


def fit_regression(
    columns: Columns,
    specs: Mapping[str, ColumnSpec],
    child: str,
    parents: Sequence[str],
    weights: Floats | None = None,
    *,
    thorough: bool = False,
) -> RegressionCPD:
    """Select and fit the CPD of `child`, on the rows in which it and `parents` are all observed.

    `weights` are case counts. `thorough` optimizes held-out accuracy, for a prediction target. The
    CPD omits a constant parent, and if `thorough` any parent that does not predict. If no row is
    complete, it is the marginal of `child`.
    """
    family, case_counts = _select_complete_rows(columns, [child, *parents], weights)
    if not len(case_counts):
        if parents:
            return fit_regression(columns, specs, child, (), weights)
        if specs[child].is_numeric:
            raise InputError(f"Column {child!r} has no value in a row with a positive weight.")
        return LogisticCPD(LinearPredictor.from_constant(*[0.0] * specs[child].state_count))
    if specs[child].is_numeric and not thorough:
        family, case_counts = _expand_counts(family, case_counts)
    values = family[child]
    regressors = Regressors({name: family[name] for name in parents}, specs, case_counts)
    fit_logits = average_predictors if thorough else select_predictor

    def fit_states(codes: np.ndarray, state_count: int) -> LogisticCPD:
        return _fit_logistic(regressors, codes, state_count, fit_logits)

    if not specs[child].is_numeric:
        return fit_states(values, specs[child].state_count)
    is_numeric = is_number(values)
    text_values = np.union1d(
        values[~is_numeric], get_text_value(np.arange(specs[child].text_count))
    )
    atoms = (*find_atoms(values[is_numeric], case_counts[is_numeric]), *text_values)
    if not atoms:
        return fit_continuous(regressors, child, values, thorough)
    parts = find_selector_states(values, atoms)
    if (is_continuous := parts == 0).any():
        continuous_regressors = regressors.select_rows(is_continuous)
        cpd = fit_continuous(continuous_regressors, child, values[is_continuous], thorough)
    else:
        # The continuous part has only the selector's pseudo-count.
        numbers = values[is_numeric] if is_numeric.any() else np.zeros(1)
        cpd = fit_continuous(Regressors({}, specs, np.ones(len(numbers))), child, numbers, False)
    cpd = _bound_at_atoms(cpd, values[is_numeric], atoms)
    return replace(cpd, atoms=atoms, selector=fit_states(parts, len(atoms) + 1))


def refit_regression(
    cpd: RegressionCPD, columns: Columns, child: str, weights: Floats | None = None
) -> RegressionCPD:
    """Estimate the coefficients and the noise of `cpd` again, on the complete rows of `columns`.

    The terms, the transform, the atoms and the bounds are retained. So is a part that has no row.
    """
    family, case_counts = _select_complete_rows(columns, [child, *cpd.variables], weights)
    if not len(case_counts):
        return cpd
    values = family[child]

    def refit_states(logistic: LogisticCPD, codes: np.ndarray) -> LogisticCPD:
        return _fit_logistic(
            Regressors(family, {}, case_counts),
            codes,
            logistic.logits.output_count,
            lambda rows, likelihood: refit_predictor(logistic.logits, rows.columns, likelihood),
        )

    if isinstance(cpd, LogisticCPD):
        return refit_states(cpd, values)
    parts = find_selector_states(values, cpd.atoms)
    if cpd.selector:
        cpd = replace(cpd, selector=refit_states(cpd.selector, parts))
    if not (rows := (parts == 0) & is_number(values)).any():
        return cpd
    return refit_continuous(cpd, select_rows(family, rows), values[rows], case_counts[rows])


def _select_complete_rows(
    columns: Columns, names: Sequence[str], weights: Floats | None
) -> tuple[Columns, Floats]:
    family = {name: np.asarray(columns[name], float) for name in names}
    weights = np.ones(len(family[names[0]])) if weights is None else np.asarray(weights, float)
    is_used = weights > 0
    for values in family.values():
        is_used &= np.isfinite(values)
    return (family, weights) if is_used.all() else (select_rows(family, is_used), weights[is_used])


def _expand_counts(family: Columns, weights: Floats) -> tuple[Columns, Floats]:
    """Repeat the rows of a small frequency table, so that its tied values are recognized."""
    if weights.max() == 1 or weights.sum() > MAX_EXPANDED_ROWS or (weights % 1).any():
        return family, weights
    rows = np.arange(len(weights)).repeat(weights.astype(np.intp))
    return select_rows(family, rows), np.ones(len(rows))


def _sample_states(codes: Ints, weights: Floats, state_count: int) -> tuple[Ints | slice, Floats]:
    """Return rows within MAX_LOGIT_CELLS, and their weights. Only frequent states are thinned."""
    if len(codes) * state_count <= MAX_LOGIT_CELLS:
        return slice(None), weights
    row_counts = np.bincount(codes, minlength=state_count)
    max_count = MAX_LOGIT_CELLS // state_count // np.count_nonzero(row_counts) + MIN_STATE_ROWS
    rates = max_count / np.maximum(row_counts, max_count)
    rows = np.flatnonzero(draw_uniforms(len(codes)) < rates[codes])
    totals = np.bincount(codes, weights, state_count)
    sample_totals = np.bincount(codes[rows], weights[rows], state_count)
    factors = totals[codes[rows]] / sample_totals[codes[rows]]
    return rows, weights[rows] * factors * (sample_totals.sum() / totals.sum())


def _fit_logistic(
    regressors: Regressors,
    values: np.ndarray,
    state_count: int,
    fit_logits: Callable[[Regressors, Likelihood], FittedPredictor],
) -> LogisticCPD:
    if state_count == 1:
        return LogisticCPD(LinearPredictor.from_constant(0.0))
    codes = values.astype(np.intp)
    rows, weights = _sample_states(codes, regressors.weights, state_count)
    output_count = 1 if state_count == 2 else state_count
    sample = replace(regressors.select_rows(rows), weights=weights, output_count=output_count)
    logits = fit_logits(sample, CategoricalLikelihood(weights, codes[rows], state_count)).predictor
    if state_count == 2:
        logits = LinearPredictor(logits.terms, np.pad(logits.coefficients, [(0, 0), (1, 0)]))
    return LogisticCPD(logits)


def _bound_at_atoms(cpd: NumericCPD, numbers: Floats, atoms: Sequence[float]) -> NumericCPD:
    """An atom at an extreme of the data is a floor or a cap, which no value passes."""
    if len(numbers) and numbers.min() in atoms:
        cpd = replace(cpd, minimum=max(cpd.minimum, numbers.min()))
    if len(numbers) and numbers.max() in atoms:
        cpd = replace(cpd, maximum=min(cpd.maximum, numbers.max()))
    return cpd
