"""The state that the tabs share, and the record of how the network was learned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from bnapp.learning.parameters import FittedNetwork
from bnapp.learning.search import SearchRecord, StructureSearch
from bnapp.model.dataset import Dataset
from bnapp.model.graph import Arc, Graph
from bnapp.model.network import Network
from bnapp.project.findings import filter_findings
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui import jobs
from bnapp.ui.cache import get_or_compute_shared
from bnapp.ui.components import workspace
from bnapp.ui.session import session

_MAX_DRAWN_VARIABLES = 300


@dataclass(frozen=True, eq=False)
class LearnRequest:
    """One button press. If `graph` is given, only the parameters are fitted."""

    project: Project
    record: SearchRecord
    graph: Graph | None = None


@dataclass
class LearnState:
    request: LearnRequest | None = None
    consensus_request: tuple[Project, Graph] | None = None
    _auto_project: Project | None = None
    _arc_constraints: dict[Arc, bool] = field(default_factory=dict)
    _arc_signature: object = None

    def request_first_search(self, project: Project, record: SearchRecord) -> None:
        """Request a search once per project, so that Undo can return to it without a network."""
        if self._auto_project is not project:
            self._auto_project, self.request = project, LearnRequest(project, record)

    def get_request(self, project: Project) -> LearnRequest | None:
        return self.request if self.request and self.request.project is project else None

    def get_arc_constraints(self, data: Dataset, search: StructureSearch) -> dict[Arc, bool]:
        """Return the editable constraints: True for a required arc, False for a forbidden one."""
        if (key := (data.variables, search.required, search.forbidden)) != self._arc_signature:
            self._arc_signature, arcs = key, (*search.required, *search.forbidden)
            self._arc_constraints = {arc: arc in search.required for arc in arcs}
        return self._arc_constraints


@dataclass(frozen=True)
class LearnContext:
    """A project that has data, for the duration of one script run."""

    project: Project
    data: Dataset
    state: LearnState = field(default_factory=lambda: session.get_view_state(LearnState))

    @property
    def graph(self) -> Graph | None:
        """The network's graph, if the data has a column for each of its variables."""
        network = self.project.network
        return network.graph if network and {*network.variables} <= {*self.data.labels} else None

    @property
    def is_drawable(self) -> bool:
        """Whether a graph is small enough for the canvas. A larger one is shown as a table."""
        return len(self.data.variables) <= _MAX_DRAWN_VARIABLES

    @cached_property
    def record(self) -> SearchRecord:
        """The saved search, or the default if the settings are absent, invalid or outdated."""
        try:
            entry: Any = self.project.settings["learning"]
            search = StructureSearch.from_options(**entry["options"])
            search.build_constraints(self.data)
            seed, prior = int(entry["seed"]), float(entry["prior"])
            if self._compute_signature(self.project.network) != entry["result"]:
                return SearchRecord(search, seed, prior)
            return SearchRecord(search, seed, prior, entry["searched"], str(entry["caveat"]))
        except KeyError, TypeError, ValueError:
            return SearchRecord()

    def save_network(self, fit: FittedNetwork, record: SearchRecord, is_learned: bool) -> None:
        """Store the network and its `record` in the project, and drop findings that it lacks."""
        project, network = self.project, fit.network
        entry = {
            "options": _to_json(record.search.options),
            "seed": record.seed,
            "prior": record.prior,
            "searched": record.is_current,
            "caveat": fit.caveat,
            "result": self._compute_signature(network),
        }
        settings = {**project.settings, "prior": record.prior, "learning": entry}
        given, do = filter_findings(project.given, network), filter_findings(project.do, network)
        session.update_project(
            project, network=network, given=given, do=do, settings=settings, learned=is_learned
        )

    def persist_widget(self, name: str) -> dict[str, Any]:
        return workspace.persist_widget(self.project, f"learn-{name}")

    def run_job[T](self, title: str, function: Callable[..., T], **arguments: Any) -> T | None:
        """Run `function(data, **arguments)` as a job. Results on an example are shared."""
        signature = (self.data.fingerprint, repr(arguments))
        job = partial(jobs.run_job, title, signature, function, self.data, **arguments)
        return get_or_compute_shared((title, signature), job) if self.project.example else job()

    def build_view(
        self, title: str, sentence: str, figure: Any, result: Any, code: str, settings: Any
    ) -> ResultView:
        """Build the view of `result.table`, with the project's prelude before `code`."""
        code, source = workspace.get_code_prelude(self.project) + code, self.project.source
        return ResultView(title, sentence, figure, lambda: result.table, code, settings, source)

    def _compute_signature(self, network: Network | None) -> str:
        return f"{network.fingerprint[:16]} {len(self.data)}" if network else ""


def format_arguments(**arguments: Any) -> str:
    """Format keyword arguments as Python source, each preceded by a comma."""
    return "".join(f", {name}={value!r}" for name, value in _to_json(arguments).items())


def _to_json(options: Mapping[str, Any]) -> dict[str, Any]:
    return {k: list(map(list, v)) if isinstance(v, tuple) else v for k, v in options.items()}
