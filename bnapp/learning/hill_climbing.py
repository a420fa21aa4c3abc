"""Hill climbing: apply the arc addition, removal or reversal with the largest score delta.

This ends at a local optimum. Iterated local search then removes the arcs around one variable and
its neighbours, climbs again, and accepts the result unless its score is lower.
"""

import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.dag_builder import DAGBuilder, IndexArc, remove_item
from bnapp.learning.scores import FamilyScore
from bnapp.model.arrays import Bools, Floats
from bnapp.model.progress import Progress, ignore_progress, scale_progress

_MAX_DISTANCE = 3
"""Perturbations add arcs only between variables this many edges apart. The last climb tries all."""
_MAX_NEIGHBOURS = 6
_BUDGET_FACTOR, _BASE_BUDGET = 2, 2_000
"""Each pass may evaluate this multiple of the first climb's families, plus a constant number."""


def run_hill_climbing(
    score: FamilyScore,
    constraints: StructureConstraints,
    rng: Generator,
    perturbation_count: int,
    start: Bools | None = None,
    progress: Progress = ignore_progress,
    max_evaluations: float = np.inf,
) -> Bools:
    """Return the adjacency matrix after a climb and `perturbation_count` perturbations per node.

    The perturbations stop once they have evaluated `max_evaluations` families.
    """
    incumbent = _HillClimber(score, constraints, start)
    incumbent.climb_to_optimum(scale_progress(progress, 0, 0.25 if perturbation_count else 1))
    node_count, initial_count = len(constraints.variables), score.evaluation_count
    budget: float = perturbation_count * (
        _BUDGET_FACTOR * max(initial_count, node_count**2) + _BASE_BUDGET
    )
    budget = min(budget, max_evaluations)
    centres = [
        int(centre) for _ in range(perturbation_count) for centre in rng.permutation(node_count)
    ]
    for step, centre in enumerate(centres):
        if (budget_used := (score.evaluation_count - initial_count) / budget) > 1:
            break
        progress(0.25 + 0.7 * max(step / len(centres), budget_used), "looking for a better graph")
        if step % node_count == 0:
            edges = (
                np.eye(node_count, dtype=np.float32) + (arcs := incumbent.dag.adjacency) + arcs.T
            )
            incumbent.restrict_additions(np.linalg.matrix_power(edges, _MAX_DISTANCE) > 0)
            incumbent.climb_to_optimum(ignore_progress)
        candidate = incumbent.copy()
        candidate.remove_arcs_around(centre, rng)
        candidate.climb_to_optimum(ignore_progress, rng)
        if candidate.total_delta >= incumbent.total_delta - incumbent.tolerance:
            incumbent = candidate
    if perturbation_count:
        incumbent.restrict_additions(constraints.allowed)
        incumbent.climb_to_optimum(scale_progress(progress, 0.95, 1))
    return incumbent.dag.adjacency


class _ParentMoves(NamedTuple):
    """The score deltas of adding or removing each parent of one child."""

    deltas: Floats
    """-inf where the constraints forbid the move."""
    improvements: list[tuple[float, int]]
    """The (delta, parent) pairs with a positive delta, in descending order."""
    improving_mask: int
    """One bit for each parent in `improvements`."""


