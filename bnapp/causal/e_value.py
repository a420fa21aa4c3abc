"""Sensitivity to unmeasured confounding (VanderWeele and Ding's E-value)."""

import math
from dataclasses import astuple, dataclass, replace
from typing import Self

from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.result import CausalEffect, IntervalEstimate
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError


@dataclass(frozen=True)
class ConfounderStrength:
    ratio: float
    limit: float
    approximate: bool

    @classmethod
    def from_ratio(cls, ratio: IntervalEstimate, approximate: bool = False) -> Self:
        if ratio.value >= 1:
            return cls(ratio.value, max(ratio.low, 1), approximate)
        return cls(1 / ratio.value, max(1 / ratio.high, 1), approximate)

    @property
    def e_value(self) -> float:
        return self.ratio + math.sqrt(self.ratio * (self.ratio - 1))

    @property
    def e_value_of_limit(self) -> float:
        return replace(self, ratio=self.limit).e_value

    @property
    def table(self) -> DataFrame:
        limit_row = "nearer end of the interval", self.limit, self.e_value_of_limit
        rows = [("estimate", self.ratio, self.e_value), limit_row]
        return build_frame(rows, ["to erase", "risk ratio", "E-value"])


def confounder_strength(
    effect: CausalEffect, baseline: str | None = None, level: str | None = None
) -> ConfounderStrength:
    """Compute how strong an unmeasured confounder must be to explain away an effect.

    A confounder with risk ratios a (with the treatment) and b (with the outcome) biases a risk
    ratio by a factor of at most a b / (a + b − 1). The E-value is the a = b that explains R ≥ 1::

        E = R + √(R (R − 1))

    For a mean, a difference of d standard deviations is converted by R ≈ exp(0.91 d).

    Parameters
    ----------
    effect
        A result of `bnapp.effect`.
    baseline
        The reference level. The default is the first.
    level
        The level to compare with it. The default is the last.

    Returns
    -------
    ConfounderStrength
        `ratio`, the risk ratio, inverted if below 1; `limit`, the end of its interval nearer to 1,
        or 1 if the interval contains it; their E-values `e_value` and `e_value_of_limit`;
        `approximate`, True for a mean; and `table`, with the columns "to erase", "risk ratio" and
        E-value.

    Raises
    ------
    InputError
        If `effect` has another type, the levels are not two different ones that occur, or the
        outcome's probability is zero at one of them.
    """
    check_type(effect, "effect", CausalEffect)
    contrast = effect.contrast(baseline, level)
    if effect.outcome.is_number:
        log_ratios = (0.91 / (effect.spread or 1) * value for value in astuple(contrast.difference))
        ratio = IntervalEstimate(*(math.exp(max(-50, min(value, 50))) for value in log_ratios))
        return ConfounderStrength.from_ratio(ratio, approximate=True)
    if contrast.ratio is None or contrast.ratio.value == 0:
        raise InputError(
            f"{effect.outcome} never occurs at baseline={contrast.baseline!r} or "
            f"level={contrast.level!r}, so there is no risk ratio. Change the levels or the state."
        )
    return ConfounderStrength.from_ratio(contrast.ratio)


def compute_bias_contour(ratio: float, strengths: Floats) -> Floats:
    """Solve a b / (a + b − 1) = `ratio` for b, at each a in `strengths` (all above `ratio`)."""
    return ratio * (strengths - 1) / (strengths - ratio)
