"""An answer and its distances as curves over one parameter, and as a surface over two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.model.arrays import Floats
from bnapp.sensitivity.curves import SensitivityCurve
from bnapp.sensitivity.surfaces import SensitivitySurface

_DASHES = ("solid", "dash", "dot")
_PANEL_GAP = 0.11
_WRAP_WIDTH = 44
"""The characters per line that fit on a phone."""
_CURVE_TOOLTIP = "%{y:.4g} at %{x:.4g}<extra></extra>"
_HEADING = {"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom", "x": 0}


@dataclass(frozen=True)
class PanelSeries:
    """One curve in each panel, over the same `x`."""

    name: str
    x: Floats
    ys: Sequence[Floats]
    current_x: float
    current_ys: Sequence[float]
    x_limits: Sequence[float] = ()


def plot_panels(series: Sequence[PanelSeries], titles: Sequence[str], x_title: str) -> Figure:
    """Plot curves in panels that share the x axis, with a marker at the current value."""
    traces, has_legend, step = [], len(series) > 1, (1 + _PANEL_GAP) / len(titles)
    layout: dict[str, Any] = {"annotations": [], "shapes": [], "height": 460}
    for panel, title in enumerate(titles):
        suffix, y_max = f"{panel + 1}" if panel else "", 1 - panel * step
        y_min = max(y_max - step + _PANEL_GAP, 0)
        layout[f"yaxis{suffix}"] = {"domain": [y_min, y_max], "automargin": True}
        heading = {"text": _wrap_label(title), "y": y_max, "showarrow": False, "align": "left"}
        layout["annotations"].append(heading | _HEADING)
        for index, item in enumerate(series):
            color, dash = style.SERIES[index % len(style.SERIES)], _DASHES[index % len(_DASHES)]
            fields = {"yaxis": f"y{suffix}", "legendgroup": str(index)}
            y = np.where(np.isfinite(item.ys[panel]), item.ys[panel], np.nan)
            curve = style.build_scatter("lines", item.x, y, hovertemplate=_CURVE_TOOLTIP, **fields)
            curve |= {"name": _wrap_label(item.name), "showlegend": panel == 0 and has_legend}
            traces.append(curve | {"line": {"color": color, "dash": dash, "width": 2.5}})
            marker = _build_marker(item.current_x, item.current_ys[panel], color, 10) | fields
            traces.append(marker | {"hovertemplate": f"now {_CURVE_TOOLTIP}", "showlegend": False})
            limit_lines = [style.build_vertical_line(x, color) for x in item.x_limits]
            layout["shapes"] += [line | {"yref": f"y{suffix} domain"} for line in limit_lines]
    layout["margin"] = {"t": 52, "b": 100 if has_legend else 64}
    layout["legend"] = {"orientation": "h", "x": 0, "y": -0.2, "yanchor": "top"}
    layout["xaxis"] = {"title": {"text": _wrap_label(x_title)}, "anchor": f"y{suffix}"}
    return style.build_figure(traces, **layout)


def plot_sensitivity_curves(curves: Sequence[SensitivityCurve]) -> tuple[Figure, Figure]:
    """Return the figure of the answers and the figure of the distances."""
    parameters_differ = any(curve.parameter != curves[0].parameter for curve in curves)
    schemes_differ = len({curve.scheme for curve in curves}) > 1
    answer_series, distance_series = [], []
    for curve in curves:
        labels = [str(curve.parameter)] * parameters_differ + [curve.scheme] * schemes_differ
        ys = [curve.cd_distance, curve.kl_divergence, curve.jeffreys_distance]
        name, x, current_x = ", ".join(labels), curve.values, curve.value
        answer_series.append(PanelSeries(name, x, [curve.answers], current_x, [curve.answer]))
        distance_series.append(PanelSeries(name, x, ys, current_x, [0] * 3))
    if len(x_title := str(curves[0].parameter)) > _WRAP_WIDTH or parameters_differ:
        x_title = "The parameter's value"
    titles = ["CD distance", "KL divergence", "Jeffreys distance"]
    answer_figure = plot_panels(answer_series, ["The answer"], x_title)
    return answer_figure, plot_panels(distance_series, titles, x_title)


def plot_surface(surface: SensitivitySurface) -> Figure:
    x_axis, y_axis = (
        {"title": {"text": _wrap_label(parameter)}, "range": values[[0, -1]].tolist()}
        for parameter, values in zip(
            surface.parameters, (surface.values, surface.second_values), strict=True
        )
    )
    grid = {"type": "contour", "x": surface.values, "y": surface.second_values}
    grid["z"] = surface.answers.T
    appearance = {
        "colorscale": [[0, "#EAF3FA"], [1, "#3D97D3"]],
        "contours": {"showlabels": True, "labelfont": {"color": "#10212E"}},
        "line": {"color": "#10212E"},
        "showscale": False,
        "hovertemplate": "%{z:.4g} at %{x:.3g} and %{y:.3g}<extra></extra>",
    }
    marker = _build_marker(*surface.now, style.RED, 12) | {"hovertemplate": "now<extra></extra>"}
    traces = [grid | appearance, marker]
    return style.build_figure(traces, height=460, showlegend=False, xaxis=x_axis, yaxis=y_axis)


def _build_marker(x: float, y: float, color: str, size: int) -> dict[str, Any]:
    marker = {"color": color, "size": size}
    return style.build_scatter("markers", [x], [y], marker=marker, cliponaxis=False)


def _wrap_label(text: object) -> str:
    return style.escape_label(text, _WRAP_WIDTH)
