"""The mutual information of each variable with a target, and the strength of each arc."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.numeric_posteriors import select_method
from bnapp.inference.posterior_samples import WeightedSample
from bnapp.inference.queries import joint, posteriors
from bnapp.inference.range_queries import get_range_probabilities, sum_ranges
from bnapp.inference.resolution import NumericQuery, has_numeric_parts, resolve_query
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.compilation import compile_table
from bnapp.model.evidence import Do, Evidence, Given, is_instantiated, list_ranges
from bnapp.model.graph import Arc
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.sensitivity.covariation import compute_kl_divergence
from bnapp.sensitivity.evaluators import add_target, check_unobserved
from bnapp.sensitivity.relevance import find_requisite_variables

if TYPE_CHECKING:
    import pandas as pd

_NEGLIGIBLE_BITS = 1e-14
_PARENT_QUANTILES = np.linspace(0.05, 0.95, 7)
_MAX_CONFIGURATIONS = 200


@dataclass(frozen=True, eq=False)
class MutualInformation:
    """The result of `mutual_information`."""

    target: str
    entropy: float
    """The posterior entropy of the target, in bits."""
    bits: Mapping[str, float]
    """The mutual information of each unobserved variable, in descending order."""
    exact: bool = True
    """False if it was estimated from a sample."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    def get_entropy_reduction(self, name: str) -> float:
        """Return the expected proportion of the target's entropy that observing `name` removes."""
        return min(self.bits[name] / self.entropy, 1) if self.entropy else 0.0

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows = [(name, bits, self.get_entropy_reduction(name)) for name, bits in self.bits.items()]
        return pd.DataFrame(rows, columns=["variable", "bits", "share"])


