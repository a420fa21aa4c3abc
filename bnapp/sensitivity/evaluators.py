"""One query's gradient in the tables, and its posterior with one regression replaced.

There is an evaluator for each method that `posteriors` uses, so that both give the same answer.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np

from bnapp.inference.conflict import build_conflict_error
from bnapp.inference.likelihood_weighting import MIN_EFFECTIVE_SIZE, normalise_log_weights
from bnapp.inference.posterior_samples import WeightedSample, select_target_method
from bnapp.inference.pruning import prune_network
from bnapp.inference.queries import derivatives, posteriors
from bnapp.inference.range_queries import Event, list_outcomes, normalise_event, sum_ranges
from bnapp.inference.resolution import NumericQuery, has_numeric_parts, resolve_query
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.compilation import compile_log_likelihoods, compile_table, select_regression
from bnapp.model.cpds import LogisticCPD
from bnapp.model.errors import InputError
from bnapp.model.evidence import Do, Evidence, Given, find_state_span, is_instantiated
from bnapp.model.network import Network
from bnapp.sensitivity.coefficients import CoefficientAxis, replace_regression
from bnapp.sensitivity.parameters import compute_bin_proportions, list_columns
from bnapp.sensitivity.relevance import (
    RelevantTables,
    build_readable_network,
    find_requisite_variables,
)

# A pruned network needs its own plan, so pruning must remove more parameters than this.
_MIN_PRUNED_PARAMETERS = 50_000
# A ranking evaluates each regression hundreds of times, so it uses at most this many cases.
_MAX_REWEIGHTED_CASES = 4_000


def build_evaluator(
    network: Network, target: Event, given: Given | None, do: Do | None
) -> QueryEvaluator:
    """Validate the query P(`target` | `given`, `do`), and select the method."""
    check_type(network, "network", Network)
    target = normalise_event(network, target, "target")
    query = NumericQuery(network, Evidence.from_findings(network, given, do))
    for name in target:
        check_unobserved(name, query.evidence)
    if (method := select_target_method(query, target)) == "tables":
        return TableEvaluator(query, target)
    has_closed_form = method == "closed form" and len(target) == 1
    return (GaussianEvaluator if has_closed_form else SampleEvaluator)(query, target)


class QueryEvaluator(ABC):
    """The *outcomes* are the ranges of a single target variable, or else (not target, target)."""

    is_exact = True

    def __init__(self, query: NumericQuery, target: Event) -> None:
        network = query.network
        self.query, self.target = query, target
        self.regression_names = frozenset(
            name for name in network.regressions if select_regression(network, name, query.numbers)
        )
        if has_numeric_parts(network):
            names = find_requisite_variables(query, target)
        else:
            names = network.graph.ancestors([*target, *query.evidence.given])
        tables = build_readable_network(network, self.regression_names)
        self.relevant = RelevantTables(tables, names - self.regression_names)
        self.relevant_regressions = [
            n for n in network.regressions if n in names - self.relevant.names
        ]
        [(name, label), *other_items] = target.items()
        self.ranges = () if other_items else list_outcomes(network, name, label)
        self.target_index = self._find_outcome(target)

    @property
    @abstractmethod
    def posterior(self) -> Floats:
        """The probability of each outcome."""

    @abstractmethod
    def compute_gradient(self, event: Event) -> Floats:
        """Return the local gradient of P(`event`, evidence), in units of P(evidence)."""

    @abstractmethod
    def compute_posterior(self, axis: CoefficientAxis, step_count: float) -> Floats:
        """Return `posterior` after `step_count` steps along `axis`, or NaN if it is unknown."""

    @property
    def answer(self) -> float:
        return min(float(self.posterior[self.target_index]), 1.0)

    def _find_outcome(self, event: Event) -> int:
        if not self.ranges:
            return 1
        [label] = event.values()
        return next(index for index, item in enumerate(self.ranges) if item.label == label)

    def _join_gradients(self, get_gradient: Callable[[str], Floats]) -> Floats:
        """Return the local gradient, from that in each table over the fine bins."""
        network, gradients = self.query.network, [np.empty(0)]
        for name in (name for name in network.variables if name in self.relevant.names):
            gradient = get_gradient(name) * compute_bin_proportions(network, name)
            gradients.append(sum_ranges(gradient, list_columns(network, name), -1).ravel())
        return np.concatenate(gradients)


class TableEvaluator(QueryEvaluator):
    """P(outcome, evidence) is linear in each compiled table, so its gradient is all it needs."""

    def __init__(self, query: NumericQuery, target: Event) -> None:
        super().__init__(query, target)
        evidence = query.evidence
        tables, self._given, do, _ = resolve_query(
            query.network, evidence.given, evidence.do, target
        )
        unused_count = len(tables.parameters) - len(self.relevant.indices)
        if tables is query.network and unused_count > _MIN_PRUNED_PARAMETERS:
            tables, _ = prune_network(tables, Evidence.from_findings(tables), self.relevant.names)
        self._tables, self._do = tables, {name: do[name] for name in do if name in tables.graph}
        # A uniform likelihood keeps the target's tables in a query that is pruned.
        likelihoods = {name: dict.fromkeys(tables.states(name), 1.0) for name in target}
        self._evidence_gradient, self._log_evidence = self._differentiate(
            {**likelihoods, **self._given}, None
        )
        if self._log_evidence == -math.inf:
            raise build_conflict_error(
                tables, Evidence.from_findings(tables, self._given, self._do)
            )
        self._target_gradient, self._log_joint = self._differentiate_event(target)

    @property
    def answer(self) -> float:
        return min(math.exp(self._log_joint - self._log_evidence), 1.0)

    @cached_property
    def posterior(self) -> Floats:
        if not self.ranges:
            return np.array([1 - self.answer, self.answer])
        [name], tables = self.target, self._tables
        masses = tables.table(name) * tables.slice_table(self._evidence_gradient, name)
        return sum_ranges(masses.reshape(-1, masses.shape[-1]).sum(axis=0), self.ranges)

    def compute_gradient(self, event: Event) -> Floats:
        gradient, tables = self._get_full_gradient(event), self._tables
        if not has_numeric_parts(self.query.network):
            return self.relevant.to_local(gradient) if tables is self.query.network else gradient
        return self._join_gradients(partial(tables.slice_table, gradient))

    def compute_posterior(self, axis: CoefficientAxis, step_count: float) -> Floats:
        name, codes = axis.coefficient.variable, self.query.codes
        network = replace_regression(self.query.network, name, axis.build_cpd(step_count))
        observed = {member: np.array([number]) for member, number in self.query.numbers.items()}
        index = [codes.get(parent, slice(None)) for parent in self._tables.parents(name)]
        gradients = self._tables.slice_table(self._outcome_gradients, name)[*index, ...]
        if name in observed:
            log_likelihoods = compile_log_likelihoods(network, name, observed, codes)[0]
            table = np.exp(log_likelihoods - log_likelihoods.max())
            gradients = gradients[..., codes[name], :]
        else:
            table = compile_table(network, name, observed, codes)[0]
        masses = np.tensordot(table, gradients, table.ndim)
        with np.errstate(invalid="ignore"):
            return masses / masses.sum()

    @cached_property
    def _outcome_gradients(self) -> Floats:
        if self.ranges:
            events = (dict.fromkeys(self.target, item.label) for item in self.ranges)
            return np.stack([*map(self._get_full_gradient, events)], axis=-1)
        complement = np.maximum(self._evidence_gradient - self._target_gradient, 0)
        return np.stack([complement, self._target_gradient], axis=-1)

    def _get_full_gradient(self, event: Event) -> Floats:
        if event == self.target:
            return self._target_gradient
        return self._differentiate_event(event)[0] if event else self._evidence_gradient

    def _differentiate_event(self, event: Event) -> tuple[Floats, float]:
        findings = add_target(self.query.network, self._given, event)
        return self._differentiate(findings, self._log_evidence)

    def _differentiate(self, findings: Given, log_unit: float | None) -> tuple[Floats, float]:
        """Return the gradient of P(`findings`) in units of exp(`log_unit`), and log P."""
        result = derivatives(self._tables, findings, self._do)
        log_scale = result.log_scale - (result.log_evidence if log_unit is None else log_unit)
        with np.errstate(over="ignore"):
            gradient = np.minimum(result.scaled * math.exp(min(log_scale, 700)), 1e300)
        return gradient, result.log_evidence


class GaussianEvaluator(QueryEvaluator):
    """The closed form, which is cheap enough to repeat. The network has no tables."""

    @cached_property
    def posterior(self) -> Floats:
        return self._query_network(self.query.network)

    def compute_gradient(self, event: Event) -> Floats:
        return np.empty(0)

    def compute_posterior(self, axis: CoefficientAxis, step_count: float) -> Floats:
        name, cpd = axis.coefficient.variable, axis.build_cpd(step_count)
        return self._query_network(replace_regression(self.query.network, name, cpd))

    def _query_network(self, network: Network) -> Floats:
        [name], evidence = self.target, self.query.evidence
        result = posteriors(network, evidence.given, evidence.do)
        return sum_ranges(result.get_vector(name), self.ranges)


class SampleEvaluator(QueryEvaluator):
    """One sample, reweighted by the ratio of the new CPD to the old one."""

    is_exact = False

    def __init__(self, query: NumericQuery, target: Event) -> None:
        super().__init__(query, target)
        self._sample = WeightedSample.from_query(query)
        self._outcomes = self._sample.compute_outcomes(target, self.ranges)
        self._log_likelihoods: dict[str, Floats] = {}

    @cached_property
    def posterior(self) -> Floats:
        return self._sample.weights @ self._outcomes

    def compute_gradient(self, event: Event) -> Floats:
        network, weights = self.query.network, self._sample.weights
        if event:
            weights = weights * self._outcomes[:, self._find_outcome(event)]

        def estimate_gradient(name: str) -> Floats:
            table, codes = (
                network.table(name),
                map(self._sample.find_codes, network.get_family(name)),
            )
            masses = np.bincount(np.ravel_multi_index([*codes], table.shape), weights, table.size)
            return masses.reshape(table.shape) / np.where(table > 0, table, 1)

        return self._join_gradients(estimate_gradient)

    def compute_posterior(self, axis: CoefficientAxis, step_count: float) -> Floats:
        name, cpd = axis.coefficient.variable, axis.build_cpd(step_count)
        sample, old_outcomes = self._subsample
        outcomes, weights = old_outcomes, sample.weights
        rows = axis.find_affected_cases(sample.columns)
        columns = {member: sample.columns[member][rows] for member in (*cpd.variables, name)}
        if self.ranges and name in self.target and sample.query.get_averaged_cpd(name):
            assert isinstance(cpd, LogisticCPD)
            outcomes = old_outcomes.copy()
            outcomes[rows] = cpd.compute_probabilities(columns)
        else:
            log_weights, old_log_likelihoods = np.log(weights), self._get_log_likelihoods(name)
            log_likelihoods = cpd.compute_log_likelihood(columns[name], columns).clip(-1e300)
            log_weights[rows] += log_likelihoods - old_log_likelihoods[rows]
            weights, _ = normalise_log_weights(log_weights)
            # One step is a small change, for which any sample that gave `posterior` suffices.
            if abs(step_count) > 1 and weights @ weights > 1 / MIN_EFFECTIVE_SIZE:
                return np.full(len(self.posterior), np.nan)
        # Only the relative change comes from the subsample, so that 0 steps give `posterior`.
        old_masses = sample.weights @ old_outcomes
        masses = self.posterior * (weights @ outcomes) / np.where(old_masses, old_masses, 1)
        return masses / masses.sum()

    @cached_property
    def _subsample(self) -> tuple[WeightedSample, Floats]:
        """A smaller sample, in which each outcome is equally frequent, and its outcomes."""
        priorities = self._outcomes @ (1 / np.maximum(self.posterior, 1e-12))
        sample, indices = self._sample.thin_cases(_MAX_REWEIGHTED_CASES, priorities)
        return sample, self._outcomes[indices]

    def _get_log_likelihoods(self, name: str) -> Floats:
        if name not in self._log_likelihoods:
            cpd, columns = self.query.network.regressions[name], self._subsample[0].columns
            self._log_likelihoods[name] = cpd.compute_log_likelihood(columns[name], columns).clip(
                -1e300
            )
        return self._log_likelihoods[name]


def add_target(network: Network, given: Given, target: Event) -> Given:
    """Merge `target` into `given`. A likelihood on a target variable keeps its weights."""
    findings = dict(given)
    for name, label in target.items():
        states, (start, stop) = network.states(name), find_state_span(network, name, label)
        if isinstance(likelihoods := given.get(name), Mapping) or stop > start + 1:
            weights = (
                likelihoods if isinstance(likelihoods, Mapping) else dict.fromkeys(states, 1.0)
            )
            findings[name] = dict.fromkeys(states, 0.0) | {
                s: weights[s] for s in states[start:stop]
            }
        else:
            findings[name] = states[start]
    return findings


def check_unobserved(name: str, evidence: Evidence) -> None:
    if is_instantiated(name, evidence.given, evidence.do):
        kind = "intervention" if name in evidence.do else "finding"
        raise InputError(
            f"The target {name!r} is part of the evidence, so it is already known. Choose another "
            f"target, or remove that {kind}."
        )
