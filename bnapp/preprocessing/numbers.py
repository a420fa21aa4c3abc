"""Number parsing: 1,234.5 and 1.234,5, currencies, units, accounting signs and missing markers."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.formats.tables import arrays, notation
from bnapp.formats.tables.arrays import ArrowArray, apply_mask, arrow_to_numpy, match_regex
from bnapp.formats.tables.notation import NUMBER_MARKERS
from bnapp.model.arrays import Bools, Floats
from bnapp.model.errors import InputError
from bnapp.preprocessing import messages

if TYPE_CHECKING:
    import pandas as pd

_COMMON_MARKERS = arrays.strings_to_arrow(
    [*NUMBER_MARKERS, *map(str.upper, NUMBER_MARKERS), "None", "PrivacySuppressed"]
)
_MAX_UNIT_LENGTH = 10


class ParsedNumbers(NamedTuple):
    values: Floats
    """NaN where a cell holds no number."""
    is_text: Bools
    """The non-empty cells that hold no number, including missing markers."""
    decimal: str = "."
    unit: str = ""
    ambiguity: str = ""
    """If the decimal mark is undetermined, a message that shows an affected cell."""

    def require_values(self, column: object) -> Floats:
        """Return `values`, or raise `InputError` if the decimal mark of `column` is ambiguous."""
        if self.ambiguity:
            raise InputError(f"Column {column!r}: {self.ambiguity} Remove any thousands marks.")
        return self.values


def series_to_numbers(series: pd.Series) -> Floats:
    """Convert `series` to floats, with NaN for missing values. Reject any other text."""
    cells = arrays.series_to_arrow(series)
    numbers = parse_numbers(cells, None, series.attrs.get("decimal", "."))
    values = numbers.require_values(series.name)
    if (rows := np.flatnonzero(numbers.is_text)).size:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(arrays.cast_to_text(cells.take(rows))))
        if (invalid_rows := rows[~arrow_to_numpy(pc.is_in(text, _COMMON_MARKERS))]).size:
            raise InputError(
                f"Row {invalid_rows[0] + 1:,}, column {series.name!r}: "
                f"{str(series.iloc[invalid_rows[0]])[:60]!r} is not a number. Correct or empty it."
            )
    return values


def parse_numbers(
    cells: ArrowArray, decimal: str | None = None, default: str = "."
) -> ParsedNumbers:
    """Parse with the mark `decimal`, or else the mark detected in `cells`, or else `default`."""
    if arrays.is_numeric_type(cells.type):
        return _cast_numbers(cells)
    text = arrays.cast_to_text(cells)
    if (decimal or default) == "." and (numbers := _try_cast_text(text)):
        return numbers
    mark, ambiguity, unit = decimal or notation.detect_decimal_mark(text) or default, "", ""
    if mark == notation.AMBIGUOUS_DECIMAL:
        mark, ambiguous_cells = ".", apply_mask(text, match_regex(text, r"\d[.,]\d{3}"))
        if len(ambiguous_cells):
            ambiguity = messages.AMBIGUOUS_DECIMAL.format(cell=ambiguous_cells[0].as_py())
    is_plain = match_regex(text, rf"^-?\d+(\{mark}\d+)?$")
    is_formatted = ~is_plain & arrow_to_numpy(text.is_valid())
    values = np.full(len(text), np.nan)
    values[is_plain] = _cast_digits(apply_mask(text, is_plain), mark)
    if is_formatted.any():
        array = arrays.combine_chunks(pc.dictionary_encode(apply_mask(text, is_formatted)))
        distinct_values, unit = _parse_formatted_text(array.dictionary, mark)
        values[is_formatted] = distinct_values[arrow_to_numpy(array.indices)]
    values[np.isinf(values)] = np.nan
    return ParsedNumbers(values, is_formatted & np.isnan(values), mark, unit, ambiguity)


def _cast_numbers(cells: ArrowArray) -> ParsedNumbers:
    if cells.type == pa.float32():
        cells = arrays.cast_to_text(cells)  # A direct cast would turn 0.1 into 0.10000000149.
    values = arrow_to_numpy(pc.cast(cells, pa.float64(), safe=False))
    if (is_finite := np.isfinite(values)).all():
        return ParsedNumbers(values, ~is_finite)
    is_text = ~is_finite & arrow_to_numpy(cells.is_valid())
    return ParsedNumbers(np.where(is_finite, values, np.nan), is_text)


def _try_cast_text(text: ArrowArray) -> ParsedNumbers | None:
    """Fast path: cast plain numbers and common markers. A prefix is cast first, to fail early."""
    with suppress(pa.ArrowInvalid):
        _cast_numbers(text[:200])
        return _cast_numbers(text)
    is_marker = pc.is_in(text, _COMMON_MARKERS)
    with suppress(pa.ArrowInvalid):
        _cast_numbers(arrays.set_null(text[:200], is_marker[:200]))
        numbers = _cast_numbers(arrays.set_null(text, is_marker))
        return ParsedNumbers(numbers.values, numbers.is_text | arrow_to_numpy(is_marker))
    return None


def _cast_digits(text: ArrowArray, mark: str) -> Floats:
    text = text if mark == "." else pc.replace_substring(text, mark, ".")
    return arrow_to_numpy(pc.cast(text, pa.float64()))


def _parse_formatted_text(text: pa.Array, mark: str) -> tuple[Floats, str]:
    """Parse signs, digit groups and units. A cell with another than the modal unit becomes NaN."""
    group = rf"[\{notation.GROUP_MARKS[mark]} '’]"
    number = rf"(?:\d{{1,3}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)(?:\{mark}\d*)?|\{mark}\d+"
    parts = pc.extract_regex(
        pc.utf8_normalize(text, "NFKC"),
        rf"^\s*(?P<sign>\(?[-+−–]?)\s*(?P<currency>{notation.CURRENCY_PATTERN})\s*(?P<inner>[-−]?)"
        rf"(?P<digits>(?:{number})(?:[eE][+-]?\d+)?)(?P<trailing>-?)"
        r"\s*(?P<suffix>(?:[%\p{Sc}]|°?\pL[\pL/]*|°)?)(?P<closing>\)?)\s*$",
    )
    # With a length limit on the suffix, the pattern would take ten times as long to compile.
    is_match = arrow_to_numpy(pc.utf8_length(pc.struct_field(parts, "suffix"))) <= _MAX_UNIT_LENGTH
    sign, currency, infix, digits, postfix, suffix, bracket = apply_mask(parts, is_match).flatten()
    joiner = arrays.strings_to_arrow([""])[0]
    is_positive = match_regex(pc.binary_join_element_wise(sign, infix, postfix, joiner), r"^\+?$")
    is_kilo = match_regex(suffix, "^k$") | match_regex(suffix, "^K$") & match_regex(currency, ".")
    suffix = pc.if_else(arrays.numpy_to_arrow(is_kilo), joiner, suffix)
    units = pc.utf8_lower(pc.binary_join_element_wise(currency, suffix, joiner))
    unit_counts = {row["values"]: row["counts"] for row in units.value_counts().to_pylist()}
    unit = max(sorted(filter(None, unit_counts)), key=unit_counts.__getitem__, default="")
    if len(unit) == 1 and unit.isalpha() and unit_counts[unit] == 1:
        unit = ""  # One letter in one cell is a typo, as in 1O for 10.
    is_valid = arrow_to_numpy(pc.is_in(units, arrays.strings_to_arrow(["", unit])))
    is_valid &= match_regex(sign, r"\(") == match_regex(bracket, r"\)")
    scale = np.where(is_positive, 1, -1) * np.where(is_kilo, 1000, 1)
    magnitudes = _cast_digits(pc.replace_substring_regex(digits, group, ""), mark)
    values = np.full(len(text), np.nan)
    values[is_match] = np.where(is_valid, scale * magnitudes, np.nan)
    return values, unit
