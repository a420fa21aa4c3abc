"""The widgets that every page uses: answers, charts, tables, errors and export controls."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from string.templatelib import Template
from typing import TYPE_CHECKING, Any

import streamlit as st

from bnapp.formats.csv_export import format_collection_cells, frame_to_csv
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_count, format_template
from bnapp.report.entry import MAX_ENTRIES, ReportEntry
from bnapp.report.result_view import ResultView
from bnapp.report.tables import format_headings, format_rows
from bnapp.ui.components import plain_table, plot
from bnapp.ui.session import session

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_MAX_PLAIN_TABLE_CELLS = 2_000

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit formats icons, links and arrows even in escaped text; a word joiner prevents that.
_AUTO_FORMATTED = re.compile(r"[:@](?=\S)|(?<=www)\.|[-<>~](?=[-=>])", re.IGNORECASE)


def to_markdown(text: object) -> str:
    """Escape plain text for anywhere that Streamlit renders Markdown: labels, captions, errors.

    In a template string, the literal parts are Markdown and the interpolated values are escaped.
    """
    if isinstance(text, Template):
        return format_template(text, to_markdown)
    text = _AUTO_FORMATTED.sub("\u2060\\g<0>\u2060", str(text))
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))


def bind_to_url(key: str) -> dict[str, Any]:
    """Return widget arguments that store its value in the URL."""
    return {"key": key, "bind": "query-params"}


def render_error(error: InputError) -> None:
    st.error(to_markdown(error), icon=":material/error:")


def render_queued_errors(slot: str) -> None:
    """Render, once, the errors that callbacks queued for `slot`."""
    for error in session.errors.pop(slot):
        render_error(error)


@contextmanager
def catch_input_errors() -> Iterator[None]:
    """Render an `InputError` from the block in place, and continue with the rest of the page."""
    try:
        yield
    except InputError as error:
        render_error(error)


@contextmanager
def render_tabs(names: Iterable[str], key: str) -> Iterator[str]:
    """Render tabs, enter the open one and yield its name. Closed tabs are not computed."""
    names = list(names)
    tabs = st.tabs(names, on_change="rerun", **bind_to_url(key))
    index = next((index for index, tab in enumerate(tabs) if tab.open), 0)
    with tabs[index], catch_input_errors():
        yield names[index]


def render_answer(sentence: str) -> None:
    """Render the plain-text sentence that a view leads with."""
    st.subheader(to_markdown(sentence), anchor=False)


def render_chart(figure: Figure, alt: str, key: str, min_width: int = 0) -> None:
    """Render a chart, updated in place under the same `key`. Below `min_width` it scrolls."""
    plot.render_figure(figure, key, alt, min_width)


def render_download(
    name: str, get_table: Callable[[], pd.DataFrame], key: str | None = None
) -> None:
    """Render a download button. `get_table` runs on click, with no access to the session."""
    st.download_button(
        "Download table",
        lambda: frame_to_csv(get_table()),
        file_name=f"{to_file_stem(name)}.csv",
        mime="text/csv",
        key=key or f"download {name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def render_grid(frame: pd.DataFrame, alt: str, data_columns: Collection[str] = ()) -> None:
    """Render a small table as static HTML, and a large one as an interactive grid."""
    titles = format_headings(frame, data_columns)
    if (
        len(frame) <= plain_table.MAX_ROWS_WITHOUT_SCROLLING
        and frame.size <= _MAX_PLAIN_TABLE_CELLS
    ):
        plain_table.render_table(titles, format_rows(frame), alt)
    else:
        labels = dict(zip(map(str, frame.columns), titles, strict=True))
        frame = format_collection_cells(frame)
        st.dataframe(frame, hide_index=True, column_config=labels, alt=alt, placeholder="")


def render_table(frame: pd.DataFrame, name: str) -> None:
    render_grid(frame, name)
    render_download(name, lambda: frame)


def render_result(view: ResultView, key: str = "") -> None:
    """Render a result's sentence, chart and export controls. Pass `key` if the title varies."""
    render_answer(view.sentence)
    if view.figure is not None:
        render_chart(view.figure, view.sentence, key or f"chart {view.title}")
    render_export_controls(view)


def render_export_controls(view: ResultView) -> None:
    """Render the table download, the Python code and "Add to report"."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if view.table is not None:
            render_download(view.title, view.table, key=f"download result {view.title}")
        if view.code:
            st.popover("Python", type="tertiary", icon=":material/code:").code(view.code)
        st.button(
            "Add to report",
            key=f"report {view.title}",
            on_click=_add_to_report,
            args=(view,),
            type="tertiary",
            icon=":material/note_add:",
        )


def _add_to_report(view: ResultView) -> None:
    entry, entries = ReportEntry.from_view(view), session.report
    if len(entries) >= MAX_ENTRIES:
        st.toast(f"A report holds {MAX_ENTRIES} results. Remove one on the Report page first.")
    elif entry in entries:
        st.toast("That is in the report already.")
    else:
        session.set_report((*entries, entry))
        st.toast(f"Added. The Report page now has {format_count(len(entries) + 1, 'result')}.")


def to_file_stem(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:60] or "bnapp"
