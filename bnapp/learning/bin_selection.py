"""The bins of each numeric variable of a network, within the limits on table and plan sizes."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnapp.inference.plan import get_plan
from bnapp.model.arrays import Floats, Ints
from bnapp.model.compilation import fits_table_limit
from bnapp.model.dataset import MISSING, Dataset, StateLabels
from bnapp.model.graph import Graph
from bnapp.model.network import NetworkStructure
from bnapp.model.numeric import NumericScale
from bnapp.model.recipe import Recipe
from bnapp.preprocessing.refinement import NumericColumn

MIN_REDUCED_BINS = 8
TARGET_TABLE_CELLS, TARGET_PLAN_CELLS = 300_000, 10_000_000
_MAX_PLANS = 3


@dataclass(frozen=True, eq=False)
class NetworkBins:
    """The `states`, `scales` and `recipe` arguments of a `Network`."""

    states: StateLabels
    scales: Mapping[str, NumericScale]
    recipe: Recipe | None
    automatic_names: frozenset[str]
    """The numeric variables whose bins the user did not set."""

    def find_states(self, name: str, values: Floats) -> Ints:
        if scale := self.scales.get(name):
            return scale.find_states(values)
        return np.nan_to_num(values, nan=MISSING).astype(np.intp)


def select_bins(data: Dataset, graph: Graph, target: str | None = None) -> NetworkBins:
    """Refine the "auto" columns among the variables of `graph`. `target` is never coarsened."""
    recipe, states = data.recipe or Recipe(), {name: data.states(name) for name in graph.variables}
    rules = {rule.column: rule for rule in recipe.rules}
    columns = {
        name: NumericColumn.from_rows(rules[name], data.get_values(name), data.weights)
        for name in data.numeric_variables
        if name in states
    }
    min_counts = {name: len(labels) for name, labels in states.items()}
    max_counts, text_counts = min_counts.copy(), {}
    for name, column in columns.items():
        range_count, bin_count = len(column.rule.cuts) + 1, column.max_bin_count
        text_counts[name] = len(states[name]) - range_count
        max_counts[name] = text_counts[name] + bin_count
        min_bin_count = bin_count if name == target else max(range_count, MIN_REDUCED_BINS)
        min_counts[name] = text_counts[name] + min(min_bin_count, bin_count)
    state_counts, scales = _select_state_counts(graph, min_counts, max_counts), {}
    for name, column in columns.items():
        rules[name] = rule = column.refine_rule(state_counts[name] - text_counts[name])
        states[name], scales[name] = rule.states, column.build_scale(rule.cuts)
    automatic_names = frozenset(v for v, column in columns.items() if column.rule.method == "auto")
    new_recipe = data.recipe and replace(recipe, rules=tuple(rules.values()))
    return NetworkBins(states, scales, new_recipe, automatic_names)


def _select_state_counts(
    graph: Graph, min_counts: Mapping[str, int], max_counts: Mapping[str, int]
) -> dict[str, int]:
    """Reduce `max_counts`, but not below `min_counts`, for large families and cliques.

    A family that is too large to compile even at `min_counts` reduces nothing.
    """
    names = graph.variables
    indices = {name: index for index, name in enumerate(names)}
    sizes, min_sizes = [max_counts[v] for v in names], [min_counts[v] for v in names]
    families = [tuple(indices[v] for v in (*graph.parents(name), name)) for name in names]
    families = [f if fits_table_limit([min_sizes[v] for v in f]) else f[-1:] for f in families]
    _reduce_sizes(families, sizes, min_sizes, TARGET_TABLE_CELLS)
    for _ in range(_MAX_PLANS):
        if sizes == min_sizes:
            break
        plan = get_plan(NetworkStructure(tuple(sizes), tuple(families)))
        if plan.cell_count <= TARGET_PLAN_CELLS:
            break
        # The scopes of a step's operands stay valid as the sizes fall, so few plans are needed.
        cliques = {plan.scopes[left] | plan.scopes[right] for left, right in plan.steps}
        previous_sizes, max_cells = sizes.copy(), TARGET_PLAN_CELLS
        ordered_cliques = sorted(map(sorted, cliques))
        while max_cells > TARGET_TABLE_CELLS // 10:
            _reduce_sizes(ordered_cliques, sizes, min_sizes, max_cells := max_cells // 2)
            cell_count = 2 * sum(_count_cells(scope, sizes) for scope in plan.scopes)
            if cell_count + max(_count_cells(c, sizes) for c in cliques) <= TARGET_PLAN_CELLS:
                break
        if sizes == previous_sizes:
            break
    return dict(zip(names, sizes, strict=True))


def _reduce_sizes(
    scopes: Iterable[Collection[int]], sizes: list[int], min_sizes: Sequence[int], max_cells: int
) -> None:
    """Decrement the largest of `sizes` in each scope until it has at most `max_cells` cells."""
    for scope in sorted(scopes, key=lambda scope: -_count_cells(scope, sizes)):
        while _count_cells(scope, sizes) > max_cells:
            if not (candidates := [v for v in scope if sizes[v] > min_sizes[v]]):
                break
            sizes[max(candidates, key=sizes.__getitem__)] -= 1


def _count_cells(scope: Iterable[int], sizes: Sequence[int]) -> int:
    return math.prod(map(sizes.__getitem__, scope))
