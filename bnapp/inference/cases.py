"""Batched propagation: many cases, each with its own findings and optionally its own parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bnapp.inference.kernels import Semiring
from bnapp.inference.program import GradientTarget, get_program
from bnapp.inference.propagation import UNDERFLOW, compute_log, get_feasible_plan
from bnapp.model.arrays import Floats, Ints
from bnapp.model.dataset import MISSING
from bnapp.model.network import Network

# Cells per batch: enough to amortise numpy's call overhead, and close to the CPU cache size.
_BATCH_CELLS = 4_000_000


@dataclass(frozen=True)
class CaseBatch:
    """Cases are the last axis. Gradients are of log P(case), and 0 for an impossible case."""

    cases: slice
    log_probability: Floats
    parameter_gradient: Floats
    """Multiplied by the parameters, it gives each case's expected counts."""
    state_gradient: Floats
    """Multiplied by the evidence vectors, it gives the posteriors. Normalised per variable, it is
    the variable's distribution given the rest of the case."""


def build_evidence_vectors(network: Network, codes: Ints) -> Floats:
    """Return indicators (all states by cases) of the states that are compatible with `codes`."""
    sizes = network.structure.sizes
    row_codes = np.repeat(codes, sizes, axis=0)
    states = np.concatenate([np.arange(size, dtype=codes.dtype) for size in sizes])
    return ((row_codes == states[:, None]) | (row_codes == MISSING)).astype(np.float64)


def compute_batch_size(network: Network) -> int:
    return max(1, _BATCH_CELLS // get_feasible_plan(network).cell_count)


def propagate_cases(
    network: Network, codes: Ints, gradients: GradientTarget = GradientTarget.NONE
) -> Iterator[CaseBatch]:
    """Propagate `codes` (see `Dataset.get_aligned_codes`) in batches of bounded memory."""
    batch_size, case_count = compute_batch_size(network), codes.shape[1]
    parameters = network.parameters[:, None]
    for start in range(0, case_count, batch_size):
        cases = slice(start, min(start + batch_size, case_count))
        vectors = build_evidence_vectors(network, codes[:, cases])
        yield CaseBatch(cases, *propagate_batch(network, parameters, vectors, gradients))


def propagate_batch(
    network: Network,
    parameters: Floats,
    vectors: Floats,
    gradients: GradientTarget = GradientTarget.NONE,
) -> tuple[Floats, Floats, Floats]:
    """Return the last three fields of a `CaseBatch`, for up to about `compute_batch_size` cases.

    `parameters` has one column per case, or a single column that all cases share.
    """
    program = get_program(get_feasible_plan(network), gradients, False)
    output = program.run(parameters, vectors)
    probability = output.root[0]
    log_probability, is_underflow = compute_log(probability), probability <= UNDERFLOW
    for gradient in output.gradients:
        if gradient.size:
            gradient /= np.where(is_underflow, 1, probability)
    if is_underflow.any():
        case_parameters = parameters[:, is_underflow] if parameters.shape[1] > 1 else parameters
        log_inputs = compute_log(case_parameters), compute_log(vectors[:, is_underflow])
        log_output = program.run(*log_inputs, Semiring.LOG)
        log_probability[is_underflow] = log_output.root[0]
        log_scale = np.where(np.isneginf(log_output.root[0]), np.inf, log_output.root[0])
        for gradient, log_gradient in zip(output.gradients, log_output.gradients, strict=True):
            if gradient.size:
                gradient[:, is_underflow] = np.exp(np.minimum(log_gradient - log_scale, 700))
    return log_probability, *output.gradients
