"""XMLBIF 0.3, as JavaBayes and Weka write it."""

import html
from collections.abc import Mapping
from functools import cache
from xml.etree.ElementTree import Element

from bnapp.formats.networks.network_builder import NetworkBuilder, check_node_kinds
from bnapp.formats.networks.writer import ExportNode, NetworkWriter
from bnapp.formats.networks.xml_document import XML_COMMENT, XML_DECLARATION, XmlDocument
from bnapp.formats.syntax import parse_position
from bnapp.model.errors import InputError


def parse_document(document: XmlDocument) -> NetworkBuilder:
    builder, locations = NetworkBuilder(document.get_line), document.locations
    if len(networks := list(document.root.iter("network"))) != 1:
        raise InputError(f"The file has {len(networks)} networks. Save one network per file.")
    nodes = [(node, node.findtext("name", "").strip()) for node in networks[0].iter("variable")]
    kinds = ((node.get("TYPE", node.get("type", "nature")).lower(), name) for node, name in nodes)
    check_node_kinds(kinds, ("nature", "chance"))
    for node, name in nodes:
        items = (text.partition("=") for text in _get_texts(node, "property"))
        position = parse_position({key.strip(): text for key, _, text in items}.get("position", ""))
        builder.add_variable(name, _get_texts(node, "outcome"), locations[node], position)
    for definition in networks[0].iter("definition"):
        name = definition.findtext("for", "").strip()
        table = builder.add_table(name, _get_texts(definition, "given"), locations[definition])
        builder.fill_table(table, *document.get_child_text(definition, "table"))
    return builder


def _get_texts(element: Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


def _sanitize_name(name: str) -> str:
    """Replace characters that XML forbids with spaces, and collapse whitespace as parsers do."""
    if not name.isprintable():
        name = "".join(char if char.isprintable() else " " for char in name)
    return " ".join(name.split()) or "x"


def _format_network(nodes: Mapping[str, ExportNode]) -> str:
    # Template strings would escape automatically, but make this writer a third slower.
    escape = cache(lambda name: html.escape(name, quote=False))
    variables, tables = [], []
    for name, node in nodes.items():
        variables.append(f'<VARIABLE TYPE="nature">\n  <NAME>{escape(name)}</NAME>\n')
        variables += [f"  <OUTCOME>{escape(state)}</OUTCOME>\n" for state in node.states]
        position = f"  <PROPERTY>position = {node.position}</PROPERTY>\n" if node.position else ""
        variables.append(f"{position}</VARIABLE>\n")
        tables.append(f"<DEFINITION>\n  <FOR>{escape(name)}</FOR>\n")
        tables += [f"  <GIVEN>{escape(parent)}</GIVEN>\n" for parent in node.parents]
        tables.append(f"  <TABLE>{node.format_cells()}</TABLE>\n</DEFINITION>\n")
    header = '<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>\n'
    return "".join([XML_DECLARATION, header, *variables, *tables, "</NETWORK>\n</BIF>\n"])


WRITER = NetworkWriter(_format_network, _sanitize_name, _sanitize_name, XML_COMMENT)
