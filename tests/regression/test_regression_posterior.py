from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bnapp
from bnapp.examples.admissions import berkeley_frame
from bnapp.regression import leave_one_out, messages
from bnapp.regression.comparison import compare_regressions
from bnapp.regression.diagnostics import compute_ess, compute_r_hat, estimate_pareto_shapes
from bnapp.regression.leave_one_out import score_leave_one_out
from bnapp.regression.predictive_check import check_rows
from bnapp.regression.sampling import PosteriorSample
from tests.regression.reference_posteriors import integrate_posterior, run_random_walk

BERKELEY = berkeley_frame().assign(female=lambda frame: (frame["gender"] == "female").astype(int))
BY_GENDER = (
    np.column_stack([np.ones(12), BERKELEY["female"]]),
    BERKELEY["admitted"],
    BERKELEY["applied"],
)


def fit_berkeley(*predictors, family="binomial", **options):
    return bnapp.regress(BERKELEY, "admitted", "applied", predictors, family, **options)


def assert_moments_match(table, mean, sd, tolerance=0.05):
    assert (np.abs(table["mean"] - mean) / sd).max() < tolerance
    assert np.abs(table["sd"] / sd - 1).max() < 0.06


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("predictors", "family", "expected"),
    [
        (["female"], "binomial", {"Intercept": (-0.220, 0.039), "female": (-0.611, 0.064)}),
        (["female", "department"], "binomial", {"female": (0.100, 0.081)}),
        (
            ["female"],
            "beta-binomial",
            {"Intercept": (-0.452, 0.452), "female": (0.125, 0.635), "phi": (2.68, 0.92)},
        ),
    ],
)
def test_berkeley_posterior_matches_jags(predictors, family, expected, seed):
    fit = fit_berkeley(*predictors, family=family, seed=seed)
    assert list(fit.table.columns[:5]) == ["term", "mean", "sd", "low", "high"]
    assert_moments_match(
        fit.table.set_index("term").loc[list(expected)], *np.array(list(expected.values())).T
    )
    assert fit.ess > 4000 and not fit.caveats


def test_seed_determines_draws():
    tables = (fit_berkeley("gender", seed=seed).table for seed in (3, 3, 4))
    table, same_seed_table, other_seed_table = tables
    assert table.equals(same_seed_table) and not table.equals(other_seed_table)


@pytest.mark.parametrize(
    ("x", "successes", "trials", "sd"),
    [
        ([0, 1], [0, 10], [10, 10], 10),
        ([0, 1], [0, 10], [10, 10], 100),
        ([0, 1], [5, 0], [9, 4000], 10),
        ([0, 1], [0, 1], [1, 1], 10),
        ([0, 1, 0, 1], [0, 0, 0, 0], [3, 2, 1, 5], 2.5),
        ([-2, -1, 1, 2], [0, 0, 1, 1], [1, 1, 1, 1], 10),
    ],
)
def test_separated_and_small_tables_match_quadrature(x, successes, trials, sd):
    frame = pd.DataFrame({"x": x, "y": successes, "n": trials})
    fit = bnapp.regress(frame, "y", "n", ["x"], prior_sd=sd, intercept_sd=sd, standardise=False)
    axis = np.linspace(-5 * sd, 5 * sd, 501)
    matrix = np.column_stack([np.ones(len(x)), x])
    mean, expected_sd, scores = integrate_posterior([axis, axis], matrix, successes, trials, sd=sd)
    assert_moments_match(fit.table, mean, expected_sd)
    assert "prior has a large say" in fit.caveats[0]
    assert score_leave_one_out(fit).pointwise == pytest.approx(scores, abs=0.25)


def test_small_beta_binomial_matches_quadrature():
    frame = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 0, 3, 9], "n": [5, 8, 7, 9]})
    fit = bnapp.regress(frame, "y", "n", ["x"], "beta-binomial", phi_mean=5)
    axes = [np.linspace(-35, 6, 56), np.linspace(-7, 36, 58), np.linspace(-7, 4.5, 24)]
    matrix = np.column_stack([np.ones(4), frame["x"]])
    mean, sd, scores = integrate_posterior(axes, matrix, frame["y"], frame["n"], True, phi_mean=5)
    assert_moments_match(fit.table, mean, sd)
    assert score_leave_one_out(fit).pointwise == pytest.approx(scores, abs=0.2)


