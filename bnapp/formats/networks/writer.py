"""The code that all network writers share: name substitution and array serialization."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import orjson

from bnapp.formats.networks.renaming import Renaming, Sanitizer, encode_renamings, sanitize_names
from bnapp.formats.syntax import Positions
from bnapp.model.arrays import Floats
from bnapp.model.errors import TooLargeError
from bnapp.model.limits import MAX_COMPILED_CELLS
from bnapp.model.network import Network


class ExportNode(NamedTuple):
    """A variable whose `states` and `parents` have the names that the file uses."""

    original_name: str
    states: tuple[str, ...]
    parents: list[str]
    table: Floats
    position: tuple[int, int] | None

    def format_cells(self) -> str:
        """Return the whole table as space-separated numbers."""
        return format_array(self.table.ravel())[1:-1].replace(",", " ")


class NetworkWriter(NamedTuple):
    format_network: Callable[[Mapping[str, ExportNode]], str]
    sanitize_variable: Sanitizer
    sanitize_state: Sanitizer
    comment_format: str
    variable_key: Callable[[str], str] = str
    """Two variable names collide if their keys are equal."""

    def __call__(self, network: Network, layout: Positions) -> tuple[bytes, tuple[Renaming, ...]]:
        check_tables_compile(network)
        substitutes = sanitize_names(network.variables, self.sanitize_variable, self.variable_key)
        new_names = dict(zip(network.variables, substitutes, strict=True))
        sanitize_states = cache(lambda labels: sanitize_names(labels, self.sanitize_state))
        states, parents, tables = network.to_dicts()
        nodes, renamings = {}, []
        for name, new_name in new_names.items():
            if new_name != name:
                renamings.append(Renaming(name, None, new_name))
            if (new_states := sanitize_states(states[name])) != states[name]:
                state_pairs = zip(states[name], new_states, strict=True)
                renamings += [Renaming(name, *pair) for pair in state_pairs if pair[0] != pair[1]]
            position = (round(layout[name][0]), round(layout[name][1])) if name in layout else None
            new_parents = [new_names[parent] for parent in parents[name]]
            nodes[new_name] = ExportNode(name, new_states, new_parents, tables[name], position)
        comment = self.comment_format.format(encode_renamings(renamings)) if renamings else ""
        return (self.format_network(nodes) + comment).encode(), tuple(renamings)


def check_tables_compile(network: Network) -> None:
    """Reject a regression that has no table, since other programs read only tables."""
    for name in network.regressions:
        if not network.can_compile(name):
            raise TooLargeError(
                f"Other programs need a table for {name!r}, and its regression on "
                f"{len(network.parents(name))} parents would make one of over "
                f"{MAX_COMPILED_CELLS:,} cells. Save a bnapp project (.bnapp.json), export only "
                f"the graph, or give {name!r} fewer parents, as learning without a target does."
            )


def format_array(values: Floats) -> str:
    """Return nested JSON lists with the shortest round-trip digits, much faster than `repr`."""
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY).decode()
