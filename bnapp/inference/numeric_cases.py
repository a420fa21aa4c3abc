"""Predictions and likelihoods for many rows of values, on a network with regressions.

A row's prediction depends only on the missing values that are connected to the target through other
missing values. Where these have few joint states, they are summed out over their bins, exactly as
by `posteriors`. Otherwise they are sampled.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bnapp.inference.conditional_summaries import list_required_variables, summarise_conditional
from bnapp.inference.likelihood_weighting import draw_particles, normalise_log_weights
from bnapp.inference.propagation import compute_log
from bnapp.model.arrays import Bools, Floats, Ints, find_unique_columns, iter_blocks
from bnapp.model.compilation import compile_log_likelihoods, compile_table, find_states
from bnapp.model.cpds import LogisticCPD
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.numeric import Columns, NumericSummary, select_rows
from bnapp.model.progress import Progress, ignore_progress

_MAX_ROW_CELLS, _MAX_TOTAL_CELLS, _GROUP_CELLS = 200_000, 5_000_000, 15_000
"""Limits on the joint states that are summed. Each group of rows costs `_GROUP_CELLS` more."""
_MIN_PARTICLES, _MAX_PARTICLES, _TOTAL_PARTICLES = 256, 4_096, 250_000
_BLOCK_CELLS, _SUMMARY_BLOCK_ROWS = 100_000, 2_048


@dataclass(frozen=True, eq=False)
class RowPredictions:
    probabilities: Floats
    """Of shape (states, rows). NaN where the row's other values are impossible."""
    is_exact: Bools
    summary: NumericSummary | None
    """For a numeric target, arrays by row."""

    def __post_init__(self) -> None:
        freeze_fields(self)


