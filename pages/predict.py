"""The Predict page: a model of one column, its held-out evaluation, and its predictions."""

import streamlit as st

from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.predict import confusion, controls, evaluation, predictors, scoring, single_case

CONFUSION_TAB = "Confusion matrix"
TABS = {
    "Held-out evaluation": evaluation.render_tab,
    CONFUSION_TAB: confusion.render_tab,
    "Permutation importance": predictors.render_importance_tab,
    "Partial dependence": predictors.render_dependence_tab,
    "One case: weights of evidence": single_case.render_tab,
    "Score a file": scoring.render_tab,
}

st.title("Predict")
project = workspace.render_project_bar(controls.DEFAULT_EXAMPLE)
with widgets.catch_input_errors():
    if page := controls.render_controls(project):
        names = [name for name in TABS if name != CONFUSION_TAB or not page.evaluation.is_numeric]
        with widgets.render_tabs(names, "predict-view") as tab:
            TABS[tab](page)
