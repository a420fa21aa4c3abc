"""Ordered, deduplicated handling of canvas events, which the browser resends until acknowledged."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from bnapp.ui.streamlit_internals import defer_interrupts

type Event = Sequence[Any]
"""A kind, followed by its arguments."""

_REPLAYED_KINDS = ("node",)
"""Their handlers only set widgets. A browser that resends such an event has not received those
values, so the same request overwrites them with the old ones, and the handler must run again."""


class EventDispatcher:
    """One session's dispatcher.

    A new event stops the current script run and starts another thread without waiting for it.
    The lock serializes the two, and deferred interrupts keep a handler from stopping halfway.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_timestamps: dict[str, float] = {}

    def get_last_timestamp(self, key: str) -> float:
        """Return the timestamp of the last handled event of the canvas `key`."""
        return self._last_timestamps.get(key, 0)

    def dispatch_events(
        self, key: str, events: Iterable[tuple[float, Event]], handle_event: Callable[[Event], None]
    ) -> None:
        with self._lock, defer_interrupts():
            for timestamp, event in events:
                last_timestamp = self.get_last_timestamp(key)
                if timestamp > last_timestamp or event[0] in _REPLAYED_KINDS:
                    try:
                        handle_event(event)
                    finally:
                        # Also on failure, or the browser would resend the event indefinitely.
                        self._last_timestamps[key] = max(timestamp, last_timestamp)
