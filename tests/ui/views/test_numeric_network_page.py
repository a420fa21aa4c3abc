"""The Network and Factors pages on networks with numeric variables."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.ui import links
from tests.browser import load_url, open_project_file, wait_until_idle
from tests.numeric_projects import build_numeric_project, build_targeted_project
from tests.ui.components.test_canvas import locate_node
from tests.ui.reproduction import assert_code_reproduces
from tests.ui.views.test_network_page import VIEWS, find_widget, get_project

EDIT_QUERY = {"network-view": "Edit"}


@pytest.fixture
def project():
    """Without data, so that no credible interval starts a job."""
    return replace(build_numeric_project(), data=None)


def get_text(elements):
    return " ".join(element.value for element in elements).replace("\\", "").replace("\u2060", "")


@pytest.mark.parametrize(("page", "query"), [VIEWS[0], *VIEWS[-2:]])
def test_code_reproduces_results_with_numbers(
    open_page, result_views, project, page, query, tmp_path, monkeypatch
):
    range_label = project.network.scales["noise 0"].ranges[0].label
    project = replace(project, given={"cost": 1400.5}, do={"noise 0": range_label, "noise 1": 2.0})
    monkeypatch.chdir(tmp_path)
    bnapp.write_project(project, "numeric.bnapp.json")
    app = open_page(page, project, **query)
    assert not app.error
    assert_code_reproduces(result_views[0])
    assert "probability of the evidence" not in result_views[0].sentence


def test_typed_number_becomes_evidence_and_bad_text_is_retained(open_page, project):
    app = open_page("network", replace(project, given={"drug": "yes"}))
    find_widget(app.text_input, "Observed value").input("6o").run()
    assert "finite number" in get_text(app.error)
    assert find_widget(app.text_input, "Observed value").value == "6o"
    assert get_project(app).given == {"drug": "yes"}
    find_widget(app.text_input, "Observed value").input("160").run()
    assert get_project(app).given == {"drug": "yes", "age": 160}
    assert "extrapolated to age = 160" in get_text(app.caption)


def test_scoring_and_sensitivity_default_to_conventional_target(open_page):
    frame = bnapp.sample(bnapp.example_network("sprinkler"), 50).to_frame().iloc[:, :3]
    data = bnapp.read_data(frame.set_axis(["default", "student", "loan"], axis=1))
    network = bnapp.fit(data, [("default", "student"), ("student", "loan")])
    project = bnapp.Project("loans", network)
    app = open_page("network", project, **{"network-view": "Score cases"})
    assert find_widget(app.selectbox, "Predict").value == "default"
    app = open_page("sensitivity", project)
    assert find_widget(app.selectbox, "Probability of interest").value.startswith("default =")


def test_typed_number_is_intervention_in_do_mode(open_page, project):
    app = open_page("network", project)
    app.button_group("network-click").set_value("Set (do)").run()
    find_widget(app.text_input, "Value to set (do)").input("60").run()
    assert (get_project(app).given, get_project(app).do) == ({}, {"age": 60})


def test_evidence_box_takes_ranges_numbers_and_interventions(open_page, project):
    app, label = open_page("network", project), project.network.scales["age"].ranges[-1].label
    assert len(find_widget(app.multiselect, "Evidence").options) == 4 * 3 + 2 * 2
    for text, given, do in (
        (f"age: {label}", {"age": label}, {}),
        ("age=61.5", {"age": 61.5}, {}),
        ("set cost = 1,200", {"age": 61.5}, {"cost": 1_200}),
        ("agee=3", {"age": 61.5}, {"cost": 1_200}),
    ):
        find_widget(app.multiselect, "Evidence").select(text).run()
        assert (get_project(app).given, get_project(app).do) == (given, do)
    assert "agee" in get_text(app.error)
    assert find_widget(app.multiselect, "Evidence").value == ["age = 61.5", "set cost = 1200"]


def test_headline_of_numeric_focus_has_mean_and_range(open_page, project):
    app = open_page("network", replace(project, given={"age": 60.0}))
    find_widget(app.selectbox, "Focus on").select("cost").run()
    summary = bnapp.posteriors(project.network, {"age": 60}).summarise("cost")
    expected = (
        f"to {summary.mean:,.0f}, with a 90% range of {summary.low:,.0f} to {summary.high:,.0f}."
    )
    assert get_text(app.subheader).endswith(expected)


def test_link_restores_number(open_page, project, monkeypatch):
    monkeypatch.setattr(links, "example_project", lambda name: replace(project, example=name))
    app = open_page("network", example="asia", given='{"age":"61.5"}', do='{"cost":900}')
    assert (get_project(app).given, get_project(app).do) == ({"age": 61.5}, {"cost": 900})


def test_regression_shows_curve_instead_of_table(open_page, project):
    app = open_page("network", project, **EDIT_QUERY)
    find_widget(app.selectbox, "Focus on").select("cost").run()
    assert "cost is a regression on age." in get_text(app.markdown)
    assert not app.error and not app.dataframe


@pytest.mark.parametrize(
    ("page", "query", "expected"),
    [
        (*VIEWS[0], "Approximate"),
        ("network", EDIT_QUERY, "y is a logistic regression"),
        (*VIEWS[-2], "No table is listed for y"),
        (*VIEWS[-1], "unobserved parents"),
    ],
)
def test_target_without_table_is_explained(open_page, page, query, expected):
    app = open_page(page, replace(build_targeted_project(), given={"x0": 1.0}), **query)
    for widget in app.selectbox:
        if widget.label in ("Focus on", "Ask about"):
            widget.select("y").run()
    assert expected in get_text([*app.markdown, *app.caption, *app.error])


def test_target_without_table_can_be_observed(open_page):
    app = open_page("network", build_targeted_project())
    find_widget(app.multiselect, "Evidence").select("y = yes").run()
    assert not app.error and get_project(app).given == {"y": "yes"}


def test_canvas_sets_numbers_by_pointer_and_keyboard(page, server, project, tmp_path):
    bnapp.write_project(project, path := tmp_path / "numeric.bnapp.json")
    load_url(page, f"{server}/network")
    open_project_file(page, path)
    histogram = locate_node(page, "age").locator(".histogram")
    expect(histogram).to_contain_text("mean")
    page.keyboard.press("Escape")
    wait_until_idle(page)
    low, high = map(float, histogram.locator(".tick").all_text_contents())
    histogram.locator(".plot-area").click()
    expect(summary := histogram.locator(".summary")).to_contain_text("=")
    assert float(summary.text_content()[2:]) == pytest.approx((low + high) / 2, abs=1)
    for text, expected in (("61.25", "= 61.25"), ("", "mean")):
        histogram.press("Enter")
        page.get_by_role("textbox", name="The value of age").fill(text)
        page.keyboard.press("Enter")
        expect(histogram).to_contain_text(expected)
        expect(histogram).to_be_focused()
