"""The presentation of one result, shared by the pages and the report."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from bnapp.charts.graph import GraphDrawing


@dataclass(frozen=True, eq=False)
class ResultView:
    """All strings are plain text, which the renderer escapes."""

    title: str
    sentence: str
    figure: Figure | GraphDrawing | None = None
    """A page renders a `GraphDrawing` on the canvas; a report converts it to a figure."""
    table: Callable[[], pd.DataFrame] | None = None
    """Evaluated lazily, for a download or a report entry."""
    code: str = ""
    """A self-contained script that assigns the same numbers to `result`."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The options and seeds of the result, keyed by their labels on the page."""
    source: str = ""
    data_columns: Collection[str] = ()
    """Table columns that are named after the user's data, whose headings stay unchanged."""
