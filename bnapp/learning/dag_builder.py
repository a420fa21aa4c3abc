"""A mutable DAG on variable indices, which maintains its transitive closure to detect cycles."""

import copy
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.equivalence import PDAG, iter_extensions
from bnapp.model.arrays import Bools

type IndexArc = tuple[int, int]


class DAGBuilder:
    """A DAG that is initialised with the adjacency matrix `start`, or with the required arcs."""

    def __init__(self, constraints: StructureConstraints, start: Bools | None = None) -> None:
        self._constraints, node_count = constraints, len(constraints.variables)
        self.parents: list[tuple[int, ...]] = [()] * node_count
        self.children: list[tuple[int, ...]] = [()] * node_count
        self.descendant_masks = [1 << variable for variable in range(node_count)]
        """Per variable, a bitmask of itself and its descendants."""
        for parent, child in np.argwhere(constraints.required if start is None else start).tolist():
            self.add_arc(parent, child)

    @property
    def adjacency(self) -> Bools:
        adjacency = np.zeros((len(self.parents),) * 2, bool)
        heads = [child for child, parents in enumerate(self.parents) for _ in parents]
        adjacency[[parent for parents in self.parents for parent in parents], heads] = True
        return adjacency

    def copy(self) -> Self:
        clone = copy.copy(self)
        clone.parents, clone.children = self.parents.copy(), self.children.copy()
        clone.descendant_masks = self.descendant_masks.copy()
        return clone

    def add_arc(self, parent: int, child: int) -> None:
        self.parents[child] = tuple(sorted((*self.parents[child], parent)))
        self.children[parent] += (child,)
        masks, stack = self.descendant_masks, [parent]
        while stack:
            ancestor = stack.pop()
            if masks[child] & ~masks[ancestor]:
                masks[ancestor] |= masks[child]
                stack += self.parents[ancestor]

    def remove_arcs(self, arcs: Iterable[IndexArc]) -> None:
        masks, tail_mask = self.descendant_masks, 0
        for parent, child in arcs:
            self.parents[child] = remove_item(self.parents[child], parent)
            self.children[parent] = remove_item(self.children[parent], child)
            tail_mask |= 1 << parent
        ancestors = [variable for variable, mask in enumerate(masks) if mask & tail_mask]
        # A child's mask is a subset of its parent's, so ascending order updates children first.
        for ancestor in sorted(ancestors, key=masks.__getitem__):
            masks[ancestor] = 1 << ancestor
            for child in self.children[ancestor]:
                masks[ancestor] |= masks[child]

    def is_reversible(self, parent: int, child: int) -> bool:
        """Return whether the arc is the only directed path from `parent` to `child`."""
        masks = self.descendant_masks
        return not any(masks[v] >> child & 1 for v in self.children[parent] if v != child)

    def try_add_edge(self, tail: int, head: int) -> None:
        """Add tail → head or else its reverse, if acyclicity and the constraints allow either."""
        for parent, child in ((tail, head), (head, tail)):
            if (
                self._constraints.allowed[parent, child]
                and parent not in self.parents[child]
                and not self.descendant_masks[child] >> parent & 1
                and self._constraints.is_family_allowed([*self.parents[child], parent, child])
            ):
                self.add_arc(parent, child)


def build_constrained_dag(
    constraints: StructureConstraints,
    arcs: Iterable[IndexArc],
    edges: Iterable[IndexArc],
    get_weight: Callable[[int, int], float],
) -> Bools:
    """Orient a PDAG, and add its arcs by descending weight, reversing or dropping invalid ones."""
    arcs, free_edges, is_allowed = sorted(arcs), [], constraints.allowed
    for edge in edges:
        if is_allowed[edge] == is_allowed[edge[::-1]]:
            free_edges.append(edge)
        else:
            arcs.append(edge if is_allowed[edge] else edge[::-1])
    dag, extension = DAGBuilder(constraints), next(iter_extensions(PDAG((*arcs,), (*free_edges,))))
    for arc in sorted(extension, key=lambda arc: (-round(get_weight(*arc), 6), arc)):
        dag.try_add_edge(*arc)
    return dag.adjacency


def remove_item(items: tuple[int, ...], item: int) -> tuple[int, ...]:
    index = items.index(item)
    return items[:index] + items[index + 1 :]
