"""The Chow-Liu tree: the spanning tree with the maximum total mutual information.

Tree-augmented naive Bayes (TAN) builds it on the other variables, conditional on the group.
"""

import numpy as np

from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.dag_builder import build_constrained_dag
from bnapp.learning.scores import FamilyScore
from bnapp.model.arrays import Bools
from bnapp.model.progress import Progress


def build_tree(
    likelihood: FamilyScore, constraints: StructureConstraints, group: list[int], progress: Progress
) -> Bools:
    """Return the tree given the variables in `group`, rooted at the first column if allowed."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    node_count = len(constraints.variables)
    nodes = [v for v in range(node_count) if v not in group]
    information = np.zeros((node_count, node_count))
    for child in nodes:
        progress(child / node_count, "measuring each pair")
        is_pair = (np.arange(node_count) < child) & ~np.isin(range(node_count), group)
        information[child, is_pair] = likelihood.compute_deltas(child, (*group,), is_pair)[is_pair]
    information = np.maximum(information + information.T, 0).round(6)
    # scipy reads weight 0 as no edge. Required pairs rank first and forbidden pairs last.
    weights = np.where(constraints.allowed | constraints.allowed.T, 2 + information, 1)
    weights[constraints.required | constraints.required.T] = 2 * weights.max()
    tree = minimum_spanning_tree(-np.triu(weights[np.ix_(nodes, nodes)], 1))
    order, predecessors = breadth_first_order(tree, 0, directed=False)
    edges = [(nodes[predecessors[v]], nodes[v]) for v in order[1:]]
    return build_constrained_dag(constraints, (), edges, information.item)
