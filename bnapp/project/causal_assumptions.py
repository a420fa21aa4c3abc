"""A project's causal graph, and the matching of a graph's names to data columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from bnapp.causal.separation import find_open_path
from bnapp.causal.source import Outcome, Source, has_unbinned_values, list_states, parse_states
from bnapp.formats.graphs.graph_builder import GraphFile
from bnapp.model.formatting import get_default_target_state
from bnapp.model.graph import Arc, Graph
from bnapp.project.project import Project

_MAX_SEARCHED_ARCS = 50


@dataclass(frozen=True)
class CausalAssumptions:
    graph: Graph
    hidden: tuple[str, ...]
    """The variables that are marked as hidden, or absent from `source`."""
    source: Source | None
    """The project's data, or its network if it has no data."""

    @classmethod
    def from_project(cls, project: Project) -> Self:
        source = project.network if project.data is None else project.data
        graph = project.graph or Graph(() if source is None else source.variables)
        columns = set((graph if source is None else source).variables) - set(project.hidden)
        return cls(graph, tuple(name for name in graph.variables if name not in columns), source)

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.source is None else self.source.variables

    @property
    def measured(self) -> list[str]:
        hidden_names = set(self.hidden)
        return [name for name in self.graph.variables if name not in hidden_names]

    def list_outcomes(self, name: str) -> list[Outcome]:
        """Return the outcomes that `name` supports, with the default first."""
        if self.source is None:
            return [Outcome(name)]
        states = list_states(self.source, name)
        states = tuple(dict.fromkeys([get_default_target_state(states), *states]))
        has_numeric_states = len(states) > 2 and parse_states(self.source, name) is not None
        has_mean = has_numeric_states or has_unbinned_values(self.source, name)
        return [Outcome(name)] * has_mean + [Outcome(name, state) for state in states]

    def find_default_arc(self) -> Arc:
        """Return the default treatment and outcome: a confounded arc, if there is one."""
        ranks = {name: i for i, name in enumerate(self.graph.order) if name not in self.hidden}
        arcs = [(tail, head) for tail, head in self.graph.arcs if tail in ranks and head in ranks]
        arcs.sort(key=lambda arc: (-ranks[arc[1]], -ranks[arc[0]]))
        for tail, head in arcs[:_MAX_SEARCHED_ARCS]:
            if find_open_path(self.graph.remove_arcs(out_of=[tail]), [tail], [head]):
                return tail, head
        return arcs[0] if arcs else (self.measured[-2], self.measured[-1])


def match_column_names(graph_file: GraphFile, columns: Iterable[str]) -> GraphFile:
    """Rename variables to the `columns` that differ only in case, spaces, "_" or "-"."""
    graph, columns = graph_file.graph, list(columns)
    unmatched_columns = {_normalise_name(name): name for name in columns if name not in graph}
    names = {
        name: name if name in columns else unmatched_columns.pop(_normalise_name(name), name)
        for name in graph.variables
    }
    graph = Graph(names.values(), [(names[tail], names[head]) for tail, head in graph.arcs])
    hidden_names = tuple(names[name] for name in graph_file.hidden)
    layout = {names[name]: point for name, point in graph_file.layout.items() if name in names}
    exposure, outcome = names.get(graph_file.exposure or ""), names.get(graph_file.outcome or "")
    return GraphFile(graph, hidden_names, layout, exposure, outcome)


def _normalise_name(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())
