"""The complete identification algorithm (ID), and its conditional form (IDC).

A district (c-component) is a maximal set of measured variables that hidden causes connect, and Q[S]
is the distribution of S under intervention on all other variables. With D = An(Y) in G ∖ X,

    P(y | do(x)) = Σ_{D∖Y} Π_i Q[D_i]        over the districts D_i of D

and the effect is identifiable if and only if each Q[D_i] is identifiable from the district of G
that contains it. Line numbers refer to ID and IDC in Shpitser and Pearl (2006). As in Tian and
Pearl's form of the algorithm, the recursion on each district is a loop.
"""

from collections.abc import Collection, Set
from dataclasses import dataclass

from bnapp.causal import estimand as expressions
from bnapp.causal.estimand import Estimand, Probability, build_product, build_ratio, build_sum
from bnapp.causal.query import CausalQuery
from bnapp.causal.separation import find_open_path
from bnapp.model.errors import TooLargeError
from bnapp.model.graph import Graph

MAX_FORMULA_TERMS = 5_000

type Reduction = list[tuple[tuple[str, ...], tuple[str, ...]]]
"""Nested districts that contain one D_i, each paired with the ancestors of D_i within it."""


@dataclass(frozen=True)
class Hedge:
    """The witness of non-identifiability.

    Hidden causes connect `outer` into one district. All of `outer` are ancestors of its subset
    `inner`, which is a district of the outcome's ancestors under the intervention.
    """

    inner: tuple[str, ...]
    outer: tuple[str, ...]
    causes: tuple[tuple[str, tuple[str, ...]], ...]
    """Each of those hidden causes, with the variables of `outer` that it confounds."""


def derive_estimand(query: CausalQuery) -> Estimand | Hedge:
    """Run IDC, which is ID if `query.given` is empty."""
    projection, (outcomes, treatments) = _LatentProjection(query), _split_conditions(query)
    reductions = projection.reduce_districts(outcomes, treatments)
    if isinstance(reductions, Hedge):
        return reductions
    joint = projection.build_estimand(reductions, outcomes, treatments)
    # IDC line 2: return P′ / Σ_y P′, with P′ = ID(y ∪ z, x).
    return build_ratio(joint, build_sum([query.outcome], joint)) if len(outcomes) > 1 else joint


def is_identifiable(query: CausalQuery) -> bool:
    """Decide identifiability without the cost of building the estimand."""
    reductions = _LatentProjection(query).reduce_districts(*_split_conditions(query))
    return not isinstance(reductions, Hedge)


def _split_conditions(query: CausalQuery) -> tuple[set[str], set[str]]:
    """Return the outcomes and the treatments of the unconditional query that IDC passes to ID."""
    treatments, conditions = set(query.treatments), set(query.given)
    for name in query.given:
        # IDC line 1: if rule 2 of do-calculus applies to a condition, intervene on it.
        graph = query.graph.remove_arcs(into=treatments, out_of=[name])
        if not find_open_path(graph, [name], [query.outcome], (treatments | conditions) - {name}):
            treatments.add(name)
            conditions.remove(name)
    return {query.outcome, *conditions}, treatments


