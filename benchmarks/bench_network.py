"""Case scoring compared with pyAgrum, and graph layout with Graphviz."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyagrum as gum

import bnapp
from benchmarks.measure import BenchmarkRow, measure_seconds
from bnapp.charts.graph import GraphDrawing
from bnapp.charts.layout import compute_layered_layout
from bnapp.prediction.case_scoring import simulated_cases
from tests.oracles import get_repository_path, to_pyagrum


def run_benchmarks() -> Iterator[BenchmarkRow]:
    for name, missing_proportion in (("alarm", 0.3), ("barley", 0)):
        for row_count in (1_000, 10_000):
            yield _measure_scoring(name, row_count, missing_proportion)
    for name in ("hepar2", "link"):
        yield _measure_layout(name)


def _measure_scoring(name: str, row_count: int, missing_proportion: float) -> BenchmarkRow:
    network = bnapp.read_network(get_repository_path(name))
    target = network.graph.order[0]
    frame = (
        simulated_cases(network, row_count, missing_proportion)
        .to_frame()
        .drop(columns=target)
        .astype("str")
    )
    model = to_pyagrum(network)

    def score_with_bnapp() -> np.ndarray:
        return bnapp.score_cases(network, frame, [target]).forecasts[target].T

    def score_with_pyagrum() -> None:
        engine = gum.LazyPropagation(model)
        engine.addTarget(target)
        posteriors = []
        for case in frame.to_dict("records"):
            engine.setEvidence({key: state for key, state in case.items() if pd.notna(state)})
            posteriors.append(engine.posterior(target).toarray())
        peer_results.append(np.array(posteriors))

    peer_results: list[np.ndarray] = []
    case = f"{name}, {row_count:,} rows, {missing_proportion:.0%} blank"
    row = BenchmarkRow(
        "Score cases",
        "Python",
        case,
        measure_seconds(score_with_bnapp),
        "pyAgrum",
        measure_seconds(score_with_pyagrum),
    )
    np.testing.assert_allclose(score_with_bnapp(), peer_results[-1], atol=1e-9)
    return row


def _measure_layout(name: str) -> BenchmarkRow:
    graph = bnapp.read_network(get_repository_path(name)).graph

    def compute_layout() -> object:
        compute_layered_layout.cache_clear()
        return GraphDrawing(graph).geometry

    seconds = measure_seconds(compute_layout)
    case = f"{name}, {len(graph.variables)} nodes"
    if not (dot := shutil.which("dot")):
        return BenchmarkRow(
            "Graph layout", "Python", case, seconds, measurement="no peer: dot is absent"
        )
    text = bnapp.write_graph(graph, "dot").encode()
    run_dot = partial(subprocess.run, [dot, "-Tplain"], input=text, capture_output=True, check=True)
    return BenchmarkRow(
        "Graph layout", "Python", case, seconds, "Graphviz dot", measure_seconds(run_dot)
    )
