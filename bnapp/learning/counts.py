"""Weighted contingency tables. A row in which one of a table's variables is missing is excluded."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnapp.model.arrays import BLOCK_ROWS, Bools, Floats, Ints, iter_blocks
from bnapp.model.dataset import MISSING, CountSource, Dataset, get_incomplete_mask
from bnapp.model.limits import check_table_size
from bnapp.model.variable import check_distinct


def count_states(data: CountSource, variables: Sequence[str]) -> Floats:
    """Return the case count of each joint state, with one axis per variable."""
    return next(count_groups(data, [variables]))


def count_groups(data: CountSource, groups: Sequence[Sequence[str]]) -> Iterator[Floats]:
    """Yield `count_states` for each of `groups`. An engine needs fewer scans for one such batch."""
    shapes = [_get_table_shape(data, group) for group in groups]
    for group, shape, projection in zip(groups, shapes, data.iter_projections(groups), strict=True):
        columns, weights = [*map(projection.get_column, group)], projection.weights
        yield count_columns(columns, shape, weights) if shape else np.array(projection.case_count)


def compute_cell_indices(data: Dataset, variables: Sequence[str]) -> Ints:
    """Return each row's index in `count_states(data, variables).ravel()`, or MISSING."""
    if not (shape := _get_table_shape(data, variables)):
        return np.zeros(len(data), np.intp)
    return ravel_codes([*map(data.get_column, variables)], shape).astype(np.intp)


def find_incomplete_rows(data: Dataset) -> Bools:
    """Return a mask of the rows that have a missing value."""
    return get_incomplete_mask(data.codes)


def count_columns(columns: Sequence[Ints], sizes: Sequence[int], weights: Floats | None) -> Floats:
    """Return the contingency table of `columns` of codes, which have `sizes` states."""
    cell_count = check_table_size("The table of counts", sizes)
    table = np.zeros(cell_count + 1)  # Bin 0 collects the incomplete rows.
    for rows in iter_blocks(len(columns[0]), max(BLOCK_ROWS, cell_count)):
        indices = ravel_codes([column[rows] for column in columns], sizes)
        indices -= MISSING
        table += np.bincount(indices, None if weights is None else weights[rows], cell_count + 1)
    return table[1:].reshape(sizes)


def estimate_table(counts: Floats, prior: float) -> Floats:
    """Return the Dirichlet posterior mean of each row of `counts`. An empty row is uniform."""
    table = counts + prior / counts.shape[-1]
    table += table.sum(axis=-1, keepdims=True) == 0
    return table / table.sum(axis=-1, keepdims=True)


def ravel_codes(columns: Sequence[Ints], sizes: Sequence[int]) -> Ints:
    """Return each row's flat index in a table of shape `sizes`, or MISSING, as int16 or int32."""
    cell_count = check_table_size("The table of counts", sizes)
    indices = columns[0].astype("int16" if cell_count < 1 << 15 else "int32")
    for column, state_count in zip(columns[1:], sizes[1:], strict=True):
        indices *= int(state_count)
        indices += column
    for column in columns:
        if column.min(initial=0) == MISSING:
            # Every bit of MISSING is set, so OR propagates it without branching.
            indices |= np.minimum(column, 0)
    return indices


def _get_table_shape(data: CountSource, variables: Sequence[str]) -> list[int]:
    check_distinct("variable to count", variables)
    shape = [len(data.states(name)) for name in variables]
    check_table_size("The table of counts", shape)
    return shape
