import io
import random
import subprocess
import sys
from compression import bz2, gzip, lzma, zstd

import numpy as np
import pandas as pd
import pytest

from bnapp import InputError, read_data
from bnapp.formats.files import decode_text
from bnapp.formats.tables import read_frame, read_raw_table
from bnapp.preprocessing.numbers import series_to_numbers
from tests.formats.workbook_builders import build_xls, build_xlsb, build_zip
from tests.oracles import get_shared_path

RNG = np.random.default_rng(0)
BASE_FRAME = pd.DataFrame(
    {
        "town": RNG.choice(["Köln", "St John's, Wood", "None"], 60),
        "price": RNG.gamma(2, 900, 60).round(2),
        "day": (np.datetime64("2022-01-01") + RNG.integers(0, 700, 60).astype("m8[D]")).astype(str),
        "rooms": RNG.integers(1, 4, 60),
    }
)
BASE_CSV = BASE_FRAME.to_csv(index=False)


def build_workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return content.getvalue()


def build_csv_variant(price_format="{}", date_format="%Y-%m-%d", **options):
    days = pd.to_datetime(BASE_FRAME["day"]).dt.strftime(date_format)
    frame = BASE_FRAME.assign(
        price=BASE_FRAME["price"].map(getattr(price_format, "format", price_format)), day=days
    )
    return frame.to_csv(index=False, **options).encode()


def format_german_price(price):
    return f"{price:,.2f} €".translate(str.maketrans(",.", ".,"))


FILE_VARIANTS = {
    "tabs.tsv": build_csv_variant(sep="\t"),
    "bars.txt": build_csv_variant(sep="|"),
    "decimal-comma.csv": BASE_FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "german.csv": build_csv_variant(format_german_price, "%d.%m.%Y", sep=";"),
    "american.csv": build_csv_variant("${:,.2f}", "%m/%d/%y"),
    "month-names.csv": build_csv_variant(date_format="%B %d, %Y"),
    "all-quoted.csv": build_csv_variant(quoting=1),
    "spaced.csv": build_csv_variant(quoting=1).replace(b'","', b'", "'),
    "windows.csv": BASE_CSV.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": BASE_CSV.replace("\n", "\r").encode(),
    "marked.csv": BASE_CSV.encode("utf-8-sig"),
    "wide.csv": BASE_CSV.encode("utf-16"),
    "title.csv": f"Flats, by town\n,,,\n# Exported today\n{BASE_CSV}".encode(),
    "groups.csv": f"Where,What,,\n{BASE_CSV}".encode(),
    "hint.csv": b"sep=;\n" + build_csv_variant(sep=";"),
    "blank-rows.csv": BASE_CSV.replace("\nNone", "\n\n  \n,,,\nNone").encode(),
    "trailing-separator.csv": BASE_CSV.replace("\n", ",\n").encode(),
    "units.csv": BASE_CSV.replace("rooms\n", "rooms\n,EUR,,-\n").encode(),
    "total.csv": f"{BASE_CSV}Total,99999,,120\n\nSource: an estate agent\n".encode(),
    "questions.csv": BASE_CSV.replace(
        "rooms\n", "rooms\nWhere?,How much?,When?,How many?\n"
    ).encode(),
    "notes.csv": f"{BASE_CSV}Total,9,,1\nAverage,2,,2\nNotes:\n1. Gross.\n,See above\n".encode(),
    "index.csv": BASE_FRAME.to_csv().encode(),
    "row-names.csv": BASE_FRAME.to_csv(index_label=False).encode(),
    "a.csv.gz": gzip.compress(BASE_CSV.encode()),
    "a.csv.bz2": bz2.compress(BASE_CSV.encode()),
    "a.csv.xz": lzma.compress(BASE_CSV.encode()),
    "a.csv.zst": zstd.compress(BASE_CSV.encode()),
    "a.zip": build_zip({"directory/a.csv": BASE_CSV, "__MACOSX/._a.csv": "x"}),
    "a.parquet": BASE_FRAME.assign(day=pd.to_datetime(BASE_FRAME["day"])).to_parquet(),
    "a.xlsx": build_workbook(
        notes=BASE_FRAME[:1], flats=BASE_FRAME.assign(day=pd.to_datetime(BASE_FRAME["day"]))
    ),
    "typed-as-text.xlsx": build_workbook(
        flats=BASE_FRAME.assign(price=BASE_FRAME["price"].map(format_german_price))
    ),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_file_variant_matches_reference_frame(name):
    data, expected = read_data(FILE_VARIANTS[name], name), read_data(BASE_FRAME)
    assert data.labels == expected.labels and "None" in data.states("town")
    assert np.array_equal(data.codes, expected.codes)
    assert np.array_equal(data.measurements["price"], BASE_FRAME["price"])
    assert np.array_equal(data.measurements["day"], BASE_FRAME["day"].to_numpy("datetime64[s]"))
    assert np.array_equal(
        read_data(FILE_VARIANTS[name], name, like=expected.recipe).codes, expected.codes
    )


def test_read_data_accepts_raw_table():
    table = read_raw_table(FILE_VARIANTS["title.csv"], "t.csv")
    data, expected = read_data(table), read_data(FILE_VARIANTS["title.csv"], "t.csv")
    assert len(table) == len(BASE_FRAME) and data.recipe.notes == table.notes != ()
    assert data.fingerprint == expected.fingerprint and data.recipe == expected.recipe


def test_reader_preserves_text_and_nulls_only_empty_cells():
    table = read_frame(b"a,b,a,\nNone,NA,007,x\n,null\n", "t.csv")
    assert table.fillna("<empty>").to_dict("list") == {
        "a": ["None", "<empty>"],
        "b": ["NA", "null"],
        "a (2)": ["007", "<empty>"],
        "Column 4": ["x", "<empty>"],
    }


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Пермь", "cp1251"),
        ("東京都 大阪府 北海道", "shift_jis"),
        ("はい", "shift_jis"),
        ("北京市 上海市 广东省", "gbk"),
        ("서울", "cp949"),
        ("Αθήνα", "cp1253"),
        ("město", "cp1250"),
        ("kadın", "cp1254"),
    ],
)
def test_non_western_text_requires_explicit_encoding(text, encoding):
    content = ("town,b\n" + f"{text},1.5\n" * 3 + "London,2.5\n" * 200).encode(encoding)
    with pytest.raises(InputError, match="choose its encoding"):
        read_data(content, "t.csv")
    assert text in read_data(content, "t.csv", encoding=encoding).states("town")


