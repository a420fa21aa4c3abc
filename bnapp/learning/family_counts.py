"""The counts that a structure search requests, and their implementation for any `CountSource`."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bnapp.learning.counts import count_groups
from bnapp.model.arrays import Floats, Ints
from bnapp.model.dataset import CountSource


class FamilyCounter(Protocol):
    """Contingency tables of variables that are identified by their column index."""

    sizes: Ints
    """The state count of each variable."""
    case_count: float
    is_complete: bool
    """Whether no value is missing."""

    def count_family(self, family: Sequence[int]) -> Floats:
        """Return the counts with one axis per variable of `family`."""

    def count_extensions(self, family: Sequence[int], table: Floats, candidates: Ints) -> Floats:
        """Cross the cells of `family`, whose counts are `table`, with each candidate's states.

        The result has one row per cell of `table`, and one column per state of each candidate.
        """


class ScanCounter:
    """A `FamilyCounter` for engine data: its counts times `scale`, plus those of `imputed`."""

    def __init__(self, data: CountSource, scale: float = 1, imputed: FamilyCounter | None = None):
        self._data, self._scale, self._imputed = data, scale, imputed
        self.sizes: Ints = np.array([len(states) for states in data.labels.values()])
        self.case_count = scale * data.case_count + (0 if imputed is None else imputed.case_count)
        self.is_complete = not data.incomplete_cases

    def count_family(self, family: Sequence[int]) -> Floats:
        [counts] = self._compute_scaled_counts([family])
        return counts if self._imputed is None else counts + self._imputed.count_family(family)

    def count_extensions(self, family: Sequence[int], table: Floats, candidates: Ints) -> Floats:
        tables = self._compute_scaled_counts([[*family, candidate] for candidate in candidates])
        counts = np.hstack([extension.reshape(table.size, -1) for extension in tables])
        if (counter := self._imputed) is not None:
            counts += counter.count_extensions(family, counter.count_family(family), candidates)
        return counts

    def _compute_scaled_counts(self, families: Sequence[Sequence[int]]) -> list[Floats]:
        groups = [[self._data.variables[index] for index in family] for family in families]
        return [self._scale * table for table in count_groups(self._data, groups)]
