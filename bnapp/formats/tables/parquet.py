"""Reader for Parquet, whose size in memory can be any multiple of its size on disk."""

from collections.abc import Iterator
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ColumnChunkMetaData, ParquetFile

from bnapp.formats.files import MAX_UNPACKED_BYTES, check_unpacked_size
from bnapp.formats.tables.arrays import normalise_label
from bnapp.formats.tables.layout import ColumnFilter, check_shape, deduplicate_names
from bnapp.model.errors import InputError, TooLargeError

type _Chunks = list[tuple[int, ColumnChunkMetaData]]
"""Column chunks, each with the index of its row group."""

_BATCH_BYTES = MAX_UNPACKED_BYTES // 16
_EXPANDING_ENCODINGS = {"DELTA_BYTE_ARRAY", "RLE_DICTIONARY", "PLAIN_DICTIONARY"}


def read_parquet(content: bytes, name: str, column_filter: ColumnFilter) -> pa.Table:
    try:
        file = ParquetFile(pa.BufferReader(content), pre_buffer=False)
        columns = [c for c in file.schema_arrow.names if not c.startswith("__index_level_")]
        columns = [c for c in columns if not column_filter or column_filter(normalise_label(c))]
        _check_size(file, content, name, columns)
        table = file.read(columns)
        table.validate(full=True)
    except pa.ArrowException, OSError, UnicodeError:
        raise InputError(f"{name} is a damaged Parquet file. Write it again.") from None
    return table.rename_columns(deduplicate_names(list(map(normalise_label, table.column_names))))


def _check_size(file: ParquetFile, content: bytes, name: str, columns: list[str]) -> None:
    check_shape(file.metadata.num_rows, len(columns))
    exclusions = set(file.schema_arrow.names) - set(columns)
    chunks = [
        (group, chunk, file.schema.column(index).length)
        for group in range(file.num_row_groups)
        for index in range(file.metadata.num_columns)
        if (chunk := file.metadata.row_group(group).column(index)).path_in_schema not in exclusions
    ]
    # A cell may hold a list of any length, and a fixed-width type may have any width `n`.
    sizes = (max(c.total_uncompressed_size, max(n, 10) * c.num_values) for _, c, n in chunks)
    check_unpacked_size(name, sum(sizes))
    text_chunks = [(group, c) for group, c, _ in chunks if c.physical_type == "BYTE_ARRAY"]
    for byte_count in accumulate(_iter_text_sizes(content, name, text_chunks)):
        check_unpacked_size(name, byte_count)


def _iter_text_sizes(content: bytes, name: str, chunks: _Chunks) -> Iterator[int]:
    """Yield the decoded sizes of string chunks, keeping them dictionary-encoded where possible."""
    paths = {c.path_in_schema for _, c in chunks}
    paths -= {c.path_in_schema for _, c in chunks if any("DELTA" in e for e in c.encodings)}
    file = ParquetFile(pa.BufferReader(content), read_dictionary=paths, pre_buffer=False)
    types = enumerate(leaf for field in file.schema_arrow for leaf in _get_leaf_types(field.type))
    dictionary_paths = {file.schema.column(i).path for i, t in types if pa.types.is_dictionary(t)}
    for group, chunk in chunks:
        path, stored_size = chunk.path_in_schema, chunk.total_uncompressed_size
        extra_value_count = chunk.num_values - file.metadata.row_group(group).num_rows
        if not _EXPANDING_ENCODINGS & set(chunk.encodings):
            yield stored_size
        elif path in dictionary_paths:
            column = file.read_row_group(group, [path], use_threads=False)[0]
            yield from map(_get_decoded_size, column.chunks)
        # Otherwise decode in batches, assuming that each string is as long as the stored chunk.
        elif extra_value_count * max(stored_size, 1) > MAX_UNPACKED_BYTES:
            raise TooLargeError(
                f"{name} has lists of strings, in {path!r}, that could exceed the limit of "
                f"{MAX_UNPACKED_BYTES / 1e6:,.0f} MB, unpacked. Write it without that column."
            )
        else:
            batch_rows = max(_BATCH_BYTES // max(stored_size, 1), 1)
            batches = file.iter_batches(batch_rows, [group], [path], use_threads=False)
            yield from (batch.get_total_buffer_size() for batch in batches)


def _get_leaf_types(dtype: pa.DataType) -> list[pa.DataType]:
    """Return the type of each physical column that stores a column of type `dtype`."""
    dtype = getattr(dtype, "storage_type", dtype)
    fields = map(dtype.field, range(dtype.num_fields))
    return [leaf for field in fields for leaf in _get_leaf_types(field.type)] or [dtype]


def _get_decoded_size(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_get_decoded_size, cells.flatten()))
    return _get_decoded_size(cells.values) if pa.types.is_nested(cells.type) else cells.nbytes
