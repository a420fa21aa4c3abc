"""The controls that specify the regression model."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from bnapp.model.errors import InputError
from bnapp.regression.columns import infer_success_label, read_feature
from bnapp.regression.comparison import ModelSpecs
from bnapp.regression.fitting import DEFAULT_PRIOR_SD, FAMILIES, PHI_RANGE, SD_RANGE
from bnapp.regression.role_inference import infer_roles
from bnapp.ui.components import widgets, workspace
from bnapp.ui.session import session
from bnapp.ui.views.regression.sources import BERKELEY, RegressionSource

PRIOR_INPUTS = {
    "prior_sd": ("Prior standard deviation of each coefficient", SD_RANGE, DEFAULT_PRIOR_SD),
    "intercept_sd": ("Prior standard deviation of the intercept", SD_RANGE, DEFAULT_PRIOR_SD),
    "phi_mean": ("Prior mean of phi (beta-binomial)", PHI_RANGE, None),
}
_BERKELEY_MODELS = {
    "Gender alone": (("gender",), "binomial"),
    "Gender and department": (("gender", "department"), "binomial"),
    "Gender, beta-binomial": (("gender",), "beta-binomial"),
}
_BERKELEY_CAPTIONS = (
    "**Were women admitted less often overall?** This is the total effect of gender, which "
    "includes where women applied. It treats all departments as one, and so fits the rows badly.",
    "**Did a department admit women less often than men?** Department is a mediator: gender sways "
    "where people apply, and women applied to the harder departments. Holding it fixed gives the "
    "direct effect (if nothing else drives both department and admission), not the total one.",
    "**Would women fare worse in a typical department, when rates vary for unstated reasons?** "
    "Each row gets a rate of its own, so twelve rows count for far less than 4,526 people. The "
    "intervals widen, but the model does not say why the rows differ.",
)
_LAYOUT_LABELS = {
    "trials": ("Successes and trials", "Successes", "Trials"),
    "failures": ("Successes and failures", "Successes", "Failures"),
    "cases": ("One outcome", "Outcome", "Cases in each row"),
}
_MAX_LEVEL_OPTIONS = 200


@dataclass(frozen=True, eq=False)
class RegressionSelection:
    source: RegressionSource
    predictors: tuple[str, ...]
    family: str
    options: dict[str, Any]
    """The other arguments of `regress`."""
    candidates: ModelSpecs | None = None
    """The models to compare, if not the default ones."""


def render_berkeley_controls() -> tuple[RegressionSelection, Any]:
    """Return the selection, and the container for the results, which lies above the priors."""
    names, key = list(_BERKELEY_MODELS), _persist_widget(BERKELEY, "model")
    name = st.pills("Model", names, default=names[0], required=True, **key)
    st.markdown(_BERKELEY_CAPTIONS[names.index(name)])
    container = st.container()
    options = {"successes": "admitted", "trials": "applied", "groups": ["department"]}
    options |= _render_priors(BERKELEY)
    selection = RegressionSelection(BERKELEY, *_BERKELEY_MODELS[name], options, _BERKELEY_MODELS)
    return selection, container


def render_model_controls(source: RegressionSource) -> RegressionSelection:
    names, weight_column = list(source.frame.columns), source.weight_column
    persist_input = partial(_persist_widget, source)
    infer_defaults = partial(infer_roles, source.frame, weight_column)
    roles = session.cache.get_or_compute("regression roles", source.key, infer_defaults)
    layouts, format_layout = list(_LAYOUT_LABELS), lambda layout: _LAYOUT_LABELS[layout][0]
    index, key = layouts.index(roles.layout), persist_input("layout")
    layout = st.selectbox("Each row holds", layouts, index, format_layout, **key)
    (_, outcome_label, size_label), is_binary = _LAYOUT_LABELS[layout], layout == "cases"
    key = persist_input("outcome")
    outcome = st.selectbox(outcome_label, names, names.index(roles.successes), **key)
    options: dict[str, Any] = {"successes": outcome}
    sizes: list[str | None] = [*names]
    if is_binary:
        levels = _get_levels(source, outcome, categorical=True) or ("1",)
        index = levels.index(infer_success_label(levels) or levels[-1])
        key = persist_input(f"success{names.index(outcome)}")
        options["success"] = st.selectbox("Counts as a success", levels, index, **key)
        sizes = [weight_column] if weight_column else [None, *names]
    has_default = is_binary == (roles.layout == "cases") and roles.size in sizes
    index = sizes.index(roles.size) if has_default else 0
    key = persist_input("cases" if is_binary else "size")
    size_column = st.selectbox(size_label, sizes, index, lambda v: "One" if v is None else v, **key)
    if weight_column not in (None, outcome, size_column):  # `regress` then reports the conflict.
        options["cases"] = weight_column
    key, tooltip = persist_input("predictors"), "The answer is about the first one."
    predictors = st.multiselect(
        "Predictors", names, roles.predictors, select_all=False, help=tooltip, **key
    )
    tooltip = "The beta-binomial lets rows with equal predictors have different rates."
    key = persist_input("family")
    family = st.radio("Model", FAMILIES, 0, str.capitalize, horizontal=True, help=tooltip, **key)
    with st.expander("Labels and groups"):
        options |= {layout: size_column} | _render_label_inputs(source, predictors, is_binary)
    options = {name: value for name, value in options.items() if value not in (None, [], {})}
    return RegressionSelection(source, tuple(predictors), family, options | _render_priors(source))


def _render_priors(source: RegressionSource) -> dict[str, Any]:
    """Return only the priors that differ from the defaults."""
    priors, expander = {}, st.expander("Priors")
    expander.caption(
        "Coefficients are normal around 0, in log odds; for a numeric predictor, per standard "
        "deviation. Phi is exponential: the higher it is, the more alike the rows. Left empty, "
        "its mean is 1, or about the data's own estimate if they show that phi is larger."
    )
    for name, (label, (minimum, maximum), default) in PRIOR_INPUTS.items():
        key = _persist_widget(source, name)
        value = expander.number_input(
            label, minimum, maximum, default, 1.0, "%g", placeholder="Automatic", **key
        )
        if value != default:
            priors[name] = value
    return priors


def _render_label_inputs(
    source: RegressionSource, predictors: list[str], is_binary: bool
) -> dict[str, Any]:
    names, key = list(source.frame.columns), _persist_widget(source, "labels")
    baselines = {}
    label_columns = st.multiselect("Numbers to read as labels", names, select_all=False, **key)
    for name in predictors:
        if len(levels := _get_levels(source, name, name in label_columns)) > 1:
            key = _persist_widget(source, f"baseline{names.index(name)}")
            level = st.selectbox(widgets.to_markdown(t"Baseline of {name}"), levels, **key)
            if level != levels[0]:
                baselines[name] = level
    tooltip = (
        "Single cases are pooled into a row wherever their predictors and these columns agree."
    )
    tooltip = tooltip if is_binary else "These columns name the rows, and get no coefficient."
    key = _persist_widget(source, "groups")
    groups = st.multiselect("Also tell rows apart by", names, select_all=False, help=tooltip, **key)
    categorical = [name for name in predictors if name in label_columns]
    return {"categorical": categorical, "baselines": baselines, "groups": groups}


def _get_levels(source: RegressionSource, name: str, categorical: bool) -> tuple[str, ...]:
    """Return no levels for an unreadable column: the fit will report the error."""

    def read_levels() -> tuple[str, ...]:
        return read_feature(source.frame, name, categorical).levels[:_MAX_LEVEL_OPTIONS]

    try:
        return session.cache.get_or_raise(("levels", name, categorical), source.key, read_levels)
    except InputError:
        return ()


def _persist_widget(source: RegressionSource, name: str) -> dict[str, Any]:
    """Give each table its own widget keys, so that no value refers to another table's columns."""
    return workspace.persist_widget(source.project, f"regression-{source.key}-{name}")
