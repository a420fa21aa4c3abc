"""Long latencies in Chromium: a cold start, and uploading a file and learning a network."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from playwright.sync_api import Browser, Page

import bnapp
from benchmarks.measure import BenchmarkRow
from benchmarks.websocket_clients import start_bare_app
from tests.browser import launch_chromium, load_url, open_page, start_server

type AppStarter = Callable[[], AbstractContextManager[str]]


def run_benchmarks() -> Iterator[BenchmarkRow]:
    with launch_chromium() as browser:
        apps = start_server, start_bare_app
        runs = [[_measure_first_chart(browser, start_app) for start_app in apps] for _ in range(5)]
        seconds, bare_seconds = map(statistics.median, zip(*runs, strict=True))
        timings = seconds, "bare app", bare_seconds
        yield BenchmarkRow("First chart", "page", "cold start", *timings, goal="0.77×")
        with start_server() as base_url:
            for row_count in (10_000, 100_000):
                seconds = _measure_upload_and_learn(browser, base_url, row_count)
                case = f"{row_count:,} insurance rows"
                yield BenchmarkRow("Upload, learn, draw", "page", case, seconds)


def _measure_first_chart(browser: Browser, start_app: AppStarter) -> float:
    page = open_page(browser)
    start_time = time.perf_counter()
    with start_app() as base_url:
        page.goto(base_url, wait_until="commit")
        page.wait_for_function("document.querySelector('.js-plotly-plot .point')")
        elapsed = time.perf_counter() - start_time
    page.context.close()
    return elapsed


def _measure_upload_and_learn(browser: Browser, base_url: str, row_count: int) -> float:
    page = open_page(browser)
    with tempfile.TemporaryDirectory() as directory:
        frame = bnapp.sample(bnapp.example_network("insurance"), row_count).to_frame()
        frame.to_csv(path := Path(directory) / "cars.csv", index=False)
        load_url(page, f"{base_url}/data")
        start_time = time.perf_counter()
        upload_and_learn(page, path, row_count)
        elapsed = time.perf_counter() - start_time
    page.context.close()
    return elapsed


def upload_and_learn(page: Page, path: Path, row_count: int) -> None:
    """Upload `path` on the Data page, and wait until the learned network is rendered."""
    heading = "document.querySelector('h3')?.textContent"
    page.locator("input[type=file]").last.set_input_files(path)
    page.wait_for_function(f"{heading}.includes('{row_count:,} rows')", polling=50)
    page.get_by_role("button", name="Learn a network").click()
    page.wait_for_function(f"{heading}.includes('The network has')", polling=50, timeout=900_000)
