"""A configured structure search: the method, its score and the constraints.

With missing values, the score-based methods alternate between imputing from the current network
and searching the imputed data (structural EM, with a stochastic E step). Independence tests and
tree weights use every row in which their variables are observed. Data with numeric variables is
searched on its unbinned values, with the scores and the test of `learning.mixed`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bnapp.backends.engine_dataset import EngineDataset
from bnapp.learning import imputation, scores
from bnapp.learning.bitset_counts import BitsetCounter
from bnapp.learning.chow_liu import build_tree
from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.family_counts import FamilyCounter, ScanCounter
from bnapp.learning.hill_climbing import run_hill_climbing
from bnapp.learning.mmpc import find_skeleton
from bnapp.learning.parameters import DEFAULT_PRIOR, build_network_from_counts
from bnapp.learning.scores import FamilyScore, ScoreDeltaCache, score_table
from bnapp.learning.sparse_arcs import add_sparse_arcs
from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Bools
from bnapp.model.checks import check_integer, check_number
from bnapp.model.dataset import CountSource, Dataset, require_rows
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.graph import Arc, Graph
from bnapp.model.progress import Progress, ignore_progress, scale_progress

MAX_SEARCH_ROWS = 200_000
"""Data with numeric variables is searched on a random sample of at most this many rows."""
_EM_STEPS, _SWEEPS_PER_STEP = 8, 2


@dataclass(frozen=True)
class SearchMethod:
    title: str
    max_variables: int
    uses_score: bool = False
    uses_climbing: bool = False
    uses_tests: bool = False
    uses_group: bool = False


METHODS = {
    "hill-climbing": SearchMethod("Hill climbing", 1_000, uses_score=True, uses_climbing=True),
    "mmhc": SearchMethod("MMHC", 1_000, uses_score=True, uses_climbing=True, uses_tests=True),
    "pc": SearchMethod("PC", 250, uses_tests=True),
    "ges": SearchMethod("GES", 50, uses_score=True),
    "chow-liu": SearchMethod("Chow-Liu tree", 1_000),
    "naive-bayes": SearchMethod("Naive Bayes", 5_000, uses_group=True),
    "tan": SearchMethod("Tree-augmented naive Bayes (TAN)", 1_000, uses_group=True),
}


@dataclass(frozen=True)
class StructureSearch:
    """The validated `options` of `learn`, which documents them."""

    method: str = "hill-climbing"
    score: str = "bic"
    sample_size: float = 1.0
    perturbations: int = 3
    significance: float = 0.05
    group: str | None = None
    required: Sequence[Arc] = ()
    forbidden: Sequence[Arc] = ()
    tiers: Sequence[Sequence[str]] = ()
    max_parents: int | None = None

    def __post_init__(self) -> None:
        check_choice(self.method, "method", METHODS)
        scores.create_score(self.score, self.sample_size)
        check_integer(self.perturbations, "The number of perturbations (`perturbations`)", 0, 100)
        check_number(self.significance, "The significance level (`significance`)", 1e-12, 0.5)
        if self.spec.uses_group and self.group is None:
            raise InputError(f"{self.spec.title} needs a group column, but `group` is None.")
        if not self.spec.uses_group and self.group is not None:
            raise InputError(f"Only naive Bayes and TAN take a group. Omit group={self.group!r}.")
        for name in ("required", "forbidden", "tiers"):
            object.__setattr__(self, name, _to_nested_tuple(getattr(self, name), name))

    @classmethod
    def from_options(cls, **options: Any) -> StructureSearch:
        for name in options:
            check_choice(name, "option", cls.__dataclass_fields__)
        return cls(**options)

    @property
    def spec(self) -> SearchMethod:
        return METHODS[self.method]

    @property
    def options(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        defaults = vars(StructureSearch())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def build_constraints(self, data: CountSource) -> StructureConstraints:
        """Validate the options against `data`. The arcs from `group` become required arcs."""
        title, max_variables = self.spec.title, self.spec.max_variables
        if len(data.variables) > max_variables:
            raise TooLargeError(
                f"`data` has {len(data.variables):,} columns, and the limit for {title} is "
                f"{max_variables:,}. Omit some columns, or choose another method."
            )
        restrictions = self.forbidden, self.tiers, self.max_parents
        constraints = StructureConstraints.from_data(data, self.required, *restrictions)
        if self.group is None:
            return constraints
        data.get_index(self.group)
        arcs = [*self.required, *((self.group, v) for v in data.variables if v != self.group)]
        try:
            return StructureConstraints.from_data(data, arcs, *restrictions)
        except InputError as error:
            message = f"{title} requires an arc from {self.group!r} to every other column. {error}"
            raise InputError(message) from None

    def find_graph(
        self, data: CountSource, rng: Generator, progress: Progress = ignore_progress
    ) -> Graph:
        run = _SearchRun(self, data, rng)
        return run.constraints.to_graph(run.find_arcs(progress))


@dataclass(frozen=True)
class SearchRecord:
    """The last search that was run for a project, with the other arguments of `learn`."""

    search: StructureSearch = field(default_factory=StructureSearch)
    seed: int = 0
    prior: float = DEFAULT_PRIOR
    is_current: bool = False
    """Whether the project's network is still exactly the result of `search`."""
    caveat: str = ""


