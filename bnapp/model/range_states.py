"""The readable ranges of a network's variables, as the states of a network to align data to."""

import numpy as np

from bnapp.model.evidence import list_range_labels, list_ranges
from bnapp.model.network import Network
from bnapp.model.recipe import ColumnRule, Recipe, get_rules


def build_range_variables(network: Network) -> Network:
    """Return a network with no arcs and uniform tables, whose recipe bins numbers into ranges."""
    states = {name: list_range_labels(network, name) for name in network.variables}
    rules = get_rules(network.recipe)
    for name, scale in network.scales.items():
        stops = [item.stop for item in list_ranges(network, name) if item.stop < scale.bin_count]
        cuts = tuple(scale.cuts[stop - 1] for stop in stops)
        has_missing_state = name in rules and rules[name].missing_state in states[name]
        missing_state = rules[name].missing_state if has_missing_state else ""
        rules[name] = ColumnRule(name, "numbers", states[name], cuts, missing_state=missing_state)
    tables = {name: np.full(len(labels), 1 / len(labels)) for name, labels in states.items()}
    return Network(states, {}, tables, Recipe(tuple(rules.values())))
