"""Posteriors for every row of a table of cases."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from bnapp.inference.assignments import sample
from bnapp.inference.numeric_cases import compute_row_log_likelihoods
from bnapp.inference.prediction import predict_cases
from bnapp.inference.pruning import prune_network
from bnapp.inference.queries import posteriors
from bnapp.learning.inputs import create_rng
from bnapp.model.arguments import check_type, to_names
from bnapp.model.arrays import Floats, Ints, find_unique_columns
from bnapp.model.checks import check_number
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.errors import ImpossibleEvidenceError, InputError, TooLargeError
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.model.variable import check_distinct
from bnapp.prediction.case_reading import Cases, CaseSource, read_cases
from bnapp.prediction.case_scores import CaseScores
from bnapp.prediction.forecasts import SUMMARY_NAMES, forecast_rows

MAX_SCORE_CELLS = 100_000_000
MAX_RANGE_QUERIES, _SAMPLED_QUERY_COST = 500, 50
"""A query that needs sampling counts as this many exact ones."""


def score_cases(
    network: Network,
    data: CaseSource,
    targets: Sequence[str] | None = None,
    progress: Progress = ignore_progress,
) -> CaseScores:
    """Compute P(target | the row's other observed cells) for every row and target.

    For a missing cell that is its posterior. An observed cell is excluded from its own forecast,
    so the two can be compared. One backward pass gives all forecasts of a row (Darwiche 2003): they
    are the derivatives of P(row) with respect to the evidence, normalized within each variable.

    Parameters
    ----------
    network
        The network to predict with.
    data
        The cases: a Dataset, a table, a path or a file's bytes. Cells and entire columns may be
        missing. An unseen label counts as missing. A number is used as it is if the variable is
        numeric, and otherwise a new number or date counts as the nearest state.
    targets
        The variables to predict. By default, all of them.
    progress
        A callback that receives the completed proportion and the name of the step.

    Returns
    -------
    CaseScores
        With `network`, `data`, `source` (the input table), `unused` (its columns that match no
        variable), `forecasts` (for each target, an array shaped (states, cases)),
        `log_probability` (a log density where there are numbers), `exact`, `sentence(name)`,
        `apply_threshold(name, state, threshold)` and `get_findings(index, name)`. `table` has the
        columns row; "most likely X" and "P(X = state)" for a categorical target X, or "mean X",
        "low X" and "high X" (the 90% range) for a numeric one; log_probability; "new values", if
        a cell is outside the states or the range that the network was learned from; and the
        input columns.

    Raises
    ------
    InputError
        If `targets` is empty or unknown, or no column is a variable of `network`.
    TooLargeError
        If the result would hold more than 100 million probabilities.
    """
    check_type(network, "network", Network)
    targets = network.variables if targets is None else to_names(targets)
    check_distinct("target", map(network.graph.check_variable, targets))
    if not targets:
        raise InputError("`targets` is empty. Choose at least one variable to predict.")
    cases = read_cases(network, data)
    cell_count = len(cases.data) * sum(len(network.states(name)) for name in targets)
    if cell_count > MAX_SCORE_CELLS:
        raise TooLargeError(
            f"The scores would hold {cell_count:,} probabilities, and the limit is "
            f"{MAX_SCORE_CELLS:,}. Predict fewer variables (`targets`), or split the file."
        )
    score = _score_with_numbers if network.scales or network.regressions else _score_with_tables
    return score(network, cases, targets, progress)


def simulated_cases(
    network: Network, rows: int = 200, blank: float = 0.3, seed: int = 0
) -> Dataset:
    """Sample cases from a network, with cells missing completely at random.

    Parameters
    ----------
    network
        The network to sample.
    rows
        The number of cases.
    blank
        The probability that a cell is missing.
    seed
        The seed of the random number generator.

    Returns
    -------
    Dataset
        A column for each variable of the network.

    Raises
    ------
    InputError
        If `blank` is outside [0, 1], or `rows` or `seed` is invalid.
    """
    check_number(blank, "The probability of a missing cell (`blank`)", 0, 1)
    rng = create_rng(seed)
    data = sample(network, rows, rng)
    is_blank = rng.random(data.codes.shape) < blank
    measurements = {
        name: np.where(is_blank[data.get_index(name)], np.nan, values)
        for name, values in data.measurements.items()
    }
    return replace(data, codes=np.where(is_blank, MISSING, data.codes), measurements=measurements)


def _score_with_numbers(
    network: Network, cases: Cases, targets: Sequence[str], progress: Progress
) -> CaseScores:
    columns, forecasts = cases.to_columns(network), {}
    # The two passes cost about the same, and numpy releases the GIL.
    with ThreadPoolExecutor(1) as pool:
        log_likelihoods = pool.submit(compute_row_log_likelihoods, network, columns)
        for index, name in enumerate(targets):
            step_progress = scale_progress(
                progress, index / len(targets), (index + 1) / len(targets)
            )
            forecasts[name] = forecast_rows(network, columns, name, step_progress)
    scores = CaseScores(
        network,
        cases,
        {name: forecast.probabilities for name, forecast in forecasts.items()},
        log_likelihoods.result(),
        {name: item.summaries for name, item in forecasts.items() if item.summaries is not None},
        all(forecast.is_exact.all() for forecast in forecasts.values()),
    )
    return _rescore_range_rows(scores, cases, progress) if cases.ranges else scores


def _rescore_range_rows(scores: CaseScores, cases: Cases, progress: Progress) -> CaseScores:
    """Query each distinct row that has a range, which the batch scored at the range's median."""
    network, groups = scores.network, defaultdict(list)
    fallback = replace(scores, has_range_medians=True, exact=False)
    for row in cases.ranges:
        groups[tuple(scores.get_findings(row).items())].append(row)
        if (query_count := len(groups) * len(scores.forecasts)) > MAX_RANGE_QUERIES:
            return fallback
    compute_posteriors = lru_cache(len(scores.forecasts))(lambda f: posteriors(network, dict(f)))
    forecasts, summaries = (
        {name: array.copy() for name, array in arrays.items()}
        for arrays in (scores.forecasts, scores.summaries)
    )
    log_probability, is_exact = scores.log_probability.copy(), scores.exact
    for index, (findings, rows) in enumerate(groups.items()):
        progress(index / len(groups), "scoring the cases with ranges")
        for name in forecasts:
            with suppress(ImpossibleEvidenceError):
                result = compute_posteriors(tuple(item for item in findings if item[0] != name))
                if not result.exact and query_count * _SAMPLED_QUERY_COST > MAX_RANGE_QUERIES:
                    return fallback
                forecasts[name][:, rows] = result.get_vector(name)[:, None]
                is_exact &= result.exact
                if name in summaries:
                    summary = result.summarise(name)
                    summaries[name][:, rows] = [[getattr(summary, n)] for n in SUMMARY_NAMES]
        with suppress(ImpossibleEvidenceError):
            log_probability[rows] = compute_posteriors(findings).log_evidence
    return CaseScores(network, cases, forecasts, log_probability, summaries, is_exact)


def _score_with_tables(
    network: Network, cases: Cases, targets: Sequence[str], progress: Progress
) -> CaseScores:
    observed_names = [name for name in network.variables if name in cases.data.labels]
    subnetwork, _ = prune_network(
        network, Evidence.from_findings(network), [*targets, *observed_names]
    )
    codes, inverse = find_unique_columns(cases.get_codes(subnetwork))
    forecasts, log_probability = _compute_forecasts(subnetwork, codes, targets, progress)
    # A case may be impossible only because of the target's own cell, which its forecast excludes.
    zero_indices = np.flatnonzero(np.isneginf(log_probability))
    for name in targets:
        if (rows := zero_indices[codes[subnetwork.index(name), zero_indices] != MISSING]).size:
            progress(1, "the impossible cases")
            masked_codes = codes[:, rows]
            masked_codes[subnetwork.index(name)] = MISSING
            masked_forecasts, _ = _compute_forecasts(subnetwork, masked_codes, [name])
            forecasts[name][:, rows] = masked_forecasts[name]
    forecasts = {name: forecast.take(inverse, axis=1) for name, forecast in forecasts.items()}
    return CaseScores(network, cases, forecasts, log_probability[inverse])


def _compute_forecasts(
    network: Network, codes: Ints, targets: Sequence[str], progress: Progress = ignore_progress
) -> tuple[dict[str, Floats], Floats]:
    case_count = codes.shape[1]
    forecasts = {name: np.empty((len(network.states(name)), case_count)) for name in targets}
    log_probability, scored_count = np.empty(case_count), 0
    for batch in predict_cases(network, codes, targets):
        progress(scored_count / case_count, "scoring the cases")
        scored_count += len(batch.cases)
        log_probability[batch.cases] = batch.log_probability
        with np.errstate(invalid="ignore"):
            for forecast, weights in zip(forecasts.values(), batch.weights, strict=True):
                forecast[:, batch.cases] = weights / weights.sum(axis=0)
    return forecasts, log_probability
