"""The global monitor: each variable's score, and the Bayes factor between two structures.

The definitions are those of Leonelli, Ramanathan and Wilkerson's bnmonitor. They need only counts,
so rows may have weights.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnapp.inference.propagation import compute_log
from bnapp.learning.counts import count_columns
from bnapp.learning.inputs import create_rng
from bnapp.learning.parameters import count_families
from bnapp.learning.scores import compute_log_marginal_likelihood
from bnapp.model.arguments import GraphLike, to_graph
from bnapp.model.arrays import Floats, Ints, freeze_array
from bnapp.model.dataset import Dataset
from bnapp.model.errors import InputError
from bnapp.model.graph import Graph
from bnapp.model.immutable import FrozenDict
from bnapp.model.limits import check_table_size
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.monitors import messages
from bnapp.monitors.config import DataFrame, MonitorConfig, MonitorInput, build_config, build_frame
from bnapp.monitors.order import RowOrder
from bnapp.monitors.paths import forecast_observed_states

_MAX_POINTS, _MAX_CELLS = 2_000, 5_000_000
MAX_BIC_ROWS, _MIN_BIC_ROWS, _MAX_BIC_POINTS = 500_000, 100, 8


@dataclass(frozen=True, eq=False)
class GlobalScores:
    """The result of `global_monitor`, which documents the attributes."""

    scores: Mapping[str, float]
    cases: Mapping[str, float]
    truncated_variables: tuple[str, ...] = ()
    """The variables that are scored on only some of their parents."""

    @property
    def total(self) -> float:
        return float(np.nansum(list(self.scores.values())))

    @property
    def table(self) -> DataFrame:
        scores, cases = list(self.scores.values()), list(self.cases.values())
        return build_frame({"variable": list(self.scores), "score": scores, "cases": cases})

    @property
    def sentence(self) -> str:
        return messages.describe_global_scores(self)


def global_monitor(
    network: Network,
    data: MonitorInput,
    alpha: float | None = None,
    *,
    tables: str = "learned",
    order_by: RowOrder = None,
) -> GlobalScores:
    """Score each variable by its negative log marginal likelihood. Lower is better.

    The score equals the sum of `-log p` when each row is forecast from the preceding rows.

    Parameters
    ----------
    network
        The network to check.
    data
        A data set, a data frame or a path. Rows may have weights.
    alpha
        The pseudo-count of each row of a table, as for `node_monitor`.
    tables
        "learned", "fixed", "updated" or "in-sample", as for `node_monitor`.
    order_by
        A column or `Shuffled`. Its only effect here is to drop the rows that lack the column.

    Returns
    -------
    GlobalScores
        `table` has `variable`, `score` and `cases`, the number of cases in which the variable and
        its parents are observed. The score is NaN if there are none. `scores` and `cases` map
        variables to the same values, `total` is the sum, and `sentence` summarises it.

    Raises
    ------
    InputError
        If an argument is invalid, or `data` has no rows or lacks a variable whose table is learned.
    """
    return compute_global_scores(build_config(network, data, alpha, tables, order_by))


def compute_global_scores(config: MonitorConfig) -> GlobalScores:
    network, scores, case_counts = config.network, {}, {}
    uses_values = config.forecasts_from_values and isinstance(config.source, Dataset)
    for name, counts in count_families(config.source, network.graph).items():
        case_counts[name] = float(counts.sum())
        if uses_values:
            probabilities = forecast_observed_states(config, name, config.model.get_family(name))
            weights = (
                np.ones(len(probabilities)) if config.data.weights is None else config.data.weights
            )
            is_scored = ~np.isnan(probabilities) & (weights > 0)
            case_counts[name] = float(weights[is_scored].sum())
            log_likelihood = weights[is_scored] @ compute_log(probabilities[is_scored])
        elif config.tables == "fixed":
            with np.errstate(divide="ignore"):
                log_likelihood = counts[counts > 0] @ np.log(network.table(name)[counts > 0])
        else:
            counts = counts.reshape(-1, counts.shape[-1], 1)
            pseudo_counts = config.get_pseudo_counts(name).reshape(counts.shape)
            [log_likelihood] = compute_log_marginal_likelihood(counts, pseudo_counts)
        scores[name] = 0.0 - float(log_likelihood) if case_counts[name] else math.nan
    truncated_names = () if uses_values else tuple(config.truncated_variables)
    return GlobalScores(FrozenDict(scores), FrozenDict(case_counts), truncated_names)


@dataclass(frozen=True, eq=False)
class StructureComparison:
    """The result of `compare_structures`, which documents the attributes."""

    trial: MonitorConfig
    rival: Graph
    scores: Mapping[str, tuple[float, float]]

    @property
    def is_sampled(self) -> bool:
        """Whether the scores are those of a sample of `MAX_BIC_ROWS` cases."""
        return self.trial.numeric_model is not None and len(self.trial.source) > MAX_BIC_ROWS

    @property
    def log_bayes_factors(self) -> dict[str, float]:
        return {name: candidate - baseline for name, (baseline, candidate) in self.scores.items()}

    @property
    def log_bayes_factor(self) -> float:
        return math.fsum(self.log_bayes_factors.values())

    @property
    def table(self) -> DataFrame:
        scores, candidate_scores = np.transpose(list(self.scores.values()))
        columns = {"variable": list(self.scores), "score": scores, "rival_score": candidate_scores}
        return build_frame(columns | {"log_bayes_factor": candidate_scores - scores})

    @cached_property
    def running(self) -> tuple[Ints, Floats]:
        """Up to 2,000 row counts, and the log Bayes factor of that many leading rows."""
        config, other, row_count = self.trial, self.rival, len(self.trial.data)
        network = config.model
        if config.order_by is None:
            config.check_no_weights("The running Bayes factor")
        names = [v for v in config.data.variables if {*network.parents(v)} != {*other.parents(v)}]
        if config.numeric_model:
            return _compute_running_bic(config, other, names, self.log_bayes_factor)
        sizes = [_count_cells(network, g, name) for g in (network.graph, other) for name in names]
        point_count = max(1, min(row_count, _MAX_POINTS, _MAX_CELLS // max(sizes, default=1)))
        checkpoints = np.arange(1, point_count + 1) * row_count // point_count
        periods = np.repeat(np.arange(point_count, dtype=np.int16), np.diff(checkpoints, prepend=0))
        scores = (_score_both_structures(config, other, name, periods) for name in names)
        total = sum((other_score - score for score, other_score in scores), np.zeros(point_count))
        return freeze_array(checkpoints, np.intp), freeze_array(total)

    @property
    def running_table(self) -> DataFrame:
        checkpoints, values = self.running
        rows = self.trial.row_numbers[checkpoints - 1]
        return build_frame({"rows_so_far": checkpoints, "row": rows, "log_bayes_factor": values})

    def sentence(self, ours: str = "this model", theirs: str = "the rival") -> str:
        sentence = messages.describe_comparison(self, ours, theirs)
        if self.trial.numeric_model and set(self.rival.arcs) != set(self.trial.model.arcs):
            return f"{sentence} {messages.describe_bic(MAX_BIC_ROWS if self.is_sampled else None)}"
        return sentence


def compare_structures(
    network: Network,
    rival: GraphLike,
    data: MonitorInput,
    alpha: float | None = None,
    *,
    order_by: RowOrder = None,
) -> StructureComparison:
    """Compute the log Bayes factor of the network's structure over another structure.

    Both structures learn their tables from `data`. Each variable is scored on the rows that have
    its parents in both structures. If `network` has regressions, a score is instead minus the BIC
    on the unbinned values, relative to having no parents, with missing values imputed.

    Parameters
    ----------
    network
        The network whose arcs are the first structure.
    rival
        The second structure: arcs, a graph or a network.
    data
        A data set, a data frame or a path. Rows may have weights.
    alpha
        The pseudo-count of each row of a table. By default the largest number of states.
    order_by
        A column or `Shuffled`, which orders the running value. By default the file order.

    Returns
    -------
    StructureComparison
        `log_bayes_factor` is positive if it favours `network`, and `log_bayes_factors` splits it by
        variable. `table` has `variable`, `score`, `rival_score` and `log_bayes_factor`.
        `running_table` has `rows_so_far`, `row` and `log_bayes_factor` at up to 2,000 points. The
        method `sentence()` summarises the evidence.

    Raises
    ------
    InputError
        If an argument is invalid, or no row has a variable with its parents in both structures.
    TooLargeError
        If a table of `rival` exceeds the size limit.
    """
    config = build_config(network, data, alpha, "learned", order_by)
    graph = to_graph(rival, network.variables, strict=True)
    if config.numeric_model:
        rows = config.source.sample_rows(MAX_BIC_ROWS, create_rng(0))
        return StructureComparison(config, graph, _score_regressions(rows, network.graph, graph))
    scores = {}
    for name in network.variables:
        score, candidate_score = _score_both_structures(config, graph, name)
        scores[name] = score.item(), candidate_score.item()
    return StructureComparison(config, graph, FrozenDict(scores))


def compare_with_running_value(
    network: Network,
    rival: Graph,
    data: Dataset,
    alpha: float | None,
    order_by: RowOrder,
    progress: Progress = ignore_progress,
) -> StructureComparison:
    """Like `compare_structures`, but cache `running` if it refits regressions, as a job needs."""
    progress(0.0, "scoring both structures")
    result = compare_structures(network, rival, data, alpha, order_by=order_by)
    if result.trial.numeric_model and result.trial.data.weights is None:
        progress(0.3, "scoring the leading rows")
        _ = result.running
    return result


def _score_regressions(
    data: Dataset, graph: Graph, candidate: Graph, names: Sequence[str] = ()
) -> Mapping[str, tuple[float, float]]:
    """Return the score of each of `names`, or of every variable, in both structures."""
    from bnapp.learning.mixed.graph_scores import MixedGraphScores

    scorer, scores = MixedGraphScores(data, [graph, candidate]), {}
    for name in names or graph.variables:
        score, other_score = (
            scorer.score_family(name, g.parents(name)) for g in (graph, candidate)
        )
        scores[name] = 0.0 - score, 0.0 - other_score
    return FrozenDict(scores)


def _compute_running_bic(
    config: MonitorConfig, candidate: Graph, names: Sequence[str], total: float
) -> tuple[Ints, Floats]:
    """Refit the regressions of `names` to a few prefixes of the rows. The last value is `total`."""
    point_count = min(max(len(config.data) // _MIN_BIC_ROWS, 1), _MAX_BIC_POINTS) if names else 1
    checkpoints, values = np.arange(1, point_count + 1) * len(config.data) // point_count, []
    for row_count in checkpoints[:-1]:
        rows = config.data.select_rows(slice(row_count)).sample_rows(MAX_BIC_ROWS, create_rng(0))
        scores = _score_regressions(rows, config.model.graph, candidate, names).values()
        values.append(math.fsum(other_score - score for score, other_score in scores))
    return freeze_array(checkpoints, np.intp), freeze_array([*values, total])


def _count_cells(network: Network, graph: Graph, name: str) -> int:
    sizes = [len(network.states(member)) for member in (*graph.parents(name), name)]
    return check_table_size(f"The table of {name!r}", sizes)


def _score_both_structures(
    config: MonitorConfig, candidate: Graph, name: str, periods: Ints | None = None
) -> list[Floats]:
    """Return the variable's score in each structure, after each period or after all rows."""
    graph = config.network.graph
    candidate = graph if {*graph.parents(name)} == {*candidate.parents(name)} else candidate
    variables = list(dict.fromkeys([name, *graph.parents(name), *candidate.parents(name)]))
    [data] = config.source.iter_projections([variables])
    # The period is MISSING where either structure lacks a value, so that both use the same rows.
    period_codes, period_count = np.minimum(data.select(variables).codes.min(axis=0), 0), 1
    if (period_codes < 0).all():
        raise InputError(
            f"No row has {name!r} together with its parents in both structures, so they cannot be "
            "compared. Use fewer parents, or rows with fewer missing values."
        )
    if periods is not None:
        period_codes, period_count = period_codes | periods, int(periods[-1]) + 1
    scores, state_count = [], len(data.states(name))
    pseudo_counts = np.full((1, state_count, 1), config.alpha / state_count)
    for structure in (graph, candidate):
        _count_cells(config.network, structure, name)  # Rejects an oversized table by name.
        family = (*structure.parents(name), name)
        sizes = [*(len(data.states(member)) for member in family), period_count]
        counts = count_columns([*map(data.get_column, family), period_codes], sizes, data.weights)
        counts = counts.reshape(-1, state_count, period_count)
        counts = counts[counts.any(axis=(1, 2))].cumsum(axis=2)
        scores.append(0.0 - compute_log_marginal_likelihood(counts, pseudo_counts))
    return scores
