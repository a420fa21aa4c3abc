"""The fine bins of a network's numeric variable, nested in the readable ranges of its column."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.numeric import NumericScale, StateRange, count_values, is_number
from bnapp.model.recipe import ColumnRule
from bnapp.preprocessing import non_numeric_values
from bnapp.preprocessing.discretization import MIN_POSITIVE, format_bins, refine_cuts

MAX_FINE_BINS = 32
_MIN_ZERO_PROPORTION, _MIN_ZERO_RATIO = 0.02, 3
"""Zero gets its own fine bin from this proportion of the cases, if it is also this many times as
frequent as the mean of its neighbours."""


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """The rule of a column, with its sorted distinct numbers and the case count of each."""

    rule: ColumnRule
    values: Floats
    weights: Floats

    @classmethod
    def from_rows(cls, rule: ColumnRule, values: Floats, weights: Floats | None) -> NumericColumn:
        weights = np.ones(len(values)) if weights is None else weights
        mask = is_number(values) & (weights > 0)
        return cls(rule, *count_values(values[mask], weights[mask]))

    @property
    def max_bin_count(self) -> int:
        """The most bins that the data supports. With sqrt(n) bins, an end bin has 2.5 cases."""
        range_count = len(self.rule.cuts) + 1
        if self.rule.method != "auto":
            return range_count
        case_count = max(self.weights.sum(), len(self.values))
        return max(range_count, min(MAX_FINE_BINS, len(self.values), round(math.sqrt(case_count))))

    def refine_rule(self, bin_count: int) -> ColumnRule:
        """Return the rule with about `bin_count` bins, whose cuts include the current ones."""
        rule, values = self.rule, self.values
        if bin_count <= (range_count := len(rule.cuts) + 1):
            return rule
        is_integer = bool((values == np.floor(values)).all()) and rule.content != "Numbers"
        fixed_cuts = sorted({*rule.cuts, *self._find_zero_cuts(is_integer)})
        cuts = refine_cuts(values, self.weights, fixed_cuts, bin_count)
        cuts = sorted({float(np.ceil(cut)) if is_integer else cut for cut in cuts})
        has_zero_bin = values[0] == 0 and cuts[0] == (1 if is_integer else MIN_POSITIVE)
        labels = format_bins(cuts, is_integer, has_zero_bin or rule.lowest == 0)
        censored_texts = [text for text, _ in rule.aliases]
        aliases = non_numeric_values.bin_censored_values(
            censored_texts, cuts, labels, rule.decimal or "."
        )
        return replace(
            rule,
            states=(*labels, *rule.states[range_count:]),
            cuts=tuple(cuts),
            method="cuts",
            aliases=tuple(aliases.items()),
            missing=(*rule.missing, *(text for text in censored_texts if text not in aliases)),
        )

    def build_scale(self, cuts: tuple[float, ...]) -> NumericScale:
        """Return the scale of the bins at `cuts`, whose ranges are the bins of `rule`."""
        bounds = [0, *(cuts.index(cut) + 1 for cut in self.rule.cuts), len(cuts) + 1]
        ranges = tuple(map(StateRange, self.rule.states, bounds, bounds[1:], strict=False))
        return NumericScale.from_values(self.values, self.weights, cuts, ranges)

    def _find_zero_cuts(self, is_integer: bool) -> list[float]:
        """Return the cuts that give a mass at zero its own bin, or none if there is no mass."""
        values, weights = self.values, self.weights
        index = int(np.searchsorted(values, 0))
        if index == len(values) or values[index] != 0:
            return []
        neighbour_weights = np.r_[weights[max(index - 3, 0) : index], weights[index + 1 :][:3]]
        min_weight = _MIN_ZERO_RATIO * neighbour_weights.mean()
        if weights[index] < max(min_weight, _MIN_ZERO_PROPORTION * weights.sum()):
            return []
        upper_cut = 1.0 if is_integer else MIN_POSITIVE
        return [0.0] * (index > 0) + [upper_cut] * (index + 1 < len(values))
