"""Inference and the explanation search, compared with pyAgrum."""

import statistics
from collections.abc import Iterator
from functools import partial
from itertools import cycle, product
from typing import Any

import numpy as np
import pyagrum as gum

import bnapp
from benchmarks.measure import BenchmarkRow, measure_seconds
from tests.oracles import get_repository_path, to_pyagrum

NETWORKS = ("alarm", "hepar2", "win95pts", "andes", "pigs", "munin")
ENGINES = (gum.LazyPropagation, gum.ShaferShenoyInference)
CAUSES = (
    *("HYPOVOLEMIA", "LVFAILURE", "ANAPHYLAXIS", "INSUFFANESTH", "PULMEMBOLUS"),
    *("INTUBATION", "KINKEDTUBE", "DISCONNECT", "TPR", "CO"),
)


def run_benchmarks() -> Iterator[BenchmarkRow]:
    ratios = []
    for name in NETWORKS:
        row = _measure_marginals(name)
        ratios.append((row.peer_seconds or 0) / (row.bnapp_seconds or 1))
        yield row
    geometric_mean = f"{statistics.geometric_mean(ratios):.1f} times as fast"
    yield BenchmarkRow(
        "All marginals",
        "Python",
        "geometric mean of the six",
        measurement=geometric_mean,
        goal="10×",
    )
    for target_count in (8, 10):
        yield _measure_explanation(CAUSES[:target_count])


def sample_evidence(
    network: bnapp.Network, query_count: int = 10, finding_count: int = 5
) -> list[dict[str, str]]:
    """Return `count` evidence sets, each of `finding_count` random variables of a sampled case."""
    rng = np.random.default_rng(0)
    cases = bnapp.sample(network, query_count, seed=0).to_frame()
    return [
        {str(name): case[name] for name in rng.permutation(network.variables)[:finding_count]}
        for _, case in cases.iterrows()
    ]


def _measure_marginals(name: str) -> BenchmarkRow:
    network = bnapp.read_network(get_repository_path(name))
    model = to_pyagrum(network)
    queries = sample_evidence(network, 2 if name == "munin" else 10)

    def run_bnapp() -> None:
        for given in queries:
            bnapp.posteriors(network, given)

    def run_pyagrum(engine: Any) -> None:
        for given in queries:
            engine.setEvidence(given)
            engine.makeInference()
            for node in range(len(network.variables)):
                engine.posterior(node)

    run_bnapp()
    times = []
    for engine_type, thread_count in product(ENGINES, {1, gum.getMaxNumberOfThreads()}):
        engine = engine_type(model)
        engine.setNumberOfThreads(thread_count)
        times.append(measure_seconds(partial(run_pyagrum, engine)))
    peer_seconds = min(times)
    bnapp_seconds = measure_seconds(run_bnapp) / len(queries)
    return BenchmarkRow(
        "All marginals",
        "Python",
        name,
        bnapp_seconds,
        "pyAgrum",
        peer_seconds / len(queries),
        goal="4×",
    )


def _measure_explanation(targets: tuple[str, ...]) -> BenchmarkRow:
    network = bnapp.example_network("alarm")
    model = to_pyagrum(network)
    queries = cycle({"BP": bp, "HRBP": "HIGH", "SAO2": "LOW"} for bp in ("LOW", "NORMAL", "HIGH"))
    engine = gum.LazyPropagation(model)
    engine.addJointTarget(set(targets))

    def compute_joint(given: dict[str, str]) -> np.ndarray:
        engine.setEvidence(given)
        return engine.jointPosterior(set(targets)).reorganize(list(targets[::-1])).toarray()

    def run_pyagrum() -> float:
        """Compute every GBF and select the top ten, without the conciseness test."""
        prior, posterior = compute_joint({}), compute_joint(next(queries))
        for axis in range(len(targets)):
            prior, posterior = (
                np.concatenate([table, table.sum(axis, keepdims=True)], axis)
                for table in (prior, posterior)
            )
        prior, posterior = prior.ravel()[:-1], posterior.ravel()[:-1]
        factors = posterior * (1 - prior) / (prior * (1 - posterior))
        return factors[np.argpartition(-factors, 10)[:10]].max()

    bnapp_seconds = measure_seconds(lambda: bnapp.explain(network, next(queries), targets))
    case = f"{len(targets)} alarm variables"
    return BenchmarkRow(
        "Explanation",
        "Python",
        case,
        bnapp_seconds,
        "pyAgrum + numpy",
        measure_seconds(run_pyagrum),
        goal="2×",
    )
