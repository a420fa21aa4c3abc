"""The rules that encode raw columns as states. A data set and a learned network keep them."""

import math
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

from bnapp.model.errors import InputError, build_name_error
from bnapp.model.json_values import build_field_error, get_field, parse_value
from bnapp.model.variable import check_distinct

KINDS = ("categories", "numbers", "dates", "weight", "omit")
METHODS = ("auto", "quantile", "width", "cuts")
_CALENDAR_PERIODS = ("day", "week", "month", "quarter", "year", "decade")
PERIODS = (*_CALENDAR_PERIODS, "time of day", "weekday", "month of year")
_JSON_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(["column", "kind", "method", "period", "decimal", "content", "note"], str),
    **{"states": [str], "missing": [str], "aliases": [[str]], "cuts": [float]},
    **{"lowest": float, "blank": float, "day_first": bool, "as_labels": bool, "missing_state": str},
}


@dataclass(frozen=True)
class ColumnRule:
    """The encoding of one column. A cell that equals one of `states` has that state.

    The field names are keys in the project file.
    """

    column: str
    kind: str = "categories"
    states: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    """State i holds cuts[i - 1] <= x < cuts[i]. Any states after the last bin are text values."""
    method: str = "cuts"
    lowest: float | None = None
    """The only value of the first bin, if it has just one. A lower value is rejected."""
    period: str = ""
    day_first: bool | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    """The values that mean missing, besides an empty cell."""
    aliases: tuple[tuple[str, str], ...] = ()
    """Pairs of a label and the state that it maps to."""
    content: str = ""
    """The inferred type, for display."""
    note: str = ""
    """What was inferred and why, for display."""
    blank: float = 0.0
    """For an omitted column, the proportion of empty cells."""
    as_labels: bool = False
    """Whether models treat the bins as categories, and ignore the numbers within them."""
    missing_state: str = ""
    """The state that `align_to` gives to a missing value, if its absence is informative."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            vars(self)[name] = _convert_sequences(value, tuple)
        check_distinct(f"state of {self.column!r}", self.states)
        if requirement := self._find_unmet_requirement():
            raise InputError(f"The rule for column {self.column!r} needs {requirement}.")

    @property
    def is_variable(self) -> bool:
        return self.kind not in ("weight", "omit")

    def _find_unmet_requirement(self) -> str:
        if self.kind not in KINDS or self.method not in METHODS:
            return f"a kind in {KINDS} and a method in {METHODS}, not {(self.kind, self.method)}"
        if self.is_variable and not self.states:
            return "at least one state"
        if not all(lower < upper for lower, upper in pairwise((-math.inf, *self.cuts, math.inf))):
            return f"finite cut points in increasing order, not {self.cuts}"
        if self.kind == "numbers" and len(self.states) <= len(self.cuts):
            return f"more states than cut points ({len(self.cuts)}), not {len(self.states)}"
        if self.kind == "dates" and self.period not in PERIODS:
            return f"a period in {PERIODS}, not {self.period!r}"
        if self.decimal not in (None, ".", ","):
            return f"'.' or ',' as its decimal mark, not {self.decimal!r}"
        if self.missing_state not in ("", *self.states):
            return f"the state {self.missing_state!r}, which `missing_state` names"
        targets = {state for _, state in self.aliases} - set(self.states)
        return f"the state {min(targets)!r}, which an alias maps to" if targets else ""


@dataclass(frozen=True)
class Recipe:
    """How the columns of a table are encoded. `read_data(source, like=recipe)` reapplies it.

    Parameters
    ----------
    rules
        One rule per column, in file order. Each has the `column`, its `kind`, its `states`, the
        `cuts` between its bins, and a `note` on what was inferred.
    notes
        What the reader skipped or assumed in the file.

    Attributes
    ----------
    columns
        The column names.
    weight
        The column that holds the number of cases in each row, or None.

    Raises
    ------
    InputError
        If two rules have the same column.
    """

    rules: tuple[ColumnRule, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        vars(self).update(rules=tuple(self.rules), notes=tuple(self.notes))
        check_distinct("column", self.columns)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(rule.column for rule in self.rules)

    @property
    def weight(self) -> str | None:
        return next((rule.column for rule in self.rules if rule.kind == "weight"), None)

    def get_rule(self, column: str) -> ColumnRule:
        """Return the rule for one column.

        Parameters
        ----------
        column
            The column name.

        Returns
        -------
        ColumnRule
            The element of `rules` for `column`.

        Raises
        ------
        UnknownNameError
            If there is no such column.
        """
        if column not in (columns := self.columns):
            raise build_name_error("column", column, columns)
        return self.rules[columns.index(column)]

    def to_json(self) -> dict[str, Any]:
        """Convert to JSON-compatible values.

        Returns
        -------
        dict
            `rules` and `notes`. Each rule omits the fields that have their default values.
        """
        defaults = {field.name: field.default for field in fields(ColumnRule)}
        rules = [
            {
                name: _convert_sequences(value, list)
                for name, value in vars(rule).items()
                if value != defaults[name]
            }
            for rule in self.rules
        ]
        return {"rules": rules, "notes": list(self.notes)}

    @staticmethod
    def from_json(value: object) -> Recipe:
        """Validate and convert the output of `to_json`.

        Parameters
        ----------
        value
            The parsed JSON.

        Returns
        -------
        Recipe
            A recipe equal to the one that was saved.

        Raises
        ------
        InputError
            If `value` is malformed.
        """
        record = parse_value("rules", value, dict)
        rules = tuple(map(_parse_rule, get_field(record, "rules", [dict])))
        return Recipe(rules, parse_value("notes", record.get("notes", []), [str]))


def _parse_rule(record: dict[str, Any]) -> ColumnRule:
    if "column" not in record or not record.keys() <= _JSON_SCHEMA.keys():
        raise build_field_error("rules")
    values = {name: parse_value(name, value, _JSON_SCHEMA[name]) for name, value in record.items()}
    if any(len(alias) != 2 for alias in values.get("aliases", ())):
        raise build_field_error("aliases")
    return ColumnRule(**values)


def _convert_sequences(value: object, container: type) -> object:
    """Convert nested lists and tuples to `container`."""
    if not isinstance(value, list | tuple):
        return value
    return container(_convert_sequences(item, container) for item in value)


def get_rules(recipe: Recipe | None) -> dict[str, ColumnRule]:
    """Return a new dictionary of the rules by column, which is empty for no recipe."""
    return {rule.column: rule for rule in recipe.rules} if recipe else {}
