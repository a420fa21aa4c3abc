"""Uniform access to the source of the observed distribution: data or a network."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bnapp.causal.frames import DataFrame
from bnapp.causal.notation import format_assignment
from bnapp.inference.posterior_samples import select_target_method
from bnapp.inference.queries import joint
from bnapp.inference.range_queries import compute_range_joint, draw_range_sample, normalise_event
from bnapp.inference.resolution import NumericQuery, has_numeric_parts
from bnapp.learning.counts import count_columns, count_states
from bnapp.learning.inputs import to_count_source
from bnapp.model.arrays import Floats
from bnapp.model.dataset import CountSource, Dataset
from bnapp.model.errors import InputError, TooLargeError, UnknownNameError, build_name_error
from bnapp.model.evidence import (
    Evidence,
    find_state_span,
    list_range_labels,
    list_ranges,
    match_label,
    normalise_value,
)
from bnapp.model.formatting import format_list
from bnapp.model.graph import Graph
from bnapp.model.limits import check_table_size
from bnapp.model.network import Network
from bnapp.model.numeric import StateRange
from bnapp.model.variable import check_distinct

MAX_LEVELS = 200

type Source = CountSource | Network
type Variables = Sequence[str]
type Subgroup = Mapping[str, str | float]


@dataclass(frozen=True)
class Outcome:
    variable: str
    state: str | None = None
    """The state whose probability is estimated, or None for the mean of a numeric variable."""

    @property
    def is_number(self) -> bool:
        return self.state is None

    def __str__(self) -> str:
        return f"average {self.variable}" if self.is_number else f"{self.variable} = {self.state}"

    @classmethod
    def from_argument(cls, outcome: str | Mapping[str, str]) -> Outcome:
        if isinstance(outcome, str):
            return cls(outcome)
        if not isinstance(outcome, Mapping) or len(outcome) != 1 or None in outcome.values():
            raise InputError(
                "`outcome` must be one variable and its state, as in {'hit': '1'}, or the name of "
                f"a numeric variable, not {outcome!r}."
            )
        return cls(*next(iter(outcome.items())))

    def to_argument(self) -> str | dict[str, str]:
        """Return the equivalent `outcome` argument of `effect`."""
        return self.variable if self.state is None else {self.variable: self.state}


def to_source(data: Source | DataFrame) -> Source:
    return data if isinstance(data, Network) else to_count_source(data)


def check_measured_variables(source: Source, graph: Graph, hidden: Collection[str]) -> None:
    """Raise `UnknownNameError` unless each variable of `graph` is in `source` or in `hidden`."""
    for name in hidden:
        graph.check_variable(name)
    for name in graph.variables:
        if name in source.variables or name in hidden:
            continue
        if (recipe := source.recipe) and name in recipe.columns:
            raise UnknownNameError(
                f"The column {name!r} was not read as a variable. {recipe.get_rule(name).note} "
                "Remove it from the graph, or read it as categories."
            )
        error = build_name_error("column", name, source.variables)
        raise UnknownNameError(f"{error} If it was not measured, mark it as hidden.")


def select_subgroup(data: Dataset, given: Subgroup) -> Dataset:
    if not given:
        return data
    masks = [data.get_column(name) == get_state_index(data, name, given[name]) for name in given]
    if (rows := data.select_rows(np.logical_and.reduce(masks))).case_count <= 0:
        raise InputError(f"No row has {format_assignment(given)}. Widen the subgroup (`given`).")
    return rows


def normalise_subgroup(source: Source, given: Subgroup) -> dict[str, str | float]:
    """Convert values such as 1 and True to their labels. A network also takes numbers."""
    if isinstance(source, Network):
        return {name: normalise_value(source, name, value) for name, value in given.items()}
    return {name: _normalise_state(source, name, state) for name, state in given.items()}


def normalise_outcome(source: Source, outcome: Outcome) -> Outcome:
    if (state := outcome.state) is None:
        return outcome
    name = outcome.variable
    if isinstance(source, Network):
        return Outcome(name, normalise_event(source, {name: state}, "outcome")[name])
    return Outcome(name, _normalise_state(source, name, state))


def list_states(source: Source, name: str) -> tuple[str, ...]:
    """Return the states of `name`. A network's fine bins are merged into readable ranges."""
    return list_range_labels(source, name) if isinstance(source, Network) else source.states(name)


