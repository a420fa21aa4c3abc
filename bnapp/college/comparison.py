"""Comparisons of colleges' trait distributions, with each other and with the nation's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnapp.college import messages
from bnapp.college.model import CollegeModel
from bnapp.college.trait import Trait
from bnapp.model.arrays import Floats
from bnapp.model.checks import check_integer
from bnapp.model.errors import InputError
from bnapp.model.immutable import FrameField, freeze_fields

MAX_COMPARED = 5
# High overlap on one or two traits is common, so a match must report this proportion of them.
_MIN_SHARED_PROPORTION = 0.75


@dataclass(frozen=True, eq=False)
class CollegeComparison:
    """The result of `Colleges.compare`."""

    names: tuple[str, ...]
    """The colleges, then the nation."""
    shares: Mapping[Trait, Floats]
    """Shaped (names, states); NaN where a college does not report the trait."""
    facts: FrameField = FrameField()

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        rows = [(trait.name, state) for trait in self.shares for state in trait.states]
        values = pd.DataFrame(np.hstack(list(self.shares.values())).T, columns=list(self.names))
        return pd.concat([pd.DataFrame(rows, columns=["trait", "state"]), values], axis=1)

    @property
    def sentence(self) -> str:
        """The largest difference between the colleges, or between one college and the nation."""
        values = np.hstack(list(self.shares.values()))[: max(2, len(self.names) - 1)]
        ranges = np.fmax.reduce(values) - np.fmin.reduce(values)
        ranges = np.where(np.isfinite(values).sum(axis=0) > 1, ranges.round(9), -1)
        states = [trait.describe_state(state) for trait in self.shares for state in trait.states]
        state = states[ranges.argmax()] if ranges.max() >= 0 else None
        proportions = pd.Series(values[:, ranges.argmax()], self.names[: len(values)])
        return messages.describe_largest_gap(state, proportions)


@dataclass(frozen=True, eq=False)
class SimilarColleges:
    """The result of `Colleges.similar`."""

    college: str
    table: FrameField = FrameField()

    @property
    def sentence(self) -> str:
        return messages.describe_similar_colleges(self.college, self.table)


def compare_colleges(model: CollegeModel, indices: Iterable[int]) -> CollegeComparison:
    rows = list(dict.fromkeys(indices))
    if not 1 <= len(rows) <= MAX_COMPARED:
        raise InputError(f"Pick from 1 to {MAX_COMPARED} `colleges` to compare, not {len(rows)}.")
    distributions = {}
    for trait in model.traits.values():
        proportions = np.where(trait.reported[rows, None], trait.shares[rows], np.nan)
        distributions[trait] = np.vstack([proportions, model.prior @ trait.shares])
    names = (*(model.names[row] for row in rows), messages.NATION)
    return CollegeComparison(names, distributions, model.facts.iloc[rows].reset_index(drop=True))


def find_similar_colleges(
    model: CollegeModel, index: int, max_count: int | None
) -> SimilarColleges:
    if max_count is not None:
        check_integer(max_count, "The number of colleges (`top`)", 1)
    traits = [trait for trait in model.traits.values() if trait.reported[index]]
    overlap_sum, shared_count = np.zeros((2, len(model.names)))
    for trait in traits:
        overlap_sum += np.minimum(trait.shares, trait.shares[index]).sum(axis=1) * trait.reported
        shared_count += trait.reported
    is_eligible = shared_count >= max(1, _MIN_SHARED_PROPORTION * len(traits))
    is_eligible[index] = False
    overlap = overlap_sum / np.maximum(shared_count, 1)
    rows = np.flatnonzero(is_eligible & (model.facts["size"].to_numpy() >= model.min_size))
    rows = rows[np.argsort(-overlap[rows], kind="stable")[:max_count]]
    table = model.facts.iloc[rows].reset_index(drop=True)
    table.insert(2, "overlap", overlap[rows])
    return SimilarColleges(model.names[index], table)
