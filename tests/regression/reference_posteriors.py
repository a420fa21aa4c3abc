"""Reference posteriors by quadrature and by random-walk Metropolis, built on scipy.stats."""

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp


def compute_log_terms(points, matrix, successes, trials, beta_binomial=False, sd=10, phi_mean=1):
    """Return each row's log likelihood, and the log prior. The last coordinate may be log phi."""
    betas = points[:, : matrix.shape[1]]
    log_odds, log_prior = betas @ matrix.T, stats.norm.logpdf(betas, 0, sd).sum(1)
    if not beta_binomial:
        log_choose = stats.binom.logpmf(successes, trials, 0.5) + trials * np.log(2)
        return log_choose + successes * log_odds - trials * np.logaddexp(0, log_odds), log_prior
    phi = np.exp(points[:, -1:])
    log_prior += stats.expon.logpdf(phi[:, 0], scale=phi_mean) + points[:, -1]
    shapes = phi * expit(log_odds), phi * expit(-log_odds)
    return stats.betabinom.logpmf(successes, trials, *shapes), log_prior


def integrate_posterior(axes, matrix, successes, trials, beta_binomial=False, **priors):
    """Return the posterior means and standard deviations, and the exact leave-one-out scores."""
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))
    arrays = (np.asarray(values, float) for values in (matrix, successes, trials))
    log_likelihoods, log_prior = compute_log_terms(points, *arrays, beta_binomial, **priors)
    log_density = log_likelihoods.sum(1) + log_prior
    weights = np.exp(log_density - logsumexp(log_density))
    if beta_binomial:
        points[:, -1] = np.exp(points[:, -1])
    mean = weights @ points
    scores = logsumexp(log_density) - logsumexp(log_density[:, None] - log_likelihoods, axis=0)
    return mean, np.sqrt(weights @ (points - mean) ** 2), scores


def run_random_walk(matrix, successes, trials, sd, step_count=6000, chain_count=96):
    """Return a binomial model's posterior means and standard deviations, starting from zero."""
    rng, coefficient_count = np.random.default_rng(0), matrix.shape[1]

    def compute_log_density(points):
        log_odds = points @ matrix.T
        log_likelihood = log_odds @ successes - np.log1p(np.exp(log_odds)) @ trials
        return log_likelihood - (points**2).sum(1) / (2 * sd**2)

    points, scale = np.zeros((chain_count, coefficient_count)), 0.2 * np.eye(coefficient_count)
    log_density = compute_log_density(points)
    for phase_step_count in (*[step_count // 10] * 5, step_count):
        samples = []
        for step in range(phase_step_count):
            proposals = (
                points + 2.2 / coefficient_count**0.5 * rng.standard_normal(points.shape) @ scale.T
            )
            proposed_log_density = compute_log_density(proposals)
            is_accepted = proposed_log_density - log_density > -rng.standard_exponential(
                chain_count
            )
            points = np.where(is_accepted[:, None], proposals, points)
            log_density = np.where(is_accepted, proposed_log_density, log_density)
            if step % 10 == 0:
                samples.append(points)
        draws = np.concatenate(samples)
        scale = np.linalg.cholesky(np.cov(draws.T))
    return draws.mean(0), draws.std(0)
