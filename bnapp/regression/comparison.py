"""Rank regressions by their leave-one-out log scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bnapp.model.arguments import check_type, to_tuple
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.immutable import FrameField
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.regression import messages
from bnapp.regression.columns import RegressionInput
from bnapp.regression.fitting import FAMILIES, regress
from bnapp.regression.leave_one_out import score_leave_one_out
from bnapp.regression.result import Regression

type ModelSpecs = Mapping[str, tuple[Sequence[str], str]]
"""The predictors and the family of each model, by name."""
_MAX_DROPPED_PREDICTORS = 6


@dataclass(frozen=True, eq=False)
class RegressionComparison:
    """The result of `compare_regressions`, which documents the attributes."""

    unit: str
    table: FrameField = FrameField()

    @property
    def sentence(self) -> str:
        return messages.describe_comparison(self)


def compare_regressions(
    models: Mapping[str, Regression] | Iterable[Regression], progress: Progress = ignore_progress
) -> RegressionComparison:
    """Rank fitted regressions by how well they predict each row from all the others.

    The score is the sum of `log p(row | other rows)`, estimated by importance sampling. Up to 100
    rows whose weights have a Pareto shape above 0.5 are refitted.

    Parameters
    ----------
    models
        Two or more results of `regress` on the same rows, optionally by name.
    progress
        Called with the fraction complete and a description of the step.

    Returns
    -------
    RegressionComparison
        `table` has a row for each `model`, best first: its `score` and standard error `se`, the
        difference from the best (`behind`, `behind_se`), and the numbers of `refitted` rows and of
        `doubtful` ones, whose estimates are unreliable. `unit` is what was held out, "row" or
        "case". `sentence` summarises the ranking.

    Raises
    ------
    InputError
        If there are fewer than two models, one is not a result of `regress`, or their rows differ.
    """
    fits = to_tuple(models.values() if isinstance(models, Mapping) else models)
    for fit in fits:
        check_type(fit, "models", Regression)
    if (model_count := len(fits)) < 2:
        raise InputError(f"A comparison needs at least two models, but `models` has {model_count}.")
    names = list(models if isinstance(models, Mapping) else map(messages.label_model, fits))
    for name, fit in zip(names, fits, strict=True):
        if not np.array_equal(_get_outcomes(fit), _get_outcomes(fits[0])):
            raise InputError(
                f"{name!r} and {names[0]!r} were fitted to different rows, so their scores cannot "
                "be compared. If missing values are the cause, give each model the other's "
                "predictors as `groups`."
            )
    fractions = [index / model_count for index in range(model_count + 1)]
    stages = (scale_progress(progress, *bounds) for bounds in pairwise(fractions))
    results = list(map(score_leave_one_out, fits, stages, strict=True))
    weights, row_scores = results[0].case_counts, np.array([result.pointwise for result in results])
    scores = row_scores @ weights
    best_index = scores.argmax()
    table = pd.DataFrame({"model": names, "score": scores, "se": _compute_se(row_scores, weights)})
    table["behind"] = scores[best_index] - scores
    table["behind_se"] = _compute_se(row_scores[best_index] - row_scores, weights)
    table["refitted"] = [result.refitted.sum() for result in results]
    table["doubtful"] = [result.doubtful.sum() for result in results]
    table = table.sort_values("behind", kind="stable", ignore_index=True)
    return RegressionComparison("case" if fits[0].rows.unpooled else "row", table)


def compare_models(
    frame: RegressionInput,
    models: ModelSpecs,
    *,
    progress: Progress = ignore_progress,
    **options: Any,
) -> RegressionComparison:
    """Fit several regressions to the same rows, and rank them as `compare_regressions` does.

    A row with a missing value in any model's predictors is excluded from every model.

    Parameters
    ----------
    frame
        A data frame, a data set or a file.
    models
        Each model's `(predictors, family)`, by name.
    progress
        Called with the fraction complete and a description of the step.
    **options
        The other arguments of `regress`, such as `successes` and `trials`.

    Returns
    -------
    RegressionComparison
        As for `compare_regressions`: `table` (`model`, `score`, `se`, `behind`, `behind_se`,
        `refitted`, `doubtful`), `unit` and `sentence`.

    Raises
    ------
    InputError
        If there are fewer than two models, or `regress` rejects one.
    """
    all_predictors = [name for predictors, _ in models.values() for name in predictors]
    options["groups"] = [*all_predictors, *options.get("groups", ())]
    fits = {}
    for index, (name, (predictors, family)) in enumerate(models.items()):
        stage = scale_progress(progress, 0.6 * index / len(models), 0.6 * (index + 1) / len(models))
        fits[name] = regress(frame, predictors=predictors, family=family, progress=stage, **options)
    return compare_regressions(fits, scale_progress(progress, 0.6, 1))


def list_candidate_models(fit: Regression) -> ModelSpecs:
    """Return the model itself, the other family, and the model without each leading predictor."""
    predictors, family = fit.predictors, fit.family
    models = {"This model": (predictors, family)}
    can_estimate_phi = (fit.rows.trials > 1).any() and len(fit.rows) > len(fit.design.terms)
    if can_estimate_phi or not predictors or family != "binomial":
        other_family = FAMILIES[family == "binomial"]
        models[f"As a {other_family}"] = (predictors, other_family)
    for index, name in enumerate(predictors[:_MAX_DROPPED_PREDICTORS]):
        models[f"Without {name}"] = (predictors[:index] + predictors[index + 1 :], family)
    return models


def _get_outcomes(fit: Regression) -> tuple[Floats, Floats]:
    """Negate the case counts of binary outcomes, so that they never equal counts of trials."""
    rows, cases = fit.rows, fit.rows.unpooled
    return (cases.outcomes, -cases.case_counts) if cases else (rows.successes, rows.trials)


def _compute_se(values: Floats, case_counts: Floats) -> Floats:
    """Return the standard error of each row's weighted sum."""
    case_count = case_counts.sum()
    squares = (values - (values @ case_counts / case_count)[:, None]) ** 2 @ case_counts
    return np.sqrt(squares * case_count / max(case_count - 1, 1))
