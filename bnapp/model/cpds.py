"""Regressions as conditional probability distributions (CPDs).

Every method takes the parents as `Columns` whose arrays broadcast. With `average=True`, their first
axis holds equally probable values of the parents, and the result is the average over that axis.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.random import Generator

from bnapp.model.arrays import Floats, Ints
from bnapp.model.errors import InputError
from bnapp.model.numeric import Columns, NumericScale, NumericSummary, is_number, summarise_points
from bnapp.model.terms import Feature, LinearPredictor

_MIN_BIN_PROBABILITY = 1e-15
"""No bin is impossible merely because its probability underflows."""
_MAX_LOG_SCALE = 300
_NORMAL_SCORES = np.linspace(-4.5, 4.5, 73)

type RegressionCPD = LogisticCPD | NumericCPD


class CPD(Protocol):
    """The distribution of a variable's value given those of its parents."""

    def compute_log_likelihood(self, values: Floats, columns: Columns) -> Floats:
        """Return the log probability of each value, or its log density if it is continuous."""

    def sample(self, columns: Columns, count: int, rng: Generator) -> Floats:
        """Draw `count` values. Each of `columns` has that length, or is a scalar."""


@dataclass(frozen=True, eq=False)
class LogisticCPD:
    """A categorical variable: P(state k) is proportional to exp(output k of `logits`)."""

    logits: LinearPredictor

    @property
    def variables(self) -> tuple[str, ...]:
        return self.logits.variables

    def compute_probabilities(self, columns: Columns, average: bool = False) -> Floats:
        """Return the probabilities, with the states on the last axis."""
        logits = self.logits.evaluate(columns)
        weights = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -690))
        weights /= weights.sum(axis=-1, keepdims=True)
        return weights.mean(axis=0) if average and self.variables else weights

    def compute_log_likelihood(
        self, values: Floats, columns: Columns, average: bool = False
    ) -> Floats:
        return np.log(_select_states(self.compute_probabilities(columns, average), values))

    def sample(self, columns: Columns, count: int, rng: Generator) -> Floats:
        return draw_states(self.compute_probabilities(columns), count, rng).astype(float)

    def rename_variables(self, names: Mapping[str, str]) -> LogisticCPD:
        return LogisticCPD(self.logits.rename_variables(names))


@dataclass(frozen=True)
class NormalMixture:
    """A mixture of normal distributions. The default is the standard normal."""

    weights: tuple[float, ...] = (1.0,)
    means: tuple[float, ...] = (0.0,)
    deviations: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        vars(self).update({name: tuple(map(float, values)) for name, values in vars(self).items()})
        is_valid = len(self.weights) == len(self.means) == len(self.deviations) > 0
        is_valid = is_valid and all(map(math.isfinite, self.means + self.deviations))
        if not (is_valid and min(self.weights + self.deviations) > 0):
            raise InputError(f"Each component needs a positive weight and deviation: {self}.")
        if not abs(sum(self.weights) - 1) < 1e-6:
            raise InputError(f"`weights` must add up to 1, not {sum(self.weights):g}.")

    @cached_property
    def quantiles(self) -> Floats:
        """The quantiles that correspond to the standard normal's `_NORMAL_SCORES`."""
        from scipy.special import ndtr

        means, deviations = np.array(self.means), np.array(self.deviations)
        grid = np.sort(means + deviations * np.linspace(-6, 6, 769)[:, None], axis=None)
        cdf = ndtr((grid[:, None] - means) / deviations) @ self.weights
        return np.interp(ndtr(_NORMAL_SCORES), cdf, grid)


