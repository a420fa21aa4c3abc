"""In-memory counts for a search, which crosses one family with each of many candidate variables.

The rows of each state are stored as a bitset, so a count is an AND and a population count. For a
table with so many cells that a scan of the rows is cheaper, `count_columns` is used instead.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from bnapp.learning.counts import count_columns, ravel_codes
from bnapp.model.arrays import Floats, Ints, iter_blocks
from bnapp.model.dataset import MISSING, Dataset

type _Bitsets = NDArray[np.uint64]

_WORD_BITS, _CPU_CACHE_WORDS = 64, 1 << 16
_BREAK_EVEN_CELLS = 150
"""Measured: a scan of the rows costs as much as this many scans of a bitset."""
_MAX_BITSET_BYTES, _MAX_BITSET_STATES = 500_000_000, 32
_MIN_ROWS_PER_CELL, _MAX_SCAN_VARIABLES = 2, 8
"""The limits within which several candidates are counted in one scan of the rows."""
_MIN_MERGE_ROWS, _MERGE_BLOCK_ROWS, _MAX_DISTINCT_PROPORTION = 30_000, 1 << 21, 0.6


class BitsetCounter:
    """The `FamilyCounter` of a `Dataset`."""

    def __init__(self, data: Dataset) -> None:
        sizes = np.array([len(states) for states in data.labels.values()])
        self.sizes: Ints = sizes
        self._has_missing = data.codes.min(axis=1) == MISSING
        self.case_count, self.is_complete = data.case_count, not self._has_missing.any()
        self._data = data = _merge_duplicate_rows(data, (sizes + self._has_missing).tolist())
        self._is_packed = np.zeros(len(sizes), bool)
        weights = data.weights
        if weights is None or (weights.max() < 2**53 and (weights == np.floor(weights)).all()):
            order = np.argsort(sizes, kind="stable")
            is_within_budget = sizes[order].cumsum() * len(data) / 8 <= _MAX_BITSET_BYTES
            self._is_packed[order] = is_within_budget & (sizes[order] <= _MAX_BITSET_STATES)
        self._offsets = np.array([*accumulate(sizes * self._is_packed, initial=0)])
        break_even_cells = _BREAK_EVEN_CELLS // np.maximum(sizes - 1, 1)
        self._max_cells = np.where(self._is_packed, break_even_cells, -1)
        """Per candidate, the maximum count of nonzero family cells at which bitsets are faster."""
        self._is_counted = np.ones(self._offsets[-1], bool)
        """False for the last state of a complete variable, which is obtained by subtraction."""
        self._is_counted[self._offsets[1:][self._is_packed & ~self._has_missing] - 1] = False
        self._blocks = [*map(self._pack_rows, iter_blocks(len(data)))] if self._offsets[-1] else []

    def count_family(self, family: Sequence[int]) -> Floats:
        shape = [self.sizes.item(v) for v in family]
        if math.prod(shape) > _BREAK_EVEN_CELLS or not all(self._is_packed[v] for v in family):
            return count_columns([self._data.codes[v] for v in family], shape, self._data.weights)
        counts = np.zeros(math.prod(shape))
        for bitsets, weights in self._blocks:
            counts += _count_bits(self._intersect_states(bitsets, family), weights)
        return counts.reshape(shape)

    def count_extensions(self, family: Sequence[int], table: Floats, candidates: Ints) -> Floats:
        if table.size > 4 * _BREAK_EVEN_CELLS or not all(self._is_packed[v] for v in family):
            return self._count_by_scan(family, table, candidates)
        use_bitsets = self._max_cells[candidates] >= np.count_nonzero(table)
        if np.count_nonzero(use_bitsets) == len(candidates):
            return self._count_by_bitsets(family, table, candidates)
        is_bitset = use_bitsets.repeat(self.sizes[candidates])
        counts = np.empty((table.size, len(is_bitset)))
        counts[:, ~is_bitset] = self._count_by_scan(family, table, candidates[~use_bitsets])
        if use_bitsets.any():
            counts[:, is_bitset] = self._count_by_bitsets(family, table, candidates[use_bitsets])
        return counts

    def _count_by_bitsets(self, family: Sequence[int], table: Floats, candidates: Ints) -> Floats:
        sizes, nonzero_cells = self.sizes[candidates], table.ravel().nonzero()[0]
        ends = sizes.cumsum()
        states = np.arange(ends[-1]) + (self._offsets[candidates + 1] - ends).repeat(sizes)
        indices = self._is_counted[states].nonzero()[0]
        states, counts = states[indices], np.zeros((len(nonzero_cells), len(indices)))
        for bitsets, weights in self._blocks:
            cell_bits = self._intersect_states(bitsets, family)[nonzero_cells, None]
            for columns in iter_blocks(len(states), max(1, _CPU_CACHE_WORDS // bitsets.shape[1])):
                state_bits = bitsets[states[columns]]
                for cells in iter_blocks(len(counts), max(1, _CPU_CACHE_WORDS // state_bits.size)):
                    counts[cells, columns] += _count_bits(cell_bits[cells] & state_bits, weights)
        result = np.zeros((ends[-1], table.size))
        result[indices[:, None], nonzero_cells] = counts.T
        remainders = table.ravel() - np.add.reduceat(result, ends - sizes)
        result[ends - 1] += remainders * ~self._has_missing[candidates, None]
        return result.T

    def _count_by_scan(self, family: Sequence[int], table: Floats, candidates: Ints) -> Floats:
        codes, weights, counts = self._data.codes, self._data.weights, {}
        indices = ravel_codes([codes[v] for v in family], table.shape)
        for group in self._plan_scans(candidates, len(indices) / _MIN_ROWS_PER_CELL / table.size):
            shape = [*self.sizes[group].tolist(), table.size]
            joint = count_columns([*(codes[v] for v in group), indices], shape, weights)
            for variable in group[:-1]:
                counts[variable] = joint.reshape(len(joint), -1, table.size).sum(axis=1)
                joint = joint.sum(axis=0)
            counts[group[-1]] = joint
        return np.concatenate([counts[v] for v in candidates.tolist()]).T

    def _plan_scans(self, candidates: Ints, max_cells: float) -> Iterator[list[int]]:
        """Partition `candidates` into groups with at most `max_cells` joint states.

        A candidate with missing values is scanned alone, since it would exclude rows of the others.
        """
        sizes, has_missing = self.sizes.tolist(), self._has_missing[candidates]
        yield from ([v] for v in candidates[has_missing].tolist())
        queue = deque(sorted(candidates[~has_missing].tolist(), key=sizes.__getitem__))
        while queue:
            group = [queue.pop()]
            cell_count = sizes[group[0]]
            while queue and len(group) < _MAX_SCAN_VARIABLES:
                if (cell_count := cell_count * sizes[queue[0]]) > max_cells:
                    break
                group.append(queue.popleft())
            yield group

    def _intersect_states(self, bitsets: _Bitsets, family: Sequence[int]) -> _Bitsets:
        """Return the bitset of each joint state of `family`."""
        bounds = [(self._offsets[v], self._offsets[v + 1]) for v in family]
        cell_bits, *other_bits = (bitsets[start:stop] for start, stop in bounds)
        for state_bits in other_bits:
            cell_bits = (cell_bits[:, None] & state_bits).reshape(-1, bitsets.shape[1])
        return cell_bits

    def _pack_rows(self, rows: slice) -> tuple[_Bitsets, np.ndarray]:
        """Return each state's bitset, and the weight of each 64-bit word.

        Weights are decomposed in binary: a row of weight 5 is in the segments of weight 1 and 4.
        """
        codes = self._data.codes[:, rows]
        segments, powers, case_count = [codes], np.ones(1, np.int64), codes.shape[1]
        if self._data.weights is not None:
            row_weights = self._data.weights[rows].astype(np.int64)
            powers = 1 << np.arange(max(int(row_weights.max()).bit_length(), 1))
            segments = [codes.compress(row_weights & power, axis=1) for power in powers]
            case_count = self._data.weights[rows].sum()
        word_counts = [segment.shape[1] // _WORD_BITS + 1 for segment in segments]
        # float32 is faster, and exact for integers up to 2**24.
        weights = powers.repeat(word_counts).astype("float32" if case_count <= 2**24 else "float64")
        bitsets = np.zeros((self._offsets[-1], sum(word_counts) * 8), np.uint8)
        for segment, start in zip(segments, accumulate(word_counts, initial=0), strict=False):
            for v in np.flatnonzero(self._is_packed):
                states = np.arange(self.sizes[v], dtype=segment.dtype)[:, None]
                packed_bits = np.packbits(segment[v] == states, axis=1)
                output_bytes = bitsets[self._offsets[v] : self._offsets[v + 1], 8 * start :]
                output_bytes[:, : packed_bits.shape[1]] = packed_bits
        return bitsets.view(np.uint64), weights


def _merge_duplicate_rows(data: Dataset, code_counts: Sequence[int]) -> Dataset:
    """Merge equal rows, if enough are equal. `code_counts` includes MISSING where it occurs."""
    if len(data) < _MIN_MERGE_ROWS or math.prod(code_counts) >= 2**62:
        return data
    distinct_rows, merged_weights = [], []
    for rows in iter_blocks(len(data), _MERGE_BLOCK_ROWS):
        keys = np.zeros(len(data.codes[0, rows]), np.int64)
        for column, radix in zip(data.codes[:, rows], code_counts, strict=True):
            keys *= radix
            keys += column
        order = keys.argsort()
        keys = keys[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        if rows.start == 0 and len(starts) > _MAX_DISTINCT_PROPORTION * len(keys):
            return data
        weights = np.ones(len(keys)) if data.weights is None else data.weights[rows][order]
        distinct_rows.append(rows.start + order[starts])
        merged_weights.append(np.add.reduceat(weights, starts))
    codes = data.codes.take(np.concatenate(distinct_rows), axis=1)
    return Dataset(data.labels, codes, np.concatenate(merged_weights))


def _count_bits(bitsets: _Bitsets, word_weights: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bitsets).astype(word_weights.dtype) @ word_weights
