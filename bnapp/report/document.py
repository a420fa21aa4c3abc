"""The report as one self-contained, printable HTML file."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from bnapp import __version__
from bnapp.charts.network import draw_beliefs
from bnapp.explanation.findings import belief_update
from bnapp.formats.files import write_file
from bnapp.inference.messages import describe_overview, list_query_notes
from bnapp.model.arguments import check_type
from bnapp.model.errors import InputError
from bnapp.project.project import Project
from bnapp.report.entry import ReportEntry
from bnapp.report.result_view import ResultView


def render_report(title: str, entries: Sequence[ReportEntry]) -> str:
    source = Path(__file__).with_name("template.html").read_text("utf-8")
    plotly = get_plotlyjs() if any(entry.figure for entry in entries) else ""
    return jinja2.Template(source, autoescape=True).render(
        title=title, entries=entries, date=date.today(), version=__version__, plotly=plotly
    )


def write_report(project: Project, path: str | os.PathLike[str]) -> None:
    """Write a project's report as one HTML file that opens offline.

    Parameters
    ----------
    project
        The project. If its `report` is empty, the file shows the network with the posterior of
        each variable, given the project's findings and interventions.
    path
        The file to write. An existing file is replaced.

    Returns
    -------
    None

    Raises
    ------
    InputError
        If `project` is not a `Project`, has neither results nor a network, or has a malformed
        report entry, or if `path` cannot be written.
    """
    check_type(project, "project", Project)
    entries = list(map(ReportEntry.from_json, project.report)) or [_build_overview(project)]
    write_file(render_report(project.name, entries).encode(), path)


def _build_overview(project: Project) -> ReportEntry:
    if (network := project.network) is None:
        raise InputError(f"`project` {project.name!r} has no report entries and no network.")
    update = belief_update(network, project.given, project.do)
    marginals, drawing = update.after, draw_beliefs(update, network.graph, project.layout, None)
    text = describe_overview(network, project.given, project.do)
    text = " ".join([text, *list_query_notes(marginals, project.given, project.do)])
    view = ResultView("The network", text, drawing, lambda: marginals.table, source=project.source)
    return ReportEntry.from_view(view)
