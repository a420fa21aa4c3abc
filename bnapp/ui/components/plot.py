"""A component that renders a plotly figure.

`st.plotly_chart` discards its chart whenever the figure changes, and draws the new one twice, which
flickers and takes a third of the response time. This component updates its chart in place.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from bnapp.ui.static_files import PLOTLY_SCRIPT

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# Plotly adds its styles to the document head, which a shadow root would not inherit.
_mount_plot = st.components.v2.component(
    "bnapp_plot", js=Path(__file__).with_suffix(".js").read_text("utf-8"), isolate_styles=False
)


def render_figure(figure: Figure, key: str, alt: str, min_width: int) -> None:
    data = {"figure": figure.to_json(validate=False), "alt": alt, "plotlyUrl": PLOTLY_SCRIPT}
    _mount_plot(key=key, data=data | {"height": figure.layout.height, "minWidth": min_width})
