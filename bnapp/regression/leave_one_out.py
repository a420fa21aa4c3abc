"""Leave-one-out cross-validation of a fitted regression.

    score = sum over rows of log p(y_i | the other rows)
    1 / p(y_i | the other rows) = the posterior mean of 1 / p(y_i | parameters)

That mean fails for an influential row, which a heavy Pareto tail identifies. The row depends only
on its own log odds, so these are then integrated out, along a line through each posterior draw:

    1 / p(y_i | the other rows) = the mean of (∫ density without the row) / (∫ density with it)

Where those ratios vary widely, as when the row influences phi, the model is refitted without it.
p(y_i | the other rows) is then the ratio of two marginal likelihoods or, where importance sampling
cannot estimate those, the mean of p(y_i | parameters) under the new fit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel, gammaln, ndtr

from bnapp.learning.inputs import create_rng
from bnapp.model.arrays import Bools, Floats, Ints, iter_blocks
from bnapp.model.progress import Progress, ignore_progress
from bnapp.regression.diagnostics import estimate_pareto_shapes
from bnapp.regression.likelihood import BinomialModel
from bnapp.regression.proposal import ImportanceSample, adapt_proposal, fit_laplace
from bnapp.regression.result import Regression
from bnapp.regression.sampling import sample_posterior

MAX_REFITS = 100
_REFIT_BUDGET = 200_000_000
_BATCH_CELLS = 1_000_000
_REFIT_SHAPE, _MAX_USABLE_SHAPE = 0.5, 0.7
_REFIT_DRAWS = 2000
_POINTS_PER_MCMC_RUN = 25_000
_MIN_ESS = 100
_LINE_COUNT, _MIN_LINE_EFFICIENCY = 80, 0.5
# Quadrature nodes on a line: in standard deviations without the row, and as quantiles with it.
_Z_NODES, _QUANTILE_NODES = 1.2 * np.sinh(np.linspace(-3, 3, 27)), ndtr(np.linspace(-3.5, 3.5, 21))


@dataclass(frozen=True, eq=False)
class LeaveOneOutScores:
    pointwise: Floats
    """The log probability of each usable input row, or of one case if the row has several."""
    case_counts: Floats
    refitted: Bools
    doubtful: Bools
    """The rows for which no method gave a reliable estimate."""


def score_leave_one_out(fit: Regression, progress: Progress = ignore_progress) -> LeaveOneOutScores:
    """Hold out each row or, for binary outcomes, each case, however the cases were pooled."""
    model, input_rows = fit.model, fit.rows.unpooled
    if input_rows is None:
        rows: Ints = np.arange(len(fit.rows))
        counts = np.array([model.successes, model.trials - model.successes])
        inverse, weights = rows, np.ones(len(rows))
    else:
        # Cases with the same pooled row and outcome have the same score.
        keys = 2 * input_rows.pooled_indices + (input_rows.outcomes > 0)
        unique_keys, inverse = np.unique(keys, return_inverse=True)
        rows, outcomes = np.divmod(unique_keys, 2)
        counts, weights = np.array([outcomes, 1 - outcomes], float), input_rows.case_counts
    points = fit.subsample_points(int(np.clip(20 * _BATCH_CELLS // len(rows), 1000, 4000)))
    scores, shapes = np.empty(len(rows)), np.zeros(len(rows))
    for block in iter_blocks(len(rows), _BATCH_CELLS // len(points)):
        progress(0.5 * block.start / len(rows), "leaving out each row")
        log_weights = -model.score_holdout(points, rows[block], counts[:, block]).T
        maxima = log_weights.max(1)
        scores[block] = -maxima - np.log(np.exp(log_weights - maxima[:, None]).mean(1))
        has_tail = maxima - log_weights.min(1) > 1  # Weights within a factor of e have none.
        shapes[block][has_tail] = estimate_pareto_shapes(log_weights[has_tail])

    refitter = _Refitter(model, points, create_rng(fit.seed))
    is_refitted = np.zeros(len(rows), bool)
    refit_indices = np.argsort(-shapes)[: min(MAX_REFITS, np.count_nonzero(shapes > _REFIT_SHAPE))]
    cache: dict[tuple, float | None] = {}
    for step, index in enumerate(refit_indices):
        progress(0.5 + 0.5 * step / len(refit_indices), "refitting without influential rows")
        # Separated tables repeat rows, such as 0 of 10, and equal rows have equal scores.
        if (key := (model.pattern[rows[index]], *counts[:, index])) not in cache:
            cache[key] = refitter.score_row(rows[[index]], counts[:, index])
        if cache[key] is not None:
            scores[index], is_refitted[index] = cache[key], True
    is_doubtful = (shapes > _MAX_USABLE_SHAPE) & ~is_refitted
    # Add the log binomial coefficients, which `score_holdout` omits.
    scores += gammaln(counts.sum(0) + 1) - gammaln(counts[0] + 1) - gammaln(counts[1] + 1)
    return LeaveOneOutScores(scores[inverse], weights, is_refitted[inverse], is_doubtful[inverse])


class _Refitter:
    """Score influential rows one at a time, within a fixed budget of density evaluations."""

    def __init__(self, model: BinomialModel, points: Floats, rng: np.random.Generator) -> None:
        self.model, self.points, self.rng = model, points, rng
        self.budget = _REFIT_BUDGET // max(model.point_cost, 100)

    def score_row(self, row: Ints, counts: Floats) -> float | None:
        if not self._reserve_points(_LINE_COUNT * (len(_Z_NODES) + len(_QUANTILE_NODES))):
            return None
        reduced_model = self.model.remove_counts(row[0], *counts)
        ratios = self._integrate_lines(reduced_model, row, counts)
        if ratios.efficiency > _MIN_LINE_EFFICIENCY:
            return -ratios.log_mean_weight
        if self._full_sample.ess > _MIN_ESS:
            reduced_sample = self._sample_weights(reduced_model)
            if reduced_sample.ess > _MIN_ESS:
                return self._full_sample.log_mean_weight - reduced_sample.log_mean_weight
        if not self._reserve_points(_POINTS_PER_MCMC_RUN):
            return None
        sample = sample_posterior(reduced_model, _REFIT_DRAWS // 2, self.rng, ignore_progress)
        points = sample.points
        likelihoods = ImportanceSample(points, self.model.score_holdout(points, row, counts)[:, 0])
        return likelihoods.log_mean_weight if likelihoods.ess > _MIN_ESS / 4 else None

    def _reserve_points(self, point_count: int) -> bool:
        if is_available := self.budget >= point_count:
            self.budget -= point_count
        return is_available

    @cached_property
    def _full_sample(self) -> ImportanceSample:
        return self._sample_weights(self.model)

    def _sample_weights(self, model: BinomialModel) -> ImportanceSample:
        self.budget -= _REFIT_DRAWS
        return adapt_proposal(fit_laplace(model, self.points.mean(0)), _REFIT_DRAWS, self.rng)[1]

    def _integrate_lines(self, model: BinomialModel, row: Ints, counts: Floats) -> ImportanceSample:
        """Return, for each line, the log ratio of the integrals without and with the row.

        `model` excludes the row. The lines follow the regression of all parameters on the row's log
        odds, so that in a normal posterior every line would give the same ratio.
        """
        laplace, origins = fit_laplace(model, self.points.mean(0)), self.points[:_LINE_COUNT]
        log_odds = model.compute_log_odds(self.points, row)
        loadings = model.compute_log_odds(laplace.scale.T, row)[:, 0]
        sd, centre = np.linalg.norm(loadings), model.compute_log_odds(laplace.centre[None], row)[0]
        grid = np.union1d(centre + sd * _Z_NODES, np.quantile(log_odds, _QUANTILE_NODES))
        offsets = (grid - log_odds[:_LINE_COUNT])[..., None] * (laplace.scale @ loadings / sd**2)
        points = (origins[:, None] + offsets).reshape(-1, model.dimension_count)
        log_density = model.compute_log_density(points).reshape(-1, len(grid))
        row_scores = self.model.score_holdout(points, row, counts).reshape(log_density.shape)
        full_log_integrals = _integrate_log(log_density + row_scores, grid)
        return ImportanceSample(origins, _integrate_log(log_density, grid) - full_log_integrals)


def _integrate_log(log_values: Floats, grid: Floats) -> Floats:
    """Return each row's log integral, interpolating linearly in log space, which suits a tail."""
    maxima, local_maxima = log_values.max(1), np.maximum(log_values[:, :-1], log_values[:, 1:])
    interval_means = np.exp(local_maxima - maxima[:, None]) * exprel(-np.abs(np.diff(log_values)))
    return maxima + np.log(interval_means @ np.diff(grid))
