"""The tabs on the predictors: how much each one matters, and the shape of its effect."""

from functools import partial

import streamlit as st

from bnapp.charts import prediction as charts
from bnapp.prediction.effect_shape import compute_effect_shape
from bnapp.ui.components import widgets
from bnapp.ui.views.predict.context import PredictContext

_NO_PREDICTORS = "No other column is left to predict with."


def render_importance_tab(page: PredictContext) -> None:
    if not (ranking := page.analysis.ranking).rows:
        widgets.render_answer(_NO_PREDICTORS)
        return
    code = f"{page.evaluation_code}result = bnapp.rank_predictors(evaluation).table\n"
    content = ranking.sentence, charts.plot_importances(ranking), lambda: ranking.table
    widgets.render_result(page.build_view("Permutation importance", *content, code))
    st.caption(
        "Each bar is how much the held-out predictions worsen when that column is shuffled, with "
        "a 95% interval. Columns that carry the same information share their importance."
    )


def render_dependence_tab(page: PredictContext) -> None:
    if not (names := [row.column for row in page.analysis.ranking.rows]):
        widgets.render_answer(_NO_PREDICTORS)
        return
    result_column, controls = st.columns([3, 1], gap="large")
    with controls:
        name = st.selectbox("Column, by importance", names, **page.persist_widget("predict-column"))
        st.caption(
            "The average prediction if every case had this value, and kept its others. It "
            "describes the model: for the effect of an intervention, use the Causal Lab."
        )
    state = page.evaluation.state
    arguments = page.network, page.evaluation.data, page.target, name, state
    with result_column:
        signature, compute_shape = (
            (page.analysis, name, state),
            partial(compute_effect_shape, *arguments),
        )
        if (shape := page.request.run_job("Averaging", signature, compute_shape)) is None:
            return
        call = f"compute_effect_shape(model, data, {page.target!r}, {name!r}, {state!r})"
        code = f"{page.model_code}result = bnapp.{call}.table\n"
        content = shape.sentence, charts.plot_effect_shape(shape), lambda: shape.table
        view = page.build_view("Partial dependence", *content, code, {"Column": name})
        widgets.render_result(view)
