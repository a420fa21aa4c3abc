"""Adjustment sets and front-door sets.

    P(y | do(x)) = Σ_z P(y | x, z) P(z)

holds if Z contains no mediator and no descendant of a mediator or of the outcome, and blocks every
non-causal path from treatment to outcome (the adjustment criterion, which completes Pearl's
back-door criterion). The set nearest to the outcome gives the lowest variance.

M is a front-door set if it intercepts every causal path, no back-door path is open from the
treatment to M, and the treatment blocks every back-door path from M to the outcome.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice

from bnapp.causal import messages, separation
from bnapp.causal.query import CausalQuery
from bnapp.causal.separation import Nodes, find_minimal_separator, find_open_path
from bnapp.model.arguments import check_type
from bnapp.model.editing import extract_subgraph
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.model.graph import Graph

MAX_SETS, MAX_ATTEMPTS = 20, 500


@dataclass(frozen=True)
class CovariateSets:
    found: tuple[tuple[str, ...], ...]
    complete: bool = True
    """False if the search stopped at its limit, so that more sets may exist."""


def efficient_set(query: CausalQuery) -> tuple[str, ...] | None:
    """Find the valid adjustment set that is nearest to the outcome.

    Without hidden causes, no other valid set gives an estimate with a lower variance.

    Parameters
    ----------
    query
        The `query` attribute of a result of `identify`.

    Returns
    -------
    tuple of str or None
        The variables in the graph's order, or None if no adjustment set is valid.

    Raises
    ------
    InputError
        If `query` has another type.
    """
    check_type(query, "query", CausalQuery)
    names = separation.find_nearest_separator(*_build_separation_problem(query), query.given)
    return None if names is None or query.post_treatment_conditions else query.sort_variables(names)


def find_default_set(query: CausalQuery) -> tuple[str, ...] | None:
    """Return the most efficient minimal set, which gives few and well-populated strata."""
    names = find_minimal_separator(*_build_separation_problem(query), query.given)
    return None if names is None or query.post_treatment_conditions else query.sort_variables(names)


def minimal_sets(query: CausalQuery) -> CovariateSets:
    """List the valid adjustment sets that have no valid proper subset.

    Parameters
    ----------
    query
        The `query` attribute of a result of `identify`.

    Returns
    -------
    CovariateSets
        `found` holds at most 20 sets, smallest first, and is empty if no set is valid. `complete`
        is False if the search stopped at its limit.

    Raises
    ------
    InputError
        If `query` has another type.
    """
    check_type(query, "query", CausalQuery)
    if find_default_set(query) is None:
        return CovariateSets(())
    graph, outcome, treatments, candidates = _build_separation_problem(query)
    sets: dict[tuple[str, ...], None] = {}
    # Every other minimal set omits a member of the current one, so exclude each member in turn.
    queue, visited_sets = deque([frozenset[str]()]), set[frozenset[str]]()
    while queue and len(sets) < MAX_SETS and len(visited_sets) < MAX_ATTEMPTS:
        if (excluded_set := queue.popleft()) not in visited_sets:
            visited_sets.add(excluded_set)
            allowed_set = candidates - excluded_set
            names = find_minimal_separator(graph, outcome, treatments, allowed_set, query.given)
            if names is not None:
                sets[query.sort_variables(names)] = None
                queue += (excluded_set | {name} for name in query.sort_variables(names))
    return CovariateSets(tuple(sorted(sets, key=len)), not queue)


def find_front_door_sets(query: CausalQuery) -> CovariateSets:
    """Return the minimal front-door sets. They require one treatment and no subgroup."""
    if len(query.treatments) > 1 or query.given or not query.mediators:
        return CovariateSets(())
    graph = extract_subgraph(query.graph, query.sort_variables(query.causes))
    treatment, outcome = query.treatments, [query.outcome]

    def find_confounded_nodes(names: Nodes) -> list[str]:
        subgraph = graph.remove_arcs(out_of=names)
        return [name for name in names if find_open_path(subgraph, [name], outcome, treatment)]

    def is_intercepting(names: Nodes) -> bool:
        return query.outcome not in graph.remove_arcs(out_of=names).descendants(treatment)

    backdoor_graph = graph.remove_arcs(out_of=treatment)
    covariates = query.sort_variables(query.covariates)
    max_set = [name for name in covariates if not find_open_path(backdoor_graph, treatment, [name])]
    while is_intercepting(max_set) and (confounded_nodes := find_confounded_nodes(max_set)):
        max_set = [name for name in max_set if name not in confounded_nodes]
    if not is_intercepting(max_set):
        return CovariateSets(())
    subsets = chain.from_iterable(combinations(max_set, size + 1) for size in range(len(max_set)))
    sets: list[tuple[str, ...]] = []
    for names in islice(subsets, MAX_ATTEMPTS):
        is_minimal = not any(set(known_set) <= set(names) for known_set in sets)
        if is_minimal and is_intercepting(names) and not find_confounded_nodes(names):
            sets.append(names)
    is_complete = next(subsets, None) is None and len(sets) <= MAX_SETS
    return CovariateSets(tuple(sets[:MAX_SETS]) or (tuple(max_set),), is_complete)


def find_violations(query: CausalQuery, adjust: Sequence[str]) -> list[str]:
    """Return a message for each way in which `adjust` violates the adjustment criterion."""
    roles = [(name, _classify_covariate(query, name)) for name in adjust]
    violations = [messages.describe_covariate(query, name, *role) for name, role in roles if role]
    if conditions := format_list(query.post_treatment_conditions):
        violations.append(messages.describe_covariate(query, conditions, "subgroup", ""))
    graph, conditioning_set = _build_proper_backdoor_graph(query), [*adjust, *query.given]
    path = find_open_path(graph, query.treatments, [query.outcome], conditioning_set)
    if path and not violations:
        return [messages.describe_open_path(graph, path, conditioning_set)]
    return violations


def check_adjustment_set(query: CausalQuery, adjust: Sequence[str]) -> None:
    if violations := find_violations(query, adjust):
        advice = "No adjustment set is valid in this graph; omit the set to try other methods."
        if (default_set := find_default_set(query)) is not None:
            advice = f"Adjust for {format_list(default_set) or 'nothing'} instead."
        raise InputError(
            f"Adjusting for {format_list(adjust) or 'nothing'} (`adjust`) does not give the "
            f"effect. {' '.join(violations)} {advice}"
        )


def _classify_covariate(query: CausalQuery, name: str) -> tuple[str, str] | None:
    """Return the role that forbids adjusting for `name`, and the variable that causes that role."""
    graph, outcome = query.graph, query.outcome
    if graph.check_variable(name) in query.hidden:
        return "hidden", name
    if name in (*query.treatments, outcome):
        return "query variable", name
    if name in query.on_causal_paths:
        return "mediator", name
    if ancestors := query.sort_variables(graph.ancestors([name]) & query.on_causal_paths):
        if name in _build_proper_backdoor_graph(query).descendants(query.treatments):
            return "collider", ancestors[-1]
        if outcome not in ancestors:
            return "mediator proxy", ancestors[-1]
        is_collider = name in graph.remove_arcs(out_of=[outcome]).descendants(query.treatments)
        return "collider" if is_collider else "outcome descendant", outcome
    return ("treatment descendant", name) if query.given and name in query.affected else None


def _build_proper_backdoor_graph(query: CausalQuery) -> Graph:
    """Return the graph without the first arc of each causal path."""
    graph, treatments, path_nodes = query.graph, query.treatments, query.on_causal_paths
    arcs = [(a, b) for a, b in graph.arcs if a not in treatments or b not in path_nodes]
    return Graph(graph.variables, arcs)


def _build_separation_problem(query: CausalQuery) -> tuple[Graph, Nodes, Nodes, frozenset[str]]:
    """Return the graph, the two sides to separate in it, and the candidate covariates."""
    descendants = query.affected if query.given else query.graph.descendants(query.on_causal_paths)
    graph = _build_proper_backdoor_graph(query)
    return graph, [query.outcome], query.treatments, query.covariates - descendants
