"""Arcs between variables with so many states that BIC rejects their table whatever the counts.

BIC charges for every cell, although most are empty. The marginal likelihood under a Dirichlet prior
that shrinks each row towards the child's marginal charges only for the cells that are in use.
"""

from itertools import combinations

import numpy as np

from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.counts import count_groups
from bnapp.learning.dag_builder import DAGBuilder
from bnapp.learning.scores import MAX_FAMILY_CELLS
from bnapp.model.arrays import Bools, Floats
from bnapp.model.dataset import CountSource
from bnapp.model.progress import Progress

MIN_STATES, MIN_CELLS = 33, 250
"""A table is sparse if one variable has this many states, and it has this many cells."""
_CONCENTRATIONS = np.array([0.01, 0.1, 1, 10])
"""The pseudo-count of a cell, on average."""
_MIN_LOG_BAYES_FACTOR = 15.0


def add_sparse_arcs(
    data: CountSource, arcs: Bools, constraints: StructureConstraints, progress: Progress
) -> Bools:
    """Give variables without a parent one each, from the maximum spanning forest of the gains."""
    sizes, is_root = constraints.sizes or (), ~arcs.any(axis=0)
    if max(sizes, default=0) < MIN_STATES or not constraints.max_parents:
        return arcs
    is_open = constraints.allowed & is_root & ~arcs.T
    pairs = [
        (u, v)
        for u, v in combinations(range(len(sizes)), 2)
        if (is_open[u, v] or is_open[v, u]) and max(sizes[u], sizes[v]) >= MIN_STATES
        if MIN_CELLS <= sizes[u] * sizes[v] <= MAX_FAMILY_CELLS
    ]
    gains, names = np.zeros(arcs.shape), data.variables
    tables = count_groups(data, [[names[u], names[v]] for u, v in pairs]) if pairs else ()
    for index, ((u, v), table) in enumerate(zip(pairs, tables, strict=True)):
        progress(index / len(pairs), "measuring each pair")
        gains[u, v] = gains[v, u] = compute_log_bayes_factor(table)
    gains[~is_open | (gains < _MIN_LOG_BAYES_FACTOR)] = 0
    # Prim's algorithm. A tree starts at the first column that can be a parent of another.
    dag, is_attached = DAGBuilder(constraints, arcs), ~is_root
    while (is_pending := gains.any(axis=1)).any():
        if not (frontier := gains * is_attached[:, None]).any():
            is_source = is_pending & ~gains.any(axis=0)
            root = (is_source if is_source.any() else is_pending).argmax()
            is_attached[root], gains[:, root] = True, 0
            continue
        parent, child = map(int, np.unravel_index(frontier.round(6).argmax(), gains.shape))
        gains[parent, child] = 0
        if not dag.descendant_masks[child] >> parent & 1:
            dag.add_arc(parent, child)
            is_attached[child], gains[:, child] = True, 0
    return dag.adjacency


def compute_log_bayes_factor(table: Floats) -> float:
    """Return the evidence for dependence in a table of two variables, at the best concentration."""
    from scipy.special import gammaln

    if not (case_count := table.sum()):
        return 0.0
    rows, columns = table.nonzero()
    counts, row_totals, column_totals = table[rows, columns], table.sum(axis=1), table.sum(axis=0)
    marginal = column_totals[columns] / case_count
    pseudo_totals = _CONCENTRATIONS[:, None] * np.count_nonzero(column_totals)
    pseudo_counts = pseudo_totals * marginal
    cell_terms = (gammaln(pseudo_counts + counts) - gammaln(pseudo_counts)).sum(axis=1)
    row_terms = (gammaln(pseudo_totals + row_totals) - gammaln(pseudo_totals)).sum(axis=1)
    return float((cell_terms - row_terms).max() - counts @ np.log(marginal))
