"""Bins, regressions and missing values of networks with numeric variables, on simulated data."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bnapp
from bnapp.inference.plan import get_plan
from bnapp.learning import bin_selection, numeric_parameters
from bnapp.learning.parameters import estimate_parameters
from bnapp.learning.summary import summarise
from bnapp.model.graph import Graph
from tests.learning.datasets import simulate_age_frame

AGE_ARCS = [("age", "drug"), ("age", "death")]


def fit_with_caveat(frame, arcs, **options):
    data = bnapp.read_data(frame, **options)
    return estimate_parameters(data, Graph(data.variables, arcs), prior=1)


def compute_mean(network, name, **given):
    return bnapp.posteriors(network, given).summarise(name).mean


def test_age_example_has_no_effect_and_the_observed_gap():
    frame = simulate_age_frame(20_000)
    network = bnapp.learn(frame, tiers=[["age"], ["drug"], ["death"]])
    assert set(network.arcs) == set(AGE_ARCS)
    rates = (frame.death == "yes").groupby(frame.drug).mean()
    for argument, expected in [("do", 0), ("given", rates["yes"] - rates["no"])]:
        treated, untreated = (
            bnapp.posteriors(network, **{argument: {"drug": state}})["death"]["yes"]
            for state in ("yes", "no")
        )
        assert treated - untreated == pytest.approx(expected, abs=0.01)
    assert bnapp.posteriors(network, {"age": 85})["death"]["yes"] == pytest.approx(
        expit(2), abs=0.02
    )


def test_fine_bins_are_nested_round_and_finer_in_the_tails():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.lognormal(7, 1, 5_000), "y": rng.normal(size=5_000) * 1e-9})
    frame["spent"] = frame.x * (rng.random(5_000) > 0.06)
    data = bnapp.read_data(frame)
    network = bnapp.fit(data)
    for name, scale in network.scales.items():
        assert 28 <= scale.bin_count <= 32
        assert tuple(item.label for item in scale.ranges) == data.states(name)
        range_cuts = tuple(scale.cuts[item.start - 1] for item in scale.ranges[1:])
        assert range_cuts == data.recipe.get_rule(name).cuts
        assert all(float(f"{cut:.3g}") == cut for cut in scale.cuts)
        assert scale.proportions[-1] < 0.01 < np.median(scale.proportions)
    assert network.states("spent")[0] == "0"
    assert network.table("spent")[0] == pytest.approx((frame.spent == 0).mean(), abs=0.002)
    encoded_codes = bnapp.read_data(frame, like=network).codes
    np.testing.assert_array_equal(encoded_codes, data.align_to(network).codes)


def test_bin_count_follows_rows_and_distinct_values():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=900)})
    frame["rating"] = np.arange(900) % 7 / 2
    assert len(bnapp.fit(frame[:30]).states("x")) == 5
    assert len(bnapp.fit(frame).states("rating")) == 7


def test_bins_shrink_for_large_families_and_cliques():
    names = [f"x{index}" for index in range(16)]
    values = np.random.default_rng(0).normal(size=(1_100, len(names) + 1))
    data = bnapp.read_data(pd.DataFrame(values, columns=[*names, "isolated"]))
    grid_arcs = [(a, b) for a, b in zip(names, names[4:], strict=False)]
    grid_arcs += [(names[i], names[i + 1]) for i in range(16) if i % 4 < 3]
    network = bnapp.fit(data, [*grid_arcs, ("x0", "x15"), ("x3", "x15")])
    assert get_plan(network.structure).cell_count <= bin_selection.TARGET_PLAN_CELLS
    assert math.prod(len(network.states(v)) for v in network.get_family("x15")) <= 300_000
    assert min(network.structure.sizes) >= 8
    assert len(network.states("isolated")) == 32


def test_own_bins_give_the_counted_tables_and_still_take_numbers():
    frame = simulate_age_frame(2_000)
    network = bnapp.fit(bnapp.read_data(frame, bins=3), AGE_ARCS)
    labelled = bnapp.fit(bnapp.read_data(frame, as_labels=True), AGE_ARCS)
    assert not labelled.scales and not labelled.regressions
    np.testing.assert_array_equal(network.parameters, labelled.parameters)
    assert bnapp.posteriors(network, {"age": 89})["death"]["yes"] == pytest.approx(
        expit(2.4), abs=0.04
    )


def test_heaped_values_keep_their_proportions():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 61, 2_000)
    counts = np.where(rng.random(2_000) < 0.4, np.ceil(counts / 5) * 5, counts)
    network = bnapp.fit(pd.DataFrame({"count": counts}))
    codes = network.scales["count"].find_states(counts)
    np.testing.assert_allclose(network.table("count"), np.bincount(codes) / 2_000, atol=0.002)


def test_values_missing_at_random_give_unbiased_estimates():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3_000)
    y = 2 * x + rng.normal(size=3_000)
    frame = pd.DataFrame({"x": np.where(rng.random(3_000) < expit(y - 1), np.nan, x), "y": y})
    assert frame.x.mean() < -0.3
    result = fit_with_caveat(frame, [("x", "y")])
    assert "approximate" in result.caveat
    assert compute_mean(result.network, "x") == pytest.approx(0, abs=0.07)
    for value in (-1, 1.5):
        assert compute_mean(result.network, "y", x=value) == pytest.approx(2 * value, abs=0.2)


def test_missing_categories_and_duplicates_are_imputed():
    rng = np.random.default_rng(0)
    group = rng.random(2_000) < 0.3
    x = rng.normal(2 * group)
    frame = pd.DataFrame({"group": np.where(group, "b", "a"), "x": x, "copy": (2.54 * x).round(2)})
    frame["y"] = frame["copy"] + rng.normal(size=2_000)
    frame.loc[rng.random(2_000) < 0.7 * (frame.y > 2), "group"] = None
    frame.loc[rng.random(2_000) < 0.3, ["x", "copy"]] = np.nan
    frame.loc[rng.random(2_000) < 0.2, "x"] = np.nan
    network = fit_with_caveat(frame, [("group", "x"), ("x", "copy"), ("copy", "y")]).network
    assert network.table("group")[1] == pytest.approx(0.3, abs=0.03)
    assert compute_mean(network, "y", copy=6) == pytest.approx(6, abs=0.15)
    assert network.regressions["copy"].summarise({"x": np.array(1.0)}).deviation < 0.05


def test_missing_leaves_need_no_imputation():
    frame = simulate_age_frame(500)
    frame.loc[frame.age > 80, "death"] = None
    result = fit_with_caveat(frame, AGE_ARCS)
    expected = bnapp.fit(frame.dropna(), AGE_ARCS).regressions["death"]
    assert not result.caveat
    assert repr(result.network.regressions["death"]) == repr(expected)


def test_column_with_no_value_in_the_training_rows_is_uninformative():
    frame = simulate_age_frame(400)
    frame.loc[20:, "age"] = np.nan
    network = bnapp.fit(bnapp.read_data(frame).select_rows(slice(20, None)), AGE_ARCS)
    assert network.table("age").min() > 0.2
    assert np.ptp(network.table("death")[:, 1]) < 0.1


def test_weights_count_as_cases():
    frame = simulate_age_frame(20_000)
    frame.loc[::5, "age"] = np.nan
    counts = frame.value_counts(dropna=False).reset_index(name="cases")
    network = fit_with_caveat(counts, AGE_ARCS, weight="cases").network
    assert bnapp.posteriors(network, {"age": 75})["death"]["yes"] == pytest.approx(
        expit(1), abs=0.02
    )


def test_large_data_is_sampled_for_regressions_and_counted_in_full(monkeypatch):
    monkeypatch.setattr(numeric_parameters, "MAX_REGRESSION_ROWS", 500)
    frame = simulate_age_frame(3_000)
    with pytest.warns(UserWarning, match="sample of 500 rows"):
        network = bnapp.fit(frame, [("age", "death")], prior=0)
    assert network.table("drug")[1] == pytest.approx((frame.drug == "yes").mean(), rel=1e-12)


def test_information_of_an_arc_uses_the_values():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5_000)
    frame = pd.DataFrame({"x": x, "y": 3 * x + rng.normal(size=5_000)})
    frame["z"] = x + rng.normal(size=5_000)
    information = summarise(frame, [("x", "y"), ("x", "z"), ("y", "z")]).information
    assert information["x", "y"] == pytest.approx(math.log2(10) / 2, abs=0.06)
    assert information["y", "z"] < 0.002


def test_cross_validation_scores_densities_whatever_the_bins():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2_000)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=2_000)})
    models = {"linked": [("x", "y")], "empty": []}
    best, other = bnapp.cross_validate(frame, models, folds=3).standings
    assert best.model == "linked"
    assert best.log_score == pytest.approx(-math.log(2 * math.pi * math.e), abs=0.06)
    assert other.behind == pytest.approx(math.log(2) / 2, abs=3 * other.error)
    coarse_result = bnapp.cross_validate(bnapp.read_data(frame, bins=2), models, folds=3)
    assert coarse_result.standings[0].log_score == pytest.approx(best.log_score)


@pytest.mark.parametrize("row_count", [1_000, 12_000])
def test_interval_at_a_number_matches_the_logistic_standard_error(row_count):
    data = bnapp.read_data(frame := simulate_age_frame(row_count)[["age", "death"]])
    network = bnapp.fit(data, [("age", "death")])
    intervals = bnapp.credible_intervals(network, data, {"age": 70})
    design, rates = (
        np.column_stack([np.ones(row_count), frame.age - 70]),
        expit((frame.age - 65) / 10),
    )
    variance = np.linalg.inv(design.T * np.asarray(rates * (1 - rates)) @ design)[0, 0]
    low, high = intervals.interval("death", "yes")
    assert low < intervals.posteriors["death"]["yes"] < high
    assert high - low == pytest.approx(3.92 * expit(0.5) * expit(-0.5) * variance**0.5, rel=0.35)


def test_intervals_of_ranges_and_means():
    values = np.random.default_rng(0).normal(50, 10, 900)
    data = bnapp.read_data(pd.DataFrame({"x": values}))
    intervals = bnapp.credible_intervals(network := bnapp.fit(data), data)
    low, high = intervals.get_mean_interval("x")
    assert low < values.mean() < high
    assert high - low == pytest.approx(3.92 * 10 / 30, rel=0.35)
    low, high = intervals.interval("x", label := data.states("x")[0])
    assert low < intervals.posteriors["x"][label] < high < low + 0.08
    match_count = bnapp.credible_intervals(network, data, {"x": label}).rows
    assert match_count == (data.get_column("x") == 0).sum()


@pytest.mark.parametrize("options", [{}, {"target": "tax"}])
def test_exact_line_extrapolates_despite_outliers(options):
    spend = np.random.default_rng(0).lognormal(5, 1.2, 700).round(2).clip(30)
    network = bnapp.learn(pd.DataFrame({"spend": spend, "tax": (0.2 * spend).round(2)}), **options)
    for value in (500, 2 * spend.max()):
        summary = bnapp.posteriors(network, {"spend": value}).summarise("tax")
        assert summary.mean == pytest.approx(0.2 * value, rel=0.01)


def test_risk_does_not_reverse_beyond_the_data():
    rng = np.random.default_rng(0)
    has_defaulted = rng.random(5_000) < 0.1
    balance = np.where(has_defaulted, rng.normal(1750, 300, 5_000), rng.normal(800, 450, 5_000))
    frame = pd.DataFrame({"default": has_defaulted, "balance": balance})
    network = bnapp.fit(frame, [("default", "balance")])
    risks = [bnapp.posteriors(network, {"balance": x})["default"][True] for x in (2_200, 9_000)]
    assert min(risks) > 0.7


def test_text_state_in_confounder_gives_no_false_arc():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 90, 20_000).round(1)
    drug, death = (rng.random(20_000) < 1 / (1 + np.exp((c - age) / 10)) for c in (55, 65))
    cells = np.where(rng.random(20_000) < 0.05, "refused", age.astype(str))
    network = bnapp.learn(pd.DataFrame({"age": cells, "drug": drug, "death": death}))
    assert {"drug", "death"} not in map(set, network.arcs) and "refused" in network.states("age")
