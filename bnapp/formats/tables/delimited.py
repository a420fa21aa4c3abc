"""Reader for delimited text. Every column is read as strings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from bnapp.formats.files import EncodingError, decode_text_with_notes
from bnapp.formats.tables import layout
from bnapp.formats.tables.arrays import TEXT_TYPE, strings_to_arrow, trim_text
from bnapp.formats.tables.layout import HEAD_ROWS, ColumnFilter, SheetBody, SheetLayout
from bnapp.formats.tables.notation import AMBIGUOUS_DECIMAL, detect_decimal_mark
from bnapp.model.errors import InputError

HEAD_BYTES = 1 << 20
MAX_ROW_BYTES = 4 << 20
# A tie goes to the earlier separator, because a comma may also be a decimal mark.
_SEPARATORS = ("\t", ";", "|", ",")
_SINGLE_COLUMN_SEPARATOR = "\x1f"
_LONG_ROW_ERROR = "A row exceeds the limit of 4 MB. Check the file's line ends and quotes."


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    decimal: str
    layout: SheetLayout
    skipped_line_count: int
    """The number of lines before the first data row."""
    is_padded: bool
    """Whether spaces occur between a separator and a quote."""


def read_delimited_text(
    content: bytes,
    name: str,
    column_filter: ColumnFilter,
    header: int | None,
    separator: str | None,
    encoding: str | None,
) -> SheetBody:
    content, notes = _transcode_to_utf8(content, encoding)
    dialect = detect_dialect(content, name, separator, header)
    cells = _read_columns(content, dialect, dialect.layout.select_columns(column_filter))
    return SheetBody(cells, dialect.layout, dialect.decimal, notes)


def detect_dialect(head: bytes, name: str, separator: str | None, header: int | None) -> CsvDialect:
    """Detect the dialect from the first `HEAD_BYTES` of the UTF-8 text `head`."""
    text = head[:HEAD_BYTES].decode(errors="ignore")
    if text.count("\0") > 1 + len(text) // 200 or text.lstrip().startswith(("{", "[{", "<?xml")):
        raise InputError(f"{name} is not a table. Use a CSV, TSV, Excel or Parquet file.")
    lines = list(islice(io.StringIO(text, newline=""), 10 * HEAD_ROWS))
    if len(head) > HEAD_BYTES and len(lines) > 1:
        lines.pop()  # It may be truncated.
    if directive := re.match(r'"?sep=(.)"?[\r\n]', text):
        separator, lines[0] = separator or directive[1], "\n"
    separator = separator or _detect_separator(lines, name)
    if len(separator.encode()) != 1 or separator in '"\r\n\0':
        raise InputError(f"`separator` cannot be {separator!r}. Use one character, such as ';'.")
    rows, line_numbers = _parse_head(lines, separator)
    sheet = layout.detect_layout(rows, header)
    cells = strings_to_arrow(set(chain.from_iterable(rows[sheet.first_data_row :])))
    decimal = detect_decimal_mark(cells) or (AMBIGUOUS_DECIMAL if separator == ";" else ".")
    is_padded = separator == " " or f'{separator} "' in text
    skipped_line_count = [0, *line_numbers][sheet.first_data_row]
    return CsvDialect(separator, decimal, sheet, skipped_line_count, is_padded)


def _transcode_to_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    if encoding is None:
        if content.isascii():
            return content, []
        text, notes = decode_text_with_notes(content)
        return text.encode(), notes
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode(), []
    except LookupError, UnicodeError:
        raise EncodingError(f"The file is not {encoding} text. Change its `encoding`.") from None


def _detect_separator(lines: list[str], name: str) -> str:
    """Return the separator that splits the most rows into the same number of cells."""

    def score_separator(separator: str) -> int:
        with suppress(InputError):
            if any(separator in line for line in lines[:HEAD_ROWS]):
                widths = Counter(len(row) for row in _parse_head(lines, separator)[0] if row)
                row_counts = [row_count for width, row_count in widths.items() if width > 1]
                return max(row_counts) if sum(row_counts) >= max(widths[1], 1) else 0
        return 0

    scores = {separator: score_separator(separator) for separator in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    allows_spaces = name.lower().endswith((".txt", ".dat"))
    return " " if allows_spaces and score_separator(" ") else _SINGLE_COLUMN_SEPARATOR


def _parse_head(lines: list[str], separator: str) -> tuple[layout.Rows, list[int]]:
    """Return the first rows, and the number of the last line of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        records = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    except csv.Error:
        raise _build_quote_error(reader.line_num) from None
    return [row for row, _ in records], [line_number for _, line_number in records]


