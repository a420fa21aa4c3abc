"""Apply a rule to a column, giving each row's state code and its value before binning."""

from collections.abc import Sequence

import numpy as np

from bnapp.formats.tables.arrays import cast_to_text, normalise_label, strings_to_arrow
from bnapp.formats.tables.notation import MISSING_MARKERS, NUMBER_MARKERS
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import MISSING, get_code_dtype
from bnapp.model.errors import InputError, UnknownNameError, build_name_error
from bnapp.model.recipe import ColumnRule
from bnapp.preprocessing import dates
from bnapp.preprocessing.labels import fold_label
from bnapp.preprocessing.numbers import parse_numbers
from bnapp.preprocessing.raw_column import RawColumn

_UNMATCHED = -2
_BOOLEAN_SYNONYMS = {"true": "yes", "false": "no", "yes": "true", "no": "false"}


def encode_column(
    column: RawColumn, rule: ColumnRule, row_offset: int | None = 0
) -> tuple[Ints, np.ndarray | None]:
    """Return the code of each row, and its number or date if the column has any.

    A cell that matches no state raises `UnknownNameError`, which names the row unless `row_offset`,
    the number of preceding rows, is None.
    """
    column, value_codes, values = _encode_values(column, rule)
    codes = column.expand_to_rows(value_codes)
    if codes.min(initial=0) != _UNMATCHED:
        return codes, None if values is None else column.expand_to_rows(values)
    rows = np.flatnonzero(codes == _UNMATCHED)
    [cell] = format_cells(column, rows[:1])
    reason = str(build_name_error(f"state of {rule.column!r}", cell, rule.states))
    if rule.kind != "categories":
        span = f"from {rule.states[0]!r} to {rule.states[-1]!r}"
        reason = f"{cell!r} is not among the {rule.kind} that the model knows, {span}."
    reason += f" {len(rows):,} cells of this column fit no state." if len(rows) > 1 else ""
    location = "In" if row_offset is None else f"Row {row_offset + rows[0] + 1:,},"
    advice = "Correct the cell, or empty it to count it as missing."
    raise UnknownNameError(f"{location} column {column.name!r}: {reason} {advice}")


def encode_with_fallback(
    column: RawColumn, rule: ColumnRule
) -> tuple[Ints, np.ndarray | None, Bools]:
    """Run `encode_column` without its error, and also return the mask of the unmatched rows.

    An unmatched number or date gets the nearest state, and any other unmatched cell is missing.
    """
    column, codes, values = _encode_values(column, rule)
    if (is_unmatched := codes == _UNMATCHED).any():
        codes[is_unmatched] = MISSING
        cell_values, state_values = _get_ordered_values(column, rule)
        has_value = is_unmatched & ~np.isnan(cell_values)
        if has_value.any() and not np.isnan(state_values).all():
            new_values, indices = np.unique_inverse(cell_values[has_value])
            clipped = new_values.clip(np.nanmin(state_values), np.nanmax(state_values))
            codes[has_value] = np.nanargmin(abs(clipped[:, None] - state_values), axis=1)[indices]
            if values is not None and rule.kind == "categories":
                values = np.where(has_value, cell_values, values)
    row_values = None if values is None else column.expand_to_rows(values)
    return column.expand_to_rows(codes), row_values, column.expand_to_rows(is_unmatched)


def parse_weights(column: RawColumn) -> Floats:
    weights = column.expand_to_rows(column.parse_numbers().require_values(column.name))
    if (rows := np.flatnonzero(~((weights >= 0) & (weights < 1e15)))).size:
        raise InputError(
            f"Row {rows[0] + 1:,}, column {column.name!r}: a count of cases must be a number of at "
            f"least zero, and this is {format_cells(column, rows[:1])[0] or 'empty'}. Correct it."
        )
    return weights


def format_cells(column: RawColumn, rows: Ints) -> list[str]:
    cells = column.values.take(rows if column.indices is None else column.indices[rows])
    return [(text or "")[:80] for text in cast_to_text(cells).to_pylist()]


def parse_missing_codes(rule: ColumnRule) -> Floats:
    """Return the numeric sentinels in `rule.missing`, such as -999."""
    markers = [text for text in rule.missing if text[-1:].isdigit()]
    values = parse_numbers(strings_to_arrow(markers)).values if markers else np.zeros(0)
    return values[~np.isnan(values)]


def _encode_values(
    column: RawColumn, rule: ColumnRule
) -> tuple[RawColumn, Ints, np.ndarray | None]:
    """Return `column`, possibly deduplicated, and the code and measurement of each value."""
    column = column.distinct if rule.kind == "categories" else column
    encoders = {"categories": _encode_labels, "numbers": _encode_numbers, "dates": _encode_dates}
    return column, *encoders[rule.kind](column, rule)


