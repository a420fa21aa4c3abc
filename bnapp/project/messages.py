"""The notes that describe an edit to a project."""

from collections.abc import Sequence

from bnapp.model.formatting import format_list

type _Names = Sequence[str]

NO_REFIT_NOTE = "The data covers no table."


def describe_tables(
    fitted_names: _Names, caveat: str, uniform_names: _Names = (), projected_names: _Names = ()
) -> str:
    """Return a note on the source of the new tables of each group of variables."""
    groups = {"Estimated from the data": fitted_names, "Even chances to start with": uniform_names}
    groups["Carried over from the old numbers"] = projected_names
    notes = [
        f"{origin}: the table{'s' * (len(names) > 1)} of {format_list(names, max_items=6)}."
        for origin, names in groups.items()
        if names
    ]
    return " ".join([*notes, caveat]).strip()


def describe_simulation(names: _Names, row_count: int) -> str:
    if not names:
        return ""
    subject = f"the regression{'s' * (len(names) > 1)} of {format_list(names, max_items=6)}"
    return f"Approximated from {row_count:,} rows simulated by the old network: {subject}."


def describe_new_variable(name: str, is_fitted: bool) -> str:
    origin = "the states and frequencies in the data" if is_fitted else "even chances"
    return f"Added {name}, with {origin}."


def describe_states(name: str, states: Sequence[str], has_new_state: bool) -> str:
    note = " A new state starts with an even share of each row." if has_new_state else ""
    return f"{name} has the states {format_list(states)}.{note}"
