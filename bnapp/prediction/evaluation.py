"""Held-out evaluation of a prediction network, beside the base rate and the user's network."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from bnapp.backends.reading import read_data
from bnapp.learning.cross_validation import MAX_FOLDS
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.learning.parameters import DEFAULT_PRIOR, FittedNetwork, estimate_parameters
from bnapp.learning.search import StructureSearch
from bnapp.learning.structure import learn_network
from bnapp.learning.targeted import check_target, learn_for_target
from bnapp.model.arguments import Names, check_type, to_names
from bnapp.model.arrays import Floats
from bnapp.model.checks import check_integer, check_number
from bnapp.model.dataset import MISSING, CountSource, Dataset, require_rows
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.model.recipe import Recipe
from bnapp.prediction import messages, splits
from bnapp.prediction.forecasts import (
    find_rows_with_target,
    find_state,
    forecast_rows,
    select_default_state,
)
from bnapp.prediction.metrics import compute_quantiles
from bnapp.prediction.result import Evaluation
from bnapp.prediction.splits import Split, get_case_weights
from bnapp.prediction.training_bins import recompute_bins

type _Learner = Callable[[Dataset, Progress], FittedNetwork]


def evaluate_predictions(
    data: DataInput,
    target: str,
    folds: int = 5,
    seed: int = 0,
    *,
    order_by: str | None = None,
    test_fraction: float = 0.25,
    omit: Names = (),
    state: str | None = None,
    network: Network | None = None,
    search: Mapping[str, Any] | None = None,
    prior: float = DEFAULT_PRIOR,
    progress: Progress = ignore_progress,
) -> Evaluation:
    """Measure how well `learn(data, target=target)` predicts cases that it was not learned from.

    The bins, the terms of the regression and the graph are chosen again in each training set.

    Parameters
    ----------
    data
        A `Dataset` in memory, or a data frame, which is read as by `read_data`.
    target
        The column to predict: categorical or numeric. Rows without it are not scored.
    folds
        The number of stratified folds, from 2 to 100.
    seed
        The random seed of the folds and the searches.
    order_by
        A date or number column. If given, the cases with its highest values are held out in place
        of folds, and it is not a predictor. It may be an omitted column that is in `measurements`.
    test_fraction
        With `order_by`, the proportion of the cases to hold out.
    omit
        Columns that no model may use to predict.
    state
        The positive class. By default, a label such as "yes" or "1", or else the rarest.
    network
        A network to compare with. Its arcs are refitted in each training set.
    search
        The options of `learn` that gave `network`. If given, its arcs are searched again instead.
    prior
        The pseudo-count of each table row, as in `fit`, and at least 0.001.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    Evaluation
        `table` has a row per `model`: the prediction network, `network`, and the base rate. For a
        categorical target, its columns are log_loss, auc, average_precision, brier and accuracy;
        for a numeric one, rmse, mae, r2, and the coverage and interval_width of the 90% range.
        Also `sentence`, `design`, `notes`, `predictions`, `select_state(state)`,
        `compute_roc_curve()`, `compute_precision_recall_curve()`, `compute_calibration_curve()`
        and `compute_confusion(threshold, false_positive_cost=, false_negative_cost=)`.

    Raises
    ------
    InputError
        If an argument is invalid, the target is constant, or there are fewer cases than folds.
    TooLargeError
        If the rows are in an engine.
    """
    check_integer(folds, "The number of folds (`folds`)", 2, MAX_FOLDS)
    check_number(test_fraction, "The proportion to hold out (`test_fraction`)", 0.01, 0.99)
    check_number(prior, "For held-out evaluation, the pseudo-count (`prior`)", 0.001)
    check_type(network, "network", Network | None)
    check_type(search, "search", Mapping | None)
    create_rng(seed)  # Validates `seed`.
    if order_by is not None and not isinstance(data, CountSource):
        data = read_data(data, measure_all=True)
    data = require_rows(to_count_source(data))
    names = _list_columns(data, target, to_names(omit), order_by)
    state = _select_state(data, target, state)
    all_splits, design = _split_cases(data, target, folds, seed, order_by, test_fraction)
    model_data = data.select(names)
    learners: dict[str, _Learner] = {
        messages.OWN_MODEL: partial(_learn_predictor, model_data, target, prior, seed)
    }
    notes, caveats = list[str](), dict[str, str]()
    if network is not None:
        learner, note = _create_network_learner(
            model_data, data, target, network, search, prior, seed
        )
        learners |= {messages.CURRENT_MODEL: learner} if learner else {}
        notes.append(note)
    forecasts: dict[str, list[Floats]] = {name: [] for name in (*learners, messages.BASELINE_MODEL)}
    fold_rows, networks = [np.flatnonzero(split.test_weights) for split in all_splits], []
    # The bins of a categorical target are its classes, which all folds must share.
    fixed_names = [] if state is None else [target]
    for fold, (split, rows) in enumerate(zip(all_splits, fold_rows, strict=True)):
        train_data = recompute_bins(split.select_training_rows(data), fixed_names)
        test_data = model_data.select_rows(rows)
        baseline = _forecast_base_rate(train_data, target)
        forecasts[messages.BASELINE_MODEL].append(baseline.repeat(len(rows), axis=1))
        for index, (model, learner) in enumerate(learners.items()):
            bounds = ((fold + (index + end) / len(learners)) / len(all_splits) for end in (0, 1))
            step = f"fold {fold + 1} of {len(all_splits)}" if order_by is None else "earlier cases"
            fit = learner(train_data, _label_progress(scale_progress(progress, *bounds), step))
            forecast, is_exact = _forecast_test_rows(fit.network, test_data, target)
            forecasts[model].append(np.where(np.isnan(forecast[:1]), baseline, forecast))
            # A model's caveats differ between folds only in their counts.
            caveats[model] = caveats.get(model) or fit.caveat
            notes.append("" if is_exact else messages.SAMPLED_FORECASTS)
            if model == messages.OWN_MODEL:
                networks.append(fit.network)
    return Evaluation(
        model_data,
        target,
        state,
        np.concatenate(fold_rows),
        np.repeat(np.arange(len(all_splits)), [*map(len, fold_rows)]),
        np.concatenate([split.test_weights[split.test_weights > 0] for split in all_splits]),
        {model: np.hstack(blocks) for model, blocks in forecasts.items()},
        tuple(networks),
        design,
        tuple(filter(None, dict.fromkeys([*notes, *caveats.values()]))),
    )


def _list_columns(
    data: Dataset, target: str, omit: Sequence[str], order_by: str | None
) -> list[str]:
    """Return `target` and the columns that may predict it."""
    check_target(data, target)
    unused_names = {r.column for r in (data.recipe or Recipe()).rules if not r.is_variable}
    for name in (name for name in omit if name not in unused_names):
        data.get_index(name)
    if target in (*omit, order_by):
        raise InputError(f"`target` is {target!r}, so it cannot be in `omit` or be `order_by`.")
    return [name for name in data.variables if name not in (*omit, order_by)]


def _select_state(data: Dataset, target: str, state: str | None) -> str | None:
    """Check that `target` varies, and return its positive class, or None if it is numeric."""
    is_used = find_rows_with_target(data, target) & (get_case_weights(data) > 0)
    if len(np.unique(data.get_values(target)[is_used])) < 2:
        raise InputError(f"`target` is {target!r}, which has under two distinct values.")
    if target in data.numeric_variables:
        if state is not None:
            raise InputError(f"{target!r} is numeric, so `state` must be None, not {state!r}.")
        return None
    if state is None:
        return select_default_state(data.states(target), _count_states(data, target))
    return find_state(target, data.states(target), state)


def _split_cases(
    data: Dataset, target: str, folds: int, seed: int, order_by: str | None, test_fraction: float
) -> tuple[list[Split], str]:
    """Return the splits and their description."""
    has_target, weights = find_rows_with_target(data, target), get_case_weights(data)
    if order_by is not None:
        split, start = splits.split_by_order(data, order_by, has_target, test_fraction)
        counts = split.train_weights @ has_target, split.test_weights.sum()
        return [split], messages.describe_periods(order_by, start, *counts, weights.sum())
    strata = np.where(has_target, data.get_column(target), MISSING)
    design = messages.describe_folds(folds, weights @ has_target, weights.sum(), target)
    is_count = splits.has_case_counts(data, target)
    return splits.split_into_folds(weights, strata, folds, seed, is_count), design


def _learn_predictor(
    model_data: Dataset, target: str, prior: float, seed: int, data: Dataset, progress: Progress
) -> FittedNetwork:
    # The arcs among the predictors affect only the forecasts of incomplete rows.
    has_missing = any(
        (model_data.get_column(name) == MISSING).any()
        for name in model_data.variables
        if name != target
    )
    data = data.select(model_data.variables)
    search = StructureSearch()
    return learn_for_target(
        data, target, search, prior, seed, progress, link_predictors=has_missing
    )


def _create_network_learner(
    model_data: Dataset,
    data: Dataset,
    target: str,
    network: Network,
    options: Mapping[str, Any] | None,
    prior: float,
    seed: int,
) -> tuple[_Learner | None, str]:
    """Return the function that rebuilds `network` from a training set, if any, and a note."""
    if target not in network.graph:
        return None, messages.NO_TARGET_IN_NETWORK.format(target=target)
    if absent_names := [name for name in network.variables if name not in data.labels]:
        is_numeric = target in data.numeric_variables
        try:
            model_data.align_to(network)
            if is_numeric != (target in network.scales) or not (
                is_numeric or set(network.states(target)) == set(data.states(target))
            ):
                raise InputError(messages.OTHER_TARGET_STATES.format(target=target))
        except InputError as error:
            return None, messages.INCOMPARABLE_NETWORK.format(reason=error)
        return lambda *_: FittedNetwork(network), messages.describe_fixed_network(absent_names)
    search = None if options is None else StructureSearch.from_options(**options)

    def rebuild_network(train_data: Dataset, progress: Progress) -> FittedNetwork:
        train_data = train_data.select(network.variables)
        if search is None:
            return estimate_parameters(train_data, network.graph, prior, seed, progress)
        return learn_network(train_data, search, prior, seed, progress)

    return (
        rebuild_network,
        messages.REFITTED_NETWORK if search is None else messages.SEARCHED_NETWORK,
    )


def _forecast_test_rows(network: Network, data: Dataset, target: str) -> tuple[Floats, bool]:
    """Return the forecasts, in the state order of `data`, and whether all are exact."""
    forecast = forecast_rows(network, data.to_columns(network), target)
    if target in data.numeric_variables:
        return forecast.values, bool(forecast.is_exact.all())
    codes = [*map(network.get_variable(target).index, data.states(target))]
    return forecast.probabilities[codes], bool(forecast.is_exact.all())


def _forecast_base_rate(data: Dataset, target: str) -> Floats:
    """Return the forecast that uses no predictor, as a single column."""
    if target not in data.numeric_variables:
        counts = _count_states(data, target)
        counts += DEFAULT_PRIOR / len(counts)
        return (counts / counts.sum())[:, None]
    has_target = find_rows_with_target(data, target)
    values, weights = data.get_values(target)[has_target], get_case_weights(data)[has_target]
    quantiles = compute_quantiles(values, [0.05, 0.95], weights)
    return np.append(np.average(values, weights=weights), quantiles)[:, None]


def _count_states(data: Dataset, name: str) -> Floats:
    codes = data.get_column(name).astype(np.intp)
    return np.bincount(codes + 1, data.weights, len(data.states(name)) + 1)[1:] * 1.0


def _label_progress(progress: Progress, step: str) -> Progress:
    """Report the start of `step`, and return a callback that always names it."""
    progress(0, step)
    return lambda fraction, _: progress(fraction, step)
