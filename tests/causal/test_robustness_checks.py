import numpy as np
import pandas as pd
from pytest import approx

import bnapp
from bnapp import effect
from bnapp.causal.covariate_diagnostics import balance, reversals
from bnapp.causal.e_value import ConfounderStrength, confounder_strength
from bnapp.causal.equivalent_graphs import over_equivalent_graphs
from bnapp.causal.implications import check_graph
from bnapp.causal.result import IntervalEstimate
from bnapp.examples.causal import find_true_network


def load_effect_arguments(name):
    project = bnapp.example_project(name)
    treatment, outcome, state = project.settings["causal question"]
    return project.data, project.network, treatment, {outcome: state}


def test_simulated_examples_are_labelled_and_estimates_match_truth():
    for name in ("hits", "karma"):
        data, *arguments = load_effect_arguments(name)
        result, truth = effect(data, *arguments), effect(find_true_network(data), *arguments)
        assert bnapp.example_project(name).source.startswith("Simulated")
        assert result.do == approx(truth.do, abs=0.03) and result.seen != approx(truth.do, abs=0.1)
        assert find_true_network(data.select_rows(np.arange(len(data))[::-1])) is None


def test_reversals_classify_mediator_and_confounder():
    data, network, *arguments = load_effect_arguments("berkeley")
    result = effect(data, network, *arguments)
    assert result.do == approx([1198 / 2691, 557 / 1835])
    (reversal,) = reversals(data, result)
    assert (reversal.variable, reversal.is_mediator, reversal.opposed) == ("department", True, 4)
    direct_effect = effect(data, network, ["gender", "department"], arguments[1])
    assert direct_effect.do[direct_effect.index("gender = female, department = A")] == approx(
        89 / 108
    )
    (reversal,) = reversals(
        load_effect_arguments("karma")[0], effect(*load_effect_arguments("karma"))
    )
    assert not reversal.is_mediator and reversal.pooled < 0 < reversal.within
    assert not reversals(load_effect_arguments("hits")[0], effect(*load_effect_arguments("hits")))


def test_balance_matches_crosstab():
    data = load_effect_arguments("hits")[0]
    frame = data.to_frame()
    expected = pd.crosstab(frame.days, frame.rating, normalize="index").to_numpy()
    assert balance(data, ["days"], "rating").shares == approx(expected)


def test_confounder_at_e_value_reproduces_risk_ratio():
    result = confounder_strength(effect(*load_effect_arguments("hits")))
    e_value = result.e_value
    # With no effect, and a confounder prevalence of 1 at one level and 1 / `e_value` at the other.
    assert e_value / (1 + (e_value - 1) / e_value) == approx(result.ratio)
    assert 1 < result.e_value_of_limit < e_value
    assert ConfounderStrength.from_ratio(IntervalEstimate(0.8, 0.7, 1.1)).e_value_of_limit == 1


def test_check_graph_detects_missing_arc_at_nominal_error_rate():
    from scipy.stats import chi2_contingency

    data, network, *_ = load_effect_arguments("hits")
    misspecified_result = check_graph(
        data, [arc for arc in network.arcs if arc != ("product type", "days")]
    )
    top_rejection, frame = misspecified_result.contradicted[0], data.to_frame()
    assert {top_rejection.first, top_rejection.second} == {"product type", "days"}
    expected = chi2_contingency(pd.crosstab(frame.days, frame["product type"]), lambda_=0)
    assert (top_rejection.statistic, top_rejection.freedom) == approx(
        (expected.statistic, expected.dof), rel=1e-2
    )
    results = [check_graph(bnapp.sample(network, 5000, seed), network) for seed in range(300)]
    assert 0.02 < np.mean([bool(result.contradicted) for result in results]) < 0.08


def test_equivalent_graphs_of_triangle_give_three_estimands():
    data, *arguments = load_effect_arguments("karma")
    result = effect(data, *arguments)
    table = over_equivalent_graphs(data, result).table.set_index("how")
    contrast = result.contrast()
    assert dict(table.graphs) == {
        "adjusting for karma": 1,
        "nothing to adjust for": 2,
        "no causal path": 3,
    }
    assert table.difference["adjusting for karma"] == contrast.difference.value
    assert table.difference["nothing to adjust for"] == approx(contrast.seen_difference)
    assert table.difference["no causal path"] == 0


def test_check_graph_controls_false_positives_with_rare_states():
    alarm = bnapp.example_network("alarm")
    results = [check_graph(bnapp.sample(alarm, 1000, seed), alarm) for seed in range(4)]
    assert sum(bool(result.contradicted) for result in results) <= 1
    incomplete_arcs = [arc for arc in alarm.arcs if arc != ("HR", "CO")]
    top_rejection = check_graph(bnapp.sample(alarm, 1000, 0), incomplete_arcs).contradicted[0]
    assert {top_rejection.first, top_rejection.second} == {"HR", "CO"}
