"""One effect under every Markov equivalent graph."""

from collections import defaultdict
from dataclasses import astuple, dataclass, replace

from bnapp.causal.effects import effect
from bnapp.causal.estimand import Estimand
from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.identification import Identification, identify_query
from bnapp.causal.result import CausalEffect, IntervalEstimate
from bnapp.causal.source import Source, to_source
from bnapp.learning.equivalence import equivalent_graphs
from bnapp.model.arguments import check_type
from bnapp.model.checks import check_integer
from bnapp.model.errors import InputError
from bnapp.model.progress import Progress, ignore_progress

MAX_GRAPHS = 200


@dataclass(frozen=True)
class EstimandGroup:
    """The equivalent graphs that share one estimand."""

    how: str
    graphs: int
    difference: IntervalEstimate | None


@dataclass(frozen=True)
class EquivalentGraphEffects:
    found: tuple[EstimandGroup, ...]

    @property
    def graphs(self) -> int:
        return sum(group.graphs for group in self.found)

    @property
    def is_truncated(self) -> bool:
        return self.graphs == MAX_GRAPHS

    @property
    def table(self) -> DataFrame:
        rows = [
            (group.how, group.graphs, *(astuple(d) if (d := group.difference) else [None] * 3))
            for group in self.found
        ]
        return build_frame(rows, ["how", "graphs", "difference", "low", "high"])


def over_equivalent_graphs(
    source: Source | DataFrame,
    result: CausalEffect,
    baseline: str | None = None,
    level: str | None = None,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> EquivalentGraphEffects:
    """Estimate an effect under each graph that is Markov equivalent to the assumed one.

    Observational data cannot distinguish these graphs. If their estimates differ, the effect
    depends on an assumption about arc directions. At most 200 graphs are enumerated.

    Parameters
    ----------
    source
        The data set, data frame or network that `result` was computed from.
    result
        A result of `effect`.
    baseline
        The reference level. The default is the first.
    level
        The level to compare with it. The default is the last.
    seed
        The seed of the intervals.
    progress
        A callback that receives the completed fraction and the name of the current step.

    Returns
    -------
    EquivalentGraphEffects
        `graphs`, the total count; `is_truncated`, whether it reached the limit; `found`, one group
        per estimand, starting with the assumed graph's, each with `how` (the criterion), `graphs`
        and `difference` (None if it cannot be estimated); and `table`, with the columns how,
        graphs, difference, low and high.

    Raises
    ------
    InputError
        If `result` has another type, `seed` is invalid, or the levels are not two different ones
        that occur.
    """
    check_type(result, "result", CausalEffect)
    check_integer(seed, "The seed (`seed`)", 0)
    source, outcome = to_source(source), result.outcome.to_argument()
    query, contrast = result.verdict.query, result.contrast(baseline, level)
    identifications: dict[Estimand | None, list[Identification]] = defaultdict(list)
    graphs, groups = equivalent_graphs(query.graph, MAX_GRAPHS), []
    for index, graph in enumerate(graphs):
        if index % 20 == 19:
            progress(index / len(graphs) / 2, "reading the graphs")
        identification = identify_query(replace(query, graph=graph))
        identifications[identification.estimand].append(identification)
    for index, (identification, *duplicates) in enumerate(identifications.values()):
        progress(0.5 + index / len(identifications) / 2, "estimating")
        label, difference = identification.label, None
        arguments = identification.query.graph, query.treatments, outcome, None, query.hidden
        try:
            estimate = effect(source, *arguments, given=result.given, seed=seed)
            difference = estimate.contrast(contrast.baseline, contrast.level).difference
        except InputError as error:
            label = f"{label}: {error}" if identification.identifiable else label
        groups.append(EstimandGroup(label, 1 + len(duplicates), difference))
    return EquivalentGraphEffects(tuple(groups))
