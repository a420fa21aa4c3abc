"""Graphviz's DOT language.

pydot writes it but does not read it: its parser takes seconds for a large graph, twice as long
with each level of subgraph, and is not thread-safe.
"""

import re
from typing import Any

from bnapp.formats.graphs.graph_builder import GraphBuilder, GraphFile
from bnapp.formats.graphs.parsing import check_depth, parse_tree
from bnapp.formats.syntax import QUOTED
from bnapp.model.errors import InputError

_GRAMMAR = r"""
start: graph+
graph: NAME+ group ";"*
group: "{" (chain | assignment | ";")* "}"
chain: (nodes | subgraph) (OPERATOR (nodes | subgraph))* attributes
subgraph: ("subgraph"i NAME?)? group
nodes: node ("," node)*
node: NAME (":" NAME)*
attributes: ("[" (attribute | "," | ";")* "]")*
attribute: NAME ["=" NAME]
assignment: NAME "=" NAME
OPERATOR: "->" | "--"
NAME: /[\w.]+/ | /(?<![\w.])-[\d.]+/ | /<(?:[^<>]++|<[^<>]*+>)*+>/ | QUOTED (/\s*\+\s*/ QUOTED)*
QUOTED: /"(?:[^"\\]++|\\.)*+"/s
%ignore /\s+|(#|\/\/)[^\n\r]*|\/\*.*?\*\//s
"""
_UNESCAPES = {"\\\\": "\\", '\\"': '"', "\\n": "\n", "\\r": "\r", "\\\n": "", "\\\r\n": ""}
_ESCAPES = str.maketrans({char: escape for escape, char in _UNESCAPES.items() if char})
_EDGE_KEYS = "dir", "style"
_DIRECTIONS = {"forward": "->", "back": "<-", "both": "<->"}


def parse_graph(text: str) -> GraphFile:
    if len(graphs := parse_tree(_GRAMMAR, text).children) != 1:
        raise InputError(f"The text has {len(graphs)} graphs. Keep one.")
    *header, group = graphs[0].children
    if "digraph" not in map(str.lower, header[:2]):
        raise InputError("The graph has edges with no direction. Use digraph, and -> for each arc.")
    _add_group(builder := GraphBuilder(x_scale=1, y_scale=-1), group, {}, 0)
    return builder.build_graph()


def _add_group(builder: GraphBuilder, tree: Any, defaults: dict[str, str], depth: int) -> list[str]:
    """Add the statements in a pair of braces to `builder`, and return the names in them."""
    check_depth(depth)
    names: list[str] = []
    for chain in (statement for statement in tree.children if statement.data == "chain"):
        *terms, attribute_list = chain.children
        items = (attribute.children for attribute in attribute_list.children)
        attributes = {_unquote_name(key): _unquote_name(value or "") for key, value in items}
        options = defaults | {key: attributes[key][:100] for key in _EDGE_KEYS if key in attributes}
        is_node_statement = len(terms) == 1 and terms[0].data == "nodes"
        keyword = terms[0].children[0].children[0].lower() if is_node_statement else ""
        if keyword in ("graph", "node", "edge"):
            defaults = options if keyword == "edge" else defaults
            continue
        operands = [
            _add_group(builder, term.children[-1], defaults, depth + 1)
            if term.data == "subgraph"
            else builder.add_nodes([_unquote_name(node.children[0]) for node in term.children])
            for term in terms[::2]
        ]
        if len(operands) == 1:
            builder.set_attributes(operands[0], attributes, attributes.get("pos", "").rstrip("!"))
        elif "invis" not in options.get("style", ""):  # Invisible edges only affect the layout.
            direction = _DIRECTIONS.get(options.get("dir", "forward"), "--")
            for left, operator, right in zip(operands, terms[1::2], operands[1:], strict=False):
                builder.add_edges(left, direction if operator == "->" else "--", right)
        names += [name for operand in operands for name in operand]
    return list(dict.fromkeys(names))


def _unquote_name(token: str) -> str:
    if token[:1] != '"':
        return str(token)
    text = "".join(part[1:-1] for part in re.findall(QUOTED, token, re.S))
    return re.sub(r"\\\r?[\s\S]", lambda escape: _UNESCAPES.get(escape[0], escape[0]), text)


def format_graph(file: GraphFile) -> str:
    import pydot

    # Always quote, since pydot would emit a name such as <b>x</b> as markup.
    tokens = {name: f'"{name.translate(_ESCAPES)}"' for name in file.graph.variables}
    graph = pydot.Dot()
    for name, token in tokens.items():
        attributes: dict[str, Any] = dict.fromkeys(file.get_roles(name), "true")
        if name in file.hidden:
            attributes["style"] = "dashed"
        if name in file.layout:
            attributes["pos"] = f"{file.layout[name][0]:g},{0 - file.layout[name][1]:g}"
        graph.add_node(pydot.Node(token, **attributes))
    for parent, child in file.graph.arcs:
        graph.add_edge(pydot.Edge(tokens[parent], tokens[child]))
    return graph.to_string(indent=2)
