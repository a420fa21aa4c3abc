"""The Data page's state: the pending upload, and the source from which columns are re-encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

from bnapp.formats.tables import RawTable, read_raw_table
from bnapp.model.dataset import Dataset
from bnapp.preprocessing.planning import get_column_rules
from bnapp.preprocessing.reencoding import reconstruct_table
from bnapp.ui.session import Upload


@dataclass(frozen=True, eq=False)
class TableFile:
    upload: Upload
    layout: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for `read_raw_table`."""
    is_attached: bool = False
    """Whether it was encoded with the states of an existing network."""


@dataclass
class DataPageState:
    """Only the latest source is retained, so that the undo history does not hold every file."""

    pending_file: TableFile | None = None
    _source: TableFile | Dataset | None = None
    """A file or, for an example or a saved project, the data set before its first re-encoding."""
    _derived: WeakSet[Dataset] = field(default_factory=WeakSet)

    def queue_file(self, file: TableFile | None) -> None:
        self.pending_file = file

    def get_source(self, data: Dataset) -> TableFile | Dataset:
        return self._source if self._source and data in self._derived else data

    def record_source(self, source: TableFile | Dataset, *datasets: Dataset) -> None:
        if source is not self._source:
            self._source, self._derived = source, WeakSet()
        self._derived.update(datasets)

    def load_table(self, data: Dataset) -> RawTable:
        """Return the raw table of `data`, with the column names of its rules."""
        if isinstance(source := self.get_source(data), Dataset):
            return reconstruct_table(source)
        table = read_raw_table(source.upload.content, source.upload.name, **source.layout)
        return replace(table, cells=table.cells.rename_columns(list(get_column_rules(data))))
