"""The immutable project: the state that all pages share and that a project file stores."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from bnapp.model.errors import InputError
from bnapp.model.immutable import FrozenDict, freeze_value

if TYPE_CHECKING:
    from bnapp.model.dataset import Dataset
    from bnapp.model.evidence import Do, Given
    from bnapp.model.graph import Graph
    from bnapp.model.network import Network

MAX_DEPTH = 50


@dataclass(frozen=True, eq=False)
class Project:
    """A network with its data, evidence, layout, settings and report.

    A project is deeply immutable: it stores read-only copies of the dictionaries and lists that
    it is given. Use `dataclasses.replace` to derive a modified project.

    Parameters
    ----------
    name
        The title.
    network
        The Bayesian network, if there is one.
    data
        The dataset, if there is one.
    source
        The origin of the data or the network, with any attribution to display beside it.
    learned
        Whether a structure search chose the arcs, so that their directions are only assumptions.
    given
        The evidence: for each observed variable, a state, a number or a likelihood for each state.
    do
        The interventions: for each variable, the state or number that it is set to.
    layout
        The `(x, y)` position, in pixels with y downward, of each explicitly positioned node.
    causal_graph
        The assumed causal graph, if it differs from the network's arcs.
    hidden
        The unmeasured variables of `graph`.
    settings
        The pages' settings, as JSON values.
    example
        The name of the built-in example, as long as its network, data and graph are unmodified.
    report
        The results that were added to the report, as JSON values.

    Attributes
    ----------
    graph
        `causal_graph` if it is set, else the network's graph, else None.

    Raises
    ------
    InputError
        If a value is nested more than 50 levels deep.
    """

    name: str
    network: Network | None = None
    data: Dataset | None = None
    source: str = ""
    learned: bool = False
    given: Given = field(default_factory=dict)
    do: Do = field(default_factory=dict)
    layout: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    causal_graph: Graph | None = None
    hidden: tuple[str, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    example: str = ""
    report: tuple[Mapping[str, object], ...] = ()

    def __post_init__(self) -> None:
        for name in ("given", "do", "layout", "hidden", "settings", "report"):
            object.__setattr__(self, name, _copy_frozen(name, getattr(self, name)))

    @property
    def graph(self) -> Graph | None:
        """The assumed causal graph, which defaults to the network's graph."""
        return self.causal_graph or (self.network.graph if self.network else None)


class _FrozenList(list[Any]):
    """A `list` that rejects writes. Unlike a tuple, it equals the JSON array that it copies."""

    def _reject_write(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This list is immutable. Modify a copy, as in `list(items)`.")

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject_write
    append = clear = extend = insert = pop = remove = reverse = sort = _reject_write

    def __reduce__(self) -> tuple[type, tuple[list[Any]]]:
        return type(self), (list(self),)


def _copy_frozen(name: str, value: Any, depth: int = 0) -> Any:
    """Return a deep, read-only copy of `value`, which is part of the field `name`."""
    if depth > MAX_DEPTH:
        raise InputError(f"The project's {name!r} is nested more than {MAX_DEPTH} deep.")
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        items = [_copy_frozen(name, item, depth + 1) for item in value]
        return _FrozenList(items) if isinstance(value, list) else tuple(items)
    if isinstance(value, Mapping):
        return FrozenDict({key: _copy_frozen(name, value[key], depth + 1) for key in value})
    return frozenset(value) if isinstance(value, set) else freeze_value(copy(value))
