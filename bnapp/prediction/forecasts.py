"""The forecast of one target for many rows, and the choice of its state of interest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnapp.inference.numeric_cases import predict_rows
from bnapp.model.arrays import Bools, Floats
from bnapp.model.dataset import Dataset
from bnapp.model.errors import build_name_error
from bnapp.model.evidence import match_label
from bnapp.model.formatting import AFFIRMATIVE_STATES
from bnapp.model.network import Network
from bnapp.model.numeric import Columns, is_number
from bnapp.model.progress import Progress, ignore_progress

SUMMARY_NAMES = ("mean", "low", "high")
"""The rows of a numeric target's forecast: its mean and its 5% and 95% quantiles."""


@dataclass(frozen=True, eq=False)
class Forecast:
    probabilities: Floats
    """States by rows."""
    summaries: Floats | None
    """For a numeric target, `SUMMARY_NAMES` by rows."""
    is_exact: Bools

    @property
    def values(self) -> Floats:
        """`summaries` for a numeric target, and otherwise `probabilities`."""
        return self.probabilities if self.summaries is None else self.summaries


def forecast_rows(
    network: Network, columns: Columns, target: str, progress: Progress = ignore_progress
) -> Forecast:
    """Predict `target` from the other values of each row."""
    result = predict_rows(network, columns, target, progress)
    summaries = result.summary and np.array([getattr(result.summary, n) for n in SUMMARY_NAMES])
    return Forecast(result.probabilities, summaries, result.is_exact)


def find_rows_with_target(data: Dataset, target: str) -> Bools:
    """Return which rows have a state of `target`, or a number if it is numeric."""
    return is_number(data.get_values(target))


def find_state(target: str, states: Sequence[str], state: object) -> str:
    """Return the label of `state`, which may also be a number or a bool."""
    if (label := match_label(states, state)) is None:
        raise build_name_error(f"state of {target!r}", state, states)
    return label


def select_default_state(states: Sequence[str], frequencies: Floats) -> str:
    """Return an affirmative state, or "1" beside "0", or else the rarest state that occurs."""
    affirmative_states = AFFIRMATIVE_STATES | ({"1"} if set(states) == {"0", "1"} else set())
    if matches := [state for state in states if state.casefold() in affirmative_states]:
        return matches[0]
    return states[-1 - int(np.where(frequencies > 0, frequencies, np.inf)[::-1].argmin())]
