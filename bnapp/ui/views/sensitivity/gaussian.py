"""The tab "Continuous data": a linear Gaussian network, with one parameter varied."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from bnapp.charts.gaussian import build_gaussian_drawing, plot_gaussian_curves
from bnapp.model.arrays import compute_digest
from bnapp.model.formatting import format_quantity
from bnapp.model.network import Network
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.project.findings import filter_findings
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.sensitivity import messages
from bnapp.sensitivity.curves import curves_table
from bnapp.sensitivity.gaussian import GaussianNetwork, is_linear_gaussian
from bnapp.sensitivity.gaussian_fitting import estimate_gaussian, list_numeric_columns
from bnapp.sensitivity.gaussian_schemes import GaussianScheme
from bnapp.sensitivity.gaussian_variation import KINDS, GaussianVariation, vary_gaussian
from bnapp.ui import jobs
from bnapp.ui.components import canvas, widgets, workspace
from bnapp.ui.session import session

type Binder = Callable[[str], dict[str, Any]]
"""Maps a widget's name to the arguments that persist its value."""

_SCHEMES: dict[str, GaussianScheme] = {
    "With the least change": "least",
    "By rows": "row",
    "By columns": "column",
    "By a block (partial)": "partial",
    "By the whole matrix (total)": "total",
}
_SCHEME_HELP = (
    "Changing one entry of the covariance matrix alone breaks independences that the graph "
    "states. Scaling certain other entries along with it keeps them."
)
_ARC_SOURCES = ("Learned from the numbers", "Those of the network")
_MAX_INLINE_COLUMNS, _MAX_DRAWN_VARIABLES = 25, 60


@dataclass
class AdoptedModel:
    """The project that resulted from adopting a Gaussian network."""

    project: Project | None = None


def render_gaussian(project: Project) -> None:
    def bind_widget(name: str) -> dict[str, Any]:
        return workspace.persist_widget(project, f"gauss-{name}")

    if (network := project.network) and len(network.variables) > 1 and is_linear_gaussian(network):
        _render_project_network(project, network, bind_widget)
    else:
        _render_separate_model(project, bind_widget)


def _render_project_network(project: Project, network: Network, bind_widget: Binder) -> None:
    build_model = partial(GaussianNetwork.from_network, network)
    model = session.cache.get_or_compute("gaussian network", network, build_model)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("This is the project's own network, which every page uses.")
        if session.get_view_state(AdoptedModel).project is project:
            st.button("Take it back", icon=":material/undo:", on_click=session.undo)
    code = f"{workspace.get_code_prelude(project)}from {GaussianNetwork.__module__} import "
    code += "GaussianNetwork\n\nmodel = GaussianNetwork(net)\n"
    with widgets.catch_input_errors():
        _render_variation(model, bind_widget, code, project.source)
    if (expander := _create_expander()).open:
        with expander:
            _render_model(model, code, project.source)


def _create_expander() -> Any:
    return st.expander("The Gaussian network", key="gauss-model", on_change="rerun")


def _render_adoption(project: Project, model: GaussianNetwork) -> None:
    def adopt_model() -> None:
        given, do = (filter_findings(findings, model) for findings in (project.given, project.do))
        changes = {"network": model, "given": given, "do": do, "learned": True}
        session.get_view_state(AdoptedModel).project = session.update_project(project, **changes)

    with st.container(horizontal=True, vertical_alignment="center"):
        notice = messages.describe_separate_model(model, project.network is not None)
        st.markdown(widgets.to_markdown(notice))
        tooltip = "Replaces the project's network."
        st.button(
            "Use it on every page", icon=":material/check:", help=tooltip, on_click=adopt_model
        )


