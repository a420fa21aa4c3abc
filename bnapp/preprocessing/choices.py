"""The user's overrides of the rule that is inferred for a column."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from bnapp.formats.tables.arrays import strings_to_arrow
from bnapp.model.arguments import check_type
from bnapp.model.checks import check_integer, check_number
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.immutable import FrozenDict
from bnapp.model.recipe import KINDS, METHODS, PERIODS
from bnapp.preprocessing.numbers import parse_numbers

type ChoiceLike = Choice | Mapping[str, Any] | str

MAX_BINS, MAX_STATES = 100, 10_000
_OPTIONS = {"kind": KINDS, "method": METHODS, "period": PERIODS, "decimal": (".", ",")}


@dataclass(frozen=True)
class Choice:
    """Overrides for one column of `read_data`. A field that is None is inferred from the data.

    Parameters
    ----------
    kind
        "categories", "numbers", "dates", "weight" or "omit".
    bins
        The number of bins, from 2 to 100.
    method
        "quantile" for bins of equal size, "width" for bins of equal width, or "auto" for ranges
        of equal size that `fit` and `learn` divide into finer bins.
    cuts
        The lower bound of each bin after the first.
    period
        The period that dates are grouped by: "day", "week", "month", "quarter", "year", "decade",
        "time of day", "weekday" or "month of year".
    day_first
        Whether 01/02/2024 is the first of February.
    decimal
        The decimal mark: "." or ",".
    missing
        All the values that mean missing, besides an empty cell.
    states
        The labels of the bins, or all the categories in order, including unobserved ones.
    order
        The categories to put first, in this order.
    rename
        A mapping from labels to new names. Labels with the same new name are merged.
    merge
        Whether labels that differ only by case are one state.
    most
        The number of most frequent labels to keep. The others become "Other".
    as_labels
        Whether the bins of a numeric column are plain categories, so that no model uses numbers.

    Attributes
    ----------
    implied_kind
        `kind`, or else the kind that the other fields imply, or None.

    Raises
    ------
    InputError
        If a field has the wrong type or is out of range.
    """

    kind: str | None = None
    bins: int | None = None
    method: str | None = None
    cuts: Sequence[float] | None = None
    period: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    missing: Sequence[str] | None = None
    states: Sequence[str] | None = None
    order: Sequence[str] | None = None
    rename: Mapping[str, str] | None = None
    merge: bool = True
    most: int | None = None
    as_labels: bool = False

    def __post_init__(self) -> None:
        for name, options in _OPTIONS.items():
            if getattr(self, name) not in (None, *options):
                raise build_name_error(name, getattr(self, name), options)
        for name in ("cuts", "missing", "states", "order"):
            if (value := getattr(self, name)) is not None:
                if isinstance(value, str) or not isinstance(value, Iterable):
                    raise InputError(f"`{name}` must be a list, not {value!r}.")
                vars(self)[name] = tuple(value if name == "cuts" else map(str, value))
        if isinstance(self.rename, Mapping):
            vars(self)["rename"] = FrozenDict(self.rename)
        elif self.rename is not None:
            raise InputError(f"`rename` must map labels to their new names, not {self.rename!r}.")
        check_type(self.as_labels, "as_labels", bool)
        if self.bins is not None:
            check_integer(self.bins, "The number of bins (`bins`)", 2, MAX_BINS)
        if self.most is not None:
            check_integer(self.most, "The number of labels to keep (`most`)", 1, MAX_STATES)
        if self.cuts is not None or self.method == "cuts":
            check_integer(len(self.cuts or ()), "The cut point count (`cuts`)", 1, MAX_BINS - 1)
        for cut in self.cuts or ():
            check_number(cut, "A cut point (in `cuts`)", -1e300, 1e300)

    @property
    def implied_kind(self) -> str | None:
        if self.kind or self.cuts or self.bins or self.method or self.as_labels:
            return self.kind or "numbers"
        if self.period or self.day_first is not None:
            return "dates"
        return "categories" if self.states or self.order or self.rename or self.most else None


def to_choice(column: str, value: ChoiceLike) -> Choice:
    """Convert a mapping of fields, or a kind, to the `Choice` for `column`."""
    if isinstance(value, Choice):
        return value
    settings = value if isinstance(value, Mapping) else {"kind": value}
    field_names = [field.name for field in fields(Choice)]
    try:
        if unknown_names := [name for name in settings if name not in field_names]:
            raise build_name_error("setting", unknown_names[0], field_names)
        return Choice(**settings)
    except InputError as error:
        raise type(error)(f"Column {column!r}: {error}") from None


def parse_cuts(text: str) -> list[float]:
    """Parse "18; 40" or "18, 40". With semicolons or spaces, a comma is part of a number."""
    tokens = re.split(r"\s*;\s*|,?\s+", text.strip(" ;,"))
    if len(tokens) == 1 and tokens[0].count(",") == 1 and "." not in tokens[0]:
        advice = "Put a semicolon between cut points, and write decimals with a point."
        raise InputError(f"{text!r} could be one number or two. {advice}")
    tokens = tokens if len(tokens) > 1 else tokens[0].split(",")
    cuts = parse_numbers(strings_to_arrow(tokens)).values
    if bad_tokens := [token for token, cut in zip(tokens, cuts, strict=True) if math.isnan(cut)]:
        raise InputError(f"{bad_tokens[0]!r} is not a number. Type cut points as in 18; 40; 65.")
    return cuts.tolist()
