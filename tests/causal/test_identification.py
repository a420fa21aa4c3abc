from dataclasses import replace
from itertools import chain, combinations, product

import networkx as nx
import numpy as np
import pytest

from bnapp import InputError
from bnapp.causal import adjustment_sets
from bnapp.causal.do_calculus import do_calculus
from bnapp.causal.estimand import Probability, Product, Sum, evaluate_estimand
from bnapp.causal.id_algorithm import Hedge, derive_estimand
from bnapp.causal.identification import identify, identify_query
from bnapp.causal.methods import IdentificationKind
from bnapp.causal.paths import list_paths
from bnapp.causal.query import CausalQuery
from bnapp.causal.separation import find_open_path
from tests.causal.random_queries import make_random_query
from tests.oracles import compute_marginal, enumerate_joint, make_random_network

TWO_MEDIATOR_ARCS = [("X", "M"), ("M", "Y"), ("X", "R"), ("R", "Y"), ("U", "X"), ("U", "Y")]
HITS_ARCS = [("type", "rating"), ("type", "days"), ("rating", "hit"), ("days", "hit")]


def compute_max_error(estimand, network, query):
    """Return the maximum absolute error of `estimand`, evaluated on the observed joint."""
    measured_names = [
        *query.variables,
        *(v for v in network.variables if v not in {*query.variables, *query.hidden}),
    ]
    observed_joint = compute_marginal(network, enumerate_joint(network), measured_names)
    values = np.broadcast_to(
        evaluate_estimand(estimand, observed_joint, measured_names), observed_joint.shape
    )
    max_error = 0
    for level in product(*(range(len(network.states(v))) for v in query.treatments)):
        do = {v: network.states(v)[k] for v, k in zip(query.treatments, level, strict=True)}
        expected = compute_marginal(
            network, enumerate_joint(network, do=do), [query.outcome, *query.given]
        )
        max_error = max(max_error, np.abs(values[level].T - (expected / expected.sum(0)).T).max())
    return max_error


def is_identifiable_by_y0(query):
    from y0.algorithm.identify import identify_outcomes
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    graph, mixed_graph = query.graph, NxMixedGraph()
    for name in graph.variables:
        if name in query.hidden:
            for a, b in combinations(graph.children(name), 2):
                mixed_graph.add_undirected_edge(Variable(a), Variable(b))
        else:
            mixed_graph.add_node(Variable(name))
            for parent in graph.parents(name):
                for cause in graph.parents(parent) if parent in query.hidden else [parent]:
                    mixed_graph.add_directed_edge(Variable(cause), Variable(name))
    # y0's IDC drops isolated variables, so apply rule 2 with networkx instead.
    treatments, outcomes = set(query.treatments), {query.outcome}
    for name in query.given:
        subgraph = graph.to_networkx()
        subgraph.remove_edges_from([(a, b) for a, b in graph.arcs if b in treatments or a == name])
        (treatments if nx.is_d_separator(subgraph, {name}, outcomes, treatments) else outcomes).add(
            name
        )
    estimand = identify_outcomes(
        mixed_graph, set(map(Variable, treatments)), set(map(Variable, outcomes))
    )
    return estimand is not None


def iter_subsets(names):
    return chain.from_iterable(combinations(names, size) for size in range(len(names) + 1))


def test_identification_matches_y0_and_enumeration_on_500_random_graphs():
    kinds = set()
    for seed in range(500):
        network, query = make_random_query(seed)
        result, id_estimand = identify_query(query), derive_estimand(query)
        kinds.add(result.kind)
        assert (
            result.identifiable == is_identifiable_by_y0(query) != isinstance(id_estimand, Hedge)
        ), seed
        if result.identifiable:
            assert compute_max_error(result.estimand, network, query) < 1e-10, seed
            assert compute_max_error(id_estimand, network, query) < 1e-10, seed
        else:
            assert any(name in result.obstacle for name in query.hidden), seed
    assert kinds == set(IdentificationKind)


def test_adjustment_set_is_accepted_iff_its_formula_is_correct():
    for seed in range(60):
        network, query = make_random_query(seed)
        query = replace(query, treatments=query.treatments[:1], given=())
        covariates = query.sort_variables(
            set(network.variables) - query.hidden - set(query.variables)
        )
        valid_sets = []
        for z in iter_subsets(covariates):
            formula = Sum(
                z, Product((Probability((query.outcome,), query.treatments + z), Probability(z)))
            )
            is_correct = compute_max_error(formula, network, query) < 1e-12
            assert is_correct == (not adjustment_sets.find_violations(query, z)), (seed, z)
            valid_sets += [z] * bool(is_correct)
        minimal_sets = {
            z for z in valid_sets if not any(set(other) < set(z) for other in valid_sets)
        }
        assert set(adjustment_sets.minimal_sets(query).found) == minimal_sets, seed
        assert adjustment_sets.efficient_set(query) in (valid_sets or [None])
        assert adjustment_sets.find_default_set(query) in (minimal_sets or [None])


