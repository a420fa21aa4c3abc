"""The Held-out evaluation tab: each model's metrics, and the curves behind them."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from bnapp.charts import prediction as charts
from bnapp.model.evidence import format_finding
from bnapp.report.result_view import ResultView
from bnapp.ui.components import widgets
from bnapp.ui.views.predict.context import PredictContext

_CLASS_LEGEND = (
    "Lower is better for log loss and the Brier score. AUC is 0.5 by chance and 1 at best. "
    "Accuracy is that of the most likely class."
)
_NUMERIC_LEGEND = (
    "RMSE and MAE are typical errors, in the target's units. Coverage is the proportion of true "
    "values inside the 90% range, and should be near 0.9."
)


def render_tab(page: PredictContext) -> None:
    evaluation = page.evaluation
    widgets.render_answer(evaluation.sentence)
    st.markdown(widgets.to_markdown(evaluation.design))
    builders: list[Callable[[PredictContext], ResultView]] = (
        [_build_scatter_view] if evaluation.is_numeric else [_build_roc_view, _build_recall_view]
    )
    builders.append(_build_calibration_view)
    for column, build_view in zip(st.columns(len(builders), gap="medium"), builders, strict=True):
        with column, widgets.catch_input_errors():
            _render_panel(page.get_or_compute(build_view.__name__, partial(build_view, page)))
    view = page.get_or_compute("metrics", partial(_build_metrics_view, page))
    widgets.render_grid(evaluation.table, "The held-out metrics of each model")
    legend = _NUMERIC_LEGEND if evaluation.is_numeric else _CLASS_LEGEND
    if not evaluation.is_numeric and len(evaluation.states) > 2:
        legend += f" The curves are for {_format_positive_class(page)} against the other classes."
        legend += " AUC and average precision are means over all classes."
    st.caption(widgets.to_markdown(" ".join([legend, *evaluation.notes])))
    widgets.render_export_controls(view)


def _render_panel(view: ResultView) -> None:
    st.markdown(widgets.to_markdown(t"**{view.title}**"), help=widgets.to_markdown(view.sentence))
    widgets.render_chart(view.figure, view.sentence, f"chart {view.title}")
    widgets.render_export_controls(view)


def _build_metrics_view(page: PredictContext) -> ResultView:
    evaluation, code = page.evaluation, f"{page.evaluation_code}result = evaluation.table\n"
    content = evaluation.sentence, charts.plot_losses(evaluation), lambda: evaluation.table
    return page.build_view("Held-out evaluation", *content, code)


def _build_curve_view(
    page: PredictContext,
    title: str,
    sentence: str,
    compute_curves: Callable[[], pd.DataFrame],
    plot_curves: Callable[[pd.DataFrame], Figure],
) -> ResultView:
    """Build the view of `compute_curves`, which is a method of the evaluation."""
    curves = compute_curves()
    code = f"{page.evaluation_code}result = evaluation.{compute_curves.__name__}()\n"
    return page.build_view(title, sentence, plot_curves(curves), lambda: curves, code)


def _build_roc_view(page: PredictContext) -> ResultView:
    sentence = (
        f"At each threshold, the share of the cases with {_format_positive_class(page)} that are "
        "flagged, against the share of the others. The upper left corner is best."
    )
    functions = page.evaluation.compute_roc_curve, charts.plot_roc_curves
    return _build_curve_view(page, "ROC curve", sentence, *functions)


def _build_recall_view(page: PredictContext) -> ResultView:
    sentence = (
        f"At each threshold, the share of flagged cases that have {_format_positive_class(page)}, "
        "against the share of such cases that are flagged. The upper right corner is best."
    )
    functions = page.evaluation.compute_precision_recall_curve, charts.plot_precision_recall_curves
    return _build_curve_view(page, "Precision-recall curve", sentence, *functions)


def _build_calibration_view(page: PredictContext) -> ResultView:
    is_numeric = page.evaluation.is_numeric
    subject = f"mean {page.target}" if is_numeric else f"rate of {_format_positive_class(page)}"
    sentence = (
        f"The observed {subject} in groups of cases with similar predictions. "
        "A calibrated model follows the diagonal."
    )
    plot_curves = partial(charts.plot_calibration_curves, is_numeric=is_numeric)
    functions = page.evaluation.compute_calibration_curve, plot_curves
    return _build_curve_view(page, "Calibration curve", sentence, *functions)


def _build_scatter_view(page: PredictContext) -> ResultView:
    predictions = page.evaluation.predictions
    sentence = f"The observed {page.target} of held-out cases, against the predicted mean."
    code = f"{page.evaluation_code}result = evaluation.predictions\n"
    figure = charts.plot_predictions(predictions)
    return page.build_view("Held-out predictions", sentence, figure, lambda: predictions, code)


def _format_positive_class(page: PredictContext) -> str:
    return format_finding(page.target, str(page.evaluation.state))
