"""The Groups tab: the College Explorer's two queries, for a group column of any data."""

from functools import partial
from typing import Any

import streamlit as st

from bnapp.charts.explanation import plot_explanations
from bnapp.explanation.search import explain
from bnapp.learning.counts import count_states
from bnapp.learning.messages import describe_group_result
from bnapp.learning.parameters import DEFAULT_PRIOR
from bnapp.learning.search import StructureSearch
from bnapp.learning.structure import learn_network
from bnapp.learning.summary import summarise
from bnapp.model.dataset import Dataset
from bnapp.model.evidence import Finding, format_finding, list_ranges
from bnapp.model.formatting import format_count
from bnapp.model.network import Network
from bnapp.ui import jobs
from bnapp.ui.components import widgets
from bnapp.ui.session import session
from bnapp.ui.views.learn.context import LearnContext, format_arguments
from bnapp.ui.views.learn.search_controls import render_choice, render_group_selector

_GROUP_QUERY, _PROFILE_QUERY = "Who is in a group?", "Which group fits?"
_TITLES = {_GROUP_QUERY: "Profiles of a group", _PROFILE_QUERY: "Groups that fit a profile"}
_DEFAULT_TRAIT_COUNT, _MAX_INLINE_TRAITS = 3, 4

type _Profile = dict[str, list[str]]
"""For each trait, the labels of the states or readable ranges that it may be in."""


def render_groups(page: LearnContext) -> None:
    data, record, network, code = page.data, page.record, page.project.network, ""
    if len(data.variables) < 2:
        st.info("Groups need a column that names the group and at least one that describes it.")
        return
    result_column, controls = st.columns([2, 1], gap="large")
    with controls:
        group = render_group_selector(page, "groups-column")
        question = st.radio("Question", list(_TITLES), **page.persist_widget("question"))
    is_tan = record.is_current and (record.search.method, record.search.group) == ("tan", group)
    if not is_tan or network is None:
        tan, prior = StructureSearch("tan", group=group), DEFAULT_PRIOR
        with result_column:
            fit = page.run_job("Learning TAN", learn_network, search=tan, prior=prior, seed=0)
        if fit is None:
            return
        network, code = fit.network, f"net = bnapp.learn(data{format_arguments(**tan.options)})\n"
    get_summary = partial(_summarise_group, data, group)
    traits, labels = session.cache.get_or_compute("traits", (data.fingerprint, group), get_summary)
    with controls:
        if question == _GROUP_QUERY:
            profile, targets = _render_group_query(page, group, traits, labels)
        else:
            profile, targets = _render_profile(page, traits, network), [group]
        st.caption(
            "The answers come from a tree-augmented naive Bayes network (TAN) with the group as "
            "its root. A Bayes factor is how many times the odds grow."
        )
    given = {name: _build_finding(network, name, ranges) for name, ranges in profile.items()}
    rule = "concise" if question == _GROUP_QUERY else "all"
    query: dict[str, Any] = {"given": given, "targets": targets, "rule": rule}
    signature, is_fast = (network.fingerprint, repr(query)), len(targets) <= _MAX_INLINE_TRAITS
    with result_column, widgets.catch_input_errors():
        result = jobs.run_inline_or_job(is_fast, "Weighing", signature, explain, network, **query)
        if result is None:
            return
        best_row = next(((row.words, row.prior, row.posterior) for row in result.rows), None)
        sentence = describe_group_result(profile, group, best_row, result.exact)
        figure = plot_explanations(result) if result.rows else None
        code += f"result = bnapp.explain(net{format_arguments(**query)}).table\n"
        settings = {"Method": "TAN", "Group column": group, "Question": question}
        view = page.build_view(_TITLES[question], sentence, figure, result, code, settings)
        widgets.render_result(view)


def _summarise_group(data: Dataset, group: str) -> tuple[list[str], dict[str, str]]:
    """Return the other columns by descending information, and a label for each state of `group`."""
    summary = summarise(data, [(group, name) for name in data.variables if name != group])
    counts = zip(data.states(group), count_states(data, [group]).tolist(), strict=True)
    labels = {state: f"{state} ({format_count(round(count), 'row')})" for state, count in counts}
    return [name for _, name in summary.information], labels


def _render_group_query(
    page: LearnContext, group: str, traits: list[str], labels: dict[str, str]
) -> tuple[_Profile, list[str]]:
    """Render the inputs of "Who is in a group?", and return the profile and the targets."""
    state = render_choice(page, "Group", "member", labels, [*labels][1 if len(labels) == 2 else 0])
    widget = {"placeholder": "The traits that tell most", **page.persist_widget("traits")}
    targets = st.multiselect("Describe it by", traits, select_all=False, **widget)
    return {group: [state]}, targets or traits[:_DEFAULT_TRAIT_COUNT]


def _render_profile(page: LearnContext, traits: list[str], network: Network) -> _Profile:
    """Render the input of "Which group fits?"."""
    pairs = [(name, item.label) for name in traits for item in list_ranges(network, name)]
    options = {format_finding(*pair): pair for pair in pairs}
    example = format_finding(traits[0], list_ranges(network, traits[0])[-1].label)
    widget = {"placeholder": f"For example, {example}", **page.persist_widget("profile")}
    profile: _Profile = {}
    for option in st.multiselect("Profile", list(options), select_all=False, **widget) or [example]:
        profile.setdefault(options[option][0], []).append(options[option][1])
    return profile


def _build_finding(network: Network, name: str, labels: list[str]) -> Finding:
    """Return the one label, or the likelihoods that express a disjunction of several."""
    if len(labels) == 1:
        return labels[0]
    states, ranges = network.states(name), list_ranges(network, name)
    return {s: int(item.label in labels) for item in ranges for s in states[item.start : item.stop]}
