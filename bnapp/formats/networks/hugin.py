"""Hugin's NET language."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from bnapp.formats import syntax
from bnapp.formats.networks.network_builder import NetworkBuilder, check_node_kinds
from bnapp.formats.networks.renaming import create_sanitizer
from bnapp.formats.networks.writer import ExportNode, NetworkWriter, format_array
from bnapp.model.arrays import Floats

_KEYWORDS = "net node potential data states class discrete continuous decision utility instance"
_UNSUPPORTED_KINDS = ("continuous", "decision", "utility", "function", "instance", "temporal")
_JSON_TO_NET = str.maketrans("[],", "() ")
# pgmpy parses "node " as the start of a node even inside a label.
_SAFE_LABEL = re.compile(r"(?!.*node )[\w ()\[\],.<>+\-?']*", re.ASCII)


def parse_network(text: str) -> NetworkBuilder:
    scanner = syntax.StatementScanner(text, r"%[^\n]*+", "%")
    builder = NetworkBuilder(scanner.get_line)
    blocks = list(scanner.iter_statements())
    if len(blocks) == 1 and blocks[0].keyword == "class":
        blocks = [block for block in scanner.iter_statements(blocks[0]) if block.body is not None]
    potentials, unsupported_nodes = [], []
    for block in blocks:
        *keywords, name = [block.keyword, *block.arguments.partition(":")[0].split()]
        if block.keyword == "potential":
            potentials.append(block)
        elif keywords in (["node"], ["discrete", "node"]):
            attributes = scanner.parse_attributes(block)
            position = syntax.parse_position(syntax.get_attribute(attributes, "position"))
            builder.add_variable(name, _get_states(attributes), block.offset, position)
        elif kinds := [kind for kind in _UNSUPPORTED_KINDS if kind in keywords[:2]]:
            unsupported_nodes.append((kinds[0], name))
        elif block.keyword != "net":
            raise scanner.build_block_error(block, "is not a net, node or potential block")
    check_node_kinds(unsupported_nodes)
    for block in potentials:
        name, _, parents = syntax.strip_parentheses(block.arguments).partition("|")
        table = builder.add_table(name.strip(), syntax.split_tokens(parents), block.offset)
        if not (data := scanner.parse_attributes(block).get("data")):
            problem = f"The potential of {table.name!r} has no data."
            advice = "If it has a formula, generate the table in Hugin and save the file again."
            raise builder.build_error(block.offset, f"{problem} {advice}")
        builder.fill_table(table, data.arguments.replace("=", " ", 1), data.offset)
        _normalise_weights(table.values.reshape(-1, table.width))
    builder.layout = _flip_y_axis(builder.layout)
    return builder


def _get_states(attributes: syntax.Attributes) -> list[str]:
    if any(states := syntax.get_list_attribute(attributes, "states")):
        return states
    # Numbered and interval nodes have empty labels.
    values = syntax.get_list_attribute(attributes, "state_values")
    intervals = [f"{low} to {high}" for low, high in pairwise(values)]
    indices = list(map(str, range(len(states))))
    return next(labels for labels in (values, intervals, indices) if len(labels) == len(states))


def _normalise_weights(rows: Floats) -> None:
    """Scale rows of weights, such as (10 90) or (1 1), in place. (0.5 0.4) stays invalid."""
    with np.errstate(all="ignore"):
        if not rows.sum() < len(rows) + 0.5:
            row_sums = rows.sum(axis=1, keepdims=True)
            is_weight_row = (rows == np.floor(rows)).all(axis=1, keepdims=True) | (rows.max() >= 2)
            rows /= np.where(is_weight_row & (row_sums > 0), row_sums, 1)


def _flip_y_axis(layout: syntax.Positions) -> dict[str, syntax.Position]:
    """Mirror `layout` within its bounding box, since Hugin's y axis points upward."""
    y_values = [y for _, y in layout.values()]
    offset = min(y_values, default=0) + max(y_values, default=0)
    return {name: (x, offset - y) for name, (x, y) in layout.items()}


def _format_network(nodes: Mapping[str, ExportNode]) -> str:
    layout = _flip_y_axis({name: node.position for name, node in nodes.items() if node.position})
    variables, potentials = [], []
    for name, node in nodes.items():
        label = node.original_name if _SAFE_LABEL.fullmatch(node.original_name) else name
        position = "  position = ({} {});\n".format(*layout[name]) if name in layout else ""
        states = f'  states = ("{'" "'.join(node.states)}");\n'
        variables.append(f'node {name}\n{{\n  label = "{label}";\n{position}{states}}}\n')
        family = f"{name} | {' '.join(node.parents)}" if node.parents else name
        data = format_array(node.table).replace("],", ")\n    ").translate(_JSON_TO_NET)
        potentials.append(f"potential ({family})\n{{\n  data = {data};\n}}\n")
    return "".join(["net\n{\n  node_size = (100 40);\n}\n", *variables, *potentials])


_sanitize_variable = create_sanitizer(r"[A-Za-z_][A-Za-z0-9_]*", _KEYWORDS, "node$")
_sanitize_state = create_sanitizer(r"(?!.*//)[A-Za-z0-9_+\-.<>=%:?&'\[\]/$]+")
WRITER = NetworkWriter(_format_network, _sanitize_variable, _sanitize_state, "% {}\n")
