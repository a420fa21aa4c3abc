"""Queries with numbers, against quadrature and closed forms."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import lognorm, multivariate_normal, norm

import bnapp
from bnapp.inference.numeric_cases import compute_row_log_likelihoods, predict_rows
from bnapp.model.numeric import NumericScale
from bnapp.model.terms import Feature
from tests.inference.numeric_networks import build_logistic, build_network, build_normal

AGES = np.linspace(-20, 120, 4001)
AGE_WEIGHTS = norm.pdf(AGES, 50, 12)
CLINIC = build_network(
    {
        "age": build_normal(50, 12),
        "drug": build_logistic(-5, age=0.1),
        "death": build_logistic(-6, age=0.08, drug=-0.5),
        "pressure": build_normal(100, 8, age=0.6, drug=-10),
    }
)
PREDICTORS = [f"x{index}" for index in range(12)]
WIDE = build_network(
    {name: build_normal(0, 1) for name in PREDICTORS}
    | {"y": build_logistic(-1, **dict.fromkeys(PREDICTORS, 0.5))}
)


def integrate_logistic(mean, deviation):
    scores = np.linspace(-7, 7, 1001)
    return np.average(expit(mean + deviation * scores), weights=norm.pdf(scores))


@pytest.mark.parametrize("age", [31.4, 50, "72.5", 140])
def test_number_is_not_rounded_to_its_bin(age):
    result = bnapp.posteriors(CLINIC, {"age": age, "drug": True})
    assert result["death"]["yes"] == pytest.approx(expit(-6.5 + 0.08 * float(age)), abs=1e-12)
    summary = result.summarise("pressure")
    assert summary.mean == pytest.approx(90 + 0.6 * float(age), abs=1e-3)
    assert summary.high - summary.mean == pytest.approx(8 * norm.ppf(0.95), abs=0.05)
    assert result.exact and result.summarise("age").mean == float(age)


def test_observed_child_updates_hidden_parents():
    drug_probabilities = [expit(5 - 0.1 * AGES), expit(-5 + 0.1 * AGES)]
    densities = [norm.pdf(145, 100 + 0.6 * AGES - 10 * drug, 8) for drug in (0, 1)]
    joint = AGE_WEIGHTS * drug_probabilities * densities
    result = bnapp.posteriors(CLINIC, {"pressure": 145})
    assert result["drug"]["yes"] == pytest.approx(joint[1].sum() / joint.sum(), abs=0.005)
    assert result.summarise("age").mean == pytest.approx(
        (joint * AGES).sum() / joint.sum(), abs=0.3
    )
    density = joint.sum() / AGE_WEIGHTS.sum()
    assert result.evidence_probability == pytest.approx(density, rel=0.03)
    assert bnapp.log_evidence(CLINIC, {"pressure": 145}) == pytest.approx(result.log_evidence)
    marginal = bnapp.joint(CLINIC, "drug", {"pressure": 145}).values
    assert marginal == pytest.approx(result.get_vector("drug"))
    rows = bnapp.sample(CLINIC, 20_000, given={"pressure": 145})
    assert (rows.measurements["pressure"] == 145).all()
    assert rows.measurements["age"].mean() == pytest.approx(result.summarise("age").mean, abs=0.3)


def test_range_is_a_finding_and_an_intervention():
    weights = AGE_WEIGHTS * (CLINIC.scales["age"].cuts[14] <= AGES)
    expected = np.average(expit(-5 + 0.1 * AGES), weights=weights)
    for parameter in ("given", "do"):
        result = bnapp.posteriors(CLINIC, **{parameter: {"age": "high"}})
        assert result["drug"]["yes"] == pytest.approx(expected, abs=0.005)
        assert result["age"]["high"] == pytest.approx(1)
    result = bnapp.posteriors(CLINIC, do={"pressure": "high"})
    assert result.get_vector("age") == pytest.approx(bnapp.posteriors(CLINIC).get_vector("age"))


@pytest.mark.parametrize("value", ["old", float("nan"), float("inf"), True, None])
def test_numeric_variable_rejects_other_values(value):
    with pytest.raises(bnapp.UnknownNameError, match="'age' must be a finite number"):
        bnapp.posteriors(CLINIC, {"age": value})


@pytest.mark.parametrize(
    ("states", "value"),
    [
        *((("0", "1"), value) for value in (1, 1.0, True, np.int64(1), np.True_, "1.0")),
        *((("FALSE", "TRUE"), value) for value in (True, 1, "true")),
        (("no", "yes"), True),
    ],
)
def test_numbers_and_booleans_match_labels(states, value):
    network = bnapp.Network({"a": states}, {}, {"a": [0.3, 0.7]})
    assert bnapp.posteriors(network, {"a": value}).evidence_probability == pytest.approx(0.7)
    assert bnapp.posteriors(network, do={"a": value})["a"][value] == 1


def test_linear_gaussian_network_matches_its_covariance():
    network = build_network(
        {"a": build_normal(1, 2), "b": build_normal(0, 1, a=3), "c": build_normal(5, 1, b=-1)}, 8
    )
    result = bnapp.posteriors(network, {"c": -30})
    assert result.summarise("a").mean == pytest.approx(1 + -12 / 38 * (-30 - 2))
    assert result.summarise("a").deviation == pytest.approx((4 - 144 / 38) ** 0.5)
    assert result.log_evidence == pytest.approx(norm.logpdf(-30, 2, 38**0.5))
    assert bnapp.posteriors(network, do={"b": 10}).summarise("c").mean == pytest.approx(-5)
    covariance = [[4, 12, -12], [12, 37, -37], [-12, -37, 38]]
    columns = {"a": np.array([0.0, np.nan]), "b": np.array([1.0, 1]), "c": np.array([3.0, np.nan])}
    complete_row, incomplete_row = compute_row_log_likelihoods(network, columns)
    assert complete_row == pytest.approx(
        multivariate_normal([1, 3, 2], covariance).logpdf([0, 1, 3])
    )
    assert incomplete_row == pytest.approx(norm.logpdf(1, 3, 37**0.5), abs=0.1)


@pytest.mark.parametrize(("observed_count", "is_exact"), [(12, True), (10, True), (3, False)])
def test_large_regression_is_evaluated_or_sampled(observed_count, is_exact):
    result = bnapp.posteriors(WIDE, dict.fromkeys(PREDICTORS[:observed_count], 0.4))
    expected = integrate_logistic(-1 + 0.2 * observed_count, 0.5 * (12 - observed_count) ** 0.5)
    assert result["y"]["yes"] == pytest.approx(expected, abs=0.006)
    assert result.exact == is_exact


def test_finding_on_large_regression_is_weighted():
    result = bnapp.posteriors(WIDE, {"y": "yes", "x0": 1})
    scores = np.linspace(-6, 6, 121)
    likelihoods = [integrate_logistic(-0.5 + 0.5 * x, 0.5 * 10**0.5) for x in scores]
    expected = np.average(scores, weights=norm.pdf(scores) * likelihoods)
    assert result.summarise("x1").mean == pytest.approx(expected, abs=0.03)
    with pytest.warns(UserWarning, match="approximate"):
        rows = bnapp.sample(WIDE, 5_000, given={"y": "yes", "x0": 1})
    assert rows.measurements["x1"].mean() == pytest.approx(expected, abs=0.05)
    with pytest.raises(bnapp.TooLargeError, match="'y' is a regression on 12 unobserved parents"):
        WIDE.table("y")


@pytest.mark.parametrize("target", CLINIC.variables)
def test_row_predictions_equal_posteriors(target):
    rng = np.random.default_rng(1)
    columns = bnapp.sample(CLINIC, 25).to_columns(CLINIC)
    columns = {name: np.where(rng.random(25) < 0.4, np.nan, columns[name]) for name in columns}
    predictions = predict_rows(CLINIC, columns, target)
    for row in range(25):
        given = {
            name: value if name in CLINIC.scales else bool(value)
            for name, values in columns.items()
            if name != target and not np.isnan(value := values[row])
        }
        expected = bnapp.posteriors(CLINIC, given)
        assert predictions.probabilities[:, row] == pytest.approx(
            expected.get_vector(target), abs=1e-9
        )
        if predictions.summary:
            assert predictions.summary.mean[row] == pytest.approx(expected.summarise(target).mean)


def test_rows_with_many_missing_values_are_sampled():
    columns = {
        name: np.array([0.4, 0.4 if name in PREDICTORS[:3] else np.nan]) for name in PREDICTORS
    }
    predictions = predict_rows(WIDE, columns, "y")
    expected = [expit(1.4), integrate_logistic(-0.4, 1.5)]
    assert predictions.probabilities[1] == pytest.approx(expected, abs=0.015)
    assert predictions.is_exact.tolist() == [True, False]


def test_transform_and_atom_match_a_zero_inflated_lognormal():
    knots = np.geomspace(1e-3, 1e3, 400)
    cpd = replace(
        build_normal(0, 0.8),
        transform=Feature("cost", "line", knots, np.log(knots)),
        atoms=(0,),
        selector=build_logistic(np.log(0.3 / 0.7)),
        minimum=1e-3,
    )
    values, reference = cpd.sample({}, 50_000, np.random.default_rng(0)), lognorm(0.8)
    scale = NumericScale.from_values(values, None, [5e-324, 1, 3])
    expected = [0.3, *(0.7 * np.diff(reference.cdf([0, 1, 3, np.inf])))]
    assert cpd.compute_bin_probabilities({}, scale, 4) == pytest.approx(expected, abs=1e-4)
    assert scale.proportions == pytest.approx(expected, abs=0.01)
    assert scale.summarise(scale.proportions).mean == pytest.approx(values.mean())
    likelihoods = np.exp(cpd.compute_log_likelihood(np.array([0, 2.0]), {}))
    assert likelihoods == pytest.approx([0.3, 0.7 * reference.pdf(2)], rel=0.02)
    summary = cpd.summarise({})
    assert summary.low == 0 and summary.mean == pytest.approx(0.7 * reference.mean(), rel=1e-3)
    assert summary.high == pytest.approx(reference.ppf(0.65 / 0.7), rel=0.01)


def test_integer_probabilities_add_up_to_one():
    cpd = replace(build_normal(2, 1.5), is_integer=True, minimum=0, maximum=6)
    probabilities = np.exp(cpd.compute_log_likelihood(np.arange(7.0), {}))
    assert probabilities == pytest.approx(np.diff([0, *norm.cdf(np.arange(6) + 0.5, 2, 1.5), 1]))
    scale = NumericScale.from_values(np.arange(7.0), None, range(1, 7))
    assert cpd.compute_bin_probabilities({}, scale, 7) == pytest.approx(probabilities)


@pytest.mark.parametrize(("charge", "noise"), [(31.7, 0.003), (70, 0.003), (31.7, 5)])
def test_summary_is_not_limited_by_the_bins(charge, noise):
    regressions = {"minutes": build_normal(180, 50), "charge": build_normal(0, noise, minutes=0.17)}
    network = build_network(regressions | {"churn": build_logistic(-3, charge=0.05)}, 8)
    precision = 50**-2 + (0.17 / noise) ** 2
    mean, deviation = (180 / 50**2 + 0.17 * charge / noise**2) / precision, precision**-0.5
    summary = bnapp.posteriors(network, {"charge": charge}).summarise("minutes")
    assert summary.mean == pytest.approx(mean, abs=0.01 * deviation)
    assert summary.high == pytest.approx(norm.ppf(0.95, mean, deviation), abs=0.02 * deviation)


def test_censored_value_is_a_finding():
    cells = ["<0.5"] * 20 + [f"{0.5 + index / 10:.1f}" for index in range(200)]
    network = bnapp.fit(pd.DataFrame({"level": cells}))
    assert bnapp.posteriors(network, {"level": "<0.5"}).get_vector("level")[0] == 1


def test_copies_keep_regressions():
    assert pickle.loads(pickle.dumps(WIDE)) == WIDE
    edited = CLINIC.with_tables({"drug": np.full((30, 2), 0.5)})
    assert edited != CLINIC and set(edited.regressions) == {"age", "death", "pressure"}
    assert bnapp.posteriors(edited, {"age": 80})["drug"]["yes"] == pytest.approx(0.5)
