"""The design matrix. Column names are only looked up, never parsed as a formula."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnapp.model.arrays import Floats, Ints
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.immutable import freeze_fields
from bnapp.regression.columns import Feature
from bnapp.regression.observations import group_rows

MAX_TERMS, MAX_CELLS = 200, 10_000_000


@dataclass(frozen=True)
class RegressionTerm:
    name: str
    predictor: str = ""
    level: str = ""
    baseline: str = ""
    centre: float = 0.0
    scale: float = 1.0
    """The matrix stores (value - centre) / scale."""
    per: float = 1.0
    """The increment of a numeric predictor, a power of ten, that its odds ratio refers to."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    terms: tuple[RegressionTerm, ...]
    """The intercept comes first."""
    matrix: Floats
    """One row for each distinct covariate pattern."""
    pattern: Ints
    """For each observation, the index of its row in `matrix`."""

    def __post_init__(self) -> None:
        freeze_fields(self)


def build_design(
    features: Sequence[Feature], row_count: int, baselines: Mapping[str, object], standardise: bool
) -> DesignMatrix:
    pattern, first_rows = group_rows([feature.values for feature in features], row_count)
    domains = {feature: np.unique(feature.values) for feature in features}
    widths = {f.name: len(domain) - 1 if f.levels else 1 for f, domain in domains.items()}
    if (width := 1 + sum(widths.values())) > MAX_TERMS or width * len(first_rows) > MAX_CELLS:
        raise TooLargeError(
            f"The model would have {width:,} coefficients for {len(first_rows):,} distinct rows. "
            f"The limits are {MAX_TERMS} coefficients and {MAX_CELLS:,} coefficients times rows. "
            f"Remove a predictor such as {max(widths, key=widths.__getitem__)!r}, or merge labels."
        )
    terms = [RegressionTerm("Intercept")]
    columns: list[np.ndarray] = [np.ones(len(first_rows))]
    for feature, domain in domains.items():
        name, values = feature.name, feature.values[first_rows]
        if len(domain) < 2:
            raise InputError(
                f"{name!r} is {feature.format_value(domain[0])} in every usable row, so its effect "
                "cannot be estimated. Remove it from the predictors."
            )
        if not feature.levels:
            term = _build_numeric_term(feature, domain, standardise)
            terms.append(term)
            columns.append((values - term.centre) / term.scale)
            continue
        baseline_code = feature.get_level_index(baselines[name]) if name in baselines else domain[0]
        baseline = feature.format_value(baseline_code)
        if baseline_code not in domain:
            raise InputError(f"No usable row has {name!r} = {baseline!r}. Change `baselines`.")
        for code in domain[domain != baseline_code]:
            level = feature.format_value(code)
            terms.append(RegressionTerm(f"{name} = {level}", name, level, baseline))
            columns.append(values == code)
    return DesignMatrix(tuple(terms), np.column_stack(columns), pattern)


def _build_numeric_term(feature: Feature, domain: Floats, standardise: bool) -> RegressionTerm:
    """Standardise the predictor if requested, so that its prior does not depend on its units."""
    predictor = feature.name
    name = f"{predictor} (predictor)" if predictor in ("Intercept", "phi") else predictor
    if np.array_equal(domain, [0, 1]):
        return RegressionTerm(name, predictor, "1", "0")
    if not (np.abs(domain).max() < 1e100 and domain[-1] - domain[0] > 1e-100):
        bounds = f"{domain[0]:g} to {domain[-1]:g}"
        raise InputError(f"Column {predictor!r} ({bounds}) is too large or too small. Rescale it.")
    mean, sd = float(feature.values.mean()), float(feature.values.std())
    increment = 10.0 ** math.floor(math.log10(2.5 * sd))
    centre, scale = (mean, sd) if standardise else (0.0, 1.0)
    return RegressionTerm(name, predictor, centre=centre, scale=scale, per=increment)
