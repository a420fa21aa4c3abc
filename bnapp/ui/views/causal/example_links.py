"""Buttons and links that open the worked examples."""

import streamlit as st

from bnapp.examples.catalog import example_project
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.ui.session import session

_EXAMPLE_TITLES = {
    "hits": "Quote hit rate",
    "karma": "Karma and the gym",
    "berkeley": "Berkeley admissions",
    "quitting": "Quitting smoking",
}
_PAGES_DIRECTORY, _LINK_ICON = SITE_DIRECTORY / "pages", ":material/arrow_outward:"


def render_example_links() -> None:
    def open_example(name: str) -> None:
        session.open_project(example_project(name))

    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.caption("Worked examples", width="content")
        for name, title in _EXAMPLE_TITLES.items():
            st.button(title, on_click=open_example, args=(name,))
        if st.button("Berkeley's models", icon=_LINK_ICON, type="tertiary"):
            open_example("berkeley")
            st.switch_page(_PAGES_DIRECTORY / "regression.py")
        spiders_page = _PAGES_DIRECTORY / "spiders.py"
        st.page_link(spiders_page, label="Spiders and the spelling bee", icon=_LINK_ICON)
