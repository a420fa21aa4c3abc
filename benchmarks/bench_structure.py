"""Learning from simulated numeric data, compared with R's bnlearn if it is on PATH."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bnapp
from benchmarks import learning_peers as peers
from benchmarks.measure import BenchmarkRow, measure_process
from benchmarks.simulated_networks import (
    KINDS,
    count_wrong_links,
    simulate_age_example,
    simulate_network,
)

_FEATURE, _FIRST_SEED = "Learning from numbers", 1_000
_ROW_COUNTS = (1_000, 5_000, 50_000)
_AGE_RUN_COUNTS = {1_000: 100, 10_000: 100, 100_000: 40}
_SEED_COUNTS = {10: 3, 20: 1, 50: 1}
"""By variable count. bnlearn takes most of the time."""
_SCALING_SCRIPT = """
import pathlib, sys, time, bnapp
from benchmarks.simulated_networks import simulate_network
bnapp.learn(simulate_network("curved", 4, 200, 0)[0])
data = bnapp.read_data(simulate_network("curved", 30, int(sys.argv[1]), 1000)[0])
start = time.perf_counter()
bnapp.learn(data)
pathlib.Path(sys.argv[2]).write_text(str(time.perf_counter() - start))
"""


def run_benchmarks() -> Iterator[BenchmarkRow]:
    bnapp.learn(simulate_network("curved", 4, 200, 0)[0])  # Import the lazy modules.
    yield from map(_benchmark_age_example, _AGE_RUN_COUNTS)
    for kind in KINDS:
        for variable_count, seed_count in _SEED_COUNTS.items():
            # bnlearn takes over a minute on 50 mixed variables.
            is_limited = kind != "gaussian" and variable_count == 50
            yield _benchmark_recovery(kind, 30 if is_limited else variable_count, seed_count)
    yield _benchmark_scaling()


def _benchmark_age_example(row_count: int) -> BenchmarkRow:
    false_count, effects, errors, run_count = 0, [], [], _AGE_RUN_COUNTS[row_count]
    for seed in range(_FIRST_SEED, _FIRST_SEED + run_count):
        frame = simulate_age_example(row_count, seed, is_curved=seed % 2 == 1)
        network = bnapp.learn(frame)
        false_count += {"drug", "death"} in map(set, network.arcs)
        effects.append(_compute_gap(network, "do"))
        data_gap = 100 * np.diff(frame.groupby("drug")["death"].mean()).item()
        errors.append(_compute_gap(network, "given") - data_gap)
    effect_count, gap_count = (np.sum(np.abs(values) <= 1) for values in (effects, errors))
    measurement = (
        f"of {run_count} runs: false arc in {false_count}, effect within 1 point in {effect_count},"
        f" gap within 1 point in {gap_count} (mean {np.mean(errors):.2f}, SD {np.std(errors):.2f})"
    )
    case = f"Age drives a drug and death, {row_count:,} simulated rows"
    return BenchmarkRow(_FEATURE, "Python", case, measurement=measurement, goal="arc in 5%")


def _compute_gap(network: bnapp.Network, parameter: str) -> float:
    """Return the difference in deaths, in points, when the drug is `given` or set by `do`."""
    untreated, treated = (
        bnapp.posteriors(network, **{parameter: {"drug": drug}})["death"]["1"] for drug in (0, 1)
    )
    return 100 * (treated - untreated)


def _benchmark_recovery(kind: str, variable_count: int, seed_count: int) -> BenchmarkRow:
    """Sum the wrong links over the seeds. The times are means at the largest row count."""
    error_counts = dict.fromkeys(_ROW_COUNTS, 0)
    times, peer_times, peer_error_count, arc_count = [], [], 0, 0
    for seed in range(_FIRST_SEED, _FIRST_SEED + seed_count):
        for row_count in _ROW_COUNTS:
            frame, true_arcs = simulate_network(kind, variable_count, row_count, seed)
            data, start_time = bnapp.read_data(frame), time.perf_counter()
            arcs = bnapp.learn(data).arcs
            seconds = time.perf_counter() - start_time
            error_counts[row_count] += sum(count_wrong_links(arcs, true_arcs))
        times.append(seconds)
        arc_count += len(true_arcs)
        if peer_run := peers.run_bnlearn(frame, "{graph <- hc(d); bn.fit(graph, d); graph}"):
            peer_times.append(peer_run.seconds)
            peer_error_count += sum(count_wrong_links(peer_run.arcs, true_arcs))
    errors = ", ".join(f"{count} at {rows:,} rows" for rows, count in error_counts.items())
    peer_errors = f"; bnlearn {peer_error_count}" if peer_times else ""
    return BenchmarkRow(
        _FEATURE,
        "Python",
        f"Simulated {kind} networks, {variable_count} variables, {_ROW_COUNTS[-1]:,} rows",
        float(np.mean(times)),
        "bnlearn hc and bn.fit" if peer_times else "",
        float(np.mean(peer_times)) if peer_times else None,
        f"wrong links for {arc_count} arcs: {errors}{peer_errors}",
        "no more wrong links than bnlearn, in half its time",
    )


def _benchmark_scaling() -> BenchmarkRow:
    times = []
    with TemporaryDirectory() as directory:
        for row_count in (10_000, 100_000):
            path = Path(directory) / "seconds"
            _, peak_bytes = measure_process(
                [sys.executable, "-c", _SCALING_SCRIPT, row_count, path]
            )
            times.append(float(path.read_text()))
    return BenchmarkRow(
        _FEATURE,
        "Python",
        "100,000 simulated rows of 30 mixed columns",
        times[1],
        measurement=f"{times[1] / times[0]:.1f} times 10,000 rows, {peak_bytes / 1e6:,.0f} MB",
        goal="at most 12 times, under 1 GB",
    )
