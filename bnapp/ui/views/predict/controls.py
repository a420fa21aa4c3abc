"""The controls above the tabs: the data, the target, the holdout, and warnings of leakage."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from bnapp.examples.catalog import example_project
from bnapp.learning.parameters import FittedNetwork
from bnapp.model.dataset import Dataset
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.prediction.leaks import Leak
from bnapp.prediction.splits import list_order_columns
from bnapp.project.project import Project
from bnapp.ui.components import uploads, widgets
from bnapp.ui.components.default_target import select_default_target
from bnapp.ui.session import Upload, session
from bnapp.ui.views.data import file_upload
from bnapp.ui.views.data.source import DataPageState, TableFile
from bnapp.ui.views.learn.context import LearnContext
from bnapp.ui.views.predict.context import PredictContext, PredictionRequest, persist_scoped_widget
from bnapp.ui.widget_state import WidgetKey

DEFAULT_EXAMPLE = "pima"

_TARGET = WidgetKey[str]("predict-target")
_STATE = WidgetKey[str]("predict-state")
_HOLDOUT = WidgetKey[str]("predict-holdout")
_OMITTED = WidgetKey[list[str]]("predict-omit")
_POPOVER_SLOT = "_predict upload"
_SETTINGS_KEY = "prediction"
_MAX_LEAK_WARNINGS = 3


def render_controls(project: Project) -> PredictContext | None:
    """Render the controls, and run the analysis. Return None if the visitor stopped it."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    file_upload.render_pending_file(project, session.get_view_state(DataPageState))
    if project.data is None:
        project_name, project = project.name, example_project(DEFAULT_EXAMPLE)
        note = t"{project_name} has no data, so this is the worked example. {project.source}"
        st.info(widgets.to_markdown(note))
    assert project.data is not None
    data = project.data
    persist = partial(persist_scoped_widget, project, scope=data.variables)
    with row:
        default_target = select_default_target(data)
        index, widget_options = data.get_index(default_target), persist(_TARGET, default_target)
        target = st.selectbox("Predict", data.variables, index, width=170, **widget_options)
        is_numeric = target in data.numeric_variables
        state_placeholder = None if is_numeric else st.container(width=120)
        holdouts = _list_holdouts(data, target)
        widget_options = persist(_HOLDOUT, next(iter(holdouts)))
        holdout_label = st.selectbox("Hold out", holdouts, width=215, **widget_options)
        omitted_names = st.multiselect(
            "Leave out",
            [name for name in data.variables if name != target],
            placeholder="No column",
            help="Columns that will not be known when you need the prediction.",
            select_all=False,
            width=170,
            **persist(_OMITTED, []),
        )
        _render_upload()
    options = holdouts[holdout_label] | ({"omit": omitted_names} if omitted_names else {})
    request = _build_request(project, data, target, options)
    if (analysis := request.run_analysis()) is None:
        return None
    evaluation = analysis.evaluation
    if state_placeholder is not None:
        states, index = evaluation.states, evaluation.states.index(evaluation.state)
        widget_options = persist(_STATE, evaluation.state, scope=(data.variables, target))
        state = state_placeholder.selectbox("Positive class", states, index, **widget_options)
        select_state = partial(evaluation.select_state, state)
        evaluation = session.cache.get_or_compute("predict state", (analysis, state), select_state)
    page = PredictContext(request, analysis, evaluation, holdout_label)
    with row:
        _render_adoption_button(page)
    _render_leak_warnings(analysis.ranking.leaks)
    return page


def _list_holdouts(data: Dataset, target: str) -> dict[str, dict[str, Any]]:
    """Return the arguments of `evaluate_predictions` for each option's label."""
    holdouts: dict[str, dict[str, Any]] = {f"{n} folds": {"folds": n} for n in (5, 10)}
    order_columns = [name for name in list_order_columns(data) if name != target]
    return holdouts | {f"Last 25% by {name}": {"order_by": name} for name in order_columns}


def _build_request(
    project: Project, data: Dataset, target: str, options: dict[str, Any]
) -> PredictionRequest:
    network = project.network
    # A prediction network from this page would be compared with itself.
    if network is None or project.settings.get(_SETTINGS_KEY) == [target, network.fingerprint]:
        return PredictionRequest(project, data, target, options, None)
    if (record := LearnContext(project, data).record).is_current:
        options = options | {"search": record.search.options}
    return PredictionRequest(project, data, target, options, network)


def _render_upload() -> None:
    def queue_file(upload: Upload) -> None:
        session.get_view_state(DataPageState).queue_file(TableFile(upload))
        # A new key closes the popover. A new value would be lost in the rerun that opens the file.
        session.cache.pop(_POPOVER_SLOT)

    label, icon = "Use your own table", ":material/upload:"
    key = (
        f"{_POPOVER_SLOT} {session.cache.get_or_compute(_POPOVER_SLOT, None, session.generate_id)}"
    )
    if (popover := st.popover(label, icon=icon, key=key, on_change="rerun")).open:
        with popover:
            label = "A table with a row for each case, and a column to predict"
            uploads.render_uploader(label, "predict-file", queue_file)


def _render_adoption_button(page: PredictContext) -> None:
    project = page.request.project
    marker = [page.target, page.network.fingerprint]
    if not st.button(
        "Use as the network",
        help="Make this model the project's network, and open it. Undo brings the old one back.",
        icon=":material/account_tree:",
        disabled=project.settings.get(_SETTINGS_KEY) == marker,
    ):
        return
    project = replace(project, settings={**project.settings, _SETTINGS_KEY: marker})
    learn_context = LearnContext(project, page.request.data)
    record = replace(learn_context.record, is_current=False)
    learn_context.save_network(FittedNetwork(page.network), record, is_learned=True)
    st.switch_page(SITE_DIRECTORY / "pages" / "network.py")


def _render_leak_warnings(leaks: Sequence[Leak]) -> None:
    for index, leak in enumerate(leaks[:_MAX_LEAK_WARNINGS]):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(widgets.to_markdown(leak.sentence), icon=":material/warning:")
            label = widgets.to_markdown(t"Leave out {leak.column}")
            st.button(label, f"_predict leak {index}", on_click=_omit_column, args=(leak.column,))


def _omit_column(name: str) -> None:
    _OMITTED.set([*dict.fromkeys([*_OMITTED.get(), name])])
