"""Verification of a learned graph by independence tests, which need no correct model.

However rich its regressions, a score gains from an arc that makes up for their errors, and the gain
grows with the rows. So an arc stays only if no test separates its endpoints, and dependence that
the score cannot represent adds one. The search then resumes with what the tests found.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations, count

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc

from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.dag_builder import DAGBuilder
from bnapp.learning.hill_climbing import run_hill_climbing
from bnapp.learning.mixed.covariance_test import MAX_TEST_ROWS, CovarianceTest
from bnapp.learning.mixed.gram_score import compute_penalty
from bnapp.learning.mixed.row_score import RowScore
from bnapp.model.arrays import Bools
from bnapp.model.progress import Progress, scale_progress

_MAX_ROUNDS, _MAX_SCREENED_ARCS, _PERTURBED_FAMILIES_PER_NODE = 4, 2, 10
_MAX_FAMILIES_PER_NODE = 35
"""No round starts after this much work, which a dense graph reaches in the first."""
_MAX_SEPARATORS, _MAX_SEPARATOR_SIZE, _MAX_PATH_NEIGHBOURS, _MAX_PATH_LENGTH = 2, 3, 4, 4
_MAX_FALSE_ARC_GAIN, _MAX_SEPARATED_GAIN = 0.2, 0.03
"""In nats per case: an arc, and a separating set, with a larger additive gain are not tested."""
_SCREENING_ROWS, _SCREENING_MARGIN = 8_000, 1.0
_LEVEL_MARGIN, _MAX_LEVEL = 8, 0.015
_NEW_ARC_LEVEL = 0.005
"""The probability that the tests add a false arc to a correct graph."""
_SAMPLE_ARC_PENALTY, _CONFIRMED_ARC_BONUS, _COLUMN_ORDER_MARGIN = 6.0, 12.0, 15.0
"""In nats of the sample of `RowScore`."""


def get_arc_penalty(variable_count: int) -> float:
    """Return the extended BIC's penalty, which allows for the number of candidate parents."""
    return math.log(max(variable_count - 1, 1)) / 2


