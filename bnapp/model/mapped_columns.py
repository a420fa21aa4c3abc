"""Float columns in a temporary file, for measurements that would not fit in memory."""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from tempfile import TemporaryFile

import numpy as np

from bnapp.model.arrays import Floats

_ITEM_BYTES = np.dtype(float).itemsize


class MappedColumns(Mapping[str, Floats]):
    """Each lookup maps one read-only column, whose pages are released with the array."""

    def __init__(self, names: Sequence[str], row_count: int) -> None:
        self._row_count = row_count
        self._offsets = {name: i * row_count * _ITEM_BYTES for i, name in enumerate(names)}
        self._file = TemporaryFile(prefix="bnapp-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write_values(self, name: str, row_offset: int, values: Floats) -> None:
        """Write part of a column. Every row must be written before the first lookup."""
        self._file.seek(self._offsets[name] + row_offset * _ITEM_BYTES)
        self._file.write(np.ascontiguousarray(values, float).data)
        self._file.flush()

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(np.memmap(self._file, float, "r", self._offsets[name], self._row_count))

    def __contains__(self, name: object) -> bool:
        return name in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Floats]]]:
        return dict, (dict(self),)
