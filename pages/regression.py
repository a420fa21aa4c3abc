"""The Regression page: Bayesian regression on counts of successes."""

import streamlit as st

from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.regression import controls, results, sources

st.title("Regression")
if source := sources.render_source_controls(workspace.render_project_bar("berkeley")):
    if source is sources.BERKELEY:
        selection, results_container = controls.render_berkeley_controls()
    else:
        controls_container, results_container = st.columns([1, 2], gap="large")
        with controls_container:
            selection = controls.render_model_controls(source)
    with results_container, widgets.catch_input_errors():
        results.render_results(selection)
