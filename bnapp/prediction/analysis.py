"""The long computations of the Predict page, as one job."""

from dataclasses import dataclass
from typing import Any

from bnapp.learning.inputs import DataInput
from bnapp.learning.parameters import DEFAULT_PRIOR
from bnapp.learning.search import StructureSearch
from bnapp.learning.targeted import learn_for_target
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.prediction.evaluation import evaluate_predictions
from bnapp.prediction.importance import PredictorRanking, rank_predictors
from bnapp.prediction.result import Evaluation


@dataclass(frozen=True, eq=False)
class TargetAnalysis:
    evaluation: Evaluation
    ranking: PredictorRanking
    network: Network
    """Learned from all rows of `evaluation.data`."""


def analyse_target(
    data: DataInput,
    target: str,
    *,
    seed: int = 0,
    prior: float = DEFAULT_PRIOR,
    progress: Progress = ignore_progress,
    **options: Any,
) -> TargetAnalysis:
    """Evaluate, rank the predictors and learn. `options` are those of `evaluate_predictions`."""
    evaluation = evaluate_predictions(
        data, target, seed=seed, prior=prior, progress=scale_progress(progress, 0, 0.7), **options
    )
    ranking = rank_predictors(evaluation, progress=scale_progress(progress, 0.7, 0.8))
    progress = scale_progress(progress, 0.8, 1)
    fit = learn_for_target(evaluation.data, target, StructureSearch(), prior, seed, progress)
    return TargetAnalysis(evaluation, ranking, fit.network)