@pytest.mark.parametrize(("text", "encoding"), [("klíč", "cp1250"), ("dağ", "cp1254")])
def test_assumed_encoding_is_reported_and_overridable(text, encoding, tmp_path):
    (path := tmp_path / "t.csv").write_bytes(f"{text},b\nx,y\nz,w\n".encode(encoding))
    (note,) = read_data(path).recipe.notes
    assert "Western European, as in “" in note and "choose its encoding" in note
    with pytest.raises(InputError, match="UTF-8"):
        read_data(path, stream=True)
    data = read_data(path, encoding=encoding)
    assert data.variables[0] == text and not data.recipe.notes


def test_only_assumed_encoding_adds_note():
    for name in ("tabs.tsv", "marked.csv", "wide.csv"):
        assert not read_data(FILE_VARIANTS[name], name).recipe.notes
    assert "“Köln”" in read_data(FILE_VARIANTS["windows.csv"], "t.csv").recipe.notes[0]
    with pytest.raises(InputError, match="choose its encoding"):
        read_data("a\nchuť\n".encode("cp1250"), "t.csv")


def test_western_text_decodes_as_cp1252():
    text = (
        "Größe,informação,¿Dónde?,«\xa0Été\xa0»,Jyväskylä,così,où,m³/h,€€€€,Ålesund,cœur,l’été,Nº"
    )
    assert decode_text(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("heading_rows", "expected_names"),
    [
        (
            "Id,Q1,Q2,Q3\nNumber,Easy?,Cheap?,Often?\n{id},{QID1},{QID2},{QID3}\n",
            ["Id", "Q1", "Q2", "Q3"],
        ),
        ("Id,It is,,Use\n,easy,cheap,Response\n", ["Id", "It is: easy", "It is: cheap", "Use"]),
        ("Id,It is,,\n,easy,cheap,Response\n", ["Id", "It is: easy", "It is: cheap", "Column 4"]),
        ("A trial\nId,Dose,Sex,Response\n", ["Id", "Dose", "Sex", "Response"]),
    ],
)
def test_survey_heading_rows_are_skipped(heading_rows, expected_names):
    responses = "".join(f"{row},{'ab'[row % 2]},x,y\n" for row in range(30))
    table = read_frame((heading_rows + responses).encode(), "t.csv")
    assert list(table) == expected_names and table["Id"].tolist() == list(map(str, range(30)))


def test_first_row_with_rare_labels_is_data():
    responses = "".join(f"p{row},{'ab'[row % 2]},x,y\n" for row in range(30))
    assert len(read_frame(f"who,a,b,c\nAnn,rare,odd,y\n{responses}".encode(), "t.csv")) == 31
    explicit_header_frame = read_frame(
        f"who,a,b,c\nAnn,rare,odd,new\n{responses}".encode(), "t.csv", header=1
    )
    assert len(explicit_header_frame) == 31


def test_subtotals_are_dropped_with_grand_total():
    rows = "HR,1\nHR,2\nHR Total,3\nOil Total,4\nIT,5\nIT Total,5\nGrand Total,12\n"
    table = read_frame(f"unit,pay\n{rows}".encode(), "t.csv")
    assert table["unit"].tolist() == ["HR", "HR", "Oil Total", "IT"]
    assert "2 rows of subtotals" in table.attrs["notes"][-1]


