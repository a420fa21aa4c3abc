"""Training and test sets: stratified folds, or an earlier and a later period."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Bools, Floats, Ints, find_unique_columns
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.errors import InputError

_MAX_EXPANDED_CASES, _MAX_DISTINCT_PROPORTION = 1_000_000, 0.8


@dataclass(frozen=True, eq=False)
class Split:
    """The number of cases of each row in the training set and in the test set."""

    train_weights: Floats
    test_weights: Floats

    def select_training_rows(self, data: Dataset) -> Dataset:
        is_used = self.train_weights > 0
        subset = data.select_rows(is_used)
        weights = None if data.weights is None else self.train_weights[is_used]
        return replace(subset, weights=weights)


def get_case_weights(data: Dataset) -> Floats:
    return np.ones(len(data)) if data.weights is None else data.weights


def has_case_counts(data: Dataset, target: str) -> bool:
    """Return whether the weights count separate cases, as in a frequency table.

    Fractional weights do not, nor those of rows that their numbers identify, as in a survey.
    """
    if data.weights is None or (data.weights % 1).any():
        return False
    columns = data.select([name for name in data.variables if name != target]).to_columns()
    if columns.keys().isdisjoint(data.numeric_variables):
        return True
    patterns, _ = find_unique_columns(np.array([*columns.values()]))
    return patterns.shape[1] <= _MAX_DISTINCT_PROPORTION * len(data)


def split_into_folds(
    weights: Floats, strata: Ints, fold_count: int, seed: int, is_count: bool
) -> list[Split]:
    """Split the rows. A row whose stratum is MISSING is in every training set.

    If `is_count`, the cases of a row are assigned independently: in a frequency table, holding out
    whole rows would remove whole cells.
    """
    counts = np.where(strata == MISSING, 0, weights if is_count else weights > 0).astype(np.int64)
    if (case_count := counts.sum()) < fold_count:
        raise InputError(f"The target has fewer values ({case_count}) than `folds` ({fold_count}).")
    if case_count > max(_MAX_EXPANDED_CASES, len(counts)):
        probabilities = np.full(fold_count, 1 / fold_count)
        fold_counts = list(np.random.default_rng(seed).multinomial(counts, probabilities).T)
    else:
        rows = np.repeat(np.arange(len(counts)), counts)
        folds = _assign_folds(strata[rows], fold_count, seed)
        fold_counts = [np.bincount(rows[fold], minlength=len(counts)) for fold in folds]
    test_weights = [count * (1.0 if is_count else weights) for count in fold_counts]
    return [Split(weights - test, test) for test in test_weights]


def list_order_columns(data: Dataset) -> list[str]:
    """Return the columns by which `data` can be split into periods, dates first."""
    return sorted(data.measurements, key=lambda name: data.measurements[name].dtype.kind != "M")


def split_by_order(
    data: Dataset, column: str, has_target: Bools, test_fraction: float
) -> tuple[Split, np.datetime64 | np.float64]:
    """Hold out the last cases by `column`, without splitting a tie. Return the first test value."""
    check_choice(column, "date or number column (`order_by`)", list_order_columns(data))
    values, weights = data.measurements[column], get_case_weights(data)
    is_eligible = has_target & ~np.isnan(values) & (weights > 0)
    distinct_values, indices = np.unique_inverse(values[is_eligible])
    if len(distinct_values) < 2:
        raise InputError(
            f"`order_by` is {column!r}, which has under two distinct values in the rows that have "
            "a target. Choose another column, or use folds."
        )
    cdf = np.bincount(indices, weights[is_eligible]).cumsum() / weights[is_eligible].sum()
    start = distinct_values[1 + np.abs(cdf[:-1] - (1 - test_fraction)).argmin()]
    return Split(weights * (values < start), weights * (is_eligible & (values >= start))), start


def _assign_folds(strata: Ints, fold_count: int, seed: int) -> list[Ints]:
    from sklearn.model_selection import KFold, StratifiedKFold

    splitter_type = StratifiedKFold if np.bincount(strata).max() >= fold_count else KFold
    splitter = splitter_type(fold_count, shuffle=True, random_state=seed % 2**32)
    with warnings.catch_warnings():
        # The metrics pool all folds, so a class may be absent from some of them.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return [test_indices for _, test_indices in splitter.split(strata, strata)]
