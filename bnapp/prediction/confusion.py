"""The confusion matrix of held-out predictions, at a threshold or by the most probable state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.arrays import Floats, Ints
from bnapp.model.checks import check_number
from bnapp.model.errors import InputError
from bnapp.model.immutable import freeze_fields
from bnapp.prediction import messages

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Confusion:
    """The result of `Evaluation.compute_confusion`."""

    target: str
    labels: tuple[str, ...]
    """With a threshold, the positive state and then the rest."""
    counts: Floats
    """Cases, observed by predicted."""
    threshold: float | None = None
    error_costs: tuple[float, float] | None = None
    """Of a false positive and of a false negative."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def precision(self) -> float:
        """Of the first label; NaN if no case is predicted to have it."""
        return _compute_ratio(self.counts[0, 0], self.counts[:, 0].sum())

    @property
    def recall(self) -> float:
        return _compute_ratio(self.counts[0, 0], self.counts[0].sum())

    @property
    def cost(self) -> float | None:
        """The mean cost per case."""
        if self.error_costs is None:
            return None
        return _compute_ratio(self.counts[[1, 0], [0, 1]] @ self.error_costs, self.counts.sum())

    @property
    def baseline_cost(self) -> float | None:
        """The mean cost of flagging all cases or none, whichever is lower."""
        if self.error_costs is None:
            return None
        return _compute_ratio(
            (self.counts.sum(axis=1)[::-1] * self.error_costs).min(), self.counts.sum()
        )

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        frame = pd.DataFrame(self.counts, columns=[f"predicted {name}" for name in self.labels])
        frame.insert(0, "observed", self.labels)
        return frame

    @property
    def sentence(self) -> str:
        return messages.describe_confusion(self)


def count_pairs(observed: Ints, predicted: Ints, weights: Floats, state_count: int) -> Floats:
    """Return the weighted confusion matrix. scikit-learn's is too slow for a slider."""
    cells = observed.astype(np.intp) * state_count + predicted
    return np.bincount(cells, weights, state_count**2).reshape(state_count, -1).astype(float)


def check_threshold(threshold: float) -> None:
    check_number(threshold, "The probability from which a case is flagged (`threshold`)", 0, 1)


def compute_cost_threshold(costs: Sequence[float | None]) -> tuple[float, tuple[float, float]]:
    """Return the threshold of least expected cost (Elkan 2001), and the validated costs."""
    for name, cost in zip(("false_positive_cost", "false_negative_cost"), costs, strict=True):
        check_number(cost, f"The cost of an error (`{name}`)", 0)
    false_positive_cost, false_negative_cost = (float(cost or 0) for cost in costs)
    if not (total_cost := false_positive_cost + false_negative_cost):
        raise InputError("`false_positive_cost` and `false_negative_cost` are both 0. Raise one.")
    return false_positive_cost / total_cost, (false_positive_cost, false_negative_cost)


def _compute_ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan
