"""The posterior predictive check of each row, and the test of overdispersion."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bnapp.learning.inputs import create_rng
from bnapp.model.arguments import check_type
from bnapp.model.arrays import iter_blocks
from bnapp.model.immutable import FrameField
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.regression import messages
from bnapp.regression.columns import RegressionInput
from bnapp.regression.fitting import regress
from bnapp.regression.result import INTERVAL_QUANTILES, Regression

_BAND_COUNT = 10
_MAX_UNBANDED_ROWS = 30
_TAIL_PROBABILITY = 0.025
_BATCH_CELLS = 1_000_000
_DTYPES: dict[str, type] = {"successes": int, "trials": int, "observed": float, "predicted": float}
_DTYPES |= {"rate_low": float, "rate_high": float, "count_low": int, "count_high": int}


@dataclass(frozen=True, eq=False)
class RowCheck:
    """The result of `check_rows`, which documents the attributes."""

    family: str
    banded: bool
    dispersion: float
    p_value: float
    table: FrameField = FrameField()

    @property
    def covered(self) -> int:
        return int(self.table["inside"].sum())

    @property
    def coverage(self) -> float:
        return self.covered / len(self.table)

    @property
    def furthest(self) -> str:
        table = self.table
        residuals = (table.successes - table.trials * table.predicted).abs()
        return str(table.row.iloc[(residuals / (table.count_high - table.count_low + 1)).argmax()])

    @property
    def verdict(self) -> str:
        if self.p_value < _TAIL_PROBABILITY:
            return "overdispersed"
        if self.p_value > 1 - _TAIL_PROBABILITY:
            return "underdispersed"
        return "untestable" if np.isnan(self.p_value) else "fits"

    @property
    def sentence(self) -> str:
        return messages.describe_coverage(self)


def fit_and_check_rows(
    frame: RegressionInput, *, progress: Progress = ignore_progress, **options: Any
) -> tuple[Regression, RowCheck]:
    """Run `regress` with `options`, then `check_rows`, under one progress callback."""
    fit = regress(frame, progress=scale_progress(progress, 0, 0.6), **options)
    return fit, check_rows(fit, scale_progress(progress, 0.6, 1))


def check_rows(fit: Regression, progress: Progress = ignore_progress) -> RowCheck:
    """Compare each row with its posterior predictive distribution, and test for overdispersion.

    Each posterior draw simulates a new rate and then a new count for every row. The test compares
    Pearson's statistic, the sum of `(y - n mu)^2 / Var(y)`, of the observed and simulated counts.

    Parameters
    ----------
    fit
        A result of `regress`. Its seed fixes the simulation.
    progress
        Called with the fraction complete and a description of the step.

    Returns
    -------
    RowCheck
        `table` has `row`, `successes`, `trials`, the `observed` and `predicted` rates, 95%
        intervals of the underlying rate (`rate_low`, `rate_high`) and of the count (`count_low`,
        `count_high`), and whether the count is `inside`. `covered` and `coverage` are the number
        and proportion of rows inside, and `furthest` names the row with the largest residual
        relative to its interval. `banded` is true if more than 30 rows, mostly single trials, were
        summed in ten bands of predicted rate. `dispersion` is Pearson's statistic over its degrees
        of freedom, and `p_value` the proportion of simulations with a larger statistic; both are
        NaN if `verdict` is "untestable". Otherwise it is "overdispersed", "underdispersed" or
        "fits". `sentence` summarises the result.

    Raises
    ------
    InputError
        If `fit` is not a result of `regress`.
    """
    check_type(fit, "fit", Regression)
    rows, model, rng = fit.rows, fit.model, create_rng(fit.seed)
    points = fit.subsample_points(int(np.clip(4 * _BATCH_CELLS // len(rows), 400, 4000)))
    indices = np.arange(len(rows))
    if is_banded := bool(len(rows) > _MAX_UNBANDED_ROWS and np.median(rows.trials) == 1):
        log_odds = model.compute_log_odds(points.mean(0, keepdims=True), indices)[0]
        batches = np.array_split(np.argsort(log_odds, kind="stable"), _BAND_COUNT)
    else:
        batches = [indices[block] for block in iter_blocks(len(rows), _BATCH_CELLS // len(points))]
    summaries, excess, chi_square = [], np.zeros(len(points)), 0.0
    for index, batch in enumerate(batches):
        progress(index / len(batches), "simulating rows")
        successes, trials = rows.successes[batch], rows.trials[batch]
        means = expit(model.compute_log_odds(points, batch)).clip(1e-12, 1 - 1e-12)
        rates = model.sample_rates(points, batch, rng)
        counts = rng.binomial(trials.astype(np.int64), rates).astype(float)
        # The mean of a single trial fixes its variance, so the test excludes such rows.
        weights = (trials > 1) / (trials * model.compute_variance_inflation(points, batch))
        error_differences = (counts - trials * means) ** 2 - (successes - trials * means) ** 2
        excess += (weights * error_differences / (means * (1 - means))).sum(1)
        mean = means.mean(0)
        chi_square += weights.mean(0) @ ((successes - trials * mean) ** 2 / (mean * (1 - mean)))
        if is_banded:
            weights = trials[:, None] / trials.sum()
            mean, rates, counts = mean @ weights, rates @ weights, counts.sum(1, keepdims=True)
            successes, trials = successes.sum(keepdims=True), trials.sum(keepdims=True)
        bounds = [*np.quantile(np.sort(rates.T), INTERVAL_QUANTILES, axis=1)]
        bounds += [*np.quantile(np.sort(counts.T), INTERVAL_QUANTILES, 1, method="inverted_cdf")]
        summaries.append(np.column_stack([successes, trials, successes / trials, mean, *bounds]))

    table = pd.DataFrame(np.concatenate(summaries), columns=[*_DTYPES]).astype(_DTYPES)
    table["inside"] = table["successes"].between(table["count_low"], table["count_high"])
    table.insert(0, "row", messages.label_rows(rows, _BAND_COUNT if is_banded else 0))
    rank = np.linalg.matrix_rank(model.matrix.T @ model.matrix)
    if (dof := (rows.trials > 1).sum() * (1 - rank / len(rows))) < 0.99:
        return RowCheck(fit.family, is_banded, np.nan, np.nan, table)
    # Ties count half: with separated data, nearly every simulated table equals the observed one.
    p_value = float(np.mean(np.sign(excess.round(9))) + 1) / 2
    return RowCheck(fit.family, is_banded, float(chi_square / dof), p_value, table)
