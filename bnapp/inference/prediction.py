"""Predictions for many cases, from the full network or a conditioned one, whichever costs less.

Cases with the same missingness pattern can share a much smaller network, without the arcs out of
the observed variables (Shachter 1998). Each case supplies its own slices of the tables.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bnapp.inference.cases import (
    build_evidence_vectors,
    compute_batch_size,
    propagate_batch,
    propagate_cases,
)
from bnapp.inference.plan import get_plan
from bnapp.inference.program import GradientTarget
from bnapp.model.arrays import Bools, Floats, Ints, find_unique_columns, iter_blocks
from bnapp.model.dataset import MISSING
from bnapp.model.network import Network

# The cost of planning a conditioned network, in cells per variable.
_PLANNING_CELLS = 40_000


@dataclass(frozen=True)
class PredictionBatch:
    cases: Ints
    log_probability: Floats
    weights: list[Floats]
    """Per target, states by cases: proportional to its distribution given the rest of the case."""


def predict_cases(
    network: Network, codes: Ints, targets: Sequence[str]
) -> Iterator[PredictionBatch]:
    """Yield each case of `codes` (see `Dataset.get_aligned_codes`) once, in unordered batches."""
    is_observed = codes != MISSING
    is_observed[[network.index(name) for name in targets]] = False
    patterns, pattern_indices = find_unique_columns(is_observed)
    costs = np.bincount(pattern_indices) * float(get_plan(network.structure).cell_count)
    is_conditioned = (costs > _PLANNING_CELLS * len(codes)) & patterns.any(axis=0)
    for index in np.flatnonzero(is_conditioned):
        cases = np.flatnonzero(pattern_indices == index)
        yield from _predict_by_conditioning(network, codes, cases, patterns[:, index], targets)
    if (cases := np.flatnonzero(~is_conditioned[pattern_indices])).size:
        for batch in propagate_cases(network, codes.take(cases, axis=1), GradientTarget.STATES):
            weights = [network.slice_states(batch.state_gradient, name) for name in targets]
            yield PredictionBatch(cases[batch.cases], batch.log_probability, weights)


def _predict_by_conditioning(
    network: Network, codes: Ints, cases: Ints, is_observed: Bools, targets: Sequence[str]
) -> Iterator[PredictionBatch]:
    subnetwork, base_indices, strides = _condition_network(network, is_observed)
    for block in iter_blocks(len(cases), compute_batch_size(subnetwork)):
        block_codes = codes.take(cases[block], axis=1)
        offsets = np.zeros(block_codes.shape, np.intp)
        for table, variable, stride in strides:
            offsets[table] += block_codes[variable].astype(np.intp) * stride
        indices = np.concatenate(list(map(np.add.outer, base_indices, offsets, strict=True)))
        parameters = network.parameters[indices]
        block_codes[is_observed] = MISSING
        vectors = build_evidence_vectors(subnetwork, block_codes)
        log_p, _, gradient = propagate_batch(subnetwork, parameters, vectors, GradientTarget.STATES)
        weights = [subnetwork.slice_states(gradient, name) for name in targets]
        yield PredictionBatch(cases[block], log_p, weights)


def _condition_network(
    network: Network, is_observed: Bools
) -> tuple[Network, list[Ints], list[tuple[int, int, int]]]:
    """Return a network in which each observed variable has one state, and its parameter mapping.

    The mapping is each table's indices in `network.parameters` when every observed code is 0, and
    the offset per unit of each observed code, as (table, variable, stride).
    """
    indices: np.ndarray = np.arange(len(network.parameters))
    states, parents, tables, base_indices, strides = {}, {}, {}, list[np.ndarray](), []
    for table, name in enumerate(network.variables):
        family, cell_indices = network.structure.families[table], network.slice_table(indices, name)
        for axis, variable in enumerate(family):
            if is_observed[variable]:
                strides.append((table, variable, math.prod(cell_indices.shape[axis + 1 :])))
        states[name] = network.states(name)[: 1 if is_observed[table] else None]
        parents[name] = [network.variables[axis] for axis in family[:-1] if not is_observed[axis]]
        parent_index = [0 if is_observed[axis] else slice(None) for axis in family[:-1]]
        cell_indices = cell_indices[*parent_index, : len(states[name])]
        tables[name] = np.full(cell_indices.shape, 1 / len(states[name]))
        base_indices.append(cell_indices.ravel())
    return Network(states, parents, tables), base_indices, strides
