"""The Arc strength tab: how often each arc is learned from bootstrap resamples."""

from dataclasses import replace
from functools import partial

import streamlit as st

from bnapp.charts.learning import build_strength_drawing
from bnapp.learning.bootstrap import STABILITY_THRESHOLD, ArcStrengths, arc_strength
from bnapp.learning.messages import format_settings
from bnapp.learning.parameters import estimate_parameters
from bnapp.model.formatting import format_rounded_percent
from bnapp.ui import jobs
from bnapp.ui.components import canvas, widgets
from bnapp.ui.session import session
from bnapp.ui.views.learn.context import LearnContext, format_arguments


def render_arc_strength(page: LearnContext) -> None:
    record, (result_column, controls) = page.record, st.columns([2, 1], gap="large")
    with controls:
        widget_options = page.persist_widget("resamples")
        # A search over regressions takes far longer than one over counts.
        default_count, step = (20, 10) if page.data.numeric_variables else (100, 50)
        resample_count = st.number_input(
            "Resamples", 10, 2_000, default_count, step, **widget_options
        )
        st.caption(
            f"Each resample draws the rows again at random, and {record.search.spec.title} learns "
            "a graph from it."
        )
    arguments = {"resamples": resample_count, "seed": record.seed, **record.search.options}
    with result_column:
        if (result := page.run_job("Resampling", arc_strength, **arguments)) is None:
            return
        graph, drawing = page.graph or result.consensus(), None
        widgets.render_answer(sentence := result.sentence(graph))
        if not page.is_drawable:
            widgets.render_grid(result.table, "The strength of each link")
        else:
            factory = partial(build_strength_drawing, result, graph)
            drawing = session.cache.get_or_compute("strength drawing", (result, graph), factory)
            canvas.render_graph(drawing, "learn-strength", sentence, height=560)
            threshold = format_rounded_percent(STABILITY_THRESHOLD)
            st.caption(
                "Blue arcs are firm, and grey ones are not. An orange one, marked +, is in most "
                "resamples but not in the network. An arc is dashed unless "
                f"{threshold} of the resamples that have it agree on its direction."
            )
        code = f"result = bnapp.arc_strength(data{format_arguments(**arguments)}).table\n"
        settings = format_settings(record) | {"Resamples": resample_count}
        view = page.build_view("Arc strength", sentence, drawing, result, code, settings)
        widgets.render_export_controls(view)
    with controls:
        _render_consensus_controls(page, result)


def _render_consensus_controls(page: LearnContext, strengths: ArcStrengths) -> None:
    label, record = "Keep links found in at least", replace(page.record, is_current=False)
    percentage = st.slider(label, 5, 100, 50, 5, "%d%%", **page.persist_widget("threshold"))
    request = page.project, (graph := strengths.consensus(percentage / 100))
    if st.button(f"Use only those ({len(graph.arcs):,})", help="Replaces the project's network."):
        page.state.consensus_request = request
    if page.state.consensus_request == request:
        arguments = page.data, graph, record.prior, record.seed
        if fit := jobs.run_job("Fitting", request, estimate_parameters, *arguments):
            page.state.consensus_request = None
            page.save_network(fit, record, is_learned=True)
            st.rerun()
