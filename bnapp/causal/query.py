"""The graphical part of a causal query: P(outcome | do(treatments), given)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from bnapp.model.arguments import GraphLike, Names, to_graph, to_names
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.graph import Graph

MAX_ANCESTORS = 500


@dataclass(frozen=True)
class CausalQuery:
    graph: Graph
    treatments: tuple[str, ...]
    outcome: str
    given: tuple[str, ...] = ()
    hidden: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if not self.treatments:
            raise InputError("`treatment` is empty. Choose at least one treatment to intervene on.")
        for name in (*self.variables, *self.hidden):
            self.graph.check_variable(name)
        for name in self.variables:
            if self.variables.count(name) > 1:
                raise InputError(
                    f"{name!r} is used twice. A variable can be only one of a treatment "
                    "(`treatment`), the outcome (`outcome`) and part of the subgroup (`given`)."
                )
            if name in self.hidden:
                raise InputError(f"{name!r} is marked as `hidden`. Choose a measured variable.")
        if len(self.causes) > MAX_ANCESTORS:
            raise TooLargeError(
                f"The query involves {len(self.causes):,} variables, ancestors included, and the "
                f"limit is {MAX_ANCESTORS}. Use a smaller graph."
            )

    @classmethod
    def from_arcs(
        cls, arcs: GraphLike, treatment: Names, outcome: str, given: Names = (), hidden: Names = ()
    ) -> Self:
        graph, treatments = to_graph(arcs), to_names(treatment)
        return cls(graph, treatments, outcome, to_names(given), frozenset(to_names(hidden)))

    @property
    def variables(self) -> tuple[str, ...]:
        """The query variables: the treatments, the outcome and the conditioning variables."""
        return (*self.treatments, self.outcome, *self.given)

    @cached_property
    def causes(self) -> frozenset[str]:
        """The query variables and their ancestors."""
        return frozenset(self.graph.ancestors(self.variables))

    @cached_property
    def covariates(self) -> frozenset[str]:
        """The measured ancestors of the query variables, excluding those variables."""
        return self.causes.difference(self.hidden, self.variables)

    @cached_property
    def affected(self) -> frozenset[str]:
        """The treatments and their descendants."""
        return frozenset(self.graph.descendants(self.treatments))

    @property
    def post_treatment_conditions(self) -> list[str]:
        """The variables in `given` that descend from a treatment."""
        return [name for name in self.given if name in self.affected]

    @cached_property
    def on_causal_paths(self) -> frozenset[str]:
        """The variables after the treatment on each directed path to the outcome."""
        ancestors = self.graph.remove_arcs(out_of=self.treatments).ancestors([self.outcome])
        return (self.affected & ancestors).difference(self.treatments)

    @property
    def mediators(self) -> tuple[str, ...]:
        return self.sort_variables(self.on_causal_paths - {self.outcome})

    def sort_variables(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return `names` in the graph's order, so that no result depends on hash order."""
        return tuple(filter(set(names).__contains__, self.graph.variables))
