"""Bound the memory that a workbook needs, from its bytes, before it is parsed.

calamine allocates the rectangle that a sheet's cells span, and copies a shared string into each
cell that references it. A few hundred bytes can therefore request many gigabytes, and a failed
allocation aborts the process. The record types are those of Microsoft's [MS-XLS] and [MS-XLSB].
"""

import io
import re
import struct
import zipfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, dropwhile, pairwise, takewhile
from pathlib import PurePosixPath
from xml.etree.ElementTree import XML

from bnapp.formats.files import MAX_UNPACKED_BYTES, check_unpacked_size, read_zip_member
from bnapp.model.errors import TooLargeError

type _Record = tuple[int, bytes]
"""The type and the payload of a binary record."""

MAX_SPANNED_CELLS = 30_000_000
"""At 32 bytes per cell, empty or not, this is about `MAX_UNPACKED_BYTES`."""

_NON_EMPTY_TAG_END = rb"""["'][^>/]*>"""
_MULTI_LETTER_COLUMN = re.compile(rb"""r=["']([A-Za-z]{2,7})\d+""" + _NON_EMPTY_TAG_END)
_SHARED_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>|\Z")
_SHARED_STRING_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})""")
_ODS_REPEAT = re.compile(rb"""[^>]*-repeated=["'](\d{1,18})""")
_ODS_SPACES = re.compile(rb"""text:c=["'](\d{1,18})""")
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell")

_BOF, _EOF, _BOUND_SHEET, _SST, _CONTINUE = 0x809, 0xA, 0x85, 0xFC, 0x3C
_LABEL_SST, _MUL_RK = 0xFD, 0xBD
_XLS_CELLS = {_LABEL_SST, _MUL_RK, 0x6, 0xD6, 0x203, 0x204, 0x205, 0x27E}
_BRT_ROW_HEADER, _BRT_CELL_ISST, _BRT_SST_ITEM, _XLSB_CELLS = 0, 7, 19, range(2, 12)
_unpack_pair, _unpack_uint = struct.Struct("<2H").unpack_from, struct.Struct("<I").unpack_from


def check_workbook_size(content: bytes, name: str, sheet: str | None = None) -> None:
    """Raise `TooLargeError` if the workbook exceeds a limit.

    A corrupt file raises `ValueError`, `OSError`, `LookupError`, `SyntaxError` or `struct.error`.
    """
    if not content.startswith(b"PK"):
        return _check_xls_size(_read_workbook_stream(content), name)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(name, sum(member.file_size for member in archive.infolist()))
        lengths, skipped_paths = [0], _find_unselected_sheets(archive, sheet)
        # Sheet sizes depend on the lengths of the shared strings, so those are read first.
        for member in sorted(archive.infolist(), key=lambda m: not _is_string_table(m)):
            part, path = read_zip_member(archive, member), member.filename.lower()
            if _is_string_table(member) and path.endswith(".bin"):
                lengths = [len(p) for kind, p in _iter_xlsb_records(part) if kind == _BRT_SST_ITEM]
            elif _is_string_table(member):
                ends = (match.end() for match in _SHARED_STRING_END.finditer(part))
                lengths = [end - start for start, end in pairwise([0, *ends])]
            elif path == "content.xml":
                _check_ods_size(part, name)
            elif path.endswith(".bin") and part.startswith(b"\x81\x01"):
                _check_xlsb_size(part, lengths, name)
            elif b"sheetData" in part and member.filename not in skipped_paths:
                _check_xlsx_size(part, lengths, name)
    return None


def check_cell_count(name: str, cell_count: int) -> None:
    if cell_count > MAX_SPANNED_CELLS:
        raise TooLargeError(
            f"{name} spans more than the limit of {MAX_SPANNED_CELLS:,} cells, empty ones included."
            " Remove any cell far from the table, name the sheet to read, or save the table as CSV."
        )


