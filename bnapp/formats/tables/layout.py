"""Locate the table in a grid of cells: below any title, and above any total or footnote."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.formats.tables import arrays, messages
from bnapp.formats.tables.notation import NUMBER_MARKERS
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_count

type Rows = Sequence[Sequence[str]]
type ColumnFilter = Callable[[str], bool] | None

HEAD_ROWS, TAIL_ROWS = 100, 50
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 20_000_000, 20_000, 100_000_000

_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(?i)(grand )?total(s|e|en)?:?|totaal|sum|summe|gesamt|итого|合[計计]")
_STATISTIC = re.compile(r"(?i)average|mean|median|min|max|count")
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?)\b.*[: ]|[#*] ?\w|```|(\S+ ){4}")
_WORD = re.compile(r"[^\W\d]{2}|^[^\W\d]")


class SheetLayout(NamedTuple):
    names: tuple[str, ...]
    """One for each column of the grid; empty where the header has none."""
    first_data_row: int
    notes: tuple[str, ...] = ()

    def select_columns(self, predicate: ColumnFilter) -> list[str]:
        """Return the keys of the columns whose names match. A key is an index, as a string."""
        return [str(i) for i, name in enumerate(self.names) if not predicate or predicate(name)]


class SheetBody(NamedTuple):
    """The rows below the header, with columns named by their keys."""

    cells: pa.Table
    layout: SheetLayout
    decimal: str
    notes: list[str]


def check_shape(row_count: int, column_count: int) -> None:
    sizes = {"rows": row_count, "columns": column_count, "cells": row_count * column_count}
    for (unit, size), limit in zip(sizes.items(), (MAX_ROWS, MAX_COLUMNS, MAX_CELLS), strict=True):
        if size > limit:
            raise TooLargeError(
                f"The table has {size:,} {unit}, and the limit in memory is {limit:,}. Use a "
                "smaller table. For more rows, `bnapp learn` streams a CSV or Parquet file."
            )


def detect_layout(head: Rows, header: int | None = None) -> SheetLayout:
    """Detect the layout from the first rows. `header` is 1-based, or 0 for no header."""
    rows = [list(map(str.strip, row)) for row in head]
    filled_indices = [index for index, row in enumerate(rows) if any(row)]
    if not filled_indices:
        raise InputError("The file is empty. Use one with a row of column names and rows of data.")
    if header is not None and not 0 <= header <= len(rows):
        raise InputError(f"{header=}: the column names must be in the first {len(rows)} rows.")
    start_index = header - 1 if header else filled_indices[0]
    header_index = _find_header_index(rows, filled_indices) if header is None else start_index
    body_indices = [index for index in filled_indices if index > header_index]
    body = [rows[index] for index in body_indices]
    body_width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    check_shape(0, width := max(len(rows[header_index]), body_width))
    if header == 0 or (header is None and _is_data_row(rows[header_index])):
        return SheetLayout(("",) * width, header_index, (messages.NO_HEADER,))
    names, notes, heading_count = list(map(arrays.normalise_label, rows[header_index])), [], 0
    if width == len(names) + 1 and _has_row_names(body, width):
        names.insert(0, "")
    names += [""] * (width - len(names))
    if title_count := filled_indices.index(header_index) if header_index in filled_indices else 0:
        notes.append(messages.TITLE_ROWS.format(rows=format_count(title_count, "row")))
        previous_row = rows[filled_indices[title_count - 1]]
        if not names[0] and "Response" in names and all(previous_row[:2]):
            names = _merge_headings(previous_row, names)
    if len(body) > 2 and _is_units_row(body[0], body[1:]):
        heading_count = 1
        notes.append(messages.UNITS_ROW)
    elif header is None and len(body) >= 10 and _is_heading_row(body[0], body[1], body[2:]):
        heading_count = 1 + _is_heading_row(body[1], body[0], body[2:])
        notes.append(messages.HEADING_ROWS.format(rows=format_count(heading_count, "row")))
        if not all(names[1:]):
            names = _merge_headings(names, body[0])
    return SheetLayout(tuple(names), [header_index, *body_indices][heading_count] + 1, tuple(notes))


def _find_header_index(rows: Rows, row_indices: list[int]) -> int:
    sample_rows = [rows[index] for index in row_indices[len(row_indices) // 2 :]]
    width = sum(map(any, zip_longest(*sample_rows)))
    # The column of a saved data frame index has no name, but counts as named.
    name_counts = [sum(map(bool, r)) + (len(r) > 1 and not r[0] and all(r[1:])) for r in rows]
    for index, next_index in pairwise([*row_indices, row_indices[-1]]):
        is_comment = rows[index][0].startswith(("# ", "```")) and name_counts[index] < width
        if is_comment or name_counts[index] <= width / 2:
            continue
        has_more_names = name_counts[next_index] > name_counts[index]
        if not (has_more_names and _is_name_row(rows[next_index], rows[next_index + 1 :])):
            return index
    return row_indices[0]


def _is_name_row(row: Sequence[str], body: Rows) -> bool:
    is_repeated = any(a and a == b for cells in body for a, b in zip(row, cells, strict=False))
    return bool(body) and not is_repeated and not any(map(_NUMBER.fullmatch, row))


def _is_data_row(row: Sequence[str]) -> bool:
    """Return whether `row` is all numbers, other than increasing integers such as years."""
    cells = list(filter(None, row))
    are_integers = all(cell.isdecimal() and len(cell) < 10 for cell in cells)
    is_increasing = are_integers and all(int(a) < int(b) for a, b in pairwise(cells))
    return all(map(_NUMBER.fullmatch, cells)) and not is_increasing


def _has_row_names(body: Rows, width: int) -> bool:
    """Detect R's row names: a first column of unique values that has no header cell."""
    full_rows = [row for row in body if len(row) == width]
    return all(row[-1] for row in full_rows) and len({row[0] for row in full_rows}) == len(body)


