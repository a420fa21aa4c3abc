"""The basis expansion of each variable, which the mixed scores and tests regress on.

A numeric variable has a piecewise linear basis whose knot count grows as n^(1/5), so that the
approximation error vanishes with the sampling error. Every prefix of it is a coarser basis. A
categorical variable has indicators, or if it has many states, their most informative contrasts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from bnapp.learning.regressions.sampling import get_central_range, get_quantiles
from bnapp.learning.regressions.support import estimate_resolution, find_atoms
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import MISSING, Dataset
from bnapp.model.numeric import count_values, is_number

MAX_INDICATOR_STATES = 16
_KNOT_SCORES = np.array([0, -10, 10, -19, 19, -5, 5, -14, 14, -25, 25, -2.5, 2.5, -7.5, 7.5]) / 10
"""The normal scores of the knots, in the order in which they enter the basis."""
_MIN_TAIL_ROWS = 8
_MAX_TIED_PROPORTION, _MIN_JITTER_PROPORTION = 0.25, 0.005
_MAX_TOTAL_KNOTS = 2_000
_MIN_LOG_RANGE_RATIO = 3


@dataclass(frozen=True, eq=False)
class CategoricalBasis:
    """Arrays are indexed by row. A basis has the shape (columns, rows), and is 0 where missing."""

    codes: Ints
    """The index among the observed states, or MISSING."""
    loadings: Floats
    """Each column's value at each code. The last entry of a row, for MISSING, is 0."""

    @property
    def state_count(self) -> int:
        return self.loadings.shape[1] - 1

    @property
    def has_many_states(self) -> bool:
        return self.state_count > MAX_INDICATOR_STATES

    @property
    def min_width(self) -> int:
        """The length of the shortest usable prefix of the basis."""
        return len(self.loadings)

    @property
    def width(self) -> int:
        return self.min_width

    def expand_columns(self, width: int | None = None) -> Floats:
        """Return the first `width` columns of the basis, by default all."""
        return self.loadings[:width].take(self.codes, axis=1)

    def select_rows(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, eq=False)
class NumericBasis(CategoricalBasis):
    """Code 0 is the continuous part. Each atom (a point mass or a text state) has another code.

    The columns are the value, the atoms' indicators, and the value clipped to each of `limits`.
    """

    values: Floats
    """Standardised, and 0 where there is no number."""
    normal_scores: Floats
    """A piecewise linear function of `values` that is approximately standard normal."""
    log_slopes: Floats
    """The log Jacobian of that function."""
    limits: Floats
    jitter_width: float
    """The width of the uniform noise that gives rounded values a smooth density."""
    origin: float | None = None
    """The standardised value of 0, if the continuous part is positive and spans a wide range."""
    text_codes: tuple[int, ...] = ()
    """The codes of the text states, if most cases have a number."""

    @property
    def has_many_states(self) -> bool:
        return False

    @property
    def min_width(self) -> int:
        return 1 + len(self.loadings)

    @property
    def width(self) -> int:
        return self.min_width + len(self.limits)

    def expand_columns(self, width: int | None = None) -> Floats:
        width = self.width if width is None else min(width, self.width)
        basis = np.empty((width, len(self.values)))
        basis[:1] = self.values
        if self.min_width > 1:
            basis[1 : self.min_width] = super().expand_columns(width - 1)
        ramps = basis[self.min_width :]
        for ramp, (low, high) in zip(ramps, self.limits, strict=False):
            self.values.clip(low, high, out=ramp)
        return basis

    def select_rows(self, rows: Ints | Bools | slice) -> Self:
        names = "codes", "values", "normal_scores", "log_slopes"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


type Basis = CategoricalBasis | NumericBasis


