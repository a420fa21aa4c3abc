"""The project bar at the top of each page, and widget persistence for the open project."""

from typing import Any

import streamlit as st

from bnapp.examples.catalog import EXAMPLES, HOSTED_EXAMPLE, example_project
from bnapp.project.project import Project
from bnapp.ui import links, worker
from bnapp.ui.components import project_files, widgets
from bnapp.ui.session import session
from bnapp.ui.widget_state import WidgetKey

_SELECTED_PROJECT = WidgetKey[str]("_selected project")


def render_project_bar(default: str) -> Project:
    """Return the open project or, if there is none, the example named `default`."""
    worker.warm_up_once()
    with widgets.catch_input_errors():
        links.load_project_from_url()
    default = HOSTED_EXAMPLE if HOSTED_EXAMPLE in EXAMPLES else default
    project = session.project or example_project(default)
    links.write_project_to_url(session.project)
    titles = {"": f"{session.own_project.name} (yours)"} if session.own_project else {}
    titles |= {name: example[0] for name, example in EXAMPLES.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _SELECTED_PROJECT.set(project.example)
        st.selectbox(
            "Working on",
            list(titles),
            format_func=titles.__getitem__,
            key=_SELECTED_PROJECT,
            on_change=_open_selected_project,
            width=300,
        )
        st.button(
            "Undo", icon=":material/undo:", on_click=session.undo, disabled=not session.can_undo
        )
        project_files.render_file_controls(project)
    if project.source:
        st.caption(widgets.to_markdown(project.source))
    return project


def _open_selected_project() -> None:
    name = _SELECTED_PROJECT.get()
    if project := example_project(name) if name else session.own_project:
        session.open_project(project)


def persist_widget(project: Project, key: str) -> dict[str, Any]:
    """Return widget arguments that persist its value across pages.

    On a built-in example the value also goes into the URL. A visitor's own names never do.
    """
    if session.persistent_widgets.register_key(key, project.example):
        return widgets.bind_to_url(key)
    return {"key": key, "persist_state": "session"}


def get_code_prelude(project: Project) -> str:
    """Return the first lines of a result's code, which define `project`, `net` and `data`."""
    call = (
        f"example_project({project.example!r})"
        if project.example
        else f"read_project({project_files.get_file_name(project)!r})"
    )
    return f"import bnapp\n\nproject = bnapp.{call}\nnet, data = project.network, project.data\n"
