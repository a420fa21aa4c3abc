"""The variable that a page asks about until the visitor chooses one."""

import re
from collections.abc import Iterable

from bnapp.model.dataset import Dataset

_TARGET_WORDS = frozenset({"target", "label", "outcome", "y", "response", "result"})
_EVENT_WORDS = frozenset(
    {"churn", "churned", "attrition", "default", "defaulted", "fraud", "survived", "died"}
    | {"death", "diagnosis", "converted", "cancelled", "canceled", "status", "price"}
)
_MAX_CLASSES = 10


def find_conventional_target(names: Iterable[str]) -> str | None:
    """Return the name that is most conventional for a target, or None if none is."""
    return max((name for name in names if any(_rank_name(name))), key=_rank_name, default=None)


def _rank_name(name: str) -> tuple[bool, bool]:
    name = name.casefold()
    return name in _TARGET_WORDS, re.sub(r"^(is|has)[ _]", "", name) in _EVENT_WORDS


def select_default_target(data: Dataset) -> str:
    """Prefer a conventional name, then a last or first column of classes, then a binary one."""

    def rank_column(name: str) -> tuple[bool, ...]:
        values, state_count = data.measurements.get(name), len(data.states(name))
        is_date = values is not None and values.dtype.kind == "M"
        has_classes = name not in data.numeric_variables and state_count <= _MAX_CLASSES
        is_binary = has_classes and state_count == 2
        return (
            state_count > 1 and not is_date,
            *_rank_name(name),
            has_classes and name == data.variables[-1],
            is_binary and name == data.variables[0],
            is_binary,
            has_classes or name in data.numeric_variables,
        )

    return max(reversed(data.variables), key=rank_column)