@dataclass(frozen=True, eq=False)
class MixedData:
    """Rows in random order, so that each prefix is a random sample."""

    bases: tuple[Basis, ...]
    weights: Floats | None
    """The effective number of cases of each row."""

    @classmethod
    def from_dataset(cls, data: Dataset) -> MixedData:
        rows = np.random.default_rng(0).permutation(len(data))
        if (weights := compute_effective_weights(data)) is not None:
            rows = rows[weights[rows] > 0]
            weights = weights[rows]
        max_knots = max(_MAX_TOTAL_KNOTS // max(len(data.numeric_variables), 1), 3)
        bases = [
            _build_numeric_basis(data.get_values(name)[rows], weights, max_knots)
            if name in data.numeric_variables
            else _build_categorical_basis(data.get_column(name)[rows])
            for name in data.variables
        ]
        return cls(_reduce_ranks(bases, weights), weights)

    def __len__(self) -> int:
        return len(self.bases[0].codes)

    @cached_property
    def case_count(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def is_numeric(self) -> Bools:
        return np.array([isinstance(basis, NumericBasis) for basis in self.bases])

    @cached_property
    def has_missing(self) -> Bools:
        return np.array([basis.codes.min(initial=0) == MISSING for basis in self.bases])

    def select_rows(self, rows: Ints | Bools | slice) -> MixedData:
        weights = None if self.weights is None else self.weights[rows]
        return MixedData(tuple(basis.select_rows(rows) for basis in self.bases), weights)

    def select_variables(self, variables: Sequence[int]) -> MixedData:
        return MixedData(tuple(self.bases[variable] for variable in variables), self.weights)


def compute_effective_weights(data: Dataset) -> Floats | None:
    """Return the weights, scaled to Kish's effective sample size if they are sampling weights.

    They are if any is fractional or a numeric column has few ties: a row then is one draw, and
    counting it as many cases would make every chance association significant.
    """
    if (weights := data.weights) is None or not weights.any():
        return weights
    columns = (data.measurements[name] for name in data.numeric_variables)
    numbers = (column[np.isfinite(column)] for column in columns)
    has_few_ties = (len(np.unique(x)) > (1 - _MAX_TIED_PROPORTION) * len(x) for x in numbers)
    if (weights % 1).any() or any(has_few_ties):
        weights = weights / weights.max()
        return weights * (weights.sum() / (weights @ weights))
    return weights


def get_knot_count(row_count: float) -> int:
    return min(2 * round(0.7 * row_count**0.2) - 1, len(_KNOT_SCORES))


def _build_categorical_basis(codes: Ints) -> CategoricalBasis:
    counts = np.bincount(codes[codes != MISSING])
    states = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    code_map = np.full(len(counts) + 1, MISSING, np.int32)
    code_map[states] = np.arange(len(states))
    width = min(max(len(states), 1), MAX_INDICATOR_STATES) - 1
    return CategoricalBasis(code_map[codes], np.eye(width, len(states) + 1, 1))


def _build_numeric_basis(column: Floats, weights: Floats | None, max_knots: int) -> NumericBasis:
    has_number = is_number(column) & np.isfinite(column)
    numbers = column[has_number]
    number_weights = np.ones(len(numbers)) if weights is None else weights[has_number]
    levels, counts = count_values(numbers, number_weights)
    is_atom = np.isin(levels, find_atoms(numbers, number_weights))
    codes = np.zeros(len(column), np.int8)
    codes[~np.isfinite(column)] = MISSING
    atoms = [*levels[is_atom], *np.unique(column[np.isfinite(column) & ~has_number])]
    for code, atom in enumerate(atoms[: MAX_INDICATOR_STATES - 1], 1):
        codes[column == atom] = code
    atom_count = max(int(codes.max(initial=0)), 0)
    loadings, values = np.eye(atom_count, atom_count + 2, 1), np.zeros(len(column))
    if len(levels) < 2:
        return NumericBasis(codes, loadings, values, values, values, np.empty((0, 2)), 0.0)

    unit = np.abs(levels[[0, -1]]).max()  # Dividing by it first prevents overflow.
    levels, case_count = levels / unit, counts.sum()
    levels -= (mean := counts @ levels / case_count)
    levels /= (deviation := np.sqrt(counts @ levels**2 / case_count))
    values[has_number] = (numbers / unit - mean) / deviation
    continuous_levels, continuous_counts = levels[~is_atom], counts[~is_atom]
    knot_count = min(get_knot_count(case_count), max_knots)
    knots = _choose_knots(continuous_levels, continuous_counts, knot_count)
    limits = [sorted((knots[0], knot)) for knot in knots[1:]]
    if knots:
        # Of the two hinges at the median, take the one that is less collinear with the value.
        is_right_skewed = counts @ ((levels - knots[0]) * np.abs(levels - knots[0])) > 0
        limits.insert(0, [-np.inf, knots[0]] if is_right_skewed else [knots[0], np.inf])

    edges = np.unique([levels[0], *knots, levels[-1]])
    indices = levels.searchsorted(edges)
    mid_ranks = (counts.cumsum()[indices] - counts[indices] / 2) / case_count
    scores = ndtri(mid_ranks.clip(1e-9, 1 - 1e-9))
    slopes = np.maximum(np.diff(scores) / np.diff(edges), 1e-100)
    # A sum of comparisons is several times as fast as a binary search of so few knots.
    segments = (values >= edges[1:-1, None]).sum(axis=0, dtype=np.int8).astype(np.intp)
    normal_scores = scores.take(segments) + slopes.take(segments) * (values - edges.take(segments))
    origin = -mean / deviation
    distances = continuous_levels[[0, -1]] - origin if continuous_levels.size else np.zeros(2)
    return NumericBasis(
        codes,
        loadings,
        values,
        normal_scores * has_number,
        np.log(slopes).take(segments) * has_number,
        np.reshape(limits, (-1, 2)),
        _compute_jitter_width(values[codes == 0], continuous_levels, continuous_counts),
        float(origin) if 0 < _MIN_LOG_RANGE_RATIO * distances[0] < distances[1] else None,
        tuple(range(int(is_atom.sum()) + 1, atom_count + 1)) if has_number.mean() > 0.5 else (),
    )


def _compute_jitter_width(values: Floats, levels: Floats, counts: Floats) -> float:
    """Return the rounding step, or for heaped values, the width that flattens the largest heap."""
    if (resolution := estimate_resolution(values)) == 0:
        return 0.0
    low, high = get_central_range(levels, counts)
    width = max(resolution, float(0.7 * (high - low) * counts.max() / counts.sum()))
    return width if width > _MIN_JITTER_PROPORTION * (high - low) else 0.0


def _choose_knots(levels: Floats, counts: Floats, knot_count: int) -> list[float]:
    """Return distinct interior quantiles, in the order of `_KNOT_SCORES`."""
    probabilities = ndtr(_KNOT_SCORES)
    has_rows = np.minimum(probabilities, 1 - probabilities) * counts.sum() >= _MIN_TAIL_ROWS
    if not has_rows.any():
        return []
    quantiles = get_quantiles(levels, counts, probabilities[has_rows][:knot_count])
    return [knot for knot in dict.fromkeys(quantiles.tolist()) if levels[0] < knot < levels[-1]]


def _reduce_ranks(bases: Sequence[Basis], weights: Floats | None) -> tuple[Basis, ...]:
    """Give each many-state variable the contrasts along which the other variables differ most."""
    if not any(basis.has_many_states for basis in bases):
        return tuple(bases)
    from scipy.sparse import csr_array

    row_count = len(bases[0].codes)
    weights = np.ones(row_count) if weights is None else weights
    features = [np.zeros(row_count)]
    for basis in bases:
        if not basis.has_many_states and (is_observed := basis.codes != MISSING).any():
            numeric_features = [basis.normal_scores] if isinstance(basis, NumericBasis) else []
            for feature in (*numeric_features, *CategoricalBasis.expand_columns(basis)):
                centred = (feature - feature[is_observed].mean()) * is_observed
                features.append(centred / max(centred.std(), 1e-12))
    feature_matrix, reduced_bases = np.transpose(features), list(bases)
    for index, basis in enumerate(bases):
        if basis.has_many_states:
            cells = basis.codes % (basis.state_count + 1), np.arange(row_count)
            indicators = csr_array((weights, cells), (basis.state_count + 1, row_count))[:-1]
            roots: Floats = np.sqrt(indicators.sum(axis=1))[:, None]
            vectors, singular_values, _ = np.linalg.svd(indicators @ feature_matrix / roots, False)
            rank = min(np.count_nonzero(singular_values > 1e-6), MAX_INDICATOR_STATES - 1)
            loadings = (vectors[:, :rank] / roots).T * np.sqrt(weights.sum())
            reduced_bases[index] = replace(basis, loadings=np.pad(loadings, ((0, 0), (0, 1))))
    return tuple(reduced_bases)
