from dataclasses import replace

import pandas as pd
import pytest

import bnapp
from bnapp.model.formatting import format_log_probability
from tests.oracles import make_random_network
from tests.ui.app_state import get_session
from tests.ui.reproduction import assert_code_reproduces

VIEWS = [
    ("network", {}),
    ("network", {"network-view": "Explain"}),
    ("network", {"network-view": "Explain", "network-why": "Which finding mattered"}),
    ("network", {"network-view": "Explain", "network-why": "Most probable picture"}),
    ("network", {"network-view": "Score cases"}),
    ("factors", {}),
    ("factors", {"factors-view": "Variable elimination"}),
]


def find_widget(elements, label):
    return next(element for element in elements if element.label.startswith(label))


def click_button(app, label):
    find_widget(app.button, label).click().run()
    assert not app.exception


def get_project(app):
    return get_session(app).project


@pytest.mark.parametrize("example", ["asia", "diabetes"])
@pytest.mark.parametrize(("page", "query"), VIEWS)
def test_each_view_has_reproducible_code(open_page, result_views, example, page, query):
    project = bnapp.example_project(example)
    project = replace(project, given=project.given or {"DIAB": "pos"})
    app = open_page(page, project, **query)
    assert not app.error
    (view,) = result_views
    assert_code_reproduces(view)


@pytest.mark.parametrize(("page", "query"), [*VIEWS, ("network", {"network-view": "Edit"})])
def test_project_without_network_shows_instructions(open_page, page, query):
    app = open_page(page, bnapp.Project("empty"), **query)
    assert not app.error
    assert app.info or "Add its first variable" in app.subheader[0].value


def test_impossible_evidence_shows_error_and_preserves_findings(open_page):
    app = open_page("network", replace(bnapp.example_project("asia"), given={"tub": "yes"}))
    find_widget(app.multiselect, "Evidence").select("either = no").run()
    assert "tub" in app.error[0].value and "either" in app.error[0].value
    assert get_project(app).given == {"tub": "yes"}
    find_widget(app.multiselect, "Evidence").select("tub = no").run()
    assert get_project(app).given == {"tub": "no"}


def test_learned_posterior_shows_interval_and_row_counts(open_page, result_views):
    project = replace(bnapp.example_project("diabetes"), given={"GLUC": "high"})
    open_page("network", project, **{"network-focus": "DIAB"})
    assert "95% credible interval for DIAB = pos" in result_views[0].sentence
    assert "392 rows, of which 201 match the evidence" in result_views[0].sentence


def test_large_network_opens_on_neighbourhood(open_page, result_views):
    app = open_page(
        "network", bnapp.Project("large", make_random_network(0, 500, (2, 2), max_parents=1))
    )
    assert 2 < len(result_views[-1].figure.graph.variables) < 20
    find_widget(app.selectbox, "Focus on").select("v321").run()
    drawn_variables = result_views[-1].figure.graph.variables
    assert "v321" in drawn_variables and len(drawn_variables) <= 60
    assert len(result_views[-1].table()) == 1000


def test_equal_network_uses_layout_of_new_project(open_page, result_views):
    app = open_page("network", bnapp.Project("first", make_random_network(0, 3)))
    layout = {"v0": (0, 0), "v1": (400, 0), "v2": (0, 400)}
    get_session(app).project = bnapp.Project("again", make_random_network(0, 3), layout=layout)
    app.run()
    assert result_views[-1].figure.positions == layout


def test_network_is_created_and_edited_with_widgets(open_page):
    app = open_page("network", bnapp.Project("custom"))
    find_widget(app.text_input, "Name of the new").set_value("![a](b)")
    find_widget(app.text_area, "Its states").set_value("low, mid, high")
    click_button(app, "Add variable")
    app.session_state["network-menu Paste a structure"] = True
    find_widget(app.run().text_area, "DOT").set_value("[a][b|a][c|b]")
    click_button(app, "Use these arcs")
    assert get_project(app).network.states("![a](b)") == ("low", "mid", "high")
    find_widget(app.selectbox, "Arc from").select("c")
    find_widget(app.selectbox, "Arc to").select("a").run()
    click_button(app, "Add arc")
    assert "cycle" in app.error[0].value
    find_widget(app.selectbox, "Arc to").select("b").run()
    click_button(app, "Reverse arc")
    assert set(get_project(app).network.arcs) == {("a", "b"), ("c", "b")}
    click_button(app, "Undo")
    assert set(get_project(app).network.arcs) == {("a", "b"), ("b", "c")}


