"""The operations that differ between DuckDB and Spark. All other queries use narwhals.

An engine's columns are renamed to c0, c1 and so on, so that no name from a file reaches a query.
"""

import glob
import gzip
import re
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from pyarrow.parquet import read_schema

from bnapp.formats.tables import PARQUET_SIGNATURE, WORKBOOK_SIGNATURES
from bnapp.formats.tables.arrays import normalise_label
from bnapp.formats.tables.delimited import HEAD_BYTES, CsvDialect, detect_dialect
from bnapp.formats.tables.layout import TAIL_ROWS, deduplicate_names, trim_rows
from bnapp.model.errors import InputError, TooLargeError

_BATCH_CELLS = 5_000_000
_MIN_MEMORY_MB, _MB_PER_COLUMN_AND_THREAD, _MAX_MULTITHREADED_COLUMNS = 500, 5, 100


@dataclass(frozen=True, eq=False)
class EngineTable:
    """A raw table in an engine. `names` are the original names of the columns of `frame`."""

    frame: nw.LazyFrame
    names: list[str]
    duckdb_connection: Any = None
    decimal: str = "."
    notes: tuple[str, ...] = ()

    def sample_rows(self, fraction: float) -> pa.Table:
        native_frame = self.frame.to_native()
        if self.duckdb_connection:
            query = f"FROM source USING SAMPLE {100 * fraction:f}% (bernoulli, 0)"
            return collect_table(nw.from_native(native_frame.query("source", query)))
        return collect_table(nw.from_native(native_frame.sample(fraction=fraction, seed=0)))

    def join_codes(
        self, frame: nw.LazyFrame, key: str, cells: Any, codes: Any, numbers: Any
    ) -> nw.LazyFrame:
        """Add `{key}_code` and `{key}_parsed`: the `codes` and `numbers` of its `cells`."""
        numbers = pa.array(numbers, pa.float64(), mask=np.isnan(numbers))
        columns = {key: cells, f"{key}_code": codes.astype("int32"), f"{key}_parsed": numbers}
        code_table = pa.table(columns)
        if self.duckdb_connection:
            lookup_frame = self.duckdb_connection.from_arrow(code_table)
        else:
            # Without a schema, Spark would give naive timestamps the session's time zone.
            selections = key, f"0 AS {key}_code", f"CAST(NULL AS DOUBLE) AS {key}_parsed"
            schema = (native := frame.to_native()).selectExpr(*selections).schema
            lookup_frame = native.sparkSession.createDataFrame(code_table, schema).hint("broadcast")
        return frame.join(nw.from_native(lookup_frame), key, "left")


class MaterializedFrame:
    """A query result that is stored until this object is collected or Python exits.

    Spark caches it. DuckDB writes it to a temporary Parquet file, with a separate connection.
    """

    def __init__(self, frame: nw.LazyFrame) -> None:
        native_frame, resources = frame.to_native(), ExitStack()
        finalizer = weakref.finalize(self, resources.close)
        self._error_type: type[Exception] = Exception
        if frame.implementation.is_duckdb():
            from duckdb import Error

            connection, directory = resources.enter_context(_connect_duckdb())
            _limit_resources(connection, len(frame.columns))
            native_frame.write_parquet(path := str(directory / "rows.parquet"))
            native_frame, self._error_type = connection.read_parquet(glob.escape(path)), Error
        else:
            resources.push(suppress(Exception))  # A stopped session has released its cache.
            resources.callback(native_frame.persist().unpersist)
            finalizer.atexit = False
        self.frame = nw.from_native(native_frame)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self._error_type as error:
            raise InputError(
                f"The engine that holds the rows could not count them. {_format_cause(error)} "
                "Check that it is running and has free disk space, and read the data again."
            ) from error


def collect_table(frame: nw.LazyFrame) -> pa.Table:
    return frame.collect(backend="pyarrow").to_native()


def collect_scalar(frame: nw.LazyFrame, aggregate: nw.Expr) -> Any:
    return frame.select(aggregate).collect(backend="pyarrow").item()


