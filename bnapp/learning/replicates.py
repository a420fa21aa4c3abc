"""Random replicates of a fitted network, whose variation is the uncertainty of its parameters."""

from collections.abc import Container, Iterable, Iterator

import numpy as np
from numpy.random import Generator

from bnapp.learning.counts import count_groups
from bnapp.model.arrays import Floats
from bnapp.model.compilation import select_regression
from bnapp.model.dataset import CountSource
from bnapp.model.network import Network

_MAX_REFIT_ROWS = 3_000


def compute_concentrations(
    network: Network, data: CountSource, names: Iterable[str], prior: float
) -> dict[str, Floats]:
    """Return the Dirichlet parameters of the tables of `names`. `data` is aligned to `network`."""
    families, concentrations = {name: network.get_family(name) for name in names}, {}
    for name, counts in zip(families, count_groups(data, [*families.values()]), strict=True):
        table = network.table(name) * (counts.sum(axis=-1, keepdims=True) + prior)
        concentrations[name] = table.clip(prior / table.shape[-1])
    return concentrations


def iter_replicates(
    network: Network,
    data: CountSource,
    observed_names: Container[str],
    prior: float,
    rng: Generator,
) -> Iterator[Network]:
    """Yield networks with Dirichlet draws of the given tables, and bootstrapped regressions.

    In this Bayesian bootstrap, a row that stands for w cases gets a Gamma(w) weight. Of large data
    only a sample is refitted, so the replicates have the right spread but a different centre.
    """
    from bnapp.learning.regressions.fitting import refit_regression  # It loads SciPy.

    arguments = network.to_arguments()
    concentrations = compute_concentrations(network, data, arguments["tables"], prior)
    sample = data.sample_rows(_MAX_REFIT_ROWS, rng)
    columns = sample.to_columns(network)
    case_counts = np.ones(len(sample)) if sample.weights is None else sample.weights
    case_counts = case_counts * (data.case_count / sample.case_count)
    names = [name for name in network.variables if select_regression(network, name, observed_names)]
    while True:
        for name, concentration in concentrations.items():
            table = rng.standard_gamma(concentration) + 1e-300
            arguments["tables"][name] = table / table.sum(axis=-1, keepdims=True)
        weights = rng.standard_gamma(case_counts)
        for name in names:
            cpd = refit_regression(network.regressions[name], columns, name, weights)
            arguments["regressions"][name] = cpd
        yield Network(**arguments)
