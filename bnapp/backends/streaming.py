"""Encoding of a table that is larger than memory: the engine summarises and bins it.

DuckDB returns the codes and numbers in file order. Spark, and DuckDB above `MAX_CODES`, stores the
encoded rows, which are fetched if they fit in memory and otherwise stay in the engine.
"""

from collections.abc import Mapping
from typing import cast

import narwhals as nw
import numpy as np

from bnapp.backends import engines, messages, pushdown
from bnapp.backends.code_table import CodeTable
from bnapp.backends.engine_dataset import EngineDataset
from bnapp.backends.engines import EngineTable
from bnapp.backends.pushdown import ROW_ID, VALUE_SUFFIX, WEIGHT, EngineColumn, parse_numbers
from bnapp.formats.tables.arrays import arrow_to_numpy
from bnapp.model.arrays import Floats, Ints
from bnapp.model.dataset import MISSING, CountSource, get_code_dtype
from bnapp.model.errors import InputError
from bnapp.model.mapped_columns import MappedColumns
from bnapp.model.progress import Progress
from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.preprocessing import planning
from bnapp.preprocessing.choices import Choice
from bnapp.preprocessing.planning import EncodingPlan
from bnapp.preprocessing.raw_column import RawColumn, cast_to_supported_type

MAX_CODES = 1_000_000_000
"""The maximum of rows times variables, at one byte each, that is fetched in file order."""
MAX_VALUE_BYTES = 200_000_000
"""Above this size, the fetched numbers are stored in a temporary file."""
_SAMPLE_ROWS = 20_000

type _VariableRules = dict[EngineColumn, ColumnRule]


def read_engine_table(
    table: EngineTable, plan: EncodingPlan, default: Choice, progress: Progress, in_engine: bool
) -> CountSource:
    frame, columns = table.frame, {}
    if not (row_count := engines.collect_scalar(frame, nw.len())):
        raise InputError("The table has no rows of data. Use one with rows below its column names.")
    sample = table.sample_rows(min(_SAMPLE_ROWS / row_count, 1.0))
    for name, key in zip(table.names, frame.columns, strict=True):
        values = cast_to_supported_type(sample[key])
        columns[name] = EngineColumn(key, RawColumn(name, values, decimal=table.decimal))
    if (weight_name := planning.get_weight_column(plan)) is not None:
        frame = _add_weights(frame, columns[weight_name])
    rules, variables = [], {}
    for index, (name, step) in enumerate(plan.items()):
        progress(0.6 * index / len(plan), f"summarising column {index + 1:,} of {len(plan):,}")
        column = columns[name]
        rule = column.infer_rule(frame, step, default) if isinstance(step, Choice) else step
        rules.append(rule)
        if rule.is_variable:
            variables[column] = planning.adapt_rule(rule, column.sample) if rule is step else rule
    recipe = Recipe(tuple(rules), table.notes)
    labels, frame = planning.get_variable_states(recipe), _bin_columns(frame, variables)
    if table.duckdb_connection and row_count * len(labels) <= MAX_CODES and not in_engine:
        return planning.build_dataset(recipe, *_fetch_rows(frame, row_count, variables, progress))
    progress(0.6, "binning and storing the rows")
    storage = engines.MaterializedFrame(_encode_rows(table, frame, variables))
    recipe = Recipe(recipe.rules, (*recipe.notes, messages.UNORDERED_ROWS))
    data = EngineDataset(labels, CodeTable(storage.frame, storage), recipe)
    return data if in_engine else data.fetch_if_small()


def _add_weights(frame: nw.LazyFrame, column: EngineColumn) -> nw.LazyFrame:
    frame = parse_numbers(frame, {column: None}).with_columns(column.finite_number.alias(WEIGHT))
    is_valid = (nw.col(WEIGHT) >= 0).fill_null(False)
    if invalid_count := engines.collect_scalar(frame.filter(~is_valid), nw.len()):
        raise InputError(
            f"Column {column.sample.name!r}: a count of cases must be a number of at least zero, "
            f"and in {invalid_count:,} rows it is not. Correct them."
        )
    return frame


