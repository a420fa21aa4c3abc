"""A variable's CPD as a table over the bins, with some of its family fixed at observed values.

A regression is averaged over the `points` within each bin of its unobserved numeric parents. The
points are paired as in a Latin hypercube, so the cost does not grow with the number of parents.
"""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from bnapp.model.arrays import Floats, Ints, freeze_array
from bnapp.model.cpds import CPD, LogisticCPD, NumericCPD, RegressionCPD, draw_states
from bnapp.model.errors import TooLargeError
from bnapp.model.immutable import FrozenDict
from bnapp.model.limits import MAX_COMPILED_CELLS, MAX_TABLE_VARIABLES
from bnapp.model.numeric import POINTS_PER_BIN, Columns, is_number

if TYPE_CHECKING:
    from bnapp.model.network import Network

_EMPTY: Mapping = FrozenDict()
_compiled_tables = WeakKeyDictionary[RegressionCPD, tuple[list, Floats]]()
"""Keyed by regression, so that an edited copy of a network compiles only what changed."""


def fits_table_limit(shape: tuple[int, ...] | list[int]) -> bool:
    return len(shape) <= MAX_TABLE_VARIABLES and math.prod(shape) <= MAX_COMPILED_CELLS


def select_regression(
    network: Network, name: str, observed_names: Container[str]
) -> RegressionCPD | None:
    """Return the regression of `name`, unless a given table applies: no number is observed."""
    if network.has_given_table(name) and not any(
        member in observed_names and member in network.scales for member in network.get_family(name)
    ):
        return None
    return network.regressions.get(name)


def get_cpd(network: Network, name: str, observed_names: Container[str]) -> CPD:
    return select_regression(network, name, observed_names) or _TableCPD(network, name)


def find_states(network: Network, name: str, values: Floats) -> Ints:
    """Return the state codes of `values`, which are not missing."""
    scale = network.scales.get(name)
    return scale.find_states(values) if scale else np.asarray(values).astype(np.intp)


def draw_values(network: Network, name: str, codes: Ints, rng: Generator) -> Floats:
    """Return a value for each state code. For a bin, it is one of the bin's points."""
    if not (scale := network.scales.get(name)):
        return codes.astype(float)
    points = scale.get_state_points(len(network.states(name)))
    values = points[codes, rng.integers(POINTS_PER_BIN, size=len(codes))]
    return np.round(values) if scale.is_integer else values


def get_compiled_table(network: Network, name: str) -> Floats:
    """Return the full table of a variable that has a regression and no given table."""
    cpd, family = network.regressions[name], network.get_family(name)
    axes = [(member, network.scales.get(member), len(network.states(member))) for member in family]
    if (entry := _compiled_tables.get(cpd)) is None or entry[0] != axes:
        entry = _compiled_tables[cpd] = axes, freeze_array(compile_table(network, name)[0])
    return entry[1]


def compile_table(
    network: Network, name: str, observed: Columns = _EMPTY, states: Mapping[str, int] = _EMPTY
) -> Floats:
    """Return P(`name` | parents), of shape (cases, *the other parents' states, states).

    `observed` has the values of some parents, by case. `states` fixes others at one state code.
    Without `observed`, there is one case.
    """
    grid = _Grid(network, name, observed, states)
    state_count = len(network.states(name))
    if (cpd := select_regression(network, name, observed)) is None:
        table = network.table(name)[grid.list_codes()]
    else:
        grid.check_size(state_count)
        if isinstance(cpd, LogisticCPD):
            table = cpd.compute_probabilities(grid.build_columns(), True)
        else:
            scale = network.scales[name]
            table = cpd.compute_bin_probabilities(grid.build_columns(), scale, state_count, True)
    return np.broadcast_to(table, (*grid.shape, state_count))


def compile_log_likelihoods(
    network: Network, name: str, observed: Columns, states: Mapping[str, int] = _EMPTY
) -> Floats:
    """Like `compile_table`, but only for the value of `name` in `observed`, and in logarithms."""
    grid = _Grid(network, name, observed, states)
    values = grid.expand_cases(observed[name])
    if (cpd := select_regression(network, name, observed)) is None:
        with np.errstate(divide="ignore"):
            codes = find_states(network, name, values)
            result = np.log(network.table(name)[*grid.list_codes(), codes])
    else:
        grid.check_size(1)
        if isinstance(cpd, NumericCPD) and _has_unreliable_tails(
            network, name, cpd, observed, states
        ):
            values = _clip_extrapolation(network, name, values, observed)
        result = cpd.compute_log_likelihood(values, grid.build_columns(), True)
    return np.broadcast_to(result, grid.shape)


