"""Charts and graph drawings of the monitors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.charts.graph import ArcStyle, GraphDrawing, NodeStyle
from bnapp.charts.layout import Point
from bnapp.model.arrays import Floats, Ints
from bnapp.model.formatting import format_rounded_percent
from bnapp.model.graph import Graph
from bnapp.monitors.config import MonitorConfig
from bnapp.monitors.global_score import StructureComparison
from bnapp.monitors.messages import NO_DATA, NO_FAULT, POOR_FORECASTS, format_order_values
from bnapp.monitors.node import MonitorBand, NodeMonitor
from bnapp.monitors.overview import MonitorOverview
from bnapp.monitors.row_scores import RowScores

_BUCKET_COUNT, _MAX_BARS = 700, 25
_BAND_FILL = {"fill": "tonexty", "fillcolor": style.to_rgba(style.GREY, 0.22)}
_VERDICT_COLORS = {NO_FAULT: style.GREEN, POOR_FORECASTS: style.ORANGE, NO_DATA: ""}


def downsample_indices(values: Floats) -> Ints:
    """Return the first and last index, and those of each bucket's minimum and maximum."""
    if len(values) <= 2 * _BUCKET_COUNT:
        return np.arange(len(values))
    width = -(-len(values) // _BUCKET_COUNT)
    buckets = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    is_nan, starts = np.isnan(buckets), np.arange(len(buckets)) * width
    minima = starts + np.where(is_nan, np.inf, buckets).argmin(axis=1)
    maxima = starts + np.where(is_nan, -np.inf, buckets).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], minima, maxima]))


def draw_verdicts(overview: MonitorOverview, positions: Mapping[str, Point]) -> GraphDrawing:
    nodes = {}
    for name, result in overview.verdicts.items():
        color = _VERDICT_COLORS.get(result.verdict, style.RED)
        note = "no fault" if result.verdict == NO_FAULT else result.verdict
        nodes[name] = NodeStyle(colour=color, note=note, dashed=result.verdict == NO_DATA)
    arcs = dict.fromkeys(overview.arcs_to_try, ArcStyle(2.5, style.RED, dashed=True, note="try"))
    return GraphDrawing(overview.trial.model.graph, nodes, arcs, positions)


def draw_arc_differences(graph: Graph, other_graph: Graph, color: str) -> GraphDrawing:
    """Draw `graph`, highlighting the arcs that `other_graph` lacks."""
    other_arcs, highlight = set(other_graph.arcs), ArcStyle(3, color)
    return GraphDrawing(graph, arcs={arc: highlight for arc in graph.arcs if arc not in other_arcs})


def plot_z_path(monitor: NodeMonitor, band: MonitorBand | None) -> Figure:
    """Plot Z with the ±1.96 lines and, given a band, the surplus with the largest deviation."""
    traces, y_axis = _build_path_panel(monitor, band, 0, "Z (surprise)")
    limits, x_axis = [traces[-1]["x"][0], traces[-1]["x"][-1]], _build_row_axis(monitor.trial)
    lines = {"type": "scatter", "mode": "lines", "name": "±1.96", "hoverinfo": "skip"}
    points = {"x": [*limits, None, *limits], "y": [1.96, 1.96, None, -1.96, -1.96]}
    traces.append({**lines, **points, "line": {"color": style.GREY, "dash": "dot", "width": 1.5}})
    axes = {"xaxis": x_axis, "yaxis": y_axis}
    if band is not None and band.nearest:
        title = style.escape_label(f"Surplus of “{monitor.states[band.nearest - 1]}”", 20)
        surplus_traces, surplus_axis = _build_path_panel(monitor, band, band.nearest, title)
        traces += surplus_traces
        axes["yaxis2"] = surplus_axis | {"domain": [0, 0.31], "automargin": True}
        x_axis["anchor"], y_axis["domain"] = "y2", [0.38, 1]
    return style.build_figure(traces, hovermode="closest", height=520, **axes)


