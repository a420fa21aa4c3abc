"""The Explain tab: the best explanations, each finding's weight, the most probable assignment."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from bnapp.charts.explanation import plot_explanations
from bnapp.charts.graph import GraphDrawing, NodeStyle
from bnapp.charts.network import plot_finding_weights
from bnapp.charts.style import ORANGE, PURPLE
from bnapp.explanation import findings, messages, search
from bnapp.inference.assignments import most_probable
from bnapp.model.evidence import format_finding, list_ranges
from bnapp.model.network import Network
from bnapp.project.project import Project
from bnapp.ui import jobs
from bnapp.ui.components import canvas, evidence_input, widgets
from bnapp.ui.components.workspace import persist_widget
from bnapp.ui.session import session
from bnapp.ui.views.network.query import build_query_view, get_query_key, list_unobserved_variables
from bnapp.ui.widget_state import WidgetKey

_BEST, _MOST_PROBABLE = "Best explanations", "Most probable picture"
_VIEWS = _BEST, "Which finding mattered", _MOST_PROBABLE
_RULES = {
    "Nothing to add or drop": "minimal",
    "Nothing to drop": "concise",
    "Every hypothesis": "all",
}
_TARGETS = WidgetKey[list[str] | None]("network-targets")
_SEARCH_TITLE = "Looking for explanations"
# Up to these sizes, a query finishes before a progress bar could be drawn.
_MAX_INLINE_VARIABLES, _MAX_INLINE_STATES = 12, 30
_MAX_DRAWN_VARIABLES = 100


def render_explain_tab(project: Project, network: Network) -> None:
    evidence_input.render_evidence_input(project, include_interventions=True)
    options = persist_widget(project, "network-why")
    view = st.segmented_control(
        "Question", _VIEWS, default=_BEST, required=True, label_visibility="collapsed", **options
    )
    if view == _MOST_PROBABLE:
        _render_most_probable(project, network)
    elif not project.given:
        st.info("There is nothing to explain yet. Pick a finding in the box above.")
    elif view == _BEST:
        _render_explanations(project, network)
    else:
        _render_finding_weights(project, network)


def _render_explanations(project: Project, network: Network) -> None:
    output, row = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    persist = partial(persist_widget, project)
    targets = row.multiselect(
        "Explain with",
        list_unobserved_variables(project, network),
        placeholder="Any possible cause",
        select_all=False,
        **persist(_TARGETS),
    )
    tooltip = (
        "An explanation has nothing to drop (it is concise) if no part of it does as well, and "
        "nothing to add (it is minimal) if no further clause makes it better."
    )
    rule = row.selectbox(
        "List those with", _RULES, help=tooltip, width=220, **persist("network-rule")
    )
    top = row.number_input("How many", 1, 50, 10, width=130, **persist("network-top"))
    refuted = row.toggle("Ruled against", **persist("network-against"))
    st.caption(
        "The Bayes factor of an explanation is how many times as likely the evidence is with it as "
        "without it: P(evidence | h) / P(evidence | not h)."
    )
    options = {"targets": targets or None, "top": top, "rule": _RULES[rule], "refuted": refuted}
    with output, widgets.catch_input_errors():
        if result := _run_query(project, network, _SEARCH_TITLE, search.explain, **options):
            arguments = ", ".join(f"{name}={value!r}" for name, value in options.items())
            call = f"explain(net, given, do=do, {arguments}).table"
            settings = {"Explain with": ", ".join(targets) or "any possible cause", "List": rule}
            figure = plot_explanations(result) if result.rows else None
            content = result.sentence, figure, lambda: result.table
            view = build_query_view(project, "Explanations", *content, call, settings)
            widgets.render_result(view)


def _render_finding_weights(project: Project, network: Network) -> None:
    output, names = st.container(), list_unobserved_variables(project, network)
    hypotheses = {
        format_finding(name, item.label): {name: item.label}
        for name in names
        for item in list_ranges(network, name)
    }
    label = st.selectbox(
        "Weigh the findings for",
        list(hypotheses),
        None,
        placeholder="The best explanation",
        width=360,
        **persist_widget(project, "network-hypothesis"),
    )
    st.caption("Each bar is how much a finding multiplies the odds, once the others are known.")
    run_query = partial(_run_query, project, network)
    with output:
        if (hypothesis := hypotheses.get(label or "")) is None:
            targets = [name for name in _TARGETS.get() or () if name in names]
            explanations = run_query(_SEARCH_TITLE, search.explain, targets=targets or None, top=1)
            if explanations is None:
                return
            if not explanations.rows:
                st.info(f"{explanations.sentence} Choose one below.")
                return
            hypothesis = dict(explanations.rows[0].hypothesis)
        result = run_query("Weighing the findings", findings.weigh_findings, hypothesis=hypothesis)
        if result:
            call = f"weigh_findings(net, {hypothesis!r}, given, do).table"
            content = result.sentence, plot_finding_weights(result), lambda: result.table
            view = build_query_view(project, "Weights of the findings", *content, call)
            widgets.render_result(view)


def _render_most_probable(project: Project, network: Network) -> None:
    compute = partial(most_probable, network, project.given, project.do)
    result = session.cache.get_or_compute("most probable", get_query_key(project), compute)
    sentence = messages.describe_most_probable(result, list_unobserved_variables(project, network))
    widgets.render_answer(sentence)
    drawing, nodes = None, {}
    if len(network.variables) <= _MAX_DRAWN_VARIABLES:
        node_tags = dict.fromkeys(project.given, (ORANGE, "observed"))
        node_tags |= dict.fromkeys(project.do, (PURPLE, "set"))
        for name, state in result.assignment.items():
            colour, tag = node_tags.get(name, ("", ""))
            nodes[name] = NodeStyle(colour, state, tag=tag)
        drawing = GraphDrawing(network.graph, nodes, positions=project.layout)
        canvas.render_graph(drawing, "network-picture", sentence, height=480)
    else:
        widgets.render_grid(result.table, "The most probable state of each variable")
    st.caption(
        "This is the likeliest state of all the variables together, which need not be the "
        "likeliest state of each on its own."
    )
    title, call = "Most probable assignment", "most_probable(net, given, do).table"
    view = build_query_view(project, title, sentence, drawing, lambda: result.table, call)
    widgets.render_export_controls(view)


def _run_query(
    project: Project, network: Network, title: str, function: Callable[..., Any], **options: Any
) -> Any:
    """Call `function` with the project's evidence. Return None if the visitor stops the job."""
    sizes, signature = network.structure.sizes, (get_query_key(project), repr(options))
    is_fast = len(sizes) <= _MAX_INLINE_VARIABLES and sum(sizes) <= _MAX_INLINE_STATES
    is_fast &= not network.regressions
    options |= {"given": project.given, "do": project.do}
    return jobs.run_inline_or_job(is_fast, title, signature, function, network, **options)
