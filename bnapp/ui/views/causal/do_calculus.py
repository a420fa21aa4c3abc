"""The "Do-calculus" tab: the rules that apply, and the graph that each rule tests."""

from collections.abc import Sequence

import streamlit as st

from bnapp.causal import messages
from bnapp.causal.do_calculus import do_calculus
from bnapp.charts.causal import build_causal_drawing
from bnapp.model.arrays import compute_digest
from bnapp.ui.components import canvas, widgets
from bnapp.ui.views.causal.effect_details import render_note
from bnapp.ui.views.causal.question import CausalQuestion, get_positions, persist_input


def render_do_calculus(question: CausalQuestion) -> None:
    project, query, graph = question.project, question.query, question.query.graph
    scope = compute_digest(query.variables)[:3]
    names = [name for name in graph.variables if name != query.outcome]

    def select_names(label: str, key: str, options: Sequence[str], *default: str) -> list[str]:
        arguments = persist_input(project, key + scope)
        return st.multiselect(label, options, default, select_all=False, **arguments)

    answer_area, (input_column, graph_column) = st.container(), st.columns(2, gap="medium")
    with input_column:
        change = select_names("Drop or exchange (Z)", "z", names, *query.treatments)
        do = select_names("While setting (X)", "x", names)
        conditions = query.given + question.identification.adjust
        given = select_names("And seeing (W)", "w", names, *conditions)
        result = do_calculus(graph, query.outcome, change, do, given)
        for rule in result.rules:
            status = "applies" if rule.applies else f"fails, because {rule.open_path} is open"
            icon = ":material/check:" if rule.applies else ":material/close:"
            status_markdown = widgets.to_markdown(t"{status}.  \n{rule.equation}")
            st.markdown(f"{icon} **Rule {rule.number}, {rule.name},** {status_markdown}")
    with graph_column:
        removals = {f"Rule {rule.number}": (rule.into, rule.out_of) for rule in result.rules}
        default_index = next((i for i, rule in enumerate(result.rules) if rule.applies), 1)
        labels, arguments = [*removals, "My own cuts"], persist_input(project, f"rule{scope}")
        label = st.radio("Show the graph for", labels, default_index, horizontal=True, **arguments)
        into, out_of = removals.get(label) or (
            select_names("Remove the arcs into", "into", graph.variables),
            select_names("Remove the arcs out of", "out", graph.variables),
        )
        positions, alt = get_positions(project), "The graph, with removed arcs dashed"
        drawing = build_causal_drawing(graph, query.hidden, positions, None, into, out_of)
        canvas.render_graph(drawing, "causal rules", alt, height=400)
        render_note("Dashed arcs are removed.")
    with answer_area:
        widgets.render_answer(sentence := messages.describe_rules(result))
    variables = f"{query.outcome!r}, {change!r}, {do!r}, {given!r}"
    code = f"result = bnapp.do_calculus({question.graph_expr}, {variables})"
    view = question.build_view("Do-calculus", sentence, drawing, result, code)
    widgets.render_export_controls(view)
