"""An immutable directed acyclic graph over named variables."""

import graphlib
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bnapp.model.errors import CycleError, InputError, TooLargeError, build_name_error
from bnapp.model.limits import MAX_VARIABLES
from bnapp.model.variable import check_distinct

if TYPE_CHECKING:
    import networkx as nx

type Arc = tuple[str, str]


@dataclass(frozen=True, init=False, repr=False)
class Graph:
    """An immutable directed acyclic graph. `name in graph` tests for a variable.

    Parameters
    ----------
    variables
        Distinct, non-empty names. Their order is preserved.
    arcs
        Pairs (from, to). Each variable's parents are in the order of these pairs.

    Attributes
    ----------
    variables
        The variable names.
    arcs
        The pairs (from, to), grouped by child in the order of `variables`.
    order
        The variables in topological order: every parent precedes its children.

    Raises
    ------
    CycleError
        If the arcs form a directed cycle.
    UnknownNameError
        If an arc names a variable that is not in `variables`.
    TooLargeError
        If there are more than 20,000 variables.
    InputError
        If a name is empty, repeated or not a string, or an arc is not a pair.
    """

    variables: tuple[str, ...]
    _parents: Mapping[str, tuple[str, ...]]

    def __init__(self, variables: Iterable[str], arcs: Iterable[Arc] = ()) -> None:
        names = tuple(variables)
        if (name_count := len(names)) > MAX_VARIABLES:
            raise TooLargeError(f"{name_count:,} variables exceed the limit of {MAX_VARIABLES:,}.")
        for name in names:
            if not isinstance(name, str) or not name:
                raise InputError(f"A name in `variables` must be non-empty text, not {name!r}.")
        check_distinct("variable", names)
        parent_sets: dict[str, dict[str, None]] = {name: {} for name in names}
        for arc in arcs:
            if isinstance(arc, str) or len(arc) != 2:
                raise InputError(f"An arc in `arcs` must be a pair (from, to), not {arc!r}.")
            for endpoint in arc:
                if endpoint not in parent_sets:
                    raise build_name_error("variable", endpoint, names)
            parent_sets[arc[1]][arc[0]] = None
        parents = {name: tuple(parent_sets[name]) for name in names}
        vars(self).update(variables=names, _parents=parents)
        self.order  # noqa: B018  Raises on a cycle.

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The variables in topological order."""
        try:
            return tuple(graphlib.TopologicalSorter(self._parents).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1]
            message = f"These arcs form a cycle: {' → '.join(cycle)}."
            raise CycleError(f"{message} Remove or reverse one of them.", cycle) from None

    def remove_arcs(self, into: Container[str] = (), out_of: Container[str] = ()) -> Graph:
        """Return a copy without the arcs whose head is in `into` or whose tail is in `out_of`."""
        parents = {
            name: () if name in into else tuple(tail for tail in tails if tail not in out_of)
            for name, tails in self._parents.items()
        }
        graph = object.__new__(Graph)  # A subgraph is acyclic, so validation is skipped.
        vars(graph).update(variables=self.variables, _parents=parents)
        return graph

    @classmethod
    def from_arcs(cls, arcs: Iterable[Arc], variables: Iterable[str] = ()) -> Graph:
        """Build a graph whose variables are inferred from its arcs.

        Parameters
        ----------
        arcs
            Pairs (from, to).
        variables
            Variables to put first, with or without arcs.

        Returns
        -------
        Graph
            A graph on `variables`, followed by the other endpoints of `arcs`.

        Raises
        ------
        CycleError
            If the arcs form a directed cycle.
        """
        arcs = list(arcs)
        return cls(dict.fromkeys([*variables, *(name for arc in arcs for name in arc)]), arcs)

    @cached_property
    def arcs(self) -> tuple[Arc, ...]:
        """The pairs (from, to), grouped by child in the order of `variables`."""
        return tuple((parent, name) for name in self.variables for parent in self._parents[name])

    @cached_property
    def _children(self) -> Mapping[str, list[str]]:
        children: dict[str, list[str]] = {name: [] for name in self.variables}
        for parent, child in self.arcs:
            children[parent].append(child)
        return children

    def check_variable(self, name: str) -> str:
        """Validate a variable name.

        Parameters
        ----------
        name
            A variable of the graph.

        Returns
        -------
        str
            `name`, unchanged.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the graph.
        """
        if not (isinstance(name, str) and name in self._parents):
            raise build_name_error("variable", name, self.variables)
        return name

    def parents(self, name: str) -> tuple[str, ...]:
        """Return the parents of a variable.

        Parameters
        ----------
        name
            A variable of the graph.

        Returns
        -------
        tuple of str
            The parents, in the order of `arcs`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the graph.
        """
        return self._parents[self.check_variable(name)]

    def children(self, name: str) -> tuple[str, ...]:
        """Return the children of a variable.

        Parameters
        ----------
        name
            A variable of the graph.

        Returns
        -------
        tuple of str
            The children, in the order of `variables`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the graph.
        """
        return tuple(self._children[self.check_variable(name)])

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """Return the ancestral set of some variables.

        Parameters
        ----------
        names
            Variables of the graph.

        Returns
        -------
        set of str
            `names` and every variable with a directed path to one of them.

        Raises
        ------
        UnknownNameError
            If a name is not a variable of the graph.
        """
        return _find_reachable(names, self.parents)

    def descendants(self, names: Iterable[str]) -> set[str]:
        """Return some variables and their descendants.

        Parameters
        ----------
        names
            Variables of the graph.

        Returns
        -------
        set of str
            `names` and every variable with a directed path from one of them.

        Raises
        ------
        UnknownNameError
            If a name is not a variable of the graph.
        """
        return _find_reachable(names, self.children)

    def to_networkx(self) -> nx.DiGraph[str]:
        """Convert the graph to networkx.

        Returns
        -------
        networkx.DiGraph
            A new graph with the same variables and arcs.
        """
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.variables)
        graph.add_edges_from(self.arcs)
        return graph

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._parents

    def __hash__(self) -> int:
        return hash((self.variables, self.arcs))

    def __repr__(self) -> str:
        return f"Graph({list(self.variables)}, {list(self.arcs)})"


def _find_reachable(names: Iterable[str], get_adjacent: Callable[[str], Iterable[str]]) -> set[str]:
    visited_names = set(names)
    stack = list(visited_names)
    while stack:
        new_names = [name for name in get_adjacent(stack.pop()) if name not in visited_names]
        visited_names.update(new_names)
        stack += new_names
    return visited_names