def test_hmc_matches_random_walk_with_31_coefficients():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.repeat([f"s{k:02}" for k in range(30)], 2), "x": [0, 1] * 30})
    frame["n"] = rng.integers(2, 7, 60)
    frame["y"] = rng.binomial(frame["n"], expit(np.repeat(rng.normal(0, 2, 30), 2)))
    fit = bnapp.regress(frame, "y", "n", ["x", "site"], prior_sd=5, intercept_sd=5)
    assert len(fit.table) == 31 and fit.sample.method == "Hamiltonian Monte Carlo"
    matrix = np.column_stack([np.ones(60), frame["x"], pd.get_dummies(frame["site"]).iloc[:, 1:]])
    moments = run_random_walk(matrix.astype(float), *frame[["y", "n"]].to_numpy(float).T, 5)
    # The reference chain has Monte Carlo error too.
    assert_moments_match(fit.table, *moments, tolerance=0.08)


def test_large_table_matches_maximum_likelihood_in_any_units():
    import statsmodels.api as sm

    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"year": rng.integers(2000, 2021, 3000), "dose": rng.random(3000) / 1e4})
    frame["y"] = rng.binomial(1, expit(0.1 * (frame["year"] - 2010) + 9000 * frame["dose"]))
    mle = sm.Logit(frame["y"], sm.add_constant(frame[["year", "dose"]])).fit(disp=0)
    fit = bnapp.regress(frame, "y", predictors=["year", "dose"])
    assert_moments_match(fit.table, mle.params.to_numpy(), mle.bse.to_numpy(), tolerance=0.08)
    assert fit.table["per"].tolist()[1:] == pytest.approx([10, 1e-5])
    assert fit.table["odds_ratio"][1] == pytest.approx(np.exp(10 * mle.params["year"]), rel=0.01)
    check = check_rows(fit)
    assert check.banded and check.verdict == "untestable" and check.coverage >= 0.8


@pytest.mark.parametrize("family", ["binomial", "beta-binomial"])
def test_gradient_and_curvature_match_finite_differences(family):
    model = fit_berkeley("gender", "department", family=family, draws=200).model
    point = np.random.default_rng(0).normal(size=model.dimension_count)
    upper_points, lower_points = (point + sign * 1e-5 * np.eye(len(point)) for sign in (1, -1))
    gradient = (
        model.compute_log_density(upper_points) - model.compute_log_density(lower_points)
    ) / 2e-5
    assert model.compute_gradient(point[None])[0] == pytest.approx(gradient, abs=1e-4)
    curvature = (model.compute_gradient(lower_points) - model.compute_gradient(upper_points)) / 2e-5
    assert model.compute_curvature(point) == pytest.approx(curvature, abs=1e-4)


@pytest.mark.parametrize("family", ["binomial", "beta-binomial"])
def test_interval_coverage_is_93_to_97_percent(family):
    rng, true_coefficients = np.random.default_rng(0), np.array([-0.5, 0.8, 0.4])
    is_covered, is_rate_covered, has_alarm = [], [], []
    for seed in range(400):
        frame = pd.DataFrame({"a": [0, 1] * 15, "b": rng.normal(size=30), "n": 40})
        row_rate = rate = expit(
            true_coefficients[0] + frame[["a", "b"]].to_numpy() @ true_coefficients[1:]
        )
        if family == "beta-binomial":
            phi = (2, 20)[seed % 2]
            # A rate's interval refers to a new row with the same predictors.
            row_rate, rate = rng.beta(rate * phi, (1 - rate) * phi, (2, 30))
        frame["y"] = rng.binomial(40, row_rate)
        fit = bnapp.regress(frame, "y", "n", ["a", "b"], family, draws=1000, seed=seed)
        expected = true_coefficients if family == "binomial" else [*true_coefficients, phi]
        is_covered.append((fit.table["low"] < expected) & (expected < fit.table["high"]))
        if seed < 150:
            check = check_rows(fit)
            is_rate_covered.append(
                (check.table["rate_low"] <= rate) & (rate <= check.table["rate_high"])
            )
            has_alarm.append(check.verdict != "fits")
    assert 0.93 <= np.mean(is_covered) <= 0.97
    assert 0.93 <= np.mean(is_rate_covered) <= 0.97
    assert np.mean(has_alarm) < 0.08


