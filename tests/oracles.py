"""Brute-force reference implementations, seeded random networks and external test files."""

import gzip
import importlib.util
from pathlib import Path

import numpy as np
import pytest

from bnapp import Network

SHARED_DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"


def get_shared_path(name):
    """Return the path of an external test file, or skip the test if it does not exist."""
    if not (SHARED_DATA_DIRECTORY / name).exists():
        pytest.skip(f"the external test file ../shared/data/{name} is absent")
    return SHARED_DATA_DIRECTORY / name


def get_repository_path(name):
    """Return the path of pgmpy's copy of a network from the bnlearn repository."""
    package = Path(importlib.util.find_spec("pgmpy").origin).parent
    return package / "utils" / "example_models" / f"{name}.bif.gz"


def read_repository_text(name):
    return gzip.decompress(get_repository_path(name).read_bytes()).decode()


def make_random_network(
    seed, variable_count=7, state_range=(1, 4), zero_proportion=0.0, max_parents=3
):
    """Build a network in non-topological order, with about `zero_proportion` of its cells 0."""
    rng = np.random.default_rng(seed)
    names = [f"v{index}" for index in range(variable_count)]
    sizes = {name: rng.integers(state_range[0], state_range[1] + 1) for name in names}
    order = [str(name) for name in rng.permutation(names)]
    parents, tables = {}, {}
    for index, name in enumerate(order):
        parent_count = rng.integers(0, min(index, max_parents) + 1)
        parents[name] = [order[parent] for parent in rng.permutation(index)[:parent_count]]
        table = rng.random([sizes[axis] for axis in (*parents[name], name)]) + 0.01
        is_maximum = table == table.max(-1, keepdims=True)
        table *= (rng.random(table.shape) >= zero_proportion) | is_maximum
        tables[name] = table / table.sum(-1, keepdims=True)
    states = {
        name: [f"s{code}" for code in range(state_count)] for name, state_count in sizes.items()
    }
    return Network(states, parents, tables)


def enumerate_joint(network, given=None, do=None, tables=None):
    """Compute P(all variables, given | do) with one axis per variable, by brute force."""
    operands = []
    for axis, name in enumerate(network.variables):
        states = network.states(name)
        if name in (do or {}):
            operands += [np.array([float(state == do[name]) for state in states]), [axis]]
        else:
            table = (tables or {}).get(name, network.table(name))
            operands += [table, list(map(network.variables.index, network.get_family(name)))]
        finding = (given or {}).get(name)
        if finding is not None:
            likelihoods = (
                dict.fromkeys(states, 0) | {finding: 1} if isinstance(finding, str) else finding
            )
            weights = [likelihoods[state] for state in states]
            operands += [np.array(weights, float), [axis]]
    return np.einsum(*operands, range(len(network.variables)))


def compute_marginal(network, joint, names):
    """Sum an array from `enumerate_joint` over all axes but `names`, in that order."""
    return np.einsum(joint, range(joint.ndim), [network.variables.index(name) for name in names])


def to_pyagrum(network):
    import pyagrum as gum

    model = gum.BayesNet()
    for name in network.variables:
        model.add(gum.LabelizedVariable(name, name, list(network.states(name))))
    for name in network.variables:
        # pyAgrum's arrays list the parents in reverse.
        for parent in reversed(network.parents(name)):
            model.addArc(parent, name)
        model.cpt(name).fillWith(network.table(name).ravel().tolist())
    return model
