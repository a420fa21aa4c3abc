"""Exhaustive scoring of all hypotheses over a set of targets.

A hypothesis assigns any non-empty subset of the targets. With one extra "unassigned" entry on each
target's axis, all hypotheses are the cells of one array, whose last cell is the empty hypothesis.
Sums and maxima over subsets then take one pass per axis.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bnapp.explanation.result import TIE_TOLERANCE, Explanation, Rule, compute_gbf, order_by_score
from bnapp.model.arrays import Bools, Floats, freeze_array
from bnapp.model.factor import Factor
from bnapp.model.immutable import FrozenDict, freeze_fields

_CLAUSE_PENALTY = 1 / (1 + TIE_TOLERANCE)


class HypothesisMarginals:
    """The probability of every hypothesis and of its negation, as flat arrays."""

    def __init__(self, joint: Factor) -> None:
        self.states = {name: joint.states(name) for name in joint.variables}
        self.shape = tuple(state_count + 1 for state_count in joint.values.shape)
        values, stride = joint.values, 1
        for state_count in reversed(joint.values.shape):
            block = values.reshape(-1, state_count, stride)
            values = np.empty((len(block), state_count + 1, stride))
            values[:, :state_count] = block
            np.einsum("osi->oi", block, out=values[:, state_count])
            stride *= state_count + 1
        self.probabilities = values.reshape(-1)
        self.complements = self._compute_complements(self.probabilities)
        freeze_fields(self)

    def _compute_complements(self, probabilities: Floats) -> Floats:
        """Return 1 - p, summed from the other states where p is so near 1 that it would cancel."""
        cells, exact_complements = np.array([len(probabilities) - 1]), np.zeros(1)
        for axis, state_count in enumerate(self.shape):
            offsets = np.arange(1 - state_count, 0) * math.prod(self.shape[axis + 1 :])
            mode = probabilities[cells[0] + offsets].argmax()
            if probabilities[cells[0] + offsets[mode]] > 0.99:
                tail_mass = probabilities[cells[:, None] + np.delete(offsets, mode)].sum(axis=1)
                cells = np.append(cells, cells + offsets[mode])
                exact_complements = np.append(exact_complements, exact_complements + tail_mass)
        complements = 1 - probabilities
        complements[cells] = exact_complements
        return complements


class HypothesisLattice:
    """The GBF of every hypothesis that contains none of the assignments in `without`."""

    def __init__(
        self,
        prior: HypothesisMarginals,
        posterior: HypothesisMarginals,
        without: Iterable[Mapping[str, str]],
    ) -> None:
        self._states, self._shape = prior.states, prior.shape
        self._prior, self._posterior = prior.probabilities, posterior.probabilities
        self._gbf = compute_gbf(
            self._prior, prior.complements, self._posterior, posterior.complements
        )
        for assignment in without:
            if assignment.keys() <= prior.states.keys():
                cells = [
                    states.index(assignment[name]) if name in assignment else slice(None)
                    for name, states in prior.states.items()
                ]
                self._gbf.reshape(prior.shape)[*cells] = np.nan

    def find_best(
        self, top: int | None, rule: Rule, refuted: bool, max_score: float = 1e300
    ) -> tuple[Explanation, ...]:
        """Return the `top` hypotheses that satisfy `rule`. Scores above `max_score` are tied."""
        shape = self._shape
        with np.errstate(divide="ignore", over="ignore"):
            keys = np.fmax(1 / self._gbf if refuted else self._gbf, 0)
        np.minimum(keys, max_score, out=keys)
        # A tiny penalty per clause breaks ties, so that dominance is a plain comparison of keys.
        split_axis = len(shape) // 2
        row_clauses, column_clauses = (
            _count_clauses(shape[:split_axis]),
            _count_clauses(shape[split_axis:]),
        )
        matrix = keys.reshape(len(row_clauses), len(column_clauses))
        matrix *= _CLAUSE_PENALTY ** row_clauses[:, None]
        matrix *= _CLAUSE_PENALTY**column_clauses
        is_candidate = keys > 1
        if rule != "all":
            is_candidate &= _get_undominated_mask(matrix, shape, by_supersets=False)
        if rule == "minimal":
            is_candidate &= _get_undominated_mask(matrix, shape, by_supersets=True)
        cells = np.flatnonzero(is_candidate)
        if top is not None and len(cells) > top:
            threshold = np.partition(keys[cells], -top)[-top]
            cells = cells[keys[cells] >= threshold / (1 + 1000 * TIE_TOLERANCE)]
        rows, columns = np.divmod(cells, len(column_clauses))
        clause_counts = row_clauses[rows] + column_clauses[columns]
        scores = keys[cells] / _CLAUSE_PENALTY**clause_counts
        # Refuted hypotheses may all have posterior 0, so their prior breaks ties.
        probabilities = (self._prior if refuted else self._posterior)[cells]
        cells = cells[order_by_score(scores, clause_counts, probabilities)[:top]]
        codes: list[Any] = np.transpose(np.unravel_index(cells, shape)).tolist()
        field_values = (
            array[cells].tolist() for array in (self._gbf, self._prior, self._posterior)
        )
        return tuple(
            map(Explanation, map(self._decode_hypothesis, codes), *field_values, strict=True)
        )

    def _decode_hypothesis(self, codes: list[int]) -> Mapping[str, str]:
        axes = zip(self._states.items(), codes, strict=True)
        return FrozenDict(
            {name: states[code] for (name, states), code in axes if code < len(states)}
        )


@lru_cache(maxsize=64)
def _count_clauses(shape: tuple[int, ...]) -> Floats:
    counts = np.zeros(1)
    for state_count in shape:
        counts = np.add.outer(counts, np.arange(state_count) < state_count - 1).ravel()
    return freeze_array(counts)


def _get_undominated_mask(keys: Floats, shape: Sequence[int], by_supersets: bool) -> Bools:
    """Return whether each key is the maximum over its hypothesis's subsets, or its supersets.

    numpy is slow on short rows, so the later axes are reduced on a transposed copy.
    """
    split_axis, maxima = len(shape) // 2, keys
    for sizes in (shape[split_axis:], shape[:split_axis]):
        maxima = maxima.T.copy()
        for axis, state_count in enumerate(sizes):
            view = maxima.reshape(math.prod(sizes[:axis]), state_count, -1)
            if by_supersets:
                view[:, -1] = np.maximum.reduce(view, axis=1)
            else:
                np.maximum(view[:, :-1], view[:, -1:].copy(), out=view[:, :-1])
    return (maxima == keys).reshape(-1)
