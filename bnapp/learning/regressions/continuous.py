"""The continuous part of a numeric child: its transform, location, scale and noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bnapp.learning.regressions.averaging import average_predictors
from bnapp.learning.regressions.likelihoods import (
    Likelihood,
    LocationLikelihood,
    ScaleLikelihood,
    estimate_variance,
)
from bnapp.learning.regressions.mixtures import (
    COMPONENT_COUNTS,
    compute_moment_scores,
    fit_mixture,
    is_normal,
)
from bnapp.learning.regressions.predictors import (
    LINEAR_PRIOR,
    FittedPredictor,
    Regressors,
    refit_predictor,
    select_predictor,
)
from bnapp.learning.regressions.sampling import (
    draw_uniforms,
    get_central_range,
    get_quantiles,
    sample_row_indices,
)
from bnapp.learning.regressions.support import add_bounds, estimate_resolution
from bnapp.learning.regressions.transforms import apply_transform, compute_slopes, list_transforms
from bnapp.model.arrays import Floats
from bnapp.model.cpds import NormalMixture, NumericCPD
from bnapp.model.numeric import Columns, count_values
from bnapp.model.terms import Feature, LinearPredictor

PILOT_ROWS = 2500
# A row with a numeric child is more informative than one with a categorical child.
MAX_NUMERIC_SEARCH_CELLS = 20_000
# The skewness, in standard errors, below which no transform is tried.
MIN_SKEWNESS_SCORE = 2.0
# The gain in nats that a transform needs, and each coefficient that it adds.
TRANSFORM_COST, PARAMETER_COST = 6.0, 4.0
PILOT_COMPONENT_COUNTS = (2, 3, 5, 8)
MAX_RELATIVE_PRECISION = 100.0
# Below this ratio of noise to spread, the slope at the end of a curve is reliable beyond the data.
MAX_EXTRAPOLATED_NOISE = 0.05
DEQUANTIZED_ROWS, MAX_COPIES = 10_000, 32

type Fitter = Callable[[Likelihood], FittedPredictor]


@dataclass(frozen=True)
class _Moments:
    """The location and scale of the transformed child, and their values in each row."""

    location: LinearPredictor
    log_scale: LinearPredictor
    locations: Floats
    scales: Floats
    residuals: Floats
    """Standardized, and inflated to the size of errors on new rows."""
    parameter_count: float

    @property
    def has_constant_scale(self) -> bool:
        return not self.log_scale.variables


def fit_continuous(
    regressors: Regressors, child: str, numbers: Floats, thorough: bool
) -> NumericCPD:
    """Return a CPD without atoms. It is linear Gaussian unless the data contradicts that."""
    weights, resolution = regressors.weights, estimate_resolution(numbers)
    is_integer = bool((numbers == np.floor(numbers)).all())
    resolution = max(resolution, float(is_integer))
    regressors = replace(regressors, max_search_cells=MAX_NUMERIC_SEARCH_CELLS)
    transform, moments = _choose_transform(regressors, child, numbers, resolution)
    if moments is None or thorough:
        moments = _select_moments(regressors, apply_transform(transform, numbers), thorough)
    cpd = _build_cpd(moments, transform, numbers, weights, resolution, COMPONENT_COUNTS)
    rows = sample_row_indices(len(numbers), PILOT_ROWS // 3)
    scales = np.exp(cpd.log_scale.coefficients[0, 0] - moments.log_scale.coefficients[0, 0])
    cpd = replace(cpd, is_integer=is_integer)
    return add_bounds(
        cpd, numbers, moments.locations[rows], scales * moments.scales[rows], weights.sum()
    )


def refit_continuous(
    cpd: NumericCPD, columns: Columns, numbers: Floats, weights: Floats
) -> NumericCPD:
    """Estimate the location, scale and noise of `cpd` again, and keep everything else."""
    precisions = np.ones(len(numbers))
    if cpd.log_scale.variables:
        precisions = _get_precisions(np.exp(cpd.log_scale.evaluate(columns)[:, 0]))
    moments = _fit_moments(
        apply_transform(cpd.transform, numbers),
        weights,
        precisions,
        partial(refit_predictor, cpd.location, columns),
        partial(refit_predictor, cpd.log_scale, columns),
    )
    resolution = max(estimate_resolution(numbers), float(cpd.is_integer))
    counts = tuple(count for count in COMPONENT_COUNTS if count <= len(cpd.noise.weights))
    fitted = _build_cpd(moments, cpd.transform, numbers, weights, resolution, counts)
    return replace(cpd, location=fitted.location, log_scale=fitted.log_scale, noise=fitted.noise)


def _get_precisions(scales: Floats) -> Floats:
    return np.minimum((np.median(scales) / scales) ** 2, MAX_RELATIVE_PRECISION)


def _select_moments(regressors: Regressors, values: Floats, thorough: bool) -> _Moments:
    regressors = regressors.unclip_parents(values)
    fit_scale = partial(select_predictor, regressors, linear_prior=None)
    fit_location = partial(select_predictor, regressors)
    weights, precisions = regressors.weights, np.ones(len(values))
    if thorough:
        fit_location = partial(average_predictors, regressors)
        return _fit_moments(values, weights, precisions, fit_location, fit_scale)
    moments = _fit_moments(values, weights, precisions, fit_location, fit_scale)
    if moments.has_constant_scale:
        return moments
    # Unequal variances invalidate the evidence for the location's terms, so select them again.
    return _fit_moments(values, weights, _get_precisions(moments.scales), fit_location, fit_scale)


def _fit_moments(
    values: Floats, weights: Floats, precisions: Floats, fit_location: Fitter, fit_scale: Fitter
) -> _Moments:
    rows = sample_row_indices(len(values), PILOT_ROWS // 3)
    distinct_values, counts = count_values(values[rows], weights[rows])
    center = float(get_quantiles(distinct_values, counts, 0.5))
    low, high = get_central_range(distinct_values, counts)
    unit = (high - low) / 3.29 or float(np.ptp(values)) or abs(center) or 1.0
    scores = ((values - center) / unit).clip(-1e100, 1e100)
    location = fit_location(LocationLikelihood(weights, scores, precisions))
    case_count = weights.sum()
    dof = max(case_count - location.parameter_count, case_count / 10)
    residuals = (scores - location.predictions[0]) * math.sqrt(case_count / dof)

    deviation = math.sqrt(estimate_variance(residuals**2, weights))
    magnitudes = (np.abs(residuals) / deviation).clip(0.01, 8.0)
    mean_magnitude = weights @ magnitudes / case_count
    dispersion = max(weights @ (magnitudes / mean_magnitude - 1) ** 2 / case_count, 0.3)
    scale = fit_scale(ScaleLikelihood(weights, magnitudes, dispersion=dispersion))
    scales = deviation * np.exp(scale.predictions[0])
    # The scale is flat beyond the data, where a line would change it exponentially.
    log_scale, predictor = _replace_kind(scale.predictor, "line", "curve"), location.predictor
    if deviation < MAX_EXTRAPOLATED_NOISE:
        predictor = _replace_kind(predictor, "curve", "line")
    return _Moments(
        _rescale_predictor(predictor, center, unit),
        _rescale_predictor(log_scale, math.log(unit * deviation)),
        center + unit * location.predictions[0],
        unit * scales,
        residuals / scales,
        location.parameter_count + scale.parameter_count,
    )


def _rescale_predictor(
    predictor: LinearPredictor, offset: float, factor: float = 1.0
) -> LinearPredictor:
    coefficients = predictor.coefficients * factor
    coefficients[0] += offset
    return LinearPredictor(predictor.terms, coefficients)


def _replace_kind(predictor: LinearPredictor, old_kind: str, new_kind: str) -> LinearPredictor:
    """Change how features continue beyond their outer knots, the extremes of the data."""
    terms = (
        tuple(replace(item, kind=new_kind) if item.kind == old_kind else item for item in term)
        for term in predictor.terms
    )
    return LinearPredictor(tuple(terms), predictor.coefficients)


def _dequantize_residuals(
    moments: _Moments,
    transform: Feature | None,
    numbers: Floats,
    weights: Floats,
    resolution: float,
) -> tuple[Floats, Floats]:
    """Spread the residuals and weights over the rounding intervals, so no component fits a tie."""
    if not resolution:
        return moments.residuals, weights
    copy_count = min(max(DEQUANTIZED_ROWS // len(numbers), 1), MAX_COPIES)
    starts = draw_uniforms(len(numbers))
    offsets = ((np.arange(copy_count)[:, None] + starts) / copy_count - 0.5) * resolution
    changes = apply_transform(transform, numbers + offsets) - apply_transform(transform, numbers)
    residuals = moments.residuals + changes / moments.scales
    return residuals.ravel(), np.tile(weights / copy_count, copy_count)


def _build_cpd(
    moments: _Moments,
    transform: Feature | None,
    numbers: Floats,
    weights: Floats,
    resolution: float,
    component_counts: tuple[int, ...],
) -> NumericCPD:
    sample = _dequantize_residuals(moments, transform, numbers, weights, resolution)
    if component_counts and not is_normal(*sample):
        noise, _ = fit_mixture(*sample, component_counts)
        if len(noise.weights) > 1:
            return NumericCPD(moments.location, moments.log_scale, transform, noise)
    variance = max(np.average(moments.residuals**2, weights=weights), 1e-4)
    log_scale = _rescale_predictor(moments.log_scale, math.log(variance) / 2)
    return NumericCPD(moments.location, log_scale, transform, NormalMixture())


def _choose_transform(
    regressors: Regressors, child: str, numbers: Floats, resolution: float
) -> tuple[Feature | None, _Moments | None]:
    """Compare the best transform with none. Return its moments too, if fitted to all rows."""
    rows = sample_row_indices(len(numbers), PILOT_ROWS)
    is_sample = not isinstance(rows, slice)
    pilot = replace(regressors.select_rows(rows), source=regressors) if is_sample else regressors
    extremes = float(numbers.min()), float(numbers.max())
    numbers, weights = numbers[rows], pilot.weights
    if not (transform := _propose_transform(pilot, child, numbers, resolution, extremes)):
        return None, None
    results = []
    for choice in (None, transform):
        moments = _select_moments(pilot, apply_transform(choice, numbers), thorough=False)
        sample = _dequantize_residuals(moments, choice, numbers, weights, resolution)
        _, score = fit_mixture(*sample, () if is_normal(*sample) else PILOT_COMPONENT_COUNTS)
        score += weights @ np.log(compute_slopes(choice, numbers) / moments.scales)
        score -= PARAMETER_COST * moments.parameter_count + TRANSFORM_COST * bool(choice)
        results.append((score, choice, None if is_sample else moments))
    return max(results, key=lambda result: result[0])[1:]


def _propose_transform(
    pilot: Regressors, child: str, numbers: Floats, resolution: float, extremes: tuple[float, float]
) -> Feature | None:
    """Return the transform with the best Box-Cox profile likelihood, if the identity is worse."""
    weights, case_count = pilot.weights, pilot.weights.sum()
    if abs(compute_moment_scores(numbers, weights)[0]) < MIN_SKEWNESS_SCORE:
        return None
    transforms = [None, *list_transforms(child, numbers, weights, extremes)]
    numbers = numbers + (draw_uniforms(len(numbers)) - 0.5) * resolution
    values = np.array([apply_transform(transform, numbers) for transform in transforms])
    values -= (values @ weights / case_count)[:, None]
    magnitudes = np.abs(values).max(axis=1)
    values /= magnitudes[:, None]
    if pilot.dictionaries:
        products = [(), *(product for product, _ in pilot.list_base_terms(LINEAR_PRIOR))]
        design = pilot.space.evaluate(products, np.float64)
        weighted = design * weights
        gram = weighted @ design.T + 0.1 * np.eye(len(design))
        values -= np.linalg.solve(gram, weighted @ values.T).T @ design
    scores = [
        weights @ np.log(compute_slopes(transform, numbers) / magnitude)
        - case_count / 2 * math.log(weights @ residuals**2 + 1e-300)
        - TRANSFORM_COST * bool(transform)
        for transform, residuals, magnitude in zip(transforms, values, magnitudes, strict=True)
    ]
    return transforms[np.argmax(scores)]
