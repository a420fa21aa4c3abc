"""Query a network, explain its evidence, edit it, and score cases with it."""

import streamlit as st

from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.network import beliefs, case_scoring, explanations, structure_editor

VIEWS = {
    "Beliefs": beliefs.render_beliefs,
    "Explain": explanations.render_explain_tab,
    "Edit": structure_editor.render_editor,
    "Score cases": case_scoring.render_case_scoring,
}

st.title("Network")
project = workspace.render_project_bar("asia")
with widgets.render_tabs(VIEWS, structure_editor.TAB) as view:
    if project.network is None:
        structure_editor.render_empty_state(project)
    else:
        VIEWS[view](project, project.network)
