"""The editor of a project's evidence, shared by the pages that query a network."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from bnapp.inference.conflict import build_conflict_error
from bnapp.inference.messages import describe_extrapolation
from bnapp.inference.queries import Posteriors, log_evidence, posteriors
from bnapp.inference.resolution import has_numeric_parts
from bnapp.model.errors import InputError
from bnapp.model.evidence import (
    Do,
    Evidence,
    Finding,
    Given,
    format_finding,
    list_ranges,
    normalise_findings,
)
from bnapp.model.finding_text import split_finding
from bnapp.model.network import Network
from bnapp.project.project import Project
from bnapp.ui.components import widgets
from bnapp.ui.session import session
from bnapp.ui.widget_state import WidgetKey

_SLOT, _DO_PREFIX = "_findings", "set "
_NUMBER_NAME, _NUMBER_TEXT = (WidgetKey[str](f"{_SLOT} number {part}") for part in ("name", "text"))
# A variable with more states than this gets a select box of its own.
_MAX_SHARED_STATES, _MAX_SEPARATE_INPUTS = 200, 2


@dataclass
class _InputState:
    key: WidgetKey[list[str]] | None = None


def render_evidence_input(
    project: Project,
    label: str = "Evidence",
    include_interventions: bool = False,
    is_number_intervention: bool = False,
) -> None:
    """Render an editor for `project.given`, and optionally `project.do`.

    A change updates the project before the page runs, so callers read the evidence from it.
    With `is_number_intervention`, the input for a number adds to `project.do`.
    """
    network = project.network
    assert network is not None
    observations = {_format_option(network, *item): item for item in project.given.items()}
    do_items = project.do.items() if include_interventions else ()
    interventions = {_DO_PREFIX + _format_option(network, *item): item for item in do_items}
    options, large_names = session.cache.get_or_compute(
        _SLOT, network, lambda: _list_options(network)
    )
    options = options | observations

    # An external change gets a new widget key: a fast next click would otherwise report the old
    # value as a change. The widget's own changes keep the key, and with it the keyboard focus.
    current_texts = [*observations, *interventions]
    input_state = session.get_view_state(_InputState)
    if input_state.key is None or set(input_state.key.get() or ()) != set(current_texts):
        input_state.key = WidgetKey(f"{_SLOT} {session.generate_id()}")
        input_state.key.set(current_texts)
    key = input_state.key

    def handle_change() -> None:
        selected_texts = key.get()
        if selected_texts is None or set(selected_texts) == set(current_texts):
            return  # Streamlit also calls this for a widget that the browser has not rendered yet.
        # Only the differences apply, because a click on the canvas may be newer than this widget.
        latest_project = session.project or project
        given, do = latest_project.given, latest_project.do
        for text, (name, _) in (observations | interventions).items():
            if text not in selected_texts:
                given, do = _replace_finding(given, do, name, None, False)
        with session.errors.capture_error(_SLOT):
            for text in (text for text in selected_texts if text not in current_texts):
                is_intervention = include_interventions and _is_intervention(network, text)
                finding = options.get(text) or split_finding(
                    network, text[len(_DO_PREFIX) * is_intervention :]
                )
                given, do = _replace_finding(given, do, *finding, is_intervention)
            set_evidence(latest_project, given, do)

    # One container, so that an error does not shift and rebuild the elements that follow.
    with st.container():
        st.multiselect(
            label,
            [*options, *interventions],
            # The browser can miss the assigned value, if the script run that sent it was stopped.
            default=current_texts,
            key=key,
            on_change=handle_change,
            placeholder="None yet. Type or pick a finding",
            accept_new_options=bool(network.scales),
            select_all=False,
        )
        if network.scales:
            _render_number_input(project, network, is_number_intervention)
        for name in large_names:
            _render_separate_input(project, network, name)
        widgets.render_queued_errors(_SLOT)


def set_finding(
    project: Project, name: str, finding: Finding | None, is_intervention: bool = False
) -> bool:
    """Like `set_evidence`, but replace only the observation or intervention on variable `name`."""
    project = session.project or project
    given, do = _replace_finding(project.given, project.do, name, finding, is_intervention)
    return set_evidence(project, given, do)


def set_evidence(project: Project, given: Given, do: Do) -> bool:
    """In a callback, apply the evidence and return True, or queue an error for the editor."""
    network = project.network
    assert network is not None
    try:
        # Removing findings is always allowed, so that any conflict can be resolved.
        if do != project.do or any(project.given.get(name) != given[name] for name in given):
            given, do = normalise_findings(network, given), normalise_findings(network, do, "do")
            if has_numeric_parts(network):
                get_posteriors(network, given, do)  # Unlike `log_evidence`, it can sample.
            elif log_evidence(network, given, do) == -math.inf:
                raise build_conflict_error(network, Evidence.from_findings(network, given, do))
    except InputError as error:
        session.errors.push(_SLOT, InputError(f"{error} The evidence stays as it was."))
        return False
    session.update_project(project, given=given, do=do)
    return True


def get_posteriors(network: Network, given: Given, do: Do) -> Posteriors:
    """Return `posteriors`. The prior and the latest other result are cached."""
    slot, signature = ("posteriors", bool(given or do)), (network, repr(given), repr(do))
    return session.cache.get_or_compute(slot, signature, lambda: posteriors(network, given, do))


def _replace_finding(
    given: Given, do: Do, name: str, finding: Finding | None, is_intervention: bool
) -> tuple[dict[str, Finding], dict[str, str | float]]:
    given = {key: value for key, value in given.items() if key != name}
    do = {key: value for key, value in do.items() if key != name}
    if is_intervention and not isinstance(finding, Mapping | None):
        do[name] = finding
    elif finding is not None:
        given[name] = finding
    return given, do


def _is_intervention(network: Network, text: str) -> bool:
    """Return whether `text` has the prefix of an intervention, other than as part of a name."""
    names = (name for name in network.variables if name.startswith(_DO_PREFIX))
    return text.startswith(_DO_PREFIX) and not text.startswith(tuple(names))


def _render_number_input(project: Project, network: Network, is_intervention: bool) -> None:
    """Render inputs for a numeric variable and its value. A valid one moves to the editor."""

    def add_finding() -> None:
        text = _NUMBER_TEXT.get().strip()
        if text and set_finding(project, _NUMBER_NAME.get(), text, is_intervention):
            _NUMBER_TEXT.set("")

    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = [name for name in network.variables if name in network.scales]
        st.selectbox("Numeric variable", names, key=_NUMBER_NAME)
        label = "Value to set (do)" if is_intervention else "Observed value"
        hint = "Number, then Enter"
        st.text_input(label, key=_NUMBER_TEXT, on_change=add_finding, placeholder=hint)
    # Invalid findings are reported by the view that queries them.
    with suppress(InputError):
        if note := describe_extrapolation(network, {**project.given, **project.do}):
            st.caption(widgets.to_markdown(note))


def _render_separate_input(project: Project, network: Network, name: str) -> None:
    """Render a select box for one variable. A selection moves to the shared editor."""
    key = WidgetKey[str | None](f"{_SLOT} of {network.index(name)}")

    def add_finding() -> None:
        if (state := key.get()) is not None:
            set_finding(project, name, state)
            key.set(None)

    label, states = widgets.to_markdown(f"Add a finding on {name}"), network.states(name)
    st.selectbox(label, states, None, key=key, on_change=add_finding, placeholder="Search")


def _format_option(network: Network, name: str, finding: Finding) -> str:
    """A range has no "=", or typing "age = 60" would select the option "age = 60 or more"."""
    is_range = name in network.scales and isinstance(finding, str)
    return f"{name}: {finding}" if is_range else format_finding(name, finding)


def _list_options(network: Network) -> tuple[dict[str, tuple[str, Finding]], list[str]]:
    """Return the shared editor's findings by text, and the variables with a separate input."""
    ranges = {name: list_ranges(network, name) for name in network.variables}
    large_names = [name for name in ranges if len(ranges[name]) > _MAX_SHARED_STATES]
    large_names = large_names[:_MAX_SEPARATE_INPUTS]
    findings = ((n, item.label) for n in ranges if n not in large_names for item in ranges[n])
    return {_format_option(network, *item): item for item in findings}, large_names
