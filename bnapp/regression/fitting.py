"""Bayesian regression of successes in trials on predictors, with a logit link."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from bnapp.learning.inputs import create_rng
from bnapp.model.arguments import check_choice, check_type, to_tuple
from bnapp.model.checks import check_integer, check_number
from bnapp.model.progress import Progress, ignore_progress
from bnapp.regression.columns import RegressionInput, get_weight_column, to_frame
from bnapp.regression.design import build_design
from bnapp.regression.likelihood import BetaBinomialModel, BinomialModel
from bnapp.regression.observations import read_observations
from bnapp.regression.proposal import fit_laplace
from bnapp.regression.result import Regression
from bnapp.regression.sampling import sample_posterior

FAMILIES = ("binomial", "beta-binomial")
DEFAULT_PRIOR_SD = 10.0
SD_RANGE = (0.01, 100.0)
PHI_RANGE = (0.01, 1e6)
MAX_DRAWS = 200_000
_MAX_PRIOR_BIAS = 0.4
"""How far the automatic prior may lower log phi, in posterior standard deviations."""
_SMALL_PHI_LOWER_BOUND, _SMALL_PHI_MODE = 2, 5
"""The prior mean stays 1 if the lower 95% bound and the mode of phi are both below these."""


def regress(
    frame: RegressionInput,
    successes: str,
    trials: str | None = None,
    predictors: Iterable[str] = (),
    family: str = "binomial",
    *,
    failures: str | None = None,
    success: object = None,
    cases: str | None = None,
    groups: Iterable[str] = (),
    categorical: Iterable[str] = (),
    baselines: Mapping[str, object] | None = None,
    prior_sd: float = DEFAULT_PRIOR_SD,
    intercept_sd: float = DEFAULT_PRIOR_SD,
    phi_mean: float | None = None,
    standardise: bool = True,
    draws: int | None = None,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> Regression:
    """Fit a Bayesian binomial or beta-binomial regression with a logit link.

    The mean rate of row i satisfies `logit(mu_i) = x_i . beta`. The binomial family takes `mu_i`
    as the row's rate. The beta-binomial draws the rate from `Beta(mu_i phi, (1 - mu_i) phi)`, which
    allows for overdispersion. With neither `trials` nor `failures`, each input row is one binary
    outcome, and rows that agree in all `predictors` and `groups` are pooled.

    Parameters
    ----------
    frame
        A data frame, a data set or a file.
    successes
        The column of success counts, or of binary outcomes.
    trials
        The column of trial counts. Give at most one of `trials`, `failures` and `cases`.
    predictors
        The columns that get coefficients: one if numeric, else one per label but the baseline.
    family
        "binomial" or "beta-binomial".
    failures
        The column of failure counts.
    success
        The binary outcome's success label. By default a conventional one, such as 1 or "yes".
    cases
        The column of frequencies of binary outcomes. By default a data set's weights.
    groups
        Columns that distinguish rows but get no coefficient.
    categorical
        Numeric columns to read as labels.
    baselines
        The reference label of each categorical predictor. By default its first label.
    prior_sd
        The standard deviation of each coefficient's normal prior, from 0.01 to 100.
    intercept_sd
        The standard deviation of the intercept's normal prior, from 0.01 to 100.
    phi_mean
        The mean of phi's exponential prior, from 0.01 to 1,000,000. By default 1, raised to about
        the data's own estimate where that is larger.
    standardise
        Whether the priors apply to centred and scaled numeric predictors. The results are in the
        table's own units either way.
    draws
        The minimum number of posterior draws, from 200 to 200,000. By default 4,000 to 16,000.
    seed
        The seed of the sampler.
    progress
        Called with the fraction complete and a description of the step.

    Returns
    -------
    Regression
        `table` has a row for each term, with `term`; the `mean`, `sd` and 95% interval (`low`,
        `high`) in log odds per unit; the median `odds_ratio` for an increase of `per` units, with
        `odds_low` and `odds_high`; and the diagnostics `ess` and `r_hat`. The attribute `ess` is
        the smallest effective sample size, and `r_hat` the largest split R-hat. `draws` has a
        column for each term, `sentence` describes the first predictor, `caveats` lists warnings,
        `rows.notes` counts the dropped rows, and `model.phi_mean` is the prior mean that was used.

    Raises
    ------
    InputError
        If an argument is invalid, a column is unknown, a count is not a non-negative integer,
        successes exceed trials, a predictor is constant, or no row is usable.
    TooLargeError
        Above 250,000 pooled rows, 200 coefficients or 10,000,000 cells of the design matrix.
    """
    check_choice(family, "model family (`family`)", FAMILIES)
    check_type(baselines, "baselines", Mapping | None)
    check_number(prior_sd, "The prior's standard deviation (`prior_sd`)", *SD_RANGE)
    check_number(intercept_sd, "The prior's standard deviation (`intercept_sd`)", *SD_RANGE)
    if phi_mean is not None:
        check_number(phi_mean, "The prior mean of phi (`phi_mean`)", *PHI_RANGE)
    if draws is not None:
        check_integer(draws, "The number of draws (`draws`)", 200, MAX_DRAWS)
    rng, predictors, baselines = create_rng(seed), _to_column_names(predictors), baselines or {}
    feature_names = _to_column_names([*predictors, *to_tuple(groups)])
    categorical = (*_to_column_names(categorical), *baselines)
    for name in categorical:
        check_choice(name, "predictor (in `categorical` or `baselines`)", feature_names)
    check_type(successes, "successes", str)
    if cases is None and (weights := get_weight_column(frame)) not in (successes, trials, failures):
        cases = weights
    candidates = {"trials": trials, "failures": failures, "cases": cases}
    sizes = {parameter: name for parameter, name in candidates.items() if name is not None}
    for parameter, name in sizes.items():
        check_type(name, parameter, str)

    rows = read_observations(to_frame(frame), successes, sizes, success, feature_names, categorical)
    design = build_design(rows.features[: len(predictors)], len(rows), baselines, standardise)
    prior_sds = np.array([intercept_sd, *[prior_sd] * (len(design.terms) - 1)], float)
    arrays = (design.matrix, design.pattern, rows.successes, rows.trials, prior_sds)
    model = BinomialModel(*arrays)
    if family == "beta-binomial":
        model = BetaBinomialModel(*arrays, phi_mean or 1.0)
        model = model if phi_mean else _adapt_phi_prior(model)
    # Large tables have nearly normal posteriors, where nearly every draw is effective.
    draws = draws or int(np.clip(16_000_000 // model.point_cost, 4000, 16_000))
    sample = sample_posterior(model, draws, rng, progress)
    return Regression(family, predictors, rows, design, model, sample, seed)


def _adapt_phi_prior(initial_model: BetaBinomialModel) -> BetaBinomialModel:
    """Double the prior mean of phi until the prior no longer biases phi downwards.

    A mean of 1 suits strongly overdispersed rows; for others it inflates every interval. A much
    larger mean would bias phi upwards, so the doubling stops as early as possible.
    """
    model, laplace = initial_model, fit_laplace(initial_model)
    while True:
        phi, log_sd = np.exp(laplace.centre[-1]), np.linalg.norm(laplace.scale[-1])
        bias = (phi / model.phi_mean - 1) * log_sd
        if bias < _MAX_PRIOR_BIAS or 2 * model.phi_mean > PHI_RANGE[1]:
            lower_bound = phi * np.exp(-1.96 * log_sd)
            is_small = lower_bound < _SMALL_PHI_LOWER_BOUND and phi < _SMALL_PHI_MODE
            return initial_model if is_small else model
        model = replace(model, phi_mean=2 * model.phi_mean)
        laplace = fit_laplace(model, laplace.centre)


def _to_column_names(columns: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, to_tuple(columns))))
