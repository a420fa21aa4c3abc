"""The visitor's request, its analysis, and the Python that reproduces the tabs' results."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from bnapp.model.dataset import Dataset
from bnapp.model.network import Network
from bnapp.prediction.analysis import TargetAnalysis, analyse_target
from bnapp.prediction.result import Evaluation
from bnapp.project.project import Project
from bnapp.report.result_view import ResultView
from bnapp.ui import jobs
from bnapp.ui.cache import get_or_compute_shared
from bnapp.ui.components import workspace
from bnapp.ui.session import session
from bnapp.ui.views.learn.context import format_arguments
from bnapp.ui.widget_state import WidgetKey

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


@dataclass(frozen=True, eq=False)
class PredictionRequest:
    project: Project
    data: Dataset
    target: str
    options: Mapping[str, Any]
    """Arguments of `evaluate_predictions` whose `repr` is Python source."""
    current_network: Network | None
    """The project's network, if it is compared."""

    def run_analysis(self) -> TargetAnalysis | None:
        """Return the analysis, or None if the visitor stopped it."""
        network = self.current_network
        inputs = self.data.fingerprint, self.target, network and network.fingerprint
        analyse = partial(analyse_target, self.data, self.target, network=network, **self.options)
        return self.run_job("Learning and evaluating", (inputs, repr(self.options)), analyse)

    def run_job[T](self, title: str, signature: Hashable, function: Callable[..., T]) -> T | None:
        """Run a job whose only data is the project's. On an example, its result is shared."""
        run = partial(jobs.run_job, title, signature, function)
        return get_or_compute_shared((title, signature), run) if self.project.example else run()


@dataclass(frozen=True, eq=False)
class PredictContext:
    request: PredictionRequest
    analysis: TargetAnalysis
    evaluation: Evaluation
    """`analysis.evaluation`, with the positive class that the visitor chose."""
    holdout_label: str

    @property
    def target(self) -> str:
        return self.request.target

    @property
    def network(self) -> Network:
        return self.analysis.network

    @property
    def evaluation_code(self) -> str:
        """Python that defines `evaluation`."""
        state = {} if self.evaluation.is_numeric else {"state": self.evaluation.state}
        arguments = format_arguments(**self.request.options, **state)
        arguments += "" if self.request.current_network is None else ", network=net"
        return f"evaluation = bnapp.evaluate_predictions(data, {self.target!r}{arguments})\n"

    @property
    def model_code(self) -> str:
        """Python that defines `model`, and leaves only its columns in `data`."""
        names = list(self.evaluation.data.variables)
        is_subset = len(names) < len(self.request.data.variables)
        selection = f"data = data.select({names!r})\n" if is_subset else ""
        return f"{selection}model = bnapp.learn(data, target={self.target!r}, seed=0)\n"

    def persist_widget(self, key: str) -> dict[str, Any]:
        return workspace.persist_widget(self.request.project, key)

    def get_or_compute[T](self, slot: str, compute: Callable[[], T]) -> T:
        """Cache a result for this analysis and positive class."""
        signature = (self.analysis, self.evaluation.state)
        return session.cache.get_or_compute(("predict", slot), signature, compute)

    def build_view(
        self,
        title: str,
        sentence: str,
        figure: Figure | None,
        get_table: Callable[[], pd.DataFrame],
        code: str,
        settings: Mapping[str, object] | None = None,
    ) -> ResultView:
        """Build a view whose `code` follows the project's prelude."""
        project, omitted_names = self.request.project, self.request.options.get("omit")
        shared_settings = {
            "Predict": self.target,
            "Positive class": self.evaluation.state,
            "Hold out": self.holdout_label,
            "Leave out": omitted_names and ", ".join(omitted_names),
        }
        all_settings = {label: value for label, value in shared_settings.items() if value}
        code = workspace.get_code_prelude(project) + code
        return ResultView(
            title,
            sentence,
            figure,
            get_table,
            code,
            {**all_settings, **(settings or {})},
            project.source,
            self.request.data.variables,
        )


def persist_scoped_widget(
    project: Project, key: WidgetKey[Any], default: object, scope: Hashable
) -> dict[str, Any]:
    """Like `persist_widget`, but reset the widget to `default` whenever `scope` changes."""
    slot = ("widget scope", key)
    has_changed = session.cache.pop(slot) not in (None, scope)
    session.cache.put(slot, None, scope)
    if has_changed:
        key.clear()
    options = workspace.persist_widget(project, key)  # This may restore a saved value.
    if has_changed and key not in st.session_state:
        key.set(default)  # Only an assignment reaches the browser.
    return options
