"""The three Scorecard tables, normalized to the official file's column names."""

import re
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from bnapp.college.subjects import SUBJECT_COLUMNS
from bnapp.formats.files import read_file
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.model.immutable import FrameField
from bnapp.model.paths import DATA_DIRECTORY

MAX_RDATA_BYTES = 50_000_000
MIN_COVERAGE = 0.5
"""A value counts as reported if it covers at least this proportion of the students concerned."""

FIELD_VINTAGE = "College Scorecard by field of study, June 2026, compiled by Truewise (CC BY 4.0)"
THOMPSON_VINTAGE = "College Scorecard 2015, as selected by M. L. Thompson (2018)"

# Each group's column suffixes: the current ones, then those of the files before 2010.
ETHNICITIES = {
    "White": (["WHITE"], ["WHITENH"]),
    "Black": (["BLACK"], ["BLACKNH"]),
    "Asian": (["ASIAN"], ["API"]),
    "Hispanic": (["HISP"], ["HISPOLD"]),
    "International": (["NRA"], ["NRA"]),
    "Other": (["AIAN", "NHPI", "2MOR", "UNKN"], ["AIANOLD", "UNKN"]),
}
_SUFFIXES = sorted({suffix for new, old in ETHNICITIES.values() for suffix in new + old})

_TEXT_COLUMNS = ("INSTNM", "CITY", "STABBR")
_PROPORTION_COLUMNS = (
    *SUBJECT_COLUMNS,
    *(f"{prefix}_{suffix}" for prefix in ("UGDS", "C150_4") for suffix in _SUFFIXES),
    *("UGDS_WOMEN", "FEMALE", "DEP_INC_PCT_LO", "DEP_INC_PCT_H2"),
    *("C150_4", "C150_4_POOLED_SUPP", "CDR3", "ADM_RATE"),
)
_NON_NEGATIVE_COLUMNS = (
    *("UNITID", "PREDDEG", "CONTROL", "UGDS", "UG"),
    *("SAT_AVG", "SATVR25", "SATVR75", "SATMT25", "SATMT75"),
    *("MN_EARN_WNE_P6", "SD_EARN_WNE_P6", "MD_EARN_WNE_P10", "GRAD_DEBT_MDN"),
)
_NUMERIC_COLUMNS = (*_NON_NEGATIVE_COLUMNS, "NPT4_PUB", "NPT4_PRIV", *_PROPORTION_COLUMNS)
_COLUMNS = (*_TEXT_COLUMNS, *_NUMERIC_COLUMNS)

_THOMPSON_NAMES = {f"{name}_2005": name for name in ("FEMALE", "MN_EARN_WNE_P6", "SD_EARN_WNE_P6")}
_THOMPSON_FIRST_SUBJECT = "AGRICULTUREAGRICULTURE"
_COMPRESSION_SUFFIXES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}


class SharedFrameField(FrameField):
    """Each read returns a deep copy, because a write to `Series.array` bypasses copy-on-write."""

    def __get__(self, instance: object, owner: type) -> pd.DataFrame:
        return super().__get__(instance, owner).copy()


@dataclass(frozen=True, eq=False)
class Scorecard:
    kind: Literal["bundled", "official", "thompson"]
    vintage: str
    institutions: SharedFrameField = SharedFrameField()
    """A row per college, with every column; NaN if not reported. `students` is the weight."""

    @property
    def programmes(self) -> pd.DataFrame | None:
        """A row per college and major. None for Thompson's table, whose study had no majors."""
        return None if self.kind == "thompson" else _read_programmes().copy(deep=False)

    def join_programmes(self) -> pd.DataFrame | None:
        """Return this table's `programmes`, with `college`, the row index in `institutions`."""
        if (programmes := self.programmes) is None:
            return None
        indices = pd.Index(self.institutions.UNITID).get_indexer(pd.Index(programmes.UNITID))
        return programmes.assign(college=indices)[indices >= 0]


@cache
def read_bundled_scorecard() -> Scorecard:
    programmes = _read_programmes()
    rows = programmes.drop_duplicates("UNITID")[["UNITID", "INSTNM", "STABBR", "CONTROL"]]
    graduate_counts = np.add.reduceat(programmes.graduates.to_numpy(), rows.index.to_numpy())
    rows = _add_missing_columns(rows.assign(students=graduate_counts))
    return Scorecard("bundled", FIELD_VINTAGE, rows)


def is_used_column(name: str) -> bool:
    return _normalise_column_name(name) in _COLUMNS


def parse_frame(frame: pd.DataFrame, file_name: str = "") -> Scorecard:
    """Parse Thompson's table or an official one, distinguished by their columns."""
    frame = frame.rename(columns=_normalise_column_name)
    if {"ID", _THOMPSON_FIRST_SUBJECT} <= set(frame.columns):
        return _parse_thompson_frame(frame)
    required_columns = ("UNITID", "INSTNM", "PREDDEG", "CONTROL")
    if missing_columns := [name for name in required_columns if name not in frame]:
        raise InputError(
            "The table is not a College Scorecard institution file: it has no "
            f"{format_list(missing_columns, 'or')} column. Use Most-Recent-Cohorts-Institution or "
            "a MERGED file from collegescorecard.ed.gov/data."
        )
    rows = _parse_columns(frame)
    rows["students"] = rows.UGDS.fillna(rows.UG)
    if rows.C150_4_POOLED_SUPP.notna().any():
        # The pooled rate is suppressed for a cohort under 30, whose other rates are as unreliable.
        rows.loc[rows.C150_4_POOLED_SUPP.isna(), rows.columns.str.startswith("C150_4")] = np.nan
    rows = rows[(rows.PREDDEG == 3) & rows.CONTROL.isin([1, 2])]
    return Scorecard("official", _parse_vintage(file_name), _select_enrolled_colleges(rows))


