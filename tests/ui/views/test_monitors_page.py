import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.examples.tables import DIABETES_MMHC
from bnapp.ui.views.monitors.controls import NEW_FILE, SIMULATED_DRIFT
from tests.browser import load_url, select_option, wait_until_idle
from tests.ui.app_state import get_session
from tests.ui.reproduction import assert_code_reproduces

DIABETES = bnapp.example_project("diabetes")
VIEWS = ["Verdicts", "One variable", "Global score", "Compare structures", "Rows"]


def build_query(**choices):
    return {f"monitors-{key}": value for key, value in choices.items()}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"rows": SIMULATED_DRIFT, "order": "(shuffled)", "kind": "Parent-child", "score": "Brier"},
    ],
)
def test_each_tab_matches_its_code(open_page, result_views, view, choices):
    app = open_page("monitors", **build_query(view=view, **choices))
    assert result_views and not app.error
    has_relearning_caption = any(
        "Only the arcs are compared" in caption.value for caption in app.caption
    )
    assert has_relearning_caption == (bool(choices) and view == "Compare structures")
    for result_view in result_views:
        assert ("simulated" in result_view.source) == bool(choices)
        assert_code_reproduces(result_view)


@pytest.mark.parametrize(
    ("rival", "expected"),
    [
        ("No arcs at all", "for this model over the rival is decisive"),
        ("Learned by MMHC", "log Bayes factor"),
        ("This model with the arcs to try", "the same arcs"),
        ("Arcs of your own", "the same arcs"),
    ],
)
def test_each_rival_structure_is_compared(open_page, rival, expected):
    app = open_page("monitors", **build_query(view="Compare structures", rival=rival))
    assert expected in app.subheader[0].value


def test_suggested_arc_can_be_added(open_page, result_views):
    project = bnapp.Project("mine", bnapp.fit(DIABETES.data, DIABETES_MMHC), DIABETES.data)
    app = open_page("monitors", project)
    assert "between INS and TRIC" in result_views[-1].sentence
    next(button for button in app.button if "dashed arc" in button.label).click().run()
    assert ("INS", "TRIC") in get_session(app).project.network.arcs
    assert "between INS and TRIC" not in result_views[-1].sentence


def test_model_without_data_prompts_for_file_and_offers_sample(open_page, result_views):
    app = open_page("monitors", bnapp.example_project("asia"))
    assert not result_views and "Upload some rows" in app.subheader[0].value
    next(button for button in app.button if "simulated" in button.label).click().run()
    assert "1,000 cases" in result_views[-1].sentence
    assert any("Simulated from the model" in caption.value for caption in app.caption)


def test_sorted_file_opens_shuffled_without_drift(open_page, result_views):
    app = open_page("monitors")
    get_session(app).project = bnapp.example_project("titanic")
    app.run()
    assert "drift" not in set(result_views[-1].table().verdict)
    assert any("because the file is sorted by class" in caption.value for caption in app.caption)


def upload_rows(open_page):
    """Open the diabetes example, and upload its rows with an extra column."""
    app = open_page("monitors", **build_query(view="Global score", rows=NEW_FILE))
    frame = DIABETES.data.to_frame().assign(private_ward=np.arange(392) % 50)
    app.main.file_uploader[-1].upload("clinic.csv", frame.to_csv(index=False).encode()).run()
    return app


def test_uploaded_column_name_is_not_written_to_url(open_page, result_views):
    app = upload_rows(open_page)
    order_input = next(widget for widget in app.selectbox if widget.label == "Order by")
    assert not order_input.proto.query_param_key
    order_input.select("private_ward").run()
    assert result_views[-1].settings["Order by"] == "private_ward"
    assert "private_ward" not in str(app.query_params)
    app.selectbox("monitors-rows").select(SIMULATED_DRIFT).run()
    assert not app.exception and "private_ward" not in str(app.query_params)


def test_upload_does_not_apply_to_network_with_other_variables(open_page):
    app = upload_rows(open_page)
    assert "hardest to forecast" in app.subheader[0].value
    get_session(app).project = bnapp.example_project("asia")
    app.run()
    assert not app.error and "Upload some rows" in app.subheader[0].value


def test_project_without_model_shows_prompt(open_page):
    app = open_page("monitors", bnapp.Project("mine", data=DIABETES.data))
    assert "no model" in app.subheader[0].value


def test_page_handles_project_change(open_page, result_views):
    app = open_page(
        "monitors", **build_query(view=VIEWS[1], variable="AGE", kind="Parent-child", order="MASS")
    )
    assert "AGE where TRIC" in result_views[-1].sentence
    name = "<img src=x> $a*b*c$"
    frame = pd.DataFrame(
        np.random.default_rng(0).choice(["<b>", "=1"], (60, 2)), columns=["y", name]
    )
    get_session(app).project = bnapp.Project(
        "mine", bnapp.fit(frame, [(name, "y")]), bnapp.read_data(frame)
    )
    app.session_state["monitors-view"] = VIEWS[1]
    app.run()
    assert not app.exception and not app.error
    assert result_views[-1].settings["Variable"] in frame.columns
    assert "<b>" not in str(result_views[-1].figure.to_dict())


def test_browser_navigates_diabetes_example(server, page):
    load_url(page, f"{server}/monitors")
    expect(page.get_by_text("No variable's forecasts fail on the 392 cases.")).to_be_visible()
    page.locator("svg").get_by_text("PED", exact=True).click()
    expect(
        page.get_by_role("heading", name="marginal forecasts of PED stay inside")
    ).to_be_visible()
    wait_until_idle(page)
    line = page.locator(".js-plotly-plot .subplot.xy .js-line").nth(2)
    x, y = line.evaluate(
        "l => { const p = l.getPointAtLength(l.getTotalLength() - 5)"
        ".matrixTransform(l.getScreenCTM()); return [p.x, p.y] }"
    )
    page.mouse.move(x, y)
    expect(page.locator(".hovertext")).to_contain_text("Row 3")
    page.get_by_role("tab", name="Compare structures").click()
    expect(page.get_by_role("heading", name="log Bayes factor of 13.5")).to_be_visible()


def test_browser_detects_drift_in_uploaded_file(server, page, tmp_path):
    net = DIABETES.network
    drifted_network = net.with_tables({"GLUC": [0.15, 0.85]})
    frame = pd.concat(
        [bnapp.sample(n, 1500, seed).to_frame() for seed, n in enumerate([net, drifted_network])]
    )
    frame["visit"] = np.datetime64("2020-01-01") + (np.arange(3000) // 5).astype("timedelta64[D]")
    frame.iloc[::50, 0] = None
    frame.sample(frac=1, random_state=0).to_csv(tmp_path / "clinic.csv", index=False)
    load_url(page, f"{server}/monitors")
    select_option(page, "Rows to check", "A new file")
    page.get_by_test_id("stMain").locator("input[type=file]").set_input_files(
        tmp_path / "clinic.csv"
    )
    expect(page.get_by_text("used wherever they can be: 60.")).to_be_visible()
    expect(page.get_by_role("heading", name="from about visit = 2020-10-2")).to_be_visible()
    # The button appears after the simulations, which follow the direct tests.
    expect(page.get_by_role("button", name="Download table")).to_be_visible()
    select_option(page, "Order by", "(the file's order)")
    expect(page.get_by_role("heading", name="probabilities of GLUC do not match")).to_be_visible()
