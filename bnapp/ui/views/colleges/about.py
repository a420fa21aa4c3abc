"""The About tab: the network, the source of each trait, and the table selector."""

import streamlit as st

from bnapp.charts.colleges import draw_model
from bnapp.model.formatting import format_count
from bnapp.ui.components import canvas, widgets
from bnapp.ui.views.colleges.table_selection import CollegeTable, render_table_selector


def render_about(table: CollegeTable) -> None:
    colleges = table.colleges
    traits = format_count(len(colleges.traits), "trait")
    institutions = format_count(len(colleges.names), "public and non-profit college")
    sentence = f"The model knows {traits} of the students at {institutions}."
    widgets.render_answer(sentence)
    canvas.render_graph(draw_model(colleges), key="college-model", alt=sentence, height=340)
    st.markdown(
        "An arc means “depends on”. Each college counts in proportion to its "
        f"{colleges.size_unit}. Its score for a kind of student is the generalized Bayes factor:"
    )
    numerator = r"P(\text{student} \mid \text{this college})"
    st.latex(r"\frac{" + numerator + r"}{P(\text{student} \mid \text{others})}")
    widgets.render_table(colleges.trait_table, "Traits and their sources")
    st.caption(
        "A college that does not report a trait counts towards the national picture as an average "
        "one, and is never ranked on that trait."
    )
    render_table_selector(table)
