"""Robustness checks for Pearson's correlation between two short time series.

The checks are to exclude years, to correlate first differences instead of levels, and to count how
often the best of many simulated, unrelated series is at least as strongly correlated.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from bnapp.causal.spurious_correlation import messages
from bnapp.learning.inputs import create_rng
from bnapp.model.arguments import check_type, to_tuple
from bnapp.model.arrays import Floats, Ints
from bnapp.model.checks import check_integer
from bnapp.model.errors import InputError, TooLargeError, build_name_error
from bnapp.model.formatting import format_count, format_list
from bnapp.model.immutable import FrameField, freeze_fields

MIN_POINTS, MAX_POINTS = 4, 1000
MAX_SIMULATED_VALUES = 200_000_000
_MAX_SUBSET_CELLS, _BATCH_CELLS = 1_000_000, 500_000


@dataclass(frozen=True, eq=False)
class SeriesCorrelation:
    """The result of `correlate`."""

    places: Ints
    """The position of each row of `table` in the original frame."""
    differenced: bool
    r: float
    table: FrameField = FrameField()
    """The two series as correlated, indexed by year."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def sentence(self) -> str:
        return messages.describe_correlation(self)

    def most_telling(self, count: int) -> tuple[list[object], float]:
        """Return the `count` years whose exclusion weakens the correlation most, and the new r."""
        row_count = len(self.places)
        check_integer(count, "The number of years to exclude (`count`)", 1, row_count - MIN_POINTS)
        if math.comb(row_count, count) * row_count > _MAX_SUBSET_CELLS:
            raise TooLargeError(f"count={count} gives too many subsets of {row_count} years.")
        subsets = np.array(list(combinations(range(row_count), row_count - count)))
        x, y = (_normalise_series(values[subsets]) for values in self.table.to_numpy().T)
        correlations = (x * y).sum(1)
        min_index = int(np.nanargmin(correlations * np.sign(self.r)))
        return self.table.index.delete(subsets[min_index]).tolist(), float(correlations[min_index])


