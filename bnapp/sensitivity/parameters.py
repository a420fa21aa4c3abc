"""The parameters of a network, by name and by index in `network.parameters`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product, starmap
from operator import or_
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bnapp.inference.range_queries import sum_ranges, to_single_ranges
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.errors import InputError
from bnapp.model.evidence import Do, Given, format_finding, list_ranges
from bnapp.model.formatting import format_list, get_default_target_state
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network, NetworkStructure
from bnapp.model.numeric import StateRange
from bnapp.model.variable import Variable
from bnapp.sensitivity.coefficients import Coefficient

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Parameter:
    """One entry of a conditional probability table: P(variable = state | parents).

    The names are validated when the parameter is used with a network.

    Parameters
    ----------
    variable
        The variable whose table contains the entry.
    state
        A state of `variable`, or a readable range if it is numeric.
    parents
        The state of each parent of `variable`. Omit it for a variable without parents.
    """

    variable: str
    state: str
    parents: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        freeze_fields(self)

    def __str__(self) -> str:
        return format_conditional({self.variable: self.state}, self.parents)


def list_columns(network: Network, name: str) -> tuple[StateRange, ...]:
    """Return the states of `name` that each parameter in a row of its table covers.

    They are its readable ranges, unless its bins index the rows of another table.
    """
    if name not in network.scales or any(map(network.has_given_table, network.children(name))):
        return to_single_ranges(network.states(name))
    return list_ranges(network, name)


def get_readable_table(network: Network, name: str) -> Floats:
    """Return the table of `name`, with `list_columns` on its last axis."""
    return sum_ranges(network.table(name), list_columns(network, name), -1)


def compute_bin_proportions(network: Network, name: str) -> Floats:
    """Return the table of `name` given each entry's column, which no parameter changes."""
    widths = [item.stop - item.start for item in list_columns(network, name)]
    totals = get_readable_table(network, name).repeat(widths, axis=-1)
    uniform_table = np.ones_like(totals) / np.repeat(widths, widths)
    return np.divide(network.table(name), totals, out=uniform_table, where=totals > 0)


def replace_readable_table(network: Network, name: str, table: Floats) -> Network:
    widths = [item.stop - item.start for item in list_columns(network, name)]
    fine_table = table.repeat(widths, axis=-1) * compute_bin_proportions(network, name)
    return network.with_tables({name: fine_table})


def locate_parameter(network: Network, parameter: Parameter) -> tuple[tuple[int, ...], int]:
    """Return the row index and the column index of `parameter` in its readable table."""
    name, states = parameter.variable, parameter.parents
    parents = network.parents(name)
    if not network.has_given_table(name):
        raise build_regression_error(name)
    if not isinstance(states, Mapping) or set(states) != set(parents):
        requirement = f"a state for each of {format_list(parents)}" if parents else "no parents"
        raise InputError(f"A parameter of {name!r} takes {requirement}, not parents={states!r}.")
    row_index = tuple(network.get_variable(parent).index(states[parent]) for parent in parents)
    columns = Variable(name, [item.label for item in list_columns(network, name)])
    return row_index, columns.index(parameter.state)


def build_regression_error(name: str) -> InputError:
    return InputError(
        f"The table of {name!r} is computed from a regression, so one entry cannot vary alone. "
        f"Use `Coefficient({name!r})` for its baseline, or `Coefficient({name!r}, parent)`."
    )


def get_parameter_value(network: Network, parameter: Parameter) -> float:
    row_index, column = locate_parameter(network, parameter)
    return float(get_readable_table(network, parameter.variable)[row_index][column])


def format_conditional(event: Given, given: Given, do: Do | None = None) -> str:
    """Format P(event | given, do) in probability notation."""
    conditions = [*starmap(format_finding, given.items())]
    conditions += [f"do({format_finding(*item)})" for item in (do or {}).items()]
    operands = ", ".join(starmap(format_finding, event.items())), ", ".join(conditions)
    return f"P({' | '.join(filter(None, operands))})"


@dataclass(frozen=True, eq=False)
class Segments:
    """A partition of an array's last axis into consecutive segments."""

    starts: Ints
    lengths: Ints

    @classmethod
    def from_lengths(cls, lengths: Ints) -> Self:
        return cls(np.cumsum(lengths) - lengths, lengths)

    def repeat_values(self, values: np.ndarray) -> np.ndarray:
        """Repeat one value per segment for each entry of that segment."""
        return np.repeat(values, self.lengths, axis=-1)

    def sum_values(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=-1)

    def sum_other_values(self, values: Floats, totals: Floats) -> Floats:
        """Return, for each non-negative entry, the sum of the other entries of its segment.

        Subtracting a dominant entry from `totals` would leave rounding error in place of an exact
        0, so the other entries are summed directly in that case.
        """
        remainders = self.repeat_values(totals) - values
        is_minor = values <= remainders
        minor_totals = self.repeat_values(self.sum_values(values * is_minor))
        return np.where(is_minor, remainders, minor_totals)


