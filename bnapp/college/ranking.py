"""Colleges ranked by their GBF for a student profile."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from bnapp.college import messages
from bnapp.college.facts import CollegeFilters
from bnapp.college.model import ROOT, CollegeModel
from bnapp.college.scorecard import MIN_COVERAGE
from bnapp.college.trait import describe_profile
from bnapp.explanation.messages import describe_strength
from bnapp.explanation.result import compute_complement, compute_gbf, order_by_score
from bnapp.inference.queries import posteriors
from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.errors import InputError
from bnapp.model.immutable import freeze_fields


@dataclass(frozen=True, eq=False)
class CollegeRanking:
    """The result of `Colleges.rank`. `order` and `unreported` index the arrays over colleges."""

    colleges: CollegeModel
    profile: Mapping[str, str]
    filters: CollegeFilters
    order: Ints
    """The colleges that pass the filters and report every trait of `profile`, best first."""
    unreported: Ints
    lacking: Mapping[str, Bools]
    """For each trait and filter, the colleges with no value."""
    factors: Floats
    """Shaped (traits, colleges): the GBF for the first trait, the first two, and so on."""
    share: Floats
    """P(profile | college)."""
    national_share: float

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def gbf(self) -> Floats:
        return self.factors[-1]

    @property
    def weights(self) -> Floats:
        """Shaped (traits, colleges): the log10 GBF that each trait adds to those before it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            increments = np.diff(np.log10(self.factors), axis=0, prepend=0)
        # A factor that is already 0 or infinite does not change.
        return np.where(np.isnan(increments) & ~np.isnan(self.factors), 0, increments)

    @property
    def found(self) -> int:
        """The number of ranked colleges with a GBF above 0."""
        return int((self.gbf[self.order] > 0).sum())

    @property
    def student(self) -> str:
        return describe_profile(self.colleges.traits, self.profile)

    @property
    def scope(self) -> str:
        """A description of the profile, the filters and the caveats."""
        filters = messages.describe_filters(self.filters, self.colleges.size_unit)
        counts = self.found, len(self.order), len(self.unreported)
        scope = messages.describe_scope(self.student, self.national_share, counts, filters)
        return f"{scope} {self.colleges.describe_caveats(self.profile)}".strip()

    @property
    def table(self) -> pd.DataFrame:
        return self.head(len(self.order))

    def head(self, count: int) -> pd.DataFrame:
        """Return the first `count` rows of `table`."""
        rows = self.order[:count]
        facts = self.colleges.facts.iloc[rows].reset_index(drop=True)
        strengths = [describe_strength(gbf) for gbf in self.gbf[rows].tolist()]
        scores = {"gbf": self.gbf[rows], "strength": strengths, "share": self.share[rows]}
        weights = zip(self.profile, self.weights[:, rows], strict=True)
        scores |= {f"factor from {name}": 10**values for name, values in weights}
        return pd.concat([facts.iloc[:, :2], pd.DataFrame(scores), facts.iloc[:, 2:]], axis=1)

    @property
    def not_reported(self) -> pd.DataFrame:
        """The colleges that pass the filters but cannot be ranked, with their missing values."""
        masks = self.lacking.items()
        labels = [", ".join(name for name, mask in masks if mask[row]) for row in self.unreported]
        facts = self.colleges.facts.iloc[self.unreported].reset_index(drop=True)
        return facts[["unitid", "name", "state"]].assign(not_reported=labels)

    @property
    def sentence(self) -> str:
        if not len(self.order):
            return messages.describe_empty_ranking(len(self.unreported) > 0)
        best_row = self.order[0]
        return messages.describe_top_college(self.colleges.names[best_row], self.gbf[best_row])


def rank_colleges(
    model: CollegeModel, profile: Mapping[str, str], filters: Mapping[str, Any]
) -> CollegeRanking:
    for name in filters:
        check_choice(name, "filter", [field.name for field in fields(CollegeFilters)])
    selection = CollegeFilters(**filters)
    if selection.min_size is None:
        selection = replace(selection, min_size=model.min_size)
    if not isinstance(profile, Mapping) or not profile:
        raise InputError(f"`profile` must map at least one trait to a state, not {profile!r}.")
    if len(model.names) < 2:
        raise InputError("This table has 1 college, and a ranking needs 2. Use a complete file.")
    model = model.select_model(list(profile), profile.get("major"))
    given, nan_masks, factors, not_prior = {}, {}, [], compute_complement(model.prior)
    for trait in (trait for name, trait in model.traits.items() if name in profile):
        given[trait.name] = state = profile[trait.name]
        trait.variable.index(state)
        nan_masks[trait.name] = ~trait.reported
        if trait.parent and trait.parent.name in given:
            parent_code = trait.parent.variable.index(given[trait.parent.name])
            nan_masks[trait.name] = trait.coverage[:, parent_code] < MIN_COVERAGE
        beliefs = posteriors(model.network, given)
        posterior = beliefs.get_vector(ROOT)
        factors.append(
            compute_gbf(model.prior, not_prior, posterior, compute_complement(posterior))
        )

    is_included, fact_nan_masks = selection.compute_masks(model.facts)
    nan_masks |= fact_nan_masks
    is_missing = np.any(list(nan_masks.values()), axis=0)
    rows, unreported_rows = (np.flatnonzero(is_included & m) for m in (~is_missing, is_missing))
    order = rows[order_by_score(factors[-1][rows], np.zeros(len(rows)), model.prior[rows])]
    p_profile = beliefs.evidence_probability
    gbfs = np.where(is_missing, np.nan, factors)
    likelihoods = np.where(is_missing, np.nan, posterior * p_profile / model.prior)
    return CollegeRanking(
        model, given, selection, order, unreported_rows, nan_masks, gbfs, likelihoods, p_profile
    )
