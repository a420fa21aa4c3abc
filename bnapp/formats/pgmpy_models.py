"""Conversion to and from pgmpy's discrete Bayesian networks. pgmpy is imported on first use."""

from typing import TYPE_CHECKING

import numpy as np

from bnapp.formats.networks.network_builder import NetworkBuilder
from bnapp.formats.networks.writer import check_tables_compile
from bnapp.model.arguments import check_type
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.model.network import Network
from bnapp.model.variable import check_distinct

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork


def from_pgmpy(model: DiscreteBayesianNetwork) -> Network:
    """Convert a pgmpy model to a network.

    Variable and state names are converted to strings. A parent's states are matched by label, so
    two CPDs may list them in different orders.

    Parameters
    ----------
    model
        A `DiscreteBayesianNetwork` with a `TabularCPD` for every node.

    Returns
    -------
    Network
        The same variables, arcs and probabilities.

    Raises
    ------
    InputError
        If `model` has another type, or a CPD is missing, is not a distribution, or disagrees with
        the arcs or with a parent's states.
    """
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    check_type(model, "model", DiscreteBayesianNetwork)
    cpds = {cpd.variable: cpd for cpd in model.get_cpds() if isinstance(cpd, TabularCPD)}
    if names := format_list([repr(node) for node in model.nodes if node not in cpds]):
        raise InputError(f"`model` has no probability table for {names}. Fit it, or add CPDs.")
    check_distinct("variable", map(str, model.nodes))
    states = {node: list(cpds[node].state_names[node]) for node in model.nodes}
    builder = NetworkBuilder()
    for node in model.nodes:
        builder.add_variable(str(node), list(map(str, states[node])), 0)
    for node in model.nodes:
        parents = (cpd := cpds[node]).variables[1:]
        if set(parents) != set(model.predecessors(node)):
            raise InputError(f"The CPD of {node!r} has parents {parents}, unlike the model's arcs.")
        values = np.moveaxis(np.asarray(cpd.values, float), 0, -1)
        for axis, parent in enumerate(parents):
            indices = {state: index for index, state in enumerate(cpd.state_names[parent])}
            if indices.keys() != set(states[parent]):
                problem = f"The CPDs of {node!r} and {parent!r} differ in states of {parent!r}."
                raise InputError(f"{problem} Give both the same state_names.")
            values = values.take([indices[state] for state in states[parent]], axis)
        builder.add_table(str(node), list(map(str, parents)), 0).values = values.ravel()
    return builder.build_network()


def to_pgmpy(network: Network) -> DiscreteBayesianNetwork:
    """Convert a network to a pgmpy model.

    Parameters
    ----------
    network
        The network to convert.

    Returns
    -------
    DiscreteBayesianNetwork
        A model with a `TabularCPD` for each variable. It shares no arrays with `network`. A
        regression becomes its table over the bins.

    Raises
    ------
    InputError
        If `network` is not a `Network`.
    TooLargeError
        If the table of a regression would exceed a million cells.
    """
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    check_type(network, "network", Network)
    check_tables_compile(network)
    model = DiscreteBayesianNetwork()
    model.add_nodes_from(network.variables)
    model.add_edges_from(network.arcs)
    for name in network.variables:
        table, parents = network.table(name), list(network.parents(name))
        *parent_sizes, size = table.shape
        states = {axis: list(network.states(axis)) for axis in network.get_family(name)}
        values = table.reshape(-1, size).T.copy()
        model.add_cpds(TabularCPD(name, size, values, parents, parent_sizes, state_names=states))
    return model
