"""The Streamlit component that renders a `GraphDrawing` and dispatches its events."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from bnapp.charts.graph import (
    CELL_HEIGHT,
    HISTOGRAM_LINES,
    LINE_HEIGHT,
    TITLE_HEIGHT,
    GraphDrawing,
    StateBar,
    get_midpoint,
)
from bnapp.charts.layout import Point
from bnapp.model.formatting import format_bar_percent
from bnapp.model.graph import Arc
from bnapp.ui.components.canvas.events import Event, EventDispatcher
from bnapp.ui.session import session
from bnapp.ui.streamlit_internals import IDLE_CHECK_SCRIPT
from bnapp.ui.widget_state import WidgetKey

_DIRECTORY = Path(__file__).parent
# The scripts are concatenated into one module, because inline code cannot import sibling files.
_SCRIPTS = ("rendering.js", "histogram.js", "viewport.js", "canvas.js")
_mount_component = st.components.v2.component(
    "bnapp_canvas",
    css=(_DIRECTORY / "canvas.css").read_text("utf-8"),
    js="\n".join(
        [IDLE_CHECK_SCRIPT, *((_DIRECTORY / name).read_text("utf-8") for name in _SCRIPTS)]
    ),
)


def render_graph(
    drawing: GraphDrawing,
    key: str,
    alt: str,
    *,
    height: int = 620,
    on_node: Callable[[str], object] | None = None,
    on_state: Callable[[str, str], object] | None = None,
    on_value: Callable[[str, str], object] | None = None,
    on_move: Callable[[dict[str, Point]], object] | None = None,
    on_arc: Callable[[str, Arc], object] | None = None,
) -> None:
    """Render `drawing`, scaled to the page width and, as far as it stays legible, to `height`.

    Each callback enables one interaction, and runs before the page like a widget's callback:
    `on_node(name)`, `on_state(name, state)`, `on_value(name, text of a number, or "" to retract)`,
    `on_move(positions of all nodes)` and `on_arc("add" | "remove" | "reverse", (start, end))`.
    `on_node` must be idempotent.
    """
    dispatcher = session.get_view_state(EventDispatcher)

    def handle_event(event: Event) -> None:
        match event:
            case ["node", str(name)] if on_node and name in drawing.graph:
                on_node(name)
            case ["state", str(name), str(state)] if on_state and name in drawing.graph:
                on_state(name, state)
            case ["value", str(name), str(text)] if on_value and name in drawing.graph:
                on_value(name, text)
            case ["move", list(positions)] if on_move:
                on_move({name: (float(x), float(y)) for name, x, y in positions})
            case ["add" | "remove" | "reverse" as action, str(start), str(end)] if on_arc:
                on_arc(action, (start, end))

    def dispatch_events() -> None:
        events = (WidgetKey[dict[str, Any]](key).get() or {}).get("events") or ()
        dispatcher.dispatch_events(key, events, handle_event)

    callbacks = {
        "node": on_node,
        "state": on_state,
        "value": on_value,
        "move": on_move,
        "arc": on_arc,
    }
    enabled_flags = {name: callback is not None for name, callback in callbacks.items()}
    data = _serialize_drawing(drawing) | {"alt": alt, "height": height, "enabled": enabled_flags}
    data["acknowledged"] = dispatcher.get_last_timestamp(key)
    _mount_component(key=key, data=data, on_events_change=dispatch_events)


def _serialize_drawing(drawing: GraphDrawing) -> dict[str, Any]:
    geometry, nodes, arcs = drawing.geometry, [], []
    for name, centre in geometry.centres.items():
        node = drawing.get_node_style(name)
        bars = list(map(_serialize_bar, node.visible_bars))
        entry = vars(node) | {"name": name, "bars": bars, "footnote": node.footnote}
        entry["histogram"] = node.histogram and vars(node.histogram)
        entry["box"] = [*map(round, centre), *geometry.sizes[name]]
        nodes.append({key: value for key, value in entry.items() if value})
    for arc, route in geometry.routes.items():
        points = [(round(x), round(y)) for x, y in route]
        entry = vars(drawing.get_arc_style(arc)) | {"ends": arc, "points": points}
        entry["exists"] = arc[0] in drawing.graph.parents(arc[1])
        arcs.append(entry | {"midpoint": get_midpoint(route)} if entry["note"] else entry)
    metrics = {"title": TITLE_HEIGHT, "line": LINE_HEIGHT}
    metrics |= {"histogramLines": HISTOGRAM_LINES, "cell": CELL_HEIGHT}
    return {"viewBox": geometry.bounding_box, "metrics": metrics, "nodes": nodes, "arcs": arcs}


def _serialize_bar(bar: StateBar) -> list[object]:
    values: list[object] = [bar.state, bar.is_selected]
    for probability in (bar.probability, bar.previous_probability):
        if probability is not None:
            values += [round(probability, 3), format_bar_percent(probability)]
    return values
