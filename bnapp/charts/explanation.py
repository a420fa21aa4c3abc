"""Generalized Bayes factors as ranked bars on a logarithmic scale, coloured by strength."""

import math
from collections.abc import Sequence

from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.explanation.messages import get_strength_level
from bnapp.explanation.result import Explanations
from bnapp.model.formatting import STRENGTH_LABELS, format_factor, format_number, format_percent

# By strength level. Opacity fades weak evidence into the background of either theme.
_OPACITIES = (0.3, 0.42, 0.56, 0.7, 0.85, 1)
_UNCLIPPED_TEXT = {"textposition": "outside", "constraintext": "none", "cliponaxis": False}
LABELLED_BARS = {"type": "bar", "orientation": "h", **_UNCLIPPED_TEXT}


def plot_bayes_factors(
    bars: Sequence[tuple[str, float, str]],
    title: str,
    zero_label: str = "ruled out",
    infinite_label: str = "certain",
) -> Figure:
    """Plot (name, GBF, hover text) triples. The two labels replace a GBF of 0 and of inf."""
    log_gbfs = [math.log10(gbf) if gbf > 0 else -math.inf for _, gbf, _ in bars]
    # A factor beyond 1e6 would compress every other bar, so it is clipped to the axis limit.
    magnitudes = [abs(log_gbf) for log_gbf in log_gbfs if abs(log_gbf) < 6]
    limit = 1.1 * max(1.0, *magnitudes) if magnitudes else 6
    log_gbfs = [max(-limit, min(limit, log_gbf)) for log_gbf in log_gbfs]
    groups: dict[tuple[bool, int], list[int]] = {}
    for row, (_, gbf, _) in enumerate(bars):
        groups.setdefault((gbf >= 1, get_strength_level(gbf)), []).append(row)
    prefixes = ("against: ", "for: ") if len({supports for supports, _ in groups}) > 1 else ("", "")
    traces = [
        {
            **LABELLED_BARS,
            "name": prefixes[supports] + STRENGTH_LABELS[level],
            "x": [log_gbfs[row] for row in rows],
            "y": rows,
            "width": 0.42,
            "marker": {
                "color": style.to_rgba((style.RED, style.BLUE)[supports], _OPACITIES[level])
            },
            "text": [format_factor(bars[row][1], zero_label, infinite_label) for row in rows],
            "hovertext": [style.escape_label(f"{bars[r][0]}: {bars[r][2]}", 60) for r in rows],
            "hoverinfo": "text",
        }
        for (supports, level), rows in groups.items()
    ]
    low, high = min([0.0, *log_gbfs]), max([0.0, *log_gbfs])
    padding = 0.2 * max(high - low, 0.3)
    x_range = [low - padding * (low < 0), high + padding * (high > 0 or low == 0)]
    return style.build_figure(
        [*traces, style.build_row_labels((name for name, _, _ in bars), x_range[0])],
        height=style.compute_chart_height(len(bars), 46) + 20,
        barmode="overlay",
        showlegend=True,
        xaxis={"title": {"text": title}, "range": x_range, **_build_log_ticks(low, high)},
        yaxis=style.build_row_axis(len(bars), show_grid=low < 0),
    )


def _build_log_ticks(low: float, high: float) -> dict[str, object]:
    """Return ticks labelled as factors, for an axis whose values are their base-10 logarithms."""
    if (extent := max(abs(low), abs(high))) < math.log10(2):
        steps = [math.log10(factor) for factor in (1, 1.2, 1.5, 2)]
    elif extent < 4 and high - low < 2.5:
        steps = [math.log10(mantissa) + power for power in range(4) for mantissa in (1, 2, 5)]
    else:
        steps = list(range(0, math.ceil(extent) + 1, math.ceil((high - low) / 6) or 1))
    ticks = sorted({sign * float(step) for step in steps for sign in (-1, 1) if step < 300})
    labels = [format_factor(10**x) if x >= 0 else f"1/{format_number(10**-x)}" for x in ticks]
    return {"tickvals": ticks, "ticktext": labels, "showgrid": True}


def plot_explanations(result: Explanations) -> Figure:
    bars = []
    for row in result.rows:
        detail = f"{format_percent(row.prior)} before, {format_percent(row.posterior)} after"
        bars.append((row.words, row.gbf, detail))
    return plot_bayes_factors(bars, "Bayes factor (log scale)")
