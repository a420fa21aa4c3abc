"""The Score a file tab: a prediction and a decision for every row."""

from pathlib import PurePath

import streamlit as st

from bnapp.charts import prediction as charts
from bnapp.formats.csv_export import frame_to_csv
from bnapp.model.formatting import format_list
from bnapp.prediction.case_scores import CaseScores
from bnapp.ui.components import widgets
from bnapp.ui.views.predict.cases import CaseSource, render_case_uploader
from bnapp.ui.views.predict.context import PredictContext
from bnapp.ui.views.predict.threshold import render_decision_rule

_PREVIEW_ROWS = 10
_OWN_ROWS_NOTE = (
    "These are the rows that the model was learned from, so they flatter it. Upload new cases."
)


def render_tab(page: PredictContext) -> None:
    target, state, header = page.target, page.evaluation.state, st.container()
    chart_column, controls = st.columns([3, 2], gap="large")
    with controls:
        source, threshold = render_case_uploader(page), None
        if state is not None:
            threshold = page.evaluation.compute_confusion(**render_decision_rule(page)).threshold
    with header:
        if (scores := source.score_cases(page)) is None:
            return
    code = (
        f"{page.model_code}scores = bnapp.score_cases(model, {source.expression}, {[target]!r})\n"
    )
    settings: dict[str, object] = {"Cases": source.name}
    if state is not None and threshold is not None:
        scores = scores.apply_threshold(target, state, threshold)
        code += f"scores = scores.apply_threshold({target!r}, {state!r}, {threshold!r})\n"
        settings["Threshold"] = threshold
    figure = charts.plot_scores(scores, target)
    content = scores.sentence(target), figure, lambda: scores.table
    view = page.build_view("Scored cases", *content, f"{code}result = scores.table\n", settings)
    with header:
        widgets.render_answer(view.sentence)
        st.markdown(widgets.to_markdown(_describe_source(source, scores)))
    with chart_column:
        widgets.render_chart(figure, view.sentence, "predict scores")
    stem = widgets.to_file_stem(PurePath(source.name).stem if source.upload else target)
    controls.download_button(
        "Download the scored file",
        lambda: frame_to_csv(scores.table),
        file_name=f"{stem}-scored.csv",
        mime="text/csv",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
    )
    title = f"The first {min(len(scores), _PREVIEW_ROWS):,} of {len(scores):,} scored rows"
    widgets.render_grid(scores.head(_PREVIEW_ROWS), title, {*view.data_columns, *scores.unused})
    st.caption(f"{title}; the download has all. An unusual row has a low log probability.")
    widgets.render_export_controls(view)


def _describe_source(source: CaseSource, scores: CaseScores) -> str:
    if source.upload is None:
        return _OWN_ROWS_NOTE
    unused_note = f" Columns not used: {format_list(scores.unused)}." if scores.unused else ""
    return f"The cases in {source.name}.{unused_note}"