def _render_separate_model(project: Project, bind_widget: Binder) -> None:
    if (data := project.data) is None or len(numeric_columns := list_numeric_columns(data)) < 2:
        advice = "Bring some, or pick the Diabetes example above."
        st.info(f"This needs data with at least two numeric columns. {advice}")
        data_page = SITE_DIRECTORY / "pages" / "data.py"
        st.page_link(data_page, label="Bring your data", icon=":material/table:")
        return

    result_area, expander = st.container(), _create_expander()
    with expander, st.container(horizontal=True):
        binding, hint = bind_widget("columns"), "Every numeric column"
        columns = st.multiselect("Columns", numeric_columns, placeholder=hint, **binding) or None
        sources = _ARC_SOURCES if project.network else _ARC_SOURCES[:1]
        source = st.selectbox("Arcs", sources, width=260, **bind_widget("arcs"))
    names, arcs = set(columns or numeric_columns), None
    if source == _ARC_SOURCES[1] and project.network:
        arcs = [arc for arc in project.network.arcs if names.issuperset(arc)]
    with result_area:
        is_fast, args = len(names) <= _MAX_INLINE_COLUMNS, (data, arcs, columns)
        title, signature = "Fitting the network", (data, repr((arcs, columns)))
        model = jobs.run_inline_or_job(is_fast, title, signature, estimate_gaussian, *args)
        if model is None:
            return
        fit_code = workspace.get_code_prelude(project)
        fit_code += f"arcs, columns = {arcs!r}, {list(model.variables)!r}\n"
        fit_code += "model = bnapp.fit_gaussian(data, arcs=arcs, columns=columns)\n"
        _render_adoption(project, model)
        with widgets.catch_input_errors():
            _render_variation(model, bind_widget, fit_code, project.source)
        st.caption(widgets.to_markdown(messages.describe_gaussian_fit(model)))
    if expander.open:
        with expander:
            _render_model(model, fit_code, project.source)


def _render_model(model: GaussianNetwork, fit_code: str, source: str) -> None:
    sentence, drawing = messages.describe_gaussian_fit(model), None
    if len(model.variables) <= _MAX_DRAWN_VARIABLES:
        drawing = build_gaussian_drawing(model)
        canvas.render_graph(drawing, "gauss-graph", sentence, height=460)
        st.caption("Nodes show the mean and standard deviation, and arcs the coefficient.")
    content = sentence, drawing, lambda: model.table, f"{fit_code}result = model.table\n"
    widgets.render_export_controls(ResultView("Gaussian network", *content, source=source))


def _render_variation(model: GaussianNetwork, bind: Binder, fit_code: str, source: str) -> None:
    target, given = _select_query(model, bind)
    answer_area = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not (selection := _select_variations(model, target, next(iter(given), target), bind)):
            st.info("This network has no arcs, so it has no coefficients. Vary something else.")
            return
    variations, value = selection
    baseline, schemes = variations[0], [variation.scheme for variation in variations]
    sentence = messages.describe_gaussian_change(baseline, target, given, value)
    with answer_area:
        widgets.render_answer(sentence)
    parameter = baseline.kind, *baseline.names
    curves = session.cache.get_or_compute(
        "gaussian curves",
        (model, parameter, schemes, target, repr(given)),
        lambda: [variation.curve(target, given) for variation in variations],
    )
    figure, distance_figure = plot_gaussian_curves(curves, target)
    valid_range = messages.describe_valid_range(variations, target, given, value)
    st.markdown(widgets.to_markdown(valid_range))
    moment_column, distance_column = st.columns([3, 2], gap="large")
    with moment_column:
        widgets.render_chart(figure, sentence, key="gauss-prediction")
    with distance_column:
        alt = "How far the whole model moves from the fitted one"
        widgets.render_chart(distance_figure, alt, key="gauss-distances")
    if baseline.edges:
        st.caption("Dots mark the fitted value, and dotted lines the ends of the valid range.")
    code = (
        f"{fit_code}number = {parameter!r}\nresult = bnapp.curves_table(\n"
        f"    bnapp.vary_gaussian(model, *number, scheme=scheme).curve({target!r}, {given!r})\n"
        f"    for scheme in {schemes!r}\n)\n"
    )
    settings = {"Predict": target, "Vary": str(baseline), "To": format_quantity(value), "Seed": 0}
    settings["Schemes"] = ", ".join(schemes)
    content = sentence, figure, lambda: curves_table(curves), code, settings, source
    widgets.render_export_controls(ResultView("Gaussian sensitivity", *content))


