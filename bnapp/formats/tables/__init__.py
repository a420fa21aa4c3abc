"""Table readers: CSV, TSV, workbook or Parquet bytes in, a `RawTable` out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bnapp.formats.files import FileSource, read_file
from bnapp.formats.tables.arrays import normalise_label, series_to_arrow
from bnapp.formats.tables.delimited import read_delimited_text
from bnapp.formats.tables.layout import ColumnFilter, deduplicate_names, extract_table

if TYPE_CHECKING:
    import pandas as pd

PARQUET_SIGNATURE = b"PAR1"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class RawTable:
    """Uninterpreted cells in uniquely named columns. Only an empty cell is null."""

    cells: pa.Table
    decimal: str = "."
    """The decimal mark detected for the file."""
    notes: tuple[str, ...] = ()
    """What the reader skipped or assumed."""

    def __len__(self) -> int:
        return len(self.cells)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> RawTable:
        names = [name if isinstance(name, str) else normalise_label(str(name)) for name in frame]
        cells = pa.table([series_to_arrow(s) for _, s in frame.items()], deduplicate_names(names))
        return cls(cells, frame.attrs.get("decimal", "."), tuple(frame.attrs.get("notes", ())))

    def to_frame(self) -> pd.DataFrame:
        """Convert to a data frame that has `decimal` and `notes` in its `attrs`."""
        frame = self.cells.to_pandas(ignore_metadata=True, date_as_object=False)
        frame.attrs = {"decimal": self.decimal, "notes": list(self.notes)}
        return frame


def read_raw_table(
    source: FileSource,
    name: str | None = None,
    column_filter: ColumnFilter = None,
    *,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> RawTable:
    """Read a path, or bytes with the file name `name`. Text stays text, even "NA" and "12".

    `column_filter` selects columns by name. `header` is the 1-based row of the column names, or 0
    if there is none.
    """
    content, name = read_file(source, name)
    if content.startswith(PARQUET_SIGNATURE):
        from bnapp.formats.tables.parquet import read_parquet

        return RawTable(read_parquet(content, name, column_filter))
    if content.startswith(WORKBOOK_SIGNATURES):
        from bnapp.formats.tables.workbook import read_sheet

        body = read_sheet(content, name, column_filter, header, sheet)
    else:
        body = read_delimited_text(content, name, column_filter, header, separator, encoding)
    del content  # Release the bytes before filtering copies the cells.
    cells, notes = extract_table(body, has_all_columns=column_filter is None)
    return RawTable(cells, body.decimal, notes)


def read_frame(*args: Any, **kwargs: Any) -> pd.DataFrame:
    """Call `read_raw_table`, and convert its result to a data frame."""
    return read_raw_table(*args, **kwargs).to_frame()