def test_find_open_path_matches_networkx():
    for seed in range(150):
        network, _ = make_random_query(seed)
        a, b, *candidates = map(str, np.random.default_rng(seed).permutation(network.variables))
        given = candidates[: seed % 4]
        path = find_open_path(network.graph, [a], [b], given)
        assert (path is None) == nx.is_d_separator(
            network.graph.to_networkx(), {a}, {b}, set(given)
        )
        assert path is None or len(set(path)) == len(path)


def test_front_door_set_requires_both_mediators():
    result = identify(TWO_MEDIATOR_ARCS, "X", "Y", hidden=["U"])
    assert adjustment_sets.find_front_door_sets(result.query).found == (("M", "R"),)
    assert result.formula == "P(Y | do(X)) = Σ[M, R] P(M, R | X) Σ[X′] P(Y | X′, M, R) P(X′)"
    assert not identify(TWO_MEDIATOR_ARCS, "X", "Y", hidden=["U", "R"]).identifiable


def test_napkin_graph_requires_id_algorithm():
    arcs = [tuple(arc) for arc in ["WZ", "ZX", "XY", "UW", "UX", "VW", "VY"]]
    result = identify(arcs, "X", "Y", hidden=["U", "V"])
    assert result.kind is IdentificationKind.ID_ALGORITHM and r"\frac" in result.latex


def test_identify_distinguishes_unconfounded_no_path_and_unidentifiable():
    mediation_arcs = [("E", "B"), ("B", "D"), ("E", "D")]
    assert identify(mediation_arcs, "E", "D").kind == "nothing to adjust for"
    assert identify(mediation_arcs, "E", "D", given="B").formula == "P(D | do(E), B) = P(D | E, B)"
    assert identify(mediation_arcs, "D", "E").kind == "no causal path"
    bow = identify([("U", "X"), ("U", "Y"), ("X", "Y")], "X", "Y", hidden="U")
    assert (bow.kind, bow.obstacle) == ("not identifiable", "U is a hidden cause of X and Y")


@pytest.mark.parametrize(
    ("arcs", "adjust", "message"),
    [
        ("XB BY XY", "B", "B is a mediator"),
        ("XY XC YC", "C", "C is a collider"),
        ("XY AX AC BC BY", "C", "C is a collider: .* X ← A → C ← B → Y"),
        ("XY AX AC BC BY CD", "D", "D is an effect of the collider C"),
        ("XM MY MD", "D", "D is an effect of the mediator M"),
        ("XY YD", "D", "D is an effect of the outcome"),
        ("XY AX AY BX BY", "A", "X ← B → Y stays open. Adjust for A and B"),
    ],
)
def test_identify_rejects_invalid_set_with_violation(arcs, adjust, message):
    with pytest.raises(InputError, match=message):
        identify(map(tuple, arcs.split()), "X", "Y", adjust=adjust)


def test_hits_graph_has_expected_sets_and_paths():
    query = CausalQuery.from_arcs([*HITS_ARCS, ("season", "hit")], "days", "hit")
    assert set(adjustment_sets.minimal_sets(query).found) == {("type",), ("rating",)}
    assert adjustment_sets.efficient_set(query) == ("rating", "season")
    assert list_paths(query, ["rating"]).table.to_numpy().tolist() == [
        ["days → hit", "causal", "open", "open"],
        ["days ← type → rating → hit", "back door", "open", "blocked by rating"],
    ]


def test_rule_applies_iff_its_equation_holds():
    patterns = set()
    for seed in range(80):
        network, _ = make_random_query(seed)
        y, z, x, w = map(str, np.random.default_rng(seed).permutation(network.variables)[:4])

        def compute_probability(given, do, network=network, y=y, x=x, w=w):
            joint = enumerate_joint(network, {w: "a", **given}, {x: "a", **do})
            return compute_marginal(network, joint, [y])[0] / joint.sum()

        p_without_z, p_given_z, p_do_z = (
            compute_probability({}, {}),
            compute_probability({z: "a"}, {}),
            compute_probability({}, {z: "a"}),
        )
        equations = [(p_given_z, p_without_z), (p_do_z, p_given_z), (p_do_z, p_without_z)]
        expected = [abs(a - b) < 1e-13 for a, b in equations]
        assert [rule.applies for rule in do_calculus(network, y, z, x, w).rules] == expected, seed
        patterns.add(tuple(expected))
    assert len(patterns) >= 4


def test_latex_escapes_variable_names():
    latex = identify([("$x$", r"\href{a}")], "$x$", r"\href{a}").latex
    assert r"\text{\$x\$}" in latex and r"\href" not in latex


def test_simplified_estimands_remain_correct():
    simplified_count = 0
    for seed in range(300):
        network = make_random_network(seed, variable_count=13, state_range=(2, 2))
        order = network.graph.order
        hidden = [name for name in order[:4] if len(network.children(name)) > 1]
        query = CausalQuery.from_arcs(network, [order[4], order[8]], order[-1], (), hidden)
        if (result := identify_query(query)).kind is IdentificationKind.ID_ALGORITHM:
            assert compute_max_error(result.estimand, network, query) < 1e-10, seed
            simplified_count += result.estimand != derive_estimand(query)
    assert simplified_count >= 3
