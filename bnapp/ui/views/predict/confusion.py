"""The Confusion matrix tab. It only counts the held-out predictions, and never refits."""

import pandas as pd
import streamlit as st

from bnapp.charts import prediction as charts
from bnapp.prediction.result import Evaluation
from bnapp.ui.components import widgets
from bnapp.ui.views.learn.context import format_arguments
from bnapp.ui.views.predict.context import PredictContext
from bnapp.ui.views.predict.threshold import render_decision_rule


def render_tab(page: PredictContext) -> None:
    evaluation, header = page.evaluation, st.container()
    result_column, controls = st.columns([3, 2], gap="large")
    with controls:
        rule = render_decision_rule(page)
    confusion = evaluation.compute_confusion(**rule)
    arguments = format_arguments(**rule).removeprefix(", ")
    view = page.build_view(
        "Confusion matrix",
        confusion.sentence,
        charts.plot_confusion(confusion),
        lambda: confusion.table,
        f"{page.evaluation_code}result = evaluation.compute_confusion({arguments}).table\n",
        {name.replace("_", " ").capitalize(): value for name, value in rule.items()},
    )
    with header:
        widgets.render_answer(view.sentence)
    with result_column:
        widgets.render_chart(view.figure, view.sentence, "predict confusion")
        widgets.render_export_controls(view)
    if confusion.threshold is None:
        return
    widgets.render_table(_compare_models(evaluation, rule), "Each model at this threshold")
    with controls, widgets.catch_input_errors():
        curves = page.get_or_compute("recall curves", evaluation.compute_precision_recall_curve)
        figure = charts.plot_threshold_curves(curves, confusion.threshold)
        widgets.render_chart(figure, "Recall and precision by threshold", "predict thresholds")


def _compare_models(evaluation: Evaluation, rule: dict[str, float]) -> pd.DataFrame:
    rows = []
    for model in evaluation.models:
        confusion = evaluation.compute_confusion(**rule, model=model)
        (true_positives, false_negatives), (false_positives, _) = confusion.counts
        rows.append(
            {
                "model": model,
                "true_positives": true_positives,
                "false_negatives": false_negatives,
                "false_positives": false_positives,
                "recall": confusion.recall,
                "precision": confusion.precision,
                **({} if confusion.cost is None else {"cost_per_case": confusion.cost}),
            }
        )
    return pd.DataFrame(rows)
