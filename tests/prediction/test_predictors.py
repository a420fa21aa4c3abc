"""Importance, partial dependence and target leakage."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import bnapp
from bnapp.prediction.leaks import find_leaks
from tests.prediction.simulations import compute_default_risk, simulate_loans, simulate_prices


def test_importance_ranks_true_predictors_first(loan_evaluation):
    ranking = bnapp.rank_predictors(loan_evaluation)
    importance = ranking.table.set_index("column").importance
    assert importance.index[0] == "balance"
    assert abs(importance["noise"]) < 0.005 < importance["room"]
    assert ranking.leaks == ()
    assert ranking.sentence.startswith("balance matters most")


def test_numeric_importance_matches_closed_form(price_evaluation):
    # Replacing a term with an independent copy adds twice its variance to the squared error.
    expected = np.sqrt(100 + 2 * np.array([7_500, 384])) - 10
    table = bnapp.rank_predictors(price_evaluation).table
    assert table.column.tolist() == ["area", "garden"]
    assert table.importance.tolist() == pytest.approx(expected, rel=0.1)


def test_effect_shape_follows_true_partial_dependence(loan_network, price_network):
    frame = simulate_loans()
    table = bnapp.compute_effect_shape(loan_network, frame, "default", "balance").table
    expected = [compute_default_risk(frame.assign(balance=value)).mean() for value in table.value]
    assert table.prediction.tolist() == pytest.approx(expected, abs=0.06)
    assert table.cases.sum() == len(frame)
    shape = bnapp.compute_effect_shape(price_network, simulate_prices(), "price", "garden")
    assert shape.values == ("no", "yes")
    assert np.diff(shape.predictions) == pytest.approx([40], abs=3)


def test_leaks_of_categorical_target_are_flagged():
    frame, rng = simulate_loans(), np.random.default_rng(1)
    is_default, amounts = frame["default"] == "yes", rng.uniform(1, 100, len(frame))
    frame = frame.assign(
        flag=is_default ^ (rng.random(len(frame)) < 0.01),
        status=np.where(is_default, rng.choice(["sold", "written off"], len(frame)), "open"),
        rating=amounts + 100 * is_default,
        recovered=np.where(is_default & (amounts < 50), amounts, np.nan),
        last_payment=np.where(is_default, np.nan, amounts),
        address=np.where(is_default & (amounts < 50), np.nan, amounts),
        penalty=np.where(is_default & (amounts < 50), amounts, 0),
        missing_at_random=np.where(amounts < 30, np.nan, amounts),
    )
    leaks = find_leaks(bnapp.read_data(frame), "default")
    assert {leak.column: (leak.kind, leak.state) for leak in leaks} == {
        "flag": ("copy", ""),
        "status": ("recoding", ""),
        "rating": ("recoding", ""),
        "recovered": ("filled", "yes"),
        "last_payment": ("filled", "no"),
        "address": ("blank", "yes"),
        "penalty": ("varies", "yes"),
    }


def test_leaks_of_numeric_target_are_flagged():
    frame = simulate_prices()
    price = frame["price"]
    frame = frame.assign(copy=price, log=np.log(price), band=pd.qcut(price, 4).astype(str))
    leaks = {leak.column: leak.kind for leak in find_leaks(bnapp.read_data(frame), "price")}
    assert leaks == {"copy": "copy", "log": "recoding", "band": "recoding"}


@pytest.mark.parametrize("name", ["iris", "breast_cancer", "wine", "diabetes"])
def test_strong_predictors_are_not_flagged(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert find_leaks(bnapp.read_data(frame), "target") == ()
