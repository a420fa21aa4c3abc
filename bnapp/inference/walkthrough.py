"""Variable elimination with every intermediate factor recorded. `queries` is the fast path."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

from bnapp.inference import messages
from bnapp.inference.queries import joint
from bnapp.inference.range_queries import sum_ranges
from bnapp.inference.resolution import resolve_query
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.evidence import Do, Evidence, Given, format_finding, list_range_labels, list_ranges
from bnapp.model.factor import Factor
from bnapp.model.network import Network

if TYPE_CHECKING:
    import pandas as pd

MAX_STEP_CELLS = 1_000_000
MAX_WALKTHROUGH_VARIABLES = 200


@dataclass(frozen=True, eq=False)
class NamedFactor:
    name: str
    factor: Factor


@dataclass(frozen=True, eq=False)
class EliminationStep:
    sentence: str
    inputs: tuple[NamedFactor, ...]
    result: NamedFactor
    remaining: tuple[NamedFactor, ...]
    """The factors that remain after the step."""


@dataclass(frozen=True, eq=False)
class Walkthrough:
    steps: tuple[EliminationStep, ...]
    order: tuple[str, ...]
    ignored: tuple[str, ...]
    """The barren variables: ancestors of neither the query nor a finding."""
    readable_answer: Factor
    """`answer`, with the bins of a numeric query summed into its readable ranges."""

    @property
    def answer(self) -> Factor:
        return self.steps[-1].result.factor

    @property
    def largest(self) -> int:
        """The cell count of the largest intermediate factor, which is the cost of this order."""
        return max(step.result.factor.values.size for step in self.steps)

    @property
    def sentence(self) -> str:
        return messages.describe_walkthrough(len(self.steps), self.largest, self.readable_answer)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        results = [(step.sentence, step.result) for step in self.steps]
        rows = [(sentence, term.name, term.factor.values.size) for sentence, term in results]
        return pd.DataFrame(rows, columns=["step", "result", "cells"])


def format_table_name(network: Network, name: str) -> str:
    parents = ", ".join(network.parents(name))
    return f"P({name} | {parents})" if parents else f"P({name})"


def eliminate(
    network: Network,
    query: str,
    given: Given | None = None,
    do: Do | None = None,
    order: Sequence[str] = (),
) -> Walkthrough:
    """Compute one posterior by variable elimination, and record every step.

    P(query | given) is proportional to the sum, over the other variables, of the product of the
    tables with the findings fixed. Each sum moves inward past the factors that do not contain its
    variable. `posteriors` gives the same distribution faster.

    Parameters
    ----------
    network
        The network to query.
    query
        The variable whose posterior to compute.
    given
        Findings by variable: a state, a number, a range, or each state's likelihood.
    do
        Interventions by variable: a state, a number or a range. Each removes its incoming arcs.
    order
        Variables to eliminate first. The others follow greedily, smallest product first.

    Returns
    -------
    Walkthrough
        `answer` is the posterior as a `Factor`. Each of `steps` has `sentence`, `inputs`, `result`
        and `remaining`. `order` is the elimination order, `ignored` the barren variables, and
        `largest` the cell count of the largest factor. `sentence` summarises the result. `table`
        has the columns `step`, `result` and `cells`.

    Raises
    ------
    ImpossibleEvidenceError
        If the findings have probability zero.
    TooLargeError
        If the query involves more than 200 variables, or a product exceeds 1 million cells.
    UnknownNameError
        If a variable or state is not in the network.
    InputError
        If `query` is observed or intervened on, or `given` or `do` is malformed.
    """
    joint(network, [query], given, do)  # Raises for unknown names and impossible evidence.
    evidence = Evidence.from_findings(network, given, do)
    if query in evidence.instantiation:
        raise InputError(f"`query` {query!r} is already known. Query another variable.")
    ancestors = network.graph.ancestors([query, *evidence.given])
    if len(ancestors) > MAX_WALKTHROUGH_VARIABLES:
        raise TooLargeError(
            f"The query on {query!r} involves {len(ancestors):,} variables, and a walkthrough can "
            f"show {MAX_WALKTHROUGH_VARIABLES}. Query an ancestor, or use fewer findings."
        )
    resolved_query, assignment = resolve_query(network, given, do, [query]), evidence.instantiation
    ancestors &= set(resolved_query.network.variables)
    names = [name for name in network.variables if name in ancestors]
    table_names = (name for name in names if name not in resolved_query.do)
    factors = [_get_table(network, resolved_query.network, evidence, name) for name in table_names]
    pool = _FactorPool(factors, [])
    for name, finding in resolved_query.given.items():
        if isinstance(finding, Mapping):
            likelihoods = Factor({name: list(finding)}, list(finding.values()))
            pool.terms.append(NamedFactor(f"L({name})", likelihoods))
    for term in list(pool.terms):
        if states := {key: assignment[key] for key in term.factor.variables if key in assignment}:
            sentence = messages.describe_conditioning(term.name, states)
            pool.record_step(sentence, [term], term.factor.condition(states))

    pending_names = [name for name in names if name != query and name not in assignment]
    requested_order, actual_order = list(map(network.graph.check_variable, order)), []
    while pending_names:
        name = next((name for name in requested_order if name in pending_names), "")
        name = name or min(pending_names, key=lambda other: _count_cells(pool.get_bucket(other)))
        pending_names.remove(name)
        actual_order.append(name)
        term = pool.multiply_terms(pool.get_bucket(name), name)
        sentence = messages.describe_summation(term.name, name)
        pool.record_step(sentence, [term], term.factor.sum_out(name))

    term = pool.multiply_terms(pool.terms)
    posterior = term.factor.normalise().reorder([query])
    totals = sum_ranges(posterior.values, list_ranges(network, query))
    readable_answer = Factor({query: list_range_labels(network, query)}, totals)
    label = f"P({query} | evidence)" if given or do else f"P({query})"
    sentence = messages.describe_normalisation(term.name, term.factor.values.sum(), readable_answer)
    pool.record_step(sentence, [term], posterior, label)
    barren_names = tuple(name for name in network.variables if name not in ancestors)
    return Walkthrough(tuple(pool.steps), tuple(actual_order), barren_names, readable_answer)


def _get_table(network: Network, resolved: Network, evidence: Evidence, name: str) -> NamedFactor:
    """Return the table of `name` in `resolved`, labelled with the values it was evaluated at."""
    findings, factor = {**evidence.given, **evidence.do}, resolved.factor(name)
    if name in evidence.do:
        return NamedFactor(f"P({name} | set {format_finding(name, findings[name])})", factor)
    conditions = [
        parent if parent in factor.variables else format_finding(parent, findings[parent])
        for parent in network.parents(name)
    ]
    suffix = f" | {', '.join(conditions)}" if conditions else ""
    if isinstance(findings.get(name), float) and name in network.regressions:
        # Only this column is meaningful: the density at the number, up to a constant factor.
        likelihoods = factor.condition({name: evidence.instantiation[name]})
        return NamedFactor(f"L({format_finding(name, findings[name])}{suffix})", likelihoods)
    return NamedFactor(f"P({name}{suffix})", factor)


@dataclass
class _FactorPool:
    """The current factors, and the steps that produced them."""

    terms: list[NamedFactor]
    steps: list[EliminationStep]

    def get_bucket(self, name: str) -> list[NamedFactor]:
        return [term for term in self.terms if name in term.factor.variables]

    def multiply_terms(self, terms: list[NamedFactor], variable: str | None = None) -> NamedFactor:
        if len(terms) == 1:
            return terms[0]
        if (cell_count := _count_cells(terms)) > MAX_STEP_CELLS:
            raise TooLargeError(
                f"The product over {variable or 'the query'} would have {cell_count:,} cells, "
                f"and a walkthrough can show {MAX_STEP_CELLS:,}. Choose another order or query."
            )
        product = reduce(operator.mul, (term.factor for term in terms))
        sentence = messages.describe_product([term.name for term in terms], variable)
        return self.record_step(sentence, terms, product)

    def record_step(
        self, sentence: str, inputs: list[NamedFactor], factor: Factor, name: str = ""
    ) -> NamedFactor:
        name = name or f"f{len(self.steps) + 1}({', '.join(factor.variables)})"
        result = NamedFactor(name, factor)
        self.terms = [*(term for term in self.terms if term not in inputs), result]
        self.steps.append(EliminationStep(sentence, tuple(inputs), result, tuple(self.terms)))
        return result


def _count_cells(terms: Iterable[NamedFactor]) -> int:
    factors = [term.factor for term in terms]
    sizes = {name: len(factor.states(name)) for factor in factors for name in factor.variables}
    return math.prod(sizes.values())
