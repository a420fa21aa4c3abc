"""Drawings of learned graphs and arc strengths, and the chart of cross-validated scores."""

import math

from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.charts.graph import ArcStyle, GraphDrawing
from bnapp.learning.bootstrap import STABILITY_THRESHOLD, ArcStrengths
from bnapp.learning.cross_validation import CrossValidationResult
from bnapp.learning.summary import GraphSummary
from bnapp.model.formatting import format_rounded_percent
from bnapp.model.graph import Graph


def build_summary_drawing(summary: GraphSummary) -> GraphDrawing:
    """Scale each arc's width by its information, and dash the reversible arcs."""
    max_bits, styles = max(summary.information.values(), default=0) or 1, {}
    for arc, bits in summary.information.items():
        width = 1 + 2.6 * math.sqrt(bits / max_bits)
        styles[arc] = ArcStyle(width, style.BLUE, dashed=arc in summary.unsettled)
    return GraphDrawing(summary.graph, arcs=styles)


def build_strength_drawing(result: ArcStrengths, graph: Graph) -> GraphDrawing:
    """Label each arc with its strength, and add in orange the majority edges that are absent."""
    edges, styles = set(map(frozenset, graph.arcs)), {}
    new_arcs = [a for a in result.links if result.get_strength(*a) >= 0.5 and set(a) not in edges]
    for arc in (*graph.arcs, *new_arcs):
        strength = result.get_strength(*arc)
        colour = style.BLUE if strength >= STABILITY_THRESHOLD else style.GREY
        colour, prefix = (style.ORANGE, "+") if arc in new_arcs else (colour, "")
        is_oriented = result.get_direction(*arc) >= STABILITY_THRESHOLD
        width, note = 1 + 2.4 * strength**2, f"{prefix}{format_rounded_percent(strength)}"
        styles[arc] = ArcStyle(width, colour, dashed=not is_oriented, note=note)
    return GraphDrawing(graph, arcs=styles)


def plot_log_scores(result: CrossValidationResult) -> Figure:
    """Plot each model's score, with the 95% interval of its gap to the best as an error bar."""
    rows = result.standings
    x_min = min(row.log_score - 1.96 * row.error for row in rows)
    x_max = max(row.log_score + 1.96 * row.error for row in rows)
    padding, margins = 0.12 * (x_max - x_min) or 0.05, [1.96 * row.error for row in rows]
    markers = style.build_scatter("markers", [row.log_score for row in rows], [*range(len(rows))])
    markers["marker"] = {"size": 14, "color": [style.BLUE] + [style.GREY] * (len(rows) - 1)}
    markers["error_x"] = {"type": "data", "array": margins, "color": style.GREY, "width": 0}
    markers["hovertemplate"] = "%{x:.4f}<extra></extra>"
    labels = [f"{row.model}: {row.log_score:.3f}" for row in rows]
    title = {"text": "Log score per unseen case (higher is better)"}
    return style.build_figure(
        [markers, style.build_row_labels(labels, x_min - padding)],
        height=style.compute_chart_height(len(rows), 56),
        showlegend=False,
        shapes=[style.build_vertical_line(rows[0].log_score, style.BLUE)],
        xaxis={"title": title, "range": [x_min - padding, x_max + padding]},
        yaxis=style.build_row_axis(len(rows)),
    )
