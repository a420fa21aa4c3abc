"""Server start-up, preloading and error handling."""

import gc
import logging
import os
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bnapp.model.errors import InputError
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.ui import streamlit_internals, worker

SHELL_SCRIPT = Path(__file__).with_name("shell.py")


warm_up_lock = threading.Lock()
"""Held while the first page's libraries load. Two threads must not import pandas at once."""


def run_server(options: Sequence[str] = ()) -> None:
    """Run the app until it is interrupted. `options` are those of `streamlit run`."""
    # Streamlit reads `.streamlit/config.toml` next to the script, in any working directory.
    streamlit_internals.run_script(SITE_DIRECTORY / "app.py", options)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    streamlit_internals.disable_upload_spooling()
    # Visitors' threads already use every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    streamlit_internals.add_exception_log_filter(_redact_exception)
    warm_up_lock.acquire()
    threading.Thread(target=_preload_first_page, daemon=True).start()
    yield
    worker.shut_down_workers()


def handle_script_error(error: Exception) -> bool:
    import streamlit as st

    from bnapp.ui.components import widgets

    if isinstance(error, InputError):
        widgets.render_error(error)
    elif isinstance(error, MemoryError):
        st.error("The server ran out of memory for this. Your work is kept: try something smaller.")
    else:
        st.error(
            "Something went wrong on our side. Your work is kept: undo the last step, or save."
        )
    return True


def _preload_first_page() -> None:
    """Load the first page's table while the browser is still loading the page."""
    try:
        gc.disable()
        from bnapp.college.store import stored_colleges

        with suppress(InputError):  # The page shows it.
            stored_colleges().network  # noqa: B018
        import bnapp.charts.colleges  # noqa: F401
    finally:
        # Libraries live as long as the server, so exclude them from garbage collection.
        gc.freeze()
        gc.enable()
        warm_up_lock.release()


def _redact_exception(record: logging.LogRecord) -> bool:
    """Remove the exception's message, which may quote a visitor's data."""
    if record.exc_info and (error := record.exc_info[1]):
        record.msg = f"{record.getMessage()}\n{worker.format_traceback(error)}"
        record.args, record.exc_info = (), None
    return True
