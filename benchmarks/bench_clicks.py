"""Click latency on each view, each example and uploaded projects, compared with a bare app."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, expect

import bnapp
from benchmarks.clicks import (
    ButtonTarget,
    ClickTarget,
    OptionTarget,
    measure_bare_app_click,
    measure_median_click,
)
from benchmarks.measure import BenchmarkRow
from benchmarks.websocket_clients import start_bare_app
from bnapp.examples.catalog import EXAMPLES
from bnapp.examples.causal import QUESTION_KEY
from tests.browser import (
    launch_chromium,
    load_url,
    open_page,
    open_project_file,
    start_server,
    wait_until_idle,
)
from tests.oracles import get_repository_path

type View = tuple[str, str]
"""A page and its tab."""

_FINDING = OptionTarget("Evidence", (0,))
_TABLE = OptionTarget("Working on", (1, 2, 0))
_TARGET = OptionTarget("Probability of interest")
_ORDER = OptionTarget("Order by", (1, 0))
_OUTCOME = OptionTarget("What happens to", (-2, -1))
_MODEL = ButtonTarget(("Gender and department", "Gender, beta-binomial", "Gender alone"))

VIEWS: dict[View, ClickTarget] = {
    ("Colleges", "Find colleges"): OptionTarget("Field of study"),
    ("Colleges", "Profile a college"): OptionTarget("College"),
    ("Colleges", "Compare"): ButtonTarget(("Field of study",)),
    ("Colleges", "How firm is this?"): OptionTarget("Field of study"),
    ("Data", "Columns"): _TABLE,
    ("Data", "Adjust a column"): OptionTarget("Column"),
    ("Data", "Rows"): _TABLE,
    ("Learn", "Graph"): _TABLE,
    ("Learn", "Arc strength"): OptionTarget("Working on", (2, 0)),
    ("Learn", "Compare"): OptionTarget("Another model", (0, 1)),
    ("Learn", "Groups"): OptionTarget("Group column"),
    ("Network", "Beliefs"): _FINDING,
    ("Network", "Explain"): _FINDING,
    ("Network", "Edit"): OptionTarget("Focus on"),
    ("Network", "Score cases"): OptionTarget("Predict"),
    ("Sensitivity", "What matters"): _TARGET,
    ("Sensitivity", "One parameter"): OptionTarget("Parameter"),
    ("Sensitivity", "Make it so"): _TARGET,
    ("Sensitivity", "What to find out next"): _TARGET,
    ("Sensitivity", "Continuous data"): OptionTarget("Predict"),
    ("Monitors", "Verdicts"): _ORDER,
    ("Monitors", "One variable"): OptionTarget("Variable"),
    ("Monitors", "Global score"): OptionTarget("Rows to check", (2, 0)),
    ("Monitors", "Compare structures"): OptionTarget("Compare with", (4, 0)),
    ("Monitors", "Rows"): _ORDER,
    ("Causal Lab", "See beside do"): _OUTCOME,
    ("Causal Lab", "Can it be known?"): _OUTCOME,
    ("Causal Lab", "How much?"): _OUTCOME,
    ("Causal Lab", "Should I believe it?"): _OUTCOME,
    ("Causal Lab", "Do-calculus"): ButtonTarget(("Rule 1", "Rule 3")),
    ("Regression", "Effects"): _MODEL,
    ("Regression", "Fit to each row"): _MODEL,
    ("Regression", "Compare models"): _MODEL,
    ("Spiders", ""): ButtonTarget(("Compare yearly changes",)),
    ("Factors", "Calculate"): ButtonTarget(("Normalise to add up to 1",)),
    ("Factors", "Variable elimination"): OptionTarget("Ask about", (1, 0)),
}
UPLOADED_PROJECT_VIEWS = [
    ("Data", "Adjust a column"),
    ("Learn", "Groups"),
    ("Network", "Beliefs"),
    ("Network", "Explain"),
    ("Network", "Score cases"),
    ("Sensitivity", "What matters"),
    ("Monitors", "One variable"),
    ("Causal Lab", "See beside do"),
]
UPLOADED_NETWORKS, UPLOADED_ROW_COUNT = ("sachs", "pathfinder"), 5_000
_BASELINE_INTERVAL = 10

type Timing = tuple[str, str, float, str]
"""The view, the input, the seconds and the goal."""


def run_benchmarks() -> Iterator[BenchmarkRow]:
    timings: list[Timing] = []
    baselines = []
    with launch_chromium() as browser, start_server() as base_url, start_bare_app() as bare_url:
        for measure_group in (_measure_views, _measure_examples, _measure_uploaded_projects):
            for timing in measure_group(browser, base_url):
                if len(timings) % _BASELINE_INTERVAL == 0:
                    baselines.append(measure_bare_app_click(browser, bare_url))
                timings.append(timing)
    baseline = statistics.median(baselines)
    for view, case, seconds, goal in timings:
        yield BenchmarkRow(view, "page", case, seconds, "bare app", baseline, goal=goal)


def _measure_views(browser: Browser, base_url: str) -> Iterator[Timing]:
    for view, target in VIEWS.items():
        with _open_view(browser, base_url, view) as page:
            yield _format_view(view), "its example", measure_median_click(page, target), "0.67×"


def _measure_examples(browser: Browser, base_url: str) -> Iterator[Timing]:
    for name in EXAMPLES:
        is_causal = QUESTION_KEY in bnapp.example_project(name).settings
        view = ("Causal Lab", "See beside do") if is_causal else ("Network", "Beliefs")
        with _open_view(browser, base_url, view, f"?example={name}") as page:
            yield _format_view(view), name, measure_median_click(page, VIEWS[view]), "0.67×"


def _measure_uploaded_projects(browser: Browser, base_url: str) -> Iterator[Timing]:
    for name in UPLOADED_NETWORKS:
        network = bnapp.read_network(get_repository_path(name))
        project = bnapp.Project(name, network, bnapp.sample(network, UPLOADED_ROW_COUNT))
        case = f"{name}: {len(network.variables)} variables, {UPLOADED_ROW_COUNT:,} rows"
        with tempfile.TemporaryDirectory() as directory:
            bnapp.write_project(project, path := Path(directory) / "own.bnapp.json", with_data=True)
            for view in UPLOADED_PROJECT_VIEWS:
                with _open_view(browser, base_url, view) as page:
                    open_project_file(page, path)
                    expect(page.get_by_role("combobox", name="Working on")).to_have_value(
                        f"{name} (yours)"
                    )
                    wait_until_idle(page)
                    yield _format_view(view), case, measure_median_click(page, VIEWS[view]), ""


@contextmanager
def _open_view(browser: Browser, base_url: str, view: View, query: str = "") -> Iterator[Page]:
    title, tab = view
    path = "" if title == "Colleges" else title.split()[0].lower()
    with closing(open_page(browser)) as page:
        load_url(page, f"{base_url}/{path}{query}")
        if tab:
            page.get_by_role("tab", name=tab, exact=True).click()
            wait_until_idle(page)
        yield page


def _format_view(view: View) -> str:
    return ": ".join(filter(None, view))