def _find_unselected_sheets(archive: zipfile.ZipFile, sheet: str | None) -> set[str]:
    """Return the paths of the .xlsx sheets that are not parsed when `sheet` is requested."""
    index_paths = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    if sheet is None or not set(index_paths) <= set(archive.namelist()):
        return set()
    workbook, rels = (XML(read_zip_member(archive, archive.getinfo(path))) for path in index_paths)
    paths = {rel.get("Id"): PurePosixPath("/xl", rel.get("Target", "")) for rel in rels}
    sheets = [
        (str(paths[rel_id])[1:], element.get("name"))
        for element in workbook.iterfind(".//{*}sheet")
        for key, rel_id in element.items()
        if key.endswith("}id")
    ]
    return {path for path, _ in sheets} - {
        path for path, sheet_name in sheets if sheet_name == sheet
    }


def _is_string_table(member: zipfile.ZipInfo) -> bool:
    return member.filename.lower().endswith(("sharedstrings.xml", "sharedstrings.bin"))


def _check_xlsx_size(xml: bytes, string_lengths: Sequence[int], name: str) -> None:
    width = max(map(_parse_column_letters, set(_MULTI_LETTER_COLUMN.findall(xml))), default=26)
    min_digits = len(str(MAX_SPANNED_CELLS // width))  # Shorter row numbers are within the limit.
    rows = re.findall(rb"""r=["'][A-Za-z]+(\d{%d,18})%b""" % (min_digits, _NON_EMPTY_TAG_END), xml)
    check_cell_count(name, width * max(map(int, set(rows)), default=0))
    if max(string_lengths) * len(xml) / len('<c t="s"><v>0</v></c>') > MAX_UNPACKED_BYTES:
        cells = _SHARED_STRING_CELL.finditer(xml)
        check_unpacked_size(name, sum(string_lengths[int(cell[1])] for cell in cells))


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter % 32) * 26**power for power, letter in enumerate(reversed(letters)))


def _check_ods_size(xml: bytes, name: str) -> None:
    """Expand the repeat counts of rows and cells. Trailing empty ones are not allocated."""
    cell_count = byte_count = 0
    for sheet in xml.split(b"</table:table>"):
        row_number = height = width = 0
        for row in re.split(rb"<table:table-row(?=[\s>/])", sheet)[1:]:
            row_number += (row_repeats := int(match[1]) if (match := _ODS_REPEAT.match(row)) else 1)
            column_number = 0
            # Ignore the elements after a sheet's last row, such as conditional formats.
            for cell in _ODS_CELL.split(row.rpartition(b"</table:table-row>")[0] or row)[1:]:
                column_number += (repeats := int(m[1]) if (m := _ODS_REPEAT.match(cell)) else 1)
                if b"value" in cell:
                    height, width = row_number, max(width, column_number)
                    cell_size = len(cell) + sum(map(int, _ODS_SPACES.findall(cell)))
                    byte_count += row_repeats * repeats * cell_size
        check_cell_count(name, cell_count := cell_count + height * width)
        check_unpacked_size(name, byte_count)


def _check_xlsb_size(sheet: bytes, string_lengths: Sequence[int], name: str) -> None:
    row_number = height = width = nbytes = 0
    for kind, payload in _iter_xlsb_records(sheet):
        if kind == _BRT_ROW_HEADER:
            row_number = _unpack_uint(payload)[0] + 1
        elif kind in _XLSB_CELLS:
            height, width = max(height, row_number), max(width, _unpack_uint(payload)[0] + 1)
            nbytes += string_lengths[_unpack_uint(payload, 8)[0]] if kind == _BRT_CELL_ISST else 0
    check_cell_count(name, height * width)
    check_unpacked_size(name, nbytes)


