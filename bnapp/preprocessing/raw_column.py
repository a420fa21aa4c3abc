"""A column before encoding. Repeated values are deduplicated, so that each is parsed once."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.formats.tables import RawTable, arrays
from bnapp.formats.tables.arrays import ArrowArray, arrow_to_numpy, cast_to_text
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.preprocessing.dates import ParsedDates, parse_dates
from bnapp.preprocessing.numbers import ParsedNumbers, parse_numbers

_SAMPLE_SIZE, _SLICE_LENGTH = 1000, 20


@dataclass(frozen=True, eq=False)
class RawColumn:
    name: str
    values: ArrowArray
    """Null for an empty cell."""
    indices: Ints | None = None
    """The index in `values` of each row, or None if `values` has one element per row."""
    weights: Floats | None = None
    """The number of cases in each row."""
    multiplicities: Floats | None = None
    """For a summary of a large table: the number of source rows that each row represents."""
    decimal: str = "."
    """The decimal mark detected for the file."""
    is_categorical: bool = False
    """Whether `values` are declared categories, which are preserved."""
    _numbers: dict[str | None, ParsedNumbers] = field(default_factory=dict, init=False)
    _dates: dict[bool | None, ParsedDates] = field(default_factory=dict, init=False)

    @classmethod
    def from_table(cls, table: RawTable, name: str, weights: Floats | None = None) -> RawColumn:
        cells = table.cells[name]
        if pa.types.is_dictionary(cells.type):
            cells = arrays.combine_chunks(cells)
            values = pa.concat_arrays([cells.dictionary, pa.nulls(1, cells.dictionary.type)])
            indices = arrow_to_numpy(cells.indices.cast(pa.int32()).fill_null(len(values) - 1))
            return cls(name, values, indices, weights, decimal=table.decimal, is_categorical=True)
        if pa.types.is_duration(cells.type):
            cells = arrays.numpy_to_arrow(arrow_to_numpy(cells) / np.timedelta64(1, "s") / 86_400)
        elif pa.types.is_date(cells.type):
            cells = cells.cast(pa.timestamp("ms"))
        elif pa.types.is_floating(cells.type) and pc.any(pc.is_nan(cells)).as_py():
            cells = arrays.set_null(cells, pc.is_nan(cells))
        cells = cast_to_supported_type(cells)
        column = cls(name, cells, weights=weights, decimal=table.decimal)
        has_repeats = len(cells) <= _SAMPLE_SIZE
        has_repeats = has_repeats or len(_take_sample(cells).unique()) <= _SAMPLE_SIZE / 2
        return column.distinct if has_repeats else column

    @cached_property
    def row_counts(self) -> Floats:
        """The number of rows that have each value."""
        return self._sum_by_value(self.multiplicities)

    @cached_property
    def case_counts(self) -> Floats:
        """The number of cases that have each value."""
        return self.row_counts if self.weights is None else self._sum_by_value(self.weights)

    @cached_property
    def is_valid(self) -> Bools:
        return arrow_to_numpy(self.values.is_valid())

    @cached_property
    def sample(self) -> ArrowArray:
        """At most `_SAMPLE_SIZE` non-null values, spread over the column."""
        return _take_sample(self.values.drop_null())

    @cached_property
    def distinct(self) -> RawColumn:
        """The same column with deduplicated `values`."""
        if self.indices is not None:
            return self
        array = arrays.combine_chunks(pc.dictionary_encode(self.values, null_encoding="encode"))
        return replace(self, values=array.dictionary, indices=arrow_to_numpy(array.indices))

    def parse_numbers(self, decimal: str | None = None) -> ParsedNumbers:
        if decimal not in self._numbers:
            numbers = parse_numbers(self.values, decimal, self.decimal)
            self._numbers[decimal] = self._numbers[numbers.decimal] = numbers
        return self._numbers[decimal]

    def parse_dates(self, day_first: bool | None = None) -> ParsedDates:
        if day_first not in self._dates:
            dates = parse_dates(self.values, day_first)
            self._dates[day_first] = self._dates[dates.day_first] = dates
        return self._dates[day_first]

    def factorize_text(self, mask: Bools) -> tuple[list[str], Ints]:
        """Return the distinct strings of `values[mask]`, and the index of each value among them."""
        if not mask.any():
            return [], np.zeros(0, np.intp)
        text = cast_to_text(arrays.apply_mask(self.values, mask))
        distinct_text = text.unique()
        return distinct_text.to_pylist(), arrow_to_numpy(pc.index_in(text, distinct_text))

    def expand_to_rows(self, values: np.ndarray) -> np.ndarray:
        return values if self.indices is None else values.take(self.indices)

    def _sum_by_value(self, row_weights: Floats | None) -> Floats:
        if self.indices is None:
            return np.ones(len(self.values)) if row_weights is None else row_weights
        return np.bincount(self.indices, row_weights, len(self.values)).astype(float)


def cast_to_supported_type(cells: ArrowArray) -> ArrowArray:
    """Return numbers and timestamps unchanged, and any other type as text."""
    is_supported = arrays.is_numeric_type(cells.type) or pa.types.is_timestamp(cells.type)
    return cells if is_supported else cast_to_text(cells)


def _take_sample(cells: ArrowArray) -> ArrowArray:
    if len(cells) <= _SAMPLE_SIZE:
        return cells
    # Slice, because `take` first concatenates all the chunks of a column.
    array = pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
    starts = np.linspace(0, len(cells) - _SLICE_LENGTH, _SAMPLE_SIZE // _SLICE_LENGTH).astype(int)
    return pa.concat_arrays([c for i in starts for c in array.slice(i, _SLICE_LENGTH).chunks])
