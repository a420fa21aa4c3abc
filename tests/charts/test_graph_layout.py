import itertools

import numpy as np
import plotly.graph_objects as go
import pytest

import bnapp
from bnapp.charts.graph import ArcStyle, GraphDrawing, NodeStyle, StateBar, plot_graph
from bnapp.charts.layout import compute_layered_layout
from bnapp.model.editing import extract_neighbourhood
from bnapp.model.formatting import format_bar_percent
from tests.oracles import make_random_network


def count_overlaps(geometry):
    centres, sizes = np.array([*geometry.centres.values()]), np.array([*geometry.sizes.values()])
    is_separated = np.abs(centres[:, None] - centres) >= (sizes[:, None] + sizes) / 2
    return (~is_separated.any(axis=-1)).sum() - len(centres)


def count_crossings(geometry):
    def compute_orientation(a, b, c):
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    segments = [
        segment for route in geometry.routes.values() for segment in itertools.pairwise(route)
    ]
    return sum(
        compute_orientation(a, b, c) * compute_orientation(a, b, d) < -1e-6
        and compute_orientation(c, d, a) * compute_orientation(c, d, b) < -1e-6
        for (a, b), (c, d) in itertools.combinations(segments, 2)
    )


def make_bar_drawing(network):
    nodes = {
        n: NodeStyle(bars=[StateBar(s, 0.5) for s in network.states(n)]) for n in network.variables
    }
    return GraphDrawing(network.graph, nodes)


@pytest.mark.parametrize(("seed", "variable_count"), [*enumerate([1, 2, 5, 12, 29, 40, 70, 500])])
def test_routes_descend_between_borders_and_nodes_do_not_overlap(seed, variable_count):
    geometry = make_bar_drawing(make_random_network(seed, variable_count)).geometry
    assert count_overlaps(geometry) == 0
    for (tail, head), route in geometry.routes.items():
        assert all(a[1] <= b[1] for a, b in itertools.pairwise(route))
        assert route[0][1] == pytest.approx(geometry.centres[tail][1] + geometry.sizes[tail][1] / 2)
        assert route[-1][1] == pytest.approx(
            geometry.centres[head][1] - geometry.sizes[head][1] / 2
        )


def test_tree_and_asia_layouts_have_no_crossings():
    names = [f"n{index}" for index in np.random.default_rng(0).permutation(15)]
    tree = bnapp.Graph(
        sorted(names), [(names[(index - 1) // 2], names[index]) for index in range(1, 15)]
    )
    assert count_crossings(GraphDrawing(tree).geometry) == 0
    assert count_crossings(make_bar_drawing(bnapp.example_network("asia")).geometry) == 0


def test_hepar2_layout_fits_desktop_width():
    assert make_bar_drawing(bnapp.example_network("hepar2")).geometry.bounding_box[2] < 1100 / 0.8


def test_graphs_with_same_structure_share_cached_layout():
    assert GraphDrawing(bnapp.Graph("ab", [("a", "b")])).geometry.centres
    hit_count = compute_layered_layout.cache_info().hits
    assert GraphDrawing(bnapp.Graph("xy", [("x", "y")])).geometry.centres
    assert compute_layered_layout.cache_info().hits == hit_count + 1


def test_manual_layout_keeps_positions_appends_nodes_and_avoids_collisions():
    positions = {"a": (0, 0), "b": (0, 100), "c": (0, 200)}
    geometry = GraphDrawing(bnapp.Graph("abcd", [("a", "c")]), positions=positions).geometry
    assert {name: geometry.centres[name] for name in positions} == positions
    assert geometry.centres["d"][1] > 200
    assert max(abs(x) for x, _ in geometry.routes["a", "c"]) > geometry.sizes["b"][0] / 2


@pytest.mark.parametrize("spacing", [0, 0.1, 30])
def test_manual_layout_scales_overlapping_positions(spacing):
    positions = {name: (spacing * index, 5) for index, name in enumerate("abcd")}
    assert count_overlaps(GraphDrawing(bnapp.Graph("abcd"), positions=positions).geometry) == 0


def test_visible_bars_are_selected_and_largest():
    node_style = NodeStyle(
        bars=[StateBar(str(index), index / 190, is_selected=index == 0) for index in range(20)]
    )
    assert [bar.state for bar in node_style.visible_bars] == ["0", *map(str, range(14, 20))]
    assert node_style.footnote == "and 13 more"


def test_bar_percent_rounds_only_exact_values_to_0_or_100():
    assert list(map(format_bar_percent, [0, 1e-9, 0.5, 1 - 1e-9, 1])) == [
        *("0%", "<0.1%", "50.0%", ">99.9%", "100%")
    ]


def test_plot_graph_returns_valid_figure_with_escaped_names():
    graph = bnapp.Graph(["<b>x</b>", "$y$"], [("<b>x</b>", "$y$")])
    arcs = {("$y$", "<b>x</b>"): ArcStyle(dashed=True, note="<a>")}
    figure = go.Figure(plot_graph(GraphDrawing(graph, arcs=arcs)).to_dict())
    labels = {text for trace in figure.data for text in trace.text or ()}
    assert labels == {"&lt;b&gt;x&lt;/b&gt;", "&#36;y&#36;", "&lt;a&gt;"}


def test_depth_one_neighbourhood_is_markov_blanket():
    graph = bnapp.example_network("asia").graph
    assert set(extract_neighbourhood(graph, "lung", 1, 60).variables) == {
        "lung",
        "smoke",
        "either",
        "tub",
    }
    assert set(extract_neighbourhood(graph, "lung", 1, 3).variables) == {"lung", "smoke", "either"}
    assert extract_neighbourhood(graph, "lung", 2, 60) == graph
