"""Graph drawings of a network's beliefs, and the bar charts of the Network and Factors pages."""

import math
from collections.abc import Mapping, Sequence

from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.charts.explanation import plot_bayes_factors
from bnapp.charts.graph import ArcStyle, GraphDrawing, NodeStyle, StateBar
from bnapp.charts.histogram import build_histogram
from bnapp.charts.layout import Point
from bnapp.explanation.findings import BeliefUpdate, FindingWeights
from bnapp.inference.response_curves import ResponseCurve
from bnapp.model.evidence import normalise_findings
from bnapp.model.formatting import format_count, format_factor, format_percent
from bnapp.model.graph import Graph

_MIN_VISIBLE_CHANGE = 0.0005
_MAX_FINDINGS = 20


def draw_beliefs(
    update: BeliefUpdate, graph: Graph, positions: Mapping[str, Point], focus: str | None
) -> GraphDrawing:
    """Draw `graph`, which may be a subgraph of the network, with each variable's posterior."""
    network = update.after.network
    full_graph, findings = network.graph, normalise_findings(network, {**update.given, **update.do})
    is_partial, nodes = len(graph.variables) < len(full_graph.variables), {}
    for name in graph.variables:
        finding = findings.get(name)
        colour, tag, is_hard, bars = "", "", isinstance(finding, str | float), []
        if name in update.do:
            colour, tag = style.PURPLE, "set"
        elif finding is not None:
            colour, tag = style.ORANGE, "observed" if is_hard else "uncertain"
        elif name == focus:
            colour, tag = style.BLUE, "in focus"
        elif is_partial and (
            hidden_count := count_arcs(full_graph, name) - count_arcs(graph, name)
        ):
            tag = f"+{format_count(hidden_count, 'arc')}"
        changes, histogram = update.get_changes(name), None
        if scale := network.scales.get(name):
            number = finding if isinstance(finding, float) else None
            histogram = build_histogram(name, update.before, update.after, number)
            text_states = network.states(name)[scale.bin_count :]
            changes = [change for change in changes if change.state in text_states]
            if isinstance(finding, str) and finding not in text_states:
                tag = f"{tag}: {finding}"
        for change in changes:
            hide_prior = is_hard or abs(change.after - change.before) < _MIN_VISIBLE_CHANGE
            prior = None if hide_prior else change.before
            bars.append(StateBar(change.state, change.after, prior, change.state == finding))
        nodes[name] = NodeStyle(colour, bars=bars, tag=tag, histogram=histogram)
    cut_arcs = {arc: ArcStyle(dashed=True, note="cut") for arc in graph.arcs if arc[1] in update.do}
    return GraphDrawing(graph, nodes, cut_arcs, {} if is_partial else positions)


def count_arcs(graph: Graph, name: str) -> int:
    return len(graph.parents(name)) + len(graph.children(name))


def plot_finding_weights(weights: FindingWeights) -> Figure:
    bars = []
    for row in weights.rows[:_MAX_FINDINGS]:
        name, tooltip = row.finding, f"{format_percent(row.without)} without it"
        if not math.isnan(row.alone):
            name += f" (alone: {format_factor(row.bayes_factor_alone)})"
            tooltip += f", {format_percent(row.alone)} with it alone"
        bars.append((name, row.bayes_factor, tooltip))
    return plot_bayes_factors(bars, "Bayes factor, given the other findings (log scale)")


def plot_response_curve(curve: ResponseCurve) -> Figure:
    """Plot lines over a numeric parent, or markers over the states of a categorical one."""
    is_discrete, traces = isinstance(curve.inputs[0], str), []
    inputs = [style.escape_label(x) if is_discrete else x for x in curve.inputs]
    labels = sorted(curve.outputs, key=lambda label: -curve.outputs[label].max())
    for label in (label for label in curve.outputs if label in labels[: len(style.SERIES)]):
        mode, values = "markers" if is_discrete else "lines", curve.outputs[label].tolist()
        trace = style.build_scatter(mode, inputs, values, name=style.escape_label(label))
        trace["marker"] = {"size": 10}
        if curve.is_numeric and label != "mean":
            trace["line"] = {"color": style.GREY, "dash": "dot"}
            trace["marker"] = {"color": style.GREY}
            trace |= {"name": "90% range", "showlegend": label == "low"}
        traces.append(trace)
    x_axis = {"title": {"text": style.escape_label(curve.parent)}}
    y_axis = {"title": {"text": style.escape_label(curve.name)}}
    return style.build_figure(
        traces,
        height=300,
        xaxis=x_axis | {"type": "category" if is_discrete else "linear"},
        yaxis=y_axis | ({} if curve.is_numeric else {"tickformat": ".0%", "range": [-0.03, 1.03]}),
    )


def plot_named_values(
    names: Sequence[str], values: Sequence[float], title: str, format_spec: str
) -> Figure:
    return style.build_bar_chart(names, values, [format(x, format_spec) for x in values], title)
