"""The arithmetic of factors, and variable elimination one step at a time."""

import streamlit as st

from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.factors.calculator import render_calculator
from bnapp.ui.views.factors.elimination import render_elimination

VIEWS = {"Calculate": render_calculator, "Variable elimination": render_elimination}

st.title("Factors")
project = workspace.render_project_bar("sprinkler")
with widgets.render_tabs(VIEWS, "factors-view") as view:
    VIEWS[view](project)
