"""Hypotheses scored by generalized Bayes factor (Yuan, Lim and Lu 2011; Good 1985).

GBF(h; e) = P(e | h) / P(e | not h) = odds(h | e) / odds(h). Its log is the weight of evidence.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from bnapp.explanation import messages
from bnapp.model.arrays import Floats
from bnapp.model.evidence import Given
from bnapp.model.immutable import freeze_fields

if TYPE_CHECKING:
    import pandas as pd

type Rule = Literal["minimal", "concise", "all"]

TIE_TOLERANCE = 1e-9
"""Bayes factors with a smaller relative difference count as equal."""


@dataclass(frozen=True)
class Explanation:
    """A hypothesis, its GBF, and its probability before and after the evidence."""

    hypothesis: Mapping[str, str]
    gbf: float
    prior: float
    posterior: float

    @property
    def words(self) -> str:
        """The hypothesis as text."""
        return messages.format_findings(self.hypothesis)


@dataclass(frozen=True)
class Explanations:
    """The result of `explain`."""

    rows: tuple[Explanation, ...]
    given: Given
    refuted: bool
    exact: bool
    """False if the hypotheses could not be enumerated, so that a beam search was used."""
    weighed: int
    """The number of hypotheses that were scored."""
    is_sampled: bool = False
    """Whether the probabilities were estimated from a sample."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        return build_explanation_table(self.rows)

    @property
    def sentence(self) -> str:
        return messages.describe_explanations(self)


def tabulate_explanations(rows: tuple[Explanation, ...]) -> Iterator[tuple[object, ...]]:
    """Yield the header and then each row, without importing pandas."""
    yield "hypothesis", "gbf", "prior", "posterior", "update_ratio", "strength"
    for row in rows:
        ratio, strength = row.posterior / row.prior, messages.describe_strength(row.gbf)
        yield dict(row.hypothesis), row.gbf, row.prior, row.posterior, ratio, strength


def build_explanation_table(rows: tuple[Explanation, ...]) -> pd.DataFrame:
    import pandas as pd

    header, *records = tabulate_explanations(rows)
    return pd.DataFrame(records, columns=header)


def compute_gbf(
    prior: Floats, not_prior: Floats, posterior: Floats, not_posterior: Floats
) -> Floats:
    """Return the GBF: infinite if the posterior is 1, and NaN if the prior is 0 or 1."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return (posterior / prior) * (not_prior / not_posterior)


def compute_complement(probabilities: Floats) -> Floats:
    """Return 1 - `probabilities`, a distribution along axis 0, with no cancellation near 1."""
    is_large = probabilities > 0.5
    return np.where(is_large, np.where(is_large, 0, probabilities).sum(axis=0), 1 - probabilities)


def order_by_score(scores: Floats, clause_counts: np.ndarray, probabilities: Floats) -> np.ndarray:
    """Return indices by descending score, then fewer clauses, higher probability, lower index."""
    order = np.argsort(-scores, kind="stable")
    sorted_scores = scores[order]
    is_tier_start = np.append(False, sorted_scores[1:] * (1 + TIE_TOLERANCE) < sorted_scores[:-1])
    tiers = np.empty(len(order), int)
    tiers[order] = np.cumsum(is_tier_start)[: len(order)]
    return np.lexsort((-probabilities.astype(np.float32), clause_counts, tiers))
