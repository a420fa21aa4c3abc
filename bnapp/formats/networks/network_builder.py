"""The builder that every network reader fills, with the validation that all formats share.

A table is a flat array with one row per parent configuration, the last parent varying fastest.
A location is a reader-specific integer that `get_line` converts to a line number for an error.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from bnapp.formats import syntax
from bnapp.formats.syntax import Position, build_line_error, count_lines_before
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError, RowError, TooLargeError, build_name_error
from bnapp.model.formatting import format_count, format_list
from bnapp.model.limits import MAX_VARIABLES, check_table_size
from bnapp.model.network import Network
from bnapp.model.rows import normalise_rows
from bnapp.model.variable import check_distinct

ROUNDING_TOLERANCE = 0.02
MAX_FILE_CELLS = 10_000_000
MAX_NUMBERED_STATES = 1_000_000

PYAGRUM_ORDER_NOTE = (
    "pyAgrum wrote this file, so its tables are read as pyAgrum lays them out, with the first "
    "parent changing fastest."
)


class PendingTable:
    """A table of known shape. The reader sets `values` and, if it can, `get_row_line`."""

    values: Floats
    get_row_line: Callable[[int], int] | None = None

    def __init__(self, name: str, parents: Sequence[str], shape: list[int], location: int) -> None:
        self.name, self.parents, self.shape, self.location = name, parents, shape, location
        self.row_count, self.width = math.prod(shape[:-1]), shape[-1]
        self.label = f"The table of {name!r}"


class NetworkBuilder:
    def __init__(self, get_line: Callable[[int], int] = int) -> None:
        self.get_line = get_line
        self.states: dict[str, tuple[str, ...]] = {}
        self.layout: dict[str, Position] = {}
        self.notes: list[str] = []
        """The assumptions made while reading, for display to the user."""
        self.editor_nodes: set[str] = set()
        """The variables with the properties of an editor that saves nodes without a table."""
        self._locations: dict[str, int] = {}
        self._tables: dict[str, PendingTable] = {}
        self._cell_count = self._numbered_state_count = 0

    def build_error(self, location: int, message: object) -> InputError:
        return build_line_error(self.get_line(location), str(message))

    def add_variable(
        self, name: str, states: Sequence[str], location: int, position: Position | None = None
    ) -> None:
        if not name:
            raise self.build_error(location, "This variable has no name. Give it one.")
        if name in self.states:
            raise self.build_error(location, f"{name!r} is declared twice. Declare it once.")
        if not states:
            raise self.build_error(location, f"{name!r} has no states. List them.")
        if len(self.states) == MAX_VARIABLES:
            raise TooLargeError(f"{name!r} exceeds the limit of {MAX_VARIABLES:,} variables.")
        if len(set(states)) < len(states):
            try:
                check_distinct(f"state of {name!r}", states)
            except InputError as error:
                raise self.build_error(location, error) from None
        self.states[name], self._locations[name] = tuple(states), location
        if position:
            self.layout[name] = position

    def create_numbered_states(self, state_count: int) -> list[str]:
        self._numbered_state_count += state_count
        if self._numbered_state_count > MAX_NUMBERED_STATES:
            limit = f"the limit of {MAX_NUMBERED_STATES:,} per file"
            raise TooLargeError(f"{self._numbered_state_count:,} numbered states exceed {limit}.")
        return list(map(str, range(state_count)))

    def add_table(self, name: str, parents: Sequence[str], location: int) -> PendingTable:
        try:
            shape = [len(self.states[axis]) for axis in (*parents, name)]
        except KeyError as error:
            name_error = build_name_error("variable", error.args[0][:200], self.states)
            raise self.build_error(location, name_error) from None
        if name in self._tables:
            raise self.build_error(location, f"{name!r} has a second table here. Keep only one.")
        self._tables[name] = table = PendingTable(name, parents, shape, location)
        self._cell_count += check_table_size(table.label, shape)
        if self._cell_count > MAX_FILE_CELLS:
            problem = f"With {name!r}, the tables exceed the limit of {MAX_FILE_CELLS:,} entries."
            raise TooLargeError(f"{problem} Use fewer parents or fewer states.")
        return table

    def get_state_index(self, name: str, state: str, indices: dict[str, int], location: int) -> int:
        """Look up `state` of variable `name` in `indices`, or raise with the closest matches."""
        if state not in indices:
            error = build_name_error(f"state of {name!r}", state[:200], indices)
            raise self.build_error(location, error)
        return indices[state]

    def parse_numbers(self, label: str, text: str, expected_count: int, location: int) -> Floats:
        """Parse `text`, which starts at `location`. `label` names it in an error message."""
        try:
            values = syntax.parse_floats(text)
        except ValueError:
            tokens = syntax.split_tokens(text)
            index = list(map(syntax.is_number, tokens)).index(False)
            line = self.get_line(location) + count_lines_before(text, index)
            problem = f"has {syntax.format_excerpt(tokens[index])} where a number is expected"
            raise build_line_error(line, f"{label} {problem}. Correct it.") from None
        if len(values) != expected_count:
            problem = f"has {format_count(len(values), 'number')} and needs {expected_count:,}"
            advice = "Check its states and parents, and write decimals with a point."
            raise self.build_error(location, f"{label} {problem}. {advice}")
        return values

    def fill_table(self, table: PendingTable, text: str, location: int) -> None:
        """Set all of `table` from one number sequence."""
        width, get_line = table.width, self.get_line
        table.values = self.parse_numbers(table.label, text, table.row_count * width, location)
        table.get_row_line = lambda row: get_line(location) + count_lines_before(text, row * width)

    def fill_deterministic(self, table: PendingTable, states: Sequence[str], location: int) -> None:
        """Set `table` from the one state that each parent configuration results in."""
        if len(states) != table.row_count:
            message = f"{table.name!r} lists {len(states):,} results and needs {table.row_count:,}."
            raise self.build_error(location, message)
        indices = {state: index for index, state in enumerate(self.states[table.name])}
        columns = [self.get_state_index(table.name, state, indices, location) for state in states]
        table.values = np.zeros(table.row_count * table.width)
        table.values[np.arange(table.row_count) * table.width + columns] = 1

    def normalise_parameters(self, label: str, rows: Floats, location: int) -> Floats:
        """Validate and scale the parameter rows of a formula like the rows of a table."""

        def build_row_error(row: int, problem: str) -> InputError:
            return self.build_error(location, f"{label} has probabilities that {problem}")

        values, widths = rows.flatten(), np.full(len(rows), rows.shape[1])
        normalise_rows(values, widths, ROUNDING_TOLERANCE, build_row_error)
        return values.reshape(rows.shape)

    def apply_names(self, names: Mapping[str, str], states: Mapping[tuple[str, str], str]) -> None:
        """Rename variables and states. `states` is keyed by (new variable name, old state)."""
        new_names = {name: names.get(name, name) for name in self.states}
        check_distinct("variable", new_names.values())
        self.states = {
            new_names[name]: tuple(states.get((new_names[name], label), label) for label in labels)
            for name, labels in self.states.items()
        }
        self.layout = {new_names[name]: position for name, position in self.layout.items()}
        self.editor_nodes = {new_names[name] for name in self.editor_nodes}
        self._locations = {new_names[name]: location for name, location in self._locations.items()}
        self._tables = {new_names[name]: table for name, table in self._tables.items()}
        for table in self._tables.values():
            table.parents = [new_names[parent] for parent in table.parents]

    def build_network(self) -> Network:
        if not self.states:
            raise InputError("The file declares no variables. Check that it contains a network.")
        if len(self._tables) < len(self.states):
            self._add_uniform_tables()
        parents = {name: table.parents for name, table in self._tables.items()}
        values = {name: table.values for name, table in self._tables.items()}
        try:
            return Network(self.states, parents, values, tolerance=ROUNDING_TOLERANCE)
        except RowError as error:
            if get_row_line := (table := self._tables[error.variable]).get_row_line:
                raise build_line_error(get_row_line(error.row), str(error)) from None
            raise self.build_error(table.location, error) from None

    def _add_uniform_tables(self) -> None:
        """Give isolated `editor_nodes` a uniform table. Any other missing table is an error."""
        parents = {parent for table in self._tables.values() for parent in table.parents}
        eligible_names = self.editor_nodes - parents if self._tables else set()
        missing_names = [name for name in self.states if name not in self._tables]
        for name in missing_names:
            location = self._locations[name]
            if name not in eligible_names:
                raise self.build_error(location, f"{name!r} has no probability table. Give it one.")
            table = self.add_table(name, [], location)
            table.values = np.full(table.width, 1 / table.width)
        self.notes.append(
            f"The file gives no arcs and no table for {format_list([*map(repr, missing_names)])}, "
            "so all states there are taken as equally likely."
        )


def check_node_kinds(nodes: Iterable[tuple[str, str]], supported_kinds: Sequence[str] = ()) -> None:
    """Raise `InputError` if a (kind, name) in `nodes` has a kind outside `supported_kinds`."""
    names_by_kind: dict[str, list[str]] = {}
    for kind, name in nodes:
        if kind not in supported_kinds:
            names_by_kind.setdefault(kind, []).append(repr(name))
    if groups := [
        f"the {kind} node{'s' * (len(names) > 1)} {format_list(names)}"
        for kind, names in names_by_kind.items()
    ]:
        raise InputError(
            f"The file has {'; '.join(groups[:10])}. Only networks of discrete chance nodes can be "
            "read. Remove or convert these nodes in the program that wrote the file."
        )


def expand_noisy_max(leak: Floats, parent_effects: Sequence[Floats]) -> Floats:
    """Return the full table: P(X <= x | u_1, ..., u_n) = P(leak <= x) * prod P(X_i <= x | u_i).

    `parent_effects[i]` has a row P(X_i | u_i) per state of parent i. States are in ascending order.
    """
    cdf = leak.cumsum()
    for rows in parent_effects:
        cdf = cdf[..., None, :] * rows.cumsum(axis=-1)
    return np.diff(cdf, prepend=0)
