"""The recoding of a column in an engine. Unlike `code_table`, this imports no engine library."""

from collections.abc import Sequence
from typing import NamedTuple

from bnapp.model.arrays import Ints


class ColumnSource(NamedTuple):
    """How to derive a column of codes from the one at `column_index`."""

    column_index: int
    code_map: Ints
    """The new code of each state, followed by that of a missing value."""
    cuts: Sequence[float] | None = None
    """If set, the rows that have a number are binned again."""
