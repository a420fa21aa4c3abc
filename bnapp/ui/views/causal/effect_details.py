"""The notes, bounds and reversals that accompany an effect on several tabs."""

from functools import partial

import streamlit as st

from bnapp.causal import messages
from bnapp.causal.bounds import Bounds
from bnapp.causal.covariate_diagnostics import reversals
from bnapp.causal.result import CausalEffect
from bnapp.charts.causal import plot_bounds, plot_reversal
from bnapp.ui.components import widgets
from bnapp.ui.session import session
from bnapp.ui.views.causal.question import CausalQuestion


def render_note(text: str) -> None:
    st.caption(widgets.to_markdown(text))


def render_method_notes(effect: CausalEffect) -> None:
    for warning in messages.list_warnings(effect):
        st.warning(widgets.to_markdown(warning), icon=":material/warning:")
    render_note(messages.describe_method(effect))


def render_bounds(question: CausalQuestion, bounds: Bounds | None) -> None:
    if bounds is None:
        render_note(messages.NO_BOUNDS_NOTE)
        return
    code = f"try:\n    {question.format_effect_call()}\n"
    code += "except bnapp.NotIdentifiableError as error:\n    result = error.bounds"
    sentence, figure = messages.describe_bounds(bounds), plot_bounds(bounds)
    widgets.render_result(question.build_view("Bounds", sentence, figure, bounds, code))
    render_note("The bounds take the observed shares as exact.")


def render_reversals(question: CausalQuestion, effect: CausalEffect, *levels: str) -> None:
    compute = partial(reversals, question.source, effect, *levels)
    if not (results := session.cache.get_or_compute("causal reversals", (effect, levels), compute)):
        return
    arguments = ", ".join([question.source_expr, "effect", *map(repr, levels)])
    code = f"effect = {question.format_effect_call()}\nresult = bnapp.reversals({arguments})[0]"
    sentence = messages.describe_reversal(results[0], effect.outcome)
    figure = plot_reversal(results[0], effect.outcome)
    widgets.render_answer(sentence)
    interpretation = messages.interpret_reversals(results, question.query.treatments)
    st.markdown(widgets.to_markdown(interpretation))
    widgets.render_chart(figure, sentence, key="chart reversal")
    view = question.build_view("Simpson's reversal", sentence, figure, results[0], code)
    widgets.render_export_controls(view)