@dataclass(frozen=True, eq=False)
class ParameterLayout:
    """The structure of `network.parameters`. The arrays have one entry per parameter."""

    rows: Segments
    """The parameters, by row."""
    tables: Segments
    """The rows, by variable."""
    cells: Segments
    """The parameters, by variable."""
    variable_indices: Ints
    state_indices: Ints
    row_lengths: Ints

    def __post_init__(self) -> None:
        freeze_fields(self)


@lru_cache(maxsize=8)
def get_parameter_layout(structure: NetworkStructure) -> ParameterLayout:
    sizes = np.array(structure.sizes)
    row_counts = np.array([math.prod(sizes[list(family[:-1])]) for family in structure.families])
    tables, cells = Segments.from_lengths(row_counts), Segments.from_lengths(row_counts * sizes)
    rows = Segments.from_lengths(tables.repeat_values(sizes))
    variables = cells.repeat_values(np.arange(len(sizes)))
    states = np.arange(len(variables)) - rows.repeat_values(rows.starts)
    return ParameterLayout(rows, tables, cells, variables, states, sizes[variables])


def get_parameter(network: Network, index: int) -> Parameter:
    """Return the parameter at `index` in `network.parameters`."""
    layout = get_parameter_layout(network.structure)
    variable_index = layout.variable_indices[index]
    name = network.variables[variable_index]
    cell = np.unravel_index(index - layout.cells.starts[variable_index], network.table(name).shape)
    family = network.get_family(name)
    states = {axis: network.states(axis)[i] for axis, i in zip(family, cell, strict=True)}
    return Parameter(name, states.pop(name), states)


def build_parameter_table(network: Network, indices: Ints, **columns: Floats) -> pd.DataFrame:
    """Return `variable`, `state`, `parents` and `value` of the parameters, then `columns`.

    The table takes ownership of the arrays in `columns`.
    """
    import pandas as pd

    layout = get_parameter_layout(network.structure)
    variable_indices = layout.variable_indices[indices]
    row_parents = np.empty(len(layout.rows.starts), object)
    # These dictionaries dominate the run time, so tables with the same parents share them.
    cache: dict[tuple[str, ...], np.ndarray] = {(): np.array([{}])}
    for index in np.flatnonzero(np.bincount(variable_indices)).tolist():
        parents = network.parents(network.variables[index])
        for axis, parent in enumerate(parents):
            if (prefix := parents[: axis + 1]) not in cache:
                dicts = product(cache[prefix[:-1]], [{parent: s} for s in network.states(parent)])
                cache[prefix] = np.fromiter(starmap(or_, dicts), object)
        row_parents[layout.tables.starts[index] :][: len(cache[parents])] = cache[parents]
    states = pd.array([s for name in network.variables for s in network.states(name)], "str")
    state_indices = network.structure.state_starts[variable_indices] + layout.state_indices[indices]
    configurations = layout.rows.repeat_values(row_parents)[indices]
    parameter_columns = {
        "variable": pd.array(network.variables, "str")[variable_indices],
        "state": states[state_indices],
        "parents": pd.Series(configurations, dtype=object, copy=False),
        "value": network.parameters[indices],
    }
    return pd.DataFrame({**parameter_columns, **columns}, copy=False)


def merge_coefficient_rows(
    table: pd.DataFrame, rows: Sequence[tuple[Coefficient, Mapping[str, float]]], keys: Floats
) -> pd.DataFrame:
    """Append `rows` to a parameter table, name each row in `parameter`, and sort by `keys`."""
    import pandas as pd

    records: list[Any] = table.to_dict("records")
    for record in records:
        record["parameter"] = str(Parameter(record["variable"], record["state"], record["parents"]))
    for item, values in rows:
        parents = {} if item.parent is None else {item.parent: item.parent_state}
        names = {"variable": item.variable, "state": item.state, "parents": parents}
        records.append({**names, **values, "parameter": str(item)})
    sorted_records = [records[index] for index in np.argsort(keys, kind="stable")]
    return pd.DataFrame(sorted_records, columns=[*table.columns, "parameter"])


@lru_cache(maxsize=256)
def _find_default_index(states: tuple[str, ...]) -> int:
    return states.index(get_default_target_state(states))


def find_distinct_parameters(network: Network, findings: Given) -> Bools:
    """Return a mask of the parameters that can vary, with a binary row counted once.

    A binary row is represented by its state in `findings`, or else by its default target state.
    """

    def get_representative_index(name: str) -> int:
        states, state = network.states(name), findings.get(name)
        return (
            states.index(state)
            if isinstance(state, str) and state in states
            else _find_default_index(states)
        )

    layout = get_parameter_layout(network.structure)
    representatives = np.array([*map(get_representative_index, network.variables)])
    is_representative = layout.state_indices == layout.cells.repeat_values(representatives)
    return (layout.row_lengths > 2) | ((layout.row_lengths == 2) & is_representative)
