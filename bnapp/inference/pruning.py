"""Pruning of barren variables and of arcs out of instantiated ones (Shachter 1998)."""

from collections.abc import Iterable, Mapping, Sequence

from bnapp.inference.propagation import fits_memory_budget
from bnapp.model.editing import create_uniform_table
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network


def prune_network(
    network: Network, evidence: Evidence, targets: Iterable[str]
) -> tuple[Network, Evidence]:
    """Keep the ancestors of `targets` and the findings, without arcs out of instantiated ones."""
    fixed_states = evidence.instantiation
    ancestors = network.graph.ancestors([*targets, *evidence.given])
    states = {name: network.states(name) for name in network.variables if name in ancestors}
    parents, tables = {}, {}
    for name in states:
        if name in evidence.do:
            tables[name] = create_uniform_table(states[name])
        else:
            parents[name] = [node for node in network.parents(name) if node not in fixed_states]
            tables[name] = network.table(name)[get_parent_index(network, name, fixed_states)]
    subnetwork = Network(states, parents, tables)
    do = {name: state for name, state in evidence.do.items() if name in ancestors}
    return subnetwork, Evidence.from_findings(subnetwork, evidence.given, do)


def prune_if_needed(
    network: Network, evidence: Evidence, targets: Sequence[str] = (), outputs: Sequence[str] = ()
) -> tuple[Network, Evidence]:
    """Prune only if the full plan, which queries share through the cache, is over the threshold."""
    if fits_memory_budget(network, outputs):
        return network, evidence
    return prune_network(network, evidence, [*targets, *outputs] or network.graph.order[:1])


def get_parent_index(network: Network, name: str, states: Mapping[str, str]) -> tuple:
    """Return the index that slices the table of `name` at the `states` of its parents."""
    return tuple(
        network.get_variable(parent).index(states[parent]) if parent in states else slice(None)
        for parent in network.parents(name)
    )
