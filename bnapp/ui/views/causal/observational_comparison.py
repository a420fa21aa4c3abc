"""The "See beside do" tab: the observed and interventional outcomes, and covariate balance."""

import streamlit as st

from bnapp.causal import messages
from bnapp.causal.bounds import NotIdentifiableError
from bnapp.causal.covariate_diagnostics import MAX_CANDIDATES, balance, find_confounders
from bnapp.charts.causal import plot_balance, plot_effect
from bnapp.ui.components import canvas, widgets
from bnapp.ui.session import session
from bnapp.ui.views.causal import effect_details
from bnapp.ui.views.causal.question import CausalQuestion, persist_input

# Two graphs of at most this width, in pixels, fit beside the chart.
_MAX_INLINE_GRAPH_WIDTH = 340


def render_comparison(question: CausalQuestion) -> None:
    try:
        effect = question.estimate_effect()
    except NotIdentifiableError as error:
        widgets.render_answer(question.identification.sentence)
        effect_details.render_bounds(question, error.bounds)
        _render_graphs(question)
        return
    if effect is None:
        return
    sentence = messages.describe_observed_and_causal(effect)
    figure = plot_effect(effect, question.compute_true_effect())
    code = f"result = {question.format_effect_call()}"
    widgets.render_answer(sentence)
    st.markdown(widgets.to_markdown(messages.describe_confounding(question.query)))
    is_narrow = question.build_drawing().geometry.bounding_box[2] <= _MAX_INLINE_GRAPH_WIDTH
    containers = st.columns(2, gap="medium") if is_narrow else (st.container(), st.container())
    with containers[0]:
        widgets.render_chart(figure, sentence, key="chart see beside do")
        view = question.build_view("See beside do", sentence, figure, effect, code, seed=0)
        widgets.render_export_controls(view)
    with containers[1]:
        _render_graphs(question)
    effect_details.render_method_notes(effect)
    effect_details.render_reversals(question, effect)
    _render_balance(question)


def _render_graphs(question: CausalQuestion) -> None:
    titles = "**See:** the world as it is", "**Do:** the dashed arcs are cut"
    for column, is_intervened in zip(st.columns(2), (False, True), strict=True):
        with column:
            st.markdown(titles[is_intervened])
            alt = f"The graph when the treatment is {'set' if is_intervened else 'only seen'}"
            drawing = question.build_drawing(is_intervened)
            canvas.render_graph(drawing, f"causal graph {is_intervened}", alt, height=400)


def _render_balance(question: CausalQuestion) -> None:
    if not (names := find_confounders(question.identification)[:MAX_CANDIDATES]):
        return
    treatments, given = list(question.query.treatments), question.given
    balances = session.cache.get_or_compute(
        "causal balance",
        question.signature,
        lambda: {name: balance(question.source, treatments, name, given) for name in names},
    )
    answer_area = st.container()
    ranked_names = sorted(balances, key=lambda name: -balances[name].imbalance)
    name = ranked_names[0]
    if len(ranked_names) > 1:
        options = persist_input(question.project, "mix")
        name = st.selectbox("Confounder", ranked_names, width=260, **options)
    result = balances[name]
    sentence, figure = messages.describe_balance(result, treatments), plot_balance(result)
    code = f"result = bnapp.balance({question.source_expr}, {treatments!r}, {name!r}, {given!r})"
    with answer_area:
        widgets.render_answer(sentence)
    widgets.render_chart(figure, sentence, key="chart balance")
    view = question.build_view("The confounder's mix", sentence, figure, result, code)
    widgets.render_export_controls(view)
