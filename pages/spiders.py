"""The Spiders page: a well-known spurious correlation and three robustness checks."""

import streamlit as st

from bnapp.examples.spiders import SOURCE
from bnapp.ui.components import widgets
from bnapp.ui.views.spiders.correlation import render_correlation, render_search

st.title("Spiders and the spelling bee")
st.caption(widgets.to_markdown(SOURCE))
observed_column, simulated_column = st.columns(2, gap="large")
with observed_column:
    selection = render_correlation()
if selection:
    with simulated_column:
        render_search(selection)
