"""The summary of a numeric variable whose neighbours are known, computed without its bins.

Its conditional distribution can be much narrower than a bin, or lie beyond the last one.
"""

from collections.abc import Sequence

import numpy as np

from bnapp.inference.likelihood_weighting import normalise_log_weights
from bnapp.inference.propagation import compute_log
from bnapp.model.arrays import Floats
from bnapp.model.cpds import NumericCPD
from bnapp.model.network import Network
from bnapp.model.numeric import Columns, NumericSummary, is_number, summarise_points

_GRID = np.linspace(0, 1, 65)
_REFINEMENT_COUNT = 3
_TAIL_PROBABILITY = 1e-4


def list_required_variables(
    network: Network, name: str, children: Sequence[str]
) -> set[str] | None:
    """Return what `summarise_conditional` needs, or None if a family has no regression."""
    if not all(variable in network.regressions for variable in (name, *children)):
        return None
    parents = (network.regressions[variable].variables for variable in (name, *children))
    return set(children).union(*parents) - {name}


def summarise_conditional(
    network: Network, name: str, children: Sequence[str], columns: Columns
) -> NumericSummary:
    """Summarize `name` by row, given its parents, and `children` with their other parents."""
    cpd = network.regressions[name]
    assert isinstance(cpd, NumericCPD)
    if not children:
        return cpd.summarise(columns)
    columns = {member: values[:, None] for member, values in columns.items()}
    row_count, scale = len(columns[children[0]]), network.scales[name]

    def compute_log_weights(points: Floats) -> Floats:
        family = {**columns, name: points}
        log_weights = cpd.compute_log_likelihood(points, family)
        for child in children:
            regression = network.regressions[child]
            log_weights = log_weights + regression.compute_log_likelihood(family[child], family)
        return log_weights

    def evaluate_grid(grid: Floats) -> tuple[Floats, Floats]:
        points = np.round(grid) if cpd.is_integer else grid
        log_weights = compute_log_weights(points) + compute_log(np.gradient(grid, axis=1))
        return points, np.where(np.isin(points, cpd.atoms), -np.inf, log_weights)

    # The first grid follows the data's density. Each later one spans the previous one's mass.
    centres = scale.points.mean(axis=1)
    margins = np.ptp(scale.points) * 4.0 ** np.arange(-3, 3)
    grid = np.hstack([centres[0] - margins[::-1], centres, centres[-1] + margins])
    margin = 0.4999 * cpd.is_integer
    grid = np.tile(grid.clip(cpd.minimum - margin, cpd.maximum + margin), (row_count, 1))
    points, log_weights = evaluate_grid(grid)
    for _ in range(_REFINEMENT_COUNT):
        cdf = normalise_log_weights(log_weights)[0].cumsum(axis=1)
        first = (cdf < _TAIL_PROBABILITY).sum(axis=1) - 1
        last = (cdf < 1 - _TAIL_PROBABILITY).sum(axis=1) + 1
        low, high = np.take_along_axis(grid, np.c_[first, last].clip(0, len(grid.T) - 1), 1).T
        grid = low[:, None] + np.outer(high - low, _GRID)
        points, log_weights = evaluate_grid(grid)
    # Each atom is repeated, so that quantiles do not interpolate across its mass.
    atoms = np.tile(np.compress(is_number(cpd.atoms), cpd.atoms).repeat(3), (row_count, 1))
    if atoms.size:
        atom_weights = compute_log_weights(atoms) + np.resize([-20, 0, -20], len(atoms.T))
        points, log_weights = np.hstack([points, atoms]), np.hstack([log_weights, atom_weights])
    order = points.argsort(axis=1, kind="stable")
    points, log_weights = (np.take_along_axis(array, order, 1) for array in (points, log_weights))
    return summarise_points(points, normalise_log_weights(log_weights)[0], cpd.is_integer)
