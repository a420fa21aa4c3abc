import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

import bnapp
from bnapp.inference import program, propagation
from bnapp.inference.cases import build_evidence_vectors, propagate_batch, propagate_cases
from bnapp.inference.program import GradientTarget
from tests.oracles import compute_marginal, enumerate_joint, make_random_network

BINARY = ["0", "1"]


def make_binary_rows(*probabilities):
    return [[1 - probability, probability] for probability in probabilities]


def make_random_evidence(network, seed):
    rng = np.random.default_rng(seed)
    first_name, second_name, virtual_name, do_name = map(
        str, rng.permutation(network.variables)[:4]
    )

    def draw_state(name):
        return str(rng.choice(network.states(name)))

    given = {first_name: draw_state(first_name), second_name: draw_state(second_name)}
    given[virtual_name] = {label: 3 * rng.random() for label in network.states(virtual_name)}
    return given, ({do_name: draw_state(do_name)} if seed % 2 else {})


@pytest.fixture(params=["fused", "mixed", "pruned", "logarithms"])
def code_path(request, monkeypatch):
    """Force each code path that plan size and underflow would otherwise select."""
    if request.param == "mixed":
        monkeypatch.setattr(program, "_MAX_FUSED_OPERATIONS", 8)
    if request.param == "pruned":
        monkeypatch.setattr(propagation, "PRUNING_THRESHOLD_CELLS", 0)
    if request.param == "logarithms":
        monkeypatch.setattr(propagation, "UNDERFLOW", math.inf)
    program.get_program.cache_clear()
    yield
    program.get_program.cache_clear()


def test_every_query_agrees_with_enumeration(code_path):
    possible_count = 0
    for seed in range(60):
        network = make_random_network(seed, zero_proportion=0.2 * (seed % 3))
        given, do = make_random_evidence(network, seed)
        full_joint = enumerate_joint(network, given, do)
        assert math.exp(bnapp.log_evidence(network, given, do)) == pytest.approx(full_joint.sum())
        if full_joint.sum() == 0:
            with pytest.raises(bnapp.ImpossibleEvidenceError):
                bnapp.posteriors(network, given, do)
            continue
        possible_count += 1
        result = bnapp.posteriors(network, given, do)
        assert result.evidence_probability == pytest.approx(full_joint.sum())
        full_joint /= full_joint.sum()
        for name in network.variables:
            np.testing.assert_allclose(
                result.get_vector(name), compute_marginal(network, full_joint, [name])
            )
        targets = ["v5", "v0", "v3"]
        joint = bnapp.joint(network, targets, given, do)
        np.testing.assert_allclose(joint.values, compute_marginal(network, full_joint, targets))
        mpe = bnapp.most_probable(network, given, do)
        cell = tuple(network.states(name).index(mpe.assignment[name]) for name in network.variables)
        assert mpe.probability == pytest.approx(full_joint.max()) == full_joint[cell]
    assert possible_count > 30


def test_derivatives_predict_effect_of_replacing_table(code_path):
    for seed in range(30):
        network = make_random_network(seed, variable_count=6, zero_proportion=0.3)
        given, do = make_random_evidence(network, seed)
        gradient = bnapp.derivatives(network, given, do)
        old_probability = enumerate_joint(network, given, do).sum()
        for name in network.variables:
            old_table = network.table(name)
            new_table = np.random.default_rng(seed).dirichlet(
                np.ones(old_table.shape[-1]), old_table.shape[:-1]
            )
            new_probability = enumerate_joint(network, given, do, {name: new_table}).sum()
            assert old_probability + (
                gradient[name] * (new_table - old_table)
            ).sum() == pytest.approx(new_probability, abs=1e-12)