def test_berkeley_models_give_published_checks_and_ranking():
    unadjusted_fit, adjusted_fit = (
        fit_berkeley("gender", groups=["department"]),
        fit_berkeley("gender", "department"),
    )
    beta_fit = fit_berkeley("gender", family="beta-binomial")
    unadjusted_check, adjusted_check, beta_check = map(
        check_rows, (unadjusted_fit, adjusted_fit, beta_fit)
    )
    assert (unadjusted_check.verdict, unadjusted_check.covered, adjusted_check.covered) == (
        "overdispersed",
        2,
        11,
    )
    assert (beta_check.verdict, beta_check.covered) == ("fits", 12)
    # Pearson's statistic for the classical fit is 18.82 on 5 degrees of freedom.
    assert adjusted_check.dispersion == pytest.approx(18.82 / 5, rel=0.02)
    assert adjusted_check.furthest == "gender female, department A"
    rows = adjusted_check.table
    assert (rows["count_low"] / rows["trials"] < rows["rate_low"]).all()
    assert (rows["count_high"] / rows["trials"] > rows["rate_high"]).all()
    assert "odds of “admitted” are 46% lower" in unadjusted_fit.sentence
    assert "no clear difference" in adjusted_fit.sentence
    comparison = compare_regressions(
        {"alone": unadjusted_fit, "held": adjusted_fit, "wide": beta_fit}
    )
    assert comparison.table["model"].tolist() == ["held", "wide", "alone"]
    assert "cannot tell it from “wide”" in comparison.sentence
    assert not list(messages.iter_comparison_caveats(comparison))


def test_leave_one_out_matches_quadrature_for_influential_rows():
    axes = [np.linspace(-1.2, 0.6, 200), np.linspace(-1.6, 0.4, 200)]
    loo = score_leave_one_out(fit_berkeley("female"))
    assert loo.refitted.sum() >= 6 and not loo.doubtful.any()
    assert loo.pointwise == pytest.approx(integrate_posterior(axes, *BY_GENDER)[2], abs=0.15)
    axes = [np.linspace(-3, 2, 30), np.linspace(-3.5, 3.5, 30), np.linspace(-1, 2.6, 24)]
    beta_scores = score_leave_one_out(fit_berkeley("female", family="beta-binomial"))
    assert beta_scores.pointwise == pytest.approx(
        integrate_posterior(axes, *BY_GENDER, True)[2], abs=0.06
    )


def test_leave_one_out_holds_out_single_cases_of_binary_outcomes():
    frame = pd.DataFrame({"x": [0] * 20 + [1] * 20, "y": [1] * 4 + [0] * 21 + [1] * 15})
    fit, axis = bnapp.regress(frame, "y", predictors=["x"]), np.linspace(-8, 9, 120)
    matrix = np.column_stack([np.ones(40), frame["x"]])
    expected = integrate_posterior([axis, axis], matrix, frame["y"], np.ones(40))[2]
    assert len(fit.rows) == 2 and score_leave_one_out(fit).pointwise == pytest.approx(
        expected, abs=0.04
    )
    comparison = compare_regressions([bnapp.regress(frame, "y"), fit])
    assert (comparison.unit, comparison.table["model"][0]) == ("case", "binomial: x")


def test_caveats_report_poor_diagnostics(monkeypatch):
    fit = fit_berkeley("gender")
    constant_chains = np.repeat(fit.sample.chains[:1], 100, axis=0)
    assert (
        "effective sample size is only"
        in replace(fit, sample=PosteriorSample(constant_chains, "")).caveats[0]
    )
    assert (
        "raise that mean"
        in fit_berkeley("department", family="beta-binomial", phi_mean=1).caveats[0]
    )
    monkeypatch.setattr(leave_one_out, "MAX_REFITS", 0)
    [caveat] = messages.iter_comparison_caveats(compare_regressions([fit, fit_berkeley()]))
    assert "diagnostic is poor" in caveat


def test_ess_and_pareto_shape_match_theory():
    rng = np.random.default_rng(0)
    chains = rng.normal(size=(2000, 16, 2))
    for step in range(1, 2000):
        chains[step, :, 1] = 0.8 * chains[step - 1, :, 1] + 0.6 * chains[step, :, 1]
    assert compute_ess(chains) == pytest.approx([32_000, 32_000 / 9], rel=0.12)
    shapes = np.array([0.2, 0.9])
    log_weights = shapes[:, None] * rng.standard_exponential((2, 50_000))
    assert estimate_pareto_shapes(log_weights) == pytest.approx(shapes, abs=0.12)


