"""`NetworkClassifier` in scikit-learn's checks and tools."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bnapp
from tests.prediction.simulations import simulate_loans


def test_estimator_checks_pass():
    results = check_estimator(bnapp.NetworkClassifier(), on_skip=None)
    skipped_names = {result["check_name"] for result in results if result["status"] != "passed"}
    assert skipped_names <= {"check_array_api_input"}


def test_probabilities_equal_those_of_learned_network():
    features, cases = simulate_loans(300), simulate_loans(20, seed=1).drop(columns="default")
    labels = features.pop("default")
    cases.loc[0, "room"], cases.loc[1, "balance"], cases.loc[2, "term"] = "loft", np.nan, 72
    classifier = bnapp.NetworkClassifier().fit(features, labels)
    expected = bnapp.score_cases(classifier.network_, cases, ["default"]).forecasts["default"].T
    assert classifier.classes_.tolist() == ["no", "yes"]
    assert classifier.predict_proba(cases) == pytest.approx(expected)


def test_cross_validation_accepts_text_missing_values_and_pipelines():
    features = simulate_loans(300)
    labels = features.pop("default")
    features.loc[0, "room"], features.loc[::10, "balance"] = "loft", np.nan
    pipeline = make_pipeline(StandardScaler(), bnapp.NetworkClassifier())
    for estimator, X in [(pipeline[-1], features), (pipeline, features[["balance"]].to_numpy())]:
        assert cross_val_score(estimator, X, labels, cv=2, scoring="roc_auc").min() > 0.75
