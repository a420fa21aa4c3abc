"""Two time series on two y axes, and the histogram of the best simulated correlations."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from bnapp.causal.spurious_correlation.correlation import SeriesCorrelation, SimulatedSearch
from bnapp.charts import style


def plot_observed_series(correlation: SeriesCorrelation) -> Figure:
    return _plot_dual_axis(correlation.table, correlation.differenced, style.RED)


def plot_best_series(search: SimulatedSearch) -> Figure:
    table = search.found.table.iloc[:, :1]
    table[f"Best of {search.series:,} simulated series"] = search.winner
    return _plot_dual_axis(table, search.found.differenced, style.PURPLE)


def plot_search_histogram(search: SimulatedSearch) -> Figure:
    observed_r = abs(search.found.r)
    # The observed correlation is a bin edge, so that no bar straddles it.
    edges = observed_r + 0.02 * np.arange(-51, 52)
    centers, counts = edges[:-1] + 0.01, np.histogram(search.best, edges)[0]
    bars = [
        style.build_bars(centers[mask].tolist(), counts[mask].tolist(), 0.018, color, name=name)
        for mask, name, color in (
            (centers < observed_r, "Weaker", style.GREY),
            (centers > observed_r, f"As strong as the real {observed_r:.2f}", style.PURPLE),
        )
    ]
    return style.build_figure(
        [trace | {"hovertemplate": "%{y} searches near %{x:.2f}<extra></extra>"} for trace in bars],
        height=320,
        barmode="overlay",
        xaxis={"title": {"text": "Best correlation found, of either sign"}, "range": [0, 1.01]},
        yaxis={"title": {"text": "Simulated searches"}},
        shapes=[style.build_vertical_line(observed_r, style.ORANGE, "dash", 2)],
    )


def _plot_dual_axis(table: pd.DataFrame, is_differenced: bool, second_color: str) -> Figure:
    styles = (("y", style.BLUE, "solid", "circle"), ("y2", second_color, "dash", "diamond"))
    traces = [
        style.build_scatter("lines+markers", table.index.tolist(), table[name].round(3).tolist())
        | {"name": style.format_label(t"{'Change: ' * is_differenced}{name}"), "yaxis": axis}
        | {"line": {"color": color, "dash": dash}, "marker": {"size": 9, "symbol": symbol}}
        for name, (axis, color, dash, symbol) in zip(table.columns, styles, strict=True)
    ]
    right_axis = {"overlaying": "y", "side": "right", "showgrid": False, "zeroline": False}
    right_axis |= {"automargin": True, "tickmode": "auto", "tickfont": {"color": second_color}}
    axes = {"xaxis": {"tickformat": "d"}, "yaxis": {"tickfont": {"color": style.BLUE}}}
    return style.build_figure(traces, height=320, margin={"r": 44}, yaxis2=right_axis, **axes)
