"""Charts of a regression: its coefficients, its rows' intervals, and a model comparison."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.model.arrays import Floats, Ints
from bnapp.model.formatting import format_odds_ratio, format_percent
from bnapp.regression.comparison import RegressionComparison
from bnapp.regression.messages import label_term
from bnapp.regression.predictive_check import RowCheck
from bnapp.regression.result import Regression

_MAX_LABELLED_ROWS = 30
_MAX_PLOTTED_ROWS = 400
_ROW_HEIGHT = 46
_COUNT_COLOR = style.to_rgba(style.GREY, 0.45)


def plot_odds_ratios(fit: Regression) -> Figure:
    """Draw a forest plot on a log axis. With no predictors, plot the odds themselves."""
    terms = fit.design.terms[1:]
    ratios = fit.table[["odds_ratio", "odds_low", "odds_high"]].to_numpy()[1 : len(terms) + 1].T
    if not terms:
        ratios = np.exp(fit.draws.iloc[:, :1].quantile([0.5, 0.025, 0.975]).to_numpy())
    labels = [
        "{}  ·  {} ({} to {})".format(name, *map(format_odds_ratio, values))
        for name, values in zip([*map(label_term, terms)] or ["All rows"], ratios.T, strict=True)
    ]
    median, low, high = np.log10(ratios)
    x_min, x_max = min(low.min(), 0), max(high.max(), 0)
    margin = 0.06 * max(x_max - x_min, 0.02)
    excludes_one = (low > 0) | (high < 0)
    traces = []
    for mask, name, color, symbol in (
        (excludes_one, "95% interval leaves out 1", style.BLUE, "circle"),
        (~excludes_one, "95% interval includes 1", style.GREY, "diamond"),
    ):
        if (rows := np.flatnonzero(mask)).size:
            traces.append(_build_intervals(low[rows], high[rows], rows, color, 3))
            traces.append(_build_markers(median, rows, labels, name, color=color, symbol=symbol))
    x_axis = _build_log_axis(x_min - margin, x_max + margin)
    x_axis["title"] = {"text": f"{'Odds ratio' if terms else 'Odds'} (log scale)"}
    height = style.compute_chart_height(len(labels), _ROW_HEIGHT) + 20
    layout = {"height": height, "showlegend": True, "shapes": [style.build_vertical_line(0)]}
    return _build_row_figure(traces, labels, x_min - margin, xaxis=x_axis, **layout)


def plot_row_intervals(check: RowCheck) -> Figure:
    """Label a few rows, in table order; sort many rows, or bands, by their predicted rate."""
    table, row_count = check.table, len(check.table)
    if not (is_labelled := row_count <= _MAX_LABELLED_ROWS and not check.banded):
        sample = np.linspace(0, row_count - 1, min(row_count, _MAX_PLOTTED_ROWS)).astype(int)
        table = table.sort_values("predicted", kind="stable").iloc[sample]
    rows = np.arange(len(table))
    is_inside = table.inside.to_numpy()
    observed_rates = table.observed.to_numpy()
    texts = [
        f"{row['row']}: {row['successes']:,} of {row['trials']:,}. Expected count "
        f"{row['count_low']:,} to {row['count_high']:,}; underlying rate "
        f"{format_percent(row['rate_low'])} to {format_percent(row['rate_high'])}"
        for row in table.to_dict("records")
    ]
    count_width, rate_width, marker_size = (
        (14, 4, 10) if len(table) <= _MAX_LABELLED_ROWS else (3, 1, 5)
    )
    count_bounds = (table.count_low / table.trials, table.count_high / table.trials)
    rates, rate_label = (table.rate_low, table.rate_high), "95% for the underlying rate"
    traces = [_build_intervals(*count_bounds, rows, _COUNT_COLOR, count_width, "95% for the count")]
    traces += [_build_intervals(*rates, rows, style.BLUE, rate_width, rate_label)]
    for mask, name, marker in (
        (is_inside, "Observed, inside", {"color": style.GREEN}),
        (~is_inside, "Observed, outside", {"color": style.RED, "symbol": "x"}),
    ):
        traces.append(
            _build_markers(observed_rates, rows[mask], texts, name, size=marker_size, **marker)
        )
    rate_axis = {"title": {"text": "Share of successes"}, "tickformat": "~%", "showgrid": True}
    if is_labelled:
        height = style.compute_chart_height(row_count, 42) + 40
        return _build_row_figure(traces, list(table.row), 0, height=height, xaxis=rate_axis)
    title = "Bands of cases" if check.banded else "Rows"
    title = f"{len(table)} of the {row_count:,} rows" if len(table) < row_count else title
    row_axis = {"title": {"text": f"{title}, by predicted rate"}, "showticklabels": False}
    transposed_traces = [trace | {"x": trace["y"], "y": trace["x"]} for trace in traces]
    return style.build_figure(transposed_traces, height=460, xaxis=row_axis, yaxis=rate_axis)


def plot_score_differences(comparison: RegressionComparison) -> Figure:
    table, rows = comparison.table, np.arange(len(comparison.table))
    differences, margins = table.behind.to_numpy(), 2 * table.behind_se.to_numpy()
    texts = ["best", *(f"{differences[row]:,.1f} ± {margins[row]:,.1f} behind" for row in rows[1:])]
    labels = [f"{name}  ·  {text}" for name, text in zip(table.model, texts, strict=True)]
    low = differences - margins
    traces = [_build_intervals(low, differences + margins, rows, style.BLUE, 3)]
    traces += [_build_markers(differences, rows, labels, color=style.BLUE)]
    x_axis = {"title": {"text": "Log score behind the best (± 2 standard errors)"}}
    height, line = style.compute_chart_height(len(rows), _ROW_HEIGHT), style.build_vertical_line(0)
    return _build_row_figure(traces, labels, low.min(), height=height, xaxis=x_axis, shapes=[line])


def _build_row_figure(traces: list, labels: list[str], label_x: float, **layout: Any) -> Figure:
    traces = [*traces, style.build_row_labels(labels, label_x)]
    return style.build_figure(traces, yaxis=style.build_row_axis(len(labels)), **layout)


def _build_intervals(
    low: Iterable[float], high: Iterable[float], rows: Ints, color: str, width: int, name: str = ""
) -> dict[str, Any]:
    x = [value for bounds in zip(low, high, strict=True) for value in (*map(float, bounds), None)]
    y = [value for row in rows.tolist() for value in (row, row, None)]
    trace = {"type": "scatter", "mode": "lines", "name": name, "showlegend": bool(name)}
    return trace | {"x": x, "y": y, "line": {"color": color, "width": width}, "hoverinfo": "skip"}


def _build_markers(
    values: Floats, rows: Ints, texts: list[str], name: str = "", **marker: object
) -> dict[str, Any]:
    """Build a trace of the `values` and hover `texts` at the indices `rows`."""
    hover = {"hovertext": [style.escape_label(texts[row], 50) for row in rows], "hoverinfo": "text"}
    trace = {"type": "scatter", "mode": "markers", "name": name, "showlegend": bool(name), **hover}
    marker = {"size": 11, "symbol": "circle", **marker}
    return trace | {"x": values[rows].tolist(), "y": rows.tolist(), "marker": marker}


def _build_log_axis(low: float, high: float) -> dict[str, Any]:
    """Build an axis between two base-10 logarithms, with ticks at round ratios."""
    if high - low < 0.8:
        step = next(s for s in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if 10**high - 10**low < 7 * s)
        ticks = [1 + step * k for k in range(-7, 8) if step * k > -0.99]
    elif high - low < 2.5:
        ticks = [mantissa * 10.0**power for power in range(-3, 3) for mantissa in (1, 2, 5)]
    else:
        stride = math.ceil((high - low) / 5)
        ticks = [10.0 ** (stride * k) for k in range(-5, 6) if abs(stride * k) < 305]
    labels = {"tickvals": [*map(math.log10, ticks)], "ticktext": [f"{tick:g}" for tick in ticks]}
    return {**labels, "range": [low, high], "showgrid": True, "zeroline": False}
