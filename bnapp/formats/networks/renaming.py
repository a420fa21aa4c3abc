"""Substitution of the names that a format cannot represent.

Other programs read the substitutes. A trailing comment records the original names for bnapp.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from bnapp.formats.networks.network_builder import NetworkBuilder
from bnapp.model.errors import InputError

type Sanitizer = Callable[[str], str]
"""Maps any name to one that is valid in a format, and a valid name to itself."""

_COMPARISONS = {"<=": "le", ">=": "ge", "≤": "le", "≥": "ge", "<": "lt", ">": "gt"}
_SYMBOL_NAMES = {**_COMPARISONS, "+": "plus", "%": "pct"}
_SYMBOL = re.compile("|".join(map(re.escape, _SYMBOL_NAMES)) + r"|(?<!\w)[-−](?=\d)")
_MARKER = "bnapp-names:"
_PAYLOAD = re.compile(r"[\w%.~]*", re.ASCII)


@dataclass(frozen=True)
class Renaming:
    """The substitute, `written`, for the name of `variable` or, if it is set, of `state`."""

    variable: str
    state: str | None
    written: str

    def __str__(self) -> str:
        subject = "variable" if self.state is None else f"state {self.state!r} of"
        return f"The {subject} {self.variable!r} is written as {self.written!r}."


def create_sanitizer(pattern: str, keywords: str = "", unsafe_pattern: str = "(?!)") -> Sanitizer:
    """Return a function that converts names outside `pattern` to ASCII identifiers.

    It appends an underscore to a keyword, and to any substring that matches `unsafe_pattern`.
    """
    valid_regex, unsafe_regex = re.compile(pattern), re.compile(unsafe_pattern)
    reserved_words = set(keywords.split())

    def sanitize_name(name: str) -> str:
        if not valid_regex.fullmatch(name):
            name = _SYMBOL.sub(lambda match: f" {_SYMBOL_NAMES.get(match[0], 'minus')} ", name)
            nfkd_name = unicodedata.normalize("NFKD", name)
            name = "".join(char for char in nfkd_name if not unicodedata.combining(char))
            name = "_".join(re.findall("[A-Za-z0-9]+", name))
            name = name if name[:1].isalpha() else f"x_{name}".rstrip("_")
        if name in reserved_words:
            return name + "_"
        return unsafe_regex.sub(r"\g<0>_", name) if unsafe_regex.search(name) else name

    return sanitize_name


def sanitize_names(
    names: Sequence[str], sanitize: Sanitizer, key: Callable[[str], str] = str
) -> tuple[str, ...]:
    """Sanitize `names`, and number those whose keys collide. Unchanged names have priority."""
    new_names = list(map(sanitize, names))
    if len(used_keys := set(map(key, new_names))) < len(new_names):
        counters: dict[str, int] = {}
        for index in sorted(range(len(names)), key=lambda index: new_names[index] != names[index]):
            if key(stem := new_names[index]) in counters:
                while key(new_names[index]) in used_keys:
                    counters[key(stem)] += 1
                    new_names[index] = f"{stem}_{counters[key(stem)]}"
                used_keys.add(key(new_names[index]))
            counters.setdefault(key(stem), 1)
    return tuple(new_names)


def encode_renamings(renamings: Sequence[Renaming]) -> str:
    """Return one token that is valid inside a comment of any format."""
    entries = [(renaming.variable, renaming.state, renaming.written) for renaming in renamings]
    return _MARKER + quote(json.dumps(entries, separators=(",", ":")), safe="").replace("-", "%2D")


def restore_names(builder: NetworkBuilder, text: str) -> None:
    """Apply the original names that the last line of `text` records, if any."""
    offset = text.rfind(_MARKER, text.rfind("\n", 0, len(text.rstrip())) + 1)
    if offset < 0 or not (payload := _PAYLOAD.match(text, offset + len(_MARKER))):
        return
    variables, states = {}, {}
    try:
        for variable, state, substitute in json.loads(unquote(payload[0])):
            if state is None:
                variables[substitute] = str(variable)
            else:
                states[variable, substitute] = str(state)
    except ValueError, TypeError, RecursionError:
        raise InputError(f"The trailing {_MARKER} comment is damaged. Delete that line.") from None
    builder.apply_names(variables, states)