def test_explicit_layout_overrides_detection():
    content = "x y\nда нет\n".encode("cp1251")
    table = read_frame(content, "t.csv", header=0, separator=" ", encoding="cp1251")
    assert table.to_dict("list") == {"Column 1": ["x", "да"], "Column 2": ["y", "нет"]}
    assert len(read_frame(FILE_VARIANTS["a.xlsx"], "a.xlsx", sheet="notes")) == 1


def test_numeric_first_row_is_data_unless_increasing():
    assert len(read_frame(b"1,0\n0,1\n", "t.csv")) == 2
    assert list(read_frame(b"2020,2021\n0,1\n", "t.csv")) == ["2020", "2021"]


# A string that declares formatting runs but has none, which makes calamine panic.
SHORT_RECORD = build_xls([(0, 0, 0)], ["one", "two"]).replace(b"\x03\0\0t", b"\x03\0\x08t")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "t.csv", "is empty"),
        (b"a,b\n", "t.csv", "no rows"),
        (b"a,b\n1,2\n1,2\n3,4,5\n", "t.csv", "Line 4 has 3 cells"),
        (b'a,b\n1,2\n3,"open\n5,6\n', "t.csv", "Line 3 has a quote"),
        (b'{"a": 1}', "t.csv", "not a table"),
        (b"a,b", "t.csv.gz", "cannot be unpacked"),
        (b"a,b", "t.csv.zst", "cannot be unpacked"),
        (b"PAR1....", "t.parquet", "damaged"),
        (build_zip({"a": "b"}), "t.xlsx", "cannot be opened as a workbook"),
        (SHORT_RECORD, "t.xls", "cannot be opened as a workbook"),
        (build_zip({"a.csv": "a", "b.csv": "b"}), "t.zip", "a.csv and b.csv"),
    ],
    ids=range(11),
)
def test_malformed_file_error_names_cause(content, name, message):
    with pytest.raises(InputError, match=message):
        read_data(content, name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_non_ascii_text_round_trips(encoding):
    for text in ["ü\n", "'é\n", "€\n", "=é\n", "a,b\n½,± 5\n", "£5,très\n€4,naïve\n"]:
        assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", None, "PrivacySuppressed", "2e3"], [1, np.nan, np.nan, np.nan, 2000]),
        (["$1,234.5", "(3)", "−2", "4-", "１２"], [1234.5, -3, -2, -4, 12]),
        (["1.234,5", "3,2 %", "1\xa0000", "1.000"], [1234.5, 3.2, 1000, 1000]),
        (["1,234", "950"], [1234, 950]),
        (["45k", "52000", "1.5k"], [45_000, 52_000, 1500]),
        (["R$ 12,50", "R$ 3"], [12.5, 3]),
    ],
)
def test_series_to_numbers_parses_formatted_numbers(cells, expected):
    np.testing.assert_array_equal(series_to_numbers(pd.Series(cells)), expected)


def test_series_to_numbers_rejects_mixed_units_and_ambiguous_mark():
    with pytest.raises(InputError, match="Row 3, column 'w': '300 g'"):
        series_to_numbers(pd.Series(["5 kg", "6 kg", "300 g"], name="w"))
    with pytest.raises(InputError, match="decimals or for thousands"):
        series_to_numbers(read_frame(b"a;b\n1.234;x\n950;y\n", "t.csv")["a"])
    assert series_to_numbers(read_frame(b"a;b\n1.234;0,5\n", "t.csv")["a"]) == [1234]


def test_filtered_scorecard_columns_match_pandas():
    path = get_shared_path("colleges/Most-Recent-2026-3rows.csv")
    table = read_frame(path, column_filter=lambda name: name.startswith("PCIP"))
    expected = pd.read_csv(path).filter(regex="^PCIP")
    np.testing.assert_allclose([series_to_numbers(table[name]) for name in table], expected.T)


def test_corrupted_files_yield_data_or_input_error():
    rng, success_count = random.Random(0), 0
    cells = [(row, column, row % 2) for row in range(40) for column in range(3)]
    files = FILE_VARIANTS | {
        "a.xls": build_xls(cells, ["one", "two"]),
        "a.xlsb": build_xlsb(cells, ["one", "two"]),
    }
    for _ in range(250):
        name = rng.choice(list(files))
        content = bytearray(files[name])
        for _ in range(rng.randint(1, 6)):
            offset = rng.randrange(len(content))
            content[offset : offset + rng.randint(0, 9)] = rng.choices(b'",;\n\r\0-9e. \xff', k=2)
        try:
            success_count += len(read_data(bytes(content), name)) > 0
        except InputError as error:
            assert str(error)
    assert success_count > 50


def test_single_letter_typo_is_not_parsed_as_unit():
    with pytest.raises(InputError, match="'1O' is not a number"):
        series_to_numbers(read_frame(b"g,s\na,2\nb,1O\na,4\n", "a.csv")["s"])


def test_plain_csv_does_not_import_pandas(tmp_path):
    (path := tmp_path / "t.csv").write_text(BASE_CSV + ",NA,,\n" + "x,,2022-03-01, 2\n", "utf-8")
    code = "import bnapp, sys; bnapp.read_data(sys.argv[1]); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path]).strip() == b"False"
