"""Infer the type of a column, and build the rule that encodes it."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.formats.tables import arrays
from bnapp.formats.tables.arrays import cast_to_text, match_regex, normalise_label
from bnapp.formats.tables.notation import NUMBER_MARKERS
from bnapp.model.arrays import Bools, Floats
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_count
from bnapp.model.recipe import ColumnRule
from bnapp.preprocessing import dates, discretization, labels, messages, non_numeric_values
from bnapp.preprocessing.choices import MAX_STATES, Choice
from bnapp.preprocessing.labels import fold_label
from bnapp.preprocessing.numbers import parse_numbers
from bnapp.preprocessing.raw_column import RawColumn

MAX_CODE_COUNT = 10
"""An integer column with at most this many distinct values is categorical."""
MAX_LABEL_COUNT = 1000
_HIGH_CARDINALITY, _MIN_ROWS_PER_LABEL = 50, 10
"""A column with more labels than the first is omitted unless it has this many rows per label."""

CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(id|zip|(zip|post|postal)[\W_]?code|plz|fips))$|[a-z](Id|ID)$|(?i:^id[\W_])"
)
_IDENTIFIER_NAME = re.compile(
    rf"{CODE_NAME.pattern}|(?i:(^|[\W_])(uuid|guid|key|seqn|mrn|no|nr)\.?$)"
    r"|(?i:^((home |work |mobile |tele)?phone|index|row|#|unnamed: 0|unitid)$)"
)
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(date|datum|fecha|dob|born|joined|created|updated)($|[\W_])|_(at|on)$|^day$)"
    r"|[a-z]Date$"
)


def infer_rule(column: RawColumn, choice: Choice, defaults: Choice) -> ColumnRule:
    """Return the rule for `column`. `defaults` supplies `bins`, `method` and `as_labels`."""
    kind = choice.implied_kind
    if kind == "omit":
        return _omit_column(column, *messages.OMITTED)
    if is_inferred := kind is None and not column.is_categorical:
        if not column.row_counts[column.is_valid].any():
            return _omit_column(column, *messages.EMPTY)
        kind = infer_kind(column, choice)
    if kind == "dates":
        rule = _build_date_rule(column, choice)
    elif kind == "numbers":
        rule = _build_number_rule(column, choice, defaults)
    else:
        rule = _build_label_rule(column.distinct, choice)
    is_constant = is_inferred and len(rule.states) == 1
    return _omit_column(column, *messages.CONSTANT) if is_constant else rule


def infer_kind(column: RawColumn, choice: Choice) -> str:
    """Classify `column` from its sample as "dates", "numbers" or "categories"."""
    sample = column.sample
    if pa.types.is_timestamp(sample.type):
        return "dates"
    if not arrays.is_numeric_type(sample.type):
        if not match_regex(sample, r"\p{Nd}").any():
            return "categories"
        is_date = dates.match_dates(pc.utf8_trim_whitespace(sample))
        if is_date.any() and _is_mostly_parsed(sample, is_date, choice):
            return "dates"
        is_number = ~parse_numbers(sample, choice.decimal, column.decimal).is_text
        # Leading zeros, as in postcodes, indicate codes. So do more digits than a float holds.
        has_codes = match_regex(sample, r"^(0\d+|\d{16,})$").any()
        if has_codes or not _is_mostly_parsed(sample, is_number, choice):
            return "categories"
    if _DATE_NAME.search(column.name):
        values = column.parse_numbers(choice.decimal).values
        minimum, maximum = np.fmin.reduce(values), np.fmax.reduce(values)
        if any(low <= minimum and maximum <= high for low, high in dates.NUMERIC_DATE_RANGES):
            return "dates"
    return "numbers"


def _is_mostly_parsed(sample: arrays.ArrowArray, is_parsed: Bools, choice: Choice) -> bool:
    """Return whether the unparsed cells are only missing markers and a few other strings."""
    markers = NUMBER_MARKERS | set(map(fold_label, choice.missing or ()))
    unparsed_texts = arrays.apply_mask(sample, ~is_parsed).to_pylist()
    other_texts = [text for text in unparsed_texts if fold_label(text) not in markers]
    distinct_count = len(arrays.apply_mask(sample, is_parsed).unique())
    are_rare = len(set(other_texts)) <= 3 or len(other_texts) <= 0.1 * int(is_parsed.sum())
    return are_rare and distinct_count > (MAX_CODE_COUNT if other_texts else 0)


def _build_number_rule(column: RawColumn, choice: Choice, defaults: Choice) -> ColumnRule:
    numbers = column.parse_numbers(choice.decimal)
    if numbers.ambiguity:
        return _reject_ambiguity(column, choice, "Numbers", numbers.ambiguity)
    values, row_counts, weights = _count_values(column, numbers.values)
    text_counts = non_numeric_values.count_text(column, numbers.is_text)
    markers = non_numeric_values.find_markers(text_counts, choice)
    if choice.missing is None:
        sentinels = non_numeric_values.find_sentinels(values)
        markers += [f"{value:.0f}" for value in sentinels]
    else:
        sentinels = parse_numbers(arrays.strings_to_arrow(markers)).values
    if not (mask := ~np.isin(values, sentinels)).all():
        values, row_counts, weights = values[mask], row_counts[mask], weights[mask]
    if not len(values):
        return _reject_empty_column(column, choice, "numbers")
    is_integer, row_count = bool((values == np.floor(values)).all()), row_counts.sum()
    bin_count = choice.bins or defaults.bins or 3
    if choice.implied_kind is None:
        if is_integer and _is_numeric_identifier(column, values, row_count):
            return _omit_column(column, *messages.IDENTIFIER)
        is_code_like = np.abs(values).max() <= 2 * MAX_CODE_COUNT or 3 * len(values) <= row_count
        is_code = (is_code_like and len(values) <= MAX_CODE_COUNT) or CODE_NAME.search(column.name)
        if len(values) <= bin_count or (is_integer and is_code):
            return _build_code_rule(column, choice, values, text_counts, markers)
    method, as_labels = _select_method(choice, defaults), choice.as_labels or defaults.as_labels
    if choice.cuts:
        cuts = list(map(float, choice.cuts))
    elif method == "width":
        cuts = discretization.compute_width_cuts(values[0], values[-1], bin_count)
    else:
        mask = weights > 0
        cuts = discretization.compute_quantile_cuts(values[mask], weights[mask], bin_count)
    cuts = sorted({float(np.ceil(cut)) if is_integer else cut for cut in cuts})
    has_zero_bin = values[0] == 0 and cuts[:1] == [1 if is_integer else discretization.MIN_POSITIVE]
    bin_names = choice.states or discretization.format_bins(cuts, is_integer, has_zero_bin)
    if len(bin_names) != len(cuts) + 1:
        summary = f"{format_count(len(cuts) + 1, 'bin')} and {format_count(len(bin_names), 'name')}"
        raise InputError(f"Column {column.name!r} has {summary}. Give one name for each bin.")
    extra_texts = text_counts.keys() - {*markers, *bin_names}
    aliases = non_numeric_values.bin_censored_values(extra_texts, cuts, bin_names, numbers.decimal)
    text_counts = {text: count for text, count in text_counts.items() if text not in aliases}
    states, all_markers, text_note = non_numeric_values.classify_text(
        text_counts, markers, bin_names, row_count, choice
    )
    bin_sizes = np.bincount(np.searchsorted(cuts, values, "right"), weights)
    note = messages.describe_bins(method, bin_sizes, len(bin_names), has_zero_bin, as_labels)
    return ColumnRule(
        column.name,
        "numbers",
        states,
        tuple(cuts),
        method,
        lowest=0.0 if has_zero_bin and not choice.states else None,
        decimal=numbers.decimal,
        missing=all_markers,
        aliases=tuple(aliases.items()),
        content="Whole numbers" if is_integer else "Numbers",
        note=note + messages.describe_notation(numbers.unit, aliases) + text_note,
        as_labels=as_labels,
    )


def _select_method(choice: Choice, defaults: Choice) -> str:
    """Return the binning method, which is "auto" unless the user has set the bins in any way."""
    if choice.cuts:
        return "cuts"
    method = choice.method or defaults.method or ("quantile" if defaults.bins else "auto")
    has_fixed_bins = choice.states or choice.as_labels or defaults.as_labels
    if method == "auto" and (has_fixed_bins or (choice.bins and not choice.method)):
        return "quantile"
    return method


def _count_values(column: RawColumn, numbers: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the sorted distinct numbers, and the row count and the case count of each."""
    mask = ~np.isnan(numbers)
    if column.indices is None and column.weights is None and column.multiplicities is None:
        values, counts = np.unique(numbers if mask.all() else numbers[mask], return_counts=True)
        return values, counts.astype(float), counts.astype(float)
    values, indices = np.unique(numbers[mask], return_inverse=True)
    row_counts = np.bincount(indices, column.row_counts[mask]).astype(float)
    return values, row_counts, np.bincount(indices, column.case_counts[mask]).astype(float)


