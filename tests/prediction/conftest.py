import pytest

import bnapp
from tests.prediction.simulations import simulate_loans, simulate_prices


@pytest.fixture(scope="package")
def loan_network():
    return bnapp.learn(simulate_loans(), target="default")


@pytest.fixture(scope="package")
def price_network():
    return bnapp.learn(simulate_prices(), target="price")


@pytest.fixture(scope="package")
def loan_evaluation():
    return bnapp.evaluate_predictions(simulate_loans(), target="default", folds=3)


@pytest.fixture(scope="package")
def price_evaluation():
    return bnapp.evaluate_predictions(simulate_prices(), target="price", folds=3)
