import re

import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.examples.admissions import berkeley_frame
from tests.browser import (
    download_file,
    load_url,
    open_page,
    open_project_file,
    select_option,
    wait_until_idle,
)
from tests.ui.reproduction import assert_code_reproduces

VIEWS = ["Effects", "Fit to each row", "Compare models"]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "query", [{"regression-admissions-model": "Gender, beta-binomial"}, {"example": "titanic"}]
)
def test_each_tab_matches_its_link_and_code(open_page, result_views, view, query):
    app = open_page("regression", **query, **{"regression-view": view})
    assert not app.error and len(result_views) == 1
    assert ("beta-binomial" in result_views[0].settings["Model"]) == ("example" not in query)
    assert_code_reproduces(result_views[0])


def test_project_without_data_shows_prompt(open_page):
    app = open_page("regression", bnapp.example_project("asia"))
    assert "no data" in app.info[0].value


def click_element(page, role, name):
    page.get_by_role(role, name=name).first.click()
    wait_until_idle(page)


def test_browser_switches_berkeley_models(page, server):
    load_url(page, f"{server}/regression")
    answer = page.locator("h3")
    expect(answer).to_contain_text("46% lower")
    expect(page.get_by_text("overdispersed")).to_be_visible()
    expect(page.get_by_text("the largest R-hat is 1.00")).to_be_visible()
    click_element(page, "radio", "Gender and department")
    expect(answer).to_contain_text("no clear difference")
    expect(page.get_by_text("Department is a mediator")).to_be_visible()
    click_element(page, "radio", "Gender, beta-binomial")
    click_element(page, "tab", "Fit to each row")
    expect(answer).to_contain_text("12 of 12 rows")


def test_browser_saves_and_reopens_uploaded_table(page, server, chromium, tmp_path):
    def upload_file(content):
        click_element(page, "button", "Use your own table")
        file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": content}
        page.locator("input[type=file]").set_input_files(file)
        wait_until_idle(page)

    name = "<b>a*b*c</b> $x$"
    frame = berkeley_frame().rename(columns={"gender": name}).iloc[:, [1, 0, 2, 3]]
    load_url(page, f"{server}/regression")
    upload_file(frame.to_csv(sep=";", index=False).encode())
    answer = page.locator("h3")
    expect(answer).to_contain_text(f"With {name} male rather than female")
    expect(answer).to_contain_text("odds ratio 1.84")
    expect(page.locator(".textpoint").first).to_contain_text(name)
    select_option(page, "Predictors", "department")
    click_element(page, "link", "Spiders")
    click_element(page, "link", "Regression")
    expect(answer).to_contain_text("and the same department, there is no clear difference")
    assert "department" not in page.url
    upload_file(b"only,names\n")
    expect(page.get_by_test_id("stAlertContentError")).to_be_visible()
    expect(answer).to_contain_text("and the same department")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Unsaved work")).to_be_visible()
    click_element(page, "button", "Save")
    project_path = download_file(page, re.compile("^Download$"), tmp_path / "mine.bnapp.json")
    with open_page(chromium) as second_page:
        load_url(second_page, f"{server}/regression")
        open_project_file(second_page, project_path)
        expect(second_page.locator("h3")).to_contain_text("and the same department")


def test_browser_opens_berkeley_from_causal_page(page, server):
    load_url(page, f"{server}/causal?example=karma")
    click_element(page, "button", "Berkeley's models")
    expect(page.locator("h3")).to_contain_text("46% lower")
