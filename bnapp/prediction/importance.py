"""Permutation importance (Breiman 2001) on the held-out cases of an evaluation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.learning.inputs import create_rng
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats, Ints
from bnapp.model.network import Network
from bnapp.model.numeric import Columns
from bnapp.model.progress import Progress, ignore_progress
from bnapp.prediction import messages
from bnapp.prediction.forecasts import forecast_rows
from bnapp.prediction.leaks import Leak, find_leaks
from bnapp.prediction.result import Evaluation
from bnapp.prediction.splits import get_case_weights

if TYPE_CHECKING:
    import pandas as pd

_MAX_ROWS, _MIN_DRAWS = 10_000, 1_000
"""Each column is replaced in at most the first number of rows, and at least the second of times."""


@dataclass(frozen=True)
class ColumnImportance:
    column: str
    importance: float
    error: float
    """The standard error of `importance` over the held-out cases."""


@dataclass(frozen=True)
class PredictorRanking:
    """The result of `rank_predictors`."""

    target: str
    metric: str
    rows: tuple[ColumnImportance, ...]
    leaks: tuple[Leak, ...]

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        reasons = {leak.column: leak.reason for leak in self.leaks}
        rows = [(*vars(row).values(), reasons.get(row.column, "")) for row in self.rows]
        return pd.DataFrame(rows, columns=["column", "importance", "error", "leak"])

    @property
    def sentence(self) -> str:
        return messages.describe_ranking(self)


def rank_predictors(
    evaluation: Evaluation, seed: int = 0, progress: Progress = ignore_progress
) -> PredictorRanking:
    """Measure how much the held-out predictions rely on each column, and flag target leakage.

    A column's importance is the rise in log loss (for a numeric target, in RMSE) when its values
    are replaced with those of random other cases. Correlated columns share their importance.

    Parameters
    ----------
    evaluation
        The result of `evaluate_predictions`, whose networks are reused.
    seed
        The random seed of the replacements.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    PredictorRanking
        With `metric`, `sentence` and `leaks`: the columns that copy or recode the target, or are
        recorded for only one outcome. `table` has the columns column, importance, error (its
        standard error) and leak (the reason, or empty), most important first.

    Raises
    ------
    InputError
        If `evaluation` is not an `Evaluation`, or `seed` is invalid.
    """
    check_type(evaluation, "evaluation", Evaluation)
    data, target, rng = evaluation.data, evaluation.target, create_rng(seed)
    names = [name for name in data.variables if name != target]
    cases = rng.permutation(len(evaluation.rows))[:_MAX_ROWS]
    repeat_count = -(-_MIN_DRAWS // len(cases))
    donor_probabilities = get_case_weights(data) / data.case_count
    losses, increases = np.zeros(len(cases)), np.zeros((len(names), len(cases)))
    for fold, network in enumerate(evaluation.networks):
        if not (is_in_fold := evaluation.folds[cases] == fold).any():
            continue
        rows = evaluation.rows[cases[is_in_fold]]
        columns = data.select_rows(rows).to_columns(network)
        losses[is_in_fold] = _compute_losses(network, columns, target)
        columns = {name: values.repeat(repeat_count) for name, values in columns.items()}
        donor_rows: Ints = rng.choice(len(data), len(columns[target]), p=donor_probabilities)
        donors = data.select_rows(donor_rows).to_columns(network)
        for index, name in enumerate(names):
            progress((fold + index / len(names)) / len(evaluation.networks), "ranking the columns")
            # The target is a leaf, so any other column matters only where a parent is missing.
            if name in network.parents(target):
                new_losses = _compute_losses(network, {**columns, name: donors[name]}, target)
                mean_losses = new_losses.reshape(-1, repeat_count).mean(axis=1)
                increases[index, is_in_fold] = mean_losses - losses[is_in_fold]
    weights = evaluation.weights[cases]
    means = np.average(increases, axis=1, weights=weights)
    variances = np.average((increases - means[:, None]) ** 2, axis=1, weights=weights)
    errors = np.sqrt(variances / max(weights.sum(), len(cases)))
    if evaluation.is_numeric:
        squared_error = np.average(losses, weights=weights)
        new_errors = np.sqrt(np.maximum(squared_error + means, 1e-300))
        means, errors = (
            (new_errors - np.sqrt(squared_error)) * (means != 0),
            errors / new_errors / 2,
        )
    ranking = map(ColumnImportance, names, means.tolist(), errors.tolist(), strict=True)
    return PredictorRanking(
        target,
        "RMSE" if evaluation.is_numeric else "log loss",
        tuple(sorted(ranking, key=lambda row: -row.importance)),
        find_leaks(data, target),
    )


def _compute_losses(network: Network, columns: Columns, target: str) -> Floats:
    """Return each row's squared error if `target` is numeric, and otherwise its log loss."""
    forecast, outcomes = forecast_rows(network, columns, target).values, columns[target]
    if target in network.scales:
        return (forecast[0] - outcomes) ** 2
    probabilities = forecast[outcomes.astype(np.intp), np.arange(len(outcomes))]
    return -np.log(probabilities.clip(np.finfo(float).eps))
