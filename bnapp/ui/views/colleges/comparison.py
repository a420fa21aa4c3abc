"""The Compare tab: up to five colleges, trait by trait."""

import streamlit as st

from bnapp.charts.colleges import plot_comparison
from bnapp.college.comparison import MAX_COMPARED
from bnapp.ui.components import widgets
from bnapp.ui.views.colleges.facts_table import render_facts
from bnapp.ui.views.colleges.table_selection import CollegeTable

_DEFAULT_COLLEGES = ("Harvard University", "Spelman College", "University of Michigan-Ann Arbor")


def get_default_labels(table: CollegeTable) -> list[str]:
    """Return the initial selection, as keys of `search_names`."""
    labels = table.colleges.search_names
    return [name for name in _DEFAULT_COLLEGES if name in labels] or list(labels)[:3]


def render_compare_tab(table: CollegeTable) -> None:
    names, defaults = table.colleges.search_names, get_default_labels(table)
    labels = st.multiselect(
        "Colleges, up to five",
        list(names),
        defaults,
        wrap=True,
        max_selections=MAX_COMPARED,
        select_all=False,
        **widgets.bind_to_url("compare"),
    )
    render_comparison(table, [names[label] for label in labels], "Colleges compared")


def render_comparison(table: CollegeTable, names: list[str], title: str) -> None:
    colleges, comparison = table.colleges, table.colleges.compare(names)
    widgets.render_answer(sentence := comparison.sentence)
    st.caption(colleges.describe_caveats(colleges.traits))
    render_facts(colleges, comparison.facts)
    traits = {trait.label: trait for trait in comparison.shares}
    labels = st.pills("Show only", [*traits], selection_mode="multi", **widgets.bind_to_url("only"))
    figure = plot_comparison(comparison, [traits[label] for label in labels or traits])
    widgets.render_chart(figure, sentence, key="comparison")
    view = table.build_view(title, comparison, figure, f"compare({names!r})", {"Colleges": names})
    widgets.render_export_controls(view)
