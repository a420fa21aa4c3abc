"""The plug-in estimator of any estimand, with a Bayesian bootstrap of the table of counts.

A numeric outcome y becomes two states with the masses n (1 − ȳ) and n ȳ in each cell. The estimand
is linear in them, so its value at the second state is the mean under the intervention.
"""

import math

import numpy as np

from bnapp.causal import missing_data_weights, stratification
from bnapp.causal import source as sources
from bnapp.causal.estimand import evaluate_estimand, get_variables, iter_terms
from bnapp.causal.identification import Identification
from bnapp.causal.methods import EstimationMethod, EstimationOptions
from bnapp.causal.result import MAX_EMPTY_STRATA, EffectEstimate
from bnapp.causal.sample import AnalysisSample, divide_or_zero
from bnapp.causal.source import Source, Subgroup, format_stratum, get_state_index
from bnapp.learning.counts import count_states
from bnapp.model.arrays import Floats, iter_blocks
from bnapp.model.dataset import Dataset
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_list

MAX_FORMULA_CELLS = 200_000
MIN_DRAWS = 400
# Limits on cells times draws: in total, and per block.
_MAX_TOTAL_CELLS, _MAX_BLOCK_CELLS = 8_000_000, 500_000
# The mass of an empty cell, so that conditioning on it is defined.
_EPSILON = 1e-14


class PlugInFormula:
    """An estimand as a function of joint tables over `variables`."""

    def __init__(self, source: Source, identification: Identification, given: Subgroup) -> None:
        query, estimand = identification.query, identification.estimand
        assert estimand is not None
        self.source, self.query, self.estimand, self.given = source, query, estimand, given
        covariates = query.sort_variables(get_variables(estimand) - set(query.variables))
        self.covariates = [*query.given, *covariates]
        self.variables = [*query.treatments, *self.covariates, query.outcome]
        if (cell_count := math.prod(sources.get_shape(source, self.variables))) > MAX_FORMULA_CELLS:
            raise TooLargeError(
                f"The formula needs a table of {cell_count:,} cells, over "
                f"{format_list(self.variables)}, and the limit is {MAX_FORMULA_CELLS:,}. Merge "
                "some states, or use a smaller graph."
            )

    def evaluate_levels(self, tables: Floats) -> Floats:
        """Map a stack of positive joint tables to an array of tables × levels × outcome states."""
        values = evaluate_estimand(self.estimand, tables, self.variables)
        values, given = np.broadcast_to(values, tables.shape), self.given
        for name in reversed(self.covariates):
            index = get_state_index(self.source, name, given[name]) if name in given else 0
            values = values[..., index, :]
        return values.reshape(len(tables), -1, tables.shape[-1])

    def find_empty_conditions(self, data: Dataset) -> tuple[tuple[str, ...], int]:
        """Return the labels of the first conditioning events with no rows, and the total count."""
        labels, empty_count, sort_key = list[str](), 0, self.variables.index
        conditions = (tuple(sorted(term.given, key=sort_key)) for term in iter_terms(self.estimand))
        for given in dict.fromkeys(conditions):
            cells = np.flatnonzero(count_states(data, given) == 0)
            labels += [format_stratum(data, given, cell) for cell in cells[:MAX_EMPTY_STRATA]]
            empty_count += len(cells)
        return tuple(labels[:MAX_EMPTY_STRATA]), empty_count


def smooth_table(table: Floats) -> Floats:
    """Add a negligible mass, so that conditioning on an empty cell gives the marginals."""
    mass = np.full(table.shape, _EPSILON * table.sum())
    for axis in range(table.ndim):
        marginal = table.sum(tuple(a for a in range(table.ndim) if a != axis), keepdims=True)
        mass *= marginal / table.sum() + _EPSILON
    return table + mass


def estimate_by_formula(
    sample: AnalysisSample, formula: PlugInFormula, options: EstimationOptions
) -> EffectEstimate:
    """Estimate each level that occurs. `sample` must include the rows outside the subgroup."""
    data, is_number, rng = sample.complete_rows, sample.outcome.is_number, options.rng
    query, given, variables = formula.query, formula.given, formula.variables
    level_counts = count_states(sources.select_subgroup(data, given), query.treatments).ravel()
    ipw_sample = missing_data_weights.reweight_sample(sample, query.treatments, formula.covariates)
    counts = count_states(data, variables[:-1] if is_number else variables)
    if is_number:
        descendants = query.graph.descendants([query.outcome])
        if names := [name for name in given if name in descendants]:
            raise InputError(
                f"The subgroup (`given`) depends on {format_list(names)}, an effect of "
                f"{query.outcome}, whose mean then has no estimator. Choose one of its states."
            )
        moments = ipw_sample.compute_moments(variables[:-1])
        centre, scale = moments.overall_mean, math.sqrt(moments.overall_variance) or 1.0
        table, state_values = moments.counts, np.array([0, scale])
        means = (moments.means - centre) / scale * (table > 0)
        standard_errors = np.sqrt((moments.squares / scale**2 + 1) / np.maximum(table * counts, 1))
    else:
        table, centre = count_states(ipw_sample.complete_rows, variables), 0.0
        state_values = sources.get_outcome_values(data, sample.outcome)

    def evaluate_tables(tables: Floats, add_noise: bool) -> Floats:
        if is_number:
            cell_means = means + add_noise * standard_errors * rng.standard_normal(tables.shape)
            tables = tables[..., None] * np.stack([1 - cell_means, cell_means], -1)
        return centre + formula.evaluate_levels(tables)[:, level_counts > 0] @ state_values

    values = evaluate_tables(smooth_table(table)[None], add_noise=False)[0]
    draw_count = min(options.draw_count, max(MIN_DRAWS, _MAX_TOTAL_CELLS // table.size))
    cell_weights, blocks = np.where(counts > 0, divide_or_zero(table, counts), _EPSILON), []
    for block in iter_blocks(draw_count, max(1, _MAX_BLOCK_CELLS // table.size)):
        options.progress(block.start / draw_count, "resampling")
        shape = (min(block.stop, draw_count) - block.start, *table.shape)
        gamma_draws = rng.standard_gamma(np.where(counts > 0, counts, 0.5), shape) + _EPSILON
        blocks.append(evaluate_tables(gamma_draws * cell_weights, add_noise=True))
    draws = np.concatenate(blocks)
    if not is_number:
        values = values.clip(0, 1)
        draws = stratification.to_beta_draws(values, draws, level_counts[level_counts > 0], rng)
    empty_conditions = formula.find_empty_conditions(data)
    return EffectEstimate(EstimationMethod.FORMULA, values, draws, *empty_conditions)
