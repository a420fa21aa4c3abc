"""The elimination plan: the order of pairwise contractions, and its cost.

Variable elimination is written as a tree of pairwise contractions (Darwiche 2003, "A differential
approach to inference in Bayesian networks"). For n variables, tensors 0 to n-1 are the probability
tables, n to 2n-1 are the evidence vectors, and each step adds one more. Planning allocates no
table, so a plan's cost is known before it runs.
"""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from bnapp.inference.ordering import iter_greedy_orders
from bnapp.model.network import NetworkStructure

type Scope = frozenset[int]

# Only this many of the smallest tensors are candidates for a contraction's second operand.
_MAX_CANDIDATES = 48
# Another order is tried while the best one exceeds this many cells per variable and attempt.
_PLANNING_CELLS = 750
_MAX_ATTEMPTS = 8


@dataclass(frozen=True, eq=False)
class EliminationPlan:
    structure: NetworkStructure
    scopes: tuple[Scope, ...]
    """The variables of each tensor. Single-state variables need no axis and are omitted."""
    steps: tuple[tuple[int, int], ...]
    """The operands of tensors 2n, 2n+1, ... The last tensor is the root."""
    operation_count: int
    """Multiplications in a forward pass."""
    cell_count: int
    """An upper bound on the values in memory during a forward and a backward pass."""


def get_plan(structure: NetworkStructure, output_scope: Scope = frozenset()) -> EliminationPlan:
    """Return the cached plan that sums out every variable not in `output_scope`."""
    # `lru_cache` has different keys for a default and an explicit argument, and would plan twice.
    return _build_plan(structure, output_scope)


@lru_cache(maxsize=256)
def _build_plan(structure: NetworkStructure, output_scope: Scope) -> EliminationPlan:
    # Greedy orders vary widely in cost: try more while the likely saving exceeds the search cost.
    orders, variable_count = iter_greedy_orders(structure, output_scope), len(structure.sizes)
    cost, order = next(orders)
    for attempt in range(1, _MAX_ATTEMPTS):
        if cost < attempt * _PLANNING_CELLS * variable_count or cost > 1e13:
            break
        cost, order = min((cost, order), next(orders))
    tree = _ContractionTree(structure, output_scope)
    for variable in range(variable_count):
        tree.contract_pair(variable, variable_count + variable)
    for variable in order:
        if tree.buckets[variable]:
            tree.contract_all(tree.buckets[variable])
    tree.contract_all(tree.roots)
    cell_count = 2 * sum(map(tree.count_cells, tree.scopes)) + max(tree.costs)
    return EliminationPlan(structure, (*tree.scopes,), (*tree.steps,), sum(tree.costs), cell_count)


class _ContractionTree:
    """A tree under construction. A variable is summed out when its last two tensors contract."""

    def __init__(self, structure: NetworkStructure, output_scope: Scope) -> None:
        self.sizes, self.output_scope = structure.sizes, output_scope
        self.scopes = list(map(frozenset, get_leaf_axes(structure)))
        self.depths = [0] * len(self.scopes)
        self.roots = set(range(len(self.scopes)))
        self.buckets: list[set[int]] = [set() for _ in self.sizes]
        """For each variable, the uncontracted tensors whose scope contains it."""
        for tensor, scope in enumerate(self.scopes):
            for variable in scope:
                self.buckets[variable].add(tensor)
        self.steps: list[tuple[int, int]] = []
        self.costs: list[int] = []

    def count_cells(self, scope: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))

    def contract_pair(self, left: int, right: int) -> int:
        result, operands = len(self.scopes), {left, right}
        scope = union = self.scopes[left] | self.scopes[right]
        for variable in union:
            bucket = self.buckets[variable]
            bucket -= operands
            if bucket or variable in self.output_scope:
                bucket.add(result)
            else:
                scope -= {variable}
        self.roots -= operands
        self.roots.add(result)
        self.scopes.append(scope)
        self.depths.append(max(self.depths[left], self.depths[right]) + 1)
        self.steps.append((left, right))
        self.costs.append(self.count_cells(union))
        return result

    def contract_all(self, tensors: Iterable[int]) -> None:
        """Contract `tensors` into one: equal scopes first, then the smallest products."""
        scopes, depths = self.scopes, self.depths
        heaps: dict[Scope, list[tuple[int, int]]] = {}
        for tensor in sorted(tensors):
            heapq.heappush(heaps.setdefault(scopes[tensor], []), (depths[tensor], tensor))
        worklist = []
        for heap in heaps.values():
            while len(heap) > 1:
                result = self.contract_pair(heapq.heappop(heap)[1], heapq.heappop(heap)[1])
                heapq.heappush(heap, (depths[result], result))
            worklist.append(heap[0][1])
        while len(worklist) > 1:
            worklist.sort(key=lambda tensor: (self.count_cells(scopes[tensor]), depths[tensor]))
            left = worklist.pop(0)
            right = min(
                worklist[:_MAX_CANDIDATES],
                key=lambda other: (self.count_cells(scopes[left] | scopes[other]), depths[other]),
            )
            worklist.remove(right)
            worklist.append(self.contract_pair(left, right))


def get_leaf_axes(structure: NetworkStructure) -> list[tuple[int, ...]]:
    """Return the axes of the n tables and the n evidence vectors, without single-state ones."""
    leaves = [*structure.families, *((variable,) for variable in range(len(structure.sizes)))]
    return [tuple(axis for axis in axes if structure.sizes[axis] > 1) for axes in leaves]
