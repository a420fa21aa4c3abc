"""Learning from simulated rows, compared with pyAgrum and, if it is on PATH, R's bnlearn."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import bnapp
from benchmarks import learning_peers as peers
from benchmarks.measure import BenchmarkRow, measure_process, measure_seconds
from bnapp import Dataset, Graph, Network
from bnapp.learning.counts import find_incomplete_rows
from bnapp.learning.cross_validation import compute_log_probabilities
from bnapp.learning.equivalence import hamming_distance
from bnapp.learning.scores import graph_score
from bnapp.model.dataset import MISSING
from tests.oracles import get_repository_path

_SCALING_SCRIPT = """
import pathlib, sys, time, bnapp
from tests.oracles import make_random_network
data = bnapp.sample(make_random_network(0, 40, (2, 4)), int(sys.argv[1]), seed=0)
start = time.perf_counter()
bnapp.learn(data)
pathlib.Path(sys.argv[2]).write_text(str(time.perf_counter() - start))
"""


def run_benchmarks() -> Iterator[BenchmarkRow]:
    if not peers.has_bnlearn():
        yield BenchmarkRow(
            "Learning", "Python", "R's bnlearn is not on PATH", measurement="its rows are skipped"
        )
    yield _benchmark_diabetes()
    alarm = bnapp.example_network("alarm")
    yield from _benchmark_hill_climbing("alarm", alarm, 10_000, seed_count=1)
    yield from _benchmark_hill_climbing("alarm", alarm, 100_000, seed_count=5, has_goals=True)
    for name in ("hepar2", "barley", "andes"):
        yield from _benchmark_hill_climbing(
            name, bnapp.read_network(get_repository_path(name)), 100_000, seed_count=1
        )
    yield from _benchmark_other_methods(alarm)
    yield from _benchmark_missing_values(alarm)
    yield from _benchmark_scaling()


def _time_call[T](function: Callable[[], T]) -> tuple[float, T]:
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def _benchmark_diabetes() -> BenchmarkRow:
    data = bnapp.example_project("diabetes").data
    assert data is not None
    measurement = f"{graph_score(data, bnapp.learn(data)):.3f}"
    return BenchmarkRow(
        "BIC of the default search",
        "Python",
        "diabetes",
        measurement=measurement,
        goal="≥ -2224.779",
    )


def _benchmark_hill_climbing(
    name: str, true_network: Network, row_count: int, seed_count: int, has_goals: bool = False
) -> Iterator[BenchmarkRow]:
    """Report medians over the seeds, with BIC relative to that of the true graph."""
    runs: dict[str, list[tuple[float, float, float]]] = {}
    for seed in range(seed_count):
        data = bnapp.sample(true_network, row_count, seed)
        results = []
        for label, perturbations in (("plain", 0), ("default", 3)):
            seconds, network = _time_call(
                partial(bnapp.learn, data, seed, perturbations=perturbations)
            )
            results.append(peers.SearchRun(label, seconds, list(network.arcs)))
        bnlearn = peers.run_bnlearn(data)
        # Only the faster peer matters, so pyAgrum times out once it is slower.
        timeout = 3 + bnlearn.seconds if bnlearn and not has_goals else None
        results += filter(None, [bnlearn, peers.run_pyagrum(data, timeout)])
        for run in results:
            graph = Graph(data.variables, run.arcs)
            bic_gain = graph_score(data, graph) - graph_score(data, true_network)
            runs.setdefault(run.peer, []).append(
                (run.seconds, hamming_distance(graph, true_network), bic_gain)
            )
    times, distances, bic_gains = (
        {label: median(row[index] for row in rows) for label, rows in runs.items()}
        for index in range(3)
    )
    case = f"{name}, {row_count:,} rows" + (
        f", median of {seed_count} seeds" if seed_count > 1 else ""
    )
    fastest_peer = min(times.keys() - {"plain", "default"}, key=times.__getitem__)
    goal = "5 times as fast" if has_goals else "no slower"
    yield BenchmarkRow(
        "Plain hill climbing",
        "Python",
        case,
        times["plain"],
        fastest_peer,
        times[fastest_peer],
        goal=goal,
    )
    baseline = "pyAgrum" if has_goals else fastest_peer
    peer = f"{baseline}, plain climb"
    yield BenchmarkRow(
        "Default search", "Python", case, times["default"], peer, times[baseline], goal="no slower"
    )
    for feature, values, goal in (
        ("Hamming distance to the true graph", distances, "default ≤ 10"),
        ("BIC above the true graph's", bic_gains, "plain ≥ bnlearn"),
    ):
        measurement = "; ".join(f"{label} {value:,.0f}" for label, value in values.items())
        yield BenchmarkRow(
            feature, "Python", case, measurement=measurement, goal=goal if has_goals else ""
        )


def _benchmark_other_methods(alarm: Network) -> Iterator[BenchmarkRow]:
    for row_count in (2_000, 20_000):
        data = bnapp.sample(alarm, row_count, 0)
        learn = partial(bnapp.learn, data)
        plain_options = {"perturbations": 0}
        jobs: list[tuple[str, Callable[[], object], str]] = [
            ("MMHC", partial(learn, method="mmhc"), "mmhc(d)"),
            ("PC", partial(learn, method="pc"), "pc.stable(d, max.sx = 3)"),
            ("TAN", partial(learn, method="tan", group="HR"), "bn.fit(tree.bayes(d, 'HR'), d)"),
            (
                "Arc strength, 10 plain climbs",
                partial(bnapp.arc_strength, data, 10, perturbations=0),
                "boot.strength(d, R = 10, algorithm = 'hc')",
            ),
            (
                "Cross-validation, 5 plain climbs",
                partial(bnapp.cross_validate, data, {"plain": plain_options}, 5),
                "bn.cv(d, 'hc', k = 5)",
            ),
        ]
        for feature, function, call in jobs:
            function()
            yield _build_comparison_row(
                feature,
                f"alarm, {row_count:,} rows",
                measure_seconds(function),
                peers.run_bnlearn(data, call),
            )


def _benchmark_missing_values(alarm: Network) -> Iterator[BenchmarkRow]:
    test_data = bnapp.sample(alarm, 20_000, 1)
    for row_count in (10_000, 100_000):
        complete_data = bnapp.sample(alarm, row_count, 0)
        mask = np.random.default_rng(2).random(complete_data.codes.shape) < 0.2
        data = replace(complete_data, codes=np.where(mask, MISSING, complete_data.codes))
        seconds, network = _time_call(partial(bnapp.learn, data))
        networks = {
            "all rows": network,
            "mode filled": bnapp.learn(_impute_modes(data)),
            "complete rows": bnapp.learn(data.select_rows(~find_incomplete_rows(data))),
            "the true network": alarm,
        }
        scores = (
            f"{label} {compute_log_probabilities(model, test_data).mean():.3f}"
            for label, model in networks.items()
        )
        case = f"alarm, {row_count:,} rows, 20% blank"
        yield BenchmarkRow("Learning with blanks", "Python", case, seconds)
        goal = "all rows beat mode filled and complete rows"
        yield BenchmarkRow(
            "Held-out log score", "Python", case, measurement="; ".join(scores), goal=goal
        )


def _impute_modes(data: Dataset) -> Dataset:
    modes = [[np.bincount(column[column != MISSING]).argmax()] for column in data.codes]
    return replace(data, codes=np.where(data.codes == MISSING, modes, data.codes).astype(np.int8))


def _measure_search_process(row_count: int) -> tuple[float, int]:
    """Return the search time in seconds, and the peak memory of its subprocess in bytes."""
    with TemporaryDirectory() as directory:
        output_path = Path(directory, "seconds")
        _, peak_bytes = measure_process(
            [sys.executable, "-c", _SCALING_SCRIPT, row_count, output_path]
        )
        return float(output_path.read_text()), peak_bytes


def _benchmark_scaling() -> Iterator[BenchmarkRow]:
    (small_seconds, _), (large_seconds, peak_bytes) = map(
        _measure_search_process, (100_000, 1_000_000)
    )
    case = "1,000,000 rows by 40 columns"
    yield BenchmarkRow("Default search", "Python", case, large_seconds)
    ratio = large_seconds / small_seconds
    measurement = f"{ratio:.1f} times the time of 100,000 rows; {peak_bytes / 1e6:,.0f} MB"
    yield BenchmarkRow(
        "Growth and peak memory", "Python", case, measurement=measurement, goal="≤ 12 times; < 2 GB"
    )


def _build_comparison_row(
    feature: str, case: str, seconds: float, run: peers.SearchRun | None
) -> BenchmarkRow:
    if run is None:
        return BenchmarkRow(feature, "Python", case, seconds)
    return BenchmarkRow(feature, "Python", case, seconds, run.peer, run.seconds)
