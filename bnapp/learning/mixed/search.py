"""The scores and the test of one data set with numeric columns, and the search that uses them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from numpy.random import Generator

from bnapp.learning.bitset_counts import BitsetCounter
from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.hill_climbing import run_hill_climbing
from bnapp.learning.mixed.bases import MixedData
from bnapp.learning.mixed.covariance_test import CovarianceTest
from bnapp.learning.mixed.gram_score import GramScore, Moments
from bnapp.learning.mixed.imputation import MatchingImputer
from bnapp.learning.mixed.refinement import GraphRefiner, get_arc_penalty
from bnapp.learning.mixed.row_score import RowScore
from bnapp.learning.scores import (
    BIC,
    LOG_LIKELIHOOD,
    MAX_FAMILY_CELLS,
    ScoreDeltaCache,
    TableScore,
    score_table,
)
from bnapp.model.arrays import Bools, Floats
from bnapp.model.dataset import Dataset
from bnapp.model.progress import Progress, ignore_progress, scale_progress

_IMPUTATION_ROUNDS, _SWEEPS_PER_ROUND = 2, 2


class MixedSearch:
    """The stages of a search on one data set. Each statistic is computed on first use."""

    def __init__(self, data: Dataset, rng: Generator, table_score: TableScore = BIC) -> None:
        self._names, self._rng, self._table_score = data.variables, rng, table_score
        self.data = MixedData.from_dataset(data)
        self._arc_penalty = get_arc_penalty(len(self._names))
        self._no_arcs = np.zeros((len(self._names),) * 2, bool)
        self.score_table = cache(self._score_table)

    def impute_values(self, progress: Progress = ignore_progress) -> None:
        """Alternate between a search and imputation from its graph, which ignores constraints."""
        imputer = MatchingImputer(self.data, self._rng)
        constraints = StructureConstraints.from_variables(self._names)
        for index in range(_IMPUTATION_ROUNDS if self.data.has_missing.any() else 0):
            progress(index / _IMPUTATION_ROUNDS, "imputing missing values")
            gram = self._build_gram_score(Moments.from_data(imputer.completed))
            arcs = run_hill_climbing(gram, constraints, self._rng, 0)
            for _ in range(_SWEEPS_PER_ROUND):
                imputer.run_sweep(arcs)
        self._completed = imputer.completed

    @cached_property
    def _completed(self) -> MixedData:
        self.impute_values()
        return self._completed

    @cached_property
    def _moments(self) -> Moments:
        return Moments.from_data(self._completed)

    @cached_property
    def gram_score(self) -> GramScore:
        return self._build_gram_score(self._moments)

    @cached_property
    def linear_score(self) -> GramScore:
        return GramScore(self._moments.restrict_to_linear(), self._arc_penalty)

    @cached_property
    def row_score(self) -> RowScore:
        return RowScore(self._completed, self.gram_score, self.score_table, self._rng)

    @cached_property
    def _categorical_indices(self) -> list[int]:
        return np.flatnonzero(~self.data.is_numeric).tolist()

    @cached_property
    def _counter(self) -> BitsetCounter:
        """The counts of the categorical variables, indexed as in `_categorical_indices`."""
        data = self._completed.select_variables(self._categorical_indices)
        labels = {
            str(index): tuple(map(str, range(max(basis.state_count, 1))))
            for index, basis in enumerate(data.bases)
        }
        codes = np.array([basis.codes for basis in data.bases])
        return BitsetCounter(Dataset(labels, codes, data.weights))

    def _build_gram_score(self, moments: Moments) -> GramScore:
        score = GramScore(moments, self._arc_penalty)
        score.widen_arcs(self._no_arcs)
        return score

    def _score_table(
        self, child: int, parents: tuple[int, ...], score: TableScore | None = None
    ) -> float:
        family = [*map(self._categorical_indices.index, (*parents, child))]
        if self._counter.sizes[family].prod(dtype=float) > MAX_FAMILY_CELLS:
            return -1e18
        return score_table(score or self._table_score, self._counter.count_family(family))

    def search_additive_graph(
        self, constraints: StructureConstraints, perturbation_count: int, progress: Progress
    ) -> Bools:
        """Return the best graph under the additive score."""
        score, rng = self.gram_score, self._rng
        arcs = run_hill_climbing(score, constraints, rng, 0, None, scale_progress(progress, 0, 0.2))
        score.widen_arcs(arcs)
        progress = scale_progress(progress, 0.2, 1)
        return run_hill_climbing(score, constraints, rng, perturbation_count, arcs, progress)

    def refine_arcs(
        self,
        arcs: Bools,
        constraints: StructureConstraints,
        perturbation_count: int,
        progress: Progress,
    ) -> Bools:
        """Search the neighbourhood of `arcs` with the row score, and verify the result by tests."""
        self.gram_score.widen_arcs(arcs)
        candidates = arcs.copy()
        if len(indices := self._categorical_indices) > 1:
            # Tables represent interactions that the additive score cannot.
            cells, names = np.ix_(indices, indices), tuple(map(str, indices))
            allowed, required = constraints.allowed[cells], constraints.required[cells]
            subset = replace(constraints, variables=names, allowed=allowed, required=required)
            score = ScoreDeltaCache(self._counter, self._table_score)
            candidates[cells] |= run_hill_climbing(score, subset, self._rng, perturbation_count)
        test = CovarianceTest(self.data)
        refiner = GraphRefiner(self.row_score, test, constraints, candidates | candidates.T)
        return refiner.refine_arcs(arcs, min(perturbation_count, 1), self._rng, progress)

    def build_information_score(self) -> PairInformation:
        def compute_table_gains(child: int, parents: tuple[int, ...]) -> Floats:
            child, *given = map(indices.index, (child, *parents))
            is_other = ~np.isin(range(len(indices)), [child, *given])
            return likelihood.compute_deltas(child, (*given,), is_other)

        if indices := self._categorical_indices:
            likelihood = ScoreDeltaCache(self._counter, LOG_LIKELIHOOD)
        return PairInformation(self.gram_score, self.data.is_numeric, compute_table_gains)


class PairInformation:
    """A symmetric `FamilyScore` that estimates conditional mutual information times the cases."""

    def __init__(
        self,
        gram: GramScore,
        is_numeric: Bools,
        compute_table_gains: Callable[[int, tuple[int, ...]], Floats],
    ) -> None:
        self._gram, self._is_numeric = gram, is_numeric
        self._compute_table_gains = compute_table_gains
        self.case_count, self.evaluation_count = gram.case_count, 0

    def compute_deltas(self, child: int, parents: tuple[int, ...], requested: Bools) -> Floats:
        # A regression in either direction gives a lower bound. A U shape is visible in only one.
        deltas = self._gram.compute_deltas(child, parents, requested).copy()
        for other in np.flatnonzero(requested).tolist():
            reverse_delta = self._gram.compute_deltas(other, parents, requested).item(child)
            deltas[other] = max(deltas[other], reverse_delta)
        if not self._is_numeric[[child, *parents]].any():
            deltas[~self._is_numeric] = self._compute_table_gains(child, parents)
        return np.maximum(deltas, 0)
