"""A named variable and its ordered states."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bnapp.model.errors import InputError, build_name_error


@dataclass(frozen=True, init=False)
class Variable:
    name: str
    states: tuple[str, ...]

    def __init__(self, name: str, states: Iterable[str]) -> None:
        try:
            # `str.__str__` converts numpy strings like `str`, but rejects other types.
            labels = None if isinstance(states, str) else tuple(map(str.__str__, states))
        except TypeError:
            labels = None
        if labels is None:
            raise InputError(f"`states` of {name!r} must be a list of text labels, not {states!r}.")
        if not labels:
            raise InputError(f"{name!r} has no states. Give it at least one.")
        if len(set(labels)) < len(labels):
            check_distinct(f"state of {name!r}", labels)
        vars(self).update(name=name, states=labels)

    def __len__(self) -> int:
        return len(self.states)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {state: index for index, state in enumerate(self.states)}

    def index(self, state: str) -> int:
        """Return the index of `state`, or raise `UnknownNameError`."""
        try:
            return self._indices[state]
        except KeyError, TypeError:
            raise build_name_error(f"state of {self.name!r}", state, self.states) from None


def check_distinct(label: str, names: Iterable[str]) -> None:
    names = list(names)
    if len(set(names)) < len(names):
        duplicate = Counter(names).most_common(1)[0][0]
        raise InputError(f"More than one {label} is called {duplicate!r}. Name each one once.")
