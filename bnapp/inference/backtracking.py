"""Assignments of all variables, by tracing the plan back from its root to its leaves.

Each step assigns the variables that it eliminated, given those already assigned: by argmax, or by
sampling in proportion to the weights.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bnapp.inference.kernels import Semiring
from bnapp.inference.program import GradientTarget, get_program
from bnapp.inference.propagation import apply_interventions, compute_log, get_feasible_plan
from bnapp.model.arrays import Floats, Ints, iter_blocks
from bnapp.model.dataset import get_code_dtype
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network

_BLOCK_CELLS = 4_000_000


def draw_posterior_codes(network: Network, evidence: Evidence, count: int, rng: Generator) -> Ints:
    """Return exact samples from the posterior, as variables by rows."""

    def draw_states(log_weights: Floats) -> Ints:
        cdf = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
        return (cdf[:-1] <= rng.random(cdf.shape[1]) * cdf[-1]).sum(axis=0)

    return trace_back(network, evidence, Semiring.LOG, count, draw_states)[0]


def trace_back(
    network: Network,
    evidence: Evidence,
    semiring: Semiring,
    row_count: int,
    select_states: Callable[[Floats], Ints],
) -> tuple[Ints, float]:
    """Return the codes (variables by rows) and the logarithm of the plan's root value.

    `select_states` maps log weights (configurations by rows) to a configuration index per row.
    """
    plan, sizes = get_feasible_plan(network), network.structure.sizes
    program = get_program(plan, GradientTarget.NONE, False)
    parameters = compute_log(apply_interventions(network, evidence.do))
    output = program.run(parameters, compute_log(evidence.weights), semiring)
    codes = np.zeros((len(sizes), row_count), get_code_dtype(max(sizes)))
    for result, operands in reversed(list(enumerate(plan.steps, 2 * len(sizes)))):
        step_axes = sorted(plan.scopes[operands[0]] - plan.scopes[result])
        if not step_axes:
            continue
        grid = np.indices([sizes[axis] for axis in step_axes]).reshape(len(step_axes), -1, 1)
        candidates = dict(zip(step_axes, grid, strict=True))
        for rows in iter_blocks(row_count, max(1, _BLOCK_CELLS // grid.shape[1])):
            block = codes[:, rows]
            log_weights = np.zeros((grid.shape[1], block.shape[1]))
            for operand in operands:
                axes = program.axes[operand]
                tensor = output.tensors[operand].reshape([sizes[axis] for axis in axes])
                log_weights += tensor[*(candidates.get(axis, block[axis]) for axis in axes)]
            block[step_axes] = grid[:, select_states(log_weights), 0]
    return codes, float(output.root[0]) + evidence.log_scale
