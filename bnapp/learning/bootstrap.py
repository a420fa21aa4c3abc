"""Arc strength: the proportion of bootstrap resamples whose learned graph has each edge."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bnapp.learning import messages
from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.dag_builder import DAGBuilder
from bnapp.learning.equivalence import cpdag
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.learning.search import MAX_SEARCH_ROWS, StructureSearch
from bnapp.model.checks import check_integer, check_number
from bnapp.model.dataset import Dataset, require_rows
from bnapp.model.graph import Arc, Graph
from bnapp.model.immutable import FrozenDict
from bnapp.model.progress import Progress, ignore_progress

if TYPE_CHECKING:
    import pandas as pd

MAX_RESAMPLES = 10_000
STABILITY_THRESHOLD = 0.85
"""An edge, or its direction, is stable if at least this proportion of the resamples has it."""


@dataclass(frozen=True, eq=False)
class ArcStrengths:
    """The result of `arc_strength`."""

    votes: Mapping[Arc, float]
    """The number of resamples that have each arc in that direction."""
    resamples: int
    rules: StructureConstraints

    def get_strength(self, tail: str, head: str) -> float:
        """Return the proportion of resamples that join the two variables in either direction."""
        return self._count_edge_votes(tail, head) / self.resamples

    def get_direction(self, tail: str, head: str) -> float:
        """Return the proportion of tail → head among the resamples that have the edge, or NaN."""
        return self.votes.get((tail, head), 0) / (self._count_edge_votes(tail, head) or np.nan)

    def _count_edge_votes(self, tail: str, head: str) -> float:
        return self.votes.get((tail, head), 0) + self.votes.get((head, tail), 0)

    @property
    def links(self) -> list[Arc]:
        """Each edge of any resample, in its majority direction, by descending strength."""
        votes = self.votes
        arcs = [arc for arc in votes if (votes[arc], arc[::-1]) > (votes.get(arc[::-1], 0), arc)]
        return sorted(arcs, key=lambda arc: (-self.get_strength(*arc), -votes[arc], arc))

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows = [(*arc, self.get_strength(*arc), self.get_direction(*arc)) for arc in self.links]
        table = pd.DataFrame(rows, columns=["from", "to", "strength", "direction"])
        return table.assign(settled=table["direction"] >= STABILITY_THRESHOLD)

    def consensus(self, threshold: float = 0.5) -> Graph:
        """Build the averaged graph, adding edges by descending strength within the constraints.

        Parameters
        ----------
        threshold
            The minimum strength of an edge, from 0 to 1.

        Returns
        -------
        A `Graph` on all columns.

        Raises
        ------
        InputError
            If `threshold` is out of range.
        """
        check_number(threshold, "The minimum strength (`threshold`)", 0, 1)
        dag = DAGBuilder(self.rules)
        for arc in self.links:
            if self.get_strength(*arc) >= threshold:
                dag.try_add_edge(*map(self.rules.variables.index, arc))
        return self.rules.to_graph(dag.adjacency)

    def sentence(self, graph: Graph) -> str:
        """Describe how well the resamples support the arcs of `graph`."""
        return messages.describe_strengths(self, graph.arcs, STABILITY_THRESHOLD)


def arc_strength(
    data: DataInput,
    resamples: int = 100,
    seed: int = 0,
    progress: Progress = ignore_progress,
    **options: Any,
) -> ArcStrengths:
    """Measure how often each arc is learned from bootstrap resamples of the data.

    Directions are read from each resample's equivalence class, so a reversible arc counts half for
    each direction. Resampling repeats rows, which favours extra arcs, so a strength is not the
    probability that an arc is real. Data with numeric variables is first sampled to at most
    200,000 rows, as for `learn`.

    Parameters
    ----------
    data
        A `Dataset` in memory, or a data frame, which is read as by `read_data`.
    resamples
        The number of resamples, from 1 to 10,000.
    seed
        The random seed.
    progress
        Called with the completed fraction and the name of the current step.
    **options
        The search options of `learn`. `perturbations` defaults to 1.

    Returns
    -------
    An `ArcStrengths` with `votes`, `resamples`, `links`, `consensus(threshold)` and
    `sentence(graph)`. Its `table` has the columns `from`, `to`, `strength`, `direction` and
    `settled`.

    Raises
    ------
    InputError
        If `resamples` is out of range, the rows are in an engine, or as for `learn`.
    """
    check_integer(resamples, "The number of resamples (`resamples`)", 1, MAX_RESAMPLES)
    data = require_rows(to_count_source(data))
    search = StructureSearch.from_options(**{"perturbations": 1} | options)
    constraints, rng = search.build_constraints(data), create_rng(seed)
    if data.numeric_variables:
        data = data.sample_rows(MAX_SEARCH_ROWS, rng)
    else:
        data = replace(data, measurements={})
    votes: dict[Arc, float] = defaultdict(float)
    for index in range(resamples):

        def report_progress(fraction: float, _: str, index: int = index) -> None:
            progress((index + fraction) / resamples, f"resample {index + 1:,} of {resamples:,}")

        report_progress(0, "")
        graph = search.find_graph(_resample_cases(data, rng), rng, report_progress)
        pdag = cpdag(graph, constraints.filter_irreversible(graph.arcs))
        for arc in pdag.directed:
            votes[arc] += 1
        for edge in pdag.undirected:
            votes[edge] += 0.5
            votes[edge[::-1]] += 0.5
    return ArcStrengths(FrozenDict(votes), resamples, constraints)


def _resample_cases(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Draw cases with replacement: rows, or the single cases of a row whose weight is a count."""
    if data.weights is not None and data.numeric_variables:
        from bnapp.learning.mixed.bases import compute_effective_weights

        if (weights := compute_effective_weights(data)) is not data.weights:
            data = replace(data, weights=weights)
            return data.select_rows(np.sort(rng.integers(len(data), size=len(data))))
    if data.weights is None:
        return data.select_rows(np.sort(rng.integers(len(data), size=len(data))))
    counts = rng.multinomial(max(round(data.case_count), 1), data.weights / data.case_count)
    return replace(data, weights=counts.astype(float))
