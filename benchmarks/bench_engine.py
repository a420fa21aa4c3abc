"""Learning from simulated rows that stay in DuckDB, which does the counting."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench_data import measure_in_subprocess, write_simulated_table
from benchmarks.measure import BenchmarkRow

_LEARN = "bnapp.learn(bnapp.read_data(sys.argv[1], in_engine=True), seed=0)"


def run_benchmarks() -> Iterator[BenchmarkRow]:
    with TemporaryDirectory() as directory:
        for row_count in (2_000_000, 20_000_000):
            path = write_simulated_table(Path(directory, "table.parquet"), row_count, 20)
            seconds, memory = measure_in_subprocess(_LEARN, path)
            yield BenchmarkRow(
                "Stream and learn, counting in DuckDB",
                "Python",
                f"{row_count:,} simulated rows by 20, .parquet",
                seconds,
                measurement=memory,
                goal="under 2 GB",
            )
