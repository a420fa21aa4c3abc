"""Bins that depend on a training set alone, and not on the held-out rows."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from bnapp.formats.tables.arrays import numpy_to_arrow
from bnapp.model.dataset import Dataset
from bnapp.model.recipe import Recipe
from bnapp.preprocessing.choices import Choice
from bnapp.preprocessing.planning import get_column_rules
from bnapp.preprocessing.raw_column import RawColumn
from bnapp.preprocessing.type_inference import infer_rule


def recompute_bins(data: Dataset, fixed_names: Container[str]) -> Dataset:
    """Derive the cuts that came from data from these rows alone, except in `fixed_names`."""
    labels, codes, rules = dict(data.labels), data.codes.copy(), get_column_rules(data)
    for index, name in enumerate(data.variables):
        rule, numbers = rules[name], data.measurements.get(name)
        if name in fixed_names or rule.method == "cuts" or numbers is None or not rule.cuts:
            continue
        if not np.fmin.reduce(numbers) < np.fmax.reduce(numbers):
            continue
        bin_count = len(rule.cuts) + 1
        choice = Choice(bins=bin_count, method=rule.method, missing=())
        column = RawColumn(name, numpy_to_arrow(numbers), weights=data.weights)
        bins = infer_rule(column, choice, Choice())
        labels[name] = states = (*bins.states, *rule.states[bin_count:])
        rules[name] = replace(rule, states=states, cuts=bins.cuts, lowest=bins.lowest, aliases=())
        # A cell without a number is missing, censored to an end bin, or a text state.
        other_codes = codes[index] + (codes[index] > 0) * (len(bins.cuts) - len(rule.cuts))
        bin_codes = np.searchsorted(bins.cuts, numbers, "right")
        codes[index] = np.where(np.isnan(numbers), other_codes, bin_codes)
    return replace(data, labels=labels, codes=codes, recipe=Recipe(tuple(rules.values())))
