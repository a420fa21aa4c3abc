"""The Find tab: colleges ranked for a student profile."""

import streamlit as st

from bnapp.charts.colleges import plot_ranking
from bnapp.college.messages import describe_filters, get_trait_label
from bnapp.model.formatting import format_count
from bnapp.ui.components import widgets
from bnapp.ui.views.colleges.facts_table import render_facts
from bnapp.ui.views.colleges.query_form import render_query_form
from bnapp.ui.views.colleges.table_selection import CollegeTable


def render_ranking(table: CollegeTable) -> None:
    profile, filters, arguments = render_query_form(table)
    if not profile:
        st.info("Pick a field of study or any other trait to see where such students stand out.")
        return
    ranking = table.colleges.rank(profile, **filters)
    widgets.render_answer(ranking.sentence)
    st.caption(widgets.to_markdown(ranking.scope))
    body, options, figure = st.container(), widgets.bind_to_url("top"), None
    row_count = st.segmented_control(
        "Colleges to show", (10, 25, 50), default=10, required=True, **options
    )
    if row_count := min(row_count, ranking.found):
        columns = {"gbf": ("Times as common", "{:,.1f}×".format)}
        for name in ranking.profile if len(profile) > 1 else ():
            columns[f"factor from {name}"] = f"Due to: {get_trait_label(name)}", "{:,.2f}×".format
        caption = "**Why, and at what cost.** Each trait multiplies how common such students are."
        with body:
            widgets.render_chart(
                figure := plot_ranking(ranking, row_count), ranking.sentence, "ranking"
            )
            st.markdown(caption)
            render_facts(ranking.colleges, ranking.head(row_count), **columns)
    scope = describe_filters(ranking.filters, table.colleges.size_unit)
    call, settings = f"rank({arguments})", {"Student": ranking.student, "Colleges": scope}
    view = table.build_view("Colleges that stand out", ranking, figure, call, settings)
    widgets.render_export_controls(view)
    if unreported_count := len(ranking.unreported):
        title = (
            f"Not reported: {format_count(unreported_count, 'college')} cannot be ranked on this"
        )
        with (expander := st.expander(title, key="unreported", on_change="rerun")):
            if expander.open:
                widgets.render_table(ranking.not_reported, "Colleges that do not report it")
