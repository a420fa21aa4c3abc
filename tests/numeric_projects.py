"""Projects on simulated numeric data: age drives a drug, a cost and death."""

from functools import cache

import numpy as np
import pandas as pd

import bnapp

ARCS = [("age", "drug"), ("age", "cost"), ("age", "death")]


@cache
def simulate_frame(row_count=1_500):
    """The mean of cost is 100 + 20 * age, with deviation 50. The other columns are noise."""
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, row_count)
    risks = {"drug": (age - 50) / 10, "death": (age - 60) / 5}
    columns = {
        name: np.where(rng.logistic(size=row_count) < logit, "yes", "no")
        for name, logit in risks.items()
    }
    columns["cost"] = 100 + 20 * age + rng.normal(0, 50, row_count)
    columns |= {f"noise {index}": rng.normal(size=row_count) for index in range(2)}
    return pd.DataFrame({"age": age, **columns})


@cache
def build_numeric_project():
    data = bnapp.read_data(simulate_frame())
    return bnapp.Project("numeric", bnapp.fit(data, ARCS), data)


@cache
def build_targeted_project():
    """A project whose variable y has too many parents for a table."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 7)), columns=[f"x{index}" for index in range(7)])
    frame["y"] = np.where(rng.logistic(size=300) < 2 * frame.sum(axis=1), "yes", "no")
    data = bnapp.read_data(frame)
    return bnapp.Project("targeted", bnapp.learn(data, target="y"), data, learned=True)
