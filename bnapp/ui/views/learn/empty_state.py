"""The Learn page of a project that has no data."""

import streamlit as st

from bnapp.examples.catalog import example_project
from bnapp.inference.assignments import sample
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.project.project import Project
from bnapp.ui.components import widgets
from bnapp.ui.session import session

_SIMULATED_ROWS = 5_000


def render_empty_state(project: Project) -> None:
    widgets.render_answer("Learning needs rows of data, and this project has none.")
    row = st.container(horizontal=True, vertical_alignment="center")
    data_page = SITE_DIRECTORY / "pages" / "data.py"
    row.page_link(data_page, label="Bring your data", icon=":material/table:")
    if project.network is not None:
        label = f"Simulate {_SIMULATED_ROWS:,} rows and learn from those"
        tooltip = "See how much of this network a search recovers from rows that it produced."
        row.button(label, help=tooltip, on_click=_open_simulated_project, args=(project,))
    label = "Open the diabetes example"
    row.button(label, on_click=lambda: session.open_project(example_project("diabetes")))


def _open_simulated_project(project: Project) -> None:
    assert project.network is not None
    name, data = project.name, sample(project.network, _SIMULATED_ROWS, seed=0)
    source = f"{len(data):,} simulated rows, drawn from {name} with seed 0. {project.source}"
    session.open_project(Project(f"{name}, simulated", None, data, source.strip()))
