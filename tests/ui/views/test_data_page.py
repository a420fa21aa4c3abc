import pandas as pd
import pytest
from playwright.sync_api import expect

import bnapp
from bnapp import Project, example_project
from bnapp.examples.tables import messy_sample
from bnapp.ui.views.data.source import DataPageState
from bnapp.ui.worker import Job
from tests import browser
from tests.ui.app_state import get_session

EDITOR_QUERY = {"data-view": "Adjust a column"}


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def upload_file(app, content, name="t.csv"):
    app.file_uploader[-1].upload(name, content).run()
    assert not app.exception


def get_project(app):
    return get_session(app).project


def click_button(app, label):
    find_widget(app.button, label).click().run()
    assert not app.exception


@pytest.mark.parametrize("query", [{}, EDITOR_QUERY | {"data-column": "age"}])
def test_default_example_code_reproduces_table(open_page, result_views, query):
    app = open_page("data", **query)
    assert app.subheader[0].value.startswith(r"1\,629 rows and 13 variables")
    exec(result_views[-1].code, namespace := {})
    pd.testing.assert_frame_equal(namespace["result"], result_views[-1].table())


@pytest.mark.parametrize("name", ["diabetes", "titanic", "berkeley", "asia"])
def test_all_tabs_render_for_each_project_type(open_page, name):
    for view in ("Columns", "Adjust a column", "Rows", "File"):
        assert not open_page("data", example_project(name), **{"data-view": view}).error


def test_override_changes_one_column_and_undo_restores_network(open_page):
    original_project = example_project("diabetes")
    app = open_page("data", original_project, **EDITOR_QUERY, **{"data-column": "AGE"})
    find_widget(app.text_input, "Cut points").set_value("thirty")
    click_button(app, "Apply")
    assert "not a number" in app.error[0].value and get_project(app) is original_project
    find_widget(app.text_input, "Cut points").set_value("30; 50")
    click_button(app, "Apply")
    updated_project = get_project(app)
    assert updated_project.data.labels == {
        **original_project.data.labels,
        "AGE": ("under 30", "30 to 49", "50 or more"),
    }
    assert updated_project.network is None and not updated_project.example
    click_button(app, "Undo")
    assert get_project(app) is original_project


def test_column_switches_between_numbers_and_labels(open_page):
    app = open_page("data", example_project("nhefs"), **EDITOR_QUERY, **{"data-column": "age"})
    assert "6 columns are kept as numbers" in app.subheader[0].value
    find_widget(app.radio, "Bins").set_value("quantile").run()
    find_widget(app.checkbox, "Use the bins as labels").check()
    click_button(app, "Apply")
    assert "age" not in get_project(app).data.numeric_variables
    find_widget(app.radio, "Bins").set_value("auto").run()
    click_button(app, "Apply")
    assert get_project(app).data.recipe == example_project("nhefs").data.recipe


@pytest.mark.parametrize("is_editing", [False, True])
def test_unedited_labels_keep_names_and_order(open_page, is_editing):
    project = example_project("titanic")
    app = open_page("data", project, **EDITOR_QUERY)
    find_widget(app.toggle, "Rename, merge or reorder the labels").set_value(is_editing).run()
    click_button(app, "Apply")
    assert not app.error and get_project(app).data.labels == project.data.labels


def test_rejected_upload_preserves_project_and_separator_is_overridable(open_page):
    project = example_project("titanic")
    app = open_page("data", project)
    upload_file(app, b"a b\nx y\nx z\nw y\n" + b"\0" * 99)
    assert "not a table" in app.error[0].value and get_project(app) is project
    upload_file(app, b"a b\nx y\nx z\nw y\n")
    app.query_params["data-view"] = "File"
    find_widget(app.run().selectbox, "Separator").select("Space")
    click_button(app, "Read the file again")
    assert get_project(app).data.variables == ("a", "b")


def test_selected_encoding_reads_non_western_upload(open_page):
    app = open_page("data")
    upload_file(app, "Город\nМосква\nПермь\n".encode("cp1251"))
    assert "encoding" in app.error[0].value
    find_widget(app.selectbox, "Text encoding").select("Cyrillic (Windows)")
    click_button(app, "Read the file again")
    assert get_project(app).data.labels == {"Город": ("Москва", "Пермь")}


def test_dismiss_clears_rejected_upload(open_page):
    app = open_page("data")
    upload_file(app, b'{"a": 1}')
    assert "not a table" in app.run().error[0].value
    click_button(app, "Dismiss")
    assert not app.error


def test_dismiss_releases_upload_of_stopped_job(open_page, monkeypatch):
    def create_stopped_job(*args):
        job = Job(*args)
        job.stop()
        return job

    monkeypatch.setattr("bnapp.ui.jobs.Job", create_stopped_job)
    app = open_page("data")
    upload_file(app, messy_sample(), "t.txt")
    assert find_widget(app.button, "Start again")
    click_button(app, "Dismiss")
    assert not {"Start again", "Dismiss"} & {button.label for button in app.button}
    assert get_session(app).get_view_state(DataPageState).pending_file is None
    assert get_session(app).cache.pop(("job", "Reading")) is None


def test_upload_attaches_to_network_without_data(open_page):
    network = bnapp.example_network("sprinkler")
    app = open_page("data", Project("Mine", network))
    upload_file(app, b"rain;Grass_Wet\nTRUE;TRUE\nFALSE;\n")
    assert get_project(app).network is network
    assert get_project(app).data.get_aligned_codes(network).tolist() == [[1, 0], [-1, -1], [1, -1]]
    app.query_params["data-view"] = "File"
    click_button(app.run(), "Read the file again")
    assert get_project(app).network is network


def test_sample_upload_is_edited_and_persists_across_pages(page, server):
    content = messy_sample().replace(b"Country", b"<img src=x>![a](b)*c*")
    browser.load_url(page, f"{server}/data")
    page.locator("input[type=file]").last.set_input_files(
        {"name": "members.csv", "mimeType": "text/csv", "buffer": content}
    )
    expect(page.get_by_text("Member ID and <img src=x>![a](b)*c* are left out")).to_be_visible()
    page.get_by_role("tab", name="Adjust a column").click()
    browser.wait_until_idle(page)
    browser.select_option(page, "Column", "<img")
    browser.select_option(page, "Read it as", "Labels")
    page.get_by_role("button", name="Apply").press("Enter")
    expect(page.get_by_text("600 rows and 8 variables")).to_be_visible()
    assert "img" not in page.url
    page.get_by_role("button", name="Learn a network").click()
    expect(page.locator("h1")).to_contain_text("Learn")
    browser.wait_until_idle(page)
    page.get_by_role("link", name="Data").first.click()
    expect(page.get_by_text("600 rows and 8 variables")).to_be_visible()
