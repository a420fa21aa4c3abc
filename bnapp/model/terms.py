"""The terms of a regression: products of functions of one variable, with their coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from bnapp.model.arrays import Floats, freeze_array
from bnapp.model.errors import InputError
from bnapp.model.numeric import MIN_TEXT_VALUE, Columns

FEATURE_KINDS = ("line", "curve", "lookup")
_MAX_UNROLLED = 3
"""Up to this many segments or knots, one pass for each is faster than a binary search."""


@dataclass(frozen=True)
class Feature:
    """A function of one variable, which has `values[i]` at `knots[i]`.

    A "line" and a "curve" interpolate linearly, and are 0 at a text state. Beyond the knots, a line
    continues and a curve is flat. A "lookup" is 0 anywhere but at a knot. NaN gives NaN.
    """

    variable: str
    kind: str
    knots: tuple[float, ...]
    values: tuple[float, ...]

    def __post_init__(self) -> None:
        knots, values = tuple(map(float, self.knots)), tuple(map(float, self.values))
        vars(self).update(knots=knots, values=values)
        subject = f"A feature of {self.variable!r}"
        if self.kind not in FEATURE_KINDS:
            raise InputError(f"{subject} needs a kind in {FEATURE_KINDS}, not {self.kind!r}.")
        if not all(lower < upper for lower, upper in pairwise((-np.inf, *knots, np.inf))):
            raise InputError(f"{subject} needs finite, increasing knots, not {knots}.")
        min_count = 1 if self.kind == "lookup" else 2
        if not (len(values) == len(knots) >= min_count and np.isfinite(values).all()):
            raise InputError(
                f"{subject} needs a finite value for each of at least {min_count} knots."
            )

    def evaluate(self, inputs: Floats) -> Floats:
        knots, values, inputs = self.knots, self.values, np.asarray(inputs)
        if self.kind == "lookup":
            if len(knots) <= _MAX_UNROLLED:
                # The product with 0 propagates NaN.
                matches = ((inputs == x) * y for x, y in zip(knots, values, strict=True))
                return sum(matches, inputs * 0.0)
            indices = np.searchsorted(knots, inputs).clip(max=len(knots) - 1)
            result = np.where(np.take(knots, indices) == inputs, np.take(values, indices), 0.0)
            return np.where(np.isnan(inputs), np.nan, result)
        if (is_text := inputs >= MIN_TEXT_VALUE).any():
            return self.evaluate(np.where(is_text, knots[0], inputs)) * ~is_text
        if 0 < len(self._segments) <= _MAX_UNROLLED:
            rises = ((inputs.clip(*bounds) - x) * slope for x, slope, bounds in self._segments)
            return sum(rises, np.array(values[0]))
        result = np.interp(inputs, knots, values)
        if self.kind == "line":
            slopes = np.diff(values) / np.diff(knots)
            result += np.minimum(inputs - knots[0], 0) * slopes[0]
            result += np.maximum(inputs - knots[-1], 0) * slopes[-1]
        return result

    def compute_slopes(self, inputs: Floats) -> Floats:
        """Return the derivative of a line at each of `inputs`."""
        slopes = np.diff(self.values) / np.diff(self.knots)
        return slopes[np.searchsorted(self.knots[1:-1], inputs, "right")]

    @cached_property
    def _segments(self) -> list[tuple[float, float, tuple[float, float]]]:
        """The first knot, the slope and the bounds of each segment that is not flat."""
        knots, slopes = self.knots, (np.diff(self.values) / np.diff(self.knots)).tolist()
        bounds = pairwise((-np.inf, *knots[1:-1], np.inf) if self.kind == "line" else knots)
        return [segment for segment in zip(knots, slopes, bounds, strict=False) if segment[1]]


type Term = tuple[Feature, ...]
"""A product of features. The empty product is the intercept."""


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """The sum of `terms` times `coefficients`, which has the shape (terms, outputs)."""

    terms: tuple[Term, ...]
    coefficients: Floats

    def __post_init__(self) -> None:
        terms, coefficients = tuple(map(tuple, self.terms)), freeze_array(self.coefficients)
        vars(self).update(terms=terms, coefficients=coefficients)
        if coefficients.ndim != 2 or len(coefficients) != len(terms) or not coefficients.size:
            shape = coefficients.shape
            raise InputError(f"`coefficients` needs a row for each of {len(terms)} terms: {shape}.")
        if not np.isfinite(coefficients).all():
            raise InputError("`coefficients` must be finite numbers.")

    @classmethod
    def from_constant(cls, *values: float) -> LinearPredictor:
        return cls(((),), np.array([values]))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feature.variable for term in self.terms for feature in term))

    @property
    def output_count(self) -> int:
        return self.coefficients.shape[1]

    def evaluate(self, columns: Columns) -> Floats:
        """Return an array with the broadcast shape of the used `columns`, then the outputs."""
        # Terms of one shape are summed first, as the shapes on a grid are much smaller than it.
        sums: dict[tuple[int, ...], Floats] = {}
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            factors = (feature.evaluate(columns[feature.variable]) for feature in term)
            product = reduce(np.multiply, factors) if term else np.ones(())
            contribution = np.multiply.outer(coefficients, product)
            if (shape := np.shape(product)) in sums:
                sums[shape] += contribution
            else:
                sums[shape] = contribution
        arrays = (np.moveaxis(array, 0, -1) for array in sorted(sums.values(), key=np.size))
        return reduce(np.add, arrays)

    def rename_variables(self, names: Mapping[str, str]) -> LinearPredictor:
        """Return a copy in which each key of `names` is replaced with its value."""
        terms = (
            tuple(replace(f, variable=names.get(f.variable, f.variable)) for f in term)
            for term in self.terms
        )
        return LinearPredictor(tuple(terms), self.coefficients)

    def __reduce__(self) -> tuple[Any, ...]:
        return LinearPredictor, (self.terms, self.coefficients)

    def __repr__(self) -> str:
        """Every number is included, because a network's fingerprint is a digest of this text."""
        return f"LinearPredictor({self.terms}, {self.coefficients.tolist()})"