def _build_path_panel(
    monitor: NodeMonitor, band: MonitorBand | None, path_index: int, title: str
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return the traces of the band, the rows outside it and the path, and their y axis."""
    config, indices = monitor.trial, downsample_indices(monitor.paths[path_index])
    if band is not None:
        indices = np.union1d(indices, [band.outside[path_index].argmax()])
    x, y = _get_x_values(config, indices), monitor.paths[path_index, indices]
    name, axis = ("Surplus", "y2") if path_index else ("Z", "y")
    base = {"type": "scatter", "mode": "lines", "x": x, "yaxis": axis, "showlegend": not path_index}
    traces, extent = [], [2.2, -2.2, *y]
    if band is not None:
        low, high = band.low[path_index, indices], band.high[path_index, indices]
        edge = base | {"line": {"width": 0}, "hoverinfo": "skip"}
        label = format_rounded_percent(1 - monitor.level)
        traces.append(edge | {"y": low.round(3), "showlegend": False})
        traces.append(edge | {"y": high.round(3), "name": f"{label} band"} | _BAND_FILL)
        if (is_outside := band.outside[path_index, indices]).any():
            markers = {"x": x[is_outside], "y": y[is_outside], "name": "Outside the band"}
            markers |= {"mode": "markers", "marker": {"color": style.RED, "size": 7}}
            traces.append(base | markers | {"hoverinfo": "skip"})
        # The band is very wide over the first rows, and would compress the rest of the axis.
        extent += [*low[len(low) // 6 :], *high[len(high) // 6 :]]
    states = [*map(style.escape_label, config.network.states(monitor.variable)), "blank"]
    codes = config.data.get_column(monitor.variable)[indices]
    row_labels = _label_rows(config, indices)
    texts = [f"{label}: {states[code]}" for label, code in zip(row_labels, codes, strict=True)]
    line = {"y": y, "name": name, "line": {"color": style.BLUE, "width": 2}, "text": texts}
    line["hovertemplate"] = f"%{{text}}<br>{name} = %{{y:.2f}}<extra></extra>"
    y_min, y_max = float(np.nanmin(extent)), float(np.nanmax(extent))
    margin = 0.06 * (y_max - y_min)
    y_axis = {"range": [y_min - margin, y_max + margin], "title": {"text": title}}
    return [*traces, base | line], y_axis


def _is_in_file_order(config: MonitorConfig) -> bool:
    return config.source_indices is None or bool((np.diff(config.source_indices) > 0).all())


def _get_x_values(config: MonitorConfig, indices: Ints) -> Ints:
    return config.row_numbers[indices] if _is_in_file_order(config) else indices + 1


def _build_row_axis(config: MonitorConfig) -> dict[str, Any]:
    order = style.escape_label(f"by {config.order_by}") if config.order_by else "shuffled"
    return {"title": {"text": "Row" if _is_in_file_order(config) else f"Rows so far, {order}"}}


def _label_rows(config: MonitorConfig, indices: Ints) -> list[str]:
    numbers, values = config.row_numbers[indices].tolist(), format_order_values(config, indices)
    suffixes = (
        style.escape_label(f" ({config.order_by} {text})") if text else "" for text in values
    )
    return [f"Row {number:,}{suffix}" for number, suffix in zip(numbers, suffixes, strict=True)]


def plot_variable_values(values: Mapping[str, float], title: str) -> Figure:
    """Plot a bar for each of the finite `values` that are largest in magnitude."""
    names = sorted((v for v in values if np.isfinite(values[v])), key=lambda v: -abs(values[v]))
    if len(names) > _MAX_BARS:
        names, title = names[:_MAX_BARS], f"{title} (the largest {_MAX_BARS} of {len(names):,})"
    lengths = [values[name] for name in names]
    return style.build_bar_chart(names, lengths, (f"{value:,.2f}" for value in lengths), title)


def plot_running_bayes_factor(comparison: StructureComparison) -> Figure:
    config, (checkpoints, values) = comparison.trial, comparison.running
    line = {"type": "scatter", "mode": "lines", "x": _get_x_values(config, checkpoints - 1)}
    line |= {"y": values, "text": _label_rows(config, checkpoints - 1)}
    line |= {"hovertemplate": "%{text}: %{y:.2f}<extra></extra>", "line": {"color": style.BLUE}}
    y_axis = {"title": {"text": "Log Bayes factor"}}
    return style.build_figure([line], height=300, xaxis=_build_row_axis(config), yaxis=y_axis)


def plot_row_scores(result: RowScores, top_count: int) -> Figure:
    """Plot each row's score and highlight the highest. Infinite scores are drawn at the top."""
    config, scores, is_finite = result.trial, result.values, np.isfinite(result.values)
    y = np.where(is_finite, scores, 1.15 * scores[is_finite].max(initial=1))

    def build_trace(indices: Ints, name: str, **marker: object) -> dict[str, Any]:
        values = (f"{s:.2f}" if np.isfinite(s) else "impossible" for s in scores[indices])
        texts = [*map("{}: {}".format, _label_rows(config, indices), values, strict=True)]
        trace: dict[str, Any] = {"type": "scatter", "mode": "markers", "name": name}
        trace |= {"text": texts, "x": _get_x_values(config, indices), "y": y[indices]}
        return trace | {"marker": marker, "hoverinfo": "text"}

    top_indices = (-scores).argsort(kind="stable")[:top_count]
    other_indices = np.setdiff1d(downsample_indices(y), top_indices)
    label = "The rest" if len(y) <= 2 * _BUCKET_COUNT else "The extremes of the rest"
    traces = [build_trace(other_indices, label, color=style.BLUE, size=5, opacity=0.6)]
    label = f"The top {len(top_indices)}"
    traces += [build_trace(top_indices, label, color=style.RED, size=9, symbol="diamond")]
    y_axis = {"title": {"text": result.by.capitalize()}}
    return style.build_figure(traces, height=320, xaxis=_build_row_axis(config), yaxis=y_axis)
