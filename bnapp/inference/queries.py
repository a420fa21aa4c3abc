"""Queries: marginals, joint distributions, the evidence's probability and its gradient."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.conflict import check_possible
from bnapp.inference.marginals import compute_marginals
from bnapp.inference.numeric_posteriors import compute_numeric_marginals
from bnapp.inference.program import GradientTarget
from bnapp.inference.propagation import propagate_evidence
from bnapp.inference.pruning import get_parent_index, prune_if_needed
from bnapp.inference.resolution import NumericQuery, has_numeric_parts, resolve_query
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.evidence import Do, Evidence, Given, match_label
from bnapp.model.factor import Factor
from bnapp.model.immutable import FrozenDict
from bnapp.model.limits import check_table_size
from bnapp.model.network import Network
from bnapp.model.numeric import NumericSummary, StateRange
from bnapp.model.variable import check_distinct

if TYPE_CHECKING:
    import pandas as pd


class Distribution(dict[str, float]):
    """Probabilities by state. A readable range's label, 1 and True are also accepted as keys."""

    ranges: tuple[StateRange, ...] = ()

    def __missing__(self, state: object) -> float:
        for label, start, stop in self.ranges:
            if label == state:
                return math.fsum(list(self.values())[start:stop])
        if (match := match_label(list(self), state)) is None:
            raise build_name_error("state", state, [*(item.label for item in self.ranges), *self])
        return self[match]


@dataclass(frozen=True, eq=False, repr=False)
class Posteriors(Mapping[str, Distribution]):
    """Posterior marginals: `result[variable][state]` is a probability."""

    network: Network
    flat: Floats
    """One entry per state of each variable."""
    log_evidence: float
    exact: bool = True
    """False if some marginals were estimated by sampling."""
    _summaries: Mapping[str, NumericSummary] = field(default_factory=FrozenDict)

    def __post_init__(self) -> None:
        self.flat.flags.writeable = False

    def summarise(self, name: str) -> NumericSummary:
        """Return the `mean`, `deviation`, `median` and 90% range (`low`, `high`) of a number."""
        if self.network.graph.check_variable(name) not in self.network.scales:
            raise InputError(f"{name!r} is not numeric, so it has no mean. Use result[{name!r}].")
        summary = self._summaries.get(name)
        return summary or self.network.scales[name].summarise(self.get_vector(name))

    @property
    def evidence_probability(self) -> float:
        return math.exp(min(self.log_evidence, 709))

    def get_vector(self, name: str) -> Floats:
        return self.network.slice_states(self.flat, name)

    def __getitem__(self, name: str) -> Distribution:
        probabilities = self.get_vector(name).tolist()
        distribution = Distribution(zip(self.network.states(name), probabilities, strict=True))
        if name in self.network.scales:
            distribution.ranges = self.network.scales[name].ranges
        return distribution

    def __contains__(self, name: object) -> bool:
        return name in self.network.graph

    def __iter__(self) -> Iterator[str]:
        return iter(self.network.variables)

    def __len__(self) -> int:
        return len(self.network.variables)

    def __repr__(self) -> str:
        return f"Posteriors({dict(self)})"

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows = [(name, state) for name in self for state in self.network.states(name)]
        return pd.DataFrame(rows, columns=["variable", "state"]).assign(probability=self.flat)


@dataclass(frozen=True, eq=False)
class Derivatives:
    """d P(evidence) / d parameter = exp(log_scale) * scaled, aligned with `network.parameters`."""

    network: Network
    scaled: Floats
    log_scale: float
    log_evidence: float

    def __getitem__(self, name: str) -> Floats:
        return self.network.slice_table(self.scaled, name) * math.exp(self.log_scale)


def posteriors(network: Network, given: Given | None = None, do: Do | None = None) -> Posteriors:
    """Compute the posterior distribution of every variable.

    One forward and one backward pass over the elimination plan give all the marginals
    (Darwiche 2003). Interventions are applied before findings. Regressions are evaluated at
    the given numbers. What is too large for tables is then estimated by seeded sampling.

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
    Posteriors
        A mapping in which `result[variable][state]` is a probability. `evidence_probability` is
        P(given | do) and `log_evidence` its logarithm. `table` has the columns `variable`, `state`
        and `probability`. With numbers, P(given | do) is a density. `summarise(variable)` gives a
        numeric variable's `mean`, `deviation`, `median` and 90% range (`low`, `high`). `exact` is
        False if sampling was needed.

    Raises
    ------
    ImpossibleEvidenceError
        If the findings have probability zero.
    TooLargeError
        If the plan needs more than 1 GB after pruning, or too few samples match the findings.
    UnknownNameError
        If a variable or state is not in the network.
    InputError
        If `network` is not a `Network`, or `given` or `do` is malformed.
    """
    evidence = Evidence.from_findings(network, given, do)
    if has_numeric_parts(network):
        return Posteriors(network, *compute_numeric_marginals(NumericQuery(network, evidence)))
    return Posteriors(network, *compute_marginals(network, evidence))


