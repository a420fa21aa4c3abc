"""PC and GES, through pgmpy's estimators.

pgmpy runs the search and calls back for each test and score, so weights and missing values are
respected and the rows are not copied. Variables are passed as integers, whose order in a set is the
same in every process. The resulting PDAG is then oriented within the constraints.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import GES, PC
from pgmpy.structure_score import BaseStructureScore

from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.dag_builder import build_constrained_dag
from bnapp.learning.mmpc import MAX_CONDITIONING_SIZE
from bnapp.learning.scores import FamilyScore
from bnapp.model.arrays import Bools
from bnapp.model.progress import Progress

_FORBIDDEN_SCORE = -1e18


def run_pc(
    test: FamilyScore,
    likelihood: FamilyScore,
    constraints: StructureConstraints,
    progress: Progress,
    *,
    is_batched: bool = True,
) -> Bools:
    """Run order-independent PC. A positive delta of `test` rejects independence."""
    call_indices, node_count = count(), len(constraints.variables)
    is_adjacent = ~np.eye(node_count, dtype=bool)
    is_required = constraints.required | constraints.required.T

    def is_independent(u: int, v: int, given: Sequence[int], **_: float) -> bool:
        if (call_index := next(call_indices)) % node_count == 0:
            progress(call_index / (call_index + 4 * node_count**2), "testing for independence")
        if not all(is_adjacent[u, member] for member in given):
            u, v = v, u
        # PC will test each neighbour of `u` on this conditioning set, so compute them as a batch.
        is_requested = is_adjacent[u] & is_batched
        is_requested[list(given)], is_requested[v] = False, True
        if is_required[u, v] or test.compute_deltas(u, tuple(sorted(given)), is_requested)[v] > 0:
            return False
        is_adjacent[u, v] = is_adjacent[v, u] = False
        return True

    search = PC("stable", is_independent, max_cond_vars=MAX_CONDITIONING_SIZE, show_progress=False)
    return _fit_estimator(search, likelihood, constraints)


def run_ges(
    compute_score: Callable[[int, tuple[int, ...]], float],
    likelihood: FamilyScore,
    constraints: StructureConstraints,
    progress: Progress,
) -> Bools:
    """Run greedy equivalence search. `compute_score(child, parents)` must be score equivalent."""
    call_indices, node_count = count(), len(constraints.variables)
    allowed_edges = constraints.allowed | constraints.allowed.T

    @cache
    def score_family(child: int, parents: tuple[int, ...]) -> float:
        family = [*parents, child]
        if constraints.is_family_allowed(family) and allowed_edges[child, list(parents)].all():
            return compute_score(child, parents)
        return _FORBIDDEN_SCORE

    class CallbackScore(BaseStructureScore):
        def local_score(self, variable: int, parents: tuple[int, ...]) -> float:
            if (call_index := next(call_indices)) % node_count == 0:
                progress(call_index / (call_index + 2 * node_count**3), "trying arcs")
            return score_family(variable, parents)

    tolerance = 1e-6 + 1e-12 * likelihood.case_count
    search = GES(CallbackScore(_create_placeholder_frame(node_count)), min_improvement=tolerance)
    return _fit_estimator(search, likelihood, constraints)


def _fit_estimator(
    search: Any, likelihood: FamilyScore, constraints: StructureConstraints
) -> Bools:
    """Run `search`, and constrain its result, with priority by mutual information."""
    node_count = len(constraints.variables)
    pdag = search.fit(_create_placeholder_frame(node_count)).causal_graph_

    def get_weight(parent: int, child: int) -> float:
        return likelihood.compute_deltas(child, (), np.arange(node_count) == parent)[parent]

    arcs, edges = pdag.directed_edges, pdag.undirected_edges
    return build_constrained_dag(constraints, arcs, edges, get_weight)


def _create_placeholder_frame(variable_count: int) -> pd.DataFrame:
    """Return the smallest frame that pgmpy accepts. Only its column names are used."""
    return pd.DataFrame({variable: [0, 1] for variable in range(variable_count)})
