"""Case scoring, compared with enumeration."""

import math

import numpy as np
import pandas as pd
import pytest

import bnapp
from bnapp.inference import prediction
from bnapp.prediction import case_scoring
from tests.oracles import compute_marginal, enumerate_joint, make_random_network


@pytest.fixture
def asia():
    return bnapp.example_network("asia")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("planning_cells", "target_count"), [(math.inf, 5), (0, 1), (0, 2), (60, 1)]
)
def test_forecast_equals_posterior_given_other_cells(
    seed, planning_cells, target_count, monkeypatch
):
    monkeypatch.setattr(prediction, "_PLANNING_CELLS", planning_cells)
    network, rng = make_random_network(seed, 5, zero_proportion=0.3), np.random.default_rng(seed)
    labels = {name: network.states(name) for name in network.variables[1:]}
    codes = np.array([rng.integers(-1, len(states), 25) for states in labels.values()], np.int8)
    data = bnapp.Dataset(labels, codes)
    targets = rng.permutation(network.variables)[:target_count].tolist()
    scores = bnapp.score_cases(network, data, targets)
    for row, case in data.to_frame().iterrows():
        given = case.dropna().to_dict()
        assert math.exp(scores.log_probability[row]) == pytest.approx(
            enumerate_joint(network, given).sum()
        )
        for name in targets:
            other_findings = {other: state for other, state in given.items() if other != name}
            weights = compute_marginal(network, enumerate_joint(network, other_findings), [name])
            expected = weights / weights.sum() if weights.any() else weights * np.nan
            assert scores.forecasts[name][:, row] == pytest.approx(expected, nan_ok=True)


def test_score_cases_preserves_rows_and_unused_columns(asia, tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text("id;XRay;dysp;tub;either\nA;Yes ;yes;;\nB;;?;;\nC;no;no;yes;no\n")
    scores = bnapp.score_cases(asia, path, targets=["lung"])
    assert scores.table["id"].tolist() == ["A", "B", "C"]
    assert scores.unused == ["id"]
    expected = [0.6212528, 0.055, math.nan]
    assert scores.table["P(lung = yes)"].tolist() == pytest.approx(expected, nan_ok=True)
    assert "1 row cannot happen in this model, starting with row 3" in scores.sentence("lung")


def test_score_cases_rejects_oversized_result(asia, monkeypatch):
    monkeypatch.setattr(case_scoring, "MAX_SCORE_CELLS", 100)
    with pytest.raises(bnapp.TooLargeError, match="fewer variables"):
        bnapp.score_cases(asia, bnapp.sample(asia, 10))


def test_scores_are_unaffected_by_writes_to_input_and_output(asia):
    cases = pd.DataFrame({"id": ["A", "B"], "xray": ["yes", "no"]})
    scores = bnapp.score_cases(asia, cases, ["lung"])
    expected = scores.table.copy()
    for frame in (cases, scores.source, scores.table):
        frame.loc[0, "id"] = "changed"
    pd.testing.assert_frame_equal(scores.table, expected)
    assert not scores.forecasts["lung"].flags.writeable
    assert not scores.log_probability.flags.writeable
