"""Decomposable structure scores. A graph's score is the sum over its families; higher is better.

For a variable with r states, q parent configurations, counts N_jk and N cases:

    BIC  = Σ N_jk log(N_jk / N_j) - q (r - 1) log(N) / 2
    BDeu = Σ [log Γ(N_jk + a/qr) - log Γ(a/qr)] - Σ [log Γ(N_j + a/q) - log Γ(a/q)]

where a is the equivalent sample size.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bnapp.learning.family_counts import FamilyCounter
from bnapp.learning.inputs import DataInput, to_count_source
from bnapp.learning.parameters import count_families
from bnapp.model.arguments import GraphLike, check_choice, to_graph
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.checks import check_number
from bnapp.model.errors import InputError

MAX_FAMILY_CELLS = 1_000_000
"""The largest table that a search gives to a variable."""
_MAX_BATCH_CELLS = 2_000_000
_MIN_PRUNED_CELLS = 500
"""Up to this size, counting a table is faster than testing whether it can be pruned."""


class FamilyScore(Protocol):
    """What a search needs of a score, on counts or on any other statistics of indexed variables."""

    case_count: float
    """Scales the tolerance for rounding errors."""
    evaluation_count: int
    """The families scored so far: a machine-independent measure of work, for the search budget."""

    def compute_deltas(self, child: int, parents: tuple[int, ...], requested: Bools) -> Floats:
        """Return per variable the score change from adding it to, or removing it from, `parents`.

        `parents` is sorted. An entry that is not `requested` may be NaN; -inf excludes an arc.
        Searches repeat calls and do not modify the result, so an implementation should cache it.
        """


class TableScore(Protocol):
    """The score of a family's contingency table: a fit term minus a penalty."""

    def compute_fit(self, counts: Floats, configuration_count: Any) -> Floats:
        """Return the fit of each table in `counts`, of shape (configurations, states, tables)."""

    def compute_penalty(self, parameter_count: Any, case_count: Any, /) -> Any: ...

    def compute_max_gain(self, table: Floats, sizes: Ints) -> Floats:
        """Return an upper bound on the fit that a new parent with each of `sizes` states adds."""


@dataclass(frozen=True)
class PenalizedLikelihood:
    compute_penalty: Callable[[Any, Any], Any]

    def compute_fit(self, counts: Floats, configuration_count: Any) -> Floats:
        cell_terms, row_terms = (n * np.log(np.maximum(n, 1e-300)) for n in (counts, counts.sum(1)))
        return cell_terms.sum(axis=(0, 1)) - row_terms.sum(axis=0)

    def compute_max_gain(self, table: Floats, sizes: Ints) -> Floats:
        counts = table.reshape(-1, table.shape[-1], 1)
        return np.minimum(-self.compute_fit(counts, len(counts)), counts.sum() * np.log(sizes))


@dataclass(frozen=True)
class BDeuScore:
    sample_size: float

    def compute_fit(self, counts: Floats, configuration_count: Any) -> Floats:
        pseudo_counts = self.sample_size / configuration_count / counts.shape[1]
        return compute_log_marginal_likelihood(counts, np.reshape(pseudo_counts, (1, 1, -1)))

    def compute_penalty(self, parameter_count: Any, case_count: Any) -> Any:
        return 0.0

    def compute_max_gain(self, table: Floats, sizes: Ints) -> Floats:
        return np.full(len(sizes), np.inf)


LOG_LIKELIHOOD = PenalizedLikelihood(lambda parameter_count, case_count: 0.0)
# Below two cases, the penalty would fall to zero and then become negative.
BIC = PenalizedLikelihood(
    lambda parameter_count, case_count: np.log(np.maximum(case_count, 2)) / 2 * parameter_count
)


def create_g_test_score(significance: float) -> TableScore:
    """Return a score whose delta is positive if the G test rejects independence of the new arc."""
    from scipy.special import chdtri

    return PenalizedLikelihood(lambda dof, _: chdtri(np.maximum(dof, 1), significance) / 2)


def create_score(name: str, sample_size: float) -> TableScore:
    check_choice(name, "score", ("bic", "bdeu"))
    check_number(sample_size, "The equivalent sample size (`sample_size`)", 0.001, 1_000_000)
    return BIC if name == "bic" else BDeuScore(sample_size)


def score_table(score: TableScore, table: Floats) -> float:
    """Return the score of a family's counts, whose last axis is the child."""
    counts = table.reshape(-1, table.shape[-1], 1)
    penalty = score.compute_penalty(len(counts) * (counts.shape[1] - 1), counts.sum())
    return float(score.compute_fit(counts, len(counts))[0] - penalty)


