"""The migration of a project from format version 1, which modelled every column as categories.

Its tables, findings and data are kept, so its answers do not change. Only the rules do, and with
them the next network that is learned.
"""

from dataclasses import replace
from itertools import product

from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.preprocessing.discretization import format_bins

_VERSION_1_DEFAULT_BINS = 3


def migrate_version_1_recipe(recipe: Recipe) -> Recipe:
    return replace(recipe, rules=tuple(map(_migrate_rule, recipe.rules)))


def _migrate_rule(rule: ColumnRule) -> ColumnRule:
    """Bins that the user named, such as "low" and "high", stay labels. Default bins become auto."""
    if rule.kind != "numbers":
        return rule
    bin_count = len(rule.cuts) + 1
    generated_labels = (
        format_bins(rule.cuts, *flags) for flags in product([False, True], repeat=2)
    )
    if rule.states[:bin_count] not in generated_labels:
        return replace(rule, as_labels=True)
    is_default = rule.method == "quantile" and bin_count == _VERSION_1_DEFAULT_BINS
    return replace(rule, method="auto") if is_default else rule
