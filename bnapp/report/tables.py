"""Display formatting of result tables. Downloads keep the column names and full precision."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from bnapp.formats.csv_export import format_collection_cells
from bnapp.model.formatting import format_table_number

if TYPE_CHECKING:
    import pandas as pd

# Headings that are not just the column name, capitalised and with spaces for underscores.
_HEADINGS = {
    "arc_from": "Try an arc from",
    "auc": "AUC",
    "behind_se": "Standard error of that",
    "cd_distance": "CD distance",
    "count_high": "Count at most",
    "count_low": "Count at least",
    "df": "Degrees of freedom",
    "ess": "Effective samples",
    "gbf": "Bayes factor",
    "its_probability": "Its chance",
    "kl_divergence": "KL divergence",
    "log_bayes_factor": "Log Bayes factor",
    "mae": "MAE",
    "odds_high": "Odds ratio to",
    "odds_low": "Odds ratio from",
    "p": "p",
    "p_value": "Corrected p",
    "r2": "R²",
    "rate_high": "Rate to",
    "rate_low": "Rate from",
    "rmse": "RMSE",
    "sd": "Standard deviation",
    "se": "Standard error",
    "unitid": "College ID",
}


def format_headings(frame: pd.DataFrame, data_columns: Collection[str] = ()) -> list[str]:
    """Return the display headings. Names in `data_columns` are the user's, and stay unchanged."""
    headings = []
    for name in map(str, frame.columns):
        text = name.replace("_", " ") if name.isidentifier() else name
        heading = _HEADINGS.get(name, text[:1].upper() + text[1:])
        headings.append(name if name in data_columns else heading)
    return headings


def format_rows(frame: pd.DataFrame) -> list[list[str]]:
    """Return the cells as rounded text, with an empty string for a missing value."""
    cells = format_collection_cells(frame).astype(object)
    return [list(map(format_cell, row)) for row in cells.where(cells.notna(), "").to_numpy()]


def format_cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format_table_number(value)
    return "" if value is None else str(value)