def iter_batches(frame: nw.LazyFrame) -> Iterator[pa.RecordBatch]:
    batch_size = _BATCH_CELLS // len(frame.columns)
    if frame.implementation.is_duckdb():
        return iter(frame.to_native().to_arrow_reader(batch_size))
    return iter(collect_table(frame).to_batches(batch_size))


def add_row_id(frame: nw.LazyFrame, key: str) -> nw.LazyFrame:
    """Add the column `key`, which numbers the rows uniquely in the order of the source."""
    is_duckdb = frame.implementation.is_duckdb()
    sql = "row_number() OVER ()" if is_duckdb else "monotonically_increasing_id()"
    return replace_columns(frame.with_columns(nw.lit(0).alias(key)), {key: sql})


def add_uniform_hash(frame: nw.LazyFrame, key: str, keys: list[str], seed: int) -> nw.LazyFrame:
    """Add the column `key`: a seeded hash of the columns `keys`, uniform from 0 to 1."""
    arguments = ", ".join([*keys, str(seed)])
    # DuckDB combines its arguments' hashes weakly, so the result is hashed again.
    sql = f"hash(hash({arguments})) / {2.0**64}"
    if not frame.implementation.is_duckdb():
        sql = f"CAST(xxhash64({arguments}) AS DOUBLE) / {2.0**64} + 0.5"
    return replace_columns(frame.with_columns(nw.lit(0).alias(key)), {key: sql})


def replace_columns(frame: nw.LazyFrame, sql: dict[str, str]) -> nw.LazyFrame:
    """Replace each column named in `sql` by its expression, for what narwhals cannot express."""
    expressions = [f"{sql[key]} AS {key}" if key in sql else key for key in frame.columns]
    if frame.implementation.is_duckdb():
        return nw.from_native(frame.to_native().project(", ".join(expressions)))
    return nw.from_native(frame.to_native().selectExpr(*expressions))


def truncate_timestamps(frame: nw.LazyFrame, key: str) -> nw.LazyFrame:
    """Truncate the column `key` to the hour. Spark's `date_trunc` would use local time."""
    if frame.implementation.is_duckdb():
        return frame.with_columns(nw.col(key).dt.truncate("1h"))
    sql = f"timestamp_seconds(floor(unix_micros({key}) / 3600000000) * 3600)"
    if dict(frame.to_native().dtypes)[key] == "timestamp_ntz":
        sql = f"timestampadd(HOUR, hour({key}), CAST(to_date({key}) AS TIMESTAMP_NTZ))"
    return replace_columns(frame, {key: sql})


def open_spark_table(frame: Any) -> EngineTable:
    renamed_frame = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
    return EngineTable(nw.from_native(renamed_frame), deduplicate_names(frame.columns))


@contextmanager
def open_duckdb_table(
    path: Path, separator: str | None = None, header: int | None = None
) -> Iterator[EngineTable]:
    """Open a Parquet or CSV file. CSV is parsed once, into a temporary Parquet file."""
    import duckdb

    head = _read_head(path)
    with _connect_duckdb() as (connection, directory):
        try:
            if head.startswith(PARQUET_SIGNATURE):
                yield _open_parquet(connection, path)
            else:
                dialect = detect_dialect(head, path.name, separator, header)
                yield _open_csv(connection, path, dialect, b'"' in head, directory)
        except duckdb.OutOfMemoryException as error:
            message = f"DuckDB ran out of memory for {path.name}. {_format_cause(error)}"
            raise TooLargeError(f"{message} Omit some columns, or free some disk space.") from None
        except duckdb.Error as error:
            message = f"{path.name} cannot be streamed. {_format_cause(error)}"
            raise InputError(f"{message} Correct the file, as UTF-8.") from None


@contextmanager
def _connect_duckdb() -> Iterator[tuple[Any, Path]]:
    """Yield a new connection and its temporary directory."""
    import duckdb

    with TemporaryDirectory(prefix="bnapp-") as directory:
        config: Any = {"temp_directory": directory, "autoinstall_known_extensions": False}
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield connection, Path(directory)


