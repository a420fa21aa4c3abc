"""Finding weights and belief updates, compared with enumeration."""

import math

import numpy as np
import pytest

import bnapp
from bnapp.explanation.findings import belief_update, weigh_findings
from tests.oracles import compute_marginal, enumerate_joint, make_random_network


@pytest.fixture
def asia():
    return bnapp.example_network("asia")


@pytest.mark.parametrize("seed", range(6))
def test_finding_factor_equals_conditional_odds_ratio(seed):
    network = make_random_network(seed, 6, state_range=(2, 2))
    given, do = {"v2": "s0", "v3": "s1", "v4": {"s0": 0.7, "s1": 0.2}}, {"v5": "s0"}

    def compute_odds(findings):
        joint = compute_marginal(network, enumerate_joint(network, findings, do), ["v0", "v1"])
        return joint[1, 0] / (joint.sum() - joint[1, 0])

    weights = weigh_findings(network, {"v0": "s1", "v1": "s0"}, given, do)
    for row in weights.rows:
        name = row.finding[:2]
        other_findings = {other: finding for other, finding in given.items() if other != name}
        assert row.bayes_factor == pytest.approx(compute_odds(given) / compute_odds(other_findings))
        assert row.bayes_factor_alone == pytest.approx(
            compute_odds({name: given[name]}) / compute_odds({})
        )
    magnitudes = np.abs(np.log(weights.table.bayes_factor))
    assert magnitudes.is_monotonic_decreasing


def test_redundant_findings_are_scored_alone(asia):
    weights = weigh_findings(asia, {"either": "yes"}, {"tub": "yes", "lung": "yes"})
    assert [(row.bayes_factor, row.bayes_factor_alone) for row in weights.rows] == [
        (1, math.inf)
    ] * 2
    assert "any one finding can go" in weights.sentence
    assert "No finding" in weigh_findings(asia, {"tub": "yes"}, {"smoke": "yes"}).sentence


def test_moves_excludes_evidence_and_unchanged_variables(asia):
    moves = belief_update(asia, do={"bronc": "yes"}).moves(5)
    assert [(move.variable, move.state) for move in moves] == [("dysp", "yes")]


def test_belief_update_copies_and_freezes_evidence(asia):
    likelihoods = {"yes": 0.8, "no": 0.1}
    update = belief_update(asia, {"xray": likelihoods})
    likelihoods["yes"] = 0
    assert update.given == {"xray": {"yes": 0.8, "no": 0.1}}
    with pytest.raises(TypeError, match="immutable"):
        update.given["xray"]["yes"] = 0