def parse_rdata(content: bytes) -> Scorecard:
    import rdata

    # rdata would decompress the file, and expand ranges such as 1:1e9, with no size limit.
    for signature, suffix in _COMPRESSION_SUFFIXES.items():
        if content.startswith(signature):
            content, _ = read_file(content, f"The R file{suffix}", MAX_RDATA_BYTES)
    try:
        if not content.startswith(b"RD"):
            raise ValueError(f"`content` starts with {content[:2]!r}, not the signature b'RD'.")
        with warnings.catch_warnings(action="ignore"):
            objects = rdata.conversion.convert(
                rdata.parser.parse_data(content, expand_altrep=False)
            )
        (frame,) = [value for value in objects.values() if isinstance(value, pd.DataFrame)]
    except Exception as error:  # rdata raises arbitrary exception types for a corrupt file.
        message = "This R file cannot be read as one table. Use college_data.RData as published."
        raise InputError(message) from error
    return parse_frame(frame)


@cache
def _read_programmes() -> pd.DataFrame:
    return pd.read_parquet(DATA_DIRECTORY / "colleges.parquet")


def _normalise_column_name(name: object) -> str:
    return re.sub(r"[\s.-]+", "_", str(name).strip().upper())


def _parse_thompson_frame(frame: pd.DataFrame) -> Scorecard:
    start_index = list(frame.columns).index(_THOMPSON_FIRST_SUBJECT)
    subjects = dict(zip(frame.columns[start_index:], SUBJECT_COLUMNS, strict=False))
    frame = frame.rename(columns=subjects | _THOMPSON_NAMES)
    id_parts = frame.ID.astype(str).str.partition("_")
    rows = _parse_columns(frame.assign(UNITID=id_parts[0], INSTNM=id_parts[2]))
    # The table stores a suppressed income proportion as 0.
    income_columns = ["DEP_INC_PCT_LO", "DEP_INC_PCT_H2"]
    rows[income_columns] = rows[income_columns].where(rows[income_columns] > 0)
    bundled_rows = read_bundled_scorecard().institutions.set_index("UNITID")
    joined_columns = {
        column: rows.UNITID.map(bundled_rows[column]) for column in ("STABBR", "CONTROL")
    }
    rows = rows.assign(students=rows.UGDS, **joined_columns)
    return Scorecard("thompson", THOMPSON_VINTAGE, _select_enrolled_colleges(rows))


def _parse_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert the used columns to their types, and check the range of each number."""
    from bnapp.preprocessing.numbers import series_to_numbers

    frame = frame.loc[:, ~frame.columns.duplicated()].reset_index(drop=True)
    texts = {name: frame[name].astype("str").str.strip() for name in _TEXT_COLUMNS if name in frame}
    numbers = {name: series_to_numbers(frame[name]) for name in _NUMERIC_COLUMNS if name in frame}
    rows = _add_missing_columns(pd.DataFrame(texts | numbers))
    for names, maximum in ((_PROPORTION_COLUMNS, 1.001), (_NON_NEGATIVE_COLUMNS, 1e9)):
        values = rows[list(names)].to_numpy(float)
        for row, column in np.argwhere((values < 0) | (values > maximum)):
            raise InputError(
                f"{names[column]} is {values[row, column]:g} for {rows.INSTNM[row]}, but must lie "
                f"between 0 and {maximum:,.0f}. Use the file as it was published."
            )
    return rows


def _add_missing_columns(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.reindex(columns=[*_COLUMNS, "students"]).reset_index(drop=True)
    return rows.astype(dict.fromkeys(_TEXT_COLUMNS, "str")).copy()


def _select_enrolled_colleges(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the distinct rows that have students, and check that UNITID identifies them."""
    rows = rows[rows.students > 0].drop_duplicates().reset_index(drop=True)
    if rows.empty:
        raise InputError(
            "The file holds no public or non-profit bachelor's college with its enrolment "
            "(PREDDEG 3, CONTROL 1 or 2, UGDS above 0). Use the complete institution file."
        )
    if names := rows.INSTNM[rows.UNITID.duplicated() | rows.UNITID.isna()].tolist():
        raise InputError(
            f"{names[0]} has no UNITID of its own. Use a file with one row per college."
        )
    return rows


def _parse_vintage(file_name: str) -> str:
    period = "most recent cohorts" if "recent" in file_name.lower() else "year not stated"
    if year := re.search(r"(\d{4})_(\d{2})_PP", file_name, re.IGNORECASE):
        period = f"{year[1]}-{year[2]}"
    elif date := re.search(r"_(\d{2})(\d{2})(20\d{2})", file_name):
        period = f"most recent cohorts, released {date[3]}-{date[1]}-{date[2]}"
    return f"College Scorecard institution file, {period}"
