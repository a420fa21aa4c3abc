"""Rank colleges for a student profile, and student profiles for a college."""

import streamlit as st

from bnapp.ui.components import widgets
from bnapp.ui.views.colleges import about, comparison, profile, rank_stability, ranking
from bnapp.ui.views.colleges.table_selection import resolve_table

st.title("College Explorer")
table = resolve_table()
views = {
    "Find colleges": ranking.render_ranking,
    "Profile a college": profile.render_profile_tab,
    "Compare": comparison.render_compare_tab,
    "How firm is this?": rank_stability.render_rank_stability,
    "About the data": about.render_about,
}
with widgets.render_tabs(views, "view") as view:
    views[view](table)
st.caption(
    "These are totals for whole colleges, not records of students, and traits are mostly assumed "
    "to be independent within a college. Standing out is neither a chance of admission nor "
    f"evidence of discrimination. Source: {widgets.to_markdown(table.colleges.source)}"
)
