"""Counts and scores, against reference loops and pgmpy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import dirichlet_multinomial

import bnapp
from bnapp.examples.tables import DIABETES_HC
from bnapp.learning.bitset_counts import BitsetCounter
from bnapp.learning.counts import compute_cell_indices, count_states
from bnapp.learning.scores import (
    ScoreDeltaCache,
    compute_log_marginal_likelihood,
    create_score,
    graph_score,
)
from bnapp.model.arrays import BLOCK_ROWS
from tests.learning.datasets import mask_values, simulate_dataset


def count_states_by_loop(data, names):
    table = np.zeros([len(data.states(name)) for name in names])
    weights = np.ones(len(data)) if data.weights is None else data.weights
    for weight, *cell in zip(weights, *map(data.get_column, names), strict=True):
        if min(cell) >= 0:
            table[tuple(cell)] += weight
    return table


@pytest.mark.parametrize("seed", range(18))
def test_counting_routines_match_reference_loop(seed):
    rng = np.random.default_rng(seed)
    state_range = [(1, 4), (2, 9), (2, 45)][seed % 3]
    data = mask_values(
        simulate_dataset(seed, 130, state_range=state_range, max_parents=1), 0.1 * (seed % 2)
    )
    weights = [None, rng.integers(0, 40, 130).astype(float), rng.random(130)][seed // 6]
    data = replace(data, weights=weights)
    counter, order = BitsetCounter(data), rng.permutation(7)
    for size in (1, 2, 3):
        family, candidates = order[:size].tolist(), np.sort(order[size:])
        names = [data.variables[v] for v in family]
        expected = count_states_by_loop(data, names)
        assert np.allclose(count_states(data, names), expected)
        assert np.allclose(counter.count_family(family), expected)
        cell_indices = compute_cell_indices(data, names)
        assert np.allclose(
            np.bincount(cell_indices + 1, weights, expected.size + 1)[1:], expected.ravel()
        )
        extensions = [
            count_states_by_loop(data, [*names, data.variables[v]]).reshape(expected.size, -1)
            for v in candidates
        ]
        assert np.allclose(
            counter.count_extensions(family, expected, candidates), np.hstack(extensions)
        )


def test_counts_are_summed_across_blocks():
    data = simulate_dataset(0, 2 * BLOCK_ROWS + 5, variable_count=3)
    expected = np.zeros([len(states) for states in data.labels.values()])
    np.add.at(expected, tuple(data.codes), 1)
    assert (count_states(data, data.variables) == expected).all()
    joint = BitsetCounter(data).count_extensions([0, 1], expected.sum(axis=2), np.array([2]))
    assert (joint.reshape(expected.shape) == expected).all()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_merging_duplicate_rows_preserves_counts(monkeypatch, is_weighted):
    monkeypatch.setattr("bnapp.learning.bitset_counts._MERGE_BLOCK_ROWS", 25_000)
    data = mask_values(simulate_dataset(2, 40_000, variable_count=4), 0.1)
    data = replace(data, weights=np.arange(40_000) % 5.0 if is_weighted else None)
    assert (BitsetCounter(data).count_family(range(4)) == count_states(data, data.variables)).all()


def test_fit_rejects_table_above_cell_limit():
    data = simulate_dataset(0, 5, variable_count=30, state_range=(3, 3))
    with pytest.raises(bnapp.TooLargeError, match="table of 'v0'"):
        bnapp.fit(data, [(name, "v0") for name in data.variables[1:]])


def test_published_diabetes_graph_has_published_bic():
    data = bnapp.example_project("diabetes").data
    assert graph_score(data, DIABETES_HC) == pytest.approx(-2224.779, abs=5e-4)


def test_scores_match_pgmpy():
    from pgmpy.structure_score import BIC, BDeu

    data = simulate_dataset(3, 2000)
    network, frame = bnapp.learn(data), data.to_frame()
    for name, pgmpy_score in (("bic", BIC(frame)), ("bdeu", BDeu(frame, equivalent_sample_size=5))):
        expected = sum(pgmpy_score.local_score(v, network.parents(v)) for v in data.variables)
        assert graph_score(data, network, name, 5) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bic", "bdeu"])
def test_delta_equals_difference_of_graph_scores(name):
    data = simulate_dataset(5, 900)
    deltas = ScoreDeltaCache(BitsetCounter(data), create_score(name, 3)).compute_deltas(
        0, (2, 4), np.ones(7, bool)
    )

    def score_parents(parents):
        return graph_score(data, [(f"v{parent}", "v0") for parent in parents], name, 3)

    for variable in range(1, 7):
        assert deltas[variable] == pytest.approx(
            score_parents({2, 4} ^ {variable}) - score_parents({2, 4})
        )


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 2), (1, 3, 1), (4, 3, 1)])
def test_marginal_likelihood_broadcasts_pseudo_counts(shape):
    rng = np.random.default_rng(0)
    # With one case per configuration, the multinomial coefficient of scipy's pmf is 1.
    counts = rng.multinomial(1, [0.2, 0.3, 0.5], (4, 2)).transpose(0, 2, 1).astype(float)
    pseudo_counts = rng.random(shape) + 0.1
    concentrations = np.broadcast_to(pseudo_counts, counts.shape).transpose(0, 2, 1)
    expected = dirichlet_multinomial.logpmf(counts.transpose(0, 2, 1), concentrations, 1)
    assert compute_log_marginal_likelihood(counts, pseudo_counts) == pytest.approx(expected.sum(0))


def test_marginal_likelihood_allows_zero_pseudo_count_only_in_empty_cell():
    counts, pseudo_counts = np.array([[[3.0, 3.0], [0.0, 1.0]]]), np.array([[[2.0], [0.0]]])
    assert compute_log_marginal_likelihood(counts, pseudo_counts).tolist() == [0, -np.inf]
