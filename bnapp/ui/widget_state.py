"""Widget values: typed access by key, and their persistence in links and project files."""

from collections.abc import Mapping
from typing import Any

import streamlit as st


class WidgetKey[T](str):
    """The `key` of a widget whose value has type `T`."""

    def get(self) -> T:
        """Return the value, or None before the widget is first rendered."""
        return st.session_state.get(self)  # type: ignore[return-value]

    def set(self, value: T) -> None:
        """Set the value, in a callback or before the widget is rendered."""
        st.session_state[self] = value

    def clear(self) -> None:
        st.session_state.pop(self, None)


class PersistentWidgets:
    """The widgets whose values go into a project file and, on a built-in example, into the URL."""

    def __init__(self) -> None:
        self._last_example: dict[str, str | None] = {}
        self._example_values: dict[tuple[str, str], object] = {}
        self._pending_values: dict[str, object] = {}

    def register_key(self, key: str, example: str) -> bool:
        """Persist the widget `key`, and return whether its value may go into the URL.

        A value from `restore_values` takes effect here.
        """
        widget = WidgetKey[object](key)
        last_example, self._last_example[key] = self._last_example.get(key, example), example
        if not example:
            if key in self._pending_values:
                widget.set(self._pending_values.pop(key))
            return False
        if last_example == "":
            # The value may hold the visitor's names, and Streamlit writes it to the URL before
            # validating it. Restore this example's value, and omit it from the URL for one run.
            widget.clear()
            if (example, key) in self._example_values:
                widget.set(self._example_values[example, key])
            self._last_example[key] = None
            return False
        if key in st.session_state:
            self._example_values[example, key] = widget.get()
            if last_example != example:
                widget.set(widget.get())  # Only an assignment makes Streamlit update the URL.
        return True

    def get_values(self) -> dict[str, Any]:
        """Return the values that JSON can represent."""
        keys = [str(key) for key in sorted(self._last_example) if key in st.session_state]
        return self._pending_values | _filter_json_values({k: st.session_state[k] for k in keys})

    def restore_values(self, saved_values: object) -> None:
        """Apply each saved value when its widget is next rendered."""
        self._pending_values = (
            _filter_json_values(saved_values) if isinstance(saved_values, Mapping) else {}
        )


def _filter_json_values(values: Mapping[str, object]) -> dict[str, object]:
    def is_serializable(value: object) -> bool:
        items = value if isinstance(value, list | tuple) else [value]
        return all(item is None or isinstance(item, str | int | float) for item in items)

    return {key: value for key, value in values.items() if is_serializable(value)}
