"""The text format of dagitty.net and of R's dagitty package."""

import re

from lark import Token, Tree

from bnapp.formats.graphs.graph_builder import GraphBuilder, GraphFile
from bnapp.formats.graphs.parsing import check_depth, parse_tree
from bnapp.formats.syntax import unquote_name

PIXELS_PER_UNIT = 200

_GRAMMAR = r"""
start: _statement*
_statement: chain | assignment | ";" | ","
chain: _operand (OPERATOR _operand)* [attributes]
_operand: NAME | group
group: "{" _statement* "}" | "(" _statement* ")"
attributes: "[" (attribute | "," | ";")* "]"
attribute: NAME ["=" (NAME | NEGATIVE)]
assignment: NAME "=" (NAME | NEGATIVE)
OPERATOR: /<->|->|<-@?|--@?|@-[>@-]/
NAME: /[\w.]+/ | /"(?:[^"\\]|\\.)*"/s
NEGATIVE: /-[\d.]+/
%ignore /\s+|(#|\/\/)[^\n\r]*/
"""
_HEADER = r'(?i)\A\s*+(?:strict\s++)?(?:dag|pdag|mag|pag)(?:\s++(?:\w++|"[^"]*+"))?\s*+(?=\{)'
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"'})
_IDENTIFIER = re.compile(r"(?!(?:graph|node|edge|dag)$)[A-Za-z_][A-Za-z0-9_]*")


def parse_graph(text: str) -> GraphFile:
    text = re.sub(_HEADER, lambda header: re.sub(r"\S", " ", header[0]), text)
    builder = GraphBuilder(PIXELS_PER_UNIT, PIXELS_PER_UNIT)
    _add_operand(builder, parse_tree(_GRAMMAR, text), 0)
    return builder.build_graph()


def _add_operand(builder: GraphBuilder, operand: Tree | Token, depth: int) -> list[str]:
    """Add a name or a group to `builder`, and return the names that it contains."""
    if isinstance(operand, Token):
        return builder.add_nodes([unquote_name(str(operand))])
    check_depth(depth)
    names: list[str] = []
    for statement in operand.children:
        *terms, attribute_list = statement.children
        if statement.data == "assignment" or (attribute_list and terms == ["graph"]):
            continue
        groups = [_add_operand(builder, term, depth + 1) for term in terms[::2]]
        for left, operator, right in zip(groups, terms[1::2], groups[1:], strict=False):
            builder.add_edges(left, str(operator), right)
        if attribute_list and len(groups) == 1:
            items = (attribute.children for attribute in attribute_list.children)
            attributes = {str(key): unquote_name(str(value or "")) for key, value in items}
            builder.set_attributes(groups[0], attributes, attributes.get("pos", ""))
        names += [name for group in groups for name in group]
    return list(dict.fromkeys(names))


def format_graph(file: GraphFile) -> str:
    names = file.graph.variables
    tokens = {n: n if _IDENTIFIER.fullmatch(n) else f'"{n.translate(_ESCAPES)}"' for n in names}
    lines = ["dag {"]
    for name, token in tokens.items():
        attributes = file.get_roles(name)
        if name in file.layout:
            x, y = (pixels / PIXELS_PER_UNIT for pixels in file.layout[name])
            attributes.append(f'pos="{x:.3f},{y:.3f}"')
        lines.append(f"{token} [{','.join(attributes)}]" if attributes else token)
    lines += [f"{tokens[parent]} -> {tokens[child]}" for parent, child in file.graph.arcs]
    return "\n".join([*lines, "}\n"])
