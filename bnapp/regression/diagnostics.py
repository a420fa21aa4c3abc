"""Sampler diagnostics from arviz-stats, which is imported on first use: it loads scipy.stats.

Arrays of chains have the shape (steps, chains, dimensions).
"""

import numpy as np

from bnapp.model.arrays import Floats


def compute_ess(chains: Floats) -> Floats:
    """Return the effective sample size of each dimension's mean, from split chains."""
    from arviz_stats.base import array_stats

    return array_stats.ess(chains, chain_axis=1, draw_axis=0, method="mean")


def compute_r_hat(chains: Floats) -> Floats:
    """Return each dimension's split R-hat, which is infinite if no chain moves.

    The rank-normalised variant would take about as long as the fit.
    """
    from arviz_stats.base import array_stats

    with np.errstate(divide="ignore", invalid="ignore"):
        return array_stats.rhat(chains, chain_axis=1, draw_axis=0, method="split")


def estimate_pareto_shapes(log_weights: Floats) -> Floats:
    """Return the Pareto shape k of each row's largest weights, or infinity if the fit fails.

    Above 0.5 the weights have infinite variance.
    """
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        shapes = array_stats.pareto_khat(log_weights, chain_axis=None, r_eff=1, log_weights=True)
    return np.nan_to_num(shapes, nan=np.inf)