def test_duplicate_separated_rows_are_refitted_once():
    frame = pd.DataFrame({"g": list("aabbcc"), "s": [0, 0, 10, 10, 3, 5], "n": 10})
    loo = score_leave_one_out(bnapp.regress(frame, "s", "n", ["g"]))
    assert loo.refitted[:2].all() and loo.pointwise[0] == loo.pointwise[1]


def test_separated_groups_are_refitted_without_mcmc(monkeypatch):
    successes, trials = [0, 0, 4, 6, 0, 3, 5, 1, 0, 0, 2, 2], [3, 5, 4, 6, 2, 6, 5, 4, 6, 2, 2, 5]
    frame = pd.DataFrame({"g": np.repeat(list("abcdef"), 2), "s": successes, "n": trials})
    fit = bnapp.regress(frame, "s", "n", ["g"], intercept_sd=0.01, baselines={"g": "f"})
    monkeypatch.setattr(leave_one_out, "sample_posterior", None)
    loo = score_leave_one_out(fit)
    # With the intercept fixed, each group is an independent model with one coefficient.
    axis, group_counts = [np.linspace(-50, 50, 2001)], np.reshape([successes, trials], (2, 6, 2))
    expected = [
        integrate_posterior(axis, np.ones((2, 1)), *group_counts[:, group])[2] for group in range(5)
    ]
    assert loo.refitted.sum() >= 5 and not loo.doubtful.any()
    is_refitted = loo.refitted[:10]
    assert loo.pointwise[:10][is_refitted] == pytest.approx(
        np.ravel(expected)[is_refitted], abs=0.03
    )


def test_automatic_phi_prior_keeps_interval_coverage():
    rng, is_covered = np.random.default_rng(0), []
    for seed in range(200):
        frame = pd.DataFrame({"a": [0, 1] * 15, "b": rng.normal(size=30), "n": 40})
        rate = expit(-0.5 + 0.8 * frame["a"] + 0.4 * frame["b"])
        frame["y"] = rng.binomial(40, rng.beta(5 * rate, 5 * (1 - rate)))
        fit = bnapp.regress(frame, "y", "n", ["a", "b"], "beta-binomial", draws=1000, seed=seed)
        is_covered.append(fit.draws["phi"].quantile(0.025) < 5 < fit.draws["phi"].quantile(0.975))
    assert np.mean(is_covered) > 0.9


def test_leave_one_out_matches_quadrature_for_row_that_influences_phi():
    frame = pd.DataFrame({"s": [200, 96, 104, 99, 110, 91, 102, 100], "n": 200})
    loo = score_leave_one_out(bnapp.regress(frame, "s", "n", family="beta-binomial", phi_mean=100))
    axes = [np.linspace(-2, 3, 250), np.linspace(-2, 8, 100)]
    expected = integrate_posterior(
        axes, np.ones((8, 1)), frame["s"], frame["n"], True, phi_mean=100
    )[2]
    assert not loo.doubtful.any() and loo.pointwise == pytest.approx(expected, abs=0.2)


def test_r_hat_detects_chains_with_different_means():
    chains = np.random.default_rng(0).normal(size=(1000, 8, 2))
    chains[:, :4, 1] += 2
    # The between-chain variance of the 16 half chains is 16 / 15, and the within-chain one is 1.
    assert compute_r_hat(chains) == pytest.approx([1, np.sqrt(1 + 16 / 15)], abs=0.02)


def test_result_reports_r_hat_and_warns_above_threshold():
    fit = fit_berkeley("gender")
    assert fit.r_hat == fit.table["r_hat"].max() == pytest.approx(1, abs=0.01)
    assert f"the largest R-hat is {fit.r_hat:.3f}" in messages.describe_sampling(fit)
    chains = fit.sample.chains.copy()
    chains[:, ::2] += 0.7 * fit.sample.points.std(0)
    shifted_fit = replace(fit, sample=PosteriorSample(chains, ""))
    assert shifted_fit.ess > 400 and "The chains disagree (R-hat is 1.0" in shifted_fit.caveats[0]


def test_results_are_unaffected_by_writes_to_their_tables():
    fit = fit_berkeley("gender")
    for result in (fit, check_rows(fit), compare_regressions([fit, fit_berkeley()])):
        expected, table = result.table.copy(), result.table
        table.iloc[0, 1] = -1
        pd.testing.assert_frame_equal(result.table, expected)
    for array in (fit.sample.chains, fit.rows.successes, fit.model.trials, fit.design.matrix):
        assert not array.flags.writeable
