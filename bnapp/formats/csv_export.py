"""CSV output, escaped so that a spreadsheet evaluates no cell as a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from bnapp.model.arrays import iter_blocks

if TYPE_CHECKING:
    import pandas as pd

# Text that starts like a formula, unless it is a plain number such as -1.5.
_FORMULA = re.compile(r"(?![+-]?\d*\.?\d+$)(?=[\t\r]|\s*[=+\-@])")
_BATCH_ROWS = 50_000


def frame_to_csv(table: pd.DataFrame, include_bom: bool = True) -> bytes:
    """Serialize `table` as UTF-8. Excel needs the byte order mark to detect that encoding."""
    parts = [codecs.BOM_UTF8 * include_bom, rows_to_csv([table.columns.astype(str)])]
    for rows in iter_blocks(len(table), _BATCH_ROWS):
        columns = format_collection_cells(table.iloc[rows]).items()
        parts.append(_write_rows(zip(*(_escape_column(c) for _, c in columns), strict=True)))
    return b"".join(parts)


def rows_to_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Serialize `rows` without pandas, whose import takes longer than a query."""
    escape_cell = lru_cache(None, typed=True)(_escape_formula)
    return _write_rows(map(escape_cell, row) for row in rows)


def format_collection_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `table` with its mappings and lists formatted as text."""
    table = table.copy()
    for index, dtype in enumerate(table.dtypes):
        if dtype == "object":
            table.isetitem(index, table.iloc[:, index].map(format_collection).array)
    return table


def format_collection(cell: object) -> object:
    """Format a mapping, list or tuple as text, and return any other value unchanged."""
    if isinstance(cell, Mapping):
        return ", ".join(f"{name} = {value}" for name, value in cell.items())
    return ", ".join(map(str, cell)) if isinstance(cell, list | tuple) else cell


def _escape_column(column: pd.Series) -> list[object]:
    if column.dtype.name in ("str", "category"):
        codes, values = column.factorize()  # Each distinct string is escaped once.
        return list(map([*map(_escape_formula, values.tolist()), None].__getitem__, codes.tolist()))
    # As Python objects, dates would gain a time of day, and float32 values spurious digits.
    needs_cast = column.dtype.kind in "mM" or column.dtype.name.lower() == "float32"
    cast_column = column.astype("str") if needs_cast else column
    cells = cast_column.astype(object).where(column.notna(), None).tolist()
    return list(map(_escape_formula, cells)) if column.dtype.kind == "O" else cells


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_rows(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(buffer := io.StringIO(), lineterminator="\n").writerows(rows)
    return buffer.getvalue().encode()
