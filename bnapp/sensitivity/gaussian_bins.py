"""The bins of a linear Gaussian network."""

from dataclasses import replace

import numpy as np

from bnapp.learning.bin_selection import NetworkBins, select_bins
from bnapp.model.arrays import Floats
from bnapp.model.binning import replace_rules
from bnapp.model.dataset import Dataset
from bnapp.model.graph import Graph
from bnapp.model.recipe import ColumnRule, Recipe, get_rules
from bnapp.preprocessing.discretization import MIN_POSITIVE, compute_quantile_cuts, format_bins

_QUANTILE_COUNT, _RANGE_COUNT = 4_000, 3


def select_gaussian_bins(
    graph: Graph, means: Floats, deviations: Floats, recipe: Recipe | None
) -> NetworkBins:
    """Bin the normal marginals, with the bins in `recipe` as the readable ranges.

    Bins that followed skewed data would make the tables disagree with the closed form.
    """
    from scipy.special import ndtri

    scores = ndtri((np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT)
    columns = dict(zip(graph.variables, means[:, None] + deviations[:, None] * scores, strict=True))
    old_rules = get_rules(recipe)
    rules = [_build_rule(name, old_rules.get(name), values) for name, values in columns.items()]
    codes = np.array([np.searchsorted(rule.cuts, columns[rule.column], "right") for rule in rules])
    labels = {rule.column: rule.states for rule in rules}
    return select_bins(Dataset(labels, codes, None, replace_rules(recipe, rules), columns), graph)


def _build_rule(name: str, rule: ColumnRule | None, values: Floats) -> ColumnRule:
    """Return a rule without text states or a bin for zero, which a normal variable cannot have."""
    rule = rule or ColumnRule(name, "omit")
    cuts, labels = rule.cuts, rule.states[: len(rule.cuts) + 1]
    texts = rule.states[len(labels) :] if rule.kind == "numbers" else ()
    if not cuts or rule.lowest is not None or MIN_POSITIVE in cuts:
        distinct_values, counts = np.unique(values, return_counts=True)
        cuts = tuple(compute_quantile_cuts(distinct_values, counts.astype(float), _RANGE_COUNT))
        labels = format_bins(cuts, False, False)
    missing = (*rule.missing, *texts, *(text for text, _ in rule.aliases))
    numeric_rule = ColumnRule(name, "numbers", labels, cuts, "auto", content="Numbers")
    return replace(numeric_rule, decimal=rule.decimal, missing=missing)