def test_propagate_cases_matches_enumeration_per_case():
    for seed in range(8):
        network = make_random_network(seed, zero_proportion=0.3)
        rng = np.random.default_rng(seed)
        codes = np.array([rng.integers(-1, size, 25) for size in network.structure.sizes])
        (batch,) = propagate_cases(
            network, codes, GradientTarget.STATES | GradientTarget.PARAMETERS
        )
        marginals = batch.state_gradient * build_evidence_vectors(network, codes)
        for case, column in enumerate(codes.T):
            case_codes = zip(network.variables, column, strict=True)
            full_joint = enumerate_joint(
                network,
                {name: network.states(name)[code] for name, code in case_codes if code >= 0},
            )
            assert math.exp(batch.log_probability[case]) == pytest.approx(full_joint.sum())
            full_joint /= full_joint.sum() or 1
            for name in network.variables:
                counts = network.slice_table(batch.parameter_gradient, name)[
                    ..., case
                ] * network.table(name)
                np.testing.assert_allclose(
                    counts, compute_marginal(network, full_joint, network.get_family(name))
                )
                actual = network.slice_states(marginals, name)[:, case]
                np.testing.assert_allclose(actual, compute_marginal(network, full_joint, [name]))


def test_propagate_batch_accepts_per_case_parameters():
    network = make_random_network(3, state_range=(2, 3))
    uniform_network = network.with_tables(
        {
            name: network.table(name) * 0 + 1 / len(network.states(name))
            for name in network.variables
        }
    )
    parameters = np.stack([network.parameters, uniform_network.parameters], axis=1)
    vectors = build_evidence_vectors(network, np.full((7, 2), -1))
    _, _, state_gradient = propagate_batch(network, parameters, vectors, GradientTarget.STATES)
    np.testing.assert_allclose(
        state_gradient.T, [bnapp.posteriors(model).flat for model in (network, uniform_network)]
    )


@pytest.mark.parametrize("seed", range(6))
def test_samples_follow_the_posterior(seed):
    network = make_random_network(seed, variable_count=6, state_range=(2, 3), zero_proportion=0.1)
    given, do = make_random_evidence(network, seed) if seed > 1 else ({}, {})
    full_joint = enumerate_joint(network, given, do)
    data = bnapp.sample(network, 100_000, seed, given, do)
    counts = np.zeros(full_joint.shape)
    np.add.at(counts, tuple(data.codes), 1)
    expected = full_joint / full_joint.sum() * len(data)
    assert not counts[full_joint == 0].any()
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 2).all()
    assert np.array_equal(data.codes, bnapp.sample(network, 100_000, seed, given, do).codes)


@pytest.fixture
def sprinkler():
    return bnapp.Network(
        dict.fromkeys("CSRW", BINARY),
        {"S": ["C"], "R": ["C"], "W": ["S", "R"]},
        {
            "C": [0.5, 0.5],
            "S": make_binary_rows(0.5, 0.1),
            "R": make_binary_rows(0.2, 0.8),
            "W": make_binary_rows(0, 0.9, 0.9, 0.99),
        },
    )


def test_interventions_combine_with_findings_and_each_other(sprinkler):
    assert bnapp.posteriors(sprinkler, {"R": "1"}, {"S": "1"})["W"]["1"] == pytest.approx(0.99)
    triangle = bnapp.Network(
        dict.fromkeys("ABC", BINARY),
        {"B": ["A"], "C": ["A", "B"]},
        {"A": [0.6, 0.4], "B": make_binary_rows(0.3, 0.8), "C": make_binary_rows(0.5, 0.5, 0.5, 1)},
    )
    assert bnapp.posteriors(triangle, do={"A": "1", "B": "1"})["C"]["1"] == 1


def test_every_query_reports_conflicting_findings(sprinkler, code_path):
    given = {"C": "1", "S": "0", "R": "0", "W": "1"}
    for run_query in (
        lambda: bnapp.joint(sprinkler, ["C"], given),
        lambda: bnapp.most_probable(sprinkler, given),
        lambda: bnapp.sample(sprinkler, 5, given=given),
    ):
        with pytest.raises(
            bnapp.ImpossibleEvidenceError, match="S = 0, R = 0 and W = 1"
        ) as exc_info:
            run_query()
        assert set(exc_info.value.findings) == {"S", "R", "W"}
    with pytest.raises(bnapp.ImpossibleEvidenceError, match="after setting S = 1"):
        bnapp.posteriors(sprinkler, {"S": "0"}, {"S": "1"})


