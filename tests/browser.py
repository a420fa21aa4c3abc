"""A real server and a real Chromium, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
APP_COMMAND = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py")]
# The headless shell has no browser interface to render, so it needs less CPU time.
_EXECUTABLES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _EXECUTABLES)), None)
TIMEOUT_MS = 60_000
expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def start_server(command=APP_COMMAND, cwd=ROOT, **environment):
    """Start a server on a free loopback port. Yield its URL; `.process` is the server."""
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        port = probe_socket.getsockname()[1]
    settings = {"STREAMLIT_SERVER_PORT": str(port), "STREAMLIT_SERVER_HEADLESS": "true"}
    settings["STREAMLIT_LOGGER_LEVEL"] = "warning"
    settings |= {name: str(value) for name, value in environment.items()}
    process = subprocess.Popen(
        command, cwd=cwd, env=os.environ | settings, stdout=subprocess.DEVNULL
    )
    base_path = settings.get("STREAMLIT_SERVER_BASE_URL_PATH", "")
    base_url = ServerUrl(f"http://127.0.0.1:{port}/{base_path}".rstrip("/"))
    base_url.process = process
    try:
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not _is_healthy(base_url):
            assert process.poll() is None and time.monotonic() < deadline, (
                "the server did not start"
            )
            time.sleep(0.02)
        yield base_url
    finally:
        process.terminate()
        process.wait()


class ServerUrl(str):
    process: subprocess.Popen


def _is_healthy(base_url):
    try:
        return urllib.request.urlopen(f"{base_url}/_stcore/health", timeout=5).status == 200
    except OSError:
        return False


@contextmanager
def launch_chromium():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        browser.close()


def open_page(browser, width=1440, height=1000, dark=False):
    page = browser.new_page(
        viewport={"width": width, "height": height}, color_scheme="dark" if dark else "light"
    )
    page.set_default_timeout(TIMEOUT_MS)
    return page


def wait_until_idle(page):
    """Wait until the script has finished, and check that it did not fail."""
    page.wait_for_selector("h1")
    for _ in range(2):
        page.wait_for_timeout(250)
        page.wait_for_selector("[data-testid=stApp][data-test-script-state=notRunning]")
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    assert page.get_by_test_id("stException").count() == 0
    assert page.get_by_text("Something went wrong").count() == 0


def load_url(page, base_url):
    page.goto(base_url)
    wait_until_idle(page)


def select_option(page, label, option):
    """Select an option in a select box or a multiselect, by typing."""
    combobox = page.get_by_role("combobox", name=label).first
    combobox.click()
    combobox.fill(option)
    page.get_by_role("option", name=option).first.click()
    wait_until_idle(page)
    # In a closed select box, Escape would clear the choice.
    if page.get_by_role("listbox").count():
        page.keyboard.press("Escape")


def navigate_to(page, title):
    page.get_by_role("link", name=title).first.click()
    expect(page.locator("h1")).to_contain_text(title)
    wait_until_idle(page)


def download_file(page, button, path):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).last.click()
    download.value.save_as(path)
    return path


def open_project_file(page, path):
    page.get_by_test_id("stPopoverButton").filter(has_text="Open").click()
    page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(path)
