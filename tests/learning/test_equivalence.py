"""Equivalence classes, against an enumeration of all orientations."""

from itertools import combinations, product

import pytest

from bnapp import CycleError, Graph, InputError
from bnapp.learning.equivalence import cpdag, equivalent_graphs, hamming_distance
from tests.oracles import make_random_network


def find_v_structures(graph):
    edges = set(map(frozenset, graph.arcs))
    return {
        (frozenset(pair), child)
        for child in graph.variables
        for pair in combinations(graph.parents(child), 2)
        if frozenset(pair) not in edges
    }


def iter_equivalence_class(graph):
    for arcs in product(*((arc, arc[::-1]) for arc in graph.arcs)):
        try:
            if find_v_structures(Graph(graph.variables, arcs)) == find_v_structures(graph):
                yield frozenset(arcs)
        except CycleError:
            continue


@pytest.mark.parametrize("seed", range(60))
def test_equivalence_class_and_cpdag_match_enumeration(seed):
    graph = make_random_network(seed, 5 + seed % 2, max_parents=4).graph
    known_arcs = graph.arcs[seed % 3 :: 4] if seed % 4 else ()
    expected = {arcs for arcs in iter_equivalence_class(graph) if arcs >= set(known_arcs)}
    graphs = equivalent_graphs(graph, 1000, known_arcs)
    assert graphs[0] == graph
    assert len(graphs) == len(expected)
    assert {frozenset(equivalent_graph.arcs) for equivalent_graph in graphs} == expected
    assert set(cpdag(graph, known_arcs).directed) == frozenset.intersection(*expected)
    assert hamming_distance(graph, graphs[-1]) == 0


def test_equivalent_graphs_respects_limit():
    names = "abcdefghijkl"
    assert len(equivalent_graphs(Graph(names, combinations(names, 2)), limit=25)) == 25


def test_equivalent_graphs_rejects_negative_limit():
    with pytest.raises(InputError, match=r"\(`limit`\) must be an integer of at least 0, not -1"):
        equivalent_graphs(Graph("ab", [("a", "b")]), limit=-1)


def test_hamming_distance_counts_missing_extra_and_reoriented_edges():
    chain = Graph("abcd", [("a", "b"), ("b", "c")])
    assert hamming_distance(chain, Graph("abcd", [("a", "b"), ("c", "b")])) == 2
    assert hamming_distance(chain, Graph("abcd", [("b", "a"), ("c", "d")])) == 2
