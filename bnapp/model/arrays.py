"""Array types, read-only copies, content digests and iteration in blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

# Rows per block: temporary arrays fit in the CPU cache for any row count.
BLOCK_ROWS = 1 << 17


def freeze_array(values: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return a read-only, C-contiguous copy of `values`."""
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def compute_digest(*parts: object) -> str:
    """Return a content-based cache key: the SHA-256 of arrays' bytes and other values' `repr`."""
    import hashlib

    hasher = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        hasher.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return hasher.hexdigest()


def find_unique_columns(matrix: np.ndarray) -> tuple[np.ndarray, Ints]:
    """Return the unique columns of `matrix`, and the index of each column among them."""
    rows = np.ascontiguousarray(matrix.T)
    keys = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return matrix.take(first_indices, axis=1), inverse


def iter_blocks(length: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, length, size))
