"""The inputs of a search: its method, constraints, score, prior and seed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from bnapp.learning.constraints import MAX_PARENTS
from bnapp.learning.messages import METHOD_NOTES, SCORE_TITLES
from bnapp.learning.parameters import DEFAULT_PRIOR
from bnapp.learning.search import METHODS, SearchMethod, SearchRecord, StructureSearch
from bnapp.ui.components import widgets
from bnapp.ui.views.learn.context import LearnContext
from bnapp.ui.widget_state import WidgetKey

_MAX_TIERS = 10
_ESTIMATORS = "Bayesian", "Maximum likelihood"
_TOOLTIPS = {
    "score": "Both reward fit and charge for each arc. BIC usually keeps fewer arcs.",
    "sample-size": "A larger one admits more arcs.",
    "perturbations": "More search harder and take longer. With 0 it is the plain climb.",
    "significance": "A smaller one keeps fewer arcs.",
    "estimate": "Maximum likelihood takes whatever the data never shows to be impossible.",
    "tier-1": "No arc runs back in time. A column in no tier is free.",
}


def render_search_controls(page: LearnContext) -> SearchRecord:
    """Render the inputs, with the last search as their defaults, and return their values."""
    record, titles = page.record, {key: spec.title for key, spec in METHODS.items()}
    method = render_choice(page, "Method", "method", titles, record.search.method)
    # A single container for every method keeps the expanders below it open across reruns.
    with st.container():
        st.caption(METHOD_NOTES[method])
        group = render_group_selector(page, "group") if METHODS[method].uses_group else None
    with st.expander("What you already know"):
        options = _render_arc_constraints(page) | _render_parent_constraints(page, record.search)
    with st.expander("Score, prior and seed"):
        options |= _render_score_options(page, METHODS[method], record.search)
        prior = _render_prior(page, record.prior)
        seed = _render_number(page, "Seed", "seed", 0, None, record.seed)
    search = StructureSearch(method, group=group, **options)
    return replace(record, search=search, seed=seed, prior=prior)


def render_choice(
    page: LearnContext, label: str, name: str, titles: Mapping[str, str], default: str
) -> str:
    """Render a persistent select box of the keys of `titles`."""
    index = list(titles).index(default)
    return st.selectbox(label, list(titles), index, titles.__getitem__, **page.persist_widget(name))


def render_group_selector(page: LearnContext, name: str) -> str:
    """Render the group input. The default is the last categorical column with the most states."""
    data, columns = page.data, page.data.variables
    candidates = [column for column in columns if column not in data.measurements]
    default = max(reversed(candidates or columns), key=lambda column: len(data.states(column)))
    index = columns.index(page.record.search.group or default)
    return st.selectbox("Group column", columns, index, **page.persist_widget(name))


def _get_widget_arguments(page: LearnContext, name: str) -> dict[str, Any]:
    return {"help": _TOOLTIPS.get(name), **page.persist_widget(name)}


def _render_number(page: LearnContext, label: str, name: str, *args: Any) -> Any:
    return st.number_input(label, *args, **_get_widget_arguments(page, name))


def _render_score_options(
    page: LearnContext, method: SearchMethod, search: StructureSearch
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if method.uses_score:
        names, widget = list(SCORE_TITLES), _get_widget_arguments(page, "score")
        index, get_title = names.index(search.score), SCORE_TITLES.__getitem__
        options["score"] = st.radio("Score", names, index, get_title, horizontal=True, **widget)
    if options.get("score") == "bdeu":
        label, value = "Equivalent sample size", float(search.sample_size)
        options["sample_size"] = _render_number(page, label, "sample-size", 0.001, 1e6, value, 1.0)
    if method.uses_climbing:
        label, value = "Perturbations of each variable", search.perturbations
        options["perturbations"] = _render_number(page, label, "perturbations", 0, 100, value)
    if method.uses_tests:
        arguments = "Significance level", "significance", 1e-12, 0.5, float(search.significance)
        options["significance"] = _render_number(page, *arguments, 0.01, "%g")
    return options


def _render_prior(page: LearnContext, last_prior: float) -> float:
    index, widget = int(last_prior == 0), _get_widget_arguments(page, "estimate")
    if st.radio("Probabilities", _ESTIMATORS, index, horizontal=True, **widget) != "Bayesian":
        return 0.0
    label, value = "Imaginary cases in each row of a table", max(last_prior or DEFAULT_PRIOR, 0.001)
    return _render_number(page, label, "prior", 0.001, None, value, 1.0)


def _render_parent_constraints(page: LearnContext, search: StructureSearch) -> dict[str, Any]:
    tiers, columns = [], page.data.variables
    for number in range(1, _MAX_TIERS + 1):
        label = f"Then (tier {number})" if number > 1 else "First in time (tier 1)"
        default_tier = search.tiers[number - 1] if number <= len(search.tiers) else None
        widget = {"placeholder": "Choose columns", **_get_widget_arguments(page, f"tier-{number}")}
        if tier := st.multiselect(label, columns, default_tier, select_all=False, **widget):
            tiers.append(tier)
        elif not WidgetKey[list[str]](f"learn-tier-{number + 1}").get():
            break
    label, maximum = "Most parents for one variable", max(MAX_PARENTS, search.max_parents or 0)
    widget = {"placeholder": "No limit", **page.persist_widget("parents")}
    max_parents = st.number_input(label, 0, maximum, search.max_parents, **widget)
    return {"tiers": tiers, "max_parents": max_parents}


def _render_arc_constraints(page: LearnContext) -> dict[str, Any]:
    arcs = page.state.get_arc_constraints(page.data, page.record.search)
    row, columns = st.container(horizontal=True), page.data.variables
    tail = row.selectbox("Arc from", columns, None, placeholder="Column", key="learn-a")
    head = row.selectbox("Arc to", columns, None, placeholder="Column", key="learn-b")
    row = st.container(horizontal=True)
    for label, is_required in (("Require", True), ("Forbid", False)):
        if row.button(label, disabled=None in (tail, head) or tail == head) and tail and head:
            arcs[tail, head] = is_required
    for arc, is_required in arcs.items():
        st.button(
            widgets.to_markdown(f"{'Required' if is_required else 'Forbidden'}: {' → '.join(arc)}"),
            key=f"learn rule {arc!r}",
            help="Remove this rule",
            on_click=arcs.__delitem__,
            args=(arc,),
            type="tertiary",
            icon=":material/close:",
        )
    return {"required": [*filter(arcs.get, arcs)], "forbidden": [a for a in arcs if not arcs[a]]}