class _HillClimber:
    """A DAG that satisfies the constraints, and the score delta of each move from it."""

    def __init__(self, score: FamilyScore, constraints: StructureConstraints, start: Bools | None):
        self._score, self._constraints, self._size = score, constraints, len(constraints.variables)
        self.dag, self.total_delta = DAGBuilder(constraints, start), 0.0
        # Smaller differences are rounding errors. As ties, they give one graph on every machine.
        self.tolerance = 1e-8 + 1e-12 * score.case_count
        self._one_hot = np.eye(self._size, dtype=bool)
        self._moves = [_ParentMoves(np.empty(0), [], 0)] * self._size
        self._improving_reversals: dict[IndexArc, float] = {}
        self.restrict_additions(constraints.allowed)

    def restrict_additions(self, candidates: Bools) -> None:
        self._candidate_parents = (self._constraints.allowed & candidates).T.copy()
        self._move_cache: dict[tuple[int, tuple[int, ...]], _ParentMoves] = {}
        self._dirty_nodes = set(range(self._size))

    def copy(self) -> Self:
        clone = copy.copy(self)
        clone.dag, clone._moves = self.dag.copy(), self._moves.copy()
        clone._dirty_nodes = self._dirty_nodes.copy()
        clone._improving_reversals = self._improving_reversals.copy()
        return clone

    def remove_arcs_around(self, centre: int, rng: Generator) -> None:
        parents, children = self.dag.parents, self.dag.children
        neighbours = sorted(parents[centre] + children[centre])
        rng.shuffle(neighbours)
        region = [centre, *neighbours[:_MAX_NEIGHBOURS]]
        arcs = {(parent, v) for v in region for parent in parents[v]}
        arcs |= {(v, child) for v in region for child in children[v]}
        self._remove_arcs([arc for arc in sorted(arcs) if not self._constraints.required[arc]])

    def climb_to_optimum(self, progress: Progress, rng: Generator | None = None) -> None:
        """Apply the best move until none improves. `rng`, or else the column order, breaks ties."""
        update_count = 0
        while True:
            for child in self._dirty_nodes:
                progress(update_count / (update_count + 2 * self._size), "trying arcs")
                self._moves[child] = self._compute_moves(child)
                update_count += 1
            while self._dirty_nodes:
                self._update_reversals(self._dirty_nodes.pop())
            if not (ties := self._find_best_moves()):
                return
            index = int(rng.random() * len(ties)) if rng is not None and len(ties) > 1 else 0
            is_reversal, parent, child = ties[index]
            if parent in self.dag.parents[child]:
                self._remove_arcs([(parent, child)])
                if is_reversal:
                    self._add_arc(child, parent)
            else:
                self._add_arc(parent, child)

    def _add_arc(self, parent: int, child: int) -> None:
        self.total_delta += self._moves[child].deltas.item(parent)
        self._dirty_nodes.add(child)
        self.dag.add_arc(parent, child)

    def _remove_arcs(self, arcs: list[IndexArc]) -> None:
        parents = {child: self.dag.parents[child] for _, child in arcs}
        for parent, child in arcs:
            deltas = self._score.compute_deltas(child, parents[child], self._one_hot[parent])
            self.total_delta += deltas.item(parent)
            parents[child] = remove_item(parents[child], parent)
            self._improving_reversals.pop((parent, child), None)
        self._dirty_nodes.update(parents)
        self.dag.remove_arcs(arcs)

    def _compute_moves(self, child: int) -> _ParentMoves:
        parents, constraints = self.dag.parents[child], self._constraints
        if (moves := self._move_cache.get((child, parents))) is None:
            is_move = self._candidate_parents[child] & (len(parents) < constraints.max_parents)
            for parent in parents:
                is_move[parent] = not constraints.required[parent, child]
            deltas = self._score.compute_deltas(child, parents, is_move)
            deltas = np.where(is_move, deltas, -np.inf)
            indices = (deltas > self.tolerance).nonzero()[0].tolist()
            improvements = sorted([(deltas.item(index), index) for index in indices], reverse=True)
            moves = _ParentMoves(deltas, improvements, sum(1 << index for index in indices))
            self._move_cache[child, parents] = moves
        return moves

    def _update_reversals(self, variable: int) -> None:
        parents, deltas = self.dag.parents[variable], self._moves[variable].deltas
        for neighbour in parents + self.dag.children[variable]:
            arc = (neighbour, variable) if neighbour in parents else (variable, neighbour)
            delta = deltas.item(neighbour) + self._moves[neighbour].deltas.item(variable)
            if delta > self.tolerance:
                self._improving_reversals[arc] = delta
            elif arc in self._improving_reversals:
                del self._improving_reversals[arc]

    def _find_best_moves(self) -> list[tuple[bool, int, int]]:
        """Return the acyclic moves tied for the largest delta, as (is_reversal, parent, child)."""
        moves, min_delta, descendants = [], 0.0, self.dag.descendant_masks
        for child, (_, improvements, improving_mask) in enumerate(self._moves):
            if improving_mask & ~descendants[child]:
                for delta, parent in improvements:
                    if delta < min_delta:
                        break
                    if not descendants[child] >> parent & 1:
                        moves.append((delta, (False, parent, child)))
                        min_delta = max(min_delta, delta - self.tolerance)
        for arc, delta in self._improving_reversals.items():
            if delta >= min_delta and self.dag.is_reversible(*arc):
                moves.append((delta, (True, *arc)))
                min_delta = max(min_delta, delta - self.tolerance)
        return sorted([move for delta, move in moves if delta >= min_delta])
