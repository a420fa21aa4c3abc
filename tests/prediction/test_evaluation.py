"""Held-out evaluation, compared with the true models of simulated data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import bnapp
from bnapp.prediction import evaluation, splits
from tests.prediction.simulations import compute_default_risk, simulate_loans

OWN, CURRENT, BASELINE = "Prediction network", "Current network", "Base rate"


@pytest.fixture
def training_sets(monkeypatch):
    """Record the data from which each prediction network is learned."""
    datasets, learn_for_target = [], evaluation.learn_for_target

    def record_data(data, *args, **kwargs):
        datasets.append(data)
        return learn_for_target(data, *args, **kwargs)

    monkeypatch.setattr(evaluation, "learn_for_target", record_data)
    return datasets


def compute_log_loss(is_positive, probabilities):
    return -np.log(np.where(is_positive, probabilities, 1 - probabilities)).mean()


def test_metrics_match_definitions_and_true_model(loan_evaluation):
    frame, table = simulate_loans(), loan_evaluation.table.set_index("model")
    is_default, risk = frame["default"] == "yes", loan_evaluation.predictions["P(default = yes)"]
    assert table.index.tolist() == [OWN, BASELINE]
    assert table.log_loss[OWN] == pytest.approx(compute_log_loss(is_default, risk))
    true_loss = compute_log_loss(is_default, compute_default_risk(frame))
    assert table.log_loss[OWN] == pytest.approx(true_loss, abs=0.02)
    base_loss = compute_log_loss(is_default, is_default.mean())
    assert table.log_loss[BASELINE] == pytest.approx(base_loss, abs=1e-4)
    pair_count = is_default.sum() * (~is_default).sum()
    auc = mannwhitneyu(risk[is_default], risk[~is_default]).statistic / pair_count
    assert table.auc.tolist() == pytest.approx([auc, 0.5])
    assert f"AUC of {auc:.3f}" in pickle.loads(pickle.dumps(loan_evaluation)).sentence


def test_curves_agree_with_metrics(loan_evaluation):
    scores = loan_evaluation.scores[OWN]
    roc = loan_evaluation.compute_roc_curve().query("model == @OWN")
    area = np.trapezoid(roc.true_positive_rate, roc.false_positive_rate)
    assert area == pytest.approx(scores["auc"], abs=0.002)
    assert len(roc) <= 200
    curve = loan_evaluation.compute_precision_recall_curve().query("model == @OWN")
    area = np.trapezoid(curve.precision, curve.recall)
    assert area == pytest.approx(scores["average_precision"], abs=0.01)
    calibration = loan_evaluation.compute_calibration_curve().query("model == @OWN")
    assert calibration.cases.sum() == 1_000
    assert (
        np.average(abs(calibration.predicted - calibration.observed), 0, calibration.cases) < 0.04
    )


def test_confusion_uses_threshold_of_least_expected_cost(loan_evaluation):
    predictions = loan_evaluation.predictions
    confusion = loan_evaluation.compute_confusion(false_positive_cost=1, false_negative_cost=4)
    expected = pd.crosstab(predictions.observed == "no", predictions["P(default = yes)"] < 0.2)
    assert (confusion.threshold, confusion.labels) == (0.2, ("yes", "no"))
    assert confusion.counts.tolist() == expected.to_numpy().tolist()
    (_, false_negatives), (false_positives, true_negatives) = confusion.counts
    assert confusion.cost == pytest.approx((false_positives + 4 * false_negatives) / 1_000)
    assert confusion.cost < confusion.baseline_cost <= (false_positives + true_negatives) / 1_000
    reversed_counts = loan_evaluation.select_state("no").compute_confusion(0.8).counts
    assert reversed_counts[::-1, ::-1].tolist() == confusion.counts.tolist()


def test_numeric_target_has_true_error_and_coverage(price_evaluation):
    table = price_evaluation.table.set_index("model")
    assert table.rmse[OWN] == pytest.approx(10, rel=0.1)
    assert table.rmse[BASELINE] == pytest.approx(np.sqrt(7_500 + 384 + 100), rel=0.05)
    assert table.coverage.tolist() == pytest.approx([0.9, 0.9], abs=0.04)
    with pytest.raises(bnapp.InputError, match="'price' is numeric"):
        price_evaluation.compute_roc_curve()


def test_noise_columns_do_not_beat_base_rate():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 6))).add_prefix("x")
    result = bnapp.evaluate_predictions(frame.assign(y=["a", "b", "c"] * 30), "y", folds=3)
    assert "no better than the base rate" in result.sentence
    assert result.compute_confusion().counts.sum(axis=1).tolist() == [30, 30, 30]


def test_later_period_is_held_out_and_binned_without_it(training_sets):
    frame = simulate_loans(400).assign(serial_no=np.arange(400)[::-1])
    frame.loc[:99, "balance"] += 10_000
    result = bnapp.evaluate_predictions(frame, "default", order_by="serial_no", omit=["noise"])
    assert result.rows.tolist() == list(range(100))
    [train_data] = training_sets
    assert train_data.variables == ("balance", "room", "term", "default")
    expected = bnapp.read_data(frame[100:])
    assert train_data.states("balance") == expected.states("balance")
    assert train_data.get_column("balance").tolist() == expected.get_column("balance").tolist()


def test_date_order_does_not_split_ties():
    dates = pd.date_range("2024-01-01", periods=4, freq="MS").repeat(50)
    frame = simulate_loans(200).assign(opened=dates)
    result = bnapp.evaluate_predictions(frame, "default", order_by="opened", test_fraction=0.3)
    assert result.rows.tolist() == list(range(150, 200))
    assert "50 cases with opened from 2024-04-01 on" in result.design


def test_frequency_table_is_split_by_case():
    frame = pd.DataFrame({"x": [*"aabb"], "y": ["no", "yes"] * 2, "count": [900, 100, 100, 900]})
    result = bnapp.evaluate_predictions(bnapp.read_data(frame, weight="count"), "y")
    assert result.weights.sum() == 2_000
    assert result.table.log_loss.tolist() == pytest.approx([0.3251, np.log(2)], abs=0.003)


def test_rows_with_integer_survey_weights_stay_intact():
    data = bnapp.read_data(simulate_loans(60).assign(weight=250), weight="weight")
    assert not splits.has_case_counts(data, "default")
    assert splits.has_case_counts(data.select(["room", "default"]), "default")


@pytest.mark.parametrize("scale", [1, 0.5, 10**7])
def test_folds_partition_weights(scale):
    weights, strata = np.arange(12.0) * scale, np.array([0, 1, 0, 1, 0, -1] * 2)
    folds = splits.split_into_folds(weights, strata, 3, 0, is_count=scale != 0.5)
    assert sum(fold.test_weights for fold in folds).tolist() == (weights * (strata >= 0)).tolist()
    assert all((fold.train_weights + fold.test_weights == weights).all() for fold in folds)


def test_current_network_is_refitted_searched_again_or_left_as_it_is():
    asia = bnapp.example_network("asia")
    data = bnapp.sample(asia, 600, 0).select(["smoke", "bronc", "dysp"])
    empty_network = bnapp.fit(data)
    refitted, searched, fixed = (
        bnapp.evaluate_predictions(data, "bronc", 2, network=network, search=search)
        for network, search in [(empty_network, None), (empty_network, {}), (asia, None)]
    )
    assert refitted.models == (OWN, CURRENT, BASELINE)
    assert refitted.forecasts[CURRENT] == pytest.approx(refitted.forecasts[BASELINE])
    assert searched.scores[CURRENT]["log_loss"] < 0.7 * searched.scores[BASELINE]["log_loss"]
    expected = bnapp.score_cases(asia, data, ["bronc"]).forecasts["bronc"][:, fixed.rows]
    assert fixed.forecasts[CURRENT] == pytest.approx(expected)
    assert "cannot be refitted" in fixed.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "defualt"}, "Did you mean 'default'"),
        ({"target": "constant"}, "'constant', which is not a variable"),
        ({"folds": 1}, "`folds`"),
        ({"folds": 50}, r"fewer values \(40\)"),
        ({"order_by": "room"}, "`order_by`"),
        ({"omit": ["default"]}, "`omit`"),
        ({"state": "maybe"}, "maybe"),
    ],
)
def test_invalid_argument_is_rejected(options, message):
    frame = simulate_loans(40).assign(constant=1)
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.evaluate_predictions(frame, **{"target": "default", **options})
