"""`learn(target=...)` on simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bnapp
from bnapp.learning.targeted import learn_for_target
from bnapp.model.errors import InputError


def simulate_loans(row_count=1_500):
    rng = np.random.default_rng(0)
    income, months = rng.normal(size=row_count), rng.choice([12, 24, 36, 48], row_count)
    frame = pd.DataFrame({"income": income, "months": months})
    frame["debt"] = income + rng.normal(size=row_count)
    frame["home"] = rng.choice(["own", "rent"], row_count)
    logits = -1.5 * income + (months - 30) / 20
    return frame.assign(default=np.where(rng.random(row_count) < expit(logits), "yes", "no"))


def predict_default(network, **given):
    return bnapp.posteriors(network, given)["default"]["yes"]


def test_target_is_a_leaf_and_number_codes_are_numbers():
    network = bnapp.learn(simulate_loans(), target="default")
    assert not network.children("default")
    assert {"income", "debt"} in map(set, network.arcs)
    assert network.states("months") == ("12", "24", "36", "48")
    case = {"income": 0.5, "debt": 0.5, "home": "own"}
    assert predict_default(network, **case, months=36) == pytest.approx(expit(-0.45), abs=0.06)
    assert predict_default(network, **case, months=72) >= predict_default(
        network, **case, months=48
    )
    np.testing.assert_allclose(bnapp.posteriors(network)["months"]["24"], 0.25, atol=0.04)


def test_categorical_data_gets_a_regression_where_a_table_would_be_empty():
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (800, 12))
    frame = pd.DataFrame(np.array(["a", "b"])[bits]).add_prefix("x")
    frame["default"] = np.where(rng.random(800) < expit(0.6 * (bits.sum(axis=1) - 6)), "yes", "no")
    network = bnapp.learn(frame, target="default")
    case = {f"x{index}": "b" if index < 9 else "a" for index in range(12)}
    assert predict_default(network, **case) == pytest.approx(expit(1.8), abs=0.1)


def test_constraints_hold_or_are_refused():
    data = bnapp.read_data(simulate_loans(500))
    assert bnapp.learn(data, target="default", max_parents=1).parents("default") == ("income",)
    options = {"required": [("home", "default")], "forbidden": [("income", "default")]}
    network = bnapp.learn(data, target="default", tiers=[["default"], ["months"]], **options)
    assert set(network.parents("default")) == {"home", "debt"}
    for options, message in [
        ({"target": "default", "required": [("default", "debt")]}, "`required` gives it the child"),
        ({"target": "default", "method": "tan", "group": "default"}, "`group` gives it the child"),
        ({"target": "defualt"}, "Did you mean 'default'"),
    ]:
        with pytest.raises(InputError, match=message):
            bnapp.learn(data, **options)


def test_rows_without_a_target_do_not_train_it():
    frame = simulate_loans(600)
    unlabelled_frame = frame[:200].assign(income=frame.income + 3, default=None)
    actual, expected = (
        learn_for_target(bnapp.read_data(rows), "default", link_predictors=False).network
        for rows in (pd.concat([frame, unlabelled_frame]), frame)
    )
    assert repr(actual.regressions["default"]) == repr(expected.regressions["default"])
    assert {child for _, child in actual.arcs} == {"default"}


def test_only_informative_blanks_get_a_state():
    frame, rng = simulate_loans(), np.random.default_rng(1)
    frame.loc[rng.random(len(frame)) < np.where(frame.default == "yes", 0.3, 0.02), "debt"] = None
    frame.loc[rng.random(len(frame)) < 0.2, "income"] = None
    with pytest.warns(UserWarning, match="approximate"):
        network = bnapp.learn(data := bnapp.read_data(frame), target="default")
    assert [rule.column for rule in network.recipe.rules if rule.missing_state] == ["debt"]
    expected = (frame.default[frame.debt.isna()] == "yes").mean()
    assert predict_default(network, debt="not recorded") == pytest.approx(expected, abs=0.05)
    assert data.align_to(network).to_frame().debt.eq("not recorded").equals(frame.debt.isna())


def test_numeric_target_keeps_fine_bins():
    network = bnapp.learn(simulate_loans(), target="debt")
    assert len(network.states("debt")) == 32
    summary = bnapp.posteriors(network, {"income": 1.0}).summarise("debt")
    assert (summary.low, summary.high) == pytest.approx((1 - 1.645, 1 + 1.645), abs=0.2)


@pytest.mark.parametrize("columns", [["default"], ["default", "income"], ["debt", "home"]])
def test_ten_rows_and_few_columns(columns):
    network = bnapp.learn(simulate_loans(10)[columns], target=columns[0])
    assert sum(bnapp.posteriors(network)[columns[0]].values()) == pytest.approx(1)


def test_omitted_target_is_rejected_with_the_reason():
    with pytest.raises(InputError, match=r"'default', which is not a variable.*one value"):
        bnapp.learn(simulate_loans(50).assign(default="no"), target="default")


def test_imputation_warns_once_and_names_the_columns():
    frame = simulate_loans(200)
    frame.loc[::7, "income"] = None
    with pytest.warns(UserWarning, match="missing values of income were imputed") as records:
        bnapp.learn(frame, target="default")
    assert len(records) == 1
