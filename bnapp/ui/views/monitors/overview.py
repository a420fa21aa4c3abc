"""The Verdicts tab: each variable's verdict on the graph and in a table, worst first."""

import streamlit as st

from bnapp.charts.monitors import draw_verdicts
from bnapp.model.formatting import format_count, format_p_value
from bnapp.model.graph import Graph
from bnapp.monitors.messages import SCORES
from bnapp.monitors.overview import MonitorOverview, add_path_tests
from bnapp.project.edits import replace_graph
from bnapp.ui import jobs
from bnapp.ui.components import canvas, plain_table, widgets
from bnapp.ui.session import session
from bnapp.ui.views.monitors import controls
from bnapp.ui.views.monitors.stages import get_direct_overview, is_small_input


def render_tab(selection: controls.MonitorSelection) -> None:
    if (overview := get_direct_overview(selection.config)) is not None:
        is_fast, args = is_small_input(selection.config), (overview, selection.score)
        with jobs.defer_job(is_fast, "Calibrating", args, add_path_tests, *args) as full_overview:
            _render_overview(selection, full_overview or overview, full_overview is not None)


def _render_overview(
    selection: controls.MonitorSelection, overview: MonitorOverview, is_complete: bool
) -> None:
    project, args = selection.project, (overview, selection.project.layout)
    drawing = session.cache.get_or_compute("verdict drawing", args, lambda: draw_verdicts(*args))
    text = overview.sentence if is_complete or overview.alarm else "No fault has been found so far."
    options = f"{selection.format_options()}, score={selection.score!r}, seed=0"
    code = f"result = bnapp.monitor_overview(net, rows{options}).table"
    settings = {"Score": SCORES[selection.score], "Seed": 0}
    view = selection.build_view("Verdicts", text, drawing, lambda: overview.table, code, settings)
    widgets.render_answer(text)
    graph_column, table_column = st.columns([3, 2], gap="medium")
    with graph_column:
        alt = "The graph, with a verdict on each variable"
        canvas.render_graph(drawing, "monitors-verdicts", alt, height=520, on_node=_open_node_tab)
    with table_column:
        if overview.alarm:
            st.markdown(widgets.to_markdown(overview.verdicts[overview.flagged[0]].message))
        arcs, graph = overview.arcs_to_try, selection.config.model.graph
        label = f"Add {format_count(len(arcs), 'dashed arc')} to the model"
        can_edit = selection.source == controls.PROJECT_DATA
        if arcs and can_edit and st.button(label, icon=":material/add:"):
            edit = replace_graph(project, Graph(graph.variables, [*graph.arcs, *arcs]))
            session.update_project(project, **edit.changes)
            st.rerun()
        rows = [
            (name, result.verdict, format_p_value(result.p_value))
            for name, result in overview.verdicts.items()
        ]
        headings = ["Worst first", "Verdict", "Corrected p"]
        plain_table.render_table(headings, rows, "The variables, worst first")
    caveat = "" if is_complete else "The Z paths are still to be judged, and can only add alarms. "
    st.caption(
        f"{caveat}Click a variable to see its monitors and what to try. The verdicts are "
        "corrected for the number of checks, so a correct model raises an alarm anywhere at most "
        "about 1 time in 20."
    )
    if is_complete:
        widgets.render_export_controls(view)


def _open_node_tab(name: str) -> None:
    controls.VARIABLE_KEY.set(name)
    controls.TAB_KEY.set(controls.NODE_TAB)
