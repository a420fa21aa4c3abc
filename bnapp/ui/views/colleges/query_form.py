"""The inputs for a student profile and the college filters."""

from typing import Any

import streamlit as st

from bnapp.college.colleges import Colleges
from bnapp.college.facts import CONTROLS
from bnapp.college.store import BUNDLED
from bnapp.college.trait import Trait
from bnapp.ui.components.widgets import bind_to_url
from bnapp.ui.views.colleges.table_selection import CollegeTable, render_download_button

_ANY = "Any"


def render_query_form(table: CollegeTable) -> tuple[dict[str, str], dict[str, Any], str]:
    """Return the profile, the filters, and the source code of both as arguments."""
    traits = table.colleges.traits
    primary_name = "sat" if "sat" in traits else "earnings"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        profile = _render_field_input(table.colleges)
        if trait := traits.get(primary_name):
            profile |= _render_trait_input(trait, len(trait.states) if primary_name == "sat" else 0)
        if other_names := [name for name in traits if name not in ("discipline", primary_name)]:
            with st.popover("More traits", icon=":material/person:"):
                for name in other_names:
                    profile |= _render_trait_input(traits[name])
        with st.popover("Filter colleges", icon=":material/filter_list:"):
            filters = _render_filters(table.colleges)
        if table.name == BUNDLED:
            label = "Add SAT, ethnicity, income, completion"
            tooltip = "Downloads the US Department of Education's file (24 MB), prices included."
            render_download_button("official", label, "offer", type="tertiary", help=tooltip)
    keywords = (f"{name}={value!r}" for name, value in filters.items())
    return profile, filters, ", ".join([repr(profile), *keywords])


def _render_field_input(colleges: Colleges) -> dict[str, str]:
    fields = colleges.traits["discipline"].states if "discipline" in colleges.traits else ()
    label = "Field of study, or a major" if colleges.majors else "Field of study"
    options = [_ANY, *fields, *(f"Major: {major}" for major in colleges.majors)]
    index = options.index("Science and engineering") if fields else 0
    if (choice := st.selectbox(label, options, index, width=300, **bind_to_url("field"))) == _ANY:
        return {}
    return {"discipline": choice} if choice in fields else {"major": choice.removeprefix("Major: ")}


def _render_trait_input(trait: Trait, index: int = 0) -> dict[str, str]:
    options = bind_to_url(trait.name.replace(" ", "-"))
    state = st.selectbox(
        trait.label, [_ANY, *trait.states], index, help=trait.note or None, width=190, **options
    )
    return {} if state == _ANY else {trait.name: state}


def _render_filters(colleges: Colleges) -> dict[str, Any]:
    def build_options(key: str) -> dict[str, Any]:
        return bind_to_url(key) | {"placeholder": _ANY}

    def render_maximum(label: str, step: int, key: str) -> int | None:
        return st.number_input(label, min_value=0, value=None, step=step, **build_options(key))

    unit, unit_key = colleges.size_unit, colleges.size_unit.split()[0]
    tooltip = "In a very small college, a few students more or less would decide the rank."
    controls = list(CONTROLS.values())
    filters = {
        "states": st.multiselect("States", colleges.us_states, **build_options("state")),
        "control": st.selectbox("Public or private", controls, None, **build_options("control")),
        "min_size": st.number_input(
            f"Fewest {unit}",
            min_value=0,
            step=100,
            value=colleges.min_size,
            help=tooltip,
            **bind_to_url(f"fewest-{unit_key}"),
        ),
        "max_size": render_maximum(f"Most {unit}", 500, f"most-{unit_key}"),
    }
    if "net_price" in colleges.known_facts:
        label = "Highest average price a year, after aid ($)"
        filters["max_price"] = render_maximum(label, 1000, "price")
    st.caption("Filters shorten the list. Each college is still compared with all the others.")
    return {name: value for name, value in filters.items() if value not in (None, [])}
