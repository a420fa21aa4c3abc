"""Simulated tables whose true conditional distributions are known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def compute_default_risk(frame):
    return expit(-5.5 + frame["balance"] / 300 + (frame["room"] == "suite") + frame["term"] / 48)


def simulate_loans(row_count=1_000, seed=0):
    """Return loans whose default depends on balance, room and term, but not on noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "balance": rng.uniform(0, 2_000, row_count).round(2),
            "room": rng.choice(["single", "double", "suite"], row_count),
            "term": rng.choice([12, 24, 36, 48, 60], row_count),
            "noise": rng.normal(size=row_count),
        }
    )
    is_default = rng.random(row_count) < compute_default_risk(frame)
    return frame.assign(default=np.where(is_default, "yes", "no"))


def simulate_prices(row_count=600, seed=0):
    """Return prices that are 3 * area, plus 40 with a garden, plus noise with deviation 10."""
    rng = np.random.default_rng(seed)
    area, has_garden = rng.uniform(30, 130, row_count), rng.random(row_count) < 0.4
    price = 3 * area + 40 * has_garden + rng.normal(0, 10, row_count)
    return pd.DataFrame({"area": area, "garden": np.where(has_garden, "yes", "no"), "price": price})
