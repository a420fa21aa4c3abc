from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect

import bnapp
from bnapp import Graph, Project
from bnapp.charts.graph import GraphDrawing, plot_graph
from bnapp.examples.causal import LAYOUT_KEY
from bnapp.ui.components import canvas
from tests.browser import load_url, select_option, wait_until_idle
from tests.oracles import get_shared_path
from tests.ui.app_state import get_session

RESULT_TABS = [
    "See beside do",
    "Can it be known?",
    "How much?",
    "Should I believe it?",
    "Do-calculus",
]
EDITOR_TAB = "Graph and data"


def open_tab(open_page, project, tab):
    return open_page("causal", project, **{"causal-view": tab})


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def paste_graph(app, text):
    app.text_area[0].set_value(text)
    find_widget(app.button, "Use this graph").click().run()
    assert not app.exception
    return get_session(app).project


@pytest.mark.parametrize("order", [("drag", "edit"), ("edit", "drag")])
def test_drag_and_arc_edit_in_one_batch_are_both_saved(open_page, monkeypatch, order):
    project = bnapp.example_project("sprinkler")
    name, empty_graph = project.graph.variables[0], Graph(project.graph.variables)

    def deliver_events(drawing, key, on_change, *, on_move, height):
        events = {"drag": lambda: on_move({name: (1, 2)}), "edit": lambda: on_change(empty_graph)}
        for kind in order:
            events[kind]()

    monkeypatch.setattr(canvas, "render_arc_editor", deliver_events)
    project = get_session(open_tab(open_page, project, EDITOR_TAB)).project
    assert not project.causal_graph.arcs
    assert project.settings[LAYOUT_KEY] == {name: [1, 2]}


def test_upload_keeps_learned_flag_and_error_names_rejected_file(open_page):
    example = bnapp.example_project("diabetes")
    app = open_tab(open_page, replace(example, learned=True, example=""), EDITOR_TAB)
    app.file_uploader[-1].upload("bad.csv", b'a,b\n1,"2\n3,4\n').run()
    assert "bad" in app.error[0].value
    content = example.data.to_frame().to_csv(index=False).encode()
    app.file_uploader[-1].upload("new.csv", content).run()
    project = get_session(app).project
    assert (project.name, project.learned) == ("new.csv", True)
    assert set(project.graph.arcs) == set(example.network.arcs)


@pytest.mark.parametrize("name", ["hits", "karma", "berkeley", "quitting", "diabetes", "sprinkler"])
def test_every_tab_renders_and_its_code_reproduces_its_table(open_page, result_views, name):
    for tab in [*RESULT_TABS, EDITOR_TAB]:
        assert not open_tab(open_page, bnapp.example_project(name), tab).error, tab
    assert len(result_views) >= 6
    assert ("Equivalent graphs" in [item.title for item in result_views]) == (name == "diabetes")
    for view in result_views:
        exec(view.code, namespace := {})
        pd.testing.assert_frame_equal(namespace["result"].table, view.table())


def test_saved_example_retains_question_and_true_effect(open_page, result_views, tmp_path):
    project = replace(bnapp.example_project("hits"), example="")
    bnapp.write_project(project, tmp_path / "p.json", with_data=True)
    open_tab(open_page, bnapp.read_project(tmp_path / "p.json"), RESULT_TABS[0])
    assert result_views[0].sentence.startswith("In the data, the chance of hit = yes is 41 points")
    assert result_views[0].figure.data[-1].name == "True effect (simulation)"


def test_hidden_confounder_shows_obstacle_and_bounds(open_page, result_views):
    project = replace(bnapp.example_project("karma"), hidden=("karma",), example="")
    for tab in RESULT_TABS[:3]:
        app = open_tab(open_page, project, tab)
        assert "karma is a hidden cause" in app.subheader[0].value
        assert result_views[-1].title == "Bounds"


def test_selected_mediator_is_reported_as_invalid(open_page):
    app = open_tab(open_page, bnapp.example_project("berkeley"), "Can it be known?")
    find_widget(app.multiselect, "Check a set of your own").select("department").run()
    assert "department is a mediator" in app.error[0].value


def test_pasted_text_replaces_graph_and_invalid_text_preserves_project(open_page, result_views):
    hits_project = bnapp.example_project("hits")
    app = open_tab(open_page, hits_project, EDITOR_TAB)
    assert (
        paste_graph(app, "dag { days -> hit -> days }") is hits_project
        and "cycle" in app.error[0].value
    )
    updated_project = paste_graph(
        app, "digraph { Product_Type -> days -> hit; Product_Type -> hit }"
    )
    assert (
        "product type",
        "days",
    ) in updated_project.causal_graph.arcs and updated_project.data is hits_project.data
    graph_only_project = paste_graph(app, "dag { X [exposure] Y [outcome] X -> M -> Y; X <-> Y }")
    open_tab(open_page, graph_only_project, "Can it be known?")
    assert "by the front door" in result_views[-1].sentence
    assert "needs data" in open_tab(open_page, graph_only_project, "See beside do").error[0].value


