"""Markov equivalence classes.

DAGs with the same skeleton and the same v-structures (a → c ← b, with a and b not adjacent) fit any
data equally well. An arc is compelled if all of them have it: the arcs of the v-structures, and
those that Meek's four rules imply. The CPDAG directs the compelled arcs, and no others.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice

from bnapp.model.arguments import to_graph
from bnapp.model.checks import check_integer
from bnapp.model.graph import Arc, Graph
from bnapp.model.network import Network


@dataclass(frozen=True)
class PDAG[Node]:
    """A partially directed acyclic graph. An undirected edge keeps its source graph's order."""

    directed: tuple[tuple[Node, Node], ...]
    undirected: tuple[tuple[Node, Node], ...]


def cpdag(graph: Graph | Network, known: Iterable[Arc] = ()) -> PDAG[str]:
    """Compute the completed partially directed graph (CPDAG) of a graph's equivalence class.

    Parameters
    ----------
    graph
        A `Graph` or a `Network`.
    known
        Arcs of `graph` whose direction is background knowledge. The class is restricted to the
        graphs that have them.

    Returns
    -------
    A `PDAG`. `directed` holds the arcs that every graph of the class has, and `undirected` the
    other arcs of `graph`.

    Raises
    ------
    InputError
        If `graph` cannot be converted to a graph.
    """
    graph = to_graph(graph)
    arcs, compelled_arcs = set(graph.arcs), set(graph.arcs).intersection(known)
    for child in graph.variables:
        for parent_pair in combinations(graph.parents(child), 2):
            if parent_pair not in arcs and parent_pair[::-1] not in arcs:
                compelled_arcs |= {(parent, child) for parent in parent_pair}
    edges = tuple(arc for arc in graph.arcs if arc not in compelled_arcs)
    return _apply_meek_rules(PDAG(tuple(a for a in graph.arcs if a in compelled_arcs), edges))


def hamming_distance(first: Graph | Network, second: Graph | Network) -> int:
    """Compute the structural Hamming distance between the CPDAGs of two graphs.

    Parameters
    ----------
    first
        A `Graph` or a `Network`.
    second
        The `Graph` or `Network` to compare it with.

    Returns
    -------
    The number of variable pairs whose edge is absent from one CPDAG or oriented differently. It is
    0 for Markov equivalent graphs.

    Raises
    ------
    InputError
        If `first` or `second` cannot be converted to a graph.
    """
    first_arcs, second_arcs = (
        {*pdag.directed, *pdag.undirected, *(edge[::-1] for edge in pdag.undirected)}
        for pdag in (cpdag(first), cpdag(second))
    )
    return len(set(map(frozenset, first_arcs ^ second_arcs)))


def equivalent_graphs(
    graph: Graph | Network, limit: int = 200, known: Iterable[Arc] = ()
) -> list[Graph]:
    """List the graphs that are Markov equivalent to a graph.

    Parameters
    ----------
    graph
        A `Graph` or a `Network`.
    limit
        The maximum number of graphs to return.
    known
        Arcs of `graph` that every result must have.

    Returns
    -------
    A list of `Graph` objects, which starts with `graph` itself.

    Raises
    ------
    InputError
        If `graph` cannot be converted to a graph, or `limit` is negative.
    """
    check_integer(limit, "The maximum number of graphs (`limit`)", 0)
    graph = to_graph(graph)
    return [
        Graph(graph.variables, [arc if arc in arcs else arc[::-1] for arc in graph.arcs])
        for arcs in map(set, islice(iter_extensions(cpdag(graph, known)), limit))
    ]


def iter_extensions[Node](pdag: PDAG[Node]) -> Iterator[tuple[tuple[Node, Node], ...]]:
    """Yield each orientation with no new v-structure or cycle, trying an edge's own order first."""
    stack = [pdag]
    while stack:
        pdag = _apply_meek_rules(stack.pop())
        if not pdag.undirected:
            yield pdag.directed
            continue
        edge, remaining_edges = pdag.undirected[0], pdag.undirected[1:]
        stack += [PDAG((*pdag.directed, arc), remaining_edges) for arc in (edge[::-1], edge)]


def _apply_meek_rules[Node](pdag: PDAG[Node]) -> PDAG[Node]:
    parents, neighbours = defaultdict[Node, set[Node]](set), defaultdict[Node, set[Node]](set)
    for tail, head in (*pdag.directed, *pdag.undirected):
        neighbours[tail].add(head)
        neighbours[head].add(tail)
    for tail, head in pdag.directed:
        parents[head].add(tail)

    def is_compelled(tail: Node, head: Node) -> bool:
        """Test Meek's rules 1 to 4, in that order."""
        shared_nodes = parents[head] & neighbours[tail]
        return (
            bool(parents[tail] - neighbours[head])
            or any(tail in parents[node] for node in shared_nodes)
            or any(u not in neighbours[v] for u, v in combinations(shared_nodes - parents[tail], 2))
            or any((parents[node] & neighbours[tail]) - neighbours[head] for node in shared_nodes)
        )

    arcs, edges = list(pdag.directed), pdag.undirected
    while True:
        remaining_edges = []
        for edge in edges:
            if arc := next((arc for arc in (edge, edge[::-1]) if is_compelled(*arc)), None):
                parents[arc[1]].add(arc[0])
                arcs.append(arc)
            else:
                remaining_edges.append(edge)
        if len(remaining_edges) == len(edges):
            return PDAG(tuple(arcs), edges)
        edges = tuple(remaining_edges)
