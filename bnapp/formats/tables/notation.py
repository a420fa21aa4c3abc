"""The notation that the readers need to locate a table: missing markers and the decimal mark."""

from bnapp.formats.tables.arrays import ArrowArray, match_regex

MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "k.a.", "nan", "nat", "null", "(null)", "<na>", "\\n", "missing"}
    | {"(blank)", "?", "??", ".", "..", "...", "-", "--", "---", "–", "—"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# The additional markers are valid labels, but missing values in a numeric column.
NUMBER_MARKERS = MISSING_MARKERS | (
    {"none", "nil", "unknown", "not available", "not applicable", "privacysuppressed", "ps", "*"}
    | {"inf", "-inf", "infinity", "-infinity"}
)
AMBIGUOUS_DECIMAL = "?"
GROUP_MARKS = {".": ",", ",": "."}
"""The thousands separator for each decimal mark."""
CURRENCY_PATTERN = r"(?:[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF)?"


def detect_decimal_mark(text: ArrowArray) -> str | None:
    """Return the decimal mark that the most cells determine unambiguously, if any do."""
    match_counts = {}
    for mark, group_mark in GROUP_MARKS.items():
        pattern = (
            rf"^{CURRENCY_PATTERN}[^\d.,\pL]*"
            rf"(\d*\{mark}(\d{{1,2}}|\d{{4,}})|(0|\d{{4,}})\{mark}\d+|\d+\{mark}\d+[eE][+-]?\d+"
            rf"|\d+([\{group_mark}\pZ']\d{{3}})+\{mark}\d+"
            rf"|\d{{1,3}}(\{group_mark}\d{{3}}){{2,}})[^\d.,]*$"
        )
        match_counts[mark] = match_regex(text[:100_000], pattern).sum()
    return max(match_counts, key=match_counts.__getitem__) if any(match_counts.values()) else None
