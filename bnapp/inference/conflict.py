"""Diagnosis of impossible evidence: a minimum-cardinality set of conflicting findings.

QuickXplain (Junker 2004) finds a minimal conflict, from which no finding can be removed. Any other
minimal conflict omits one of its findings, so a breadth-first hitting-set search (Reiter 1987)
then looks for a smaller one.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import cache

from bnapp.inference.messages import describe_conflict
from bnapp.inference.plan import get_plan
from bnapp.inference.propagation import PRUNING_THRESHOLD_CELLS, propagate_evidence
from bnapp.inference.pruning import prune_if_needed
from bnapp.model.errors import ImpossibleEvidenceError
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network

type _Names = tuple[str, ...]
type _ConflictTest = Callable[[frozenset[str]], bool]

# The search is exponential in the worst case. This budget is a few seconds of multiplications.
_MAX_OPERATIONS = 300_000_000
_OPERATIONS_PER_VARIABLE = 5_000


def check_possible(log_probability: float, network: Network, evidence: Evidence) -> None:
    if log_probability == -math.inf:
        raise build_conflict_error(network, evidence)


def build_conflict_error(network: Network, evidence: Evidence) -> ImpossibleEvidenceError:
    @cache
    def is_conflict(names: frozenset[str]) -> bool:
        given = {name: evidence.given[name] for name in names}
        query = prune_if_needed(network, Evidence.from_findings(network, given, evidence.do))
        return propagate_evidence(*query).log_probability == -math.inf

    cost = min(get_plan(network.structure).operation_count, PRUNING_THRESHOLD_CELLS)
    max_tests = _MAX_OPERATIONS // (cost + _OPERATIONS_PER_VARIABLE * len(network.variables))
    names, is_minimum = _find_minimum_conflict(
        tuple(evidence.given), is_conflict, lambda: is_conflict.cache_info().misses > max_tests
    )
    findings = {name: evidence.given[name] for name in names}
    return ImpossibleEvidenceError(describe_conflict(findings, evidence.do, is_minimum), findings)


def _find_minimum_conflict(
    names: _Names, is_conflict: _ConflictTest, is_over_budget: Callable[[], bool]
) -> tuple[_Names, bool]:
    """Return a minimal conflict, and whether it is proven to have minimum cardinality."""
    conflicts = [_find_minimal_conflict((), names, is_conflict)]
    queue = deque([frozenset[str]()])
    visited_sets = set(queue)
    while queue and len(min(conflicts, key=len)) > 1:
        if is_over_budget():
            return min(conflicts, key=len), False
        removed_names = queue.popleft()
        conflict = next(filter(removed_names.isdisjoint, conflicts), None)
        if conflict is None:
            remaining_names = tuple(name for name in names if name not in removed_names)
            if not is_conflict(frozenset(remaining_names)):
                continue
            conflict = _find_minimal_conflict((), remaining_names, is_conflict)
            conflicts.append(conflict)
        branches = [removed_names | {name} for name in conflict]
        queue.extend(branch for branch in branches if branch not in visited_sets)
        visited_sets.update(branches)
    return min(conflicts, key=len), True


def _find_minimal_conflict(base: _Names, names: _Names, is_conflict: _ConflictTest) -> _Names:
    """Return a minimal subset of `names` whose union with `base` is a conflict (QuickXplain)."""
    if base and is_conflict(frozenset(base)):
        return ()
    if len(names) == 1:
        return names
    left_half, right_half = names[: len(names) // 2], names[len(names) // 2 :]
    right_subset = _find_minimal_conflict(base + left_half, right_half, is_conflict)
    return _find_minimal_conflict(base + right_subset, left_half, is_conflict) + right_subset
