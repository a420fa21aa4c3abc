"""Read any Scorecard file as a college model."""

from functools import cache
from pathlib import Path

import pandas as pd

from bnapp.college import scorecard
from bnapp.college.colleges import Colleges
from bnapp.formats.files import FileSource, read_file


def read_colleges(
    source: FileSource | pd.DataFrame | None = None, name: str | None = None
) -> Colleges:
    """Build the college model from a College Scorecard table.

    Parameters
    ----------
    source
        The official institution file or Thompson's table, as a path, bytes or a data frame. By
        default, the bundled table by field of study.
    name
        The file name, which gives the format of bytes and the year of the data.

    Returns
    -------
    Colleges
        With `network`, `traits`, `facts` and `source`, and the queries `rank`, `profiles`,
        `compare`, `similar` and `firmness`.

    Raises
    ------
    InputError
        If the table is no institution file, has a value out of range, or has no eligible college.
    TooLargeError
        If the file exceeds the size limit when decompressed.
    """
    if source is None:
        return _read_bundled_colleges()
    return Colleges.from_scorecard(read_scorecard(source, name))


def read_scorecard(
    source: FileSource | pd.DataFrame, name: str | None = None
) -> scorecard.Scorecard:
    # Imported here because the first page uses the bundled table, which needs no table reader.
    from bnapp.formats.tables import read_frame

    if isinstance(source, pd.DataFrame):
        return scorecard.parse_frame(source, name or "")
    name = name or ("" if isinstance(source, bytes) else Path(source).name)
    content, member_name = read_file(source, name)
    if member_name.lower().endswith((".rdata", ".rda")):
        return scorecard.parse_rdata(content)
    frame = read_frame(content, member_name, column_filter=scorecard.is_used_column)
    return scorecard.parse_frame(frame, f"{member_name} {name}")


@cache
def _read_bundled_colleges() -> Colleges:
    return Colleges.from_scorecard(scorecard.read_bundled_scorecard())
