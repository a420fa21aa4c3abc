"""The causal question that every tab answers: its inputs, cached results and reproduction code."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from bnapp.causal.effects import effect
from bnapp.causal.estimand import get_variables
from bnapp.causal.identification import Identification, identify_query
from bnapp.causal.methods import IdentificationKind
from bnapp.causal.notation import format_assignment
from bnapp.causal.query import CausalQuery
from bnapp.causal.result import CausalEffect
from bnapp.causal.source import Outcome, Source, Subgroup
from bnapp.charts.causal import build_causal_drawing
from bnapp.charts.graph import GraphDrawing
from bnapp.charts.layout import Point
from bnapp.examples.causal import LAYOUT_KEY, QUESTION_KEY, find_true_network, get_default_question
from bnapp.model.arrays import compute_digest
from bnapp.model.editing import extract_subgraph
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.project.causal_assumptions import CausalAssumptions
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui import jobs
from bnapp.ui.components import workspace
from bnapp.ui.session import session

# In a larger graph, only the ancestors of the query and adjustment variables are drawn.
_MAX_DRAWN_VARIABLES = 12
# Work of at most this many cell visits runs inline. A pass costs at least `_MIN_PASS_ROWS` rows.
_MAX_INLINE_CELLS, _MIN_PASS_ROWS = 2_000_000, 1_000


@dataclass(frozen=True)
class CausalQuestion:
    project: Project
    assumptions: CausalAssumptions
    query: CausalQuery
    outcome: Outcome
    outcome_label: str
    given: Subgroup

    @property
    def source(self) -> Source:
        if self.assumptions.source is None:
            raise InputError("This needs data. Upload a file under “Graph and data”.")
        return self.assumptions.source

    @property
    def signature(self) -> tuple:
        return self.assumptions.source, self.query, self.outcome, tuple(self.given.items())

    @property
    def identification(self) -> Identification:
        compute = partial(identify_query, self.query)
        return session.cache.get_or_compute("causal identification", self.query, compute)

    @property
    def source_expr(self) -> str:
        return "net" if self.project.data is None else "data"

    @property
    def graph_expr(self) -> str:
        return "net" if self.project.causal_graph is None else "project.causal_graph"

    def estimate_effect(self, **options: Any) -> CausalEffect | None:
        """Call `effect` with `options`. Return None if the visitor cancelled the job."""
        query, outcome = self.query, self.outcome.to_argument()
        keywords = {"hidden": self.assumptions.hidden, "given": self.given, **options}
        task = partial(effect, self.source, query.graph, query.treatments, outcome, **keywords)
        estimand, pass_count = self.identification.estimand, 1
        if estimand and self.identification.kind is IdentificationKind.ID_ALGORITHM:
            # The cost of resampling a general formula depends on its table's size, not on the rows.
            pass_count = 2 ** min(len(get_variables(estimand)), 20)
        title = "Estimating with your options" if options else "Estimating"
        return self.run_task(title, repr(options), pass_count, task)

    def compute_true_effect(self) -> CausalEffect | None:
        """Return the exact effect if the data is a built-in simulation, and None otherwise."""
        if (network := find_true_network(self.project.data)) is None:
            return None
        arguments = network, network, self.query.treatments, self.outcome.to_argument()
        compute = partial(effect, *arguments, given=self.given)
        return session.cache.get_or_compute("true effect", self.signature, compute)

    def run_task[T](self, title: str, key: object, pass_count: int, task: partial[T]) -> T | None:
        """Run `task`, which makes about `pass_count` passes over the data, inline or as a job."""
        row_count = max(0 if isinstance(self.source, Network) else len(self.source), _MIN_PASS_ROWS)
        is_inline = row_count * len(self.query.graph.variables) * pass_count <= _MAX_INLINE_CELLS
        arguments = is_inline, title, (self.signature, key), task.func
        return jobs.run_inline_or_job(*arguments, *task.args, **task.keywords)

    def render_level_inputs(self, levels: tuple[str, ...]) -> tuple[str, str]:
        """Return the baseline and the level to compare with it."""
        row, scope = st.container(horizontal=True), compute_digest(levels)[:3]
        from_args, to_args = (persist_input(self.project, key + scope) for key in ("from", "to"))
        baseline = row.selectbox("Compare from", levels, width=220, **from_args)
        return baseline, row.selectbox("Compare to", levels, len(levels) - 1, width=220, **to_args)

    def render_adjustment_input(self, label: str, placeholder: str) -> list[str]:
        names = [name for name in self.assumptions.measured if name not in self.query.variables]
        options = persist_input(self.project, "adjust")
        return st.multiselect(label, names, placeholder=placeholder, select_all=False, **options)

    def build_drawing(self, is_intervened: bool = False) -> GraphDrawing:
        query, graph, identification = self.query, self.query.graph, self.identification
        if len(graph.variables) > _MAX_DRAWN_VARIABLES:
            ancestors = graph.ancestors(query.variables + identification.adjust)
            graph = extract_subgraph(graph, query.sort_variables(ancestors))
        positions, into = get_positions(self.project), query.treatments if is_intervened else ()
        return build_causal_drawing(graph, query.hidden, positions, identification, into)

    def format_effect_call(self, **options: Any) -> str:
        keywords = {"hidden": list(self.assumptions.hidden), "given": dict(self.given), **options}
        suffix = "".join(f", {name}={value!r}" for name, value in keywords.items() if value)
        arguments = f"{list(self.query.treatments)!r}, {self.outcome.to_argument()!r}{suffix}"
        return f"bnapp.effect({self.source_expr}, {self.graph_expr}, {arguments})"

    def build_view(
        self, title: str, sentence: str, figure: Any, result: Any, code: str, **options: object
    ) -> ResultView:
        """Return the view of `result`, which has a `table`. `code` follows the standard prelude."""
        source, code = self.project.source, workspace.get_code_prelude(self.project) + code
        settings: dict[str, object] = {"Set": ", ".join(self.query.treatments)}
        settings["Outcome"] = self.outcome_label
        settings["Among"] = format_assignment(self.given) or "everyone"
        settings |= {name.capitalize(): value for name, value in options.items()}
        return ResultView(title, sentence, figure, lambda: result.table, code, settings, source)


def render_question(project: Project, model: CausalAssumptions) -> CausalQuestion | InputError:
    """Render the question's inputs. An error is returned, since the editor needs no question."""
    if len(names := model.measured) < 2:
        message = f"A question needs two measured variables, not {len(names)}."
        return InputError(f"{message} Add them under “Graph and data”.")
    default = get_default_question(project)
    default_treatment, index, outcomes, subgroups = session.cache.get_or_compute(
        "causal options", (model, repr(default)), lambda: _build_input_options(model, default)
    )
    columns, persist = st.columns(3), partial(persist_input, project)
    options = {"placeholder": "One or more treatments", "select_all": False, **persist("set")}
    treatment = columns[0].multiselect("If we set", names, [default_treatment], **options)
    label = columns[1].selectbox("What happens to", list(outcomes), index, **persist("outcome"))
    options = {"placeholder": "Everyone", "select_all": False, **persist("among")}
    conditions = columns[2].multiselect("Among", list(subgroups), **options)
    outcome, given = outcomes[label], dict(subgroups[condition] for condition in conditions)
    if len(given) < len(conditions):
        return InputError(f"The subgroup {conditions} has two states of one variable. Keep one.")
    try:
        query = CausalQuery.from_arcs(model.graph, treatment, outcome.variable, given, model.hidden)
    except InputError as error:
        return error
    return CausalQuestion(project, model, query, outcome, label, given)


