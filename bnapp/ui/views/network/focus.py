"""The variable in focus, and the subgraph that the canvas shows around it."""

import math
from collections.abc import Sequence
from typing import Any

import streamlit as st

from bnapp.charts.graph import GraphDrawing
from bnapp.charts.network import count_arcs
from bnapp.model.editing import extract_neighbourhood
from bnapp.model.graph import Graph
from bnapp.project.project import Project
from bnapp.ui.components.workspace import persist_widget
from bnapp.ui.session import session
from bnapp.ui.widget_state import WidgetKey

FOCUS = WidgetKey[str | None]("network-focus")
MAX_SMALL_VARIABLES = 12
_DEPTHS = {"Whole network": 0, "Neighbours": 1, "Two steps out": 2}
_MAX_DEFAULT_FULL, _MAX_DRAWN, _MAX_NEIGHBOURS, _MAX_START_DEGREE = 100, 1_500, 60, 6
_MAX_COLUMN_WIDTH = 850


def render_focus_controls(project: Project, graph: Graph) -> tuple[str | None, Graph]:
    """Return the variable in focus and the graph to draw."""
    if FOCUS.get() is not None and FOCUS.get() not in graph:
        FOCUS.set(None)
    options = persist_widget(project, FOCUS)
    focus = st.selectbox(
        "Focus on", graph.variables, None, placeholder="Find a variable", width=190, **options
    )
    if (node_count := len(graph.variables)) <= MAX_SMALL_VARIABLES:
        return focus, graph
    views, is_large = list(_DEPTHS)[node_count > _MAX_DRAWN :], node_count > _MAX_DEFAULT_FULL
    tooltip = "A variable's neighbours are its parents, its children and their other parents."
    options = persist_widget(project, "network-show-large" if is_large else "network-show")
    index = views.index("Neighbours") if is_large else 0
    if not (
        depth := _DEPTHS[st.selectbox("Show", views, index, help=tooltip, width=160, **options)]
    ):
        return focus, graph
    # Cached, so that the subgraph is unchanged when a click changes the evidence.
    start_node = session.cache.get_or_compute(
        "start", graph.variables, lambda: [*project.given, find_hub(graph, _MAX_START_DEGREE)][0]
    )
    return focus, extract_neighbourhood(graph, focus or start_node, depth, _MAX_NEIGHBOURS)


def build_canvas_callbacks(project: Project, graph: Graph) -> dict[str, Any]:
    """Return the callbacks that focus on a node and, if `graph` is complete, save its layout."""

    def save_layout(positions: object) -> None:
        session.update_project(session.project or project, layout=positions)

    is_complete = project.network is not None and graph is project.network.graph
    return {"on_node": FOCUS.set, "on_move": save_layout if is_complete else None}


def find_hub(graph: Graph, max_degree: float = math.inf) -> str:
    """Return the variable of highest degree up to `max_degree`, or else of lowest degree."""
    degrees = {name: count_arcs(graph, name) for name in reversed(graph.order)}
    return max(degrees, key=lambda name: degrees[name] * (1 if degrees[name] <= max_degree else -1))


def create_columns(drawing: GraphDrawing, widths: list[int]) -> Sequence[Any]:
    """Return containers for the canvas and a panel: columns, unless `drawing` is too wide."""
    is_narrow = drawing.geometry.bounding_box[2] <= _MAX_COLUMN_WIDTH
    return st.columns(widths, gap="medium") if is_narrow else (st.container(), st.container())
