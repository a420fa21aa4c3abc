"""Regression CPDs of simulated families, against their true distributions and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, softmax

import bnapp
from bnapp.learning.regressions.fitting import (
    ColumnSpec,
    fit_regression,
    get_column_specs,
    refit_regression,
)
from bnapp.learning.regressions.predictors import merge_curves
from bnapp.model.errors import InputError
from bnapp.model.numeric import get_text_value
from bnapp.model.terms import Feature, LinearPredictor

TEXT_VALUE = get_text_value(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_family(outcomes, parents, state_counts=None, weights=None, thorough=False):
    """Fit the child "y". A variable is numeric unless it is in `state_counts`."""
    columns = {
        name: np.asarray(values, float) for name, values in {**parents, "y": outcomes}.items()
    }
    specs = {name: ColumnSpec(True, 3) for name in columns}
    specs |= {name: ColumnSpec(False, count) for name, count in (state_counts or {}).items()}
    return fit_regression(columns, specs, "y", list(parents), weights, thorough=thorough)


def draw_normals(rng, names, row_count):
    return {name: rng.normal(size=row_count) for name in names}


def draw_binary(rng, logits):
    return rng.random(len(logits)) < expit(logits)


def get_slope(predictor, name):
    """Return the change in each output when `name` goes from 0 to 1 and the others are 0."""
    columns = {other: np.array([0.0, other == name]) for other in predictor.variables}
    return np.diff(predictor.evaluate(columns), axis=0)[0]


def is_linear_gaussian(cpd):
    features = [feature for term in cpd.location.terms for feature in term]
    return (
        len(features) == len(cpd.variables)
        and all(feature.kind == "line" and len(feature.knots) == 2 for feature in features)
        and not (cpd.transform or cpd.atoms or cpd.log_scale.variables)
        and (cpd.noise.deviations, cpd.minimum, cpd.maximum) == ((1.0,), -np.inf, np.inf)
    )


def compute_divergence(true_logits, cpd, parents):
    """Return the mean Kullback-Leibler divergence of a binary `cpd` from the truth."""
    probabilities = expit(true_logits)
    truth = np.column_stack([1 - probabilities, probabilities])
    return stats.entropy(truth, cpd.compute_probabilities(parents), axis=1).mean()


@pytest.mark.parametrize("row_count", [40, 1000, 30_000])
def test_linear_gaussian_family_matches_least_squares(rng, row_count):
    parents = draw_normals(rng, "ab", row_count)
    outcomes = 100 + 2 * parents["a"] - parents["b"] + rng.normal(size=row_count)
    cpd = fit_family(outcomes, parents)
    expected = sm.OLS(outcomes, sm.add_constant(pd.DataFrame(parents))).fit()
    assert is_linear_gaussian(cpd)
    for name in parents:
        tolerance = 0.1 * expected.bse[name]
        assert get_slope(cpd.location, name) == pytest.approx(expected.params[name], abs=tolerance)
    assert np.exp(2 * cpd.log_scale.coefficients[0, 0]) == pytest.approx(expected.scale, rel=0.01)
    assert cpd.summarise({"a": 50.0, "b": 0.0}).mean == pytest.approx(200, rel=0.1)


def test_linear_gaussian_families_rarely_get_other_parts(rng):
    plain_count = 0
    for _ in range(30):
        parents = draw_normals(rng, "abc", 500)
        plain_count += is_linear_gaussian(fit_family(parents["a"] + rng.normal(size=500), parents))
    assert plain_count >= 29


@pytest.mark.parametrize("state_count", [2, 4])
def test_logistic_family_matches_maximum_likelihood(rng, state_count):
    parents = draw_normals(rng, "ab", 3000)
    design = sm.add_constant(pd.DataFrame(parents))
    logits = design.to_numpy() @ rng.normal(size=(3, state_count))
    outcomes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    cpd = fit_family(outcomes, parents, {"y": state_count})
    expected = sm.MNLogit(outcomes, design).fit(disp=False).predict()
    assert np.abs(cpd.compute_probabilities(parents) - expected).max() < 0.01


@pytest.mark.parametrize(
    "compute_mean",
    [
        lambda a, b: a**2 + b,
        lambda a, b: np.sin(2 * a),
        lambda a, b: a * b,
        lambda a, b: 2.0 * (a > 0.5) * (b < 0),
    ],
    ids=["square", "sine", "product", "rule"],
)
def test_curves_and_products_are_recovered(rng, compute_mean):
    parents, new_parents = draw_normals(rng, "ab", 4000), draw_normals(rng, "ab", 1000)
    cpd = fit_family(compute_mean(**parents) + rng.normal(size=4000), parents)
    errors = cpd.summarise(new_parents).mean - compute_mean(**new_parents)
    assert np.abs(errors).mean() < 0.1


@pytest.mark.parametrize(
    "draw_values",
    [
        lambda rng, size: rng.random(size),
        lambda rng, size: rng.normal(4 * (rng.random(size) < 0.3), 0.3),
        lambda rng, size: rng.lognormal(0, 2, size),
        lambda rng, size: -rng.exponential(1e-9, size),
        lambda rng, size: rng.standard_cauchy(size),
        lambda rng, size: rng.integers(18, 90, size),
        lambda rng, size: rng.negative_binomial(1, 0.2, size),
        lambda rng, size: rng.choice([12, 24, 60], size),
        lambda rng, size: rng.normal(size=size).clip(0, 1.5),
    ],
    ids=["uniform", "bimodal", "skewed", "tiny", "cauchy", "ages", "counts", "codes", "clipped"],
)
def test_root_reproduces_its_marginal(rng, draw_values):
    values = draw_values(rng, 10_000)
    samples = fit_family(values, {}).sample({}, 50_000, rng)
    assert stats.ks_2samp(values, samples, method="asymp").statistic < 0.015


@pytest.mark.parametrize(
    "get_distribution",
    [
        lambda a: stats.lognorm(0.5, scale=np.exp(a)),
        lambda a: stats.norm(a, np.exp(0.5 * a)),
        lambda a: stats.expon(a),
        lambda a: stats.t(2, a),
    ],
    ids=["lognormal", "heteroscedastic", "skewed noise", "heavy tails"],
)
def test_conditional_quantiles_are_calibrated(rng, get_distribution):
    parents = draw_normals(rng, "a", 5000)
    cpd = fit_family(get_distribution(parents["a"]).rvs(random_state=rng), parents)
    inputs = np.array([-1.5, 0, 1.5])
    summary = cpd.summarise({"a": inputs})
    for level, quantiles in [(0.05, summary.low), (0.5, summary.median), (0.95, summary.high)]:
        assert get_distribution(inputs).cdf(quantiles) == pytest.approx([level] * 3, abs=0.04)


def test_mass_at_zero_depends_on_parents(rng):
    parents = draw_normals(rng, "a", 4000)
    cpd = fit_family(draw_binary(rng, parents["a"]) * rng.lognormal(size=4000), parents)
    samples = cpd.sample({"a": np.array(1.0)}, 20_000, rng)
    assert cpd.atoms == (0,) and samples.min() == 0
    assert (samples == 0).mean() == pytest.approx(expit(-1), abs=0.03)


def test_mass_at_zero_can_be_one_weighted_row(rng):
    values, weights = np.append(rng.lognormal(size=60_000), 0), np.append(np.ones(60_000), 20_000)
    cpd = fit_family(values, {}, weights=weights)
    assert np.exp(cpd.compute_log_likelihood(np.zeros(1), {})) == pytest.approx(0.25, abs=1e-3)


def test_text_states_of_child_and_parent(rng):
    numbers, is_text = rng.normal(size=2000), rng.random(2000) < 0.2
    values = np.where(is_text, TEXT_VALUE, numbers)
    cpd = fit_family(np.where(is_text, 5, numbers) + rng.normal(size=2000), {"a": values})
    assert cpd.summarise({"a": np.array([1, TEXT_VALUE])}).mean == pytest.approx([1, 5], abs=0.15)
    root = fit_regression({"y": values}, {"y": ColumnSpec(True, 5, text_count=2)}, "y", [])
    observed, unobserved = np.exp(root.compute_log_likelihood(get_text_value(np.arange(2)), {}))
    assert observed == pytest.approx(is_text.mean(), abs=1e-3) and 0 < unobserved < 1e-3


@pytest.mark.parametrize("name", ["a", "y"])
def test_gross_outliers_do_not_change_the_slope(rng, name):
    columns = draw_normals(rng, "a", 2000)
    columns["y"] = columns["a"] + rng.normal(size=2000)
    columns[name][:2] = 1e9
    cpd = fit_family(columns.pop("y"), columns)
    assert cpd.summarise({"a": np.array([-1.0, 1.0])}).median == pytest.approx([-1, 1], abs=0.12)


def test_many_states_are_shrunk(rng):
    effects, codes = rng.normal(0, 0.5, 100), np.arange(300) % 100
    outcomes = effects[codes] + rng.normal(size=300)
    means = fit_family(outcomes, {"a": codes}, {"a": 100}).summarise({"a": np.arange(100.0)}).mean
    sample_means = np.bincount(codes, outcomes) / 3
    assert np.mean((means - effects) ** 2) < 0.6 * np.mean((sample_means - effects) ** 2)


def test_separation_and_unobserved_states_keep_positive_probabilities(rng):
    parents = draw_normals(rng, "a", 200)
    cpd = fit_family(parents["a"] > 0, parents, {"y": 3})
    probabilities = cpd.compute_probabilities({"a": np.array([-1.0, 1.0])})
    assert probabilities.diagonal().min() > 0.98 and probabilities.min() > 1e-12


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("state_counts", [{}, {"y": 2}], ids=["numeric", "binary"])
def test_weights_are_case_counts(rng, state_counts, thorough):
    inputs, counts = rng.normal(size=60), rng.integers(0, 4, 60)
    outcomes = draw_binary(rng, 2 * inputs) if state_counts else inputs + rng.normal(size=60)
    weighted = fit_family(outcomes, {"a": inputs}, state_counts, counts * 1.0, thorough)
    repeated = fit_family(
        outcomes.repeat(counts), {"a": inputs.repeat(counts)}, state_counts, None, thorough
    )
    actual, expected = (
        cpd.compute_log_likelihood(outcomes * 1.0, {"a": inputs}) for cpd in (weighted, repeated)
    )
    assert actual == pytest.approx(expected, abs=1e-3)


def test_incomplete_rows_constants_and_duplicate_parents(rng):
    inputs = rng.normal(size=500)
    outcomes = inputs + rng.normal(size=500)
    inputs[:50] = np.nan
    cpd = fit_family(outcomes, {"a": inputs, "copy": inputs, "constant": np.ones(500)})
    assert cpd.variables == ("a", "copy")
    assert cpd.summarise({"a": 1.0, "copy": 1.0}).mean == pytest.approx(1, abs=0.15)
    marginal = fit_family(outcomes, {"a": np.full(500, np.nan)})
    assert marginal.summarise({}).mean == pytest.approx(outcomes.mean(), abs=0.01)
    assert (
        fit_family(np.full(500, 2.5), {"a": inputs}).sample({"a": inputs[-1]}, 9, rng) == 2.5
    ).all()
    with pytest.raises(InputError, match="'y' has no value"):
        fit_family(np.full(5, np.nan), {})


def test_large_softmax_is_fitted_to_a_sample_that_keeps_rare_states(rng):
    probabilities = softmax(np.linspace(0, 8, 30))
    outcomes = rng.choice(30, 100_000, p=probabilities)
    actual = fit_family(outcomes, {}, {"y": 30}).compute_probabilities({})
    assert actual == pytest.approx(np.bincount(outcomes) / 100_000, rel=0.05)


def test_refit_keeps_the_terms_and_estimates_new_coefficients(rng):
    parents = draw_normals(rng, "ab", 3000)
    product = parents["a"] * parents["b"]
    numeric = fit_family(product + rng.normal(size=3000), parents)
    refitted = refit_regression(numeric, {**parents, "y": rng.normal(-2 * product, 3)}, "y")
    summary = refitted.summarise({"a": 1.0, "b": 1.0})
    assert refitted.location.terms == numeric.location.terms
    assert (summary.mean, summary.deviation) == pytest.approx((-2, 3), abs=0.3)
    logistic = fit_family(draw_binary(rng, product), parents, {"y": 2})
    refitted = refit_regression(logistic, {**parents, "y": draw_binary(rng, -product)}, "y")
    assert compute_divergence(-product, refitted, parents) < 0.005


def test_thorough_fit_finds_a_third_order_rule(rng):
    def compute_logits(columns):
        return -2 + 4 * ((columns["a"] > 0) & (columns["b"] > 0) & (columns["c"] < 0.5))

    parents, new_parents = draw_normals(rng, "abcd", 1500), draw_normals(rng, "abcd", 2000)
    cpd = fit_family(draw_binary(rng, compute_logits(parents)), parents, {"y": 2}, thorough=True)
    assert compute_divergence(compute_logits(new_parents), cpd, new_parents) < 0.03


def test_thorough_fit_of_separated_states_is_near_the_bayes_loss(rng):
    centers, outcomes = rng.normal(0, 1.5, (5, 6)), rng.integers(0, 5, 2400)
    inputs = rng.normal(centers[outcomes])
    parents, new_parents = (dict(zip("abcdef", x.T, strict=True)) for x in np.split(inputs, [400]))
    cpd = fit_family(outcomes[:400], parents, {"y": 5}, thorough=True)
    truth = softmax(inputs[400:] @ centers.T - (centers**2).sum(axis=1) / 2, axis=1)
    assert stats.entropy(truth, cpd.compute_probabilities(new_parents), axis=1).mean() < 0.05


def test_thorough_fit_of_noise_is_the_base_rate(rng):
    outcomes = rng.random(80) < 0.3
    parents = draw_normals(rng, map(str, range(100)), 80)
    cpd = fit_family(outcomes, parents, {"y": 2}, thorough=True)
    assert cpd.variables == ()
    assert cpd.compute_probabilities({})[1] == pytest.approx(outcomes.mean(), abs=0.005)


def test_thorough_intervals_cover_new_rows(rng):
    parents, new_parents = (draw_normals(rng, "abcdefgh", size) for size in (300, 4000))
    outcomes, new_outcomes = (
        rng.normal(np.abs(columns["a"]) + columns["b"], 0.5) for columns in (parents, new_parents)
    )
    summary = fit_family(outcomes, parents, thorough=True).summarise(new_parents)
    is_covered = (summary.low <= new_outcomes) & (new_outcomes <= summary.high)
    assert is_covered.mean() == pytest.approx(0.9, abs=0.04)
    assert np.std(summary.mean - new_outcomes) < 0.56


def test_thorough_fit_of_many_rows_estimates_on_all_of_them(rng):
    parents = draw_normals(rng, "ab", 13_000)
    logits = parents["a"] * parents["b"]
    cpd = fit_family(draw_binary(rng, logits), parents, {"y": 2}, thorough=True)
    assert compute_divergence(logits, cpd, parents) < 0.002


def test_merged_curves_are_equal_beyond_the_knots():
    features = [Feature("a", "line", (0, 1), (0, 2)), Feature("a", "curve", (-1, 3), (1, 0))]
    predictor = LinearPredictor(((), *zip(features)), np.array([[1.0], [2.0], [-3.0]]))
    merged, columns = merge_curves(predictor), {"a": np.r_[-50:50:0.5, TEXT_VALUE]}
    assert len(merged.terms) == 2
    assert merged.evaluate(columns) == pytest.approx(predictor.evaluate(columns))


def test_column_specs_count_text_states():
    frame = pd.DataFrame(
        {"income": [*np.arange(90) % 45 * 1.5, *["refused"] * 10], "group": ["a", "b"] * 50}
    )
    assert get_column_specs(bnapp.read_data(frame.astype(str))) == {
        "income": ColumnSpec(True, 4, 1),
        "group": ColumnSpec(False, 2),
    }
