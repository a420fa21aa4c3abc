"""The Edit tab: arcs on the canvas, new variables, and pasted structures."""

from contextlib import suppress
from functools import partial

import streamlit as st

from bnapp.charts.graph import GraphDrawing
from bnapp.charts.network import draw_beliefs
from bnapp.explanation.messages import describe_network_size
from bnapp.inference.messages import SAMPLING_NOTE
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_count
from bnapp.model.graph import Graph
from bnapp.model.network import Network
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.project import edits
from bnapp.project.project import Project
from bnapp.ui.components import canvas, widgets
from bnapp.ui.session import session
from bnapp.ui.views.network import focus, query, variable_editor
from bnapp.ui.views.network.edit_actions import Edit, apply_edit, render_edit_status, submit_edit
from bnapp.ui.widget_state import WidgetKey

TAB = WidgetKey[str]("network-view")
_NAME, _STATES, _TEXT = map(WidgetKey[str], ("_new name", "_new states", "_structure text"))
_SLOT = "structure"


def render_editor(project: Project, network: Network) -> None:
    action = "see its regression or edit its table" if network.regressions else "edit its table"
    widgets.render_answer(f"{describe_network_size(network)} Click a variable to {action}.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        focus_name, graph = focus.render_focus_controls(project, network.graph)
        menus = {"Add a variable": _render_variable_form, "Paste a structure": _render_graph_form}
        for label, render_menu in (menus | {"More": _render_project_actions}).items():
            if (menu := st.popover(label, key=f"network-menu {label}", on_change="rerun")).open:
                with menu:
                    render_menu(project)
    render_edit_status(project, _SLOT)

    # The canvas shows the priors. A network too dense to query must remain editable without them.
    drawing, is_exact = GraphDrawing(graph), True
    with suppress(InputError):
        update = query.get_belief_update(network, {}, {})
        drawing = draw_beliefs(update, graph, project.layout, focus_name)
        is_exact = update.after.exact
    canvas_column, panel = focus.create_columns(drawing, [3, 2])
    on_change = partial(submit_edit, project, _SLOT, edits.replace_graph)
    callbacks = focus.build_canvas_callbacks(project, graph)
    with canvas_column:
        canvas.render_arc_editor(
            drawing, "network-editor", on_change, graph=network.graph, height=460, **callbacks
        )
        if not is_exact:
            st.caption(SAMPLING_NOTE)
    with panel:
        variable_editor.render_variable_editor(project, network, focus_name or graph.variables[0])


def render_empty_state(project: Project) -> None:
    """Render the content of every tab while the project has no network."""
    render_edit_status(project, _SLOT)
    if project.data is None:
        widgets.render_answer(
            "This network is empty. Add its first variable, or paste a structure."
        )
    else:
        widgets.render_answer("There is data, but no network yet. Learn one, or draw your own.")
        row = st.container(horizontal=True, vertical_alignment="center")
        page, graph = SITE_DIRECTORY / "pages" / "learn.py", Graph(project.data.variables)
        row.page_link(page, label="Learn a network", icon=":material/auto_awesome:")
        label = f"Start from the {format_count(len(graph.variables), 'column')}, with no arcs"
        row.button(label, on_click=_submit_graph, args=(project, edits.replace_graph, graph))
    left, right = st.columns(2, border=True)
    with left:
        _render_variable_form(project)
    with right:
        _render_graph_form(project)


def _submit_graph(project: Project, edit: Edit, graph: object) -> None:
    submit_edit(project, _SLOT, edit, graph)
    TAB.set("Edit")


def _render_variable_form(project: Project) -> None:
    def add_variable() -> None:
        name, states = _NAME.get().strip(), variable_editor.parse_states(_STATES.get())
        if apply_edit(project, _SLOT, edits.add_variable, name, states):
            _NAME.set("")
            focus.FOCUS.set(name)
            TAB.set("Edit")

    with st.form("network-new-variable", border=False):
        st.text_input("Name of the new variable", key=_NAME, persist_state="session", max_chars=200)
        text, tooltip = "\n".join(edits.DEFAULT_STATES), variable_editor.STATES_HELP
        st.text_area("Its states", text, key=_STATES, persist_state="session", help=tooltip)
        st.form_submit_button("Add variable", on_click=add_variable, type="primary")


def _render_graph_form(project: Project) -> None:
    def import_graph() -> None:
        from bnapp.formats.graphs.text import read_graph
        from bnapp.project.causal_assumptions import match_column_names

        names = [
            name for part in (project.network, project.data) if part for name in part.variables
        ]
        with session.errors.capture_error(_SLOT):
            graph = match_column_names(read_graph(_TEXT.get()), names)
            _submit_graph(project, edits.import_graph, graph)

    with st.form("network-structure", border=False):
        label = "DOT, dagitty or a model string"
        example = "[Rain][Sprinkler|Rain][Wet|Rain:Sprinkler]"
        tooltip = "These arcs replace the present ones. A new name becomes a new variable."
        st.text_area(label, key=_TEXT, persist_state="session", placeholder=example, help=tooltip)
        st.form_submit_button("Use these arcs", on_click=import_graph)


def _render_project_actions(project: Project) -> None:
    def reset_layout() -> None:
        session.update_project(project, layout={})

    st.button("Start an empty network", on_click=session.open_project, args=[Project("My network")])
    st.button("Lay out automatically", on_click=reset_layout, disabled=not project.layout)
    if project.data is not None:
        label = "Estimate every table from the data"
        if manual_tables := edits.get_manual_tables(project):
            label += f", replacing {format_count(len(manual_tables), 'typed table')}"
        st.button(label, on_click=submit_edit, args=(project, _SLOT, edits.refit_tables))