def _get_ordered_values(column: RawColumn, rule: ColumnRule) -> tuple[Floats, Floats]:
    """Return the values of `column` and the leading states on one numeric axis, or else NaN."""
    if rule.kind == "numbers":  # Only a number below the first bin is unmatched.
        return column.parse_numbers(rule.decimal).values, np.zeros(1)
    if rule.content == "Number codes":
        state_values = parse_numbers(strings_to_arrow(rule.states), ".").values
        return column.parse_numbers(rule.decimal).values, state_values
    ordinals = np.full(len(column.values), np.nan)
    if rule.kind == "dates":
        is_date = ~np.isnat(timestamps := column.parse_dates(rule.day_first).values)
        ordinals[is_date] = dates.compute_ordinals(timestamps[is_date], rule.period)
    return ordinals, np.array([dates.parse_period(state, rule.period) for state in rule.states])


def _match_states(texts: Sequence[str], rule: ColumnRule) -> Ints:
    """Return the code of each string, matched exactly, then normalized, then case-folded."""
    state_codes = {state: code for code, state in enumerate(rule.states)}
    label_codes = dict.fromkeys(rule.missing, MISSING) | state_codes
    label_codes |= {label: state_codes[state] for label, state in rule.aliases}
    markers = MISSING_MARKERS if rule.kind == "categories" else NUMBER_MARKERS
    codes = np.full(len(texts), _UNMATCHED, get_code_dtype(len(rule.states)))
    for get_key in (str, normalise_label, fold_label):
        if not (indices := np.flatnonzero(codes == _UNMATCHED)).size:
            break
        code_map = {get_key(label): code for label, code in label_codes.items()}
        if get_key is fold_label:
            synonyms = {v: code_map[k] for k, v in _BOOLEAN_SYNONYMS.items() if k in code_map}
            code_map = dict.fromkeys(markers, MISSING) | synonyms | code_map
        codes[indices] = [code_map.get(get_key(texts[i]), _UNMATCHED) for i in indices.tolist()]
    return codes


def _encode_text(column: RawColumn, rule: ColumnRule, mask: Bools) -> Ints:
    texts, indices = column.factorize_text(mask)
    return _match_states(texts, rule)[indices]


def _encode_labels(column: RawColumn, rule: ColumnRule) -> tuple[Ints, Floats | None]:
    codes = np.full(len(column.values), MISSING, get_code_dtype(len(rule.states)))
    codes[column.is_valid] = _encode_text(column, rule, column.is_valid)
    is_numeric, is_unmatched = rule.content == "Number codes", codes == _UNMATCHED
    if not (is_numeric or is_unmatched.any()):
        return codes, None
    # Match by numeric value, so that 1.0, 01 and 1 are one state.
    values, _, _, unit, _ = column.parse_numbers(rule.decimal)
    labels = [*rule.states, *(label for label, _ in rule.aliases)]
    numbers = parse_numbers(strings_to_arrow(labels), ".")
    code_map = dict.fromkeys(parse_missing_codes(rule).tolist(), MISSING)
    if unit == numbers.unit:
        code_map |= zip(numbers.values.tolist(), _match_states(labels, rule).tolist(), strict=True)
    codes[is_unmatched] = [code_map.get(x, _UNMATCHED) for x in values[is_unmatched].tolist()]
    return codes, np.where(codes < 0, np.nan, values) if is_numeric else None


def _encode_numbers(column: RawColumn, rule: ColumnRule) -> tuple[Ints, Floats]:
    values, is_text, *_ = column.parse_numbers(rule.decimal)
    if (sentinels := parse_missing_codes(rule)).size:
        values = np.where(np.isin(values, sentinels), np.nan, values)
    codes = np.zeros(len(values), get_code_dtype(len(rule.states)))
    for cut in rule.cuts:
        codes += values >= cut
    codes[np.isnan(values)] = MISSING
    if rule.lowest is not None:
        codes[values < rule.lowest] = _UNMATCHED
    codes[is_text] = _encode_text(column, rule, is_text)
    return codes, values


def _encode_dates(column: RawColumn, rule: ColumnRule) -> tuple[Ints, np.ndarray]:
    values, _, ambiguity = column.parse_dates(rule.day_first)
    if ambiguity:
        raise InputError(f"Column {column.name!r}: {ambiguity} Write dates as in 2024-01-31.")
    is_text = column.is_valid & np.isnat(values)
    if rule.missing:
        sentinels = dates.parse_dates(strings_to_arrow(rule.missing)).values
        values = np.where(np.isin(values, sentinels), np.datetime64("NaT", "s"), values)
    is_date = ~np.isnat(values)
    ordinals, indices = np.unique_inverse(dates.compute_ordinals(values[is_date], rule.period))
    periods = [dates.format_period(ordinal, rule.period) for ordinal in ordinals.tolist()]
    codes = np.full(len(values), MISSING, get_code_dtype(len(rule.states)))
    codes[is_date] = _match_states(periods, rule)[indices]
    # A state's label, such as "2024", may parse as no date or as a date in another period.
    is_text |= codes == _UNMATCHED
    codes[is_text] = _encode_text(column, rule, is_text)
    return codes, values
