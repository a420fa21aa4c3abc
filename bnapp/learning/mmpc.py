"""Max-min parents and children (MMPC), the skeleton phase of MMHC.

Each variable adds neighbours one at a time. It selects the candidate whose minimum association,
over the small subsets of its current neighbours, is largest, and discards every candidate that such
a subset separates from it. An edge is retained if each endpoint selects the other.
"""

from itertools import combinations

import numpy as np

from bnapp.learning.scores import FamilyScore
from bnapp.model.arrays import Bools
from bnapp.model.progress import Progress

MAX_CONDITIONING_SIZE = 3


def find_skeleton(test: FamilyScore, candidate_pairs: Bools, progress: Progress) -> Bools:
    """Return the dependent `candidate_pairs`. A positive delta of `test` rejects independence."""
    neighbours = np.zeros_like(candidate_pairs)
    for target, is_selected in enumerate(neighbours):
        deltas = test.compute_deltas(target, (), candidate_pairs[target])
        associations = np.where(candidate_pairs[target], deltas, -np.inf)
        while (is_pending := (associations > 0) & ~is_selected).any():
            new_neighbour = int(np.where(is_pending, associations, 0).round(6).argmax())
            old_neighbours = np.flatnonzero(is_selected & (associations > 0)).tolist()
            is_selected[new_neighbour] = True
            for set_size in range(MAX_CONDITIONING_SIZE):
                for subset in combinations(old_neighbours, set_size):
                    progress(target / len(neighbours), "testing for independence")
                    separator, is_active = sorted((*subset, new_neighbour)), associations > 0
                    is_active[separator] = False
                    if is_active.any():
                        deltas = test.compute_deltas(target, tuple(separator), is_active)
                        associations[is_active] = np.minimum(associations, deltas)[is_active]
        is_selected &= associations > 0
    return neighbours & neighbours.T
