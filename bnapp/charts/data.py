"""The distribution of one column: a bar per state, or a histogram with the cut points."""

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.preprocessing.preview import ColumnPreview

_MAX_STATES = 20


def plot_column_distribution(column: ColumnPreview) -> Figure:
    if column.edges is None:
        indices = np.sort(np.argsort(-column.cases, kind="stable")[:_MAX_STATES]).tolist()
        states, counts = [column.rule.states[i] for i in indices], column.cases[indices].tolist()
        is_truncated = len(column.cases) > _MAX_STATES
        title = f"Cases, for the {_MAX_STATES} commonest states" if is_truncated else "Cases"
        return style.build_bar_chart(states, counts, (f"{count:,.0f}" for count in counts), title)
    x, widths = column.edges[:-1].tolist(), (np.diff(column.edges) * 0.94).tolist()
    bars = style.build_bars(x, column.bars.tolist(), widths, style.BLUE, offset=0)
    bars["hovertemplate"] = "%{y:,.0f} cases<extra></extra>"
    noun = "ranges" if column.rule.method == "auto" else "bins"
    title = f"{style.escape_label(column.rule.column, wrap_width=40)} (dashes divide the {noun})"
    x_axis, y_axis = {"title": {"text": title}}, {"title": {"text": "Cases"}}
    lines = [style.build_vertical_line(cut, style.ORANGE, "dash", 2) for cut in column.rule.cuts]
    return style.build_figure([bars], height=300, shapes=lines, xaxis=x_axis, yaxis=y_axis)
