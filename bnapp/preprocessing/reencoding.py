"""Re-encode one column of a data set, and keep the others."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnapp.formats.tables import RawTable
from bnapp.formats.tables.arrays import TEXT_TYPE
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.errors import InputError
from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.preprocessing.choices import Choice
from bnapp.preprocessing.pipeline import encode_table
from bnapp.preprocessing.planning import get_column_rules, get_weight_column, override_plan


def reencode_column(data: Dataset, table: RawTable, column: str, choice: Choice) -> Dataset:
    """Apply `choice` to `column`. `table` is the source of `data`, with the same column names."""
    rules = get_column_rules(data)
    plan, old_weight = override_plan({**rules}, {column: choice}), get_weight_column({**rules})
    if column not in table.cells.column_names:
        if choice.kind == "omit":
            return data
        advice = "Upload the file again to restore it."
        raise InputError(f"The values of {column!r} were not kept when it was left out. {advice}")
    if choice.kind == "weight" and old_weight not in (None, column):
        raise InputError(f"{old_weight!r} already weights the rows. Change that column first.")
    if (new_weight := get_weight_column(plan)) != old_weight:
        for name, rule in plan.items():
            # Quantile cuts depend on the weights.
            if isinstance(rule, ColumnRule) and rule.method in ("auto", "quantile"):
                plan[name] = Choice(
                    bins=max(len(rule.cuts) + 1, 2),
                    method=rule.method,
                    decimal=rule.decimal,
                    missing=rule.missing,
                    as_labels=rule.as_labels,
                )
    table = replace(table, notes=(data.recipe or Recipe()).notes)
    result = encode_table(table, plan, Choice(), previous=data)
    # Keep weights that came from no column, such as the counts of a grouped large file.
    return result if old_weight or new_weight else replace(result, weights=data.weights)


def reconstruct_table(data: Dataset) -> RawTable:
    """Rebuild the raw columns from the states and the measurements, when there is no file."""
    columns, rules = {}, get_column_rules(data)
    for name, rule in ((name, rule) for name, rule in rules.items() if rule.is_variable):
        # A cell in an end bin that has no number was a censored value, such as <0.5.
        censored_texts = {state: text for text, state in rule.aliases if rule.kind == "numbers"}
        labels = pa.array([censored_texts.get(state, state) for state in rule.states], TEXT_TYPE)
        codes = data.get_column(name)
        columns[name] = text = labels.take(pa.array(codes, mask=codes == MISSING))
        if (values := data.measurements.get(name)) is not None:
            columns[name] = pa.array(values, from_pandas=True)
            if (is_text := np.isnan(values) & (codes != MISSING)).any():
                columns[name] = pc.if_else(is_text, text, pa.array(pd.Series(values).astype("str")))
    if data.recipe and data.recipe.weight and data.weights is not None:
        columns[data.recipe.weight] = data.weights
    return RawTable(pa.table(columns))
