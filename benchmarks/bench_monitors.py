"""Time every variable's Z paths against refitting and querying pyAgrum for each row."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyagrum as gum

import bnapp
from benchmarks.measure import BenchmarkRow, measure_seconds
from bnapp.model.arrays import Floats
from bnapp.monitors.config import build_config
from bnapp.monitors.node import z_paths
from bnapp.monitors.overview import monitor_overview, run_direct_tests
from tests.oracles import to_pyagrum

KINDS = ("marginal", "conditional")


def compute_pyagrum_paths(net: bnapp.Network, data: bnapp.Dataset, kind: str) -> Floats:
    """Keep running counts, so that each refit only refills pyAgrum's tables."""
    model, names, alpha = to_pyagrum(net), net.variables, max(net.structure.sizes)
    counts = [np.full(net.table(v).shape, alpha / len(net.states(v))) for v in names]
    forecasts = [np.empty((len(data), len(net.states(v)))) for v in names]
    for row, codes in enumerate(data.codes.T.tolist()):
        for name, table, family in zip(names, counts, net.structure.families, strict=True):
            model.cpt(name).fillWith(table.ravel().tolist()).normalizeAsCPT()
            table[tuple(codes[v] for v in family)] += 1
        engine = gum.LazyPropagation(model)
        engine.setNumberOfThreads(1)
        if kind == "conditional":
            engine.setEvidence(dict(zip(names, codes, strict=True)))
        for name, code, forecast in zip(names, codes, forecasts, strict=True):
            if kind == "conditional":
                engine.eraseEvidence(name)
            forecast[row] = engine.posterior(name).tolist()
            if kind == "conditional":
                engine.addEvidence(name, code)
    paths = []
    for forecast, column in zip(forecasts, data.codes, strict=True):
        expected = -(forecast * np.log(forecast)).sum(axis=1)
        variance = (forecast * np.log(forecast) ** 2).sum(axis=1) - expected**2
        excess = -np.log(forecast[np.arange(len(forecast)), column]) - expected
        paths.append(excess.cumsum() / np.sqrt(np.maximum(variance.cumsum(), 1e-300)))
    return np.transpose(paths)


def run_benchmarks() -> Iterator[BenchmarkRow]:
    diabetes, alarm = bnapp.example_project("diabetes"), bnapp.example_network("alarm")
    assert diabetes.network is not None and diabetes.data is not None
    cases = {"diabetes": (diabetes.network, diabetes.data)}
    cases |= {f"alarm, {n:,} rows": (alarm, bnapp.sample(alarm, n)) for n in (500, 5_000)}
    for case, (net, data) in cases.items():
        for kind in KINDS:
            start_time = time.perf_counter()
            expected = compute_pyagrum_paths(net, data, kind)
            peer_seconds = time.perf_counter() - start_time
            np.testing.assert_allclose(z_paths(net, data, kind)[50:], expected[50:], atol=1e-6)
            bnapp_seconds = measure_seconds(partial(z_paths, net, data, kind))
            yield BenchmarkRow(
                f"All {kind} Z paths",
                "Python",
                case,
                bnapp_seconds,
                "pyAgrum",
                peer_seconds,
                goal="100×",
            )
        yield BenchmarkRow(
            "First verdicts",
            "Python",
            case,
            measure_seconds(
                partial(run_direct_tests, build_config(net, data, None, "learned", None))
            ),
        )
        yield BenchmarkRow(
            "Verdicts with bands",
            "Python",
            case,
            measure_seconds(partial(monitor_overview, net, data)),
        )
    for row_count in (10_000, 100_000):
        data, case = bnapp.sample(alarm, row_count), f"alarm, {row_count:,} rows"
        for kind in KINDS:
            bnapp_seconds = measure_seconds(partial(z_paths, alarm, data, kind))
            per_row = f"{bnapp_seconds / row_count * 1e6:.1f} µs a row"
            yield BenchmarkRow(
                f"All {kind} Z paths",
                "Python",
                case,
                bnapp_seconds,
                measurement=per_row,
                goal="linear",
            )
    for row_count in (2_000_000, 20_000_000):
        data = bnapp.sample(diabetes.network, row_count)
        data = replace(data, weights=np.full(row_count, 2.0))
        bnapp_seconds = measure_seconds(partial(bnapp.global_monitor, diabetes.network, data))
        yield BenchmarkRow(
            "Global monitor", "Python", f"diabetes, {row_count:,} weighted rows", bnapp_seconds
        )
