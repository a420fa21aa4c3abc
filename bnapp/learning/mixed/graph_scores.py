"""The scores of given graphs on data with numeric variables."""

from collections.abc import Sequence

import numpy as np

from bnapp.learning.mixed.search import MixedSearch
from bnapp.learning.scores import LOG_LIKELIHOOD
from bnapp.model.dataset import Dataset
from bnapp.model.graph import Arc, Graph


class MixedGraphScores:
    """Scores that are comparable between `graphs`, whose variables are columns of `data`."""

    def __init__(self, data: Dataset, graphs: Sequence[Graph]) -> None:
        self._data, self._search = data, MixedSearch(data, np.random.default_rng(0))
        self.case_count = self._search.data.case_count
        """The effective number of cases. Missing values are imputed."""
        for graph in graphs:
            arcs = np.zeros((len(data.variables),) * 2, bool)
            for parent, child in graph.arcs:
                arcs[data.get_index(parent), data.get_index(child)] = True
            self._search.gram_score.widen_arcs(arcs)

    def score_family(self, child: str, parents: Sequence[str]) -> float:
        """Return the BIC of a family less that of `child` without parents, in nats."""
        score, (index, indices) = self._search.row_score, self._get_indices(child, parents)
        # With many categorical parents, a logistic regression is better than a table.
        functions = score.score_family, score.score_regression
        return max(function(index, indices) - function(index, ()) for function in functions)

    def compute_information(self, arc: Arc, parents: Sequence[str]) -> float:
        """Return the log likelihood per case that `arc` adds to its child's other `parents`."""
        search, (child, indices) = self._search, self._get_indices(arc[1], parents)
        parent = self._data.get_index(arc[0])
        families = indices, tuple(index for index in indices if index != parent)
        if search.data.is_numeric[[child, *indices]].any():
            full, reduced = (search.row_score.score_regression(child, f) for f in families)
            full += search.gram_score.arc_penalties[child][parent]
        else:
            full, reduced = (search.score_table(child, f, LOG_LIKELIHOOD) for f in families)
        return max(float(full - reduced) / self.case_count, 0.0)

    def _get_indices(self, child: str, parents: Sequence[str]) -> tuple[int, tuple[int, ...]]:
        return self._data.get_index(child), tuple(sorted(map(self._data.get_index, parents)))
