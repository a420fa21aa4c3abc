"""Estimation of the probability tables, by counting or by expectation maximisation (EM)."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bnapp.backends.engine_dataset import EngineDataset
from bnapp.inference.cases import propagate_cases
from bnapp.inference.plan import get_plan
from bnapp.inference.program import GradientTarget
from bnapp.learning import imputation, messages
from bnapp.learning.counts import count_groups, estimate_table, find_incomplete_rows
from bnapp.learning.imputation import GibbsImputer
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.model.arguments import GraphLike, to_graph
from bnapp.model.arrays import Floats
from bnapp.model.checks import check_number
from bnapp.model.dataset import CountSource, Dataset, require_rows
from bnapp.model.graph import Graph
from bnapp.model.limits import check_table_size
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress

DEFAULT_PRIOR = 1.0
MAX_EM_ITERATIONS = 1_000
MAX_EXACT_COST, MAX_EXACT_CELLS = 1_000_000_000, 20_000_000
"""Above either limit, the E step is sampled. The cost is plan cells times incomplete rows."""
_STRICT_TOLERANCE, _LOOSE_TOLERANCE, _MAX_STRICT_COST = 1e-11, 0.05, 50_000_000
"""EM stops when the log-likelihood gains less than the tolerance. Sampling noise alone is 0.5 per
parameter, so the loose tolerance suffices once the accumulated cost exceeds `_MAX_STRICT_COST`."""
_BURN_IN_SWEEPS, _AVERAGED_SWEEPS = 15, 25

type _Counts = Mapping[str, Floats]


@dataclass(frozen=True)
class FittedNetwork:
    network: Network
    caveat: str = ""
    """Why the result is approximate, or empty."""

    def prepend_caveat(self, caveat: str) -> FittedNetwork:
        return replace(self, caveat=f"{caveat} {self.caveat}".strip())

    def unwrap_network(self) -> Network:
        """Return the network, and issue the caveat as a warning to the public function's caller."""
        if self.caveat:
            warnings.warn(self.caveat, stacklevel=3)
        return self.network