def _bin_columns(frame: nw.LazyFrame, rules: _VariableRules) -> nw.LazyFrame:
    """Select the variables and weights, with numbers binned and dates truncated to the hour."""
    outputs, decimals = {}, {}
    for column, rule in rules.items():
        outputs[column.key] = nw.col(column.key)
        if rule.kind == "numbers":
            decimals[column] = rule.decimal
            outputs |= column.build_bin_columns(rule)
        elif rule.kind == "dates":
            frame = column.truncate_to_hour(frame)
    return parse_numbers(frame, decimals).select(*{WEIGHT} & {*frame.columns}, **outputs)


def _fetch_rows(
    frame: nw.LazyFrame, row_count: int, rules: _VariableRules, progress: Progress
) -> tuple[Ints, Floats | None, Mapping[str, Floats]]:
    """Return the codes, weights and numbers in file order."""
    dtype = get_code_dtype(max(len(rule.states) for rule in rules.values()))
    codes, offset = np.empty((len(rules), row_count), dtype), 0
    weights = np.empty(row_count) if WEIGHT in frame.columns else None
    names = [rule.column for rule in rules.values() if rule.kind == "numbers"]
    is_mapped = 8 * row_count * len(names) > MAX_VALUE_BYTES
    numbers = (
        MappedColumns(names, row_count) if is_mapped else {n: np.empty(row_count) for n in names}
    )
    for batch in engines.iter_batches(frame):
        progress(0.6 + 0.4 * offset / row_count, f"binning row {offset + 1:,} of {row_count:,}")
        rows = slice(offset, offset + batch.num_rows)
        for output, (column, rule) in zip(codes[:, rows], rules.items(), strict=True):
            if rule.kind != "numbers":
                output[:] = column.encode_values(batch[column.key], rule, offset)[0]
                continue
            output[:], texts = arrow_to_numpy(batch[column.key]), batch[f"{column.key}_text"]
            values = batch[column.key + VALUE_SUFFIX].to_numpy(zero_copy_only=False)
            if texts.null_count < len(texts):
                text_codes, text_values = column.encode_values(texts, rule, offset)
                np.copyto(output, text_codes, where=(is_text := arrow_to_numpy(texts.is_valid())))
                values = np.where(is_text, cast(Floats, text_values), values)
            if isinstance(numbers, MappedColumns):
                numbers.write_values(rule.column, offset, values)
            else:
                numbers[rule.column][rows] = values
        if weights is not None:
            weights[rows] = arrow_to_numpy(batch[WEIGHT])
        offset = rows.stop
    return codes, weights, numbers


def _encode_rows(table: EngineTable, frame: nw.LazyFrame, rules: _VariableRules) -> nw.LazyFrame:
    """Build the frame of a `CodeTable`. Python encodes the distinct texts; the engine joins them.

    Equal rows are merged unless they have numbers, with which nearly all are distinct.
    """
    keys = [f"{c.key}_text" if rule.kind == "numbers" else c.key for c, rule in rules.items()]
    non_null_counts = engines.collect_table(frame.select(nw.col(keys).count()))
    numeric_columns = {
        c for c, rule in rules.items() if rule.kind == "numbers" and not rule.as_labels
    }
    joined_frame, outputs = engines.add_row_id(frame, ROW_ID) if numeric_columns else frame, {}
    for index, (key, (column, rule)) in enumerate(zip(keys, rules.items(), strict=True)):
        code = nw.col(column.key) if rule.kind == "numbers" else nw.lit(MISSING)
        value = nw.col(column.key + VALUE_SUFFIX)
        if non_null_counts[key][0].as_py():
            cells = column.count_distinct(frame, [key])[key].drop_null()
            text_codes, numbers = column.encode_values(cells, rule, None)
            numbers = numbers if column in numeric_columns else np.zeros(len(cells))
            joined_frame = table.join_codes(joined_frame, key, cells, text_codes, numbers)
            code, value = nw.coalesce(f"{key}_code", code), nw.coalesce(f"{key}_parsed", value)
        outputs[f"v{index}"] = code.cast(pushdown.get_code_type(rule))
        if column in numeric_columns:
            outputs[f"v{index}{VALUE_SUFFIX}"] = value
    if numeric_columns:
        weight = nw.col(WEIGHT) if WEIGHT in frame.columns else nw.lit(1)
        return joined_frame.select(ROW_ID, weight.cast(nw.Float64).alias(WEIGHT), **outputs)
    weight = pushdown.sum_weights(frame).cast(nw.Float64).alias(WEIGHT)
    return joined_frame.with_columns(**outputs).group_by(list(outputs)).agg(weight)
