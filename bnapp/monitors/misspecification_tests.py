"""Direct tests of each way in which a table can be misspecified.

In a correct network a variable, given its parents, is independent of its non-descendants (the local
Markov property) and of time, and it follows its table. Each hypothesis has a G test (see
`learning.independence_tests`), with one Bonferroni correction for all of them. A missing arc that
involves a numeric variable has a covariance test on the unbinned values instead.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.cases import propagate_cases
from bnapp.learning.bitset_counts import BitsetCounter
from bnapp.learning.counts import compute_cell_indices, count_columns, find_incomplete_rows
from bnapp.learning.independence_tests import compute_g_statistics, find_strongest_dependence
from bnapp.learning.scores import MAX_FAMILY_CELLS
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import MISSING
from bnapp.model.graph import Graph
from bnapp.model.immutable import FrozenDict
from bnapp.model.network import Network
from bnapp.model.progress import Progress
from bnapp.monitors.config import MonitorConfig

if TYPE_CHECKING:
    from bnapp.learning.mixed.covariance_test import CovarianceTest

_SPLITS = np.array([1, 2, *range(4, 64, 4), 62, 63]) / 64
_FINE_SPLIT_COUNT = 400
_BATCH_CELLS = 2_000_000
_MAX_TRACED_ROWS = 20
_MAX_SCREENED_ARCS = 3
_TABLE_PSEUDO_COUNT = 1e10
"""With this pseudo-count for the table, the independence test is a goodness-of-fit test."""


@dataclass(frozen=True)
class ProportionContrast:
    """The cell that differs most: one state's two proportions in one parent configuration."""

    state: str
    parents: Mapping[str, str]
    first: float
    second: float


@dataclass(frozen=True)
class MisspecificationTest:
    variable: str
    kind: str
    """One of "impossible", "drift", "missing arc", "wrong probabilities" and "poor forecasts"."""
    p_value: float = 1.0
    """Corrected for every test in the overview."""
    strength: float = 0.0
    row: int | None = None
    """The number of the first affected row."""
    other: str = ""
    """For a missing arc, its source variable; for poor forecasts, the kind of monitor."""
    contrast: ProportionContrast | None = None
    """The proportions before and after a drift, or in the table and in the data."""


