"""The builder that the graph readers share, and the value that they return."""

from dataclasses import dataclass, field
from itertools import count, product

from bnapp.formats.syntax import Position, Positions, parse_position
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.graph import Arc, Graph
from bnapp.model.immutable import FrozenDict

MAX_ARCS = 100_000

_ROLE_ATTRIBUTES = {
    "latent": {"latent", "unobserved", "l", "u"},
    "exposure": {"exposure", "source", "e"},
    "outcome": {"outcome", "target", "o"},
}


@dataclass(frozen=True)
class GraphFile:
    """A graph with the annotations that its text can carry.

    Attributes
    ----------
    graph
        The variables and arcs.
    hidden
        The unmeasured variables, including a generated common cause for each `a <-> b`.
    layout
        The `(x, y)` position of each positioned variable, in pixels with y downward.
    exposure, outcome
        The first variable that the text marks with this role, or None.
    """

    graph: Graph
    hidden: tuple[str, ...] = ()
    layout: Positions = field(default_factory=FrozenDict)
    exposure: str | None = None
    outcome: str | None = None

    def get_roles(self, name: str) -> list[str]:
        flags = name in self.hidden, name == self.exposure, name == self.outcome
        return [role for role, has_role in zip(_ROLE_ATTRIBUTES, flags, strict=True) if has_role]


class GraphBuilder:
    """`x_scale` and `y_scale` convert the format's coordinates to pixels with y downward."""

    def __init__(self, x_scale: int, y_scale: int) -> None:
        self.x_scale, self.y_scale = x_scale, y_scale
        self._roles: dict[str, set[str]] = {}
        self._layout: dict[str, Position] = {}
        self._edges: list[tuple[str, str, str]] = []

    def add_nodes(self, names: list[str]) -> list[str]:
        self._roles |= {name: set() for name in names if name not in self._roles}
        return names

    def set_attributes(self, names: list[str], attributes: dict[str, str], position: str) -> None:
        # Only a true value sets a role, since Graphviz's own `target` names a browser window.
        true_values = "", "1", "true", "yes"
        flags = {key.lower() for key, value in attributes.items() if value.lower() in true_values}
        roles = {role for role, keys in _ROLE_ATTRIBUTES.items() if flags & keys}
        for name in names:
            self._roles[name] |= roles
        if point := parse_position(position):
            self._layout |= dict.fromkeys(names, (point[0] * self.x_scale, point[1] * self.y_scale))

    def add_edges(self, left: list[str], operator: str, right: list[str]) -> None:
        """Connect each of `left` to each of `right`. `operator` must be `->`, `<-` or `<->`."""
        if (arc_count := len(self._edges) + len(left) * len(right)) > MAX_ARCS:
            raise TooLargeError(f"The graph reaches {arc_count:,} arcs; the limit is {MAX_ARCS:,}.")
        for left_node, right_node in product(left, right):
            if operator not in ("->", "<-", "<->"):
                problem = f"The edge between {left_node!r} and {right_node!r} is undirected."
                raise InputError(f"{problem} Make it an arrow, from cause to effect.")
            self._edges.append((left_node, operator, right_node))

    def build_graph(self) -> GraphFile:
        if not self._roles:
            raise InputError("The graph has no variables. Add an arc, such as a -> b.")
        arcs: list[Arc] = []
        confounded_pairs = set()
        for left, operator, right in self._edges:
            if operator != "<->":
                arcs.append((left, right) if operator == "->" else (right, left))
            elif (pair := frozenset((left, right))) not in confounded_pairs:
                confounded_pairs.add(pair)
                names = (f"U{index if index > 1 else ''}({left}, {right})" for index in count(1))
                cause = next(name for name in names if name not in self._roles)
                self._roles[cause] = {"latent"}
                arcs += [(cause, left), (cause, right)]
        hidden_names = tuple(name for name, roles in self._roles.items() if "latent" in roles)
        role_names = {role: name for name, roles in reversed(self._roles.items()) for role in roles}
        graph, layout = Graph(self._roles, arcs), FrozenDict(self._layout)
        exposure, outcome = role_names.get("exposure"), role_names.get("outcome")
        return GraphFile(graph, hidden_names, layout, exposure, outcome)
