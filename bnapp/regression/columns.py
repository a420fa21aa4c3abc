"""Read one column of a table as counts, as binary outcomes or as a predictor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnapp.backends.reading import read_data
from bnapp.formats.files import FileSource
from bnapp.formats.tables import RawTable, read_frame
from bnapp.model.arrays import Floats
from bnapp.model.dataset import MISSING, CountSource, Dataset, require_rows
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.formatting import AFFIRMATIVE_STATES, format_list
from bnapp.model.immutable import freeze_fields
from bnapp.preprocessing.labels import fold_label
from bnapp.preprocessing.numbers import series_to_numbers
from bnapp.preprocessing.series import encode_series, infer_series_rule, is_numeric_series
from bnapp.preprocessing.type_inference import MAX_LABEL_COUNT

type RegressionInput = pd.DataFrame | CountSource | FileSource

MAX_COUNT = 10**11
"""Above this, rounding error in the log gamma function would affect the posterior."""
_SUCCESS_LABELS = {"1", "y", "t", "success", "pass", "passed", "admitted", "accepted", "survived"}
_SUCCESS_LABELS |= {"won", "win", "hit", *AFFIRMATIVE_STATES}


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    values: Floats
    """Numbers, or indices into `levels`. NaN where missing."""
    levels: tuple[str, ...] = ()
    """Empty for a numeric column."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    def format_value(self, value: float) -> str:
        return self.levels[int(value)] if self.levels else f"{value:.10g}"

    def get_level_index(self, label: object) -> int:
        """Match `label` exactly if possible, and otherwise case-insensitively."""
        for key in (str, lambda text: fold_label(str(text))):
            if key(label) in (keys := [key(level) for level in self.levels]):
                return keys.index(key(label))
        raise build_name_error(f"value of {self.name!r}", label, self.levels)


def to_frame(table: RegressionInput) -> pd.DataFrame:
    """Convert `table` to a frame. A data set gives its unbinned values and a weight column."""
    if not isinstance(table, CountSource):
        return table.rename(columns=str) if isinstance(table, pd.DataFrame) else read_frame(table)
    table = require_rows(table)
    frame = table.to_frame()
    kinds = {rule.column: rule.kind for rule in table.recipe.rules} if table.recipe else {}
    for name, values in table.measurements.items():
        # Among numeric codes, a label such as "3+" has no value, and must not become missing.
        is_coded = name in frame and kinds.get(name) == "categories"
        if values.dtype.kind == "f" and not (is_coded and frame[name][np.isnan(values)].count()):
            frame[name] = values
    if weight_column := get_weight_column(table):
        frame[weight_column] = table.weights
    return frame[[name for name in dict.fromkeys([*kinds, *frame]) if name in frame]]


def to_dataset(table: RawTable) -> Dataset:
    """Encode `table` for a project, retaining the constant and label columns that networks omit."""
    overrides = {}
    for name, series in table.to_frame().items() if len(table) else ():
        rule = infer_series_rule(series)
        is_label = rule.content in ("Identifier", "Labels") and not is_numeric_series(series)
        is_needed = is_label or rule.content == "Constant"
        if not rule.is_variable and is_needed and series.nunique() <= MAX_LABEL_COUNT:
            overrides[str(name)] = "categories"
    return read_data(table, columns=overrides, measure_all=True)


def get_weight_column(table: RegressionInput) -> str | None:
    if not isinstance(table, Dataset) or table.weights is None:
        return None
    return (table.recipe and table.recipe.weight) or "number of cases"


def read_counts(frame: pd.DataFrame, name: str) -> Floats:
    series = _get_series(frame, name)
    values = series_to_numbers(series.astype(object) if series.dtype == "category" else series)
    if (is_invalid := (values < 0) | (values > MAX_COUNT) | (values % 1 > 0)).any():
        index = is_invalid.argmax()
        raise InputError(
            f"Row {index + 1:,}, column {name!r}: {values[index]:.12g} is not a count. "
            f"Use integers from 0 to {MAX_COUNT:,}, not proportions or rates."
        )
    return values


def read_feature(frame: pd.DataFrame, name: str, categorical: bool = False) -> Feature:
    series = _get_series(frame, name)
    if not categorical and is_numeric_series(series):
        try:
            return Feature(name, series_to_numbers(series))
        except InputError as error:
            raise InputError(f"{error} Or read the column as labels (categorical).") from None
    if series.isna().all():
        return Feature(name, np.full(len(series), np.nan))
    codes, levels = encode_series(series)
    return Feature(name, np.where(codes == MISSING, np.nan, codes.astype(float)), levels)


def read_outcomes(frame: pd.DataFrame, name: str, success: object) -> tuple[Floats, str]:
    """Return 1 for each success and 0 for each failure, and the label of a success."""
    feature = read_feature(frame, name, categorical=True)
    if success is None and (success := infer_success_label(feature.levels)) is None:
        if feature.levels == ("0",):
            return feature.values, "1"
        labels = format_list([*map(repr, feature.levels)], max_items=5) or "no values"
        raise InputError(
            f"Column {name!r} contains {labels}. If these are counts, name the column of trials "
            "or of failures. If each row is one trial, specify the success value (`success`)."
        )
    code = feature.get_level_index(success)
    return np.where(np.isnan(feature.values), np.nan, feature.values == code), feature.levels[code]


def infer_success_label(levels: tuple[str, ...]) -> str | None:
    """Return the conventional success label of a binary column, such as "1" or "yes", or None."""
    matches = [level for level in levels if fold_label(level) in _SUCCESS_LABELS]
    has_other_numbers = any(level.lstrip("-")[:1].isdigit() for level in {*levels} - {"0", "1"})
    return matches[0] if len(matches) == 1 and len(levels) <= 2 and not has_other_numbers else None


def _get_series(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame.columns:
        raise build_name_error("column", name, frame.columns)
    if list(frame.columns).count(name) > 1:
        raise InputError(f"Several columns are called {name!r}. Give each a unique name.")
    return frame[name]
