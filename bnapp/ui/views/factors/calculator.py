"""The Calculate tab: multiply factors, condition on or sum out variables, and normalise."""

import operator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import streamlit as st

from bnapp.inference.messages import describe_calculation, describe_compiled_tables
from bnapp.inference.walkthrough import NamedFactor, format_table_name
from bnapp.model.arrays import compute_digest
from bnapp.model.errors import InputError
from bnapp.model.factor import Factor
from bnapp.model.network import Network
from bnapp.preprocessing.factor_csv import read_factor
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui.components import uploads, widgets, workspace
from bnapp.ui.session import Upload, session
from bnapp.ui.views.factors.display import plot_factor, render_factor
from bnapp.ui.widget_state import WidgetKey

_SELECTION_WITH_UPLOADS = WidgetKey[list[str] | None]("factors-multiply-own")


@dataclass
class FactorsState:
    factors: dict[str, Factor] = field(default_factory=dict)

    def add_upload(self, upload: Upload, network: Network | None) -> None:
        """Read a factor, and add it to the selection."""
        self.factors[upload.name] = read_factor(upload.content, upload.name, like=network)
        selection = _SELECTION_WITH_UPLOADS.get() or []
        _SELECTION_WITH_UPLOADS.set(list(dict.fromkeys([*selection, upload.name])))


def render_calculator(project: Project) -> None:
    state = session.get_view_state(FactorsState)
    header = st.container()
    controls, output = st.columns([2, 3], gap="large")
    with controls:
        terms, code = _select_factors(project, state.factors)
        calculation = None
        with widgets.catch_input_errors():
            calculation = _render_operations(project, terms, code) if terms else None
        uploads.render_uploader(
            "Add your own factors",
            "factors-files",
            lambda upload: state.add_upload(upload, project.network),
            accept_multiple_files=True,
            help="A CSV file with a column for each variable and a column called Value. "
            "Download the result to see an example.",
        )
    if not terms:
        header.info("Choose a table of the network, or upload a factor.")
    if calculation is None:
        return

    result, view = calculation
    with header:
        widgets.render_answer(view.sentence)
    with output:
        if result.variables:
            widgets.render_chart(view.figure, view.sentence, key="factors-bars")
        render_factor(NamedFactor("Result", result))
        widgets.render_export_controls(view)
    with st.expander("The factors that went in", key="factors-inputs", on_change="rerun") as panel:
        for term in terms if panel.open else ():
            render_factor(term)


def _get_widget_kwargs(project: Project, key: str) -> dict[str, Any]:
    """Return widget arguments. After an upload, keep the user's names out of the URL."""
    if session.get_view_state(FactorsState).factors:
        return {"key": f"{key}-own", "persist_state": "session"}
    return workspace.persist_widget(project, key)


def _select_factors(project: Project, factors: dict[str, Factor]) -> tuple[list[NamedFactor], str]:
    """Render the factor selector. Return the selected factors, and the code of their product."""
    network, tables, default = project.network, {}, None
    if network:
        tables = {
            format_table_name(network, v): v for v in filter(network.can_compile, network.variables)
        }
    # One key per graph, so that a new network starts with its default selection.
    suffix = project.example or compute_digest(network and network.graph)[:8]
    if network and not factors:
        child = next(
            filter(network.parents, filter(network.can_compile, network.graph.order)), None
        )
        names = [network.parents(child)[0], child] if child else network.variables[:1]
        default = [format_table_name(network, name) for name in filter(network.can_compile, names)]
    options = _get_widget_kwargs(project, f"factors-{'multiply' if factors else suffix}")
    labels = st.multiselect(
        "Factors to view or multiply", [*tables, *factors], default, select_all=False, **options
    )
    if network and (note := describe_compiled_tables(network)):
        st.caption(widgets.to_markdown(note))
    terms, calls = [], []
    for label in labels:
        if network and label in tables:
            terms.append(NamedFactor(label, network.factor(tables[label])))
            calls.append(f"net.factor({tables[label]!r})")
        else:
            terms.append(NamedFactor(label, factors[label]))
            calls.append(f"bnapp.read_factor({label!r}, like=net)")
    return terms, f"{workspace.get_code_prelude(project)}factor = {' * '.join(calls)}\n"


def _render_operations(
    project: Project, terms: list[NamedFactor], code: str
) -> tuple[Factor, ResultView]:
    """Render the operation controls, and apply the operations to the product of `terms`."""
    names, factors = [term.name for term in terms], session.get_view_state(FactorsState).factors
    signature = (project.network, [factors.get(name, name) for name in names])
    result = session.cache.get_or_compute(
        "product", signature, lambda: reduce(operator.mul, (term.factor for term in terms))
    )
    assignments = [(name, state) for name in result.variables for state in result.states(name)]
    findings = {f"{name} = {state}": (name, state) for name, state in assignments}
    options = _get_widget_kwargs(project, "factors-where")
    labels = st.multiselect("Keep only the rows where", list(findings), select_all=False, **options)
    given = dict(findings[label] for label in labels)
    free_names = [name for name in result.variables if name not in given]
    sum_over = st.multiselect("Sum out", free_names, **_get_widget_kwargs(project, "factors-sum"))
    options = workspace.persist_widget(project, "factors-normal")
    is_normalised = st.toggle("Normalise to add up to 1", **options)
    if len(given) < len(labels):
        raise InputError("No row has two states of one variable. Keep one state of each.")

    if given:
        result = result.condition(given)
        code += f"factor = factor.condition({given!r})\n"
    if sum_over:
        result = result.sum_out(*sum_over)
        code += f"factor = factor.sum_out({', '.join(map(repr, sum_over))})\n"
    if is_normalised:
        result = result.normalise()
        code += "factor = factor.normalise()\n"
    return result, ResultView(
        "Factor",
        describe_calculation(names, given, sum_over, is_normalised, result),
        plot_factor(result),
        lambda: result.table,
        f"{code}result = factor.table\n",
        {"Factors": ", ".join(names)},
        project.source,
        result.variables,
    )
