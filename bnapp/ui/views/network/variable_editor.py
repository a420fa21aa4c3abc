"""The Edit tab's panel for one variable: its table, name and states."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import streamlit as st

from bnapp.inference.walkthrough import format_table_name
from bnapp.model.arrays import compute_digest
from bnapp.model.editing import extract_subgraph
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.project import edits
from bnapp.project.project import Project
from bnapp.project.refitting import get_measured_variables
from bnapp.ui.components import widgets
from bnapp.ui.session import session
from bnapp.ui.views.network.edit_actions import apply_edit, render_edit_status, submit_edit
from bnapp.ui.views.network.focus import FOCUS
from bnapp.ui.views.network.regression_panel import render_regression
from bnapp.ui.widget_state import WidgetKey

STATES_HELP = "One on each line, or all on one line with commas between them."
_MAX_EDITABLE_CELLS = 100_000
_RESCALE = WidgetKey[bool]("_rescale")
_SLOT = "variable"


def parse_states(text: str) -> list[str]:
    lines = [line for line in text.splitlines() if line.strip()]
    parts = lines[0].split(",") if len(lines) == 1 else lines
    return [part.strip() for part in parts if part.strip()]


def render_variable_editor(project: Project, network: Network, name: str) -> None:
    st.markdown(widgets.to_markdown(t"**{format_table_name(network, name)}**"))
    if not network.has_given_table(name):
        with widgets.catch_input_errors():
            render_regression(network, name)
    elif network.table(name).size > _MAX_EDITABLE_CELLS:
        st.info(
            f"Tables of up to {_MAX_EDITABLE_CELLS:,} cells can be edited here. Remove a parent."
        )
    else:
        _render_table_editor(project, network, name)
    render_edit_status(project, _SLOT)
    _render_definition(project, network, name)


@dataclass
class TableDraft:
    """The cells entered into one table since the last other change to the network.

    Each is saved at once, but all are applied together to `base_network`, so that a later cell
    takes probability only from cells that were not entered.
    """

    name: str = ""
    base_network: Network | None = None
    saved_network: Network | None = None
    key: WidgetKey[Any] = field(default_factory=WidgetKey)
    saved_cells: dict[tuple[int, int], float] = field(default_factory=dict)

    @property
    def cells(self) -> dict[tuple[int, int], float]:
        return self.saved_cells | {
            (int(row), int(column.removeprefix("state "))): math.nan if value is None else value
            for row, values in self.key.get()["edited_rows"].items()
            for column, value in values.items()
        }

    def open_table(self, network: Network, name: str) -> None:
        if self.name != name or self.saved_network is not network or not self.key.get():
            self.name, self.saved_cells = name, {}
            self.base_network = self.saved_network = network
            # A new key keeps pending keystrokes from being applied to another table.
            self.key = WidgetKey(f"_table {session.generate_id()}")

    def build_edit(self, project: Project) -> edits.ProjectEdit:
        project = replace(project, network=self.base_network)
        return edits.set_table_cells(project, self.name, self.cells, _RESCALE.get())

    def save_cells(self, project: Project) -> None:
        """Save the entered cells if they are valid. Otherwise, the next render shows the error."""
        if self.cells and (project := session.project or project).network is self.saved_network:
            with suppress(InputError):
                changes, self.saved_cells = self.build_edit(project).changes, self.cells
                # The editor also calls this on resynchronization, which must add no undo step.
                if changes["network"] != self.saved_network:
                    self.saved_network = session.update_project(project, **changes).network

    def toggle_rescaling(self, project: Project) -> None:
        """Switch between probabilities and weights. Cells that are already saved do not change."""
        self.base_network, self.saved_cells = self.saved_network, {}
        if _RESCALE.get():
            self.save_cells(project)
        else:
            self.saved_network = None


def _render_table_editor(project: Project, network: Network, name: str) -> None:
    import pandas as pd

    draft, states = session.get_view_state(TableDraft), network.states(name)
    draft.open_table(network, name)
    columns = {}
    for index, parent in enumerate(network.parents(name)):
        columns[f"parent {index}"] = st.column_config.TextColumn(f"If {parent}", disabled=True)
    for index, state in enumerate(states):
        columns[f"state {index}"] = st.column_config.NumberColumn(state, min_value=0, format="%.6g")
    configurations = product(*map(network.states, network.parents(name)))
    rows = zip(configurations, network.table(name).reshape(-1, len(states)).tolist(), strict=True)
    st.data_editor(
        pd.DataFrame([(*parents, *row) for parents, row in rows], columns=list(columns)),
        key=draft.key,
        on_change=lambda: draft.save_cells(project),
        hide_index=True,
        column_config=columns,
        alt=f"The probability table of {name}",
    )
    with st.container():
        try:
            if draft.cells != draft.saved_cells:
                draft.build_edit(project)
        except InputError as error:
            widgets.render_error(InputError(f"Not saved yet. {error}"))
    label, rule = "I am typing percentages or counts", "The cells you leave alone share the rest."
    if st.checkbox(label, key=_RESCALE, on_change=draft.toggle_rescaling, args=(project,)):
        rule = "Fill in the whole row: it is divided by its total."
    st.caption(f"Each number is saved as you enter it. {rule}")
    if name in network.regressions:
        st.caption("Typing in this table replaces its regression, so numbers then count as bins.")
    if project.data is not None and name in edits.get_manual_tables(project):
        st.caption("You typed this table, so changes to the arcs keep its numbers.")


def _render_definition(project: Project, network: Network, name: str) -> None:
    states = network.states(name)
    text, digest = "\n".join(states), compute_digest(name, states)
    name_key, states_key = WidgetKey[str](f"_name {digest}"), WidgetKey[str](f"_states {digest}")

    def redefine_variable() -> None:
        new_name = name_key.get().strip()
        new_states = states if states_key.get() == text else parse_states(states_key.get())
        if apply_edit(project, _SLOT, edits.redefine_variable, name, new_name, new_states):
            FOCUS.set(new_name)

    def remove_variable() -> None:
        if other_variables := [other for other in network.variables if other != name]:
            subgraph = extract_subgraph(network.graph, other_variables)
            submit_edit(project, _SLOT, edits.replace_graph, subgraph)
        else:
            session.update_project(project, network=None, given={}, do={}, layout={})

    if name in get_measured_variables(network, project.data):
        st.caption("Its name and states come from the data. Change them on the Data page.")
    elif (panel := st.expander("Name and states", key="network-define", on_change="rerun")).open:
        with panel, st.form("network-definition", border=False):
            st.text_input("Name", name, key=name_key)
            is_numeric = name in network.scales
            st.text_area("States", text, key=states_key, help=STATES_HELP, disabled=is_numeric)
            st.form_submit_button("Save name and states", on_click=redefine_variable)
    label = widgets.to_markdown(t"Remove {name}")
    st.button(label, on_click=remove_variable, type="tertiary", icon=":material/delete:")
