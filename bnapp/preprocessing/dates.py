"""Date parsing, and the assignment of timestamps to periods."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.formats.tables import arrays
from bnapp.formats.tables.arrays import ArrowArray, arrow_to_numpy, cast_to_text, match_regex
from bnapp.model.arrays import Bools, Ints
from bnapp.preprocessing import messages
from bnapp.preprocessing.labels import MONTHS, WEEKDAYS

CYCLIC_PERIODS = {
    "time of day": ("night", "morning", "afternoon", "evening"),
    "weekday": WEEKDAYS,
    "month of year": MONTHS,
}
NUMERIC_DATE_RANGES = ((20_000, 70_000), (1800_01_01, 2200_01_01))
"""Spreadsheet serial days from 1954 to 2091, and YYYYMMDD integers."""

_DTYPE = "datetime64[s]"
_MAX_PERIOD_COUNT = 12
_ISO = r"^\d{4}([-/.]\d\d?[-/.]\d\d?([ T].*)?|-(0[1-9]|1[0-2]))$"
_YEAR_LAST = r"^\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})([ ,].*)?$"
_MONTH = "|".join([*MONTHS, "Sept", *(month[:3] for month in MONTHS)])
_NAMED_MONTH = rf"(?i)^(\w+,? )?(\d\d?\w*[-/ .]+)?({_MONTH})[-/ .]+\d"
_MONTH_YEAR = r"^(0?[1-9]|1[0-2])/(19|20)\d\d$"
_TIME = r"(?i)^([01]?\d|2[0-3]):\d\d(:\d\d)?( ?[ap]m)?$"
_ANY_DATE = "|".join(f"(?:{p})" for p in (_ISO, _YEAR_LAST, _NAMED_MONTH, _MONTH_YEAR, _TIME))
_TIME_FORMATS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
_TIME_SUFFIXES = ("", *(f" {time}" for time in _TIME_FORMATS))


class ParsedDates(NamedTuple):
    values: np.ndarray
    """NaT where a cell holds no date."""
    day_first: bool | None = None
    ambiguity: str = ""
    """If the order of day and month is undetermined, a message that shows an affected cell."""


def match_dates(text: ArrowArray) -> Bools:
    """Return a mask of the cells that have the syntax of a date or a time."""
    # Compiling the full pattern takes longer than parsing a numeric column.
    if not match_regex(text, r"\d[-/:]\d|\d\.\d+[-/.]|[A-Za-z]{3}.*\d").any():
        return np.zeros(len(text), bool)
    # Year ranges such as 2010-11 and 2011-12 would match as months.
    texts = arrays.apply_mask(text, match_regex(text, r"^\d{4}-\d\d$")).unique().to_pylist()
    are_ranges = len(texts) > 1 and all(
        (int(year_range[:4]) + 1) % 100 == int(year_range[5:]) for year_range in texts
    )
    return np.zeros(len(text), bool) if are_ranges else match_regex(text, _ANY_DATE)


def parse_dates(cells: ArrowArray, day_first: bool | None = None) -> ParsedDates:
    """Parse `cells`. Timestamps keep their local time, and text with an offset converts to UTC."""
    if pa.types.is_timestamp(cells.type):
        return ParsedDates(arrow_to_numpy(pc.local_timestamp(cells)).astype(_DTYPE))
    if arrays.is_numeric_type(cells.type):
        return ParsedDates(_parse_numeric(cells))
    text = pc.utf8_trim_whitespace(cast_to_text(cells))
    with suppress(pa.ArrowInvalid):
        return ParsedDates(arrow_to_numpy(text.cast(pa.timestamp("s"))).astype(_DTYPE))
    values, ambiguity = np.full(len(text), "NaT", _DTYPE), ""
    if (mask := match_regex(text, _ISO)).any():
        iso_text = pc.replace_substring_regex(text.filter(mask), r"^(\d+)[/.](\d+)[/.]", r"\1-\2-")
        values[mask] = _parse_format(iso_text, "ISO8601")
    if (mask := match_regex(text, _YEAR_LAST)).any():
        values[mask], day_first, ambiguity = _parse_year_last_dates(text.filter(mask), day_first)
    if (mask := match_regex(text, _NAMED_MONTH)).any():
        values[mask] = _parse_named_month(text.filter(mask))
    if (mask := match_regex(text, _MONTH_YEAR)).any():
        values[mask] = _parse_format(text.filter(mask), "%m/%Y")
    if (mask := match_regex(text, _TIME)).any():
        values[mask] = _parse_formats(text.filter(mask), _TIME_FORMATS)
    if (mask := match_regex(text, r"^(\d{5}(\.\d+)?|\d{8})$")).any():
        values[mask] = _parse_numeric(text.filter(mask))
    return ParsedDates(values, day_first, ambiguity)


def select_period(timestamps: np.ndarray) -> str:
    """Return the finest period that gives at most `_MAX_PERIOD_COUNT` states."""
    days = np.unique(timestamps.astype("datetime64[D]"))
    if len(days) == 1:
        return "time of day"
    is_monthly = (days == days.astype("datetime64[M]")).all()
    for period in ("day", "month", "quarter", "year")[int(is_monthly) :]:
        if (period_count := len(np.unique(compute_ordinals(days, period)))) <= _MAX_PERIOD_COUNT:
            return "week" if period == "month" and period_count == 1 else period
    return "decade"


def compute_ordinals(timestamps: np.ndarray, period: str) -> Ints:
    """Return the ordinal of the period of each timestamp. No timestamp may be NaT."""
    if period == "time of day":
        return timestamps.astype("datetime64[h]").astype(np.int64) % 24 // 6
    if period in ("day", "week", "weekday"):
        days = timestamps.astype("datetime64[D]").astype(np.int64)
        weekday = (days + 3) % 7
        return days if period == "day" else weekday if period == "weekday" else days - weekday
    months = timestamps.astype("datetime64[M]").astype(np.int64) + 1970 * 12
    if period == "month of year":
        return months % 12
    return months // {"month": 1, "quarter": 3, "year": 12, "decade": 120}[period]


def format_period(ordinal: int, period: str) -> str:
    if period in CYCLIC_PERIODS:
        return CYCLIC_PERIODS[period][ordinal]
    if period in ("day", "week"):
        return f"{'week of ' if period == 'week' else ''}{np.datetime64(ordinal, 'D')}"
    if period == "month":
        return f"{MONTHS[ordinal % 12][:3]} {ordinal // 12}"
    if period == "quarter":
        return f"{ordinal // 4} Q{ordinal % 4 + 1}"
    return str(ordinal) if period == "year" else f"{ordinal}0s"


def parse_period(label: str, period: str) -> float:
    """Invert `format_period` for a calendar period. Return NaN for any other label."""
    with suppress(ValueError):
        if period in ("day", "week"):
            return float(np.datetime64(label.removeprefix("week of "), "D").astype(np.int64))
        if period == "month":
            return int(label[4:]) * 12 + [month[:3] for month in MONTHS].index(label[:3])
        if period == "quarter":
            return int(label[:-3]) * 4 + int(label[-1:]) - 1
        if period in ("year", "decade"):
            return int(label.removesuffix("0s"))
    return np.nan


def _parse_year_last_dates(text: ArrowArray, day_first: bool | None) -> ParsedDates:
    slash_text = pc.replace_substring_regex(text, r"^(\d+)[-.](\d+)[-.]", r"\1/\2/")
    slash_text = pc.replace_substring(slash_text, ",", "")
    suffixes = [year + time for time in _TIME_SUFFIXES for year in ("%Y", "%y")]
    formats = {True: [f"%d/%m/{s}" for s in suffixes], False: [f"%m/%d/{s}" for s in suffixes]}
    if day_first is not None:
        return ParsedDates(_parse_formats(slash_text, formats[bool(day_first)]), day_first)
    dmy_dates, mdy_dates = (_parse_formats(slash_text, formats[is_dmy]) for is_dmy in (True, False))
    count_difference = int(np.isnat(mdy_dates).sum()) - int(np.isnat(dmy_dates).sum())
    # Locales that separate dates with periods put the day first.
    if count_difference or match_regex(text, r"^\d+\.").all():
        return ParsedDates(dmy_dates if count_difference >= 0 else mdy_dates, count_difference >= 0)
    if (rows := np.flatnonzero((dmy_dates != mdy_dates) & ~np.isnat(dmy_dates))).size:
        ambiguity = messages.AMBIGUOUS_DATE.format(cell=text[rows[0]].as_py())
        return ParsedDates(dmy_dates, None, ambiguity)
    return ParsedDates(dmy_dates)


def _parse_named_month(text: ArrowArray) -> np.ndarray:
    """Parse dates such as 3rd March 2024, Mar 3, 2024 and 03-Mar-24."""
    text = pc.replace_substring_regex(text, r"(?i)^(mon|tue|wed|thu|fri|sat|sun)\pL*,? ", "")
    text = pc.replace_substring_regex(text, r"(\d)(st|nd|rd|th)", r"\1")
    text = pc.replace_substring_regex(text, r"(\pL{3})\pL+", r"\1")
    text = pc.replace_substring_regex(text, r"[-/ .,]+", " ")
    date_formats = ("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%b %Y")
    return _parse_formats(text, [date + time for time in _TIME_SUFFIXES for date in date_formats])


def _parse_numeric(cells: ArrowArray) -> np.ndarray:
    """Parse spreadsheet serial days and YYYYMMDD integers."""
    numbers = arrow_to_numpy(cells.cast(pa.float64(), safe=False))
    seconds = np.where((numbers >= 1) & (numbers < 3e6), np.round(numbers * 86_400), np.nan)
    values = np.datetime64("1899-12-30", "s") + seconds.astype("timedelta64[s]")
    if (mask := (numbers >= 1e7) & (numbers < 1e8)).any():
        values[mask] = _parse_format(cast_to_text(pa.array(numbers[mask].astype(int))), "%Y%m%d")
    return values


def _parse_formats(text: ArrowArray, formats: Sequence[str]) -> np.ndarray:
    """Parse each cell with the first of `formats` that matches it."""
    values = np.full(len(text), "NaT", _DTYPE)
    for pattern in formats:
        if not (rows := np.flatnonzero(np.isnat(values))).size:
            break
        # Skip the full pass for a format that matches no cell of a sample.
        if not np.isnat(_parse_format(text.take(rows[:: len(rows) // 200 + 1]), pattern)).all():
            timestamps = _parse_format(text.take(rows), pattern)
            values[rows] = _infer_centuries(timestamps) if "%y" in pattern else timestamps
    return values


def _infer_centuries(timestamps: np.ndarray) -> np.ndarray:
    """Shift two-digit years to the shortest span whose midpoint is in 1940 to 2039."""
    months = timestamps.astype("datetime64[M]")
    years = months.astype(np.int64) // 12 + 1970
    year_set = np.unique(years[~np.isnat(timestamps)] % 100)
    first_year = np.roll(year_set, -1)[np.diff(year_set, append=year_set[0] + 100).argmax()]
    midpoint = first_year + ((year_set - first_year) % 100).max() // 2
    first_year += 1900 if midpoint >= 40 else 2000
    shift = (12 * (first_year + (years - first_year) % 100 - years)).astype("timedelta64[M]")
    return (months + shift).astype(_DTYPE) + (timestamps - months.astype(_DTYPE))


def _parse_format(text: ArrowArray, pattern: str) -> np.ndarray:
    import pandas as pd

    dates = pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce", utc=True, cache=False)
    return dates.dt.tz_localize(None).to_numpy().astype(_DTYPE)
