"""The student profiles with the highest and lowest GBF for one college."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnapp.college import messages
from bnapp.college.model import ROOT, CollegeModel
from bnapp.college.scorecard import MIN_COVERAGE
from bnapp.college.trait import Trait, describe_profile
from bnapp.explanation.lattice import HypothesisLattice, HypothesisMarginals
from bnapp.explanation.result import Explanation, Rule, build_explanation_table
from bnapp.explanation.search import MAX_EXACT_HYPOTHESES, check_search_options, count_hypotheses
from bnapp.inference.queries import joint
from bnapp.model.arguments import to_names, to_tuple
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_list

# A profile that is already this many times rarer is not refined by further traits.
_MAX_REFUTED_SCORE = 100


@dataclass(frozen=True)
class StudentProfiles:
    """The result of `Colleges.profiles`."""

    college: str
    traits: Mapping[str, Trait]
    most: tuple[Explanation, ...]
    """The profiles with a GBF above 1, highest first."""
    least: tuple[Explanation, ...]
    """The profiles with a GBF below 1, lowest first."""
    not_reported: tuple[str, ...]
    """The requested traits that the college does not report."""

    @property
    def table(self) -> pd.DataFrame:
        return build_explanation_table(self.most + self.least[::-1])

    @property
    def sentence(self) -> str:
        profile_text = describe_profile(self.traits, self.most[0].hypothesis if self.most else {})
        return messages.describe_top_profile(self.college, self.most, profile_text)


def rank_profiles(
    model: CollegeModel,
    index: int,
    traits: Sequence[str] | None,
    top: int | None,
    rule: Rule,
    without: Sequence[tuple[str, str]],
) -> StudentProfiles:
    check_search_options(top, rule)
    if traits is None:
        # A nearly constant trait would rank first at every college.
        traits = [
            name for name, t in model.traits.items() if (model.prior @ t.shares).max() < 0.999
        ]
        traits = [name for name in traits if name != "field earnings"]
    if not (traits := to_names(traits)):
        raise InputError("`traits` is empty. Pick at least one trait to describe the students by.")
    model, college = model.select_model(traits), model.names[index]
    requested_traits = [trait for trait in model.traits.values() if trait.name in traits]
    targets = tuple(trait.name for trait in requested_traits if trait.reported[index])
    if not targets:
        labels = format_list([trait.label.lower() for trait in requested_traits], "or")
        raise InputError(f"{college} does not report {labels}. Pick other `traits`.")
    if (profile_count := count_hypotheses(model.network, targets)) > MAX_EXACT_HYPOTHESES // 4:
        reason = f"`traits`={list(targets)} gives {profile_count:,} profiles."
        raise TooLargeError(f"{reason} With majors, pick fewer traits.")

    exclusions = [item for t in requested_traits for item in _iter_unreliable_states(t, index)]
    for clause in map(to_names, to_tuple(without)):
        if len(clause) != 2:
            raise InputError(f"`without` must be a list of pairs (trait, state), not {without!r}.")
        model.network.get_variable(clause[0]).index(clause[1])
        exclusions.append({clause[0]: clause[1]})
    posterior = HypothesisMarginals(joint(model.network, targets, {ROOT: college}))
    lattice = HypothesisLattice(model.get_national_marginals(targets), posterior, exclusions)
    supported_rows = lattice.find_best(top, rule, refuted=False)
    refuted_rows = lattice.find_best(top, rule, True, _MAX_REFUTED_SCORE)
    refuted_rows = tuple(sorted(refuted_rows, key=lambda row: row.gbf))
    unreported_names = tuple(trait.name for trait in requested_traits if trait.name not in targets)
    return StudentProfiles(college, model.traits, supported_rows, refuted_rows, unreported_names)


def _iter_unreliable_states(trait: Trait, index: int) -> Iterator[dict[str, str]]:
    """Yield a college's assignments with low coverage, or with a zero and incomplete coverage."""
    if trait.parent is None:
        return
    coverage = trait.coverage[index, :, None]
    is_unreliable = (coverage < MIN_COVERAGE) | ((coverage < 1) & (trait.table[index] == 0))
    for row, column in np.argwhere(is_unreliable):
        yield {trait.parent.name: trait.parent.states[row], trait.name: trait.states[column]}
    for code in np.flatnonzero((trait.shares[index] == 0) & (coverage < 1).any()):
        yield {trait.name: trait.states[code]}
