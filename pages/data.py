from functools import partial

import streamlit as st

from bnapp.model.paths import SITE_DIRECTORY
from bnapp.preprocessing.preview import preview
from bnapp.ui.components import widgets, workspace
from bnapp.ui.session import session
from bnapp.ui.views.data import column_editor, file_upload, overview
from bnapp.ui.views.data.source import DataPageState, TableFile

st.title("Data")
project = workspace.render_project_bar("nhefs")
state = session.get_view_state(DataPageState)
file_upload.render_upload(project, state)

data = project.data
if data is None:
    widgets.render_answer(f"{project.name} has no data. Upload a table, or pick an example above.")
    st.stop()

data_preview = session.cache.get_or_compute("data preview", data, partial(preview, data))
with st.container(horizontal=True, vertical_alignment="center"):
    widgets.render_answer(data_preview.sentence)
    if st.button("Learn a network", type="primary", icon=":material/auto_awesome:"):
        if session.project is None:
            session.open_project(project)
        st.switch_page(SITE_DIRECTORY / "pages" / "learn.py")

source = state.get_source(data)
tabs = ["Columns", "Adjust a column", "Rows", *["File"] * isinstance(source, TableFile)]
with widgets.render_tabs(tabs, "data-view") as tab:
    if tab == "Adjust a column":
        column_editor.render_column_editor(project, data, data_preview)
    elif tab == "Rows":
        overview.render_rows(project, data)
    elif tab == "File" and isinstance(source, TableFile):
        st.caption("Reading the file again starts its columns afresh. Undo brings yours back.")
        file_upload.render_reader_settings(state, source)
    else:
        overview.render_columns(project, data_preview)
