"""The decision rule, which the Confusion matrix and Score a file tabs share."""

from typing import Any

import numpy as np
import streamlit as st

from bnapp.ui.views.predict.context import PredictContext, persist_scoped_widget
from bnapp.ui.widget_state import WidgetKey

_THRESHOLD_KEY = WidgetKey[float]("predict-threshold")
_MOST_LIKELY, _THRESHOLD, _COSTS = "Most likely class", "Threshold", "Cost of errors"
# The steps are finer near the ends, for rare classes.
_PERCENTAGES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, *range(1, 100), 99.5, 99.9)


def render_decision_rule(page: PredictContext) -> dict[str, Any]:
    """Render the controls, and return the arguments of `Evaluation.compute_confusion`."""
    is_multiclass = len(page.evaluation.states) > 2
    rules = [*[_MOST_LIKELY] * is_multiclass, _THRESHOLD, _COSTS]
    options = page.persist_widget("predict-multiclass-rule" if is_multiclass else "predict-rule")
    rule = st.segmented_control("Decide by", rules, default=rules[0], required=True, **options)
    if rule == _THRESHOLD:
        default = page.get_or_compute("base rate", lambda: _round_base_rate(page))
        scope = page.request.data.variables, page.target, page.evaluation.state
        percentage = st.select_slider(
            "Flag a case if its chance is at least",
            _PERCENTAGES,
            default,
            format_func="{:g}%".format,
            help="It starts at the base rate, which flags each case of more than average risk.",
            **persist_scoped_widget(page.request.project, _THRESHOLD_KEY, default, scope),
        )
        return {"threshold": round(percentage / 100, 6)}
    if rule == _COSTS:
        with st.container(horizontal=True):
            costs = {
                "false_positive_cost": _render_cost_input(page, "false positive", 1.0),
                "false_negative_cost": _render_cost_input(page, "false negative", 4.0),
            }
        st.caption("The threshold is then the one with the least expected cost.")
        return costs
    return {}


def _render_cost_input(page: PredictContext, error_name: str, default: float) -> float:
    options = page.persist_widget(f"predict-{error_name.replace(' ', '-')}")
    label = f"Cost of a {error_name}"
    return st.number_input(label, 0.0, None, default, 1.0, format="%g", **options)


def _round_base_rate(page: PredictContext) -> float:
    counts = page.evaluation.compute_confusion(0.5).counts
    base_percentage = 100 * counts[0].sum() / counts.sum()
    return _PERCENTAGES[np.abs(np.subtract(_PERCENTAGES, base_percentage)).argmin()]
