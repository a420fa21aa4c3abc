"""Arrow array utilities, which process a column of text at vectorized speed.

Arrow imports pandas on any conversion from or to Python or numpy, which takes longer than reading
most files. `numpy_to_arrow`, `strings_to_arrow` and `arrow_to_numpy` use the buffers instead.
"""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.model.arrays import Bools

if TYPE_CHECKING:
    import pandas as pd

type ArrowArray = pa.Array | pa.ChunkedArray
TEXT_TYPE = pa.large_string()


def series_to_arrow(series: pd.Series) -> ArrowArray:
    """Convert categoricals to dictionaries, durations to days, and mixed or nested data to text."""
    if series.dtype == "category":
        categories = combine_chunks(series_to_arrow(series.cat.categories.to_series()))
        codes = series.array.codes
        return pa.DictionaryArray.from_arrays(codes, categories, codes < 0, safe=False)
    if series.dtype.kind == "m":
        series = series.dt.total_seconds() / 86_400
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(series, from_pandas=True)
        if not pa.types.is_nested(cells.type) and not isinstance(cells.type, pa.ExtensionType):
            return cells
    return pa.array(series.astype(object).map(str, na_action="ignore"), TEXT_TYPE, from_pandas=True)


def numpy_to_arrow(values: np.ndarray) -> pa.Array:
    """Convert numbers or booleans. NaN becomes null."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    validity = None
    if values.dtype.kind == "f":
        validity = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def strings_to_arrow(strings: Iterable[str]) -> pa.Array:
    byte_strings = list(map(str.encode, strings))
    offsets = np.cumsum([0, *map(len, byte_strings)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(byte_strings))]
    return pa.Array.from_buffers(TEXT_TYPE, len(byte_strings), buffers)


def arrow_to_numpy(cells: ArrowArray) -> np.ndarray:
    """Convert `cells`. Null becomes NaN, NaT or False."""
    if pa.types.is_timestamp(cells.type) and len(cells):
        nat = numpy_to_arrow(np.array([np.iinfo(np.int64).min]))[0]
        return arrow_to_numpy(cells.cast(pa.int64()).fill_null(nat)).view(f"M8[{cells.type.unit}]")
    if pa.types.is_boolean(cells.type):
        return arrow_to_numpy(cells.cast(pa.uint8())) == 1
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        return cells.to_numpy(zero_copy_only=False)
    if not len(cells):
        return np.zeros(0, float if pa.types.is_floating(cells.type) else int)
    cells = combine_chunks(cells)
    buffers = [None, cells.buffers()[1]]
    data = np.from_dlpack(pa.Array.from_buffers(cells.type, len(cells), buffers, 0, cells.offset))
    return np.where(arrow_to_numpy(cells.is_valid()), data, np.nan) if cells.null_count else data


def is_numeric_type(dtype: pa.DataType) -> bool:
    return pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype)


def cast_to_text(cells: ArrowArray) -> ArrowArray:
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False").cast(TEXT_TYPE)
    with suppress(pa.ArrowException):
        return cells.cast(TEXT_TYPE)
    return pa.array([cell if cell is None else str(cell) for cell in cells.to_pylist()], TEXT_TYPE)


def combine_chunks(cells: ArrowArray) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def apply_mask(cells: ArrowArray, mask: Bools) -> ArrowArray:
    return cells.filter(numpy_to_arrow(mask))


def set_null(cells: ArrowArray, mask: ArrowArray) -> ArrowArray:
    return pc.if_else(mask, pa.nulls(1, cells.type)[0], cells)


def trim_text(text: ArrowArray) -> ArrowArray:
    """Strip whitespace from each cell, and replace empty strings with null."""
    text = pc.ascii_trim_whitespace(text)
    lengths = pc.binary_length(text)
    has_empty = pc.min(lengths).as_py() == 0
    return set_null(text, pc.invert(lengths.cast(pa.bool_()))) if has_empty else text


def match_regex(text: ArrowArray, pattern: str) -> Bools:
    return arrow_to_numpy(pc.match_substring_regex(text, pattern))


def normalise_label(label: str) -> str:
    """Apply NFC normalization, remove NUL characters and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFC", label).replace("\0", "").split())
