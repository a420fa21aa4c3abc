"""The Profile tab: a college's student profiles, its national comparison, and similar colleges."""

import streamlit as st

from bnapp.charts.colleges import plot_overlaps, plot_profiles
from bnapp.college.messages import get_trait_label
from bnapp.model.formatting import format_list
from bnapp.ui.components import widgets
from bnapp.ui.components.widgets import bind_to_url
from bnapp.ui.views.colleges.comparison import get_default_labels, render_comparison
from bnapp.ui.views.colleges.facts_table import render_facts
from bnapp.ui.views.colleges.table_selection import CollegeTable

_PROFILE_COUNT = 6
_VIEWS = _PROFILES, _NATION, _SIMILAR = "Who stands out", "Against the nation", "Colleges like it"


def render_profile_tab(table: CollegeTable) -> None:
    names, requested_name = table.colleges.search_names, st.query_params.get("college")
    index = list(names).index(get_default_labels(table)[0])
    row = st.container(horizontal=True, vertical_alignment="bottom")
    college = names[row.selectbox("College", [*names], index, width=420, **bind_to_url("college"))]
    view = row.segmented_control(
        "Show", _VIEWS, default=_PROFILES, required=True, wrap=True, **bind_to_url("show")
    )
    if requested_name and requested_name not in names:
        st.warning(widgets.to_markdown(t"This table has no college called {requested_name}."))
    if view == _NATION:
        render_comparison(table, [college], "A college against the nation")
    elif view == _SIMILAR:
        _render_similar_colleges(table, college)
    else:
        _render_student_profiles(table, college)


def _render_student_profiles(table: CollegeTable, college: str) -> None:
    colleges, output = table.colleges, st.container()
    left, right = st.columns(2)
    defaults = [name for name in ("sat", "ethnicity", "discipline") if name in colleges.traits]
    defaults = defaults if len(defaults) > 1 else list(colleges.traits)[:3]
    traits = left.multiselect(
        "Describe students by",
        colleges.offered,
        defaults,
        format_func=get_trait_label,
        wrap=True,
        **bind_to_url("by"),
    )
    if "major" in traits and "discipline" in traits:
        traits.remove("discipline")
    selected_traits = [trait for name, trait in colleges.traits.items() if name in traits]
    clauses = {t.describe_state(s): (t.name, s) for t in selected_traits for s in t.states}
    labels = right.multiselect(
        "Leave out", [*clauses], placeholder="Nothing", **bind_to_url("without")
    )
    without = [clauses[label] for label in labels]
    with output:
        result = colleges.profiles(college, traits, _PROFILE_COUNT, without=without)
        figure = plot_profiles(result) if result.most or result.least else None
        call = f"profiles({college!r}, {traits!r}, top={_PROFILE_COUNT}, without={without!r})"
        settings = {"College": college, "Traits": traits, "Left out": list(map(": ".join, without))}
        view = table.build_view("Students who stand out", result, figure, call, settings)
        widgets.render_result(view)
        if caveats := colleges.describe_caveats(traits):
            st.caption(caveats)
        if labels := [get_trait_label(name).lower() for name in result.not_reported]:
            st.caption(f"Not reported by this college, and left out: {format_list(labels)}.")


def _render_similar_colleges(table: CollegeTable, college: str) -> None:
    result, call = table.colleges.similar(college), f"similar({college!r})"
    figure = None if result.table.empty else plot_overlaps(result)
    view = table.build_view("Similar colleges", result, figure, call, {"College": college})
    widgets.render_result(view)
    render_facts(table.colleges, result.table)
