"""The uploader, the sample file, and the reader settings for a file that was misread."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from bnapp.backends.reading import read_data
from bnapp.examples.tables import messy_sample
from bnapp.formats.files import EncodingError
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.project.project import Project
from bnapp.ui import jobs
from bnapp.ui.components import uploads, widgets
from bnapp.ui.session import Upload, session
from bnapp.ui.views.data.source import DataPageState, TableFile

_SAMPLE_NAME = "gym-members-simulated.csv"
_JOB_TITLE = "Reading"
_MAX_INLINE_BYTES = 1_000_000
_SEPARATORS = {
    "Detect": None,
    "Comma": ",",
    "Semicolon": ";",
    "Tab": "\t",
    "Bar": "|",
    "Space": " ",
}
_ENCODINGS = {
    "Unicode or Western European": None,
    "Central European (Windows)": "cp1250",
    "Western European (Windows)": "cp1252",
    "Cyrillic (Windows)": "cp1251",
    "Greek (Windows)": "cp1253",
    "Turkish (Windows)": "cp1254",
    "Hebrew (Windows)": "cp1255",
    "Arabic (Windows)": "cp1256",
    "Baltic (Windows)": "cp1257",
    "Thai (Windows)": "cp874",
    "Western European (old Mac)": "mac_roman",
    "Japanese (Shift JIS)": "cp932",
    "Chinese (GB)": "gb18030",
    "Chinese (Big5)": "big5",
    "Korean": "cp949",
    "UTF-16 with no mark": "utf_16_le",
}


def render_upload(project: Project, state: DataPageState) -> None:
    network = None
    if project.network is not None and project.data is None:
        options = ["Add it to this network", "Start a new project"]
        index = int(bool(project.example))
        if st.radio("When I upload a table", options, index, horizontal=True) == options[0]:
            network = project.network
    upload_column, sample_column = st.columns([3, 1], vertical_alignment="bottom")
    with upload_column:
        label = "Upload a table with a row for each case: CSV, TSV, Excel or Parquet, packed or not"
        uploads.render_uploader(label, "data-file", lambda file: state.queue_file(TableFile(file)))
    with sample_column.container(gap=None):
        if st.button("Try a messy sample", type="tertiary", icon=":material/play_arrow:"):
            state.queue_file(TableFile(Upload(_SAMPLE_NAME, messy_sample())))
        style: Any = {"on_click": "ignore", "type": "tertiary", "icon": ":material/download:"}
        st.download_button("Download the sample", messy_sample, _SAMPLE_NAME, "text/csv", **style)
    render_pending_file(project, state, network)


def render_pending_file(
    project: Project, state: DataPageState, network: Network | None = None
) -> None:
    """Open the queued file, as data for `network` if one is given, or show why it is unreadable."""
    if file := state.pending_file:
        try:
            _open_file(project, state, file, project.network if file.is_attached else network)
        except InputError as error:
            widgets.render_error(uploads.add_file_name(error, file.upload.name))
            title = widgets.to_markdown(t"Say how to read {file.upload.name}")
            with st.expander(title, expanded=isinstance(error, EncodingError)):
                render_reader_settings(state, file)
        st.button("Dismiss", on_click=_clear_pending_file, args=(state,))


def render_reader_settings(state: DataPageState, file: TableFile) -> None:
    """Render a form that queues `file` again with another layout."""
    header, sheet = file.layout.get("header"), file.layout.get("sheet") or ""
    with st.form(f"data-layout-{id(file)}", border=False):
        with st.container(horizontal=True):
            label, hint = "Row of the column names", "0 if the file has none."
            header = st.number_input(label, 0, 100, header, placeholder="Detect", help=hint)
            separator = select_value("Separator", _SEPARATORS, file.layout.get("separator"))
            encoding = select_value("Text encoding", _ENCODINGS, file.layout.get("encoding"))
            sheet = st.text_input("Sheet of a workbook", sheet, placeholder="The largest") or None
        if st.form_submit_button("Read the file again"):
            layout = {"header": header, "separator": separator, "encoding": encoding}
            state.queue_file(replace(file, layout={**layout, "sheet": sheet}))
            st.rerun()


def select_value[T](label: str, options: dict[str, T], current_value: T) -> T:
    """Render a select box of the keys of `options`, and return the selected key's value."""
    return options[st.selectbox(label, list(options), list(options.values()).index(current_value))]


def _open_file(
    project: Project, state: DataPageState, file: TableFile, network: Network | None
) -> None:
    name, content = file.upload.name, file.upload.content
    is_fast = len(content) < _MAX_INLINE_BYTES and name.lower().endswith("sv")
    read_file = partial(read_data, content, name, like=network, **file.layout)
    run_reader = partial(jobs.run_inline_or_job, is_fast, _JOB_TITLE, (file, network), read_file)
    if (data := session.cache.get_or_raise(_JOB_TITLE, (file, network), run_reader)) is None:
        return
    state.record_source(replace(file, is_attached=network is not None), data)
    if network is None:
        attribution = "Simulated data." if name == _SAMPLE_NAME else ""
        session.open_project(Project(name.split(".")[0] or "Data", data=data, source=attribution))
    else:
        session.update_project(project, data=data)
    _clear_pending_file(state)
    st.rerun()


def _clear_pending_file(state: DataPageState) -> None:
    state.queue_file(None)
    session.cache.pop(_JOB_TITLE)
    jobs.discard_job(_JOB_TITLE)
