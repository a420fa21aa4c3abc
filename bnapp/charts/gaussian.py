"""A linear Gaussian network, and the effect of varying one of its parameters."""

from collections.abc import Sequence

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts.graph import ArcStyle, GraphDrawing, NodeStyle
from bnapp.charts.sensitivity_curves import PanelSeries, plot_panels
from bnapp.charts.style import BLUE, ORANGE
from bnapp.model.arrays import Floats
from bnapp.model.formatting import format_quantity
from bnapp.sensitivity.gaussian import GaussianNetwork
from bnapp.sensitivity.gaussian_variation import GaussianCurve


def plot_gaussian_curves(curves: Sequence[GaussianCurve], target: str) -> tuple[Figure, Figure]:
    """Return the figure of the conditional moments of `target` and the figure of the distances."""
    moment_series = [_build_series(curve, curve.means, curve.variances) for curve in curves]
    distance_series = [
        _build_series(curve, curve.kl_divergence, curve.jeffreys_distance, curve.frobenius_distance)
        for curve in curves
    ]
    x_title = f"T{str(curves[0].variation)[1:]}"
    figure = plot_panels(moment_series, [f"Mean of {target}", f"Variance of {target}"], x_title)
    titles = ["KL divergence", "Jeffreys distance", "Frobenius distance"]
    return figure, plot_panels(distance_series, titles, x_title)


def _build_series(curve: GaussianCurve, *ys: Floats) -> PanelSeries:
    variation = curve.variation
    name = "alone" if variation.scheme == "standard" else "keeping the independences"
    current_ys = [float(np.interp(variation.value, curve.values, y)) for y in ys]
    # Autoscaling would magnify the rounding error of a constant curve.
    ys = tuple(np.full_like(y, y[0]) if np.allclose(y, y[0], 1e-10, 0) else y for y in ys)
    return PanelSeries(name, curve.values, ys, variation.value, current_ys, variation.edges)


def build_gaussian_drawing(model: GaussianNetwork) -> GraphDrawing:
    """Label the nodes with means and standard deviations, and the arcs with coefficients."""
    nodes = {
        name: NodeStyle(note=f"{format_quantity(mean)} ± {format_quantity(deviation)}")
        for name, mean, deviation in zip(model.variables, model.means, model.spreads, strict=True)
    }
    arcs = {}
    for arc in model.graph.arcs:
        parent, child = map(model.index, arc)
        beta = model.coefficients[parent, child]
        width = 1 + 3 * min(abs(beta) * model.spreads[parent] / model.spreads[child], 1)
        arcs[arc] = ArcStyle(width, BLUE if beta > 0 else ORANGE, note=format_quantity(beta))
    return GraphDrawing(model.graph, nodes, arcs)
