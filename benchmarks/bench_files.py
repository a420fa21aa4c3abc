"""Reading and writing network files, compared with pyAgrum. pgmpy is slower in every format."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyagrum as gum

import bnapp
from benchmarks.measure import BenchmarkRow, measure_seconds
from tests.oracles import get_repository_path

FORMATS = {".bif": "BIF", ".bifxml": "XMLBIF", ".net": "NET", ".xdsl": "XDSL"}
NETWORKS = ("hepar2", "munin")
GOAL = "2×"


def _benchmark_format(name: str, network: bnapp.Network, path: Path) -> Iterator[BenchmarkRow]:
    format_name, output_path = FORMATS[path.suffix], path.with_stem("copy")
    bnapp.write_network(network, path)
    read_with_pyagrum = partial(gum.loadBN, str(path))
    write = partial(bnapp.write_network, network, output_path)
    for action, run_bnapp, run_pyagrum in (
        ("Read", partial(bnapp.read_network, path), read_with_pyagrum),
        ("Write", write, partial(gum.saveBN, read_with_pyagrum(), str(output_path))),
    ):
        times = measure_seconds(run_bnapp), "pyAgrum", measure_seconds(run_pyagrum)
        yield BenchmarkRow(f"{action} {format_name}", "Python", name, *times, goal=GOAL)


def run_benchmarks() -> Iterator[BenchmarkRow]:
    with tempfile.TemporaryDirectory() as directory:
        for name in NETWORKS:
            network = bnapp.read_network(get_repository_path(name))
            for suffix in FORMATS:
                yield from _benchmark_format(name, network, Path(directory) / f"{name}{suffix}")
