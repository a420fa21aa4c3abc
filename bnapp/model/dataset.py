"""Encoded data: the `CountSource` interface, and `Dataset`, which implements it in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, Protocol, Self, cast, runtime_checkable

import numpy as np

from bnapp.model import binning
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Bools, Floats, Ints, compute_digest
from bnapp.model.errors import InputError, TooLargeError, build_name_error
from bnapp.model.formatting import format_list
from bnapp.model.immutable import FrozenDict
from bnapp.model.mapped_columns import MappedColumns
from bnapp.model.network import Network
from bnapp.model.recipe import ColumnRule, Recipe, get_rules
from bnapp.model.row_sampling import sample_cases

if TYPE_CHECKING:
    import pandas as pd

MISSING = -1

type StateLabels = Mapping[str, tuple[str, ...]]


@runtime_checkable
class CountSource(Protocol):
    """Data that can be counted, whether its rows are in memory or in DuckDB or Spark.

    A function that needs the individual rows calls `require_rows` first.
    """

    labels: StateLabels
    recipe: Recipe | None
    measurements: Mapping[str, np.ndarray]

    def __len__(self) -> int: ...

    @property
    def case_count(self) -> float:
        """The sum of the row weights."""

    @property
    def incomplete_cases(self) -> float:
        """The sum of the weights of the rows that have a missing value."""

    def select(self, names: Sequence[str]) -> Dataset:
        """Return the columns `names` in memory."""

    def sample_rows(self, max_rows: int, rng: np.random.Generator) -> Dataset:
        """Return all rows with their measurements, or a random sample of about `max_rows` cases."""

    def iter_projections(self, groups: Sequence[Iterable[str]]) -> Iterator[Dataset]:
        """Yield for each of `groups` a `Dataset` with all cases and at least those columns."""

    def _recode_columns(self, labels: StateLabels, code_maps: Mapping[str, Ints]) -> Self:
        """Return the columns of `labels`; one that is not in `code_maps` is all MISSING."""

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The column names."""
        return tuple(self.labels)

    @cached_property
    def numeric_variables(self) -> tuple[str, ...]:
        """The columns that models treat as numbers. Their states are bins."""
        return tuple(name for name in self._number_rules if name in self.measurements)

    @cached_property
    def _number_rules(self) -> dict[str, ColumnRule]:
        """The rules of the binned columns that are not read as labels, in column order."""
        rules = get_rules(self.recipe)
        return {
            name: rule
            for name, states in self.labels.items()
            if (rule := rules.get(name)) and rule.kind == "numbers" and not rule.as_labels
            if rule.states == states
        }

    def states(self, name: str) -> tuple[str, ...]:
        """Return the ordered states of a column, unobserved ones included.

        Parameters
        ----------
        name
            The column name.

        Returns
        -------
        The state labels. The code of a state is its index in this tuple.

        Raises
        ------
        UnknownNameError
            If there is no column `name`.
        """
        if name not in self.labels:
            raise build_name_error("column", name, self.labels)
        return self.labels[name]

    def get_index(self, name: str) -> int:
        """Return the index of a column.

        Parameters
        ----------
        name
            The column name.

        Returns
        -------
        The index of `name` in `variables`.

        Raises
        ------
        UnknownNameError
            If there is no column `name`.
        """
        self.states(name)
        return self.variables.index(name)

    def align_to(self, network: Network) -> Self:
        """Reorder the columns and recode the states to match a network, by label.

        Parameters
        ----------
        network
            The network whose variables and states the result has.

        Returns
        -------
        The same cases. A variable that has no column is missing in every row.

        Raises
        ------
        InputError
            If no column is a variable of `network`, or a row has a state that `network` lacks.
        """
        labels = {name: network.states(name) for name in network.variables}
        if not (common_names := [name for name in labels if name in self.labels]):
            raise InputError(
                f"No column is named after a variable of the model ({format_list([*labels])}). "
                "Rename the columns to match."
            )
        if list(labels.items()) == list(self.labels.items()):
            return self
        code_maps = {name: binning.map_codes(self, name, labels[name]) for name in common_names}
        return self._recode_columns(labels, code_maps)

    def get_aligned_codes(self, network: Network) -> Ints:
        """Return the codes of `align_to(network)`.

        Parameters
        ----------
        network
            The network whose variables and states the codes refer to.

        Returns
        -------
        A read-only array of shape (variables of `network`, rows).

        Raises
        ------
        InputError
            As for `align_to`, or if the rows are in an engine.
        """
        return require_rows(self).align_to(network).codes

    def to_frame(self) -> pd.DataFrame:
        """Convert the rows to a data frame of state labels.

        Returns
        -------
        A new data frame with one categorical column per variable. It omits the weights.

        Raises
        ------
        TooLargeError
            If the rows are in an engine.
        """
        import pandas as pd

        states = map(pd.Index, self.labels.values())
        columns = map(pd.Categorical.from_codes, require_rows(self).codes, states, strict=True)
        return pd.DataFrame(dict(zip(self.labels, columns, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(CountSource):
    """Immutable rows of discrete states, in memory. `read_data` and `sample` return one.

    No array is copied. The constructor makes `codes` read-only, and stores read-only views of
    `weights` and `measurements`, which the caller must not modify while the dataset is in use.

    Parameters
    ----------
    labels
        The ordered states of each variable, unobserved ones included.
    codes
        A signed integer array of shape (variables, rows): each state's index, or -1 if missing.
    weights
        The number of cases that each row represents. None means one case per row.
    recipe
        The rules that encoded the columns.
    measurements
        The numeric (float, NaN if missing) and date (datetime64) columns before discretization.

    Attributes
    ----------
    variables
        The column names.
    case_count
        The sum of the row weights.
    incomplete_cases
        The sum of the weights of the rows that have a missing value.
    fingerprint
        A hash of the labels, codes, weights, measurements and binning options.
    """

    labels: StateLabels
    codes: Ints
    weights: Floats | None = None
    recipe: Recipe | None = None
    measurements: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        labels = FrozenDict(zip(self.labels, map(tuple, self.labels.values()), strict=True))
        if not isinstance(self.measurements, MappedColumns):
            views = {name: _get_read_only_view(array) for name, array in self.measurements.items()}
            vars(self).update(measurements=FrozenDict(views))
        weights = None if self.weights is None else _get_read_only_view(self.weights)
        vars(self).update(labels=labels, weights=weights)
        self.codes.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the read-only flags, which pickling and `deepcopy` can reset."""
        vars(self).update(state)
        self.__post_init__()

    def __len__(self) -> int:
        return self.codes.shape[1]

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} rows, {len(self.labels)} variables)"

    @property
    def case_count(self) -> float:
        """The sum of the row weights."""
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def incomplete_cases(self) -> float:
        """The sum of the weights of the rows that have a missing value."""
        has_missing = get_incomplete_mask(self.codes)
        return float(has_missing.sum() if self.weights is None else self.weights @ has_missing)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the labels, codes, weights, measurements and binning options."""
        parts: list[object] = [self.labels, self.codes, self.weights, [*self.measurements]]
        parts += [values.view(np.uint8) for values in self.measurements.values()]
        # Equal codes give different models if the bins are fixed, or are read as labels.
        for name, rule in get_rules(self.recipe).items():
            if rule.kind == "numbers" and (rule.as_labels or rule.method != "auto"):
                parts.append((name, rule.as_labels))
        return compute_digest(*parts)

    def get_column(self, name: str) -> Ints:
        """Return the codes of one column.

        Parameters
        ----------
        name
            The column name.

        Returns
        -------
        A read-only array with each row's state index, or -1 if the value is missing.

        Raises
        ------
        UnknownNameError
            If there is no column `name`.
        """
        return self.codes[self.get_index(name)]

    def get_values(self, name: str) -> Floats:
        """Return one column as the values that a regression uses.

        Parameters
        ----------
        name
            The column name.

        Returns
        -------
        The numbers of a numeric variable, or the state codes of any other. NaN is missing, and a
        text state of a numeric variable is a value of at least `2.0**1000`.

        Raises
        ------
        UnknownNameError
            If there is no column `name`.
        """
        codes = self.get_column(name)
        if name not in self.numeric_variables:
            return np.where(codes == MISSING, np.nan, codes)
        return binning.merge_values(codes, self.measurements[name], self._number_rules[name].cuts)

    def to_columns(self, network: Network | None = None) -> dict[str, Floats]:
        """Return `get_values` of every column.

        Parameters
        ----------
        network
            If given, the values are those of its variables, after `align_to(network)`. A bin
            without a measurement has the median of the network's bin.

        Returns
        -------
        An array of floats by variable.

        Raises
        ------
        InputError
            As for `align_to`.
        """
        if network is None:
            return {name: self.get_values(name) for name in self.variables}
        data = self.align_to(network)
        return {name: binning.get_network_values(data, network, name) for name in data.variables}

    def align_to(self, network: Network) -> Self:
        """Reorder the columns and recode the states to match a network.

        Categories are matched by label. Numbers are binned again if the network has other bins.

        Parameters
        ----------
        network
            The network whose variables and states the result has.

        Returns
        -------
        The same cases. A variable that has no column is missing in every row.

        Raises
        ------
        InputError
            If no column is a variable of `network`, or a row has a state that `network` lacks.
        """
        data, columns = self, {}
        for name, codes in binning.iter_rebinned_columns(self, network):
            columns[name] = codes.astype(get_code_dtype(len(network.states(name))))
        if columns:
            labels = {**self.labels, **{name: network.states(name) for name in columns}}
            matrix = self.codes.astype(get_code_dtype(max(map(len, labels.values()))))
            matrix[[*map(self.get_index, columns)]] = [*columns.values()]
            rules = (rule for name, rule in get_rules(network.recipe).items() if name in columns)
            recipe = binning.replace_rules(self.recipe, rules)
            data = replace(self, labels=labels, codes=matrix, recipe=recipe)
        return CountSource.align_to(data, network)

    def select(self, names: Sequence[str]) -> Dataset:
        """Select columns.

        Parameters
        ----------
        names
            The column names, in the order of the result.

        Returns
        -------
        A `Dataset` with those columns. From an engine, equal rows are merged and weighted.

        Raises
        ------
        UnknownNameError
            If one of `names` is not a column.
        """
        labels = {name: self.states(name) for name in names}
        return replace(self, labels=labels, codes=self.codes[[*map(self.get_index, names)]])

    def select_rows(self, selection: Ints | Bools | slice) -> Dataset:
        """Select rows.

        Parameters
        ----------
        selection
            Row indices, a boolean mask or a slice.

        Returns
        -------
        A `Dataset` with those rows, and their weights and measurements.
        """
        codes = np.ascontiguousarray(self.codes[:, selection])
        weights = None if self.weights is None else self.weights[selection]
        measurements = {name: values[selection] for name, values in self.measurements.items()}
        return replace(self, codes=codes, weights=weights, measurements=measurements)

    def sample_rows(self, max_rows: int, rng: np.random.Generator) -> Dataset:
        """Draw a random sample of the cases, without replacement.

        Parameters
        ----------
        max_rows
            The sample size. A row of weight w counts as ceil(w) cases.
        rng
            The random generator.

        Returns
        -------
        This `Dataset` if it has at most `max_rows` rows. Otherwise the sampled rows in their
        original order, with their measurements and the weights of the sampled cases.
        """
        if len(self) <= max_rows:
            return self
        if self.weights is None:
            return self.select_rows(np.sort(rng.choice(len(self), max_rows, replace=False)))
        indices, weights = sample_cases(self.weights, max_rows, rng)
        return replace(self.select_rows(indices), weights=weights)

    def iter_projections(self, groups: Sequence[Iterable[str]]) -> Iterator[Dataset]:
        """Yield the rows from which each group of columns is counted.

        Parameters
        ----------
        groups
            Collections of column names.

        Returns
        -------
        An iterator with this `Dataset` once per group. An engine yields group-by results instead.
        """
        return repeat(self, len(groups))

    def _recode_columns(self, labels: StateLabels, code_maps: Mapping[str, Ints]) -> Self:
        dtype = get_code_dtype(max(map(len, labels.values())))
        codes = np.full((len(labels), len(self)), MISSING, dtype)
        for column, name in zip(codes, labels, strict=True):
            if labels[name] == self.labels.get(name):
                column[:] = self.get_column(name)
            elif name in code_maps:
                column[:] = np.append(code_maps[name], MISSING)[self.get_column(name)]
        return replace(self, labels=labels, codes=codes)


def require_rows(data: CountSource) -> Dataset:
    """Return `data` as a `Dataset`, or raise `TooLargeError` if its rows are in an engine."""
    if not isinstance(data, Dataset) and isinstance(data, CountSource):
        raise TooLargeError(
            "This needs the rows themselves, but `data` is in DuckDB or Spark, which returns only "
            "counts. Load some columns with `data.select([...])`, or read fewer rows or columns "
            "without `in_engine`."
        )
    check_type(data, "data", Dataset)
    return cast(Dataset, data)


def get_incomplete_mask(codes: Ints) -> Bools:
    """Return which rows have a missing value, for `codes` of shape (variables, rows)."""
    return codes.min(axis=0, initial=0) == MISSING


def get_code_dtype(state_count: int) -> np.dtype:
    """Return the narrowest integer type for the codes of `state_count` states and MISSING."""
    return np.min_scalar_type(-max(state_count, 1))


def _get_read_only_view(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
