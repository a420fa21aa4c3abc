"""Imputation of missing values by Gibbs sampling from a network.

Each value is drawn given its Markov blanket, so the cost does not depend on the treewidth. Like EM,
this assumes that values are missing at random: missingness depends only on observed values.
"""

import operator
from dataclasses import replace
from functools import reduce
from itertools import islice

import numpy as np
from numpy.random import Generator

from bnapp.inference.blanket import iter_blanket_factors
from bnapp.learning.counts import find_incomplete_rows
from bnapp.model.arrays import Ints, iter_blocks
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.network import Network

MAX_IMPUTED_CASES = 2_000_000
_BLOCK_CELLS = 1 << 18
_MAX_LOOP_STATES = 500
"""Up to this many states, a loop over them is several times as fast as `cumsum`."""


class GibbsImputer:
    """A Markov chain over the missing values. Each case of a weighted row is imputed separately."""

    def __init__(self, data: Dataset, rng: Generator) -> None:
        self.sampling_rate, self._data = _expand_cases(replace(data, measurements={}), rng)
        """The proportion of cases in use: 1, unless over `MAX_IMPUTED_CASES` are incomplete."""
        self._rng, self._codes, self._is_initialised = rng, self._data.codes.copy(), False
        self._missing_rows = [np.flatnonzero(column == MISSING) for column in self._codes]

    def run_sweeps(self, network: Network, sweep_count: int) -> Dataset:
        """Redraw each value `sweep_count` times. The next call overwrites the result's codes."""
        log_parameters = np.log(np.maximum(network.parameters, 1e-30, dtype=np.float32))
        for name in () if self._is_initialised else network.graph.order:
            self._sample_variable(network, log_parameters, name, ())
        self._is_initialised = True
        for name in network.graph.order * sweep_count:
            self._sample_variable(network, log_parameters, name, network.children(name))
        return replace(self._data, codes=self._codes.view())

    def _sample_variable(
        self, network: Network, log_parameters: np.ndarray, name: str, children: tuple[str, ...]
    ) -> None:
        """Draw `name` given its parents and the families of `children`, which is all or none."""
        variable, families = network.index(name), network.structure.families
        arity, missing_rows = network.structure.sizes[variable], self._missing_rows[variable]
        column = self._codes[variable]
        members = {v for owner in (name, *children) for v in families[network.index(owner)]}
        if len(members) == 1:
            column[missing_rows] = self._rng.choice(arity, len(missing_rows), p=network.table(name))
            return
        for block in iter_blocks(len(missing_rows), max(1, _BLOCK_CELLS // arity)):
            codes = {member: self._codes[member].take(missing_rows[block]) for member in members}
            factors = iter_blanket_factors(network, name, log_parameters, codes)
            logits = reduce(operator.iadd, islice(factors, 1 + len(children)))
            column[missing_rows[block]] = self._sample_states(np.exp(logits - logits.max(axis=0)))

    def _sample_states(self, weights: np.ndarray) -> Ints:
        """Draw a state per case from `weights`, of shape (states, cases), which is overwritten."""
        if len(weights) > _MAX_LOOP_STATES:
            weights = weights.cumsum(axis=0)
        else:
            for state in range(1, len(weights)):
                weights[state] += weights[state - 1]
        return (weights[:-1] <= self._rng.random(weights.shape[1]) * weights[-1]).sum(axis=0)


def _expand_cases(data: Dataset, rng: Generator) -> tuple[float, Dataset]:
    """Return the sampling rate, and `data` with its incomplete rows split to weights up to 1."""
    is_incomplete = find_incomplete_rows(data)
    if data.weights is None and is_incomplete.sum() <= MAX_IMPUTED_CASES:
        return 1.0, data
    weights = np.ones(len(data)) if data.weights is None else data.weights
    sampling_rate = MAX_IMPUTED_CASES / max(weights[is_incomplete].sum(), MAX_IMPUTED_CASES)
    if sampling_rate < 1:
        weights = np.floor(weights * sampling_rate + rng.random(len(data)))
    copy_counts = np.where(is_incomplete, np.ceil(weights), weights > 0).astype(np.intp)
    rows = np.repeat(np.arange(len(data)), copy_counts)
    return sampling_rate, replace(data.select_rows(rows), weights=weights[rows] / copy_counts[rows])