@dataclass(frozen=True, eq=False)
class SimulatedSearch:
    """The result of `search_unrelated`."""

    found: SeriesCorrelation
    """The observed correlation."""
    series: int
    best: Floats
    """The largest absolute correlation in each search."""
    winner: Floats
    """The most strongly correlated series of the first search."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def share(self) -> float:
        """The proportion of searches that reach the observed absolute correlation."""
        return float(np.mean(self.best >= abs(self.found.r)))

    @property
    def table(self) -> pd.DataFrame:
        search_numbers = np.arange(1, len(self.best) + 1)
        return pd.DataFrame({"simulated_search": search_numbers, "best_correlation": self.best})

    @property
    def sentence(self) -> str:
        return messages.describe_search(self)


def correlate(
    frame: pd.DataFrame, without: Iterable[object] = (), difference: bool = False
) -> SeriesCorrelation:
    """Compute Pearson's correlation between two time series.

    Parameters
    ----------
    frame
        Two numeric columns in time order, indexed by year. Rows with a missing or infinite value
        are excluded.
    without
        The years to exclude.
    difference
        Whether to correlate the differences between consecutive rows instead of the levels. An
        excluded year then excludes both adjacent differences.

    Returns
    -------
    SeriesCorrelation
        `r` is the correlation, `table` has the two series as correlated, and `sentence` states the
        result. `most_telling(count)` returns the `count` years whose exclusion weakens the
        correlation most, and the remaining correlation.

    Raises
    ------
    UnknownNameError
        If a year in `without` is not in the index.
    TooLargeError
        If `frame` has more than 1,000 rows.
    InputError
        If `frame` is not two numeric columns, fewer than 4 rows remain, or a series is constant.
    """
    check_type(frame, "frame", pd.DataFrame)
    if frame.shape[1] != 2 or any(dtype.kind not in "iuf" for dtype in frame.dtypes):
        dtypes = list(map(str, frame.dtypes))
        raise InputError(f"`frame` must have two numeric columns, indexed by year, not {dtypes=}.")
    if len(frame) > MAX_POINTS:
        raise TooLargeError(f"`frame` has {len(frame):,} rows, and the limit is {MAX_POINTS:,}.")
    for year in (excluded_years := list(to_tuple(without))):
        if year not in list(frame.index):
            raise build_name_error("year", year, map(str, frame.index))
    values = frame.astype(float).replace([np.inf, -np.inf], np.nan)
    values.loc[values.index.isin(excluded_years)] = np.nan
    values = values.diff() if difference else values
    row_indices = np.flatnonzero(values.notna().all(axis=1))
    table, advice = values.iloc[row_indices], f"Exclude fewer years (without={excluded_years})."
    if len(table) < MIN_POINTS:
        count_text = format_count(len(table), "yearly change" if difference else "year")
        raise InputError(f"That leaves {count_text}, and the minimum is {MIN_POINTS}. {advice}")
    if constant_columns := [repr(name) for name in table.columns[table.nunique() == 1]]:
        raise InputError(f"There is no variation left in {format_list(constant_columns)}. {advice}")
    x, y = _normalise_series(table.to_numpy().T)
    return SeriesCorrelation(row_indices, difference, float(x @ y), table)


def search_unrelated(
    found: SeriesCorrelation,
    series: int = 100,
    drifting: bool = True,
    searches: int = 1000,
    seed: int = 0,
) -> SimulatedSearch:
    """Simulate searches for the unrelated series most correlated with the first observed series.

    If one unrelated series reaches the observed absolute correlation with probability q, the best
    of N does so with probability 1 - (1 - q)^N. The simulated series exclude the same years, and
    are differenced in the same way, as the observed ones.

    Parameters
    ----------
    found
        A result of `correlate`.
    series
        The number of simulated series in each search, from 1 to 100,000.
    drifting
        Whether the series are Gaussian random walks. If False, they are white noise.
    searches
        The number of searches, from 1 to 100,000.
    seed
        The seed of the random number generator.

    Returns
    -------
    SimulatedSearch
        `share` is the proportion of searches that reach the observed absolute correlation, and
        `sentence` states it. `table` has the columns `simulated_search` and `best_correlation`.
        `winner` is the best series of the first search.

    Raises
    ------
    TooLargeError
        If more than 200,000,000 values would be simulated.
    InputError
        If `found` has the wrong type, or `series`, `searches` or `seed` is out of range.
    """
    check_type(found, "found", SeriesCorrelation)
    check_integer(series, "The number of series (`series`)", 1, 100_000)
    check_integer(searches, "The number of searches (`searches`)", 1, 100_000)
    step_count, series_count = int(found.places[-1]) + 1, series * searches
    if series_count * step_count > MAX_SIMULATED_VALUES:
        limit = f"the limit of {MAX_SIMULATED_VALUES:,} simulated values"
        raise TooLargeError(f"{series=} and {searches=} exceed {limit}. Reduce either.")
    # Each value is a fixed linear combination of the innovations, so a series is one product.
    transform = np.tri(step_count) if drifting else np.eye(step_count)
    transform = np.diff(transform, axis=0, prepend=0) if found.differenced else transform
    transform = transform[found.places] - transform[found.places].mean(0)
    rng, target = create_rng(seed), _normalise_series(found.table.to_numpy()[:, 0])
    maxima, best_series = np.zeros(searches), target
    batch_size = max(_BATCH_CELLS // step_count, 1)
    for start in range(0, series_count, batch_size):
        search_indices = np.arange(start, min(start + batch_size, series_count)) // series
        batch = rng.standard_normal((len(search_indices), step_count)) @ transform.T
        r = batch @ target / np.sqrt(np.einsum("ij,ij->i", batch, batch))
        if start < series and abs(r[index := np.abs(r[search_indices == 0]).argmax()]) > maxima[0]:
            best_series = batch[index] * np.sign(r[index])
        np.maximum.at(maxima, search_indices, np.abs(r))
    return SimulatedSearch(found, series, maxima, best_series)


@np.errstate(invalid="ignore")
def _normalise_series(values: Floats) -> Floats:
    """Center and scale to unit norm along the last axis. A constant series gives NaN."""
    deviations = values - values.mean(-1, keepdims=True)
    return deviations / np.linalg.norm(deviations, axis=-1, keepdims=True)
