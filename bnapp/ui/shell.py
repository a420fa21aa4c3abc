"""The script of every rerun: navigation, and error handling around the page."""

import streamlit as st

from bnapp.model.paths import SITE_DIRECTORY
from bnapp.ui import server, streamlit_internals

with server.warm_up_lock:
    from bnapp.examples.catalog import EXAMPLES, HOSTED_EXAMPLE
    from bnapp.ui.components import widgets
    from bnapp.ui.session import session

PAGES = {
    "colleges": ("Colleges", "school"),
    "data": ("Data", "table"),
    "learn": ("Learn", "auto_awesome"),
    "network": ("Network", "account_tree"),
    "predict": ("Predict", "target"),
    "sensitivity": ("Sensitivity", "tune"),
    "monitors": ("Monitors", "monitor_heart"),
    "causal": ("Causal Lab", "science"),
    "regression": ("Regression", "percent"),
    "spiders": ("Spiders", "bug_report"),
    "factors": ("Factors", "grid_on"),
    "report": ("Report", "description"),
}

# A reload starts a new session, so the browser asks before it discards unsaved work.
UNLOAD_SCRIPT = "<script>window.onbeforeunload = {}</script>"

st.set_page_config(layout="wide", page_icon="🎲")
st.html(streamlit_internals.STYLE)
page = st.navigation(
    [
        st.Page(
            SITE_DIRECTORY / "pages" / f"{name}.py",
            title=title,
            icon=f":material/{icon}:",
            default=name == ("network" if HOSTED_EXAMPLE in EXAMPLES else "colleges"),
        )
        for name, (title, icon) in PAGES.items()
    ],
    position="top",
)
with widgets.catch_input_errors():
    page.run()
handler = "event => event.preventDefault()" if session.has_unsaved_work else "null"
st.html(streamlit_internals.SCRIPT + UNLOAD_SCRIPT.format(handler), unsafe_allow_javascript=True)
