"""The Variable elimination tab: one query, computed step by step."""

import streamlit as st

from bnapp.inference.walkthrough import Walkthrough, eliminate
from bnapp.model.formatting import format_list
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui.components import evidence_input, widgets
from bnapp.ui.components.workspace import persist_widget
from bnapp.ui.session import session
from bnapp.ui.views.factors.display import plot_factor, render_factor
from bnapp.ui.views.network import query
from bnapp.ui.widget_state import WidgetKey

_STEP = WidgetKey[int | None]("factors-step")
_MAX_INPUTS = 4


def render_elimination(project: Project) -> None:
    if (network := project.network) is None:
        st.info("Variable elimination needs a network. Pick an example above, or make one.")
        st.page_link(SITE_DIRECTORY / "pages" / "network.py", label="Make a network")
        return
    header = st.container()
    evidence_input.render_evidence_input(project, include_interventions=True)
    if not (names := query.list_unobserved_variables(project, network)):
        st.info("Every variable is known. Take back a finding to have something to ask.")
        return
    row = st.container(horizontal=True, vertical_alignment="bottom")
    target = row.selectbox("Ask about", names, width=220, **persist_widget(project, "factors-ask"))
    ancestors = network.graph.ancestors([target, *project.given])
    order = row.multiselect(
        "Sum out first, in this order",
        [name for name in names if name in ancestors and name != target],
        placeholder="Always the cheapest next",
        select_all=False,
        **persist_widget(project, "factors-order"),
    )
    walkthrough = session.cache.get_or_compute(
        "walkthrough",
        (query.get_query_key(project), target, tuple(order)),
        lambda: eliminate(network, target, project.given, project.do, order),
    )
    sentence, figure = walkthrough.sentence, plot_factor(walkthrough.readable_answer)
    with header:
        widgets.render_answer(sentence)
    with st.container(border=True):
        _render_step(project, walkthrough)
    if walkthrough.ignored:
        reason = "Left out, as they lead to neither the question nor a finding and so sum to 1"
        st.caption(widgets.to_markdown(f"{reason}: {format_list(walkthrough.ignored)}."))
    widgets.render_chart(figure, sentence, key="factors-answer")
    code = query.build_evidence_code(project)
    code += f"result = bnapp.eliminate(net, {target!r}, given, do, order={order!r}).table\n"
    settings = query.build_evidence_settings(project) | {"Order": ", ".join(walkthrough.order)}
    fields = (sentence, figure, lambda: walkthrough.table, code, settings, project.source)
    widgets.render_export_controls(ResultView("Variable elimination", *fields))


def _render_step(project: Project, walkthrough: Walkthrough) -> None:
    step_count = len(walkthrough.steps)
    if (_STEP.get() or 1) > step_count:
        _STEP.set(step_count)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        number = st.number_input("Step", 1, step_count, width=130, **persist_widget(project, _STEP))
        for label, target in (("Back", number - 1), ("Next", number + 1)):
            is_disabled = not 1 <= target <= step_count
            st.button(label, on_click=_STEP.set, args=(target,), disabled=is_disabled)
    step = walkthrough.steps[number - 1]
    st.markdown(widgets.to_markdown(t"**Step {number} of {step_count}.** {step.sentence}"))
    inputs, output = st.columns(2)
    with inputs:
        for term in step.inputs[:_MAX_INPUTS]:
            render_factor(term)
        if len(step.inputs) > _MAX_INPUTS:
            st.caption(f"And {len(step.inputs) - _MAX_INPUTS} more.")
    with output:
        render_factor(result := step.result)
        widgets.render_download(result.name, lambda: result.factor.table, key="download step")
    factor_names = format_list([term.name for term in step.remaining], max_items=12)
    st.caption(widgets.to_markdown(t"Factors now in play: {factor_names}."))
