"""Learn a network from the project's data, and evaluate it."""

import streamlit as st

from bnapp.ui.components import widgets, workspace
from bnapp.ui.views.learn import arc_strength, comparison, context, empty_state, graph, groups
from bnapp.ui.widget_state import WidgetKey

TAB = WidgetKey[str]("learn-view")
VIEWS = {
    "Graph": graph.render_graph_tab,
    "Arc strength": arc_strength.render_arc_strength,
    "Compare": comparison.render_comparison,
    "Groups": groups.render_groups,
}

st.title("Learn")
project = workspace.render_project_bar("diabetes")
if project.data is None:
    empty_state.render_empty_state(project)
elif project.network is None:
    TAB.clear()  # The other tabs evaluate a network, so the Graph tab must learn one first.
    graph.render_graph_tab(context.LearnContext(project, project.data))
else:
    with widgets.render_tabs(VIEWS, TAB) as view:
        VIEWS[view](context.LearnContext(project, project.data))
