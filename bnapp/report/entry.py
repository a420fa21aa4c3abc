"""A `ResultView` as JSON values, which a project file stores and a report renders."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import chain
from numbers import Real
from typing import Any

from bnapp.charts.graph import GraphDrawing, plot_graph
from bnapp.formats.csv_export import format_collection
from bnapp.model.errors import InputError
from bnapp.report.result_view import ResultView
from bnapp.report.tables import format_cell, format_headings, format_rows

MAX_ENTRIES = 100
_MAX_ROWS = 50
_MAX_GRAPH_WIDTH = 640

# An entry may come from an untrusted file, and maps and images would send requests to other hosts.
_TRACES = {"bar", "scatter", "scattergl", "heatmap", "contour", "surface", "histogram", "scatter3d"}
_URL_KEYS = {"images", "template", "geo", "map", "mapbox"}


@dataclass(frozen=True)
class ReportEntry:
    """The field names are keys in the project file."""

    title: str
    sentence: str
    code: str = ""
    source: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    figure: dict[str, Any] = field(default_factory=dict)
    table: list[list[str]] = field(default_factory=list)
    """The header, then the first rows."""
    rows: int = 0
    """The row count of the complete table."""

    @classmethod
    def from_view(cls, view: ResultView) -> ReportEntry:
        figure = plot_graph(view.figure) if isinstance(view.figure, GraphDrawing) else view.figure
        spec = {} if figure is None else _sanitize_figure(json.loads(figure.to_json(False)))
        settings = {
            name: format_cell(format_collection(value)) or "none"
            for name, value in view.settings.items()
        }
        entry = cls(view.title, view.sentence, view.code, view.source, settings, spec)
        if view.table is None:
            return entry
        header = format_headings(frame := view.table(), view.data_columns)
        return replace(entry, table=[header, *format_rows(frame.head(_MAX_ROWS))], rows=len(frame))

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> ReportEntry:
        with suppress(TypeError, AttributeError):
            entry = cls(**{key.name: value[key.name] for key in fields(cls) if key.name in value})
            texts = [entry.title, entry.sentence, entry.code, entry.source]
            texts += chain(entry.settings.values(), *entry.table)
            if all(isinstance(text, str) for text in texts) and entry.rows >= 0:
                return replace(entry, figure=_sanitize_figure(entry.figure))
        raise InputError(f"The project file is damaged: 'report' has the entry {value!r:.60}.")

    @property
    def min_width(self) -> int:
        """In pixels. A graph's labels do not scale, so a narrow viewport must scroll it."""
        match self.figure.get("layout"):
            case {"yaxis": {"scaleanchor": _}, "xaxis": {"range": [Real() as low, Real() as high]}}:
                return round(min(_MAX_GRAPH_WIDTH, abs(float(high) - float(low))))
        return 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def _sanitize_figure(figure: dict[str, Any]) -> dict[str, Any]:
    """Keep the trace types in `_TRACES`, and remove the layout keys in `_URL_KEYS`."""
    traces = [trace for trace in figure.get("data", ()) if trace.get("type", "scatter") in _TRACES]
    layout = {key: item for key, item in figure.get("layout", {}).items() if key not in _URL_KEYS}
    return {"data": traces, "layout": layout} if traces else {}
