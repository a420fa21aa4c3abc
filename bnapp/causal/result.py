"""The effect at each treatment level, and the contrast between two levels."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Self

import numpy as np

from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.identification import Identification
from bnapp.causal.methods import EstimationMethod
from bnapp.causal.source import Outcome, Subgroup
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.evidence import match_label
from bnapp.model.immutable import freeze_fields

MAX_EMPTY_STRATA = 200


@dataclass(frozen=True, eq=False)
class EffectEstimate:
    """An estimator's output, for the levels that have cases."""

    method: EstimationMethod
    values: Floats
    draws: Floats
    """Draws by levels, from the sampling distribution. An exact result has one row."""
    gaps: tuple[str, ...] = ()
    """The labels of the first empty strata that the estimand requires."""
    gap_count: int = 0
    thin: float = 0.0
    """The largest proportion of cases whose propensity for one level is near zero."""

    def __post_init__(self) -> None:
        freeze_fields(self)


@dataclass(frozen=True)
class IntervalEstimate:
    """A point estimate with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def from_draws(cls, value: float, draws: Floats) -> Self:
        low, high = np.quantile(draws, [0.025, 0.975])
        return cls(float(value), float(min(low, value)), float(max(high, value)))


@dataclass(frozen=True)
class EffectContrast:
    baseline: str
    level: str
    difference: IntervalEstimate
    ratio: IntervalEstimate | None
    seen_difference: float
    seen_ratio: float | None

    @property
    def relative_change(self) -> IntervalEstimate | None:
        return self.ratio and IntervalEstimate(*(value - 1 for value in astuple(self.ratio)))

    @property
    def table(self) -> DataFrame:
        observed_change = None if self.seen_ratio is None else self.seen_ratio - 1
        measures = [
            ("difference", self.seen_difference, self.difference),
            ("ratio", self.seen_ratio, self.ratio),
            ("relative change", observed_change, self.relative_change),
        ]
        rows = [(name, observed_value, *astuple(do)) for name, observed_value, do in measures if do]
        return build_frame(rows, ["measure", "seen", "do", "low", "high"])


@dataclass(frozen=True, eq=False)
class CausalEffect:
    verdict: Identification
    outcome: Outcome
    given: Subgroup
    levels: tuple[str, ...]
    seen: Floats
    estimate: EffectEstimate
    cases: Floats | None = None
    """The case count at each level, or None for a network."""
    spread: float = 0.0
    """The outcome's standard deviation."""
    absent: tuple[str, ...] = ()
    """The levels that never occur, which have no estimate."""
    left_out: float = 0.0
    """The count of cases with a missing required value."""
    coarse: tuple[str, ...] = ()
    """The numeric covariates that entered the estimate only as bins."""
    exact: bool = True
    """False if the source is a network that had to be sampled."""
    _compute_levels: Callable[[Sequence[object]], CausalEffect] | None = field(
        default=None, repr=False
    )
    """For a network with regressions, computes the effect at other treatment values."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def do(self) -> Floats:
        return self.estimate.values

    @property
    def intervals(self) -> list[IntervalEstimate]:
        return list(map(IntervalEstimate.from_draws, self.do, self.estimate.draws.T, strict=True))

    @property
    def table(self) -> DataFrame:
        level_estimates = zip(self.levels, self.seen, self.intervals, strict=True)
        rows = [(level, mean, *astuple(interval)) for level, mean, interval in level_estimates]
        return build_frame(rows, ["level", "seen", "do", "low", "high"])

    def index(self, level: str | float) -> int:
        """Return the index of a treatment level in `levels`, `seen` and `do`.

        Parameters
        ----------
        level
            A state of the treatment. With several treatments, a label such as "a = 1, b = 0".

        Returns
        -------
        int
            The index.

        Raises
        ------
        InputError
            If `level` is unknown, or never occurs.
        """
        label = match_label(self.levels + self.absent, level)
        if label is None:
            raise build_name_error("level", level, self.levels + self.absent)
        if label in self.absent:
            raise InputError(f"{level=} never occurs. Compare levels that do.")
        return self.levels.index(label)

    def contrast(
        self, baseline: str | float | None = None, level: str | float | None = None
    ) -> EffectContrast:
        """Compare the outcome at two treatment levels.

        Parameters
        ----------
        baseline
            The reference level. The default is the first.
        level
            The level to compare with it. The default is the last. If the source is a network, both
            may be any numbers or ranges of a numeric treatment.

        Returns
        -------
        EffectContrast
            `baseline` and `level`; the causal `difference`, `ratio` and `relative_change`, each
            with `value`, `low` and `high`; the observed `seen_difference` and `seen_ratio`; and
            `table`, with the columns measure, seen, do, low and high. A ratio is None unless its
            denominator is clearly positive and its numerator is not negative.

        Raises
        ------
        InputError
            If a level is unknown or never occurs, or the two are equal.
        """
        levels = [
            self.levels[i] if value is None else value for i, value in ((0, baseline), (-1, level))
        ]
        labels = (match_label(self.levels + self.absent, value) for value in levels)
        if self._compute_levels and None in labels:
            return self._compute_levels(levels).contrast()
        i = 0 if baseline is None else self.index(baseline)
        j = len(self.levels) - 1 if level is None else self.index(level)
        if i == j:
            raise InputError(
                f"Both sides of the comparison (`baseline` and `level`) are {self.levels[j]!r}. "
                "Choose two different levels that both occur."
            )
        do, observed_means, draws, ratio = self.do, self.seen, self.estimate.draws.T, None
        difference = IntervalEstimate.from_draws(do[j] - do[i], draws[j] - draws[i])
        if do[i] > 0 and do[j] >= 0 and (draws[i] > 0).mean() > 0.99:
            denominators = np.maximum(draws[i], 1e-9 * do[i])
            ratio = IntervalEstimate.from_draws(do[j] / do[i], draws[j] / denominators)
        mean_i, mean_j = float(observed_means[i]), float(observed_means[j])
        observed_ratio = mean_j / mean_i if mean_i > 0 and mean_j >= 0 else None
        return EffectContrast(
            self.levels[i], self.levels[j], difference, ratio, mean_j - mean_i, observed_ratio
        )
