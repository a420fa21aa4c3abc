"""The paths from treatment to outcome, classified as causal or not, and as open or blocked."""

from dataclasses import dataclass
from itertools import islice, pairwise

from bnapp.causal import messages, notation
from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.query import CausalQuery
from bnapp.causal.separation import Nodes, Path, find_colliders
from bnapp.model.arguments import Names, check_type, to_names

MAX_PATHS = 40


@dataclass(frozen=True)
class PathList:
    query: CausalQuery
    found: tuple[Path, ...]
    held: tuple[str, ...]
    complete: bool

    @property
    def table(self) -> DataFrame:
        rows = [_build_row(self.query, path, self.held) for path in self.found]
        return build_frame(rows, ["path", "kind", "as seen", "after adjusting"])


def list_paths(query: CausalQuery, adjust: Names = ()) -> PathList:
    """List the shortest paths from the treatments to the outcome, and what blocks each.

    Parameters
    ----------
    query
        The `query` attribute of a result of `identify`.
    adjust
        The variables to condition on, in addition to the subgroup's.

    Returns
    -------
    PathList
        `found`, at most 40 paths, shortest first; `complete`, False if there are more; `held`, all
        conditioning variables; `query`; and `table`, with the columns path, kind, "as seen" and
        "after adjusting".

    Raises
    ------
    InputError
        If `query` has another type.
    UnknownNameError
        If a variable of `adjust` is not in the graph.
    """
    import networkx as nx

    check_type(query, "query", CausalQuery)
    conditioning_set = (*map(query.graph.check_variable, to_names(adjust)), *query.given)
    paths: list[Path] = []
    for treatment in query.treatments:
        skeleton = nx.Graph(query.graph.to_networkx())
        skeleton.remove_nodes_from(set(query.treatments) - {treatment})
        if nx.has_path(skeleton, treatment, query.outcome):
            simple_paths = nx.shortest_simple_paths(skeleton, treatment, query.outcome)
            paths += map(tuple, islice(simple_paths, MAX_PATHS + 1))
    shortest_paths = tuple(sorted(paths, key=len)[:MAX_PATHS])
    return PathList(query, shortest_paths, conditioning_set, len(paths) <= MAX_PATHS)


def _build_row(query: CausalQuery, path: Path, conditioning_set: Nodes) -> list[str]:
    """Return the path's text, its kind, and its status before and after adjustment."""
    graph, colliders = query.graph, find_colliders(query.graph, path)
    is_forward = [tail in graph.parents(head) for tail, head in pairwise(path)]
    kind = "causal" if all(is_forward) else "not causal" if is_forward[0] else "back door"
    row = [notation.format_path(graph, path), kind]
    for given in (query.given, conditioning_set):
        blockers = [name for name in path[1:-1] if name in given and name not in colliders]
        closed_colliders = [name for name in colliders if name not in graph.ancestors(given)]
        row.append(messages.describe_path_status(blockers, closed_colliders))
    return row
