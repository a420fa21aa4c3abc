import graphlib

import numpy as np
import pytest

import bnapp
from bnapp import InputError, Network

STATES = {"a": ["x", "y"], "b": ["u", "v", "w"]}
TABLES = {"a": [0.5, 0.5], "b": [[0.2, 0.3, 0.5], [0, 0, 1]]}


@pytest.mark.parametrize(
    ("states", "tables", "message"),
    [
        ({"a": "xy"}, {}, "list of text labels"),
        ({"a": [0, 1]}, {}, "list of text labels"),
        ({}, {"b": [[0.2, 0.3, 0.5], [1.5, -0.5, 0]]}, "'b' given a = y include -0.5"),
        ({}, {"a": [np.nan, 1]}, "'a' include nan"),
        ({}, {"b": np.full((3, 2), 0.5)}, r"needs the shape \(2, 3\)"),
        ({}, {"c": [1]}, "no variable called 'c'"),
        ({"c": ["z"]}, {}, "'c' has no probability table"),
    ],
)
def test_network_rejects_invalid_states_and_tables(states, tables, message):
    with pytest.raises(InputError, match=message):
        Network(STATES | states, {"b": ["a"]}, TABLES | tables)


def test_network_neither_modifies_nor_aliases_input_table():
    table = np.array([0.5, 0.5000001])
    network = Network({"a": ["x", "y"]}, {}, {"a": table})
    assert table[1] == 0.5000001 and not np.shares_memory(table, network.parameters)
    assert network.table("a").sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize("name", ["alarm", "hepar2", "insurance"])
def test_graph_order_equals_graphlib_static_order(name):
    graph = bnapp.example_network(name).graph
    sorter = graphlib.TopologicalSorter({node: graph.parents(node) for node in graph.variables})
    assert graph.order == tuple(sorter.static_order())


def test_sample_rejects_negative_seed():
    with pytest.raises(InputError, match=r"The seed \(`seed`\)"):
        bnapp.sample(bnapp.example_network("asia"), 5, seed=-1)
