"""Structure learning and independence tests on simulated numeric data whose graph is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, gammaln

import bnapp
from benchmarks.simulated_networks import count_wrong_links, simulate_age_example, simulate_network
from bnapp.learning.mixed.covariance_test import CovarianceTest
from bnapp.learning.mixed.gram_score import GramScore
from bnapp.learning.mixed.graph_scores import MixedGraphScores
from bnapp.learning.search import StructureSearch
from bnapp.learning.sparse_arcs import compute_log_bayes_factor
from bnapp.monitors.config import build_config
from bnapp.monitors.overview import run_direct_tests

AGE_ARCS = [("age", "drug"), ("age", "death")]


def find_arcs(frame, weight=None, **options):
    data = bnapp.read_data(pd.DataFrame(frame), weight=weight)
    return StructureSearch(**options).find_graph(data, np.random.default_rng(0)).arcs


def run_test(first, second, *given):
    data = bnapp.read_data(pd.DataFrame(dict(zip("abcde", (first, second, *given), strict=False))))
    return CovarianceTest.from_source(data).run_test(0, 1, range(2, 2 + len(given))).p_value


@pytest.mark.parametrize("is_curved", [False, True])
@pytest.mark.parametrize("method", ["hill-climbing", "mmhc", "pc", "ges", "chow-liu"])
def test_drug_without_effect_has_no_arc_to_death(method, is_curved):
    arcs = find_arcs(simulate_age_example(10_000, 1, is_curved=is_curved), method=method)
    assert count_wrong_links(arcs, AGE_ARCS) == (0, 0)


def test_drug_with_effect_has_an_arc_to_death():
    arcs = find_arcs(simulate_age_example(20_000, 1, effect=0.3))
    assert count_wrong_links(arcs, [*AGE_ARCS, ("drug", "death")]) == (0, 0)


@pytest.mark.parametrize("effect", [0, 0.4])
def test_monitors_and_check_graph_report_only_a_true_missing_arc(effect):
    data = bnapp.read_data(simulate_age_example(20_000, 2, is_curved=True, effect=effect))
    config = build_config(bnapp.fit(data, AGE_ARCS), data, None, "learned", None)
    edges = [set(arc) for arc in run_direct_tests(config).arcs_to_try]
    assert edges == ([{"drug", "death"}] if effect else [])
    tests = bnapp.check_graph(data, AGE_ARCS)
    assert (len(tests.contradicted), tests.untested, tests.binned) == (bool(effect), 0, False)


def test_arc_strength_uses_unbinned_values():
    strengths = bnapp.arc_strength(simulate_age_example(10_000, 3), resamples=8)
    assert strengths.get_strength("age", "death") == strengths.get_strength("age", "drug") == 1
    assert strengths.get_strength("drug", "death") <= 0.25


@pytest.mark.parametrize("kind", ["gaussian", "mixed", "curved"])
def test_simulated_network_is_recovered(kind):
    frame, true_arcs = simulate_network(kind, 8, 20_000, 1)
    assert count_wrong_links(find_arcs(frame), true_arcs) == (0, 0)


def test_dependence_without_correlation_is_found_and_directed():
    x, z, w, *noise = np.random.default_rng(0).normal(size=(6, 4_000))
    frame = {"square": x**2 + noise[0] / 2, "product": x * z + noise[1] / 2, "x": x, "z": z}
    frame |= {"w": w, "spread": np.exp(w / 2) * noise[2]}
    expected = {("x", "square"), ("x", "product"), ("z", "product"), ("w", "spread")}
    assert set(find_arcs(frame)) == expected


def test_age_stays_the_cause_when_the_evidence_for_a_direction_is_weak():
    for seed in range(8):
        assert set(AGE_ARCS) <= set(find_arcs(simulate_age_example(1_000, seed)))


def test_reversible_arcs_follow_the_column_order():
    chain = np.random.default_rng(0).normal(size=(3, 2_000)).cumsum(axis=0)
    assert find_arcs(dict(zip("abc", chain[::-1], strict=True))) == (("a", "b"), ("b", "c"))


@pytest.mark.parametrize("method", ["hill-climbing", "mmhc", "pc", "ges", "chow-liu"])
def test_constraints_hold(method):
    frame, true_arcs = simulate_network("curved", 6, 1_000, 1)
    forbidden = [true_arcs[0], true_arcs[0][::-1]]
    options = {"required": [("v5", "v4")], "forbidden": forbidden, "tiers": [["v3"], ["v2", "v1"]]}
    graph = bnapp.Graph(list(frame), find_arcs(frame, method=method, max_parents=1, **options))
    assert ("v5", "v4") in graph.arcs
    assert not {*forbidden, ("v2", "v3"), ("v1", "v3")}.intersection(graph.arcs)
    assert max(len(graph.parents(name)) for name in graph.variables) == 1


def test_tan_joins_the_numeric_variables_that_are_dependent_given_the_group():
    rng = np.random.default_rng(0)
    group, (x, *noise) = rng.integers(2, size=3_000), rng.normal(size=(3, 3_000))
    frame = {"g": group, "y": x**2 + noise[0] + 3 * group, "x": x, "z": x + noise[1] + 3 * group}
    arcs = [arc for arc in find_arcs(frame, method="tan", group="g") if "g" not in arc]
    assert count_wrong_links(arcs, [("x", "y"), ("x", "z")]) == (0, 0)


def test_values_missing_at_random_add_no_arc():
    frame, rng = simulate_age_example(20_000, 4), np.random.default_rng(0)
    frame["pressure"] = frame["age"] + rng.normal(0, 10, len(frame))
    frame["age"] = frame["age"].mask(rng.random(len(frame)) < 0.1 + 0.4 * frame["death"])
    frame["pressure"] = frame["pressure"].mask(rng.random(len(frame)) < 0.3)
    assert count_wrong_links(find_arcs(frame), [*AGE_ARCS, ("age", "pressure")]) == (0, 0)


def test_counts_are_cases_and_sampling_weights_are_not():
    frame = simulate_age_example(40_000, 5, effect=0.3)
    table = frame.round().value_counts().reset_index()
    expected = [*AGE_ARCS, ("drug", "death")]
    assert count_wrong_links(find_arcs(table, "count"), expected) == (0, 0)
    frame = simulate_age_example(3_000, 5)
    frame["weight"] = np.random.default_rng(0).integers(100, 900, len(frame))
    assert count_wrong_links(find_arcs(frame, "weight"), AGE_ARCS) == (0, 0)


@pytest.mark.parametrize("row_count", [30, 3_000])
def test_degenerate_columns_keep_their_dependence(row_count):
    x, z, noise = np.random.default_rng(0).normal(size=(3, row_count))
    frame = {
        "x": x * 1e12,
        "copy": x * 1e-12,
        "z": z,
        "sum": x + z,
        "y": np.maximum(z + noise / 4, 0),
    }
    frame |= {"rare": np.where(np.arange(row_count) == 7, "a", "b")}
    arcs = find_arcs(frame)
    assert {"x", "copy"} in map(set, arcs)
    assert {name for arc in arcs for name in arc} == {"x", "copy", "z", "sum", "y"}


def test_text_state_depends_on_another_variable():
    rng = np.random.default_rng(0)
    age, income, other = rng.normal(size=(3, 4_000))
    income = np.where(rng.random(4_000) < expit(age - 3.5), "refused", income.round(3).astype(str))
    frame = pd.DataFrame({"age": age, "income": income, "other": other})
    assert "income" in bnapp.read_data(frame).numeric_variables
    assert count_wrong_links(find_arcs(frame), [("age", "income")]) == (0, 0)


@pytest.mark.parametrize("method", ["hill-climbing", "pc"])
def test_many_state_columns_learn_their_chain(method):
    rng, columns = np.random.default_rng(0), [np.random.default_rng(1).integers(200, size=5_000)]
    for copy_probability in (0.7, 0.7, 0.7, 0):
        copies, noise = rng.permutation(200)[columns[-1]], rng.integers(200, size=5_000)
        columns.append(np.where(rng.random(5_000) < copy_probability, copies, noise))
    labels = {name: tuple(map(str, range(200))) for name in "abcde"}
    network = bnapp.learn(bnapp.Dataset(labels, np.array(columns)), method=method)
    assert set(network.arcs) == {("a", "b"), ("b", "c"), ("c", "d")}


def test_many_state_parent_separates_its_numeric_children():
    rng = np.random.default_rng(0)
    codes, means = rng.integers(120, size=6_000), rng.normal(size=120)
    frame = {name: means[codes] + rng.normal(size=6_000) for name in "xy"}
    frame |= {"z": rng.normal(size=6_000), "site": pd.Categorical([f"s{code}" for code in codes])}
    assert set(find_arcs(frame)) == {("site", "x"), ("site", "y")}


def test_bayes_factor_matches_the_dense_formula():
    table = np.random.default_rng(0).poisson(0.3, (6, 9)) + 4.0 * np.eye(6, 9) + np.eye(6, 9, 3)
    marginal = table.sum(axis=0) / table.sum()
    likelihoods = [
        (gammaln(total * marginal + table) - gammaln(total * marginal)).sum()
        - (gammaln(total + table.sum(axis=1)) - gammaln(total)).sum()
        for total in (0.09, 0.9, 9, 90)
    ]
    expected = max(likelihoods) - (table * np.log(marginal)).sum()
    assert compute_log_bayes_factor(table) == pytest.approx(expected)


def test_linear_score_is_the_bic_of_least_squares():
    values = np.random.default_rng(0).normal(size=(4, 300)).cumsum(axis=0)

    def compute_bic(parents):
        design = np.column_stack([np.ones(300), *values[sorted(parents)]])
        [squares] = np.linalg.lstsq(design, values[3])[1]
        return -150 * np.log(squares) - len(parents) * np.log(300) / 2

    score = GramScore.from_correlation(np.corrcoef(values), 300)
    expected = [compute_bic({0, 2} ^ {other}) - compute_bic({0, 2}) for other in range(3)]
    assert score.compute_deltas(3, (0, 2), np.ones(4, bool))[:3] == pytest.approx(expected)


def test_arc_information_is_the_mutual_information():
    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    data, graph = (
        bnapp.read_data(pd.DataFrame({"x": x, "y": x + noise})),
        bnapp.Graph(["x", "y"], [("x", "y")]),
    )
    information = MixedGraphScores(data, [graph]).compute_information(("x", "y"), ["x"])
    assert information == pytest.approx(np.log(2) / 2, abs=0.015)


@pytest.mark.parametrize("case", ["links", "heteroscedastic", "rare"])
def test_covariance_test_holds_its_level(case):
    p_values = []
    for rng in map(np.random.default_rng, range(30)):
        x, z, *noise = rng.normal(size=(4, 1_500))
        if case == "links":
            first, second = np.tanh(x + z) + noise[0] / 3, np.exp(x * z / 2 + noise[1] / 2)
        elif case == "heteroscedastic":
            first, second = np.exp(x) * noise
        else:
            first, second = rng.random((2, 1_500)) < expit(x - 4)
        p_values.append(run_test(first, second, x, z))
    assert np.count_nonzero(np.less(p_values, 0.05)) <= 4


def test_covariance_test_finds_an_interaction_with_a_condition():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 2_000))
    assert run_test(rng.random(2_000) < expit(x * z), x, z) < 1e-8
