"""Workbooks built from raw records, so that they can declare any size.

A sheet is a list of (row, column, shared string index), all 0-based.
"""

import io
import zipfile
from struct import pack

from openpyxl.utils import get_column_letter

_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def build_zip(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def build_xlsx(cells, strings, path="worksheets/sheet1.xml", prefix=""):
    rows = "".join(
        f'<row><{prefix}c r="{get_column_letter(column + 1)}{row + 1}" t="s">'
        f"<{prefix}v>{index}</{prefix}v></{prefix}c></row>"
        for row, column, index in cells
    )
    shared_strings = "".join(f"<{prefix}si><t>{text}</t></{prefix}si>" for text in strings)
    sheet_list = '<sheets><sheet name="a" sheetId="1" r:id="r1"/></sheets>'
    return build_zip(
        {
            "xl/workbook.xml": f'<workbook xmlns:r="{_NAMESPACE}">{sheet_list}</workbook>',
            f"xl/{path}": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
            "xl/sharedStrings.xml": f"<sst>{shared_strings}</sst>",
        }
        | _build_relationships("xml", path)
    )


def build_xlsb(cells, strings):
    def pack_record(kind, payload=b""):
        return _pack_varint(kind) + _pack_varint(len(payload)) + payload

    def pack_wide_string(text):
        return pack("<I", len(text)) + text.encode("utf-16-le")

    rows = b"".join(
        pack_record(0, pack("<I13x", row)) + pack_record(7, pack("<3I", column, 0, index))
        for row, column, index in cells
    )
    sheet = (
        pack_record(0x81)
        + pack_record(0x94, bytes(16))
        + pack_record(0x91)
        + rows
        + pack_record(0x92)
    )
    shared_strings = b"".join(pack_record(0x13, b"\0" + pack_wide_string(text)) for text in strings)
    book = (
        pack_record(0x9C, pack("<2I", 0, 1) + pack_wide_string("r1") + pack_wide_string("a"))
        + pack_record(0x90)
        + pack_record(0x84)
    )
    return build_zip(
        {
            "xl/workbook.bin": book,
            "xl/worksheets/sheet1.bin": sheet,
            "xl/sharedStrings.bin": pack_record(0x9F, pack("<2I", len(strings), len(strings)))
            + shared_strings,
        }
        | _build_relationships("bin", "worksheets/sheet1.bin")
    )


def build_xls(cells, strings, sheet_count=1):
    def pack_record(kind, payload=b""):
        return pack("<2H", kind, len(payload)) + payload

    sheet = pack_record(0x809, pack("<2H12x", 0x600, 0x10))
    sheet += b"".join(pack_record(0xFD, pack("<2H2xI", *cell)) for cell in cells) + pack_record(0xA)
    # After its first character, each string continues in a CONTINUE record, as UTF-16.
    shared_strings, payload = b"", pack("<2I", len(strings), len(strings))
    for text in strings:
        shared_strings += pack_record(
            0x3C if shared_strings else 0xFC, payload + pack("<Hx", len(text)) + text[0].encode()
        )
        payload = b"\1" + text[1:].encode("utf-16-le") if text[1:] else b""
    shared_strings += pack_record(0x3C, payload) if payload else b""

    def pack_header(start):
        names = (
            pack("<I2xBx", start + k * len(sheet), 3) + b"%03d" % k for k in range(sheet_count)
        )
        sheet_records = b"".join(pack_record(0x85, name) for name in names)
        return (
            pack_record(0x809, pack("<2H12x", 0x600, 5))
            + sheet_records
            + shared_strings
            + pack_record(0xA)
        )

    return _build_compound_file(pack_header(len(pack_header(0))) + sheet * sheet_count)


def build_ods(cells, strings):
    """Write `cells`, which are sorted and one per row, with repeat counts for the gaps."""
    rows, previous_row = [], -1
    for row, column, index in cells:
        if gap := row - previous_row - 1:
            rows.append(build_ods_row("<table:table-cell/>", gap))
        indent = f'<table:table-cell table:number-columns-repeated="{column}"/>' * (column > 0)
        rows.append(build_ods_row(indent + build_ods_cell(strings[index])))
        previous_row = row
    return build_ods_file("".join(rows))


def build_ods_cell(text, repeat_count=1):
    return (
        f'<table:table-cell table:number-columns-repeated="{repeat_count}" '
        f'office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    )


def build_ods_row(cells, repeat_count=1):
    return f'<table:table-row table:number-rows-repeated="{repeat_count}">{cells}</table:table-row>'


def build_ods_file(rows):
    return build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<table:table table:name="a">{rows}</table:table>',
        }
    )


def _build_relationships(suffix, sheet):
    def build_relationship(kind, target):
        element = f'<Relationship Id="r1" Type="{_NAMESPACE}/{kind}" Target="{target}"/>'
        return f"<Relationships>{element}</Relationships>"

    return {
        "_rels/.rels": build_relationship("officeDocument", f"xl/workbook.{suffix}"),
        f"xl/_rels/workbook.{suffix}.rels": build_relationship("worksheet", sheet),
    }


def _pack_varint(number):
    return (
        bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _pack_varint(number >> 7)
    )


def _build_compound_file(stream):
    """Return an OLE file: the allocation table, one directory sector, and `stream`."""
    end_of_chain, free_sector = 0xFFFFFFFE, 0xFFFFFFFF
    sector_count = max(len(stream) // 512 + 1, 8)
    fat_sector_count = (sector_count + 1) // 127 + 1

    def pack_directory_entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return pack(
            "<64sH2B3I36xIQ", name, len(name), kind, 1, free_sector, free_sector, child, start, size
        )

    chain = [
        *[0xFFFFFFFD] * fat_sector_count,
        end_of_chain,
        *range(fat_sector_count + 2, fat_sector_count + 1 + sector_count),
        end_of_chain,
    ]
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + pack(
        "<16x5H10x8I",
        0x3E,
        3,
        0xFFFE,
        9,
        6,
        fat_sector_count,
        fat_sector_count,
        0,
        4096,
        end_of_chain,
        0,
        end_of_chain,
        0,
    )
    directory = pack_directory_entry("Root Entry", 5, 1, end_of_chain, 0)
    directory += pack_directory_entry(
        "Workbook", 2, free_sector, fat_sector_count + 1, sector_count * 512
    )
    return (
        (header + pack(f"<{fat_sector_count}I", *range(fat_sector_count))).ljust(512, b"\xff")
        + pack(f"<{len(chain)}I", *chain).ljust(fat_sector_count * 512, b"\xff")
        + (directory + pack("<68x3I48x", free_sector, free_sector, free_sector) * 2)
        + stream.ljust(sector_count * 512, b"\0")
    )
