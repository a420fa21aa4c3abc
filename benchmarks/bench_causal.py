"""The time of an effect with its interval, against DoWhy's bootstrap, and the intervals' coverage.

DoWhy is optional: it runs in this interpreter, or in the one that BNAPP_DOWHY_PYTHON names.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import BenchmarkRow, measure_seconds
from bnapp import Dataset, Network, effect, example_project, sample
from bnapp.causal.result import CausalEffect
from bnapp.examples.causal import find_true_network
from bnapp.model.arrays import Floats

RESAMPLE_COUNT, RUN_COUNT = 100, 1_000

type Simulation = Callable[[int], tuple[CausalEffect, Floats]]
"""Maps a seed to an estimate on simulated data, and the true value at each level."""


def run_benchmarks() -> Iterator[BenchmarkRow]:
    for is_numeric in (False, True):
        for row_count in (10_000, 100_000):
            yield _measure_speed(row_count, is_numeric)
    for case, simulation in build_simulations().items():
        levels, differences = measure_coverage(simulation, RUN_COUNT)
        text = f"{levels:.1%} of levels and {differences:.1%} of differences, in {RUN_COUNT:,} runs"
        feature = "95% intervals that cover"
        yield BenchmarkRow(feature, "Python", case, measurement=text, goal="93 to 97%")


def measure_coverage(simulation: Simulation, run_count: int) -> tuple[float, float]:
    """Return the coverage of the levels' intervals, and of the difference's interval."""
    level_hits, difference_hits = [], []
    for seed in range(run_count):
        result, true_values = simulation(seed)
        for interval, true_value in zip(result.intervals, true_values, strict=True):
            level_hits.append(interval.low <= true_value <= interval.high)
        difference = result.contrast().difference
        difference_hits.append(
            difference.low <= true_values[-1] - true_values[0] <= difference.high
        )
    return float(np.mean(level_hits)), float(np.mean(difference_hits))


def build_simulations(draws: int = 4_000) -> dict[str, Simulation]:
    hits, karma = (find_true_network(example_project(name).data) for name in ("hits", "karma"))
    assert hits and karma
    front_door = Network(
        dict.fromkeys("uxmy", ("0", "1")),
        {"x": "u", "m": "x", "y": "um"},
        {
            "u": [0.5, 0.5],
            "x": [[0.75, 0.25], [0.3, 0.7]],
            "m": [[0.8, 0.2], [0.25, 0.75]],
            "y": [[0.85, 0.15], [0.55, 0.45], [0.5, 0.5], [0.2, 0.8]],
        },
    )

    def make_simulation(
        network: Network, row_count: int, x: str, y: str, adjust: list[str] | None = None
    ) -> Simulation:
        outcome, hidden = {y: network.states(y)[-1]}, {"u"} & set(network.variables)
        truth = effect(network, network, x, outcome).do

        def run_simulation(seed: int) -> tuple[CausalEffect, Floats]:
            data = sample(network, row_count, 1_000_000 + seed)
            return effect(data, network, x, outcome, adjust, hidden, seed=seed, draws=draws), truth

        return run_simulation

    both_confounders = ["product type", "rating"]
    return {
        "strata, 2,000 rows": make_simulation(hits, 2_000, "days", "hit"),
        "strata, 150 rows": make_simulation(karma, 150, "hours", "weight"),
        "empty strata, 500 rows": make_simulation(hits, 500, "days", "hit", both_confounders),
        "front door, 1,000 rows": make_simulation(front_door, 1_000, "x", "y"),
        "numeric outcome and confounders, 1,000 rows": partial(_simulate_numeric_data, draws=draws),
        "12 confounders, 1,000 rows": partial(_simulate_many_confounders, draws=draws),
    }


def _simulate_numeric_data(seed: int, draws: int) -> tuple[CausalEffect, Floats]:
    rng = np.random.default_rng(1_000_000 + seed)
    a, b = rng.normal(size=(2, 1_000))
    x = rng.random(1_000) < 1 / (1 + np.exp(0.5 - 0.7 * a + 0.4 * b))
    y = 2 * x + a + 0.5 * b**2 + x * a + rng.normal(size=1_000) * (1 + x)
    labels, codes = (
        dict.fromkeys("abxy", ("low", "high")),
        np.array([a > 0, b > 0, x, y > 0], np.int8),
    )
    data = Dataset(labels, codes, measurements={"a": a, "b": b, "y": y})
    result = effect(data, _build_arcs(["a", "b"]), "x", "y", seed=seed, draws=draws)
    return result, np.array([0.5, 2.5])


def _simulate_many_confounders(seed: int, draws: int) -> tuple[CausalEffect, Floats]:
    rng, names = np.random.default_rng(1_000_000 + seed), [f"z{index}" for index in range(12)]
    z = rng.integers(0, 2, (12, 1_000))
    x = rng.random(1_000) < 1 / (1 + np.exp(2.4 - 0.4 * z.sum(0)))
    y = rng.random(1_000) < 0.05 + 0.05 * z.sum(0) + 0.15 * x
    data = Dataset(dict.fromkeys([*names, "x", "y"], ("0", "1")), np.array([*z, x, y], np.int8))
    result = effect(data, _build_arcs(names), "x", {"y": "1"}, seed=seed, draws=draws)
    return result, np.array([0.35, 0.5])


def _build_arcs(confounders: list[str]) -> list[tuple[str, str]]:
    return [("x", "y"), *((name, child) for name in confounders for child in "xy")]


def _measure_speed(row_count: int, is_numeric: bool) -> BenchmarkRow:
    """Time both libraries from a data frame. DoWhy uses its fastest estimator."""
    rng, names, shape = np.random.default_rng(row_count), ["a", "b", "c"], (row_count, 3)
    z = rng.normal(size=shape) if is_numeric else rng.integers(0, 2, shape)
    x = 1 * (rng.random(row_count) < 1 / (1 + np.exp(0.5 - z @ [0.8, 0.5, -0.4])))
    y = 2 * x + z @ [1, 2, 1] + rng.normal(size=row_count)
    frame, arcs = pd.DataFrame(z, columns=names).assign(x=x, y=y), _build_arcs(names)
    seconds = measure_seconds(
        lambda: effect(frame, arcs, "x", "y", draws=RESAMPLE_COUNT).contrast()
    )
    kind = "numeric" if is_numeric else "binary"
    case = f"{row_count:,} rows, 3 {kind} confounders, {RESAMPLE_COUNT} draws"
    build_row = partial(BenchmarkRow, "Effect with interval", "Python", case, seconds)
    with tempfile.TemporaryDirectory() as directory:
        frame.to_csv(path := Path(directory) / "rows.csv", index=False)
        python = os.environ.get("BNAPP_DOWHY_PYTHON", sys.executable)
        script = Path(__file__).with_name("dowhy_bootstrap.py")
        command = [python, str(script), str(path), str(RESAMPLE_COUNT), *names]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
    if "No module named 'dowhy'" in process.stderr:
        return build_row(measurement="DoWhy is not installed")
    process.check_returncode()
    peer_seconds, peer_effect = map(float, process.stdout.split()[-2:])
    assert abs(effect(frame, arcs, "x", "y").contrast().difference.value - peer_effect) < 0.05
    return build_row("DoWhy", peer_seconds, goal="10×")