@dataclass(frozen=True, eq=False)
class ArcInfluence:
    """The result of `arc_influence`."""

    strengths: Mapping[Arc, float]
    """From 0 to 1, in descending order."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows = [(*arc, strength) for arc, strength in self.strengths.items()]
        return pd.DataFrame(rows, columns=["parent", "child", "strength"])


def mutual_information(
    network: Network,
    target: str,
    given: Given | None = None,
    *,
    do: Do | None = None,
    progress: Progress = ignore_progress,
) -> MutualInformation:
    """Rank the unobserved variables by their mutual information with a target variable.

    Given the evidence, the mutual information of the target T and a variable X is the sum of
    P(t, x) log2(P(t, x) / (P(t) P(x))): the expected reduction in the entropy of T on observing X.
    The states of a numeric target are its readable ranges.

    Parameters
    ----------
    network
        The network.
    target
        The name of the target variable.
    given
        The findings by variable: a state, a number, a range or a likelihood per state.
    do
        The interventions by variable: a state, a number or a range.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    MutualInformation
        `entropy` is the target's entropy in bits, and `bits` maps each unobserved variable to its
        mutual information, in descending order. `table` has the columns `variable`, `bits` and
        `share`, the proportion of `entropy`. `exact` is False if sampling was needed.

    Raises
    ------
    UnknownNameError
        If a variable or a state does not exist.
    ImpossibleEvidenceError
        If `given` has probability 0.
    InputError
        If `target` is observed or set, or an argument has the wrong type.
    """
    check_type(network, "network", Network)
    network.graph.check_variable(target)
    query = NumericQuery(network, evidence := Evidence.from_findings(network, given, do))
    check_unobserved(target, evidence)
    given, do = evidence.given, evidence.do
    probabilities = get_range_probabilities(posteriors(network, given, do), target)
    candidates = [n for n in network.variables if n != target and not is_instantiated(n, given, do)]
    is_exact = not has_numeric_parts(network) or select_method(query) == "tables"
    nats = (_compute_nats if is_exact else _estimate_nats)(query, target, candidates, progress)
    bits = {name: float(value / np.log(2)) for name, value in nats.items()}
    bits = {name: value if value > _NEGLIGIBLE_BITS else 0.0 for name, value in bits.items()}
    positive_masses = probabilities[probabilities > 0]
    entropy = abs(float(positive_masses @ np.log2(positive_masses)))
    bits = dict(sorted(bits.items(), key=lambda item: -item[1]))
    return MutualInformation(target, entropy, bits, is_exact)


def _compute_nats(
    query: NumericQuery, target: str, candidates: Sequence[str], progress: Progress
) -> dict[str, float]:
    network, given, do, _ = resolve_query(query.network, query.evidence.given, query.evidence.do)
    ranges, nats = list_ranges(query.network, target), dict.fromkeys(candidates, 0.0)
    # Run one pass per target state or one per variable, whichever is fewer.
    if len(ranges) > len(candidates):
        for index, name in enumerate(candidates):
            progress(index / len(candidates), "trying each variable")
            masses = sum_ranges(joint(network, [target, name], given, do).values, ranges)
            nats[name] = _compute_joint_nats(masses)
        return nats
    get_marginal = posteriors(network, given, do).get_vector
    probabilities = sum_ranges(get_marginal(target), ranges)
    for index in np.flatnonzero(probabilities).tolist():
        progress(index / len(ranges), "trying each state")
        findings = add_target(query.network, given, {target: ranges[index].label})
        conditionals = posteriors(network, findings, do)
        for name in candidates:
            kl = compute_kl_divergence(conditionals.get_vector(name), get_marginal(name))
            nats[name] += probabilities[index] * kl
    return nats


def _estimate_nats(
    query: NumericQuery, target: str, candidates: Sequence[str], progress: Progress
) -> dict[str, float]:
    sample, ranges = WeightedSample.from_query(query), list_ranges(query.network, target)
    nats, graph = dict.fromkeys(candidates, 0.0), query.graph
    requisite_names = find_requisite_variables(query, [target])
    dependent_names = graph.remove_arcs(out_of=query.values).descendants(
        requisite_names - query.values.keys()
    )
    # The target's CPD gives a smoother estimate than its draws, but is not that of a descendant.
    outcomes = sample.compute_outcomes({target: ranges[0].label}, ranges).T * sample.weights
    draws = np.eye(len(ranges))[sample.find_codes(target, ranges)].T * sample.weights
    descendants = graph.descendants([target])
    for index, name in enumerate(name for name in candidates if name in dependent_names):
        progress(index / len(candidates), "trying each variable")
        codes, rows = sample.find_codes(name), draws if name in descendants else outcomes
        # The estimate for shifted codes, which are independent of the target, is the bias.
        estimate, bias = (
            _compute_joint_nats(np.array([np.bincount(column, row) for row in rows]))
            for column in (codes, np.roll(codes, 1))
        )
        nats[name] = max(estimate - bias, 0)
    return nats


def _compute_joint_nats(masses: Floats) -> float:
    product = np.outer(masses.sum(axis=1), masses.sum(axis=0))
    return float(compute_kl_divergence(masses[product > 0], product[product > 0]))


def arc_influence(network: Network) -> ArcInfluence:
    """Compute the maximum effect of each parent on its child's probabilities.

    The strength of an arc is the largest total variation distance between two rows of the child's
    table that differ in that parent only (Leonelli, Smith and Wright 2024, as in bnmonitor).
    For a regression, a numeric parent runs from its 5% to its 95% quantile, and up to 200 seeded
    configurations of the other parents are compared.

    Parameters
    ----------
    network
        The network.

    Returns
    -------
    ArcInfluence
        `strengths` maps each arc to a value from 0 to 1, in descending order. `table` has the
        columns `parent`, `child` and `strength`.

    Raises
    ------
    InputError
        If `network` is not a `Network`.
    """
    check_type(network, "network", Network)
    strengths = {
        (parent, child): _compute_diameter(_build_rows(network, child, parent))
        for child in network.variables
        for parent in network.parents(child)
    }
    return ArcInfluence(dict(sorted(strengths.items(), key=lambda item: -item[1])))


def _build_rows(network: Network, child: str, parent: str) -> Floats:
    """Return distributions of `child`, with the values of `parent` on axis 0."""
    if network.has_given_table(child):
        return np.moveaxis(network.table(child), network.parents(child).index(parent), 0)
    values = _list_values(network, parent)
    grids = {name: _list_values(network, name) for name in network.parents(child) if name != parent}
    sizes = [*map(len, grids.values())]
    if (count := math.prod(sizes)) <= _MAX_CONFIGURATIONS:
        indices = np.indices(sizes).reshape(len(sizes), count)
    else:
        count = _MAX_CONFIGURATIONS
        indices = np.random.default_rng(0).integers(sizes, size=(count, len(sizes))).T
    columns = {
        name: np.tile(grid[row], len(values))
        for (name, grid), row in zip(grids.items(), indices, strict=True)
    }
    table = compile_table(network, child, columns | {parent: values.repeat(count)})
    return table.reshape(len(values), count, -1)


def _list_values(network: Network, name: str) -> Floats:
    """Return the state codes, or else `_PARENT_QUANTILES` of the numbers and the text states."""
    state_count = len(network.states(name))
    if (scale := network.scales.get(name)) is None:
        return np.arange(state_count, dtype=float)
    cdf = (scale.proportions.repeat(scale.points.shape[1]) / scale.points.shape[1]).cumsum()
    quantiles = scale.points.take(cdf.searchsorted(_PARENT_QUANTILES), mode="clip")
    return np.union1d(quantiles, scale.get_state_points(state_count)[scale.bin_count :, 0])


def _compute_diameter(table: Floats) -> float:
    """Return the largest total variation distance between rows that differ on axis 0 only."""
    state_count = table.shape[-1]
    if (event_count := 2 ** (state_count - 1)) < len(table):
        # The distance is also the largest difference in any event, and there are fewer events.
        events = (event >> np.arange(state_count) & 1 for event in range(event_count))
        return max(float(np.ptp(table @ event, axis=0).max()) for event in events)
    l1_distances = (np.abs(table[i:] - table[i]).sum(axis=-1).max() for i in range(len(table)))
    return float(max(l1_distances)) / 2
