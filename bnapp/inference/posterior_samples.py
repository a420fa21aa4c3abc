"""Weighted samples from a posterior, for analyses of a query that tables do not cover."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from bnapp.inference.likelihood_weighting import (
    compute_effective_size,
    draw_weighted_sample,
    normalise_log_weights,
    sample_posterior,
)
from bnapp.inference.linear_gaussian import get_gaussian_moments
from bnapp.inference.numeric_posteriors import Method, select_method
from bnapp.inference.resolution import NumericQuery, has_numeric_parts
from bnapp.model.arrays import Floats, Ints
from bnapp.model.compilation import find_states
from bnapp.model.cpds import LogisticCPD
from bnapp.model.evidence import find_state_span
from bnapp.model.numeric import Columns, StateRange, select_rows

_SAMPLE_SIZE, _MAX_SAMPLE_CELLS = 100_000, 4_000_000
_MAX_RAKING_PASSES, _RAKING_TOLERANCE = 50, 1e-8


def select_target_method(query: NumericQuery, targets: Iterable[str]) -> Method:
    """Return how `posteriors` computes the marginals of `targets`."""
    if not has_numeric_parts(query.network):
        return "tables"
    if (method := select_method(query)) != "sampling":
        return method
    is_tabular = query.find_tabular_variables().issuperset([*targets, *query.evidence.given])
    return "tables" if is_tabular else method


@dataclass(frozen=True, eq=False)
class WeightedSample:
    query: NumericQuery
    columns: Columns
    weights: Floats
    """They add up to 1."""

    @classmethod
    def from_query(cls, query: NumericQuery, seed: int = 0) -> WeightedSample:
        """Return a sample. With seed 0, it is the one that `posteriors` uses, if that uses any."""
        count = min(_SAMPLE_SIZE, _MAX_SAMPLE_CELLS // len(query.network.variables))
        rng = np.random.default_rng(seed)
        if select_method(query) == "closed form":
            return cls(query, _draw_gaussian_columns(query, count, rng), np.full(count, 1 / count))
        if seed == 0:
            return cls(query, *sample_posterior(query)[:2])
        columns, log_weights = draw_weighted_sample(query, count, rng)
        return cls(query, columns, normalise_log_weights(log_weights)[0])

    @cached_property
    def effective_size(self) -> float:
        return compute_effective_size(self.weights)

    def find_codes(self, name: str, ranges: Sequence[StateRange] = ()) -> Ints:
        """Return each case's state of `name`, or its index in `ranges`, a partition of them."""
        codes = find_states(self.query.network, name, self.columns[name])
        return np.searchsorted([item.stop for item in ranges], codes, "right") if ranges else codes

    def compute_probabilities(self, cpd: LogisticCPD) -> Floats:
        """Return the probabilities of `cpd`, shaped (cases, states)."""
        shape = (len(self.weights), cpd.logits.output_count)
        return np.broadcast_to(cpd.compute_probabilities(self.columns), shape)

    def compute_outcomes(self, event: Mapping[str, str], ranges: Sequence[StateRange]) -> Floats:
        """Return each case's probability of each of `ranges`, of the one variable in `event`.

        Without `ranges`, the two columns are for the negation of `event` and for `event`.
        """
        network, is_match = self.query.network, np.ones(len(self.weights), bool)
        if ranges:
            [name] = event
            if cpd := self.query.get_averaged_cpd(name):
                return self.compute_probabilities(cpd)
            return np.eye(len(ranges))[self.find_codes(name, ranges)]
        for name, label in event.items():
            codes, (start, stop) = self.find_codes(name), find_state_span(network, name, label)
            is_match &= (codes >= start) & (codes < stop)
        return np.eye(2)[is_match.astype(int)]

    def thin_cases(self, count: int, priorities: Floats) -> tuple[WeightedSample, Ints]:
        """Resample at most `count` cases systematically, and return their indices too.

        A case is drawn in proportion to its weight times its priority, and weighted to compensate.
        """
        cdf = np.cumsum(self.weights * priorities)
        draws = cdf.searchsorted((np.arange(count) + 0.5) / count * cdf[-1])
        indices, counts = np.unique(draws, return_counts=True)
        weights = counts / priorities[indices]
        columns = select_rows(self.columns, indices)
        return WeightedSample(self.query, columns, weights / weights.sum()), indices

    def rake_weights(
        self, codes: Mapping[str, Ints], marginals: Mapping[str, Floats]
    ) -> WeightedSample:
        """Reweight so that `codes` have `marginals`, by iterative proportional fitting."""
        weights = self.weights.copy()
        for _ in range(_MAX_RAKING_PASSES):
            max_change = 0.0
            for name, marginal in marginals.items():
                totals = np.bincount(codes[name], weights, len(marginal))
                ratios = np.divide(marginal, totals, out=np.ones(len(totals)), where=totals > 0)
                ratios /= ratios @ totals
                weights *= ratios[codes[name]]
                max_change = max(max_change, np.abs(ratios - 1) @ totals)
            if max_change < _RAKING_TOLERANCE:
                break
        return replace(self, weights=weights)


def _draw_gaussian_columns(query: NumericQuery, count: int, rng: Generator) -> Columns:
    """Draw from the prior, and add the regression on the findings' residuals (Matheron's rule)."""
    network, given, numbers = query.network, query.evidence.given, query.numbers
    moments = get_gaussian_moments(network, {name: numbers[name] for name in query.evidence.do})
    assert moments is not None
    means, covariance = moments
    scales = np.sqrt(covariance.diagonal() + (covariance.diagonal() == 0))
    correlation = covariance / np.outer(scales, scales)
    indices = [*map(network.index, given)]
    scores = rng.multivariate_normal(0 * means, correlation, count, "ignore", method="eigh")
    values = np.array([numbers[name] for name in given])
    observed_scores = (values - means[indices]) / scales[indices]
    betas = np.linalg.solve(correlation[np.ix_(indices, indices)], correlation[indices])
    scores += (observed_scores - scores[:, indices]) @ betas
    columns = dict(zip(network.variables, (means + scales * scores).T.copy(), strict=True))
    return columns | {name: np.full(count, number) for name, number in numbers.items()}
