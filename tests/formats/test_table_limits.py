"""Small files that would be huge in memory are rejected before they are loaded."""

import io
import tracemalloc
import zipfile
from compression import bz2, gzip, lzma, zstd
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bnapp import InputError, TooLargeError, read_colleges, read_data, read_factor
from bnapp.formats import files
from bnapp.formats.files import read_file
from bnapp.formats.tables import layout, parquet, read_frame
from tests.formats.workbook_builders import (
    build_ods,
    build_ods_cell,
    build_ods_file,
    build_ods_row,
    build_xls,
    build_xlsb,
    build_xlsx,
    build_zip,
)


def build_parquet(cells, **options):
    content = io.BytesIO()
    pq.write_table(pa.table({"a": cells}), content, **{"store_schema": False} | options)
    return content.getvalue()


@pytest.mark.parametrize(
    ("compress", "name"),
    [
        (gzip.compress, "t.gz"),
        (bz2.compress, "t.bz2"),
        (lzma.compress, "t.xz"),
        (zstd.compress, "t.zst"),
        (lambda content: build_zip({"t": content}), "t.zip"),
    ],
)
def test_size_limit_applies_to_decompressed_bytes(compress, name):
    with pytest.raises(TooLargeError, match="unpacked"):
        read_file(compress(bytes(3000)), name, max_byte_count=2000)


