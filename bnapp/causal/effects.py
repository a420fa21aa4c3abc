"""P(outcome | treatment) and P(outcome | do(treatment)) at every treatment level."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from bnapp.causal import source as sources
from bnapp.causal.adjustment_estimator import estimate_by_adjustment
from bnapp.causal.adjustment_sets import find_violations
from bnapp.causal.bounds import NotIdentifiableError, compute_bounds
from bnapp.causal.frames import DataFrame
from bnapp.causal.identification import Identification, identify
from bnapp.causal.messages import describe_unidentifiable_effect
from bnapp.causal.methods import EstimationMethod, EstimationOptions, IdentificationKind
from bnapp.causal.network_effects import compute_posterior_effect, compute_table_effect
from bnapp.causal.plug_in import PlugInFormula, estimate_by_formula
from bnapp.causal.result import CausalEffect
from bnapp.causal.sample import AnalysisSample
from bnapp.causal.source import Outcome, Source, Subgroup, has_unbinned_values
from bnapp.inference import assignments
from bnapp.inference.resolution import has_numeric_parts
from bnapp.learning.inputs import create_rng
from bnapp.model.arguments import GraphLike, Names, check_choice, to_graph, to_names
from bnapp.model.checks import check_integer
from bnapp.model.dataset import CountSource
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.model.range_states import build_range_variables

MAX_DRAWS, _SIMULATED_ROWS = 100_000, 100_000
ADJUSTMENT_METHODS = (EstimationMethod.STRATA, EstimationMethod.DOUBLY_ROBUST)


def effect(
    data: Source | DataFrame,
    arcs: GraphLike,
    treatment: Names,
    outcome: str | Mapping[str, str],
    adjust: Names | None = None,
    hidden: Names = (),
    *,
    given: Subgroup | None = None,
    levels: Sequence[object] | None = None,
    method: str | None = None,
    seed: int = 0,
    draws: int = 4_000,
    progress: Progress = ignore_progress,
) -> CausalEffect:
    """Estimate the outcome under an intervention on the treatment, at each of its levels.

    `identify` derives an estimand from the graph. An adjustment is then estimated by
    stratification, or by the doubly robust method if a stratum is empty or a confounder is a
    binned number. Any other estimand is evaluated on the counts, with a Bayesian bootstrap.

    Parameters
    ----------
    data
        A data set or a data frame. A network gives the results of `posteriors`.
    arcs
        The causal graph: (cause, effect) pairs, a graph or a network.
    treatment
        The variable to intervene on, or several.
    outcome
        `{variable: state}` for a probability, or the name of a numeric variable for its mean.
    adjust
        An adjustment set to validate and use. None selects the most efficient minimal set.
    hidden
        The variables of the graph that are not measured.
    given
        A subgroup, as `{variable: state}`. A network also takes numbers.
    levels
        For a network with its own arcs, the treatment's values: states, ranges or numbers, or
        tuples of them for several treatments. By default, every state or readable range.
    method
        "strata" or "doubly robust" forces the estimator of an adjustment. None selects it.
    seed
        The seed of the draws.
    draws
        The number of draws for the 95% intervals, from 100 to 100,000.
    progress
        A callback that receives the completed fraction and the name of the current step.

    Returns
    -------
    CausalEffect
        For each of `levels`: `seen`, the observed value; `do` and `intervals`, the interventional
        value; and `cases`. `table` has the columns level, seen, do, low and high, and `contrast`
        compares two levels. `verdict` is the result of `identify`. `estimate` has `method`,
        `draws`, `gaps` and `gap_count` (empty strata), and `thin` (the proportion of cases with a
        propensity near zero). Also `outcome`, `given`, `spread` (the outcome's standard
        deviation), `absent` (levels that never occur), `left_out` (the count of incomplete cases),
        `coarse` (numeric covariates that entered only as bins) and `exact` (False if a network
        had to be sampled).

    Raises
    ------
    NotIdentifiableError
        If the effect is not identifiable.
    UnknownNameError
        If a variable of the graph is neither in `data` nor in `hidden`, or a state is unknown.
    TooLargeError
        If the levels, strata, regression terms or formula exceed their limits.
    InputError
        If `adjust` is invalid, the subgroup is empty, the confounders determine the treatment, or
        `method="strata"` meets an empty stratum.
    """
    source, rng = sources.to_source(data), create_rng(seed)
    check_integer(draws, "The number of draws (`draws`)", 100, MAX_DRAWS)
    if method is not None:
        check_choice(method, "method", ADJUSTMENT_METHODS)
    if not isinstance(given, Mapping | None):
        raise InputError(f"`given` must map variables to states, not {given!r}.")
    target, given = Outcome.from_argument(outcome), dict(given or {})
    adjust = None if adjust is None else to_names(adjust)
    treatments, hidden = to_names(treatment), to_names(hidden)
    graph = to_graph(arcs, [*treatments, target.variable, *given, *(adjust or ())])
    sources.check_measured_variables(source, graph, hidden)
    identification = identify(graph, treatments, target.variable, adjust, hidden, given)
    target, given = (
        sources.normalise_outcome(source, target),
        sources.normalise_subgroup(source, given),
    )
    is_own_graph = isinstance(source, Network) and set(graph.arcs) == set(source.arcs)
    if not (identification.identifiable or is_own_graph):
        message = describe_unidentifiable_effect(identification)
        bounds = compute_bounds(source, identification.query, target, given)
        raise NotIdentifiableError(message, identification, bounds)
    if isinstance(source, Network) and is_own_graph:
        if levels is not None or has_numeric_parts(source):
            return compute_posterior_effect(source, identification, target, given, levels)
    elif levels is not None:
        raise InputError(f"{levels=} needs a network as `data`, and its own arcs as `arcs`.")
    options = EstimationOptions(EstimationMethod(method) if method else None, draws, rng, progress)
    if not isinstance(source, Network):
        return _estimate_effect(source, identification, target, given, options)
    if has_numeric_parts(source):
        return _simulate_effect(source, identification, target, given, options)
    return compute_table_effect(source, identification, target, given)


def _estimate_effect(
    data: CountSource,
    identification: Identification,
    outcome: Outcome,
    given: Subgroup,
    options: EstimationOptions,
) -> CausalEffect:
    query, treatments = identification.query, identification.query.treatments
    levels, formula = sources.list_levels(data, treatments), None
    if identification.kind in (IdentificationKind.FRONT_DOOR, IdentificationKind.ID_ALGORITHM):
        formula = PlugInFormula(data, identification, given)
    variables = formula.variables if formula else identification.adjust
    data = data.select([*dict.fromkeys([*query.variables, *variables])])
    sample = AnalysisSample.from_data(data, [*treatments, *variables], outcome, given)
    moments = sample.compute_moments(treatments).reshape(-1)
    is_present, observed_means = moments.counts > 0, moments.means
    if incomplete_count := sample.all_rows.case_count - sample.complete_rows.case_count:
        # The observed means also use the rows with a missing covariate.
        unadjusted_sample = AnalysisSample.from_data(data, treatments, outcome, given)
        observed_means = unadjusted_sample.compute_moments(treatments).means.ravel()
    if formula:
        population = AnalysisSample.from_data(data, variables, outcome, {}) if given else sample
        estimate = estimate_by_formula(population, formula, options)
    elif identification.kind is IdentificationKind.NO_PATH:
        mean = estimate_by_adjustment(sample, (), (), options)
        indices = np.zeros(is_present.sum(), int)
        estimate = replace(mean, values=mean.values[indices], draws=mean.draws[:, indices])
    else:
        variables = [*variables, *_find_binned_subgroup_confounders(data, identification)]
        estimate = estimate_by_adjustment(sample, treatments, variables, options)
    binned_names = [n for n in variables if n not in query.variables and sources.is_binned(data, n)]
    if estimate.method is EstimationMethod.DOUBLY_ROBUST:
        binned_names = [name for name in binned_names if not has_unbinned_values(data, name)]
    present_levels, absent_levels = (tuple(compress(levels, m)) for m in (is_present, ~is_present))
    return CausalEffect(
        *(identification, outcome, given, present_levels, observed_means[is_present], estimate),
        *(moments.counts[is_present], math.sqrt(moments.overall_variance), absent_levels),
        *(incomplete_count, tuple(binned_names)),
    )


def _find_binned_subgroup_confounders(data: Source, identification: Identification) -> list[str]:
    """Return the confounders that the subgroup fixes only to a bin, as in "age = 50 or more"."""
    query, adjust = identification.query, identification.adjust
    if query.post_treatment_conditions:
        return []
    names = [name for name in query.given if has_unbinned_values(data, name)]
    queries = {n: replace(query, given=tuple(w for w in query.given if w != n)) for n in names}
    return [name for name in names if find_violations(queries[name], adjust)]


def _simulate_effect(
    network: Network,
    identification: Identification,
    outcome: Outcome,
    given: Subgroup,
    options: EstimationOptions,
) -> CausalEffect:
    """Estimate from simulated rows. A formula on bins would leave residual confounding."""
    data = assignments.sample(network, _SIMULATED_ROWS, options.rng)
    data = data.align_to(build_range_variables(network))
    return replace(_estimate_effect(data, identification, outcome, given, options), exact=False)
