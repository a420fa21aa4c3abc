"""The queries on one column that are pushed down to an engine: summarising and binning.

A column's summary is its distinct values with their counts. A numeric column with many values is
counted on a decimal grid, about a thousandth of its spread. Cut points are round numbers, so they
lie on that grid and equal those that the raw values would give.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.backends.engines import collect_table, replace_columns, truncate_timestamps
from bnapp.formats.tables.arrays import arrow_to_numpy, cast_to_text, is_numeric_type, match_regex
from bnapp.model.arrays import Ints
from bnapp.model.dataset import MISSING
from bnapp.model.errors import TooLargeError
from bnapp.model.recipe import ColumnRule
from bnapp.preprocessing.choices import Choice
from bnapp.preprocessing.encoding import encode_column, parse_missing_codes
from bnapp.preprocessing.raw_column import RawColumn, cast_to_supported_type
from bnapp.preprocessing.type_inference import MAX_LABEL_COUNT, infer_rule

MAX_DISTINCT_VALUES = 2_000_000
WEIGHT, ROW_ID, VALUE_SUFFIX = "weight", "row_id", "_value"


@dataclass(frozen=True, eq=False)
class EngineColumn:
    """The column `key` of an engine's table, with a sample of its values."""

    key: str
    sample: RawColumn

    @property
    def number(self) -> nw.Expr:
        """The value that `parse_numbers` added, which is null if the cell is not a number."""
        return nw.col(f"{self.key}_number")

    @property
    def finite_number(self) -> nw.Expr:
        return nw.when(self.number.is_finite()).then(self.number)

    def infer_rule(self, frame: nw.LazyFrame, choice: Choice, default: Choice) -> ColumnRule:
        """Infer the rule from a summary of all rows. The sample selects the type of summary."""
        rule = infer_rule(self.sample, choice, default)
        has_many_values = len(self.sample.values.unique()) > MAX_LABEL_COUNT
        if rule.kind == "omit" and (has_many_values or choice.kind == "omit"):
            return rule
        if rule.kind == "numbers" and has_many_values:
            return infer_rule(self._summarise_numbers(frame, rule.decimal), choice, default)
        frame = self.truncate_to_hour(frame) if rule.kind == "dates" else frame
        counts = self.count_distinct(frame, [self.key])
        values = cast_to_supported_type(counts[self.key])
        return infer_rule(self._build_summary(values, counts, self.sample.decimal), choice, default)

    def clean_numbers(self, decimal: str | None) -> tuple[nw.Expr, str]:
        """Return the cells without units and digit separators, and the detected decimal mark."""
        cell, values = nw.col(self.key), self.sample.values
        if is_numeric_type(values.type):
            return cell.cast(nw.String) if values.type == "float" else cell, "."
        numbers = self.sample.parse_numbers(decimal)
        mark, texts = numbers.decimal, cast_to_text(values.filter(~np.isnan(numbers.values)))
        if mark == "." and match_regex(texts, r"^\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*$").all():
            return cell, mark
        separator = f"[{',' if mark == '.' else '.'} \u00a0\u202f']"
        integer, unit = rf"(\d+|\d{{1,3}}({separator}\d{{3}})+)", f"(?i:{re.escape(numbers.unit)})?"
        pattern = rf"^ *-?{unit} ?-?{integer}([{mark}]\d+)?[ \xa0]?{unit} *$"
        digits = cell.str.replace_all(rf"[^\d{mark}-]", "").str.replace_all(mark, ".", literal=True)
        return nw.when(cell.str.contains(pattern)).then(digits), mark

    def truncate_to_hour(self, frame: nw.LazyFrame) -> nw.LazyFrame:
        """Reduce the number of distinct dates; no period is shorter than an hour."""
        if pa.types.is_timestamp(self.sample.values.type):
            return truncate_timestamps(frame, self.key)
        if is_numeric_type(self.sample.values.type):
            return frame
        text = nw.col(self.key).cast(nw.String)
        if not match_regex(cast_to_text(self.sample.values), r":\d\d.*[+-]\d\d:?(30|45)$").any():
            text = text.str.replace_all(r":\d\d(:\d\d(\.\d+)?)?", ":00")
        return frame.with_columns(text)

    def build_bin_columns(self, rule: ColumnRule) -> dict[str, nw.Expr]:
        """Return each number's bin and value, and the text of each cell that Python must encode."""
        value, is_encoded = self.number, self.number.is_finite()
        code = build_bin_code(value, rule.cuts)
        has_value = is_encoded
        if missing_codes := parse_missing_codes(rule).tolist():
            has_value &= ~value.is_in(missing_codes)
            code = nw.when(value.is_in(missing_codes)).then(MISSING).otherwise(code)
        if rule.lowest is not None:
            is_encoded &= (value >= rule.lowest) | (code == MISSING)
        code = nw.when(is_encoded).then(code).otherwise(MISSING).cast(get_code_type(rule))
        columns = {self.key: code, f"{self.key}_text": self._select_unparsed_text(is_encoded)}
        return columns | {self.key + VALUE_SUFFIX: nw.when(has_value).then(value)}

    def encode_values(
        self, values: pa.Array, rule: ColumnRule, row_offset: int | None
    ) -> tuple[Ints, np.ndarray | None]:
        cells = cast_to_supported_type(values)
        column = RawColumn(self.sample.name, cells, decimal=self.sample.decimal)
        return encode_column(column.distinct, rule, row_offset)

    def count_distinct(self, frame: nw.LazyFrame, keys: list[str], **exprs: nw.Expr) -> pa.Table:
        """Group by `keys`, in sorted order, with the aggregates `rows`, `cases` and `exprs`."""
        groups = frame.group_by(keys).agg(rows=nw.len(), cases=sum_weights(frame), **exprs)
        if len(counts := collect_table(groups.head(MAX_DISTINCT_VALUES + 1))) > MAX_DISTINCT_VALUES:
            raise TooLargeError(
                f"Column {self.sample.name!r} has over {MAX_DISTINCT_VALUES:,} distinct values "
                "that are not plain numbers. Write them as plain numbers, or omit the column."
            )
        return counts.sort_by([(key, "ascending") for key in keys])

    def _summarise_numbers(self, frame: nw.LazyFrame, decimal: str | None) -> RawColumn:
        value, mark = self.finite_number, self.clean_numbers(decimal)[1]
        position = value / _choose_grid_step(self.sample.parse_numbers(mark).values)
        text = self._select_unparsed_text(self.number.is_finite())
        # floor + ceil gives each grid point, such as zero, a cell of its own between two intervals.
        frame = parse_numbers(frame, {self: decimal})
        frame = frame.with_columns(value=value, cell=position.floor() + position.ceil(), text=text)
        minimum, maximum = nw.col("value").min(), nw.col("value").max()
        counts = self.count_distinct(frame, ["cell", "text"], low=minimum, high=maximum)
        # Each cell is represented by its minimum. The overall maximum is appended with count 0.
        values = pa.chunked_array([*counts["low"].chunks, pa.array([pc.max(counts["high"])])])
        if counts["text"].null_count < len(counts):
            texts = cast_to_text(counts["text"])
            texts = pa.chunked_array([*texts.chunks, pa.nulls(1, texts.type)])
            values = pc.coalesce(texts, pc.replace_substring(cast_to_text(values), ".", mark))
        return self._build_summary(values, counts, mark)

    def _build_summary(self, values: pa.ChunkedArray, counts: pa.Table, decimal: str) -> RawColumn:
        name, padding = self.sample.name, np.zeros(len(values) - len(counts))
        rows, cases = (np.append(arrow_to_numpy(counts[key]), padding) for key in ("rows", "cases"))
        return RawColumn(name, values, weights=cases, multiplicities=rows, decimal=decimal)

    def _select_unparsed_text(self, is_parsed: nw.Expr) -> nw.Expr:
        return nw.when(~is_parsed.fill_null(False)).then(nw.col(self.key).cast(nw.String))


