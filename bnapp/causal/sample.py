"""The rows that a query uses, and the outcome's moments by stratum."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bnapp.causal import source as sources
from bnapp.causal.source import Outcome, Subgroup, Variables, get_state_index
from bnapp.learning.counts import count_states, find_incomplete_rows
from bnapp.model.arrays import Bools, Floats
from bnapp.model.dataset import CountSource, Dataset
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list


class OutcomeMoments(NamedTuple):
    """Arrays of one shape, with a cell per stratum. `means` is 0 where `counts` is 0."""

    counts: Floats
    means: Floats
    squares: Floats
    """The sum of squared deviations from the mean."""

    def reshape(self, *shape: int) -> OutcomeMoments:
        return OutcomeMoments(*(array.reshape(shape) for array in self))

    @property
    def overall_mean(self) -> float:
        return float((self.counts * self.means).sum() / self.counts.sum())

    @property
    def overall_variance(self) -> float:
        between_squares = self.counts * (self.means - self.overall_mean) ** 2
        return float((self.squares + between_squares).sum() / self.counts.sum())


@dataclass(frozen=True, eq=False)
class AnalysisSample:
    outcome: Outcome
    all_rows: Dataset
    """The rows of the subgroup."""
    is_complete: Bools
    """Whether each of `all_rows` has every required value."""
    complete_rows: Dataset

    @classmethod
    def from_data(
        cls, data: CountSource, variables: Variables, outcome: Outcome, given: Subgroup
    ) -> Self:
        names = list(dict.fromkeys([*variables, outcome.variable, *given]))
        rows = data.select(names)
        measurements = {name: values for name, values in rows.measurements.items() if name in names}
        rows = sources.select_subgroup(replace(rows, measurements=measurements), given)
        is_complete = ~find_incomplete_rows(rows)
        if outcome.is_number:
            is_complete &= np.isfinite(_get_numeric_column(rows, outcome.variable))
        complete_rows = rows if is_complete.all() else rows.select_rows(is_complete)
        if complete_rows.case_count <= 0:
            raise InputError(f"No row has a value for all of the variables {format_list(names)}.")
        return cls(outcome, rows, is_complete, complete_rows)

    @cached_property
    def outcome_values(self) -> Floats:
        """The outcome's value, or the indicator of its state, in each complete row."""
        data, name, state = self.complete_rows, self.outcome.variable, self.outcome.state
        if state is None:
            return _get_numeric_column(data, name)
        return (data.get_column(name) == get_state_index(data, name, state)).astype(float)

    def compute_moments(self, variables: Variables) -> OutcomeMoments:
        """Return the moments with one axis per variable. A state's moments need only counts."""
        data, name, state = self.complete_rows, self.outcome.variable, self.outcome.state
        if state is not None:
            table = count_states(data, [*variables, name])
            counts, successes = table.sum(-1), table[..., get_state_index(data, name, state)]
            means = divide_or_zero(successes, counts)
            return OutcomeMoments(counts, means, successes * (1 - means))
        # Centre the values to avoid cancellation in the sum of squares.
        centre = self.outcome_values.mean()
        deviations = self.outcome_values - centre
        weighted_deviations = deviations if data.weights is None else deviations * data.weights
        counts = count_states(data, variables)
        deviation_sums = count_states(replace(data, weights=weighted_deviations), variables)
        squares = count_states(replace(data, weights=weighted_deviations * deviations), variables)
        means = divide_or_zero(deviation_sums, counts)
        squares = np.maximum(squares - deviation_sums * means, 0)
        return OutcomeMoments(counts, (means + centre) * (counts > 0), squares)


def get_weights(data: Dataset) -> Floats:
    return np.ones(len(data)) if data.weights is None else data.weights


def divide_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, with 0 where `denominator` is 0. Callers give those cells no weight."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _get_numeric_column(data: Dataset, name: str) -> Floats:
    if name in data.measurements and data.measurements[name].dtype.kind == "f":
        return data.measurements[name]
    return sources.get_outcome_values(data, Outcome(name))[data.get_column(name)]
