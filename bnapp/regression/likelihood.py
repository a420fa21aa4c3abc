"""The posterior densities of the two models, vectorised over parameter points.

    logit mu_i = x_i . beta,  beta_j ~ Normal(0, sd_j)
    binomial:       y_i ~ Binomial(n_i, mu_i)
    beta-binomial:  y_i ~ Binomial(n_i, p_i),  p_i ~ Beta(mu_i phi, (1 - mu_i) phi),
                    phi ~ Exponential(mean phi_mean)

A point is beta, followed by log phi for the beta-binomial. Each p_i is integrated out.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import betaln, digamma, expit, gammaln, zeta

from bnapp.model.arrays import Floats, Ints, iter_blocks

type ArrayFunction = Callable[[Floats], Floats]

_BLOCK_CELLS = 32_768  # Fits in the CPU cache.
_MAX_LOG_ODDS, _MAX_LOG_PHI = 200.0, 25.0  # The posterior mass beyond these is negligible.


@dataclass(frozen=True, eq=False)
class BinomialModel:
    matrix: Floats
    pattern: Ints
    successes: Floats
    trials: Floats
    prior_sd: Floats

    @property
    def dimension_count(self) -> int:
        return len(self.prior_sd)

    @property
    def point_cost(self) -> int:
        """The approximate number of logarithms needed to evaluate one point."""
        return len(self.matrix) * (1 + self.dimension_count // 50)

    def compute_log_density(self, points: Floats) -> Floats:
        """Omit the priors' normalising constants and the binomial coefficients."""
        log_likelihood = self._apply_in_blocks(self._compute_log_likelihood, points)
        return log_likelihood + self._compute_log_prior(points)

    def compute_gradient(self, points: Floats) -> Floats:
        gradient = self._apply_in_blocks(self._compute_score, points)
        term_count = len(self.prior_sd)
        gradient[:, :term_count] -= points[:, :term_count] / self.prior_sd**2
        return gradient

    def compute_curvature(self, point: Floats) -> Floats:
        """Return the negative Hessian of the log density."""
        log_odds = self.matrix @ point
        return self._compute_precision(self._statistics[1] * expit(log_odds) * expit(-log_odds))

    def compute_log_odds(self, points: Floats, rows: Ints | None = None) -> Floats:
        """Return a column for each of `rows`, or by default for each covariate pattern."""
        matrix = self.matrix if rows is None else self.matrix[self.pattern[rows]]
        return points[:, : len(self.prior_sd)] @ matrix.T

    def score_holdout(self, points: Floats, rows: Ints, counts: Floats) -> Floats:
        """Return log P(one ordering of `counts` | the rest of the row), as (points, rows).

        `counts` stacks the successes and the failures that are held out from each of `rows`.
        """
        log_odds = self.compute_log_odds(points, rows)
        return -counts[0] * _compute_softplus(-log_odds) - counts[1] * _compute_softplus(log_odds)

    def sample_rates(self, points: Floats, rows: Ints, rng: np.random.Generator) -> Floats:
        """Draw the success probability of a new row with the predictors of each of `rows`."""
        return expit(self.compute_log_odds(points, rows))

    def compute_variance_inflation(self, points: Floats, rows: Ints) -> Floats:
        """Return the variance of a count relative to the binomial variance."""
        return np.ones((len(points), 1))

    def remove_counts(self, row: int, successes: float, failures: float) -> Self:
        mask = np.arange(len(self.trials)) == row
        trials = self.trials - mask * (successes + failures)
        return replace(self, successes=self.successes - mask * successes, trials=trials)

    @cached_property
    def _statistics(self) -> tuple[Floats, Floats]:
        """The sufficient statistics: X'y, and the trials of each covariate pattern."""
        return self._sum_by_pattern(self.successes) @ self.matrix, self._sum_by_pattern(self.trials)

    def _sum_by_pattern(self, values: Floats) -> Floats:
        return np.bincount(self.pattern, values, len(self.matrix)).astype(float)

    def _compute_precision(self, weights: Floats) -> Floats:
        return (self.matrix.T * weights) @ self.matrix + np.diag(self.prior_sd**-2.0)

    def _compute_log_prior(self, points: Floats) -> Floats:
        return points[:, : len(self.prior_sd)] ** 2 @ (-0.5 / self.prior_sd**2)

    def _compute_log_likelihood(self, points: Floats) -> Floats:
        projection, trials = self._statistics
        return points @ projection - _compute_softplus(points @ self.matrix.T) @ trials

    def _compute_score(self, points: Floats) -> Floats:
        """Return the gradient of the log likelihood."""
        projection, trials = self._statistics
        rates = 0.5 + 0.5 * np.tanh(0.5 * points @ self.matrix.T)  # Faster than expit.
        return projection - (rates * trials) @ self.matrix

    def _apply_in_blocks(self, function: ArrayFunction, points: Floats) -> Floats:
        blocks = iter_blocks(len(points), max(_BLOCK_CELLS // self.point_cost, 4))
        return np.concatenate([function(points[block]) for block in blocks])


@dataclass(frozen=True, eq=False)
class BetaBinomialModel(BinomialModel):
    """The binomial model plus the precision phi. `a` and `b` are the beta's shape parameters."""

    phi_mean: float

    @property
    def dimension_count(self) -> int:
        return len(self.prior_sd) + 1

    @property
    def point_cost(self) -> int:
        return 6 * len(self.trials)

    def compute_gradient(self, points: Floats) -> Floats:
        gradient = super().compute_gradient(points)
        gradient[:, -1] += 1 - _get_phi(points)[:, 0] / self.phi_mean
        return gradient

    def compute_curvature(self, point: Floats) -> Floats:
        a, b, phi = shapes = self._compute_shapes(point[None])
        # The first and second derivatives of each row's log likelihood by a, b and -phi.
        [da], [db], [dphi] = self._compute_increments(digamma, *shapes)
        [d2a], [d2b], [d2phi] = self._compute_increments(lambda x: zeta(2, x), *shapes)
        a, b, phi = a[0, self.pattern], b[0, self.pattern], phi[0, 0]
        jacobian = a * b / phi
        score = jacobian * (da - db)
        beta_weights = jacobian**2 * (d2a + d2b) + score * (b - a) / phi
        cross_block = self._sum_by_pattern(score + jacobian * (a * d2a - b * d2b)) @ self.matrix
        phi_terms = a * (da + a * d2a) + b * (db + b * d2b) - phi * (dphi + phi * d2phi)
        phi_block = np.array([[phi / self.phi_mean - phi_terms.sum()]])
        beta_block = self._compute_precision(-self._sum_by_pattern(beta_weights))
        return np.block([[beta_block, -cross_block[:, None]], [-cross_block[None], phi_block]])

    def score_holdout(self, points: Floats, rows: Ints, counts: Floats) -> Floats:
        a, b, _ = self._compute_shapes(points, rows)
        a = a + (self.successes[rows] - counts[0])
        b = b + (self.trials[rows] - self.successes[rows] - counts[1])
        return betaln(a + counts[0], b + counts[1]) - betaln(a, b)

    def sample_rates(self, points: Floats, rows: Ints, rng: np.random.Generator) -> Floats:
        a, b, _ = self._compute_shapes(points, rows)
        return rng.beta(a, b)

    def compute_variance_inflation(self, points: Floats, rows: Ints) -> Floats:
        return 1 + (self.trials[rows] - 1) / (1 + _get_phi(points))

    def _compute_shapes(self, points: Floats, rows: Ints | None = None) -> tuple[Floats, ...]:
        odds = np.exp(self.compute_log_odds(points, rows).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))
        phi = _get_phi(points)
        b = phi / (1 + odds)
        return b * odds, b, phi

    @cached_property
    def _unique_trials(self) -> tuple[Floats, Ints]:
        return np.unique(self.trials, return_inverse=True)

    @cached_property
    def _expanded_matrix(self) -> Floats:
        return self.matrix[self.pattern]

    def _compute_increments(self, function: ArrayFunction, *shapes: Floats) -> tuple[Floats, ...]:
        """Return f(x + count) - f(x) for (a, successes), (b, failures) and (phi, trials)."""
        (a, b, phi), pattern, (trials, inverse) = shapes, self.pattern, self._unique_trials
        return (
            function(a[:, pattern] + self.successes) - function(a)[:, pattern],
            function(b[:, pattern] + (self.trials - self.successes)) - function(b)[:, pattern],
            (function(phi + trials) - function(phi))[:, inverse],
        )

    def _compute_log_prior(self, points: Floats) -> Floats:
        log_prior, log_phi = super()._compute_log_prior(points), points[:, -1]
        return log_prior + log_phi - np.exp(log_phi.clip(max=200)) / self.phi_mean

    def _compute_log_likelihood(self, points: Floats) -> Floats:
        a_term, b_term, phi_term = self._compute_increments(gammaln, *self._compute_shapes(points))
        return (a_term + b_term - phi_term).sum(1)

    def _compute_score(self, points: Floats) -> Floats:
        a, b, phi = self._compute_shapes(points)
        da, db, dphi = self._compute_increments(digamma, a, b, phi)
        a, b = a[:, self.pattern], b[:, self.pattern]
        beta_scores = (a * b / phi * (da - db)) @ self._expanded_matrix
        return np.column_stack([beta_scores, (a * da + b * db - phi * dphi).sum(1)])


def _get_phi(points: Floats) -> Floats:
    return np.exp(points[:, -1:].clip(-_MAX_LOG_PHI, _MAX_LOG_PHI))


def _compute_softplus(values: Floats) -> Floats:
    """Return log(1 + exp(x)), which equals x in double precision for x >= 40."""
    return np.maximum(np.log1p(np.exp(values.clip(-700, 40))), values)
