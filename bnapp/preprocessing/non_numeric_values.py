"""Text in a column of numbers or dates: missing markers, censored values, states and typos."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from bnapp.formats.tables.arrays import normalise_label, strings_to_arrow
from bnapp.formats.tables.notation import NUMBER_MARKERS
from bnapp.model.arrays import Bools, Floats
from bnapp.preprocessing import messages
from bnapp.preprocessing.choices import Choice
from bnapp.preprocessing.labels import fold_label, group_spellings
from bnapp.preprocessing.numbers import parse_numbers
from bnapp.preprocessing.raw_column import RawColumn

_CENSORED = re.compile(r"([<>]=?|[≤≥]|) ?([\d.,]+)(\+?)")


def count_text(column: RawColumn, mask: Bools) -> dict[str, float]:
    """Return the row count of each normalized string in `column.values[mask]`, in sorted order."""
    strings, indices = column.factorize_text(mask)
    counts: dict[str, float] = {}
    for text, count in zip(strings, np.bincount(indices, column.row_counts[mask]), strict=True):
        if label := normalise_label(text):
            counts[label] = counts.get(label, 0) + count
    return dict(sorted(counts.items()))


def find_markers(labels: Iterable[str], choice: Choice) -> list[str]:
    detected_markers = (label for label in labels if fold_label(label) in NUMBER_MARKERS)
    return list(detected_markers if choice.missing is None else choice.missing)


def find_sentinels(values: Floats) -> Floats:
    """Return missing-value codes such as -99 and 999 that are outliers of the sorted `values`."""
    has_low = len(values) > 1 and values[0] in (-99, -999, -9999) and values[1] >= 0
    has_low = has_low or (len(values) > 10 and values[0] in (-1, -9) and values[1] >= 10)
    has_high = len(values) > 10 and values[-1] in (999, 9999, 99999) and values[-2] < values[-1] / 4
    return values[[0] * bool(has_low) + [-1] * bool(has_high)]


def bin_censored_values(
    labels: Iterable[str], cuts: Sequence[float], states: Sequence[str], decimal: str
) -> dict[str, str]:
    """Map each label such as <0.5 or 90+ to an end bin, if that bin contains its entire range."""
    matches = [match for label in sorted(labels) if cuts and (match := _CENSORED.fullmatch(label))]
    bounds = parse_numbers(strings_to_arrow(match[2] for match in matches), decimal).values
    aliases = {}
    for match, bound in zip(matches, bounds, strict=True):
        operator = match[1] or match[3]
        if operator in (">", ">=", "≥", "+") and bound >= cuts[-1]:
            aliases[match[0]] = states[-1]
        elif (operator == "<" and bound <= cuts[0]) or (
            operator in ("<=", "≤") and bound < cuts[0]
        ):
            aliases[match[0]] = states[0]
    return aliases


def classify_text(
    text_counts: dict[str, float],
    markers: list[str],
    states: Sequence[str],
    row_count: float,
    choice: Choice,
) -> tuple[tuple[str, ...], tuple[str, ...], str]:
    """Append frequent text, such as "refused", to `states`, and rare text to `markers`.

    `row_count` is the number of rows that have a number or a date. Return both tuples and a note.
    """
    known_keys = set(map(fold_label, [*markers, *states]))
    label_counts = (item for item in text_counts.items() if fold_label(item[0]) not in known_keys)
    extra_states, typos = [], []
    for state, spellings in group_spellings(label_counts, choice.merge).items():
        is_frequent = sum(text_counts[label] for label in spellings) >= max(5, 0.02 * row_count)
        if is_frequent or (choice.missing is not None and fold_label(state) in NUMBER_MARKERS):
            extra_states.append(state)
        else:
            typos += spellings
    typo_count = int(sum(text_counts[typo] for typo in typos))
    note = messages.describe_text(markers, extra_states, typos, typo_count)
    return (*states, *extra_states), (*markers, *typos), note