def _is_numeric_identifier(column: RawColumn, values: Floats, row_count: float) -> bool:
    if _IDENTIFIER_NAME.search(column.name):
        return len(values) > _HIGH_CARDINALITY or len(values) == row_count > 2
    span = float(values[-1]) - float(values[0]) + 1
    # A summary of a large table does not show whether each value is unique.
    is_summary = column.multiplicities is not None
    is_unique = len(values) == row_count or (is_summary and span == row_count)
    return bool(is_unique and row_count > 2 * MAX_CODE_COUNT and span <= 1.25 * row_count)


def _build_code_rule(
    column: RawColumn, choice: Choice, values: Floats, counts: dict[str, float], markers: list[str]
) -> ColumnRule:
    """Build a rule whose states are `values`, then the text in `counts` that is not missing."""
    numbers = column.parse_numbers(choice.decimal)
    if numbers.unit:
        return _build_label_rule(column.distinct, choice)
    if choice.missing is None and len(values) > 1:
        markers = [text for text in markers if fold_label(text) not in ("none", "unknown")]
    marker_keys = set(map(fold_label, markers))
    spellings = labels.group_spellings(counts.items(), choice.merge)
    extra_states = labels.sort_states([s for s in spellings if fold_label(s) not in marker_keys])
    states = (*(repr(value + 0.0).removesuffix(".0") for value in values.tolist()), *extra_states)
    return ColumnRule(
        column.name,
        states=states,
        decimal=numbers.decimal,
        missing=tuple(markers),
        content="Number codes",
        note=messages.describe_codes(len(states), markers),
    )


