"""The information that each arc of a graph carries, and which arcs are reversible."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bnapp.learning import messages
from bnapp.learning.equivalence import cpdag
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.learning.parameters import count_families
from bnapp.learning.scores import BIC, LOG_LIKELIHOOD, score_table
from bnapp.model.arguments import GraphLike, to_graph
from bnapp.model.arrays import Floats
from bnapp.model.dataset import CountSource
from bnapp.model.graph import Arc, Graph
from bnapp.model.immutable import FrozenDict

if TYPE_CHECKING:
    import pandas as pd

_MAX_NUMERIC_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class GraphSummary:
    """The result of `summarise`, which documents the attributes."""

    graph: Graph
    information: Mapping[Arc, float]
    unsettled: frozenset[Arc]
    cases: int
    incomplete: int
    bic: float | None
    is_bic_relative: bool = False

    @property
    def isolated(self) -> list[str]:
        endpoints = {name for arc in self.graph.arcs for name in arc}
        return [name for name in self.graph.variables if name not in endpoints]

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows = [(*arc, bits, arc not in self.unsettled) for arc, bits in self.information.items()]
        return pd.DataFrame(rows, columns=["from", "to", "information", "settled"])

    @property
    def sentence(self) -> str:
        return messages.describe_graph(self)


def summarise(data: DataInput, arcs: GraphLike, known: Iterable[Arc] = ()) -> GraphSummary:
    """Measure the information of each arc, and find the arcs that data cannot orient.

    The information of an arc is the mutual information of its endpoints given the child's other
    parents, in bits per case. With numeric columns, it is estimated by regressions on the values
    of at most 50,000 random rows.

    Parameters
    ----------
    data
        A `Dataset`, or a data frame, which is read as by `read_data`.
    arcs
        (parent, child) pairs of columns, a `Graph` or a `Network`.
    known
        Arcs whose direction is background knowledge.

    Returns
    -------
    A `GraphSummary` with `graph`, `information` (by arc, descending), `unsettled` (the reversible
    arcs), `isolated` (the variables with no arc), `cases`, `incomplete` (the cases with a missing
    value), `bic` (None unless all cases are complete) and `sentence`. With numeric columns, BIC is
    that of the regressions less that of the graph without arcs, and `is_bic_relative` is True.
    Its `table` has the columns `from`, `to`, `information` and `settled`.

    Raises
    ------
    InputError
        If `data` is empty, or `arcs` names an unknown column or has a cycle.
    """
    data = to_count_source(data)
    graph, incomplete_count = to_graph(arcs, data.variables, strict=True), data.incomplete_cases
    if data.numeric_variables:
        nats, bic = _measure_regressions(data, graph)
    else:
        tables = count_families(data, graph)
        nats = _measure_tables(tables, graph)
        bic = None if incomplete_count else sum(score_table(BIC, t) for t in tables.values())
    bits = {arc: value / math.log(2) for arc, value in nats.items()}
    information = FrozenDict(sorted(bits.items(), key=lambda item: -round(item[1], 12)))
    edges, case_count = frozenset(cpdag(graph, known).undirected), round(data.case_count)
    return GraphSummary(
        graph,
        information,
        edges,
        case_count,
        round(incomplete_count),
        bic,
        bool(data.numeric_variables),
    )


def _measure_tables(tables: Mapping[str, Floats], graph: Graph) -> dict[Arc, float]:
    information = {}
    for name, table in tables.items():
        for axis, parent in enumerate(graph.parents(name)):
            loss = score_table(LOG_LIKELIHOOD, table) - score_table(LOG_LIKELIHOOD, table.sum(axis))
            information[parent, name] = max(loss, 0) / (float(table.sum()) or 1)
    return information


def _measure_regressions(data: CountSource, graph: Graph) -> tuple[dict[Arc, float], float | None]:
    from bnapp.learning.mixed.graph_scores import MixedGraphScores

    scores = MixedGraphScores(data.sample_rows(_MAX_NUMERIC_ROWS, create_rng(0)), [graph])
    nats = {arc: scores.compute_information(arc, graph.parents(arc[1])) for arc in graph.arcs}
    gains = (scores.score_family(name, graph.parents(name)) for name in graph.variables)
    return nats, None if data.incomplete_cases else math.fsum(gains)
