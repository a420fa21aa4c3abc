"""Contraction kernels: dense for one large contraction, fused for many small ones."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bnapp.model.arrays import Floats, Ints

type Axes = tuple[int, ...]


class Semiring(Enum):
    LINEAR = auto()
    """Sum-product."""
    LOG = auto()
    """Sum-product in log space, which cannot underflow."""
    MAX = auto()
    """Max-product in log space."""


class Contraction(NamedTuple):
    """result[shared, left_only, right_only] = sum over `summed` of left * right."""

    left: int
    right: int
    result: int
    left_axes: Axes
    right_axes: Axes
    shared: Axes
    left_only: Axes
    right_only: Axes
    summed: Axes

    @property
    def result_axes(self) -> Axes:
        return self.shared + self.left_only + self.right_only


class DenseKernel:
    """One contraction as a batched matrix product."""

    def __init__(self, step: Contraction, sizes: Sequence[int]) -> None:
        self.left, self.right, self.result = step.left, step.right, step.result
        batch_axes, sum_axes = step.shared, step.summed
        self._left = _AxisGrouping(step.left_axes, (batch_axes, step.left_only, sum_axes), sizes)
        self._right = _AxisGrouping(step.right_axes, (batch_axes, sum_axes, step.right_only), sizes)
        self._multiply = np.matmul if sum_axes else np.multiply

    def run(self, left: Floats, right: Floats, semiring: Semiring) -> Floats:
        """Contract two operands. They and the result are flat, or have a second axis over cases."""
        is_batched = left.ndim == 2
        left, right = self._left(left), self._right(right)
        if semiring is not Semiring.LINEAR:
            terms = left[:, :, :, None] + right[:, None]
            result = terms.max(axis=2) if semiring is Semiring.MAX else _compute_logsumexp(terms, 2)
        elif is_batched and self._multiply is np.matmul:
            result = np.einsum("sri...,sic...->src...", left, right)
        else:
            result = self._multiply(left, right)
        return result.reshape(-1, result.shape[-1]) if is_batched else result.reshape(-1)


class _AxisGrouping:
    """Reshapes a flat tensor to one axis per group. Axes that stay adjacent transpose as one."""

    def __init__(self, axes: Axes, groups: Sequence[Axes], sizes: Sequence[int]) -> None:
        runs: list[list[int]] = []
        for index in (axes.index(axis) for group in groups for axis in group):
            if runs and runs[-1][-1] == index - 1:
                runs[-1].append(index)
            else:
                runs.append([index])
        input_runs = sorted(runs)
        self._input_shape = tuple(math.prod(sizes[axes[i]] for i in run) for run in input_runs)
        self._order = tuple(map(input_runs.index, runs))
        self._shape = tuple(math.prod(sizes[axis] for axis in group) for group in groups)

    def __call__(self, values: Floats) -> Floats:
        if values.ndim == 1:
            return values.reshape(self._input_shape).transpose(self._order).reshape(self._shape)
        tensor = values.reshape(*self._input_shape, values.shape[1])
        return tensor.transpose(*self._order, -1).reshape(*self._shape, values.shape[1])


def _compute_logsumexp(terms: Floats, axis: int) -> Floats:
    """Return log(sum(exp(terms))). Overwrite `terms`, since a copy might not fit in memory."""
    maximum = terms.max(axis=axis, keepdims=True)
    maximum[np.isneginf(maximum)] = 0
    terms -= maximum
    with np.errstate(divide="ignore"):
        return np.log(np.exp(terms, out=terms).sum(axis=axis)) + maximum.squeeze(axis)


def compute_flat_indices(axes: Axes, grid_axes: Axes, sizes: Sequence[int]) -> Ints:
    """Return, for each configuration of `grid_axes`, its index in a flat tensor with `axes`."""
    shape = tuple(map(sizes.__getitem__, grid_axes))
    return _build_index_pattern(shape, tuple(map(grid_axes.index, axes)))


def _build_index_pattern(shape: Axes, axes: Axes) -> Ints:
    """Return, for each cell of `shape`, its flat index in a tensor over the dimensions `axes`."""
    strides, cell_count = [0] * len(shape), 1
    for axis in reversed(axes):
        strides[axis] = cell_count * np.intp(0).itemsize
        cell_count *= shape[axis]
    return np.ndarray(shape, np.intp, np.arange(cell_count, dtype=np.intp), strides=strides).ravel()


# Most small contractions repeat the shape of an earlier one.
_get_index_pattern = lru_cache(maxsize=1024)(_build_index_pattern)


class FusedKernel:
    """Independent small contractions as one gather, one product and one sum over a buffer.

    Their results are contiguous in the buffer, so numpy's call overhead is incurred once.
    """

    def __init__(
        self, steps: Sequence[Contraction], sizes: Sequence[int], slots: Mapping[int, slice]
    ) -> None:
        self._result_slot = slice(slots[steps[0].result].start, slots[steps[-1].result].stop)
        patterns, starts = [], []
        for step in steps:
            # With the summed axes outermost, successive additions go to different cells.
            grid_axes = step.summed + step.result_axes
            shape = tuple(map(sizes.__getitem__, grid_axes))
            for axes in (step.left_axes, step.right_axes, step.result_axes):
                patterns.append(_get_index_pattern(shape, tuple(map(grid_axes.index, axes))))
            starts.append([slots[tensor].start for tensor in (step.left, step.right, step.result)])
        lengths = list(map(len, patterns[::3]))
        self._left, self._right, self._result = (
            np.concatenate(patterns[index::3]) + offsets.repeat(lengths)
            for index, offsets in enumerate(np.transpose(starts))
        )
        self._result -= self._result_slot.start
        self._has_sums = any(step.summed for step in steps)

    def run(self, buffer: Floats) -> None:
        terms = buffer[self._left]
        terms *= buffer[self._right]
        buffer[self._result_slot] = np.bincount(self._result, terms) if self._has_sums else terms
