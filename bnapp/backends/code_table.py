"""Encoded rows in DuckDB or Spark, and the queries that run on them there."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import narwhals as nw
import numpy as np

from bnapp.backends.column_source import ColumnSource
from bnapp.backends.engines import (
    MaterializedFrame,
    add_uniform_hash,
    collect_scalar,
    collect_table,
    iter_batches,
)
from bnapp.backends.pushdown import ROW_ID, VALUE_SUFFIX, WEIGHT, build_bin_code
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import MISSING

_TOTAL_WEIGHT = nw.col(WEIGHT).sum()
_HASH = "hash"


class FetchedRows(NamedTuple):
    codes: Ints
    weights: Floats
    values: dict[int, Floats]
    """The numbers, by variable index."""


@dataclass(frozen=True, eq=False)
class CodeTable:
    """A lazy table with one column of codes per variable, and a weight column.

    If any variable is numeric, it also has a column of its numbers, and the rows have a `ROW_ID`.
    """

    frame: nw.LazyFrame
    storage: MaterializedFrame
    """The stored rows, which are released when no table refers to them."""

    def __len__(self) -> int:
        return self._aggregates[0]

    @property
    def case_count(self) -> float:
        return self._aggregates[1] or 0.0

    @property
    def has_missing(self) -> Bools:
        return np.array([min_code == MISSING for min_code in self._aggregates[2:]])

    @cached_property
    def value_keys(self) -> dict[int, str]:
        """The column of numbers of each numeric variable, by variable index."""
        keys, columns = (key + VALUE_SUFFIX for key in self._keys), set(self.frame.columns)
        return {index: key for index, key in enumerate(keys) if key in columns}

    @cached_property
    def complete_rows(self) -> CodeTable:
        return self._apply_query(lambda frame: frame.filter(~self._is_incomplete))

    @cached_property
    def incomplete_rows(self) -> CodeTable:
        return self._apply_query(lambda frame: frame.filter(self._is_incomplete))

    def group_by(self, variables: Iterable[int]) -> CodeTable:
        """Sum the weights by the joint state of `variables`, with MISSING as a state."""
        keys = [self._keys[variable] for variable in variables]
        return self._apply_query(lambda frame: frame.group_by(keys).agg(_TOTAL_WEIGHT))

    def recode_columns(self, sources: Sequence[ColumnSource | None]) -> CodeTable:
        """Build one column from each of `sources`; None gives MISSING."""
        columns = []
        for index, source in enumerate(sources):
            code = nw.lit(MISSING)
            if source is not None:
                code, new_codes = nw.col(self._keys[source.column_index]), source.code_map.tolist()
                if new_codes != (old_codes := [*range(len(new_codes) - 1), MISSING]):
                    code = code.replace_strict(old_codes, new_codes, default=MISSING)
                if source.column_index in self.value_keys:
                    value = nw.col(self.value_keys[source.column_index])
                    columns.append(value.alias(f"v{index}{VALUE_SUFFIX}"))
                    if source.cuts is not None:
                        bin_code = build_bin_code(value, source.cuts)
                        code = nw.when(value.is_null()).then(code).otherwise(bin_code)
            # The cast prevents GROUP BY from reading a constant as a column number.
            columns.append(code.cast(nw.Int32).alias(f"v{index}"))
        return self._apply_query(lambda frame: frame.select(*columns, *self._id_keys, WEIGHT))

    def filter_randomly(self, probability: nw.Expr, rng: np.random.Generator) -> CodeTable:
        """Keep each row with `probability`. A hash selects it, whatever the order of a scan."""
        keys, seed = self._id_keys or self._keys, int(rng.integers(2**31))
        is_kept = nw.col(_HASH) < probability
        return self._apply_query(
            lambda frame: add_uniform_hash(frame, _HASH, keys, seed).filter(is_kept).drop(_HASH)
        )

    def sample_rows(self, row_count: int, rng: np.random.Generator) -> CodeTable:
        """Sample about `row_count` rows in proportion to weight, reweighted to the same total."""
        weight, min_weight = nw.col(WEIGHT), self.case_count / row_count
        table = self.filter_randomly(weight / min_weight, rng)
        return table._apply_query(lambda frame: frame.with_columns(weight.clip(min_weight)))

    def preselect_cases(self, case_count: int, rng: np.random.Generator) -> tuple[CodeTable, float]:
        """Return the rows for `thin_preselected_cases`, and the rate that leaves `case_count`."""
        case_counts = nw.col(WEIGHT).ceil()
        with self.storage.translate_errors():
            total = float(collect_scalar(self.frame, case_counts.sum()))
        rate = case_count / max(total, case_count + 1)
        return self.filter_randomly(case_counts * rate, rng), rate

    def fetch_arrays(self, dtype: np.dtype) -> FetchedRows:
        """Return the rows, sorted so that seeded results are reproducible."""
        dtypes = dict.fromkeys([WEIGHT, *self.value_keys.values()], np.dtype(float))
        dtypes |= dict.fromkeys(self._keys, dtype) | dict.fromkeys(self._id_keys, np.dtype(int))
        chunks = {key: [np.empty(0, column_type)] for key, column_type in dtypes.items()}
        with self.storage.translate_errors():
            for batch in iter_batches(self.frame):
                for key, column_type in dtypes.items():
                    chunk = batch[key].to_numpy(zero_copy_only=False)
                    chunks[key].append(chunk.astype(column_type))
        weights = np.concatenate(chunks.pop(WEIGHT))
        codes = np.empty((len(self._keys), len(weights)), dtype)
        for column, key in zip(codes, self._keys, strict=True):
            np.concatenate(chunks.pop(key), out=column)
        order = np.concatenate(chunks[ROW_ID]).argsort() if self._id_keys else np.lexsort(codes)
        for column in codes:
            column[:] = column[order]
        values = {i: np.concatenate(chunks.pop(key))[order] for i, key in self.value_keys.items()}
        return FetchedRows(codes, weights[order], values)

    def _apply_query(self, query: Callable[[nw.LazyFrame], nw.LazyFrame]) -> CodeTable:
        with self.storage.translate_errors():
            return replace(self, frame=query(self.frame))

    @cached_property
    def _keys(self) -> list[str]:
        return [key for key in self.frame.columns if key[1:].isdigit()]

    @cached_property
    def _id_keys(self) -> list[str]:
        return [ROW_ID] if ROW_ID in self.frame.columns else []

    @property
    def _is_incomplete(self) -> nw.Expr:
        return _reduce_as_tree(operator.or_, [nw.col(key) == MISSING for key in self._keys])

    @cached_property
    def _aggregates(self) -> list:
        """The row count, the total weight, and the minimum code of each variable."""
        with self.storage.translate_errors():
            query = self.frame.select(nw.len(), _TOTAL_WEIGHT, nw.col(self._keys).min())
            return [column[0].as_py() for column in collect_table(query).columns]


def _reduce_as_tree(combine: Callable[..., nw.Expr], terms: Sequence[nw.Expr]) -> nw.Expr:
    """Reduce `terms` as a balanced tree, because engines limit the depth of an expression."""
    if len(terms) == 1:
        return terms[0]
    halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
    return combine(*(_reduce_as_tree(combine, half) for half in halves))
