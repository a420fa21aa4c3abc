"""A generalised covariance test of conditional independence (Shah and Peters, 2020).

If u ⊥ v | S, then any function of (u, S) and any function of (v, S) have uncorrelated residuals
given S. The bias of that covariance is the product of the two regressions' errors, so it is small
if either regression is adequate. The functions are bounded powers of each variable's own residual,
which detect curves and changes of spread, and products with S, which detect interactions.

The regressions have one intercept per configuration of the categorical variables, each numeric
variable's basis, pairwise products, and splines of both fitted means for any link function. A test
uses the rows in which its variables are observed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln

from bnapp.learning.mixed.bases import (
    MAX_INDICATOR_STATES,
    Basis,
    CategoricalBasis,
    MixedData,
    NumericBasis,
    get_knot_count,
)
from bnapp.learning.mixed.designs import (
    Projection,
    bound_residuals,
    centre_columns,
    list_interactions,
    multiply_columns,
    stack_columns,
)
from bnapp.model.arrays import Bools, Floats, Ints, iter_blocks
from bnapp.model.dataset import MISSING, CountSource

MAX_TEST_ROWS = 200_000
_FIRST_STAGE_ROWS, _STAGE_RATIO, _EARLY_STOP_MARGIN = 1_000, 6, 5.0
_MIN_CASES, _MIN_CASES_PER_COLUMN, _MAX_INTERACTION_COLUMNS = 8, 10, 90
_MIN_POWER_CASES, _MIN_INDEX_CASES, _COARSE_CASES, _MIN_TENSOR_CASES = 200, 500, 1_000, 3_000
_MAX_PRODUCT_COLUMNS, _MAX_MODIFIERS = 240, 6
_BATCH_ROWS, _BLOCK_CELLS, _MAX_CACHED_CELLS = 1 << 17, 1 << 16, 1 << 24
_MIN_RESIDUAL_PROPORTION = 1e-9
_LINEAR_LEVEL_FRACTION = 0.6
_INDEX_KNOTS = np.array([-np.inf, -0.7, -0.5, -0.3, -0.15, 0, 0.15, 0.3, 0.5, 0.7, np.inf])


class CovarianceTestResult(NamedTuple):
    """The most significant group of covariances. `dof` is 0 if nothing could be tested."""

    log_p_value: float = 0.0
    """After a Bonferroni correction for the groups."""
    statistic: float = 0.0
    dof: int = 0

    @property
    def p_value(self) -> float:
        return math.exp(self.log_p_value)


@dataclass(frozen=True)
class _Features:
    """Functions of one variable. The first `linear_count` detect monotonic dependence."""

    columns: Floats
    linear_count: int
    index: Floats
    """The fitted means, of shape (means, rows)."""


class CovarianceTest:
    """Tests on one data set. As a `FamilyScore`, a positive delta rejects at `significance`."""

    def __init__(self, data: MixedData, significance: float = 0.05) -> None:
        self.data, self._log_level = data, math.log(significance)
        self.case_count, self.evaluation_count = data.case_count, 0
        self._results: dict[tuple[int, ...], CovarianceTestResult] = {}
        self._marginal_features: dict[tuple[int, int | None], Floats] = {}

    @classmethod
    def from_source(cls, data: CountSource) -> CovarianceTest:
        """Return the tests of `data`, or of a fixed sample if it has over `MAX_TEST_ROWS` rows."""
        return cls(
            MixedData.from_dataset(data.sample_rows(MAX_TEST_ROWS, np.random.default_rng(0)))
        )

    def compute_deltas(self, child: int, parents: tuple[int, ...], requested: Bools) -> Floats:
        deltas = np.full(len(requested), np.nan)
        for other in np.flatnonzero(requested).tolist():
            log_p_value = self.bound_log_p_value(child, other, parents, self._log_level)
            deltas[other] = self._log_level - log_p_value
        return deltas

    def bound_log_p_value(
        self, first: int, second: int, given: Sequence[int], log_level: float
    ) -> float:
        """Return the log p-value, or that of a sample of rows if it is far below `log_level`."""
        row_count = _FIRST_STAGE_ROWS
        while 2 * row_count < min(len(self.data), MAX_TEST_ROWS):
            log_p_value = self.run_test(first, second, given, row_count).log_p_value
            if log_p_value < log_level - _EARLY_STOP_MARGIN:
                return log_p_value
            row_count *= _STAGE_RATIO
        return self.run_test(first, second, given).log_p_value

    def run_test(
        self, first: int, second: int, given: Sequence[int], row_count: int = MAX_TEST_ROWS
    ) -> CovarianceTestResult:
        variables = (*sorted((first, second)), *sorted(given))
        if (result := self._results.get((row_count, *variables))) is None:
            self.evaluation_count += 1
            sample = self.data.select_variables(variables).select_rows(slice(row_count))
            if self.data.has_missing[list(variables)].any():
                sample = sample.select_rows(_find_complete_rows(sample.bases))
            # A text state hides the number, so its rows cannot be conditioned on it.
            for index, basis in enumerate(sample.bases[2:], 2):
                if isinstance(basis, NumericBasis) and basis.text_codes:
                    is_text = np.isin(sample.bases[index].codes, basis.text_codes)
                    sample = sample.select_rows(~is_text)
            result = self._results[row_count, *variables] = _test_pair(sample)
        return result

    def screen_candidates(
        self, child: int, parents: Sequence[int], candidates: Ints, row_count: int = MAX_TEST_ROWS
    ) -> Floats:
        """Return approximate log p-values of `candidates`, from one regression of `child`."""
        family = self.data.select_variables([child, *parents]).select_rows(slice(row_count))
        rows: slice | Ints = slice(len(family))
        if self.data.has_missing[[child, *parents]].any():
            family = family.select_rows(rows := np.flatnonzero(_find_complete_rows(family.bases)))
        log_p_values, weights = np.zeros(len(candidates)), family.weights
        if family.case_count < _MIN_CASES:
            return log_p_values
        projection = _build_projection(family.bases[1:], family, is_coarse=True)
        if (features := _build_features(family.bases[0], projection, 2)) is None:
            return log_p_values
        linear = features.columns[: features.linear_count]
        products = multiply_columns(linear[:3], _build_modifiers(family.bases[1:], len(family)))
        residuals = projection.compute_residuals(np.concatenate([features.columns, products]))
        weighted = residuals if weights is None else residuals * weights
        variances = np.einsum("kn,kn->k", weighted, residuals) / family.case_count + 1e-300
        indices = []
        for index, basis in enumerate(self.data.bases[v] for v in candidates.tolist()):
            if basis.has_many_states:
                result = _test_many_states(basis.select_rows(rows), residuals[:1], weights)
                log_p_values[index] = result.log_p_value
            elif basis.width:
                indices.append(index)
        for batch in batched(indices, max(_BATCH_ROWS // len(family), 1), strict=False):
            blocks = [self._get_marginal_features(candidates.item(index), rows) for index in batch]
            columns, sizes = np.concatenate(blocks), np.array([len(block) for block in blocks])
            squares = np.vecdot(columns, columns if weights is None else columns * weights)
            partial_squares = squares - projection.compute_explained_squares(columns)
            partial_squares = np.maximum(partial_squares, 1e-6 * squares + 1e-300)
            statistics = ((weighted @ columns.T) ** 2 / variances[:, None]).max(axis=0)
            maxima = np.maximum.reduceat(statistics / partial_squares, sizes.cumsum() - sizes)
            log_p_values[list(batch)] = np.log(sizes * len(residuals)) - maxima / 2
        return log_p_values

    def _get_marginal_features(self, variable: int, rows: slice | Ints) -> Floats:
        key = variable, rows.stop if isinstance(rows, slice) else None
        if (features := self._marginal_features.get(key)) is None:
            basis = self.data.bases[variable].select_rows(rows)
            features = _build_marginal_features(basis, self.data.has_missing[variable])
            if (
                isinstance(rows, slice)
                and features.size * len(self.data.bases) <= _MAX_CACHED_CELLS
            ):
                self._marginal_features[key] = features
        return features


def _find_complete_rows(bases: Sequence[Basis]) -> Bools:
    return np.logical_and.reduce([basis.codes != MISSING for basis in bases])


def _test_pair(data: MixedData) -> CovarianceTestResult:
    """Test the first two variables of `data` given the others."""
    if data.case_count < _MIN_CASES:
        return CovarianceTestResult()
    pair, conditions = sorted(data.bases[:2], key=attrgetter("has_many_states")), data.bases[2:]
    weights, projection = data.weights, _build_projection(conditions, data)
    power_count = 2 if data.case_count < _MIN_POWER_CASES else 4
    first, second = (_build_features(basis, projection, power_count) for basis in pair)
    if first is None or (second is None and not pair[1].has_many_states):
        return CovarianceTestResult()
    second = first if second is None else second
    residuals = projection.compute_residuals(np.concatenate([first.columns, second.columns]))
    parameter_count = projection.parameter_count
    if len(projection.design) > 1 and len(conditions) > 1 and data.case_count >= _MIN_INDEX_CASES:
        indices = [*map(bound_residuals, np.concatenate([first.index, second.index]))]
        knots = _INDEX_KNOTS[:: 1 if data.case_count >= _MIN_TENSOR_CASES else 2, None]
        ramps = [index.clip(knots[:-1], knots[1:]) for index in indices]
        splines = projection.compute_residuals(stack_columns(ramps, len(data)))
        residuals = Projection(splines, weights).compute_residuals(residuals)
        parameter_count += len(splines)
    # Residuals are smaller than the errors that they estimate.
    if (deflation := 1 - parameter_count / data.case_count) <= 0:
        return CovarianceTestResult()
    left, right = residuals[: len(first.columns)], residuals[len(first.columns) :]
    if pair[1].has_many_states:
        return _test_many_states(pair[1], left[: first.linear_count + 1], weights)
    groups = [(left[: first.linear_count], right[: second.linear_count])]
    shapes = product((first.linear_count, len(left)), (second.linear_count, len(right)))
    for left_count, right_count in list(dict.fromkeys(shapes))[1:]:
        if left_count * right_count <= _MAX_PRODUCT_COLUMNS:
            groups.append((left[:left_count], right[:right_count]))
    modifiers = _build_modifiers(conditions, len(data))
    if 0 < len(modifiers) * first.linear_count * second.linear_count <= _MAX_PRODUCT_COLUMNS:
        groups.append((multiply_columns(groups[0][0], modifiers), groups[0][1]))
    results = []
    for index, group in enumerate(groups):
        statistic, dof = _compute_statistic(*group, weights, data.case_count)
        fraction = _LINEAR_LEVEL_FRACTION if len(groups) > 1 else 1
        fraction = (1 - fraction) / (len(groups) - 1) if index else fraction
        results.append(_build_result(statistic * deflation, dof, fraction))
    return min(results, key=lambda result: (result.log_p_value, not result.dof))


def _build_projection(
    conditions: Sequence[Basis], data: MixedData, *, is_coarse: bool = False
) -> Projection:
    strata, stratum_count, regressors = np.zeros(len(data), np.intp), 1, []
    max_columns = int(data.case_count / _MIN_CASES_PER_COLUMN)
    for basis in sorted(conditions, key=lambda basis: -basis.state_count):
        joint_count = stratum_count * basis.state_count
        if isinstance(basis, NumericBasis) or (stratum_count > 1 and joint_count > max_columns):
            regressors.append(basis)
        else:
            strata, stratum_count = strata * basis.state_count + basis.codes, joint_count
    knot_count = get_knot_count(min(data.case_count, _COARSE_CASES if is_coarse else np.inf))
    knot_count = min(knot_count, max_columns // max(len(regressors), 1))
    blocks = [basis.expand_columns(basis.min_width + knot_count) for basis in regressors]
    budget = min(max_columns - stratum_count - sum(map(len, blocks)), _MAX_INTERACTION_COLUMNS)
    if len(conditions) > 1 and regressors:
        curve_counts = (0,) if is_coarse or data.case_count < _MIN_TENSOR_CASES else (2, 1, 0)
        for curve_count in curve_counts:
            widths = np.array(
                [b.min_width + curve_count * isinstance(b, NumericBasis) for b in conditions]
            )
            if widths.sum() ** 2 - widths @ widths <= 2 * budget:
                break
        blocks += list_interactions(conditions, curve_count, budget)
    if stratum_count > MAX_INDICATOR_STATES:
        return Projection(stack_columns(blocks, len(data)), data.weights, strata)
    indicators = strata == np.arange(1, stratum_count)[:, None]
    return Projection(stack_columns([indicators, *blocks], len(data)), data.weights)


def _build_features(basis: Basis, projection: Projection, power_count: int) -> _Features | None:
    """Return None if the variable is constant, or a function of the conditions."""
    if not basis.width:
        return None
    indicators = CategoricalBasis.expand_columns(basis)
    is_numeric = isinstance(basis, NumericBasis)
    responses = indicators
    if isinstance(basis, NumericBasis):
        responses = np.array([basis.values, basis.normal_scores])
    residuals = projection.compute_residuals(responses)
    variances = np.vecdot(residuals, residuals) / residuals.shape[1]
    is_determined = (
        variances
        <= _MIN_RESIDUAL_PROPORTION * np.vecdot(responses, responses) / responses.shape[1] + 1e-24
    )
    fitted = centre_columns(responses - residuals)
    if not isinstance(basis, NumericBasis) or is_determined[0]:
        indicators = indicators if is_numeric else indicators[~is_determined]
        is_constant = not len(indicators) or (is_numeric and responses[0].any())
        return None if is_constant else _Features(indicators, len(indicators), fitted[:2])
    log_slope = basis.log_slopes.mean()
    choice = int(np.log(variances[0] / max(variances[1], 1e-300)) / 2 + log_slope > 0)
    powers = [bound_residuals(residuals[choice])]
    for _ in range(power_count - 1):
        powers.append(powers[-1] * powers[0])
    columns = np.array([powers[0], *indicators, *powers[1:]])
    return _Features(columns, basis.min_width, fitted[choice, None])


def _build_modifiers(conditions: Sequence[Basis], row_count: int) -> Floats:
    blocks = [
        basis.normal_scores[None] if isinstance(basis, NumericBasis) else basis.expand_columns(3)
        for basis in conditions
    ]
    return centre_columns(stack_columns(blocks, row_count)[:_MAX_MODIFIERS])


def _build_marginal_features(basis: Basis, has_missing: bool) -> Floats:
    """Return centred low-order functions of a variable, which are 0 where it is missing."""
    features = CategoricalBasis.expand_columns(basis)
    if isinstance(basis, NumericBasis):
        features = np.array([basis.normal_scores, np.abs(basis.normal_scores), *features])
    if not has_missing:
        return centre_columns(features)
    is_observed = basis.codes != MISSING
    return (
        features - features.sum(axis=1, keepdims=True) / max(int(is_observed.sum()), 1)
    ) * is_observed


def _compute_statistic(
    left: Floats, right: Floats, weights: Floats | None, case_count: float
) -> tuple[float, int]:
    """Return the χ² statistic of the covariances of `left` with `right`, and its df.

    It is the smaller of two. The sandwich variance holds under heteroscedasticity, but is too small
    if a rare combination does not occur in the sample. The pooled variance is the reverse.
    """
    if weights is not None:
        left = left * np.sqrt(weights)
    left = _whiten_columns(left, left)
    right = _whiten_columns(right, right if weights is None else right * np.sqrt(weights))
    if not (dof := len(left) * len(right)):
        return 0.0, 0
    sums = ((left if weights is None else left * np.sqrt(weights)) @ right.T).ravel()
    pooled_statistic, covariance = case_count * (sums @ sums), np.zeros((dof, dof))
    for rows in iter_blocks(left.shape[1], _BLOCK_CELLS // dof + 1):
        products = multiply_columns(left[:, rows], right[:, rows])
        covariance += products @ products.T
    # The centred variance has more power, and the uncentred one is accurate for few cases.
    covariance -= np.outer(sums, sums) / (case_count + 100)
    robust_statistic = sums @ np.linalg.solve(covariance + 1e-9 / case_count * np.eye(dof), sums)
    return float(min(pooled_statistic, robust_statistic)), dof


def _whiten_columns(columns: Floats, weighted_columns: Floats) -> Floats:
    eigenvalues, vectors = np.linalg.eigh(weighted_columns @ weighted_columns.T)
    is_retained = eigenvalues > max(1e-9 * eigenvalues[-1], 1e-12)
    return (vectors[:, is_retained] / np.sqrt(eigenvalues[is_retained])).T.dot(columns)


def _test_many_states(
    basis: CategoricalBasis, residuals: Floats, weights: Floats | None
) -> CovarianceTestResult:
    """Test whether the mean of any row of `residuals` differs between the states of `basis`."""
    codes, results = basis.codes + 1, [CovarianceTestResult()]
    totals = np.bincount(codes, weights)[1:]
    for residual in residuals:
        weighted = residual if weights is None else residual * weights
        sums, squares = (np.bincount(codes, x)[1:] for x in (weighted, weighted * residual))
        if squares.sum() > 1e-12:
            pooled_squares = totals * squares.sum() / totals.sum()
            statistic = min((sums**2 / (s + 1e-300)).sum() for s in (squares, pooled_squares))
            dof = int(np.count_nonzero(totals)) - 1
            results.insert(0, _build_result(float(statistic), dof, 1 / len(residuals)))
    return min(results, key=lambda result: result.log_p_value)


def _build_result(statistic: float, dof: int, level_fraction: float) -> CovarianceTestResult:
    if not dof:
        return CovarianceTestResult()
    if (p_value := float(chdtrc(dof, max(statistic, 0)))) > 1e-300:
        log_p_value = math.log(p_value)
    else:
        # The leading term of the tail's asymptotic expansion.
        log_p_value = (dof / 2 - 1) * math.log(statistic / 2) - statistic / 2 - gammaln(dof / 2)
    return CovarianceTestResult(min(log_p_value - math.log(level_fraction), 0.0), statistic, dof)
