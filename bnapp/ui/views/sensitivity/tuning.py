"""The tab "Make it so": the changes that meet a goal, with controls to apply and undo one."""

import math
from dataclasses import dataclass, replace

import streamlit as st
from plotly.graph_objects import Figure

from bnapp.charts.sensitivity import plot_change_sizes, plot_changes
from bnapp.inference.range_queries import compute_event_probability
from bnapp.model.formatting import format_probability
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.sensitivity import messages
from bnapp.sensitivity.parameters import Parameter
from bnapp.sensitivity.tuning import RELATIONS, ParameterChange, TableChange, TuningResult, tune
from bnapp.ui.components import widgets
from bnapp.ui.session import session
from bnapp.ui.views.sensitivity.query import MAX_OPTIONS, SensitivityQuery
from bnapp.ui.widget_state import WidgetKey

_SCOPES = ("One parameter", "One whole table")
_MAX_ROWS = 12


@dataclass
class AppliedChange:
    """The last change that was applied, and the project that it produced."""

    project: Project | None = None
    description: str = ""


def render_tuning(query: SensitivityQuery) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        relation = st.selectbox("Make it", RELATIONS, width=140, **query.persist_widget("relation"))
        default_goal, binding = _get_default_goal(query), query.persist_widget("goal", True)
        goal = st.number_input("Goal", 0.0, 1.0, default_goal, 0.01, "%g", width=170, **binding)
        binding = query.persist_widget("scope") | {"default": _SCOPES[0], "required": True}
        scope = st.segmented_control("By changing", _SCOPES, **binding)
    tuning = query.run_analysis(
        "Solving for the goal", tune, *query.arguments, pass_count=2, goal=goal, relation=relation
    )
    if tuning is None:
        return
    if tuning.met:
        widgets.render_answer(messages.describe_tuning(tuning))
    if (last_change := session.get_view_state(AppliedChange)).project is query.project:
        with st.container(horizontal=True, vertical_alignment="center"):
            text = t"Applied to the network on every page: the {last_change.description}."
            st.markdown(widgets.to_markdown(text))
            st.button("Take it back", icon=":material/undo:", on_click=session.undo)
    if not tuning.met:
        (_render_parameter_changes if scope == _SCOPES[0] else _render_table_change)(query, tuning)


def _get_default_goal(query: SensitivityQuery) -> float:
    """Return the next multiple of 0.1 above the answer. Applying a change does not update it."""

    def compute_goal() -> float:
        answer = compute_event_probability(*query.arguments, query.do).probability
        return min(math.floor(10 * answer + 1.05) / 10, 0.99)

    signature = repr((query.target, query.given, query.do))
    return session.cache.get_or_compute("sensitivity goal", signature, compute_goal)


def _render_parameter_changes(query: SensitivityQuery, tuning: TuningResult) -> None:
    changes = query.get_or_compute("changes", tuning, lambda: tuning.top(MAX_OPTIONS))
    changes = changes or ([tuning.nearest] if tuning.nearest else [])
    sentence, figure = messages.describe_tuning(tuning), None
    widgets.render_answer(sentence)
    if not len(tuning) and tuning.whole_tables:
        st.markdown("Changing **one whole table** can reach it.")
    if changes:
        options = {
            f"{c.parameter} to {messages.format_value(c.parameter, c.new_value)}": c
            for c in changes
        }
        _select_change(query, "Change", options)
        figure = _plot_parameter_changes(changes[:_MAX_ROWS])
        widgets.render_chart(figure, sentence, key="sens-changes")
    if len(tuning) > _MAX_ROWS:
        st.caption(f"The {_MAX_ROWS} smallest changes. The download lists all {len(tuning):,}.")
    view = ResultView("Changes that meet the goal", sentence, figure, lambda: tuning.table)
    _render_export(query, tuning, view, "table")


def _plot_parameter_changes(changes: list[ParameterChange]) -> Figure:
    if not all(isinstance(change.parameter, Parameter) for change in changes):
        return plot_change_sizes(changes)
    old_values, new_values = [c.value for c in changes], [c.new_value for c in changes]
    notes = [f"CD {change.cd_distance:.3g}".replace("inf", "∞") for change in changes]
    return plot_changes([str(c.parameter) for c in changes], old_values, new_values, notes)


def _render_table_change(query: SensitivityQuery, tuning: TuningResult) -> None:
    if not tuning.whole_tables:
        widgets.render_answer(messages.describe_table_change(tuning, None))
        if len(tuning):
            st.markdown("Changing **one parameter** can reach it.")
        return
    answer_area = st.container()
    options = {f"{c.variable} (CD {c.cd_distance:.3g})": c for c in tuning.whole_tables}
    change = _select_change(query, "Table", options)
    table = query.get_or_compute("table", change, lambda: change.table)
    sentence = messages.describe_table_change(tuning, change.variable, len(table))
    with answer_area:
        widgets.render_answer(sentence)
    rows = table[:_MAX_ROWS]
    names = [str(Parameter(*row)) for row in rows[["variable", "state", "parents"]].to_numpy()]
    notes = [f"to {format_probability(value)}" for value in rows["new_value"]]
    figure = plot_changes(names, rows["value"].tolist(), rows["new_value"].tolist(), notes)
    widgets.render_chart(figure, sentence, key="sens-table-moves")
    if len(table) > _MAX_ROWS:
        st.caption(f"The {_MAX_ROWS} that move furthest. The download lists all {len(table):,}.")
    settings = {"Table": change.variable}
    view = ResultView("Change to one table", sentence, figure, table.copy, settings=settings)
    _render_export(query, tuning, view, f"whole_tables[{tuning.whole_tables.index(change)}].table")


def _select_change[C: (ParameterChange, TableChange)](
    query: SensitivityQuery, label: str, options: dict[str, C]
) -> C:
    """Render a select box of changes, an Apply button, and the selected change's bound."""
    binding = query.persist_widget(label.lower())

    def apply_change() -> None:
        # Read the value in the callback: it may have changed in the same rerun as the click.
        option_label = WidgetKey[str](binding["key"]).get()
        last_change = session.get_view_state(AppliedChange)
        network = options[option_label].apply(query.network)
        last_change.project = session.update_project(query.project, network=network)
        last_change.description = f"{label.lower()} of {option_label}"

    with st.container(horizontal=True, vertical_alignment="bottom"):
        change = options[st.selectbox(label, list(options), width=520, **binding)]
        st.button("Apply", type="primary", icon=":material/check:", on_click=apply_change)
    st.caption(messages.describe_cd_bound(change.cd_distance))
    return change


def _render_export(
    query: SensitivityQuery, tuning: TuningResult, view: ResultView, attribute: str
) -> None:
    """Render the export controls of `view`, whose table is `attribute` of `tuning`."""
    goal, relation = tuning.goal, tuning.relation
    code = f"result = bnapp.tune(net, target, given, do=do, {goal=}, {relation=}).{attribute}"
    settings = {"Goal": f"{relation} {goal:g}", **view.settings}
    widgets.render_export_controls(query.complete_view(replace(view, code=code, settings=settings)))
