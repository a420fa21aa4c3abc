"""Tables from complete and incomplete rows, and their credible intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import betaincinv

import bnapp
from bnapp.learning import imputation, parameters
from bnapp.learning.counts import count_states
from bnapp.learning.imputation import GibbsImputer
from bnapp.learning.intervals import credible_intervals
from tests.learning.datasets import (
    make_binary_dataset,
    mask_values,
    merge_duplicate_rows,
    simulate_dataset,
)
from tests.oracles import enumerate_joint, make_random_network


def test_fit_matches_maximum_likelihood_and_posterior_mean():
    data = make_binary_dataset(a=[0, 0, 0, 0], b=[1, 1, 1, 0])
    assert bnapp.fit(data, [("a", "b")], prior=0).table("b").tolist() == [[0.25, 0.75], [0.5, 0.5]]
    assert bnapp.fit(data, [("a", "b")]).table("b")[0] == pytest.approx([1.5 / 5, 3.5 / 5])


def test_fit_on_frame_retains_unobserved_states_and_recipe():
    frame = pd.DataFrame({"a": pd.Categorical(list("xyxy"), list("xyz")), "b": list("pqpq")})
    network = bnapp.fit(frame, [("a", "b")])
    assert network.states("a") == ("x", "y", "z")
    assert network.recipe is not None


def test_em_matches_closed_form_with_missing_parent():
    # With b always observed, the estimate is P(b) from all rows times P(a | b) from complete rows.
    data = make_binary_dataset([30, 10, 5, 25, 40, 4], a=[0, 1, 0, 1, -1, -1], b=[0, 0, 1, 1, 0, 1])
    expected = np.array([[30 / 40, 5 / 30], [10 / 40, 25 / 30]]) * [80 / 114, 34 / 114]
    result = enumerate_joint(bnapp.fit(data, [("a", "b")], prior=0))
    assert result == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_em_converges_to_fixed_point_of_brute_force_em(seed):
    true_network = make_random_network(seed, 5, (2, 3), max_parents=2)
    data = mask_values(bnapp.sample(true_network, 300, seed), 0.25)
    network = bnapp.fit(data, true_network.arcs)
    joint, expected = enumerate_joint(network), 0
    for row in data.codes.T:
        posterior, cell = np.zeros_like(joint), tuple(slice(None) if c < 0 else c for c in row)
        posterior[cell] = joint[cell]
        expected += posterior / posterior.sum()
    for name, family in zip(network.variables, network.structure.families, strict=True):
        table = np.einsum(expected, range(5), family) + 1 / len(network.states(name))
        assert network.table(name) == pytest.approx(table / table.sum(-1, keepdims=True), abs=1e-4)


def test_weighted_rows_fit_like_repeated_rows():
    data = mask_values(simulate_dataset(1, 500, variable_count=3), 0.2)
    arcs = [("v0", "v1"), ("v1", "v2")]
    expected = bnapp.fit(data, arcs).parameters
    assert bnapp.fit(merge_duplicate_rows(data), arcs).parameters == pytest.approx(
        expected, abs=1e-6
    )


def test_stochastic_em_warns_and_approximates_exact_em(monkeypatch):
    true_network = make_random_network(2, 6, (2, 3), max_parents=2)
    data = merge_duplicate_rows(mask_values(bnapp.sample(true_network, 20_000, 2), 0.2))
    exact_network = bnapp.fit(data, true_network.arcs)
    monkeypatch.setattr(parameters, "MAX_EXACT_COST", 0)
    monkeypatch.setattr(imputation, "MAX_IMPUTED_CASES", 8_000)
    with pytest.warns(UserWarning, match="approximate"):
        sampled_network = bnapp.fit(data, true_network.arcs)
    assert np.abs(enumerate_joint(sampled_network) - enumerate_joint(exact_network)).sum() < 0.04


def test_imputer_samples_from_posterior():
    network = make_random_network(4, 4, (2, 2))
    data = make_binary_dataset([20_000], v0=[-1], v1=[1], v2=[-1], v3=[-1])
    imputed_data = GibbsImputer(data, np.random.default_rng(0)).run_sweeps(network, 10)
    expected = enumerate_joint(network, {"v1": "s1"})
    assert count_states(imputed_data, imputed_data.variables) / 20_000 == pytest.approx(
        expected / expected.sum(), abs=0.012
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": -1}, "prior"),
        ({"prior": float("nan")}, "prior"),
        ({"arcs": [("v0", "V1")]}, "Did you mean 'v1'"),
        ({"arcs": [("v0", "v1"), ("v1", "v0")]}, "cycle"),
        ({"arcs": "v0 v1"}, "list of pairs"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_fit_rejects_invalid_arguments(arguments, message):
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.fit(simulate_dataset(0, 20), **arguments)


def test_interval_matches_beta_posterior():
    data = make_binary_dataset([12, 8, 30, 10], a=[0, 0, 1, 1], b=[0, 1, 0, 1])
    network = bnapp.fit(data, [("a", "b")])
    for evidence in ({"given": {"a": "no"}}, {"do": {"a": "no"}}):
        result = credible_intervals(network, data, **evidence)
        expected = betaincinv(8.5, 12.5, [0.025, 0.975])
        assert result.interval("b", "yes") == pytest.approx(expected, abs=0.025)
        assert result.interval("a", "no") == (1, 1)
        assert (result.rows, result.cases) == (20, 60)
    parent_interval = credible_intervals(network, data, do={"b": "no"}).interval("a", "yes")
    assert parent_interval == pytest.approx(betaincinv(40.5, 20.5, [0.025, 0.975]), abs=0.02)


def test_interval_includes_pseudo_counts_of_strong_prior():
    data = make_binary_dataset([23, 7], a=[0, 1])
    result = credible_intervals(bnapp.fit(data, prior=100), data, prior=100)
    assert result.interval("a", "yes") == pytest.approx(
        betaincinv(57, 73, [0.025, 0.975]), abs=0.01
    )


def test_intervals_have_nominal_coverage():
    true_network, given, coverage = (
        make_random_network(6, 5, (2, 3), max_parents=2),
        {"v0": "s1"},
        [],
    )
    expected = bnapp.posteriors(true_network, given).flat
    for seed in range(60):
        data = bnapp.sample(true_network, 300, seed)
        result = credible_intervals(
            bnapp.fit(data, true_network.arcs), data, given, seed=seed + 100
        )
        coverage.append(((result.low <= expected) & (expected <= result.high))[expected % 1 > 0])
    assert 0.92 < np.mean(coverage) < 0.98
