"""The held-out predictions of several models, and the tables that are derived from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import Dataset
from bnapp.model.errors import InputError
from bnapp.model.evidence import format_finding
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.prediction import messages, metrics
from bnapp.prediction.confusion import (
    Confusion,
    check_threshold,
    compute_cost_threshold,
    count_pairs,
)
from bnapp.prediction.forecasts import SUMMARY_NAMES, find_state

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `evaluate_predictions`."""

    data: Dataset
    """The target and the columns that may predict it."""
    target: str
    state: str | None
    """The positive class, or None for a numeric target."""
    rows: Ints
    """The index in `data` of each prediction. A row that counts several cases may repeat."""
    folds: Ints
    weights: Floats
    forecasts: Mapping[str, Floats]
    """By model, states by `rows`; or for a numeric target, `SUMMARY_NAMES` by `rows`."""
    networks: tuple[Network, ...]
    """The prediction network of each fold."""
    design: str
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def is_numeric(self) -> bool:
        return self.state is None

    @property
    def states(self) -> tuple[str, ...]:
        return () if self.is_numeric else self.data.states(self.target)

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self.forecasts)

    @cached_property
    def observed(self) -> np.ndarray:
        """The number or the state code of the target in each of `rows`."""
        get_values = self.data.get_values if self.is_numeric else self.data.get_column
        return get_values(self.target)[self.rows]

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """The metrics of each model."""
        observed, weights = self.observed, self.weights
        return {
            model: metrics.score_regression(observed, forecast, weights)
            if self.is_numeric
            else metrics.score_classification(
                observed, forecast, self._get_ranking(model), weights, self._positive_code
            )
            for model, forecast in self.forecasts.items()
        }

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"model": model, **scores} for model, scores in self.scores.items())

    @property
    def sentence(self) -> str:
        return messages.describe_evaluation(self)

    @property
    def predictions(self) -> pd.DataFrame:
        """The prediction network's forecast for each held-out row. Rows and folds count from 1."""
        import pandas as pd

        names = [f"P({format_finding(self.target, state)})" for state in self.states]
        observed = np.array(self.states)[self.observed] if self.states else self.observed
        columns = {"row": self.rows + 1, "fold": self.folds + 1, "cases": self.weights}
        forecasts = zip(names or SUMMARY_NAMES, self.forecasts[messages.OWN_MODEL], strict=True)
        frame = pd.DataFrame({**columns, "observed": observed, **dict(forecasts)})
        return frame.sort_values("row", kind="stable", ignore_index=True)

    def select_state(self, state: str) -> Evaluation:
        """Return the same predictions with `state` as the positive class."""
        self._require_classes("A positive class")
        return replace(self, state=find_state(self.target, self.states, state))

    def compute_roc_curve(self) -> pd.DataFrame:
        return self._tabulate_curves(metrics.compute_roc_points, self._require_both_classes())

    def compute_precision_recall_curve(self) -> pd.DataFrame:
        is_positive = self._require_both_classes()
        return self._tabulate_curves(metrics.compute_precision_recall_points, is_positive)

    def compute_calibration_curve(self) -> pd.DataFrame:
        outcomes = self.observed if self.is_numeric else self.observed == self._positive_code
        return self._tabulate_curves(metrics.compute_calibration_points, outcomes)

    def compute_confusion(
        self,
        threshold: float | None = None,
        *,
        false_positive_cost: float | None = None,
        false_negative_cost: float | None = None,
        model: str = messages.OWN_MODEL,
    ) -> Confusion:
        """Count the errors if a case is flagged when P(`state`) is at least `threshold`.

        The default is the threshold of least expected cost, or 0.5 without costs. With no
        argument and over two states, each case is assigned its most probable state instead.
        """
        self._require_classes("A confusion matrix")
        check_choice(model, "model", self.models)
        forecast, states, error_costs = self.forecasts[model], self.states, None
        if (costs := (false_positive_cost, false_negative_cost)) != (None, None):
            cost_threshold, error_costs = compute_cost_threshold(costs)
            threshold = cost_threshold if threshold is None else threshold
        if threshold is None and len(states) > 2:
            modes = metrics.find_modes(forecast)
            counts = count_pairs(self.observed, modes, self.weights, len(states))
            return Confusion(self.target, states, counts)
        check_threshold(threshold := 0.5 if threshold is None else threshold)
        code = self._positive_code
        is_negative, is_unflagged = self.observed != code, forecast[code] < threshold
        counts = count_pairs(is_negative, is_unflagged.astype(np.intp), self.weights, 2)
        complement = states[1 - code] if len(states) == 2 else f"not {states[code]}"
        return Confusion(self.target, (states[code], complement), counts, threshold, error_costs)

    @property
    def _positive_code(self) -> int:
        """The index of `state`, or of the mean for a numeric target, in a forecast."""
        return 0 if self.state is None else self.states.index(self.state)

    def _get_ranking(self, model: str) -> Floats:
        """Return the forecasts. The base rate is averaged, as it would rank cases by their fold."""
        forecast = self.forecasts[model]
        if model != messages.BASELINE_MODEL:
            return forecast
        return np.broadcast_to(forecast.mean(axis=1, keepdims=True), forecast.shape)

    def _tabulate_curves(
        self, compute_points: Callable[..., metrics.Curve], outcomes: np.ndarray
    ) -> pd.DataFrame:
        import pandas as pd

        scores = {model: self._get_ranking(model)[self._positive_code] for model in self.models}
        frames = [
            pd.DataFrame({"model": model, **compute_points(outcomes, score, self.weights)})
            for model, score in scores.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def _require_classes(self, subject: str) -> None:
        if self.is_numeric:
            raise InputError(f"{subject} needs a categorical target; {self.target!r} is numeric.")

    def _require_both_classes(self) -> Bools:
        """Return which cases are positive, if some are and some are not."""
        self._require_classes("This curve")
        is_positive = self.observed == self._positive_code
        if is_positive.all() or not is_positive.any():
            raise InputError(
                f"{self.target} is {self.state} in {'every' if is_positive.any() else 'no'} "
                "held-out case, so this curve is undefined. Hold out other cases."
            )
        return is_positive
