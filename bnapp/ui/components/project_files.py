"""Opening and saving a visitor's work."""

from dataclasses import replace
from typing import Any

import streamlit as st

from bnapp.project.project import Project
from bnapp.report.entry import MAX_ENTRIES, ReportEntry
from bnapp.ui.components import uploads, widgets
from bnapp.ui.session import Upload, session
from bnapp.ui.widget_state import WidgetKey

_OPEN_POPOVER = WidgetKey[bool]("_open")


def render_file_controls(project: Project) -> None:
    """Render the Open and Save popovers. Their contents are computed only while they are open."""
    popover = st.popover(
        "Open", icon=":material/folder_open:", key=_OPEN_POPOVER, on_change="rerun"
    )
    if popover.open:
        with popover:
            label = "A saved bnapp project, or a network: BIF, XMLBIF, NET, XDSL, DSC, DNE or UAI"
            uploads.render_uploader(label, "project file", _open_project_file, types=None)
            st.caption("A spreadsheet of data goes on the Data page.")
    popover = st.popover("Save", icon=":material/save:", key="_save", on_change="rerun")
    if popover.open:
        with popover, widgets.catch_input_errors():
            _render_save_controls(project)
    if session.has_unsaved_work:
        st.badge("Unsaved work", icon=":material/edit:", color="orange")


def get_file_name(project: Project, suffix: str = ".bnapp.json") -> str:
    return f"{widgets.to_file_stem(project.name)}{suffix}"


def _open_project_file(upload: Upload) -> None:
    from bnapp.project.files import read_project

    project = read_project(upload.content, upload.name)
    entries = tuple(map(ReportEntry.from_json, project.report[:MAX_ENTRIES]))
    settings = dict(project.settings)
    session.persistent_widgets.restore_values(settings.pop("choices", None))
    unsaved_entries = tuple(entry for entry in session.report if entry not in entries)
    if project.network or project.data or project.causal_graph:
        # Clear `example`: an uploaded project must stay out of URLs and the shared cache.
        session.open_project(replace(project, example="", report=(), settings=settings))
    session.set_report(entries)
    session.mark_saved()
    session.set_report(entries + unsaved_entries)
    _OPEN_POPOVER.set(False)


def _render_save_controls(project: Project) -> None:
    from bnapp.project import exports
    from bnapp.project.exports import FORMATS, export_project
    from bnapp.project.files import NETWORK_FORMATS, PROJECT_SUFFIX

    suffix = st.selectbox(
        "Format",
        list(FORMATS) if project.graph else [PROJECT_SUFFIX],
        format_func=lambda suffix: f"{FORMATS[suffix]} ({suffix})",
        key="_format",
    )
    options: dict[str, Any] = {"file_name": get_file_name(project, suffix), "type": "primary"}
    if suffix != PROJECT_SUFFIX:
        export = export_project(project, suffix, with_data=False)
        st.caption("For other programs. Only a bnapp project keeps your bins, data and report.")
        if suffix in NETWORK_FORMATS and project.network and project.network.regressions:
            st.caption(exports.COMPILED_TABLES_NOTE)
        if suffix == ".xdsl":
            st.caption("pyAgrum misreads standard XDSL tables. For pyAgrum, choose BIF.")
        if export.renamings:
            st.text("\n".join(map(str, export.renamings[: exports.MAX_LISTED_RENAMINGS])))
        st.download_button("Download", export.content, on_click="ignore", **options)
        return
    with_data = project.data is not None and st.checkbox("Include the rows of data", value=True)
    snapshot = replace(
        project,
        settings={**project.settings, "choices": session.persistent_widgets.get_values()},
        report=tuple(entry.to_json() for entry in session.report),
    )
    saves_all_work = session.own_project in (None, project)
    st.download_button(
        "Download",
        lambda: export_project(snapshot, suffix, with_data).content,
        mime="application/json",
        on_click=session.mark_saved if saves_all_work else "ignore",
        **options,
    )
