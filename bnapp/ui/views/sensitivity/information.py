"""The tab "What to find out next": mutual information with the target, and arc strengths."""

import streamlit as st

from bnapp.charts.graph import ArcStyle, NodeStyle
from bnapp.charts.sensitivity import plot_information
from bnapp.charts.style import BLUE
from bnapp.report.result_view import ResultView
from bnapp.sensitivity import messages
from bnapp.sensitivity.information import arc_influence, mutual_information
from bnapp.ui.components import canvas, widgets
from bnapp.ui.session import session
from bnapp.ui.views.sensitivity.query import SensitivityQuery


def render_information(query: SensitivityQuery) -> None:
    chart_area, graph_area = query.create_containers()
    with chart_area:
        args = query.network, query.variable, query.given
        if not (result := query.run_analysis("Weighing the variables", mutual_information, *args)):
            return
        code = f"result = bnapp.mutual_information(net, {query.variable!r}, given, do=do).table"
        is_informative = any(map(result.get_entropy_reduction, result.bits))
        figure = plot_information(result) if is_informative else None
        sentence = messages.describe_information(result)
        view = ResultView("What to find out next", sentence, figure, lambda: result.table, code)
        widgets.render_result(query.complete_view(view))
    if query.network.arcs:
        with graph_area:
            _render_arc_influence(query)


def _render_arc_influence(query: SensitivityQuery) -> None:
    network = query.network
    result = session.cache.get_or_compute("arc influence", network, lambda: arc_influence(network))
    widgets.render_answer(sentence := messages.describe_arc_influence(result))
    nodes = {name: NodeStyle(tag=tag) for name, tag in query.node_tags.items()}
    arcs = {arc: ArcStyle(1 + 4 * s, BLUE, note=f"{s:.2f}") for arc, s in result.strengths.items()}
    drawing = query.build_drawing((name for arc in arcs for name in arc), nodes, arcs)
    canvas.render_graph(drawing, "sens-arcs", sentence, height=460)
    st.caption(
        "An arc's strength, from 0 to 1, is the largest difference that the parent makes to the "
        "child's probabilities, with the other parents held fixed. Evidence does not change it."
        + " A numeric parent runs over its central 90%."
        * bool(network.regressions)
    )
    code = "result = bnapp.arc_influence(net).table"
    view = ResultView("Strength of each arc", sentence, drawing, lambda: result.table, code)
    widgets.render_export_controls(query.complete_view(view))
