"""The table of all columns, and the first encoded rows."""

from textwrap import shorten

import pandas as pd
import streamlit as st

from bnapp.model.dataset import Dataset
from bnapp.model.formatting import format_percent
from bnapp.preprocessing.preview import DataPreview
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui.components import plain_table, widgets, workspace

_MAX_COLUMNS, _MAX_BARS, _MAX_STATES_LENGTH = 500, 40, 90
_ROW_COUNTS = (plain_table.MAX_ROWS_WITHOUT_SCROLLING, 1_000)


def render_columns(project: Project, preview: DataPreview) -> None:
    if preview.notes:
        st.caption(widgets.to_markdown(" ".join(preview.notes)))
    rows = []
    for column in preview.columns[:_MAX_COLUMNS]:
        rule, bars, percent = column.rule, column.bars[:_MAX_BARS], format_percent(column.missing)
        states = shorten(" | ".join(rule.states[:50]), _MAX_STATES_LENGTH, placeholder=" …")
        rows.append((rule.column, rule.content, bars.tolist(), percent, rule.note, states))
    headings = ["Column", "Read as", "Spread", "Blank", "What was decided", "States"]
    plain_table.render_table(headings, rows, "What became of each column")
    if len(preview.columns) > _MAX_COLUMNS:
        st.caption(f"The first {_MAX_COLUMNS} columns. The download has all.")
    code = f"{workspace.get_code_prelude(project)}result = bnapp.preview(data).table"
    title, source = "The columns of the data", project.source
    view = ResultView(title, preview.sentence, None, lambda: preview.table, code, source=source)
    widgets.render_export_controls(view)


def render_rows(project: Project, data: Dataset) -> None:
    options = workspace.persist_widget(project, "data-rows")
    options["format_func"] = "{:,}".format
    row_count = st.segmented_control(
        "Rows to show", _ROW_COUNTS, default=_ROW_COUNTS[0], required=True, **options
    )
    head = _build_frame(data.select_rows(slice(row_count)))
    widgets.render_grid(head, "The first rows, as they were read", data.variables)
    if len(data) > row_count:
        st.caption(f"The first {row_count:,} rows, in the order of the file. The download has all.")
    weight_name = (data.recipe and data.recipe.weight) or "Count of cases"
    weights = {} if data.weights is None else {weight_name: data.weights}
    widgets.render_download("rows as read", lambda: _build_frame(data).assign(**weights))


def _build_frame(data: Dataset) -> pd.DataFrame:
    """Return the state of each cell or, in a numeric variable, its number if it has one."""
    frame = data.to_frame()
    for name in data.numeric_variables:
        numbers = pd.Series(data.measurements[name]).convert_dtypes()
        is_text = numbers.isna() & frame[name].notna()
        frame[name] = numbers.astype("str").mask(is_text, frame[name]) if is_text.any() else numbers
    return frame