def test_pasted_structure_preserves_layout_and_hidden_variables_and_matches_columns(open_page):
    data = bnapp.read_data(pd.DataFrame({"Wet grass": list("xyyx"), "Rain": list("pqqp")}))
    app = open_page("network", bnapp.Project("custom", data=data))
    text = 'dag { u [latent,pos="0,0"] rain [pos="1,1"] u -> rain rain -> wet_grass }'
    find_widget(app.text_area, "DOT").set_value(text)
    click_button(app, "Use these arcs")
    project = get_project(app)
    assert set(project.network.arcs) == {("u", "Rain"), ("Rain", "Wet grass")}
    assert project.hidden == ("u",)
    assert project.layout["Rain"] == bnapp.read_graph(text).layout["rain"]


def test_empty_graph_is_fitted_to_incomplete_data(open_page):
    frame = pd.DataFrame({"a": ["x", "y", None, "x"] * 5, "b": ["p", "q", "q", None] * 5})
    data = bnapp.read_data(frame)
    app = open_page("network", bnapp.Project("custom", data=data))
    click_button(app, "Start from the 2 columns")
    assert get_project(app).network == bnapp.fit(data, [])


def test_factors_page_computes_reference_values(open_page, result_views):
    app = open_page("factors")
    assert result_views[-1].table()["Value"].tolist() == pytest.approx([0.315, 0.385, 0.285, 0.015])
    find_widget(app.multiselect, "Factors").set_value(["P(Grass Wet | Sprinkler, Rain)"]).run()
    find_widget(app.multiselect, "Sum out").select("Sprinkler").run()
    assert result_views[-1].table()["Value"].tolist() == pytest.approx([1.15, 0.85, 0.08, 1.92])
    find_widget(app.toggle, "Normalise").set_value(True).run()
    assert result_views[-1].table()["Value"].sum() == pytest.approx(1)


def test_format_log_probability_handles_tiny_values():
    assert [format_log_probability(x) for x in (0, -12, -2302.6)] == [
        *("100%", "1 in 160,000", "about 1 in 10¹⁰⁰⁰")
    ]


def test_slow_intervals_are_rendered_after_job(open_page, result_views, monkeypatch):
    project = replace(bnapp.example_project("diabetes"), given={"GLUC": "high"})
    open_page("network", project)
    monkeypatch.setattr("bnapp.ui.views.network.beliefs._MAX_INLINE_PLAN_CELLS", 0)
    open_page("network", project)
    inline_text, pending_text, final_text = (view.sentence for view in result_views)
    assert "credible" not in pending_text and "credible" in final_text and final_text == inline_text


def test_high_cardinality_variable_has_separate_input(open_page):
    app = open_page("network", bnapp.example_project("colleges"))
    [widget] = [widget for widget in app.selectbox if widget.label.startswith("Add a finding on")]
    [evidence_input] = [widget for widget in app.multiselect if widget.label == "Evidence"]
    assert len(evidence_input.options) < 200 < len(widget.options)
    widget.select(college := widget.options[5]).run()
    assert college in get_session(app).project.given.values()
    assert any(college in label for label in app.multiselect[0].value)


def upload_cases(app, content):
    find_widget(app.file_uploader, "Your cases").upload("cases.csv", content).run()
    assert not app.exception and not app.error


def test_uploaded_cases_are_ignored_for_network_with_other_variables(open_page, result_views):
    app = open_page("network", **{"network-view": "Score cases"})
    upload_cases(app, b"xray,smoke\nyes,no\n")
    assert "cases.csv" in result_views[-1].settings["Cases"]
    get_session(app).project = bnapp.Project("second", make_random_network(0, 3))
    assert not app.run().error
    assert "simulated" in result_views[-1].settings["Cases"]


def test_uploaded_cases_are_scored_with_their_identifiers(
    open_page, result_views, tmp_path, monkeypatch
):
    content = b"id;xray;smoke\n007;yes;no\nB;;yes\n"
    (tmp_path / "cases.csv").write_bytes(content)
    monkeypatch.chdir(tmp_path)
    app = open_page("network", **{"network-view": "Score cases"})
    upload_cases(app, content)
    assert result_views[-1].table()["id"].tolist() == ["007", "B"]
    assert_code_reproduces(result_views[-1])
    click_button(app, "Remove")
    assert "simulated" in result_views[-1].settings["Cases"]
