"""Lexical helpers for the text formats: statements, names, numbers and positions.

One regular expression matches a whole statement or number sequence, which is much faster than a
grammar with a token per number. Every quantifier is possessive, so a scan never backtracks.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import orjson

from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError

MAX_NESTING = 8
QUOTED = r'"(?:[^"\\]++|\\.)*+"'
C_COMMENTS = r"//[^\n]*+|/\*.*?(?:\*/|(?P<unclosed>\Z))"

_FAST_PATH_MIN_LENGTH = 100
_BODY = rf'(?:[^{{}}"]++|{QUOTED})*+'
for _ in range(MAX_NESTING - 1):
    _BODY = rf'(?:[^{{}}"]++|{QUOTED}|\{{{_BODY}\}})*+'
_STATEMENT = re.compile(
    rf'[\s;]*+(\w*+)((?:[^{{}};"]++|{QUOTED})*+)(?:\{{({_BODY})\}}|;|\Z|(?P<unmatched>))', re.S
)
_NAME_TOKEN = re.compile(rf'{QUOTED}|[^\s,"]++', re.S)
_ESCAPE = re.compile(r'\\(["\\])')

type Position = tuple[float, float]
type Positions = Mapping[str, Position]
type Attributes = Mapping[str, Statement]


class Statement(NamedTuple):
    """`keyword arguments;` or `keyword arguments { body }`, with offsets into the whole text."""

    keyword: str
    arguments: str
    body: str | None
    offset: int
    body_offset: int


class StatementScanner:
    """Splits text with braces and semicolons into statements, ignoring its comments."""

    def __init__(self, text: str, comment_pattern: str, comment_prefix: str) -> None:
        self.text = text
        if comment_prefix in text:
            self.text = re.sub(rf"(?s){QUOTED}?|{comment_pattern}", self._mask_comment, text)

    def get_line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def build_block_error(self, block: Statement, problem: str) -> InputError:
        excerpt = format_excerpt(block.keyword + block.arguments)
        message = f"{excerpt} {problem}. Correct or remove it."
        return build_line_error(self.get_line(block.offset), message)

    def iter_statements(self, block: Statement | None = None) -> Iterator[Statement]:
        """Yield the statements in the body of `block`, or else those at the top level."""
        start_offset = block.body_offset if block else 0
        end = start_offset + len(block.body or "") if block else len(self.text)
        for match in _STATEMENT.finditer(self.text, start_offset, end):
            keyword, arguments, body, unmatched_token = match.groups()
            if unmatched_token is not None:
                problem = f"A brace or quote is unmatched, or braces nest over {MAX_NESTING} deep."
                message = f"{problem} Check that the file is complete."
                raise build_line_error(self.get_line(match.end()), message)
            if keyword or arguments or body:
                body_offset = max(match.start(3), 0)
                yield Statement(keyword.lower(), arguments, body, match.start(1), body_offset)

    def parse_attributes(self, block: Statement) -> Attributes:
        return {statement.keyword: statement for statement in self.iter_statements(block)}

    def _mask_comment(self, match: re.Match[str]) -> str:
        if match.lastgroup == "unclosed":
            line = self.get_line(match.start())
            raise build_line_error(line, "This comment is never closed. End it with */.")
        return match[0] if match[0][0] == '"' else " " + "\n" * match[0].count("\n")


def build_line_error(line: int, message: str) -> InputError:
    """Prefix `message` with its line number. `line` is 0 for input that is not a file."""
    return InputError(f"Line {line:,}: {message}" if line else message)


def format_excerpt(text: str) -> str:
    text = " ".join(text[:200].split())
    return repr(text if len(text) <= 40 else text[:40] + "…")


def unquote_name(token: str) -> str:
    token = token.strip()
    if not token[:1] == '"' == token[-1:]:
        return token
    return _ESCAPE.sub(r"\1", token[1:-1]) if "\\" in token else token[1:-1]


def split_names(text: str) -> list[str]:
    """Split `text` at commas, or at whitespace if it has no commas or has quotation marks."""
    if '"' in text:
        return list(map(unquote_name, _NAME_TOKEN.findall(text)))
    return list(filter(None, map(str.strip, text.split(",")))) if "," in text else text.split()


def split_tokens(text: str) -> list[str]:
    """Split a sequence of numbers or unquoted names, ignoring commas and parentheses."""
    return text.replace(",", " ").replace("(", " ").replace(")", " ").split()


def strip_parentheses(text: str) -> str:
    return text.strip().removeprefix("(").removesuffix(")")


def get_attribute(attributes: Attributes, key: str) -> str:
    """Return the text after the `=` of attribute `key`, or "" if it is absent."""
    return attributes[key].arguments.partition("=")[2].strip() if key in attributes else ""


def get_list_attribute(attributes: Attributes, key: str) -> list[str]:
    return split_names(strip_parentheses(get_attribute(attributes, key)))


def parse_floats(text: str) -> Floats:
    """Parse a number sequence. Raise `ValueError` if a token is not a number."""
    if len(text) > _FAST_PATH_MIN_LENGTH and not text.encode().translate(None, b"0123456789.eE+- "):
        # Space-separated decimals convert to a JSON array, which parses several times faster.
        with suppress(orjson.JSONDecodeError):
            return np.array(orjson.loads(f"[{text.replace(' ', ',')}]"), float)
    return np.array(split_tokens(text), float)


def is_number(token: str) -> bool:
    with suppress(ValueError):
        float(token)
        return True
    return False


def count_lines_before(text: str, token_index: int) -> int:
    for line_count, line in enumerate(text.split("\n")):
        if (token_index := token_index - len(split_tokens(line))) < 0:
            return line_count
    return 0


def parse_position(text: str) -> Position | None:
    """Parse a point such as `(73, 165)`, or the centre of a box. Return None if it is malformed."""
    with suppress(ValueError):
        numbers = list(map(float, split_tokens(text.replace('"', " "))))
        if len(numbers) in (2, 4) and sum(map(abs, numbers)) < 1e9:
            return (numbers[0] + numbers[-2]) / 2, (numbers[1] + numbers[-1]) / 2
    return None
