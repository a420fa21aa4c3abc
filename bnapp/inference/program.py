"""A plan and its backward pass, compiled into numpy calls.

The gradient of the root with respect to one operand of a contraction is another contraction: of
the result's gradient with the other operand. So the backward pass is more steps, with no division.
Programs are shared between threads and never modified; each run allocates its own working memory.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from enum import Flag, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bnapp.inference import kernels
from bnapp.inference.kernels import Axes, Contraction, DenseKernel, FusedKernel, Semiring
from bnapp.inference.plan import EliminationPlan, Scope, get_leaf_axes
from bnapp.model.arrays import Floats, Ints

# Up to this many multiplications, a contraction costs less than a dense kernel's call overhead.
_MAX_FUSED_OPERATIONS = 1_200
_EMPTY = np.empty(0)

type _GatherIndex = Ints | list[tuple[int, Ints]]
"""Indices into the buffer, or for an unfused program, (tensor, indices into that tensor) pairs."""


class GradientTarget(Flag):
    """The inputs with respect to which a run returns gradients."""

    NONE = 0
    PARAMETERS = auto()
    STATES = auto()


class ProgramOutput(NamedTuple):
    root: Floats
    """Flat, over `Program.root_axes`."""
    gradients: tuple[Floats, Floats]
    """With respect to the parameters and the evidence vectors. Empty unless requested."""
    tensors: dict[int, Floats]
    """Every tensor of the forward pass, if the program is unfused and computes no gradient."""


class Program:
    """A fused program runs one case in the linear semiring. An unfused one has neither limit."""

    def __init__(self, plan: EliminationPlan, gradients: GradientTarget, is_fused: bool) -> None:
        self._sizes, self._is_fused = plan.structure.sizes, is_fused
        table_count, self._root = len(self._sizes), len(plan.scopes) - 1
        # The gradient with respect to tensor t is tensor ~t.
        self.axes = dict(enumerate(get_leaf_axes(plan.structure))) | {~self._root: ()}
        self._depths = dict.fromkeys(self.axes, 0)
        self._steps_by_depth: dict[int, list[Contraction]] = defaultdict(list)
        tables = range(table_count if GradientTarget.PARAMETERS in gradients else 0)
        vectors = range(table_count, table_count * (2 if GradientTarget.STATES in gradients else 1))
        self._add_steps(plan, {*tables, *vectors})
        self.root_axes = self.axes[self._root]
        self._slots: dict[int, slice] = {}
        self._buffer_size = 0
        self._build_kernels([*tables, *vectors])
        self._parameter_index, self._state_index = map(self._build_gather_index, (tables, vectors))

    def _count_cells(self, axes: Axes) -> int:
        return math.prod(map(self._sizes.__getitem__, axes))

    def _add_steps(self, plan: EliminationPlan, gradient_tensors: set[int]) -> None:
        """Add the forward pass, and the backward steps that lead to `gradient_tensors`."""
        steps = list(enumerate(plan.steps, 2 * len(self._sizes)))
        for result, operands in steps:
            self._add_contraction(*operands, result, plan.scopes[result])
            if not gradient_tensors.isdisjoint(operands):
                gradient_tensors.add(result)
        for result, operands in reversed(steps):
            for operand, other_operand in (operands, operands[::-1]):
                if operand in gradient_tensors:
                    self._add_contraction(~result, other_operand, ~operand, plan.scopes[operand])

    def _add_contraction(self, left: int, right: int, result: int, scope: Scope) -> None:
        if self._count_cells(self.axes[left]) < self._count_cells(self.axes[right]):
            left, right = right, left
        left_axes, right_axes = self.axes[left], self.axes[right]
        shared_axes = [axis for axis in left_axes if axis in right_axes and axis in scope]
        summed_axes = [axis for axis in left_axes if axis in right_axes and axis not in scope]
        left_only = [axis for axis in left_axes if axis not in right_axes]
        right_only = [axis for axis in right_axes if axis not in left_axes]
        groups = map(tuple, (shared_axes, left_only, right_only, summed_axes))
        step = Contraction(left, right, result, left_axes, right_axes, *groups)
        self.axes[result] = step.result_axes
        self._depths[result] = max(self._depths[left], self._depths[right]) + 1
        self._steps_by_depth[self._depths[result]].append(step)

    def _allocate_slots(self, tensors: Iterable[int]) -> None:
        for tensor in tensors:
            if tensor not in self._slots:
                offset = self._buffer_size
                self._buffer_size += self._count_cells(self.axes[tensor])
                self._slots[tensor] = slice(offset, self._buffer_size)

    def _build_kernels(self, gradient_leaves: list[int]) -> None:
        """Select each step's kernel, and allocate buffer slots for the fused kernels' tensors."""
        self._allocate_slots([*range(2 * len(self._sizes)), ~self._root])
        self._kernels: list[DenseKernel | FusedKernel] = []
        for _, steps in sorted(self._steps_by_depth.items()):
            fused_steps = []
            for step in steps:
                axes = step.result_axes + step.summed
                if self._is_fused and self._count_cells(axes) <= _MAX_FUSED_OPERATIONS:
                    fused_steps.append(step)
                    self._allocate_slots((step.left, step.right))
                else:
                    self._kernels.append(DenseKernel(step, self._sizes))
            if fused_steps:
                self._allocate_slots(step.result for step in fused_steps)
                self._kernels.append(FusedKernel(fused_steps, self._sizes, self._slots))
        if self._is_fused:
            self._allocate_slots(~leaf for leaf in gradient_leaves)
        # Freeing a tensor after its last use lets the next one reuse memory in the CPU cache.
        self._last_readers = {
            operand: kernel
            for kernel in self._kernels
            if isinstance(kernel, DenseKernel) and (gradient_leaves or self._is_fused)
            for operand in (kernel.left, kernel.right)
        }

    def _build_gather_index(self, leaves: range) -> _GatherIndex:
        """Locate the gradients of `leaves`, in the cell order of the leaves."""
        axes, get_indices = self.axes, kernels.compute_flat_indices
        entries = [(~leaf, get_indices(axes[~leaf], axes[leaf], self._sizes)) for leaf in leaves]
        if self._is_fused and entries:
            return np.concatenate([self._slots[tensor].start + index for tensor, index in entries])
        return entries

    def run(
        self, parameters: Floats, weights: Floats, semiring: Semiring = Semiring.LINEAR
    ) -> ProgramOutput:
        """Evaluate the plan. Outside the linear semiring, inputs and outputs are logarithms.

        Both inputs are flat, or both have a second axis over cases, which may have length 1.
        """
        slots, offset, table_count = self._slots, len(parameters), len(self._sizes)
        tensors: dict[int, Floats] = {}
        if self._is_fused:
            buffer, input_size = np.empty(self._buffer_size), offset + len(weights)
            buffer[:offset], buffer[offset:input_size], buffer[input_size] = parameters, weights, 1
        else:
            for leaf in range(table_count):
                slot = slots[table_count + leaf]
                tensors[leaf] = parameters[slots[leaf]]
                tensors[table_count + leaf] = weights[slot.start - offset : slot.stop - offset]
            identity = 1.0 if semiring is Semiring.LINEAR else 0.0
            tensors[~self._root] = np.full((1, *weights.shape[1:]), identity)
            buffer, slots = _EMPTY, {}

        def get_tensor(tensor: int) -> Floats:
            return buffer[slots[tensor]] if tensor in slots else tensors[tensor]

        def gather_gradient(index: _GatherIndex) -> Floats:
            if not isinstance(index, list):
                return buffer[index]
            leaf_gradients = [tensors[tensor][indices] for tensor, indices in index]
            return np.concatenate(leaf_gradients) if leaf_gradients else _EMPTY

        for kernel in self._kernels:
            if isinstance(kernel, FusedKernel):
                kernel.run(buffer)
                continue
            result = kernel.run(get_tensor(kernel.left), get_tensor(kernel.right), semiring)
            if kernel.result in slots:
                buffer[slots[kernel.result]] = result
            else:
                tensors[kernel.result] = result
            for operand in (kernel.left, kernel.right):
                if self._last_readers.get(operand) is kernel:
                    tensors.pop(operand, None)
        gradients = gather_gradient(self._parameter_index), gather_gradient(self._state_index)
        return ProgramOutput(get_tensor(self._root), gradients, tensors)


get_program = lru_cache(maxsize=64)(Program)
