"""Weighted least squares on designs of shape (columns, rows)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bnapp.learning.mixed.bases import Basis, NumericBasis
from bnapp.model.arrays import Bools, Floats, Ints

_RIDGE = 1e-11


class Projection:
    """The projection on one intercept per stratum and the columns of `design`, which it centres in
    place."""

    def __init__(self, design: Floats, weights: Floats | None, strata: Ints | None = None) -> None:
        self._strata = strata
        self._weights = np.ones(design.shape[1]) if weights is None else weights
        self._totals = self._weights.sum() if strata is None else np.bincount(strata, weights)
        # A column that is constant within the strata leaves only rounding errors.
        floors = 1e-20 * design.shape[1] * np.square(design[:, :1]).sum(axis=1) + 1e-20
        self.design = self.centre_features(design, design)
        self._weighted = design if weights is None else design * weights
        gram = self._weighted @ design.T
        scales = (gram.diagonal() > floors) / np.sqrt(gram.diagonal() + 1e-300)
        scaling = scales[:, None] * scales
        gram *= scaling
        gram.flat[:: len(gram) + 1] += _RIDGE
        self._precision = np.linalg.inv(gram) * scaling
        self.parameter_count = len(design) + np.count_nonzero(self._totals)

    def centre_features(self, features: Floats, output: Floats | None = None) -> Floats:
        output = np.empty_like(features) if output is None else output
        if (strata := self._strata) is None:
            return np.subtract(features, (features @ self._weights / self._totals)[:, None], output)
        for centred, feature in zip(output, features, strict=True):
            means = np.bincount(strata, feature * self._weights) / (self._totals + 1e-300)
            np.subtract(feature, means.take(strata), centred)
        return output

    def compute_coefficients(self, centred_features: Floats) -> Floats:
        return centred_features @ self._weighted.T @ self._precision

    def compute_residuals(self, features: Floats) -> Floats:
        residuals = self.centre_features(features)
        if len(self.design):
            residuals -= self.compute_coefficients(residuals).dot(self.design)
        return residuals

    def compute_explained_squares(self, centred_features: Floats) -> Floats:
        """Return the diagonal of `compute_explained`."""
        cross = centred_features @ self._weighted.T
        return np.vecdot(cross @ self._precision, cross)

    def compute_explained(self, centred_features: Floats) -> Floats:
        """Return the explained sums of squares and products."""
        cross = centred_features @ self._weighted.T
        return cross @ self._precision @ cross.T


def stack_columns(blocks: Sequence[Floats | Bools], row_count: int) -> Floats:
    return np.concatenate([np.empty((0, row_count)), *blocks])


def centre_columns(columns: Floats) -> Floats:
    return columns - columns.sum(axis=1, keepdims=True) / columns.shape[1]


def multiply_columns(first: Floats, second: Floats) -> Floats:
    """Return the product of each column of `first` with each of `second`."""
    return (first[:, None] * second).reshape(-1, first.shape[1])


def list_interactions(bases: Sequence[Basis], curve_count: int, max_columns: int) -> list[Floats]:
    """Return a block of products for each pair of `bases`, within `max_columns` in total.

    A numeric variable contributes its first `curve_count` nonlinear columns as well.
    """
    factors = [
        basis.expand_columns(basis.min_width + curve_count * isinstance(basis, NumericBasis))
        for basis in bases
    ]
    blocks = []
    for first, second in combinations(map(centre_columns, factors), 2):
        if 0 < (column_count := len(first) * len(second)) <= max_columns:
            blocks.append(multiply_columns(first, second))
            max_columns -= column_count
    return blocks


def bound_residuals(residuals: Floats) -> Floats:
    """Map residuals to (-1, 1), almost linearly within one mean absolute deviation."""
    scaled = residuals * (1 / (2.5 * np.abs(residuals).sum() / residuals.size + 1e-300))
    return scaled / np.sqrt(1 + scaled * scaled)
