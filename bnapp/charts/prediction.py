"""Charts of held-out predictions, of the predictors' effects, and of scored cases."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.charts.explanation import plot_bayes_factors
from bnapp.explanation.findings import FindingWeights
from bnapp.model.evidence import format_finding
from bnapp.model.formatting import format_mean, format_percent, format_quantity
from bnapp.prediction.case_scores import CaseScores
from bnapp.prediction.confusion import Confusion
from bnapp.prediction.effect_shape import EffectShape
from bnapp.prediction.importance import PredictorRanking
from bnapp.prediction.messages import BASELINE_MODEL, CURRENT_MODEL, OWN_MODEL
from bnapp.prediction.result import Evaluation
from bnapp.prediction.single_case import CasePrediction
from bnapp.prediction.splits import get_case_weights

if TYPE_CHECKING:
    import pandas as pd

_MODEL_LINES: dict[str, dict[str, Any]] = {
    OWN_MODEL: {"color": style.BLUE, "width": 3},
    CURRENT_MODEL: {"color": style.ORANGE, "width": 1.5},
    BASELINE_MODEL: {"color": style.GREY, "width": 1.5, "dash": "dash"},
}
_MAX_BARS, _MAX_POINTS, _MAX_CLASSES, _HISTOGRAM_BINS = 20, 1_000, 12, 40
_UNIT_RANGE = [-0.02, 1.02]
# Errors have values from 0 to 1, and correct predictions from 2 to 3.
_CONFUSION_COLORS = [
    [(start + share) / 3, style.to_rgba(color, (0.06, 0.7)[share])]
    for start, color in ((0, style.ORANGE), (2, style.BLUE))
    for share in (0, 1)
]
_CONFUSION_NAMES = (("true positives", "false negatives"), ("false positives", "true negatives"))


def plot_losses(evaluation: Evaluation) -> Figure:
    metric, label = ("rmse", "RMSE") if evaluation.is_numeric else ("log_loss", "log loss")
    losses = [scores[metric] for scores in evaluation.scores.values()]
    title = f"Held-out {label} (lower is better)"
    return style.build_bar_chart(evaluation.models, losses, map(format_mean, losses), title)


def plot_roc_curves(curves: pd.DataFrame) -> Figure:
    return _plot_threshold_paths(curves, "false_positive_rate", "true_positive_rate", 1)


def plot_precision_recall_curves(curves: pd.DataFrame) -> Figure:
    return _plot_threshold_paths(curves, "recall", "precision", 0)


def plot_calibration_curves(curves: pd.DataFrame, is_numeric: bool) -> Figure:
    number_format = ",.4r" if is_numeric else ".1%"
    tooltip = f"Predicted %{{x:{number_format}}}, observed %{{y:{number_format}}}"
    tooltip += " in %{customdata:,.0f} cases"
    traces = [*_iter_model_traces(curves, "predicted", "observed", "cases", tooltip)]
    for trace in traces:
        trace |= {"mode": "lines+markers", "marker": {"size": 7}}
    build_axis = _build_axis if is_numeric else _build_percent_axis
    return style.build_figure(
        [_build_diagonal(curves[["predicted", "observed"]]), *traces],
        xaxis=build_axis("Predicted"),
        yaxis=build_axis("Observed"),
        **_build_panel_layout(0, 1),
    )


def plot_predictions(predictions: pd.DataFrame) -> Figure:
    """Plot a numeric target against its predicted mean, in at most `_MAX_POINTS` rows."""
    rows = predictions.sample(min(len(predictions), _MAX_POINTS), random_state=0)
    is_covered = rows.observed.between(rows.low, rows.high)
    traces = [_build_diagonal(rows[["mean", "observed"]])]
    tooltip = "Row %{customdata:,}: predicted %{x:,.4r}, observed %{y:,.4r}<extra></extra>"
    for subset, name, color, symbol in (
        (rows[is_covered], "Inside the 90% range", style.BLUE, "circle"),
        (rows[~is_covered], "Outside", style.RED, "x"),
    ):
        trace = style.build_scatter("markers", subset["mean"].tolist(), subset.observed.tolist())
        trace["marker"] = {"size": 6, "color": style.to_rgba(color, 0.55), "symbol": symbol}
        trace |= {"name": name, "customdata": subset.row.tolist(), "hovertemplate": tooltip}
        traces.append(trace)
    sample_note = f", in a sample of {len(rows):,} rows" if len(rows) < len(predictions) else ""
    x_axis = _build_axis(f"Predicted{sample_note}")
    # Points can lie in any corner, so the legend stays above the plot area.
    return style.build_figure(traces, height=330, xaxis=x_axis, yaxis=_build_axis("Observed"))


def plot_threshold_curves(curves: pd.DataFrame, threshold: float) -> Figure:
    """Plot the prediction network's precision-recall curve against the threshold."""
    curve, traces = curves[(curves.model == OWN_MODEL) & (curves.threshold <= 1)], []
    for name, color in (("recall", style.BLUE), ("precision", style.GREEN)):
        trace = style.build_scatter("lines", curve.threshold.tolist(), curve[name].tolist())
        trace |= {"name": name.capitalize(), "line": {"color": color}}
        traces.append(trace | {"hovertemplate": "%{y:.1%} at %{x:.1%}"})
    return style.build_figure(
        traces,
        height=280,
        shapes=[style.build_vertical_line(threshold, style.RED, "solid", 2)],
        xaxis=_build_percent_axis("Threshold", range=_UNIT_RANGE),
        yaxis={"tickformat": "~%", "range": _UNIT_RANGE},
    )


