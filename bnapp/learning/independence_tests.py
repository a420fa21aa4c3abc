"""The G test of conditional independence, on counts.

    G = 2 Σ n log(n / e),   e = (row total) (column total) / (stratum total)

There is one stratum per configuration of the conditioning variables. Only observed states add
degrees of freedom. In sparse tables G is larger than χ² on average, so it is first scaled down by
its exact mean under independence, a sum of hypergeometric terms. It is never scaled up.
"""

from dataclasses import dataclass

import numpy as np

from bnapp.model.arrays import Floats, Ints, iter_blocks

_WINDOW_RADIUS = 25
"""A cell's mean sums this many counts on each side. If its SD exceeds a fifth of it, χ² holds."""
_MAX_CORRECTED_CANDIDATES = 5


@dataclass(frozen=True)
class DependenceTest:
    candidate: int
    p_value: float
    strength: float
    """Approximately -log(`p_value`), and finite where that underflows."""


def run_g_test(table: Floats) -> tuple[float, int, float]:
    """Return the corrected G, its degrees of freedom and p-value, for (strata, states, states)."""
    from scipy.special import chdtrc

    [statistic], [dof] = compute_g_statistics(table, np.array(table.shape[-1:]))
    if not dof:
        return 0.0, 0, 1.0
    statistic = max(float(_correct_statistic(table, statistic, dof)), 0.0)
    return statistic, int(dof), float(chdtrc(dof, statistic))


def find_strongest_dependence(joint: Floats, sizes: Ints) -> DependenceTest:
    """Return the most significant candidate. The arguments are as in `compute_g_statistics`."""
    from scipy.special import chdtrc

    statistics, dofs = compute_g_statistics(joint, sizes)
    upper_bounds, ends = _compute_strength(statistics, dofs), sizes.cumsum()
    best_test = DependenceTest(0, 1.0, 0.0)
    for index in (-upper_bounds).argsort(kind="stable")[:_MAX_CORRECTED_CANDIDATES]:
        if upper_bounds[index] <= best_test.strength:
            break
        table = joint[:, :, ends[index] - sizes[index] : ends[index]]
        statistic = _correct_statistic(table, statistics[index], dofs[index])
        if (strength := float(_compute_strength(statistic, dofs[index]))) > best_test.strength:
            best_test = DependenceTest(int(index), float(chdtrc(dofs[index], statistic)), strength)
    return best_test


def compute_g_statistics(joint: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Return the uncorrected G and the degrees of freedom of each candidate.

    `joint` has shape (strata, states, the candidates' states), with `sizes` states per candidate.
    """
    starts = sizes.cumsum() - sizes
    row_totals, column_totals = np.add.reduceat(joint, starts, axis=2), joint.sum(axis=1)
    stratum_totals = row_totals.sum(axis=1)
    proportions = row_totals / (stratum_totals + (stratum_totals == 0))[:, None]
    expected_counts = np.repeat(proportions, sizes, axis=2) * column_totals[:, None]
    statistics = np.add.reduceat(_compute_deviance(joint, expected_counts).sum(axis=(0, 1)), starts)
    row_dofs = np.maximum((row_totals > 0).sum(axis=1) - 1, 0)
    column_dofs = np.maximum(np.add.reduceat(column_totals > 0, starts, axis=1, dtype=int) - 1, 0)
    return statistics, (row_dofs * column_dofs).sum(axis=0)


def _correct_statistic(table: Floats, statistic: Floats, dof: Floats) -> Floats:
    return statistic / np.maximum(1, _compute_null_mean(table) / dof)


def _compute_deviance(counts: Floats, expected: Floats) -> Floats:
    ratio = np.divide(counts, expected, out=np.ones_like(counts), where=counts * expected > 0)
    return 2 * (counts * np.log(ratio) - counts + expected)


def _compute_strength(statistic: Floats, dof: Floats) -> Floats:
    """Return the exponent of the Chernoff bound on the tail of χ²."""
    ratio = np.maximum(statistic / np.maximum(dof, 1), 1)
    return dof * (ratio - 1 - np.log(ratio)) / 2


def _compute_null_mean(table: Floats) -> float:
    """Return the mean of G under independence, conditional on the margins of each stratum."""
    from scipy.special import gammaln

    table = np.rint(table)
    margins = np.broadcast_arrays(*(table.sum(axis, keepdims=True) for axis in (2, 1, (1, 2))))
    is_free = (np.minimum(*margins[:2]) > 0) & (np.maximum(*margins[:2]) < margins[2])
    row, column, total = (margin[is_free] for margin in margins)
    expected = row * column / total
    variance = expected * (1 - row / total) * (total - column) / (total - 1)
    is_asymptotic = variance > (_WINDOW_RADIUS / 5) ** 2
    mean, exact_cells = (variance / expected)[is_asymptotic].sum(), np.flatnonzero(~is_asymptotic)
    for block in iter_blocks(len(exact_cells), 10_000):
        r, c, n, e = (values[exact_cells[block], None] for values in (row, column, total, expected))
        counts = np.rint(e) + np.arange(-_WINDOW_RADIUS, _WINDOW_RADIUS + 1)
        # gammaln is infinite at integers <= 0, which excludes the counts that the margins forbid.
        log_pmf = -sum(gammaln(k + 1) for k in (counts, r - counts, c - counts, n - r - c + counts))
        pmf = np.exp(log_pmf - np.max(log_pmf, axis=1, keepdims=True))
        mean += ((pmf * _compute_deviance(counts, e)).sum(axis=1) / pmf.sum(axis=1)).sum()
    return float(mean)
