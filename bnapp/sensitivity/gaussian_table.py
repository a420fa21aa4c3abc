"""The value of `GaussianNetwork.table`. It has its own module because pandas loads slowly."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from bnapp.model.arrays import Floats


class CallableTable(pd.DataFrame):
    """A data frame that also stands in for the method `Network.table`, whose name it shares.

    Its copies, and the results of its operations, are plain data frames.
    """

    def __init__(self, frame: pd.DataFrame, get_table: Callable[[str], Floats]) -> None:
        super().__init__(frame)  # type: ignore[call-arg]
        object.__setattr__(self, "_get_table", get_table)

    def __call__(self, name: str) -> Floats:
        return vars(self)["_get_table"](name)

    def __reduce__(self) -> tuple[Any, ...]:
        return pd.DataFrame, (self.copy(),)
