"""The likelihoods of a linear predictor. Predictions have the shape (outputs, rows)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bnapp.model.arrays import Floats, Ints

# The pseudo-cases that are spread over all rows and states: no probability is 0 under separation
# or for an unobserved state.
PSEUDO_CASE_COUNT = 0.2
# A residual beyond this many standard deviations is winsorized. Normal noise almost never is.
OUTLIER_DEVIATIONS = 5.0
MIN_VARIANCE = 1e-12


@dataclass(frozen=True)
class PredictionDerivatives:
    """A log likelihood, its gradient and the diagonal of its information, by prediction."""

    log_likelihood: float
    gradient: Floats
    curvature: Floats

    def apply_information(self, changes: Floats) -> Floats:
        """Multiply each row's information matrix by a change in its predictions."""
        return self.curvature * changes


@dataclass(frozen=True)
class SoftmaxDerivatives(PredictionDerivatives):
    probabilities: Floats
    expected_counts: Floats

    def apply_information(self, changes: Floats) -> Floats:
        mean_changes = np.einsum("kn,kn->n", self.probabilities, changes)
        return self.expected_counts * (changes - mean_changes)


@dataclass(frozen=True)
class Likelihood(ABC):
    weights: Floats
    values: np.ndarray
    dispersion: float = field(default=1.0, kw_only=True)
    has_exact_intercepts: ClassVar[bool] = True
    """Whether `get_intercepts` is the fit of a model without other terms."""

    @abstractmethod
    def get_intercepts(self) -> Floats:
        """Return the initial intercept of each output."""

    @abstractmethod
    def compute_derivatives(self, predictions: Floats) -> PredictionDerivatives: ...

    def update_dispersion(self, predictions: Floats, parameter_count: float) -> Self:
        """Re-estimate the dispersion, if there is one, from the residuals."""
        return self

    def with_dispersion(self, dispersion: float) -> Self:
        return replace(self, dispersion=dispersion)

    def with_weights(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def select_rows(self, rows: Ints | slice) -> Self:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return replace(self, **{name: item[rows] for name, item in values.items() if np.ndim(item)})


@dataclass(frozen=True)
class CategoricalLikelihood(Likelihood):
    """`values` are codes. Two states have one output, the log odds, and more have one each."""

    state_count: int

    def get_intercepts(self) -> Floats:
        counts = np.bincount(self.values, self.weights, self.state_count)
        logits = np.log(counts + PSEUDO_CASE_COUNT / self.state_count)
        return np.diff(logits) if self.state_count == 2 else logits - logits.mean()

    @cached_property
    def _observed_counts(self) -> Floats:
        """The smoothed count of each output's state in each row."""
        smoothing = PSEUDO_CASE_COUNT / (self.weights.sum() + PSEUDO_CASE_COUNT)
        states = np.arange(int(self.state_count == 2), self.state_count)[:, None]
        targets = (self.values == states) * (1 - smoothing) + smoothing / self.state_count
        return targets * self.weights

    def compute_derivatives(self, predictions: Floats) -> PredictionDerivatives:
        weights, state_count, counts = self.weights, self.state_count, self._observed_counts
        if state_count == 2:
            logits = np.minimum(predictions, 500.0)
            odds = np.exp(logits)
            complements = 1 / (1 + odds)
            expected_counts = odds * complements * weights
            return PredictionDerivatives(
                float(np.vdot(counts, logits) + np.vdot(weights, np.log(complements))),
                counts - expected_counts,
                expected_counts * complements,
            )
        logits = predictions - predictions.max(axis=0)
        observed_sum = np.vdot(counts, logits)
        probabilities = np.exp(logits, out=logits)
        totals = probabilities.sum(axis=0)
        probabilities *= 1 / totals
        expected_counts, curvature = probabilities * weights, 1 - probabilities
        curvature *= expected_counts
        # With this factor, the diagonal is the nonzero eigenvalue for equally probable states.
        curvature *= state_count / (state_count - 1)
        log_likelihood, gradient = observed_sum - weights @ np.log(totals), counts - expected_counts
        return SoftmaxDerivatives(
            float(log_likelihood), gradient, curvature, probabilities, expected_counts
        )


@dataclass(frozen=True)
class LocationLikelihood(Likelihood):
    """Normal noise with a logarithmic loss for outliers. `values` are standardized."""

    precisions: Floats
    """The relative precision of each row."""
    has_exact_intercepts = False

    def get_intercepts(self) -> Floats:
        return np.zeros(1)

    def compute_derivatives(self, predictions: Floats) -> PredictionDerivatives:
        residuals = self.values - predictions[0]
        curvature = self.precisions * (1 / self.dispersion)
        losses = residuals * residuals
        losses *= curvature
        curvature *= self.weights
        if (outliers := np.flatnonzero(losses > OUTLIER_DEVIATIONS**2)).size:
            excess = losses[outliers] / OUTLIER_DEVIATIONS**2
            losses[outliers] = OUTLIER_DEVIATIONS**2 * (1 + np.log(excess))
            curvature[outliers] /= excess
        log_likelihood = -(self.weights @ losses + self.weights.sum() * np.log(self.dispersion)) / 2
        residuals *= curvature
        return PredictionDerivatives(float(log_likelihood), residuals[None], curvature[None])

    def update_dispersion(self, predictions: Floats, parameter_count: float) -> Self:
        squares = (self.values - predictions[0]) ** 2 * self.precisions
        return self.with_dispersion(estimate_variance(squares, self.weights, parameter_count))


@dataclass(frozen=True)
class ScaleLikelihood(Likelihood):
    """A gamma quasi-likelihood of absolute residuals with a log link, valid for any noise shape."""

    def get_intercepts(self) -> Floats:
        return np.log([np.average(self.values, weights=self.weights)])

    def compute_derivatives(self, predictions: Floats) -> PredictionDerivatives:
        ratios = self.values * np.exp(np.minimum(-predictions[0], 100.0))
        weights = self.weights / self.dispersion
        log_likelihood = -weights @ (predictions[0] + ratios)
        return PredictionDerivatives(
            float(log_likelihood), (weights * (ratios - 1))[None], weights[None]
        )


def estimate_variance(squares: Floats, weights: Floats, parameter_count: float = 0.0) -> float:
    """Return the variance of residuals with these `squares`, winsorized at OUTLIER_DEVIATIONS."""
    case_count = weights.sum()
    dof = max(case_count - parameter_count, case_count / 10)
    variance = weights @ squares / dof
    max_square = squares.max(initial=0)
    for _ in range(30):
        if (limit := OUTLIER_DEVIATIONS**2 * variance) >= max_square:
            break
        previous_variance, variance = variance, weights @ np.minimum(squares, limit) / dof
        if variance >= 0.98 * previous_variance:
            break
    return max(float(variance), MIN_VARIANCE)
