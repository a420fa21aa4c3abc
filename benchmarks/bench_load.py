"""25 visitors on loopback, each clicking every five seconds, while one of them learns a model."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page

import bnapp
from benchmarks.bench_pages import upload_and_learn
from benchmarks.measure import BenchmarkRow
from benchmarks.websocket_clients import WebSocketClient
from tests.browser import launch_chromium, load_url, open_page, start_server

VISITOR_COUNT, CLICK_INTERVAL_SECONDS, DURATION_SECONDS, ROW_COUNT = 25, 5, 180, 200_000
SCENARIOS = (
    ("", "Field of study", 8),
    ("network", "Focus on", 8),
    ("sensitivity", "Probability of interest", 8),
    ("monitors?monitors-view=One+variable", "Variable", 8),
    ("causal", "What happens to", 2),
    ("data", "Working on", 3),
)
"""The page, the select box and the option count of each kind of visitor."""


def run_benchmarks() -> Iterator[BenchmarkRow]:
    with (
        start_server() as base_url,
        tempfile.TemporaryDirectory() as directory,
        launch_chromium() as browser,
    ):
        path = Path(directory) / "patients.csv"
        frame = bnapp.sample(bnapp.example_network("alarm"), ROW_COUNT).to_frame()
        frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05).to_csv(path, index=False)
        scenarios = islice(cycle(SCENARIOS), VISITOR_COUNT - 1)
        clients = [WebSocketClient(base_url, *scenario) for scenario in scenarios]
        for client in clients[: len(SCENARIOS)] * 8:
            client.measure_click()
        idle_latencies = []
        for client in clients * 5:
            time.sleep(0.1)
            idle_latencies.append(client.measure_click())

        page, deadline = open_page(browser), time.monotonic() + DURATION_SECONDS
        with ThreadPoolExecutor(VISITOR_COUNT) as pool:
            click_futures = [
                pool.submit(_measure_clicks, client, seed, deadline)
                for seed, client in enumerate(clients)
            ]
            memory = pool.submit(_sample_memory, psutil.Process(base_url.process.pid), deadline)
            load_url(page, f"{base_url}/data")
            model_count = _learn_models(page, path, deadline)
        latencies = [latency for future in click_futures for latency in future.result()]
        for client in clients:
            client.close()

    case = f"{VISITOR_COUNT} visitors, {len(latencies)} clicks, {model_count} models learned"
    errors = f"{sum(client.error_count for client in clients)} errors"
    loaded_latencies, lone_latencies = (
        statistics.quantiles(times, n=20)[-1] for times in (latencies, idle_latencies)
    )
    peer = "lone visitor"
    yield BenchmarkRow(
        "95th-percentile click",
        "server",
        case,
        loaded_latencies,
        peer,
        lone_latencies,
        errors,
        "0.33×",
    )
    loaded_latencies, lone_latencies = map(statistics.median, (latencies, idle_latencies))
    yield BenchmarkRow("Median click", "server", case, loaded_latencies, peer, lone_latencies)
    peaks = ", ".join(f"{max(samples) / 1e9:.2f}" for samples in np.array_split(memory.result(), 3))
    text, goal = f"peak in each minute {peaks} GB", "under 2 GB"
    yield BenchmarkRow("Memory, workers included", "server", case, measurement=text, goal=goal)


def _learn_models(page: Page, path: Path, deadline: float) -> int:
    """Upload `path` and learn from it repeatedly until `deadline`. Return the model count."""
    model_count = 0
    while time.monotonic() < deadline:
        upload_and_learn(page, path, ROW_COUNT)
        model_count += 1
        page.get_by_role("button", name="Undo").click()
        page.get_by_role("link", name="Data").first.click()
        page.get_by_role("combobox", name="Working on").fill("Titanic")
        page.get_by_role("option", name="Titanic").click()
        page.wait_for_timeout(1000)
    return model_count


def _measure_clicks(client: WebSocketClient, seed: int, deadline: float) -> list[float]:
    """Click until `deadline`. The intervals have jitter, so that clicks overlap at random."""
    rng, latencies = np.random.default_rng(seed), []
    time.sleep(rng.uniform(0, CLICK_INTERVAL_SECONDS))
    while time.monotonic() < deadline:
        latencies.append(client.measure_click())
        interval = rng.uniform(CLICK_INTERVAL_SECONDS - 1, CLICK_INTERVAL_SECONDS + 1)
        time.sleep(max(0, interval - latencies[-1]))
    return latencies


def _sample_memory(server: psutil.Process, deadline: float) -> list[int]:
    """Return samples of the resident bytes of `server` and its descendants until `deadline`."""
    samples = []
    while time.monotonic() < deadline:
        processes = [server, *server.children(recursive=True)]
        try:
            samples.append(sum(process.memory_info().rss for process in processes))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.25)
    return samples
