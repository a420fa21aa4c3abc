"""The belief bars beside the graph. They are HTML, which a browser redraws faster than a chart."""

from html import escape
from itertools import zip_longest

import streamlit as st

from bnapp.charts.histogram import Histogram, build_histogram
from bnapp.charts.style import BLUE, GREY, ORANGE
from bnapp.explanation.findings import BeliefChange, BeliefUpdate
from bnapp.learning.intervals import CredibleIntervals
from bnapp.model.evidence import format_finding
from bnapp.model.formatting import format_percent

_STYLE = f"""<style>
.beliefs ul {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr));
  gap: 0.8rem 2rem; margin: 0.5rem 0; padding: 0 }}
.beliefs li {{ display: block; margin: 0; padding: 0; font-size: .875rem; overflow-wrap: anywhere }}
.beliefs .numbers {{ float: right; margin-left: 0.5rem; font-variant-numeric: tabular-nums }}
.beliefs .scale {{ position: relative; clear: both; height: 14px; background: {GREY}26 }}
.beliefs .scale > * {{ position: absolute }}
.beliefs .posterior {{ height: 100%; background: {BLUE} }}
.beliefs .interval {{ top: 5px; height: 4px; background: {ORANGE} }}
.beliefs .prior {{ top: 11px; transform: translateX(-50%); font-size: 10px; line-height: 1 }}
.beliefs small {{ display: block; margin-top: 4px; opacity: 0.7 }}
.beliefs .cells {{ display: flex; clear: both; height: 56px; border-bottom: 1px solid {GREY} }}
.beliefs .cells > * {{ flex: 1; position: relative }}
.beliefs .cells i {{ position: absolute; bottom: 0; width: 100%; background: {BLUE} }}
.beliefs .cells .outline {{ background: none; border-top: 2px solid {GREY} }}
.beliefs .axis {{ display: flex; justify-content: space-between; gap: 0.5rem }}
</style>"""


def render_belief_bars(
    title: str,
    update: BeliefUpdate,
    changes: list[BeliefChange],
    intervals: CredibleIntervals | None,
) -> None:
    """Render each posterior as a bar, its prior as a marker, and its interval as a line.

    The first bar of a numeric variable follows its histogram.
    """
    items_html, numeric_names = "", set(update.after.network.scales)
    for change in changes:
        if (name := change.variable) in numeric_names:
            numeric_names.remove(name)
            items_html += _format_histogram(
                name, build_histogram(name, update.before, update.after)
            )
        prior, posterior = format_percent(change.before), format_percent(change.after)
        value_html, note = f"<b>{posterior}</b>", ""
        bar_html = f'<div class="posterior" style="width:{change.after:.1%}"></div>'
        if prior != posterior:
            value_html = f"{prior} → {value_html}"
            bar_html += f'<div class="prior" style="left:{change.before:.1%}">▲</div>'
        if intervals:
            low, high = intervals.interval(change.variable, change.state)
            bar_html += (
                f'<div class="interval" style="left:{low:.1%};width:{high - low:.1%}"></div>'
            )
            note = f"<small>95% interval: {format_percent(low)} to {format_percent(high)}</small>"
        label = escape(format_finding(change.variable, change.state))
        items_html += f'<li>{label} <span class="numbers">{value_html}</span>'
        items_html += f'<div class="scale" aria-hidden="true">{bar_html}</div>{note}</li>'
    st.html(f'{_STYLE}<div class="beliefs"><b>{escape(title)}</b><ul>{items_html}</ul></div>')


def _format_histogram(name: str, histogram: Histogram) -> str:
    cells_html = ""
    for height, prior in zip_longest(histogram.heights, histogram.previous_heights):
        outline = f'<i class="outline" style="height:{prior:.1%}"></i>' if prior else ""
        cells_html += f'<div><i style="height:{height:.1%}"></i>{outline}</div>'
    low, high = histogram.axis_labels
    return (
        f'<li>{escape(name)} <span class="numbers"><b>{histogram.title}</b></span>'
        f'<div class="cells" aria-hidden="true">{cells_html}</div><small class="axis">'
        f"<span>{low}</span><b>{histogram.caption}</b><span>{high}</span></small></li>"
    )
