"""An editor that adds, removes and reverses the arcs of a graph, by pointer or by keyboard."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import streamlit as st

from bnapp.charts.graph import ArcStyle, GraphDrawing
from bnapp.charts.layout import Point
from bnapp.charts.style import RED
from bnapp.model.editing import edited_graph
from bnapp.model.errors import CycleError
from bnapp.model.graph import Arc, Graph
from bnapp.ui.components import widgets
from bnapp.ui.components.canvas.component import render_graph
from bnapp.ui.session import session


def render_arc_editor(
    drawing: GraphDrawing,
    key: str,
    on_change: Callable[[Graph], object],
    *,
    graph: Graph | None = None,
    height: int = 620,
    on_node: Callable[[str], object] | None = None,
    on_move: Callable[[dict[str, Point]], object] | None = None,
) -> None:
    """Render an editable canvas, and below it widgets for the same edits.

    `on_change(new_graph)` runs before the page, and an `InputError` from it is displayed. A cycle
    is rejected and drawn in red. Pass the full `graph` if `drawing` shows only a subgraph.
    """
    current_graph, error_slot = graph or drawing.graph, f"arc editor {key}"

    def on_arc(action: str, arc: Arc) -> None:
        # Several edits can arrive in one batch, and each applies to the result of the previous one.
        nonlocal current_graph
        with session.errors.capture_error(error_slot):
            on_change(new_graph := edited_graph(current_graph, action, arc))
            current_graph = new_graph

    # The container is always present, so that an error does not remount the canvas below it.
    with st.container():
        add_hint = "Drag from a node's ⊕ to another node to add an arc."
        st.caption(f"{add_hint} Click an arc to reverse or remove it.")
        for error in session.errors.pop(error_slot)[-1:]:
            widgets.render_error(error)
            if isinstance(error, CycleError):
                arcs = pairwise(error.cycle)
                cycle_styles = {a: ArcStyle(3, RED, a not in current_graph.arcs) for a in arcs}
                drawing = replace(drawing, arcs={**drawing.arcs, **cycle_styles})
    alt = "The graph, with arcs that can be edited"
    render_graph(drawing, key, alt, height=height, on_node=on_node, on_move=on_move, on_arc=on_arc)
    _render_arc_controls(current_graph, key, on_arc)


def _render_arc_controls(graph: Graph, key: str, on_arc: Callable[[str, Arc], None]) -> None:
    select = partial(st.selectbox, options=graph.variables, index=None, placeholder="", width=145)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tail, head = (select(label, key=f"{key} {label}") or "" for label in ("Arc from", "Arc to"))
        arc = (head, tail) if (head, tail) in graph.arcs else (tail, head)
        for action in ("add", "reverse", "remove"):
            is_disabled = not (tail and head) or (arc in graph.arcs) == (action == "add")
            label, callback = f"{action.capitalize()} arc", partial(on_arc, action, arc)
            st.button(label, key=f"{key} {action}", on_click=callback, disabled=is_disabled)