def _has_unreliable_tails(
    network: Network, name: str, cpd: NumericCPD, observed: Columns, states: Mapping[str, int]
) -> bool:
    """Return whether the fitted tails would decide between the states of a categorical parent.

    With unequal spreads or non-normal noise, the likelihood ratio can reverse beyond the data.
    """
    is_simple = not cpd.log_scale.variables and len(cpd.noise.weights) == 1
    return not is_simple and bool(set(cpd.variables).difference(network.scales, observed, states))


def _clip_extrapolation(network: Network, name: str, values: Floats, observed: Columns) -> Floats:
    """Clip `values` to the data's range, in the cases whose observed parents are within theirs."""
    is_clipped = is_number(values)
    for parent in network.scales.keys() & observed.keys() & set(network.parents(name)):
        scale, inputs = network.scales[parent], observed[parent].reshape(values.shape)
        is_clipped = is_clipped & (inputs >= scale.minimum) & (inputs <= scale.maximum)
    scale = network.scales[name]
    return np.where(is_clipped, values.clip(scale.minimum, scale.maximum), values)


class _Grid:
    """The cases, crossed with the states of each parent that is neither observed nor fixed."""

    def __init__(self, network: Network, name: str, observed: Columns, states: Mapping[str, int]):
        self._network, self._name, self._observed, self._states = network, name, observed, states
        self._parents = network.parents(name)
        self._free_parents = [p for p in self._parents if p not in observed and p not in states]
        case_count = max((np.size(values) for values in observed.values()), default=1)
        self.shape = (case_count, *(len(network.states(p)) for p in self._free_parents))

    def check_size(self, state_count: int) -> None:
        if not fits_table_limit((*self.shape[1:], state_count)):
            raise TooLargeError(
                f"{self._name!r} is a regression on {len(self._free_parents)} unobserved parents, "
                f"so its table would exceed the limit of {MAX_COMPILED_CELLS:,} cells. Give values "
                "for more of them, or learn a network with fewer parents (`max_parents`) or `bins`."
            )

    def expand_cases(self, values: Floats) -> Floats:
        return np.reshape(values, (-1,) + (1,) * len(self._free_parents))

    def list_codes(self) -> tuple[Ints, ...]:
        return tuple(map(self._get_codes, self._parents))

    def build_columns(self) -> Columns:
        """Return the parents' values, with the points within a bin on a new first axis."""
        columns, binned_count = {}, 0
        for parent in self._parents:
            if parent in self._observed:
                columns[parent] = self.expand_cases(self._observed[parent])[None]
            elif scale := self._network.scales.get(parent):
                points = scale.get_state_points(len(self._network.states(parent)))
                orders = _build_point_orders()
                points = points.T[orders[binned_count % len(orders)]]
                columns[parent], binned_count = points[:, self._get_codes(parent)], binned_count + 1
            else:
                columns[parent] = self._get_codes(parent)[None].astype(float)
        return columns

    def _get_codes(self, parent: str) -> Ints:
        shape = [1] * len(self.shape)
        if parent in self._observed:
            return find_states(self._network, parent, self.expand_cases(self._observed[parent]))
        if parent in self._states:
            return np.full(shape, self._states[parent])
        axis = 1 + self._free_parents.index(parent)
        shape[axis] = -1
        return np.arange(self.shape[axis]).reshape(shape)


@cache
def _build_point_orders() -> Ints:
    """Return permutations of a bin's points, each least correlated with those before it."""
    indices = np.tile(np.arange(POINTS_PER_BIN), (2_000, 1))
    candidates = np.random.default_rng(0).permuted(indices, axis=1) - (POINTS_PER_BIN - 1) / 2
    orders = [candidates[0]]
    for _ in range(POINTS_PER_BIN - 2):
        orders.append(candidates[((candidates @ np.transpose(orders)) ** 2).sum(axis=1).argmin()])
    return np.argsort(np.argsort(orders))


@dataclass(frozen=True)
class _TableCPD:
    """A probability table, applied to values through their bins."""

    network: Network
    name: str

    def compute_log_likelihood(self, values: Floats, columns: Columns) -> Floats:
        codes = find_states(self.network, self.name, values)
        with np.errstate(divide="ignore"):
            return np.log(self.network.table(self.name)[*self._list_codes(columns), codes])

    def sample(self, columns: Columns, count: int, rng: Generator) -> Floats:
        rows = self.network.table(self.name)[*self._list_codes(columns)]
        return draw_values(self.network, self.name, draw_states(rows, count, rng), rng)

    def _list_codes(self, columns: Columns) -> list[Ints]:
        return [find_states(self.network, p, columns[p]) for p in self.network.parents(self.name)]
