"""The order in which rows are forecast: file order, sorted by a column, or shuffled."""

from dataclasses import dataclass

import numpy as np

from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Ints
from bnapp.model.dataset import MISSING, Dataset, require_rows

_MAX_MISSING_PROPORTION = 0.05
"""A date that more rows lack, such as a cancellation date, would select a biased subset."""
_MIN_ROWS_PER_STATE = 10
"""With this many rows per state, and half as many in two states, random sorting is unlikely."""
type RowOrder = str | Shuffled | None


@dataclass(frozen=True)
class Shuffled:
    """A random row order, for the monitors' `order_by`, where the file order is not temporal.

    Rows with integer weights, up to 1,000,000 cases in all, are first expanded to one row per case.

    Parameters
    ----------
    seed
        The seed of the permutation.
    """

    seed: int = 0


def list_order_columns(data: Dataset) -> list[str]:
    """Return the columns that can order the rows: dates first, then numbers, then categories."""
    return list(dict.fromkeys([*_list_date_columns(data), *data.measurements, *data.variables]))


def natural_order(data: Dataset) -> RowOrder:
    """Choose a default `order_by` for the monitors.

    Parameters
    ----------
    data
        The rows to monitor.

    Returns
    -------
    str, Shuffled or None
        A date column that at least 95% of the rows have, preferably one that the file follows.
        Otherwise a numeric column that the file is sorted by; `Shuffled()` if it is sorted by a
        category, which would look like drift; or None for the file order.

    Raises
    ------
    InputError
        If `data` is not a data set.
    """
    data = require_rows(data)
    columns, max_missing = data.measurements, _MAX_MISSING_PROPORTION * len(data)
    candidates = {name for name, values in columns.items() if np.isnan(values).sum() <= max_missing}
    if date_columns := [name for name in _list_date_columns(data) if name in candidates]:
        return max(date_columns, key=lambda name: _is_nearly_monotonic(columns[name]))
    if (name := find_sort_variable(data)) in candidates:
        return name
    return None if name is None or name in columns else Shuffled()


def find_sort_variable(data: Dataset) -> str | None:
    """Return the first variable whose states each occupy one contiguous run of rows."""
    for name, column in zip(data.variables, data.codes, strict=True):
        codes = column[column != MISSING]
        run_count = 1 + np.count_nonzero(codes[1:] != codes[:-1])
        if 1 < run_count <= min(len(data.states(name)), len(codes) // _MIN_ROWS_PER_STATE):
            counts = np.sort(np.bincount(codes))
            if run_count == np.count_nonzero(counts) and 2 * counts[-2] >= _MIN_ROWS_PER_STATE:
                return name
    return None


def sort_rows(data: Dataset, column: str) -> tuple[Ints, np.ndarray]:
    """Return the indices and values of the rows that have `column`, in stable ascending order."""
    check_choice(column, "column to order by (`order_by`)", list_order_columns(data))
    is_measured = column in data.measurements
    values = data.measurements[column] if is_measured else data.get_column(column)
    indices = np.flatnonzero(~np.isnan(values) if is_measured else values != MISSING)
    indices = indices[values[indices].argsort(kind="stable")]
    values = values[indices]
    return indices, values if is_measured else np.array(data.states(column), object)[values]


def _list_date_columns(data: Dataset) -> list[str]:
    return [name for name, values in data.measurements.items() if values.dtype.kind == "M"]


def _is_nearly_monotonic(dates: np.ndarray) -> bool:
    increases, decreases = (dates[1:] > dates[:-1]).sum(), (dates[1:] < dates[:-1]).sum()
    return bool(20 * min(increases, decreases) < increases + decreases)