def compute_log_marginal_likelihood(counts: Floats, pseudo_counts: Floats) -> Floats:
    """Return the Dirichlet-multinomial log marginal likelihood of each table in `counts`.

        Σ_jk [log Γ(a_jk + N_jk) - log Γ(a_jk)] - Σ_j [log Γ(a_j + N_j) - log Γ(a_j)]

    `counts` has shape (configurations, states, tables). `pseudo_counts` has three axes too, each of
    that length or 1. A cell with pseudo-count 0 contributes 0 if it is empty, and otherwise -inf.
    """
    from scipy.special import gammaln

    def sum_log_rising_factorials(starts: Floats, steps: Floats) -> Floats:
        if not starts.all():
            starts = np.where(steps > 0, starts, 1)
        return (gammaln(starts + steps) - gammaln(starts)).sum(axis=(0, 1))

    pseudo_totals = pseudo_counts.sum(axis=1, keepdims=True)
    pseudo_totals = pseudo_totals * (counts.shape[1] // pseudo_counts.shape[1])
    normalisers = sum_log_rising_factorials(pseudo_totals, counts.sum(axis=1, keepdims=True))
    return sum_log_rising_factorials(pseudo_counts, counts) - normalisers


def graph_score(
    data: DataInput, arcs: GraphLike, score: str = "bic", sample_size: float = 1.0
) -> float:
    """Compute the BIC or BDeu score of a graph on complete data, as pgmpy defines them.

    Parameters
    ----------
    data
        A `Dataset`, or a data frame, which is read as by `read_data`.
    arcs
        (parent, child) pairs of columns, a `Graph` or a `Network`.
    score
        "bic" or "bdeu".
    sample_size
        The equivalent sample size of BDeu, from 0.001 to 1,000,000.

    Returns
    -------
    The sum of the family scores of all columns, in nats. Higher is better.

    Raises
    ------
    InputError
        If a value is missing, or an argument is invalid.
    """
    data = to_count_source(data)
    if data.incomplete_cases:
        raise InputError(
            f"BIC and BDeu need complete rows, and `data` has {data.incomplete_cases:,.0f} cases "
            "with missing values. Compare models with `cross_validate` instead."
        )
    tables = count_families(data, to_graph(arcs, data.variables, strict=True)).values()
    return sum(score_table(create_score(score, sample_size), table) for table in tables)


class ScoreDeltaCache:
    """The `FamilyScore` of discrete data. Each delta is computed once.

    A delta compares two scores on the same rows, so it is valid even with missing values.
    """

    def __init__(self, counter: FamilyCounter, score: TableScore) -> None:
        self._counter, self._score, self._max_size = counter, score, counter.sizes.max()
        self.case_count, self.evaluation_count = counter.case_count, 0
        self._cache: dict[tuple[int, tuple[int, ...]], Floats] = {}

    def compute_deltas(self, child: int, parents: tuple[int, ...], requested: Bools) -> Floats:
        if (deltas := self._cache.get((child, parents))) is None:
            deltas = self._cache[child, parents] = np.full(len(requested), np.nan)
            deltas[child] = -np.inf
            for index, parent in enumerate(parents):
                subset_deltas = self._cache.get((child, parents[:index] + parents[index + 1 :]))
                if subset_deltas is not None and math.isfinite(subset_deltas.item(parent)):
                    deltas[parent] = -subset_deltas.item(parent)
        is_pending = requested & np.isnan(deltas)
        if not np.count_nonzero(is_pending):
            return deltas
        family = (*parents, child)
        table = self._counter.count_family(family)
        if axes := [axis for axis, parent in enumerate(parents) if is_pending[parent]]:
            current_score = score_table(self._score, table)
            for axis in axes:
                deltas[parents[axis]] = score_table(self._score, table.sum(axis)) - current_score
                is_pending[parents[axis]] = False
        candidates: Ints = is_pending.nonzero()[0]
        self.evaluation_count += len(candidates)
        batches = [candidates]
        if table.size * self._max_size > _MIN_PRUNED_CELLS and candidates.size:
            deltas[candidates] = -np.inf
            candidates = self._prune_candidates(table, candidates)
            batch_ids = self._counter.sizes[candidates].cumsum() * table.size // _MAX_BATCH_CELLS
            batches = np.split(candidates, np.flatnonzero(np.diff(batch_ids)) + 1)
        for batch in filter(len, batches):
            deltas[batch] = self._score_additions(family, table, batch)
        return deltas

    def _prune_candidates(self, table: Floats, candidates: Ints) -> Ints:
        """Drop the parents that exceed `MAX_FAMILY_CELLS` or whose maximum gain is too low."""
        sizes = self._counter.sizes[candidates]
        added_parameters = (table.size - table.size // table.shape[-1]) * (sizes - 1)
        penalties = self._score.compute_penalty(added_parameters, table.sum())
        can_improve = penalties < self._score.compute_max_gain(table, sizes)
        is_within_limit = sizes * table.size <= MAX_FAMILY_CELLS
        return candidates[can_improve & is_within_limit & (added_parameters > 0)]

    def _score_additions(self, family: tuple[int, ...], table: Floats, candidates: Ints) -> Floats:
        joint = self._counter.count_extensions(family, table, candidates)
        counts, sizes = table.reshape(-1, table.shape[-1], 1), self._counter.sizes[candidates]
        (configuration_count, state_count, _), starts = counts.shape, sizes.cumsum() - sizes
        joint = joint.reshape(configuration_count, state_count, -1)
        if table.size > _MIN_PRUNED_CELLS:
            joint = joint[counts.any(axis=(1, 2))]
        if not self._counter.is_complete:
            counts = np.add.reduceat(joint, starts, axis=2)
        case_count = self.case_count if self._counter.is_complete else counts.sum(axis=(0, 1))
        state_fits = self._score.compute_fit(joint, configuration_count * sizes.repeat(sizes))
        current_fit = self._score.compute_fit(counts, configuration_count)
        added_parameters = configuration_count * (state_count - 1) * (sizes - 1)
        penalties = self._score.compute_penalty(added_parameters, case_count)
        return np.add.reduceat(state_fits, starts) - current_fit - penalties
