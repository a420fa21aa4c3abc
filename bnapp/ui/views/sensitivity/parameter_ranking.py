"""The tab "What matters": all parameters ranked, as a tornado chart and as node colors."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from bnapp.charts.sensitivity import build_heatmap_nodes, plot_tornado
from bnapp.model.formatting import format_probability
from bnapp.report.result_view import ResultView
from bnapp.sensitivity import messages
from bnapp.sensitivity.coefficients import MAX_STEPS, Coefficient
from bnapp.sensitivity.ranking import ParameterInfluence, ParameterRanking, RankingCriterion
from bnapp.ui.components import canvas, plain_table, widgets
from bnapp.ui.views.sensitivity.query import SensitivityQuery

_CRITERIA: dict[str, RankingCriterion] = {
    "Slope": "derivative",
    "Range of the answer": "range",
    "Nearest to changing the most probable state": "margin",
}
_HEADINGS = ("Parameter", "Value", "Slope", "Range of the answer", "Most probable state changes at")
_MAX_ROWS = 10
_COEFFICIENT_CAPTION = (
    "A baseline is a variable's median, or its log odds, when its parents are typical. An effect "
    "is how much that changes per unit of a parent, or in one of its states. To compare them, each "
    f"moves in steps as large as 0.1 is for a probability. Ranges cover {MAX_STEPS} steps each way."
)


def render_ranking(query: SensitivityQuery) -> None:
    result_area, footer = st.container(), st.container()
    label = footer.selectbox("Rank by", list(_CRITERIA), width=360, **query.persist_widget("rank"))
    with result_area:
        if (result := query.get_ranking()) is None:
            return
        ranking = result if result.by == _CRITERIA[label] else replace(result, by=_CRITERIA[label])
        influences = ranking.top(_MAX_ROWS)
        widgets.render_answer(sentence := messages.describe_ranking(ranking, influences))
        if ranking.by != "margin":
            margin_ranking = replace(ranking, by="margin")
            margins = query.get_or_compute("smallest margin", None, lambda: margin_ranking.top(1))
            st.markdown(widgets.to_markdown(messages.describe_margin(ranking, margins)))
        figure = plot_tornado(influences, ranking.answer) if influences else None
        if figure is not None:
            chart_area, graph_area = query.create_containers()
            with chart_area:
                widgets.render_chart(figure, sentence, key="sens-tornado")
            with graph_area:
                _render_heatmap(query, ranking)
    with footer:
        if influences:
            rows = map(_format_row, influences)
            plain_table.render_table(_HEADINGS, rows, "The leading parameters")
            st.caption(
                "A parameter is one number in the model's tables: P(a | b) is the chance of a when "
                "b. The slope is the change in the answer per unit of the parameter, with the rest "
                "of its row in proportion. The download lists every parameter."
            )
            if ranking.responses:
                st.caption(_COEFFICIENT_CAPTION)
        code = f"result = bnapp.rank_parameters(net, target, given, do=do, by={ranking.by!r}).table"
        settings = {"Rank by": label}
        view = ResultView("What matters", sentence, figure, lambda: ranking.table, code, settings)
        widgets.render_export_controls(query.complete_view(view))


def _render_heatmap(query: SensitivityQuery, ranking: ParameterRanking) -> None:
    scores, criterion = ranking.by_variable, "slope" if ranking.by == "derivative" else ranking.by
    notes = {
        name: f"{criterion} {1 - score if criterion == 'margin' else score:.2g}"
        for name, score in scores.items()
    }
    names = sorted(scores, key=scores.__getitem__, reverse=True)
    drawing = query.build_drawing(names, build_heatmap_nodes(scores, notes, query.node_tags), {})
    alt = "The network, darker where a variable's parameters matter more"
    canvas.render_graph(drawing, "sens-heat", alt, height=500)


def _format_row(influence: ParameterInfluence) -> Sequence[str]:
    parameter, slope = influence.parameter, f"{influence.derivative:+.3g}"
    value = messages.format_value(parameter, influence.value)
    answer_range = " to ".join(map(format_probability, sorted(influence.ends)))
    threshold = "not in range" if isinstance(parameter, Coefficient) else "never"
    if influence.flips_at is not None:
        threshold = messages.format_value(parameter, influence.flips_at)
    return str(parameter), value, slope, answer_range, threshold
