"""The Global score tab."""

import streamlit as st

from bnapp.charts.monitors import plot_variable_values
from bnapp.monitors.global_score import compute_global_scores
from bnapp.ui.components import widgets
from bnapp.ui.session import session
from bnapp.ui.views.monitors.controls import MonitorSelection


def render_tab(selection: MonitorSelection) -> None:
    config = selection.config
    result = session.cache.get_or_compute("global", config, lambda: compute_global_scores(config))
    code = f"result = bnapp.global_monitor(net, rows{selection.format_options()}).table"
    figure = plot_variable_values(result.scores, "Score (lower is better)")
    view = selection.build_view(
        "Global monitor", result.sentence, figure, lambda: result.table, code
    )
    widgets.render_result(view)
    st.caption(
        "A variable's score adds up its surprise, −log p, in every row that has it and its "
        "parents. A high score alone is no fault: some variables are simply hard to forecast."
    )
