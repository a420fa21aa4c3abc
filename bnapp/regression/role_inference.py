"""Infer default roles for a table's columns from their names and values."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

import pandas as pd

from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.regression.columns import Feature, infer_success_label, read_counts, read_feature

_MAX_COLUMNS = 60
_MAX_ROWS = 5000
_MAX_LEVELS = 12
_NAME_PATTERNS = {
    "trials": r"\b(n|total|trials?|appli\w+|attempts|tested|sent|visit(or)?s|size|exposed)\b",
    "failures": r"\b(fail\w*|reject\w*|loss(es)?|lost|miss(es|ed))\b",
    "successes": r"\b(y|outcome|result|success\w*|admit\w*|hits?|surviv\w+|events?|conver\w+)\b",
}


@dataclass(frozen=True)
class ColumnRoles:
    successes: str
    layout: str
    """The parameter of `regress` that takes `size`: "trials", "failures" or "cases"."""
    size: str | None
    predictors: tuple[str, ...] = ()


def infer_roles(frame: pd.DataFrame, weight_column: str | None = None) -> ColumnRoles:
    head, counts, features = frame.iloc[:_MAX_ROWS], {}, {}
    for name in dict.fromkeys([*head.columns[:_MAX_COLUMNS], *head.columns[-2:]]):
        with suppress(InputError):
            features[name] = read_feature(head, name)
            counts[name] = read_counts(head, name)
    cardinalities = {name: pd.Series(features[name].values).nunique() for name in features}
    roles = _infer_outcome(counts, features, cardinalities, weight_column)
    outcome, layout, size_column = roles or (head.columns[-1], "cases", weight_column)
    predictors = [
        name
        for name, feature in features.items()
        if name not in (outcome, size_column)
        and 1 < cardinalities[name] <= (_MAX_LEVELS if feature.levels else _MAX_ROWS)
        and not (_has_role(name, "trials") or _has_role(name, "failures"))
    ]
    predictors.sort(key=lambda name: cardinalities[name] == len(head))  # Identifiers go last.
    return ColumnRoles(outcome, layout, size_column, tuple(predictors[:1]))


def _infer_outcome(
    counts: dict[str, Floats],
    features: dict[str, Feature],
    cardinalities: dict[str, int],
    weight_column: str | None,
) -> tuple[str, str, str | None] | None:
    """Return the `successes`, `layout` and `size` of `ColumnRoles`, or None."""
    count_names = [name for name, values in counts.items() if (values > 1).any()]
    outcome_names = {v for v in features if 0 < cardinalities[v] <= 2 and _has_role(v, "successes")}
    binary_names = [v for v in reversed(features) if cardinalities[v] == 2 or v in outcome_names]
    bit_names = {name for name in binary_names if name in counts and name not in count_names}
    indicators = bit_names.union(v for v in binary_names if infer_success_label(features[v].levels))
    # An all-zero column may count an event that never occurred.
    zero_names = [v for v, values in counts.items() if cardinalities[v] and not (values > 0).any()]
    zero_names = [v for v in zero_names if v in outcome_names or outcome_names <= {*count_names}]

    def rank_pair(pair: tuple[str, str]) -> tuple[bool, int, int]:
        """Prefer a matching name, then adjacent columns, then later ones."""
        indices = [*map(list(features).index, pair)]
        return not _has_role(pair[0], "successes"), abs(indices[0] - indices[1]), -sum(indices)

    column_pairs = sorted(permutations([*count_names, *zero_names], 2), key=rank_pair)
    trial_pairs = [(y, n) for y, n in column_pairs if not (counts[y] > counts[n]).any()]
    trial_pairs = [(y, n) for y, n in trial_pairs if n in count_names]
    for successes, size in trial_pairs:
        if _has_role(size, "trials") and not _has_role(successes, "failures"):
            return successes, "trials", size
    for successes, size in column_pairs:
        if _has_role(size, "failures"):
            return successes, "failures", size
    if trial_pairs and not weight_column and not indicators:
        return trial_pairs[0][0], "trials", trial_pairs[0][1]
    binary_names.sort(key=lambda name: (not _has_role(name, "successes"), name not in indicators))
    frequency_names = (v for v in count_names if v.lower() in ("n", "freq", "frequency", "count"))
    size_column = weight_column or next(frequency_names, None)
    return (binary_names[0], "cases", size_column) if binary_names else None


def _has_role(name: str, role: str) -> bool:
    return bool(re.search(_NAME_PATTERNS[role], re.sub(r"^n[_. ]|[_.]", " ", name.lower())))
