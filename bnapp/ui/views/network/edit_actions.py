"""Edits to the visitor's project, applied in a callback or as a job.

Callbacks use `session.project` in preference to the project that the page was rendered for, because
rapid clicks can arrive before the next render.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from bnapp.learning.counts import find_incomplete_rows
from bnapp.project.edits import ProjectEdit
from bnapp.project.project import Project
from bnapp.ui import jobs
from bnapp.ui.components import widgets
from bnapp.ui.session import session

type Edit = Callable[..., ProjectEdit]

_MAX_INLINE_ROWS = 200_000


@dataclass
class EditState:
    pending: tuple[str, Project, Edit, tuple[Any, ...], int] | None = None
    """The slot, project, function, arguments and job ID of an edit that must run as a job."""
    note: str = ""
    """The confirmation of the last edit. It is stored so that it survives `st.rerun`."""

    def commit_edit(self, project: Project, edit: ProjectEdit) -> None:
        session.update_project(project, **edit.changes)
        self.note = edit.note


def apply_edit(project: Project, slot: str, edit: Edit, *args: Any) -> bool:
    """Commit `edit(project, *args)` and return True, or queue its error for `slot`."""
    project = session.project or project
    with session.errors.capture_error(slot):
        session.get_view_state(EditState).commit_edit(project, edit(project, *args))
        return True
    return False


def submit_edit(project: Project, slot: str, edit: Edit, *args: Any) -> None:
    """Apply an edit that fits tables, or defer it to `render_edit_status` if it may be slow."""
    if _is_slow_to_fit(project := session.project or project):
        session.get_view_state(EditState).pending = slot, project, edit, args, session.generate_id()
    else:
        apply_edit(project, slot, edit, *args)


def _is_slow_to_fit(project: Project) -> bool:
    data, network = project.data, project.network
    if (network and network.regressions) or (data is not None and data.numeric_variables):
        return True
    return data is not None and bool(
        len(data) > _MAX_INLINE_ROWS or find_incomplete_rows(data).any()
    )


def render_edit_status(project: Project, slot: str) -> None:
    """Run the pending edit of `slot`, and render its errors and the last confirmation once."""
    state = session.get_view_state(EditState)
    with st.container():
        if (pending := state.pending) and pending[0] == slot:
            _, base_project, edit, args, job_id = pending
            is_stopped, result = False, None
            if base_project.network is project.network and base_project.data is project.data:
                with session.errors.capture_error(slot):
                    result = jobs.run_job("Estimating the tables", job_id, edit, project, *args)
                    is_stopped = result is None
            # Commit first: if a rerun interrupts the commit, the edit must still be pending.
            if result:
                state.commit_edit(project, result)
            if not is_stopped and state.pending is pending:
                state.pending = None
            if result:
                st.rerun()
        widgets.render_queued_errors(slot)
        if state.note:
            st.toast(widgets.to_markdown(state.note), icon=":material/check:")
            state.note = ""