def fit(
    data: DataInput,
    arcs: GraphLike = (),
    prior: float = DEFAULT_PRIOR,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> Network:
    """Estimate the distributions of a given graph from every row, complete or not.

    For a variable with r states and the parent configuration u, the estimate is the Dirichlet
    posterior mean P(x | u) = (N(x, u) + prior / r) / (N(u) + prior). A variable that is numeric, or
    has a numeric parent, gets a regression on the values instead. Unless its bins were set, a
    numeric variable has finer bins than its column, so use `data.align_to(network)` to compare.

    Incomplete rows are used by expectation maximisation (EM), which assumes values missing at
    random. A `UserWarning` is issued if EM is sampled or does not converge.

    Parameters
    ----------
    data
        A `Dataset`, or a data frame, which is read as by `read_data`.
    arcs
        (parent, child) pairs of columns, a `Graph` or a `Network`.
    prior
        The pseudo-count of each table row, spread evenly over its states. With 0, the estimate is
        maximum likelihood, and a row with no cases is uniform.
    seed
        The random seed, used only if rows or missing values are sampled.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    A `Network` on all columns of `data`. Its `recipe` encodes raw columns as its states.

    Raises
    ------
    InputError
        If `data` is empty, `arcs` names an unknown column or has a cycle, or `prior` is negative.
    TooLargeError
        If a table exceeds the cell limit.
    """
    data = to_count_source(data)
    graph = to_graph(arcs, data.variables, strict=True)
    network = estimate_parameters(data, graph, prior, seed, progress).unwrap_network()
    return _copy_ranges(arcs, network) if isinstance(arcs, Network) and network.scales else network


def _copy_ranges(source: Network, network: Network) -> Network:
    """Give `network` the readable ranges of `source`, which `read_data(like=source)` omits."""
    scales = dict(network.scales)
    for name, scale in source.scales.items():
        if name in scales and scales[name].cuts == scale.cuts:
            scales[name] = replace(scales[name], ranges=scale.ranges)
    return Network(**{**network.to_arguments(), "scales": scales})


def estimate_parameters(
    data: CountSource,
    graph: Graph,
    prior: float,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> FittedNetwork:
    """Run `fit`, and return the caveat instead of issuing a warning."""
    check_prior(prior)
    rng = create_rng(seed)
    if any(name in graph for name in data.numeric_variables):
        # It loads SciPy and Arrow, which categorical data does not need.
        from bnapp.learning.numeric_parameters import estimate_numeric_network

        return FittedNetwork(*estimate_numeric_network(data, graph, prior, rng, progress))
    counts = count_families(data, graph)
    if not data.incomplete_cases:
        return FittedNetwork(build_network_from_counts(data, graph, counts, prior))
    # A zero probability is a fixed point of EM, so the initial network has none.
    network = build_network_from_counts(data, graph, counts, max(prior, DEFAULT_PRIOR))
    if isinstance(data, EngineDataset):
        incomplete_data, is_sampled = data.fetch_incomplete(imputation.MAX_IMPUTED_CASES, rng)
        counts = count_families(data.complete_rows, graph)
    else:
        data, is_sampled = replace(require_rows(data), measurements={}), False
        incomplete_data = data.select_rows(find_incomplete_rows(data))
        for name, table in count_families(incomplete_data, graph).items():
            counts[name] = np.maximum(counts[name] - table, 0)
    cell_count = get_plan(network.structure).cell_count
    if cell_count > MAX_EXACT_CELLS or cell_count * len(incomplete_data) > MAX_EXACT_COST:
        imputer = GibbsImputer(incomplete_data, rng)
        result = _run_stochastic_em(network, counts, imputer, prior, progress)
    else:
        result = _run_exact_em(network, counts, incomplete_data, prior, progress)
    return result.prepend_caveat(messages.SAMPLED_ROWS.format(len(incomplete_data)) * is_sampled)


def check_prior(prior: float) -> None:
    check_number(prior, "The pseudo-count (`prior`)", 0, 1_000_000_000)


def count_families(data: CountSource, graph: Graph) -> dict[str, Floats]:
    """Return each variable's counts, in the shape of its probability table."""
    families = {name: (*graph.parents(name), name) for name in graph.variables}
    for name, family in families.items():
        check_table_size(f"The table of {name!r}", (len(data.states(v)) for v in family))
    return dict(zip(families, count_groups(data, list(families.values())), strict=True))


def build_network_from_counts(
    data: CountSource, graph: Graph, counts: _Counts, prior: float
) -> Network:
    tables = {name: estimate_table(table, prior) for name, table in counts.items()}
    states = {name: data.states(name) for name in counts}
    return Network(states, {name: graph.parents(name) for name in counts}, tables, data.recipe)


def _run_exact_em(
    network: Network, base_counts: _Counts, data: Dataset, prior: float, progress: Progress
) -> FittedNetwork:
    """Run EM on the incomplete rows in `data`, given the `base_counts` of the complete rows."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    pseudo_counts = np.hstack([np.full(t.size, prior / t.shape[-1]) for t in base_counts.values()])
    cost = get_plan(network.structure).cell_count * len(data)
    for iteration in range(MAX_EM_ITERATIONS):
        gradient = np.zeros(len(network.parameters))
        for batch in propagate_cases(network, data.codes, GradientTarget.PARAMETERS):
            step = iteration + batch.cases.start / len(data)
            progress(step / (step + 5), "using the incomplete rows")
            gradient += batch.parameter_gradient @ weights[batch.cases]
        flat_counts, old_parameters = gradient * network.parameters, network.parameters
        counts = {v: base_counts[v] + network.slice_table(flat_counts, v) for v in base_counts}
        network = build_network_from_counts(data, network.graph, counts, prior)
        log_ratios = np.log(network.parameters.clip(1e-300) / old_parameters.clip(1e-300))
        gain = (pseudo_counts + np.concatenate([*counts.values()], axis=None)) @ log_ratios
        is_strict = iteration < MAX_EM_ITERATIONS // 5 and (iteration + 1) * cost < _MAX_STRICT_COST
        if gain < (_STRICT_TOLERANCE if is_strict else _LOOSE_TOLERANCE):
            return FittedNetwork(network)
    return FittedNetwork(network, messages.NONCONVERGENCE.format(MAX_EM_ITERATIONS))


def _run_stochastic_em(
    network: Network, base_counts: _Counts, imputer: GibbsImputer, prior: float, progress: Progress
) -> FittedNetwork:
    """Like `_run_exact_em`, but impute the values, and average the counts after a burn-in."""
    graph, mean_counts = network.graph, {v: np.zeros_like(base_counts[v]) for v in base_counts}
    for sweep in range(sweep_count := _BURN_IN_SWEEPS + _AVERAGED_SWEEPS):
        progress(sweep / sweep_count, "using the incomplete rows")
        tables = count_families(data := imputer.run_sweeps(network, 1), graph)
        counts = {v: base_counts[v] + tables[v] / imputer.sampling_rate for v in base_counts}
        network = build_network_from_counts(data, graph, counts, max(prior, 0.01))
        if sweep >= _BURN_IN_SWEEPS:
            mean_counts = {v: mean_counts[v] + counts[v] / _AVERAGED_SWEEPS for v in counts}
    network = build_network_from_counts(data, graph, mean_counts, prior)
    return FittedNetwork(network, messages.STOCHASTIC_EM.format(_AVERAGED_SWEEPS))
