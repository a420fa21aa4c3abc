"""Validation and coercion of the names, choices and objects that callers pass."""

from collections.abc import Collection, Iterable, Mapping
from types import UnionType
from typing import get_args

from bnapp.model.errors import InputError, build_name_error
from bnapp.model.graph import Arc, Graph
from bnapp.model.network import Network

type Names = str | Iterable[str]
type GraphLike = Iterable[Arc] | Graph | Network


def check_type(value: object, parameter: str, expected_type: type | UnionType) -> None:
    """Raise `InputError` unless `value` is an instance. The message names a union's first type."""
    if not isinstance(value, expected_type):
        type_name = (get_args(expected_type) or (expected_type,))[0].__name__
        raise InputError(f"`{parameter}` must be of type {type_name}, not {type(value).__name__}.")


def check_choice(value: object, label: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise build_name_error(label, value, map(str, choices))


def check_states(network: Network, states: Mapping[str, str], parameter: str) -> None:
    """Raise `InputError` unless `states` maps at least one variable to one of its states."""
    if not isinstance(states, Mapping) or not states:
        example = {"Rain": "true"}
        raise InputError(f"`{parameter}` maps a variable to a state, as {example}, not {states!r}.")
    for name, state in states.items():
        network.get_variable(name).index(state)


def to_tuple(value: object) -> tuple:
    """Convert an iterable to a tuple. A string, a mapping or a scalar becomes a single item."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return tuple(value)
    return (value,)


def to_names(value: Names) -> tuple[str, ...]:
    """Convert one name, or an iterable of names, to a tuple of strings."""
    names = tuple(value) if isinstance(value, Mapping) else to_tuple(value)
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"A name must be text, not {name!r}.")
    return tuple(map(str, names))


def to_graph(arcs: GraphLike, variables: Iterable[str] = (), *, strict: bool = False) -> Graph:
    """Convert arcs, a graph or a network to a graph, and append any absent `variables`.

    With `strict`, the graph has exactly `variables`, in that order, and an arc that names any
    other variable raises `UnknownNameError`.
    """
    if isinstance(arcs, Graph | Network):
        if not variables and not strict:
            return arcs if isinstance(arcs, Graph) else arcs.graph
        names, arc_tuples = arcs.variables, arcs.arcs
    else:
        arc_tuples = tuple(map(to_tuple, to_tuple(arcs)))
        for arc in arc_tuples:
            if len(arc) != 2:
                raise InputError(
                    f"`arcs` must be a list of pairs (from, to), and includes {arc!r}."
                )
        names = to_names([name for arc in arc_tuples for name in arc])
        arc_tuples = tuple(zip(names[::2], names[1::2], strict=True))
    return Graph(variables if strict else dict.fromkeys([*names, *variables]), arc_tuples)
