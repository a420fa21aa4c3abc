"""Posterior sampling with many vectorised Markov chains.

Where a multivariate t approximates the posterior well, the chains are independence
Metropolis-Hastings, whose proposals are all evaluated in one pass. Otherwise (separated data, many
weakly identified coefficients) they are Hamiltonian Monte Carlo, with the step size and the metric
tuned across chains.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bnapp.model.arrays import Floats
from bnapp.model.immutable import freeze_fields
from bnapp.model.progress import Progress, scale_progress
from bnapp.regression.diagnostics import compute_ess
from bnapp.regression.likelihood import BinomialModel
from bnapp.regression.proposal import (
    ImportanceSample,
    Proposal,
    adapt_proposal,
    estimate_scale,
    fit_laplace,
)

_MIN_EFFICIENCY = 0.4
_METRIC_WINDOWS, _STEP_SIZE_WINDOW = (15, 20, 30), 15  # Warm-up iterations.
_MAX_LEAPFROG_STEPS, _MAX_ROUNDS = 100, 6


@dataclass(frozen=True, eq=False)
class PosteriorSample:
    chains: Floats
    """Shape (steps, chains, dimensions)."""
    method: str

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def points(self) -> Floats:
        return self.chains.reshape(-1, self.chains.shape[-1])


def sample_posterior(
    model: BinomialModel, draw_count: int, rng: Generator, progress: Progress
) -> PosteriorSample:
    """Take at least `draw_count` draws, and more while the effective sample size is too small."""
    pilot_size = int(np.clip(draw_count // 8, 500, 2000))
    pilot_progress = scale_progress(progress, 0, 0.1)
    proposal, pilot = adapt_proposal(fit_laplace(model), pilot_size, rng, pilot_progress)
    progress = scale_progress(progress, 0.1, 1)
    if pilot.efficiency > _MIN_EFFICIENCY:
        chain_count = 2 * max(draw_count // 500, 4)
        total_count = chain_count * math.ceil(draw_count / chain_count)
        candidates = proposal.sample_points(total_count, rng, progress)
        if candidates.efficiency > _MIN_EFFICIENCY:
            chains = _run_metropolis(candidates, _resample_points(pilot, chain_count, rng), rng)
            if compute_ess(chains).min() > draw_count / 4:
                return PosteriorSample(chains, "independence Metropolis-Hastings")
    starts = _resample_points(pilot, int(np.clip(draw_count // 125, 8, 128)), rng)
    chains = _HamiltonianSampler(proposal, starts.points, rng).run_chains(draw_count, progress)
    return PosteriorSample(chains, "Hamiltonian Monte Carlo")


def _resample_points(pilot: ImportanceSample, point_count: int, rng: Generator) -> ImportanceSample:
    """Resample by weight, so that the chains start close to the posterior."""
    indices = rng.choice(len(pilot.points), point_count, p=pilot.weights)
    return ImportanceSample(pilot.points[indices], pilot.log_weights[indices])


def _run_metropolis(
    candidates: ImportanceSample, starts: ImportanceSample, rng: Generator
) -> Floats:
    log_weights = np.concatenate([candidates.log_weights, starts.log_weights])
    indices = np.arange(len(candidates.points)).reshape(len(starts.points), -1).T.copy()
    thresholds = log_weights[indices] + rng.standard_exponential(indices.shape)
    states = len(candidates.points) + np.arange(len(starts.points))
    for proposals, threshold in zip(indices, thresholds, strict=True):
        is_accepted = threshold > log_weights[states]
        states = np.where(is_accepted, proposals, states)
        proposals[:] = states
    return np.concatenate([candidates.points, starts.points])[indices]


class _HamiltonianSampler:
    def __init__(self, proposal: Proposal, points: Floats, rng: Generator) -> None:
        self.model, self.scale, self.rng, self.points = proposal.model, proposal.scale, rng, points
        self.log_density = self.model.compute_log_density(points)
        self.gradient = self.model.compute_gradient(points)
        self.step_size = 0.5 * self.model.dimension_count**-0.25

    def run_chains(self, draw_count: int, progress: Progress) -> Floats:
        for index, steps in enumerate(_METRIC_WINDOWS):
            stage = scale_progress(progress, 0.1 * index, 0.1 * index + 0.1)
            points = np.concatenate(self._run_steps(steps, stage, tune=True)[steps // 3 :])
            if len(points) > 5 * self.model.dimension_count:
                weights = np.full(len(points), 1 / len(points))
                self.scale = estimate_scale(self.scale, points, weights)
        self._run_steps(_STEP_SIZE_WINDOW, scale_progress(progress, 0.3, 0.35), tune=True)
        steps = math.ceil(draw_count / len(self.points))
        chains = self._run_steps(steps, scale_progress(progress, 0.35, 0.9))
        for index in range(1, _MAX_ROUNDS):
            if compute_ess(chains).min() > draw_count / 3:
                break
            stage = scale_progress(progress, 0.88 + 0.02 * index, 0.9 + 0.02 * index)
            chains = np.concatenate([chains, self._run_steps(steps, stage)])
        return chains

    def _run_steps(self, step_count: int, progress: Progress, tune: bool = False) -> Floats:
        chains = np.empty((step_count, *self.points.shape))
        message = "tuning the sampler" if tune else "drawing from the posterior"
        for step in range(step_count):
            acceptance = self._run_trajectory()
            if tune:
                self.step_size *= math.exp(2.5 * (acceptance - 0.8) / math.sqrt(step + 2))
            chains[step] = self.points
            progress(step / step_count, message)
        return chains

    def _run_trajectory(self) -> float:
        """Advance every chain by one trajectory, and return the mean acceptance probability."""
        model, scale, rng, points = self.model, self.scale, self.rng, self.points
        # Jittered step sizes let a chain leave the high-curvature regions that separation causes.
        step_sizes = self.step_size * rng.uniform(0.3, 1.7, (len(points), 1))
        leapfrog_steps = min(math.ceil(rng.uniform(1.2, 2.2) / self.step_size), _MAX_LEAPFROG_STEPS)
        momentum = rng.standard_normal(points.shape)
        initial_log_joint = self.log_density - 0.5 * np.square(momentum).sum(1)
        with np.errstate(all="ignore"):
            momentum += 0.5 * step_sizes * (self.gradient @ scale)
            for remaining_steps in range(leapfrog_steps, 0, -1):
                points = points + step_sizes * (momentum @ scale.T)
                gradient = model.compute_gradient(points)
                momentum += (1 if remaining_steps > 1 else 0.5) * step_sizes * (gradient @ scale)
            log_density = model.compute_log_density(points)
            log_ratio = log_density - 0.5 * np.square(momentum).sum(1) - initial_log_joint
        acceptance = np.exp(np.where(np.isfinite(log_ratio), log_ratio, -np.inf).clip(max=0))
        is_accepted = rng.random(len(points)) < acceptance
        self.points = np.where(is_accepted[:, None], points, self.points)
        self.gradient = np.where(is_accepted[:, None], gradient, self.gradient)
        self.log_density = np.where(is_accepted, log_density, self.log_density)
        return float(acceptance.mean())