def _limit_resources(connection: Any, column_count: int) -> None:
    thread_count = min(pa.cpu_count(), 2 if column_count <= _MAX_MULTITHREADED_COLUMNS else 1)
    memory_mb = max(_MIN_MEMORY_MB, _MB_PER_COLUMN_AND_THREAD * column_count * thread_count)
    connection.execute(f"SET threads = {thread_count}; SET memory_limit = '{memory_mb}MB'")


def _read_head(path: Path) -> bytes:
    """Return the first bytes of a file, and reject it unless it is Parquet or UTF-8 text."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            head = file.read(HEAD_BYTES + 1)
    except (OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {error}. Check the path and the file.") from None
    # Ignore the last three bytes, which may be part of a multi-byte character.
    is_binary = re.search("[\udc80-\udcff]", head.decode(errors="surrogateescape")[:-3])
    if head.startswith(WORKBOOK_SIGNATURES) or (is_binary and head[:4] != PARQUET_SIGNATURE):
        advice = "Save it as Parquet, or as UTF-8 CSV, plain or .gz."
        raise InputError(f"{path.name} cannot be streamed. {advice}")
    return head.removeprefix(b"\xef\xbb\xbf")


def _open_parquet(connection: Any, path: Path) -> EngineTable:
    """Open a file, with nested values as text and durations as days, as when read in memory."""
    frame = nw.from_native(connection.read_parquet(glob.escape(str(path.resolve()))))
    columns = {}
    for index, (name, dtype) in enumerate(zip(frame.columns, read_schema(path).types, strict=True)):
        column = nw.nth(index).cast(nw.String) if pa.types.is_nested(dtype) else nw.nth(index)
        if pa.types.is_duration(dtype):
            units_per_day = np.timedelta64(1, "D") / np.timedelta64(1, dtype.unit)
            column = column.cast(nw.Float64) / units_per_day
        if not name.startswith("__index_level_"):
            columns[name] = column
    _limit_resources(connection, len(columns))
    frame = frame.select(column.alias(f"c{index}") for index, column in enumerate(columns.values()))
    return EngineTable(frame, deduplicate_names([*map(normalise_label, columns)]), connection)


def _open_csv(
    connection: Any, path: Path, dialect: CsvDialect, has_quotes: bool, directory: Path
) -> EngineTable:
    keys = [f"c{index}" for index in range(len(dialect.layout.names))]
    _limit_resources(connection, len(keys))
    rows = connection.read_csv(
        glob.escape(str(path.resolve())),
        auto_detect=False,
        header=False,
        skiprows=dialect.skipped_line_count,
        sep=dialect.separator,
        quotechar='"',
        escapechar='"',
        columns=dict.fromkeys(keys, "VARCHAR"),
        null_padding=not has_quotes,  # DuckDB cannot combine padding with quoted line breaks.
    )
    rows = rows.filter(" OR ".join(f"trim({key}) != ''" for key in keys))
    rows.write_parquet(cache_path := str(directory / "table.parquet"), row_group_size=50_000)
    rows = connection.read_parquet(glob.escape(cache_path))
    tail_start = max(len(rows) - TAIL_ROWS, 0)
    tail = rows.limit(TAIL_ROWS, tail_start).to_arrow_table()
    tail, notes = trim_rows(tail, has_all_columns=True)
    if notes:
        rows = connection.read_parquet(glob.escape(cache_path), file_row_number=True)
        rows = rows.filter(f"file_row_number < {tail_start + len(tail)}").project(*keys)
    names, all_notes = deduplicate_names(dialect.layout.names), (*dialect.layout.notes, *notes)
    return EngineTable(nw.from_native(rows), names, connection, dialect.decimal, all_notes)


def _format_cause(error: Exception) -> str:
    return " ".join(re.split(r"Possible (?:fixes|[Ss]olution)", str(error))[0].split())[:400]
