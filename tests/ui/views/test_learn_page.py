"""The Learn page, in AppTest and in a browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.ui.components.project_files import get_file_name
from tests.browser import load_url, select_option, wait_until_idle
from tests.learning.datasets import mask_values, simulate_age_frame, simulate_dataset
from tests.ui.app_state import get_session
from tests.ui.reproduction import assert_code_reproduces

VIEWS = ["Graph", "Arc strength", "Compare", "Groups"]


def click_button(app, label):
    next(button for button in app.button if button.label.startswith(label)).click().run()
    assert not app.exception
    return get_session(app).project


@pytest.mark.parametrize(
    "query",
    [{"learn-view": view, "learn-resamples": "10"} for view in VIEWS]
    + [{"learn-view": "Groups", "learn-question": "Which group fits?"}],
)
def test_view_shows_result_that_its_code_reproduces(open_page, result_views, query):
    app = open_page("learn", **query)
    assert not app.error
    assert result_views[0].figure is not None
    assert_code_reproduces(result_views[0])


@pytest.mark.parametrize("view", VIEWS[:3])
def test_view_works_on_numeric_data(open_page, view):
    data = bnapp.read_data(simulate_age_frame(200))
    project = bnapp.Project("ages", bnapp.fit(data, [("age", "drug"), ("age", "death")]), data)
    app = open_page("learn", project, **{"learn-view": view})
    assert app.subheader
    assert not app.error


def test_column_outside_the_network_is_not_reported_as_isolated(open_page):
    data = bnapp.read_data(simulate_age_frame(200))
    network = bnapp.fit(data.select(["age", "death"]), [("age", "death")])
    app = open_page("learn", bnapp.Project("ages", network, data))
    assert "Among 2 variables" in app.subheader[0].value
    captions = " ".join(caption.value for caption in app.caption).replace("\\", "")
    assert "Not in the network: drug" in captions and "Linked to nothing" not in captions


def test_group_profile_uses_ranges_and_agrees_with_its_network(open_page, result_views):
    data = bnapp.read_data(frame := simulate_age_frame(600))
    project = bnapp.Project("ages", bnapp.fit(data), data)
    app = open_page("learn", project, **{"learn-view": "Groups"})
    app.radio(key="learn-question").set_value("Which group fits?").run()
    _, middle, oldest = data.states("age")
    app.multiselect(key="learn-profile").set_value([f"age = {middle}", f"age = {oldest}"]).run()
    assert f"age = {middle} or {oldest} points most to death = yes" in result_views[-1].sentence
    expected = (frame.death[data.get_column("age") > 0] == "yes").mean()
    assert result_views[-1].table().posterior[0] == pytest.approx(expected, abs=0.03)


def test_project_without_network_is_learned_once_and_can_be_undone(open_page):
    data = mask_values(simulate_dataset(1, 500), 0.05)
    app = open_page("learn", bnapp.Project("survey", data=data), **{"learn-view": "Groups"})
    project = get_session(app).project
    assert project.learned
    assert project.network == bnapp.learn(data)
    app = open_page("learn", bnapp.Project("survey", data=data))
    incomplete_count = (data.codes < 0).any(axis=0).sum()
    assert any(f"{incomplete_count} rows have blanks" in text.value for text in app.markdown)
    assert click_button(app, "Undo").network is None


def test_options_are_applied_saved_and_reproduced(open_page, result_views, tmp_path, monkeypatch):
    app = open_page("learn", bnapp.Project("survey", data=simulate_dataset(1, 800)))
    app.selectbox(key="learn-method").set_value("mmhc")
    app.selectbox(key="learn-a").set_value("v0")
    app.selectbox(key="learn-b").set_value("v1")
    app.radio(key="learn-estimate").set_value("Maximum likelihood")
    app.multiselect(key="learn-tier-1").set_value(["v2"]).run()
    app.multiselect(key="learn-tier-2").set_value(["v3", "v4"]).run()
    click_button(app, "Require")
    project = click_button(app, "Learn")
    constraints = {"required": [("v0", "v1")], "tiers": [["v2"], ["v3", "v4"]]}
    assert project.network == bnapp.learn(project.data, method="mmhc", prior=0, **constraints)
    assert project.settings["prior"] == 0
    assert any("within what you already know" in text.value for text in app.markdown)

    monkeypatch.chdir(tmp_path)
    bnapp.write_project(project, get_file_name(project), with_data=True)
    reopened_app = open_page("learn", bnapp.read_project(get_file_name(project)))
    assert reopened_app.selectbox(key="learn-method").value == "mmhc"
    assert "method='mmhc'" in result_views[-1].code
    assert_code_reproduces(result_views[-1])


def test_contradictory_constraints_show_error_and_disable_learn(open_page):
    app = open_page("learn", **{"learn-tier-1": "AGE", "learn-tier-2": "AGE"})
    assert "more than one tier" in app.error[0].value
    assert next(button for button in app.button if button.label == "Learn").disabled
    assert "10 arcs" in app.subheader[0].value


def test_refit_preserves_arcs_and_evidence(open_page):
    original_project = replace(bnapp.example_project("diabetes"), given={"AGE": "high"})
    refitted_project = click_button(open_page("learn", original_project), "Keep the arcs")
    assert refitted_project.network == bnapp.fit(
        original_project.data, original_project.network.arcs
    )
    assert refitted_project.given == original_project.given


def test_consensus_graph_replaces_network(open_page):
    query = {"learn-view": "Arc strength", "learn-resamples": "10", "learn-threshold": "85"}
    app = open_page("learn", **query)
    project = click_button(app, "Use only those")
    assert project.network.graph == bnapp.arc_strength(project.data, 10).consensus(0.85)


def test_project_without_data_offers_simulation(open_page):
    project = click_button(open_page("learn", bnapp.example_project("asia")), "Simulate")
    assert "simulated" in project.source
    assert len(project.network.arcs) >= 5


@pytest.mark.parametrize("view", VIEWS)
def test_view_tolerates_unrelated_network_and_invalid_settings(open_page, view):
    settings = {"learning": {"options": {"group": 3}}}
    asia = bnapp.example_network("asia")
    project = bnapp.Project(
        "mixed", asia, simulate_dataset(0, 60, variable_count=3), settings=settings
    )
    app = open_page("learn", project, **{"learn-view": view, "learn-resamples": "10"})
    assert app.subheader
    assert not app.error


def test_browser_search_leaves_no_user_column_name_in_url(server, page):
    load_url(page, f"{server}/learn")
    expect(page.get_by_role("heading", name="10 arcs")).to_be_visible()
    page.get_by_text("What you already know").click()
    select_option(page, "Method", "Naive Bayes")
    expect(page.get_by_role("button", name="Forbid")).to_be_visible()
    page.get_by_role("button", name="Learn", exact=True).press("Enter")
    expect(page.get_by_role("heading", name="8 arcs")).to_be_visible()
    wait_until_idle(page)
    page.get_by_role("tab", name="Groups").click()
    select_option(page, "Group column", "PRES")
    select_option(page, "Working on", "Titanic")
    assert "titanic" in page.url
    assert "PRES" not in page.url
