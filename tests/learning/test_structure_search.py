"""The searches: recovered structures, constraints and invalid options."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest

import bnapp
from bnapp.examples.tables import DIABETES_HC, DIABETES_MMHC
from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.cross_validation import compute_log_probabilities
from bnapp.learning.equivalence import hamming_distance
from bnapp.learning.hill_climbing import run_hill_climbing
from bnapp.learning.scores import graph_score
from bnapp.learning.search import METHODS
from tests.browser import ROOT
from tests.learning.datasets import (
    make_binary_dataset,
    mask_values,
    merge_duplicate_rows,
    simulate_dataset,
)


def build_options(method, group="v0"):
    return {"method": method, "group": group if METHODS[method].uses_group else None}


def to_edges(arcs):
    return set(map(frozenset, arcs))


def test_diabetes_score_is_at_least_that_of_published_graph():
    data = bnapp.example_project("diabetes").data
    for seed in range(5):
        assert graph_score(data, bnapp.learn(data, seed)) >= graph_score(data, DIABETES_HC) - 1e-6
    assert to_edges(bnapp.learn(data, method="mmhc").arcs) == to_edges(DIABETES_MMHC)


def test_alarm_structure_is_recovered():
    alarm = bnapp.example_network("alarm")
    samples = [bnapp.sample(alarm, 100_000, seed) for seed in range(5)]
    assert np.median([hamming_distance(bnapp.learn(data), alarm) for data in samples]) <= 10


def test_structural_em_outscores_row_deletion_and_mode_imputation():
    alarm = bnapp.example_network("alarm")
    data, test_data = (
        mask_values(bnapp.sample(alarm, 20_000, 0), 0.2),
        bnapp.sample(alarm, 5_000, 1),
    )
    modes = [[np.bincount(column[column >= 0]).argmax()] for column in data.codes]
    mode_imputed_data = replace(data, codes=np.where(data.codes < 0, modes, data.codes))
    complete_data = data.select_rows(data.codes.min(axis=0) >= 0)
    em_score, *baselines = (
        compute_log_probabilities(bnapp.learn(rows), test_data).mean()
        for rows in (data, mode_imputed_data, complete_data)
    )
    assert em_score > max(baselines) + 0.5
    assert em_score > compute_log_probabilities(alarm, test_data).mean() - 0.1


@pytest.mark.parametrize("score", ["bic", "bdeu"])
def test_result_is_local_optimum(score):
    data = simulate_dataset(8, 1500, variable_count=6)
    arcs = set(bnapp.learn(data, score=score, perturbations=0).arcs)
    optimum = graph_score(data, arcs, score)
    assert graph_score(data, bnapp.learn(data, score=score), score) >= optimum - 1e-6
    for arc in permutations(data.variables, 2):
        try:
            assert graph_score(data, (arcs ^ {arc}) - {arc[::-1]}, score) <= optimum + 1e-6
        except bnapp.CycleError:
            continue


@pytest.mark.parametrize("method", ["hill-climbing", "mmhc", "pc", "ges"])
@pytest.mark.parametrize("missing_rate", [0, 0.15])
def test_method_recovers_sprinkler_v_structure(method, missing_rate):
    tables = {"c": [0.5, 0.5], "s": [[0.5, 0.5], [0.9, 0.1]], "r": [[0.8, 0.2], [0.2, 0.8]]}
    tables |= {"w": [[0.95, 0.05], [0.2, 0.8], [0.2, 0.8], [0.05, 0.95]], "z": [0.3, 0.7]}
    true_network = bnapp.Network(
        dict.fromkeys(tables, ("n", "y")), {"s": "c", "r": "c", "w": "sr"}, tables
    )
    data = merge_duplicate_rows(mask_values(bnapp.sample(true_network, 20_000, 0), missing_rate))
    assert hamming_distance(bnapp.learn(data, method=method, significance=0.001), true_network) == 0


@pytest.mark.filterwarnings("ignore:.*deprecated:FutureWarning")  # pgmpy.estimators, the oracle
def test_ges_and_trees_match_native_pgmpy():
    from pgmpy.causal_discovery import GES

    data = simulate_dataset(11, 3000, variable_count=6)
    frame = data.to_frame()
    pgmpy_arcs = GES("bic-d", return_type="dag").fit(frame).causal_graph_.edges
    assert hamming_distance(bnapp.learn(data, method="ges"), bnapp.Graph(frame, pgmpy_arcs)) == 0
    networks = [bnapp.learn(data, **build_options(method)) for method in ("chow-liu", "tan")]

    from pgmpy.estimators import TreeSearch

    for network, tree_type in zip(networks, ("chow-liu", "tan"), strict=True):
        tree = TreeSearch(frame, "v1", n_jobs=1).estimate(tree_type, "v0", show_progress=False)
        assert to_edges(network.arcs) == to_edges(tree.edges)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_result_satisfies_constraints(method, seed):
    rng = np.random.default_rng(seed)
    data = mask_values(simulate_dataset(seed, 3000, variable_count=6), 0.02 * (seed % 3 == 0))
    order = [str(name) for name in rng.permutation(data.variables)]
    forward_arcs = [tuple(map(str, arc)) for arc in rng.permutation([*combinations(order[1:], 2)])]
    required_arcs, tiers = forward_arcs[:1], [order[:2], order[3:5], order[5:]]
    max_parents = 1 + seed % 2 + METHODS[method].uses_group
    forbidden_arcs = [*forward_arcs[1:4], *(arc[::-1] for arc in forward_arcs[2:6])]
    network = bnapp.learn(
        data,
        required=required_arcs,
        forbidden=forbidden_arcs,
        tiers=tiers,
        max_parents=max_parents,
        **build_options(method, order[0]),
    )
    tier_indices = {name: index for index, names in enumerate(tiers) for name in names}
    assert set(required_arcs) <= set(network.arcs)
    assert not set(forbidden_arcs) & set(network.arcs)
    assert all(
        tier_indices[a] <= tier_indices[b]
        for a, b in network.arcs
        if a in tier_indices and b in tier_indices
    )
    assert max(len(network.parents(name)) for name in network.variables) <= max_parents


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("v0", "v1")], "forbidden": [("v0", "v1")]}, "v0 → v1 is also forbidden"),
        ({"required": [("v0", "v1")], "tiers": [["v1"], ["v0"]]}, "later tier"),
        ({"required": [("v0", "v1"), ("v1", "v0")]}, "required arcs form a cycle"),
        ({"required": [("v0", "v2"), ("v1", "v2")], "max_parents": 1}, "parent limit is 1"),
        ({"tiers": [["v0"], ["v0"]]}, "more than one tier"),
        ({"tiers": ["v0", "v1"]}, "list of lists"),
        ({"required": ("v0", "v1")}, "list of lists"),
        ({"forbidden": [("v0", "w1")]}, "no column called 'w1'"),
        ({"method": "tan"}, "needs a group"),
        ({"method": "tan", "group": "v0", "tiers": [["v1"], ["v0"]]}, "requires an arc from 'v0'"),
        ({"method": "hillclimbing"}, "Did you mean 'hill-climbing'"),
        ({"score": "aic"}, "no score"),
        ({"max_parent": 2}, "Did you mean 'max_parents'"),
        ({"max_parents": -1}, "parent limit"),
    ],
)
def test_invalid_options_are_rejected_before_search(options, message):
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.learn(
            simulate_dataset(0, 20),
            progress=lambda *_: pytest.fail("the search started"),
            **options,
        )


def test_learn_rejects_too_many_columns():
    with pytest.raises(bnapp.TooLargeError, match="limit for GES"):
        bnapp.learn(simulate_dataset(0, 5, variable_count=51), method="ges")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_constant_empty_and_short_columns_are_retained(method):
    data = make_binary_dataset(v0=[0, 1] * 20, copy=[0, 1] * 20, constant=[0] * 40, empty=[-1] * 40)
    for rows in (data, data.select_rows(slice(1)), data.select(["v0"])):
        network = bnapp.learn(rows, **build_options(method))
        assert {name: network.states(name) for name in network.variables} == rows.labels
    assert {"v0", "copy"} in to_edges(bnapp.learn(data, **build_options(method)).arcs)


def test_reversible_arcs_follow_column_order():
    data = make_binary_dataset([40, 5, 5, 40], early=[0, 0, 1, 1], late=[0, 1, 0, 1])
    assert {bnapp.learn(data, seed).arcs for seed in range(6)} == {(("early", "late"),)}


def test_independent_columns_with_many_missing_values_stay_disconnected():
    rng = np.random.default_rng(0)
    data = make_binary_dataset(**{f"v{index}": rng.integers(2, size=4000) for index in range(10)})
    assert len(bnapp.learn(mask_values(data, 0.8)).arcs) <= 1


@pytest.mark.parametrize("method", METHODS)
def test_weighted_rows_give_same_graph_as_repeated_rows(method):
    data, options = simulate_dataset(9, 3000, variable_count=6), build_options(method)
    assert bnapp.learn(merge_duplicate_rows(data), **options) == bnapp.learn(data, **options)


def test_seed_gives_same_network_in_another_process():
    script = (
        "import bnapp\n"
        "from tests.learning.datasets import mask_values, simulate_dataset\n"
        "data = mask_values(simulate_dataset(7, 2000), 0.05)\n"
        "methods = ('hill-climbing', 'mmhc', 'pc', 'ges', 'chow-liu')\n"
        "arcs = [bnapp.learn(data, 3, method=method).arcs for method in methods]\n"
    )
    namespace = {}
    exec(script, namespace)
    output = subprocess.check_output(
        [sys.executable, "-c", script + "print(arcs)"],
        cwd=ROOT,
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        text=True,
    )
    assert output.strip() == repr(namespace["arcs"])


@pytest.mark.parametrize("method", [name for name in METHODS if name != "naive-bayes"])
def test_progress_is_reported_in_range(method):
    fractions = []
    data = mask_values(simulate_dataset(2, 300), 0.1)
    bnapp.learn(
        data, progress=lambda fraction, _: fractions.append(fraction), **build_options(method)
    )
    assert len(fractions) > 5
    assert 0 <= min(fractions) <= max(fractions) <= 1


def test_imputation_adds_no_spurious_arcs():
    names = [f"v{index}" for index in range(10)]
    empty_network = bnapp.Network(
        dict.fromkeys(names, ("h", "t")), {}, dict.fromkeys(names, (0.5, 0.5))
    )
    datasets = [mask_values(bnapp.sample(empty_network, 1_000, seed + 1), 0.7) for seed in range(5)]
    # A pair has about 90 cases, on which BIC alone connects 3.4% of the 225 pairs.
    assert sum(len(bnapp.learn(data).arcs) for data in datasets) <= 8


def test_hill_climbing_accepts_score_without_counts():
    class ArcWeightScore:
        case_count, evaluation_count = 1.0, 0

        def compute_deltas(self, child, parents, requested):
            deltas = np.array([[-1.0, 3, -1], [-1, -1, 2], [1, -1, -1]])[:, child]
            deltas[list(parents)] *= -1
            return deltas

    constraints = StructureConstraints.from_variables(list("abc"), forbidden=[("b", "c")])
    adjacency = run_hill_climbing(ArcWeightScore(), constraints, np.random.default_rng(0), 2)
    assert set(constraints.to_graph(adjacency).arcs) == {("a", "b"), ("c", "a")}
