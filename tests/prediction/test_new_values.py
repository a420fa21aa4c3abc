"""Scoring files that have numbers, and values that the network was not learned from."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bnapp
from bnapp.preprocessing import dates
from tests.prediction.simulations import simulate_loans, simulate_prices


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, bnapp.read_data])
def test_unseen_label_counts_as_missing_and_is_marked(convert):
    asia, frame = bnapp.example_network("asia"), pd.DataFrame({"xray": ["yes", "blurred"]})
    scores = bnapp.score_cases(asia, convert(frame), ["lung"])
    assert scores.table["P(lung = yes)"].tolist() == pytest.approx([0.4887114, 0.055])
    assert scores.table["new values"].tolist() == ["", "xray = blurred (counted as missing)"]
    assert "1 row has a value that the model has not seen, as in row 2" in scores.sentence("lung")
    with pytest.raises(bnapp.InputError, match=r"(?i)row 2.*xray"):
        bnapp.read_data(frame, like=asia)


def test_new_number_code_is_used_as_number(loan_network):
    frame = pd.DataFrame({"balance": 900, "room": "single", "term": [36, 48, 60, 72]})
    table = bnapp.score_cases(loan_network, frame, ["default"]).table
    log_odds = logit(table["P(default = yes)"])
    assert log_odds[3] - log_odds[2] == pytest.approx(12 / 48, abs=0.2)
    assert table["new values"].tolist() == ["", "", "", "term = 72 (outside 12 to 60)"]


def test_categorical_network_uses_nearest_state():
    frame = pd.DataFrame(
        {
            "term": [12, 36, 60] * 20,
            "debt": np.arange(-20, 40).clip(0) * 1.5,
            "opened": pd.date_range("2024-01-15", periods=3, freq="30D").repeat(20),
            "late": ["no", "no", "yes"] * 20,
        }
    )
    data = bnapp.read_data(
        frame, columns={"debt": {"as_labels": True}, "opened": {"period": "month"}}
    )
    network = bnapp.fit(data, [("term", "late")])
    content = b"term,debt,opened\n72,-5,2025-06-01\n30,3,2020-01-01\n60,0,2024-03-01\n"
    scores = bnapp.score_cases(network, content, ["late"])
    assert scores.table["new values"].tolist() == [
        "term = 72 (counted as 60); debt = -5 (counted as 0); "
        "opened = 2025-06-01 (counted as Mar 2024)",
        "term = 30 (counted as 36); opened = 2020-01-01 (counted as Jan 2024)",
        "",
    ]
    assert scores.log_probability[0] == pytest.approx(scores.log_probability[2])


@pytest.mark.parametrize("period", ["day", "week", "month", "quarter", "year", "decade"])
def test_parse_period_inverts_format_period(period):
    [ordinal] = dates.compute_ordinals(np.array(["2024-11-05"], "M8[s]"), period).tolist()
    assert dates.parse_period(dates.format_period(ordinal, period), period) == ordinal
    assert np.isnan(dates.parse_period("not known", period))


def test_numeric_target_has_mean_and_range_columns(price_network):
    frame = simulate_prices(seed=1)
    scores = bnapp.score_cases(price_network, frame, ["price"])
    table = scores.table
    assert table.columns[:4].tolist() == ["row", "mean price", "low price", "high price"]
    expected = 3 * frame["area"] + 40 * (frame["garden"] == "yes")
    assert table["mean price"].tolist() == pytest.approx(expected.tolist(), abs=5)
    assert "for their average, and the 90% range holds" in scores.sentence("price")


def test_threshold_adds_flag_column(loan_network):
    frame = simulate_loans(200, seed=1)
    scores = bnapp.score_cases(loan_network, frame, ["default"])
    flagged_scores = scores.apply_threshold("default", "yes", 0.2)
    expected = scores.table["P(default = yes)"] >= 0.2
    assert flagged_scores.table["flagged default = yes"].tolist() == expected.tolist()
    assert f"at least 20% in {expected.sum()} of 200 cases" in flagged_scores.sentence("default")


def test_sentence_compares_accuracy_with_base_rate(loan_network):
    frame = pd.DataFrame({"x": ["a", "b"] * 15, "default": ["no"] * 29 + ["yes"]})
    sentence = bnapp.score_cases(bnapp.fit(frame), frame, ["default"]).sentence("default")
    assert "no more often than always answering no" in sentence and "96.7%" not in sentence
    frame = simulate_loans(200, seed=1)
    sentence = bnapp.score_cases(loan_network, frame, ["default"]).sentence("default")
    base_rate = f"{100 * (frame['default'] == 'no').mean():g}%"
    assert f"against {base_rate} for always answering no" in sentence


def test_simulated_cases_have_no_number_in_blank_cells(price_network):
    cases = bnapp.simulated_cases(price_network, 50)
    is_blank = cases.get_column("area") < 0
    assert is_blank.any()
    assert np.isnan(cases.measurements["area"]).tolist() == is_blank.tolist()
