"""Format detection for network files. A format's module is imported only when a file needs it."""

import re
from importlib import import_module
from pathlib import PurePath
from types import ModuleType

from bnapp.formats.networks.network_builder import NetworkBuilder
from bnapp.formats.networks.renaming import restore_names
from bnapp.model.errors import InputError, TooLargeError

MAX_STATEMENTS = 2_000_000

WRITERS = {".bif": "bif", ".net": "hugin", ".xdsl": "xdsl"}
WRITERS |= dict.fromkeys([".xmlbif", ".bifxml", ".xml"], "xmlbif")
_READERS = {**WRITERS, ".dsc": "bif", ".dne": "netica", ".dnet": "netica", ".uai": "uai"}
# The first token takes precedence over the suffix: Weka, for example, names its XML files .bif.
_READERS_BY_TOKEN = {"<": "xmlbif", "net": "hugin", "class": "hugin", "bnet": "netica"}
_READERS_BY_TOKEN |= dict.fromkeys(["network", "variable", "belief"], "bif")
_READERS_BY_TOKEN |= dict.fromkeys(["bayes", "markov"], "uai")
_FIRST_TOKEN = re.compile(r"(?:\s++|(?://|[%#])[^\n]*+|/\*.*?\*/)*+(<|\w*)", re.S)


def import_format(module_name: str) -> ModuleType:
    return import_module(f"{__package__}.{module_name}")


def parse_network_text(text: str, file_name: str) -> NetworkBuilder:
    if len(text) > MAX_STATEMENTS and sum(map(text.count, ";{<")) > MAX_STATEMENTS:
        limit = f"{MAX_STATEMENTS:,} rows, statements or XML tags"
        raise TooLargeError(f"{file_name} exceeds the limit of {limit}. Use a smaller network.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    token = match[1].lower() if (match := _FIRST_TOKEN.match(text)) else ""
    reader = _READERS_BY_TOKEN.get(token) or _READERS.get(PurePath(file_name).suffix.lower())
    if reader is None:
        formats = "BIF, XMLBIF, Hugin NET, GeNIe XDSL, DSC, Netica DNE, UAI or a bnapp project"
        raise InputError(f"{file_name} is not a network file. Use {formats}.")
    if reader in ("xmlbif", "xdsl"):
        document = import_format("xml_document").XmlDocument(text)
        module = import_format("xdsl" if document.root.tag == "smile" else "xmlbif")
        builder = module.parse_document(document)
    else:
        builder = import_format(reader).parse_network(text)
    restore_names(builder, text)
    return builder
