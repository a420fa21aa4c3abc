"""Size limits that several packages share. They are checked before allocation."""

import math
from collections.abc import Iterable

from bnapp.model.errors import TooLargeError

MAX_VARIABLES = 20_000
MAX_TABLE_CELLS = 50_000_000
MAX_TABLE_VARIABLES = 50
MAX_COMPILED_CELLS = 1_000_000
"""The largest table that is computed from a regression."""
MAX_PROJECT_BYTES = 1_000_000_000


def check_table_size(label: str, shape: Iterable[int]) -> int:
    """Return the cell count of `shape`, or raise a `TooLargeError` whose subject is `label`."""
    sizes = list(map(int, shape))
    if len(sizes) > MAX_TABLE_VARIABLES:
        raise TooLargeError(
            f"{label} would span {len(sizes):,} variables, and the limit is "
            f"{MAX_TABLE_VARIABLES}. Use fewer variables."
        )
    if (cell_count := math.prod(sizes)) > MAX_TABLE_CELLS:
        raise TooLargeError(
            f"{label} would have {cell_count:,} cells, and the limit is {MAX_TABLE_CELLS:,}. "
            "Use fewer variables or fewer states."
        )
    return cell_count
