"""All sensitivity functions of one query, compared with pyAgrum's family posteriors and numpy."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

import bnapp
from benchmarks.measure import BenchmarkRow, measure_seconds
from bnapp.model.arrays import Floats
from bnapp.model.network import Network
from bnapp.sensitivity.functions import compute_sensitivity_functions
from tests.oracles import get_repository_path, to_pyagrum

type States = Mapping[str, str]

PEER = "pyAgrum (its faster engine) + numpy"
FINDING_COUNT = 5


def make_query(network: Network) -> tuple[States, States]:
    """Return a target in the middle of the graph, and leaf findings from one simulated case."""
    case = bnapp.sample(network, 1, seed=0).to_frame().iloc[0]
    leaves = [name for name in network.variables if not network.children(name)]
    internal_nodes = [name for name in network.graph.order if network.children(name)]
    observed_names = np.random.default_rng(0).permutation(leaves)[:FINDING_COUNT].tolist()
    target = internal_nodes[len(internal_nodes) // 2]
    return {target: case[target]}, {name: case[name] for name in observed_names}


def compute_derivatives(network: Network, target: States, given: States) -> Floats:
    return compute_sensitivity_functions(network, target, given).derivative


def build_ranking_table(network: Network, target: States, given: States) -> pd.DataFrame:
    return bnapp.rank_parameters(network, target, given).table


def compute_peer_derivatives(
    engine: Any, network: Network, target: States, given: States
) -> Floats:
    """Use P(family | evidence) and P(family | target, evidence). A parameter at 0 or 1 gets NaN."""
    posteriors, probabilities = [], []
    for evidence in (given, {**given, **target}):
        engine.setEvidence(dict(evidence))
        engine.makeInference()
        probabilities.append(engine.evidenceProbability())
        tables = []
        for name in network.variables:
            family = network.get_family(name)
            tensor = engine.jointPosterior(set(family)) if family[1:] else engine.posterior(name)
            axes = tensor.names[::-1]
            tables.append(tensor.toarray().transpose([axes.index(axis) for axis in family]))
        posteriors.append(tables)
    answer, derivatives = probabilities[1] / probabilities[0], []
    with np.errstate(all="ignore"):
        for name, without_target, with_target in zip(network.variables, *posteriors, strict=True):
            table, difference = network.table(name), answer * (with_target - without_target)
            other_axes = difference.sum(axis=-1, keepdims=True) - difference
            derivatives.append((difference / table - other_axes / (1 - table)).ravel())
    return np.concatenate(derivatives)


def run_benchmarks() -> Iterator[BenchmarkRow]:
    for name, derivative_goal in (("hepar2", "10×"), ("andes", "10×"), ("pathfinder", "2×")):
        network = bnapp.read_network(get_repository_path(name))
        args, model = (network, *make_query(network)), to_pyagrum(network)
        engines = [gum.LazyPropagation(model), gum.ShaferShenoyInference(model)]
        for engine in engines:
            engine.setNumberOfThreads(1)
        peers = [partial(compute_peer_derivatives, engine, *args) for engine in engines]
        is_interior = (network.parameters > 1e-3) & (network.parameters < 1 - 1e-3)
        derivatives, expected = compute_derivatives(*args), peers[0]()
        np.testing.assert_allclose(derivatives[is_interior], expected[is_interior], atol=1e-6)

        case = f"{name}, {len(network.parameters):,} parameters"
        peer_seconds = min(map(measure_seconds, peers))
        for feature, function, goal in (
            ("All sensitivity functions", compute_derivatives, derivative_goal),
            ("Ranked table of parameters", build_ranking_table, "2×"),
        ):
            seconds = measure_seconds(partial(function, *args))
            yield BenchmarkRow(feature, "Python", case, seconds, PEER, peer_seconds, goal=goal)
