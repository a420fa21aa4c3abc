"""bnlearn's model strings: `[A][B|A][C|A:B]`."""

import re

from bnapp.formats.graphs.graph_builder import GraphFile
from bnapp.formats.syntax import format_excerpt
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.model.graph import Graph

_FAMILY = re.compile(r"\[([^\[\]|]*+)(?:\|([^\[\]|]*+))?\]")
_NAME = re.compile(r"(?!\s)[^\[\]|:]+(?<!\s)")


def parse_graph(text: str) -> GraphFile:
    if remainder := _FAMILY.sub("", text).strip():
        excerpt = format_excerpt(remainder)
        raise InputError(f"The model string is invalid at {excerpt}. Write it as [A][B|A][C|A:B].")
    families = [(name.strip(), parents) for name, parents in _FAMILY.findall(text)]
    arcs = [(p.strip(), name) for name, parents in families if parents for p in parents.split(":")]
    return GraphFile(Graph([name for name, _ in families], arcs))


def format_graph(file: GraphFile) -> str:
    graph = file.graph
    if invalid_names := [repr(name) for name in graph.variables if not _NAME.fullmatch(name)]:
        raise InputError(
            f"A model string cannot contain {format_list(invalid_names)}: its names have no "
            "[, ], | or : and no space at either end. DOT and dagitty text support any name."
        )
    families = ([name, ":".join(graph.parents(name))] for name in graph.variables)
    return "".join(f"[{'|'.join(filter(None, family))}]" for family in families)
