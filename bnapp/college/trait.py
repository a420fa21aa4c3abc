"""One trait of students, as a distribution for every college, with missing values flagged."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnapp.college import messages
from bnapp.model.arrays import Bools, Floats
from bnapp.model.immutable import freeze_fields, freeze_value
from bnapp.model.variable import Variable


@dataclass(frozen=True, eq=False)
class Trait:
    variable: Variable
    table: Floats
    """Shaped (colleges, states), or with a `parent`, (colleges, parent states, states)."""
    reported: Bools
    """Whether each college reports the trait."""
    coverage: Floats
    """The proportion of students with a value, shaped (colleges, parent states)."""
    parent: Trait | None
    vintage: str
    note: str

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def states(self) -> tuple[str, ...]:
        return self.variable.states

    @property
    def label(self) -> str:
        return messages.get_trait_label(self.name)

    @property
    def by_programme(self) -> bool:
        """Whether the states are bands of programme medians."""
        return self.parent is not None and self.parent.name in ("discipline", "major")

    @cached_property
    def shares(self) -> Floats:
        """P(state | college), shaped (colleges, states)."""
        if self.parent is None:
            return self.table
        return freeze_value(np.einsum("cp,cps->cs", self.parent.table, self.table))

    def describe_state(self, state: str) -> str:
        return messages.describe_state(self.name, state, self.by_programme)


def describe_profile(traits: Mapping[str, Trait], profile: Mapping[str, str]) -> str:
    return ", ".join(traits[name].describe_state(state) for name, state in profile.items())
