"""Reader for Excel and OpenDocument workbooks."""

import io
import struct
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from bnapp.formats.files import CORRUPT_FILE_ERRORS
from bnapp.formats.tables import arrays, layout, messages
from bnapp.formats.tables.layout import HEAD_ROWS, ColumnFilter, SheetBody
from bnapp.formats.tables.notation import detect_decimal_mark
from bnapp.formats.tables.workbook_size import check_cell_count, check_workbook_size
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.formatting import format_list

_PARSE_ERRORS = (CalamineError, LookupError, SyntaxError, struct.error, *CORRUPT_FILE_ERRORS)


def read_sheet(
    content: bytes, name: str, column_filter: ColumnFilter, header: int | None, title: str | None
) -> SheetBody:
    """Read the sheet named `title`, or by default the largest sheet."""
    try:
        check_workbook_size(content, name, title)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if title is not None and title not in book.sheet_names:
            raise build_name_error("sheet", title, book.sheet_names)
        sheet = max(_iter_sheets(book, title, name), key=lambda s: s.height * s.width)
        layout.check_shape(sheet.height, sheet.width)
        rows = sheet.to_python(skip_empty_area=header is None)
    except BaseException as error:
        # A panic in calamine's Rust code is not an `Exception`, and its class cannot be imported.
        is_corrupt = isinstance(error, _PARSE_ERRORS) or type(error).__name__ == "PanicException"
        if isinstance(error, InputError) or not is_corrupt:
            raise
        raise InputError(
            f"{name} cannot be opened as a workbook: it is damaged or has a password. "
            "Save it again, or as CSV."
        ) from None
    head = [list(map(_format_cell, row)) for row in rows[:HEAD_ROWS]]
    sheet_layout = layout.detect_layout(head, header)
    body = rows[sheet_layout.first_data_row :]
    strings = {cell for row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str)}
    decimal = detect_decimal_mark(arrays.strings_to_arrow(strings)) or "."
    columns = list(zip(*body, strict=True)) or [()] * len(sheet_layout.names)
    keys = sheet_layout.select_columns(column_filter)
    cells = pa.table({key: _convert_column(columns[int(key)], decimal) for key in keys})
    titles = format_list([f"“{label}”" for label in book.sheet_names if label != sheet.name], "or")
    notes = [messages.OTHER_SHEETS.format(sheet=sheet.name, other_sheets=titles)] if titles else []
    return SheetBody(cells, sheet_layout, decimal, notes)


def _iter_sheets(book: CalamineWorkbook, title: str | None, name: str) -> Iterator[CalamineSheet]:
    cell_count = 0
    for sheet_name in [title] if title else book.sheet_names:
        sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=False)
        check_cell_count(name, cell_count := cell_count + sheet.height * sheet.width)
        yield sheet


def _convert_column(cells: Sequence[Any], decimal: str) -> pa.Array:
    """Return floats if all non-empty cells are numbers, and otherwise text as in a CSV file."""
    types = set(map(type, cells))
    if types <= {float, int}:
        return arrays.numpy_to_arrow(np.array(cells, float))
    if types <= {float, int, str} and not any(cell for cell in cells if type(cell) is str):
        return arrays.numpy_to_arrow(np.array([np.nan if c == "" else c for c in cells], float))
    strings = map(str.strip, cells) if types == {str} else (_format_cell(c, decimal) for c in cells)
    return arrays.trim_text(arrays.strings_to_arrow(strings))


def _format_cell(cell: object, decimal: str = ".") -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, date):
        return cell.isoformat().removesuffix("T00:00:00")
    return str(cell).removesuffix(".0").replace(".", decimal)
