"""The College Explorer's charts."""

import math

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.charts.explanation import LABELLED_BARS, plot_bayes_factors
from bnapp.charts.graph import GraphDrawing, NodeStyle
from bnapp.college.comparison import CollegeComparison, SimilarColleges
from bnapp.college.messages import CUSTOM_ASSUMPTIONS
from bnapp.college.model import ROOT, CollegeModel
from bnapp.college.profiling import StudentProfiles
from bnapp.college.rank_stability import RankStability
from bnapp.college.ranking import CollegeRanking
from bnapp.college.trait import Trait, describe_profile
from bnapp.model.formatting import format_count, format_factor, format_percent


def plot_ranking(ranking: CollegeRanking, max_bars: int) -> Figure:
    model, weights, bars = ranking.colleges, ranking.weights, []
    states = [model.traits[name].describe_state(state) for name, state in ranking.profile.items()]
    for rank, row in enumerate(ranking.order[:max_bars], 1):
        factors = (format_factor(10**weight) for weight in weights[:, row].tolist())
        breakdown = "; ".join(map(" ".join, zip(states, factors, strict=True)))
        detail = f"{format_percent(ranking.share[row])} of students. {breakdown}"
        bars.append((f"{rank}. {model.names[row]}", float(ranking.gbf[row]), detail))
    title = "Times as common as elsewhere (log scale)"
    return plot_bayes_factors(bars, title, infinite_label="only here")


def plot_profiles(profiles: StudentProfiles) -> Figure:
    title, bars = "Times as likely to be here as others (log scale)", []
    for row in profiles.most + profiles.least[::-1]:
        detail = f"{format_percent(row.posterior)} here, {format_percent(row.prior)} nationally"
        bars.append((describe_profile(profiles.traits, row.hypothesis), row.gbf, detail))
    return plot_bayes_factors(bars, title, zero_label="none here", infinite_label="everyone here")


def plot_comparison(comparison: CollegeComparison, traits: list[Trait]) -> Figure:
    """Plot each state of `traits` as a row: its label, a bar per college, and a national bar."""
    labels = [trait.describe_state(state) for trait in traits for state in trait.states]
    proportions = np.hstack([comparison.shares[trait] for trait in traits])
    colours = [*style.SERIES[: len(proportions) - 1], style.GREY]
    row_height = 26 + 13 * len(colours)
    step = 13 / row_height
    traces = [
        {
            **LABELLED_BARS,
            "name": style.escape_label(comparison.names[index], 36),
            "x": np.nan_to_num(values).tolist(),
            "y": [row - 0.44 + 16 / row_height + index * step for row in range(len(labels))],
            "width": 0.88 * step,
            "marker": {"color": colours[index]},
            "text": ["not reported" if math.isnan(x) else format_percent(x) for x in values],
            "textfont": {"size": 11},
            "hovertemplate": "%{fullData.name}: %{text}<extra></extra>",
        }
        for index, values in enumerate(proportions.tolist())
    ]
    x_range = [0, 1.15 * np.nanmax(proportions)]
    return style.build_figure(
        [*traces, style.build_row_labels(labels, 0)],
        height=style.compute_chart_height(len(labels), row_height) + 10 * len(colours),
        barmode="overlay",
        xaxis={"title": {"text": "Share of students"}, "tickformat": ".0%", "range": x_range},
        yaxis=style.build_row_axis(len(labels)),
    )


def plot_overlaps(result: SimilarColleges) -> Figure:
    names, overlaps = result.table.name.tolist(), result.table.overlap.tolist()
    labels = map(format_percent, overlaps)
    return style.build_bar_chart(names, overlaps, labels, "Overlap", tickformat=".0%")


def plot_rank_ranges(stability: RankStability) -> Figure:
    table = stability.table
    rows = list(range(len(table)))
    range_trace = {
        "type": "scatter",
        "mode": "lines",
        "name": "best to worst",
        "x": [x for ends in table[["best", "worst"]].to_numpy().tolist() for x in (*ends, None)],
        "y": [y for row in rows for y in (row, row, None)],
        "line": {"color": style.SKY, "width": 8},
        "hovertemplate": "number %{x}<extra></extra>",
    }
    markers = [
        {"type": "scatter", "mode": "markers", "name": name, "x": table[column].tolist(), "y": rows}
        | {"marker": {"color": colour, "size": 12, "symbol": symbol}}
        | {"hovertemplate": f"{name}: %{{x}}<extra></extra>"}
        for column, name, colour, symbol in (
            ("rank", "usual rank", style.BLUE, "circle"),
            (CUSTOM_ASSUMPTIONS, "with your settings", style.ORANGE, "diamond"),
        )
        if column in table
    ]
    x_axis = {"title": {"text": "Rank (log scale)"}, "type": "log", "showgrid": True}
    x_range = [math.log10(0.9), math.log10(1.15 * max([10, *table.worst]))]
    ticks = [mantissa * 10**power for power in range(4) for mantissa in (1, 2, 5)]
    return style.build_figure(
        [range_trace, *markers, style.build_row_labels(table.name, 0.9)],
        height=style.compute_chart_height(len(rows), 46) + 20,
        xaxis=x_axis | {"range": x_range, "tickvals": ticks},
        yaxis=style.build_row_axis(len(rows)),
    )


def draw_model(model: CollegeModel) -> GraphDrawing:
    nodes = {ROOT: NodeStyle(style.BLUE, format_count(len(model.names), "college"))}
    for name, trait in model.traits.items():
        nodes[name] = NodeStyle(note=f"{trait.reported.sum():,} report it")
    return GraphDrawing(model.network.graph, nodes)
