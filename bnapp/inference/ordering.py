"""Greedy elimination orders, by the min-fill and min-size heuristics."""

import heapq
import math
import random
from collections.abc import Callable, Collection, Iterator
from itertools import combinations, cycle

from bnapp.model.network import NetworkStructure

type Heuristic = Callable[[int, int], tuple[float, ...]]
"""A sort key, from a variable's fill-in edge count and the cell count of its clique."""

_HEURISTICS: tuple[Heuristic, ...] = (
    lambda fill_count, cell_count: (fill_count, cell_count),
    lambda fill_count, cell_count: (cell_count, fill_count),
    lambda fill_count, cell_count: (fill_count + math.log2(cell_count),),
)
# A clique over more neighbours than this never fits in memory.
_MAX_DEGREE = 48


def iter_greedy_orders(
    structure: NetworkStructure, output_scope: Collection[int]
) -> Iterator[tuple[float, list[int]]]:
    """Yield (total cell count, order) indefinitely, for the variables outside `output_scope`."""
    for seed, heuristic in enumerate(cycle(_HEURISTICS)):
        yield _build_order(_MoralGraph(structure), output_scope, heuristic, seed)


class _MoralGraph:
    """The moral graph during elimination, with the heuristics' inputs updated incrementally."""

    def __init__(self, structure: NetworkStructure) -> None:
        self.sizes = structure.sizes
        self.neighbours: list[set[int]] = [set() for _ in self.sizes]
        self.cell_counts = list(self.sizes)
        """The size of the table over each variable and its neighbours."""
        self.fill_counts = [0] * len(self.sizes)
        """The number of non-adjacent pairs among each variable's neighbours."""
        for family in structure.families:
            self.add_clique([variable for variable in family if self.sizes[variable] > 1])

    def add_clique(self, variables: Collection[int]) -> set[int]:
        """Connect every pair, and return the common neighbours of the new edges' endpoints."""
        neighbours, fill_counts, changed_nodes = self.neighbours, self.fill_counts, set[int]()
        for source, target in combinations(variables, 2):
            if target not in neighbours[source]:
                common_neighbours = neighbours[source] & neighbours[target]
                changed_nodes |= common_neighbours
                for variable in common_neighbours:
                    fill_counts[variable] -= 1
                for variable, new_neighbour in ((source, target), (target, source)):
                    fill_counts[variable] += len(neighbours[variable]) - len(common_neighbours)
                    neighbours[variable].add(new_neighbour)
                    self.cell_counts[variable] *= self.sizes[new_neighbour]
        return changed_nodes

    def eliminate_variable(self, variable: int) -> set[int]:
        """Eliminate `variable`, and return the variables whose priority may have changed."""
        neighbours = self.neighbours[variable]
        changed_nodes = self.add_clique(neighbours) if self.fill_counts[variable] else set()
        for neighbour in neighbours:
            self.fill_counts[neighbour] -= len(self.neighbours[neighbour]) - len(neighbours)
            self.neighbours[neighbour].remove(variable)
            self.cell_counts[neighbour] //= self.sizes[variable]
        return neighbours | changed_nodes


def _build_order(
    graph: _MoralGraph, output_scope: Collection[int], heuristic: Heuristic, seed: int
) -> tuple[float, list[int]]:
    """Return (total cell count, order). Break ties by depth, for a shallow contraction tree."""
    node_count = len(graph.sizes)
    depths, ranks = [0] * node_count, random.Random(seed).sample(range(node_count), node_count)

    def compute_priority(variable: int) -> tuple:
        if len(graph.neighbours[variable]) > _MAX_DEGREE:
            return (math.inf, variable)
        key = heuristic(graph.fill_counts[variable], graph.cell_counts[variable])
        return (*key, depths[variable], ranks[variable], variable)

    candidates = (i for i, size in enumerate(graph.sizes) if size > 1 and i not in output_scope)
    priorities = {variable: compute_priority(variable) for variable in candidates}
    heap, cell_count, order = sorted(priorities.values()), 0, list[int]()
    while priorities:
        priority = heapq.heappop(heap)
        if priorities.get(variable := priority[-1]) is not priority:
            continue
        if priority[0] == math.inf:
            # All remaining candidates exceed _MAX_DEGREE, so the plan is infeasible in any order.
            return math.inf, order + list(priorities)
        del priorities[variable]
        order.append(variable)
        cell_count += graph.cell_counts[variable]
        for neighbour in graph.neighbours[variable]:
            depths[neighbour] = max(depths[neighbour], depths[variable] + 1)
        for changed_node in graph.eliminate_variable(variable):
            if changed_node in priorities:
                priorities[changed_node] = compute_priority(changed_node)
                heapq.heappush(heap, priorities[changed_node])
    return cell_count, order