def _is_units_row(row: Sequence[str], body: Rows) -> bool:
    indices = [index for index, cell in enumerate(row) if cell.lower() not in NUMBER_MARKERS]
    if len(row) < 2 or any(map(_NUMBER.match, row)) or not (indices or "-" in row):
        return False
    if any(index >= len(body_row) for index in indices for body_row in body):
        return False
    columns = ([body_row[index] for body_row in body if body_row[index]] for index in indices)
    return all(column and all(map(_NUMBER.fullmatch, column)) for column in columns)


def _is_heading_row(row: Sequence[str], adjacent_row: Sequence[str], body: Rows) -> bool:
    """Detect a row, such as the questions, that survey tools insert above the responses."""
    score = 0
    for cell, adjacent_cell, cells in zip(row, adjacent_row, zip_longest(*body), strict=False):
        if cell.lower() in NUMBER_MARKERS:
            continue
        column = [value.casefold() for value in cells if value]
        if cell.casefold() in column or cell == adjacent_cell or not _WORD.search(cell):
            return False
        # Text above numbers is stronger evidence than a new label above repeated labels.
        if column and all(value[0].isdigit() for value in column) and not cell[0].isdigit():
            score += 2
        elif column and len(set(column)) <= len(column) / 3:
            score += 1
    return score >= 3


def _merge_headings(questions: Sequence[str], items: Sequence[str]) -> list[str]:
    """Combine two header rows, in which a question appears only above the first of its items."""
    names, prefix = [], ""
    for question, item in zip_longest(questions, items, fillvalue=""):
        prefix = f"{question}: " if question else prefix
        is_placeholder = item in ("", "Response", "Open-Ended Response")
        names.append(arrays.normalise_label(question if is_placeholder else prefix + item))
    return names


def extract_table(body: SheetBody, has_all_columns: bool) -> tuple[pa.Table, tuple[str, ...]]:
    """Drop non-data rows and unnamed empty columns. Return the named columns and all notes."""
    table, notes = trim_rows(body.cells, has_all_columns)
    # Subtotals occur only with a grand total, so other tables skip the search.
    if notes and (is_subtotal := _find_subtotal_rows(table)).any():
        table = table.filter(~is_subtotal)
        notes.append(messages.SUBTOTAL_ROWS.format(rows=format_count(is_subtotal.sum(), "row")))
    names = {key: body.layout.names[int(key)] for key in table.column_names}
    keys = [key for key, name in names.items() if name or table[key].null_count < len(table)]
    table = table.select(keys).rename_columns(deduplicate_names([names[key] for key in keys]))
    return table, (*body.notes, *body.layout.notes, *notes)


def trim_rows(table: pa.Table, has_all_columns: bool) -> tuple[pa.Table, list[str]]:
    """Drop empty rows and, if `has_all_columns`, trailing totals and footnotes."""
    if table.num_columns and all(column.null_count for column in table.columns):
        is_filled = reduce(pc.or_, (column.is_valid() for column in table.columns))
        table = table if pc.all(is_filled).as_py() else table.filter(is_filled)
    if not has_all_columns or table.num_columns < 2:
        return table, []
    end, notes = len(table), list[str]()
    for row in range(end - 1, max(end - TAIL_ROWS, 0), -1):
        cells = [(index, column[row].as_py()) for index, column in enumerate(table.columns)]
        (index, label), *value_cells = [(index, cell) for index, cell in cells if cell is not None]
        if not isinstance(label, str):
            break
        is_numeric = all(re.search(r"\d", str(cell)) for _, cell in value_cells)
        is_single_cell = not value_cells or (len(value_cells) == 1 and label.endswith(":"))
        is_total = is_numeric and _TOTAL.fullmatch(label)
        if not (is_single_cell or is_total or (is_numeric and _STATISTIC.fullmatch(label))):
            break
        if pc.sum(pc.equal(arrays.cast_to_text(table[index]), label)).as_py() > 1:
            break
        # A row that could be data, such as a single cell, is dropped only below a total or a note.
        if is_total or (is_single_cell and index == 0 and _FOOTNOTE.match(label)):
            end, rows = row, format_count(len(table) - row, "row")
            notes = [messages.FOOTER_ROWS.format(rows=rows, first_cell=label)]
    return table.slice(0, end), notes


def _find_subtotal_rows(table: pa.Table) -> np.ndarray:
    """Return a mask of rows such as "Sales Total" directly below a row "Sales"."""
    is_subtotal = np.zeros(len(table), bool)
    for column in table.columns:
        if column.type == arrays.TEXT_TYPE:
            for row in np.flatnonzero(arrays.match_regex(column[1:], r"(?i)(^sub-?| )total$")):
                labels = (f"{column[row].as_py()} total".lower(), "subtotal", "sub-total")
                is_subtotal[row + 1] |= column[row + 1].as_py().lower() in labels
    return is_subtotal


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Number each unnamed column, and append (2), (3) and so on to a repeated name."""
    used_names, name_counts, unique_names = set(names), Counter[str](), []
    for number, original_name in enumerate(names, 1):
        name = stem = original_name or f"Column {number}"
        while name in used_names and (name != original_name or name_counts[stem]):
            name_counts[stem] += 1
            name = f"{stem} ({name_counts[stem]})"
        name_counts[stem] = max(name_counts[stem], 1)
        used_names.add(name)
        unique_names.append(name)
    return unique_names
