import re

from playwright.sync_api import expect

from tests.browser import load_url, select_option, start_server, wait_until_idle


def test_chart_updates_in_place_and_follows_theme_and_width(page, server):
    load_url(page, server)
    chart = page.locator(".js-plotly-plot")
    expect(chart).to_contain_text("Colorado School of Mines")
    element = chart.element_handle()
    select_option(page, "Field of study", "Arts")
    expect(chart).not_to_contain_text("Colorado School of Mines")
    expect(chart).to_have_attribute("aria-label", page.locator("h3").inner_text())
    assert element.evaluate("chart => chart.isConnected")

    tick = chart.locator(".xtick text").first
    expect(tick).to_have_css("fill", re.compile(r"rgb\(\d\d?,"))
    page.emulate_media(color_scheme="dark")
    expect(tick).to_have_css("fill", re.compile(r"rgb\(2\d\d,"))

    page.set_viewport_size({"width": 390, "height": 800})
    expect(chart.locator(".main-svg").first).to_have_attribute("width", re.compile(r"^3\d\d$"))

    for tab in ("Compare", "Find colleges"):
        page.get_by_role("tab", name=tab).click()
        wait_until_idle(page)
    expect(chart.locator(".barlayer .point")).to_have_count(10)


def test_charts_load_under_base_url_path(page):
    with start_server(STREAMLIT_SERVER_BASE_URL_PATH="models") as base_url:
        load_url(page, f"{base_url}/spiders")
        expect(page.locator(".js-plotly-plot")).to_have_count(2)