def _select_query(model: GaussianNetwork, bind: Binder) -> tuple[str, dict[str, float]]:
    """Render the inputs for the target and the observed values, and return both."""
    names, given = model.variables, {}
    default = "GLUC" if "GLUC" in names else max(names, key=lambda n: len(model.graph.parents(n)))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = st.selectbox("Predict", names, names.index(default), width=200, **bind("target"))
        predictors = [name for name in names if name != target]
        binding = bind(f"known-{names.index(target)}")
        binding.update(placeholder="Nothing", select_all=False, width=320)
        predictor = model.find_most_correlated(target)
        for name in st.multiselect("Knowing", predictors, [predictor], **binding):
            mean, deviation = model.means[model.index(name)], model.spreads[model.index(name)]
            value = _round_to_scale(mean + deviation, deviation)
            given[name] = _render_number_input(name, value, deviation, bind(_hash_key("at", name)))
    return target, given


def _select_variations(
    model: GaussianNetwork, target: str, predictor: str, bind: Binder
) -> tuple[list[GaussianVariation], float] | None:
    """Render the inputs for the parameter to vary. Return None if there is no such parameter.

    Otherwise return the standard variation, a model-preserving one if possible, and the new value.
    """
    kind = st.selectbox("Vary the", KINDS, KINDS.index("covariance"), width=200, **bind("kind"))
    if not (names := _select_variables(model, kind, target, predictor, bind)):
        return None
    variations = [baseline := vary_gaussian(model, kind, *names)]
    max_value = baseline.span[1]
    default = _round_to_scale((baseline.value + max_value) / 2, max_value - baseline.value)
    value = _render_number_input("To", default, baseline.reach, bind(_hash_key(kind, *names)))
    if kind in ("variance", "covariance") and baseline.value != 0:
        label, binding = "Keep the independences", bind("scheme")
        option = st.selectbox(label, list(_SCHEMES), help=_SCHEME_HELP, width=240, **binding)
        variations.append(vary_gaussian(model, kind, *names, scheme=_SCHEMES[option]))
    return variations, value


def _select_variables(
    model: GaussianNetwork, kind: str, target: str, predictor: str, bind: Binder
) -> tuple[str, ...]:
    """Render the inputs for the parameter's variables, by default `predictor` and `target`."""
    if kind == "coefficient":
        if not (arcs := {" → ".join(arc): arc for arc in model.graph.arcs}):
            return ()
        labels, overlaps = list(arcs), [len({target, predictor} & {*arc}) for arc in arcs.values()]
        index = overlaps.index(max(overlaps))
        return arcs[st.selectbox("Of", labels, index, width=220, **bind("arc"))]
    name = st.selectbox("Of", model.variables, model.index(predictor), width=170, **bind("first"))
    if kind != "covariance":
        return (name,)
    options = [option for option in model.variables if option != name]
    default = target if target != name else model.find_most_correlated(name)
    return name, st.selectbox("And", options, options.index(default), width=170, **bind("second"))


def _render_number_input(label: str, value: float, scale: float, binding: dict[str, Any]) -> float:
    label, step = widgets.to_markdown(label), float(f"{scale / 10:.0e}")
    return st.number_input(label, value=value, step=step, format="%g", width=170, **binding)


def _round_to_scale(value: float, scale: float) -> float:
    """Round `value` to the second significant digit of `scale`."""
    return round(float(value), 1 - int(f"{scale:e}".split("e")[1]))


def _hash_key(prefix: str, *names: str) -> str:
    """Return a widget name that is valid whatever characters `names` contain."""
    return f"{prefix}-{compute_digest(*names)[:6]}"