def joint(
    network: Network, variables: Sequence[str], given: Given | None = None, do: Do | None = None
) -> Factor:
    """Compute the exact joint posterior distribution of some variables.

    Parameters
    ----------
    network
        The network to query.
    variables
        Distinct variable names, or one name.
    given
        Findings by variable: a state, a number, a range, or each state's likelihood.
    do
        Interventions by variable: a state, a number or a range. Each removes its incoming arcs.

    Returns
    -------
    Factor
        P(variables | given, do). `values` has one axis per variable, in the order of `variables`.
        `table` has one column per variable and a `Value` column.

    Raises
    ------
    ImpossibleEvidenceError
        If the findings have probability zero.
    TooLargeError
        If the result exceeds 50 million cells, or the plan needs more than 1 GB after pruning.
    UnknownNameError
        If a variable or state is not in the network.
    InputError
        If a variable is repeated, or `given` or `do` is malformed.
    """
    variables = [variables] if isinstance(variables, str) else list(variables)
    check_distinct("variable in the query (`variables`)", variables)
    states = {name: network.states(name) for name in variables}
    check_table_size("The joint distribution", map(len, states.values()))
    network, given, do, _ = resolve_query(network, given, do, variables)
    evidence = Evidence.from_findings(network, given, do)
    query = prune_if_needed(network, evidence, outputs=variables)
    result = propagate_evidence(*query, output_names=variables)
    check_possible(result.log_probability, network, evidence)
    return Factor(states, result.joint / result.joint.sum())


def log_evidence(network: Network, given: Given | None = None, do: Do | None = None) -> float:
    """Compute the log probability of the findings, without underflow.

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
    float
        The natural logarithm of P(given | do): minus infinity if the evidence is impossible.
        With numbers among the findings, it is a density.

    Raises
    ------
    TooLargeError
        If the plan needs more than 1 GB of memory after pruning.
    UnknownNameError
        If a variable or state is not in the network.
    InputError
        If `network` is not a `Network`, or `given` or `do` is malformed.
    """
    network, given, do, log_offset = resolve_query(network, given, do, ())
    evidence = Evidence.from_findings(network, given, do)
    return propagate_evidence(*prune_if_needed(network, evidence)).log_probability + log_offset


def derivatives(network: Network, given: Given | None = None, do: Do | None = None) -> Derivatives:
    """Compute the derivative of P(given | do) with respect to every parameter.

    The derivatives exist even where that probability is 0. Each parameter is treated as
    unconstrained, so only differences within a row of a table are meaningful. A regression
    whose family has a given number is first evaluated at it: `result.network` has those tables.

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
    Derivatives
        `result[variable]` is an array in the shape of the variable's table. `scaled` has all the
        derivatives, aligned with `network.parameters` and divided by exp(`log_scale`) to prevent
        underflow. `log_evidence` is log P(given | do).

    Raises
    ------
    TooLargeError
        If the plan needs more than 1 GB of memory after pruning.
    UnknownNameError
        If a variable or state is not in the network.
    InputError
        If `network` is not a `Network`, or `given` or `do` is malformed.
    """
    network, given, do, log_offset = resolve_query(network, given, do)
    evidence = Evidence.from_findings(network, given, do)
    subnetwork, pruned_evidence = prune_if_needed(network, evidence)
    result = propagate_evidence(subnetwork, pruned_evidence, GradientTarget.PARAMETERS)
    full_gradient = gradient = result.parameter_gradient
    if subnetwork is not network:
        full_gradient, instantiation = np.zeros(len(network.parameters)), evidence.instantiation
        for name in set(subnetwork.variables) - set(evidence.do):
            index = get_parent_index(network, name, instantiation)
            network.slice_table(full_gradient, name)[index] = subnetwork.slice_table(gradient, name)
    for name in evidence.do:
        network.slice_table(full_gradient, name)[...] = 0
    full_gradient.flags.writeable = False
    log_values = result.log_scale + log_offset, result.log_probability + log_offset
    return Derivatives(network, full_gradient, *log_values)
