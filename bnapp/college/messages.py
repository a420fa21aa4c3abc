"""The labels, notes and sentences of the college model."""

import math
from collections.abc import Sequence

import pandas as pd

from bnapp.college.facts import CollegeFilters
from bnapp.explanation.result import Explanation
from bnapp.model.formatting import format_count, format_list, format_number, format_percent

NATION = "All colleges"
CUSTOM_ASSUMPTIONS = "your settings"

# Each trait's label, and the text of a state within a profile: a template, or (yes, no).
TRAIT_TEXTS: dict[str, tuple[str, str | tuple[str, str]]] = {
    "sat": ("SAT score", "SAT {}"),
    "discipline": ("Field of study", "{}"),
    "major": ("Major", "{}"),
    "gender": ("Gender", "{}"),
    "income": ("Family income", "family income {}"),
    "ethnicity": ("Ethnicity", "{}"),
    "completion": ("Graduates within six years", ("graduates", "does not graduate")),
    "loan default": ("Defaults on a loan", ("defaults on a loan", "repays loans")),
    "earnings": ("Later earnings", "earnings {}"),
    "field earnings": ("Earnings by programme", "earnings {}"),
    "debt": ("Debt at graduation", "debt {}"),
    "admission": ("Application accepted", ("application accepted", "application turned down")),
}
# Notes for the traits whose only parent is `college`, and for those with a second parent.
TRAIT_NOTES = dict.fromkeys(["discipline", "major"], "Shares of the degrees awarded.") | {
    "income": "Among dependent students who receive federal aid.",
    "ethnicity": "Other includes students of two or more races, and of unknown race.",
    "completion": "First-time, full-time students.",
    "loan default": "Borrowers, within three years. "
    "Near zero in cohorts whose payments were paused.",
    "earnings": "A bell curve around mean earnings six years after entry, for an earlier cohort.",
    "admission": "The share of applicants.",
}
CONDITIONAL_TRAIT_NOTES = {
    "completion": "First-time, full-time students, by ethnicity.",
    "earnings": "Bands of each programme's median earnings four years on, not of people's own.",
    "debt": "Bands of each programme's median federal debt among borrowers, not of people's own.",
}
SAT_CAVEAT = "SAT shares are estimates, from the students who sent scores."
PROGRAMME_CAVEAT = "Programme earnings and debt are bands of medians, not of people's own."


def get_trait_label(name: str) -> str:
    return TRAIT_TEXTS[name][0]


def describe_state(trait: str, state: str, by_programme: bool) -> str:
    template = TRAIT_TEXTS[trait][1]
    text = template.format(state) if isinstance(template, str) else template[state == "no"]
    return f"programme {text}" if by_programme else text


def describe_sat_model(fixed_spread: float | None) -> str:
    spread_text = "as wide as its quartiles (or, lacking those, as the typical college's)"
    spread_text = f"with a standard deviation of {fixed_spread:g}" if fixed_spread else spread_text
    return f"A bell curve around each college's average, {spread_text}."


def describe_filters(filters: CollegeFilters, size_unit: str) -> str:
    parts = [
        filters.control and filters.control.lower(),
        filters.states and f"in {format_list(filters.states, 'or')}",
        filters.min_size and f"at least {filters.min_size:,.0f} {size_unit}",
        filters.max_size is not None and f"at most {filters.max_size:,.0f} {size_unit}",
        filters.max_price is not None and f"up to ${filters.max_price:,.0f} a year",
    ]
    return ", ".join(str(part) for part in parts if part)


def describe_scope(student: str, probability: float, counts: Sequence[int], filters: str) -> str:
    """Describe a query. `counts` are the colleges with a GBF above 0, ranked, and unreported."""
    nonzero_count, ranked_count, unreported_count = counts
    colleges = format_count(ranked_count, "college") + (f" ({filters})" if filters else "")
    text = (
        f"{student[0].upper()}{student[1:]}: {format_percent(probability)} of all students, found "
        f"at {nonzero_count:,} of {colleges}."
    )
    note = f" Not reported, and listed below: {unreported_count:,} more."
    return text + note if unreported_count else text


def describe_empty_ranking(has_unreported: bool) -> str:
    if has_unreported:
        return "No college that passes the filters reports this. Ask for fewer traits."
    return "No college passes the filters. Loosen one of them."


def describe_top_college(name: str, gbf: float) -> str:
    if gbf == 0:
        return "None of these colleges has students like this. Loosen a filter or a trait."
    if gbf == math.inf:
        return f"Students like this are found only at {name}."
    if gbf < 1:
        return (
            f"Students like this are rarer at all of these colleges than elsewhere. {name} "
            f"comes closest, where they are {format_number(gbf)} times as common."
        )
    return f"Students like this are {format_number(gbf)} times as common at {name} as elsewhere."


def describe_top_profile(college: str, rows: Sequence[Explanation], profile_text: str) -> str:
    """Describe `rows[0]`. `profile_text` is its formatted hypothesis."""
    if not rows:
        return f"No kind of student is more common at {college} than elsewhere."
    posterior, prior = format_percent(rows[0].posterior), format_percent(rows[0].prior)
    proportions = f"{posterior} of its students, against {prior} nationally"
    return f"What stands out most at {college}: {profile_text}. That is {proportions}."


def describe_largest_gap(state: str | None, proportions: pd.Series) -> str:
    """Describe the `proportions` of `state` by college. None means that no trait is shared."""
    if state is None:
        return "These colleges report no trait in common."
    proportions = proportions.rename({NATION: NATION.lower()})
    max_text = f"{format_percent(proportions.max())} of students at {proportions.idxmax()}"
    min_text = f"{format_percent(proportions.min())} at {proportions.idxmin()}"
    return f"The widest gap is in {state}: {max_text}, against {min_text}."


def describe_similar_colleges(college: str, table: pd.DataFrame) -> str:
    if table.empty:
        return f"No other college reports enough of the same traits as {college}."
    overlap = f"their students overlap by {format_percent(table.overlap[0])} on the average trait"
    return f"{table.name[0]} is most like {college}: {overlap}."


def describe_rank_stability(table: pd.DataFrame, changes: Sequence[str]) -> str:
    if table.empty:
        return "No college is ranked, so there is nothing to move."
    if not changes:
        return "This ranking uses no SAT band and no broad field, so these choices cannot move it."
    ranks = table[CUSTOM_ASSUMPTIONS if CUSTOM_ASSUMPTIONS in changes else "worst"]
    summary = f"{(ranks <= len(table)).sum()} of the top {len(table)} stay there"
    name = table.name[0]
    if CUSTOM_ASSUMPTIONS in changes:
        outcome = "is not ranked" if math.isnan(ranks[0]) else f"is number {ranks[0]:.0f}"
        return f"With your settings, {summary}, and {name}, first before, {outcome}."
    outcome = "always comes first" if ranks[0] == 1 else f"falls as far as number {ranks[0]:.0f}"
    changes_text = format_count(len(changes), "reasonable change")
    return f"{summary} under all of {changes_text}, and {name} {outcome}."
