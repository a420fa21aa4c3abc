"""Generate reference.md from the docstrings of the public names."""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import bnapp

REFERENCE_PATH = Path(__file__).with_name("reference.md")
# Public names that are imported from their module, not from `bnapp`.
MODULE_NAMES = {
    "examples.tables": ["messy_sample"],
    "inference.projection": ["with_graph"],
    "learning.equivalence": ["cpdag", "equivalent_graphs", "hamming_distance"],
    "learning.scores": ["graph_score"],
    "model.editing": ["edited_graph"],
}
_INTRODUCTION = """# Python reference

Generated from the docstrings by `python docs/build_reference.py`. [Python interface](python.md)
has an example and the conventions.
"""


def iter_public_objects() -> Iterator[tuple[str, Any]]:
    """Yield each public function and class with its import path."""
    for name in sorted(dir(bnapp), key=str.casefold):
        yield f"bnapp.{name}", getattr(bnapp, name)
    for module, names in MODULE_NAMES.items():
        for name in names:
            yield f"bnapp.{module}.{name}", getattr(import_module(f"bnapp.{module}"), name)


def get_parameters(value: Any) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(value, annotation_format=Format.STRING)
    except ValueError:  # An exception class that inherits the built-in constructor.
        return []
    return [parameter for name, parameter in signature.parameters.items() if name != "self"]


def split_sections(docstring: str) -> dict[str, str]:
    """Map each numpydoc heading to its text. The summary has the empty heading."""
    parts = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.M)]
    return {
        heading: text.strip("\n") for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


def _format_signature(name: str, value: Any) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty) for parameter in get_parameters(value)
    ]
    signature = re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))
    return f"`{name}{signature.replace('<factory>', '...')}`"


def _format_entry(match: re.Match[str]) -> str:
    return f"- `{match[1].strip('`')}`: {' '.join(match[2].split())}"


def _format_docstring(value: Any) -> str:
    blocks = []
    for heading, text in split_sections(inspect.getdoc(value) or "").items():
        entries = re.sub(r"^(\S.*)((?:\n+ {4}.*)+)", _format_entry, text, flags=re.M)
        blocks += [f"**{heading}**", entries] if heading else [text]
    return "\n\n".join(blocks)


def build_reference() -> str:
    blocks = [_INTRODUCTION.strip()]
    for path, value in iter_public_objects():
        heading = f"## {path.removeprefix('bnapp.')}"
        blocks += [heading, _format_signature(path, value), _format_docstring(value)]
        for name, method in vars(value).items() if inspect.isclass(value) else ():
            # Methods with only a summary line are internal.
            if inspect.isfunction(method) and len(split_sections(method.__doc__ or "")) > 1:
                signature = _format_signature(name, method)
                blocks += [f"#{heading}.{name}", signature, _format_docstring(method)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    REFERENCE_PATH.write_text(build_reference(), "utf-8", newline="\n")