def _iter_xlsb_records(part: bytes) -> Iterator[_Record]:
    def read_varint(offset: int) -> tuple[int, int]:
        value = 0
        for shift in (0, 7, 14, 21):
            value, offset = value | (part[offset] & 127) << shift, offset + 1
            if part[offset - 1] < 128:
                break
        return value, offset

    end = 0
    while end < len(part):
        kind, offset = read_varint(end)
        length, start = read_varint(offset)
        yield kind, part[start : (end := start + length)]


def _read_workbook_stream(content: bytes) -> bytes:
    import olefile

    # olefile trusts these sizes, even if the file's sector chain is cyclic.
    if (sector_count := _unpack_uint(content, 44)[0]) > len(content) // (1 << 15) + 128:
        raise ValueError(f"An allocation table of {sector_count} sectors is too long for the file.")
    with olefile.OleFileIO(io.BytesIO(content)) as container:
        stream_name = "Workbook" if container.exists("Workbook") else "Book"
        if container.get_type(stream_name) != olefile.STGTY_STREAM:
            raise ValueError(f"The file has no stream named {stream_name!r}.")
        if max(container.get_size(stream_name), container.root.size) > len(content):
            raise ValueError(f"The stream {stream_name!r} is longer than the file.")
        return container.openstream(stream_name).read()


def _check_xls_size(stream: bytes, name: str) -> None:
    """Check the sum over all sheets, because calamine loads them all at once."""
    header = list(_iter_xls_records(stream, 0, len(stream)))
    offsets = sorted(_unpack_uint(payload)[0] for kind, payload in header if kind == _BOUND_SHEET)
    string_lengths = list(_iter_xls_string_lengths(header))
    cell_count = nbytes = 0
    for start, end in pairwise([*offsets, len(stream)]):
        height = width = 0
        for kind, payload in _iter_xls_records(stream, start, end):
            if kind in _XLS_CELLS:
                row, column = _unpack_pair(payload)
                column += len(payload) // 6 - 2 if kind == _MUL_RK else 0
                nbytes += string_lengths[_unpack_uint(payload, 6)[0]] if kind == _LABEL_SST else 0
                height, width = max(height, row + 1), max(width, column + 1)
        check_cell_count(name, cell_count := cell_count + height * width)
        check_unpacked_size(name, nbytes)


def _iter_xls_records(stream: bytes, offset: int, end: int) -> Iterator[_Record]:
    """Yield the records of the substream at `offset`, including nested ones such as charts."""
    depth = 0
    while offset < end:
        kind, length = _unpack_pair(stream, offset)
        depth += (kind == _BOF) - (kind == _EOF)
        if kind == _EOF and depth <= 0:
            return
        yield kind, stream[offset + 4 : (offset := offset + 4 + length)]
    if end < len(stream):
        raise ValueError(f"Two sheets overlap at offset {end}.")


def _iter_xls_string_lengths(header: Sequence[_Record]) -> Iterator[int]:
    """Yield string sizes. A string may span records, each restating its character width."""
    records = list(dropwhile(lambda record: record[0] != _SST, header))
    continuations = takewhile(lambda record: record[0] == _CONTINUE, records[1:])
    payloads = [payload for _, payload in (*records[:1], *continuations)]
    data, ends, offset = b"".join(payloads), list(accumulate(map(len, payloads))), 8
    while offset + 3 <= len(data):
        char_count, flags = struct.unpack_from("<HB", data, offset)
        yield char_count << (flags & 1)
        header_format = "<3x" + ("H" if flags & 8 else "") + ("I" if flags & 4 else "")
        extra_sizes = struct.unpack_from(header_format, data, offset)
        offset, width = offset + struct.calcsize(header_format), 1 + (flags & 1)
        while offset + char_count * width > (end := ends[bisect_left(ends, offset)]) < len(data):
            char_count -= (end - offset) // width
            offset, width = end + 1, 1 + (data[end] & 1)
        # Each formatting run takes four bytes.
        offset += char_count * width + sum(extra_sizes) + (3 * extra_sizes[0] if flags & 8 else 0)
