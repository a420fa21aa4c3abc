"""The Edit tab's view of a variable that has a regression instead of a table."""

import streamlit as st

from bnapp.charts.network import plot_response_curve
from bnapp.inference import messages
from bnapp.inference.response_curves import compute_response_curve
from bnapp.model.network import Network
from bnapp.ui.components import widgets
from bnapp.ui.components.evidence_input import get_posteriors


def render_regression(network: Network, name: str) -> None:
    prior = get_posteriors(network, {}, {})
    st.markdown(widgets.to_markdown(messages.describe_regression(prior, name)))
    if not (used_names := network.regressions[name].variables):
        return
    parents = [parent for parent in network.parents(name) if parent in used_names]
    curve = compute_response_curve(prior, name, st.selectbox("Effect of", parents, width=220))
    caption = messages.describe_response_curve(curve)
    widgets.render_chart(plot_response_curve(curve), caption, key="network-response")
    st.caption(widgets.to_markdown(caption))
    widgets.render_download(f"{name} by {curve.parent}", lambda: curve.table, "download response")
