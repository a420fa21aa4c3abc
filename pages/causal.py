"""The Causal Lab: identification, estimation and robustness checks of a causal effect."""

import streamlit as st

from bnapp.model.errors import InputError
from bnapp.project.causal_assumptions import CausalAssumptions
from bnapp.ui.components import widgets, workspace
from bnapp.ui.session import session
from bnapp.ui.views.causal.do_calculus import render_do_calculus
from bnapp.ui.views.causal.estimation import render_estimation
from bnapp.ui.views.causal.example_links import render_example_links
from bnapp.ui.views.causal.graph_editor import render_graph_editor
from bnapp.ui.views.causal.identification import render_identification
from bnapp.ui.views.causal.observational_comparison import render_comparison
from bnapp.ui.views.causal.question import render_question
from bnapp.ui.views.causal.robustness import render_robustness
from bnapp.ui.widget_state import WidgetKey

RESULT_TABS = {
    "See beside do": render_comparison,
    "Can it be known?": render_identification,
    "How much?": render_estimation,
    "Should I believe it?": render_robustness,
    "Do-calculus": render_do_calculus,
}
EDITOR_TAB, TAB_KEY = "Graph and data", WidgetKey[str]("causal-view")

st.title("Causal Lab")
project = workspace.render_project_bar("hits")
render_example_links()
assumptions = session.cache.get_or_compute(
    "causal graph", project, lambda: CausalAssumptions.from_project(project)
)
with st.container():
    question = render_question(project, assumptions)
    if project.learned:
        st.caption(
            ":material/warning: This graph was learned from data, so its directions are "
            "assumptions. “Should I believe it?” shows whether the answer depends on them."
        )
with widgets.render_tabs([*RESULT_TABS, EDITOR_TAB], TAB_KEY) as tab:
    if tab == EDITOR_TAB:
        render_graph_editor(project, assumptions)
    elif not assumptions.graph.arcs:
        widgets.render_answer("Data alone cannot say what an action would do. What causes what?")
        st.button("Draw the graph", type="primary", on_click=TAB_KEY.set, args=(EDITOR_TAB,))
    elif isinstance(question, InputError):
        widgets.render_error(question)
    else:
        RESULT_TABS[tab](question)
