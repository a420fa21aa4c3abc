"""The observations that a regression models: successes and trials for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_list
from bnapp.model.immutable import freeze_fields
from bnapp.regression import messages
from bnapp.regression.columns import Feature, read_counts, read_feature, read_outcomes

MAX_ROWS = 250_000
_TOTAL_PATTERN = r"\s*(all|both|overall|sum|.*total.*)\s*"


@dataclass(frozen=True, eq=False)
class UnpooledRows:
    """The input rows, where each is one binary outcome with a frequency."""

    pooled_indices: Ints
    outcomes: Floats
    case_counts: Floats

    def __post_init__(self) -> None:
        freeze_fields(self)


@dataclass(frozen=True, eq=False)
class BinomialObservations:
    outcome: str
    """The display name of a success."""
    successes: Floats
    trials: Floats
    features: tuple[Feature, ...]
    """The predictors, then the grouping columns."""
    numbers: Ints
    """The 1-based number of each row's first occurrence in the input."""
    unpooled: UnpooledRows | None
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        freeze_fields(self)

    def __len__(self) -> int:
        return len(self.trials)


def read_observations(
    frame: pd.DataFrame,
    successes: str,
    size_columns: dict[str, str],
    success: object,
    feature_names: Sequence[str],
    categorical: Sequence[str],
) -> BinomialObservations:
    """Read and validate the rows, pooling single outcomes that agree in all `feature_names`.

    `size_columns` maps whichever of "trials", "failures" and "cases" were given to their columns.
    """
    if len(size_names := list(size_columns.values())) > 1:
        arguments = format_list([f"{key}={name!r}" for key, name in size_columns.items()])
        raise InputError(
            f"The size of a row is given more than once, by {arguments}. Name one column: of "
            "trials, of failures or of cases."
        )
    if successes in (*size_names, *feature_names):
        raise InputError(f"{successes=} holds the outcome, so it can have no other role as well.")
    if frame.empty:
        raise InputError("The table (`frame`) has no rows of data. Add rows below its header.")
    sizes = read_counts(frame, size_names[0]) if size_names else np.ones(len(frame))
    if is_binary := size_columns.keys() <= {"cases"}:
        outcomes, label = read_outcomes(frame, successes, success)
        outcome, counts = f"{successes} = {label}", outcomes * sizes
    else:
        outcome, counts = successes, read_counts(frame, successes)
        sizes = sizes + counts if "failures" in size_columns else sizes
    if (counts > sizes).any():
        index = (counts > sizes).argmax()
        raise InputError(
            f"Row {index + 1:,} has more successes ({successes!r} is {counts[index]:,.0f}) than "
            f"trials ({size_names[0]!r} is {sizes[index]:,.0f}). Correct the row, swap the two "
            "columns, or read the second as failures."
        )
    features = [read_feature(frame, name, name in categorical) for name in feature_names]
    columns = {successes: counts} | dict.fromkeys(size_names, sizes)
    columns |= {feature.name: feature.values for feature in features}
    rows, notes = _select_usable_rows(columns, sizes, _find_total_rows(frame, counts, sizes))
    counts, sizes, input_rows = counts[rows], sizes[rows], None
    if is_binary:
        groups, first_rows = group_rows([feature.values[rows] for feature in features], len(rows))
        input_rows, rows = UnpooledRows(groups, outcomes[rows], sizes), rows[first_rows]
        counts, sizes = (np.bincount(groups, values).astype(float) for values in (counts, sizes))
    if len(rows) > MAX_ROWS:
        raise TooLargeError(
            f"The model would have {len(rows):,} rows, and the limit is {MAX_ROWS:,}. "
            "Round the numeric predictors so that equal rows can be pooled, or use a sample."
        )
    row_features = tuple(replace(feature, values=feature.values[rows]) for feature in features)
    return BinomialObservations(outcome, counts, sizes, row_features, rows + 1, input_rows, notes)


def group_rows(columns: Sequence[Floats], row_count: int) -> tuple[Ints, Ints]:
    """Return each row's group index, which equal rows share, and each group's first row."""
    groups = np.zeros(row_count, np.int64)
    for values in columns:
        codes, unique_values = pd.factorize(values, sort=True)
        groups = pd.factorize(groups * len(unique_values) + codes, sort=True)[0]
    first_rows = np.empty(groups.max() + 1, np.intp)
    first_rows[groups[::-1]] = np.arange(row_count)[::-1]
    return groups, first_rows


def _find_total_rows(frame: pd.DataFrame, successes: Floats, trials: Floats) -> Bools:
    """Mark the rows labelled as totals, if their sum is a multiple of the other rows' sum."""
    mask = np.zeros(len(frame), bool)
    for _, series in frame.items() if (trials > 1).any() else ():
        if series.dtype.kind == "O":
            mask |= series.astype(str).str.fullmatch(_TOTAL_PATTERN, False, na=False).to_numpy()
    totals, row_sums = (np.nansum([successes[m], trials[m]], axis=1) for m in (mask, ~mask))
    return mask & (row_sums[1] > 0 and np.array_equal(totals, totals[1] // row_sums[1] * row_sums))


def _select_usable_rows(
    columns: dict[str, Floats], trials: Floats, is_total: Bools
) -> tuple[Ints, tuple[str, ...]]:
    nan_masks = {name: mask for name, values in columns.items() if (mask := np.isnan(values)).any()}
    is_incomplete = ~is_total & np.logical_or.reduce([is_total, *nan_masks.values()])
    is_empty = ~is_incomplete & ~is_total & (trials == 0)
    notes = messages.describe_dropped_rows(nan_masks, is_incomplete, is_empty, is_total)
    if not (rows := np.flatnonzero(~(is_incomplete | is_empty | is_total))).size:
        raise InputError(f"No row can be used. {' '.join(notes)} Choose other columns.")
    return rows, notes
