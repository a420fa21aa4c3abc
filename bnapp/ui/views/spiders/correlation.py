"""The two columns of the Spiders page. The data is built in, so all visitors share the results."""

import streamlit as st

from bnapp.causal.spurious_correlation import messages
from bnapp.causal.spurious_correlation.correlation import (
    SeriesCorrelation,
    correlate,
    search_unrelated,
)
from bnapp.charts import spurious_correlation as charts
from bnapp.examples.spiders import SOURCE, spiders_frame
from bnapp.model.formatting import format_list
from bnapp.report.result_view import ResultView
from bnapp.ui.cache import get_or_compute_shared
from bnapp.ui.components import widgets
from bnapp.ui.widget_state import WidgetKey

type Selection = tuple[tuple[int, ...], bool]
"""The arguments `without` and `difference` of `correlate`."""

_YEARS = spiders_frame().index.tolist()
_EXCLUDED_YEARS = WidgetKey[list[object]]("spiders-drop")
_DIFFERENCE_HELP = (
    "Two series that merely drift together lose their correlation when they are differenced. A "
    "year that is left out takes both changes beside it along."
)


def render_correlation() -> Selection | None:
    """Render the observed correlation. Return the selection, or None if it is invalid."""
    result_area, binding = st.container(), widgets.bind_to_url(_EXCLUDED_YEARS)
    years = st.pills("Leave out years", _YEARS, selection_mode="multi", wrap=True, **binding)
    binding = widgets.bind_to_url("spiders-changes")
    difference = st.toggle("Compare yearly changes", help=_DIFFERENCE_HELP, **binding)
    selection = tuple(sorted(years)), difference
    with result_area, widgets.catch_input_errors():
        result = _get_correlation(selection)
        code, settings = _build_export_fields(selection, "found.table.reset_index()")
        content = result.sentence, charts.plot_observed_series(result), result.table.reset_index
        title = "Spiders and the spelling bee"
        widgets.render_result(ResultView(title, *content, code, settings, SOURCE))
        if not difference and not years:
            outliers, r = get_or_compute_shared("spiders outliers", lambda: result.most_telling(3))
            label = f"Without {format_list([*map(str, outliers)])} it is {r:.2f}. Try it"
            st.button(label, on_click=_EXCLUDED_YEARS.set, args=([*outliers],))
        return selection
    return None


def render_search(selection: Selection) -> None:
    result_area, binding = st.container(), widgets.bind_to_url("spiders-series")
    count_options = [1, 3, 10, 30, 100, 300, 1000]
    series_count = st.select_slider("Unrelated series to search", count_options, 100, **binding)
    kinds, binding = ("Drifting", "Pure noise"), widgets.bind_to_url("spiders-kind")
    tooltip = "A drifting series is a random walk: each year starts where the last one ended."
    kind = st.radio("Simulated series", kinds, horizontal=True, help=tooltip, **binding)
    drifting = kind == kinds[0]
    search = get_or_compute_shared(
        ("spiders search", selection, series_count, drifting),
        lambda: search_unrelated(_get_correlation(selection), series_count, drifting),
    )
    expression = f"bnapp.search_unrelated(found, {series_count}, {drifting=}, seed=0).table"
    code, settings = _build_export_fields(selection, expression)
    settings |= {"Series": series_count, "Kind": kind, "Seed": 0}
    content = search.sentence, charts.plot_search_histogram(search), lambda: search.table
    source = f"Simulated series, set against the spelling bee's. {SOURCE}"
    with result_area:
        title = "The best of many simulated series"
        widgets.render_result(ResultView(title, *content, code, settings, source))
    st.caption(
        "A pair that was picked from many needs no common cause: the search is explanation enough."
    )
    expander = st.expander("See one simulated winner", key="spiders-winner", on_change="rerun")
    if expander.open:
        with expander:
            st.markdown(sentence := messages.describe_best_series(search))
            widgets.render_chart(charts.plot_best_series(search), sentence, key="spiders-match")


def _get_correlation(selection: Selection) -> SeriesCorrelation:
    key = "spiders correlation", selection
    return get_or_compute_shared(key, lambda: correlate(spiders_frame(), *selection))


def _build_export_fields(selection: Selection, expression: str) -> tuple[str, dict[str, object]]:
    """Return the code that assigns `expression` to `result`, and the settings for a report."""
    years, difference = selection
    call = f"bnapp.correlate(bnapp.spiders_frame(), without={list(years)}, {difference=})"
    settings: dict[str, object] = {"Years left out": ", ".join(map(str, years)) or "none"}
    settings["Compared"] = "yearly changes" if difference else "levels"
    return f"import bnapp\n\nfound = {call}\nresult = {expression}\n", settings
