"""The selection, download and upload of the Scorecard table that the page uses."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from bnapp.college import store
from bnapp.college.colleges import Colleges
from bnapp.college.reading import read_colleges
from bnapp.model.errors import InputError
from bnapp.report.result_view import ResultView
from bnapp.ui import jobs
from bnapp.ui.components import uploads, widgets
from bnapp.ui.session import Upload, session
from bnapp.ui.widget_state import WidgetKey

_UPLOADED = "uploaded"
_TITLES = {
    store.BUNDLED: "By field of study, June 2026 (built in)",
    "official": "Official institution file",
    "thompson": "Thompson's 2015 table",
    store.CONFIGURED: "This site's own table",
    _UPLOADED: "Your upload",
}
_SELECTOR = WidgetKey[str]("_college choice")


@dataclass(frozen=True)
class CollegeTable:
    name: str
    colleges: Colleges
    load_call: str
    """The call to `bnapp` that returns `colleges`."""

    def build_view(
        self, title: str, result: Any, figure: Any, call: str, settings: dict[str, Any]
    ) -> ResultView:
        """Return the view of `result`, which `call`, a method call on `colleges`, reproduces."""
        code = f"import bnapp\n\ncolleges = bnapp.{self.load_call}\nresult = colleges.{call}.table"
        sentence, source = result.sentence, self.colleges.source
        return ResultView(title, sentence, figure, lambda: result.table, code, settings, source)


@dataclass
class CollegeState:
    selected_name: str = ""
    uploaded_table: CollegeTable | None = None
    download: tuple[str, int] | None = None
    """The name of the table to download, and the ID of the attempt."""

    def list_tables(self) -> list[str]:
        return [*([_UPLOADED] if self.uploaded_table else []), *store.list_tables()]

    def select_table(self, name: str) -> None:
        self.selected_name = name

    def request_download(self, name: str) -> None:
        self.download = name, session.generate_id()

    def read_upload(self, upload: Upload) -> None:
        colleges = read_colleges(upload.content, upload.name)
        self.uploaded_table = CollegeTable(_UPLOADED, colleges, f"read_colleges({upload.name!r})")
        self.selected_name, self.download = _UPLOADED, None

    def load_table(self, name: str) -> CollegeTable:
        if self.uploaded_table and name == _UPLOADED:
            return self.uploaded_table
        call = "read_colleges()" if name == store.BUNDLED else f"stored_colleges({name!r})"
        return CollegeTable(name, store.stored_colleges(name), call)


def resolve_table() -> CollegeTable:
    """Run any requested download, then load the selected, linked or preferred table."""
    state = session.get_view_state(CollegeState)
    if state.download:
        _run_download(state, *state.download)
    names = state.list_tables()
    name = state.selected_name or st.query_params.get("table") or names[0]
    if name in store.DOWNLOADS and name not in names:
        st.warning(f"This link uses another table, which is not here yet: {_TITLES[name]}.")
        render_download_button(name, "Download it", "link")
    elif name not in names:
        st.warning("This link uses a table that is not here. Upload it under “About the data”.")
    elif st.query_params.get("table") != name:
        st.query_params["table"] = name
    with widgets.catch_input_errors():
        return state.load_table(name if name in names else names[0])
    return state.load_table(store.BUNDLED)


def render_download_button(name: str, label: str, slot: str, **options: Any) -> None:
    """Render a button that downloads the table `name`, unless it is already downloaded."""
    if name not in store.list_tables():
        options.update(on_click=session.get_view_state(CollegeState).request_download, args=[name])
        st.button(label, f"fetch {name} {slot}", icon=":material/download:", **options)


def render_table_selector(table: CollegeTable) -> None:
    state = session.get_view_state(CollegeState)
    _SELECTOR.set(table.name)
    st.selectbox(
        "Table in use",
        state.list_tables(),
        format_func=_TITLES.__getitem__,
        key=_SELECTOR,
        on_change=lambda: state.select_table(_SELECTOR.get()),
        width=380,
    )
    with st.container(horizontal=True):
        render_download_button("official", "Download the official file", "selector")
        render_download_button("thompson", "Download Thompson's table", "selector")
    _render_uploader(state, "selector")


def _run_download(state: CollegeState, name: str, attempt_id: int) -> None:
    try:
        if name not in store.list_tables():
            jobs.run_job("Downloading", attempt_id, store.download_table, name)
        if name in store.list_tables():  # False if the visitor stopped the job.
            state.selected_name, state.download = name, None
    except InputError as error:
        widgets.render_error(error)
        _render_uploader(state, "failure")


def _render_uploader(state: CollegeState, slot: str) -> None:
    label = "Upload a Scorecard institution file (zip or CSV) or Thompson's college_data.RData"
    uploads.render_uploader(label, f"college {slot}", state.read_upload, types=None)
