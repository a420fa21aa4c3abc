"""A multivariate t proposal: the Laplace approximation, adapted by importance sampling."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from bnapp.model.arrays import Floats, iter_blocks
from bnapp.model.progress import Progress, ignore_progress
from bnapp.regression.likelihood import BinomialModel

_COST_PER_PROGRESS_REPORT = 20_000_000


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    points: Floats
    log_weights: Floats
    """The log of the posterior density over the proposal density."""

    @property
    def weights(self) -> Floats:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    @property
    def ess(self) -> float:
        """Kish's effective sample size."""
        return float(1 / np.square(self.weights).sum())

    @property
    def efficiency(self) -> float:
        return self.ess / len(self.points)

    @property
    def log_mean_weight(self) -> float:
        """An estimate of the log normalising constant of the model's density."""
        maximum = self.log_weights.max()
        return float(maximum + np.log(np.exp(self.log_weights - maximum).mean()))


@dataclass(frozen=True, eq=False)
class Proposal:
    """A point is `centre + scale @ x`, where x has a standard multivariate t distribution."""

    model: BinomialModel
    centre: Floats
    scale: Floats

    def sample_points(
        self, point_count: int, rng: Generator, progress: Progress
    ) -> ImportanceSample:
        """Draw antithetic pairs, which cancel most of the Monte Carlo error of a mean."""
        ndim = self.model.dimension_count
        dof = 6 + 2 * ndim  # Heavier tails would waste most draws in high dimensions.
        draws = rng.standard_normal((point_count // 2, ndim))
        draws /= np.sqrt(rng.chisquare(dof, (len(draws), 1)) / dof)
        draws = np.concatenate([draws, -draws])
        log_constant = gammaln((dof + ndim) / 2) - gammaln(dof / 2) - ndim / 2 * np.log(dof * np.pi)
        log_weights = (dof + ndim) / 2 * np.log1p(np.einsum("ij,ij->i", draws, draws) / dof)
        log_weights -= log_constant - np.linalg.slogdet(self.scale)[1]
        points = self.centre + draws @ self.scale.T
        block_size = max(_COST_PER_PROGRESS_REPORT // self.model.point_cost, 16)
        for block in iter_blocks(len(points), block_size):
            log_weights[block] += self.model.compute_log_density(points[block])
            progress(min(block.stop / len(points), 1), "drawing from the posterior")
        return ImportanceSample(points, log_weights)


def fit_laplace(model: BinomialModel, start: Floats | None = None) -> Proposal:
    """Find the mode by Newton's method with step halving, and the curvature there."""
    point = np.zeros(model.dimension_count) if start is None else start
    log_density = model.compute_log_density(point[None])[0]
    for _ in range(200):
        scale = _compute_inverse_root(model.compute_curvature(point))
        gradient = model.compute_gradient(point[None])[0] @ scale
        if gradient @ gradient < 1e-4:
            break
        for candidate in point + np.outer(0.5 ** np.arange(40), scale @ gradient):
            if (new_log_density := model.compute_log_density(candidate[None])[0]) > log_density:
                point, log_density = candidate, new_log_density
                break
        else:
            break
    return Proposal(model, point, scale)


def adapt_proposal(
    proposal: Proposal, draw_count: int, rng: Generator, progress: Progress = ignore_progress
) -> tuple[Proposal, ImportanceSample]:
    """Match the moments of the weighted draws, up to three times, while the efficiency rises."""
    pilot, dimension = proposal.sample_points(draw_count, rng, progress), len(proposal.centre)
    for _ in range(3):
        if pilot.efficiency > 0.7 or pilot.ess < 2 * dimension:
            break
        candidate = replace(proposal, centre=pilot.weights @ pilot.points)
        if pilot.ess > 2 * dimension**2:
            scale = estimate_scale(proposal.scale, pilot.points, pilot.weights)
            candidate = replace(candidate, scale=scale)
        sample = candidate.sample_points(draw_count, rng, progress)
        if sample.efficiency < pilot.efficiency:
            break
        proposal, pilot = candidate, sample
    return proposal, pilot


def estimate_scale(scale: Floats, points: Floats, weights: Floats) -> Floats:
    """Return a root of the covariance of `points`, whitened by `scale` to limit rounding error."""
    whitened_points = np.linalg.solve(scale, (points - weights @ points).T)
    covariance = (whitened_points * weights) @ whitened_points.T
    # Shrinkage towards the old scale keeps a rarely explored direction from collapsing.
    return scale @ np.linalg.cholesky(0.98 * covariance + 0.02 * np.eye(len(scale)))


def _compute_inverse_root(curvature: Floats) -> Floats:
    """Use absolute eigenvalues: far from its mode, a beta-binomial density is not log-concave."""
    scale = np.abs(np.diag(curvature)).clip(1e-300) ** -0.5
    eigenvalues, eigenvectors = np.linalg.eigh(curvature * np.outer(scale, scale))
    return scale[:, None] * eigenvectors / np.sqrt(np.abs(eigenvalues).clip(1e-15))
