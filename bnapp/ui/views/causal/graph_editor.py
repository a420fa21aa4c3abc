"""The "Graph and data" tab: the causal graph's editor, its hidden variables and the data upload."""

from dataclasses import replace
from functools import partial

import streamlit as st

from bnapp.charts.causal import build_causal_drawing
from bnapp.charts.layout import Point
from bnapp.examples.causal import LAYOUT_KEY, QUESTION_KEY
from bnapp.formats.graphs.graph_builder import GraphFile
from bnapp.formats.graphs.text import read_graph, write_graph
from bnapp.model.editing import extract_subgraph
from bnapp.model.formatting import format_list
from bnapp.model.graph import Graph
from bnapp.project.causal_assumptions import CausalAssumptions, match_column_names
from bnapp.project.project import Project
from bnapp.ui.components import canvas, uploads, widgets
from bnapp.ui.session import Upload, session
from bnapp.ui.views.causal.effect_details import render_note
from bnapp.ui.views.causal.question import get_positions
from bnapp.ui.widget_state import WidgetKey

_VARIABLES, _HIDDEN = WidgetKey[list[str]]("causal members"), WidgetKey[list[str]]("causal hidden")
_GRAPH_TEXT = WidgetKey[str]("causal text")
_ERROR_SLOT = "causal graph"
_UPLOAD_NOTE = "The graph is kept if the file has a column for each of its measured variables."


def render_graph_editor(project: Project, assumptions: CausalAssumptions) -> None:
    # A drag and an arc edit can arrive in one batch, so each applies to the latest project.
    def save_positions(positions: dict[str, Point]) -> None:
        latest_project = session.project or project
        layout = {name: list(point) for name, point in positions.items()}
        settings = {**latest_project.settings, LAYOUT_KEY: layout}
        session.update_project(latest_project, settings=settings)

    def save_graph(graph: Graph) -> None:
        session.update_project(session.project or project, causal_graph=graph)

    instruction = "Draw an arc from each cause to its effect. A missing arc claims no effect."
    widgets.render_answer(instruction)
    editor_column, input_column = st.columns([2, 1], gap="medium")
    drawing = build_causal_drawing(assumptions.graph, assumptions.hidden, get_positions(project))
    with editor_column:
        canvas.render_arc_editor(
            drawing, "causal editor", save_graph, height=460, on_move=save_positions
        )
    with input_column:
        _render_variable_inputs(project, assumptions)
        _render_text_form(project, assumptions)
        on_upload = partial(_open_upload, project, assumptions)
        uploads.render_uploader("Your own data: one row for each case", "causal file", on_upload)
        recipe = None if project.example or project.data is None else project.data.recipe
        if recipe and recipe.notes:
            render_note(" ".join(recipe.notes))
        render_note(_UPLOAD_NOTE)


def _render_variable_inputs(project: Project, assumptions: CausalAssumptions) -> None:
    graph, columns = assumptions.graph, assumptions.columns

    @session.errors.capture_error(_ERROR_SLOT)
    def save_variables(names: list[str], hidden: list[str]) -> None:
        arcs = extract_subgraph(graph, [name for name in names if name in graph]).arcs
        session.update_project(project, causal_graph=Graph(names, arcs), hidden=tuple(hidden))

    def update_variables() -> None:
        names = _VARIABLES.get()
        save_variables(names, [name for name in project.hidden if name in names])

    def update_hidden() -> None:
        hidden = _HIDDEN.get()
        # A variable with no column is removed when it is no longer hidden.
        removed_names = set(assumptions.hidden) - {*hidden, *columns} if columns else set()
        names = dict.fromkeys([*graph.variables, *hidden])
        save_variables([name for name in names if name not in removed_names], hidden)

    _HIDDEN.set(list(assumptions.hidden))
    _VARIABLES.set(list(graph.variables))
    render_input = partial(st.multiselect, accept_new_options=True, select_all=False)
    names, hint = list(graph.variables), "Pick a variable, or type a new name"
    render_input("Hidden causes", names, key=_HIDDEN, on_change=update_hidden, placeholder=hint)
    names = list(dict.fromkeys([*names, *columns]))
    render_input("Variables in the graph", names, key=_VARIABLES, on_change=update_variables)


def _render_text_form(project: Project, assumptions: CausalAssumptions) -> None:
    with st.form("causal paste", border=False):
        example = "dag { z -> x -> y; z -> y; x <-> y }"
        st.text_area("Or paste dagitty or DOT text", key=_GRAPH_TEXT, placeholder=example)
        on_click = session.errors.capture_error(_ERROR_SLOT)(_apply_graph_text)
        st.form_submit_button("Use this graph", on_click=on_click, args=(project, assumptions))
    with st.container():
        widgets.render_queued_errors(_ERROR_SLOT)
        if names := [name for name in assumptions.hidden if name not in project.hidden]:
            render_note(f"No column is named {format_list(names, 'or')}, so that counts as hidden.")
    export_graph = partial(write_graph, assumptions.graph, "dagitty", assumptions.hidden)
    name = f"{widgets.to_file_stem(project.name)}-dagitty.txt"
    render_button = partial(st.download_button, type="tertiary", icon=":material/download:")
    render_button("Download the graph", export_graph, name, on_click="ignore")


def _apply_graph_text(project: Project, assumptions: CausalAssumptions) -> None:
    graph_file = match_column_names(read_graph(_GRAPH_TEXT.get()), assumptions.columns)
    # A graph that shares no variable with the source starts a new project.
    if set(assumptions.columns).isdisjoint(graph_file.graph.variables):
        project = Project("Pasted graph")
    layout = {name: list(point) for name, point in graph_file.layout.items()}
    settings = {**project.settings, LAYOUT_KEY: layout}
    if graph_file.exposure and graph_file.outcome:
        settings[QUESTION_KEY] = [graph_file.exposure, graph_file.outcome, None]
    graph, hidden = graph_file.graph, graph_file.hidden
    session.update_project(project, causal_graph=graph, hidden=hidden, settings=settings)


def _open_upload(project: Project, assumptions: CausalAssumptions, upload: Upload) -> None:
    """Open `upload` as a new project, with the current graph if it has all measured variables."""
    from bnapp.backends.reading import read_data

    with st.spinner("Reading the file"):
        data = read_data(upload.content, upload.name, measure_all=True)
    graph_file = GraphFile(assumptions.graph, assumptions.hidden)
    match project.settings.get(QUESTION_KEY):
        case [str(treatment), str(outcome), _]:
            graph_file = replace(graph_file, exposure=treatment, outcome=outcome)
    graph_file = match_column_names(graph_file, data.variables)
    graph, is_learned = graph_file.graph, project.learned
    project = Project(upload.name, data=data, source=upload.name)
    if assumptions.measured and set(graph.variables) <= {*graph_file.hidden, *data.variables}:
        settings = {QUESTION_KEY: [graph_file.exposure, graph_file.outcome, None]}
        project = replace(project, causal_graph=graph, hidden=graph_file.hidden, settings=settings)
        project = replace(project, learned=is_learned)
    session.open_project(project)
