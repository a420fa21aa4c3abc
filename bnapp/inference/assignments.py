"""Complete assignments: the most probable explanation (MPE) and exact posterior samples."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.backtracking import draw_posterior_codes, trace_back
from bnapp.inference.conflict import check_possible
from bnapp.inference.kernels import Semiring
from bnapp.inference.likelihood_weighting import (
    check_effective_size,
    compute_effective_size,
    draw_weighted_sample,
    normalise_log_weights,
)
from bnapp.inference.messages import RESAMPLED
from bnapp.inference.pruning import prune_if_needed, prune_network
from bnapp.inference.queries import log_evidence
from bnapp.inference.resolution import NumericQuery, has_numeric_parts, resolve_query
from bnapp.model.checks import check_integer
from bnapp.model.compilation import find_states
from bnapp.model.dataset import Dataset, get_code_dtype
from bnapp.model.errors import TooLargeError
from bnapp.model.evidence import Do, Evidence, Given
from bnapp.model.immutable import FrozenDict
from bnapp.model.network import Network
from bnapp.model.numeric import is_number, select_rows

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLE_CELLS = 1_000_000_000
_MIN_CANDIDATES, _MAX_CANDIDATE_CELLS = 100_000, 20_000_000


@dataclass(frozen=True)
class MostProbable:
    """The most probable assignment, and its log probability given the evidence."""

    assignment: Mapping[str, str]
    log_probability: float

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(list(self.assignment.items()), columns=["variable", "state"])


def most_probable(
    network: Network, given: Given | None = None, do: Do | None = None
) -> MostProbable:
    """Find the most probable joint state of all variables (the MPE).

    The result is exact, by max-product elimination. Ties are broken deterministically.

    Parameters
    ----------
    network
        The network to query.
    given
        Findings by variable: a state, a number, a range, or each state's likelihood.
    do
        Interventions by variable: a state, a number or a range. Each removes its incoming arcs.

    Returns
    -------
    MostProbable
        `assignment` maps each variable to its state. `probability` and `log_probability` are
        conditional on the evidence. `table` has the columns `variable` and `state`.

    Raises
    ------
    ImpossibleEvidenceError
        If the findings have probability zero.
    TooLargeError
        If the plan needs more than 1 GB of memory after pruning.
    UnknownNameError
        If a variable or state is not in the network.
    InputError
        If `network` is not a `Network`, or `given` or `do` is malformed.
    """
    network, given, do, _ = resolve_query(network, given, do)
    evidence = Evidence.from_findings(network, given, do)
    log_probability = log_evidence(network, given, do)
    check_possible(log_probability, network, evidence)
    query = prune_if_needed(network, evidence, network.variables)
    codes, log_weight = trace_back(*query, Semiring.MAX, 1, lambda weights: weights.argmax(axis=0))
    assignment = FrozenDict(
        (name, network.states(name)[code])
        for name, code in zip(network.variables, codes[:, 0], strict=True)
    )
    return MostProbable(assignment, min(0.0, log_weight - log_probability))


def sample(
    network: Network,
    rows: int,
    seed: int | np.random.Generator = 0,
    given: Given | None = None,
    do: Do | None = None,
) -> Dataset:
    """Draw independent, exact samples from the posterior distribution.

    The findings and their ancestors are sampled backward through the elimination plan, and the
    other variables by ancestral sampling. No sample is rejected or weighted, unless a
    finding depends on a regression that is too large for a table. Weighted samples are then
    resampled, with a `UserWarning`.

    Parameters
    ----------
    network
        The network to query.
    rows
        The number of samples, at least 1.
    seed
        A non-negative integer or a numpy generator. The same integer gives the same samples.
    given
        Findings by variable: a state, a number, a range, or each state's likelihood.
    do
        Interventions by variable: a state, a number or a range. Each removes its incoming arcs.

    Returns
    -------
    Dataset
        One row per sample and one column per variable. `to_frame()` gives the state labels,
        and `measurements` has the numbers of the numeric variables.

    Raises
    ------
    ImpossibleEvidenceError
        If the findings have probability zero.
    TooLargeError
        If the sample exceeds 1 billion cells, or the plan needs more than 1 GB after pruning.
    UnknownNameError
        If a variable or state is not in the network.
    InputError
        If `rows`, `seed`, `given` or `do` is invalid.
    """
    check_integer(rows, "The number of rows (`rows`)", 1)
    if rows * len(network.variables) > MAX_SAMPLE_CELLS:
        raise TooLargeError(f"rows={rows:,} exceeds the limit of {MAX_SAMPLE_CELLS:,} cells.")
    evidence = Evidence.from_findings(network, given, do)
    if not isinstance(seed, np.random.Generator):
        check_integer(seed, "The seed (`seed`)", 0)
    rng = np.random.default_rng(seed)

    if has_numeric_parts(network):
        return _sample_values(NumericQuery(network, evidence), rows, rng)
    codes = np.empty((len(network.variables), rows), get_code_dtype(max(network.structure.sizes)))
    sampled_names: set[str] = set()
    if evidence.given:
        check_possible(log_evidence(network, given, do), network, evidence)
        subnetwork, pruned_evidence = prune_network(network, evidence, ())
        sampled_names = set(subnetwork.variables)
        pruned_codes = draw_posterior_codes(subnetwork, pruned_evidence, rows, rng)
        codes[list(map(network.index, subnetwork.variables))] = pruned_codes
    # A variable that is not an ancestor of a finding is sampled from its own table.
    for name in network.graph.order:
        column = codes[network.index(name)]
        if name in evidence.do:
            column[:] = network.get_variable(name).index(evidence.instantiation[name])
        elif name not in sampled_names:
            table_rows = np.zeros(rows, np.intp)
            for parent in network.parents(name):
                table_rows = table_rows * len(network.states(parent)) + codes[network.index(parent)]
            cdf = network.table(name).reshape(-1, len(network.states(name))).cumsum(axis=1)
            uniform_draws = rng.random(rows)
            column[:] = 0
            for thresholds in (cdf / cdf[:, -1:]).T[:-1]:
                column += thresholds[table_rows] <= uniform_draws
    return Dataset({name: network.states(name) for name in network.variables}, codes)


def _sample_values(query: NumericQuery, row_count: int, rng: np.random.Generator) -> Dataset:
    network = query.network
    if not query.evidence.given or query.find_tabular_variables().issuperset(query.evidence.given):
        columns, _ = draw_weighted_sample(query, row_count, rng)
    else:
        max_count = _MAX_CANDIDATE_CELLS // len(network.variables)
        count = max(_MIN_CANDIDATES, min(10 * row_count, max_count))
        columns, log_weights = draw_weighted_sample(query, count, rng)
        check_effective_size(weights := normalise_log_weights(log_weights)[0])
        warnings.warn(RESAMPLED.format(compute_effective_size(weights)), stacklevel=3)
        indices = rng.choice(count, row_count, p=weights)
        columns = select_rows(columns, indices)
    labels = {name: network.states(name) for name in network.variables}
    codes = [find_states(network, name, columns[name]) for name in labels]
    numbers = {n: np.where(is_number(columns[n]), columns[n], np.nan) for n in network.scales}
    matrix = np.array(codes, get_code_dtype(max(network.structure.sizes)))
    return Dataset(labels, matrix, recipe=network.recipe, measurements=numbers)
