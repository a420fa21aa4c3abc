"""Seeded data sets for the learning tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

import bnapp
from bnapp.model.dataset import MISSING, Dataset
from tests.oracles import make_random_network


def simulate_dataset(seed, row_count=400, **network_options):
    network = make_random_network(seed, **{"state_range": (2, 4)} | network_options)
    return bnapp.sample(network, row_count, seed=seed)


def mask_values(data, proportion, seed=1000):
    """Set values to MISSING at random. With the sample's `seed`, the mask would depend on them."""
    mask = np.random.default_rng(seed).random(data.codes.shape) < proportion
    return replace(data, codes=np.where(mask, MISSING, data.codes).astype(data.codes.dtype))


def merge_duplicate_rows(data):
    """Return the same cases as distinct rows with weights."""
    codes, weights = np.unique(data.codes, axis=1, return_counts=True)
    return Dataset(data.labels, np.ascontiguousarray(codes), weights.astype(float))


def make_binary_dataset(weights=None, **columns):
    labels = dict.fromkeys(columns, ("no", "yes"))
    codes = np.array(list(columns.values()), np.int8)
    return Dataset(labels, codes, None if weights is None else np.array(weights, float))


def simulate_age_frame(row_count, seed=0):
    """Age drives a drug and death, and the drug has no effect."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 90, row_count).round()
    drug, death = (rng.random(row_count) < expit((age - c) / s) for c, s in [(55, 8), (65, 10)])
    labels = np.array(["no", "yes"])
    return pd.DataFrame({"age": age, "drug": labels[drug * 1], "death": labels[death * 1]})
