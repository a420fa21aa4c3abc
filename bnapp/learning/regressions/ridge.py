"""Ridge regression in which the Laplace evidence sets the prior variance of each group of terms.

The variances follow MacKay's fixed-point update. With several outputs, the information matrix is
approximated by one block per output, which also preconditions the exact Newton step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bnapp.learning.regressions.likelihoods import Likelihood, PredictionDerivatives
from bnapp.model.arrays import Floats, iter_blocks

MAX_ITERATIONS, MAX_NEWTON_STEPS, MAX_VARIANCE_UPDATES = 20, 5, 3
MAX_FLOAT64_CELLS = 1 << 20
BLOCK_CELLS = 1 << 19
# The shape of the gamma hyperprior on a group's standard deviation.
HYPERPRIOR_SHAPE = 0.7
_STEP_SIZES = tuple(0.5**power for power in range(20))


@dataclass(frozen=True)
class Prior:
    """A group of coefficients that share a normal prior with mean 0."""

    name: str
    deviation: float
    """The initial standard deviation, and the scale of its hyperprior."""
    min_deviation: float = 1e-3
    max_deviation: float = 1e3


INTERCEPT_PRIOR = Prior("intercept", 30.0, 30.0, 30.0)


@dataclass(frozen=True)
class RidgeFit:
    """The posterior mode, with shape (outputs, terms), and the Laplace approximation at it."""

    coefficients: Floats
    covariances: Floats
    """Shape (outputs, terms, terms)."""
    variances: Mapping[Prior, float]
    penalties: Floats
    likelihood: Likelihood
    derivatives: PredictionDerivatives
    log_evidence: float
    parameter_count: float
    """The effective number of coefficients."""


def get_design_dtype(term_count: int, row_count: int) -> type:
    """Return float32, which halves time and memory, for a large design matrix."""
    is_small = term_count <= 24 or term_count * row_count <= MAX_FLOAT64_CELLS
    return np.float64 if is_small else np.float32


def get_rank_ratio(output_count: int) -> float:
    """Return the proportion of outputs that are identified: a softmax has a redundant one."""
    return max(output_count - 1, 1) / output_count


def multiply_design(left: np.ndarray, design: np.ndarray) -> Floats:
    """Return `left @ design` in float64, without converting `design`."""
    # Unlike `@`, `dot` uses BLAS for an inner dimension of 1 too.
    return left.astype(design.dtype, copy=False).dot(design).astype(np.float64, copy=False)


def compute_grams(design: np.ndarray, curvature: Floats) -> Floats:
    """Return the information matrix of each output, for `design` of shape (terms, rows)."""
    grams = np.zeros((len(curvature), len(design), len(design)))
    # The floor prevents subnormal float32 products, which are slow.
    roots = np.sqrt(curvature + 1e-14).astype(design.dtype, copy=False)
    for rows in iter_blocks(design.shape[1], max(BLOCK_CELLS // len(design), 1024)):
        for gram, root in zip(grams, roots, strict=True):
            scaled = design[:, rows] * root[rows]
            gram += scaled @ scaled.T
    return grams


def fit_ridge(
    design: np.ndarray,
    priors: Sequence[Prior],
    likelihood: Likelihood,
    warm_start: RidgeFit | None = None,
    tolerance: float = 0.01,
) -> RidgeFit:
    """Fit the rows of `design`, the first of which is the intercept, with one prior each.

    `warm_start` is a fit of the first rows of `design`. `tolerance` is in nats per output.
    """
    variances = warm_start.variances if warm_start else {}
    initial = warm_start.coefficients if warm_start else likelihood.get_intercepts()[:, None]
    coefficients = np.zeros((len(initial), len(design)))
    coefficients[:, : initial.shape[1]] = initial
    if len(coefficients) > 1:
        coefficients = coefficients - coefficients.mean(axis=0)
    group_indices = {prior: index for index, prior in enumerate(dict.fromkeys(priors))}
    groups = np.array([group_indices[prior] for prior in priors])
    group_variances = np.array(
        [variances.get(prior, prior.deviation**2) for prior in group_indices]
    )
    limits = np.array(
        [(prior.deviation, prior.min_deviation, prior.max_deviation) for prior in group_indices]
    )
    rank_ratio = get_rank_ratio(len(coefficients))
    tolerance *= max(len(coefficients) - 1, 1)
    jitter = 10 * np.finfo(design.dtype).eps
    predictions = multiply_design(coefficients, design)
    derivatives = likelihood.compute_derivatives(predictions)
    for iteration in range(MAX_ITERATIONS + 1):
        grams = compute_grams(design, derivatives.curvature)
        scores = multiply_design(derivatives.gradient, design.T)
        for update_count in range(MAX_VARIANCE_UPDATES + 1):
            penalties = 1 / group_variances[groups]
            covariances, log_determinant = _invert_blocks(grams, penalties, jitter)
            gradient = scores - penalties * coefficients
            step = np.matvec(covariances, gradient)
            dofs = rank_ratio * (1 - penalties * covariances.diagonal(0, 1, 2)).sum(axis=0)
            updated_variances, gain = _update_variances(
                group_variances, limits, groups, coefficients + step, dofs
            )
            if gain < tolerance or update_count == MAX_VARIANCE_UPDATES:
                break
            group_variances = updated_variances
        is_converged = np.vdot(step, gradient) < 2 * tolerance
        if iteration == MAX_ITERATIONS or (iteration and is_converged):
            break
        for step_count in range(MAX_NEWTON_STEPS):
            # With one output, `covariances` is exact until the first step changes the curvature.
            if step_count or len(step) > 1 or design.dtype != np.float64:
                step = _solve_newton_step(design, derivatives, penalties, covariances, gradient)
            change = multiply_design(step, design)
            objective = derivatives.log_likelihood - (penalties * coefficients**2).sum() / 2
            for step_size in _STEP_SIZES:
                trial = coefficients + step_size * step
                trial_predictions = predictions + step_size * change
                derivatives = likelihood.compute_derivatives(trial_predictions)
                gain = derivatives.log_likelihood - (penalties * trial**2).sum() / 2 - objective
                if gain > -tolerance / 10:
                    break
            coefficients, predictions = trial, trial_predictions
            # If the quadratic model predicted the gain, the step has reached the mode.
            if abs(gain - np.vdot(step, gradient) / 2) < tolerance:
                break
            gradient = multiply_design(derivatives.gradient, design.T) - penalties * coefficients
        updated_likelihood = likelihood.update_dispersion(predictions, dofs.sum())
        if updated_likelihood is not likelihood:
            likelihood = updated_likelihood
            derivatives = likelihood.compute_derivatives(predictions)
    occam_factor = rank_ratio * (len(coefficients) * np.log(penalties).sum() - log_determinant)
    return RidgeFit(
        coefficients,
        covariances,
        {**variances, **dict(zip(group_indices, group_variances, strict=True))},
        penalties,
        likelihood,
        derivatives,
        derivatives.log_likelihood + (occam_factor - (penalties * coefficients**2).sum()) / 2,
        float(dofs.sum()),
    )


def _invert_blocks(grams: Floats, penalties: Floats, jitter: float) -> tuple[Floats, float]:
    """Return the inverse of each penalized block, and the sum of the log determinants."""
    covariances, log_determinant = np.empty_like(grams), 0.0
    for covariance, gram in zip(covariances, grams, strict=True):
        # Rounding can make the matrix of collinear terms indefinite.
        for power in range(12):
            matrix = gram.copy()
            matrix.flat[:: len(gram) + 1] += penalties + jitter * 30.0**power * gram.diagonal()
            factor, status = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if not status:
                break
        log_determinant += 2 * np.log(factor.diagonal()).sum()
        inverse_factor = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        np.matmul(inverse_factor.T, inverse_factor, out=covariance)
    return covariances, log_determinant


def _update_variances(
    variances: Floats, limits: Floats, groups: np.ndarray, coefficients: Floats, dofs: Floats
) -> tuple[Floats, float]:
    """Return the variances after one MacKay update, and the approximate gain in log evidence."""
    scales, min_deviations, max_deviations = limits.T
    squares = np.bincount(groups, (coefficients**2).sum(axis=0)) + HYPERPRIOR_SHAPE * variances
    counts = np.bincount(groups, np.maximum(dofs, 0)) + np.sqrt(variances) / scales
    updated = np.minimum(np.maximum(squares / counts, variances / 10), variances * 10)
    updated = np.minimum(np.maximum(updated, min_deviations**2), max_deviations**2)
    return updated, float(counts @ np.log(updated / variances) ** 2 / 4)


def _solve_newton_step(
    design: np.ndarray,
    derivatives: PredictionDerivatives,
    penalties: Floats,
    covariances: Floats,
    gradient: Floats,
) -> Floats:
    """Return the Newton step by conjugate gradients, preconditioned with `covariances`."""
    step, direction, residual = np.zeros_like(gradient), np.zeros_like(gradient), gradient
    norms = [np.inf]
    for _ in range(20):
        preconditioned = np.matvec(covariances, residual)
        if len(gradient) > 1:
            # A softmax's mode sums to 0 over the outputs, where only the prior has curvature.
            preconditioned -= preconditioned.mean(axis=0)
        norms.append(np.vdot(residual, preconditioned))
        if norms[-1] <= max(0.01 * norms[1], 1e-20):
            break
        direction = preconditioned + norms[-1] / norms[-2] * direction
        change = derivatives.apply_information(multiply_design(direction, design))
        product = multiply_design(change, design.T) + penalties * direction
        step_size = norms[-1] / np.vdot(direction, product)
        step, residual = step + step_size * direction, residual - step_size * product
    return step
