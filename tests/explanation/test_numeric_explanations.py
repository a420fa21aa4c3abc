"""Explanations on networks with regressions, compared with `posteriors` and with simulation."""

import numpy as np
import pytest
from scipy.special import expit

import bnapp
from bnapp.explanation import search
from bnapp.explanation.messages import describe_beliefs, describe_evidence_probability
from tests.inference.numeric_networks import build_logistic, build_network, build_normal

SLOPES = {"a": 2.0, "b": -1.0, "c": 0.0, "d": 0.0, "e": 0.0}


@pytest.fixture(scope="module")
def network():
    return build_network(
        {
            "age": build_normal(50, 10),
            "weight": build_normal(40, 8, age=0.6),
            "drug": build_logistic(-5, age=0.1),
            "death": build_logistic(-8, age=0.1, weight=0.03),
        }
    )


@pytest.fixture(scope="module", params=["logistic", "normal"])
def wide_network(request):
    """A network whose leaf `y` is too large for a table, and depends on `a` and `b` only."""
    leaf = (
        build_logistic(0, **SLOPES) if request.param == "logistic" else build_normal(0, 1, **SLOPES)
    )
    return build_network({name: build_normal(0, 1) for name in SLOPES} | {"y": leaf})


def sum_joint(network, hypothesis, given, do=None):
    values = bnapp.joint(network, list(hypothesis), given, do).values
    for name, label in hypothesis.items():
        if name in network.scales:
            values = values[slice(*network.scales[name].get_range(label)[1:])].sum(axis=0)
        else:
            values = values[network.states(name).index(label)]
    return values


@pytest.mark.parametrize("max_hypotheses", [1000, 0])
@pytest.mark.parametrize(
    "given, do", [({"weight": 91.5, "death": True}, {}), ({"death": "yes"}, {"weight": "high"})]
)
def test_explain_sums_fine_joint_into_ranges(network, monkeypatch, max_hypotheses, given, do):
    monkeypatch.setattr(search, "MAX_EXACT_HYPOTHESES", max_hypotheses)
    result = bnapp.explain(network, given, ["age", "drug"], None, "all", do=do)
    assert result.rows[0].hypothesis["age"] == "high" and not result.is_sampled
    assert max(len(row.hypothesis) for row in result.rows) == 2
    for row in result.rows:
        assert row.prior == pytest.approx(sum_joint(network, row.hypothesis, None, do))
        assert row.posterior == pytest.approx(sum_joint(network, row.hypothesis, given, do))


def test_explain_samples_network_without_table(wide_network):
    is_numeric = "y" in wide_network.scales
    given = {"y": 2.0 if is_numeric else "yes"}
    result = bnapp.explain(wide_network, given)
    assert result.is_sampled and "estimates from a sample" in result.sentence
    assert result.rows[0].hypothesis == {"a": "high"}
    assert all(row.hypothesis.keys() <= {"a", "b"} for row in result.rows)

    a, b = np.random.default_rng(1).normal(size=(2, 400_000))
    weights = np.exp(-((2 - 2 * a + b) ** 2) / 2) if is_numeric else expit(2 * a - b)
    is_high, is_low = a >= wide_network.scales["a"].cuts[14], b < wide_network.scales["b"].cuts[14]

    def compute_gbf(is_match):
        return np.average(weights, weights=is_match) / np.average(weights, weights=~is_match)

    assert result.rows[0].gbf == pytest.approx(compute_gbf(is_high), rel=0.05)
    pair_result = bnapp.weigh_findings(wide_network, {"a": "high", "b": "low"}, given)
    assert pair_result.rows[0].bayes_factor == pytest.approx(
        compute_gbf(is_high & is_low), rel=0.05
    )
    assert not pair_result.exact

    [row] = bnapp.explain(wide_network, given, ["a"], refuted=True).rows
    assert row.posterior == pytest.approx(bnapp.posteriors(wide_network, given)["a"]["low"])


def test_finding_weights_equal_posteriors(network, wide_network):
    label = "high" if "y" in wide_network.scales else "yes"
    for model, name, state, given in [
        (network, "weight", "high", {"age": 71, "drug": True}),
        (wide_network, "y", label, {"a": 1.5, "b": "0.5"}),
    ]:
        result = bnapp.weigh_findings(model, {name: state}, given)
        assert result.posterior == pytest.approx(bnapp.posteriors(model, given)[name][state])
        for row, other in zip(result.rows, reversed(given), strict=True):
            expected = bnapp.posteriors(model, {other: given[other]})[name][state]
            assert row.without == pytest.approx(expected)


def test_finding_weights_can_skip_each_finding_alone(wide_network):
    hypothesis, given = {"a": "high"}, {"b": 1, "c": 0, "d": 0, "e": 0}
    result = bnapp.weigh_findings(wide_network, hypothesis, given, alone=False)
    assert result.table.alone.isna().all() and (result.table.bayes_factor == 1).all()
    assert "any one finding can go" in result.sentence


def test_belief_update_reports_ranges(network):
    update = bnapp.belief_update(network, {"age": "71"}, {"drug": True})
    assert (update.given, update.do) == ({"age": 71.0}, {"drug": "yes"})
    change = next(change for change in update.moves(2) if change.variable == "weight")
    assert change.state == "high"
    assert change.after == pytest.approx(update.after["weight"]["high"])
    rows = update.table.query("variable == 'weight'").set_index("state")
    assert list(rows.index) == [item.label for item in network.scales["weight"].ranges]
    assert rows.change["high"] == pytest.approx(change.after - change.before)
    sentence = describe_beliefs(update, change, False)
    assert sentence.startswith("If drug is set to yes, and given age = 71, the chance of weight =")
    assert not describe_evidence_probability(update)


def test_hypothesis_must_be_range(network):
    with pytest.raises(bnapp.InputError, match="needs a range of 'age', not the number 60"):
        bnapp.weigh_findings(network, {"age": 60}, {"death": "yes"})
    with pytest.raises(bnapp.InputError, match="range of 'age'"):
        bnapp.explain(network, {"death": "yes"}, without=[{"age": "bin 3"}])
    rows = bnapp.explain(network, {"death": "yes"}, rule="all", without=[{"age": "high"}]).rows
    assert rows and all(row.hypothesis.get("age") != "high" for row in rows)