def tabulate_joint(
    source: Source, variables: Variables, given: Subgroup, outcome: str | None = None
) -> Floats:
    """Return counts from data, or probabilities from a network, with one axis per variable.

    Each axis is over `list_states`, but that of `outcome` matches `get_outcome_values`.
    """
    if isinstance(source, Network) and has_numeric_parts(source):
        return _tabulate_ranges(source, variables, given, outcome)
    if isinstance(source, Network):
        return joint(source, variables, given).values
    [rows] = source.iter_projections([names := list(dict.fromkeys([*variables, *given]))])
    rows = rows.select(names)
    return count_states(select_subgroup(replace(rows, measurements={}), given), variables)


def list_levels(source: Source, treatments: Variables) -> list[str]:
    """Return the states of one treatment, or the joint states of several in row-major order."""
    if (level_count := math.prod(get_shape(source, treatments))) > MAX_LEVELS:
        raise TooLargeError(
            f"There are {level_count:,} levels of {format_list(treatments)}, and the limit is "
            f"{MAX_LEVELS}. Merge some states, or set fewer variables."
        )
    if len(treatments) == 1:
        return list(list_states(source, treatments[0]))
    return list(map(format_assignment, list_assignments(source, treatments)))


def list_assignments(source: Source, variables: Variables) -> list[dict[str, str]]:
    joint_states = product(*(list_states(source, name) for name in variables))
    return [dict(zip(variables, states, strict=True)) for states in joint_states]


def format_stratum(source: Source, variables: Variables, cell_index: int | np.integer) -> str:
    """Return the label of a cell in the flattened table over `variables`."""
    codes = zip(variables, np.unravel_index(cell_index, get_shape(source, variables)), strict=True)
    return format_assignment({name: source.states(name)[code] for name, code in codes})


def get_shape(source: Source, variables: Variables) -> list[int]:
    return [len(list_states(source, name)) for name in variables]


def get_state_index(source: Source, name: str, state: object) -> int:
    return source.states(name).index(_normalise_state(source, name, state))


def has_unbinned_values(source: Source, name: str) -> bool:
    """Return whether `name` is a binned number whose original values `source` has or models."""
    if isinstance(source, Network):
        return name in source.scales
    if name not in source.measurements:
        return False
    return source.measurements[name].dtype.kind == "f" and parse_states(source, name) is None


def is_binned(source: Source, name: str) -> bool:
    """Return whether the states of `name` are bins. Streamed data keeps no original values."""
    rules = source.recipe.rules if not isinstance(source, Network) and source.recipe else ()
    if any(rule.column == name and rule.kind == "numbers" for rule in rules):
        return parse_states(source, name) is None
    return has_unbinned_values(source, name)


def parse_states(source: Source, name: str) -> Floats | None:
    """Return the states of `name` as floats, or None unless all are finite numbers."""
    try:
        values = np.array(source.states(name)).astype(float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def get_outcome_values(source: Source, outcome: Outcome) -> Floats:
    """Return the outcome's value at each state of its variable: a number, or an indicator."""
    name, states = outcome.variable, source.states(outcome.variable)
    if isinstance(source, Network) and (scale := source.scales.get(name)):
        values = np.zeros(len(states))
        if outcome.state is None:
            values[: scale.bin_count] = scale.points.mean(axis=1)
        else:
            values[slice(*find_state_span(source, name, outcome.state))] = 1
        return values
    if outcome.state is not None:
        return 1.0 * (np.arange(len(states)) == get_state_index(source, name, outcome.state))
    if (numbers := parse_states(source, name)) is None:
        reason = "is kept only as ranges" if is_binned(source, name) else "is not a number"
        raise InputError(
            f"{name!r} {reason}, so it has no average. Choose one of its states, as in "
            f"outcome={{{name!r}: {states[-1]!r}}}."
        )
    return numbers


def _normalise_state(source: Source, name: str, state: object) -> str:
    if (label := match_label(source.states(name), state)) is None:
        raise build_name_error(f"state of {name!r}", state, source.states(name))
    return label


def _tabulate_ranges(
    network: Network, variables: Variables, given: Subgroup, outcome: str | None
) -> Floats:
    """Return the joint posterior, which is sampled if the network is too large for tables."""
    check_distinct("variable in the query", variables)
    partitions = {name: list_ranges(network, name) for name in variables}
    if outcome:
        states = network.states(outcome)
        partitions[outcome] = tuple(StateRange(state, i, i + 1) for i, state in enumerate(states))
    shape = list(map(len, partitions.values()))
    check_table_size("The joint distribution", shape)
    query = NumericQuery(network, Evidence.from_findings(network, given))
    if select_target_method(query, variables) == "tables":
        return compute_range_joint(network, partitions, given, None).values
    sample, codes = draw_range_sample(query, partitions)
    return count_columns(list(codes.values()), shape, sample.weights).reshape(shape)