def plot_confusion(confusion: Confusion) -> Figure:
    """Shade each cell by its share of the observed class, for the most frequent classes."""
    totals = confusion.counts.sum(axis=1)
    codes = np.sort(np.argsort(-totals, kind="stable")[:_MAX_CLASSES])
    counts = confusion.counts[np.ix_(codes, codes)]
    shares = counts / np.maximum(totals[codes, None], 1e-300)
    texts = [[f"<b>{count:,.0f}</b>" for count in row] for row in counts]
    if confusion.threshold is not None:
        for row, column in np.ndindex(2, 2):
            texts[row][column] += f"<br>{_CONFUSION_NAMES[row][column]}"
    is_correct = np.eye(len(codes), dtype=bool)
    heatmap = {
        "type": "heatmap",
        "z": np.where(is_correct, 2 + shares, shares).tolist(),
        "customdata": shares.tolist(),
        "hovertemplate": "%{customdata:.1%} of the observed class<extra></extra>",
        "colorscale": _CONFUSION_COLORS,
        **{"zmin": 0, "zmax": 3, "showscale": False, "xgap": 4, "ygap": 4},
    }
    rows, columns = np.indices(counts.shape).reshape(2, -1).tolist()
    labels = style.build_scatter("text", columns, rows, text=np.ravel(texts).tolist())
    labels |= {"textfont": {"size": 15 if len(codes) < 6 else 11}, **style.DECORATION}
    axis = {
        "tickvals": [*range(len(codes))],
        "ticktext": [style.escape_label(confusion.labels[code], 14) for code in codes],
        **{"showgrid": False, "zeroline": False, "ticks": ""},
    }
    subset_note = f" (the {len(codes)} most frequent classes)" if len(codes) < len(totals) else ""
    return style.build_figure(
        [heatmap, labels],
        height=max(380, 140 + 36 * len(codes)),
        margin={"t": 10},
        xaxis=_build_axis(f"Predicted{subset_note}", range=[-0.5, len(codes) - 0.5], **axis),
        yaxis=_build_axis("Observed", range=[len(codes) - 0.5, -0.5], **axis),
    )


