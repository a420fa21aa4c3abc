"""The commands that download or export a file: `fetch`, `convert` and `report`."""

from pathlib import Path

import click

import bnapp
from bnapp.cli.arguments import MODEL_ARGUMENT, OUTPUT_OPTION, PATH, load_model
from bnapp.cli.console import open_progress_bar, print_notes


@click.command("fetch")
@click.argument("table", type=click.Choice(["official", "thompson"]), default="official")
def fetch_table(table: str) -> None:
    """Download a College Scorecard table, which the app then prefers."""
    from bnapp.college.store import download_table

    with open_progress_bar() as progress:
        print(download_table(table, progress))


@click.command("convert")
@MODEL_ARGUMENT
@click.argument("output", type=PATH)
def convert_model(model: Path, output: Path) -> None:
    """Write a model in the format that the output's suffix names.

    A model is .bnapp.json, .bif, .xmlbif, .net or .xdsl; its graph is .dot, .dagitty or .bnlearn.
    """
    project = load_model(model)
    from bnapp.project.exports import write_export

    print_notes(*write_export(project, output, with_data=True))


@click.command("report")
@MODEL_ARGUMENT
@OUTPUT_OPTION
def export_report(model: Path, output: Path) -> None:
    """Write a saved project's report, or an overview of its model, as one HTML file."""
    project = load_model(model)  # Before `bnapp.write_report` imports numpy.
    bnapp.write_report(project, output)
