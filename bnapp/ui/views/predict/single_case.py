"""The tab for one case: its prediction, each finding's weight, and what to collect next."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from bnapp.charts.prediction import plot_case_weights, plot_information
from bnapp.model.evidence import Finding, format_finding
from bnapp.model.formatting import format_exact
from bnapp.model.network import Network
from bnapp.prediction.single_case import predict_case
from bnapp.ui import jobs
from bnapp.ui.components import widgets
from bnapp.ui.session import session
from bnapp.ui.views.predict.cases import render_case_uploader
from bnapp.ui.views.predict.context import PredictContext
from bnapp.ui.widget_state import WidgetKey

_MAX_VISIBLE_INPUTS = _MAX_INLINE_VARIABLES = 12
_INPUT_WIDTH = 190
_OTHER_MODEL_NOTE = (
    "This is the prediction network's answer. The other pages use the project's network, so theirs "
    "can differ until you press Use as the network."
)


def render_tab(page: PredictContext) -> None:
    result_column, controls = st.columns([3, 2], gap="large")
    with controls:
        given = _render_case_inputs(page)
    if given is not None:
        with result_column, widgets.catch_input_errors():
            _render_prediction(page, given)


def _render_prediction(page: PredictContext, given: dict[str, Finding]) -> None:
    network, target, state = page.network, page.target, page.evaluation.state
    is_fast = len(network.variables) <= _MAX_INLINE_VARIABLES
    arguments = network, target, given, state
    signature = network, tuple(given.items()), state
    case = jobs.run_inline_or_job(is_fast, "Weighing", signature, predict_case, *arguments)
    if case is None:
        return
    code = f"{page.model_code}given = {given!r}\n"
    code += f"case = bnapp.predict_case(model, {target!r}, given, {state!r})\n"
    settings = {"Case": ", ".join(format_finding(*item) for item in given.items()) or "no findings"}
    content = case.sentence, case.weights and plot_case_weights(case.weights), lambda: case.table
    view = page.build_view(
        "Weights of evidence", *content, f"{code}result = case.table\n", settings
    )
    widgets.render_result(view)
    if case.weights:
        finding = format_finding(target, case.state)
        caption = t"Each bar is how much a finding multiplies the odds of {finding}."
        st.caption(widgets.to_markdown(caption))
    if page.request.current_network is not None:
        st.caption(_OTHER_MODEL_NOTE)
    if case.information:
        code += "result = case.information_table\n"
        content = case.information_sentence, plot_information(case), lambda: case.information_table
        widgets.render_result(page.build_view("Value of information", *content, code, settings))


def _render_case_inputs(page: PredictContext) -> dict[str, Finding] | None:
    """Return the findings, which start as a row of the cases, or None if scoring was stopped."""
    row, form = st.container(horizontal=True, vertical_alignment="bottom"), st.container()
    with st.expander("Pick the case from a file"):
        source = render_case_uploader(page)
    if (scores := source.score_cases(page)) is None:
        return None
    label = widgets.to_markdown(t"Start from this row of {source.name}")
    scope = page.request.data.variables, page.target, source.upload
    key_prefix = f"_predict case {session.cache.get_or_compute('case', scope, session.generate_id)}"
    row_number = row.number_input(label, 1, len(scores), key=key_prefix, persist_state="session")
    names = [item.column for item in page.analysis.ranking.rows]
    keys = {name: WidgetKey[Any](f"{key_prefix} {row_number} {name}") for name in names}
    row.button("Clear all", on_click=_clear_inputs, args=(keys,))
    row_findings, given = scores.get_findings(row_number - 1, page.target), {}
    form.caption("Change any value. Clear those that are unknown, to see which to collect first.")
    container = form.container(horizontal=True, vertical_alignment="bottom")
    for index, name in enumerate(names):
        if index == _MAX_VISIBLE_INPUTS:
            expander = form.expander("Less important columns")
            container = expander.container(horizontal=True, vertical_alignment="bottom")
        with container:
            given[name] = _render_input(page.network, name, keys[name], row_findings.get(name))
    return {name: value for name, value in given.items() if value is not None}


def _render_input(network: Network, name: str, key: WidgetKey[Any], initial_value: Any) -> Any:
    """Render an input whose default is None, since only such an input can be cleared."""
    scale, label = network.scales.get(name), widgets.to_markdown(name)
    labels = list(network.states(name)[scale.bin_count if scale else 0 :])
    if labels and isinstance(initial_value, float):
        labels.append(initial_value := format_exact(initial_value).replace(",", ""))
    if key not in st.session_state:
        key.set(initial_value)
    options: dict[str, Any] = {"key": key, "persist_state": "session", "placeholder": "Unknown"}
    options["width"] = _INPUT_WIDTH
    if scale and not labels:
        step = 1.0 if scale.is_integer else None
        return st.number_input(label, value=None, step=step, format="%.10g", **options)
    # A numeric variable that also has text states takes either.
    return st.selectbox(label, labels, None, accept_new_options=scale is not None, **options)


def _clear_inputs(keys: Mapping[str, WidgetKey[Any]]) -> None:
    for key in keys.values():
        key.set(None)
