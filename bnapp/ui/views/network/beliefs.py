"""The Beliefs tab: every posterior on the graph, and the largest changes from the prior."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import streamlit as st

from bnapp.charts.network import draw_beliefs
from bnapp.explanation import messages
from bnapp.explanation.findings import BeliefChange, BeliefUpdate
from bnapp.inference.messages import list_query_notes
from bnapp.inference.plan import get_plan
from bnapp.learning.intervals import CredibleIntervals, try_credible_intervals
from bnapp.model.errors import ImpossibleEvidenceError
from bnapp.model.network import Network
from bnapp.project import edits
from bnapp.project.project import Project
from bnapp.project.refitting import get_measured_variables
from bnapp.ui import jobs
from bnapp.ui.components import canvas, evidence_input, widgets
from bnapp.ui.views.network import belief_bars, evidence_controls, focus, query

if TYPE_CHECKING:
    import pandas as pd

_MAX_BARS = 8
_MAX_INLINE_PLAN_CELLS, _MAX_INLINE_DATA_CELLS = 30_000, 10_000_000
_HINT = "Click a state to observe it, and again to take it back. Click a name to focus on it."
_NUMERIC_HINT = "Click a histogram to observe a number, or its mean to type one."


def render_beliefs(project: Project, network: Network) -> None:
    header, variable_count = st.container(), len(network.variables)
    left, right = st.columns([1, 1 if variable_count <= focus.MAX_SMALL_VARIABLES else 2])
    with left:
        evidence_input.render_evidence_input(
            project,
            include_interventions=True,
            is_number_intervention=evidence_controls.is_intervention_mode(),
        )
    with right.container(horizontal=True, vertical_alignment="bottom"):
        focus_name, graph = focus.render_focus_controls(project, network.graph)
        callbacks = evidence_controls.render_evidence_controls(project, network, focus_name)
    try:
        update = query.get_belief_update(network, project.given, project.do)
    except ImpossibleEvidenceError as error:
        # Clicks are validated, but an edit or a link can make the evidence impossible.
        with header:
            widgets.render_error(error)
        update = query.get_belief_update(network, {}, {})

    target = focus_name if focus_name in query.list_unobserved_variables(project, network) else None
    changes, top_change = _select_changes(update, target)
    with _defer_intervals(project, update) if top_change else nullcontext() as outcome:
        intervals, caveat = outcome or (None, "")
        sentence, detail = _describe_update(project, update, target, top_change, intervals, caveat)
        hint = f"{_HINT} {_NUMERIC_HINT}" if network.scales else _HINT
        with header:
            widgets.render_answer(sentence)
            if not update.after.exact:
                st.badge("Approximate", icon=":material/casino:", color="orange")
            st.markdown(widgets.to_markdown(detail or hint))

        drawing = draw_beliefs(update, graph, project.layout, focus_name)
        canvas_column, panel = focus.create_columns(drawing, [2, 1])
        callbacks |= focus.build_canvas_callbacks(project, graph)
        markers = "▲ and a grey outline mark" if network.scales else "▲ marks"
        captions = [f"{hint} {markers} the chance with no evidence."] if detail else []
        if graph is not network.graph:
            captions.insert(0, f"{len(graph.variables)} of {variable_count:,} variables shown.")
        with canvas_column:
            canvas.render_graph(drawing, "network-canvas", sentence, height=520, **callbacks)
            st.caption(" ".join(captions))
        if changes:
            with panel:
                title = target or "What moved most"
                belief_bars.render_belief_bars(title, update, changes, intervals)

        call, settings = "belief_update(net, given, do).table", {"Seed": 0} if intervals else {}
        if intervals:
            arguments = f"net, data, given, do, seed=0, prior={edits.get_prior(project)!r}"
            call += f"\nintervals = bnapp.credible_intervals({arguments})"
            call += "\nbounds = list(map(intervals.interval, result.variable, result.state))"
            call += "\nresult[['low', 'high']] = bounds"
        if target in network.scales:
            call += f"\nsummary = bnapp.posteriors(net, given, do).summarise({target!r})"
        text, get_table = f"{sentence} {detail}".strip(), lambda: _build_table(update, intervals)
        view = query.build_query_view(project, "Beliefs", text, drawing, get_table, call, settings)
        widgets.render_export_controls(view)


def _describe_update(
    project: Project,
    update: BeliefUpdate,
    target: str | None,
    top_change: BeliefChange | None,
    intervals: CredibleIntervals | None,
    caveat: str,
) -> tuple[str, str]:
    """Return the headline, and the notes below it."""
    sentence = messages.describe_beliefs(update, top_change, target is not None)
    interval_note, is_numeric = "", target in update.after.network.scales
    # The mean is NaN if the variable is certain to have a text state.
    if target and is_numeric and not math.isnan(update.after.summarise(target).mean):
        sentence = messages.describe_numeric_belief(update, target)
        interval_note = messages.describe_mean_interval(target, intervals) if intervals else ""
    elif intervals and top_change:
        interval_note = messages.describe_interval(top_change, intervals)
    notes = [
        *list_query_notes(update.after, update.given, update.do),
        messages.SAMPLED_PRIOR_NOTE * (update.after.exact and not update.before.exact),
        messages.describe_evidence_probability(update),
        caveat,
        messages.LEARNED_ARCS_NOTE * bool(update.do and project.learned),
        interval_note,
    ]
    return sentence, " ".join(filter(None, notes))


def _select_changes(
    update: BeliefUpdate, target: str | None
) -> tuple[list[BeliefChange], BeliefChange | None]:
    """Return the changes to plot, and the one that the sentence describes."""
    changes = update.moves(_MAX_BARS) if target is None else update.get_changes(target)
    if target is None:
        return changes, changes[0] if changes else None
    ranking = sorted(changes, key=lambda c: (round(c.before - c.after, 12), -c.after))
    return [change for change in changes if change in ranking[: 2 * _MAX_BARS]], ranking[0]


def _build_table(update: BeliefUpdate, intervals: CredibleIntervals | None) -> pd.DataFrame:
    table = update.table
    if intervals:
        table[["low", "high"]] = list(
            map(intervals.interval, table["variable"], table["state"], strict=True)
        )
    return table


def _defer_intervals(project: Project, update: BeliefUpdate) -> AbstractContextManager[Any]:
    """Return a context that yields (credible intervals or None, caveat), or None until ready."""
    network, data, prior = update.after.network, project.data, edits.get_prior(project)
    if data is None or not update.after.exact:
        return nullcontext()
    is_measured = get_measured_variables(network, data) == set(network.variables)
    if not is_measured or edits.get_manual_tables(project):
        return nullcontext((None, messages.NO_INTERVAL_NOTE))
    is_fast = not network.regressions and data.codes.size <= _MAX_INLINE_DATA_CELLS
    is_fast = is_fast and get_plan(network.structure).cell_count <= _MAX_INLINE_PLAN_CELLS
    signature = (query.get_query_key(project), data, prior)
    args = (network, data, update.given, update.do, prior)
    return jobs.defer_job(is_fast, "Credible intervals", signature, try_credible_intervals, *args)
