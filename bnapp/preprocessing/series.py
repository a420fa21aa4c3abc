"""Type inference and encoding for one pandas column, for analyses that use unbinned values."""

import pandas as pd
import pyarrow as pa

from bnapp.formats.tables import RawTable, arrays
from bnapp.formats.tables.notation import NUMBER_MARKERS
from bnapp.model.arrays import Ints
from bnapp.model.recipe import ColumnRule
from bnapp.preprocessing.choices import Choice
from bnapp.preprocessing.encoding import encode_column
from bnapp.preprocessing.labels import fold_label
from bnapp.preprocessing.numbers import parse_numbers
from bnapp.preprocessing.raw_column import RawColumn
from bnapp.preprocessing.type_inference import MAX_CODE_COUNT, infer_rule


def is_numeric_series(series: pd.Series) -> bool:
    """Return whether `series` holds numbers, apart from typos that `series_to_numbers` rejects."""
    if series.dtype == "category" or series.dtype.kind in "bMiuf":
        return series.dtype.kind in "iuf"
    text = arrays.cast_to_text(arrays.series_to_arrow(series))
    labels, counts = text.drop_null().value_counts().flatten()
    is_text = parse_numbers(labels, None, series.attrs.get("decimal", ".")).is_text
    label_counts = zip(labels.filter(is_text), counts.filter(is_text).to_pylist(), strict=True)
    text_counts = [n for text, n in label_counts if fold_label(text.as_py()) not in NUMBER_MARKERS]
    # Repeated text such as "3+" among a few numeric codes makes the column categorical.
    min_distinct_count = MAX_CODE_COUNT if max(text_counts, default=0) > 1 else 0
    return int((~is_text).sum()) > max(3 * len(text_counts), min_distinct_count)


def infer_series_rule(series: pd.Series) -> ColumnRule:
    return infer_rule(_to_column(series), Choice(), Choice())


def encode_series(series: pd.Series) -> tuple[Ints, tuple[str, ...]]:
    """Return the codes and the states of `series`, read as date periods or else as labels."""
    rule = infer_rule(column := _to_column(series), Choice(), Choice())
    if rule.kind not in ("categories", "dates"):
        rule = infer_rule(column, Choice("categories"), Choice())
    return encode_column(column, rule)[0], rule.states


def _to_column(series: pd.Series) -> RawColumn:
    cells = pa.table({str(series.name): arrays.series_to_arrow(series)})
    return RawColumn.from_table(RawTable(cells, series.attrs.get("decimal", ".")), str(series.name))
