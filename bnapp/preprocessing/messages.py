"""The notes of column rules, and the sentences of previews."""

from collections.abc import Mapping, Sequence

from bnapp.model.arrays import Floats
from bnapp.model.formatting import format_count, format_list, format_percent
from bnapp.model.recipe import ColumnRule

# The `content` and the `note` of each rule that omits a column.
OMITTED = "", "Left out: as you chose."
EMPTY = "Empty", "Left out: it has no values."
CONSTANT = "Constant", "Left out: it has one value throughout."
CONSTANT_DATE = "Constant", "Left out: it has one date throughout."
IDENTIFIER = "Identifier", "Left out: its values seldom repeat, so they only tell rows apart."
FREE_TEXT = "Free text", "Left out: its sentences seldom repeat."
MIXED_UNITS = "Numbers (unclear)", "Left out: its units or decimal marks are not all alike."

TOO_MANY_LABELS = "Left out: {count:,} different labels are too many to learn from."
NOT_IN_MODEL = "Left out: the model has no such variable."
UNRESOLVED = "Left out for now. {problem}"
AMBIGUOUS_DECIMAL = "In {cell!r}, the mark could be for decimals or for thousands."
AMBIGUOUS_DATE = "In {cell!r}, either the day or the month could come first."
RESOLUTION_HINTS = {"Numbers": "Choose the decimal mark.", "Dates": "Choose which does."}
MODEL_STATES = "The states of the model."
WEIGHT = "Each row stands for this many cases."


def describe_bins(
    method: str, sizes: Floats, bin_count: int, has_zero_bin: bool, as_labels: bool
) -> str:
    """Describe the bins, which have the case counts `sizes`, and how a model uses the column."""
    if method == "auto":
        return f"Kept as numbers, and summarised in {format_count(bin_count, 'range')}."
    text = _describe_fixed_bins(method, sizes, bin_count, has_zero_bin)
    return f"{text} Used as labels." if as_labels else text


def _describe_fixed_bins(method: str, sizes: Floats, bin_count: int, has_zero_bin: bool) -> str:
    bins = format_count(bin_count, "bin")
    if method != "quantile":
        return f"{bins} {'of equal width' if method == 'width' else 'at set points'}."
    if has_zero_bin:
        bins, sizes = f"Zero, and {format_count(bin_count - 1, 'bin')}", sizes[1:]
    if len(sizes) < 2:
        return f"{bins}."
    is_even = sizes.max() <= 1.5 * sizes.min()
    return f"{bins} of about equal size." if is_even else f"{bins}, as even as tied values allow."


def describe_notation(unit: str, aliases: Mapping[str, str]) -> str:
    """Describe the unit, and the bin of each censored value, with a space before each sentence."""
    items = [f"“{text}” in “{state}”" for text, state in aliases.items()]
    return (unit and f" In {unit}.") + (f" Put {format_list(items, max_items=3)}." if items else "")


def describe_period(period: str, day_first: bool | None) -> str:
    order = "" if day_first is None else f" The {'day' if day_first else 'month'} comes first."
    return f"By {period}.{order}"


def describe_codes(state_count: int, markers: Sequence[str]) -> str:
    return f"{state_count} categories, one for each value.{describe_text(markers)}"


def describe_labels(
    state_count: int, merges: Sequence[list[str]] = (), is_declared: bool = False
) -> str:
    groups = [" = ".join(f"“{label}”" for label in group[:4]) for group in sorted(merges)]
    note = f"{format_count(state_count, 'category', 'categories')}{', as declared' * is_declared}."
    return f"{note} Merged {format_list(groups, max_items=3)}." if groups else note


def describe_text(
    markers: Sequence[str],
    states: Sequence[str] = (),
    typos: Sequence[str] = (),
    typo_count: int = 0,
) -> str:
    """Describe how non-numeric text was read, with a space before each sentence."""
    typo_heading = f"{format_count(typo_count, 'unreadable cell')} taken as missing"
    groups = {"Kept as states": states, "Read as missing": markers, typo_heading: typos}
    quotes = {heading: [f"“{text[:30]}”" for text in group] for heading, group in groups.items()}
    return "".join(f" {k}: {format_list(v, max_items=4)}." for k, v in quotes.items() if v)


def summarise_column(rule: ColumnRule, counts: Floats) -> str:
    if not rule.is_variable:
        return f"{rule.column}. {rule.note}"
    if not (total := counts.sum()):
        return f"{rule.column} has no values."
    items = [f"{s} ({format_percent(n / total)})" for s, n in zip(rule.states, counts, strict=True)]
    if len(items) > 5:
        mode = items[counts.argmax()]
        return f"{rule.column} has {len(items):,} states. The commonest is {mode}."
    return f"{rule.column} is {format_list(items, 'or')}."


def summarise_table(
    rules: list[ColumnRule], row_count: int, case_count: float, incomplete_count: int
) -> str:
    variables = format_count(sum(rule.is_variable for rule in rules), "variable")
    case_text = "" if case_count == row_count else f" ({case_count:,.0f} cases)"
    text = f"{format_count(row_count, 'row')}{case_text} and {variables} are ready."
    if names := [rule.column for rule in rules if rule.kind == "numbers" and not rule.as_labels]:
        subject = names[0] if len(names) == 1 else format_count(len(names), "column")
        text += f" {subject} {'is' if len(names) == 1 else 'are'} kept as numbers."
    if omitted_names := [rule.column for rule in rules if rule.kind == "omit"]:
        verb = "is" if len(omitted_names) == 1 else "are"
        text += f" {format_list(omitted_names, max_items=3)} {verb} left out."
    if incomplete_count:
        predicate = "has blanks, and is" if incomplete_count == 1 else "have blanks, and are"
        text += f" {format_count(incomplete_count, 'row')} {predicate} kept."
    return text
