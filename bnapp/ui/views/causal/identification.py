"""The "Can it be known?" tab: the identification result, its formula, the sets and the paths."""

import streamlit as st

from bnapp.causal import identification, messages
from bnapp.causal.adjustment_sets import efficient_set, find_front_door_sets, minimal_sets
from bnapp.causal.bounds import NotIdentifiableError
from bnapp.causal.paths import MAX_PATHS, list_paths
from bnapp.causal.query import CausalQuery
from bnapp.model.formatting import format_list
from bnapp.ui.components import canvas, widgets
from bnapp.ui.session import session
from bnapp.ui.views.causal.effect_details import render_bounds, render_note
from bnapp.ui.views.causal.question import CausalQuestion

# A longer formula is rendered as text, which can wrap at any space.
_MAX_LATEX_LENGTH = 130
_LATEX_WRAP_STYLE = "<style>.katex-display > .katex { white-space: normal !important }</style>"


def render_identification(question: CausalQuestion) -> None:
    result, query, drawing = question.identification, question.query, question.build_drawing()
    widgets.render_answer(result.sentence)
    text_column, graph_column = st.columns([3, 2], gap="medium")
    with graph_column:
        alt = "The graph, with each variable's role"
        canvas.render_graph(drawing, "causal roles", alt, height=400)
    with text_column:
        if result.identifiable:
            _render_formula(question)
        rows = session.cache.get_or_compute("causal sets", query, lambda: _describe_sets(query))
        st.markdown("\n".join(f"- **{name}:** {widgets.to_markdown(text)}" for name, text in rows))
        arguments = f"{question.graph_expr}, {list(query.treatments)!r}, {query.outcome!r}"
        keywords = f"hidden={list(question.assumptions.hidden)!r}, given={query.given!r}"
        code = f"result = bnapp.identify({arguments}, {keywords})"
        sentence = f"{result.sentence} {result.formula}".strip()
        view = question.build_view("Can it be known?", sentence, drawing, result, code)
        widgets.render_export_controls(view)
    if not result.identifiable and question.assumptions.source is not None:
        try:
            question.estimate_effect()
        except NotIdentifiableError as error:
            render_bounds(question, error.bounds)
    names = question.render_adjustment_input("Check a set of your own", "Variables to adjust for")
    if names:
        with widgets.catch_input_errors():
            text = f"That set is valid. {identification.identify_query(query, names).formula}"
            st.success(widgets.to_markdown(text), icon=":material/check:")
    key = query, (adjust := tuple(names) or result.adjust)
    paths = session.cache.get_or_compute("causal paths", key, lambda: list_paths(query, adjust))
    if paths.found:
        subject = "The paths" if paths.complete else f"The {MAX_PATHS} shortest paths"
        adjust_text = format_list(adjust) or "nothing"
        render_note(f"{subject}, before and after adjusting for {adjust_text}.")
        widgets.render_table(paths.table, "Paths")


def _render_formula(question: CausalQuestion) -> None:
    if len(formula := question.identification.formula) <= _MAX_LATEX_LENGTH:
        st.html(_LATEX_WRAP_STYLE)
        st.latex(question.identification.latex)
    else:
        st.code(formula, language=None, wrap_lines=True)
    with widgets.catch_input_errors():
        if question.assumptions.source is not None and (effect := question.estimate_effect()):
            st.markdown(widgets.to_markdown(messages.describe_level_values(effect)))
            for warning in messages.list_warnings(effect):
                render_note(warning)


def _describe_sets(query: CausalQuery) -> list[tuple[str, str]]:
    """Return a label and a description for each kind of covariate set."""
    if query.post_treatment_conditions:
        return [("Adjustment sets", "these do not apply to a subgroup that the treatment changes")]
    sets = minimal_sets(query)
    rows = [("Minimal adjustment sets", messages.format_sets(sets.found, sets.complete))]
    if (names := efficient_set(query)) is not None:
        rows.append(("Most efficient set", messages.format_sets([names])))
    if len(query.treatments) == 1 and not query.given:
        sets = find_front_door_sets(query)
        rows.append(("Front-door sets", messages.format_sets(sets.found, sets.complete)))
    return rows
