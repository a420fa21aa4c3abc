"""Edits of a graph or a network. Each returns a new one and preserves compatible parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.binning import replace_rules
from bnapp.model.cpds import LogisticCPD
from bnapp.model.errors import InputError
from bnapp.model.factor import Factor, validate_values
from bnapp.model.formatting import format_list
from bnapp.model.graph import Arc, Graph
from bnapp.model.limits import check_table_size
from bnapp.model.network import Network
from bnapp.model.recipe import get_rules
from bnapp.model.regression_edits import recode_outcome, recode_parent
from bnapp.model.variable import Variable


def edited_graph(graph: Graph, action: str, arc: Arc) -> Graph:
    """Add, remove or reverse one arc.

    Parameters
    ----------
    graph
        The graph to edit, which is not modified.
    action
        "add", "remove" or "reverse".
    arc
        The pair (from, to).

    Returns
    -------
    Graph
        A graph with the same variables and the edited arcs.

    Raises
    ------
    CycleError
        If the edit creates a directed cycle.
    UnknownNameError
        If `arc` names a variable that is not in `graph`.
    InputError
        If `action` is invalid, an arc to add exists, or an arc to remove or reverse does not.
    """
    parent, child = map(graph.check_variable, arc)
    added_arcs = {"add": [(parent, child)], "remove": [], "reverse": [(child, parent)]}
    if action not in added_arcs:
        raise InputError(f"`action` must be 'add', 'remove' or 'reverse', not {action!r}.")
    if action == "add" and parent in graph.parents(child):
        raise InputError(f"There is already an arc {parent} → {child}.")
    if action != "add" and parent not in graph.parents(child):
        raise InputError(f"There is no arc {parent} → {child} to {action}.")
    arcs = [other_arc for other_arc in graph.arcs if other_arc != (parent, child)]
    return Graph(graph.variables, arcs + added_arcs[action])


def extract_subgraph(graph: Graph, names: Sequence[str]) -> Graph:
    """Return the subgraph induced by `names`."""
    return Graph(names, filter(set(names).issuperset, graph.arcs))


def extract_neighbourhood(graph: Graph, name: str, depth: int, max_variables: int) -> Graph:
    """Expand `name` by Markov blankets `depth` times, and keep the nearest `max_variables`."""
    visited_names = {graph.check_variable(name): None}
    for _ in range(depth):
        members = list(visited_names)
        children = [child for member in members for child in graph.children(member)]
        for group in (members, children):
            visited_names |= {parent: None for member in group for parent in graph.parents(member)}
            visited_names |= dict.fromkeys(children)
    nearest_names = set(list(visited_names)[:max_variables])
    return extract_subgraph(graph, [node for node in graph.variables if node in nearest_names])


def create_uniform_table(states: Sequence[str]) -> Floats:
    return np.full(len(states), 1 / len(states))


def add_variable(network: Network | None, name: str, states: Sequence[str]) -> Network:
    """Add a variable with no arcs and a uniform table. `network=None` creates a network."""
    arguments = get_arguments(network)
    _check_name_unused(name, arguments["states"])
    arguments["tables"][name] = create_uniform_table(Variable(name, states).states)
    arguments["states"][name] = states
    return Network(**arguments)


def get_arguments(network: Network | None) -> dict[str, Any]:
    """Return `network.to_arguments()`, or for None, the arguments with no variable."""
    if network:
        return network.to_arguments()
    return {key: {} for key in ("states", "parents", "tables", "scales", "regressions")}


def rename_variable(network: Network, old_name: str, new_name: str) -> Network:
    if network.graph.check_variable(old_name) == new_name:
        return network
    arguments = network.to_arguments()
    _check_name_unused(new_name, arguments["states"])
    names = {name: name for name in network.variables} | {old_name: new_name}
    arguments["parents"] = {v: [names[parent] for parent in network.parents(v)] for v in names}
    arguments["regressions"] = {
        name: cpd.rename_variables(names) for name, cpd in network.regressions.items()
    }
    for key in ("states", "parents", "tables", "scales", "regressions"):
        arguments[key] = {names[name]: value for name, value in arguments[key].items()}
    if old_name in network.scales and (rule := get_rules(network.recipe).get(old_name)):
        # Without a rule under the new name, the cells of a case file would be read as labels.
        arguments["recipe"] = replace_rules(network.recipe, [replace(rule, column=new_name)])
    return Network(**arguments)


def match_states(old_states: Sequence[str], new_states: Sequence[str]) -> list[str | None]:
    """Map each new state to an old one: by label, or else in order if the counts are equal."""
    is_same_size = len(old_states) == len(new_states)
    unmatched_states = (state for state in old_states if is_same_size and state not in new_states)
    return [state if state in old_states else next(unmatched_states, None) for state in new_states]


def replace_states(network: Network, name: str, labels: Sequence[str]) -> Network:
    """Add, remove, rename or reorder a variable's states.

    Retained states keep their relative odds. A new state gets probability 1 / len(labels) in each
    row, and in each child's table the mean of the old states' rows. In a regression it gets the
    mean of the old states' coefficients.
    """
    variable = network.get_variable(name)
    if name in network.scales:
        raise InputError(f"{name!r} is numeric, so its states are bins and cannot be replaced.")
    matches = match_states(variable.states, Variable(name, labels).states)
    is_new = np.array([match is None for match in matches])
    sources = [None if match is None else variable.index(match) for match in matches]
    indices, arguments = [code or 0 for code in sources], network.to_arguments()
    states, tables, regressions = (arguments[key] for key in ("states", "tables", "regressions"))
    states[name] = tuple(labels)
    for table_name in filter(network.has_given_table, (name, *network.children(name))):
        sizes = (len(states[axis]) for axis in network.get_family(table_name))
        check_table_size(f"The table of {table_name!r}", sizes)

    if name in tables:
        table = tables[name][..., indices] * ~is_new
        totals = table.sum(axis=-1, keepdims=True)
        table = table * (~is_new).mean() / np.where(totals, totals, 1)
        tables[name] = np.where(is_new | (totals == 0), 1 / len(labels), table)
    if isinstance(cpd := regressions.get(name), LogisticCPD):
        regressions[name] = recode_outcome(cpd, sources)
    for child in network.children(name):
        if child in tables:
            axis = network.parents(child).index(name)
            table = tables[child].take(indices, axis)
            np.moveaxis(table, axis, 0)[is_new] = tables[child].mean(axis)
            tables[child] = table
        if child in regressions:
            regressions[child] = recode_parent(regressions[child], name, len(variable), sources)
    return Network(**arguments)


def replace_cells(
    network: Network, name: str, cells: Mapping[tuple[int, int], float], rescale: bool = False
) -> Network:
    """Set table entries by (row, state) index. The last parent varies fastest over the rows.

    The other entries of an edited row are scaled proportionally so that it sums to 1. With
    `rescale`, the entire row is divided by its sum instead.
    """
    rows = network.table(name).reshape(-1, len(network.states(name))).copy()
    is_edited = np.zeros(rows.shape, bool)
    for cell, value in cells.items():
        rows[cell], is_edited[cell] = value, True
    validate_values(f"The table of {name!r}", rows, rows.shape)
    for row_index in np.flatnonzero(is_edited.any(axis=1)):
        row, is_free = rows[row_index], ~is_edited[row_index]
        if rescale:
            row /= row.sum() or 1
        elif is_free.any() and abs(row.sum() - 1) > 1e-12:
            weights = row[is_free] if row[is_free].any() else np.ones(is_free.sum())
            row[is_free] = max(1 - row[~is_free].sum(), 0) * weights / weights.sum()
    return network.with_tables({name: rows})


def resize_table(network: Network, name: str, parents: Sequence[str]) -> Floats:
    """Return the table of `name`, broadcast over added parents and averaged over removed ones."""
    axes = {axis: network.states(axis) for axis in (*parents, name)}
    cell_count = check_table_size(f"The table of {name!r}", map(len, axes.values()))
    removed_parents = [parent for parent in network.parents(name) if parent not in parents]
    weights = np.ones(cell_count)
    for parent in removed_parents:
        weights /= len(network.states(parent))
    return (Factor(axes, weights) * network.factor(name).sum_out(*removed_parents)).values


def _check_name_unused(name: str, states: Mapping[str, Sequence[str]]) -> None:
    if name in states:
        raise InputError(
            f"There is already a variable called {name!r}, with the states "
            f"{format_list(states[name])}. Choose another name."
        )
