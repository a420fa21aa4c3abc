"""The One variable tab: a marginal, conditional or parent-child monitor as a Z plot."""

import streamlit as st

from bnapp.charts.monitors import plot_z_path
from bnapp.learning.counts import count_states
from bnapp.monitors.messages import MONITOR_KINDS, SCORES, describe_monitor, describe_remedy
from bnapp.monitors.misspecification_tests import decode_parent_configuration
from bnapp.monitors.node import MonitorBand, NodeMonitor, build_monitor, calibrate_band
from bnapp.ui import jobs
from bnapp.ui.components import widgets
from bnapp.ui.components.workspace import persist_widget
from bnapp.ui.session import session
from bnapp.ui.views.monitors.controls import VARIABLE_KEY, MonitorSelection
from bnapp.ui.views.monitors.stages import get_direct_overview, is_small_input, run_first_stage

_CONDITIONS = {
    "marginal": "knowing nothing else about the row",
    "conditional": "knowing the rest of the row",
    "parent-child": "in the rows with these parents",
}


def render_tab(selection: MonitorSelection) -> None:
    config, score = selection.config, selection.score
    config.check_no_weights("A Z plot")
    if (overview := get_direct_overview(config)) is None:
        return
    header = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name, kind, parents = _render_inputs(selection, next(iter(overview.verdicts)))
    monitor = run_first_stage("Forecasting", build_monitor, config, name, kind, parents, score)
    if monitor is None:
        return
    options = (f", {parents=}" if parents else "") + f"{selection.format_options()}, {score=}"
    code = f"result = bnapp.node_monitor(net, rows, {name!r}, {kind!r}{options}).table"
    title, is_fast = f"{MONITOR_KINDS[kind]} monitor of {name}", is_small_input(monitor.trial)
    settings: dict[str, object] = {"Variable": name, "Monitor": MONITOR_KINDS[kind], **parents}
    settings |= {"Score": SCORES[score], "Seed": 0}
    with jobs.defer_job(is_fast, "Simulating the band", monitor, calibrate_band, monitor) as band:
        text, args = describe_monitor(monitor, band), (monitor, band)
        figure = session.cache.get_or_compute("z plot", args, lambda: plot_z_path(*args))
        view = selection.build_view(
            title, text, figure, lambda: monitor.build_table(band), code, settings
        )
        with header:
            widgets.render_answer(text)
            if remedy := describe_remedy(overview, monitor, band):
                st.markdown(widgets.to_markdown(remedy))
        widgets.render_chart(figure, text, key="monitors-z")
        _render_caption(monitor, band)
        if band is not None:
            widgets.render_export_controls(view)


def _render_inputs(selection: MonitorSelection, default: str) -> tuple[str, str, dict[str, str]]:
    project, network, parents = selection.project, selection.config.network, {}
    key = persist_widget(project, VARIABLE_KEY)
    name = st.selectbox("Variable", network.variables, network.index(default), width=220, **key)
    options = persist_widget(project, "monitors-kind")
    options["format_func"] = MONITOR_KINDS.get
    kind = st.segmented_control(
        "Monitor", MONITOR_KINDS, default="marginal", required=True, **options
    )
    if kind == "parent-child":
        mode = int(count_states(selection.config.data, network.parents(name)).argmax())
        for parent, state in decode_parent_configuration(network, name, mode).items():
            label, states = widgets.to_markdown(t"Where {parent} is"), network.states(parent)
            key = persist_widget(project, f"monitors-parent-{network.index(parent)}")
            parents[parent] = st.selectbox(label, states, states.index(state), width=170, **key)
    return name, kind, parents


def _render_caption(monitor: NodeMonitor, band: MonitorBand | None) -> None:
    text = (
        f"Each value of {monitor.variable} is forecast {_CONDITIONS[monitor.kind]}. Z rises when "
        "the forecasts are more surprised than they expected to be. The 1.96 lines are only for "
        "reference: correct models often cross them."
    )
    if band is not None:
        text += " A correct model stays inside the band from start to end 19 times in 20."
    if band is not None and band.nearest:
        text += " The surplus is how much more often a state came than forecast, in standard"
        text += " deviations; it sees the changes that Z misses near 50/50."
    if monitor.blanks:
        text += f" Rows with a blank here, skipped: {monitor.blanks:,}."
    st.caption(widgets.to_markdown(text))
