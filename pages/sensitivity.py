"""The Sensitivity page: parameter ranking, curves, tuning, information and Gaussian networks."""

import streamlit as st

from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.sensitivity import curves, gaussian, information, parameter_ranking, tuning
from bnapp.ui.views.sensitivity.query import DEFAULT_EXAMPLE, render_query_inputs

DISCRETE_VIEWS = {
    "What matters": parameter_ranking.render_ranking,
    "One parameter": curves.render_curves,
    "Make it so": tuning.render_tuning,
    "What to find out next": information.render_information,
}

st.title("Sensitivity")
project = workspace.render_project_bar(DEFAULT_EXAMPLE)
with widgets.render_tabs([*DISCRETE_VIEWS, "Continuous data"], "sens-view") as tab:
    if tab not in DISCRETE_VIEWS:
        gaussian.render_gaussian(project)
    elif query := render_query_inputs(project):
        DISCRETE_VIEWS[tab](query)
