"""A summary of how each column of a table was encoded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.dataset import MISSING, Dataset, get_incomplete_mask, require_rows
from bnapp.model.errors import build_name_error
from bnapp.model.immutable import freeze_fields
from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.preprocessing import messages
from bnapp.preprocessing.planning import get_column_rules

if TYPE_CHECKING:
    import pandas as pd

_BAR_COUNT = 24


@dataclass(frozen=True, eq=False)
class ColumnPreview:
    """The distribution of one column.

    Attributes
    ----------
    rule
        The rule that encoded the column.
    cases
        The number of cases in each state.
    missing
        The proportion of cases that have no value.
    bars, edges
        A histogram of the numbers before binning. For other columns, `cases` and None.
    table
        One row per state, with the columns `state`, `cases` and `share`.
    sentence
        The distribution in words.
    """

    rule: ColumnRule
    cases: Floats
    missing: float
    bars: Floats
    edges: Floats | None = None

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        proportions = self.cases / (self.cases.sum() or 1)
        return pd.DataFrame({"state": self.rule.states, "cases": self.cases, "share": proportions})

    @property
    def sentence(self) -> str:
        return messages.summarise_column(self.rule, self.cases)


@dataclass(frozen=True, eq=False)
class DataPreview:
    """The result of `preview`, which describes its attributes."""

    columns: tuple[ColumnPreview, ...]
    rows: int
    cases: float
    incomplete: int
    notes: tuple[str, ...]

    def column(self, name: str) -> ColumnPreview:
        """Return the preview of the column `name`, or raise `UnknownNameError`."""
        columns = {column.rule.column: column for column in self.columns}
        if name not in columns:
            raise build_name_error("column", name, columns)
        return columns[name]

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows = [
            (c.rule.column, c.rule.content, c.missing, " | ".join(c.rule.states[:50]), c.rule.note)
            for c in self.columns
        ]
        return pd.DataFrame(rows, columns=["column", "read_as", "missing", "states", "decided"])

    @property
    def sentence(self) -> str:
        rules = [column.rule for column in self.columns]
        return messages.summarise_table(rules, self.rows, self.cases, self.incomplete)


def preview(data: Dataset) -> DataPreview:
    """Summarize how each column of a data set was read.

    Parameters
    ----------
    data
        The result of `read_data`.

    Returns
    -------
    DataPreview
        `table` has one row per column, with `column`, `read_as`, `missing` (a proportion), `states`
        and `decided`. `rows` and `cases` count the data, `incomplete` counts the rows that have a
        missing value, and `notes` lists what the reader skipped or assumed. `sentence` is a
        summary. `columns` and `column(name)` give the distribution of each column, with its own
        `table` (`state`, `cases` and `share`) and `sentence`.

    Raises
    ------
    InputError
        If `data` is not a data set.
    TooLargeError
        If its rows are in DuckDB or Spark.
    """
    data = require_rows(data)
    columns = tuple(_preview_column(data, rule) for rule in get_column_rules(data).values())
    incomplete_count, recipe = int(get_incomplete_mask(data.codes).sum()), data.recipe or Recipe()
    return DataPreview(columns, len(data), data.case_count, incomplete_count, recipe.notes)


def _preview_column(data: Dataset, rule: ColumnRule) -> ColumnPreview:
    if not rule.is_variable:
        return ColumnPreview(rule, np.zeros(0), rule.blank, np.zeros(0))
    indices = data.get_column(rule.column).astype(np.intp) - MISSING
    case_counts = np.bincount(indices, data.weights, len(rule.states) + 1)[1:].astype(float)
    missing_rate = max(round(1 - case_counts.sum() / n, 12), 0.0) if (n := data.case_count) else 0.0
    values = data.measurements.get(rule.column) if rule.kind == "numbers" else None
    if values is None or not (mask := ~np.isnan(values)).any():
        return ColumnPreview(rule, case_counts, missing_rate, case_counts)
    weights = None if data.weights is None else data.weights[mask]
    edges = _compute_edges(values[mask])
    bin_counts, _ = np.histogram(values[mask].clip(edges[0], edges[-1]), edges, weights=weights)
    return ColumnPreview(rule, case_counts, missing_rate, bin_counts.astype(float), edges)


def _compute_edges(values: Floats) -> Floats:
    """Return histogram edges that exclude outliers, with an integer width for integer values."""
    sample = values[:: len(values) // 20_000 | 1]
    low, high = np.quantile(sample, [0.005, 0.995], method="nearest").clip(-1e300, 1e300)
    if (sample == np.floor(sample)).all() and high - low < 1e6 and abs(low) < 1e12:
        width = np.ceil((high - low + 1) / _BAR_COUNT)
        return np.arange(low, high + width + 0.5, width)
    return np.unique(np.linspace(low, max(high, np.nextafter(low, np.inf)), _BAR_COUNT + 1))
