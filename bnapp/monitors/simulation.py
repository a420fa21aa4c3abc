"""Simulated rows for demonstrating the monitors on a model without data."""

from dataclasses import replace

import numpy as np

from bnapp.inference.assignments import sample
from bnapp.learning.inputs import create_rng
from bnapp.model.dataset import Dataset
from bnapp.model.network import Network

_ROW_COUNT, _DRIFT_WEIGHT = 1_000, 0.4


def find_drift_variable(network: Network) -> str:
    """Return the first non-deterministic variable in topological order."""
    order = network.graph.order
    names = filter(network.can_compile, order)
    return next((name for name in names if network.table(name).max(axis=-1).min() < 1), order[0])


def simulated_rows(network: Network, drift: bool = False, seed: int = 0) -> Dataset:
    """Sample 1,000 rows on which to try the monitors.

    Parameters
    ----------
    network
        The network to sample.
    drift
        Whether the second half moves 40% of the probability of the first non-deterministic
        variable to its rarest possible state.
    seed
        The seed of the sample.

    Returns
    -------
    Dataset
        The rows, with a column for each variable.

    Raises
    ------
    InputError
        If `seed` is not a non-negative integer.
    """
    rng, drifted_network = create_rng(seed), network
    if drift:
        name = find_drift_variable(network)
        table = network.table(name)
        min_codes = np.where(table > 0, table, np.inf).argmin(axis=-1, keepdims=True)
        shift = _DRIFT_WEIGHT * (min_codes == np.arange(table.shape[-1]))
        drifted_network = network.with_tables({name: (1 - _DRIFT_WEIGHT) * table + shift})
    before, after = (sample(model, _ROW_COUNT // 2, rng) for model in (network, drifted_network))
    numbers = {
        v: np.append(values, after.measurements[v]) for v, values in before.measurements.items()
    }
    return replace(before, codes=np.hstack([before.codes, after.codes]), measurements=numbers)