def _read_columns(content: bytes, dialect: CsvDialect, keys: list[str]) -> pa.Table:
    """Read the columns `keys`. Cells are trimmed, and an empty cell is null."""
    # `in` is a much faster scan than `count`, and most files lack one of these bytes.
    line_count = max(content.count(end) if end in content else 0 for end in (b"\n", b"\r"))
    layout.check_shape(line_count, len(keys))
    body_offset = 0
    for line_end in islice(re.finditer(rb"\r\n?|\n|\Z", content), dialect.skipped_line_count):
        body_offset = line_end.end()
    if not keys or body_offset == len(content):
        return pa.table({key: strings_to_arrow([]) for key in keys})
    body, table = pa.py_buffer(content)[body_offset:], None
    quote_count = content.count(b'"', body_offset) if content.find(b'"', body_offset) >= 0 else 0
    if not dialect.is_padded and quote_count % 2 == 0:
        table = _parse_body(body, dialect, keys, has_quotes=quote_count > 0)
    if table is None:
        layout.check_shape(line_count, len(dialect.layout.names))  # Padding applies to all columns.
        table = _parse_body(_pad_rows(body, dialect), dialect, keys, has_quotes=True)
    if table is None:
        raise InputError(_LONG_ROW_ERROR)
    has_spaces = content.find(b" ", body_offset) >= 0
    return pa.table(list(map(trim_text, table.columns)), keys) if has_spaces else table


def _parse_body(
    body: pa.Buffer | bytes, dialect: CsvDialect, keys: list[str], has_quotes: bool
) -> pa.Table | None:
    """Parse `body` with Arrow, or return None if the rows differ in length."""
    all_keys = dialect.layout.select_columns(None)
    with suppress(pa.ArrowInvalid):
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=all_keys, block_size=MAX_ROW_BYTES),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(all_keys, TEXT_TYPE),
                include_columns=keys,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    return None


def _pad_rows(body: pa.Buffer, dialect: CsvDialect) -> bytes:
    """Rewrite `body` with short rows padded. Reject a row that has extra non-empty cells."""
    width, separator = len(dialect.layout.names), dialect.separator
    reader = csv.reader(_iter_lines(body), delimiter=separator, skipinitialspace=True, strict=True)
    output = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="", write_through=True)
    writer, line_number = csv.writer(output, delimiter=separator), dialect.skipped_line_count + 1
    try:
        for row in reader:
            if "".join(row[width:]).strip():
                raise InputError(
                    f"Line {line_number:,} has {len(row):,} cells, and the table has {width:,} "
                    f"columns. Put quotes around any cell that contains {separator!r}."
                )
            writer.writerow(row[:width] + [""] * (width - len(row)))
            line_number = dialect.skipped_line_count + reader.line_num + 1
    except csv.Error:
        raise _build_quote_error(line_number) from None
    return buffer.getvalue() or b"\n"


def _iter_lines(body: pa.Buffer) -> Iterator[str]:
    """Yield the lines without spaces after a final closing quote, which a strict reader rejects."""
    text = io.TextIOWrapper(pa.BufferReader(body), "utf-8", newline="")
    while line := text.readline(MAX_ROW_BYTES):
        if len(line) == MAX_ROW_BYTES:
            raise InputError(_LONG_ROW_ERROR)
        yield re.sub(r'" +(?=[\r\n]|$)', '"', line) if '" ' in line else line


def _build_quote_error(line_number: int) -> InputError:
    return InputError(
        f"Line {line_number:,} has a quote that is not closed at the end of its cell, or a cell of "
        f"over {csv.field_size_limit():,} characters. Correct that line."
    )
