"""Invariants of every tab of every page."""

import csv
import io
import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.formats.csv_export import frame_to_csv
from bnapp.report.entry import ReportEntry
from tests.browser import load_url, navigate_to, open_project_file, wait_until_idle
from tests.ui.reproduction import assert_code_reproduces, cache_model_fits

TAB_KEYS = {
    "Data": "data-view",
    "Learn": "learn-view",
    "Network": "network-view",
    "Predict": "predict-view",
    "Sensitivity": "sens-view",
    "Monitors": "monitors-view",
    "Causal Lab": "causal-view",
    "Regression": "regression-view",
    "Spiders": None,
    "Factors": "factors-view",
}
NAMES = ["<img src=x>", "![a](b)", "a*b*c", "$x$", '"; drop', "=1+1"]
STATES = [["=1+1", "<b>no</b>"], ["$x$", "a*b*c"], ["![a](b)", ":red[x] www.b.test"]]
FIND_INJECTED_MARKUP = """() =>
    [...document.querySelectorAll("img, a, em, b, annotation, tspan[style*=bold]")]
    .filter(element => element.tagName === "IMG" ? ["x", "b"].includes(element.getAttribute("src"))
        : element.href?.includes?.("b.test") || ["b", "x", "no"].includes(element.textContent))
    .map(element => element.outerHTML)"""


@pytest.fixture(scope="module")
def markup_project():
    """A project whose names and states are HTML, Markdown, SQL and spreadsheet formulas."""
    rng = np.random.default_rng(0)
    columns, bits = {}, rng.random(600) < 0.5
    for name, states in zip(NAMES[:4], STATES * 2, strict=False):
        bits = bits ^ (rng.random(600) < 0.2)
        columns[name] = np.where(bits, *states)
    columns |= {name: bits + rng.normal(size=600) for name in NAMES[4:]}
    data = bnapp.read_data(pd.DataFrame(columns))
    network = bnapp.fit(data, [*pairwise(NAMES), (NAMES[0], NAMES[2])])
    return bnapp.Project(NAMES[0], network, data, NAMES[1], given={NAMES[3]: "=1+1"})


def iter_tabs(open_page, title, project=None):
    page_name = title.split()[0].lower()
    first_app = open_page(page_name, project)
    yield first_app
    for label in [tab.label for tab in first_app.tabs][1:]:
        app = open_page(page_name, project, **{TAB_KEYS[title]: label})
        assert app.session_state[TAB_KEYS[title]] == label
        yield app


@cache_model_fits()
def check_result_views(views):
    assert views
    for view in {view.code: view for view in views}.values():
        assert_code_reproduces(view, requires_frame=False)
        entry = ReportEntry.from_view(view)
        assert ReportEntry.from_json(json.loads(json.dumps(entry.to_json()))) == entry
        assert bool(entry.figure) == (view.figure is not None)
        if view.table:
            rows = csv.reader(io.StringIO(frame_to_csv(view.table()).decode("utf-8-sig")))
            assert not any(cell.startswith("=") for row in rows for cell in row)


@pytest.mark.parametrize("title", TAB_KEYS)
def test_each_tab_opens_on_an_example_and_its_python_matches(open_page, result_views, title):
    for app in iter_tabs(open_page, title):
        assert not app.error
    check_result_views(result_views)


def test_predict_page_shows_its_example_for_a_project_without_data(open_page):
    """This file's worker has already computed the example's shared result."""
    app = open_page("predict", bnapp.example_project("asia"))
    assert "has no data" in app.info[0].value
    assert "On 392 held" in app.subheader[0].value


@pytest.mark.parametrize(
    "title", [title for title in TAB_KEYS if title not in ("Regression", "Spiders")]
)
def test_python_and_downloads_escape_names(
    open_page, result_views, markup_project, title, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    bnapp.write_project(markup_project, "img-src-x.bnapp.json", with_data=True)
    for app in iter_tabs(open_page, title, markup_project):
        assert not app.error
    check_result_views(result_views)


def test_grid_hides_its_unescaped_csv_export(page, server):
    load_url(page, f"{server}/data?data-view=Rows")
    page.get_by_role("radio", name="1,000").click()
    page.get_by_test_id("stDataFrame").hover()
    expect(page.get_by_role("button", name="Search")).to_be_visible()
    export_button = page.locator("[aria-label^='Download as CSV']")
    expect(export_button).to_have_count(1)
    expect(export_button).to_be_hidden()


def test_overflowing_table_shows_scroll_hint(page, server):
    load_url(page, f"{server}/data")
    hint = page.get_by_text("Scroll sideways")
    expect(hint).to_be_hidden()
    page.set_viewport_size({"width": 390, "height": 800})
    expect(hint).to_be_visible()


def test_names_are_escaped_and_no_other_host_is_contacted(page, server, markup_project, tmp_path):
    bnapp.write_project(markup_project, tmp_path / "markup.bnapp.json", with_data=True)
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    load_url(page, f"{server}/network")
    open_project_file(page, tmp_path / "markup.bnapp.json")
    expect(page.locator("h3").first).to_contain_text("$x$ = =1+1")
    for title in TAB_KEYS:
        navigate_to(page, title)
        for tab in page.get_by_role("tab").all():
            tab.click()
            wait_until_idle(page)
            assert page.evaluate(FIND_INJECTED_MARKUP) == [], f"{title}: {tab.inner_text()}"
            assert "img" not in page.url
    assert [url for url in urls if not url.startswith((server, "blob:", "data:"))] == []
    assert not any(url.endswith(("/x", "/b")) for url in urls)