def plot_importances(ranking: PredictorRanking) -> Figure:
    rows, leaks = ranking.rows[:_MAX_BARS], {leak.column for leak in ranking.leaks}
    values, margins = [row.importance for row in rows], [1.96 * row.error for row in rows]
    colors = [style.RED if row.column in leaks else style.BLUE for row in rows]
    bars = style.build_bars(values, [*range(len(rows))], 0.42, colors, orientation="h")
    bars["error_x"] = {"type": "data", "array": margins, "color": style.GREY, "width": 0}
    labels = [
        f"{row.column}: {format_mean(round(row.importance, 4))}"
        + (f" (may give {ranking.target} away)" if row.column in leaks else "")
        for row in rows
    ]
    subset_note = f", for the first {len(rows)} columns" if len(rows) < len(ranking.rows) else ""
    return style.build_figure(
        [bars | style.DECORATION, style.build_row_labels(labels, 0)],
        height=style.compute_chart_height(len(rows), 44),
        xaxis=_build_axis(f"Rise in held-out {ranking.metric}{subset_note}", zeroline=True),
        yaxis=style.build_row_axis(len(rows)),
    )


def plot_effect_shape(shape: EffectShape) -> Figure:
    """Plot a curve whose markers' areas show the number of cases, or a bar for each label."""
    predictions, is_mean = shape.predictions.tolist(), shape.state is None
    title = _format_prediction_title(shape.target, shape.state)
    if not shape.is_numeric:
        indices = np.sort(np.argsort(-shape.case_counts, kind="stable")[:_MAX_BARS])
        names = [format_finding(shape.column, shape.values[index]) for index in indices]
        values = [predictions[index] for index in indices]
        texts = map(format_quantity if is_mean else format_percent, values)
        return style.build_bar_chart(
            names, values, texts, title, tickformat="" if is_mean else "~%"
        )
    sizes = 3 + 11 * np.sqrt(shape.case_counts / shape.case_counts.max())
    curve = style.build_scatter("lines+markers", list(shape.values), predictions)
    curve |= {"line": _MODEL_LINES[OWN_MODEL], "marker": {"size": sizes.tolist(), "opacity": 1}}
    curve["customdata"] = shape.case_counts.tolist()
    curve["hovertemplate"] = (
        f"%{{y:{',.4r' if is_mean else '.1%'}}} at %{{x}}, near %{{customdata:,.0f}} cases"
        "<extra></extra>"
    )
    y_axis = _build_axis(title) if is_mean else _build_percent_axis(title, rangemode="tozero")
    return style.build_figure([curve], height=420, xaxis=_build_axis(shape.column), yaxis=y_axis)


def plot_case_weights(weights: FindingWeights) -> Figure:
    bars = [
        (row.finding, row.bayes_factor, f"{format_percent(row.without)} without it")
        for row in weights.rows[:_MAX_BARS]
    ]
    return plot_bayes_factors(bars, "Bayes factor, given the other findings (log scale)")


def plot_information(case: CasePrediction) -> Figure:
    names, bits = [*case.information][:_MAX_BARS], [*case.information.values()][:_MAX_BARS]
    texts = (f"{value:.3f}" for value in bits)
    return style.build_bar_chart(names, bits, texts, "Expected information (bits)", tickformat="~f")


def plot_scores(scores: CaseScores, target: str) -> Figure:
    """Plot a histogram of the predicted means or of the flagged state's chance, or the modes."""
    states = scores.network.states(target)
    if target in scores.summaries:
        return _plot_histogram(scores, scores.summaries[target][0], target)
    if target in scores.thresholds:
        state, threshold = scores.thresholds[target]
        probabilities = scores.forecasts[target][states.index(state)]
        return _plot_histogram(scores, probabilities, target, state, threshold)
    counts = scores.count_predictions(target)
    codes = np.sort(np.argsort(-counts, kind="stable")[:_MAX_BARS])
    names, values = [format_finding(target, states[code]) for code in codes], counts[codes].tolist()
    texts = (f"{value:,.0f}" for value in values)
    return style.build_bar_chart(names, values, texts, "Cases in which it is the most likely")


