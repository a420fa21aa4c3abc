"""Tests of the conditional independences that a graph implies."""

import math
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.separation import find_minimal_separator
from bnapp.causal.source import check_measured_variables, has_unbinned_values
from bnapp.learning.counts import count_states
from bnapp.learning.independence_tests import run_g_test
from bnapp.learning.inputs import DataInput, to_count_source
from bnapp.model.arguments import GraphLike, Names, to_graph, to_names
from bnapp.model.arrays import Floats
from bnapp.model.progress import Progress, ignore_progress

MAX_PAIRS, MAX_TEST_CELLS = 2_000, 1_000_000
SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class ImpliedIndependence:
    first: str
    second: str
    given: tuple[str, ...]
    statistic: float
    freedom: int
    p: float

    def __str__(self) -> str:
        return f"{self.first} ⊥ {self.second}{' | ' * bool(self.given)}{', '.join(self.given)}"


@dataclass(frozen=True, eq=False)
class ImplicationTests:
    claims: tuple[ImpliedIndependence, ...]
    untested: int
    binned: bool = False

    @property
    def corrected(self) -> Floats:
        """The p-values after Holm's correction."""
        p_values = np.array([test.p for test in self.claims]) * np.arange(len(self.claims), 0, -1)
        return np.minimum(np.maximum.accumulate(p_values), 1)

    @property
    def contradicted(self) -> tuple[ImpliedIndependence, ...]:
        return self.claims[: int((self.corrected < SIGNIFICANCE_LEVEL).sum())]

    @property
    def table(self) -> DataFrame:
        tests = zip(self.claims, self.corrected, strict=True)
        rows = [(str(t), t.statistic, t.freedom, t.p, p, p < SIGNIFICANCE_LEVEL) for t, p in tests]
        return build_frame(rows, ["claim", "chi-square", "df", "p", "corrected p", "contradicted"])


def check_graph(
    data: DataInput, arcs: GraphLike, hidden: Names = (), progress: Progress = ignore_progress
) -> ImplicationTests:
    """Test the conditional independences that a graph implies.

    Each pair of measured variables that a measured set d-separates is tested given a minimal such
    set. The G test is used because Pearson's gives false positives at rare states. Holm's
    correction limits the family-wise error rate to 5%. A claim that involves a numeric variable has
    a generalised covariance test on the unbinned values of at most 200,000 rows.

    Parameters
    ----------
    data
        A data set or a data frame.
    arcs
        The causal graph: (cause, effect) pairs, a graph or a network.
    hidden
        The variables of the graph that are not measured.
    progress
        A callback that receives the completed fraction and the name of the current step.

    Returns
    -------
    ImplicationTests
        `claims`, in order of p-value, each with `first`, `second`, `given`, `statistic`, `freedom`
        and `p`; `corrected`, their corrected p-values; `contradicted`, those rejected; `untested`,
        the count of pairs with too few rows or beyond the limits (2,000 pairs of 1,000,000 cells);
        `binned`, whether a rejected test conditions on bins that are read as labels; and `table`,
        with the columns claim, chi-square, df, p, "corrected p" and contradicted.

    Raises
    ------
    UnknownNameError
        If a variable of the graph is neither in `data` nor in `hidden`.
    InputError
        If `data` is empty, or `arcs` is not an acyclic graph.
    """
    data, graph, hidden = to_count_source(data), to_graph(arcs), to_names(hidden)
    check_measured_variables(data, graph, hidden)
    state_counts = {name: len(data.states(name)) for name in graph.variables if name not in hidden}
    if numeric_names := state_counts.keys() & data.numeric_variables:
        from bnapp.learning.mixed.covariance_test import CovarianceTest

        covariance_test = CovarianceTest.from_source(data)
    pair_count = math.comb(len(state_counts), 2)
    tests, untested_count = [], max(pair_count - MAX_PAIRS, 0)
    for index, (a, b) in enumerate(islice(combinations(state_counts, 2), MAX_PAIRS)):
        if index % 50 == 49 or numeric_names:
            progress(index / min(pair_count, MAX_PAIRS), "testing")
        separator = find_minimal_separator(graph, [a], [b], state_counts.keys() - {a, b})
        if separator is None:
            continue
        given, dof = tuple(name for name in state_counts if name in separator), 0
        if numeric_names.intersection((a, b, *given)):
            first, second, *indices = map(data.get_index, (a, b, *given))
            log_p_value, statistic, dof = covariance_test.run_test(first, second, indices)
            p_value = math.exp(log_p_value)
        elif math.prod(state_counts[name] for name in (*given, a, b)) <= MAX_TEST_CELLS:
            table = count_states(data, [*given, a, b]).reshape(-1, state_counts[a], state_counts[b])
            statistic, dof, p_value = run_g_test(table)
        if dof:
            tests.append(ImpliedIndependence(a, b, given, statistic, dof, p_value))
        else:
            untested_count += 1
    tests.sort(key=lambda test: (test.p, -test.statistic))
    result = ImplicationTests(tuple(tests), untested_count)
    conditions = {name for test in result.contradicted for name in test.given} - numeric_names
    return replace(result, binned=any(has_unbinned_values(data, name) for name in conditions))
