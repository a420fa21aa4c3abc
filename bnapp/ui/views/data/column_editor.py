"""One column's distribution, and a form that overrides its rule."""

from typing import Any

import pandas as pd
import streamlit as st

from bnapp.charts.data import plot_column_distribution
from bnapp.model.arrays import compute_digest
from bnapp.model.dataset import Dataset
from bnapp.model.recipe import PERIODS, ColumnRule
from bnapp.preprocessing.choices import MAX_BINS, MAX_STATES, Choice, parse_cuts
from bnapp.preprocessing.preview import ColumnPreview, DataPreview
from bnapp.preprocessing.reencoding import reencode_column
from bnapp.project.data_edits import replace_data
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui.components import widgets, workspace
from bnapp.ui.session import session
from bnapp.ui.views.data.file_upload import select_value
from bnapp.ui.views.data.source import DataPageState

_KINDS = {
    "categories": "Labels",
    "numbers": "Numbers",
    "dates": "Dates, in periods",
    "weight": "The count of cases in each row",
    "omit": "Leave it out",
}
_METHODS = {
    "auto": "Automatic",
    "quantile": "Equal size",
    "width": "Equal width",
    "cuts": "My cut points",
}
_AUTOMATIC_NOTE = (
    "A network uses the numbers themselves, with bins as fine as the data allows. The ranges only "
    "keep explanations short."
)
_AS_LABELS_NOTE = (
    "Otherwise arcs are learned from the numbers, and you can enter a number as evidence. Coarse "
    "labels can add arcs that are not there."
)
_DECIMALS = {"Detect": None, "Point, as in 1,234.5": ".", "Comma, as in 1.234,5": ","}
_DAY_FIRST = {"Detect": None, "Day, as in 31/01": True, "Month, as in 01/31": False}
_MAX_LISTED_LABELS = 200


def render_column_editor(project: Project, data: Dataset, preview: DataPreview) -> None:
    names = [column.rule.column for column in preview.columns]
    chart_area, form_area = st.columns([3, 2], gap="large")
    with chart_area:
        name = st.selectbox("Column", names, **workspace.persist_widget(project, "data-column"))
        _render_distribution(project, column := preview.column(name))
    with form_area, widgets.catch_input_errors():
        if choice := _render_form(column.rule, has_network=bool(project.network)):
            state = session.get_view_state(DataPageState)
            with st.spinner("Reading the column again"):
                new_data = reencode_column(data, state.load_table(data), name, choice)
            state.record_source(state.get_source(data), data, new_data)
            session.open_project(replace_data(project, new_data))
            st.rerun()


def _render_distribution(project: Project, column: ColumnPreview) -> None:
    if not column.rule.is_variable:
        widgets.render_answer(column.sentence)
        return
    name, prelude = column.rule.column, workspace.get_code_prelude(project)
    code = f"{prelude}result = bnapp.preview(data).column({name!r}).table"
    title, figure = f"The states of {name}", plot_column_distribution(column)
    view = ResultView(
        title, column.sentence, figure, lambda: column.table, code, {"Column": name}, project.source
    )
    widgets.render_result(view, "data-states")
    st.caption(widgets.to_markdown(column.rule.note))


def _render_form(rule: ColumnRule, has_network: bool) -> Choice | None:
    """Return the submitted `Choice`, if any. Keys depend on `rule`, so a new rule resets them."""
    key, index = f"data-{compute_digest(rule)[:12]}", list(_KINDS).index(rule.kind)
    kind = st.selectbox("Read it as", list(_KINDS), index, _KINDS.__getitem__, key=f"{key}-kind")
    if kind == "numbers":
        index = list(_METHODS).index(rule.method) if rule.kind == kind else 0
        method = st.radio("Bins", _METHODS, index, _METHODS.get, f"{key}-method", horizontal=True)
    is_editable = kind == rule.kind == "categories" and len(rule.states) <= _MAX_LISTED_LABELS
    is_editing = is_editable and st.toggle("Rename, merge or reorder the labels", key="data-rename")
    fields: dict[str, Any] = {}
    with st.form(f"{key}-{kind}", border=False):
        if is_editable:
            names = _render_label_editor(rule, key) if is_editing else {s: s for s in rule.states}
            aliases = {label: names[state] for label, state in rule.aliases}
            fields = {"rename": names | aliases, "order": list(names.values())}
        if kind == "categories":
            fields["merge"] = st.checkbox("Merge labels that differ only by letter case", True)
            label = "Labels to keep, with the rarer ones as Other"
            fields["most"] = st.number_input(label, 1, MAX_STATES, None, placeholder="All")
        elif kind == "numbers":
            fields = _render_bin_fields(rule, method)
            fields["decimal"] = select_value("Decimal mark", _DECIMALS, rule.decimal)
        elif kind == "dates":
            fields["period"] = _select_period(rule)
            fields["day_first"] = select_value("What comes first", _DAY_FIRST, rule.day_first)
        if kind not in ("weight", "omit"):
            fields["missing"] = _select_missing_markers(rule)
        is_submitted = st.form_submit_button("Apply")
    if has_network:
        st.caption("New states need a new network. Undo brings back the present one.")
    if is_submitted and "cuts" in fields:
        fields["cuts"] = parse_cuts(fields["cuts"])
    return Choice(kind, **fields) if is_submitted else None


def _render_bin_fields(rule: ColumnRule, method: str) -> dict[str, Any]:
    bin_count = min(len(rule.cuts) + 1, MAX_BINS) if rule.cuts else 3
    fields: dict[str, Any]
    if method == "auto":
        st.caption(_AUTOMATIC_NOTE)
        return {
            "method": method,
            "bins": st.number_input("How many ranges", 2, MAX_BINS, bin_count),
        }
    if method == "cuts":
        text = "; ".join(repr(cut).removesuffix(".0") for cut in rule.cuts)
        hint = "Each is the start of a bin."
        fields = {"cuts": st.text_input("Cut points", text, placeholder="18; 40; 65", help=hint)}
    else:
        fields = {"method": method, "bins": st.number_input("How many", 2, MAX_BINS, bin_count)}
    label = "Use the bins as labels, and ignore the numbers"
    return fields | {"as_labels": st.checkbox(label, rule.as_labels, help=_AS_LABELS_NOTE)}


def _select_period(rule: ColumnRule) -> str | None:
    index = PERIODS.index(rule.period) if rule.period else None
    return st.selectbox("Period", PERIODS, index, str.capitalize, placeholder="Choose for me")


def _select_missing_markers(rule: ColumnRule) -> list[str] | None:
    """Return the selected markers, or None, which detects them, if there never were any."""
    markers, hint = rule.missing[:_MAX_LISTED_LABELS], "Type one, such as -999"
    label = "Values that mean missing"
    selection = st.multiselect(label, markers, markers, accept_new_options=True, placeholder=hint)
    return selection if selection or markers else None


def _render_label_editor(rule: ColumnRule, key: str) -> dict[str, str]:
    """Return the new name of each state, in the new order."""
    st.caption("Edit a name or a place. Labels with the same name merge.")
    ranks, alt = range(1, len(rule.states) + 1), "The names and the order of the states"
    table = pd.DataFrame({"Label": rule.states, "Name": rule.states, "Place": ranks})
    table = st.data_editor(table, disabled=["Label"], hide_index=True, key=f"{key}-states", alt=alt)
    table = table.sort_values("Place", kind="stable").fillna({"Name": ""})
    return {label: name.strip() or label for label, name in table[["Label", "Name"]].to_numpy()}