@pytest.mark.parametrize(
    ("codec", "name"), [(gzip, "t.gz"), (bz2, "t.bz2"), (lzma, "t.xz"), (zstd, "t.zst")]
)
def test_high_ratio_stream_is_measured_before_buffering(codec, name, monkeypatch):
    monkeypatch.setattr(files, "_MIN_BUFFER_BYTES", 1000)
    chunk = bytes(1_000_000)
    compressed_chunk = codec.compress(chunk)
    assert read_file(compressed_chunk * 3, name)[0] == chunk * 3
    tracemalloc.start()
    with pytest.raises(TooLargeError, match="unpacked"):
        read_file(compressed_chunk * 50, name, max_byte_count=40_000_000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 25_000_000


def test_size_limit_applies_to_decompressed_r_file():
    with pytest.raises(TooLargeError, match="50 MB, unpacked"):
        read_colleges(gzip.compress(bytes(1_000_000)) * 51, "college_data.RData")


def test_zip_with_unbounded_compression_method_is_rejected():
    with pytest.raises(InputError, match="unusual method"):
        read_file(build_zip({"t.csv": "a"}, zipfile.ZIP_BZIP2), "t.zip")


@pytest.mark.parametrize("build_workbook", [build_xls, build_xlsx, build_xlsb, build_ods])
def test_workbook_cell_limit_includes_empty_cells(build_workbook):
    small_workbook = build_workbook([(0, 0, 0), (1, 0, 1), (5000, 0, 1)], ["name", "word"])
    assert read_frame(small_workbook, "t").to_dict("list") == {"name": ["word", "word"]}
    for cells in ([(0, 0, 0), (65_000, 500, 0)], [(65_000, 16_000, 0)]):
        with pytest.raises(TooLargeError, match="empty ones included"):
            read_frame(build_workbook(cells, ["a"]), "t", header=1)


def test_workbook_cell_limit_covers_all_sheets_and_paths():
    corners = [(900_000, 50, 0), (0, 0, 0)]
    for content in (
        build_xlsx(corners, ["a"]),
        build_xlsx(corners, ["a"], path="elsewhere.dat", prefix="x:"),
        build_xls([(0, 0, 0), (65_535, 255, 0)], ["a"], sheet_count=2),
    ):
        with pytest.raises(TooLargeError, match="empty ones included"):
            read_frame(content, "t")


@pytest.mark.parametrize("build_workbook", [build_xls, build_xlsx, build_xlsb])
def test_workbook_size_includes_each_shared_string_reference(build_workbook):
    strings = ["short", "x" * 32_000, "last"]
    cells = [(row, 0, 0 if row % 2 else 2) for row in range(35_000)]
    assert len(read_frame(build_workbook([*cells, (35_000, 0, 1)], strings), "t")) == 35_000
    with pytest.raises(TooLargeError, match="unpacked"):
        read_frame(build_workbook([(row, 0, 1) for row in range(35_000)], strings), "t")


def test_ods_size_includes_repeated_rows_and_cells():
    empty_cells = '<table:table-cell table:number-columns-repeated="16000"/>'
    padded_rows = build_ods_row(build_ods_cell("a") + empty_cells, 3) + build_ods_row(
        empty_cells, 1_000_000
    )
    for trailer in ("", '<calcext:condition calcext:value="1"/>'):
        assert len(read_frame(build_ods_file(padded_rows + trailer), "t.ods")) == 2
    for text in ("x" * 2000, 'x<text:s text:c="2000"/>'):
        with pytest.raises(TooLargeError, match="unpacked"):
            read_frame(build_ods_file(build_ods_row(build_ods_cell(text), 1_000_000)), "t.ods")


def test_cell_limit_includes_padding_of_unselected_columns():
    content = b"a" + b",b" * 9999 + b"\n" + b"x,y\n" * 20_000
    with pytest.raises(TooLargeError, match="cells"):
        read_frame(content, "t.csv", lambda name: name == "a", header=1)


def test_row_over_length_limit_is_rejected():
    with pytest.raises(InputError, match="limit of 4 MB"):
        read_frame(b"a,b\n" * 200 + b"," * 9_000_000, "t.csv")


def test_parquet_size_includes_each_dictionary_reference():
    repeated_strings = pa.DictionaryArray.from_arrays(np.zeros(11_000, "i4"), ["x" * 100_000])
    for cells in (
        repeated_strings,
        pa.ListArray.from_arrays([0, len(repeated_strings)], repeated_strings),
    ):
        with pytest.raises(TooLargeError, match="unpacked"):
            read_frame(build_parquet(cells), "t.parquet")


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (pa.string(), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (pa.json_(), {"store_schema": True}),
        (pa.binary(10_000), {}),
        (pa.list_(pa.string()), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
    ],
    ids=["delta", "json", "fixed", "list"],
)
def test_parquet_size_is_bounded_without_dictionary_encoding(dtype, options, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_UNPACKED_BYTES", 10**6)
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 10**5)
    monkeypatch.setattr(
        parquet, "check_unpacked_size", partial(files.check_unpacked_size, max_byte_count=10**6)
    )
    monkeypatch.setattr(pq.ParquetFile, "read", None)  # The check must precede a full read.
    repeated_strings = ["x" * 10_000] * 200
    content = build_parquet(
        pa.array([repeated_strings] if pa.types.is_list(dtype) else repeated_strings, dtype),
        **options,
    )
    with pytest.raises(TooLargeError, match="unpacked"):
        read_frame(content, "t.parquet")


def test_parquet_below_limit_supports_all_column_types():
    delta_content = build_parquet(
        ["x", "y"], use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    )
    assert read_frame(delta_content, "t.parquet")["a"].tolist() == ["x", "y"]
    for cells in (pa.array(["x", "y"], pa.string_view()), pa.array([["x"], ["y"]])):
        content = build_parquet(cells, store_schema=True, row_group_size=1)
        assert len(read_data(content, "t.parquet").states("a")) == 2
    frame = pd.DataFrame(
        {
            "declared": pd.Categorical(["b", "a"], ["b", "a"]),
            "list": [["x"], ["y", "z"]],
            "record": [{"k": "x"}, {"k": "y"}],
            "bytes": [b"x", b"y"],
            "nothing": None,
        }
    )
    data = read_data(frame.to_parquet(), "t.parquet")
    assert data.variables == tuple(frame)[:4] and data.states("declared") == ("b", "a")
    with pytest.raises(InputError, match="no rows"):
        read_data(frame[:0].to_parquet(), "t.parquet")


def test_row_column_state_and_factor_limits_are_enforced(monkeypatch):
    with pytest.raises(TooLargeError, match="20,001 columns"):
        read_data(b"a," * 20_000 + b"a\n", "t.csv")
    with pytest.raises(TooLargeError, match="10,001 states"):
        read_data(pd.DataFrame({"a": range(10_001)}), columns={"a": "categories"})
    with pytest.raises(TooLargeError, match="cells"):
        read_factor(b"a,b,c,Value\n" + b"".join(b"%d,%d,%d,1\n" % (n, n, n) for n in range(400)))
    monkeypatch.setattr(layout, "MAX_ROWS", 10)
    for content in (b"a\n" * 11, build_parquet(range(11))):
        with pytest.raises(TooLargeError, match="11 rows"):
            read_data(content, "t")


def test_workbook_cell_limit_ignores_unselected_sheets():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["a"], ["x"], ["y"]):
        book.active.append(row)
    book.create_sheet("Notes")["AD1048576"] = "stray"
    book.save(file)
    assert read_data(file.getvalue(), "t.xlsx", sheet="Sheet").labels == {"a": ("x", "y")}
    for sheet in (None, "Notes"):
        with pytest.raises(TooLargeError, match="name the sheet"):
            read_data(file.getvalue(), "t.xlsx", sheet=sheet)
