"""The Score cases tab: a posterior for every row of a file."""

from functools import partial
from typing import Any

import streamlit as st

from bnapp.charts.network import plot_named_values
from bnapp.formats.csv_export import frame_to_csv
from bnapp.inference.plan import get_plan
from bnapp.inference.range_queries import sum_ranges
from bnapp.model.evidence import format_finding, list_ranges
from bnapp.model.formatting import format_list
from bnapp.model.network import Network
from bnapp.prediction.case_scores import CaseScores, to_case_frame
from bnapp.prediction.case_scoring import score_cases, simulated_cases
from bnapp.project.project import Project
from bnapp.project.refitting import get_measured_variables
from bnapp.report.result_view import ResultView
from bnapp.ui import jobs
from bnapp.ui.components import uploads, widgets
from bnapp.ui.components.default_target import find_conventional_target
from bnapp.ui.components.workspace import get_code_prelude, persist_widget
from bnapp.ui.session import session
from bnapp.ui.views.network.focus import find_hub

_PREVIEW_ROWS, _MAX_BARS, _MAX_INLINE_CELLS = 10, 20, 10_000_000
_CELLS_PER_REGRESSION = 1_000
"""The cost of one variable in one case whose missing values may need sampling."""


def render_case_scoring(project: Project, network: Network) -> None:
    header, row = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    default_target = find_conventional_target(network.variables) or find_hub(network.graph)
    index, persist = network.index(default_target), partial(persist_widget, project)
    target = row.selectbox(
        "Predict", network.variables, index, width=220, **persist("network-predict")
    )
    predict_all = row.toggle("Every other variable too", **persist("network-predict-all"))
    targets = list(dict.fromkeys([target, *network.variables])) if predict_all else [target]
    cases, cases_key, expression, origin = _select_cases(project, network)
    is_fast = _estimate_cost(network, len(cases), len(targets)) <= _MAX_INLINE_CELLS
    signature, args = (network, cases_key, tuple(targets)), (network, cases, targets)
    scores = jobs.run_inline_or_job(is_fast, "Scoring", signature, score_cases, *args)
    if scores is None:
        return
    view = ResultView(
        "Scored cases",
        scores.sentence(target),
        _plot_predictions(scores, target),
        lambda: scores.table,
        f"{get_code_prelude(project)}cases = {expression}\n"
        f"result = bnapp.score_cases(net, cases, targets={targets!r}).table\n",
        {"Predict": target, "Cases": origin},
        project.source,
        {*network.variables, *scores.data.variables, *scores.unused},
    )
    with header:
        widgets.render_answer(view.sentence)
        unused_note = f" Columns not used: {format_list(scores.unused)}." if scores.unused else ""
        st.markdown(widgets.to_markdown(origin + unused_note))
    widgets.render_chart(view.figure, view.sentence, key="network-tally")
    title = f"The first {min(len(scores), _PREVIEW_ROWS):,} of {len(scores):,} scored rows"
    widgets.render_grid(scores.head(_PREVIEW_ROWS), title, view.data_columns)
    st.caption(
        f"{title}; the download has all. Each prediction comes from the other cells of its row, "
        "not from the evidence on the Beliefs tab. An unusual row has a low log probability."
    )
    widgets.render_export_controls(view)


def _estimate_cost(network: Network, case_count: int, target_count: int) -> float:
    if network.regressions:
        return _CELLS_PER_REGRESSION * len(network.variables) * case_count * (target_count + 1)
    return get_plan(network.structure).cell_count * case_count


def _plot_predictions(scores: CaseScores, target: str) -> dict[str, Any]:
    """Plot the number of cases by most probable state, or by the range of the predicted mean."""
    ranges = list_ranges(scores.network, target)
    counts = sum_ranges(scores.count_predictions(target), ranges)
    indices = sorted((-counts).argsort(kind="stable")[:_MAX_BARS])
    labels = [format_finding(target, ranges[index].label) for index in indices]
    axis_title = "Cases in which it is the most likely"
    if target in scores.summaries:
        axis_title = "Cases by their predicted mean"
    return plot_named_values(labels, counts[indices].tolist(), axis_title, ",.0f")


def _select_cases(project: Project, network: Network) -> tuple[Any, object, str, str]:
    """Return the upload, or else the project's data, or else simulated cases.

    The other three items are their cache signature, their Python expression and their description.
    """
    label = "Your cases: a column for each variable that you know, with blanks where you do not"
    if upload := uploads.render_retained_uploader(label, "network-cases", scope=network.variables):
        table = uploads.read_raw_upload(upload)
        origin = " ".join([f"The cases in {upload.name}.", *table.notes])
        return table, upload, repr(upload.name), origin
    if (data := project.data) is not None and (variables := get_measured_variables(network, data)):
        origin = "These are the project's own rows, which flatter a model that was fitted to them."
        origin += " Upload other cases for a fair test."
        columns = [n for n in data.variables if n in variables or n not in network.graph]
        if len(columns) < len(data.variables):
            return data.select(columns), data, f"data.select({columns!r})", origin
        return data, data, "data", origin
    cases = session.cache.get_or_compute("simulation", network, partial(simulated_cases, network))
    st.download_button(
        "Download a sample file",
        lambda: frame_to_csv(to_case_frame(cases)),
        file_name="simulated-cases.csv",
        mime="text/csv",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
    origin = "These cases are simulated from the network, with some cells left blank."
    return cases, None, "bnapp.simulated_cases(net, seed=0)", f"{origin} Upload your own."
