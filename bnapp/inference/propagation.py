"""Propagation of one set of evidence, with underflow handling and a memory limit."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bnapp.inference.kernels import Semiring, compute_flat_indices
from bnapp.inference.plan import EliminationPlan, get_plan
from bnapp.inference.program import GradientTarget, get_program
from bnapp.model.arrays import Floats
from bnapp.model.errors import TooLargeError
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network

MAX_PLAN_CELLS = 125_000_000
"""One gigabyte of working memory."""
PRUNING_THRESHOLD_CELLS = 60_000_000
"""Above this, the network is pruned to the variables that a query needs."""

# No tensor entry exceeds 1, so intermediate underflow is negligible in a result above this.
UNDERFLOW = 1e-200


class PropagationResult(NamedTuple):
    """Each array is stored divided by exp(`log_scale`)."""

    log_scale: float
    log_probability: float
    """log P(evidence), which is minus infinity for impossible evidence."""
    joint: Floats
    """Flat, over the variables in `output_names`."""
    parameter_gradient: Floats
    state_gradient: Floats


def propagate_evidence(
    network: Network,
    evidence: Evidence,
    gradients: GradientTarget = GradientTarget.NONE,
    output_names: Sequence[str] = (),
) -> PropagationResult:
    plan = get_feasible_plan(network, output_names)
    parameters = apply_interventions(network, evidence.do)
    program = get_program(plan, gradients, True)
    output = program.run(parameters, evidence.weights)
    arrays = [output.root, *output.gradients]
    total = float(output.root.sum() if output_names else output.root[0])
    if total > UNDERFLOW:
        log_scale, log_total = 0.0, math.log(total)
    else:
        program = get_program(plan, gradients, False)
        output = program.run(compute_log(parameters), compute_log(evidence.weights), Semiring.LOG)
        arrays = [output.root, *output.gradients]
        log_scale = log_total = float(np.logaddexp.reduce(output.root))
        if log_total == -math.inf:
            log_scale = max(float(np.concatenate(arrays).max()), -1e300)
        # An excluded state's gradient can overflow. The cap keeps its product with 0 at 0.
        arrays = [np.exp(np.minimum(array - log_scale, 700)) for array in arrays]
    if output_names:
        axes, sizes = tuple(map(network.index, output_names)), network.structure.sizes
        arrays[0] = arrays[0][compute_flat_indices(program.root_axes, axes, sizes)]
    log_probability = log_total + evidence.log_scale
    return PropagationResult(log_scale + evidence.log_scale, log_probability, *arrays)


def get_feasible_plan(network: Network, output_names: Sequence[str] = ()) -> EliminationPlan:
    """Return the plan, or raise `TooLargeError` if it exceeds `MAX_PLAN_CELLS`."""
    plan = get_plan(network.structure, frozenset(map(network.index, output_names)))
    if plan.cell_count > MAX_PLAN_CELLS:
        gigabytes = f"{plan.cell_count * 8 / 1e9:,.1f}" if plan.cell_count < 1e15 else "millions of"
        raise TooLargeError(
            f"An exact answer would need {gigabytes} GB of memory, and the limit is "
            f"{MAX_PLAN_CELLS * 8 / 1e9:g} GB. Remove some arcs, merge some states, or ask about "
            "fewer variables."
        )
    return plan


def fits_memory_budget(network: Network, output_names: Sequence[str] = ()) -> bool:
    plan = get_plan(network.structure, frozenset(map(network.index, output_names)))
    return plan.cell_count <= PRUNING_THRESHOLD_CELLS


def apply_interventions(network: Network, intervened_names: Iterable[str]) -> Floats:
    """Return the parameters with each intervened table set to ones, which cuts its incoming arcs.

    The evidence vector then selects the state, so an intervention needs no separate plan.
    """
    parameters = network.parameters.copy() if intervened_names else network.parameters
    for name in intervened_names:
        network.slice_table(parameters, name)[...] = 1
    return parameters


def compute_log(values: Floats) -> Floats:
    """Return the natural logarithm, with minus infinity and no warning for 0."""
    with np.errstate(divide="ignore"):
        return np.log(values)
