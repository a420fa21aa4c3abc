from playwright.sync_api import expect

from tests.browser import load_url, wait_until_idle
from tests.ui.reproduction import assert_code_reproduces


def test_each_result_matches_its_code(open_page, result_views):
    app = open_page("spiders")
    app.toggle[0].set_value(True).run()
    assert "0.81" in result_views[0].sentence and "0.71" in result_views[2].sentence
    for view in result_views:
        assert_code_reproduces(view)


def test_browser_drops_most_influential_years(page, server):
    load_url(page, f"{server}/spiders")
    expect(page.locator("h3").first).to_contain_text("correlation of 0.81 over 11 years")
    expect(page.locator("h3").last).to_contain_text("simulated, unrelated series")
    expect(page.get_by_text("not been checked against the CDC")).to_be_visible()
    page.get_by_role("button", name="Try it").first.click()
    wait_until_idle(page)
    expect(page.locator("h3").first).to_contain_text("over 8 years")