def test_data_without_graph_links_to_editor(open_page):
    app = open_tab(
        open_page, Project("mine", data=bnapp.example_project("karma").data), RESULT_TABS[0]
    )
    find_widget(app.button, "Draw the graph").click().run()
    assert find_widget(app.multiselect, "Hidden causes").value == []
    assert not open_tab(open_page, Project("nothing"), EDITOR_TAB).error


def test_editor_updates_hidden_variables_and_graph_variables(open_page):
    app = open_tab(open_page, bnapp.example_project("karma"), EDITOR_TAB)
    find_widget(app.multiselect, "Hidden causes").select("karma").run()
    assert get_session(app).project.hidden == ("karma",)
    find_widget(app.multiselect, "Variables in the graph").unselect("karma").run()
    project = get_session(app).project
    assert (project.hidden, project.causal_graph.arcs) == ((), (("hours", "weight"),))


def test_markup_in_variable_names_is_escaped(open_page, result_views):
    names = ["<img src=x>", "![a](b)", "a*b*c $x$"]
    frame = bnapp.example_project("karma").data.to_frame().set_axis(names, axis=1)
    graph = Graph(names, [(names[0], names[1]), (names[0], names[2]), (names[1], names[2])])
    for tab in RESULT_TABS:
        app = open_tab(
            open_page, Project("odd", data=bnapp.read_data(frame), causal_graph=graph), tab
        )
        texts = [item.value for item in (*app.markdown, *app.subheader, *app.caption)]
        assert not app.error
        assert not any(name in text for name in names for text in texts if "\\text{" not in text)
    figures = [
        plot_graph(figure) if isinstance(figure := item.figure, GraphDrawing) else figure
        for item in result_views
    ]
    assert not any("<img" in str(figure.to_dict()) for figure in figures if figure)


def test_example_buttons_open_their_projects(page, server):
    load_url(page, f"{server}/causal")
    for button, text in [
        ("Karma and the gym", "Yet setting hours = many would raise it"),
        ("Berkeley admissions", "department is a mediator"),
        ("Quitting smoking", "kilograms gained is 2.54 higher"),
        ("Quote hit rate", "True effect (simulation)"),
    ]:
        page.get_by_role("button", name=button).click()
        expect(page.get_by_text(text).first).to_be_visible()
    wait_until_idle(page)


def upload_file(page, server, path):
    load_url(page, f"{server}/causal?causal-view={EDITOR_TAB}")
    page.get_by_role("tabpanel").locator("input[type=file]").set_input_files(path)
    expect(page.get_by_test_id("stCaptionContainer").filter(has_text=path.name)).to_be_visible()
    wait_until_idle(page)


def test_uploaded_file_with_edited_graph_gives_adjusted_effect(page, server, tmp_path):
    cell_counts = {"old,yes,well": 30, "old,yes,ill": 50, "old,no,well": 5, "old,no,ill": 15}
    cell_counts |= {
        "young,yes,well": 18,
        "young,yes,ill": 2,
        "young,no,well": 60,
        "young,no,ill": 20,
    }
    path = tmp_path / "trial.csv"
    path.write_text(
        "age,drug,health\n" + "".join(f"{row}\n" * count for row, count in cell_counts.items())
    )
    upload_file(page, server, path)
    for tail, head in [("age", "drug"), ("age", "health"), ("drug", "health")]:
        for label, name in (("Arc from", tail), ("Arc to", head)):
            page.get_by_role("combobox", name=label).click()
            page.get_by_role("option", name=name).click()
            wait_until_idle(page)
        page.get_by_role("button", name="Add arc").click()
        wait_until_idle(page)
    page.get_by_role("tab", name="See beside do").click()
    # (30/80 + 18/20) / 2 − (5/20 + 60/80) / 2 = 13.75 points, against 48% − 65% observed.
    text = (
        "17 points lower with drug = yes than with no. Yet setting drug = yes would raise it by 14"
    )
    expect(page.get_by_role("heading", name=text)).to_be_visible()


def test_published_file_gives_published_relative_change(page, server):
    upload_file(page, server, get_shared_path("tables/hits.csv"))
    page.get_by_role("tab", name="How much?").click()
    select_option(page, "Adjust for", "product_type")
    select_option(page, "Adjust for", "rating")
    select_option(page, "Compare to", "1")
    expect(page.get_by_text("−29.7%")).to_be_visible()
