"""The "How much?" tab: the difference, ratio and relative change between two levels."""

from dataclasses import astuple
from typing import Any

import streamlit as st

from bnapp.causal import messages
from bnapp.causal.bounds import NotIdentifiableError
from bnapp.causal.effects import ADJUSTMENT_METHODS
from bnapp.causal.result import CausalEffect
from bnapp.charts.causal import plot_contrast
from bnapp.ui.components import plain_table, widgets
from bnapp.ui.views.causal import effect_details
from bnapp.ui.views.causal.question import CausalQuestion, persist_input

_AUTOMATIC = "automatic"


def render_estimation(question: CausalQuestion) -> None:
    contrast_area = st.container()
    options = {} if question.project.data is None else _render_options(question)
    table_area = st.container()
    with contrast_area, widgets.catch_input_errors():
        try:
            effect = question.estimate_effect(**options)
        except NotIdentifiableError as error:
            widgets.render_answer(question.identification.sentence)
            effect_details.render_bounds(question, error.bounds)
            return
        if effect is not None:
            levels = _render_contrast(question, effect, options)
            with table_area:
                _render_level_table(effect)
                effect_details.render_reversals(question, effect, *levels)


def _render_options(question: CausalQuestion) -> dict[str, Any]:
    """Return the keyword arguments of `effect` that differ from their defaults."""
    adjust_column, method_column, seed_column = st.columns([3, 2, 1])
    with adjust_column:
        adjust = question.render_adjustment_input("Adjust for", "Chosen from the graph")
    methods, project = [_AUTOMATIC, *map(str, ADJUSTMENT_METHODS)], question.project
    method = method_column.selectbox("Adjust by", methods, **persist_input(project, "method"))
    seed = seed_column.number_input("Seed", 0, 1_000_000, **persist_input(project, "seed"))
    options = {"adjust": adjust, "method": method != _AUTOMATIC and method, "seed": seed}
    return {name: value for name, value in options.items() if value}


def _render_contrast(
    question: CausalQuestion, effect: CausalEffect, options: dict[str, Any]
) -> tuple[str, str]:
    """Render the contrast between two selected levels, and return those levels."""
    answer_area = st.container()
    contrast = effect.contrast(*(levels := question.render_level_inputs(effect.levels)))
    sentence = messages.describe_contrast(effect, contrast)
    with answer_area:
        widgets.render_answer(sentence)
    figure = plot_contrast(contrast, effect.outcome, question.compute_true_effect())
    text_column, chart_column = st.columns([1, 2], gap="medium")
    for name, value, interval in messages.list_measures(effect, contrast):
        text_column.markdown(f"{name}: **{value}**" + f"  \n:small[{interval}]" * bool(interval))
    if contrast.ratio is None:
        text_column.caption("A ratio needs values that are clearly above zero.")
    with chart_column:
        widgets.render_chart(figure, sentence, key="chart contrast")
    code = f"result = {question.format_effect_call(**options)}.contrast{levels!r}"
    settings = {"from": levels[0], "to": levels[1], "seed": 0, **options}
    view = question.build_view("How much?", sentence, figure, contrast, code, **settings)
    widgets.render_export_controls(view)
    effect_details.render_method_notes(effect)
    return levels


def _render_level_table(effect: CausalEffect) -> None:
    rows = []
    for level, mean, interval in zip(effect.levels, effect.seen, effect.intervals, strict=True):
        texts = [messages.format_value(effect.outcome, x) for x in (mean, *astuple(interval))]
        rows.append((level, *texts[:2], " to ".join(texts[2:])))
    titles = ["Level", "See", "Do", "95% interval"][: 3 + (effect.cases is not None)]
    plain_table.render_table(titles, rows, "Every level")
    widgets.render_download("Every level", lambda: effect.table)
