"""Sensitivity on networks with regressions, compared with `posteriors` and with closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, ndtr

import bnapp
from bnapp import Coefficient, Parameter
from bnapp.model.cpds import LogisticCPD
from bnapp.model.terms import Feature, LinearPredictor
from bnapp.sensitivity.covariation import replace_parameter
from bnapp.sensitivity.messages import describe_ranking
from tests.inference.numeric_networks import build_logistic, build_network, build_normal

SLOPES = {"a": 2.0, "b": -1.0, "c": 0.0, "d": 0.0, "e": 0.0}


def add_tables(network, parents, tables):
    arguments = network.to_arguments()
    arguments["states"] |= dict.fromkeys(tables, ("no", "yes"))
    arguments["parents"] |= parents
    return bnapp.Network(**arguments | {"tables": tables})


@pytest.fixture(scope="module")
def network():
    regressions = {
        "age": build_normal(50, 10),
        "weight": build_normal(40, 8, age=0.6),
        "ill": build_logistic(-8, age=0.1, weight=0.03),
    }
    tables = {"test": [[0.9, 0.1], [0.2, 0.8]]}
    return add_tables(build_network(regressions), {"test": ["ill"]}, tables)


def build_wide_network(leaf):
    """Return a network whose leaf `y` is too large for a table."""
    return build_network({name: build_normal(0, 1) for name in SLOPES} | {"y": leaf})


def get_answer(network, target, given, do=None):
    [(name, label)] = target.items()
    return bnapp.posteriors(network, given, do)[name][label]


def test_coefficients_are_in_units_and_match_logistic_formula(network):
    ranking = bnapp.rank_parameters(network, {"ill": True}, {"age": 70, "weight": 90.5})
    probability = expit(-8 + 7 + 0.03 * 90.5)
    assert ranking.answer == pytest.approx(probability) and ranking.exact
    table = ranking.table.set_index("parameter")
    effect = table.loc["effect of age on the log odds of ill = yes"]
    assert effect.value == pytest.approx(0.1)
    assert effect.derivative == pytest.approx(probability * (1 - probability) * 20, rel=0.01)
    baseline = table.loc["baseline log odds of ill = yes"]
    assert baseline.value == pytest.approx(-8 + 5 + 0.03 * 70, abs=0.02)
    assert baseline.margin == pytest.approx(-8 + 7 + 0.03 * 90.5, abs=1e-3)
    assert set(table.variable) == {"ill", "test"} and len(table) == 3 + 4
    # One step is 0.4 in log odds per standard deviation of the parent, which is 10.
    assert "from 0.03 to 0.06982 per unit of weight" in describe_ranking(ranking, ranking.top(1))


@pytest.mark.parametrize(
    "target, given, do",
    [
        ({"age": "high"}, {"weight": 83.2, "test": "yes"}, {}),
        ({"weight": "low"}, {"age": "high", "test": "no"}, {}),
        ({"test": "yes"}, {}, {"weight": 100}),
        ({"ill": "yes"}, {"test": "yes"}, {"age": "low"}),
    ],
)
def test_ranking_and_tuning_equal_posteriors_of_changed_network(network, target, given, do):
    ranking = bnapp.rank_parameters(network, target, given, do=do)
    assert ranking.answer == pytest.approx(get_answer(network, target, given, do))
    influences = ranking.top(20)
    assert {type(item.parameter) for item in influences} == {Parameter, Coefficient}
    for item in influences:
        changed_network = replace_parameter(network, item.parameter, item.perturbed_values[1])
        assert item.nudged[1] == pytest.approx(get_answer(changed_network, target, given, do))
        if item.flips_at is not None:
            changed_network = replace_parameter(network, item.parameter, item.flips_at)
            assert get_answer(changed_network, target, given, do) == pytest.approx(0.5, abs=1e-3)
    goal = ranking.answer + 0.03
    tuning = bnapp.tune(network, target, given, goal=goal, do=do)
    assert len(tuning) == len(tuning.table) > 2
    for change in (*tuning.top(20), *tuning.whole_tables):
        tuned_network = change.apply(network)
        assert get_answer(tuned_network, target, given, do) == pytest.approx(goal)
        assert tuned_network.regressions.keys() == network.regressions.keys()


def test_curve_and_surface_equal_posteriors(network):
    target, given = {"age": "high"}, {"weight": 83.2, "test": "yes"}
    slope, entry = Coefficient("weight", "age"), Parameter("test", "yes", {"ill": "no"})
    for parameter in slope, entry:
        curve = bnapp.sensitivity_curve(network, target, given, parameter)
        changed_network = replace_parameter(network, parameter, curve.values[7])
        assert curve.answers[7] == pytest.approx(get_answer(changed_network, target, given))
    surface = bnapp.sensitivity_surface(network, target, given, slope, entry)
    assert surface.now == pytest.approx((0.6, 0.1))
    changed_network = replace_parameter(network, entry, surface.second_values[2])
    assert surface.answers[4, 2] == pytest.approx(get_answer(changed_network, target, given))


def test_counted_numeric_variable_has_one_parameter_per_range(network):
    network, target, given = (
        network.with_tables({"age": network.table("age")}),
        {"ill": "yes"},
        {"weight": 75},
    )
    table = bnapp.rank_parameters(network, target, given).table
    assert set(table.state[table.variable == "age"]) == {"low", "high"}
    curve = bnapp.sensitivity_curve(network, target, given, Parameter("age", "high"))
    assert curve.answers[-1] == pytest.approx(get_answer(network, target, {**given, "age": "high"}))
    [change] = bnapp.tune(network, target, given, goal=curve.answers[70]).whole_tables
    assert get_answer(change.apply(network), target, given) == pytest.approx(curve.answers[70])


def test_transformed_variable_with_mass_at_zero_has_coefficients_in_units():
    transform = Feature("spend", "line", (1, 10, 100), (0, 1, 2))
    selector = LogisticCPD(LinearPredictor.from_constant(0, -1))
    spend = replace(
        build_normal(1.5, 0.1, x=0.1), transform=transform, atoms=(0,), selector=selector
    )
    network = build_network({"x": build_normal(0, 1), "spend": spend})
    table = bnapp.rank_parameters(network, {"spend": "high"}, {"x": -1}).table
    expected = {
        "baseline of spend": 55,
        "effect of x on spend": 9,
        "baseline log odds of spend = 0": -1,
    }
    assert dict(zip(table.parameter, table.value, strict=True)) == pytest.approx(expected, rel=0.01)


def test_wide_gaussian_network_matches_closed_form():
    network = build_wide_network(build_normal(0, 1, **SLOPES))
    ranking = bnapp.rank_parameters(network, {"y": "high"}, {"c": 1})
    score = -network.scales["y"].cuts[14] / np.sqrt(6)
    assert ranking.exact and ranking.answer == pytest.approx(ndtr(score))
    slope = np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi * 6)
    derivatives = ranking.table.set_index("parameter").derivative
    assert derivatives[["baseline of a", "baseline of y"]].tolist() == pytest.approx(
        [2 * slope, slope], rel=1e-4
    )
    information = bnapp.mutual_information(network, "a", {"c": 1})
    assert next(iter(information.bits)) == "y" and information.bits["b"] == 0


def test_sampled_network_equals_posteriors_and_is_flagged():
    wide_network = build_wide_network(build_logistic(-1, **SLOPES))
    network = add_tables(wide_network, {"test": ["y"]}, {"test": [[0.9, 0.1], [0.2, 0.8]]})
    for given in {}, {"test": "yes"}:
        ranking = bnapp.rank_parameters(network, {"y": "yes"}, given)
        assert ranking.answer == pytest.approx(get_answer(network, {"y": "yes"}, given))
        assert not ranking.exact and "estimated from a sample" in describe_ranking(ranking, [])
        for item in ranking.top(3):
            changed_network = replace_parameter(network, item.parameter, item.perturbed_values[1])
            assert item.nudged[1] == pytest.approx(
                get_answer(changed_network, {"y": "yes"}, given), abs=0.015
            )
    information = bnapp.mutual_information(network, "y")
    prior = get_answer(network, {"y": "yes"}, {})
    tables = {"y": [1 - prior, prior], "test": network.table("test")}
    reduced_network = bnapp.Network(dict.fromkeys(tables, ("no", "yes")), {"test": ["y"]}, tables)
    expected = bnapp.mutual_information(reduced_network, "y").bits["test"]
    assert information.bits["test"] == pytest.approx(expected, rel=0.05)
    assert information.bits["a"] > information.bits["b"] > 0.03 > 0.002 > information.bits["c"]
    strengths = bnapp.arc_influence(network).strengths
    assert strengths["a", "y"] == pytest.approx(2 * expit(2 * 1.645) - 1, abs=0.02)
    assert strengths["c", "y"] == 0 and strengths["y", "test"] == pytest.approx(0.7)


def test_mutual_information_uses_ranges_of_target(network):
    result = bnapp.mutual_information(network, "age", {"weight": 80})
    fine_masses = bnapp.joint(network, ["age", "ill"], {"weight": 80}).values
    masses = np.array([fine_masses[:15].sum(axis=0), fine_masses[15:].sum(axis=0)])
    ratios = masses / np.outer(masses.sum(axis=1), masses.sum(axis=0))
    assert result.bits["ill"] == pytest.approx((masses * np.log2(ratios)).sum())
    assert result.entropy <= 1 and result.exact


@pytest.mark.parametrize(
    "target, parameter, message",
    [
        ({"age": 60}, Coefficient("age"), "needs a range of 'age'"),
        ({"age": "low"}, Parameter("age", "bin 3"), "computed from a regression"),
        ({"age": "low"}, Coefficient("test"), "has a table and no regression"),
        ({"age": "low"}, Coefficient("weight", "ill"), "must name one coefficient of 'weight'"),
    ],
)
def test_invalid_arguments_raise_input_error(network, target, parameter, message):
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.sensitivity_curve(network, target, None, parameter)
