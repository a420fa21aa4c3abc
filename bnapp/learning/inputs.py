"""Validation and conversion of the arguments that the analyses of data have in common."""

from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.checks import check_integer
from bnapp.model.dataset import CountSource
from bnapp.model.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

type DataInput = CountSource | pd.DataFrame


def to_count_source(data: DataInput) -> CountSource:
    """Return `data`, encoded with `read_data` if it is a frame. Reject empty data."""
    if not isinstance(data, CountSource):
        from bnapp.backends.reading import read_data

        data = read_data(data)
    if not data.variables or data.case_count <= 0:
        raise InputError(f"`data` has no rows or no columns, so there is nothing to learn: {data}.")
    return data


def create_rng(seed: int) -> np.random.Generator:
    check_integer(seed, "The random seed (`seed`)", 0)
    return np.random.default_rng(seed)
