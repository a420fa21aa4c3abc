"""Arc strength, cross-validation and the summary of a graph."""

import math

import numpy as np
import pandas as pd
import pytest

import bnapp
from bnapp.learning.cross_validation import compute_log_probabilities
from bnapp.learning.summary import summarise
from tests.learning.datasets import (
    make_binary_dataset,
    mask_values,
    merge_duplicate_rows,
    simulate_dataset,
)
from tests.oracles import enumerate_joint, make_random_network


@pytest.fixture(scope="module")
def collider_sample():
    """a → c ← b and d → e, with z isolated."""
    tables = dict.fromkeys("abdz", (0.5, 0.5)) | {"e": [[0.8, 0.2], [0.2, 0.8]]}
    tables["c"] = [[0.9, 0.1], [0.5, 0.5], [0.5, 0.5], [0.1, 0.9]]
    true_network = bnapp.Network(dict.fromkeys("abcdez", ("n", "y")), {"c": "ab", "e": "d"}, tables)
    return true_network, bnapp.sample(true_network, 2000, 0)


@pytest.mark.parametrize("transform", [lambda data: data, merge_duplicate_rows])
def test_true_arcs_are_strong_and_only_v_structure_is_oriented(collider_sample, transform):
    true_network, data = collider_sample
    result = bnapp.arc_strength(transform(data), resamples=30)
    assert [result.get_strength(*arc) for arc in true_network.arcs] == [1, 1, 1]
    assert result.get_direction("a", "c") > 0.85
    assert result.get_direction("d", "e") == pytest.approx(0.5, abs=0.15)
    assert result.table.strength.is_monotonic_decreasing
    assert set(map(frozenset, result.consensus().arcs)) == set(map(frozenset, true_network.arcs))
    assert result.sentence(true_network.graph).startswith("3 of the network's 3 arcs are firm")


def test_tiers_orient_arc_and_seed_is_reproducible(collider_sample):
    result, repeated_result = (
        bnapp.arc_strength(collider_sample[1], resamples=10, seed=4, tiers=[["e"], ["d"]])
        for _ in "12"
    )
    assert result.get_direction("e", "d") == 1
    assert result.table.equals(repeated_result.table)


def test_leave_one_out_matches_manual_calculation():
    data = make_binary_dataset(a=[0, 0, 0, 1, 1], b=[0, 0, 1, 1, 1])
    result = bnapp.cross_validate(data, {"empty": [], "connected": [("a", "b")]}, folds=5)
    empty_scores, connected_scores = np.log([[0.5, 0.5, 0.5, 0.3, 0.3]] * 2) + np.log(
        [[0.3, 0.3, 0.5, 0.5, 0.5], [0.5, 0.5, 0.5 / 3, 0.75, 0.75]]
    )
    table = result.table.set_index("model")
    assert table.log_score.to_dict() == pytest.approx(
        {"empty": empty_scores.mean(), "connected": connected_scores.mean()}
    )
    assert table.error.iloc[1] == pytest.approx(
        (connected_scores - empty_scores).std(ddof=1) / math.sqrt(5)
    )
    assert "about equally well" in result.sentence


def test_search_outscores_empty_graph_with_and_without_weights(collider_sample):
    data, models = mask_values(collider_sample[1], 0.1), {"none": [], "search": {}}
    unweighted_result, weighted_result = (
        bnapp.cross_validate(rows, models, 3) for rows in (data, merge_duplicate_rows(data))
    )
    assert unweighted_result.sentence.startswith("search forecasts better than none")
    assert weighted_result.table.log_score.tolist() == pytest.approx(
        unweighted_result.table.log_score, abs=0.01
    )


def test_log_probability_marginalises_missing_values():
    network = make_random_network(1, 5, (2, 3))
    data, joint = mask_values(bnapp.sample(network, 40, 0), 0.2), enumerate_joint(network)
    expected = [
        joint[tuple(slice(None) if c < 0 else c for c in row)].sum() for row in data.codes.T
    ]
    assert compute_log_probabilities(network, data) == pytest.approx(np.log(expected))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"folds": 1}, "folds"), ({"folds": 30}, "fewer cases"), ({"prior": 0}, "prior")],
)
def test_cross_validate_rejects_invalid_arguments(arguments, message):
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.cross_validate(simulate_dataset(0, 20), {"none": []}, **arguments)


def test_summary_reports_bits_and_incomplete_cases():
    data = make_binary_dataset([5, 5, 3], a=[0, 1, 1], b=[0, 1, -1], z=[0, 0, 0])
    summary = summarise(data, [("a", "b")])
    assert summary.table.to_numpy().tolist() == [["a", "b", pytest.approx(1), False]]
    assert (summary.cases, summary.incomplete, summary.bic) == (13, 3, None)
    assert summary.isolated == ["z"]
    assert not summarise(data, [("a", "b")], known=[("a", "b")]).unsettled


def test_results_are_immutable(collider_sample):
    true_network, data = collider_sample
    strengths = bnapp.arc_strength(data, resamples=1)
    for mapping in (strengths.votes, summarise(data, true_network).information):
        with pytest.raises(TypeError, match="immutable"):
            mapping["a", "z"] = 1
    with pytest.raises(ValueError, match="read-only"):
        strengths.rules.allowed[0, 1] = False


def test_numeric_bic_is_the_gain_over_the_graph_without_arcs():
    rng = np.random.default_rng(0)
    x, noise, z = rng.normal(size=(3, 2_000))
    frame = pd.DataFrame({"x": x, "y": x + noise, "z": z})
    expected = -1_000 * math.log(1 - frame.x.corr(frame.y) ** 2) - math.log(2_000) / 2
    summary = summarise(frame, [("x", "y")])
    assert summary.is_bic_relative and summary.bic == pytest.approx(expected, abs=5)
    assert summarise(frame, [("x", "y"), ("z", "y")]).bic < summary.bic
