"""The Regression page's input table: the worked example, or the project's data."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from bnapp.examples import admissions
from bnapp.examples.catalog import example_project
from bnapp.formats.tables import read_raw_table
from bnapp.project.project import Project
from bnapp.regression.columns import get_weight_column, to_dataset, to_frame
from bnapp.ui.components import uploads, widgets, workspace
from bnapp.ui.session import Upload, session
from bnapp.ui.widget_state import WidgetKey

_POPOVER_KEY = WidgetKey[bool]("_regression upload")


@dataclass(frozen=True, eq=False)
class RegressionSource:
    frame: pd.DataFrame
    key: str
    """Identifies the table in cache signatures and widget keys."""
    project: Project
    """Gives the citation, and determines whether widget values may go into the URL."""
    code: str
    """Python that defines `table`."""
    weight_column: str | None = None


_PROJECT = Project("Berkeley admissions", source=admissions.SOURCE, example="berkeley")
_CODE = "import bnapp\n\ntable = bnapp.berkeley_frame()\n"
BERKELEY = RegressionSource(admissions.berkeley_frame(), "admissions", _PROJECT, _CODE)


def render_source_controls(project: Project) -> RegressionSource | None:
    """Offer the example and an upload, and return the project's table if it has one."""
    is_berkeley = project.example == "berkeley"
    with st.container(horizontal=True):
        label, icon = "Use your own table", ":material/upload:"
        popover = st.popover(label, icon=icon, key=_POPOVER_KEY, on_change="rerun")
        if not is_berkeley:
            label = "Worked example: Berkeley admissions"
            st.button(label, on_click=lambda: session.open_project(example_project("berkeley")))
    if popover.open:
        with popover:
            label = "A table of counts, or with one row for each case"
            uploads.render_uploader(label, "regression-file", _open_upload)
            st.caption(
                "Counts need a column of successes and one of trials or failures, like this. Single"
                " cases need a column such as 0/1 or yes/no. Any other column can be a predictor."
            )
            widgets.render_table(BERKELEY.frame, "Berkeley admissions")
    if is_berkeley:
        return BERKELEY
    if (data := project.data) is None:
        st.info("This project has no data. Use your own table, or the worked example.")
        return None
    frame = session.cache.get_or_compute("regression frame", data, lambda: to_frame(data))
    if not project.example and data.recipe and data.recipe.notes:
        st.caption(widgets.to_markdown(" ".join(data.recipe.notes)))
    key, prelude = project.example or data.fingerprint[:12], workspace.get_code_prelude(project)
    code = f"{prelude}table = data\n"
    return RegressionSource(frame, key, project, code, get_weight_column(data))


def _open_upload(upload: Upload) -> None:
    """Open the table as the visitor's project, so that it can be saved and undone."""
    data = to_dataset(read_raw_table(upload.content, upload.name))
    session.open_project(Project(upload.name, data=data, source=f"Read from {upload.name}."))
    _POPOVER_KEY.set(False)
