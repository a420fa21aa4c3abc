"""Stratification on one covariate: its balance between levels, and Simpson's reversals."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.identification import Identification
from bnapp.causal.result import CausalEffect
from bnapp.causal.sample import AnalysisSample, divide_or_zero
from bnapp.causal.source import (
    Source,
    Subgroup,
    get_outcome_values,
    list_levels,
    list_states,
    tabulate_joint,
    to_source,
)
from bnapp.model.arguments import Names, check_choice, check_type, to_names
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network

MAX_CANDIDATES = 30
_RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class CovariateBalance:
    variable: str
    states: tuple[str, ...]
    levels: tuple[str, ...]
    shares: Floats
    everyone: Floats

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def widest(self) -> int:
        """The index of the state whose proportion has the largest range over the levels."""
        return int(np.ptp(self.shares, axis=0).round(12).argmax())

    @property
    def imbalance(self) -> float:
        return float(np.ptp(self.shares[:, self.widest]))

    @property
    def table(self) -> DataFrame:
        rows = [
            (self.levels[row], self.states[column], proportion, self.everyone[column])
            for (row, column), proportion in np.ndenumerate(self.shares)
        ]
        return build_frame(rows, ["level", "state", "share", "share of everyone"])


def find_confounders(identification: Identification) -> tuple[str, ...]:
    """Return the adjustment set, then the other measured common causes of treatment and outcome."""
    query, adjust = identification.query, identification.adjust
    graph = query.graph.remove_arcs(out_of=query.treatments + query.given)
    common_causes = graph.ancestors(query.treatments) & graph.ancestors([query.outcome])
    return adjust + query.sort_variables((common_causes & query.covariates) - set(adjust))


def balance(
    source: Source | DataFrame, treatments: Names, variable: str, given: Subgroup | None = None
) -> CovariateBalance:
    """Tabulate the distribution of a covariate at each treatment level.

    Conditioning on the treatment weights the strata by P(z | x), and intervening by P(z).

    Parameters
    ----------
    source
        A data set, a data frame or a network.
    treatments
        The treatment variable, or several.
    variable
        The covariate.
    given
        A subgroup, as `{variable: state}`.

    Returns
    -------
    CovariateBalance
        `variable`, `states` and `levels`; `shares`, P(z | x) as levels by states; `everyone`, P(z);
        `widest`, the index of the state with the largest range of P(z | x); `imbalance`, that
        range; and `table`, with the columns level, state, share and "share of everyone".

    Raises
    ------
    InputError
        If a name is unknown, or no row of the subgroup has all the variables.
    TooLargeError
        If the treatments have more than 200 levels.
    """
    source, treatments = to_source(source), to_names(treatments)
    levels, variables = list_levels(source, treatments), [*treatments, variable]
    table = tabulate_joint(source, variables, given or {}).reshape(len(levels), -1)
    if not (is_present := table.sum(1) > 0).any():
        raise InputError(f"No row has a value for {format_list(variables)} together.")
    proportions = table[is_present] / table[is_present].sum(1, keepdims=True)
    states, labels = list_states(source, variable), tuple(compress(levels, is_present))
    return CovariateBalance(variable, states, labels, proportions, table.sum(0) / table.sum())


@dataclass(frozen=True, eq=False)
class SimpsonReversal:
    variable: str
    is_mediator: bool
    baseline: str
    level: str
    states: tuple[str, ...]
    means: Floats
    pooled_means: Floats
    within: float

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def pooled(self) -> float:
        return float(self.pooled_means[1] - self.pooled_means[0])

    @property
    def opposed(self) -> int:
        """The count of strata whose difference has the opposite sign to `pooled`."""
        return int((np.diff(self.means) * self.pooled < 0).sum())

    @property
    def table(self) -> DataFrame:
        strata = [*(f"{self.variable} = {state}" for state in self.states), "pooled"]
        rows = zip(strata, *np.vstack([self.means, self.pooled_means]).T, strict=True)
        return build_frame(rows, ["stratum", "at baseline", "at level"])


def reversals(
    source: Source | DataFrame,
    effect: CausalEffect,
    baseline: str | None = None,
    level: str | None = None,
) -> list[SimpsonReversal]:
    """Find Simpson's reversals, stratifying on one confounder or mediator at a time.

    Over the strata that have both levels::

        within = Σ_z P(z) (ȳ_{level, z} − ȳ_{baseline, z})

    A variable gives a reversal if `within`, and the differences in most strata, have the opposite
    sign to the pooled difference. The graph decides which is causal: `within` for a confounder,
    and the pooled difference for the total effect through a mediator.

    Parameters
    ----------
    source
        The data set, data frame or network that `effect` was computed from.
    effect
        A result of `bnapp.effect`.
    baseline
        The reference level. The default is the first.
    level
        The level to compare with it. The default is the last.

    Returns
    -------
    list of SimpsonReversal
        The reversals among the first 30 candidates. Each has `variable`, `is_mediator`,
        `baseline`, `level`, `states`, `means` (states by the two levels), `pooled_means`,
        `pooled`, `within`, `opposed` (the count of reversed strata) and `table`, with the columns
        stratum, "at baseline" and "at level".

    Raises
    ------
    InputError
        If `effect` has another type, or the levels are not two different ones that occur.
    """
    check_type(effect, "effect", CausalEffect)
    source = to_source(source)
    query, contrast = effect.verdict.query, effect.contrast(baseline, level)
    levels = contrast.baseline, contrast.level
    all_levels = list_levels(source, query.treatments)
    for label in levels:
        check_choice(label, "state or range to compare (`baseline`, `level`)", all_levels)
    columns = list(map(all_levels.index, levels))
    mediators = [name for name in query.mediators if name in query.covariates]
    results = []
    for name in [*find_confounders(effect.verdict), *mediators][:MAX_CANDIDATES]:
        counts, means = (table[:, columns] for table in _tabulate_means(source, effect, name))
        if not (has_overlap := counts.min(1) > 0).any():
            continue
        raw_means = (counts * means).sum(0) / counts.sum(0)
        states, means = (
            tuple(compress(list_states(source, name), has_overlap)),
            means[has_overlap],
        )
        gap = float(np.average(np.diff(means)[:, 0], weights=counts[has_overlap].sum(1)))
        result = SimpsonReversal(name, name in mediators, *levels, states, means, raw_means, gap)
        is_nonzero = min(abs(gap), abs(result.pooled)) > _RELATIVE_TOLERANCE * effect.spread
        if is_nonzero and gap * result.pooled < 0 and 2 * result.opposed > len(states):
            results.append(result)
    return results


def _tabulate_means(source: Source, effect: CausalEffect, name: str) -> tuple[Floats, Floats]:
    """Return the counts and the outcome's means, as states of `name` by levels."""
    variables, state_count = (
        [name, *effect.verdict.query.treatments],
        len(list_states(source, name)),
    )
    if isinstance(source, Network):
        state_values = get_outcome_values(source, effect.outcome)
        outcome = effect.outcome.variable
        table = tabulate_joint(source, [*variables, outcome], effect.given, outcome)
        table = table.reshape(state_count, -1, len(state_values))
        if effect.outcome.is_number and (scale := source.scales.get(outcome)):
            # A text state has no number to average.
            table, state_values = table[..., : scale.bin_count], state_values[: scale.bin_count]
        return table.sum(-1), divide_or_zero(table @ state_values, table.sum(-1))
    sample = AnalysisSample.from_data(source, variables, effect.outcome, effect.given)
    moments = sample.compute_moments(variables).reshape(state_count, -1)
    return moments.counts, moments.means
