"""The Rows tab: the most surprising and the most influential rows."""

from dataclasses import replace

import streamlit as st

from bnapp.charts.monitors import plot_row_scores
from bnapp.model.formatting import format_percent
from bnapp.monitors.messages import ROW_MEASURES
from bnapp.monitors.row_scores import compute_row_scores
from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.monitors.controls import MonitorSelection
from bnapp.ui.views.monitors.stages import run_first_stage

_TOP_COUNT = 10
_DEFINITIONS = {
    "surprise": "Surprise is −log of the probability that the row had when its turn came.",
    "influence": "Influence is how far the model's global score falls when the row is left out.",
}


def render_tab(selection: MonitorSelection) -> None:
    header = st.container()
    options = workspace.persist_widget(selection.project, "monitors-measure")
    options |= {"format_func": ROW_MEASURES.get, "label_visibility": "collapsed"}
    by = st.segmented_control(
        "Rows to show", ROW_MEASURES, default="surprise", required=True, **options
    )
    result = run_first_stage("Scoring the rows", compute_row_scores, selection.config, by)
    if result is None:
        return
    code = f"result = bnapp.row_monitor(net, rows, {by!r}{selection.format_options()}).table"
    title, figure = f"{ROW_MEASURES[by]} rows", plot_row_scores(result, _TOP_COUNT)
    view = selection.build_view(title, result.sentence, figure, lambda: result.table, code)
    view = replace(view, data_columns=selection.config.data.variables)
    with header:
        widgets.render_answer(view.sentence)
    widgets.render_chart(figure, view.sentence, key="monitors-row-plot")
    top_rows = result.top(_TOP_COUNT)
    top_rows["its_probability"] = top_rows["its_probability"].map(format_percent, "ignore")
    widgets.render_grid(top_rows, title, view.data_columns)
    st.caption(f"{_DEFINITIONS[by]} Rows are numbered from 1, below the column names.")
    widgets.render_export_controls(view)