def parse_numbers(frame: nw.LazyFrame, decimals: Mapping[EngineColumn, str | None]) -> nw.LazyFrame:
    """Add the `number` of each column in `decimals`. Narwhals has only a strict cast."""
    expressions = {f"{c.key}_number": c.clean_numbers(mark)[0] for c, mark in decimals.items()}
    casts = {key: f"TRY_CAST({key} AS DOUBLE)" for key in expressions}
    return replace_columns(frame.with_columns(**expressions), casts) if expressions else frame


def build_bin_code(value: nw.Expr, cuts: Sequence[float]) -> nw.Expr:
    """Return the index of the bin of `value` by binary search. A null has an arbitrary index."""

    def search_bins(start: int, stop: int) -> nw.Expr:
        if (middle := (start + stop) // 2) == start:
            return nw.lit(start)
        lower_code, upper_code = search_bins(start, middle), search_bins(middle, stop)
        return nw.when(value >= cuts[middle - 1]).then(upper_code).otherwise(lower_code)

    return search_bins(0, len(cuts) + 1)


def get_code_type(rule: ColumnRule) -> Any:
    return nw.Int8 if len(rule.states) < 128 else nw.Int32


def sum_weights(frame: nw.LazyFrame) -> nw.Expr:
    return nw.col(WEIGHT).sum() if WEIGHT in frame.columns else nw.len()


def _choose_grid_step(sample: np.ndarray) -> float:
    """Return a power of ten that is far below the typical gap between the sample's ventiles."""
    values = sample[~np.isnan(sample)]
    quantiles = np.unique(np.quantile(values, np.linspace(0, 1, 21))) if len(values) else values
    if len(quantiles) < 2:
        return 1e-3
    # The second term limits the central 90% of the sample to a few hundred thousand cells.
    gap = max(np.median(np.diff(quantiles)), (quantiles[-2] - quantiles[1]) / 500)
    return 10.0 ** math.floor(math.log10(gap / 100))
