"""The attributes of each college that are not traits, and the filters on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnapp.college.scorecard import MIN_COVERAGE, Scorecard
from bnapp.model.arguments import check_choice, check_type, to_names
from bnapp.model.arrays import Bools, Floats
from bnapp.model.checks import check_number
from bnapp.model.errors import InputError

CONTROLS = {1: "Public", 2: "Private non-profit"}
SHORT_NAMES = {
    "Brigham Young University": "BYU",
    "California Institute of Technology": "Caltech",
    "Georgia Institute of Technology-Main Campus": "Georgia Tech",
    "Louisiana State University and Agricultural & Mechanical College": "LSU",
    "Massachusetts Institute of Technology": "MIT",
    "New York University": "NYU",
    "Rensselaer Polytechnic Institute": "RPI",
    "Rhode Island School of Design": "RISD",
    "Rochester Institute of Technology": "RIT",
    "Southern Methodist University": "SMU",
    "Texas Christian University": "TCU",
    "University of California-Los Angeles": "UCLA",
    "University of California-San Diego": "UCSD",
    "University of California-Santa Barbara": "UCSB",
    "University of Illinois Urbana-Champaign": "UIUC",
    "University of North Carolina at Chapel Hill": "UNC",
    "University of Pennsylvania": "UPenn",
    "University of Southern California": "USC",
    "University of Virginia-Main Campus": "UVA",
    "Virginia Polytechnic Institute and State University": "Virginia Tech",
    "Worcester Polytechnic Institute": "WPI",
}


@dataclass(frozen=True)
class CollegeFilters:
    """Which colleges to list. The baseline of their GBF remains all colleges."""

    states: Sequence[str] = ()
    control: str | None = None
    min_size: float | None = None
    max_size: float | None = None
    max_price: float | None = None

    def __post_init__(self) -> None:
        for name in ("min_size", "max_size", "max_price"):
            if getattr(self, name) is not None:
                check_number(getattr(self, name), f"`{name}`", 0)
        check_type(self.control, "control", str | None)
        object.__setattr__(self, "states", () if self.states is None else to_names(self.states))

    def compute_masks(self, facts: pd.DataFrame) -> tuple[Bools, dict[str, Bools]]:
        """Return a mask of the colleges that no filter excludes, and a NaN mask per filter."""
        sizes, nan_masks = facts["size"].to_numpy(), {}
        is_included = sizes >= (self.min_size or 0)
        if self.max_size is not None:
            is_included &= sizes <= self.max_size
        if self.max_price is not None:
            nan_masks["price"] = facts.net_price.isna().to_numpy()
            if nan_masks["price"].all():
                reason = f"This table has no prices to compare with `max_price`={self.max_price}."
                raise InputError(f"{reason} Use the official file.")
            is_included &= ~(facts.net_price.to_numpy() > self.max_price)
        controls = [self.control] if self.control else []
        for column, filter_values in (("state", self.states), ("control", controls)):
            if filter_values:
                choices = sorted(facts[column].dropna().unique())
                for value in filter_values:
                    check_choice(value, column, choices)
                nan_masks[column] = facts[column].isna().to_numpy()
                is_included &= facts[column].isin(filter_values).to_numpy() | nan_masks[column]
        return is_included, nan_masks


def build_facts(scorecard: Scorecard) -> pd.DataFrame:
    """Return a row per college, each with a unique name."""
    rows, programmes = scorecard.institutions, scorecard.join_programmes()
    earnings, debt = rows.MN_EARN_WNE_P6.to_numpy(), rows.GRAD_DEBT_MDN.to_numpy()
    if programmes is not None:
        earnings = _average_medians(programmes, "earnings", len(rows))
        debt = _average_medians(programmes, "debt", len(rows))
    columns = {
        "unitid": rows.UNITID.astype(int),
        "name": _disambiguate_names(rows),
        "state": rows.STABBR,
        "control": rows.CONTROL.map(CONTROLS),
        "size": rows.students.astype(int),
        "net_price": rows.NPT4_PUB.fillna(rows.NPT4_PRIV),
        "earnings": earnings,
        "debt": debt,
        "completion": rows.C150_4_POOLED_SUPP.fillna(rows.C150_4),
        "admission_rate": rows.ADM_RATE,
    }
    return pd.DataFrame(columns)


def _average_medians(programmes: pd.DataFrame, column: str, college_count: int) -> Floats:
    """Average `column` per college, weighted by graduate count; NaN below `MIN_COVERAGE`."""
    weights, medians = programmes.graduates.to_numpy(), programmes[column].to_numpy(float)
    total_weight, known_weight, weighted_sum = (
        np.bincount(programmes.college.to_numpy(), weights * values, college_count)
        for values in (1, ~np.isnan(medians), np.nan_to_num(medians))
    )
    is_reported = (known_weight > 0) & (known_weight >= MIN_COVERAGE * total_weight)
    return np.where(is_reported, weighted_sum / np.maximum(known_weight, 1), np.nan).round(-2)


def _disambiguate_names(rows: pd.DataFrame) -> pd.Series:
    """Append the location to each duplicate name, and the UNITID if it is still a duplicate."""
    unitid = "UNITID " + rows.UNITID.astype(int).astype(str)
    names = base_names = rows.INSTNM.replace("", None).fillna(unitid)
    location = (rows.CITY + ", " + rows.STABBR).fillna(rows.STABBR).fillna(unitid)
    for suffix in (location, location + ", " + unitid):
        names = names.mask(
            names.str.casefold().duplicated(keep=False), base_names + " (" + suffix + ")"
        )
    return names
