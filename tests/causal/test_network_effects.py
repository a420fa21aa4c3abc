"""Effects on networks with regressions, against closed forms and `posteriors`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bnapp
from bnapp import InputError, effect
from bnapp.causal.messages import describe_method, describe_observed_and_causal
from tests.inference.numeric_networks import build_logistic, build_network, build_normal


@pytest.fixture(scope="module")
def network():
    """`age` confounds `dose` and `y`, whose mean falls by 1 per unit of `dose`."""
    regressions = {"age": build_normal(0, 1), "dose": build_normal(0, 1, age=1)}
    regressions["y"] = build_normal(5, 1, age=4, dose=-1)
    return build_network(regressions | {"death": build_logistic(-1, age=1)})


def test_mean_at_numbers_matches_closed_form(network):
    result = effect(network, network, "dose", "y", levels=[-1, "0.5", "high"])
    assert result.levels == ("-1", "0.5", "high") and result.exact
    assert result.do[:2] == pytest.approx([6, 4.5], abs=0.02)
    assert result.seen[:2] == pytest.approx([4, 5.5], abs=0.02)
    contrast = pickle.loads(pickle.dumps(effect(network, network, "dose", "y"))).contrast(0, 2)
    assert (contrast.level, contrast.difference.value) == ("2", pytest.approx(-2, rel=0.02))
    joint_effect = effect(network, network, ["age", "dose"], "y", levels=[(0, 0), (1, 2)])
    assert joint_effect.levels[1] == "age = 1, dose = 2" and joint_effect.do == pytest.approx(
        [5, 7]
    )


def test_default_levels_are_ranges_and_agree_with_posteriors(network):
    result = effect(network, network, "dose", {"y": "high"}, given={"age": 0.3, "death": True})
    assert result.levels == ("low", "high") and result.given == {"age": 0.3, "death": "yes"}
    expected = [bnapp.posteriors(network, result.given, {"dose": level}) for level in result.levels]
    assert result.do == pytest.approx([marginals["y"]["high"] for marginals in expected])
    assert describe_observed_and_causal(result).startswith("Where age = 0.3, death = yes")


def test_diagnostics_use_ranges():
    regressions = {"sex": build_logistic(0), "age": build_normal(0, 1)}
    regressions["dose"] = build_normal(-1, 1, sex=2)
    network = build_network(regressions | {"y": build_normal(0, 1, sex=8, dose=-1, age=1)})
    [reversal] = bnapp.reversals(network, result := effect(network, network, "dose", "y"))
    assert reversal.variable == "sex" and reversal.within < 0 < reversal.pooled
    assert reversal.pooled == pytest.approx(result.contrast().seen_difference)
    balance, cut = bnapp.balance(network, "sex", "dose"), network.scales["dose"].cuts[14]
    assert balance.states == ("low", "high")
    assert balance.shares[:, 0] == pytest.approx(norm.cdf(cut, [-1, 1]))


def test_other_graph_has_no_residual_confounding(network, monkeypatch):
    monkeypatch.setattr("bnapp.causal.effects._SIMULATED_ROWS", 20_000)
    result = effect(network, [*network.arcs, ("dose", "death")], "dose", {"death": True})
    assert result.contrast().seen_difference > 0.15 and not result.exact
    assert result.contrast().difference.value == pytest.approx(0, abs=0.025)
    assert "20,000 simulated cases" in describe_method(result)


def test_regression_too_large_for_table_is_sampled():
    regressions = {name: build_normal(0, 1) for name in "abcdef"}
    network = build_network(regressions | {"y": build_logistic(0, **dict.fromkeys("abcdef", 1))})
    result = effect(network, network, "a", {"y": "yes"}, levels=[0, 1])
    assert not result.exact and "approximate" in describe_method(result)
    assert result.do[0] == pytest.approx(0.5, abs=0.01)
    assert result.do[1] == bnapp.posteriors(network, do={"a": 1})["y"]["yes"]
    assert bnapp.balance(network, "y", "a").shares[1, 1] > 0.55


def test_integers_and_booleans_match_labels_in_data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(0, 2, 200) for name in "xyz"}).astype({"z": bool})
    data, arcs = bnapp.read_data(frame), [("x", "y"), ("z", "y")]
    expected = effect(data, arcs, "x", {"y": "1"}, given={"z": data.states("z")[1]})
    for value in (1, True):
        result = effect(data, arcs, "x", {"y": value}, given={"z": value})
        assert (result.outcome, result.given) == (expected.outcome, expected.given)
        assert result.contrast(0, value) == expected.contrast("0", "1")
    with pytest.raises(InputError, match=r"levels=\[0, 1\] needs a network"):
        effect(data, arcs, "x", {"y": 1}, levels=[0, 1])
