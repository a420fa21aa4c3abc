"""Grammar-based parsing, for DOT and dagitty text."""

from functools import cache, partial
from typing import Any

from lark import Lark, UnexpectedInput, UnexpectedToken

from bnapp.formats.syntax import build_line_error, format_excerpt
from bnapp.model.errors import TooLargeError

MAX_DEPTH = 20

_get_parser = cache(partial(Lark, parser="lalr"))


def parse_tree(grammar: str, text: str) -> Any:
    try:
        return _get_parser(grammar).parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            message = "The text ends too soon. Complete every bracket and arc."
            raise build_line_error(error.line, message) from None
        excerpt = format_excerpt(text[error.pos_in_stream :].partition("\n")[0])
        advice = "Write arcs as a -> b, close all brackets, and quote names with spaces or symbols."
        raise build_line_error(error.line, f"Syntax error at {excerpt}. {advice}") from None


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooLargeError(f"Braces are nested {depth} deep, and the limit is {MAX_DEPTH}.")