def persist_input(project: Project, name: str) -> dict[str, Any]:
    """Return widget arguments that keep the value across edits, but not across projects."""
    scope = compute_digest(project.name, project.settings.get(QUESTION_KEY))[:4]
    return workspace.persist_widget(project, f"do-{name}-{scope}")


def get_positions(project: Project) -> dict[str, Point]:
    """Return the valid node positions in the project's settings."""
    layout, positions = project.settings.get(LAYOUT_KEY), {}
    for name, point in layout.items() if isinstance(layout, dict) else ():
        match point:
            case [int() | float() as x, int() | float() as y]:
                positions[name] = (float(x), float(y))
    return positions


def _build_input_options(
    assumptions: CausalAssumptions, default_question: object
) -> tuple[str, int, dict[str, Outcome], dict[str, tuple[str, str]]]:
    """Return the default treatment and outcome index, and the outcomes and subgroups by label."""
    names = assumptions.measured
    match default_question:
        case [str(treatment), str(name), state] if treatment in names and name in names:
            default_outcome = Outcome(name, state if isinstance(state, str) else None)
        case _:
            treatment, name = assumptions.find_default_arc()
            default_outcome = Outcome(name)
    if default_outcome not in (candidates := assumptions.list_outcomes(name)):
        default_outcome = candidates[0]

    def format_label(outcome: Outcome) -> str:
        return outcome.variable if assumptions.source is None else str(outcome)

    outcomes = {format_label(o): o for name in names for o in assumptions.list_outcomes(name)}
    subgroups = {text: (o.variable, o.state) for text, o in outcomes.items() if o.state is not None}
    return treatment, list(outcomes).index(format_label(default_outcome)), outcomes, subgroups
