import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from scipy.stats import norm

import bnapp
from bnapp.charts.graph import plot_graph
from bnapp.charts.histogram import build_histogram
from bnapp.charts.network import draw_beliefs
from bnapp.explanation.findings import belief_update
from bnapp.model.formatting import format_measurement
from tests.numeric_projects import build_numeric_project

NORMALS = np.random.default_rng(0).normal(size=2_000)


def build_marginal_histogram(values):
    prior = bnapp.posteriors(bnapp.fit(pd.DataFrame({"x": values})))
    histogram = build_histogram("x", prior, prior)
    edges = np.linspace(histogram.low, histogram.high, len(histogram.heights) + 1)
    return histogram, edges, np.divide(histogram.heights, sum(histogram.heights))


@pytest.mark.parametrize(
    "values",
    [
        np.exp(NORMALS),
        np.maximum(NORMALS, 0),
        np.round(3 * NORMALS),
        np.round(40 * NORMALS),
        1e-9 * NORMALS,
        1e6 + NORMALS,
        np.append(NORMALS, 1e7),
    ],
    ids=["skew", "zeros", "few integers", "integers", "tiny", "offset", "outlier"],
)
def test_heights_match_a_histogram_of_the_data(values):
    histogram, edges, proportions = build_marginal_histogram(values)
    counts, _ = np.histogram(values, edges)
    assert len(counts) >= 10 and counts.sum() > 0.98 * len(values)
    assert np.abs(proportions.cumsum() - counts.cumsum() / counts.sum()).max() < 0.03
    assert len(set(histogram.axis_labels)) == 2 and not histogram.previous_heights


def test_drawing_shows_observed_number_and_posterior_density():
    network = build_numeric_project().network
    update = belief_update(network, {"age": 55})
    drawing = draw_beliefs(update, network.graph, {}, None)
    age, cost = (drawing.nodes[name].histogram for name in ("age", "cost"))
    assert (age.value, age.title, max(age.heights)) == (55, "= 55", 0)
    expected = np.diff(norm.cdf(np.linspace(cost.low, cost.high, len(cost.heights) + 1), 1_200, 50))
    assert cost.heights == pytest.approx(expected / expected.max(), abs=0.12)
    prior_drawing = draw_beliefs(belief_update(network), network.graph, {}, None)
    assert drawing.geometry.centres == prior_drawing.geometry.centres
    texts = {
        text for trace in go.Figure(plot_graph(drawing).to_dict()).data for text in trace.text or ()
    }
    assert {"= 55", cost.title, cost.caption} <= texts


@pytest.mark.parametrize(
    ("value", "spread", "expected"),
    [(835.37, 1_600, "835.4"), (2003.42, 2, "2003.4"), (1e-17, 3, "0"), (38.61234, 0.05, "38.612")],
)
def test_measurement_has_digits_for_its_spread(value, spread, expected):
    assert format_measurement(value, spread) == expected
