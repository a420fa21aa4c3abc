"""Random causal queries, for comparison with exact enumeration."""

import numpy as np

from bnapp import Network
from bnapp.causal.query import CausalQuery


def make_random_query(seed):
    """Return a network and a query, with 4 to 7 measured and 1 to 4 hidden variables."""
    rng = np.random.default_rng(seed)
    measured_names = [f"v{index}" for index in range(rng.integers(4, 8))]
    parents = {
        name: [parent for parent in measured_names[:index] if rng.random() < 0.45]
        for index, name in enumerate(measured_names)
    }
    hidden_names = [f"u{index}" for index in range(rng.integers(1, 5))]
    for name in hidden_names:
        children = sorted(rng.choice(len(measured_names), 2 + (rng.random() < 0.15), replace=False))
        parents[name] = (
            [measured_names[children[0] - 1]] if children[0] and rng.random() < 0.2 else []
        )
        for child in children:
            parents[measured_names[child]].append(name)
    states = {name: list("abc")[: 2 + (rng.random() < 0.15)] for name in parents}
    shapes = {name: [len(states[parent]) for parent in parents[name]] for name in parents}
    tables = {name: rng.dirichlet([1.5] * len(states[name]), shapes[name]) for name in parents}
    network = Network(states, parents, tables)
    outcome = measured_names[-1 - (rng.random() < 0.2)]
    candidates = rng.permutation([name for name in measured_names if name != outcome])
    treatment, extra_treatment, condition = map(str, candidates[:3])
    treatments = [treatment, extra_treatment] if rng.random() < 0.3 else [treatment]
    given = [condition] * (rng.random() < 0.3)
    return network, CausalQuery.from_arcs(network, treatments, outcome, given, hidden_names)
