"""The variable elimination walkthrough, compared with enumeration."""

import numpy as np
import pytest

import bnapp
from bnapp.inference.walkthrough import eliminate
from tests.inference.numeric_networks import build_network, build_normal
from tests.oracles import compute_marginal, enumerate_joint, make_random_network


@pytest.mark.parametrize("seed", range(12))
def test_eliminate_matches_posterior_in_any_order(seed):
    network = make_random_network(seed, state_range=(2, 3))
    likelihoods = {state: 0.1 + index for index, state in enumerate(network.states("v2"))}
    given, do = {"v1": "s1", "v2": likelihoods}, {"v3": "s0"}
    order = [str(name) for name in np.random.default_rng(seed).permutation(network.variables)]
    expected = compute_marginal(network, enumerate_joint(network, given, do), ["v0"])
    walkthrough = eliminate(network, "v0", given, do, order[: seed % 8])
    assert walkthrough.answer.values == pytest.approx(expected / expected.sum())


def test_eliminate_lists_sprinkler_steps():
    network = bnapp.example_network("sprinkler")
    walkthrough = eliminate(network, "Rain", {"Grass Wet": "true"})
    verbs = [step.sentence.split()[0] for step in walkthrough.steps]
    assert verbs == ["Keep", "Multiply", "Sum", "Multiply", "Divide"]
    joint_probability = 0.3 * (0.95 * 0.95 + 0.05 * 0.97)
    assert walkthrough.answer[{"Rain": "true"}] == pytest.approx(
        joint_probability / (joint_probability + 0.385 * 0.85)
    )
    assert eliminate(network, "Sprinkler").ignored == ("Grass Wet",)
    with pytest.raises(bnapp.ImpossibleEvidenceError):
        eliminate(network, "Rain", {"Grass Wet": "true", "Sprinkler": "false", "Rain": "false"})


@pytest.mark.parametrize(
    ("given", "do"),
    [({"x": 0.7}, {}), ({"y": -0.4}, {}), ({"y": "high"}, {"x": 1}), ({}, {"x": "low"})],
)
def test_walkthrough_with_numbers_and_ranges_matches_posteriors(given, do):
    regressions = {"x": build_normal(0, 1), "z": build_normal(0, 1, x=1)}
    network = build_network(regressions | {"y": build_normal(0, 1, x=1, z=1)})
    walkthrough, expected = eliminate(network, "z", given, do), bnapp.posteriors(network, given, do)
    assert walkthrough.answer.values == pytest.approx(expected.get_vector("z"))
    assert walkthrough.readable_answer.values[1] == pytest.approx(expected["z"]["high"])
    assert "bin" not in walkthrough.sentence
