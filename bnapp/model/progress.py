"""Progress callbacks. A callback cancels the computation by raising an exception."""

from collections.abc import Callable

type Progress = Callable[[float, str], None]
"""Called with the completed fraction, from 0 to 1, and a description of the current step."""


def ignore_progress(fraction: float, step: str) -> None:
    """Discard a progress update. This is the default callback."""


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return a subtask's callback, which maps fractions from [0, 1] to [`start`, `end`]."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)
