import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.report.entry import ReportEntry
from tests.browser import (
    download_file,
    load_url,
    navigate_to,
    open_page,
    open_project_file,
    select_option,
    start_server,
    wait_until_idle,
)


def test_report_from_two_pages_opens_offline(page, server, chromium, tmp_path):
    load_url(page, server)
    sentences = []
    for next_title in ("Network", "Report"):
        sentences.append(page.locator("h3").first.inner_text())
        page.get_by_role("button", name="Add to report").first.click()
        wait_until_idle(page)
        navigate_to(page, next_title)
    expect(page.get_by_text("Unsaved work")).to_be_visible()
    report = download_file(page, "Download report", tmp_path / "report.html")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("combobox", name="Format")).to_be_visible()
    project_path = download_file(page, "Download", tmp_path / "saved.bnapp.json")
    expect(page.get_by_text("Unsaved work")).to_have_count(0)
    bnapp.write_report(bnapp.read_project(project_path), tmp_path / "again.html")

    for path in (report, tmp_path / "again.html"):
        report_page = open_page(chromium)
        report_page.context.set_offline(True)
        report_page.goto(path.as_uri())
        expect(report_page.locator(".answer")).to_contain_text(sentences)
        expect(report_page.locator(".js-plotly-plot")).to_have_count(2)
        expect(report_page.get_by_text("Truewise")).to_be_visible()
        report_page.context.close()


def test_url_contains_example_state_but_no_private_names(page, server, chromium, tmp_path):
    load_url(page, f"{server}/network")
    select_option(page, "Working on", "alarm")
    select_option(page, "Evidence", "CVP = LOW")
    second_page = open_page(chromium)
    load_url(second_page, page.url)
    expect(second_page.locator("h3").first).to_have_text(page.locator("h3").first.inner_text())
    expect(second_page.locator("h3").first).to_contain_text("CVP = LOW")

    network = bnapp.Network(
        {"secret": ["a", "b"], "sign": ["a", "b"]},
        {"sign": ["secret"]},
        {"secret": [0.5, 0.5], "sign": [[0.9, 0.1], [0.2, 0.8]]},
    )
    own_project = bnapp.Project("Mine", network, given={"secret": "a"}, example="alarm")
    bnapp.write_project(own_project, tmp_path / "private.bnapp.json")
    select_option(page, "Focus on", "CVP")
    open_project_file(page, tmp_path / "private.bnapp.json")
    expect(page.locator("h3").first).to_contain_text("secret = a")
    select_option(page, "Focus on", "secret")
    assert "secret" not in page.url and "example" not in page.url
    load_url(second_page, page.url)
    assert "secret" not in second_page.content()
    second_page.context.close()

    urls = []
    page.on("framenavigated", lambda frame: urls.append(frame.url))
    select_option(page, "Working on", "asia")
    select_option(page, "Evidence", "smoke = yes")
    select_option(page, "Focus on", "lung")
    assert "lung" in page.url and not any("secret" in url for url in urls)
    select_option(page, "Working on", "Mine")

    (tmp_path / "bad.bif").write_text("network x { } variable")
    open_project_file(page, tmp_path / "bad.bif")
    expect(page.get_by_test_id("stAlertContentError")).to_be_visible()
    expect(page.locator("h3").first).to_contain_text("secret = a")


@pytest.mark.parametrize("given", ["{", "[1]", '{"nothing":"yes"}', '{"xray":{"yes":"a"}}'])
def test_invalid_link_evidence_falls_back_to_example(open_page, given):
    app = open_page("network", example="asia", given=given)
    assert "damaged" in app.error[0].value and app.subheader


def test_model_setting_selects_default_project(page, tmp_path):
    bnapp.write_network(bnapp.example_network("child"), tmp_path / "Hearts.bif")
    with start_server(BNAPP_MODEL=tmp_path / "Hearts.bif") as base_url:
        load_url(page, base_url)
        expect(page.locator("svg text", has_text="BirthAsphyxia").first).to_be_visible()


def test_report_sanitizes_untrusted_entries(tmp_path):
    figure = {
        "data": [{"type": "bar", "name": "</script><b>"}, {"type": "scattermap"}],
        "layout": {"images": [{"source": "picture.png"}]},
    }
    stored_entry = {"title": "<img src=x>", "sentence": "s", "figure": figure}
    assert "picture" not in json.dumps(ReportEntry.from_json(stored_entry).figure)
    project = bnapp.Project("p", report=(stored_entry,))
    bnapp.write_report(project, tmp_path / "r.html")
    body = (tmp_path / "r.html").read_text().partition("<body>")[2]
    assert "&lt;img src=x&gt;" in body and "<b>" not in body and "scattermap" not in body
    with pytest.raises(bnapp.InputError, match="damaged"):
        bnapp.write_report(replace(project, report=({"title": 3},)), tmp_path / "r.html")
