"""Encode a raw table in memory as a `Dataset`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bnapp.formats.tables import RawTable
from bnapp.model.arrays import Ints
from bnapp.model.dataset import Dataset
from bnapp.model.errors import InputError
from bnapp.model.progress import Progress, ignore_progress
from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.preprocessing.choices import Choice
from bnapp.preprocessing.encoding import encode_column, parse_weights
from bnapp.preprocessing.planning import EncodingPlan, adapt_rule, build_dataset, get_weight_column
from bnapp.preprocessing.raw_column import RawColumn
from bnapp.preprocessing.type_inference import infer_kind, infer_rule

_MIN_PARALLEL_ROWS = 20_000
_COUNT_NAMES = ("n", "freq", "Freq", "frequency", "Frequency", "count", "Count", "counts", "Counts")


def encode_table(
    table: RawTable,
    plan: EncodingPlan,
    defaults: Choice,
    progress: Progress = ignore_progress,
    previous: Dataset | None = None,
    encode: Callable[[RawColumn, ColumnRule], tuple[Ints, np.ndarray | None]] = encode_column,
) -> Dataset:
    """Infer and apply the rules. A given rule is applied by `encode`, or reuses `previous`."""
    if 0 in table.cells.shape:
        raise InputError("The table has no rows of data. Use one with rows below its column names.")
    weight = get_weight_column(plan)
    weights = None if weight is None else parse_weights(RawColumn.from_table(table, weight))

    def process_column(name: str) -> tuple[ColumnRule, Ints | None, np.ndarray | None]:
        if isinstance(step := plan[name], Choice):
            rule = infer_rule(column := RawColumn.from_table(table, name, weights), step, defaults)
            return (rule, *encode_column(column, rule)) if rule.is_variable else (rule, None, None)
        if not step.is_variable:
            return step, None, None
        if previous is not None:
            return step, previous.get_column(name), previous.measurements.get(name)
        column = RawColumn.from_table(table, name, weights)
        return step, *encode(column, adapt_rule(step, column))

    results = []
    # Arrow and numpy release the GIL, so long columns are encoded in parallel.
    pool = ThreadPoolExecutor(min(pa.cpu_count(), 4))
    try:
        is_parallel = len(table) >= _MIN_PARALLEL_ROWS
        for result in pool.map(process_column, plan) if is_parallel else map(process_column, plan):
            results.append(result)
            progress(len(results) / len(plan), f"column {len(results):,} of {len(plan):,}")
    finally:
        pool.shutdown(cancel_futures=True)
    recipe = Recipe(tuple(rule for rule, _, _ in results), table.notes)
    measurements = {rule.column: values for rule, _, values in results if values is not None}
    return build_dataset(recipe, [c for _, c, _ in results if c is not None], weights, measurements)


def measure_omitted_columns(data: Dataset, table: RawTable) -> Dataset:
    """Add the omitted columns that hold unambiguous numbers or dates to `data.measurements`."""
    measurements = dict(data.measurements)
    for name in (rule.column for rule in (data.recipe or Recipe()).rules if rule.kind == "omit"):
        column = RawColumn.from_table(table, name)
        if len(column.sample) and (kind := infer_kind(column, Choice())) != "categories":
            parse_result = column.parse_dates() if kind == "dates" else column.parse_numbers()
            if not parse_result.ambiguity:
                measurements[name] = column.expand_to_rows(parse_result.values)
    return replace(data, measurements=measurements)


def find_frequency_column(table: RawTable, plan: EncodingPlan, data: Dataset) -> str | None:
    """Find a column named as a count, beside categorical columns that have no duplicate row."""
    candidates = [name for name in _COUNT_NAMES if plan.get(name) == Choice()]
    rules = [rule for rule in (data.recipe or Recipe()).rules if rule.column not in candidates]
    if len(candidates) != 1 or {rule.kind for rule in rules} != {"categories"}:
        return None
    column = RawColumn.from_table(table, candidates[0])
    counts = column.parse_numbers().values
    if column.is_categorical or not ((counts >= 0) & (counts % 1 == 0)).all() or counts.max() <= 1:
        return None
    keys = {r.column: RawColumn.from_table(table, r.column).distinct.indices for r in rules}
    distinct_rows = pa.table(keys).group_by(list(keys)).aggregate([])
    return candidates[0] if len(distinct_rows) == len(table) else None
