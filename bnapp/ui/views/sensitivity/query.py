"""The query that the discrete views share: the probability of interest and the evidence."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from bnapp.charts.graph import ArcStyle, GraphDrawing, NodeStyle
from bnapp.inference.plan import get_plan
from bnapp.model.editing import extract_subgraph
from bnapp.model.evidence import Do, Given, format_finding, is_instantiated, list_ranges
from bnapp.model.formatting import get_default_target_state
from bnapp.model.graph import Arc
from bnapp.model.network import Network
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.sensitivity.admissible_deviation import is_class_variable
from bnapp.sensitivity.parameters import format_conditional
from bnapp.sensitivity.ranking import ParameterRanking, rank_parameters
from bnapp.ui import jobs
from bnapp.ui.components import evidence_input, workspace
from bnapp.ui.components.default_target import find_conventional_target
from bnapp.ui.session import session

DEFAULT_EXAMPLE = "diabetes"
MAX_OPTIONS = 200
"""The maximum number of parameters or changes in a select box."""

# The default target of each example. Matching by name also works after the example is tuned.
_EXAMPLE_TARGETS = ("DIAB", "lung", "Rain", "Disease", "Accident", "HYPOVOLEMIA", "PBC", "earnings")
# With at most this many multiplications, a query ends before a progress bar could be rendered.
_MAX_INLINE_OPERATIONS, _OPERATIONS_PER_PARAMETER = 100_000_000, 50
_MAX_DRAWN_VARIABLES, _MAX_SIDE_BY_SIDE_VARIABLES = 40, 12


@dataclass(frozen=True, eq=False)
class SensitivityQuery:
    project: Project
    network: Network
    variable: str
    state: str
    given: Given
    do: Do

    @property
    def target(self) -> dict[str, str]:
        return {self.variable: self.state}

    @property
    def arguments(self) -> tuple[Network, dict[str, str], Given]:
        """The first positional arguments of most analyses. They all take `do` by keyword."""
        return self.network, self.target, self.given

    @property
    def signature(self) -> tuple:
        return self.network, self.variable, self.state, repr((self.given, self.do))

    @property
    def node_tags(self) -> dict[str, str]:
        evidence_tags = dict.fromkeys(self.given, "known") | dict.fromkeys(self.do, "set")
        return evidence_tags | {self.variable: "asked"}

    def persist_widget(self, name: str, per_target: bool = False) -> dict[str, Any]:
        """Return a widget's arguments. With `per_target`, each target has its own value."""
        if per_target:
            state_index = _list_labels(self.network, self.variable).index(self.state)
            name += f"-{self.network.index(self.variable)}-{state_index}"
        return workspace.persist_widget(self.project, f"sens-{name}")

    def get_or_compute[T](self, slot: str, options: Hashable, compute: Callable[[], T]) -> T:
        signature = self.signature, options
        return session.cache.get_or_compute(f"sensitivity {slot}", signature, compute)

    def run_analysis[T](
        self, title: str, function: Callable[..., T], *args: Any, pass_count: int = 0, **kwargs: Any
    ) -> T | None:
        """Return `function(*args, **kwargs, do=...)`, as a job if it may be slow; None if stopped.

        `pass_count` is the number of inference passes, by default one per state of the target.
        """
        network, name = self.network, self.variable
        if not pass_count:
            is_class = is_class_variable(network, name)
            pass_count = len(network.variables if is_class else network.states(name))
        if is_fast := not network.regressions:
            pass_cost = get_plan(network.structure).operation_count
            pass_cost += _OPERATIONS_PER_PARAMETER * len(network.parameters)
            is_fast = pass_count * pass_cost <= _MAX_INLINE_OPERATIONS
        signature = self.signature, repr((args, kwargs))
        return jobs.run_inline_or_job(
            is_fast, title, signature, function, *args, **kwargs, do=self.do
        )

    def get_ranking(self) -> ParameterRanking | None:
        return self.run_analysis("Ranking the parameters", rank_parameters, *self.arguments)

    def complete_view(self, view: ResultView) -> ResultView:
        """Add this query to the settings, and define `net`, `target`, `given` and `do` in code."""
        query = f"target, given, do = {self.target!r}, {dict(self.given)!r}, {dict(self.do)!r}\n"
        code = f"{workspace.get_code_prelude(self.project)}{query}{view.code}\n"
        probability = format_conditional(self.target, self.given, self.do)
        settings = {"Probability of interest": probability, **view.settings}
        return replace(view, code=code, settings=settings, source=self.project.source)

    def create_containers(self) -> list[Any]:
        """Return containers for a chart and the graph: side by side unless the graph is large."""
        if len(self.network.variables) <= _MAX_SIDE_BY_SIDE_VARIABLES:
            return list(st.columns([3, 2], gap="large"))
        return [st.container(), st.container()]

    def build_drawing(
        self, ranked_names: Iterable[str], nodes: dict[str, NodeStyle], arcs: dict[Arc, ArcStyle]
    ) -> GraphDrawing:
        """Draw the graph. A large one is limited to the query and the first `ranked_names`."""
        graph = self.network.graph
        if len(graph.variables) <= _MAX_DRAWN_VARIABLES:
            return GraphDrawing(graph, nodes, arcs, self.project.layout)
        names = dict.fromkeys([self.variable, *list(self.node_tags)[:10], *ranked_names])
        subgraph = extract_subgraph(graph, list(names)[:_MAX_DRAWN_VARIABLES])
        st.caption(f"The {len(subgraph.variables)} leading variables of {len(graph.variables):,}.")
        return GraphDrawing(subgraph, nodes, {a: arcs[a] for a in subgraph.arcs if a in arcs})


def render_query_inputs(project: Project) -> SensitivityQuery | None:
    """Render the target and evidence inputs. Return None, with a notice, if no query exists."""
    if (network := project.network) is None:
        st.info("This needs a network, and there is none yet. Make one, or pick an example above.")
        page, verb = ("learn", "Learn") if project.data else ("network", "Build")
        st.page_link(SITE_DIRECTORY / "pages" / f"{page}.py", label=f"{verb} a network")
        return None
    if session.project is None and project.example == DEFAULT_EXAMPLE:
        project = replace(project, given={"PRES": "high"})
    given, do = project.given, project.do
    target_names = [name for name in network.variables if not is_instantiated(name, given, do)]
    options = {format_finding(n, s): (n, s) for n in target_names for s in _list_labels(network, n)}
    target_column, evidence_column = st.columns([1, 2])
    with evidence_column:
        evidence_input.render_evidence_input(project, include_interventions=True)
    if not options:
        st.info("Every variable is known, so there is nothing to ask. Remove a finding.")
        return None
    index = list(options.values()).index(_get_default_target(network, target_names))
    binding = workspace.persist_widget(project, "sens-target")
    label = target_column.selectbox("Probability of interest", list(options), index, **binding)
    return SensitivityQuery(project, network, *options[label], given, do)


def _get_default_target(network: Network, target_names: list[str]) -> tuple[str, str]:
    """Return an example's target, or a conventional name, or the last with the most parents."""
    fallback = max(reversed(target_names), key=lambda name: len(network.parents(name)))
    fallback = find_conventional_target(target_names) or fallback
    name = next((name for name in _EXAMPLE_TARGETS if name in target_names), fallback)
    if scale := network.scales.get(name):
        return name, (
            scale.ranges[-1].label if scale.ranges else network.states(name)[scale.bin_count - 1]
        )
    return name, get_default_target_state(network.states(name))


def _list_labels(network: Network, name: str) -> list[str]:
    return [item.label for item in list_ranges(network, name)]