def test_reported_conflict_has_minimum_cardinality():
    sizes = []
    for seed in range(80):
        network = make_random_network(seed, state_range=(2, 2), zero_proportion=0.35)
        given = dict.fromkeys(network.variables, "s0")
        if enumerate_joint(network, given).sum() > 0:
            continue
        with pytest.raises(bnapp.ImpossibleEvidenceError) as exc_info:
            bnapp.posteriors(network, given)
        findings = exc_info.value.findings
        sizes.append(len(findings))
        assert enumerate_joint(network, findings).sum() == 0
        for subset in combinations(given, len(findings) - 1):
            assert enumerate_joint(network, dict.fromkeys(subset, "s0")).sum() > 0
    assert len(set(sizes)) > 2


def test_unknown_name_error_suggests_closest_name():
    network = bnapp.Network({"Pressure": ["LOW", "HIGH"]}, {}, {"Pressure": [0.5, 0.5]})
    with pytest.raises(bnapp.UnknownNameError, match="Did you mean 'Pressure'"):
        bnapp.posteriors(network, {"presure": "LOW"})
    with pytest.raises(bnapp.UnknownNameError, match="Did you mean 'LOW'"):
        bnapp.posteriors(network, do={"Pressure": "low"})
    with pytest.raises(bnapp.UnknownNameError, match="Choose from"):
        bnapp.posteriors(network, {"Pressure": 0})
    with pytest.raises(bnapp.InputError, match="in `given` omit 'HIGH'"):
        bnapp.posteriors(network, {"Pressure": {"LOW": 1}})


def test_1500_opposing_findings_do_not_underflow():
    symptoms = [f"x{index}" for index in range(1501)]
    network = bnapp.Network(
        dict.fromkeys(["cause", *symptoms], BINARY),
        {symptom: ["cause"] for symptom in symptoms},
        {"cause": [0.5, 0.5]} | dict.fromkeys(symptoms, make_binary_rows(0.01, 0.99)),
    )
    given = {symptom: BINARY[index < 751] for index, symptom in enumerate(symptoms)}
    result = bnapp.posteriors(network, given)
    assert result["cause"]["1"] == pytest.approx(0.99)
    assert result.log_evidence == pytest.approx(750 * math.log(0.0099) + math.log(0.5))
    assert bnapp.most_probable(network, given).probability == pytest.approx(0.99)


def test_concurrent_queries_on_shared_plan_are_independent():
    network = make_random_network(1, variable_count=40, state_range=(2, 5))
    queries = [make_random_evidence(network, seed) for seed in range(200)]
    expected = [bnapp.posteriors(network, *query).flat for query in queries]
    with ThreadPoolExecutor(8) as pool:
        actual = pool.map(lambda query: bnapp.posteriors(network, *query).flat, queries)
    np.testing.assert_allclose(list(actual), expected, rtol=1e-12)


def test_oversized_plan_is_pruned_or_rejected_before_allocation():
    causes = [f"c{index}" for index in range(40)]
    parents_by_effect = {"".join(parents): list(parents) for parents in combinations(causes, 2)}
    network = bnapp.Network(
        dict.fromkeys([*causes, *parents_by_effect], BINARY),
        parents_by_effect,
        dict.fromkeys(causes, (0.5, 0.5))
        | dict.fromkeys(parents_by_effect, make_binary_rows(0.1, 0.2, 0.3, 0.8)),
    )
    assert bnapp.posteriors(network, {"c0c1": "1"})["c0"]["1"] == pytest.approx(1.1 / 1.4)
    tracemalloc.start()
    with pytest.raises(bnapp.TooLargeError, match="GB of memory"):
        bnapp.joint(network, ["c0"], dict.fromkeys(parents_by_effect, "1"))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 50e6
