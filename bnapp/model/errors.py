"""Exceptions for invalid input. Each message names the cause and how to correct it."""

from collections.abc import Iterable, Mapping, Sequence

from bnapp.model.formatting import format_list


class InputError(ValueError):
    """An argument, file or table is invalid. The base class of every bnapp exception.

    Parameters
    ----------
    *args
        The message, as for `ValueError`.
    """


class UnknownNameError(InputError):
    """A variable, state or other name does not exist. The message suggests the closest names.

    Parameters
    ----------
    *args
        The message, as for `ValueError`.
    """


class TooLargeError(InputError):
    """A computation or file exceeds a documented size limit. The message states the limit.

    Parameters
    ----------
    *args
        The message, as for `ValueError`.
    """


class CycleError(InputError):
    """The arcs form a directed cycle.

    Parameters
    ----------
    message
        The error message.
    cycle
        The variables along the cycle.

    Attributes
    ----------
    cycle
        The variables along the cycle, with the first repeated at the end.
    """

    def __init__(self, message: str, cycle: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.cycle = tuple(cycle)


class RowError(InputError):
    """Row `row` of the table of `variable` is not a probability distribution."""

    def __init__(self, message: str, variable: str = "", row: int = 0) -> None:
        super().__init__(message)
        self.variable, self.row = variable, row


class ImpossibleEvidenceError(InputError):
    """The evidence has probability zero.

    Parameters
    ----------
    message
        The error message.
    findings
        The conflicting findings.

    Attributes
    ----------
    findings
        A smallest subset of the findings that has probability zero, by variable. If the search
        for it reaches its limit, the subset is only minimal, and the message says so.
    """

    def __init__(self, message: str, findings: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.findings = dict(findings or {})


def build_name_error(label: str, name: object, valid_names: Iterable[str]) -> UnknownNameError:
    """Return the error for an unknown `name`, with the closest of `valid_names` as suggestions."""
    from difflib import get_close_matches

    names = list(valid_names)
    name_lookup = {candidate.casefold(): candidate for candidate in names}
    if matches := get_close_matches(str(name)[:200].casefold(), name_lookup, n=3, cutoff=0.5):
        hint = f"Did you mean {format_list([repr(name_lookup[match]) for match in matches], 'or')}?"
    elif names:
        hint = f"Choose from {format_list([*map(repr, names)], 'or')}."
    else:
        hint = "There are none."
    return UnknownNameError(f"There is no {label} called {name!r}. {hint}")
