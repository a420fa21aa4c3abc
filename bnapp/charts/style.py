"""The style of all charts. The palette is distinguishable with color blindness, in either theme."""

import html
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from string.templatelib import Template
from typing import Any

from plotly.graph_objects import Figure

from bnapp.model.formatting import format_template

# Okabe and Ito's palette, in shades with enough contrast on both white and near-black. With
# red-green color blindness, their original purple is indistinguishable from GREY.
BLUE, ORANGE, GREEN, RED = "#1F83C4", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY = "#9C4A82", "#56B4E9", "#8A8F98"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY)

LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
DECORATION: dict[str, Any] = {"hoverinfo": "skip", "showlegend": False}
"""The options of a trace that has neither a tooltip nor a legend entry."""

type Trace = Mapping[str, Any]


def build_figure(traces: Iterable[Trace], **layout: Any) -> Figure:
    """Build a figure from nested dictionaries (no shorthand keys such as `marker_color`).

    Plotly's validation would dominate the response time, so only the tests run it.
    """
    for axis in ("xaxis", "yaxis"):
        layout[axis] = {"automargin": True, **layout.get(axis, {})}
    # If a margin is too small for the axes or the legend, plotly draws the figure twice.
    x_axis, y_axis = layout["xaxis"], layout["yaxis"]
    left_margin = 76 if "title" in y_axis else 44 if y_axis.get("showticklabels", True) else 16
    margin = {"l": left_margin, "r": 24, "t": 38, "b": 64 if "title" in x_axis else 34}
    layout["margin"] = margin | layout.get("margin", {})
    defaults = {"height": 380, "colorway": SERIES, "legend": LEGEND, "dragmode": False}
    return Figure(data=list(traces), layout={"template": {}, **defaults, **layout}, _validate=False)


def restore_figure(figure_json: Mapping[str, Any]) -> Figure:
    """Build a figure from its parsed JSON."""
    return build_figure(deepcopy(figure_json["data"]), **deepcopy(figure_json["layout"]))


def build_scatter(mode: str, x: object, y: object, **options: Any) -> dict[str, Any]:
    return {"type": "scatter", "mode": mode, "x": x, "y": y, **options}


def build_bars(x: object, y: object, width: float, color: object, **options: Any) -> dict[str, Any]:
    return {"type": "bar", "x": x, "y": y, "width": width, "marker": {"color": color}, **options}


def escape_label(text: object, wrap_width: int = 0) -> str:
    """Escape plain text for plotly. With `wrap_width`, wrap it to at most three lines."""
    lines = [str(text)]
    if wrap_width:
        lines = textwrap.wrap(lines[0], wrap_width, max_lines=3, placeholder="…")
    escaped_text = "<br>".join(html.escape(line, quote=False) for line in lines)
    return escaped_text.replace("$", "&#36;").replace("%{", "&#37;{")


def format_label(template: Template) -> str:
    """Format a template string of plotly markup, escaping the interpolated values."""
    return format_template(template, escape_label)


def to_rgba(color: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def compute_chart_height(bar_count: int, row_height: int = 34) -> int:
    """Return the height in pixels of a horizontal bar chart."""
    return 100 + row_height * max(bar_count, 2)


def build_row_labels(names: Iterable[str], x: float) -> Trace:
    """Build a trace with each name above its row (y = 0, 1, ...), left-aligned at `x`.

    Unlike tick labels, these leave the full width of a narrow screen to the bars.
    """
    labels = [escape_label(name if len(name) <= 120 else f"{name[:119]}…") for name in names]
    y = [row - 0.44 for row in range(len(labels))]
    trace = build_scatter("text", [x] * len(y), y, text=labels, cliponaxis=False, **DECORATION)
    return trace | {"textposition": "middle right", "textfont": {"size": 13}}


def build_row_axis(row_count: int, show_grid: bool = False) -> dict[str, Any]:
    """Build the y axis for `build_row_labels`. Grid lines associate a label with a distant bar."""
    ticks = {"showticklabels": False, "tickvals": [row + 0.34 for row in range(row_count - 1)]}
    grid = {"visible": show_grid, "showgrid": show_grid, "zeroline": False}
    return {"range": [row_count - 0.6, -0.75], **ticks, **grid}


def build_bar_chart(
    names: Sequence[str], values: Sequence[float], texts: Iterable[str], title: str, **x_axis: Any
) -> Figure:
    """Build labeled horizontal bars in the given order. Negative values are orange."""
    colors = [ORANGE if value < 0 else BLUE for value in values]
    bars = build_bars([*values], [*range(len(values))], 0.42, colors, orientation="h")
    bars |= {"text": [*texts], "textposition": "outside", "constraintext": "none"}
    min_x, max_x = min([0, *values]), max([0, *values])
    padding = 0.18 * (max_x - min_x) or 1
    limits = [min_x - padding * (min_x < 0), max_x + padding * (max_x > 0 or min_x == 0)]
    return build_figure(
        [bars | {"cliponaxis": False, "hoverinfo": "skip"}, build_row_labels(names, limits[0])],
        height=compute_chart_height(len(names), 44),
        showlegend=False,
        xaxis={"title": {"text": escape_label(title)}, "range": limits, "showgrid": True, **x_axis},
        yaxis=build_row_axis(len(names)),
    )


def build_vertical_line(x: float, color: str = GREY, dash: str = "dot", width: int = 1) -> dict:
    """Build a layout shape that spans the chart's height at `x`."""
    line = {"color": color, "width": width, "dash": dash}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}
