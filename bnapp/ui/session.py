"""All state of one visitor, apart from widget values. Views read it and call its operations."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, cast

import streamlit as st

from bnapp.model.errors import InputError
from bnapp.project.project import Project
from bnapp.report.entry import ReportEntry
from bnapp.ui.cache import Cache
from bnapp.ui.widget_state import PersistentWidgets

SESSION_KEY = "_session"
MAX_UNDO_STEPS = 50
MAX_UNDO_BYTES = 200_000_000
# A change to one of these fields turns a built-in example into the visitor's own project.
_CONTENT_FIELDS = ("network", "data", "causal_graph", "hidden")


@dataclass(frozen=True, eq=False)
class Upload:
    """An uploaded file. It compares by identity, so it is a cheap cache signature."""

    name: str
    content: bytes


class ErrorQueue:
    """Errors from callbacks, which run before the page. `slot` says where each is rendered."""

    def __init__(self) -> None:
        self._errors: dict[str, list[InputError]] = {}

    def push(self, slot: str, error: InputError) -> None:
        self._errors.setdefault(slot, []).append(copy(error))

    def pop(self, slot: str) -> list[InputError]:
        return self._errors.pop(slot, [])

    @contextmanager
    def capture_error(self, slot: str) -> Iterator[None]:
        """Queue an `InputError` from the block. Also works as a decorator for a callback."""
        try:
            yield
        except InputError as error:
            self.push(slot, error)


class Session:
    def __init__(self, project: Project | None = None) -> None:
        self.project = project
        """The open project, whose `data` is the current data. If None, pages show an example."""
        self.report: tuple[ReportEntry, ...] = ()
        """Independent of the project, so that one report can draw on several."""
        self.cache = Cache()
        self.errors = ErrorQueue()
        self.persistent_widgets = PersistentWidgets()
        self._history: list[Project | None] = []
        self._last_own_project: Project | None = None
        self._saved: tuple[Project | None, tuple[ReportEntry, ...]] = (None, ())
        self._view_states: dict[type, Any] = {}
        self._ids = count(1)

    @property
    def own_project(self) -> Project | None:
        """The visitor's latest work, even while an example is open."""
        return self.project if self.project and not self.project.example else self._last_own_project

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    @property
    def has_unsaved_work(self) -> bool:
        """False for an example with any evidence, since its link restores it."""
        project, report = self._saved
        return self.own_project not in (None, project) or self.report not in ((), report)

    def open_project(self, project: Project, undoable: bool = True) -> None:
        """Set the active project of every page."""
        if undoable:
            self._history = [*self._history, self.project][-MAX_UNDO_STEPS:]
        self.project = project
        while len(self._history) > 1 and self._count_history_bytes(project) > MAX_UNDO_BYTES:
            del self._history[0]
        if not project.example:
            self._last_own_project = project

    def update_project(self, project: Project, **changes: Any) -> Project:
        """Open and return a copy of `project` with some fields replaced."""
        if any(
            changes[name] is not getattr(project, name) for name in changes.keys() & _CONTENT_FIELDS
        ):
            changes.setdefault("example", "")
        self.open_project(updated_project := replace(project, **changes))
        return updated_project

    def undo(self) -> None:
        if self._history:
            if self._last_own_project is self.project:
                self._last_own_project = None
            self.project = self._history.pop()

    def set_report(self, entries: tuple[ReportEntry, ...]) -> None:
        self.report = entries

    def mark_saved(self) -> None:
        self._saved = (self.own_project, self.report)

    def get_view_state[T](self, state_type: type[T]) -> T:
        """Return the visitor's instance of a view's state class, created on first use."""
        if state_type not in self._view_states:
            self._view_states[state_type] = state_type()
        return self._view_states[state_type]

    def generate_id(self) -> int:
        return next(self._ids)

    def _count_history_bytes(self, current_project: Project) -> int:
        datasets = {project.data for project in self._history if project and not project.example}
        return sum(
            data.codes.nbytes + sum(values.nbytes for values in data.measurements.values())
            for data in datasets - {current_project.data}
            if data is not None
        )


class _SessionProxy:
    """Forward reads to the `Session` of the visitor whose script is running on this thread."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if (instance := st.session_state.get(SESSION_KEY)) is None:
            instance = st.session_state[SESSION_KEY] = Session()
        return getattr(instance, name)


session = cast(Session, _SessionProxy())
