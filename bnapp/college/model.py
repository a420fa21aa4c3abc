"""The college model: a tree-augmented naive Bayes network with `college` as its root."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import pandas as pd

from bnapp.college import messages
from bnapp.college.assumptions import Assumptions
from bnapp.college.facts import SHORT_NAMES, build_facts
from bnapp.college.scorecard import FIELD_VINTAGE, Scorecard, SharedFrameField
from bnapp.college.trait import Trait
from bnapp.college.trait_builder import TraitBuilder
from bnapp.explanation.lattice import HypothesisMarginals
from bnapp.inference.queries import joint
from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.formatting import format_list
from bnapp.model.immutable import FrozenDict, freeze_value
from bnapp.model.network import Network

ROOT = "college"
_DEMOGRAPHIC_TRAITS = {"gender", "income", "ethnicity"}
_OFFICIAL_TRAITS = _DEMOGRAPHIC_TRAITS | {"sat", "completion", "loan default", "admission"}


@dataclass(frozen=True, eq=False, repr=False)
class CollegeModel:
    """A table's traits and network. It is immutable, because all visitors share one instance."""

    scorecard: Scorecard
    assumptions: Assumptions
    facts: SharedFrameField = SharedFrameField()
    traits: Mapping[str, Trait] = field(init=False)
    prior: Floats = field(init=False)

    def __post_init__(self) -> None:
        if not (traits := TraitBuilder(self.scorecard, self.assumptions).build_traits()):
            raise InputError("All trait columns are empty. Use the complete institution file.")
        enrolments = self.scorecard.institutions.students.to_numpy(float)
        vars(self).update(traits=traits, prior=freeze_value(enrolments / enrolments.sum()))

    @classmethod
    def from_scorecard(cls, scorecard: Scorecard) -> Self:
        return cls(scorecard, Assumptions(), build_facts(scorecard))

    @cached_property
    def network(self) -> Network:
        traits = self.traits.values()
        return Network(
            {ROOT: self.names} | {trait.name: trait.states for trait in traits},
            {trait.name: [ROOT, trait.parent.name] if trait.parent else [ROOT] for trait in traits},
            {ROOT: self.prior} | {trait.name: trait.table for trait in traits},
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.facts.name.tolist())

    @cached_property
    def search_names(self) -> Mapping[str, str]:
        """Each name, keyed by a label that includes its common abbreviation, if it has one."""
        labels = (
            f"{name} ({SHORT_NAMES[name]})" if name in SHORT_NAMES else name for name in self.names
        )
        return FrozenDict(zip(labels, self.names, strict=True))

    @cached_property
    def majors(self) -> tuple[str, ...]:
        """The available majors, by descending number of graduates."""
        if (programmes := self.scorecard.join_programmes()) is None:
            return ()
        graduate_counts = programmes.groupby("major", observed=True).graduates.sum()
        return tuple(graduate_counts.sort_values(ascending=False, kind="stable").index)

    @property
    def offered(self) -> list[str]:
        """The names of the traits that a query can use."""
        return list(dict.fromkeys([*self.traits, *(["major"] if self.majors else [])]))

    @property
    def trait_table(self) -> pd.DataFrame:
        rows = [
            (t.label, t.states, t.reported.sum(), t.note, t.vintage) for t in self.traits.values()
        ]
        columns = ["Trait", "States", "Colleges reporting", "What it is", "Source"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def known_facts(self) -> frozenset[str]:
        """The columns of `facts` that any college reports."""
        return frozenset(self.facts.dropna(axis=1, how="all").columns)

    @property
    def us_states(self) -> list[str]:
        return sorted(self.facts.state.dropna().unique())

    @property
    def size_unit(self) -> str:
        return "graduates a year" if self.scorecard.kind == "bundled" else "undergraduates"

    @property
    def min_size(self) -> int:
        """The default size filter. Below it, a few students would determine a college's rank."""
        return 100 if self.scorecard.kind == "bundled" else 500

    @property
    def source(self) -> str:
        """The vintage of the table, and of the data joined to it."""
        vintage = self.scorecard.vintage
        joined_labels = [t.label.lower() for t in self.traits.values() if t.vintage != vintage]
        if self.majors and self.scorecard.kind == "official":
            return f"{vintage}. For {format_list(['majors', *joined_labels])}: {FIELD_VINTAGE}."
        return f"{vintage}."

    def describe_caveats(self, traits: Container[str]) -> str:
        notes = [messages.SAT_CAVEAT] if "sat" in traits and "sat" in self.traits else []
        if any(trait.by_programme for name, trait in self.traits.items() if name in traits):
            notes.append(messages.PROGRAMME_CAVEAT)
        return " ".join(notes)

    def get_index(self, college: int | str) -> int:
        """Return the row index of `college`, a UNITID or a case-insensitive name."""
        if (key := str(college).strip().casefold()) in self._indices:
            return self._indices[key]
        if key.isdigit():
            raise InputError(f"No college in this table has the UNITID {college}. Try its name.")
        raise build_name_error("college", college, self.names)

    def select_model(self, traits: Sequence[str], major: str | None = None) -> Self:
        """Return the model that has `traits`: this one, or one with majors for disciplines."""
        for name in traits:
            if name not in self.offered and name in _OFFICIAL_TRAITS:
                raise InputError(
                    f"No college in this table reports {name!r}; it has {format_list(self.offered)}"
                    ". The official institution file has more: run `bnapp fetch`."
                )
            check_choice(name, "trait", self.offered)
        for exclusive_traits in (("discipline", "major"), ("earnings", "field earnings")):
            if set(exclusive_traits) <= set(traits):
                raise InputError(f"The traits {format_list(exclusive_traits)} overlap. Choose one.")
        if "major" not in traits or "major" in self.traits:
            return self
        if major is not None:
            check_choice(major, "major", self.majors)
        majors = (major,) if major else self.majors
        return self.apply_assumptions(replace(self.assumptions, majors=majors))

    # These caches belong to the instance, so an uploaded table is freed with its session.
    @cached_property
    def apply_assumptions(self) -> Callable[[Assumptions], Self]:
        """A cached function that returns this table's model under other assumptions."""

        def build_model(assumptions: Assumptions) -> Any:
            is_unchanged = assumptions == self.assumptions
            return self if is_unchanged else replace(self, assumptions=assumptions)

        return lru_cache(16)(build_model)

    @cached_property
    def get_national_marginals(self) -> Callable[[tuple[str, ...]], HypothesisMarginals]:
        """A cached function that returns the prior of every profile over some traits."""
        return lru_cache(4)(lambda traits: HypothesisMarginals(joint(self.network, traits)))

    @cached_property
    def _indices(self) -> dict[str, int]:
        keys = [*map(str.casefold, self.names), *map(str, self.facts.unitid.tolist())]
        return {key: index % len(self.names) for index, key in enumerate(keys)}

    def __getstate__(self) -> dict[str, object]:
        """Return the fields without the cached properties, because closures cannot be pickled."""
        return {item.name: vars(self)[item.name] for item in fields(self)}

    def __repr__(self) -> str:
        return f"Colleges({len(self.names):,} colleges; {', '.join(self.traits)})"
