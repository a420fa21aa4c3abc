import pytest

import bnapp
from bnapp.model.arguments import check_states, to_graph

ASIA = bnapp.example_network("asia")


def test_to_graph_returns_existing_graph():
    assert to_graph(ASIA) is to_graph(ASIA.graph) is ASIA.graph


def test_to_graph_appends_absent_variables():
    assert to_graph([["b", "a"]], ["c", "a"]) == bnapp.Graph("bac", [("b", "a")])


def test_strict_to_graph_uses_exactly_the_given_variables():
    assert to_graph([("b", "a")], ["a", "b", "c"], strict=True).variables == ("a", "b", "c")
    with pytest.raises(bnapp.UnknownNameError, match="no variable called 'b'"):
        to_graph([("b", "a")], ["a"], strict=True)


@pytest.mark.parametrize("arcs", ["a -> b", ("a", "b"), [("a", "b", "c")], None])
def test_to_graph_rejects_non_pairs(arcs):
    with pytest.raises(bnapp.InputError, match="`arcs` must be a list of pairs"):
        to_graph(arcs)


def test_check_states_error_names_parameter_and_value():
    with pytest.raises(bnapp.InputError, match=r"`target` maps a variable .* not 'tub'"):
        check_states(ASIA, "tub", "target")
