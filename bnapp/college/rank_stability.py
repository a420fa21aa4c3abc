"""The sensitivity of a ranking to its assumptions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnapp.college import messages
from bnapp.college.assumptions import Assumptions
from bnapp.college.model import CollegeModel
from bnapp.college.ranking import rank_colleges
from bnapp.college.subjects import SUBJECTS
from bnapp.model.arguments import check_type
from bnapp.model.checks import check_integer
from bnapp.model.immutable import FrameField

# The CIP codes that could reasonably be inside or outside each discipline.
_BORDERLINE_SUBJECTS = {
    "Humanities": (9, 13, 24),
    "Science and engineering": (11, 15, 26),
    "Social sciences": (42, 44, 54),
    "Business": (9, 44),
    "Arts": (4, 10),
    "Technical and applied": (11, 13, 51),
}


@dataclass(frozen=True, eq=False)
class RankStability:
    """The result of `Colleges.firmness`."""

    changes: tuple[str, ...]
    student: str
    table: FrameField = FrameField()

    @property
    def sentence(self) -> str:
        return messages.describe_rank_stability(self.table, self.changes)


def compute_rank_stability(
    model: CollegeModel,
    profile: Mapping[str, str],
    assumptions: Assumptions | None,
    top: int,
    filters: Mapping[str, Any],
) -> RankStability:
    check_type(assumptions, "assumptions", Assumptions | None)
    check_integer(top, "The number of colleges (`top`)", 1)
    ranking, baseline = rank_colleges(model, profile, filters), model.assumptions
    rows = ranking.order[: min(top, ranking.found)]
    variants = dict(_iter_perturbations(baseline, profile))
    if assumptions not in (None, baseline):
        variants = {messages.CUSTOM_ASSUMPTIONS: assumptions, **variants}
    ranks = {"rank": np.arange(1.0, len(rows) + 1)}
    for name, variant in variants.items():
        query = dict(profile)
        if "sat" in query:
            query["sat"] = variant.sat_bands[baseline.sat_bands.index(query["sat"])]
        order = rank_colleges(model.apply_assumptions(variant), query, filters).order
        all_ranks = np.full(len(model.names), np.nan)
        all_ranks[order] = np.arange(1, len(order) + 1)
        ranks[name] = all_ranks[rows]
    min_ranks, max_ranks = (f(list(ranks.values()), axis=0) for f in (np.nanmin, np.nanmax))
    table = model.facts.iloc[rows, :2].reset_index(drop=True)
    table = table.assign(rank=ranks.pop("rank"), best=min_ranks, worst=max_ranks, **ranks)
    return RankStability(tuple(variants), ranking.student, table)


def _iter_perturbations(
    baseline: Assumptions, profile: Mapping[str, str]
) -> Iterator[tuple[str, Assumptions]]:
    if "sat" in profile:
        (low, high), spread = baseline.sat_cuts, baseline.spread_factor
        yield "SAT cuts 50 lower", replace(baseline, sat_cuts=(low - 50, high - 50))
        yield "SAT cuts 50 higher", replace(baseline, sat_cuts=(low + 50, high + 50))
        yield "SAT spread a third narrower", replace(baseline, spread_factor=spread * 2 / 3)
        yield "SAT spread half as wide again", replace(baseline, spread_factor=spread * 1.5)
    discipline = profile.get("discipline", "")
    codes = set(dict(baseline.disciplines).get(discipline, ()))
    for code in _BORDERLINE_SUBJECTS.get(discipline, ()):
        name = f"{'without' if code in codes else 'with'} {SUBJECTS[code].lower()}"
        yield name, baseline.regrouped(discipline, codes ^ {code})
