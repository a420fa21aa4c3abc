"""The project's evidence as a query: its cache key, its source code and its result views."""

from collections.abc import Callable
from typing import Any

from bnapp.explanation.findings import BeliefUpdate
from bnapp.explanation.messages import format_findings
from bnapp.model.evidence import Do, Given, is_instantiated
from bnapp.model.network import Network
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui.components.evidence_input import get_posteriors
from bnapp.ui.components.workspace import get_code_prelude


def get_query_key(project: Project) -> tuple[object, ...]:
    """Return a cache signature for results that depend on the network and the evidence."""
    return project.network, repr(project.given), repr(project.do)


def get_belief_update(network: Network, given: Given, do: Do) -> BeliefUpdate:
    """Return `belief_update`, from cached posteriors."""
    prior, posterior = get_posteriors(network, {}, {}), get_posteriors(network, given, do)
    return BeliefUpdate(prior, posterior, given, do)


def list_unobserved_variables(project: Project, network: Network) -> list[str]:
    given, do = project.given, project.do
    return [name for name in network.variables if not is_instantiated(name, given, do)]


def build_evidence_code(project: Project) -> str:
    """Return source code that defines `net`, `data`, `given` and `do`."""
    return (
        f"{get_code_prelude(project)}given = {dict(project.given)!r}\ndo = {dict(project.do)!r}\n"
    )


def build_evidence_settings(project: Project) -> dict[str, object]:
    groups = {"Evidence": project.given, "Set by intervention": project.do}
    return {label: format_findings(group, len(group)) for label, group in groups.items() if group}


def build_query_view(
    project: Project,
    title: str,
    sentence: str,
    figure: Any,
    get_table: Callable[[], Any],
    call: str,
    extra_settings: dict[str, Any] | None = None,
) -> ResultView:
    """Return the view of a result that `call`, a call to `bnapp`, reproduces."""
    code = f"{build_evidence_code(project)}result = bnapp.{call}\n"
    settings = build_evidence_settings(project) | (extra_settings or {})
    return ResultView(title, sentence, figure, get_table, code, settings, project.source)