class DirectTester:
    """Run the direct tests, which together use the fraction `level_fraction` of `level`."""

    def __init__(self, config: MonitorConfig, level: float, level_fraction: float) -> None:
        self.config, self.network, self.level = config, config.network, level
        self.counter = BitsetCounter(config.data)
        names = self.network.variables if config.data.weights is None else ()
        self.drift_names = [name for name in names if name not in config.sorted_variables]
        self.fraction = level_fraction / (1 + bool(self.drift_names) + config.uses_network_tables)

    def run_tests(self, progress: Progress) -> Iterator[MisspecificationTest]:
        """Yield every test's result, significant or not."""
        if self.config.uses_network_tables:
            yield from self._find_impossible_rows()
        drift_strengths = {}
        for index, name in enumerate(self.drift_names):
            progress(index / len(self.network.variables) / 2, "looking for drift")
            test = self._test_drift(name)
            drift_strengths[name] = test.strength
            yield test
        yield from self._test_missing_arcs(drift_strengths, progress)
        if self.config.uses_network_tables:
            yield from map(self._test_goodness_of_fit, self.network.variables)

    def _find_impossible_rows(self) -> Iterator[MisspecificationTest]:
        network, data, row_numbers = self.network, self.config.data, self.config.row_numbers
        has_weight = np.ones(len(data), bool) if data.weights is None else data.weights > 0
        first_rows, is_pending = {}, has_weight & find_incomplete_rows(data)
        for name in network.variables:
            if (is_zero := network.table(name).ravel() == 0).any():
                cells = compute_cell_indices(data, network.get_family(name))
                if (mask := has_weight & np.append(is_zero, False)[cells]).any():
                    first_rows[name], is_pending = int(mask.argmax()), is_pending & ~mask
        if (rows := np.flatnonzero(is_pending)).size and not network.parameters.all():
            # Attribute an incomplete row to the first variable that its predecessors exclude.
            ranks = np.argsort(list(map(network.index, network.graph.order)))
            is_masked = ranks[:, None] > np.arange(len(ranks))
            for row in rows[_is_impossible(network, data.codes[:, rows])][:_MAX_TRACED_ROWS]:
                row_codes = data.codes[:, [row]]
                prefixes = np.where(is_masked, MISSING, row_codes)
                name = network.graph.order[_is_impossible(network, prefixes).argmax()]
                first_rows[name] = min(int(row), first_rows.get(name, len(data)))
        for name, index in first_rows.items():
            yield MisspecificationTest(name, "impossible", 0.0, np.inf, int(row_numbers[index]))

    def _test_drift(self, name: str) -> MisspecificationTest:
        """Compare the rows before and after each of several split points."""
        cells = compute_cell_indices(self.config.data, self.network.get_family(name))
        if len(rows := np.flatnonzero(cells != MISSING)) < 2:
            return MisspecificationTest(name, "drift")
        state_count = len(self.network.states(name))
        parent_codes, codes = np.divmod(cells[rows], state_count)
        # Index only the parent configurations that occur, to limit memory.
        configurations = np.flatnonzero(np.bincount(parent_codes))
        cells = np.searchsorted(configurations, parent_codes) * state_count + codes
        cell_count = len(configurations) * state_count

        def count_splits(fractions: Floats) -> tuple[Ints, Floats, Ints]:
            splits = np.unique((fractions * len(cells)).astype(int).clip(1, len(cells) - 1))
            periods = np.searchsorted(splits, np.arange(len(cells)), "right")
            totals = count_columns([cells, periods], [cell_count, len(splits) + 1], None).cumsum(1)
            joint = np.stack([totals[:, :-1], totals[:, -1:] - totals[:, :-1]], axis=2)
            return splits, joint.reshape(-1, state_count, 2 * len(splits)), np.full(len(splits), 2)

        splits, joint, sizes = count_splits(_SPLITS)
        test, _ = self._run_g_test(name, "drift", joint, sizes, len(self.drift_names) * len(splits))
        if test.p_value > self.level:
            return test
        fine_splits = np.linspace(0, 1, min(_FINE_SPLIT_COUNT, _BATCH_CELLS // cell_count))
        splits, joint, sizes = count_splits(np.concatenate([fine_splits, _SPLITS]))
        index = int(compute_g_statistics(joint, sizes)[0].argmax())
        contrast = self._find_contrast(name, joint[:, :, 2 * index : 2 * index + 2], configurations)
        split_row = rows[splits[index]]
        return replace(test, row=int(self.config.row_numbers[split_row]), contrast=contrast)

    def _test_goodness_of_fit(self, name: str) -> MisspecificationTest:
        network, kind = self.network, "wrong probabilities"
        table = network.table(name).reshape(-1, len(network.states(name)))
        counts = self.counter.count_family(network.structure.families[network.index(name)])
        counts = counts.reshape(table.shape) * (table > 0)  # Zeros are reported as "impossible".
        if not (rows := np.flatnonzero(counts.any(axis=1))).size:
            return MisspecificationTest(name, kind)
        joint = np.stack([table[rows] * _TABLE_PSEUDO_COUNT, counts[rows]], axis=2)
        test, _ = self._run_g_test(name, kind, joint, np.array([2]), len(network.variables))
        return replace(test, contrast=self._find_contrast(name, joint, rows))

    def _find_contrast(self, name: str, joint: Floats, configurations: Ints) -> ProportionContrast:
        """Find the largest standardised increase in `joint`, (configurations, states, 2)."""
        network, totals = self.network, np.maximum(joint.sum(axis=1, keepdims=True), 1e-9)
        proportions, means = joint / totals, joint.sum(axis=2) / totals.sum(axis=2)
        standard_errors = np.sqrt((means * (1 - means) + 1e-12) * (1 / totals).sum(axis=2))
        z_scores = (proportions[:, :, 1] - proportions[:, :, 0]) / standard_errors
        row, code = np.unravel_index(z_scores.argmax(), z_scores.shape)
        parents = FrozenDict(decode_parent_configuration(network, name, configurations[row].item()))
        state = network.states(name)[code]
        return ProportionContrast(state, parents, *proportions[row, code].tolist())

    def _test_missing_arcs(
        self, drift_strengths: dict[str, float], progress: Progress
    ) -> Iterator[MisspecificationTest]:
        """Accept arcs greedily, strongest first, and retest any that would then form a cycle."""
        graph, queue = self.config.model.graph, {}
        candidates = {name: _list_candidate_parents(graph, name) for name in graph.variables}
        test_count = sum(map(len, candidates.values()))
        for index, name in enumerate(graph.variables):
            progress(0.5 + index / len(candidates) / 2, "looking for missing arcs")
            queue[name] = self._find_best_arc(name, candidates[name], test_count)
        while queue:
            ranks = {v: (t.p_value <= self.level, round(t.strength, 6)) for v, t in queue.items()}
            name = max(ranks, key=ranks.__getitem__)
            test = queue.pop(name)
            if test.p_value > self.level:
                yield from (test, *queue.values())
                return
            if test.other in graph.descendants([name]):
                candidates[name] = _list_candidate_parents(graph, name)
                queue[name] = self._find_best_arc(name, candidates[name], test_count)
            # Simultaneous drift makes two variables dependent, but more weakly than either drifts.
            elif drift_strengths.get(name, -np.inf) < test.strength:
                graph = Graph(graph.variables, [*graph.arcs, (test.other, name)])
                yield test

    def _find_best_arc(self, name: str, tails: list[str], test_count: int) -> MisspecificationTest:
        numeric_names = set(self.config.data.numeric_variables)
        family = self.config.model.get_family(name)
        if numeric_names.intersection(family) or family != self.network.get_family(name):
            return self._find_best_mixed_arc(name, tails, test_count)
        table_tails = [tail for tail in tails if tail not in numeric_names]
        numeric_tails = [tail for tail in tails if tail in numeric_names]
        table_test = self._find_best_table_arc(name, table_tails, test_count)
        mixed_test = self._find_best_mixed_arc(name, numeric_tails, test_count)
        return max(table_test, mixed_test, key=lambda test: test.strength)

    @cached_property
    def _covariance_test(self) -> CovarianceTest:
        from bnapp.learning.mixed.covariance_test import CovarianceTest

        return CovarianceTest.from_source(self.config.data)

    def _find_best_mixed_arc(
        self, name: str, tails: list[str], test_count: int
    ) -> MisspecificationTest:
        """Test the candidates that one regression of `name` ranks highest."""
        best_test, model = MisspecificationTest(name, "missing arc"), self.config.model
        if not tails:
            return best_test
        child, parents = model.index(name), [*map(model.index, model.parents(name))]
        indices = np.array([model.index(tail) for tail in tails])
        ranking = self._covariance_test.screen_candidates(child, parents, indices)
        for index in ranking.argsort(kind="stable")[:_MAX_SCREENED_ARCS]:
            if ranking[index] > np.log(self.level) and best_test.other:
                break
            result = self._covariance_test.run_test(int(indices[index]), child, parents)
            if (strength := -result.log_p_value) > best_test.strength or not best_test.other:
                p_value = min(1.0, result.p_value * test_count / self.fraction)
                best_test = replace(
                    best_test, p_value=p_value, strength=strength, other=tails[index]
                )
        return best_test

    def _find_best_table_arc(
        self, name: str, tails: list[str], test_count: int
    ) -> MisspecificationTest:
        network, sizes, kind = self.network, self.counter.sizes, "missing arc"
        family = network.structure.families[network.index(name)]
        counts = self.counter.count_family(family)
        rows, best_test = counts.reshape(-1, counts.shape[-1]), MisspecificationTest(name, kind)
        indices = np.array([network.index(tail) for tail in tails], int)
        indices = indices[sizes[indices] * counts.size <= MAX_FAMILY_CELLS]
        batch_ids = sizes[indices].cumsum() * counts.size // _BATCH_CELLS
        for batch in np.split(indices, np.flatnonzero(np.diff(batch_ids)) + 1):
            if batch.size and counts.any():
                joint = self.counter.count_extensions(family, counts, batch)
                joint = joint.reshape(*rows.shape, -1)[rows.any(axis=1)]
                test, candidate = self._run_g_test(name, kind, joint, sizes[batch], test_count)
                if test.strength > best_test.strength:
                    best_test = replace(test, other=network.variables[batch[candidate]])
        return best_test

    def _run_g_test(
        self, name: str, kind: str, joint: Floats, sizes: Ints, test_count: int
    ) -> tuple[MisspecificationTest, int]:
        """Return the strongest candidate's test, corrected for `test_count`, and its index."""
        result = find_strongest_dependence(joint, sizes)
        p_value = min(1.0, result.p_value * (test_count / self.fraction))
        return MisspecificationTest(name, kind, p_value, result.strength), result.candidate


def decode_parent_configuration(network: Network, name: str, row_index: int) -> dict[str, str]:
    """Return the parents' states in one row of the table of `name`."""
    codes = np.unravel_index(row_index, (*network.table(name).shape[:-1], 1))
    parents = network.parents(name)
    return {parent: network.states(parent)[codes[axis]] for axis, parent in enumerate(parents)}


def _is_impossible(network: Network, codes: Ints) -> Bools:
    batches = propagate_cases(network, codes)
    return np.isneginf(np.concatenate([batch.log_probability for batch in batches]))


def _list_candidate_parents(graph: Graph, name: str) -> list[str]:
    excluded_names = graph.descendants([name]).union(graph.parents(name))
    return [variable for variable in graph.variables if variable not in excluded_names]
