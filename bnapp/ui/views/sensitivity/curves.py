"""The tab "One parameter": its sensitivity curve and distances, and a two-way surface."""

from collections.abc import Sequence
from itertools import islice

import streamlit as st

from bnapp.charts.sensitivity_curves import plot_sensitivity_curves, plot_surface
from bnapp.report.result_view import ResultView
from bnapp.sensitivity import messages
from bnapp.sensitivity.coefficients import MAX_STEPS, Coefficient, iter_axes
from bnapp.sensitivity.covariation import SCHEMES, Scheme
from bnapp.sensitivity.curves import compute_curves, curves_table
from bnapp.sensitivity.functions import SensitivityFunctions
from bnapp.sensitivity.parameters import Parameter
from bnapp.sensitivity.responses import MAX_COEFFICIENTS
from bnapp.sensitivity.surfaces import sensitivity_surface
from bnapp.ui.components import widgets
from bnapp.ui.views.sensitivity.query import MAX_OPTIONS, SensitivityQuery

_SCHEMES = {scheme.capitalize(): (scheme,) for scheme in SCHEMES} | {"All three": SCHEMES}
_SCHEME_HELP = (
    "A row must add up to 1. The others can keep their proportions, share what is left "
    "uniformly, or keep the row's order, which limits how far the parameter can go."
)


def render_curves(query: SensitivityQuery) -> None:
    if (ranking := query.get_ranking()) is None:
        return
    options = query.get_or_compute(
        "parameter options", None, lambda: {str(p): p for p in ranking.list_parameters(MAX_OPTIONS)}
    )
    if not options:
        st.info("Every variable has only one state, so there is no parameter to move.")
        return
    x_area, y_area, row_area = st.columns([2, 2, 1])
    labels = [*options, "Any other, by name…"]
    x_key = x_area.selectbox("Parameter", labels, **query.persist_widget("parameter", True))
    binding = query.persist_widget("second")
    y_key = y_area.selectbox("Compare with", labels, None, placeholder="Nothing", **binding)
    functions = ranking.functions
    parameters = [options.get(x_key) or _select_parameter(query, functions, "first", "Variable")]
    if y_key is not None:
        label = "Second variable"
        parameters += [options.get(y_key) or _select_parameter(query, functions, "second", label)]
    scheme = row_area.selectbox(
        "The rest of its row",
        list(_SCHEMES),
        help=_SCHEME_HELP,
        disabled=isinstance(parameters[0], Coefficient),
        **query.persist_widget("scheme"),
    )
    # A coefficient has its own units, so it cannot share an axis with another parameter.
    has_coefficient = any(isinstance(parameter, Coefficient) for parameter in parameters)
    schemes = SCHEMES[:1] if isinstance(parameters[0], Coefficient) else _SCHEMES[scheme]
    _render_curve_charts(query, functions, parameters[: 1 if has_coefficient else 2], schemes)
    if y_key is not None:
        _render_surface(query, functions, *parameters)


def _select_parameter(
    query: SensitivityQuery, functions: SensitivityFunctions, prefix: str, label: str
) -> Parameter | Coefficient:
    """Render one select box per table axis, which scales to any number of parameters."""
    network, states = query.network, {}
    with st.container(horizontal=True):
        name = st.selectbox(label, network.variables, **query.persist_widget(f"{prefix}-variable"))
        if name in functions.regression_names:
            axes = islice(iter_axes(network, name), MAX_COEFFICIENTS)
            options = {str(axis.coefficient): axis.coefficient for axis in axes}
            binding = query.persist_widget(f"{prefix}-coefficient-{network.index(name)}")
            return options[st.selectbox("Coefficient", list(options), **binding)]
        for axis in (name, *network.parents(name)):
            label = widgets.to_markdown(t"State of {axis}" if axis == name else t"Given {axis}")
            binding = query.persist_widget(f"{prefix}-{network.index(axis)}")
            states[axis] = st.selectbox(label, functions.network.states(axis), **binding)
    return Parameter(name, states.pop(name), states)


def _render_curve_charts(
    query: SensitivityQuery,
    functions: SensitivityFunctions,
    parameters: Sequence[Parameter | Coefficient],
    schemes: Sequence[Scheme],
) -> None:
    variants = [(parameter, scheme) for parameter in parameters for scheme in schemes]
    args, pass_count = (*query.arguments, variants), 3 * len(variants)
    curves = query.run_analysis("Tracing the curves", compute_curves, *args, pass_count=pass_count)
    if curves is None:
        return
    widgets.render_answer(sentence := messages.describe_curve(curves[0], functions))
    figure, distance_figure = plot_sensitivity_curves(curves)
    if isinstance(parameters[0], Coefficient):
        widgets.render_chart(figure, sentence, key="sens-curve")
        st.caption(f"The dot marks the present value. The curve runs {MAX_STEPS} steps each way.")
    else:
        answer_column, distance_column = st.columns([3, 2], gap="large")
        with answer_column:
            widgets.render_chart(figure, sentence, key="sens-curve")
        with distance_column:
            alt = "How far the whole model moves from the present one"
            widgets.render_chart(distance_figure, alt, key="sens-distances")
        st.caption(
            "Dots mark the present values. The distances say how far the whole model moves: of two "
            "parameters that give the same answer, the one at the smaller distance disturbs less."
        )
    code = (
        f"{_build_import(*parameters)}\n\nparameters = {parameters!r}\n"
        "result = bnapp.curves_table(\n"
        "    bnapp.sensitivity_curve(net, target, given, parameter, scheme, do=do)\n"
        f"    for parameter in parameters\n    for scheme in {list(schemes)!r}\n)"
    )
    settings = {"Parameter": " and ".join(map(str, parameters)), "Covariation": ", ".join(schemes)}
    content = sentence, figure, lambda: curves_table(curves), code, settings
    widgets.render_export_controls(query.complete_view(ResultView("Sensitivity curve", *content)))


def _build_import(*parameters: Parameter | Coefficient) -> str:
    return f"from bnapp import {', '.join(sorted({type(item).__name__ for item in parameters}))}"


def _render_surface(
    query: SensitivityQuery,
    functions: SensitivityFunctions,
    x: Parameter | Coefficient,
    y: Parameter | Coefficient,
) -> None:
    args = *query.arguments, x, y
    surface = query.run_analysis("Mapping the surface", sensitivity_surface, *args, pass_count=10)
    if surface is None:
        return
    code = (
        f"{_build_import(x, y)}\n\nfirst = {x!r}\nsecond = {y!r}\n"
        "result = bnapp.sensitivity_surface(net, target, given, first, second, do=do).table"
    )
    sentence, figure = messages.describe_surface(surface, functions), plot_surface(surface)
    settings = {"Parameters": f"{x} and {y}", "Covariation": "proportional"}
    view = ResultView("Two-way surface", sentence, figure, lambda: surface.table, code, settings)
    widgets.render_result(query.complete_view(view))