def _build_date_rule(column: RawColumn, choice: Choice) -> ColumnRule:
    values, day_first, ambiguity = column.parse_dates(choice.day_first)
    if ambiguity:
        return _reject_ambiguity(column, choice, "Dates", ambiguity)
    is_date = ~np.isnat(values)
    if choice.missing:
        is_date &= ~np.isin(values, dates.parse_dates(pa.array(choice.missing)).values)
    if not is_date.any():
        if choice.implied_kind is None:
            return _build_label_rule(column.distinct, choice)
        return _reject_empty_column(column, choice, "dates")
    period = choice.period or dates.select_period(values[is_date])
    ordinals = np.unique(dates.compute_ordinals(values[is_date], period)).tolist()
    if len(ordinals) == 1 and choice.implied_kind is None:
        return _omit_column(column, *messages.CONSTANT_DATE)
    _check_state_count(column, len(ordinals))
    periods = dates.CYCLIC_PERIODS.get(period) or [dates.format_period(n, period) for n in ordinals]
    text_counts = non_numeric_values.count_text(column, column.is_valid & ~is_date)
    markers = non_numeric_values.find_markers(text_counts, choice)
    states, all_markers, text_note = non_numeric_values.classify_text(
        text_counts, markers, periods, column.row_counts[is_date].sum(), choice
    )
    return ColumnRule(
        column.name,
        "dates",
        states,
        period=period,
        day_first=day_first,
        missing=all_markers,
        content="Dates",
        note=messages.describe_period(period, day_first) + text_note,
    )


def _build_label_rule(column: RawColumn, choice: Choice) -> ColumnRule:
    row_counts = column.row_counts[column.is_valid]
    is_inferred = choice.implied_kind is None and not column.is_categorical
    # Merging spellings cannot bring this many labels under the limit.
    if is_inferred and len(row_counts) > 5 * MAX_LABEL_COUNT:
        return _omit_label_column(column, len(row_counts), row_counts.sum())
    if not choice.most:
        _check_state_count(column, len(row_counts))
    texts = cast_to_text(column.values).drop_null().to_pylist()
    if column.is_categorical and choice == Choice() and texts:
        note = messages.describe_labels(len(texts), is_declared=True)
        return ColumnRule(column.name, states=tuple(texts), content="Labels", note=note)
    if all(re.fullmatch(r"-?\d+(\.0+)?|\D*", text) for text in texts):
        texts = [re.sub(r"(?<=\d)\.0+$", "", text) for text in texts]
    groups = labels.group_spellings(zip(texts, row_counts, strict=True), choice.merge)
    groups.pop("", None)
    if (markers := choice.missing) is None:
        markers = sorted(labels.find_missing_markers(groups) - set(choice.states or ()))
    get_key = fold_label if choice.merge else normalise_label
    marker_keys = set(map(get_key, markers))
    groups = {label: group for label, group in groups.items() if get_key(label) not in marker_keys}
    if not groups and not choice.states:
        return _reject_empty_column(column, choice, "labels")
    if is_inferred and _has_too_many_labels(column, len(groups), row_counts.sum()):
        return _omit_label_column(column, len(groups), row_counts.sum())
    renames = {get_key(str(k)): str(v) for k, v in (choice.rename or {}).items()}
    initials = labels.expand_initials(groups) if choice.merge and not choice.states else {}
    names = {label: initials.get(label, label) for label in groups}
    names = {k: renames.get(get_key(k), renames.get(get_key(v), v)) for k, v in names.items()}
    if choice.most and len(set(names.values())) > choice.most:
        case_counts = zip(texts, column.case_counts[column.is_valid], strict=True)
        names = _collapse_rare_labels(names, groups, case_counts, choice.most)
    first_states = [state for state in choice.order or () if state in names.values()]
    states = choice.states or dict.fromkeys(first_states + labels.sort_states(set(names.values())))
    merged_groups = [group for group in groups.values() if len(group) > 1]
    merged_groups += [[full_label, initial] for initial, full_label in initials.items()]
    return ColumnRule(
        column.name,
        states=tuple(states),
        decimal=choice.decimal,
        missing=tuple(markers),
        aliases=tuple(sorted((label, name) for label, name in names.items() if label != name)),
        content="Labels",
        note=messages.describe_labels(len(states), merged_groups) + messages.describe_text(markers),
    )


