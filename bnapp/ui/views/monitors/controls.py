"""The controls that all tabs share: the rows to check, and how they are forecast."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from bnapp.model.dataset import Dataset
from bnapp.model.network import Network
from bnapp.model.paths import SITE_DIRECTORY
from bnapp.monitors.config import (
    DataFrame,
    MonitorConfig,
    build_config,
    find_unobserved_variables,
    get_default_alpha,
)
from bnapp.monitors.messages import SCORES, TABLE_MODES, describe_rows
from bnapp.monitors.order import (
    RowOrder,
    Shuffled,
    find_sort_variable,
    list_order_columns,
    natural_order,
)
from bnapp.monitors.simulation import find_drift_variable, simulated_rows
from bnapp.project.project import Project
from bnapp.project.refitting import get_measured_variables
from bnapp.report.result_view import ResultView
from bnapp.ui.components import uploads, widgets
from bnapp.ui.components.workspace import get_code_prelude, persist_widget
from bnapp.ui.session import session
from bnapp.ui.widget_state import WidgetKey

TAB_KEY, VARIABLE_KEY = WidgetKey[str]("monitors-view"), WidgetKey[str]("monitors-variable")
NODE_TAB = "One variable"
PROJECT_DATA = "The model's data"
NEW_FILE = "A new file"
SIMULATED, SIMULATED_DRIFT = "A simulated sample", "Simulated, with drift"


@dataclass(frozen=True)
class MonitorSelection:
    project: Project
    source: str
    data: Dataset
    code: str
    """Python that assigns the data to `rows`."""
    order: RowOrder
    score: str
    config: MonitorConfig

    def format_options(self, *names: str) -> str:
        """Format `names`, or else alpha, tables and order_by, as trailing keyword arguments."""
        values = {"alpha": self.config.alpha, "tables": self.config.tables, "order_by": self.order}
        return "".join(f", {k}={values[k]!r}" for k in names or values if values[k] is not None)

    def build_view(
        self,
        title: str,
        sentence: str,
        figure: Any,
        table: Callable[[], DataFrame],
        code: str,
        settings: Mapping[str, object] | None = None,
    ) -> ResultView:
        defaults = {"Rows to check": self.source, "Tables": TABLE_MODES[self.config.tables]}
        defaults |= {"Order by": _format_order(self.order), "Alpha": f"{self.config.alpha:g}"}
        imports = "from bnapp import Shuffled\n" if "Shuffled(" in code else ""
        code = f"{get_code_prelude(self.project)}{imports}{self.code}\n{code}\n"
        source = self.project.source
        if self.source in (SIMULATED, SIMULATED_DRIFT):
            source = f"The rows are simulated, with seed 0. {source}"
        all_settings = {**defaults, **(settings or {})}
        return ResultView(title, sentence, figure, table, code, all_settings, source)


def render_controls(project: Project) -> MonitorSelection | None:
    """Render the shared controls. If a model or a file is needed, ask for it and return None."""
    if (network := project.network) is None:
        widgets.render_answer("There is no model to check yet.")
        st.markdown("Learn one from your data, or open or draw one on the Network page.")
        page = SITE_DIRECTORY / "pages" / "network.py"
        st.page_link(page, label="Go to Network", icon=":material/arrow_forward:")
        return None
    data_names = get_measured_variables(network, project.data)
    # Two keys, so that a model with data opens on that data even after one without data.
    key = WidgetKey[str]("monitors-rows" if data_names else "monitors-new-rows")
    sources = [*([PROJECT_DATA] if data_names else []), NEW_FILE, SIMULATED, SIMULATED_DRIFT]
    toolbar = st.container(horizontal=True, vertical_alignment="bottom")
    source = toolbar.selectbox("Rows to check", sources, width=215, **persist_widget(project, key))
    cache, origin = session.cache, ""
    if source == PROJECT_DATA and (full_data := project.data) is not None:
        names = [v for v in full_data.variables if v in data_names or v not in network.variables]
        data, code = full_data, "rows = data"
        if len(names) < len(full_data.variables):
            data = cache.get_or_compute(
                "usable rows", (full_data, *names), lambda: full_data.select(names)
            )
            code = f"rows = data.select({names!r})"
    elif source == NEW_FILE:
        label = "Rows to check the model against: a column for each variable, blanks allowed"
        upload = uploads.render_retained_uploader(label, "monitors-file", scope=network.variables)
        if upload is None:
            widgets.render_answer("Upload some rows, and see whether the model forecasts them.")
            st.button("Try a simulated sample", on_click=key.set, args=(SIMULATED,))
            return None
        data = uploads.read_upload(upload, network)
        code = f"rows = bnapp.read_data({upload.name!r}, like=net, measure_all=True)"
    else:
        drift = source == SIMULATED_DRIFT
        data = cache.get_or_compute(
            "simulated rows", (network, drift), lambda: simulated_rows(network, drift)
        )
        code = f"rows = bnapp.simulated_rows(net, drift={drift}, seed=0)"
        change = f", with {find_drift_variable(network)} changed half-way" if drift else ""
        origin = f"Simulated from the model{change}. "
    with toolbar:
        order, order_note = _render_order_input(project, source, data)
    with toolbar.popover("Options", icon=":material/tune:"):
        tables, score, alpha = _render_options(project, network, source, data)
    arguments = (network, data, alpha, tables, order)
    config = cache.get_or_compute("monitor config", arguments, lambda: build_config(*arguments))
    summary = cache.get_or_compute("monitor rows", config, lambda: describe_rows(config))
    mode = TABLE_MODES[tables][0].lower() + TABLE_MODES[tables][1:]
    st.caption(widgets.to_markdown(f"{origin}{summary} {order_note} Tables: {mode}."))
    return MonitorSelection(project, source, data, code, order, score, config)


def _format_order(order: RowOrder) -> str:
    return "(shuffled)" if isinstance(order, Shuffled) else order or "(the file's order)"


def _render_order_input(project: Project, source: str, data: Dataset) -> tuple[RowOrder, str]:
    """Return the selected order, and a note if the rows are shuffled by default."""
    default = session.cache.get_or_compute("natural order", data, lambda: natural_order(data))
    choices = (None, Shuffled(), *list_order_columns(data))
    orders = {_format_order(order): order for order in choices}
    index = list(orders.values()).index(default)
    # A key for each default, so that other data opens in its own natural order.
    key = f"monitors-order-{index}" if index else "monitors-order"
    # The column names of an uploaded file must not go into the URL.
    unbound_options: dict[str, Any] = {"key": f"{key}-own", "persist_state": "session"}
    options = unbound_options if source == NEW_FILE else persist_widget(project, key)
    tooltip = (
        "Drift is looked for in this order, so choose a date if there is one. If it is not "
        f"listed because the model leaves it out, upload the same file as “{NEW_FILE}”."
    )
    order = orders[st.selectbox("Order by", [*orders], index, help=tooltip, width=190, **options)]
    if order == default == Shuffled():
        name = session.cache.get_or_compute("sort variable", data, lambda: find_sort_variable(data))
        return order, f"They are shuffled, because the file is sorted by {name}."
    return order, ""


def _render_options(
    project: Project, network: Network, source: str, data: Dataset
) -> tuple[str, str, float | None]:
    # A model's own tables were fitted to the project's data, so that data relearns them by default.
    should_relearn = source == PROJECT_DATA and not session.cache.get_or_compute(
        "unobserved variables", (network, data), lambda: find_unobserved_variables(network, data)
    )
    index = list(TABLE_MODES).index("learned" if should_relearn else "fixed")
    key = persist_widget(project, "monitors-tables" if should_relearn else "monitors-new-tables")
    tooltip = (
        "Learned tables put only the arcs on trial. bnmonitor's variant forecasts each row "
        "from tables that have already seen it, which reproduces its pictures."
    )
    tables = st.selectbox(
        "Tables", TABLE_MODES, index, TABLE_MODES.__getitem__, help=tooltip, **key
    )
    key = persist_widget(project, "monitors-score")
    score = st.selectbox("Score", SCORES, format_func=SCORES.__getitem__, **key)
    label = "Imaginary cases in each row of a table (alpha)"
    key = persist_widget(project, "monitors-alpha")
    placeholder = f"{get_default_alpha(network, tables):g}"
    alpha = st.number_input(label, 0.001, 1e9, None, 1.0, "%g", placeholder=placeholder, **key)
    return tables, score, alpha
