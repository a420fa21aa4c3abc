"""Each test fails if a Streamlit release breaks one of our uses of its internals.

test_keyboard.py and test_every_page.py cover the other DOM selectors, and test_installation.py
covers `run_script`.
"""

import sys

from playwright.sync_api import expect

from tests.browser import load_url, start_server

PROBE_PAGE = """
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from bnapp.ui.components import uploads

st.title("Probe")
uploads.render_uploader("File", "probe", lambda upload: st.text(f"read {len(upload.content)}"))
context = get_script_run_ctx()
st.text(f"retained {len(context.uploaded_file_mgr.file_storage.get(context.session_id, ()))}")
if st.button("Fail"):
    raise RuntimeError("private".upper())
"""
PROBE_APP = """
import sys
import tempfile

import streamlit as st

from bnapp.ui.server import handle_script_error, lifespan

tempfile.SpooledTemporaryFile.rollover = lambda self: sys.exit("an upload was written to disk")
app = st.App("probe_page.py", lifespan=lifespan, on_script_error=handle_script_error)
"""


def start_probe(directory):
    (directory / "probe_page.py").write_text(PROBE_PAGE)
    (directory / "probe_app.py").write_text(PROBE_APP)
    return start_server([sys.executable, "-m", "streamlit", "run", directory / "probe_app.py"])


def test_upload_stays_in_memory_and_is_released(page, tmp_path):
    (tmp_path / "large.csv").write_bytes(b"1\n" * 1_500_000)
    with start_probe(tmp_path) as base_url:
        load_url(page, base_url)
        page.locator("input[type=file]").set_input_files(tmp_path / "large.csv")
        expect(page.get_by_text("read 3000000")).to_be_visible()
        expect(page.get_by_text("retained 0")).to_be_visible()


def test_uncaught_exception_is_logged_without_its_message(page, tmp_path, capfd):
    with start_probe(tmp_path) as base_url:
        load_url(page, base_url)
        page.get_by_role("button", name="Fail").click()
        expect(page.get_by_text("Something went wrong")).to_be_visible()
    log = capfd.readouterr().err
    assert "RuntimeError" in log and "PRIVATE" not in log


def test_style_overrides_match_the_dom(page, server):
    load_url(page, f"{server}/network")
    expect(page.get_by_test_id("stMainBlockContainer")).to_have_css("max-width", "1280px")
    expect(page.get_by_test_id("stCaptionContainer").first).to_have_css("opacity", "0.8")


def test_changing_a_tab_adds_no_history_entry(page, server):
    load_url(page, f"{server}/network")
    entry_count = page.evaluate("history.length")
    page.get_by_role("tab", name="Explain").click()
    page.wait_for_url("**network-view=Explain*")
    assert page.evaluate("history.length") == entry_count
