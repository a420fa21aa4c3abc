"""College queries compared with a click in an empty app, and file loading with pandas."""

import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

import bnapp
from benchmarks.clicks import measure_bare_app_click
from benchmarks.measure import BenchmarkRow, measure_fastest_process, measure_seconds
from benchmarks.websocket_clients import start_bare_app
from tests.browser import launch_chromium
from tests.oracles import SHARED_DATA_DIRECTORY

OFFICIAL_PATH = SHARED_DATA_DIRECTORY / "colleges" / "MERGED2023_24_PP.csv.bz2"


def run_benchmarks() -> Iterator[BenchmarkRow]:
    with start_bare_app() as base_url, launch_chromium() as browser:
        click_seconds = measure_bare_app_click(browser, base_url)

    def measure_query(feature: str, case: str, query: Callable[[], object]) -> BenchmarkRow:
        seconds, peer = measure_seconds(query), "bare app's click"
        return BenchmarkRow(feature, "Python", case, seconds, peer, click_seconds, goal="1×")

    profile = {"discipline": "Arts", "earnings": "$50k to $75k", "debt": "up to $20k"}
    colleges, case = bnapp.read_colleges(), "bundled, 3 traits"
    yield measure_query("Rank every college", case, lambda: colleges.rank(profile).table)
    if not OFFICIAL_PATH.exists():
        note = "skipped: ../shared/data is absent"
        yield BenchmarkRow("The other two tables", "Python", "", measurement=note)
        return
    colleges = bnapp.read_colleges(OFFICIAL_PATH.with_name("college_data.RData"))
    profile = {name: trait.states[0] for name, trait in colleges.traits.items()}
    case = "Thompson, 9 traits"
    yield measure_query("Rank every college", case, lambda: colleges.rank(profile).table)
    yield measure_query("Profile a college", case, lambda: colleges.profiles(166027, top=10).table)
    yield _measure_loading()


def _measure_loading() -> BenchmarkRow:
    with tempfile.TemporaryDirectory() as directory:
        path, megabytes = _write_full_size_file(Path(directory))
        seconds, peak_bytes = _measure_script(path, "import bnapp; bnapp.read_colleges(path)")
        peer_seconds, _ = _measure_script(
            path, "import pandas; pandas.read_csv(path, low_memory=False)"
        )
    feature, case = "Load the official file", f"zip of a {megabytes:.0f} MB CSV"
    peak, goal = f"peak {peak_bytes / 1e6:.0f} MB", "under 1 GB"
    return BenchmarkRow(feature, "Python", case, seconds, "pandas", peer_seconds, peak, goal)


def _measure_script(path: Path, code: str) -> tuple[float, int]:
    return measure_fastest_process([sys.executable, "-c", f"path = {str(path)!r}; {code}"])


def _write_full_size_file(output_directory: Path) -> tuple[Path, float]:
    """Write the 2023-24 file with its empty columns filled, to match the newest file's size."""
    table = pd.read_csv(OFFICIAL_PATH, dtype=str, keep_default_na=False)
    empty_columns = [
        name for name in table.columns if name.endswith("_RT") and (table[name] == "NA").all()
    ]
    table[empty_columns] = "0.123456"
    content = table.to_csv(index=False).encode("utf-8-sig")
    path = output_directory / "Most-Recent-Cohorts-Institution.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("Most-Recent-Cohorts-Institution.csv", content)
    return path, len(content) / 1e6
