"""Chained imputation by predictive mean matching, for the mixed scores.

A missing value is copied from a row whose prediction from the Markov blanket is similar, so it
keeps the variable's distribution. This assumes that values are missing at random.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bnapp.learning.mixed.bases import Basis, MixedData, NumericBasis
from bnapp.learning.mixed.designs import stack_columns
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import MISSING

_DONOR_RADIUS, _CURVE_COUNT, _MAX_COLUMNS = 4, 3, 100


class MatchingImputer:
    """`completed` starts with donors drawn at random."""

    def __init__(self, data: MixedData, rng: Generator) -> None:
        self._data, self._rng, self._bases = data, rng, list(data.bases)
        for variable in np.flatnonzero(data.has_missing).tolist():
            self._copy_donors(variable, rng.random(len(data)))

    @property
    def completed(self) -> MixedData:
        return MixedData(tuple(self._bases), self._data.weights)

    def run_sweep(self, arcs: Bools) -> None:
        """Redraw every missing value, given the variable's Markov blanket in `arcs`."""
        parents = arcs.astype(np.float32)
        blankets = (arcs | arcs.T | (parents @ parents.T > 0)) & ~np.eye(len(arcs), dtype=bool)
        for variable in np.flatnonzero(self._data.has_missing).tolist():
            predictors = [self._bases[other] for other in np.flatnonzero(blankets[variable])]
            if predictors and self._data.bases[variable].width:
                self._copy_donors(variable, self._compute_keys(variable, predictors))

    def _compute_keys(self, variable: int, predictors: list[Basis]) -> Floats:
        """Return a number per row, which is close for rows with similar predictions."""
        basis, row_count = self._data.bases[variable], len(self._data)
        is_observed = basis.codes != MISSING
        blocks = [other.expand_columns(other.min_width + _CURVE_COUNT) for other in predictors]
        design = stack_columns([np.ones((1, row_count)), *blocks], row_count)[:_MAX_COLUMNS]
        responses = (
            basis.normal_scores[None] if isinstance(basis, NumericBasis) else basis.expand_columns()
        )
        weights = is_observed * (1.0 if self._data.weights is None else self._data.weights)
        weighted = design * weights
        coefficients = np.linalg.lstsq(weighted @ design.T, weighted @ responses.T, 1e-12)[0]
        predictions = coefficients.T @ design
        # The noise breaks ties at random.
        predictions += 1e-7 * self._rng.random(row_count)
        if len(predictions) == 1:
            return predictions[0]
        components = np.linalg.eigh(np.cov(predictions))[1].T[::-1][:2] @ predictions
        strata = np.floor(components[0] / (components[0].std() + 1e-300) * row_count**0.25)
        return strata + components[1] / (2.1 * np.abs(components[1]).max() + 1e-300)

    def _copy_donors(self, variable: int, keys: Floats) -> None:
        basis = self._data.bases[variable]
        is_missing = basis.codes == MISSING
        missing_rows, donors = np.flatnonzero(is_missing), np.flatnonzero(~is_missing)
        if not donors.size:
            self._bases[variable] = replace(basis, codes=np.zeros_like(basis.codes))
            return
        donors = donors[keys[donors].argsort()]
        ranks = keys[donors].searchsorted(keys[missing_rows])
        ranks += self._rng.integers(-_DONOR_RADIUS, _DONOR_RADIUS, len(ranks))
        sources: Ints = np.arange(len(keys))
        sources[missing_rows] = donors[ranks.clip(0, len(donors) - 1)]
        self._bases[variable] = basis.select_rows(sources)
