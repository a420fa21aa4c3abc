"""The Monitors page: test whether the model forecasts its data, and locate the misfit."""

import streamlit as st

from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.monitors import (
    controls,
    global_score,
    node,
    overview,
    row_scores,
    structure_comparison,
)

TABS = {
    "Verdicts": overview.render_tab,
    controls.NODE_TAB: node.render_tab,
    "Global score": global_score.render_tab,
    "Compare structures": structure_comparison.render_tab,
    "Rows": row_scores.render_tab,
}

st.title("Monitors")
project = workspace.render_project_bar("diabetes")
with widgets.catch_input_errors():
    if selection := controls.render_controls(project):
        with widgets.render_tabs(TABS, controls.TAB_KEY) as tab:
            TABS[tab](selection)
