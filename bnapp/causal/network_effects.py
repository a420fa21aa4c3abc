"""Effects from a network's own distributions, with no data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from bnapp.causal import source as sources
from bnapp.causal.identification import Identification
from bnapp.causal.methods import EstimationMethod
from bnapp.causal.notation import format_assignment, format_level
from bnapp.causal.plug_in import PlugInFormula, smooth_table
from bnapp.causal.result import CausalEffect, EffectEstimate
from bnapp.causal.source import Outcome, Subgroup, tabulate_joint
from bnapp.inference.posterior_samples import select_target_method
from bnapp.inference.queries import joint, posteriors
from bnapp.inference.resolution import NumericQuery
from bnapp.model.arrays import Bools, Floats
from bnapp.model.checks import check_integer
from bnapp.model.errors import ImpossibleEvidenceError, InputError
from bnapp.model.evidence import Do, Evidence, normalise_findings
from bnapp.model.network import Network


def compute_table_effect(
    network: Network, identification: Identification, outcome: Outcome, given: Subgroup
) -> CausalEffect:
    """Intervene on `network` if it has the query's arcs. Otherwise use its joint as the data."""
    query, state_values = identification.query, sources.get_outcome_values(network, outcome)
    levels = sources.list_levels(network, query.treatments)
    table = tabulate_joint(network, [*query.treatments, query.outcome], given)
    table = table.reshape(len(levels), -1)
    is_present, marginal = table.sum(1) > 0, table.sum(0)
    if set(query.graph.arcs) == set(network.arcs):
        interventions = compress(sources.list_assignments(network, query.treatments), is_present)
        distributions = [joint(network, [query.outcome], given, do).values for do in interventions]
        values = np.array(distributions) @ state_values
    else:
        formula = PlugInFormula(network, identification, given)
        joint_table = smooth_table(tabulate_joint(network, formula.variables, {}))
        values = formula.evaluate_levels(joint_table[None])[0, is_present] @ state_values
    observed_means = table[is_present] @ state_values / table[is_present].sum(1)
    result = _build_effect(
        identification, outcome, given, levels, is_present, observed_means, values
    )
    return replace(result, spread=_compute_deviation(marginal, state_values))


def compute_posterior_effect(
    network: Network,
    identification: Identification,
    outcome: Outcome,
    given: Subgroup,
    levels: Sequence[object] | None,
) -> CausalEffect:
    """Query `posteriors` at each of `levels`, which default to the treatments' readable ranges."""
    name, treatments = outcome.variable, identification.query.treatments
    state_values, sampled_flags = sources.get_outcome_values(network, outcome), []
    is_numeric_mean = outcome.is_number and name in network.scales

    def compute_mean(findings: Subgroup, do: Do) -> float:
        result = posteriors(network, findings, do)
        query = NumericQuery(network, Evidence.from_findings(network, findings, do))
        sampled_flags.append(not result.exact and select_target_method(query, [name]) == "sampling")
        if is_numeric_mean:
            return result.summarise(name).mean
        return float(result.get_vector(name) @ state_values)

    def compute_observed_mean(assignment: Do) -> float:
        try:
            return compute_mean({**given, **assignment}, {})
        except ImpossibleEvidenceError:
            return math.nan

    prior = posteriors(network, given)
    assignments = _parse_levels(network, treatments, levels)
    observed_means = np.array(list(map(compute_observed_mean, assignments.values())))
    is_present = ~np.isnan(observed_means)
    values = np.array(
        [compute_mean(given, do) for do in compress(assignments.values(), is_present)]
    )
    arguments = list(assignments), is_present, observed_means[is_present], values
    result = _build_effect(identification, outcome, given, *arguments)
    if is_numeric_mean:
        spread = prior.summarise(name).deviation
    else:
        spread = _compute_deviation(prior.get_vector(name), state_values)
    compute_levels = partial(compute_posterior_effect, network, identification, outcome, given)
    return replace(
        result, spread=spread, exact=not any(sampled_flags), _compute_levels=compute_levels
    )


def _parse_levels(
    network: Network, treatments: Sequence[str], levels: Sequence[object] | None
) -> dict[str, Do]:
    """Return the intervention at each level, by its label."""
    if levels is None:
        labels = sources.list_levels(network, treatments)
        return dict(zip(labels, sources.list_assignments(network, treatments), strict=True))
    if isinstance(levels, str) or not isinstance(levels, Sequence | np.ndarray):
        raise InputError(f"`levels` must be a list of treatment values, not {levels!r}.")
    check_integer(len(levels), "The length of `levels`", 1, sources.MAX_LEVELS)
    assignments: dict[str, Do] = {}
    for level in levels:
        values = [level] if len(treatments) == 1 else level
        if not isinstance(values, list | tuple) or len(values) != len(treatments):
            raise InputError(f"Each of `levels` needs a value for each of {treatments}: {level!r}.")
        do = normalise_findings(network, dict(zip(treatments, values, strict=True)), "do")
        assignments[format_assignment(do) if len(do) > 1 else format_level(*do.values())] = do
    return assignments


def _build_effect(
    identification: Identification,
    outcome: Outcome,
    given: Subgroup,
    levels: Sequence[str],
    is_present: Bools,
    observed_means: Floats,
    values: Floats,
) -> CausalEffect:
    present_levels, absent_levels = (tuple(compress(levels, m)) for m in (is_present, ~is_present))
    estimate = EffectEstimate(EstimationMethod.NETWORK, values, values[None])
    arguments = identification, outcome, given, present_levels, observed_means, estimate
    return CausalEffect(*arguments, absent=absent_levels)


def _compute_deviation(probabilities: Floats, values: Floats) -> float:
    return math.sqrt(probabilities @ (values - probabilities @ values) ** 2)
