"""Beam search for explanations, where there are too many hypotheses to enumerate.

One propagation with a hypothesis as evidence scores all of its one-clause extensions. The best
`BEAM_WIDTH` hypotheses of each length are extended while that raises their score. Every GBF is
exact, and so is conciseness. Minimality is checked against the one-clause extensions and the
visited hypotheses.

Where the probabilities come from a sample, the score is a confidence bound on the GBF. Otherwise
the search would select rare hypotheses, and irrelevant clauses, for their sampling error.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from bnapp.explanation.conditionals import Assignment, Conditionals
from bnapp.explanation.result import (
    TIE_TOLERANCE,
    Explanation,
    Rule,
    compute_complement,
    compute_gbf,
    order_by_score,
)
from bnapp.inference.range_queries import Partitions
from bnapp.model.arrays import Floats, iter_blocks
from bnapp.model.immutable import FrozenDict
from bnapp.model.progress import Progress

BEAM_WIDTH = 60
MAX_CLAUSES = 12
MAX_CANDIDATES = 600
_BOUND_STANDARD_ERRORS = 3
_MIN_SUPPORT = 200
"""The effective number of sampled cases that a hypothesis needs, before or after the evidence."""

type Clauses = frozenset[int]
"""Indices into the list of all ranges of all targets."""


class BeamSearch:
    def __init__(
        self, prior: Conditionals, posterior: Conditionals, partitions: Partitions, refuted: bool
    ) -> None:
        self._prior, self._posterior = prior, posterior
        self._partitions, self._refuted = partitions, refuted
        self._clauses = [
            (name, index) for name, ranges in partitions.items() for index in range(len(ranges))
        ]
        self.sample_size = min(prior.sample_size, posterior.sample_size)
        self._scores: dict[Clauses, float] = {frozenset(): 0}
        self._probabilities: dict[Clauses, list[float]] = {frozenset(): [1, 0, 1, 0]}
        """The arguments of `compute_gbf` for each visited hypothesis."""
        self.scored_count = 0

    def iter_best(
        self, rule: Rule, without: Sequence[Mapping[str, str]], progress: Progress
    ) -> Iterator[Explanation]:
        """Yield the hypotheses that satisfy `rule`, best first."""

        def is_allowed(clauses: Clauses) -> bool:
            return not any(part.items() <= self._to_hypothesis(clauses).items() for part in without)

        beam: list[Clauses] = [frozenset()]
        hypotheses: list[Clauses] = []
        for clause_count in range(MAX_CLAUSES):
            progress(clause_count / (MAX_CLAUSES + 1), f"hypotheses of {clause_count + 1} clauses")
            extensions = self._extend_hypotheses(beam, rule != "all" and clause_count > 0)
            extensions = list(filter(is_allowed, dict.fromkeys(extensions)))
            hypotheses += extensions
            beam = self._sort_by_score(extensions)[:BEAM_WIDTH]
        hypotheses = [
            c for c in self._sort_by_score(hypotheses) if self._scores[c] > 1 + TIE_TOLERANCE
        ]
        for block in iter_blocks(min(len(hypotheses), MAX_CANDIDATES), BEAM_WIDTH):
            progress(MAX_CLAUSES / (MAX_CLAUSES + 1), "checking the best")
            competitors: list[Clauses] = []
            if rule == "minimal":
                prefixes = [clauses for clauses in hypotheses[block] if len(clauses) < MAX_CLAUSES]
                extensions = self._extend_hypotheses(prefixes, improving_only=True)
                competitors = [*hypotheses[: block.stop], *filter(is_allowed, extensions)]
            candidates = [c for c in hypotheses[block] if not self._is_dominated(c, competitors)]
            for clauses in candidates:
                if rule == "all" or self._is_concise(clauses):
                    yield self._build_explanation(clauses)

    def score_hypothesis(self, hypothesis: Mapping[str, str]) -> Explanation:
        clauses = frozenset(
            clause
            for clause, (name, index) in enumerate(self._clauses)
            if hypothesis.get(name) == self._partitions[name][index].label
        )
        for length in range(len(clauses)):
            prefix = frozenset(sorted(clauses)[:length])
            self._extend_hypotheses([prefix], superset=clauses)
        return self._build_explanation(clauses)

    def _build_explanation(self, clauses: Clauses) -> Explanation:
        # A sample cannot show that a probability is 0, so none is below half a case.
        minima = np.repeat([0.5 / self._prior.sample_size, 0.5 / self._posterior.sample_size], 2)
        probabilities = np.clip(self._probabilities[clauses], minima, 1 - minima)
        prior, _, posterior, _ = probabilities.tolist()
        gbf = float(compute_gbf(*probabilities))
        return Explanation(self._to_hypothesis(clauses), gbf, prior, posterior)

    def _is_dominated(self, clauses: Clauses, competitors: list[Clauses]) -> bool:
        threshold = self._scores[clauses] * (1 + TIE_TOLERANCE)
        return any(clauses < other and self._scores[other] > threshold for other in competitors)

    def _is_concise(self, clauses: Clauses) -> bool:
        threshold = self._scores[clauses] / (1 + TIE_TOLERANCE)
        for clause_count in range(1, len(clauses)):
            subsets = [frozenset(subset) for subset in combinations(sorted(clauses), clause_count)]
            prefixes = {subset - {max(subset)} for subset in subsets if subset not in self._scores}
            self._extend_hypotheses(sorted(prefixes, key=sorted), superset=clauses)
            if any(self._scores[subset] >= threshold for subset in subsets):
                return False
        return True

    def _to_hypothesis(self, clauses: Clauses) -> Mapping[str, str]:
        indices = self._to_assignment(clauses).items()
        return FrozenDict({name: self._partitions[name][index].label for name, index in indices})

    def _to_assignment(self, clauses: Clauses) -> Assignment:
        return dict(self._clauses[clause] for clause in sorted(clauses))

    def _sort_by_score(self, hypotheses: list[Clauses]) -> list[Clauses]:
        column = 0 if self._refuted else 2
        order = order_by_score(
            np.array([self._scores[clauses] for clauses in hypotheses]),
            np.array([len(clauses) for clauses in hypotheses]),
            np.array([self._probabilities[clauses][column] for clauses in hypotheses]),
        )
        return [hypotheses[index] for index in order]

    def _extend_hypotheses(
        self, beam: list[Clauses], improving_only: bool = False, superset: Clauses | None = None
    ) -> list[Clauses]:
        """Score all one-clause extensions. Return the best, or the subsets of `superset`."""
        if not beam:
            return []
        base_values = np.array([self._probabilities[clauses] for clauses in beam]).T
        priors = self._extend_probabilities(beam, self._prior, *base_values[:2])
        posteriors = self._extend_probabilities(beam, self._posterior, *base_values[2:])
        probabilities = np.array([*priors, *posteriors])
        scores, extensions = self._compute_scores(probabilities), []
        for case, clauses in enumerate(beam):
            if superset is None:
                rows = np.argsort(-scores[:, case], kind="stable")
                self.scored_count += len(rows)
                min_score = self._scores[clauses] if improving_only else 0
                rows = rows[scores[rows, case] / (1 + TIE_TOLERANCE) > min_score]
                rows = rows[: BEAM_WIDTH if clauses else None]
            else:
                rows = np.array(list(superset))
            assigned_names = {self._clauses[clause][0] for clause in clauses}
            for row in rows.tolist():
                if self._clauses[row][0] not in assigned_names:
                    extensions.append(extension := clauses | {row})
                    self._scores[extension] = float(scores[row, case])
                    self._probabilities[extension] = probabilities[:, row, case].tolist()
        return extensions

    def _compute_scores(self, probabilities: Floats) -> Floats:
        """Return the GBF or its reciprocal, with each estimate at its least favourable bound."""
        if self.sample_size < math.inf:
            is_supported = probabilities[[0, 2]].max(axis=0) * self.sample_size >= _MIN_SUPPORT
            # The square root of a proportion of n cases has a standard error of at most 1 / 2√n.
            sizes = np.repeat([self._prior.sample_size, self._posterior.sample_size], 2)
            signs = np.array([1, -1, -1, 1]) * (-1 if self._refuted else 1)
            offsets = signs * _BOUND_STANDARD_ERRORS / (2 * np.sqrt(sizes))
            probabilities = np.maximum(np.sqrt(probabilities) + offsets[:, None, None], 0) ** 2
            probabilities[:, ~is_supported] = np.nan
        with np.errstate(divide="ignore"):
            return np.fmax(compute_gbf(*probabilities) ** (-1 if self._refuted else 1), 0)

    def _extend_probabilities(
        self, beam: list[Clauses], source: Conditionals, probability: Floats, complement: Floats
    ) -> tuple[Floats, Floats]:
        """Return P(h and x) and P(not (h and x)), shaped (target ranges x, hypotheses h)."""
        marginals = source.compute_marginals([*map(self._to_assignment, beam)])
        complements = np.vstack([compute_complement(marginal) for marginal in marginals])
        return probability * np.vstack(marginals), complement + probability * complements