class _SearchRun:
    """One execution of a search. Arcs are represented as adjacency matrices."""

    def __init__(self, search: StructureSearch, data: CountSource, rng: Generator) -> None:
        self._search, self._data, self._rng = search, data, rng
        self._score = scores.create_score(search.score, search.sample_size)
        self.constraints = search.build_constraints(data)

    def find_arcs(self, progress: Progress) -> Bools:
        search, data, constraints = self._search, self._data, self.constraints
        if search.method == "naive-bayes" or len(data.variables) == 1:
            return constraints.required
        find_arcs = self._find_mixed_arcs if data.numeric_variables else self._find_categorical_arcs
        if not (search.spec.uses_score or search.spec.uses_tests):
            return find_arcs(progress)
        arcs = find_arcs(scale_progress(progress, 0, 0.95))
        return add_sparse_arcs(data, arcs, constraints, scale_progress(progress, 0.95, 1))

    def _find_categorical_arcs(self, progress: Progress) -> Bools:
        search, data = self._search, self._data
        counter: FamilyCounter
        counter = BitsetCounter(data) if isinstance(data, Dataset) else ScanCounter(data)
        likelihood = ScoreDeltaCache(counter, scores.LOG_LIKELIHOOD)
        if search.spec.uses_tests:
            test = ScoreDeltaCache(counter, scores.create_g_test_score(search.significance))
            if search.method == "pc":
                from bnapp.learning.pgmpy_searches import run_pc

                return run_pc(test, likelihood, self.constraints, progress)
            self._restrict_to_skeleton(test, scale_progress(progress, 0, 0.6))
            progress = scale_progress(progress, 0.6, 1)
        if not search.spec.uses_score:
            return self._build_tree(likelihood, progress)
        if not data.incomplete_cases:
            return self._maximise_score(counter, None, progress)
        em_counter, arcs = self._run_structural_em(counter, scale_progress(progress, 0, 0.85))
        arcs = self._maximise_score(em_counter, arcs, scale_progress(progress, 0.85, 1))
        return self._prune_arcs(arcs, em_counter, counter)

    def _find_mixed_arcs(self, progress: Progress) -> Bools:
        from bnapp.learning.mixed.covariance_test import CovarianceTest
        from bnapp.learning.mixed.search import MixedSearch

        search, rng = self._search, self._rng
        mixed = MixedSearch(self._data.sample_rows(MAX_SEARCH_ROWS, rng), rng, self._score)
        mixed.impute_values(scale_progress(progress, 0, 0.1))
        progress = scale_progress(progress, 0.1, 1)
        if search.spec.uses_tests:
            test = CovarianceTest(mixed.data, search.significance)
            if search.method == "pc":
                from bnapp.learning.pgmpy_searches import run_pc

                information = mixed.build_information_score()
                return run_pc(test, information, self.constraints, progress, is_batched=False)
            self._restrict_to_skeleton(test, scale_progress(progress, 0, 0.8))
            progress = scale_progress(progress, 0.8, 1)
        if not search.spec.uses_score:
            return self._build_tree(mixed.build_information_score(), progress)
        constraints, search_progress = self.constraints, scale_progress(progress, 0, 0.3)
        if search.method == "ges":
            from bnapp.learning.pgmpy_searches import run_ges

            score = mixed.linear_score
            arcs = run_ges(score.score_family, score, constraints, search_progress)
        else:
            arcs = mixed.search_additive_graph(constraints, search.perturbations, search_progress)
        progress = scale_progress(progress, 0.3, 1)
        return mixed.refine_arcs(arcs, constraints, search.perturbations, progress)

    def _restrict_to_skeleton(self, test: FamilyScore, progress: Progress) -> None:
        arcs, required = self.constraints.allowed, self.constraints.required
        edges = find_skeleton(test, arcs | arcs.T, progress)
        self.constraints = replace(self.constraints, allowed=arcs & (edges | required))

    def _build_tree(self, likelihood: FamilyScore, progress: Progress) -> Bools:
        group = [] if self._search.group is None else [self._data.get_index(self._search.group)]
        return build_tree(likelihood, self.constraints, group, progress)

    def _maximise_score(
        self, counter: FamilyCounter, start: Bools | None, progress: Progress
    ) -> Bools:
        if self._search.method == "ges":
            from bnapp.learning.pgmpy_searches import run_ges

            def score_family(child: int, parents: tuple[int, ...]) -> float:
                return score_table(self._score, counter.count_family([*parents, child]))

            likelihood = ScoreDeltaCache(counter, scores.LOG_LIKELIHOOD)
            return run_ges(score_family, likelihood, self.constraints, progress)
        score, pass_count = ScoreDeltaCache(counter, self._score), self._search.perturbations
        return run_hill_climbing(score, self.constraints, self._rng, pass_count, start, progress)

    def _run_structural_em(
        self, counter: FamilyCounter, progress: Progress
    ) -> tuple[FamilyCounter, Bools]:
        """Return the counts of the imputed data, and the arcs of the network that imputed it."""
        data, constraints, rng = self._data, self.constraints, self._rng
        source, arcs = data, constraints.required
        if isinstance(data, EngineDataset):
            source, _ = data.fetch_incomplete(imputation.MAX_IMPUTED_CASES, rng)
        imputer = imputation.GibbsImputer(require_rows(source), rng)
        # Start from a forest: each of its arcs can be scored on the rows that have both endpoints.
        forest = replace(constraints, max_parents=min(1, constraints.max_parents))
        for step in range(_EM_STEPS):
            score, limits = ScoreDeltaCache(counter, self._score), constraints if step else forest
            pass_count = min(self._search.perturbations, step % 2)
            step_progress = scale_progress(progress, step / _EM_STEPS, (step + 1) / _EM_STEPS)
            arcs = run_hill_climbing(score, limits, rng, pass_count, arcs, step_progress)
            families = ([*np.flatnonzero(column), child] for child, column in enumerate(arcs.T))
            counts = dict(zip(data.variables, map(counter.count_family, families), strict=True))
            graph = constraints.to_graph(arcs)
            network = build_network_from_counts(data, graph, counts, DEFAULT_PRIOR)
            counter = BitsetCounter(imputer.run_sweeps(network, _SWEEPS_PER_STEP))
            if isinstance(data, EngineDataset):
                counter = ScanCounter(data.complete_rows, imputer.sampling_rate, counter)
        return counter, arcs

    def _prune_arcs(self, arcs: Bools, em_counter: FamilyCounter, counter: FamilyCounter) -> Bools:
        """Remove arcs that only imputed values support, weakest first.

        Imputed values reproduce the network's arcs, which inflates spurious associations. An arc's
        gain must exceed its penalty at the number of cases in which both endpoints are observed.
        """
        for child, is_parent in enumerate(arcs.T):
            while True:
                parents, deltas = np.flatnonzero(is_parent).tolist(), {}
                table = em_counter.count_family((*parents, child))
                for axis, parent in enumerate(parents):
                    if not self.constraints.required[parent, child]:
                        observed_count = counter.count_family((parent, child)).sum()
                        scaled_table = table * observed_count / em_counter.case_count
                        reduced_score = score_table(self._score, scaled_table.sum(axis))
                        deltas[parent] = score_table(self._score, scaled_table) - reduced_score
                if min(deltas.values(), default=1) > 0:
                    break
                is_parent[min(deltas, key=deltas.__getitem__)] = False
        return arcs


def _to_nested_tuple(value: Any, parameter: str) -> tuple[tuple[str, ...], ...]:
    """Convert lists of lists of names to tuples, so that a search is comparable and hashable."""
    with suppress(TypeError):
        items = [value] if isinstance(value, str) else list(value or ())
        if not any(isinstance(item, str) for item in items):
            name_tuples = tuple(map(tuple, items))
            if all(isinstance(name, str) for names in name_tuples for name in names):
                return name_tuples
    raise InputError(f"`{parameter}` must be a list of lists of column names, not {value!r}.")
