"""Open paths and separating sets (Pearl's d-separation).

Given Z, a path is open if each collider on it (a → c ← b) is in Z or an ancestor of Z, and no other
interior variable is in Z. Variables with no open path between them are independent given Z.

networkx does not return the open path, which the messages cite, or the separator nearest to one
side, which is the efficient adjustment set.
"""

from collections import deque
from collections.abc import Collection, Set

from bnapp.model.graph import Graph

type Nodes = Collection[str]
type Path = tuple[str, ...]


def find_open_path(graph: Graph, sources: Nodes, targets: Nodes, given: Nodes = ()) -> Path | None:
    """Return a shortest path from `sources` to `targets` that is open conditional on `given`."""
    open_colliders = graph.ancestors(given)
    # A search state is a variable, and whether the path entered it from a parent.
    paths: dict[tuple[str, bool], Path] = {(name, False): (name,) for name in sources}
    queue = deque(paths)
    while queue:
        name, is_from_parent = state = queue.popleft()
        if name in targets:
            return paths[state]
        successors = [] if name in given else [(child, True) for child in graph.children(name)]
        if name in open_colliders if is_from_parent else name not in given:
            successors += [(parent, False) for parent in graph.parents(name)]
        for successor in successors:
            if successor not in paths:
                paths[successor] = (*paths[state], successor[0])
                queue.append(successor)
    return None


def find_nearest_separator(
    graph: Graph, sources: Nodes, targets: Nodes, candidates: Set[str], given: Nodes = ()
) -> set[str] | None:
    """Return the `candidates` nearest to `sources` that d-separate `targets`, with `given`.

    Search the moral graph of the ancestors, and stop at each candidate. Return None if no subset
    of `candidates` is a separator.
    """
    visited_nodes, stack, separator = {*sources, *given}, list(sources), set()
    ancestors = graph.ancestors([*visited_nodes, *targets])
    while stack:
        name = stack.pop()
        heads = [name, *(child for child in graph.children(name) if child in ancestors)]
        neighbours = set(heads).union(*map(graph.parents, heads)) - visited_nodes
        if not neighbours.isdisjoint(targets):
            return None
        visited_nodes |= neighbours
        separator |= neighbours & candidates
        stack += neighbours - candidates
    return separator


def find_minimal_separator(
    graph: Graph, sources: Nodes, targets: Nodes, candidates: Set[str], given: Nodes = ()
) -> set[str] | None:
    """Return the minimal subset of `find_nearest_separator`, by a second search from `targets`."""
    separator = find_nearest_separator(graph, sources, targets, candidates, given)
    return separator and find_nearest_separator(graph, targets, sources, separator, given)


def find_colliders(graph: Graph, path: Path) -> list[str]:
    triples = zip(path, path[1:], path[2:], strict=False)
    return [name for left, name, right in triples if {left, right} <= set(graph.parents(name))]