def _plot_histogram(
    scores: CaseScores,
    values: np.ndarray,
    target: str,
    state: str | None = None,
    threshold: float = np.inf,
) -> Figure:
    has_forecast, weights = np.isfinite(values), get_case_weights(scores.data)
    limits = None if state is None else (0, 1)
    edges = np.histogram_bin_edges(values[has_forecast], _HISTOGRAM_BINS, limits)
    centres, width, traces = ((edges[:-1] + edges[1:]) / 2).tolist(), edges[1] - edges[0], []
    for name, mask, color in (
        ("Not flagged", values < threshold, style.BLUE),
        ("Flagged", values >= threshold, style.ORANGE),
    ):
        counts, _ = np.histogram(values[mask], edges, weights=weights[mask])
        bars = style.build_bars(centres, counts.tolist(), 0.9 * float(width), color, name=name)
        traces.append(bars | {"hovertemplate": "%{y:,.0f} cases<extra></extra>"})
    build_axis = _build_axis if state is None else _build_percent_axis
    return style.build_figure(
        traces,
        barmode="stack",
        showlegend=state is not None,
        shapes=[]
        if state is None
        else [style.build_vertical_line(threshold, style.RED, "solid", 2)],
        xaxis=build_axis(_format_prediction_title(target, state), showgrid=False),
        yaxis=_build_axis("Cases"),
    )


def _plot_threshold_paths(
    curves: pd.DataFrame, x_column: str, y_column: str, legend_x: int
) -> Figure:
    x_title, y_title = (name.replace("_", " ").capitalize() for name in (x_column, y_column))
    tooltip = f"Threshold %{{customdata:.1%}}<br>{x_title} %{{x:.1%}}<br>{y_title} %{{y:.1%}}"
    curves = curves.assign(threshold=curves.threshold.clip(upper=1))
    return style.build_figure(
        _iter_model_traces(curves, x_column, y_column, "threshold", tooltip),
        xaxis=_build_percent_axis(x_title, range=_UNIT_RANGE),
        yaxis=_build_percent_axis(y_title, range=_UNIT_RANGE),
        **_build_panel_layout(legend_x, 0),
    )


def _iter_model_traces(
    curves: pd.DataFrame, x_column: str, y_column: str, tooltip_column: str, tooltip: str
) -> Iterator[dict[str, Any]]:
    """Yield a line per model, in reverse order so that the prediction network is on top."""
    for model in curves.model.unique()[::-1]:
        curve = curves[curves.model == model]
        trace = style.build_scatter("lines", curve[x_column].tolist(), curve[y_column].tolist())
        trace |= {"name": model, "line": _MODEL_LINES[model], "hovertemplate": tooltip}
        yield trace | {"customdata": curve[tooltip_column].tolist()}


def _build_diagonal(points: pd.DataFrame) -> dict[str, Any]:
    limits = [float(np.nanmin(points)), float(np.nanmax(points))]
    line = {"color": style.GREY, "width": 1, "dash": "dot"}
    return style.build_scatter("lines", limits, limits, line=line, **style.DECORATION)


def _build_panel_layout(legend_x: int, legend_y: int) -> dict[str, Any]:
    """Build the layout of a narrow chart, with its legend in a corner of the plot area."""
    legend = {"x": legend_x, "y": legend_y, "traceorder": "reversed", "bgcolor": "rgba(0,0,0,0)"}
    legend["xanchor"] = "right" if legend_x else "left"
    return {"height": 330, "margin": {"t": 6}, "legend": legend}


def _build_axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": style.escape_label(title)}, "showgrid": True, **options}


def _build_percent_axis(title: str, **options: Any) -> dict[str, Any]:
    return _build_axis(title, tickformat="~%", **options)


def _format_prediction_title(target: str, state: str | None) -> str:
    return f"Predicted {target}" if state is None else f"Chance of {format_finding(target, state)}"
