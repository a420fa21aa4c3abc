"""A factor as a table and as a bar chart, both truncated for a large factor."""

import numpy as np
import streamlit as st
from plotly.graph_objects import Figure

from bnapp.charts.network import plot_named_values
from bnapp.formats.tables.layout import deduplicate_names
from bnapp.inference.walkthrough import NamedFactor
from bnapp.model.factor import Factor
from bnapp.ui.components import widgets

_MAX_ROWS = 10_000
_MAX_BARS = 16


def render_factor(term: NamedFactor) -> None:
    """Render the table, with leading variables fixed at their first state to fit `_MAX_ROWS`."""
    factor, conditions = term.factor, []
    while factor.values.size > _MAX_ROWS and len(factor.variables) > 1:
        name = factor.variables[0]
        conditions.append(f"{name} = {factor.states(name)[0]}")
        factor = factor.condition({name: factor.states(name)[0]})
    st.markdown(widgets.to_markdown(t"**{term.name}**"))
    frame = factor.table
    frame.columns = deduplicate_names(list(frame.columns))
    widgets.render_grid(frame, term.name, factor.variables)
    if conditions:
        caption = f"Of {term.factor.values.size:,} rows, those where {', '.join(conditions)}."
        st.caption(widgets.to_markdown(caption))


def plot_factor(factor: Factor) -> Figure:
    values = factor.values.ravel()
    indices, title = np.arange(values.size), "Value"
    if values.size > _MAX_BARS:
        indices = np.sort(np.argpartition(-values, _MAX_BARS)[:_MAX_BARS])
        title = f"Value: the {_MAX_BARS} largest of {values.size:,}"
    labels = [_format_assignment(factor, index) for index in indices.tolist()]
    return plot_named_values(labels, values[indices].tolist(), title, ".4g")


def _format_assignment(factor: Factor, index: int) -> str:
    codes = zip(factor.variables, np.unravel_index(index, factor.values.shape), strict=True)
    return ", ".join(f"{name} = {factor.states(name)[code]}" for name, code in codes)
