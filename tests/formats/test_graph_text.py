from itertools import pairwise

import pydot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnapp import CycleError, Graph, InputError, TooLargeError, example_network
from bnapp.formats.graphs.text import read_graph, write_graph

SPECIAL_NAMES = [
    "<img src=x>",
    "<b>",
    '"; drop',
    "a\\",
    "a\\\nb",
    "node",
    "graph",
    "a:b",
    "é -> f",
    "1",
]


def test_read_graph_parses_dagitty_website_export():
    file = read_graph("""dag {
    bb="-3,-0.5,2,1.2"
    D [outcome,pos="1.400,1.000"]
    E [exposure,pos="-2.200,1.000"]
    "Mother's age" [latent]
    Z [adjusted]
    E -> D
    "Mother's age" -> { E Z } [pos="0.1,0.2"]
    D <- Z
    E <-> D; D <-> E
    }""")
    assert (file.exposure, file.outcome) == ("E", "D")
    assert file.hidden == ("Mother's age", "U(E, D)")
    assert set(file.graph.parents("D")) == {"E", "Z", "U(E, D)"}
    assert set(file.graph.parents("E")) == {"Mother's age", "U(E, D)"}
    assert file.layout["D"] == pytest.approx((280, 200))


@pytest.mark.parametrize(
    "text",
    [
        "[a][b|a][c|a:b]",
        " [a] [b | a]\r\n[c | a : b]\n",
        'dag <- model2network("[a][b|a][c|a:b]")',
        "a -> b -> c <- a",
        "a->b, b->c; a->c # typed by hand",
        "g <- dagitty('dag { a -> { b -> c } }')",
        "a -> b # old Macs end lines so\rb -> c\ra -> c",
        "DAG{a->{b c} b->c}",
        "digraph { a -> b -> c; a -> c }",
        '\ufeff// note\nstrict digraph "my G" { a=1; node [shape=box] a->{b c}; b:s->"c":n }',
        "digraph G { subgraph one { a -> b } c -> b [dir=back]; a -> c; c -> a [style=invis] }",
        'digraph { a -> b, c; b -> c [label=<<b>x</b> -- y>] [w=-1] c -> a [style="invis,bold"]}',
        'DiGraph { /* a -> d */ "" + "a" -> "b\\\n"; SubGraph { Edge [dir=back] c -> b } a -> c }',
        "digraph { a -> b -> c; a -> c }".encode("utf-16"),
    ],
)
def test_read_graph_parses_syntax_variants_to_same_graph(text):
    graph = read_graph(text).graph
    assert graph.variables == ("a", "b", "c")
    assert set(graph.arcs) == {("a", "b"), ("b", "c"), ("a", "c")}


@pytest.mark.parametrize("kind", ["dot", "dagitty"])
def test_names_roles_and_positions_round_trip(kind):
    graph = Graph([*SPECIAL_NAMES, "alone"], pairwise(SPECIAL_NAMES))
    layout = {"node": (10.0, -20.0), "<b>": (300.0, 0.0)}
    file = read_graph(write_graph(graph, kind, ["<b>"], layout, "node", "1"))
    assert (file.graph, file.hidden, file.layout) == (graph, ("<b>",), layout)
    assert (file.exposure, file.outcome) == ("node", "1")


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(min_size=1), min_size=2, max_size=3, unique=True))
def test_arbitrary_names_round_trip(names):
    graph = Graph(names, [(names[0], names[1])])
    for kind in ("dot", "dagitty"):
        assert read_graph(write_graph(graph, kind)).graph == graph


def test_model_string_round_trips_and_rejects_reserved_characters():
    graph = example_network("alarm").graph
    assert read_graph(write_graph(graph, "bnlearn")).graph == graph
    with pytest.raises(InputError, match="cannot contain 'a:b'"):
        write_graph(Graph(["a:b"]), "bnlearn")


def test_dot_target_attribute_does_not_set_outcome():
    file = read_graph('digraph { a [URL="x", target="_blank"]; b [outcome=true]; a -> b }')
    assert file.outcome == "b"


def test_read_graph_parses_pydot_attributes_and_clusters():
    graph = example_network("child").graph
    dot_graph, cluster = pydot.Dot(rankdir="LR"), pydot.Cluster("part", label="a -> b; {")
    dot_graph.set_node_defaults(shape="box")
    for name in graph.variables:
        cluster.add_node(pydot.Node(name, label=f"<<i>{name}</i>>", width=0.5))
    dot_graph.add_subgraph(cluster)
    for arc in graph.arcs:
        dot_graph.add_edge(pydot.Edge(*arc, color="#ff0000"))
    assert read_graph(dot_graph.to_string()).graph == graph


def test_dot_round_trips_ten_thousand_arcs():
    graph = Graph.from_arcs(pairwise(map(str, range(10_001))))
    assert read_graph(write_graph(graph, "dot")).graph == graph


# pydot's parser calls deprecated pyparsing functions.
@pytest.mark.filterwarnings("ignore::pyparsing.warnings.PyparsingDeprecationWarning")
def test_dot_writer_escapes_markup_in_names():
    (dot_graph,) = pydot.graph_from_dot_data(write_graph(Graph(["<b>x</b>", '"]; y [z="']), "dot"))
    assert [node.get_name() for node in dot_graph.get_nodes()] == ['"<b>x</b>"', r'"\"]; y [z=\""']


@pytest.mark.parametrize(
    ("text", "error_type", "message"),
    [
        ("a -> b -> a", CycleError, "cycle"),
        ("pdag { a -- b }", InputError, "'a' and 'b' is undirected"),
        ("graph { a -- b }", InputError, "no direction"),
        ("digraph { a -- b }", InputError, "is undirected"),
        ("digraph { a -> b [dir=none] }", InputError, "is undirected"),
        ("dag {\na -> b\nb => c }", InputError, "Line 3"),
        ("digraph {\na -> b\nb => c }", InputError, "Line 3"),
        ("digraph { covid-19 -> cough }", InputError, "at '-19 -> cough }'"),
        ("digraph { a -> b", InputError, "ends too soon"),
        ("digraph { a } digraph { b }", InputError, "2 graphs"),
        ("[a][b|aa]", InputError, "Did you mean 'a'"),
        ("[a][b|a", InputError, "model string"),
        ("", InputError, "no variables"),
        ("digraph {" + "{" * 40 + "a" + "}" * 41, TooLargeError, "nested"),
        ("dag " + "{" * 5000 + "a" + "}" * 5000, TooLargeError, "nested"),
        ("{{{0}}} -> {{{0}}}".format(" ".join(map(str, range(400)))), TooLargeError, "arcs"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_read_graph_error_identifies_cause(text, error_type, message, capsys):
    with pytest.raises(error_type, match=message):
        read_graph(text)
    assert capsys.readouterr().out == ""


def test_dot_reader_accepts_trailing_semicolon():
    assert read_graph("digraph G {a -> b};").graph.arcs == (("a", "b"),)