class GraphRefiner:
    """Alternates between searching among `candidates`, a symmetric matrix, and testing."""

    def __init__(
        self,
        score: RowScore,
        test: CovarianceTest,
        constraints: StructureConstraints,
        candidates: Bools,
    ) -> None:
        self._score, self._test, self._constraints = score, test, constraints
        self._candidates, self._is_separated = candidates.copy(), np.zeros_like(candidates)
        self._is_numeric, node_count = test.data.is_numeric, len(candidates)
        # The level at which the score accepts an arc with one parameter, with a margin.
        threshold = 2 * (compute_penalty(1, score.case_count) + get_arc_penalty(node_count))
        self._log_level = math.log(min(_LEVEL_MARGIN * chdtrc(1, threshold), _MAX_LEVEL))
        self._new_arc_log_level = min(
            math.log(_NEW_ARC_LEVEL / math.comb(node_count, 2)), self._log_level
        )
        self._screened_families: set[tuple[int, tuple[int, ...]]] = set()

    def refine_arcs(
        self, arcs: Bools, perturbation_count: int, rng: Generator, progress: Progress
    ) -> Bools:
        dag = DAGBuilder(self._constraints, arcs)
        score = self._score
        if all(score.is_additive(*family) for family in enumerate(dag.parents)):
            perturbation_count = 0  # The additive score is exact, and its search has perturbed.
        else:
            # An arc must outweigh the sampling error of the score. The tests restore weak ones.
            score.bonuses -= _SAMPLE_ARC_PENALTY * (score.scale - 1) * ~score.is_exempt
        for index in count():
            step_progress = scale_progress(progress, 1 - 0.4**index, 1 - 0.4 ** (index + 1))
            allowed = self._constraints.allowed & self._candidates & ~self._is_separated
            constraints = replace(self._constraints, allowed=allowed | self._constraints.required)
            budget = _PERTURBED_FAMILIES_PER_NODE * len(arcs) / 3**index
            climb_progress = scale_progress(step_progress, 0, 0.5)
            arcs = run_hill_climbing(
                score, constraints, rng, perturbation_count, dag.adjacency, climb_progress, budget
            )
            dag = DAGBuilder(self._constraints, arcs)
            self._remove_arcs(dag, scale_progress(step_progress, 0.5, 0.75))
            self._add_arcs(dag, scale_progress(step_progress, 0.75, 1))
            if (dag.adjacency == arcs).all():
                break
            is_over_budget = score.evaluation_count > _MAX_FAMILIES_PER_NODE * len(arcs)
            if is_over_budget or index + 1 == _MAX_ROUNDS:
                self._remove_arcs(dag, scale_progress(progress, 1 - 0.4 ** (index + 1), 1))
                break
        self._orient_by_column_order(dag)
        return dag.adjacency

    def _orient_by_column_order(self, dag: DAGBuilder) -> None:
        """Point each reversible arc to the later column, unless the score rejects that."""
        score, is_changed = self._score, True
        while is_changed:
            is_changed = False
            for parent, child in np.argwhere(np.tril(dag.adjacency)).tolist():
                common_parents = dag.parents[parent]
                is_covered = {*dag.parents[child]} == {*common_parents, parent}
                if is_covered and self._constraints.allowed[child, parent]:
                    loss = score.score_family(child, dag.parents[child])
                    loss -= score.score_family(child, common_parents)
                    loss -= score.score_family(parent, tuple(sorted((*common_parents, child))))
                    loss += score.score_family(parent, common_parents)
                    if loss < _COLUMN_ORDER_MARGIN * score.scale:
                        dag.remove_arcs([(parent, child)])
                        dag.add_arc(child, parent)
                        is_changed = True

    def _remove_arcs(self, dag: DAGBuilder, progress: Progress) -> None:
        """Remove each child's least significant parent until all are significant."""
        for child in range(len(dag.parents)):
            progress(child / len(dag.parents), "testing the arcs")
            while True:
                log_p_values = {
                    parent: self._test_arc(dag, parent, child, self._log_level)
                    for parent in dag.parents[child]
                    if not self._constraints.required[parent, child]
                    and self._is_numeric[[child, *dag.parents[child], *dag.parents[parent]]].any()
                }
                if max(log_p_values.values(), default=-np.inf) <= self._log_level:
                    break
                parent = max(log_p_values, key=log_p_values.__getitem__)
                dag.remove_arcs([(parent, child)])
                self._is_separated[parent, child] = self._is_separated[child, parent] = True

    def _add_arcs(self, dag: DAGBuilder, progress: Progress) -> None:
        """Test the unused candidates, and those that the residuals of a child suggest."""
        node_count = len(dag.parents)
        for child in range(node_count):
            progress(child / node_count, "looking for missing arcs")
            if (family := (child, dag.parents[child])) in self._screened_families:
                continue
            self._screened_families.add(family)
            is_candidate = self._constraints.allowed[:, child] & ~self._is_separated[child]
            is_candidate &= [not dag.descendant_masks[child] >> v & 1 for v in range(node_count)]
            is_candidate[list(dag.parents[child])] = False
            if not self._is_numeric[[child, *dag.parents[child]]].any():
                is_candidate &= self._is_numeric
            # The score's sampling error can hide a weak arc that the additive score accepts.
            is_weak = is_candidate & (self._score.gram.compute_deltas(*family, is_candidate) > 0)
            levels = self._screen_parents(
                family, is_candidate, _SCREENING_ROWS, self._new_arc_log_level
            )
            levels |= self._screen_parents(family, is_weak, MAX_TEST_ROWS, self._log_level - 2)
            for parent, log_level in levels.items():
                if (
                    self._constraints.is_family_allowed([*dag.parents[child], parent, child])
                    and self._test_arc(dag, parent, child, log_level) <= log_level
                ):
                    dag.add_arc(parent, child)
                    for arc in ((parent, child), (child, parent)):
                        self._candidates[arc] = self._score.is_exempt[arc] = True
                        self._score.bonuses[arc] += _CONFIRMED_ARC_BONUS * self._score.scale

    def _screen_parents(
        self,
        family: tuple[int, tuple[int, ...]],
        is_candidate: Bools,
        row_count: int,
        log_level: float,
    ) -> dict[int, float]:
        """Return the most promising new parents, each with `log_level`."""
        if not (others := np.flatnonzero(is_candidate)).size:
            return {}
        log_p_values = self._test.screen_candidates(*family, others, row_count)
        indices = log_p_values.argsort(kind="stable")[:_MAX_SCREENED_ARCS]
        is_promising = log_p_values[indices] < log_level + _SCREENING_MARGIN
        return dict.fromkeys(others[indices][is_promising].tolist(), log_level)

    def _test_arc(self, dag: DAGBuilder, parent: int, child: int, log_level: float) -> float:
        """Return the largest log p-value over the sets that may separate the two variables."""
        others = tuple(other for other in dag.parents[child] if other != parent)
        bound_log_p_value = partial(self._test.bound_log_p_value, parent, child)
        log_p_value = bound_log_p_value(others, log_level)
        # With few cases, more tests would remove true arcs for lack of power.
        if log_p_value <= log_level and self._score.scale > 1:
            for given in self._list_separators(dag, parent, child, others):
                if (
                    log_p_value := max(log_p_value, bound_log_p_value(given, log_level))
                ) > log_level:
                    break
        return log_p_value

    def _list_separators(
        self, dag: DAGBuilder, parent: int, child: int, others: tuple[int, ...]
    ) -> list[tuple[int, ...]]:
        """Return the sets of neighbours given which the additive score gains least from the arc.

        The child's `others` parents separate a false arc only if the arcs nearby are well directed.
        """
        gram = self._score.gram
        gain = gram.score_family(child, (*others, parent)) - gram.score_family(child, others)
        if gain > _MAX_FALSE_ARC_GAIN * gram.case_count:
            return []
        pools = [_list_path_neighbours(dag, *pair) for pair in ((child, parent), (parent, child))]
        region = {parent, child, *pools[0], *pools[1]}
        if all(self._score.is_additive(v, dag.parents[v]) for v in region):
            return []  # The score is exact, so more tests could only find effects that cancel.
        fixed_parents = set(others) - region
        separators = {
            tuple(sorted(fixed_parents.union(subset)))
            for pool in pools
            for size in range(_MAX_SEPARATOR_SIZE + 1)
            for subset in combinations(pool[:_MAX_PATH_NEIGHBOURS], size)
        }
        gains = {
            given: sum(
                gram.score_family(head, (*given, tail)) - gram.score_family(head, given)
                for tail, head in ((parent, child), (child, parent))
            )
            for given in sorted(separators - {others})
        }
        ranking = sorted(gains, key=gains.__getitem__)[:_MAX_SEPARATORS]
        return [given for given in ranking if gains[given] < _MAX_SEPARATED_GAIN * gram.case_count]


def _list_path_neighbours(dag: DAGBuilder, source: int, target: int) -> list[int]:
    """Return the neighbours of `source` on short paths to `target`, nearest to it first."""
    reached = frontier = [target]
    for _ in range(_MAX_PATH_LENGTH - 1):
        adjacent = {other for v in frontier for other in dag.parents[v] + dag.children[v]}
        frontier = sorted(adjacent.difference(reached, [source]))
        reached = reached + frontier
    return [v for v in reached[1:] if v in dag.parents[source] + dag.children[source]]
