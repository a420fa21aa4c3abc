"""The "How firm is this?" tab: the ranking under other SAT bands and discipline groups."""

from dataclasses import replace

import streamlit as st

from bnapp.charts.colleges import plot_rank_ranges
from bnapp.college.assumptions import Assumptions
from bnapp.college.subjects import SUBJECTS
from bnapp.model.formatting import format_list
from bnapp.ui.components import widgets
from bnapp.ui.views.colleges.query_form import render_query_form
from bnapp.ui.views.colleges.table_selection import CollegeTable


def render_rank_stability(table: CollegeTable) -> None:
    profile, filters, arguments = render_query_form(table)
    output = st.container()
    assumptions, code = _render_assumptions(table, profile)
    with output:
        result = table.colleges.firmness(profile, assumptions, **filters)
        figure = None if result.table.empty else plot_rank_ranges(result)
        call = f"firmness(\n    {arguments},\n    assumptions={code},\n)"
        settings = {"Student": result.student, "Changes": result.changes}
        view = table.build_view("How firm the ranking is", result, figure, call, settings)
        widgets.render_result(view)
        if result.changes:
            st.caption(widgets.to_markdown(t"The changes tried: {format_list(result.changes)}."))


def _render_assumptions(table: CollegeTable, profile: dict[str, str]) -> tuple[Assumptions, str]:
    """Return the visitor's assumptions, and the source code that constructs them."""
    assumptions, sat = table.colleges.assumptions, table.colleges.traits.get("sat")
    st.markdown("**Try your own settings**")
    if sat and "sat" in profile:
        left, right = st.columns(2, gap="large")
        cuts = int(assumptions.sat_cuts[0]), int(assumptions.sat_cuts[1])
        cuts = left.slider("SAT cut points", 600, 1590, cuts, 10, **widgets.bind_to_url("cuts"))
        label = "SAT spread within a college (standard deviation)"
        options = widgets.bind_to_url("spread")
        spread = right.number_input(
            label, 10, 400, value=None, step=5, placeholder="As usual", help=sat.note, **options
        )
        assumptions = replace(assumptions, sat_cuts=cuts, sat_spread=spread)
    elif sat:
        st.caption("Pick an SAT score above to try other cut points and spreads.")
    sat_cuts, sat_spread = assumptions.sat_cuts, assumptions.sat_spread
    code = f"bnapp.Assumptions({sat_cuts=}, {sat_spread=})"
    if not (discipline := profile.get("discipline")):
        st.caption("Pick a broad field of study above to try other subjects in it.")
        return assumptions, code
    label, initial_codes = f"Subjects that count as {discipline}", dict(assumptions.disciplines)
    options = widgets.bind_to_url(f"in-{widgets.to_file_stem(discipline)}")
    options |= {"default": initial_codes[discipline], "format_func": SUBJECTS.__getitem__}
    codes = st.multiselect(label, list(SUBJECTS), wrap=True, **options)
    return assumptions.regrouped(discipline, codes), f"{code}.regrouped({discipline!r}, {codes})"
