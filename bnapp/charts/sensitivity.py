"""Ranked parameters and variables, as horizontal charts and as node colors."""

from collections.abc import Mapping, Sequence

from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.charts.graph import NodeStyle
from bnapp.charts.style import BLUE, DECORATION, GREY, ORANGE, build_scatter
from bnapp.model.formatting import format_percent, format_probability
from bnapp.sensitivity.coefficients import Coefficient
from bnapp.sensitivity.functions import PERTURBATION
from bnapp.sensitivity.information import MutualInformation
from bnapp.sensitivity.messages import format_value
from bnapp.sensitivity.ranking import ParameterInfluence
from bnapp.sensitivity.tuning import ParameterChange

_MAX_INFORMATION_BARS = 12
# A change to or from a probability of 0 has an infinite size.
_MAX_SIZE = 12
_HEATMAP_COLORS = ("#F0C987", "#EBA83A", "#E68000", "#C8431B")


def plot_tornado(influences: Sequence[ParameterInfluence], answer: float) -> Figure:
    """Plot each parameter's perturbed answers as bars, over a line for the answer's full range."""
    rows, traces = [*range(len(influences))], []
    step, extent = f"{PERTURBATION}", "anywhere from 0 to 1"
    if any(isinstance(item.parameter, Coefficient) for item in influences):
        step, extent = "one step", "over its whole range"
    for direction_index, (direction, color) in enumerate([("lowered", ORANGE), ("raised", BLUE)]):
        answers = [influence.nudged[direction_index] for influence in influences]
        bars = style.build_bars([x - answer for x in answers], rows, 0.38, color, base=answer)
        tooltips = [f"{direction}: {format_probability(x)}" for x in answers]
        bars |= {"orientation": "h", "name": f"{direction} by {step}"}
        traces.append(bars | {"hovertext": tooltips, "hoverinfo": "text"})
    ranges = [influence.ends for influence in influences]
    lines = _build_segments("lines+markers", ranges, GREY, 1.5)
    lines |= {"name": extent, "hovertemplate": "%{x:.3g}<extra></extra>"}
    traces.append(lines | {"marker": {"symbol": "line-ns-open", "size": 7}, "zorder": -1})
    x_min, x_max = min(map(min, ranges)), max(map(max, ranges))
    padding = 0.02 * (x_max - x_min) or 0.01
    labels = style.build_row_labels((str(item.parameter) for item in influences), x_min - padding)
    return style.build_figure(
        [*traces, labels],
        height=style.compute_chart_height(len(rows), 42),
        barmode="overlay",
        xaxis={"title": {"text": "The answer"}, "range": [x_min - padding, x_max + padding]},
        yaxis=style.build_row_axis(len(rows)),
    )


def plot_changes(
    names: Sequence[str], old_x: list[float], new_x: list[float], notes: list[str]
) -> Figure:
    """Plot an arrow from each parameter's entry in `old_x` to that in `new_x`."""
    rows, changes = [*range(len(names))], list(zip(old_x, new_x, strict=True))
    tracks = _build_segments("lines", [(0, 1)] * len(rows), GREY, 1) | {"opacity": 0.35}
    traces = [tracks | DECORATION, _build_segments("lines", changes, BLUE, 3) | DECORATION]
    arrowheads = ["triangle-right" if end > start else "triangle-left" for start, end in changes]
    for name, x, color, symbol in ("now", old_x, GREY, "circle"), ("new", new_x, BLUE, arrowheads):
        markers = build_scatter("markers", x, rows, hovertemplate="%{x:.6g}", cliponaxis=False)
        markers["marker"] = {"color": color, "symbol": symbol, "size": 11}
        traces.append(markers | {"name": name})
    texts = build_scatter("text", new_x, [row + 0.1 for row in rows], text=notes, cliponaxis=False)
    texts["textposition"] = ["bottom right" if value < 0.7 else "bottom left" for value in new_x]
    traces.append(texts | DECORATION | {"textfont": {"size": 11}})
    x_axis = {"title": {"text": "The parameter's value"}, "range": [-0.01, 1.01], "zeroline": False}
    height, y_axis = style.compute_chart_height(len(rows), 64), style.build_row_axis(len(rows))
    labels = style.build_row_labels(names, -0.01)
    return style.build_figure([*traces, labels], height=height, xaxis=x_axis, yaxis=y_axis)


def plot_change_sizes(changes: Sequence[ParameterChange]) -> Figure:
    """Plot changes whose parameters have different units, by their sizes."""
    names, sizes = [str(c.parameter) for c in changes], [min(c.size, _MAX_SIZE) for c in changes]
    texts = [
        " → ".join(format_value(change.parameter, x) for x in (change.value, change.new_value))
        for change in changes
    ]
    title = "Size of the change, on the scale of log odds"
    return style.build_bar_chart(names, sizes, texts, title, range=[0, 1.6 * max(sizes)])


def _build_segments(mode: str, ranges: Sequence[Sequence[float]], color: str, width: float) -> dict:
    """Build one trace with a horizontal line segment in each row."""
    x = [value for endpoints in ranges for value in (*endpoints, None)]
    y = [row for row in range(len(ranges)) for _ in range(3)]
    return build_scatter(mode, x, y, line={"color": color, "width": width})


def plot_information(result: MutualInformation) -> Figure:
    names = list(result.bits)[:_MAX_INFORMATION_BARS]
    reductions = {name: result.get_entropy_reduction(name) for name in names}
    texts = [f"{format_percent(reductions[name])} ({result.bits[name]:.2g} bits)" for name in names]
    values, title = [*reductions.values()], "Uncertainty removed, on average"
    limits = [0, 1.5 * max(values)]
    return style.build_bar_chart(names, values, texts, title, tickformat="~%", range=limits)


def build_heatmap_nodes(
    scores: Mapping[str, float], notes: Mapping[str, str], tags: Mapping[str, str]
) -> dict[str, NodeStyle]:
    """Style each node darker for a higher score. A score of 0 keeps the neutral color."""
    max_score, level_count = max(scores.values(), default=0), len(_HEATMAP_COLORS)
    nodes = {name: NodeStyle(tag=tag) for name, tag in tags.items()}
    for name, score in scores.items():
        if score > 0:
            color = _HEATMAP_COLORS[min(int(level_count * score / max_score), level_count - 1)]
            nodes[name] = NodeStyle(color, note=notes[name], tag=tags.get(name, ""))
    return nodes
