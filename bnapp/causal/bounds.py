"""Manski's bounds on an effect that is not identifiable.

    P(x, y) ≤ P(y | do(x)) ≤ P(x, y) + 1 − P(x)

By consistency, cases observed at x keep their outcome under do(x); the others are unconstrained. An
instrument, which affects the outcome only through the treatment, gives one such interval for each
of its states, and the effect lies in their intersection.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from bnapp.causal import source as sources
from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.identification import Identification
from bnapp.causal.query import CausalQuery
from bnapp.causal.separation import find_open_path
from bnapp.causal.source import Outcome, Source, Subgroup
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network

# With fewer cases in an instrument's state, sampling error would narrow the bounds.
MIN_INSTRUMENT_CASES = 100


@dataclass(frozen=True, eq=False)
class Bounds:
    """Bounds at the levels that occur. They treat the observed proportions as exact."""

    outcome: Outcome
    levels: tuple[str, ...]
    seen: Floats
    low: Floats
    high: Floats
    instruments: tuple[str, ...]

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> DataFrame:
        rows = zip(self.levels, self.seen, self.low, self.high, strict=True)
        return build_frame(rows, ["level", "seen", "low", "high"])


class NotIdentifiableError(InputError):
    """The observed distribution does not determine the effect.

    Parameters
    ----------
    message
        The error message.
    verdict
        The result of `identify`.
    bounds
        Manski's bounds on the effect.

    Attributes
    ----------
    verdict
        The result of `identify`, whose `obstacle` names the hidden causes.
    bounds
        `outcome`, `levels`, `seen`, `low`, `high`, `instruments` (those that narrow the bounds)
        and `table`, with the columns level, seen, low and high. None for a mean, and for a
        subgroup that the treatment affects.
    """

    def __init__(
        self, message: str, verdict: Identification | None = None, bounds: Bounds | None = None
    ) -> None:
        super().__init__(message)
        self.verdict, self.bounds = verdict, bounds


def compute_bounds(
    source: Source, query: CausalQuery, outcome: Outcome, given: Subgroup
) -> Bounds | None:
    """Return None for a mean, which is unbounded, or a subgroup that the treatment affects."""
    if outcome.is_number or query.post_treatment_conditions:
        return None
    levels = sources.list_levels(source, query.treatments)
    indicator = sources.get_outcome_values(source, outcome)
    min_cases = 0 if isinstance(source, Network) else MIN_INSTRUMENT_CASES

    def tabulate_strata(*instrument: str) -> Floats:
        variables = [*instrument, *query.treatments, query.outcome]
        table = sources.tabulate_joint(source, variables, given, query.outcome)
        return table.reshape(-1, len(levels), len(indicator))

    def intersect_bounds(tables: Floats) -> tuple[Floats, Floats]:
        joint = tables / tables.sum((1, 2), keepdims=True)
        lower, upper = joint @ indicator, 1 - joint @ (1 - indicator)
        return lower.max(0, initial=0), upper.min(0, initial=1)

    pooled_table = tabulate_strata()
    if not (is_present := pooled_table[0].sum(1) > 0).any():
        return None
    (low, high), instruments = intersect_bounds(pooled_table), []
    for name in _find_instruments(query):
        tables = tabulate_strata(name)
        new_low, new_high = intersect_bounds(tables[tables.sum((1, 2)) > min_cases])
        new_low, new_high = np.maximum(low, new_low), np.minimum(high, new_high)
        # An empty intersection falsifies the instrument.
        if (new_low <= new_high).all() and (new_high - new_low < high - low - 1e-9).any():
            low, high = new_low, new_high
            instruments.append(name)
    observed_means = pooled_table[0, is_present] @ indicator / pooled_table[0, is_present].sum(1)
    labels, low, high = tuple(compress(levels, is_present)), low[is_present], high[is_present]
    return Bounds(outcome, labels, observed_means, low, high, tuple(instruments))


def _find_instruments(query: CausalQuery) -> list[str]:
    graph, x, given = query.graph, query.treatments, query.given
    do_graph = graph.remove_arcs(into=x)
    candidates = query.sort_variables(query.covariates - query.affected)
    nodes = [z for z in candidates if find_open_path(graph, [z], x, given)]
    return [z for z in nodes if not find_open_path(do_graph, [z], [query.outcome], x + given)]
