"""Data frames for the results' tables. pandas is imported only when a table is requested."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

type DataFrame = pd.DataFrame


def build_frame(rows: Iterable[Sequence[object]], columns: Sequence[str]) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns))