class _LatentProjection:
    """The graph on the measured variables. Hidden paths become arcs or shared hidden causes."""

    def __init__(self, query: CausalQuery) -> None:
        graph, hidden = query.graph, query.hidden
        # Line 2: restrict the graph to the ancestors of the query variables.
        self.order = list(filter((query.causes - hidden).__contains__, graph.order))
        # Order the outcome as late as possible, so that the fewest terms are conditioned on it.
        self.order.sort(key=graph.descendants([query.outcome]).__contains__)
        hidden_graph = Graph(graph.variables, [arc for arc in graph.arcs if arc[0] in hidden])
        self.parents: dict[str, set[str]] = {}
        self.confounded = {name: set[str]() for name in query.sort_variables(hidden)}
        for name in self.order:
            ancestors = hidden_graph.ancestors([name])
            self.parents[name] = set().union(*map(graph.parents, ancestors)) - hidden
            for cause in ancestors - {name}:
                self.confounded[cause].add(name)

    def reduce_districts(self, outcomes: Set[str], treatments: Set[str]) -> list[Reduction] | Hedge:
        """Run the graphical steps of ID, and return one reduction per district D_i."""
        variables, reductions = set(self.order), []
        # Line 3: only D = An(Y) in G ∖ X remains; all other variables count as treatments.
        pending_nodes = self.find_ancestors(outcomes, variables - treatments)
        while pending_nodes:
            # Line 4: factorize over the districts of D.
            target = self.find_district(self.sort_variables(pending_nodes)[0], pending_nodes)
            pending_nodes -= target
            reduction: Reduction = []
            ancestors = variables
            # Line 6: stop when `target` is a district of the current graph.
            while not reduction or ancestors != target:
                # Line 7: recurse into the district that contains `target`, then apply line 2.
                district = self.find_district(min(target), ancestors)
                ancestors = self.find_ancestors(target, district)
                # Line 5: the current graph is a single district, so fail with a hedge.
                if target != ancestors == district:
                    return self.build_hedge(target, district)
                reduction.append((self.sort_variables(district), self.sort_variables(ancestors)))
            reductions.append(reduction)
        return reductions

    def build_hedge(self, inner_set: Set[str], outer_set: Set[str]) -> Hedge:
        causes = [(u, self.sort_variables(v & outer_set)) for u, v in self.confounded.items()]
        common_causes = tuple((cause, names) for cause, names in causes if len(names) > 1)
        return Hedge(self.sort_variables(inner_set), self.sort_variables(outer_set), common_causes)

    def build_estimand(
        self, reductions: list[Reduction], outcomes: Set[str], treatments: Set[str]
    ) -> Estimand:
        # Line 4, and line 1 if no treatment remains: Σ_{D∖Y} Π_i Q[D_i].
        ancestors = {name for reduction in reductions for name in reduction[-1][1]}
        product = build_product(map(self.build_c_factor, reductions))
        estimand = build_sum(self.sort_variables(ancestors - outcomes), product)
        # The value is constant in the treatments W that line 3 added, so average over them.
        w = self.sort_variables(expressions.get_free_variables(estimand) - outcomes - treatments)
        return build_sum(w, build_product([Probability(w), estimand])) if w else estimand

    def build_c_factor(self, reduction: Reduction) -> Estimand:
        """Return Q[D_i], where D_i is the last set of `reduction`."""
        (district, ancestors), *steps = reduction
        # Lines 6 and 7: Q[district] = Π P(v | predecessors). Line 2 sums out non-ancestors.
        product = build_product(map(self.build_conditional, district))
        factor = build_sum([name for name in district if name not in ancestors], product)
        for district, next_ancestors in steps:
            if sum(1 for _ in expressions.iter_terms(factor)) * len(district) > MAX_FORMULA_TERMS:
                raise TooLargeError(
                    "The effect is identifiable, but its formula would exceed the limit of "
                    f"{MAX_FORMULA_TERMS:,} terms. Use a smaller graph."
                )
            # The same lines, with the conditionals taken from Q[ancestors] instead of P.
            conditionals = []
            for index in (index for index, name in enumerate(ancestors) if name in district):
                term = build_sum(ancestors[index + 1 :], factor)
                term = build_ratio(term, build_sum(ancestors[index:], factor)) if index else term
                conditionals.append(term)
            ancestors, product = next_ancestors, build_product(conditionals)
            factor = build_sum([name for name in district if name not in ancestors], product)
        return factor

    def build_conditional(self, name: str) -> Probability:
        """Return P(`name` | predecessors), conditioned only on its Markov blanket among them."""
        district = self.find_district(name, set(self.order[: self.order.index(name) + 1]))
        blanket = district.union(*(self.parents[member] for member in district))
        return Probability((name,), self.sort_variables(blanket - {name}))

    def find_ancestors(self, names: Set[str], subgraph: Set[str]) -> set[str]:
        ancestors = set(names)
        for name in reversed(self.order):
            if name in ancestors:
                ancestors |= self.parents[name] & subgraph
        return ancestors

    def find_district(self, name: str, subgraph: Set[str]) -> set[str]:
        district, previous_size = {name}, 0
        while previous_size < len(district):
            previous_size = len(district)
            for names in self.confounded.values():
                if not names.isdisjoint(district):
                    district |= names & subgraph
        return district

    def sort_variables(self, names: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name in self.order if name in names)
