"""Closed forms for a network in which every variable is linear in its parents, with normal noise.

With B the coefficients (parent by child), c the intercepts and D the noise variances, the mean is
(I - B)^-T c and the covariance (I - B)^-T D (I - B)^-1. Given values v of the variables K, the mean
becomes m + S_.K S_KK^-1 (v - m_K) and the covariance S - S_.K S_KK^-1 S_K.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.cpds import NormalMixture, NumericCPD
from bnapp.model.network import Network


class LinearSystem(NamedTuple):
    """The regressions of a linear Gaussian network, indexed like its variables."""

    intercepts: Floats
    coefficients: Floats
    """Indexed by parent, then child."""
    variances: Floats


def get_linear_system(network: Network) -> LinearSystem | None:
    """Return the network's coefficients, or None if it is not linear Gaussian."""
    cpds = [network.regressions.get(name) for name in network.variables]
    if not all(map(_is_linear_gaussian, cpds)):
        return None
    system = LinearSystem(np.zeros(len(cpds)), np.zeros((len(cpds),) * 2), np.zeros(len(cpds)))
    for child, cpd in enumerate(cpds):
        assert isinstance(cpd, NumericCPD)
        system.variances[child] = math.exp(2 * cpd.log_scale.coefficients.sum())
        for term, [coefficient] in zip(cpd.location.terms, cpd.location.coefficients, strict=True):
            intercept = 1.0
            for feature in term:
                slope = np.diff(feature.values).item() / np.diff(feature.knots).item()
                system.coefficients[network.index(feature.variable), child] += coefficient * slope
                intercept = feature.values[0] - slope * feature.knots[0]
            system.intercepts[child] += coefficient * intercept
    return system


def compute_moments(network: Network, system: LinearSystem) -> tuple[Floats, Floats]:
    """Return the means and the covariance. `network` supplies only the topological order."""
    # Substitution in topological order gives independent variables a covariance of exactly 0.
    effects = np.eye(len(system.intercepts))
    for child in map(network.index, network.graph.order):
        effects[:, child] += effects @ system.coefficients[:, child]
    return system.intercepts @ effects, effects.T @ (system.variances[:, None] * effects)


def get_gaussian_moments(
    network: Network, do: Mapping[str, float] | None = None
) -> tuple[Floats, Floats] | None:
    """Return the means and the covariance under `do`, or None if they do not define the network."""
    if (system := get_linear_system(network)) is None:
        return None
    for name, value in (do or {}).items():
        index = network.index(name)
        system.intercepts[index] = value
        system.coefficients[:, index] = system.variances[index] = 0
    return compute_moments(network, system)


def condition_moments(
    means: Floats, covariance: Floats, indices: Sequence[int], values: Sequence[float]
) -> tuple[Floats, Floats, Floats]:
    """Return the conditional means and variances, and the log density of `values`.

    `means` and `covariance` may have leading axes, for a stack of distributions.
    """
    observed_indices, variances = np.array(indices, int), covariance.diagonal(0, -2, -1)
    # Variables may differ in scale by many orders of magnitude, so solve in standard units.
    scales = np.sqrt(variances[..., observed_indices, None])
    cross_covariance = covariance[..., observed_indices, :] / scales
    correlation = cross_covariance[..., observed_indices] / scales.mT
    deviations = (np.array(values, float) - means[..., observed_indices])[..., None] / scales
    betas = np.linalg.solve(correlation, cross_covariance)
    distance = (deviations * np.linalg.solve(correlation, deviations)).sum(axis=(-2, -1))
    log_determinant = np.linalg.slogdet(correlation)[1] + 2 * np.log(scales).sum(axis=(-2, -1))
    log_density = -(distance + log_determinant + len(indices) * math.log(2 * math.pi)) / 2
    new_variances = np.maximum(variances - (betas * cross_covariance).sum(axis=-2), 0)
    return means + (betas * deviations).sum(axis=-2), new_variances, log_density


def _is_linear_gaussian(cpd: object) -> bool:
    if not isinstance(cpd, NumericCPD) or cpd.transform or cpd.atoms or cpd.is_integer:
        return False
    is_unbounded = (cpd.minimum, cpd.maximum) == (-math.inf, math.inf)
    is_linear = all(
        len(term) == 1 and feature.kind == "line" and len(feature.knots) == 2
        for term in cpd.location.terms
        for feature in term
    )
    return (
        is_unbounded and is_linear and cpd.noise == NormalMixture() and not cpd.log_scale.variables
    )
