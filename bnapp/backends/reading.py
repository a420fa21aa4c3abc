"""`read_data`, which selects the backend that encodes a table: memory, DuckDB or Spark."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from bnapp.formats.files import FileSource
from bnapp.formats.tables import RawTable, read_raw_table
from bnapp.model.arguments import check_choice, check_type
from bnapp.model.checks import check_integer
from bnapp.model.dataset import Dataset
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.model.recipe import Recipe
from bnapp.preprocessing import pipeline
from bnapp.preprocessing.choices import Choice, ChoiceLike
from bnapp.preprocessing.planning import create_plan, override_plan

if TYPE_CHECKING:
    import pandas as pd

    from bnapp.backends.engines import EngineTable

_MIN_STREAMED_BYTES = {".gz": 100_000_000, ".parquet": 150_000_000}
_MIN_STREAMED_BYTES |= dict.fromkeys([".csv", ".tsv", ".txt", ".dat"], 400_000_000)


def read_data(
    source: FileSource | RawTable | pd.DataFrame | Any,
    name: str | None = None,
    *,
    like: Network | Recipe | None = None,
    weight: str | None = None,
    bins: int | None = None,
    method: str | None = None,
    as_labels: bool = False,
    columns: Mapping[str, ChoiceLike] | None = None,
    measure_all: bool = False,
    stream: bool | None = None,
    in_engine: bool = False,
    progress: Progress = ignore_progress,
    **layout: Any,
) -> Dataset:
    """Read a table, infer the type of each column, and encode its values as states.

    Labels become categories, and dates become periods. Numbers are kept, with three ranges as their
    states. Identifiers, free text and constant columns are omitted. `preview` shows what was
    inferred.

    Parameters
    ----------
    source
        A path, the bytes of a file, or a pandas or Spark data frame. A file is CSV, TSV, Excel,
        OpenDocument or Parquet, optionally compressed as .gz, .bz2, .xz, .zst or .zip.
    name
        The file name, which identifies the compression of bytes and appears in error messages.
    like
        A network or a recipe whose bins and states to apply.
    weight
        The column that holds the number of cases in each row.
    bins
        The default number of bins of a numeric column. With None, `fit` and `learn` divide its
        ranges into bins as fine as the data allows.
    method
        The default binning method: "quantile" or "width". Either fixes the bins, three by default.
    as_labels
        Whether the bins of every numeric column are plain categories, so that no model uses the
        numbers.
    columns
        Overrides by column name. Each is a `Choice`, a dictionary of its fields or a kind, as in
        `{"age": {"cuts": [18, 65]}, "zip": "omit"}`.
    measure_all
        Whether `measurements` also has the numbers and dates of omitted columns.
    stream
        Whether DuckDB streams a path. By default, it streams a large file.
    in_engine
        Whether the encoded rows stay in DuckDB or Spark even if they fit in memory.
    progress
        A callback that receives the completed fraction and a description of the current step.
    **layout
        `sheet`, `header` (the 1-based row of the column names, or 0 for none), `separator` and
        `encoding`. Each is detected by default.

    Returns
    -------
    Dataset
        `labels` has the states of each variable, `codes` the rows, `weights` their case counts,
        `measurements` the values before binning, and `recipe` the rules and the reader's notes.
        If the rows stay in DuckDB or Spark, the result has no `codes` or `weights`, and serves the
        functions that need only counts.

    Raises
    ------
    InputError
        If the file is unreadable, an argument is invalid, or no column is usable.
    UnknownNameError
        If a column name does not exist, or a cell matches no state of `like`.
    TooLargeError
        If the table exceeds a size limit and cannot be streamed.
    """
    for option in layout:
        check_choice(option, "option", ("sheet", "header", "separator", "encoding"))
    if layout.get("header") is not None:
        check_integer(layout["header"], "The row of the column names (`header`)", 0)
    check_type(columns, "columns", Mapping | None)
    defaults = Choice(bins=bins, method=method, as_labels=as_labels)
    overrides = {**(columns or {}), **({} if weight is None else {weight: "weight"})}
    progress(0.0, "reading the file")
    progress = scale_progress(progress, 0.3, 1)
    with _open_table(source, name, in_engine or stream, layout) as table:
        if not isinstance(table, RawTable):
            from bnapp.backends.streaming import read_engine_table

            plan = override_plan(create_plan(table.names, like), overrides)
            return cast(Dataset, read_engine_table(table, plan, defaults, progress, in_engine))
    if in_engine:
        raise InputError(f"`in_engine` needs a path or a Spark frame, not {type(source).__name__}.")
    plan = override_plan(create_plan(table.cells.column_names, like), overrides)
    data = pipeline.encode_table(table, plan, defaults, progress)
    if like is None and (weight := pipeline.find_frequency_column(table, plan, data)):
        data = pipeline.encode_table(table, override_plan(plan, {weight: "weight"}), defaults)
    return pipeline.measure_omitted_columns(data, table) if measure_all else data


def _open_table(
    source: Any, name: str | None, stream: bool | None, layout: dict[str, Any]
) -> AbstractContextManager[RawTable | EngineTable]:
    if isinstance(source, RawTable):
        return nullcontext(source)
    if isinstance(source, bytes):  # Never streamed, because an upload must not reach the disk.
        return nullcontext(read_raw_table(source, name, **layout))
    if type(source).__module__.startswith("pyspark.sql"):
        from bnapp.backends.engines import open_spark_table

        return nullcontext(open_spark_table(source))
    if not isinstance(source, str | os.PathLike):
        import pandas as pd

        if isinstance(source, pd.DataFrame):
            return nullcontext(RawTable.from_frame(source))
        expected = "a path, bytes, or a pandas or Spark data frame"
        raise InputError(f"`source` must be {expected}, not {type(source).__name__}.")
    path = Path(source).expanduser()
    threshold = _MIN_STREAMED_BYTES.get(path.suffix.lower(), 0)
    may_stream = stream is None and threshold and path.is_file()
    if not (stream or (may_stream and path.stat().st_size >= threshold)):
        try:
            return nullcontext(read_raw_table(path, name, **layout))
        except TooLargeError:
            if not may_stream:
                raise
    for option in filter(layout.get, ("encoding", "sheet")):
        message = f"A streamed file takes no sheet or encoding, and {option}={layout[option]!r}."
        raise InputError(f"{message} Save it as UTF-8 CSV.")
    from bnapp.backends.engines import open_duckdb_table

    return open_duckdb_table(path, layout.get("separator"), layout.get("header"))
