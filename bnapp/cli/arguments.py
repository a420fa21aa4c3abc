"""The arguments that several commands share, and their parsers."""

import gc
import os
from collections.abc import Callable
from pathlib import Path

import click
from click import option

import bnapp
from bnapp.cli.console import print_notes
from bnapp.model.errors import InputError

type Values = tuple[str, ...]

PATH = click.Path(path_type=Path)
MODEL_ARGUMENT = click.argument("model", type=PATH)
OUTPUT_OPTION = option("--output", "-o", type=PATH, required=True, help="The file to write.")
_READER_OPTIONS = (
    option("--weight", help="A column of counts."),
    option("--omit", multiple=True, help="A column to leave out."),
    option("--header", type=int, help="The row of the column names, from 1; 0 if there is none."),
    option("--separator", help="Between cells, if it is misread."),
    option("--sheet", help="Of a workbook."),
    option(
        "--encoding", help="Of a text file that is neither Unicode nor Western, such as cp1251."
    ),
)


def add_reader_options(function: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command that reads a table."""
    for add_option in reversed(_READER_OPTIONS):
        function = add_option(function)
    return function


def load_model(model: Path) -> bnapp.Project:
    """Read a file or a built-in example. Call it before anything imports numpy."""
    # Start-up dominates these commands: skip the BLAS thread pool and most garbage collections.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(1_000_000)
    from bnapp.examples.catalog import EXAMPLES

    if str(model) in EXAMPLES and not model.exists():
        return bnapp.example_project(str(model))
    from bnapp.project.files import read_project_with_notes

    project, notes = read_project_with_notes(model, None)
    print_notes(*notes)
    return project


def split_pair(text: str, separator: str) -> tuple[str, str]:
    if separator not in text:
        raise InputError(f"{text!r} has no {separator!r}. Write it in quotes, as 'a{separator}b'.")
    prefix, suffix = text.split(separator, 1)
    return prefix.strip(), suffix.strip()
