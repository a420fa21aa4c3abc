"""Graphs without probabilities, as DOT, dagitty text or a bnlearn model string."""

import re
from collections.abc import Iterable

from bnapp.formats.files import decode_text
from bnapp.formats.graphs import dagitty, dot, model_string
from bnapp.formats.graphs.graph_builder import GraphFile
from bnapp.formats.syntax import Positions
from bnapp.model.arguments import check_choice, check_type
from bnapp.model.errors import TooLargeError
from bnapp.model.graph import Graph
from bnapp.model.network import Network

MAX_GRAPH_CHARACTERS = 500_000

_FORMATS = {"dot": dot, "dagitty": dagitty, "bnlearn": model_string}
_R_PREFIX = r"\s*+(?:[\w.]++\s*+(?:<-|=)\s*+)?(?:\w++::)?"
_R_CALL = re.compile(rf"""{_R_PREFIX}(?:dagitty|model2network)\(\s*+(["'])(.*)\1\s*+\)\s*+""", re.S)
_DOT_PREFIX = r"(?is)(?:\s++|(?://|#)[^\n\r]*+|/\*.*?\*/)*+(?:strict\s++)?"
_DOT_HEADER = re.compile(_DOT_PREFIX + r'(?:di)?graph\b\s*+(?:"[^"]*+"|[\w.-]*+)\s*+\{')


def read_graph(text: str | bytes) -> GraphFile:
    """Parse a graph from DOT, dagitty text or a bnlearn model string, detecting the format.

    Parameters
    ----------
    text
        The graph's text. It may be wrapped in an R call to `dagitty` or `model2network`.

    Returns
    -------
    GraphFile
        `graph`; `hidden`, the unmeasured variables, including a generated common cause for each
        `a <-> b`; `layout`, the positions in pixels; and `exposure` and `outcome`, the first
        variable marked with each role, or None.

    Raises
    ------
    InputError
        If `text` has a syntax error, an undirected edge or no variables.
    CycleError
        If the arcs form a cycle.
    TooLargeError
        If `text` exceeds 500,000 characters, 100,000 arcs or 20 levels of braces.
    """
    if len(text) > MAX_GRAPH_CHARACTERS:
        limit = f"the limit of {MAX_GRAPH_CHARACTERS:,} characters"
        raise TooLargeError(f"The graph (`text`) has length {len(text):,}, which exceeds {limit}.")
    text = (decode_text(text) if isinstance(text, bytes) else text).removeprefix("\ufeff")
    if call := _R_CALL.fullmatch(text):
        text = call[2].replace("\\" + call[1], call[1])
    if text.lstrip().startswith("["):
        return model_string.parse_graph(text)
    return dot.parse_graph(text) if _DOT_HEADER.match(text) else dagitty.parse_graph(text)


def write_graph(
    graph: Graph,
    kind: str,
    hidden: Iterable[str] = (),
    layout: Positions | None = None,
    exposure: str | None = None,
    outcome: str | None = None,
) -> str:
    """Serialize a graph as DOT, dagitty text or a bnlearn model string.

    Parameters
    ----------
    graph
        The graph.
    kind
        "dot", "dagitty" or "bnlearn". A bnlearn model string stores only variables and arcs.
    hidden
        The variables to mark as latent.
    layout
        The `(x, y)` position of any variables, in pixels with y downward.
    exposure
        The variable to mark as the exposure.
    outcome
        The variable to mark as the outcome.

    Returns
    -------
    str
        Text that `read_graph` parses.

    Raises
    ------
    UnknownNameError
        If `kind` is unknown, or a variable to mark is not in `graph`.
    InputError
        If `graph` has the wrong type, or a name that a model string cannot represent.
    """
    check_type(graph, "graph", Graph | Network)
    check_choice(kind := kind.lower(), "kind of graph text (`kind`)", _FORMATS)
    hidden = tuple(hidden)
    for name in filter(None, (*hidden, exposure, outcome)):
        graph.check_variable(name)
    return _FORMATS[kind].format_graph(GraphFile(graph, hidden, layout or {}, exposure, outcome))
