"""Text labels: spelling variants, missing markers and natural order."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

from bnapp.formats.tables.arrays import normalise_label
from bnapp.formats.tables.notation import MISSING_MARKERS

# The names in `calendar` depend on the locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_ANTONYMS = (("dissatisfied", "satisfied"), ("unlikely", "likely"), ("unimportant", "important"))
_ORDINAL_SCALES = (
    "none,no,very low,low,mild,minor,small,short,normal,medium,mid,middle,average,moderate,"
    "large,long,tall,big,major,high,severe,very high,extreme,critical",
    "very poor,very bad,poor,bad,fair,average,ok,good,very good,great,excellent",
    "never,rarely,seldom,occasionally,sometimes,often,frequently,usually,very often,always",
    "none,never,yearly,monthly,weekly,daily",
    "never,former,current",
    "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,"
    "neither agree nor disagree,undecided,slightly agree,somewhat agree,agree,strongly agree",
    *(
        f"extremely {low},very {low},{low},somewhat {low},slightly {low},neutral,neither {high} "
        f"nor {low},slightly {high},somewhat {high},{high},very {high},extremely {high}"
        for low, high in _ANTONYMS
    ),
    "not at all,slightly,a little,somewhat,moderately,very,a lot,extremely",
    "xxs,xs,s,m,l,xl,xxl",
    "no,maybe,yes",
    "spring,summer,autumn,fall,winter",
    *(",".join(name[:end] for name in names) for names in (WEEKDAYS, MONTHS) for end in (3, 9)),
)
_SCALE_RANKS = [{s: i for i, s in enumerate(scale.lower().split(","))} for scale in _ORDINAL_SCALES]
_NUMBER = re.compile(r"(?:(?<![\w-])-)?\d{1,3}(?:,\d{3})+|(?:(?<![\w-])-)?\d+(?:\.\d+)?")
_COMPARATOR = re.compile(r"^(?:(under|below|less than|up to|<|≤)|over|above|more than|>|≥)\s*")


def fold_label(label: str) -> str:
    """Return a key that ignores case, whitespace, a final period and Unicode variants."""
    key = normalise_label(unicodedata.normalize("NFKC", label))
    key = key.replace("’", "'").replace("–", "-").casefold()
    return key[:-1] if key.endswith(".") and key[-3:-1].isalpha() else key


def group_spellings(counts: Iterable[tuple[str, float]], merge_case: bool) -> dict[str, list[str]]:
    """Group labels, by `fold_label` if `merge_case`, under the spelling with the highest count."""
    groups: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for label, count in counts:
        spelling = normalise_label(label)
        groups[fold_label(label) if merge_case else spelling][spelling] += count
    ranked_groups = (sorted(group, key=lambda s: (-group[s], s)) for group in groups.values())
    return {spellings[0]: spellings for spellings in ranked_groups}


def expand_initials(states: Collection[str]) -> dict[str, str]:
    """Map each initial to its full label, if a binary column mixes the two, as in Y and yes."""
    state_by_key = {fold_label(state): state for state in states}
    for labels in (("yes", "no"), ("male", "female"), ("true", "false")):
        if state_by_key.keys() - {"unknown", "other"} <= {*labels, *(label[0] for label in labels)}:
            keys = [label for label in labels if {label, label[0]} <= {*state_by_key}]
            return {state_by_key[key[0]]: state_by_key[key] for key in keys}
    return {}


def find_missing_markers(labels: Collection[str]) -> set[str]:
    """Return the missing markers in `labels`, except NA among region codes and - beside +."""
    markers = {label for label in labels if fold_label(label) in MISSING_MARKERS}
    states = set(labels) - markers
    are_regions = all(re.fullmatch("[A-Z]{2,5}", s) for s in states) and 2 in map(len, states)
    if are_regions and (len(states) > 2 or states & {"EU", "SA"}):
        markers -= {"NA"}
    return markers - {"-", "--"} if any(set(label) == {"+"} for label in states) else markers


def sort_states(states: Collection[str]) -> list[str]:
    """Sort by a matching ordinal scale, or else in natural order, comparing numbers by value."""
    keys = {state: fold_label(state) for state in states}
    for ranks in _SCALE_RANKS:
        match_count = sum(key in ranks for key in keys.values())
        if match_count >= min(max(2, len(states) - 1), max(4, len(states) - 3)):
            return sorted(states, key=lambda state: (ranks.get(keys[state], len(ranks)), state))
    return sorted(states, key=lambda state: (_get_natural_key(keys[state]), state))


def _get_natural_key(label: str) -> list[tuple[str, float, int]]:
    sign = (-1 if match[1] else 1) if (match := _COMPARATOR.match(label)) else 0
    label = label[match.end() :] if match else label
    numbers = [*(float(text.replace(",", "")) for text in _NUMBER.findall(label)), float("-inf")]
    return [(text, value, sign) for text, value in zip(_NUMBER.split(label), numbers, strict=True)]