@dataclass(frozen=True, eq=False)
class NumericCPD:
    """A numeric variable y: transform(y) = location + exp(log_scale) * noise.

    The result is clipped to `minimum` and `maximum`, and rounded if `is_integer`. If there are
    `atoms` (values with a mass of their own, such as 0 or a text state), `selector` first chooses
    between this continuous part, its state 0, and each atom.
    """

    location: LinearPredictor
    log_scale: LinearPredictor
    transform: Feature | None = None
    noise: NormalMixture = field(default_factory=NormalMixture)
    atoms: tuple[float, ...] = ()
    selector: LogisticCPD | None = None
    minimum: float = -math.inf
    maximum: float = math.inf
    is_integer: bool = False

    def __post_init__(self) -> None:
        bounds = {"minimum": float(self.minimum), "maximum": float(self.maximum)}
        vars(self).update(bounds, atoms=tuple(map(float, self.atoms)))
        vars(self).update(is_integer=bool(self.is_integer))
        selector_count = self.selector.logits.output_count if self.selector else 1
        if selector_count != len(self.atoms) + 1 or not all(map(math.isfinite, self.atoms)):
            raise InputError(f"`selector` needs one more output than finite `atoms` {self.atoms}.")
        if self.location.output_count != 1 or self.log_scale.output_count != 1:
            raise InputError("`location` and `log_scale` must each have one output.")
        if (line := self.transform) and (line.kind != "line" or min(np.diff(line.values)) <= 0):
            raise InputError(f"`transform` must be an increasing line, not {line}.")
        if not self.minimum <= self.maximum:
            raise InputError(f"minimum={self.minimum:g} exceeds maximum={self.maximum:g}.")

    @property
    def variables(self) -> tuple[str, ...]:
        names = self.location.variables + self.log_scale.variables
        return tuple(dict.fromkeys(names + (self.selector.variables if self.selector else ())))

    def compute_bin_probabilities(
        self, columns: Columns, scale: NumericScale, state_count: int, average: bool = False
    ) -> Floats:
        """Return the probability of each bin and text state, on the last axis."""
        from scipy.special import ndtr

        cuts = np.array(scale.cuts)
        edges = self._transform_numbers(np.ceil(cuts) - 0.5 if self.is_integer else cuts)
        edges = np.select([cuts <= self.minimum, cuts > self.maximum], [-np.inf, np.inf], edges)
        cdf: Floats = np.zeros(())
        for weight, mean, deviation in self._list_components(columns, average):
            cdf = cdf + weight * ndtr((edges - mean[..., None]) / deviation[..., None])
        table = np.maximum(np.diff(cdf, prepend=0, append=1), _MIN_BIN_PROBABILITY)
        if state_count > scale.bin_count:
            table = np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, state_count - len(cuts) - 1)])
        if self.selector:
            parts = self.selector.compute_probabilities(columns, average)
            indicators = np.eye(state_count)[scale.find_states(self.atoms)]
            table = table * parts[..., :1] + parts[..., 1:] @ indicators
        return table / table.sum(axis=-1, keepdims=True)

    def compute_log_likelihood(
        self, values: Floats, columns: Columns, average: bool = False
    ) -> Floats:
        values = np.asarray(values, float)
        numbers = np.where(is_number(values), values, 0.0)
        result: Floats | None = None
        for weight, mean, deviation in self._list_components(columns, average):
            term = math.log(weight) + self._compute_log_density(numbers, mean, deviation)
            result = term if result is None else np.logaddexp(result, term)
        assert result is not None
        result = np.where(is_number(values), result, -np.inf)
        if not self.selector:
            return result
        parts = find_selector_states(values, self.atoms)
        log_parts = self.selector.compute_log_likelihood(parts, columns, average)
        return np.where(parts == 0, result, 0) + log_parts

    def sample(self, columns: Columns, count: int, rng: Generator) -> Floats:
        noise = self.noise
        components = draw_states(np.array(noise.weights), count, rng)
        errors = rng.standard_normal(count) * np.take(noise.deviations, components)
        location, scale = self._evaluate_moments(columns)
        values = self._invert_scores(location + scale * (errors + np.take(noise.means, components)))
        values = np.round(values) if self.is_integer else values
        if not self.selector:
            return values
        parts = draw_states(self.selector.compute_probabilities(columns), count, rng)
        return np.where(parts == 0, values, np.take((0.0, *self.atoms), parts))

    def summarise(self, columns: Columns) -> NumericSummary:
        """Summarize the distribution for each case of `columns`, given that there is a number."""
        location, scale = self._evaluate_moments(columns)
        points = self._invert_scores(location[..., None] + scale[..., None] * self.noise.quantiles)
        weights = np.exp(-(_NORMAL_SCORES**2) / 2)
        if self.selector:
            parts = self.selector.compute_probabilities(columns)
            shape = np.broadcast_shapes(points.shape[:-1], parts.shape[:-1])
            # Each atom is repeated, so that quantiles do not interpolate across its mass.
            indices = np.flatnonzero(is_number(self.atoms)).repeat(3)
            atom_weights = parts[..., indices + 1] * np.resize([1e-9, 1, 1e-9], len(indices))
            points, weights = (
                np.concatenate([np.broadcast_to(a, (*shape, a.shape[-1])) for a in pair], axis=-1)
                for pair in (
                    (points, np.take(self.atoms, indices)),
                    (weights / weights.sum() * parts[..., :1], atom_weights),
                )
            )
            order = points.argsort(axis=-1, kind="stable")
            points, weights = (np.take_along_axis(array, order, -1) for array in (points, weights))
        return summarise_points(points, weights, self.is_integer)

    def rename_variables(self, names: Mapping[str, str]) -> NumericCPD:
        location, log_scale = (p.rename_variables(names) for p in (self.location, self.log_scale))
        selector = self.selector and self.selector.rename_variables(names)
        return replace(self, location=location, log_scale=log_scale, selector=selector)

    def _evaluate_moments(self, columns: Columns) -> tuple[Floats, Floats]:
        log_scale = self.log_scale.evaluate(columns)[..., 0].clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE)
        return self.location.evaluate(columns)[..., 0], np.asarray(np.exp(log_scale))

    def _list_components(
        self, columns: Columns, average: bool
    ) -> list[tuple[float, Floats, Floats]]:
        """Return the weight, mean and deviation of each normal component of transform(y).

        Averaging adds the location's variance to each component. Unlike a mixture over the few
        averaged points, this leaves no gaps where the noise is narrower than a parent's bin.
        """
        (location, scale), spread = self._evaluate_moments(columns), np.zeros(())
        if average and location.ndim:
            location, spread = location.mean(axis=0), location.std(axis=0)
        if average and scale.ndim:
            scale = np.sqrt((scale**2).mean(axis=0))
        noise = self.noise
        return [
            (weight, np.asarray(location + scale * mean), np.asarray(np.hypot(scale * sd, spread)))
            for weight, mean, sd in zip(noise.weights, noise.means, noise.deviations, strict=True)
        ]

    def _compute_log_density(self, numbers: Floats, mean: Floats, deviation: Floats) -> Floats:
        if self.is_integer:
            from scipy.special import log_ndtr

            lower = np.where(
                numbers == self.minimum, -np.inf, self._transform_numbers(numbers - 0.5)
            )
            upper = np.where(
                numbers == self.maximum, np.inf, self._transform_numbers(numbers + 0.5)
            )
            lower, upper = (lower - mean) / deviation, (upper - mean) / deviation
            # Reflect into the lower tail, where the CDF keeps its precision.
            lower, upper = np.minimum(lower, -upper), np.minimum(upper, -lower)
            log_upper = log_ndtr(np.maximum(upper, -1e150))
            ratio = np.minimum(log_ndtr(lower) - log_upper, -1e-300)
            return log_upper + np.log(-np.expm1(ratio))
        scores = ((self._transform_numbers(numbers) - mean) / deviation).clip(-1e150, 1e150)
        log_density = -(scores**2) / 2 - np.log(deviation) - math.log(2 * math.pi) / 2
        if self.transform:
            return log_density + np.log(self.transform.compute_slopes(numbers))
        return log_density

    def _transform_numbers(self, numbers: Floats) -> Floats:
        return self.transform.evaluate(numbers) if self.transform else numbers

    def _invert_scores(self, scores: Floats) -> Floats:
        if line := self.transform:
            scores = Feature(line.variable, "line", line.values, line.knots).evaluate(scores)
        return np.clip(scores, self.minimum, self.maximum)


def find_selector_states(values: Floats, atoms: Sequence[float]) -> np.ndarray:
    """Return the selector's state for each value: 0, or 1 plus the index of its atom."""
    states = np.zeros(np.shape(values), np.intp)
    for index, atom in enumerate(atoms, 1):
        states[values == atom] = index
    return states


def draw_states(probabilities: Floats, count: int, rng: Generator) -> Ints:
    """Draw `count` codes from one distribution, or one from each row of `probabilities`."""
    cdf = probabilities.cumsum(axis=-1)
    return (cdf[..., :-1] <= (rng.random(count) * cdf[..., -1])[:, None]).sum(axis=-1)


def _select_states(probabilities: Floats, codes: Floats) -> Floats:
    """Return `probabilities[..., code]`, with the leading axes broadcast against `codes`."""
    indices = np.asarray(codes).astype(np.intp)
    shape = np.broadcast_shapes(probabilities.shape[:-1], indices.shape)
    probabilities = np.broadcast_to(probabilities, (*shape, probabilities.shape[-1]))
    return np.take_along_axis(probabilities, np.broadcast_to(indices, shape)[..., None], -1)[..., 0]
