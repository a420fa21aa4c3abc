"""Long-running jobs, with a progress bar and a Stop button."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import streamlit as st

from bnapp.ui.components.widgets import catch_input_errors, to_markdown
from bnapp.ui.session import session
from bnapp.ui.worker import Job

_POLL_SECONDS = 0.15


def run_job[T](
    title: str, signature: Hashable, function: Callable[..., T], /, *args: Any, **kwargs: Any
) -> T | None:
    """Return `function(*args, **kwargs, progress=...)`, or None if the visitor stopped it.

    The result is cached under `title` until `signature` changes. The job runs in a worker process,
    across reruns, so `function` must be importable and its arguments and result must pickle.
    """
    slot = ("job", title)
    job: Job | None = session.cache.get(slot, signature)
    if job is None or job.abandoned:
        discard_job(title)
        session.cache.put(slot, signature, job := Job(function, args, kwargs))
    if not job.stopped and not job.wait(_POLL_SECONDS):
        placeholder = st.empty()
        with placeholder.container(horizontal=True, vertical_alignment="center"):
            progress_bar = st.progress(0.0, to_markdown(title))
            st.button("Stop", key=f"stop {title}", on_click=job.stop)
        while not job.wait(_POLL_SECONDS):
            progress_bar.progress(min(max(job.progress, 0), 1), to_markdown(f"{title}: {job.step}"))
        placeholder.empty()
    if job.stopped:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(to_markdown(t"{title}: stopped."))
            st.button("Start again", f"restart {title}", on_click=discard_job, args=(title,))
        return None
    if job.error is not None:
        # Raising the cached instance would extend its traceback on every click.
        raise copy(job.error)
    return job.result


def discard_job(title: str) -> None:
    """Stop the job under `title`, if any, and release its inputs and result."""
    if job := session.cache.pop(("job", title)):
        job.stop()


def run_inline_or_job[T](
    is_fast: bool,
    title: str,
    signature: Hashable,
    function: Callable[..., T],
    /,
    *args: Any,
    **kwargs: Any,
) -> T | None:
    """Like `run_job`, but call `function` inline if that is faster than a worker's round trip."""
    if is_fast:
        return session.cache.get_or_compute(title, signature, lambda: function(*args, **kwargs))
    return run_job(title, signature, function, *args, **kwargs)


@contextmanager
def defer_job[T](
    is_fast: bool, title: str, signature: Hashable, function: Callable[..., T], /, *args: Any
) -> Iterator[T | None]:
    """Yield `function(*args)` if it is cached or fast.

    Otherwise yield None so that the body renders a partial result, then run the job and rerun.
    """
    container = st.container()
    if (result := session.cache.get(title, signature)) is not None:
        yield result
    elif is_fast:
        yield session.cache.get_or_compute(title, signature, lambda: function(*args))
    else:
        yield None
        with container, catch_input_errors():
            if (result := run_job(title, signature, function, *args)) is not None:
                session.cache.put(title, signature, result)
                st.rerun()
