"""Factors that are too large for memory, as long tables in DuckDB or Spark."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.backends.engines import collect_scalar, collect_table
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.factor import VALUE_COLUMN, Factor
from bnapp.model.formatting import format_list
from bnapp.model.immutable import freeze_fields
from bnapp.model.limits import check_table_size

_VALUE = nw.col(VALUE_COLUMN)


@dataclass(frozen=True, eq=False)
class LongFactor:
    """A factor as a table in DuckDB or Spark, with one row per joint state. See `long_factor`.

    The product `a * b` joins two tables on their common variables and multiplies the values.
    Operations only build a query, which the engine runs when a result is requested.

    Parameters
    ----------
    frame
        A narwhals lazy frame with one text column per variable, and the column `Value`.
    labels
        The ordered states of each variable.

    Attributes
    ----------
    variables
        The variable names.
    native
        The DuckDB relation or Spark data frame, for further queries or for writing to a file.
    """

    frame: nw.LazyFrame
    labels: Mapping[str, tuple[str, ...]]

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def variables(self) -> tuple[str, ...]:
        """The variable names."""
        return tuple(self.labels)

    @property
    def native(self) -> Any:
        """The DuckDB relation or Spark data frame."""
        return self.frame.to_native()

    def states(self, name: str) -> tuple[str, ...]:
        """Return the states of a variable.

        Parameters
        ----------
        name
            The variable name.

        Returns
        -------
        The state labels, in sorted order.

        Raises
        ------
        UnknownNameError
            If the factor has no variable `name`.
        """
        if name not in self.labels:
            raise build_name_error("variable", name, self.labels)
        return self.labels[name]

    def __mul__(self, other: LongFactor) -> LongFactor:
        if not isinstance(other, LongFactor) or type(other.native) is not type(self.native):
            types = " and ".join(type(getattr(f, "native", f)).__name__ for f in (self, other))
            raise InputError(f"Both factors must be long tables in the same engine, not {types}.")
        labels = {**self.labels, **other.labels}
        for name in (keys := [name for name in other.labels if name in self.labels]):
            if self.states(name) != other.states(name):
                raise InputError(
                    f"The states of {name!r} differ: {format_list(self.states(name))} against "
                    f"{format_list(other.states(name))}. Give both factors the same states."
                )
        right_value = nw.generate_temporary_column_name(8, list(labels))
        right_frame = other.frame.rename({VALUE_COLUMN: right_value})
        joined_frame = self.frame.join(right_frame, keys or None, "inner" if keys else "cross")
        return LongFactor(joined_frame.select(*labels, _VALUE * nw.col(right_value)), labels)

    def sum_out(self, *names: str) -> LongFactor:
        """Marginalise variables, by grouping on the remaining ones.

        Parameters
        ----------
        *names
            The variables to sum out.

        Returns
        -------
        A `LongFactor` on the remaining variables.

        Raises
        ------
        UnknownNameError
            If one of `names` is not a variable.
        """
        labels, total = self._drop_labels(names), _VALUE.sum()
        frame = self.frame.group_by(*labels).agg(total) if labels else self.frame.select(total)
        return LongFactor(frame, labels)

    def condition(self, given: Mapping[str, str]) -> LongFactor:
        """Select the slice at the given states, without normalising it.

        Parameters
        ----------
        given
            One state for each variable to condition on.

        Returns
        -------
        A `LongFactor` on the remaining variables.

        Raises
        ------
        UnknownNameError
            If `given` names an unknown variable or state.
        """
        labels, frame = self._drop_labels(given), self.frame
        for name, state in given.items():
            if state not in self.states(name):
                raise build_name_error(f"state of {name!r}", state, self.states(name))
            frame = frame.filter(nw.col(name) == nw.lit(state))
        return LongFactor(frame.select(*labels, VALUE_COLUMN), labels)

    def normalise(self) -> LongFactor:
        """Divide the values by their sum, which runs one query.

        Returns
        -------
        A `LongFactor` whose values sum to 1.

        Raises
        ------
        InputError
            If the sum is zero or not finite.
        """
        if not 0 < (total := collect_scalar(self.frame, _VALUE.sum())) < math.inf:
            raise InputError(f"The values sum to {total:g}, so they cannot be normalised.")
        return LongFactor(self.frame.with_columns(_VALUE / total), self.labels)

    def to_factor(self) -> Factor:
        """Run the query and load its result.

        Returns
        -------
        The `Factor` with the same variables, states and values.

        Raises
        ------
        TooLargeError
            If the table exceeds the cell limit.
        """
        check_table_size("The factor", map(len, self.labels.values()))
        table = collect_table(self.frame)
        indices = np.zeros(len(table), np.intp)
        for name, states in self.labels.items():
            indices = indices * len(states) + pc.index_in(table[name], pa.array(states)).to_numpy()
        return Factor(self.labels, table[VALUE_COLUMN].to_numpy()[np.argsort(indices)])

    def _drop_labels(self, names: Collection[str]) -> dict[str, tuple[str, ...]]:
        for name in names:
            self.states(name)
        return {name: states for name, states in self.labels.items() if name not in names}


def long_factor(table: Any) -> LongFactor:
    """Wrap a table in DuckDB or Spark as a factor, without loading it.

    Parameters
    ----------
    table
        A DuckDB relation or a Spark data frame with one column per variable, a numeric column
        `Value`, and exactly one row per joint state. States are the cells as text, sorted.

    Returns
    -------
    A `LongFactor`.

    Raises
    ------
    InputError
        If `table` has another type, a state is null, a value is negative or not finite, or a joint
        state has no row or several.
    """
    frame = nw.from_native(table, pass_through=True)
    if not isinstance(frame, nw.LazyFrame) or VALUE_COLUMN not in frame.columns:
        expected = f"a DuckDB relation or a Spark data frame with a column {VALUE_COLUMN!r}"
        raise InputError(f"`table` must be {expected}, and is of type {type(table).__name__}.")
    if not (dtype := frame.collect_schema()[VALUE_COLUMN]).is_numeric():
        raise InputError(f"The column {VALUE_COLUMN!r} must hold numbers, not {dtype}. Cast it.")
    names = [name for name in frame.columns if name != VALUE_COLUMN]
    frame = frame.select(*(nw.col(name).cast(nw.String) for name in names), _VALUE.cast(nw.Float64))
    is_valid, labels = (_VALUE >= 0) & _VALUE.is_finite(), {}
    for name in names:
        is_valid &= ~nw.col(name).is_null()
    if invalid_count := collect_scalar(frame.filter(~is_valid.fill_null(False)), nw.len()):
        raise InputError(f"{invalid_count:,} rows of `table` lack a state or a finite value >= 0.")
    for name in names:
        labels[name] = tuple(sorted(collect_table(frame.select(name).unique())[name].to_pylist()))
    cell_count, row_count = math.prod(map(len, labels.values())), collect_scalar(frame, nw.len())
    distinct_count = collect_scalar(frame.select(names).unique(), nw.len()) if names else 1
    if not 0 < row_count == distinct_count == cell_count:
        raise InputError(
            f"`table` has {cell_count:,} joint states, and {row_count:,} rows for "
            f"{distinct_count:,} of them. Give each exactly one row, with 0 if it is impossible."
        )
    return LongFactor(frame, labels)
