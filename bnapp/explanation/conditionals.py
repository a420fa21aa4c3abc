"""The marginals of the targets given each of a batch of hypotheses: exact, or from a sample."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from bnapp.inference.cases import compute_batch_size, propagate_batch
from bnapp.inference.posterior_samples import select_target_method
from bnapp.inference.program import GradientTarget
from bnapp.inference.propagation import apply_interventions
from bnapp.inference.pruning import prune_network
from bnapp.inference.queries import joint
from bnapp.inference.range_queries import Partitions, draw_range_sample, sum_ranges
from bnapp.inference.resolution import NumericQuery, resolve_query
from bnapp.model.arrays import Floats, iter_blocks
from bnapp.model.evidence import Evidence

type Assignment = Mapping[str, int]
"""For some targets, the index of a range in the target's partition."""


class Conditionals(Protocol):
    sample_size: float
    """The effective size of the sample, or infinity if the results are exact."""

    def compute_marginals(self, hypotheses: Sequence[Assignment]) -> list[Floats]:
        """Return P(range | hypothesis) for each target, shaped (ranges, hypotheses)."""


def build_conditionals(query: NumericQuery, partitions: Partitions, seed: int) -> Conditionals:
    if select_target_method(query, partitions) == "tables":
        return _TableConditionals(query, partitions)
    return _SampleConditionals(query, partitions, seed)


class _TableConditionals:
    sample_size = math.inf

    def __init__(self, query: NumericQuery, partitions: Partitions) -> None:
        evidence, self._partitions = query.evidence, partitions
        network, given, do, _ = resolve_query(
            query.network, evidence.given, evidence.do, partitions
        )
        joint(
            network, [], given, do
        )  # Raises ImpossibleEvidenceError with the conflicting findings.
        self._network, self._evidence = prune_network(
            network, Evidence.from_findings(network, given, do), partitions
        )

    def compute_marginals(self, hypotheses: Sequence[Assignment]) -> list[Floats]:
        network, evidence, batches = self._network, self._evidence, []
        parameters = apply_interventions(network, evidence.do)[:, None]
        for block in iter_blocks(len(hypotheses), compute_batch_size(network)):
            vectors = np.repeat(evidence.weights[:, None], len(hypotheses[block]), axis=1)
            for case, hypothesis in enumerate(hypotheses[block]):
                for name, index in hypothesis.items():
                    vector = network.slice_states(vectors, name)[:, case]
                    _, start, stop = self._partitions[name][index]
                    vector[:start] = vector[stop:] = 0
            gradient = propagate_batch(network, parameters, vectors, GradientTarget.STATES)[2]
            batches.append(vectors * gradient)
        beliefs = np.hstack(batches)
        return [
            sum_ranges(network.slice_states(beliefs, name), ranges)
            for name, ranges in self._partitions.items()
        ]


class _SampleConditionals:
    def __init__(self, query: NumericQuery, partitions: Partitions, seed: int) -> None:
        sample, codes = draw_range_sample(query, partitions, seed)
        self.sample_size, self._partitions = sample.effective_size, partitions
        self._weights, self._codes = sample.weights, codes

    def compute_marginals(self, hypotheses: Sequence[Assignment]) -> list[Floats]:
        totals = [np.empty((len(ranges), len(hypotheses))) for ranges in self._partitions.values()]
        for case, hypothesis in enumerate(hypotheses):
            rows = np.arange(len(self._weights))
            for name, index in hypothesis.items():
                rows = rows[self._codes[name][rows] == index]
            weights = self._weights[rows] / (self._weights[rows].sum() or 1)
            for total, codes in zip(totals, self._codes.values(), strict=True):
                total[:, case] = np.bincount(codes[rows], weights, len(total))
        return totals
