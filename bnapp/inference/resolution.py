"""Reduction of a query with numbers and ranges to one on plain tables.

Each regression is evaluated at the observed values of its family, so a number is not rounded to
its bin. Only the unobserved numeric variables are summed over bins.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from bnapp.inference.plan import get_plan
from bnapp.inference.propagation import PRUNING_THRESHOLD_CELLS
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.compilation import (
    compile_log_likelihoods,
    compile_table,
    fits_table_limit,
    select_regression,
)
from bnapp.model.cpds import LogisticCPD
from bnapp.model.evidence import Do, Evidence, Finding, Given, find_state_span, normalise_findings
from bnapp.model.network import Network, NetworkStructure

_MIN_LOG_RATIO = -690


class ResolvedQuery(NamedTuple):
    """A network of tables, and findings and interventions that are states or likelihoods."""

    network: Network
    given: Given
    do: Do
    log_offset: float
    """The log probability, or density, of the original findings minus that of `given`."""


def resolve_query(
    network: Network,
    given: Given | None = None,
    do: Do | None = None,
    targets: Iterable[str] | None = None,
) -> ResolvedQuery:
    """Return the equivalent query on tables. A network that has only tables is unchanged.

    With `targets`, any other network keeps only their ancestors and those of the findings. The
    result is valid for exactly these findings: to retract one, resolve the others again.
    """
    check_type(network, "network", Network)
    if not has_numeric_parts(network):
        given, do = normalise_findings(network, given), normalise_findings(network, do, "do")
        return ResolvedQuery(network, given, do, 0.0)
    query = NumericQuery(network, Evidence.from_findings(network, given, do))
    return query.resolve(network.variables if targets is None else targets)


def has_numeric_parts(network: Network) -> bool:
    return bool(network.scales or network.regressions)


class NumericQuery:
    """Evidence on a network that has scales or regressions."""

    def __init__(self, network: Network, evidence: Evidence) -> None:
        self.network, self.evidence = network, evidence
        findings = {**evidence.given, **evidence.do}
        self.numbers = {name: value for name, value in findings.items() if isinstance(value, float)}
        self.codes = {
            name: network.get_variable(name).index(state)
            for name, state in evidence.instantiation.items()
        }
        self.graph = network.graph.remove_arcs(into=evidence.do)

    @property
    def values(self) -> dict[str, float]:
        """The value of each variable whose value is known exactly, as in `Columns`."""
        values = {}
        for name, code in self.codes.items():
            scale = self.network.scales.get(name)
            points = (
                scale.get_state_points(len(self.network.states(name)))[code] if scale else [code]
            )
            if min(points) == max(points):
                values[name] = float(points[0])
        return values | self.numbers

    def list_parents(self, name: str) -> tuple[str, ...]:
        """Return the parents of `name` in the resolved network."""
        parents = self.graph.parents(name)
        if self._is_evaluated(name):
            return tuple(parent for parent in parents if parent not in self.codes)
        return parents

    def find_tabular_variables(self) -> set[str]:
        """Return the variables that exact inference covers: those with no oversized ancestor.

        The result is empty if their plan is too large.
        """
        sizes = dict(zip(self.network.variables, self.network.structure.sizes, strict=True))
        families = {name: (*self.list_parents(name), name) for name in sizes}
        oversized_names = [
            name
            for name, family in families.items()
            if select_regression(self.network, name, self.numbers)
            and not fits_table_limit([sizes[member] for member in family])
        ]
        excluded_names = self.graph.descendants(oversized_names)
        indices = {name: i for i, name in enumerate(n for n in sizes if n not in excluded_names)}
        index_families = tuple(tuple(map(indices.__getitem__, families[name])) for name in indices)
        structure = NetworkStructure(tuple(map(sizes.__getitem__, indices)), index_families)
        is_feasible = indices and get_plan(structure).cell_count <= PRUNING_THRESHOLD_CELLS
        return set(indices) if is_feasible else set()

    def resolve(
        self, targets: Iterable[str], findings: Iterable[str] | None = None
    ) -> ResolvedQuery:
        """Resolve the ancestors of `targets` and of `findings`, which defaults to all of them."""
        network, evidence = self.network, self.evidence
        findings = list(evidence.given if findings is None else findings)
        ancestors = self.graph.ancestors([*targets, *findings] or network.graph.order[:1])
        states = {name: network.states(name) for name in network.variables if name in ancestors}
        tables, log_offset = {}, 0.0
        for name in states:
            tables[name], log_scale = self._build_table(name)
            log_offset += log_scale
        given = {name: self._resolve_finding(name, evidence.given[name]) for name in findings}
        interventions = {
            name: self._resolve_finding(name, evidence.do[name])
            for name in states
            if name in evidence.do
        }
        # An intervention on a range is already in its variable's table.
        do = {name: state for name, state in interventions.items() if isinstance(state, str)}
        parents = {name: self.list_parents(name) for name in states}
        return ResolvedQuery(Network(states, parents, tables), given, do, log_offset)

    def get_intervention_table(self, name: str) -> Floats:
        """Return the distribution that `do` gives to `name`: in a range, that of the data."""
        start, stop = find_state_span(self.network, name, self.evidence.do[name])
        table = np.zeros(len(self.network.states(name)))
        table[start:stop] = 1e-12
        if stop > start + 1:
            table[start:stop] += self.network.scales[name].proportions[start:stop]
        return table / table.sum()

    def get_averaged_cpd(self, name: str) -> LogisticCPD | None:
        """Return the CPD of `name` if a sample averages its probabilities, not its draws.

        That resolves rare states, and is valid if neither `name` nor a descendant has a finding.
        """
        cpd = select_regression(self.network, name, self.numbers)
        is_known = name in self.evidence.do or name in self.graph.ancestors(self.evidence.given)
        return cpd if isinstance(cpd, LogisticCPD) and not is_known else None

    def _is_evaluated(self, name: str) -> bool:
        """Return whether the table of `name` depends on the evidence."""
        if not select_regression(self.network, name, self.numbers):
            return False
        has_number = any(member in self.numbers for member in self.network.get_family(name))
        return has_number or not self.network.can_compile(name)

    def _build_table(self, name: str) -> tuple[Floats, float]:
        """Return the resolved table, and the logarithm of the factor that it was divided by."""
        if name in self.evidence.do:
            return self.get_intervention_table(name), 0.0
        if not self._is_evaluated(name):
            return self.network.table(name), 0.0
        observed = {member: np.array([number]) for member, number in self.numbers.items()}
        state_count = len(self.network.states(name))
        if name not in observed or state_count == 1:
            return compile_table(self.network, name, observed, self.codes)[0], 0.0
        log_likelihoods = compile_log_likelihoods(self.network, name, observed, self.codes)[0]
        log_scale = float(log_likelihoods.max())
        likelihoods = np.exp(np.maximum(log_likelihoods - log_scale, _MIN_LOG_RATIO))
        # The finding excludes the other states, which only complete each row to a sum of 1.
        table = np.multiply.outer(1 - likelihoods, np.full(state_count, 1 / (state_count - 1)))
        table[..., self.codes[name]] = likelihoods
        return table, log_scale

    def _resolve_finding(self, name: str, finding: Finding) -> str | Mapping[str, float]:
        if isinstance(finding, Mapping):
            return finding
        states = self.network.states(name)
        start, stop = find_state_span(self.network, name, finding)
        if stop == start + 1:
            return states[start]
        return {state: float(start <= index < stop) for index, state in enumerate(states)}
