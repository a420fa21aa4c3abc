"""Charts and graph drawings of causal results. Observation is orange, and intervention blue."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from bnapp.causal import messages
from bnapp.causal.bounds import Bounds
from bnapp.causal.covariate_diagnostics import CovariateBalance, SimpsonReversal
from bnapp.causal.e_value import ConfounderStrength, compute_bias_contour
from bnapp.causal.equivalent_graphs import EquivalentGraphEffects
from bnapp.causal.identification import Identification
from bnapp.causal.implications import SIGNIFICANCE_LEVEL, ImplicationTests
from bnapp.causal.result import CausalEffect, EffectContrast, IntervalEstimate
from bnapp.causal.source import Outcome
from bnapp.charts import style
from bnapp.charts.graph import ArcStyle, GraphDrawing, NodeStyle
from bnapp.charts.layout import Point
from bnapp.charts.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, Trace, escape_label
from bnapp.model.arrays import Floats
from bnapp.model.formatting import format_ratio
from bnapp.model.graph import Graph

MAX_ROWS = 8
_TRUTH_LABEL = "True effect (simulation)"
_OUTLINE = {"color": "#FFFFFF", "width": 1}


def plot_effect(effect: CausalEffect, truth: CausalEffect | None = None) -> Figure:
    outcome, treatments = effect.outcome, effect.verdict.query.treatments
    do_bars = _build_bars("Do", 0.2, effect.do, SKY, outcome)
    if effect.cases is not None:
        do_bars |= {"name": "Do, with 95% interval", "error_y": _build_error_bars(effect.intervals)}
    traces = [_build_bars("See", -0.2, effect.seen, ORANGE, outcome), do_bars]
    if truth is not None:
        y = [float(truth.do[truth.index(level)]) for level in effect.levels]
        x = [index + 0.31 for index in range(len(y))]
        traces.append(_build_markers(_TRUTH_LABEL, x, y, GREEN, "diamond"))
    return _plot_levels(traces, effect.levels, "" if treatments[1:] else treatments[0], outcome)


def plot_bounds(bounds: Bounds) -> Figure:
    x, heights = np.arange(len(bounds.levels)) + 0.2, bounds.high - bounds.low
    range_bars = style.build_bars(x.tolist(), heights.tolist(), 0.38, SKY, base=bounds.low.tolist())
    range_bars["name"] = "Do: anywhere in this range"
    range_bars["hovertemplate"] = "from %{base:.1%} to %{y:.1%}<extra></extra>"
    observed_bars = _build_bars("See", -0.2, bounds.seen, ORANGE, bounds.outcome)
    return _plot_levels([observed_bars, range_bars], bounds.levels, "", bounds.outcome)


def plot_reversal(reversal: SimpsonReversal, outcome: Outcome) -> Figure:
    means = np.vstack([reversal.pooled_means, reversal.means[:MAX_ROWS]])
    baseline_bars = _build_bars(escape_label(reversal.baseline), -0.2, means[:, 0], GREY, outcome)
    level_bars = _build_bars(escape_label(reversal.level), 0.2, means[:, 1], RED, outcome)
    suffix = f" (the first {MAX_ROWS} states)" * (len(reversal.states) > MAX_ROWS)
    labels = ["Pooled", *reversal.states[:MAX_ROWS]]
    return _plot_levels([baseline_bars, level_bars], labels, reversal.variable + suffix, outcome)


def plot_balance(balance: CovariateBalance) -> Figure:
    table, states = np.vstack([balance.shares, balance.everyone]), list(balance.states)
    if len(states) > MAX_ROWS:
        indices = np.sort(np.argsort(-np.ptp(table, axis=0))[: MAX_ROWS - 1])
        states = [*(states[index] for index in indices), f"{len(states) - len(indices):,} others"]
        table = np.column_stack([table[:, indices], 1 - table[:, indices].sum(1)])
    colors = (*style.SERIES[2:], ORANGE, BLUE)
    bar_style = {"type": "bar", "orientation": "h", "width": 0.5, "hovertemplate": "%{x:.1%}"}
    bar_style |= {"texttemplate": "%{x:.0%}", "textposition": "inside", "textangle": 0}
    traces = []
    for index, state in enumerate(states):
        values = {"x": table[:, index].tolist(), "y": list(range(len(table)))}
        marker = {"color": colors[index % len(colors)], "line": _OUTLINE}
        traces.append({"name": escape_label(state), "marker": marker, **values, **bar_style})
    labels = [*(f"Seen at {level}" for level in balance.levels), "Everyone, as under any action"]
    legend_title = {"text": escape_label(balance.variable), "side": "left"}
    return style.build_figure(
        [*traces, style.build_row_labels(labels, 0)],
        barmode="stack",
        height=style.compute_chart_height(len(table), 46),
        legend={**style.LEGEND, "traceorder": "normal", "title": legend_title},
        xaxis={"range": [0, 1], "tickformat": ".0%"},
        yaxis=style.build_row_axis(len(table)),
    )


def plot_contrast(contrast: EffectContrast, outcome: Outcome, truth: CausalEffect | None) -> Figure:
    observed_difference = IntervalEstimate(*[contrast.seen_difference] * 3)
    rows = [("See", observed_difference, ORANGE), ("Do", contrast.difference, BLUE)]
    if truth is not None:
        true_difference = truth.contrast(contrast.baseline, contrast.level).difference
        rows.append((_TRUTH_LABEL, true_difference, GREEN))
    return _plot_differences(rows, outcome)


def plot_equivalent_graphs(result: EquivalentGraphEffects, outcome: Outcome) -> Figure:
    rows = [
        (f"{group.how} ({group.graphs} of {result.graphs})", group.difference, GREY if i else BLUE)
        for i, group in enumerate(result.found)
        if group.difference
    ]
    return _plot_differences(rows[: 3 * MAX_ROWS], outcome)


def plot_e_value(strength: ConfounderStrength) -> Figure:
    axis_max, traces = 2.5 * strength.e_value, []
    curves = [("Erases the estimate", strength.ratio, strength.e_value, BLUE, "solid")]
    if strength.limit < strength.ratio:
        name = "Brings no effect into the interval"
        curves.append((name, strength.limit, strength.e_value_of_limit, GREY, "dash"))
    for name, ratio, e_value, color, dash in curves:
        if ratio > 1:
            branch = np.geomspace(e_value, axis_max, 30)
            x = [*compute_bias_contour(ratio, branch)[::-1].tolist(), *branch.tolist()]
            line = {"name": name, "line": {"color": color, "dash": dash}, "hoverinfo": "x+y"}
            marker = _build_markers(name, [e_value], [e_value], color)
            marker |= {"mode": "markers+text", "text": [format_ratio(e_value)], "showlegend": False}
            marker["textposition"] = "top right" if dash == "solid" else "bottom left"
            traces += [style.build_scatter("lines", x, x[::-1], **line), marker]
    axis = {"range": [1, axis_max], "hoverformat": ".2f"}
    x_axis = {**axis, "title": {"text": "Times as common at one level"}}
    y_axis = {**axis, "title": {"text": "Times the outcome's chance"}}
    return style.build_figure(traces, height=340, xaxis=x_axis, yaxis=y_axis)


def plot_implications(tests: ImplicationTests) -> Figure:
    labels, p_values = list(map(str, tests.claims[:MAX_ROWS])), tests.corrected[:MAX_ROWS]
    x, y = np.maximum(p_values, 1e-6).tolist(), list(range(len(labels)))
    colors = [RED if p_value < SIGNIFICANCE_LEVEL else BLUE for p_value in p_values]
    markers = _build_markers("Corrected p", x, y, BLUE)
    markers |= {"marker": {"size": 11, "color": colors}, "hovertemplate": "%{x:.2g}<extra></extra>"}
    ticks = {1e-6: "≤ 0.000001", 1e-3: "0.001", SIGNIFICANCE_LEVEL: "0.05", 1: "1"}
    x_axis: dict[str, Any] = {"tickvals": list(ticks), "ticktext": list(ticks.values())}
    title = {"text": "Corrected p: left of the line is contradicted"}
    x_axis |= {"type": "log", "range": [-6.25, 0.2], "title": title}
    traces = [markers, style.build_row_labels(labels, 6e-7)]
    return _plot_rows(traces, len(labels), 44, SIGNIFICANCE_LEVEL, x_axis)


def build_causal_drawing(
    graph: Graph,
    hidden: Collection[str],
    positions: Mapping[str, Point],
    identification: Identification | None = None,
    into: Collection[str] = (),
    out_of: Collection[str] = (),
) -> GraphDrawing:
    """Label each variable with its role, and dash the arcs into `into` and out of `out_of`."""
    nodes = {name: NodeStyle(GREY, "hidden", dashed=True) for name in hidden}
    if identification is not None:
        query = identification.query
        for names, color, role in (
            (identification.adjust, PURPLE, "adjusted"),
            (identification.through, PURPLE, "front door"),
            (query.given, GREY, "subgroup"),
            (query.treatments, BLUE if into else ORANGE, "set" if into else "treatment"),
            ([query.outcome], GREEN, "outcome"),
        ):
            nodes |= dict.fromkeys(names, NodeStyle(color, role))
    cut_arcs = [(tail, head) for tail, head in graph.arcs if head in into or tail in out_of]
    return GraphDrawing(graph, nodes, dict.fromkeys(cut_arcs, ArcStyle(1.4, RED, True)), positions)


def _build_bars(name: str, offset: float, y: Floats, color: str, outcome: Outcome) -> dict:
    x, texts = np.arange(len(y)) + offset, [messages.format_value(outcome, value) for value in y]
    bars = style.build_bars(x.tolist(), y.tolist(), 0.38, color, name=name, hovertemplate="%{text}")
    text_style = {"textposition": "inside", "insidetextanchor": "start"}
    return bars | text_style | {"text": texts, "textfont": {"color": "#111111"}}


def _build_markers(name: str, x: list, y: list, color: str, symbol: str = "circle") -> dict:
    marker = {"color": color, "size": 11, "symbol": symbol, "line": _OUTLINE}
    return style.build_scatter("markers", x, y, name=name, marker=marker)


def _build_error_bars(intervals: Sequence[IntervalEstimate], color: str = BLUE) -> dict[str, Any]:
    upper_errors = [interval.high - interval.value for interval in intervals]
    lower_errors = [interval.value - interval.low for interval in intervals]
    return {"array": upper_errors, "arrayminus": lower_errors, "color": color, "thickness": 2.5}


def _plot_levels(
    traces: Sequence[Trace], levels: Sequence[str], title: str, outcome: Outcome
) -> Figure:
    tick_labels = [escape_label(level, 16) for level in levels]
    ticks = {"tickvals": list(range(len(levels))), "ticktext": tick_labels}
    x_axis = {**ticks, "title": {"text": escape_label(title)}}
    y_title = escape_label(outcome if outcome.is_number else f"chance of {outcome}", 36)
    y_format = {} if outcome.is_number else {"tickformat": ".0%", "hoverformat": ".1%"}
    y_axis = {"title": {"text": y_title}, **y_format}
    return style.build_figure(traces, height=350, barmode="overlay", xaxis=x_axis, yaxis=y_axis)


def _plot_differences(rows: list[tuple[str, IntervalEstimate, str]], outcome: Outcome) -> Figure:
    scale, traces, labels, limits = 1 if outcome.is_number else 100, [], [], [0.0]
    for index, (name, difference, color) in enumerate(rows):
        interval = IntervalEstimate(*(scale * value for value in astuple(difference)))
        marker = _build_markers("", [interval.value], [index], color)
        if interval.low < interval.high:
            marker["error_x"] = _build_error_bars([interval], color)
        traces.append(marker | {"hovertemplate": "%{x:.3g}<extra></extra>"})
        labels.append(f"{name}: {messages.format_difference(outcome, difference.value)}")
        limits += [interval.low, interval.high]
    padding = 0.08 * (max(limits) - min(limits)) or 1
    x_range = [min(limits) - padding, max(limits) + padding]
    unit = escape_label(outcome, 40) if outcome.is_number else "percentage points"
    x_axis = {"range": x_range, "title": {"text": f"Difference in {unit}"}, "zeroline": False}
    row_labels = style.build_row_labels(labels, x_range[0])
    return _plot_rows([*traces, row_labels], len(rows), 48, 0, x_axis)


def _plot_rows(
    traces: Sequence[Trace], row_count: int, row_height: int, reference_x: float, x_axis: dict
) -> Figure:
    """Return a dot plot, with a gridline per row and a vertical line at `reference_x`."""
    line = {"type": "line", "layer": "below", "opacity": 0.25, "line": {"color": GREY}}
    line |= {"xref": "paper", "x0": 0, "x1": 1}
    gridlines = [line | {"y0": row, "y1": row} for row in range(row_count)]
    shapes = [style.build_vertical_line(reference_x), *gridlines]
    axes = {"xaxis": x_axis, "yaxis": style.build_row_axis(row_count)}
    height = style.compute_chart_height(row_count, row_height)
    return style.build_figure(traces, height=height, showlegend=False, shapes=shapes, **axes)
