"""Posterior marginals of a network with regressions: on tables, in closed form or by sampling."""

from typing import Literal, NamedTuple

import numpy as np

from bnapp.inference.conditional_summaries import list_required_variables, summarise_conditional
from bnapp.inference.likelihood_weighting import sample_posterior
from bnapp.inference.linear_gaussian import condition_moments, get_gaussian_moments
from bnapp.inference.marginals import compute_marginals
from bnapp.inference.resolution import NumericQuery
from bnapp.model.arrays import Floats
from bnapp.model.compilation import find_states, select_regression
from bnapp.model.evidence import Evidence
from bnapp.model.numeric import NumericSummary, is_number, summarise_points

_Z_95 = 1.6448536269514722

type Method = Literal["tables", "closed form", "sampling"]


class NumericMarginals(NamedTuple):
    flat: Floats
    log_evidence: float
    is_exact: bool
    summaries: dict[str, NumericSummary]
    """Those that are more accurate than a summary of the bins."""


def select_method(query: NumericQuery) -> Method:
    """Return how `posteriors` computes the probabilities of the states."""
    if len(query.find_tabular_variables()) == len(query.network.variables):
        return "tables"
    if not query.network.regressions:
        return "tables"
    return "closed form" if _condition_gaussian(query) else "sampling"


def compute_numeric_marginals(query: NumericQuery) -> NumericMarginals:
    network, method, gaussian = query.network, select_method(query), _condition_gaussian(query)
    flat, log_probability = np.zeros(len(query.evidence.weights)), 0.0
    summaries: dict[str, NumericSummary] = {}
    tabular_names = set(network.variables) if method == "tables" else query.find_tabular_variables()
    if method == "closed form" or not tabular_names.issuperset(query.evidence.given):
        tabular_names = set()
    if tabular_names:
        subnetwork, given, do, log_offset = query.resolve(tabular_names)
        evidence = Evidence.from_findings(subnetwork, given, do)
        marginals, log_probability = compute_marginals(subnetwork, evidence)
        log_probability += log_offset
        for name in subnetwork.variables:
            network.slice_states(flat, name)[:] = subnetwork.slice_states(marginals, name)
    if method == "sampling":
        columns, weights, log_probability = sample_posterior(query)
        for name in set(network.variables) - tabular_names:
            network.slice_states(flat, name)[:] = _estimate_marginal(query, name, columns, weights)
            if (scale := network.scales.get(name)) and is_number(values := columns[name]).any():
                indices = np.flatnonzero(is_number(values))
                indices = indices[values[indices].argsort()]
                points = values[indices]
                summaries[name] = summarise_points(points, weights[indices], scale.is_integer)
    if gaussian:
        summaries, log_probability = gaussian
    if method == "closed form":
        from scipy.special import ndtr

        for name, (mean, deviation, *_) in summaries.items():
            cuts = np.array(network.scales[name].cuts)
            cdf = ndtr((cuts - mean) / deviation) if deviation else cuts > mean
            network.slice_states(flat, name)[: len(cuts) + 1] = np.diff(cdf, prepend=0, append=1)
    if not gaussian:
        summaries |= _summarise_directly(query)
    return NumericMarginals(flat, log_probability, method != "sampling", summaries)


def _estimate_marginal(
    query: NumericQuery, name: str, columns: dict[str, Floats], weights: Floats
) -> Floats:
    network, state_count = query.network, len(query.network.states(name))
    if cpd := query.get_averaged_cpd(name):
        probabilities = cpd.compute_probabilities(columns)
        totals = weights @ np.broadcast_to(probabilities, (len(weights), state_count))
    else:
        totals = np.bincount(find_states(network, name, columns[name]), weights, state_count)
    return totals / totals.sum()


def _condition_gaussian(query: NumericQuery) -> tuple[dict[str, NumericSummary], float] | None:
    """Return the summaries and the log density, if the posterior is a normal distribution."""
    network, given, do = query.network, query.evidence.given, query.evidence.do
    has_table = any(map(network.has_given_table, network.variables))
    if has_table or len(query.numbers) < len(given) + len(do):
        return None
    if not (moments := get_gaussian_moments(network, {name: query.numbers[name] for name in do})):
        return None
    indices, values = [*map(network.index, given)], [query.numbers[name] for name in given]
    try:
        means, variances, log_density = condition_moments(*moments, indices, values)
    except np.linalg.LinAlgError:  # An observed variable is a function of other observed ones.
        return None
    means[indices], variances[indices] = values, 0
    summaries = {
        name: NumericSummary(mean, sd, mean - _Z_95 * sd, mean, mean + _Z_95 * sd)
        for name, mean, sd in zip(
            network.variables, means.tolist(), np.sqrt(variances).tolist(), strict=True
        )
    }
    return summaries, float(log_density)


def _summarise_directly(query: NumericQuery) -> dict[str, NumericSummary]:
    """Summarize each observed number, and each variable whose neighbours are all known."""
    network, evidence = query.network, query.evidence
    summaries = {name: NumericSummary(x, 0.0, x, x, x) for name, x in query.numbers.items()}
    columns = {name: np.array([value]) for name, value in query.values.items()}
    relevant_names = query.graph.ancestors(evidence.given)
    for name in network.scales.keys() - evidence.given.keys() - evidence.do.keys():
        children = [child for child in query.graph.children(name) if child in relevant_names]
        required_names = list_required_variables(network, name, children)
        has_regressions = all(
            select_regression(network, v, query.numbers) for v in (name, *children)
        )
        if has_regressions and required_names and required_names <= columns.keys():
            summary = summarise_conditional(network, name, children, columns)
            summaries[name] = NumericSummary(*np.ravel(summary).tolist())
    return summaries
