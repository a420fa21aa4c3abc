"""Notes and progress on standard error. Standard output is reserved for results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bnapp.model.progress import Progress, ignore_progress


def print_notes(*lines: object) -> None:
    sys.stderr.writelines(f"{line}\n" for line in lines)


@contextmanager
def open_progress_bar() -> Iterator[Progress]:
    """Yield a callback that renders a progress bar, if standard error is a terminal."""
    bar: Any = click.progressbar(length=100, file=sys.stderr, item_show_func=lambda step: step)

    def update_bar(fraction: float, step: str) -> None:
        bar.current_item = step
        bar.make_step(int(100 * fraction) - bar.pos)
        bar.render_progress()

    if sys.stderr.isatty():
        with bar:
            yield update_bar
            update_bar(1, "")
    else:
        yield ignore_progress
