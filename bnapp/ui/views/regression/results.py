"""The Regression page's three tabs: the effects, the fit to each row, and a model comparison."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from bnapp.charts.regression import plot_odds_ratios, plot_row_intervals, plot_score_differences
from bnapp.regression import messages
from bnapp.regression.comparison import RegressionComparison, compare_models, list_candidate_models
from bnapp.regression.predictive_check import RowCheck, fit_and_check_rows
from bnapp.regression.result import Regression
from bnapp.report.result_view import ResultView
from bnapp.ui import jobs
from bnapp.ui.cache import get_or_compute_shared
from bnapp.ui.components import widgets
from bnapp.ui.views.regression.controls import PRIOR_INPUTS, RegressionSelection
from bnapp.ui.views.regression.sources import BERKELEY

_TABS, _MAX_DISPLAYED_ROWS = ("Effects", "Fit to each row", "Compare models"), 5000


def render_results(selection: RegressionSelection) -> None:
    model = {"predictors": list(selection.predictors), "family": selection.family}
    results = _run_analysis("Fitting the model", selection, fit_and_check_rows, model)
    if results is None:
        return
    fit, check = results
    code = f"fit = bnapp.regress(table, {_format_arguments(selection.options | model)})\nresult = "
    is_overdispersed = check.verdict == "overdispersed"
    remedies = [messages.describe_overdispersion_remedy(check)] if is_overdispersed else []
    render_result = partial(_render_result, selection)
    with widgets.render_tabs(_TABS, "regression-view") as tab:
        if tab == "Effects":
            warnings = [f"{messages.describe_dispersion(check)} {remedy}" for remedy in remedies]
            figure, warnings = plot_odds_ratios(fit), [*warnings, *fit.caveats]
            render_result("Regression coefficients", fit, figure, f"{code}fit.table", warnings)
            notes = [*fit.rows.notes, messages.describe_sampling(fit)]
            st.caption(widgets.to_markdown(" ".join(notes)))
            _render_table("Coefficients, in log odds", fit)
        elif tab == "Fit to each row":
            code += "bnapp.check_rows(fit).table"
            render_result(tab, check, plot_row_intervals(check), code, [*remedies, *fit.caveats])
            st.caption(
                "The thin line is where the underlying rate of such a row lies. The wide band adds "
                "the luck of a limited number of trials, so that is the one an observed share "
                "should fall in."
            )
            _render_table("The rows", check)
        else:
            _render_comparison(selection, fit)


def _render_comparison(selection: RegressionSelection, fit: Regression) -> None:
    models = selection.candidates or list_candidate_models(fit)
    if result := _run_analysis("Comparing models", selection, compare_models, {"models": models}):
        arguments = _format_arguments(selection.options)
        code = (
            f"models = {models!r}\nresult = bnapp.compare_models(table, models, {arguments}).table"
        )
        figure = plot_score_differences(result)
        warnings = [*messages.iter_comparison_caveats(result)]
        _render_result(selection, "Regression models compared", result, figure, code, warnings)
        st.caption(
            f"The score is the log probability of each {result.unit} under a fit to all the "
            "others. It ranks predictions: it cannot say which model answers your causal question."
        )
        _render_table("The scores", result)


type _Result = Regression | RowCheck | RegressionComparison


def _render_result(
    selection: RegressionSelection,
    title: str,
    result: _Result,
    figure: Any,
    code: str,
    warnings: Sequence[str],
) -> None:
    options, source, text = selection.options, selection.source, result.sentence
    predictors = ", ".join(selection.predictors) or "none"
    settings = {"Outcome": options["successes"], "Predictors": predictors}
    settings["Model"] = selection.family
    for name, (label, _, default) in PRIOR_INPUTS.items():
        settings[label.removesuffix(" (beta-binomial)")] = options.get(name, default or "automatic")
    settings |= {"Seed": 0} | ({"Warnings": " ".join(warnings)} if warnings else {})
    widgets.render_answer(text)
    for warning in warnings:
        st.warning(widgets.to_markdown(warning), icon=":material/warning:")
    widgets.render_chart(figure, text, key=f"chart {title}")
    code, citation = f"{source.code}{code}\n", source.project.source
    view = ResultView(title, text, figure, lambda: result.table, code, settings, citation)
    widgets.render_export_controls(view)


def _render_table(title: str, result: _Result) -> None:
    if (expander := st.expander(title, key=f"numbers {title}", on_change="rerun")).open:
        with expander:
            widgets.render_grid(result.table.head(_MAX_DISPLAYED_ROWS), title)
            if len(result.table) > _MAX_DISPLAYED_ROWS:
                st.caption(f"The first {_MAX_DISPLAYED_ROWS:,} rows. The download has them all.")


def _run_analysis[T](
    title: str, selection: RegressionSelection, function: Callable[..., T], model: dict[str, Any]
) -> T | None:
    """Run the built-in example inline and share its result; run any other table as a job."""
    source, arguments = selection.source, model | selection.options
    signature = (title, source.key, repr(arguments))
    if source is BERKELEY:
        return get_or_compute_shared(signature, lambda: function(source.frame, **arguments))
    return jobs.run_job(title, signature, function, source.frame, **arguments)


def _format_arguments(options: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())
