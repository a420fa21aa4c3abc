"""The Compare structures tab: two graphs side by side, and the Bayes factor between them."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from bnapp.charts import monitors as charts
from bnapp.charts import style
from bnapp.examples.tables import DIABETES_MMHC
from bnapp.learning.inputs import create_rng
from bnapp.learning.search import StructureSearch
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_count, format_list
from bnapp.model.graph import Graph
from bnapp.monitors.config import MonitorConfig
from bnapp.monitors.global_score import compare_with_running_value
from bnapp.monitors.messages import TABLE_MODES
from bnapp.ui import jobs
from bnapp.ui.components import canvas, widgets, workspace
from bnapp.ui.session import session
from bnapp.ui.views.monitors.controls import MonitorSelection
from bnapp.ui.views.monitors.stages import get_direct_overview, is_small_input

_PUBLISHED, _SUGGESTED = "The published mmhc structure", "This model with the arcs to try"
_EMPTY = "No arcs at all"
_CUSTOM = "Arcs of your own"
_MODEL_LABEL = "this model"
_SEARCH_METHODS = {"Learned by hill climbing": "hill-climbing", "Learned by MMHC": "mmhc"}


@dataclass
class ComparisonState:
    """The graph that the visitor drew, and the model's graph that it started from."""

    base: Graph | None = None
    edited: Graph | None = None

    def set_graphs(self, base_graph: Graph, edited_graph: Graph) -> None:
        self.base, self.edited = base_graph, edited_graph


def render_tab(selection: MonitorSelection) -> None:
    config, network, header = selection.config, selection.config.model, st.container()
    if config.unobserved_variables:
        raise InputError(
            "Comparing structures needs values of every variable, and these rows have none of "
            f"{format_list(config.unobserved_variables)}. Add those columns."
        )
    choices = [_PUBLISHED] if selection.project.example == "diabetes" else []
    choices += [*_SEARCH_METHODS, _SUGGESTED, _EMPTY, _CUSTOM]
    key = workspace.persist_widget(selection.project, "monitors-rival")
    choice = st.selectbox("Compare with", choices, width=300, **key)
    if (other_graph := _get_other_graph(config, choice)) is None:
        return
    # The model's own tables are not used here, so neither is their equivalent sample size.
    alpha = None if config.uses_network_tables else config.alpha
    is_inline = config.numeric_model is None or is_small_input(config)
    arguments = network, other_graph, selection.data, alpha, selection.order
    result = jobs.run_inline_or_job(
        is_inline, "Comparing", (config, other_graph), compare_with_running_value, *arguments
    )
    if result is None:
        return
    other_label, alpha = "MMHC's" if choice == _PUBLISHED else "the rival", result.trial.alpha
    text = result.sentence(_MODEL_LABEL, other_label)
    with header:
        widgets.render_answer(text)
        if config.uses_network_tables:
            st.caption(
                "Only the arcs are compared: both structures learn their tables from these rows, "
                "so few rows favour few arcs."
            )
        if choice in (*_SEARCH_METHODS, _SUGGESTED):
            st.caption("The rival was chosen on these same rows, which flatters it.")
    left_column, right_column = st.columns(2, gap="medium")
    with left_column:
        _render_structure(network.graph, other_graph, _MODEL_LABEL, style.BLUE, is_editable=False)
    with right_column:
        _render_structure(other_graph, network.graph, other_label, style.ORANGE, choice == _CUSTOM)
    if set(other_graph.arcs) == set(network.arcs):
        return
    order_option = selection.format_options("order_by")
    call = f"bnapp.compare_structures(net, rival, rows, {alpha=}{order_option})"
    code = f"rival = {list(other_graph.arcs)!r}\ncomparison = {call}\nresult = comparison."
    settings = {"Compare with": choice, "Tables": TABLE_MODES["learned"], "Alpha": f"{alpha:g}"}
    build_view = partial(selection.build_view, settings=settings)
    left_column, right_column = st.columns(2, gap="medium")
    with left_column:
        st.markdown("**The log Bayes factor, for each variable whose parents differ**")
        factors = {v: value for v, value in result.log_bayes_factors.items() if abs(value) > 1e-9}
        figure = charts.plot_variable_values(factors, f"Above 0 favours {_MODEL_LABEL}")
        widgets.render_chart(figure, text, key="monitors-factors")
        view = build_view("Log Bayes factors", text, figure, lambda: result.table, f"{code}table")
        widgets.render_export_controls(view)
    with right_column, widgets.catch_input_errors():
        st.markdown("**Its running total over the rows**")
        text = f"The log Bayes factor for {_MODEL_LABEL} ends at {result.log_bayes_factor:,.1f}."
        title, figure = "Running log Bayes factor", charts.plot_running_bayes_factor(result)
        widgets.render_chart(figure, text, key="monitors-running")
        view = build_view(title, text, figure, lambda: result.running_table, f"{code}running_table")
        widgets.render_export_controls(view)


def _get_other_graph(config: MonitorConfig, choice: str) -> Graph | None:
    graph = config.model.graph
    if choice in _SEARCH_METHODS:
        search, rng = StructureSearch(method=_SEARCH_METHODS[choice]).find_graph, create_rng(0)
        return jobs.run_job("Learning the rival", (config, choice), search, config.data, rng)
    if choice == _SUGGESTED:
        overview = get_direct_overview(config)
        return Graph(graph.variables, [*graph.arcs, *overview.arcs_to_try]) if overview else None
    if choice == _CUSTOM:
        state = session.get_view_state(ComparisonState)
        return state.edited if state.base == graph else graph
    return Graph(graph.variables, DIABETES_MMHC if choice == _PUBLISHED else ())


def _render_structure(
    graph: Graph, other_graph: Graph, label: str, color: str, is_editable: bool
) -> None:
    draw = partial(charts.draw_arc_differences, graph, other_graph, color)
    drawing = session.cache.get_or_compute(("structure drawing", color), (graph, other_graph), draw)
    arc_count = format_count(len(graph.arcs), "arc")
    st.markdown(f"In **{label}**: {arc_count}, {len(drawing.arcs)} of them not in the other")
    if is_editable:
        on_edit = partial(session.get_view_state(ComparisonState).set_graphs, other_graph)
        canvas.render_arc_editor(drawing, "monitors-drawn", on_edit, height=400)
    else:
        canvas.render_graph(drawing, f"monitors {label}", f"The arcs of {label}", height=400)
