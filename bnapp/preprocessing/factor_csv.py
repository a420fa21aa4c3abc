"""A factor as a table with one column per variable and a `Value` column."""

import math
import os
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bnapp.formats.csv_export import frame_to_csv
from bnapp.formats.files import FileSource, write_file
from bnapp.formats.tables import arrays, read_frame
from bnapp.model.arrays import Ints
from bnapp.model.errors import InputError
from bnapp.model.factor import VALUE_COLUMN, Factor
from bnapp.model.formatting import format_list
from bnapp.model.limits import check_table_size
from bnapp.model.network import Network
from bnapp.preprocessing.labels import fold_label
from bnapp.preprocessing.numbers import series_to_numbers

_BOOLEANS = {"false", "true"}
_VALUE_NAME = re.compile(rf"{VALUE_COLUMN}( \(2\))?", re.IGNORECASE)
_FORMULA_ESCAPE = re.compile(r"^'(?=\s*[=+\-@])")


def read_factor(
    source: FileSource, name: str | None = None, like: Network | Factor | None = None
) -> Factor:
    """Read a factor from a table with one column per variable and a `Value` column.

    Each joint state must have exactly one row, in any order. TRUE and FALSE become the states
    "true" and "false".

    Parameters
    ----------
    source
        A path, or the bytes of a file, in any table format that `read_data` accepts.
    name
        The file name, which identifies the compression of bytes and appears in error messages.
    like
        A network or a factor. A state that it has in another letter case takes its spelling.

    Returns
    -------
    Factor
        The states of each variable are in the order of their first rows.

    Raises
    ------
    InputError
        If the file is unreadable, a value is negative or missing, or a joint state has no row or
        several.
    TooLargeError
        If the file or the factor exceeds a size limit.
    """
    # A column filter disables footer detection, so a last row "Total" is read as a state.
    table = read_frame(source, name, column_filter=lambda _: True)
    value_columns = list(filter(_VALUE_NAME.fullmatch, table.columns))
    if not value_columns or table.empty:
        raise InputError(
            f"A factor needs a column for each variable, a column called {VALUE_COLUMN!r}, and a "
            f"row for each joint state. This table has {len(table):,} rows, and the columns "
            f"{format_list(list(table.columns))}."
        )
    values = series_to_numbers(table.pop(value_columns[-1]))
    if (rows := np.flatnonzero(~(values >= 0))).size:
        requirement = f"Row {rows[0] + 1:,} needs a {VALUE_COLUMN} of at least zero"
        raise InputError(f"{requirement}, not {values[rows[0]]:g}.")
    # Labels such as "wet" and "Wet" are distinct states only if there are enough rows for both.
    merge_case = math.prod(table.nunique().tolist()) > len(table)
    states, codes = {}, []
    for column in table.columns:
        variable = _FORMULA_ESCAPE.sub("", column)
        model_states = like.states(variable) if like and variable in like.variables else ()
        states[variable], column_codes = _factorize_states(table[column], model_states, merge_case)
        codes.append(column_codes)
    shape = list(map(len, states.values()))
    cell_count = check_table_size("The factor", shape)
    indices = np.ravel_multi_index(codes, shape) if shape else np.zeros(len(values), np.intp)
    order = np.argsort(indices, kind="stable")
    if (duplicates := np.flatnonzero(np.diff(indices[order]) == 0)).size:
        row, duplicate_row = order[duplicates[0] : duplicates[0] + 2] + 1
        raise InputError(f"Rows {row:,} and {duplicate_row:,} are for the same states. Remove one.")
    if len(indices) < cell_count:
        cell = np.unravel_index(np.setdiff1d(np.arange(len(indices) + 1), indices)[0], shape)
        assignment = ", ".join(f"{v} = {states[v][k]}" for v, k in zip(states, cell, strict=True))
        raise InputError(f"There is no row for {assignment}. Add it, with 0 if it is impossible.")
    return Factor(states, values[order].reshape(shape))


def write_factor(factor: Factor, path: str | os.PathLike[str]) -> None:
    """Write a factor as a CSV file that `read_factor` reads back.

    Parameters
    ----------
    factor
        The factor. The states "true" and "false" are written as TRUE and FALSE.
    path
        The destination. The file is compressed if its name ends in .gz.

    Returns
    -------
    None

    Raises
    ------
    InputError
        If `path` cannot be written.
    """
    write_file(factor_to_csv(factor), path)


def factor_to_csv(factor: Factor) -> bytes:
    table = factor.table
    for index, name in enumerate(factor.variables):
        if set(factor.states(name)) <= _BOOLEANS:
            table.isetitem(index, table.iloc[:, index].str.upper().array)
    return frame_to_csv(table)


def _factorize_states(
    column: pd.Series, model_states: Sequence[str], merge_case: bool
) -> tuple[list[str], Ints]:
    """Return the states in the order of their first rows, and the code of each row."""
    codes, cells = pd.factorize(column)
    if (codes < 0).any():
        raise InputError(f"Row {codes.argmin() + 1:,} has no state for {column.name!r}. Add one.")
    texts = (cell if isinstance(cell, str) else str(cell).removesuffix(".0") for cell in cells)
    labels = [_FORMULA_ESCAPE.sub("", arrays.normalise_label(text)) for text in texts]
    if set(map(fold_label, labels)) <= _BOOLEANS:
        labels = list(map(fold_label, labels))
    spellings = {fold_label(s): s for s in [*(labels[::-1] if merge_case else ()), *model_states]}
    labels = [s if s in model_states else spellings.get(fold_label(s), s) for s in labels]
    state_codes, states = pd.factorize(np.array(labels, object))
    return list(states), state_codes[codes]
