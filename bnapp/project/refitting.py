"""Estimation of the distributions that an edit changed, from the data or from the old network."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bnapp.inference.assignments import sample
from bnapp.learning.parameters import estimate_parameters
from bnapp.model.binning import replace_rules
from bnapp.model.cpds import RegressionCPD
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.editing import extract_subgraph
from bnapp.model.graph import Graph
from bnapp.model.network import Network
from bnapp.model.progress import Progress
from bnapp.model.recipe import ColumnRule, Recipe, get_rules

SIMULATED_ROWS = 20_000


def get_measured_variables(network: Network, data: Dataset | None) -> set[str]:
    """Return the variables for which `data` has a column with the same states, or the numbers."""
    if data is None:
        return set()
    rules, names = get_rules(network.recipe), network.scales.keys() & data.numeric_variables
    for name in data.labels.keys() & network.variables:
        missing_state = rules[name].missing_state if name in rules else ""
        if network.states(name) in (data.labels[name], (*data.labels[name], missing_state)):
            names.add(name)
    return names


def find_prediction_target(network: Network) -> str | None:
    """Return the variable with a regression that only a prediction target would have, if any."""
    names = [
        name
        for name in network.regressions
        if not network.can_compile(name)
        or network.scales.keys().isdisjoint(network.get_family(name))
    ]
    return max(names, key=lambda name: len(network.parents(name)), default=None)


def fit_families(
    network: Network,
    data: Dataset,
    names: Sequence[str],
    prior: float,
    progress: Progress,
    target: str | None = None,
) -> tuple[Network, str]:
    """Estimate the distributions of `names`, whose families are measured. Also return a caveat."""
    rows = _align_rows(network, data)
    columns, children = {axis for name in names for axis in network.get_family(name)}, set(names)
    if any(rows.get_column(name).min() == MISSING for name in columns):
        # The other values in an incomplete row are informative about its missing values.
        columns = set(rows.variables)
        children |= columns - {target}
    rows = rows.select([name for name in rows.variables if name in columns])
    arcs = [(tail, head) for tail, head in network.arcs if tail in columns and head in children]
    graph = Graph(rows.variables, arcs)
    if target is not None and target in names:
        from bnapp.learning.numeric_parameters import estimate_numeric_network

        rng, parents = np.random.default_rng(0), network.parents(target)
        fitted, caveat = estimate_numeric_network(
            rows, graph, prior, rng, progress, target, parents
        )
    else:
        result = estimate_parameters(rows, graph, prior, progress=progress)
        fitted, caveat = result.network, result.caveat
    arguments = network.to_arguments()
    for name in names:
        arguments["tables"].pop(name, None)
        arguments["regressions"].pop(name, None)
        if fitted.has_given_table(name):
            arguments["tables"][name] = fitted.table(name)
        if name in fitted.regressions:
            arguments["regressions"][name] = fitted.regressions[name]
    arguments["recipe"] = network.recipe or data.recipe
    return Network(**arguments), caveat


def fit_to_simulation(
    network: Network, graph: Graph, names: Sequence[str]
) -> dict[str, RegressionCPD]:
    """Fit a regression on its parents in `graph` for each of `names`, to a sample of `network`."""
    if not names:
        return {}
    from bnapp.learning.regressions.fitting import ColumnSpec, fit_regression

    columns, specs = sample(network, SIMULATED_ROWS, seed=0).to_columns(network), {}
    for name in network.variables:
        state_count, scale = len(network.states(name)), network.scales.get(name)
        text_count = state_count - scale.bin_count if scale else 0
        specs[name] = ColumnSpec(bool(scale), state_count, text_count)
    return {name: fit_regression(columns, specs, name, graph.parents(name)) for name in names}


def reselect_bins(
    network: Network, data: Dataset, fixed_names: Iterable[str], target: str | None
) -> Network:
    """Give the numeric variables the bins that `fit` selects for the network's arcs.

    Regressions do not depend on bins. `fixed_names` and the axes of given tables keep theirs.
    """
    measured_names, rules = get_measured_variables(network, data), get_rules(network.recipe)
    names = (measured_names & network.scales.keys() & set(data.numeric_variables)) - {*fixed_names}
    for name in network.variables:
        if network.has_given_table(name):
            names -= set(network.get_family(name))
        elif name in rules and rules[name].missing_state:
            names.discard(name)
    if not names:
        return network
    from bnapp.learning.bin_selection import select_bins

    graph = extract_subgraph(network.graph, [v for v in network.variables if v in measured_names])
    bins, arguments = select_bins(data, graph, target), network.to_arguments()
    new_rules = get_rules(bins.recipe)
    for name in names:
        if bins.states[name] != network.states(name):
            arguments["states"][name] = bins.states[name]
            arguments["scales"][name] = bins.scales[name]
            rules[name] = new_rules[name]
    arguments["recipe"] = replace_rules(network.recipe, rules.values())
    return Network(**arguments)


def _align_rows(network: Network, data: Dataset) -> Dataset:
    """Return the measured columns in the network's states, numeric exactly where it has a scale."""
    measured_names = get_measured_variables(network, data)
    names = [name for name in network.variables if name in measured_names]
    rows, data_rules, rules = data.select(names).align_to(network), get_rules(data.recipe), []
    for name in names:
        rule = data_rules.get(name, ColumnRule(name, kind="omit"))
        if scale := network.scales.get(name):
            states = network.states(name)
            rule = replace(rule, kind="numbers", states=states, cuts=scale.cuts, aliases=())
        rules.append(replace(rule, as_labels=scale is None))
    return replace(rows.select(names), recipe=Recipe(tuple(rules)))
