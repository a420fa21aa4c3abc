"""GeNIe's XDSL format."""

import re
from collections.abc import Mapping
from graphlib import TopologicalSorter
from xml.etree.ElementTree import Element

import numpy as np

from bnapp.formats.networks import network_builder
from bnapp.formats.networks.network_builder import NetworkBuilder, PendingTable, check_node_kinds
from bnapp.formats.networks.renaming import create_sanitizer
from bnapp.formats.networks.writer import ExportNode, NetworkWriter
from bnapp.formats.networks.xml_document import XML_COMMENT, XML_DECLARATION, XmlDocument
from bnapp.formats.syntax import parse_position

_SUPPORTED_KINDS = "cpt", "deterministic", "noisymax"
_KIND_LABELS = {"mau": "multi-attribute utility", "noisyadder": "noisy-adder"}
_NODE_STYLE = (
    '<interior color="e5f6f7" /><outline color="000080" />'
    '<font color="000000" name="Arial" size="10" />'
)
_AMBIGUITY_NOTE = (
    "pyAgrum wrote this file, and up to version 3.3.1 it lays tables out unlike GeNIe. "
    "This one is read in GeNIe's way. Check a table with two parents, or export BIF."
)


def parse_document(document: XmlDocument) -> NetworkBuilder:
    builder, locations = NetworkBuilder(document.get_line), document.locations
    nodes = [(element, element.get("id", "")) for element in document.root.iterfind("nodes/*")]
    check_node_kinds(((_get_node_kind(element), name) for element, name in nodes), _SUPPORTED_KINDS)
    extensions = document.root.findall("extensions/genie")
    icons = (icon for extension in extensions for icon in extension.iter("node"))
    boxes = {icon.get("id", ""): icon.findtext("position", "") for icon in icons}
    # `nodes` is in topological order, whereas the extension preserves the order of creation.
    ranks = {name: rank for rank, name in enumerate(boxes)}
    for element, name in sorted(nodes, key=lambda node: ranks.get(node[1], len(ranks))):
        states = [state.get("id", "") for state in element.findall("state")]
        builder.add_variable(name, states, locations[element], parse_position(boxes.get(name, "")))
    step, application = 1, extensions[0].get("app", "") if extensions else ""
    if version := re.match(r"aGrUM (\d{1,4})\.(\d{1,4})\.(\d{1,4})", application):
        # Up to this version, pyAgrum lists the parents in the reverse of GeNIe's order.
        step = -1 if tuple(map(int, version.groups())) <= (3, 3, 1) else 1
        builder.notes.append(network_builder.PYAGRUM_ORDER_NOTE if step < 0 else _AMBIGUITY_NOTE)
    for element, name in nodes:
        parents = element.findtext("parents", "").split()[::step]
        table = builder.add_table(name, parents, locations[element])
        if element.tag == "deterministic":
            text, location = document.get_child_text(element, "resultingstates")
            builder.fill_deterministic(table, text.split(), location)
        elif element.tag == "noisymax":
            _fill_noisy_max(document, builder, table, element)
        else:
            builder.fill_table(table, *document.get_child_text(element, "probabilities"))
    return builder


def _get_node_kind(element: Element) -> str:
    is_temporal = element.tag in _SUPPORTED_KINDS and element.get("dynamic")
    return "temporal" if is_temporal else _KIND_LABELS.get(element.tag, element.tag)


def _fill_noisy_max(
    document: XmlDocument, builder: NetworkBuilder, table: PendingTable, element: Element
) -> None:
    """Expand one row per state of each parent, in the order of `strengths`, and then the leak.

    GeNIe lists the node's own states in descending order, ending with the inactive state.
    """
    sizes, label = table.shape[:-1], f"The noisy-MAX node {table.name!r}"
    text, location = document.get_child_text(element, "parameters")
    numbers = builder.parse_numbers(label, text, (sum(sizes) + 1) * table.width, location)
    rows = builder.normalise_parameters(label, numbers.reshape(-1, table.width), location)[:, ::-1]
    text, location = document.get_child_text(element, "strengths")
    strengths = builder.parse_numbers(label, text, sum(sizes), location)
    effects, offset = [], 0
    for state_count in sizes:
        if sorted(states := strengths[offset : offset + state_count]) != list(range(state_count)):
            raise builder.build_error(location, f"{label} must rank each state once: got {states}.")
        effects.append(rows[offset + np.argsort(states)])
        offset += state_count
    table.values = network_builder.expand_noisy_max(rows[-1], effects)[..., ::-1].ravel()


def _format_network(nodes: Mapping[str, ExportNode]) -> str:
    """Serialize `nodes`. Their names are identifiers, so nothing needs escaping."""
    parts = [XML_DECLARATION, '<smile version="1.0" id="unknown">\n<nodes>\n']
    sorter = TopologicalSorter({name: node.parents for name, node in nodes.items()})
    sorter.prepare()
    positions, y = {}, 0
    while layer := sorter.get_ready():
        sorter.done(*layer)
        y += 100
        for column, name in enumerate(layer):
            node = nodes[name]
            # GeNIe requires a position for every node.
            positions[name] = node.position or (80 + 140 * column, y)
            states = '" />\n  <state id="'.join(node.states)
            parents = f"  <parents>{' '.join(node.parents)}</parents>\n" if node.parents else ""
            cells = f"  <probabilities>{node.format_cells()}</probabilities>\n"
            parts.append(f'<cpt id="{name}">\n  <state id="{states}" />\n{parents}{cells}</cpt>\n')
    parts.append('</nodes>\n<extensions>\n<genie version="1.0" app="bnapp" name="unknown">\n')
    for name in nodes:
        x, y = positions[name]
        box = f"<position>{x - 50} {y - 20} {x + 50} {y + 20}</position>"
        parts.append(f'<node id="{name}"><name>{name}</name>{_NODE_STYLE}{box}</node>\n')
    return "".join([*parts, "</genie>\n</extensions>\n</smile>\n"])


_sanitize_name = create_sanitizer(r"[^\W\d_]\w*")
WRITER = NetworkWriter(_format_network, _sanitize_name, _sanitize_name, XML_COMMENT)
