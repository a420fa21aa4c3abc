"""The result of `score_cases`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.checks import check_integer
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.errors import InputError
from bnapp.model.evidence import Finding, format_finding
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.prediction import messages
from bnapp.prediction.case_reading import Cases, NewValues
from bnapp.prediction.confusion import check_threshold
from bnapp.prediction.forecasts import SUMMARY_NAMES, find_state
from bnapp.prediction.metrics import find_modes
from bnapp.prediction.splits import get_case_weights

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class CaseScores:
    """The result of `score_cases`."""

    network: Network
    _cases: Cases
    forecasts: Mapping[str, Floats]
    """For each target, shaped (states, cases). NaN where the rest of the case is impossible."""
    log_probability: Floats
    """Of each case's observed cells; minus infinity if they are jointly impossible."""
    summaries: Mapping[str, Floats] = field(default_factory=dict)
    """For each numeric target, `SUMMARY_NAMES` by cases."""
    exact: bool = True
    thresholds: Mapping[str, tuple[str, float]] = field(default_factory=dict)
    """By target, the state to flag and the probability from which to flag it."""
    has_range_medians: bool = False
    """Whether too many rows have a range, so that each range stands for its median."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    def __len__(self) -> int:
        return len(self.log_probability)

    @property
    def data(self) -> Dataset:
        return self._cases.data

    @property
    def new_values(self) -> Mapping[str, NewValues]:
        return self._cases.new_values

    @property
    def source(self) -> pd.DataFrame | None:
        """The input table with all of its columns, or None if the input was a Dataset."""
        return None if self._cases.source is None else self._cases.source.copy(deep=False)

    @property
    def unused(self) -> list[str]:
        """The columns that match no variable of the network."""
        has_rules = self._cases.source is not None
        rules = self.data.recipe.rules if self.data.recipe and has_rules else ()
        names = [*self.data.variables, *(rule.column for rule in rules if rule.kind == "omit")]
        return [name for name in names if name not in self.network.graph]

    @property
    def table(self) -> pd.DataFrame:
        return self.head(len(self))

    def predict_codes(self, name: str) -> Ints:
        """Return each case's most probable state code, or MISSING where there is no forecast.

        For a numeric target, whose bins have unequal widths, it is the code of the mean's bin.
        """
        check_choice(name, "target", self.forecasts)
        if name in self.summaries:
            return self.network.scales[name].find_states(self.summaries[name][0])
        forecast = self.forecasts[name]
        return np.where(np.isnan(forecast[0]), MISSING, find_modes(forecast))

    def count_predictions(self, name: str) -> Floats:
        """Return the weighted number of cases that have each of `predict_codes`."""
        codes, state_count = self.predict_codes(name), len(self.network.states(name))
        return np.bincount(codes + 1, self.data.weights, state_count + 1)[1:] * 1.0

    def apply_threshold(self, name: str, state: str, threshold: float) -> CaseScores:
        """Return scores that also flag each case whose P(`name` = `state`) reaches `threshold`."""
        check_choice(name, "target", self.forecasts)
        if name in self.summaries:
            raise InputError(f"A threshold needs a categorical target; {name!r} is numeric.")
        check_threshold(threshold)
        state = find_state(name, self.network.states(name), state)
        return replace(self, thresholds={**self.thresholds, name: (state, threshold)})

    def get_findings(self, index: int, name: str | None = None) -> dict[str, Finding]:
        """Return the case at `index`, counted from 0, as findings. The target `name` is omitted."""
        check_integer(index, "The index of the case (`index`)", 0, len(self) - 1)
        findings = self._cases.get_findings(self.network, self._columns, index)
        return {variable: finding for variable, finding in findings.items() if variable != name}

    def sentence(self, name: str) -> str:
        """Summarize the predictions for the target `name`."""
        check_choice(name, "target", self.forecasts)
        weights, observed = get_case_weights(self.data), self._get_observed(name)
        if name in self.summaries:
            text = messages.describe_means(name, self.summaries[name], observed, weights)
        elif name in self.thresholds:
            state, threshold = self.thresholds[name]
            is_positive = observed == self.network.states(name).index(state)
            flags = self._compute_flags(name)
            text = messages.describe_flags(name, state, threshold, flags, is_positive, weights)
        else:
            states, codes = self.network.states(name), self.predict_codes(name)
            text = messages.describe_modes(name, states, codes, observed, weights)
        if impossible_rows := np.flatnonzero(np.isneginf(self.log_probability)).tolist():
            text += messages.describe_impossible_rows(impossible_rows)
        text += messages.describe_new_rows(self.network, self.new_values)
        caveat = messages.RANGE_MEDIANS if self.has_range_medians else messages.SAMPLED_FORECASTS
        return text if self.exact else f"{text} {caveat}"

    def head(self, rows: int) -> pd.DataFrame:
        """Return the first `rows` rows of `table`: the scores, then the input columns."""
        import pandas as pd

        from bnapp.formats.tables.layout import deduplicate_names

        block, source = slice(rows), self._cases.source
        cases = to_case_frame(self.data.select_rows(block)) if source is None else source[block]
        columns: list[tuple[str, object]] = [("row", np.arange(1, len(cases) + 1))]
        for name in self.forecasts:
            columns += self._iter_score_columns(name, block)
        columns.append(("log_probability", self.log_probability[block]))
        if self.new_values:
            notes = messages.list_row_notes(self.network, self.new_values, len(cases))
            columns.append(("new values", notes))
        columns += [(str(name), column.array) for name, column in cases.items()]
        names = deduplicate_names([name for name, _ in columns])
        return pd.DataFrame(dict(zip(names, (values for _, values in columns), strict=True)))

    def _iter_score_columns(self, name: str, block: slice) -> Iterator[tuple[str, object]]:
        import pandas as pd

        if name in self.summaries:
            labels = [f"{label} {name}" for label in SUMMARY_NAMES]
            yield from zip(labels, self.summaries[name][:, block], strict=True)
            return
        if name in self.thresholds:
            finding = format_finding(name, self.thresholds[name][0])
            yield f"flagged {finding}", self._compute_flags(name)[block]
        states, codes = self.network.states(name), self.predict_codes(name)[block]
        yield f"most likely {name}", pd.Categorical.from_codes(codes, pd.Index(states))
        labels = [f"P({format_finding(name, state)})" for state in states]
        yield from zip(labels, self.forecasts[name][:, block], strict=True)

    def _compute_flags(self, name: str) -> Bools:
        state, threshold = self.thresholds[name]
        return self.forecasts[name][self.network.states(name).index(state)] >= threshold

    def _get_observed(self, name: str) -> Floats:
        """Return the values of `name`, without the nearest states that stand in for new ones."""
        if name in self.network.scales:
            values = self._columns[name].copy()
        else:  # Converting only this column saves time in a wide table.
            codes = self._cases.get_codes(self.network)[self.network.index(name)]
            values = np.where(codes == MISSING, np.nan, codes)
        if new_values := self.new_values.get(name):
            values[new_values.rows[~new_values.is_number]] = np.nan
        return values

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        return self._cases.to_columns(self.network)


def to_case_frame(data: Dataset) -> pd.DataFrame:
    """Convert `data` to a frame that has the numbers of its numeric variables, not their bins."""
    frame = data.to_frame()
    for name in data.numeric_variables:
        numbers = data.measurements[name]
        is_text = np.isnan(numbers) & frame[name].notna()
        frame[name] = (
            frame[name].astype(object).where(is_text, numbers) if is_text.any() else numbers
        )
    return frame
