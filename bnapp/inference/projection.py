"""Projection of a network's distribution onto another graph."""

from collections.abc import Mapping, Sequence

import numpy as np

from bnapp.inference.queries import joint
from bnapp.model.arrays import Floats
from bnapp.model.cpds import RegressionCPD
from bnapp.model.editing import resize_table
from bnapp.model.errors import TooLargeError
from bnapp.model.graph import Graph
from bnapp.model.network import Network


def with_graph(
    network: Network, graph: Graph, regressions: Mapping[str, RegressionCPD] | None = None
) -> Network:
    """Project a network onto other arcs: new P(x | new parents) = old P(x | new parents).

    Of all networks on `graph`, this one minimises the Kullback-Leibler divergence from the old
    distribution. An added arc changes no probability, a removed parent is marginalised out, and a
    reversed arc follows Bayes' rule. A row whose parent configuration has probability zero is the
    unweighted mean of the old rows, as is every row of a table that is too costly to query.
    A regression is kept wherever it still holds, and otherwise becomes a table over the bins.

    Parameters
    ----------
    network
        The network to project.
    graph
        A graph on all or some of the network's variables.
    regressions
        Regressions on the new parents, to use for some variables instead of a projection.

    Returns
    -------
    Network
        A network with the variables and arcs of `graph`, and the recipe and bins of `network`.

    Raises
    ------
    UnknownNameError
        If `graph` has a variable that is not in `network`.
    TooLargeError
        If a new table exceeds 50 million cells, or replaces a regression that has no table.
    """
    states = {name: network.states(name) for name in graph.variables}
    parents = {name: graph.parents(name) for name in states}
    tables, regressions = {}, dict(regressions or {})
    for name in [name for name in states if name not in regressions]:
        is_unchanged = keeps_distribution(network, name, parents[name])
        if is_unchanged and name in network.regressions:
            regressions[name] = network.regressions[name]
        if name not in regressions or network.has_given_table(name):
            tables[name] = _project_table(network, name, parents[name], is_unchanged)
    scales = {name: scale for name, scale in network.scales.items() if name in states}
    return Network(states, parents, tables, network.recipe, scales=scales, regressions=regressions)


def keeps_distribution(network: Network, name: str, parents: Sequence[str]) -> bool:
    """Return whether the CPD of `name` is also its distribution given `parents`."""
    if parents == (used_names := network.parents(name)):
        return True
    if not network.has_given_table(name):
        used_names = network.regressions[name].variables
    return set(used_names) <= set(parents) and network.graph.descendants([name]).isdisjoint(parents)


def _project_table(
    network: Network, name: str, parents: Sequence[str], is_unchanged: bool
) -> Floats:
    if parents == network.parents(name):
        return network.table(name)
    table = resize_table(network, name, parents)
    if is_unchanged:
        return table
    try:
        marginal = joint(network, [*parents, name]).values
    except TooLargeError:
        return table  # Removing arcs must remain possible in a network too dense to query.
    totals = marginal.sum(axis=-1, keepdims=True)
    return np.divide(marginal, totals, out=table.copy(), where=totals > 0)
