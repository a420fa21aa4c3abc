"""Model-preserving covariation of a covariance matrix (Görgen and Leonelli 2020).

The graph states that each variable A is independent of the earlier variables B, given its parents
C. That holds when the block of rows A, C and columns B, C has rank |C|, and scaling entire rows or
columns of a block preserves its rank. With R the rows and K the columns of all these blocks,
"partial" scales all of R x K, "row" and "column" the fewest rows or columns of it that symmetry
allows, and "total" the entire matrix. "least" is whichever of these changes the correlations least.
"standard" changes the entry alone, and may violate the independences.
"""

from typing import Literal, get_args

import numpy as np

from bnapp.model.arrays import Bools, Floats
from bnapp.sensitivity.gaussian import GaussianNetwork

type GaussianScheme = Literal["standard", "least", "row", "column", "partial", "total"]
SCHEMES: tuple[GaussianScheme, ...] = get_args(GaussianScheme.__value__)


def build_mask(model: GaussianNetwork, entry: tuple[int, int], scheme: GaussianScheme) -> Bools:
    """Return the mask of the covariances that `scheme` scales together with `entry`."""
    entry_mask: Bools = np.zeros(model.covariance.shape, bool)
    entry_mask[entry] = entry_mask[entry[::-1]] = True
    if scheme == "standard":
        return entry_mask
    rows, columns = _find_constrained_block(model)
    block = np.outer(rows, columns)
    masks = {name: [entry_mask] for name in ("row", "column", "partial")}
    masks["total"] = [entry_mask | True]
    if block_entries := [(i, j) for i, j in (entry, entry[::-1]) if block[i, j]]:
        masks["row"] = [_build_row_mask(i, rows, columns) for i, _ in block_entries]
        masks["column"] = [_build_row_mask(j, columns, rows) for _, j in block_entries]
        masks["partial"] = [block | block.T]
    candidates = [mask for name in masks if scheme in (name, "least") for mask in masks[name]]
    squared_correlation = (model.covariance / np.outer(model.spreads, model.spreads)) ** 2
    return min(candidates, key=lambda mask: squared_correlation[mask].sum())


def compute_step_limits(model: GaussianNetwork, direction: Floats) -> tuple[float, float]:
    """Return the open interval of t in which covariance + t * `direction` is positive definite."""
    scales = np.outer(model.spreads, model.spreads)
    whitening = np.linalg.inv(np.linalg.cholesky(model.covariance / scales))
    eigenvalues = np.linalg.eigvalsh(whitening @ (direction / scales) @ whitening.T)
    tolerance = 1e-11 * np.abs(eigenvalues).max()
    min_step = float(-1 / eigenvalues[-1]) if eigenvalues[-1] > tolerance else -np.inf
    return min_step, float(-1 / eigenvalues[0]) if eigenvalues[0] < -tolerance else np.inf


def _find_constrained_block(model: GaussianNetwork) -> tuple[Bools, Bools]:
    """Return the masks of R and K."""
    row_mask, column_mask, is_predecessor = np.zeros((3, len(model.variables)), bool)
    for name in model.graph.order:
        parents = model.graph.parents(name)
        if is_predecessor.sum() > len(parents):
            row_mask[[*map(model.index, (name, *parents))]] = True
            column_mask |= is_predecessor
        is_predecessor[model.index(name)] = True
    return row_mask, column_mask


def _build_row_mask(row_index: int, rows: Bools, columns: Bools) -> Bools:
    """Return a symmetric mask of one row of the block and the rows that its transpose meets."""
    is_scaled = (np.arange(len(rows)) == row_index) | (rows & columns & columns[row_index])
    mask = np.outer(is_scaled, columns)
    return mask | mask.T
