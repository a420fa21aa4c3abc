"""The candidate terms of a regression on a sample of rows, and a fast screen of them all."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from bnapp.learning.regressions.dictionaries import Dictionary
from bnapp.learning.regressions.likelihoods import PredictionDerivatives
from bnapp.learning.regressions.ridge import get_rank_ratio
from bnapp.model.arrays import Floats, Ints
from bnapp.model.numeric import Columns
from bnapp.model.terms import Term

type CandidateIndex = tuple[int, int]
"""The index of a dictionary, and of a candidate in it."""
type CandidateProduct = tuple[CandidateIndex, ...]
"""A term as sorted factors, each of another variable."""


class _Screen(NamedTuple):
    """One of each complementary pair of a variable's candidates, as weights of segment moments."""

    indices: Ints
    costs: np.ndarray
    lines: np.ndarray
    """The weights of the moments of order 0 and 1 that sum a candidate's values."""
    squares: np.ndarray
    """The weights of the moments of order 0 to 2 that sum their squares."""


class CandidateSpace:
    """Every product of the candidates of `dictionaries`, on the rows of `columns`."""

    def __init__(self, dictionaries: Sequence[Dictionary], columns: Columns) -> None:
        self.dictionaries = dictionaries
        self._positions = [item.find_segments(columns[item.variable]) for item in dictionaries]
        self._lines = [item.get_segment_lines() for item in dictionaries]
        self.row_count = len(self._positions[0][0])

    def evaluate(self, products: Sequence[CandidateProduct], dtype: type) -> np.ndarray:
        """Return the design matrix, of shape (products, rows)."""
        design: np.ndarray = np.ones((len(products), self.row_count), dtype)
        for row, product in zip(design, products, strict=True):
            for variable, index in product:
                segments, fractions = self._positions[variable]
                starts, changes = self._lines[variable]
                values = starts[index].take(segments)
                if len(self.dictionaries[variable].knots):
                    values += changes[index].take(segments) * fractions
                row *= values
        return design

    def build_term(self, product: CandidateProduct) -> Term:
        return tuple(self.dictionaries[variable].build_feature(i) for variable, i in product)

    def get_complement(self, factor: CandidateIndex) -> CandidateIndex:
        variable, index = factor
        return variable, int(self.dictionaries[variable].complements[index])

    def get_cost(self, product: CandidateProduct) -> float:
        return sum(self.dictionaries[variable].costs[index] for variable, index in product)

    def screen_main_effects(
        self,
        derivatives: PredictionDerivatives,
        variables: Sequence[int],
        products: Iterable[CandidateProduct],
        penalty: float,
    ) -> Iterator[tuple[Ints, Floats]]:
        """Yield per variable its candidates, and their net gains given its terms in `products`."""
        own_indices: list[list[int]] = [[] for _ in self.dictionaries]
        for product in products:
            if len(product) == 1:
                own_indices[product[0][0]].append(product[0][1])
        moments = self._sum_moments(derivatives.gradient, derivatives.curvature)
        for variable in variables:
            screen, indices = self._screens[variable], own_indices[variable]
            starts, changes = self._lines[variable]
            score_moments, curvature_moments = moments[variable]
            own_starts, own_changes = starts.take([0, *indices], 0), changes.take([0, *indices], 0)
            own_starts[0], own_changes[0] = 1, 0  # The intercept.
            by_order = curvature_moments.reshape(3, starts.shape[1], 1, -1).T
            weighted = own_starts[..., None] * by_order[..., :2]
            weighted += own_changes[..., None] * by_order[..., 1:]
            weighted = weighted.mT.reshape(len(by_order), len(own_starts), -1)
            own_grams = weighted @ np.concatenate([own_starts, own_changes], axis=1).T
            diagonals = own_grams.reshape(len(own_grams), -1)[:, :: len(own_starts) + 1]
            diagonals += penalty + 1e-6 * diagonals
            cross = weighted @ screen.lines.T
            explained = (cross * (np.linalg.inv(own_grams) @ cross)).sum(axis=1).T
            information = screen.squares @ curvature_moments - explained
            gains = compute_gains(screen.lines @ score_moments, information, penalty, axis=1)
            yield screen.indices, gains - screen.costs

    def screen_products(
        self,
        derivatives: PredictionDerivatives,
        variables: Sequence[int],
        multipliers: Sequence[CandidateProduct],
        penalty: float,
    ) -> tuple[Ints, Floats]:
        """Return the best candidate and its net gain, each of shape (variables, multipliers)."""
        values = self.evaluate(multipliers, np.float32)
        gradient = derivatives.gradient.astype(np.float32)[:, None] * values
        curvature = (derivatives.curvature + 1e-14).astype(np.float32)[:, None] * values**2
        own_scores = gradient.sum(axis=2).ravel()
        own_precisions = curvature.sum(axis=2).ravel() + np.float32(penalty)
        moments = self._sum_moments(*(a.reshape(-1, self.row_count) for a in (gradient, curvature)))
        best_indices, best_gains = [], []
        for variable in variables:
            screen, (score_moments, curvature_moments) = self._screens[variable], moments[variable]
            # The multiplier is projected out, so a candidate and its complement gain the same.
            cross = screen.lines @ curvature_moments[: len(score_moments)]
            slopes, shape = cross / own_precisions, (len(cross), *gradient.shape[:2])
            scores = (screen.lines @ score_moments - slopes * own_scores).reshape(shape)
            information = (screen.squares @ curvature_moments - slopes * cross).reshape(shape)
            gains = compute_gains(scores, information, penalty, axis=1) - screen.costs[:, None]
            best_indices.append(screen.indices[gains.argmax(axis=0)])
            best_gains.append(gains.max(axis=0))
        return np.array(best_indices), np.array(best_gains)

    @cached_property
    def _screens(self) -> list[_Screen]:
        screens = []
        for dictionary, lines in zip(self.dictionaries, self._lines, strict=True):
            indices = np.flatnonzero(dictionary.complements >= np.arange(len(dictionary.costs)))
            starts, changes = (array[indices].astype(np.float32) for array in lines)
            squares = np.hstack([starts**2, 2 * starts * changes, changes**2])
            costs = dictionary.costs[indices].astype(np.float32)
            screens.append(_Screen(indices, costs, np.hstack([starts, changes]), squares))
        return screens

    @cached_property
    def _moment_matrix(self) -> csc_array:
        """Sums over each segment's rows, weighted by their position to the power 0, 1 and 2."""
        indices, powers, offset = [], [], 0
        for item, (segments, fractions) in zip(self.dictionaries, self._positions, strict=True):
            for order in range(3 if len(item.knots) else 1):
                indices.append(segments + (offset + order * item.segment_count))
                powers.append(fractions**order)
            offset += 3 * item.segment_count
        data = np.stack(powers, axis=1, dtype=np.float32).ravel()
        pointers = np.arange(0, data.size + 1, len(powers), dtype=np.int32)
        structure = np.stack(indices, axis=1, dtype=np.int32).ravel(), pointers
        return csc_array((data, *structure), shape=(offset, self.row_count))

    def _sum_moments(
        self, gradient: np.ndarray, curvature: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return per variable the moments of `gradient` to order 1, and of `curvature` to 2."""
        sums = self._moment_matrix @ np.vstack([gradient, curvature], dtype=np.float32).T
        bounds = accumulate((3 * item.segment_count for item in self.dictionaries), initial=0)
        return [
            (block[: len(block) // 3 * 2, : len(gradient)], block[:, len(gradient) :])
            for block in (sums[start:stop] for start, stop in pairwise(bounds))
        ]


def compute_gains(scores: Floats, information: Floats, penalty: float, axis: int) -> Floats:
    """Return the gain in log evidence from one more term. `axis` holds the outputs."""
    penalty = float(penalty)  # A NumPy scalar would promote float32 arrays.
    precisions = np.maximum(information, 0) + penalty
    rank_ratio = get_rank_ratio(scores.shape[axis])
    # With almost no noise a float32 gain overflows, which only puts a candidate on the shortlist.
    with np.errstate(over="ignore"):
        return (scores**2 / precisions - rank_ratio * np.log(precisions / penalty)).sum(axis) / 2
