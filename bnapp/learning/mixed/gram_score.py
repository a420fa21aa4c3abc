"""The BIC of additive regressions, from the Gram matrix of the bases: no score reads a row.

A numeric child, or its normal score if that has the higher likelihood, has normal noise. For a
categorical child, the canonical correlations r of its indicators with the parents' bases give the
gain -n/(2c) Σ log(1 - c r²). That is the likelihood ratio statistic for small r, and c makes it
approach the child's entropy at r = 1. Each arc uses the best prefix of its parent's basis.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from bnapp.learning.mixed.bases import MixedData, NumericBasis
from bnapp.model.arrays import Bools, Floats, Ints, iter_blocks

_RIDGE, _MIN_RESIDUAL_VARIANCE = 1e-10, 1e-8
_BINARY_SATURATION, _MULTINOMIAL_SATURATION = 0.55, 0.1
_BLOCK_ROWS = 4_096
_MIN_CASES_PER_COLUMN = 3


@dataclass(frozen=True)
class Block:
    """The columns of one variable in a Gram matrix."""

    start: int
    min_width: int = 1
    width: int = 1
    saturation: float = 1.0
    """The constant c, which is 1 for a numeric variable."""
    normal_offset: float | None = None
    """The log likelihood of the normal score, which is the column after the basis, less that of
    the value, without parents. None if there is no such column."""
    hidden_count: int = 0
    """The parameters that were estimated to construct the columns."""

    @property
    def responses(self) -> list[int]:
        if self.normal_offset is None:
            return list(range(self.start, self.start + self.min_width))
        return [self.start, self.start + self.width]


@dataclass(frozen=True, eq=False)
class Moments:
    correlation: Floats
    blocks: tuple[Block, ...]
    case_count: float

    @classmethod
    def from_data(cls, data: MixedData) -> Moments:
        """Accumulate the moments of complete rows."""
        widths = [basis.width + isinstance(basis, NumericBasis) for basis in data.bases]
        starts, column_count = np.cumsum([1, *widths]), 1 + sum(widths)
        gram = np.zeros((column_count, column_count))
        buffer = np.empty((column_count, min(len(data), _BLOCK_ROWS)))
        for rows in iter_blocks(len(data), _BLOCK_ROWS):
            sample = data.select_rows(rows)
            design = buffer[:, : len(sample)]
            design[0] = 1
            for basis, start in zip(sample.bases, starts, strict=False):
                design[start : start + basis.width] = basis.expand_columns()
                if isinstance(basis, NumericBasis):
                    design[start + basis.width] = basis.normal_scores
            if sample.weights is not None:
                design *= np.sqrt(sample.weights)
            gram += design @ design.T
        means = gram[0] / data.case_count
        covariance = gram / data.case_count - np.outer(means, means)
        is_constant = covariance.diagonal() <= 1e-12 * means**2
        deviations = np.sqrt(np.where(is_constant, np.inf, covariance.diagonal()))
        blocks = []
        for basis, start in zip(data.bases, starts.tolist(), strict=False):
            block = Block(start, basis.min_width, basis.width)
            if not isinstance(basis, NumericBasis):
                saturation = _BINARY_SATURATION if basis.width == 1 else _MULTINOMIAL_SATURATION
                hidden_count = max(basis.state_count - 1 - basis.width, 0)
                block = replace(block, saturation=saturation, hidden_count=hidden_count)
            elif not is_constant[[start, start + basis.width]].any():
                log_slope = np.average(basis.log_slopes, weights=data.weights)
                log_ratio = math.log(deviations[start] / deviations[start + basis.width])
                penalty = compute_penalty(len(basis.limits), data.case_count)
                offset = data.case_count * (log_slope + log_ratio) - penalty
                block = replace(block, normal_offset=float(offset))
            blocks.append(block)
        return cls(covariance / np.outer(deviations, deviations), tuple(blocks), data.case_count)

    def restrict_to_linear(self) -> Moments:
        """Return moments whose score is that of a joint normal, and so is score equivalent."""
        blocks = [Block(block.start, block.min_width, block.min_width) for block in self.blocks]
        return replace(self, blocks=tuple(blocks))


def compute_penalty(parameter_count: float, case_count: float) -> float:
    return parameter_count * math.log(max(case_count, 2)) / 2


def compute_canonical_gain(explained: Floats, saturation: float) -> Floats:
    """Return the gain per case, for a stack of explained covariances of whitened responses."""
    is_scalar = explained.shape[-1] == 1
    squares = explained[..., 0] if is_scalar else np.linalg.eigvalsh(explained)
    residuals = np.maximum(1 - saturation * squares, _MIN_RESIDUAL_VARIANCE)
    return -np.log(residuals).sum(axis=-1) / (2 * saturation)


class GramScore:
    """The `FamilyScore` of `Moments`. Each arc also costs `arc_penalty`."""

    def __init__(self, moments: Moments, arc_penalty: float = 0.0) -> None:
        self.blocks, self.case_count, self.evaluation_count = moments.blocks, moments.case_count, 0
        self._arc_penalty, self._unit_penalty = arc_penalty, compute_penalty(1, self.case_count)
        # The last column, of zeros, pads the blocks to a common width.
        self._gram = np.pad(moments.correlation, (0, 1))
        self._starts, self._min_widths, self._max_widths, self._hidden_counts = np.transpose(
            [(b.start, b.min_width, b.width, b.hidden_count) for b in self.blocks]
        )
        self._responses = [self._whiten_responses(block) for block in self.blocks]
        self.widths: Ints = np.tile(self._min_widths, (len(self.blocks), 1))
        """The number of basis columns of each arc, indexed by [child, parent]."""
        self.arc_penalties = [*map(self._compute_arc_penalties, range(len(self.blocks)))]
        self._deltas: dict[tuple[int, tuple[int, ...]], Floats] = {}
        self._scores: dict[tuple[int, int], float] = {}

    @classmethod
    def from_correlation(cls, correlation: Floats, case_count: float) -> GramScore:
        """Return the BIC of linear Gaussian regressions."""
        return cls(Moments(correlation, tuple(map(Block, range(len(correlation)))), case_count))

    def widen_arcs(self, arcs: Bools) -> None:
        """Lengthen each arc's basis if that improves it, given the child's other parents."""
        for child, is_parent in enumerate(arcs.T):
            parents = tuple(np.flatnonzero(is_parent).tolist())
            self._widen_candidates(child, parents, np.flatnonzero(~is_parent))
            for parent in parents:
                others = tuple(other for other in parents if other != parent)
                self._widen_candidates(child, others, np.array([parent]))
            self.arc_penalties[child] = self._compute_arc_penalties(child)
        self._deltas, self._scores = {}, {}

    def compute_deltas(self, child: int, parents: tuple[int, ...], requested: Bools) -> Floats:
        if (deltas := self._deltas.get((child, parents))) is not None:
            return deltas
        self.evaluation_count += len(requested)
        widths, mask = self.widths[child], sum(1 << parent for parent in parents)
        explained, reduced = self._partial_out_parents(
            child, parents, np.arange(len(widths)), widths
        )
        penalties = self.arc_penalties[child]
        penalty = sum(penalties.item(parent) for parent in parents)
        stack = np.concatenate([explained[None], explained + reduced.mT @ reduced])
        gains = self._compute_gains(child, stack) - penalty
        current = self._scores.setdefault((child, mask), gains.item(0))
        deltas = gains[1:] - penalties - current
        column_counts = widths + sum(widths.item(parent) for parent in parents)
        deltas[column_counts * _MIN_CASES_PER_COLUMN > self.case_count] = -np.inf
        deltas[[child, *parents]] = -np.inf
        # One stored score per family: rounding errors on collinear columns could cycle the search.
        for parent in (deltas > -1).nonzero()[0].tolist():
            key = child, mask | 1 << parent
            deltas[parent] = self._scores.setdefault(key, current + deltas.item(parent)) - current
        for index, parent in enumerate(parents):
            subset = parents[:index] + parents[index + 1 :]
            deltas[parent] = self.score_family(child, subset) - current
        self._deltas[child, parents] = deltas
        return deltas

    def score_family(self, child: int, parents: tuple[int, ...]) -> float:
        """Return the score, up to a constant of `child`."""
        key = child, sum(1 << parent for parent in parents)
        if (score := self._scores.get(key)) is None:
            gain = self._compute_gains(child, self._compute_explained(child, parents)[None]).item()
            score = gain - sum(map(self.arc_penalties[child].item, parents))
            self._scores[key] = score
        return score

    def prefers_normal_scores(self, child: int, parents: tuple[int, ...]) -> bool:
        if self.blocks[child].normal_offset is None:
            return False
        explained = self._compute_explained(child, parents)[None]
        return bool(self._compute_response_gains(child, explained).argmax())

    def _whiten_responses(self, block: Block) -> Floats:
        """Return the correlations of every column with the responses of a child."""
        cross = self._gram[:, block.responses]
        if block.normal_offset is not None or not block.min_width:
            return cross
        factor = np.linalg.cholesky(cross[block.responses] + _RIDGE * np.eye(block.min_width))
        return cross @ np.linalg.inv(factor).T

    def _get_columns(self, child: int, parents: tuple[int, ...]) -> Ints:
        columns: list[int] = []
        for parent in parents:
            start = self.blocks[parent].start
            columns += range(start, start + self.widths.item(child, parent))
        return np.array(columns, np.intp)

    def _compute_explained(self, child: int, parents: tuple[int, ...]) -> Floats:
        columns = self._get_columns(child, parents)
        inverse_factor = _invert_factor(self._gram[columns[:, None], columns])
        projection = inverse_factor.dot(self._responses[child].take(columns, 0))
        return projection.T.dot(projection)

    def _partial_out_parents(
        self, child: int, parents: tuple[int, ...], candidates: Ints, widths: Ints
    ) -> tuple[Floats, Floats]:
        """Return the responses' covariance that `parents` explain, and their covariance with each
        candidate's orthonormalised residual columns, of shape (candidates, columns, responses)."""
        offsets, responses = np.arange(max(int(widths.max()), 1)), self._responses[child]
        indices = np.where(offsets < widths[:, None], self._starts[candidates, None] + offsets, -1)
        grams, cross = self._gram[indices[:, :, None], indices[:, None]], responses.take(indices, 0)
        explained = np.zeros((responses.shape[1],) * 2)
        if (columns := self._get_columns(child, parents)).size:
            parent_rows = self._gram.take(columns, 0)
            inverse_factor = _invert_factor(parent_rows.take(columns, 1))
            projection = inverse_factor @ responses.take(columns, 0)
            loadings = (parent_rows.T @ inverse_factor.T).take(indices, 0)
            grams, cross = grams - loadings @ loadings.mT, cross - loadings @ projection
            explained = projection.T @ projection
        if len(offsets) == 1:
            return explained, cross / np.sqrt(np.maximum(grams, 0) + _RIDGE)
        return explained, np.linalg.solve(_compute_cholesky(grams), cross)

    def _widen_candidates(self, child: int, parents: tuple[int, ...], candidates: Ints) -> None:
        candidates = candidates[(self._max_widths > self._min_widths)[candidates]]
        if not (candidates := candidates[candidates != child]).size:
            return
        max_widths = self._max_widths[candidates]
        explained, reduced = self._partial_out_parents(child, parents, candidates, max_widths)
        stack = explained + (reduced[..., None] * reduced[..., None, :]).cumsum(axis=1)
        widths = np.arange(1, stack.shape[1] + 1)
        penalties = widths * self._get_output_count(child) * self._unit_penalty
        scores = self._compute_gains(child, stack) - penalties
        scores[widths < self.widths[child, candidates, None]] = -np.inf
        self.widths[child, candidates] = scores.argmax(axis=1) + 1

    def _get_output_count(self, child: int) -> int:
        block = self.blocks[child]
        return (
            1 if block.normal_offset is not None else max(block.min_width + block.hidden_count, 1)
        )

    def _compute_arc_penalties(self, child: int) -> Floats:
        # A hidden parameter costs 1, twice its expected gain under independence.
        column_penalties = np.maximum(self.widths[child], 1) * self._unit_penalty
        output_count = self._get_output_count(child)
        return output_count * (column_penalties + self._hidden_counts) + self._arc_penalty

    def _compute_gains(self, child: int, explained: Floats) -> Floats:
        block = self.blocks[child]
        if block.normal_offset is None:
            return self.case_count * compute_canonical_gain(explained, block.saturation)
        return self._compute_response_gains(child, explained).max(axis=-1)

    def _compute_response_gains(self, child: int, explained: Floats) -> Floats:
        """Return the log likelihood of the value and of the normal score, along the last axis."""
        residuals = np.maximum(1 - explained.diagonal(0, -2, -1), _MIN_RESIDUAL_VARIANCE)
        gains = -self.case_count / 2 * np.log(residuals)
        gains[..., 1] += self.blocks[child].normal_offset or 0.0
        return gains


def _invert_factor(gram: Floats) -> Floats:
    """Return the inverse of the Cholesky factor. LAPACK has less call overhead than NumPy."""
    if not len(gram):
        return gram
    matrix = gram.copy()
    matrix.flat[:: len(gram) + 1] += _RIDGE
    factor, status = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    factor = _compute_cholesky(gram) if status else factor
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def _compute_cholesky(grams: Floats) -> Floats:
    """Return Cholesky factors, with a ridge that grows until rounding leaves them definite."""
    ridge, identity = _RIDGE, np.eye(grams.shape[-1])
    while True:
        try:
            return np.linalg.cholesky(grams + ridge * identity)
        except np.linalg.LinAlgError:
            ridge *= 100
