import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser import load_url, open_page, select_option, start_server, wait_until_idle
from tests.college.helpers import make_institution_table, serve_directory
from tests.oracles import get_shared_path
from tests.ui.reproduction import assert_code_reproduces

VIEWS = [
    {"view": "Find colleges"},
    {"view": "Find colleges", "field": "Major: History", "earnings": "$50k to $75k"},
    {"view": "Find colleges", "state": "NY", "control": "Public", "top": "25"},
    {"view": "Profile a college"},
    {"view": "Profile a college", "without": "Arts"},
    {"view": "Profile a college", "show": "Against the nation"},
    {"view": "Profile a college", "show": "Colleges like it"},
    {"view": "Compare"},
    {"view": "How firm is this?"},
    {"view": "How firm is this?", "field": "Arts", "in-arts": "Architecture", "spread": "60"},
]


@pytest.mark.parametrize("table", [None, "college_data.RData", "MERGED2023_24_PP.csv.bz2"])
def test_each_view_has_answer_and_reproducible_code(open_page, result_views, monkeypatch, table):
    if table:
        monkeypatch.setenv("BNAPP_COLLEGES", str(get_shared_path(f"colleges/{table}")))
    for view in VIEWS:
        app = open_page("colleges", **view)
        assert not app.error and app.subheader and result_views[-1].figure is not None
        assert_code_reproduces(result_views[-1])
    assert len(result_views) == len(VIEWS)
    assert (
        "traits of the students" in open_page("colleges", view="About the data").subheader[0].value
    )


@pytest.mark.parametrize(
    ("query", "column"),
    [
        ({"view": "Find colleges", "state": "NY", "debt": "up to $20k"}, "gbf"),
        ({"view": "Profile a college", "show": "Colleges like it"}, "overlap"),
    ],
)
def test_plotted_values_equal_those_of_the_code(open_page, result_views, query, column):
    open_page("colleges", **query)
    exec(result_views[-1].code, scope := {})
    *bars, labels = result_views[-1].figure.to_dict()["data"]
    plotted_values = [
        x for _, x in sorted(p for bar in bars for p in zip(bar["y"], bar["x"], strict=True))
    ]
    expected = scope["result"].head(10)
    assert plotted_values == pytest.approx(
        np.log10(expected.gbf) if column == "gbf" else expected[column]
    )
    assert all(name in label for name, label in zip(expected.name, labels["text"], strict=True))


def test_page_matches_thompson_result(open_page, result_views, monkeypatch):
    monkeypatch.setenv("BNAPP_COLLEGES", str(get_shared_path("colleges/college_data.RData")))
    open_page("colleges", field="Social sciences", ethnicity="Asian")
    assert result_views[-1].sentence == (
        "Students like this are 59 times as common at Harvard University as elsewhere."
    )


def test_empty_queries_show_explanation(open_page, result_views):
    assert "Pick a field" in open_page("colleges", field="Any").info[0].value
    open_page("colleges", **{"fewest-graduates": "900000"})
    assert result_views[-1].sentence.startswith("No college passes the filters")
    assert "not here yet" in open_page("colleges", table="official").warning[0].value


def test_url_restores_view_in_new_session(page, server, chromium):
    load_url(page, server)
    expect(page.locator(".js-plotly-plot .barlayer .point")).to_have_count(10)
    select_option(page, "Field of study", "Major: Music")
    page.get_by_role("button", name="Filter colleges").click()
    select_option(page, "States", "OH")
    expect(page.locator("h3").first).to_contain_text("Oberlin College")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download table").click()
    assert set(pd.read_csv(download.value.path()).state) == {"OH"}

    mobile_page = open_page(chromium, width=390, dark=True)
    load_url(mobile_page, page.url)
    expect(mobile_page.locator("h3").first).to_have_text(page.locator("h3").first.inner_text())
    assert mobile_page.evaluate("document.documentElement.scrollWidth") == 390
    mobile_page.context.close()


def test_download_button_adds_official_table_and_failure_shows_uploader(page, tmp_path):
    file_name = "MERGED2019_20_PP.csv.zip"
    make_institution_table().head(3).to_csv(tmp_path / "upload.csv", index=False)
    with (
        serve_directory(tmp_path) as (base_url, requested_paths),
        start_server(
            BNAPP_CACHE=tmp_path / "cache", BNAPP_OFFICIAL_URL=f"{base_url}/{file_name}"
        ) as app_url,
    ):
        load_url(page, app_url)
        page.get_by_role("button", name="Add SAT").click()
        expect(page.get_by_text("answered 404")).to_be_visible()
        page.locator("input[type=file]").set_input_files(tmp_path / "upload.csv")
        expect(page.locator("h3").first).to_contain_text("North College")

        make_institution_table().to_csv(tmp_path / file_name, index=False)
        load_url(page, app_url)
        page.get_by_role("button", name="Add SAT").click()
        expect(page.get_by_role("combobox", name="SAT score")).to_be_visible()
        wait_until_idle(page)
        load_url(page, app_url)
        expect(page.get_by_text("institution file, 2019-20")).to_be_visible()
        assert len(requested_paths) == 2
