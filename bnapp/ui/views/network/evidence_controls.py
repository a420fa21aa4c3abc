"""Evidence entered by a click on a state or a histogram, as an intervention, or as likelihoods."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from bnapp.model.evidence import list_ranges
from bnapp.model.network import Network
from bnapp.project.project import Project
from bnapp.ui.components import evidence_input, widgets
from bnapp.ui.session import session
from bnapp.ui.widget_state import WidgetKey

_MODES = _OBSERVE, _INTERVENE = "Observe", "Set (do)"
_CLICK_MODE, _POPOVER = WidgetKey[str]("network-click"), WidgetKey[bool]("network-other")
_MAX_LIKELIHOODS = 100


def is_intervention_mode() -> bool:
    return _CLICK_MODE.get() == _INTERVENE


def render_evidence_controls(
    project: Project, network: Network, focus: str | None
) -> dict[str, Any]:
    """Render the controls, and return the canvas's callbacks for a state and for a number."""

    def set_value(name: str, text: str) -> None:
        evidence_input.set_finding(project, name, text or None, is_intervention_mode())

    def toggle_state(name: str, state: str) -> None:
        latest_project, is_do = session.project or project, is_intervention_mode()
        old_state = latest_project.do.get(name, None if is_do else latest_project.given.get(name))
        evidence_input.set_finding(project, name, None if old_state == state else state, is_do)

    label = "A click on a state will"
    tooltip = (
        "Observing a state tells you about its causes. Setting it forces it from outside, "
        "and changes only its effects. That is right if the arcs point from cause to effect."
    )
    st.segmented_control(
        label, _MODES, default=_OBSERVE, required=True, key=_CLICK_MODE, help=tooltip
    )
    if (popover := st.popover("Other evidence", key=_POPOVER, on_change="rerun")).open:
        with popover:
            _render_finding_form(project, network, focus)
    return {"on_state": toggle_state, "on_value": set_value}


def _render_finding_form(project: Project, network: Network, focus: str | None) -> None:
    name = st.selectbox("Variable", network.variables, index=network.index(focus) if focus else 0)
    states, old_finding = network.states(name), project.given.get(name)
    intervention_key = WidgetKey[str](f"intervention {name!r}")
    keys = {
        item: WidgetKey[float](f"likelihood {name!r} {item.label!r}")
        for item in list_ranges(network, name)
    }

    def submit_intervention() -> None:
        evidence_input.set_finding(project, name, intervention_key.get(), is_intervention=True)
        _POPOVER.set(False)

    def submit_likelihoods() -> None:
        finding = {
            s: key.get() for (_, start, stop), key in keys.items() for s in states[start:stop]
        }
        evidence_input.set_finding(project, name, finding)
        _POPOVER.set(False)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        is_numeric, labels = name in network.scales, [item.label for item in keys]
        label = "Set it, by intervention, to" + " a range or a typed number" * is_numeric
        st.selectbox(label, labels, key=intervention_key, accept_new_options=is_numeric, width=220)
        st.button("Set", on_click=submit_intervention)
    if len(keys) > _MAX_LIKELIHOODS:
        st.caption(f"Likelihoods can be typed for up to {_MAX_LIKELIHOODS} states.")
        return
    with st.form("network-likelihood", border=False):
        st.caption(
            "Or give an uncertain finding, such as an unreliable test: "
            "how likely is what you saw, if the true state is…"
        )
        for item, key in keys.items():
            value = old_finding[states[item.start]] if isinstance(old_finding, Mapping) else 1
            label = widgets.to_markdown(item.label)
            st.number_input(label, 0.0, value=float(value), step=0.05, format="%g", key=key)
        st.form_submit_button("Use these likelihoods", on_click=submit_likelihoods)
