"""The Sensitivity page, without a browser and in Chromium."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.charts.graph import GraphDrawing, plot_graph
from tests import browser

DISCRETE_TABS = ["What matters", "One parameter", "Make it so", "What to find out next"]
ALL_TABS = [*DISCRETE_TABS, "Continuous data"]
DEFAULT_SENTENCE = (
    "Given PRES = high, the chance of DIAB = pos is 0.381. That hangs most on the chance of GLUC"
)
MARKUP_NAMES = ["<img src=x>", "![a](b)", "a*b*c __ $x$"]


def open_view(open_page, tab, project=None, **query):
    return open_page("sensitivity", project, **{"sens-view": tab}, **query)


def simulate_measurements():
    """Simulate three numeric columns whose names must be escaped."""
    a, b, c = np.random.default_rng(0).normal(size=(3, 400))
    return pd.DataFrame(dict(zip(MARKUP_NAMES, (a, a + b, a + b + c), strict=True))).round(3)


@pytest.mark.parametrize(
    "tab, query, expected_text",
    [
        ("What matters", {}, DEFAULT_SENTENCE),
        ("What matters", {"sens-rank": "Range of the answer"}, "from 0.165 to 0.569"),
        ("One parameter", {"sens-second": "P(MASS = high | TRIC = low)"}, "from 0.165 to 0.569"),
        ("One parameter", {"sens-scheme": "All three"}, "GLUC = high, now 0.513, goes from"),
        ("One parameter", {"sens-parameter-8-1": "Any other, by name…"}, "does not depend on"),
        ("Make it so", {}, "12 parameters can each bring"),
        ("Make it so", {"sens-goal-8-1": "0.95"}, "The nearest is 0.622"),
        ("Make it so", {"sens-scope": "One whole table"}, "in the table of"),
        ("What to find out next", {}, "Find out GLUC next"),
        ("Continuous data", {}, "the covariance of INS and GLUC from 2,126"),
        ("Continuous data", {"gauss-kind": "coefficient"}, "the coefficient of"),
        (
            "Continuous data",
            {"gauss-kind": "variance", "gauss-arcs": "Those of the network"},
            "INS",
        ),
        ("Continuous data", {"gauss-kind": "mean"}, "the mean of INS from 156.1"),
    ],
)
def test_view_shows_answer_and_code_reproduces_table(
    open_page, result_views, tab, query, expected_text
):
    assert not open_view(open_page, tab, **query).error
    assert expected_text in result_views[0].sentence
    for result_view in result_views:
        namespace = {}
        exec(result_view.code, namespace)
        pd.testing.assert_frame_equal(namespace["result"], result_view.table())


@pytest.mark.parametrize("example", ["colleges", "asia", "hepar2"])
@pytest.mark.parametrize("tab", DISCRETE_TABS)
def test_view_renders_other_examples(open_page, result_views, example, tab):
    app = open_view(open_page, tab, bnapp.example_project(example))
    assert result_views[0].figure is not None and not app.error
    assert max(len(select_box.options) for select_box in app.selectbox) < 2_500


@pytest.mark.parametrize("tab", ALL_TABS)
def test_view_handles_markup_names_and_degenerate_projects(open_page, result_views, tab):
    data = bnapp.read_data(simulate_measurements())
    app = open_view(open_page, tab, bnapp.Project("Mine", bnapp.learn(data), data))
    assert result_views and not app.error
    figures = [view.figure for view in result_views]
    figures = [plot_graph(item) if isinstance(item, GraphDrawing) else item for item in figures]
    assert all("<img" not in str(figure.to_dict()) for figure in figures)
    assert "needs" in open_view(open_page, tab, bnapp.Project("Empty")).info[0].value
    single_state_network = bnapp.Network({"a": ["only"]}, {}, {"a": [1]})
    assert not open_view(open_page, tab, bnapp.Project("Lone", single_state_network)).error


@pytest.mark.parametrize("tab", DISCRETE_TABS)
def test_query_includes_interventions(open_page, result_views, tab):
    asia, given, do = bnapp.example_project("asia"), {"dysp": "yes"}, {"bronc": "no"}
    app = open_view(open_page, tab, replace(asia, given=given, do=do))
    assert app.multiselect[0].value == ["dysp = yes", "set bronc = no"]
    assert "do(bronc = no)" in result_views[0].settings["Probability of interest"]
    if tab != "What to find out next":
        probability = bnapp.posteriors(asia.network, given, do)["lung"]["yes"]
        subject = "After setting bronc = no, given dysp = yes, the chance of lung = yes"
        assert result_views[0].sentence.startswith(f"{subject} is {probability:.3g}.")
    namespace = {"bnapp": bnapp}
    exec(result_views[0].code, namespace)
    pd.testing.assert_frame_equal(namespace["result"], result_views[0].table())


@pytest.fixture(scope="module")
def numeric_project():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 500).round(1)
    ill = rng.random(500) < 1 / (1 + np.exp(5 - age / 10))
    frame = pd.DataFrame({"age": age, "weight": rng.normal(40 + age / 2, 8).round(1), "ill": ill})
    data = bnapp.read_data(frame.assign(test=ill ^ (rng.random(500) < 0.1)))
    network = bnapp.fit(data, [("age", "weight"), ("age", "ill"), ("ill", "test")])
    return bnapp.Project("Mine", network, data, given={"weight": 71.5})


@pytest.mark.parametrize(
    "tab, query, expected_text",
    [
        ("What matters", {}, "That hangs most on the"),
        ("One parameter", {"sens-second": "effect of age on weight"}, "That goes from"),
        ("Make it so", {}, "The smallest change takes the"),
        ("What to find out next", {}, "Find out ill next"),
    ],
)
def test_view_of_numeric_network_equals_posteriors(
    open_page, result_views, numeric_project, monkeypatch, tab, query, expected_text
):
    network, given = numeric_project.network, numeric_project.given
    label = network.scales["age"].ranges[-1].label
    app = open_view(open_page, tab, numeric_project)
    for key, option in ({"sens-target": f"age = {label}"} | query).items():
        result_views.clear()
        app.selectbox(key=key).select(option).run()
    assert not app.error and expected_text in result_views[0].sentence
    if tab != "What to find out next":
        probability = bnapp.posteriors(network, given)["age"][label]
        assert (
            f"weight = 71.5, the chance of age = {label} is {probability:.3g}."
            in result_views[0].sentence
        )
    monkeypatch.setattr(bnapp, "read_project", lambda path: numeric_project)
    for result_view in result_views:
        namespace = {}
        exec(result_view.code, namespace)
        pd.testing.assert_frame_equal(namespace["result"], result_view.table())


def test_separate_gaussian_model_can_be_adopted(open_page, result_views, numeric_project):
    app = open_view(open_page, "Continuous data", numeric_project)
    notice = "separate linear model of the numeric columns, without ill and test"
    assert any(notice in item.value.replace("\\", "") for item in app.markdown)
    sentence = result_views[0].sentence
    next(button for button in app.button if button.label == "Use it on every page").click().run()
    assert any("own network" in item.value for item in app.caption) and not app.error
    assert result_views[-1].sentence == sentence


def test_fully_observed_network_shows_notice(open_page):
    asia = bnapp.example_project("asia")
    project = replace(asia, given=dict.fromkeys(asia.network.variables, "no"))
    assert "Every variable is known" in open_view(open_page, "What matters", project).info[0].value


def select_tab(page, tab):
    page.get_by_role("tab", name=tab).click()
    browser.wait_until_idle(page)


def test_browser_applies_and_undoes_change(page, server):
    browser.load_url(page, f"{server}/sensitivity")
    expect(page.get_by_text(DEFAULT_SENTENCE)).to_be_visible()
    select_tab(page, "Make it so")
    expect(page.get_by_text("12 parameters can each bring")).to_be_visible()
    browser.select_option(page, "Probability of interest", "MASS = high")
    page.get_by_role("spinbutton", name="Goal").fill("0.7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="to 0.7.")).to_be_visible()
    browser.wait_until_idle(page)
    assert "sens-goal-5-1=0.7" in page.url
    page.get_by_role("button", name="Apply").press("Enter")
    expect(page.get_by_text("MASS = high is 0.7. That meets the goal")).to_be_visible()
    page.get_by_role("button", name="Take it back").press("Enter")
    expect(page.get_by_role("heading", name="to 0.7.")).to_be_visible()


def test_browser_analyzes_uploaded_file(page, server):
    browser.load_url(page, f"{server}/data")
    content = simulate_measurements().to_csv(index=False).encode()
    page.locator("input[type=file]").last.set_input_files(
        {"name": "readings.csv", "mimeType": "text/csv", "buffer": content}
    )
    expect(page.get_by_text("400 rows").first).to_be_visible()
    page.get_by_role("button", name="Learn a network").click()
    expect(page.locator("h1")).to_contain_text("Learn")
    browser.wait_until_idle(page)
    page.get_by_role("link", name="Sensitivity").first.click()
    expect(page.get_by_text("That hangs most on")).to_be_visible()
    select_tab(page, "Continuous data")
    expect(page.get_by_text("This is the project's own network")).to_be_visible()
    browser.select_option(page, "Predict", "<img src=x>")
    expect(page.get_by_role("heading", name="Given ![a](b) = 1.4, <img src=x> has")).to_be_visible()
    assert page.locator("img[src=x], img[src=b]").count() == 0 and "img" not in page.url
