"""The Compare tab: the cross-validated log scores of two models."""

from typing import Any

import streamlit as st

from bnapp.charts.learning import plot_log_scores
from bnapp.learning import messages
from bnapp.learning.cross_validation import cross_validate
from bnapp.learning.parameters import DEFAULT_PRIOR
from bnapp.learning.search import METHODS
from bnapp.ui.components import widgets
from bnapp.ui.views.learn.context import LearnContext, format_arguments
from bnapp.ui.views.learn.search_controls import render_choice, render_group_selector

_CURRENT, _EMPTY = "current", "empty"


def render_comparison(page: LearnContext) -> None:
    record, graph = page.record, page.graph
    titles = {key: spec.title for key, spec in METHODS.items()} | {_EMPTY: "A network with no arcs"}
    if graph is not None:
        titles[_CURRENT] = "The current network"
    # An unbiased score of a learned network requires repeating the search in each fold.
    first_key = record.search.method if page.project.learned or graph is None else _CURRENT
    second_key = "mmhc" if first_key == "hill-climbing" else "hill-climbing"
    result_column, controls = st.columns([2, 1], gap="large")
    with controls:
        model_keys = [render_choice(page, "One model", "model-1", titles, first_key)]
        model_keys += [render_choice(page, "Another model", "model-2", titles, second_key)]
        group_methods = [key for key in model_keys if key in METHODS and METHODS[key].uses_group]
        group = render_group_selector(page, "compare-group") if group_methods else None
        folds = st.number_input("Folds", 2, 20, 5, **page.persist_widget("folds"))
        st.caption(
            "The rows are split into folds. Each model is learned without one fold and scored on "
            "it, in turn, under the rules and the score from the Graph tab's last search."
        )
    options = {name: value for name, value in record.search.options.items() if name != "group"}
    models: dict[str, Any] = {}
    for key in model_keys:
        if key in METHODS:
            group_option = {"group": group} if key in group_methods else {}
            models[titles[key]] = options | {"method": key} | group_option
        else:
            models[titles[key]] = list(graph.arcs) if graph is not None and key == _CURRENT else []
    kwargs = {"folds": folds, "seed": record.seed, "prior": record.prior or DEFAULT_PRIOR}
    with result_column, widgets.catch_input_errors():
        if not (result := page.run_job("Comparing", cross_validate, models=models, **kwargs)):
            return
        code = f"models = {models!r}\n"
        code += f"result = bnapp.cross_validate(data, models{format_arguments(**kwargs)}).table\n"
        settings, figure = messages.format_settings(record), plot_log_scores(result)
        settings |= {"Prior": kwargs["prior"], "Folds": folds, "Method": " and ".join(models)}
        view = page.build_view("Cross-validation", result.sentence, figure, result, code, settings)
        widgets.render_result(view)
        st.caption(
            "The whisker is a 95% interval for the gap. If it crosses the line, call it a tie."
        )
        if _CURRENT in model_keys and page.project.learned:
            st.warning(messages.SELECTION_BIAS)
        if result.caveat:
            st.warning(widgets.to_markdown(result.caveat))