def predict_rows(
    network: Network, columns: Columns, target: str, progress: Progress = ignore_progress
) -> RowPredictions:
    """Return the distribution of `target` given each row's other values, as `posteriors` does.

    `columns` is as from `Dataset.to_columns(network)`. An absent column is missing in every row.
    """
    row_count = len(next(iter(columns.values())))
    missing_column = np.full(row_count, np.nan)
    columns = {name: columns.get(name, missing_column) for name in network.variables}
    columns[target] = missing_column
    probabilities = np.empty((row_count, len(network.states(target))))
    is_exact, budget = np.zeros(row_count, bool), _MAX_TOTAL_CELLS
    for rows, free_names, factor_names in _iter_groups(network, columns, target):
        progress(is_exact.mean(), "scoring the cases")
        cell_count = math.prod(len(network.states(name)) for name in free_names)
        if len(free_names) > 1:
            cost = cell_count * len(rows) + _GROUP_CELLS
            if cell_count > _MAX_ROW_CELLS or cost > budget:
                continue
            budget -= cost
        for block in iter_blocks(len(rows), max(1, _BLOCK_CELLS // cell_count)):
            arguments = network, columns, rows[block], free_names, factor_names
            probabilities[rows[block]] = _sum_over_bins(*arguments)
        is_exact[rows] = True
    for rows, particle_count in _iter_sampled_blocks(np.flatnonzero(~is_exact)):
        progress(rows[0] / row_count, "scoring the incomplete cases")
        block_columns = select_rows(columns, rows)
        probabilities[rows] = _estimate_by_sampling(network, block_columns, target, particle_count)
    with np.errstate(invalid="ignore"):
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    is_numeric = target in network.scales
    summary = _summarise_rows(network, columns, target, probabilities) if is_numeric else None
    return RowPredictions(probabilities.T, is_exact, summary)


def compute_row_log_likelihoods(network: Network, columns: Columns) -> Floats:
    """Return the log probability, or density, of each row's observed values.

    It is estimated by sampling for a row in which an observed variable has a missing ancestor.
    """
    row_count = len(next(iter(columns.values())))
    observed_names = [name for name, values in columns.items() if not np.isnan(values).all()]
    if not (names := network.graph.ancestors(observed_names)):
        return np.zeros(row_count)
    columns = {name: columns.get(name, np.full(row_count, np.nan)) for name in names}
    is_incomplete = np.any([np.isnan(values) for values in columns.values()], axis=0)
    complete_rows, result = np.flatnonzero(~is_incomplete), np.empty(row_count)
    blocks = [(complete_rows[block], 1) for block in iter_blocks(len(complete_rows))]
    rng = np.random.default_rng(0)
    for rows, particle_count in (*blocks, *_iter_sampled_blocks(np.flatnonzero(is_incomplete))):
        block_columns = select_rows(columns, rows)
        _, log_weights = draw_particles(network, block_columns, particle_count, rng, network.scales)
        result[rows] = normalise_log_weights(log_weights)[1]
    return result


def _iter_groups(
    network: Network, columns: Columns, target: str
) -> Iterator[tuple[Ints, list[str], list[str]]]:
    """Yield rows, their variables to sum over (`target` first) and their CPDs, cheapest first."""
    patterns, pattern_indices = find_unique_columns(np.isnan(np.array([*columns.values()])))
    families = [list(family) for family in network.structure.families]
    is_free = np.zeros_like(patterns)
    is_free[network.index(target)] = True
    is_relevant, is_used = ~patterns | is_free, np.zeros_like(patterns)
    for child in map(network.index, reversed(network.graph.order)):
        is_relevant[families[child]] |= is_relevant[child]
    free_count = 0
    while free_count < (free_count := is_free.sum()):
        for child, family in enumerate(families):
            is_used[child] = is_relevant[child] & is_free[family].any(axis=0)
            is_free[family] |= is_used[child] & patterns[family]
    groups, group_indices = find_unique_columns(np.vstack([is_free, is_used]))
    group_indices, names = group_indices[pattern_indices], np.array(network.variables, object)
    row_groups = np.split(group_indices.argsort(kind="stable"), np.bincount(group_indices).cumsum())
    for group in (np.log(network.structure.sizes) @ groups[: len(names)]).argsort(kind="stable"):
        free_names, factor_names = (list(names[mask]) for mask in np.split(groups[:, group], 2))
        yield row_groups[group], sorted(free_names, key=target.__ne__), factor_names


def _sum_over_bins(
    network: Network,
    columns: Columns,
    rows: Ints,
    free_names: list[str],
    factor_names: Sequence[str],
) -> Floats:
    """Return each row's weights for the states of `free_names[0]`."""
    log_joint = np.zeros((len(rows), *(len(network.states(name)) for name in free_names)))
    for name in factor_names:
        family = network.get_family(name)
        observed = {member: columns[member][rows] for member in family if member not in free_names}
        if name in free_names:
            factor = compute_log(compile_table(network, name, observed))
        else:
            factor = compile_log_likelihoods(network, name, observed)
        axes = [1 + free_names.index(member) for member in family if member in free_names]
        factor = factor.reshape(factor.shape + (1,) * (log_joint.ndim - factor.ndim))
        log_joint += np.moveaxis(factor, range(1, 1 + len(axes)), axes)
    weights, _ = normalise_log_weights(log_joint.reshape(len(rows), -1))
    return weights.reshape(*log_joint.shape[:2], -1).sum(axis=2)


def _iter_sampled_blocks(rows: Ints) -> Iterator[tuple[Ints, int]]:
    particle_count = _TOTAL_PARTICLES // max(len(rows), 1)
    particle_count = min(max(particle_count, _MIN_PARTICLES), _MAX_PARTICLES)
    for block in iter_blocks(len(rows), _BLOCK_CELLS // particle_count):
        yield rows[block], particle_count


def _estimate_by_sampling(
    network: Network, columns: Columns, target: str, particle_count: int
) -> Floats:
    """Return each row's weights for the states of `target`, which is missing in `columns`."""
    state_count, row_count = len(network.states(target)), len(columns[target])
    observed_names = [name for name, values in columns.items() if not np.isnan(values).all()]
    columns = {name: columns[name] for name in network.graph.ancestors([target, *observed_names])}
    is_leaf = columns.keys().isdisjoint(network.children(target))
    cpd = network.regressions.get(target)

    def draw_rows(target_values: Floats) -> tuple[dict[str, Floats], Floats]:
        arguments = particle_count, np.random.default_rng(0), network.scales
        return draw_particles(network, {**columns, target: target_values}, *arguments)

    if target not in network.scales and not (is_leaf and cpd):
        # Each state is weighted on the same random numbers, so that a rare one is not missed.
        by_state = [draw_rows(np.full(row_count, float(k)))[1] for k in range(state_count)]
        return normalise_log_weights(normalise_log_weights(np.stack(by_state, axis=1))[1])[0]
    particles, log_weights = draw_rows(columns[target])
    weights, _ = normalise_log_weights(log_weights)
    if isinstance(cpd, LogisticCPD):
        table = cpd.compute_probabilities(particles)
    elif cpd and is_leaf:
        table = cpd.compute_bin_probabilities(particles, network.scales[target], state_count)
    else:
        table = np.eye(state_count)[find_states(network, target, particles[target])]
    table = np.broadcast_to(table, (weights.size, state_count)).reshape(*weights.shape, -1)
    return np.einsum("rp,rps->rs", weights, table)


def _summarise_rows(
    network: Network, columns: Columns, target: str, probabilities: Floats
) -> NumericSummary:
    """Summarize the regressions themselves where the neighbours are known, and else the bins."""
    fields = np.empty((len(NumericSummary._fields), len(probabilities)))
    children, is_observed = network.children(target), {n: ~np.isnan(v) for n, v in columns.items()}
    # A child matters in the rows where it, or one of its descendants, is observed.
    relevance = [
        np.any([is_observed[n] for n in network.graph.descendants([c])], 0) for c in children
    ]
    patterns, pattern_indices = find_unique_columns(np.array([is_observed[target], *relevance]))
    for index, pattern in enumerate(patterns[1:].T):
        relevant_children = list(compress(children, pattern))
        rows = np.flatnonzero(pattern_indices == index)
        names = list_required_variables(network, target, relevant_children) or {target}
        is_direct = np.all([is_observed[name][rows] for name in names], axis=0)
        for block in iter_blocks(len(rows), _SUMMARY_BLOCK_ROWS):
            direct_rows, binned_rows = rows[block][is_direct[block]], rows[block][~is_direct[block]]
            fields[:, binned_rows] = network.scales[target].summarise(probabilities[binned_rows])
            if direct_rows.size:
                values = {name: columns[name][direct_rows] for name in names}
                fields[:, direct_rows] = summarise_conditional(
                    network, target, relevant_children, values
                )
    fields.flags.writeable = False
    return NumericSummary(*fields)