def _collapse_rare_labels(
    names: dict[str, str], groups: dict[str, list[str]], counts: Iterable[tuple], max_count: int
) -> dict[str, str]:
    """Replace all but the `max_count` most frequent values of `names` with "Other"."""
    name_by_spelling = {text: names[label] for label, group in groups.items() for text in group}
    totals = dict.fromkeys(names.values(), 0.0)
    for text, count in counts:
        if (spelling := normalise_label(text)) in name_by_spelling:
            totals[name_by_spelling[spelling]] += count
    frequent_names = set(sorted(totals, key=lambda name: (-totals[name], name))[:max_count])
    return {label: name if name in frequent_names else "Other" for label, name in names.items()}


def _has_too_many_labels(column: RawColumn, label_count: int, row_count: float) -> bool:
    max_label_count = 2 if _IDENTIFIER_NAME.search(column.name) else MAX_CODE_COUNT + 2
    is_sparse = label_count > _HIGH_CARDINALITY and row_count < _MIN_ROWS_PER_LABEL * label_count
    if label_count == row_count > max_label_count or label_count > MAX_LABEL_COUNT or is_sparse:
        return True
    return label_count > max(MAX_CODE_COUNT, row_count / 3) and _is_free_text(column)


def _is_free_text(column: RawColumn) -> bool:
    return bool(match_regex(cast_to_text(column.sample), r"(\S+\s+){3}\S").mean() > 0.5)


def _omit_label_column(column: RawColumn, label_count: int, row_count: float) -> ColumnRule:
    if _is_free_text(column):
        return _omit_column(column, *messages.FREE_TEXT)
    if match_regex(cast_to_text(column.sample), r"^\d+(\.\d+|,\d+| ?\pL{1,3})$").mean() > 0.9:
        return _omit_column(column, *messages.MIXED_UNITS)
    if label_count > 0.9 * row_count or _IDENTIFIER_NAME.search(column.name):
        return _omit_column(column, *messages.IDENTIFIER)
    return _omit_column(column, "Labels", messages.TOO_MANY_LABELS.format(count=label_count))


def _check_state_count(column: RawColumn, state_count: int) -> None:
    if state_count > MAX_STATES:
        raise TooLargeError(
            f"Column {column.name!r} would have {state_count:,} states, and the limit is "
            f"{MAX_STATES:,}. Keep only its most frequent labels, or leave it out."
        )


def _reject_ambiguity(column: RawColumn, choice: Choice, content: str, reason: str) -> ColumnRule:
    """Omit `column`, or raise `InputError` if `choice` requested its kind."""
    problem = f"{reason} {messages.RESOLUTION_HINTS[content]}"
    if choice.implied_kind:
        raise InputError(f"Column {column.name!r}: {problem}")
    return _omit_column(column, f"{content} (unclear)", messages.UNRESOLVED.format(problem=problem))


def _reject_empty_column(column: RawColumn, choice: Choice, content: str) -> ColumnRule:
    """Omit `column`, or raise `InputError` if `choice` requested its kind."""
    if choice.implied_kind:
        raise InputError(f"Column {column.name!r} holds no {content}. Read it as another kind.")
    return _omit_column(column, *messages.EMPTY)


def _omit_column(column: RawColumn, content: str, note: str) -> ColumnRule:
    missing_rate = column.row_counts[~column.is_valid].sum() / max(column.row_counts.sum(), 1)
    return ColumnRule(column.name, "omit", content=content, note=note, blank=float(missing_rate))
