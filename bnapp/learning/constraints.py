"""Prior knowledge of the structure: required and forbidden arcs, tiers, and a parent limit."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnapp.learning.scores import MAX_FAMILY_CELLS
from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Bools
from bnapp.model.checks import check_integer
from bnapp.model.dataset import CountSource
from bnapp.model.errors import CycleError, InputError
from bnapp.model.formatting import format_count, format_list
from bnapp.model.graph import Arc, Graph
from bnapp.model.limits import check_table_size

MAX_PARENTS = 20


@dataclass(frozen=True, eq=False)
class StructureConstraints:
    """Satisfiable constraints. `allowed` and `required` are indexed by [parent, child]."""

    variables: tuple[str, ...]
    sizes: tuple[int, ...] | None
    """The state count of each variable, or None if the score has no tables to limit. It is 0 for a
    numeric variable, because a family that has one is a regression."""
    allowed: Bools
    required: Bools
    max_parents: int

    def __post_init__(self) -> None:
        self.allowed.flags.writeable = self.required.flags.writeable = False

    @classmethod
    def from_variables(
        cls,
        variables: Sequence[str],
        required: Sequence[Arc] = (),
        forbidden: Sequence[Arc] = (),
        tiers: Sequence[Sequence[str]] = (),
        max_parents: int | None = None,
    ) -> StructureConstraints:
        """Build constraints for any `FamilyScore`, and reject contradictory ones."""
        max_parents = MAX_PARENTS if max_parents is None else max_parents
        check_integer(max_parents, "The parent limit (`max_parents`)", 0)
        is_required, is_forbidden = (_to_matrix(variables, arcs) for arcs in (required, forbidden))
        is_backward = _find_backward_arcs(variables, tiers)
        for conflicts, reason in (
            (is_forbidden, "is also forbidden. Remove it from `required` or `forbidden`"),
            (is_backward, "runs from a later tier to an earlier one. Remove it or edit `tiers`"),
        ):
            for parent, child in np.array(variables, object)[np.argwhere(is_required & conflicts)]:
                raise InputError(f"The required arc {parent} → {child} {reason}.")
        try:
            graph = Graph(variables, required)
        except CycleError as error:
            message = f"The required arcs form a cycle: {' → '.join(error.cycle)}."
            raise CycleError(f"{message} Remove one of them.", error.cycle) from None
        for name in variables:
            if len(parents := graph.parents(name)) > max_parents:
                raise InputError(
                    f"{name!r} is required to have {format_count(len(parents), 'parent')} "
                    f"({format_list(parents)}), and the parent limit is {max_parents}. Raise "
                    "`max_parents` or require fewer arcs."
                )
        is_invalid = is_forbidden | is_backward | is_required.T | np.eye(len(variables), dtype=bool)
        return cls(tuple(variables), None, ~is_invalid, is_required, int(max_parents))

    @classmethod
    def from_data(cls, data: CountSource, *args: Any) -> StructureConstraints:
        """Call `from_variables(data.variables, *args)`, and also limit the table sizes."""
        constraints = cls.from_variables(data.variables, *args)
        numeric_names = set(data.numeric_variables)
        sizes = tuple(len(data.states(v)) * (v not in numeric_names) for v in data.variables)
        for child, name in enumerate(data.variables):
            shape = [sizes[v] for v in (*np.flatnonzero(constraints.required[:, child]), child)]
            if all(shape):
                check_table_size(f"With its required parents, the table of {name!r}", shape)
        return replace(constraints, sizes=sizes)

    def is_family_allowed(self, family: Sequence[int]) -> bool:
        """Return whether a child and its parents satisfy `max_parents` and `MAX_FAMILY_CELLS`."""
        cell_count = math.prod(self.sizes[v] for v in family) if self.sizes else 0
        return len(family) - 1 <= self.max_parents and cell_count <= MAX_FAMILY_CELLS

    def to_graph(self, adjacency: Bools) -> Graph:
        names = self.variables
        return Graph(names, [(names[tail], names[head]) for tail, head in np.argwhere(adjacency)])

    def filter_irreversible(self, arcs: Iterable[Arc]) -> list[Arc]:
        """Return those of `arcs` whose reversal is not allowed."""
        indices = {name: index for index, name in enumerate(self.variables)}
        return [arc for arc in arcs if not self.allowed[indices[arc[1]], indices[arc[0]]]]


def _to_matrix(variables: Sequence[str], arcs: Sequence[Arc]) -> Bools:
    matrix = np.zeros((len(variables),) * 2, bool)
    for arc in arcs:
        if len(arc) != 2:
            raise InputError(f"An arc in `required` or `forbidden` is (from, to), not {arc!r}.")
        for name in arc:
            check_choice(name, "column", variables)
        matrix[tuple(map(variables.index, arc))] = True
    return matrix


def _find_backward_arcs(variables: Sequence[str], tiers: Sequence[Sequence[str]]) -> Bools:
    ranks = np.full(len(variables), np.nan)  # NaN, for no tier, is neither earlier nor later.
    for rank, tier in enumerate(tiers):
        for name in dict.fromkeys(tier):
            check_choice(name, "column", variables)
            if not np.isnan(ranks[index := variables.index(name)]):
                raise InputError(f"{name!r} is in more than one tier of `tiers`. Keep it in one.")
            ranks[index] = rank
    return ranks[:, None] > ranks
