"""Target leakage: columns that copy or recode the target, or are recorded only after it is known.

Each test needs a nearly deterministic relation. The best column of iris or of the Wisconsin breast
cancer data explains under 90% of the target's variance, and passes.
"""

from dataclasses import dataclass

import numpy as np

from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import Dataset
from bnapp.model.numeric import is_number
from bnapp.prediction import messages
from bnapp.prediction.forecasts import find_rows_with_target
from bnapp.prediction.splits import get_case_weights

_MAX_ROWS, _MIN_CASES = 50_000, 20
_MIN_EXPLAINED, _MIN_EXPLAINED_BY_COPY, _MIN_RANK_CORRELATION = 0.96, 0.9, 0.999
_MIN_RATE_IN_CLASS, _MAX_RATE_RATIO, _MAX_P_VALUE = 0.2, 0.01, 1e-6


@dataclass(frozen=True)
class Leak:
    column: str
    target: str
    kind: str
    """"copy", "recoding", or that the column is "filled", "blank" or "varies" only for `state`."""
    state: str = ""

    @property
    def reason(self) -> str:
        return messages.describe_leak_reason(self)

    @property
    def sentence(self) -> str:
        return messages.describe_leak(self)


def find_leaks(data: Dataset, target: str) -> tuple[Leak, ...]:
    """Return the columns of `data` that reveal `target`."""
    rows = np.flatnonzero(find_rows_with_target(data, target) & (get_case_weights(data) > 0))
    if len(rows) > _MAX_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MAX_ROWS, replace=False)
    data = data.select_rows(rows)
    leaks = (_test_column(data, target, name) for name in data.variables if name != target)
    return tuple(filter(None, leaks))


def _test_column(data: Dataset, target: str, column: str) -> Leak | None:
    values, outcomes = data.get_values(column), data.get_values(target)
    weights, is_filled = get_case_weights(data), ~np.isnan(values)
    is_numeric, is_numeric_target = (name in data.numeric_variables for name in (column, target))
    is_paired = is_number(values) if is_numeric else is_filled
    pairs = values[is_paired], outcomes[is_paired], weights[is_paired]
    if kind := _classify_relation(*pairs, is_numeric, is_numeric_target):
        return Leak(column, target, kind)
    if is_numeric_target:
        return None
    codes, states = data.get_column(target), data.states(target)
    masks = {"filled": is_filled, "blank": ~is_filled}
    # One default value, such as a refund of 0. A two-state column may just be a specific symptom.
    if is_numeric or len(data.states(column)) > 2:
        distinct_values, indices = np.unique_inverse(values)
        mode = distinct_values[np.bincount(indices, weights).argmax()]
        masks["varies"] = is_filled & (values != mode)
    for kind, mask in masks.items():
        if (code := _find_exclusive_class(mask, codes, weights)) is not None:
            return Leak(column, target, kind, states[code])
    return None


def _classify_relation(
    values: Floats, outcomes: Floats, weights: Floats, is_numeric: bool, is_numeric_target: bool
) -> str:
    """Return "copy", "recoding" or "" for the rows in which both columns are filled."""
    if weights.sum() < _MIN_CASES or not (np.ptp(values) and np.ptp(outcomes)):
        return ""
    if is_numeric and is_numeric_target:
        from scipy.stats import rankdata

        if abs(np.corrcoef(rankdata(values), rankdata(outcomes))[0, 1]) < _MIN_RANK_CORRELATION:
            return ""
        return "copy" if np.allclose(values, outcomes, atol=0) else "recoding"
    if is_numeric or is_numeric_target:
        numbers, codes = (values, outcomes) if is_numeric else (outcomes, values)
        intervals = _find_intervals(numbers, codes, weights)
        is_recoding = _compute_explained_variance(intervals, codes, weights) >= _MIN_EXPLAINED
        return "recoding" if is_recoding else ""
    explained = _compute_explained_variance(values, outcomes, weights)
    if min(explained, _compute_explained_variance(outcomes, values, weights)) >= (
        _MIN_EXPLAINED_BY_COPY
    ):
        return "copy"
    return "recoding" if explained >= _MIN_EXPLAINED else ""


def _find_intervals(numbers: Floats, codes: Floats, weights: Floats) -> Ints:
    """Partition `numbers` into the intervals that best separate `codes`, one for each code."""
    from sklearn.tree import DecisionTreeClassifier

    # The tree computes in single precision, so it is given ranks.
    ranks = np.unique_inverse(numbers).inverse_indices[:, None]
    tree = DecisionTreeClassifier(max_leaf_nodes=len(np.unique(codes)), random_state=0)
    return tree.fit(ranks, codes.astype(int), sample_weight=weights).apply(ranks)


def _compute_explained_variance(groups: np.ndarray, codes: Floats, weights: Floats) -> float:
    """Return Goodman and Kruskal's tau of `codes` given `groups`, adjusted like R² for chance.

    It is 0 if one case could explain it: a class with one or two cases is separable by chance.
    """
    from scipy.sparse import coo_array

    indices = [np.unique_inverse(values).inverse_indices for values in (groups, codes)]
    counts = coo_array((weights, tuple(indices))).tocsr()
    group_counts, class_counts, case_count = counts.sum(axis=1), counts.sum(axis=0), weights.sum()
    if case_count - class_counts.max() < 5 or case_count < 2 * len(group_counts):
        return 0.0
    residual = case_count - (counts.multiply(counts).sum(axis=1) / group_counts).sum()
    total = case_count - (class_counts**2).sum() / case_count
    return float(1 - residual / (case_count - len(group_counts)) / (total / (case_count - 1)))


def _find_exclusive_class(mask: Bools, codes: Ints, weights: Floats) -> int | None:
    """Return the class in which `mask` is common, if it is nearly absent from the others."""
    from scipy.stats import hypergeom

    if not mask.any():
        return None
    code = int(np.bincount(codes[mask], weights[mask]).argmax())
    case_count, class_count = weights.sum(), weights[codes == code].sum()
    mask_count, joint_count = weights[mask].sum(), weights[mask & (codes == code)].sum()
    rate, other_count = joint_count / class_count, case_count - class_count
    if rate < _MIN_RATE_IN_CLASS or mask_count - joint_count > _MAX_RATE_RATIO * rate * other_count:
        return None
    counts = np.round([joint_count - 1, case_count, class_count, mask_count])
    return code if hypergeom.sf(*counts) < _MAX_P_VALUE else None
