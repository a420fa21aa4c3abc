"""The `bnapp` command. Each subcommand imports its libraries when it runs, for a fast start."""

import atexit
import gc
import sys
import warnings

import click

from bnapp.cli.console import print_notes
from bnapp.cli.evaluate import evaluate_target
from bnapp.cli.files import convert_model, export_report, fetch_table
from bnapp.cli.learn import learn_network
from bnapp.cli.query import run_query
from bnapp.model.errors import ImpossibleEvidenceError, InputError, TooLargeError

_EXIT_CODES = {ImpossibleEvidenceError: 3, TooLargeError: 4}


@click.group(
    commands=[learn_network, run_query, evaluate_target, fetch_table, convert_model, export_report],
    invoke_without_command=True,
    context_settings={"show_default": True},
)
@click.option("--port", type=int, help="By default 8501, or the next free one.")
@click.option("--address", help="By default 127.0.0.1: this computer only.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def run_app(port: int | None, address: str | None, no_browser: bool) -> None:
    """Bayesian networks, explained. With no command, starts the app.

    MODEL is a network or project file, or a built-in example's name. Exit codes: 1 bad input,
    2 bad usage, 3 impossible evidence, 4 past a size limit.
    """
    if click.get_current_context().invoked_subcommand is None:
        from bnapp.ui.server import run_server

        flags = {"port": port, "address": address, "headless": no_browser or None}
        run_server([f"--server.{name}={flags[name]}" for name in flags if flags[name] is not None])


def main() -> None:
    warnings.showwarning = lambda message, *args, **kwargs: print_notes(message)
    # Skip the garbage collections at shutdown, which would traverse every library's objects.
    atexit.register(gc.freeze)
    try:
        run_app()
    except InputError as error:
        print_notes(f"bnapp: {error}")
        sys.exit(_EXIT_CODES.get(type(error), 1))
