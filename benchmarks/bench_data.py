"""Reading and binning compared with pandas, and learning from a streamed file."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

import bnapp
from benchmarks.measure import BenchmarkRow, measure_process, measure_seconds

PEER = "pandas (reader, qcut, categories)"
READ_CODE = "bnapp.read_data(sys.argv[1], stream=False)"
STREAM_AND_LEARN_CODE = "bnapp.learn(bnapp.read_data(sys.argv[1], stream=True), seed=0)"


def write_simulated_table(path: Path, row_count: int, column_count: int) -> Path:
    """Write groups of four columns with a common cause: two float, one integer, one label."""
    selections = []
    for index in range(column_count):
        value = f"cause{index // 4} + random()"
        label = f"['north', 'east', 'south', 'west'][1 + floor(2 * ({value}))::INT]"
        expressions = (f"round(exp(2 * ({value})), 3)", f"(40 * ({value}))::INT", label)
        selections.append(f"{expressions[index % 4 % 3]} AS v{index}")
    causes = ", ".join(f"random() AS cause{group}" for group in range(column_count // 4))
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET enable_progress_bar = false; SELECT setseed(0)")
        query = f"SELECT {', '.join(selections)} FROM (SELECT {causes} FROM range({row_count}))"
        connection.execute(f"COPY ({query}) TO ?", [str(path)])
    return path


def read_with_pandas(path: Path) -> pd.DataFrame:
    readers: dict[str, Callable[[Path], Any]] = {
        ".csv": partial(pd.read_csv, engine="pyarrow"),
        ".parquet": pd.read_parquet,
        ".xlsx": partial(pd.read_excel, engine="calamine"),
    }
    return readers[path.suffix](path).apply(
        lambda cells: (
            pd.qcut(cells, 3, duplicates="drop")
            if cells.dtype.kind in "if"
            else cells.astype("category")
        )
    )


def measure_in_subprocess(code: str, path: Path) -> tuple[float, str]:
    command = [sys.executable, "-c", f"import bnapp, sys; {code}", path]
    seconds, peak_bytes = measure_process(command)
    return seconds, f"{peak_bytes / 1e9:.2f} GB at most"


def compare_with_pandas(path: Path, case: str) -> BenchmarkRow:
    bnapp_seconds = measure_seconds(lambda: bnapp.read_data(path))
    pandas_seconds = measure_seconds(lambda: read_with_pandas(path))
    case = f"{case}, {path.suffix}"
    return BenchmarkRow("Read and bin", "Python", case, bnapp_seconds, PEER, pandas_seconds)


def run_benchmarks() -> Iterator[BenchmarkRow]:
    build_memory_row = partial(BenchmarkRow, goal="under 2 GB")
    with tempfile.TemporaryDirectory() as directory:
        parquet, csv, xlsx = (
            Path(directory, f"table.{suffix}") for suffix in ("parquet", "csv", "xlsx")
        )
        for row_count in (100_000, 1_000_000):
            case = f"{row_count:,} simulated rows by 40"
            for path in (parquet, csv):
                yield compare_with_pandas(write_simulated_table(path, row_count, 40), case)
            _, memory = measure_in_subprocess(READ_CODE, csv)
            yield build_memory_row("Read and bin", "Python", f"{case}, .csv", measurement=memory)
        for row_count in (1000, 10_000):
            table = pd.read_parquet(write_simulated_table(parquet, row_count, 20))
            table.to_excel(xlsx, index=False)
            yield compare_with_pandas(xlsx, f"{row_count:,} simulated rows by 20")
        for row_count in (2_000_000, 20_000_000):
            write_simulated_table(parquet, row_count, 20)
            seconds, memory = measure_in_subprocess(STREAM_AND_LEARN_CODE, parquet)
            case = f"{row_count:,} simulated rows by 20, .parquet"
            yield build_memory_row("Stream and learn", "Python", case, seconds, measurement=memory)
