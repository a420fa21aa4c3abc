"""Cells that hold the label of a readable range, on simulated data."""

import numpy as np
import pandas as pd
import pytest

import bnapp
from bnapp.prediction import case_scoring
from bnapp.prediction.case_scores import to_case_frame


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 400)
    is_ill = age + rng.normal(0, 10, 400) > 55
    return bnapp.read_data(pd.DataFrame({"age": age, "cost": rng.normal(age, 9), "ill": is_ill}))


@pytest.fixture(scope="module")
def network(data):
    return bnapp.fit(data, [("age", "cost"), ("age", "ill")])


def test_range_labels_are_read_as_a_bin_within_the_range(data, network):
    result = bnapp.read_data(data.to_frame(), like=network)
    for name, scale in network.scales.items():
        stops = [item.stop for item in scale.ranges]
        range_codes = np.searchsorted(stops, result.get_column(name), "right")
        assert range_codes.tolist() == data.get_column(name).tolist()


def test_range_cells_are_scored_as_range_findings(data, network):
    label = data.states("age")[-1]
    frame = pd.DataFrame({"age": [label, "70", label], "ill": [None, None, "False"]})
    scores = bnapp.score_cases(network, frame, ["ill", "cost"])
    assert scores.exact and not scores.new_values
    for row, given in enumerate([{"age": label}, {"age": 70}, {"age": label, "ill": "False"}]):
        assert scores.get_findings(row) == given
        expected = bnapp.posteriors(network, given)
        assert scores.log_probability[row] == pytest.approx(expected.log_evidence)
        assert scores.summaries["cost"][0, row] == pytest.approx(expected.summarise("cost").mean)
        expected = bnapp.posteriors(network, {"age": given["age"]})
        assert scores.forecasts["ill"][:, row] == pytest.approx(expected.get_vector("ill"))


def test_many_distinct_range_rows_use_medians_and_say_so(data, network, monkeypatch):
    monkeypatch.setattr(case_scoring, "MAX_RANGE_QUERIES", 2)
    scores = bnapp.score_cases(network, data.to_frame(), ["ill"])
    assert not scores.exact and "replaced by its median" in scores.sentence("ill")


def test_label_of_a_user_bin_is_scored_as_that_state(data):
    frame = pd.DataFrame({"age": data.measurements["age"], "ill": data.to_frame().ill})
    binned_data = bnapp.read_data(frame, columns={"age": bnapp.Choice(cuts=[40, 60])})
    network = bnapp.fit(binned_data, [("age", "ill")])
    scores = bnapp.score_cases(network, pd.DataFrame({"age": network.states("age")}), ["ill"])
    assert pytest.approx(network.table("ill")) == scores.forecasts["ill"].T


def test_refitting_on_data_in_the_network_bins_keeps_the_ranges(data, network):
    new_data = bnapp.read_data(to_case_frame(data).head(200), like=network)
    assert bnapp.fit(new_data, network).scales["age"].ranges == network.scales["age"].ranges
