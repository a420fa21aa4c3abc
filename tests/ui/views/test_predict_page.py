"""The Predict page, on simulated loans."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.ui.components.default_target import select_default_target
from tests.browser import download_file, load_url, wait_until_idle
from tests.ui.app_state import get_session
from tests.ui.reproduction import assert_code_reproduces, cache_model_fits

CASE_TAB = "One case: weights of evidence"


@pytest.fixture(scope="module")
def loans():
    """The balance drives the default, and the collector is recorded only after a default."""
    rng, row_count = np.random.default_rng(0), 300
    balance = rng.normal(1000, 300, row_count).round()
    has_default = rng.random(row_count) < 1 / (1 + np.exp((1200 - balance) / 100))
    return pd.DataFrame(
        {
            "default": np.where(has_default, "yes", "no"),
            "balance": balance,
            "region": rng.choice(["north", "south", "west"], row_count),
            "collector": np.where(has_default, "assigned", "none"),
        }
    )


@pytest.fixture
def open_loans(open_page, loans, tmp_path, monkeypatch):
    """Open the page on a project that is also saved where its code reads it."""
    monkeypatch.chdir(tmp_path)

    def open_project(frame=loans, arcs=None):
        data = bnapp.read_data(frame)
        project = bnapp.Project("loans", arcs and bnapp.fit(data, arcs), data)
        bnapp.write_project(project, "loans.bnapp.json", with_data=True)
        return open_page("predict", project)

    return open_project


def open_tab(app, name):
    app.session_state["predict-view"] = name
    app.run()
    assert not app.exception and not app.error


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["default", "flag", "amount"], "default"),
        (["flag", "Target", "grade"], "Target"),
        (["flag", "amount", "grade"], "grade"),
        (["flag", "other flag", "amount"], "flag"),
        (["amount", "flag", "grade", "size"], "flag"),
        (["size", "amount", "day"], "amount"),
    ],
)
def test_default_target_follows_names_and_column_order(names, expected):
    numbers = np.arange(60)
    columns = dict.fromkeys(("default", "flag", "other flag"), numbers % 2 == 0)
    columns |= dict.fromkeys(("amount", "size", "Target"), numbers * 1.5)
    columns |= {"grade": [*"abc"] * 20, "day": pd.date_range("2024-01-01", periods=60, freq="7D")}
    assert select_default_target(bnapp.read_data(pd.DataFrame(columns)[names])) == expected


def test_leak_is_left_out_and_model_becomes_the_network(open_loans, result_views):
    app = open_loans(arcs=[("balance", "default")])
    original_project = get_session(app).project
    assert "for the current network" in result_views[-1].sentence
    assert app.warning[0].value.startswith("collector is a copy")
    find_widget(app.button, "Leave out collector").click().run()
    assert not app.warning and result_views[-1].settings["Leave out"] == "collector"
    assert 0.85 < result_views[-1].table().auc[0] < 0.97
    assert_code_reproduces(result_views[-1])
    find_widget(app.button, "Use as the network").click().run()
    session = get_session(app)
    assert not app.exception and session.project.learned
    assert set(session.project.network.variables) == {"default", "balance", "region"}
    session.undo()
    assert session.project is original_project


def test_threshold_costs_and_typed_case_use_one_fit(open_loans, loans, result_views):
    app = open_loans(loans.drop(columns="collector"))
    job = get_session(app).cache._entries["job", "Learning and evaluating"]
    predictions = job[1].result.evaluation.predictions
    open_tab(app, "Confusion matrix")
    app.session_state["predict-threshold"] = 70
    open_tab(app, "Confusion matrix")
    is_flagged = predictions["P(default = yes)"] >= 0.7
    expected_counts = is_flagged.groupby(predictions.observed).sum()[["yes", "no"]]
    assert result_views[-1].table()["predicted yes"].tolist() == expected_counts.tolist()
    app.session_state["predict-rule"] = "Cost of errors"
    open_tab(app, "Confusion matrix")
    assert "A threshold of 20% flags" in result_views[-1].sentence
    open_tab(app, CASE_TAB)
    assert find_widget(app.number_input, "balance").value == loans.balance[0]
    app.session_state[find_widget(app.number_input, "balance").key] = 1200.0
    open_tab(app, CASE_TAB)
    posterior = bnapp.posteriors(
        job[1].result.network, {"balance": 1200, "region": loans.region[0]}
    )
    assert f"is {posterior['default']['yes']:.1%}" in result_views[-1].sentence
    find_widget(app.button, "Clear all").click()
    open_tab(app, CASE_TAB)
    assert result_views[-1].sentence.startswith("Collect balance next")
    assert get_session(app).cache._entries["job", "Learning and evaluating"] is job


@pytest.mark.parametrize(
    ("target", "holdout", "tab_count"),
    [("balance", "Last 25% by day", 5), ("region", "5 folds", 6)],
)
def test_numeric_and_multiclass_targets_match_their_code(
    open_loans, loans, result_views, target, holdout, tab_count
):
    frame = loans.drop(columns="collector").rename(columns={target: "target"})
    app = open_loans(frame.assign(day=pd.date_range("2024-01-01", periods=len(frame))))
    result_views.clear()
    find_widget(app.selectbox, "Hold out").select(holdout)
    labels = [tab.label for tab in app.tabs]
    assert len(labels) == tab_count
    for label in labels:
        open_tab(app, label)
    assert {view.settings["Hold out"] for view in result_views} == {holdout}
    with cache_model_fits():
        for view in result_views:
            assert_code_reproduces(view)


def test_browser_goes_from_upload_to_threshold_and_scored_download(page, server, loans, tmp_path):
    def upload_frame(frame, name):
        file = {"name": name, "mimeType": "text/csv", "buffer": frame.to_csv(index=False).encode()}
        page.locator("input[type=file]").set_input_files(file)

    load_url(page, f"{server}/predict?example=titanic")
    page.get_by_role("button", name="Use your own table").click()
    upload_frame(loans.drop(columns="collector"), "loans.csv")
    answer = page.locator("h3").first
    expect(answer).to_contain_text("On 300 held-out cases, default is predicted with an AUC of 0.9")
    expect(page.get_by_role("combobox", name="Predict")).to_have_value("default")
    page.get_by_role("tab", name="Confusion matrix").click()
    base_percentage = round(100 * (loans.default == "yes").mean())
    expect(answer).to_contain_text(f"A threshold of {base_percentage}% flags")
    wait_until_idle(page)
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)
    page.get_by_role("slider").press("ArrowRight")
    expect(answer).to_contain_text(f"A threshold of {base_percentage + 1}% flags")
    page.get_by_role("tab", name="Score a file").click()
    expect(answer).to_contain_text(f"at least {base_percentage + 1}%")
    balances = [*range(900, 1300, 2), 5000, 1000]
    cases = pd.DataFrame({"balance": balances, "region": ["north"] * 201 + ["east"]})
    upload_frame(cases.assign(loan=[f"L{index}" for index in cases.index]), "new.csv")
    expect(answer).to_contain_text("2 rows have a value that the model has not seen")
    wait_until_idle(page)
    scores = pd.read_csv(download_file(page, "Download the scored file", tmp_path / "scored.csv"))
    expected_flags = scores["P(default = yes)"] >= (base_percentage + 1) / 100
    assert scores["flagged default = yes"].tolist() == expected_flags.tolist()
    assert 0 < expected_flags.sum() < len(cases) and scores.balance.tolist() == balances
    assert scores.loan[scores["new values"].notna()].tolist() == ["L200", "L201"]
    assert "balance" not in page.url and "default" not in page.url
