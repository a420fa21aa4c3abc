"""The Graph tab: the project's network, and the controls that learn a new one."""

from dataclasses import replace

import streamlit as st

from bnapp.charts.graph import GraphDrawing
from bnapp.charts.learning import build_summary_drawing
from bnapp.learning import messages
from bnapp.learning.parameters import estimate_parameters
from bnapp.learning.structure import learn_network
from bnapp.learning.summary import GraphSummary, summarise
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.model.graph import Graph
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.ui import jobs
from bnapp.ui.components import canvas, widgets
from bnapp.ui.session import session
from bnapp.ui.views.learn.context import LearnContext, LearnRequest, format_arguments
from bnapp.ui.views.learn.search_controls import render_search_controls

_MAX_INLINE_VALUES, _MAX_INLINE_VARIABLES = 100_000, 12
"""Up to this size, a default search of categories finishes before a progress bar could appear."""


def render_graph_tab(page: LearnContext) -> None:
    if (network := page.project.network) is None:
        page.state.request_first_search(page.project, page.record)
    result_column, controls = st.columns([2, 1], gap="large")
    with result_column:
        if page.graph is not None:
            _render_network(page, page.graph)
        elif network is not None:
            missing_names = format_list([v for v in network.variables if v not in page.data.labels])
            widgets.render_answer(f"The data has no column for the network's {missing_names}.")
            st.markdown("Learn a network from the data in its place. Undo brings this one back.")
        elif not page.state.get_request(page.project):
            widgets.render_answer("There is no network yet. Choose a method and press Learn.")
    with controls:
        _render_controls(page)
    if request := page.state.get_request(page.project):
        with result_column if network is None else controls:
            _execute_request(page, request)


def _render_network(page: LearnContext, graph: Graph) -> None:
    data, record, known_arcs, code, settings = page.data, page.record, [], "", {}
    if record.is_current:
        known_arcs = record.search.build_constraints(data).filter_irreversible(graph.arcs)
        arguments = format_arguments(seed=record.seed, prior=record.prior, **record.search.options)
        code, settings = f"net = bnapp.learn(data{arguments})\n", messages.format_settings(record)
    known_argument = f", known={known_arcs!r}" if known_arcs else ""
    names = list(graph.variables)
    unused_names = [name for name in data.variables if name not in graph]
    selection = f".select({names!r})" if unused_names else ""
    code += f"result = bnapp.summarise(data{selection}, net{known_argument}).table\n"

    def compute_summary() -> tuple[GraphSummary, GraphDrawing | None]:
        summary = summarise(data.select(names) if unused_names else data, graph, known_arcs)
        return summary, build_summary_drawing(summary) if page.is_drawable else None

    signature = (data.fingerprint, graph, known_arcs)
    summary, drawing = session.cache.get_or_compute("learned graph", signature, compute_summary)
    widgets.render_answer(sentence := summary.sentence)
    note = messages.describe_training_data(summary, record, page.project.learned)
    st.markdown(widgets.to_markdown(note))
    network_page = SITE_DIRECTORY / "pages" / "network.py"
    st.page_link(network_page, label="Ask this network questions", icon=":material/arrow_forward:")
    if record.caveat:
        st.warning(widgets.to_markdown(record.caveat))
    if drawing is None:
        widgets.render_grid(summary.table, "The arcs")
    else:
        canvas.render_graph(drawing, "learn-graph", sentence, height=520)
    unused_note = f" Not in the network: {format_list(unused_names)}." if unused_names else ""
    st.caption(widgets.to_markdown(messages.format_legend(summary) + unused_note))
    view = page.build_view("Arcs of the network", sentence, drawing, summary, code, settings)
    widgets.render_export_controls(view)


def _render_controls(page: LearnContext) -> None:
    record, is_valid = render_search_controls(page), False
    with widgets.catch_input_errors():
        record.search.build_constraints(page.data)
        is_valid = True
    row = st.container(horizontal=True)
    if row.button("Learn", type="primary", disabled=not is_valid):
        page.state.request = LearnRequest(page.project, record)
    tooltip = "Estimate only the probabilities again, with this prior."
    if page.graph is not None and row.button("Keep the arcs, refit", help=tooltip):
        record = replace(page.record, prior=record.prior)
        page.state.request = LearnRequest(page.project, record, page.graph)


def _execute_request(page: LearnContext, request: LearnRequest) -> None:
    project, data, record = page.project, page.data, request.record
    try:
        if request.graph is None:
            is_fast = not record.search.options and len(data.variables) <= _MAX_INLINE_VARIABLES
            is_fast &= data.codes.size <= _MAX_INLINE_VALUES and not data.numeric_variables
            record = replace(record, is_current=True)
            arguments = data, record.search, record.prior, record.seed
            fit = jobs.run_inline_or_job(is_fast, "Learning", request, learn_network, *arguments)
        else:
            inputs = data, Graph(data.variables, request.graph.arcs), record.prior, record.seed
            fit = jobs.run_job("Fitting", request, estimate_parameters, *inputs)
    except InputError as error:
        page.state.request = None
        widgets.render_error(error)
        return
    if fit is not None:
        page.state.request = None
        page.save_network(fit, record, is_learned=request.graph is None or project.learned)
        if project.network is not None:
            st.toast(messages.describe_edge_changes(project.network.arcs, fit.network.arcs))
        st.rerun()
