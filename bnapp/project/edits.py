"""Edits to a project's network that keep its evidence, layout and settings consistent.

A table whose parents change is re-estimated if the data covers it and it was not entered manually.
Otherwise it is projected from the old network (see `inference.projection`). Other tables are kept.
The same holds for a regression, whose projection is a fit to a sample of the old network.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bnapp.formats.graphs.graph_builder import GraphFile
from bnapp.inference.projection import keeps_distribution, with_graph
from bnapp.learning.parameters import DEFAULT_PRIOR
from bnapp.model import editing
from bnapp.model.arrays import compute_digest
from bnapp.model.binning import replace_rules
from bnapp.model.cpds import LogisticCPD, NumericCPD, RegressionCPD
from bnapp.model.errors import InputError
from bnapp.model.graph import Graph
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.model.terms import LinearPredictor
from bnapp.project import messages, refitting
from bnapp.project.project import Project
from bnapp.project.refitting import get_measured_variables

DEFAULT_STATES = ("yes", "no")
_MANUAL_TABLES_KEY = "typed tables"


@dataclass(frozen=True, eq=False)
class ProjectEdit:
    changes: Mapping[str, Any]
    """New values for fields of the project."""
    note: str = ""
    """A description of how the new tables were obtained."""


def get_manual_tables(project: Project) -> list[str]:
    """Return the variables whose tables were entered manually and have not changed since."""
    digests, network = project.settings.get(_MANUAL_TABLES_KEY), project.network
    if not isinstance(digests, Mapping) or network is None:
        return []
    names = [name for name in digests if network.has_given_table(name)]
    return [name for name in names if digests[name] == compute_digest(network.table(name))]


def get_prior(project: Project) -> float:
    prior = project.settings.get("prior")
    return prior if isinstance(prior, int | float) else DEFAULT_PRIOR


def replace_graph(
    project: Project, graph: Graph, progress: Progress = ignore_progress
) -> ProjectEdit:
    """Give the network the variables and arcs of `graph`."""
    names = graph.variables
    added_names = [n for n in names if not project.network or n not in project.network.graph]
    network = _add_uniform_variables(project, added_names)
    changed_names, arcs = [], []
    for name in names:
        # Listing the same parents in another order does not change a table.
        has_new_parents = set(graph.parents(name)) != set(network.parents(name))
        arcs += [(parent, name) for parent in (graph if has_new_parents else network).parents(name)]
        if has_new_parents or name in added_names:
            changed_names.append(name)
    graph = Graph(names, arcs)
    manual_names = [name for name in get_manual_tables(project) if name in graph]
    candidates = [name for name in changed_names if name not in manual_names]
    fitted_names = _list_covered_variables(project, network, graph, candidates)
    # The data replaces these distributions, so they are not projected.
    regressions = {
        name: _create_placeholder(network, name)
        for name in fitted_names
        if _needs_regression(network, graph, name)
    }
    simulated_names = [
        name
        for name in candidates
        if name not in fitted_names and _needs_regression(network, graph, name)
        if not keeps_distribution(network, name, graph.parents(name))
    ]
    regressions |= refitting.fit_to_simulation(network, graph, simulated_names)
    network = with_graph(network, graph, regressions)
    network, caveat = _fit_tables(project, network, fitted_names, progress)
    uniform_names = [name for name in added_names if name not in fitted_names]
    other_names = {*fitted_names, *added_names, *simulated_names}
    projected_names = [name for name in changed_names if name not in other_names]
    changes = _build_changes(project, network, manual_names, {name: name for name in names})
    note = messages.describe_tables(fitted_names, caveat, uniform_names, projected_names)
    simulation_note = messages.describe_simulation(simulated_names, refitting.SIMULATED_ROWS)
    return ProjectEdit(changes, f"{note} {simulation_note}".strip())


def import_graph(
    project: Project, graph_file: GraphFile, progress: Progress = ignore_progress
) -> ProjectEdit:
    """Apply the arcs, layout and hidden variables of `graph_file`, keeping every variable."""
    old_names = project.network.variables if project.network else ()
    graph = Graph.from_arcs(graph_file.graph.arcs, [*old_names, *graph_file.graph.variables])
    edit = replace_graph(project, graph, progress)
    changes = {**edit.changes, "layout": graph_file.layout or project.layout}
    # If there is a separate causal graph, `hidden` refers to that graph.
    if graph_file.hidden and project.causal_graph is None:
        changes["hidden"] = tuple(dict.fromkeys([*project.hidden, *graph_file.hidden]))
    return ProjectEdit(changes, edit.note)


def refit_tables(project: Project, progress: Progress = ignore_progress) -> ProjectEdit:
    """Estimate every table that the data covers, including the manually entered ones."""
    network = project.network
    assert network is not None
    fitted_names = _list_covered_variables(project, network, network.graph, network.variables)
    network, caveat = _fit_tables(project, network, fitted_names, progress)
    manual_names = [name for name in get_manual_tables(project) if name not in fitted_names]
    note = messages.describe_tables(fitted_names, caveat) or messages.NO_REFIT_NOTE
    return ProjectEdit(_build_changes(project, network, manual_names), note)


def add_variable(project: Project, name: str, states: Sequence[str]) -> ProjectEdit:
    """Add a variable. A data column called `name` overrides `states` and provides the table."""
    labels = project.data.labels if project.data else {}
    network = editing.add_variable(project.network, name, labels.get(name, states))
    if name in labels:
        network = _add_uniform_variables(project, [name])
    fitted_names = _list_covered_variables(project, network, network.graph, [name])
    network, _ = _fit_tables(project, network, fitted_names, ignore_progress)
    changes = _build_changes(project, network, get_manual_tables(project))
    return ProjectEdit(changes, messages.describe_new_variable(name, bool(fitted_names)))


def redefine_variable(
    project: Project, name: str, new_name: str, states: Sequence[str]
) -> ProjectEdit:
    """Rename a variable or replace its states. Findings on a renamed state are preserved."""
    network = project.network
    assert network is not None
    if name in get_measured_variables(network, project.data):
        raise InputError(f"{name!r} is a column of the data. Change it on the Data page.")
    if project.data and new_name != name and new_name in project.data.labels:
        raise InputError(f"The data has a column called {new_name!r}. Choose another name.")
    if tuple(states) != (old_states := network.states(name)):
        network = editing.replace_states(network, name, states)
    names = {variable: variable for variable in network.variables} | {name: new_name}
    network = editing.rename_variable(network, name, new_name)
    manual_names = [names[variable] for variable in get_manual_tables(project)]
    changes = _build_changes(project, network, manual_names, names)
    state_map = dict(zip(editing.match_states(old_states, states), states, strict=True))
    for findings in (changes["given"], changes["do"]):
        finding = findings.pop(new_name, None)
        if finding is not None and tuple(states) == old_states:
            findings[new_name] = finding
        elif isinstance(finding, str) and finding in state_map:
            findings[new_name] = state_map[finding]
        elif isinstance(finding, Mapping) and None not in state_map:
            findings[new_name] = {state_map[s]: finding[s] for s in finding if s in state_map}
    if (graph := project.causal_graph) and name in graph and name != new_name:
        arcs = [(names.get(tail, tail), names.get(head, head)) for tail, head in graph.arcs]
        changes["causal_graph"] = Graph([names.get(node, node) for node in graph.variables], arcs)
        changes["hidden"] = tuple(names.get(node, node) for node in project.hidden)
    if new_name in network.scales:
        return ProjectEdit(changes)
    return ProjectEdit(changes, messages.describe_states(new_name, states, None in state_map))


def set_table_cells(
    project: Project, name: str, cells: Mapping[tuple[int, int], float], rescale: bool = False
) -> ProjectEdit:
    """Set cells of the table of `name`, and record that table as manually entered."""
    assert project.network is not None
    network = editing.replace_cells(project.network, name, cells, rescale)
    return ProjectEdit(_build_changes(project, network, [*get_manual_tables(project), name]))


def _add_uniform_variables(project: Project, names: Sequence[str]) -> Network:
    network, data = project.network, project.data
    if network and not names:
        return network
    arguments = editing.get_arguments(network)
    arguments["recipe"] = network.recipe if network else data.recipe if data else None
    for name in names:
        arguments["states"][name] = (
            data.labels.get(name, DEFAULT_STATES) if data else DEFAULT_STATES
        )
    if data and (numeric_names := [name for name in names if name in data.numeric_variables]):
        from bnapp.learning.bin_selection import select_bins

        bins = select_bins(data, Graph(numeric_names))
        arguments["states"] |= bins.states
        arguments["scales"] |= bins.scales
        assert bins.recipe is not None
        rules = map(bins.recipe.get_rule, numeric_names)
        arguments["recipe"] = replace_rules(arguments["recipe"] or data.recipe, rules)
    for name in names:
        arguments["tables"][name] = editing.create_uniform_table(arguments["states"][name])
    return Network(**arguments)


def _list_covered_variables(
    project: Project, network: Network, graph: Graph, names: Iterable[str]
) -> list[str]:
    """Return those of `names` whose family in `graph` is measured."""
    measured_names = get_measured_variables(network, project.data)
    return [name for name in names if measured_names.issuperset([name, *graph.parents(name)])]


def _needs_regression(network: Network, graph: Graph, name: str) -> bool:
    """Return whether the family of `name` in `graph` is numeric, or too large for a table."""
    has_number = not network.scales.keys().isdisjoint([name, *graph.parents(name)])
    return has_number or not network.can_compile(name)


def _create_placeholder(network: Network, name: str) -> RegressionCPD:
    """Return a valid regression of `name` that uses no parent."""
    if name in network.scales:
        return NumericCPD(LinearPredictor.from_constant(0), LinearPredictor.from_constant(0))
    return LogisticCPD(LinearPredictor.from_constant(*[0] * len(network.states(name))))


def _fit_tables(
    project: Project, network: Network, names: Sequence[str], progress: Progress
) -> tuple[Network, str]:
    """Estimate the distributions of `names` from the data. Return the network and a caveat."""
    if (data := project.data) is None or not names:
        return network, ""
    target = refitting.find_prediction_target(project.network) if project.network else None
    network, caveat = refitting.fit_families(
        network, data, names, get_prior(project), progress, target
    )
    # Numbers and readable ranges hold for any bins. Other findings name the current ones.
    fixed_names = [
        name
        for name, finding in {**project.given, **project.do}.items()
        if not isinstance(finding, int | float) and finding not in data.labels.get(name, ())
    ]
    return refitting.reselect_bins(network, data, fixed_names, target), caveat


def _build_changes(
    project: Project, network: Network, manual_names: list[str], names: dict[str, str] | None = None
) -> dict[str, Any]:
    """Return the project's fields for `network`. `names` maps remaining variables to new names."""
    digests = {name: compute_digest(network.table(name)) for name in manual_names}
    changes = {"network": network, "settings": {**project.settings, _MANUAL_TABLES_KEY: digests}}
    if names is not None:
        for field in ("given", "do", "layout"):
            values = getattr(project, field)
            changes[field] = {names[name]: values[name] for name in values if name in names}
        if project.causal_graph is None and project.hidden:
            changes["hidden"] = tuple(names[name] for name in project.hidden if name in names)
    return changes
