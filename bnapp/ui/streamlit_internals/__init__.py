"""Every use of Streamlit's undocumented Python and DOM. Each has a test that detects breakage."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_DIRECTORY = Path(__file__).parent
_CSS = (_DIRECTORY / "overrides.css").read_text("utf-8")
_JAVASCRIPT = (_DIRECTORY / "keyboard.js").read_text("utf-8")

STYLE = f"<style>{_CSS}</style>"
SCRIPT = f"<script>if (!window.bnappReady) {{ window.bnappReady = true;\n{_JAVASCRIPT}}}</script>"
IDLE_CHECK_SCRIPT = (
    'const isScriptIdle = () => !!document.querySelector("[data-test-script-state=notRunning]");'
)


def run_script(path: Path, options: Sequence[str]) -> None:
    """Execute `streamlit run` in this process."""
    from streamlit.web.cli import main

    main(["run", str(path), *options], prog_name="streamlit")


def release_uploaded_file(file_id: str) -> None:
    """Free an uploaded file, which Streamlit retains until the session ends."""
    from streamlit.runtime.scriptrunner import get_script_run_ctx

    if context := get_script_run_ctx():
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)  # type: ignore[attr-defined]


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Run the block to completion, even if a newer rerun stops this script run meanwhile.

    Streamlit otherwise raises its stop exception from any access to `st.session_state`.
    """
    from streamlit.runtime.scriptrunner import get_script_run_ctx

    context = get_script_run_ctx()
    assert context is not None
    overrides = vars(context.script_requests)
    overrides["on_scriptrunner_yield"] = lambda: None
    try:
        yield
    finally:
        del overrides["on_scriptrunner_yield"]


def disable_upload_spooling() -> None:
    """Keep uploads in memory. By default, one of over 1 MB passes through a temporary file."""
    from starlette.formparsers import MultiPartParser

    MultiPartParser.spool_max_size = sys.maxsize


def add_exception_log_filter(log_filter: Callable[[logging.LogRecord], bool]) -> None:
    """Apply `log_filter` to the loggers that report uncaught exceptions."""
    for name in ("streamlit.error_util", "uvicorn.error"):
        logging.getLogger(name).addFilter(log_filter)
