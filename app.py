"""The entry point: `streamlit run app.py`."""

import streamlit as st

from bnapp.ui.server import SHELL_SCRIPT, handle_script_error, lifespan
from bnapp.ui.static_files import ROUTES

app = st.App(SHELL_SCRIPT, routes=ROUTES, lifespan=lifespan, on_script_error=handle_script_error)
