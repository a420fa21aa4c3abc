"""Credible intervals for posteriors, from the uncertainty of the estimated parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bnapp.inference.cases import compute_batch_size, propagate_batch
from bnapp.inference.program import GradientTarget
from bnapp.inference.propagation import get_feasible_plan
from bnapp.inference.queries import Posteriors, posteriors
from bnapp.learning import messages
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.learning.parameters import DEFAULT_PRIOR, check_prior
from bnapp.learning.replicates import compute_concentrations, iter_replicates
from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Floats, freeze_array, iter_blocks
from bnapp.model.checks import check_number
from bnapp.model.dataset import CountSource
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.evidence import Do, Evidence, Given, find_state_span
from bnapp.model.immutable import FrozenDict
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress

if TYPE_CHECKING:
    import pandas as pd

MIN_DRAWS, MAX_DRAWS, MAX_PLAN_CELLS = 200, 1_000, 2_000_000
_INTERACTIVE_BUDGET = 2_000_000
"""Plan cells times draws that fit in one page interaction."""
REPLICATE_COUNT = 40
"""Each replicate refits every regression, so there are enough only for a standard deviation."""

type _SummaryKey = tuple[str, str | None]
"""A numeric variable, and the label of one of its ranges or None for its mean."""


@dataclass(frozen=True, eq=False)
class CredibleIntervals:
    """The result of `credible_intervals`, which documents the attributes."""

    posteriors: Posteriors
    low: Floats
    high: Floats
    level: float
    draws: int
    rows: int
    cases: int
    _summary_bounds: Mapping[_SummaryKey, tuple[float, float]]

    def interval(self, variable: str, state: str) -> tuple[float, float]:
        """Return the lower and upper bound for the posterior of a state or a readable range."""
        if (variable, state) in self._summary_bounds:
            return self._summary_bounds[variable, state]
        network = self.posteriors.network
        index = network.get_variable(variable).index(state)
        low, high = (network.slice_states(bounds, variable) for bounds in (self.low, self.high))
        return float(low[index]), float(high[index])

    def get_mean_interval(self, variable: str) -> tuple[float, float]:
        """Return the lower and upper bound for the posterior mean of a numeric variable."""
        check_choice(variable, "numeric variable", self.posteriors.network.scales)
        return self._summary_bounds[variable, None]

    @property
    def table(self) -> pd.DataFrame:
        return self.posteriors.table.assign(low=self.low, high=self.high)


def credible_intervals(
    network: Network,
    data: DataInput,
    given: Given | None = None,
    do: Do | None = None,
    seed: int = 0,
    level: float = 0.95,
    prior: float = DEFAULT_PRIOR,
    progress: Progress = ignore_progress,
) -> CredibleIntervals:
    """Compute an equal-tailed credible interval for every posterior of a fitted network.

    Each table row is drawn 200 to 1,000 times from Dirichlet((N(u) + prior) P(x | u)), where N(u)
    counts the cases in which the entire family is observed, and the query is evaluated for each
    draw. If there are regressions, they are refitted in 40 Bayesian bootstrap replicates, and the
    interval is a normal approximation. The graph and the regressions' terms are treated as known.

    Parameters
    ----------
    network
        A network whose tables were estimated from `data`.
    data
        A `Dataset`, or a data frame, which is read as by `read_data`.
    given
        The findings, as in `posteriors`.
    do
        The interventions, as in `posteriors`.
    seed
        The random seed.
    level
        The probability of the interval, from 0.5 to 0.99.
    prior
        The `prior` of the fit. A value below 1 counts as 1, so that unobserved states are possible.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    A `CredibleIntervals` with `posteriors`, `low` and `high` (aligned with `posteriors.flat`),
    `level`, `draws`, `cases`, `rows` (the cases that match the hard findings and interventions),
    `interval(variable, state)` and, for a numeric variable, `get_mean_interval(variable)`. Its
    `table` has the columns `variable`, `state`, `probability`, `low` and `high`.

    Raises
    ------
    InputError
        If an argument is invalid, `data` does not match `network`, or the evidence is impossible.
    TooLargeError
        If one query needs more than 2,000,000 cells or, with regressions, is answered by sampling.
    """
    check_prior(prior)
    check_number(level, "The interval probability (`level`)", 0.5, 0.99)
    data, rng = to_count_source(data), create_rng(seed)
    if not network.regressions:
        _check_plan_size(network)
    estimate, evidence = posteriors(network, given, do), Evidence.from_findings(network, given, do)
    data, prior = data.align_to(network), max(prior, DEFAULT_PRIOR)
    center = _append_summaries(network, estimate.flat[:, None])[:, 0]
    if network.regressions:
        draws = _append_summaries(
            network, _draw_replicates(estimate, evidence, data, prior, rng, progress)
        )
        low, high = _compute_normal_bounds(center, draws, level, len(network.scales))
    else:
        draws = _append_summaries(
            network, _draw_tables(network, data, evidence, prior, rng, progress)
        )
        draws.sort(axis=1)
        # The expected quantile of the k-th smallest of n draws is k / (n + 1).
        rank = max(round((draws.shape[1] + 1) * (1 - level) / 2), 1)
        low, high = np.minimum(draws[:, rank - 1], center), np.maximum(draws[:, -rank], center)
    count = len(estimate.flat)
    summary_bounds = zip(low[count:].tolist(), high[count:].tolist(), strict=True)
    return CredibleIntervals(
        estimate,
        freeze_array(low[:count]),
        freeze_array(high[:count]),
        level,
        draws.shape[1],
        _count_matching_cases(network, data, evidence),
        round(data.case_count),
        FrozenDict(zip(_list_summaries(network), summary_bounds, strict=True)),
    )


def try_credible_intervals(
    network: Network, data: DataInput, given: Given, do: Do, prior: float, **options: Any
) -> tuple[CredibleIntervals | None, str]:
    """Return the intervals, or None and the reason, for a page on which they are optional."""
    try:
        return credible_intervals(network, data, given, do, prior=prior, **options), ""
    except InputError as error:
        return None, f"{messages.NO_INTERVAL} {error}"


def _check_plan_size(network: Network) -> None:
    if (cell_count := get_feasible_plan(network).cell_count) > MAX_PLAN_CELLS:
        raise TooLargeError(
            f"`network` is too dense for credible intervals: one query needs {cell_count:,} "
            f"cells, and the limit is {MAX_PLAN_CELLS:,}. Learn it with a parent limit."
        )


def _draw_tables(
    network: Network,
    data: CountSource,
    evidence: Evidence,
    prior: float,
    rng: Generator,
    progress: Progress,
) -> Floats:
    """Return the posteriors (states by draws) under Dirichlet draws of every table."""
    structure, tables = (
        network.structure,
        compute_concentrations(network, data, network.variables, prior),
    )
    concentrations = np.concatenate(list(tables.values()), axis=None)[:, None]
    cell_count = get_feasible_plan(network).cell_count
    draw_count = min(max(_INTERACTIVE_BUDGET // cell_count, MIN_DRAWS), MAX_DRAWS)
    draws = np.empty((len(evidence.weights), draw_count))
    for batch in iter_blocks(draw_count, compute_batch_size(network)):
        progress(batch.start / draw_count, "drawing the tables again")
        batch_size = draws[:, batch].shape[1]
        parameters = rng.standard_gamma(concentrations, (len(concentrations), batch_size)) + 1e-300
        for name in network.variables:
            table = network.slice_table(parameters, name)
            table /= table if name in evidence.do else table.sum(axis=-2, keepdims=True)
        vectors = np.repeat(evidence.weights[:, None], batch_size, axis=1)
        state_gradient = propagate_batch(network, parameters, vectors, GradientTarget.STATES)[2]
        draws[:, batch] = state_gradient * vectors
    return draws / np.add.reduceat(draws, structure.state_starts)[structure.state_variable_indices]


def _draw_replicates(
    estimate: Posteriors,
    evidence: Evidence,
    data: CountSource,
    prior: float,
    rng: Generator,
    progress: Progress,
) -> Floats:
    """Return the posteriors (states by draws) of the same query in replicates of the network."""
    if not estimate.exact:
        raise TooLargeError(
            "`network` is too dense for credible intervals: this query is answered by sampling. "
            "Give more findings, or learn it with a parent limit."
        )
    given, do, draws = evidence.given, evidence.do, []
    observed_names = [name for name, value in {**given, **do}.items() if isinstance(value, float)]
    replicates = iter_replicates(estimate.network, data, observed_names, prior, rng)
    for index in range(REPLICATE_COUNT):
        progress(index / REPLICATE_COUNT, "fitting the regressions again")
        draws.append(posteriors(next(replicates), given, do).flat)
    return np.transpose(draws)


def _list_summaries(network: Network) -> list[_SummaryKey]:
    keys = [(name, item.label) for name, scale in network.scales.items() for item in scale.ranges]
    return [*keys, *((name, None) for name in network.scales)]


def _append_summaries(network: Network, draws: Floats) -> Floats:
    """Append to `draws` (states by draws) a row for each of `_list_summaries`."""
    range_rows, mean_rows = [], []
    for name, scale in network.scales.items():
        probabilities = network.slice_states(draws, name)
        range_rows += [probabilities[item.start : item.stop].sum(axis=0) for item in scale.ranges]
        mean_rows.append(scale.summarise(probabilities.T).mean)
    return np.vstack([draws, *range_rows, *mean_rows])


def _compute_normal_bounds(
    center: Floats, draws: Floats, level: float, mean_count: int
) -> tuple[Floats, Floats]:
    """Return `center` plus and minus a t quantile times the standard deviation of `draws`.

    All but the last `mean_count` rows are probabilities, which use the arcsine scale.
    """
    from scipy.special import stdtrit

    count, quantile = len(center) - mean_count, stdtrit(draws.shape[1] - 1, (1 + level) / 2)
    values = np.column_stack([center, draws])
    values[:count] = np.arcsin(np.sqrt(values[:count].clip(0, 1)))
    bounds = values[:, 0] + np.outer([-quantile, quantile], values[:, 1:].std(axis=1, ddof=1))
    bounds[:, :count] = np.sin(bounds[:, :count].clip(0, np.pi / 2)) ** 2
    return np.minimum(bounds[0], center), np.maximum(bounds[1], center)


def _count_matching_cases(network: Network, data: CountSource, evidence: Evidence) -> int:
    """Count the cases that match the hard findings. A number matches the cases in its bin."""
    items = (*evidence.given.items(), *evidence.do.items())
    findings = {name: value for name, value in items if isinstance(value, str | float)}
    [rows] = data.iter_projections([findings])
    is_match = np.ones(len(rows), bool)
    for name, value in findings.items():
        (start, stop), codes = find_state_span(network, name, value), rows.get_column(name)
        is_match &= (start <= codes) & (codes < stop)
    return round(is_match.sum() if rows.weights is None else rows.weights[is_match].sum())
