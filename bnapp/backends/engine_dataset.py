"""A `CountSource` whose rows stay in DuckDB or Spark.

A scan costs about the same for ten variables as for two. Each group-by therefore includes as many
of the requested families as fit in `MAX_SCAN_CELLS`, and its result, a short weighted `Dataset`, is
cached. Those families, and any later subset of its columns, are counted from that projection.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from bnapp.backends.column_source import ColumnSource
from bnapp.model import binning
from bnapp.model.arrays import Floats, Ints
from bnapp.model.dataset import (
    MISSING,
    CountSource,
    Dataset,
    StateLabels,
    get_code_dtype,
    require_rows,
)
from bnapp.model.errors import TooLargeError
from bnapp.model.formatting import format_list
from bnapp.model.immutable import FrozenDict
from bnapp.model.network import Network
from bnapp.model.recipe import Recipe, get_rules
from bnapp.model.row_sampling import thin_preselected_cases

if TYPE_CHECKING:
    from bnapp.backends.code_table import CodeTable

MAX_FETCH_BYTES = 1_000_000_000
MAX_SCAN_CELLS = 1 << 18
_MAX_CACHE_BYTES = 300_000_000

type _NameSet = frozenset[str]


@dataclass(frozen=True, eq=False, repr=False)
class EngineDataset(CountSource):
    labels: StateLabels
    _table: CodeTable
    recipe: Recipe | None
    measurements: Mapping[str, np.ndarray] = field(default_factory=FrozenDict)
    _cache: dict[_NameSet, Dataset] = field(default_factory=dict, init=False)
    """Projections by column set, least recently used first."""

    def __post_init__(self) -> None:
        vars(self).update(labels=FrozenDict(self.labels))

    def __reduce__(self) -> Any:
        """Reject pickling, which would need the rows."""
        require_rows(self)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} rows in an engine, {len(self.labels)} variables)"

    @property
    def case_count(self) -> float:
        return self._table.case_count

    @property
    def incomplete_cases(self) -> float:
        return self._table.incomplete_rows.case_count if self.incomplete_variables else 0.0

    @cached_property
    def incomplete_variables(self) -> _NameSet:
        return frozenset(np.array(self.variables, object)[self._table.has_missing])

    @cached_property
    def numeric_variables(self) -> tuple[str, ...]:
        return tuple(n for n in self._number_rules if self.get_index(n) in self._table.value_keys)

    @cached_property
    def complete_rows(self) -> EngineDataset:
        return replace(self, _table=self._table.complete_rows)

    def fetch_if_small(self) -> CountSource:
        """Return all rows in memory if they fit in `MAX_FETCH_BYTES`, and otherwise `self`."""
        if (
            _estimate_bytes(len(self), self.variables, len(self._table.value_keys))
            > MAX_FETCH_BYTES
        ):
            return self
        return self._fetch_rows(self._table, self.variables, len(self))

    def fetch_incomplete(self, max_rows: int, rng: np.random.Generator) -> tuple[Dataset, bool]:
        """Return the incomplete rows, and whether they were subsampled to about `max_rows`."""
        table = self._table.incomplete_rows
        if is_sampled := len(table) > max_rows:
            table = table.sample_rows(max_rows, rng)
        return self._fetch_rows(table, self.variables, len(table)), is_sampled

    def sample_rows(self, max_rows: int, rng: np.random.Generator) -> Dataset:
        """Return all rows if there are at most `max_rows`, and otherwise about that many cases."""
        if len(self) <= max_rows:
            return self._fetch_rows(self._table, self.variables, len(self))
        table, rate = self._table.preselect_cases(max_rows, rng)
        rows = self._fetch_rows(table, self.variables, max_rows)
        weights = thin_preselected_cases(cast(Floats, rows.weights), rate, rng)
        return replace(rows, weights=weights).select_rows(weights > 0)

    def align_to(self, network: Network) -> Self:
        """Like `Dataset.align_to`. The engine bins the numbers again in each later query."""
        rules = get_rules(network.recipe)
        labels, sources = dict(self.labels), []
        for index, (name, old_states) in enumerate(self.labels.items()):
            source = ColumnSource(index, np.append(np.arange(len(old_states)), MISSING))
            states, rule = network.states(name) if name in network.graph else (), rules.get(name)
            cuts = binning.get_network_cuts(network, name, rule) if states else None
            if cuts is not None and states != old_states and name in self.numeric_variables:
                code_map = binning.match_labels(old_states, states)
                # A cell in an end bin that has no number is censored, such as <0.5 or 90+.
                code_map[[0, len(self._number_rules[name].cuts)]] = 0, len(cuts)
                labels[name], source = states, ColumnSource(index, code_map, cuts)
            if rule and rule.missing_state in filter(None, states):
                labels[name] = tuple(dict.fromkeys([*labels[name], rule.missing_state]))
                source.code_map[-1] = labels[name].index(rule.missing_state)
            sources.append(source)
        data = self
        if any(source.cuts is not None or source.code_map[-1] != MISSING for source in sources):
            names = [name for name in rules if labels.get(name) != self.labels.get(name)]
            recipe = binning.replace_rules(self.recipe, [rules[name] for name in names])
            table = self._table.recode_columns(sources)
            data = replace(self, labels=labels, _table=table, recipe=recipe)
        return CountSource.align_to(data, network)

    def select(self, names: Sequence[str]) -> Dataset:
        """Return the columns `names` in memory, with their numbers if those fit."""
        names = list(dict.fromkeys(names))
        value_count = len(set(names).intersection(self.numeric_variables))
        if not value_count or _estimate_bytes(len(self), names, value_count) > MAX_FETCH_BYTES:
            return self._fetch_counts(names)
        labels = {name: self.states(name) for name in names}
        data = self._recode_columns(labels, {n: np.arange(len(labels[n])) for n in names})
        return self._fetch_rows(data._table, names, len(self))

    def _fetch_counts(self, names: Sequence[str]) -> Dataset:
        """Return the codes of the columns `names`, with equal rows merged."""
        if not names:
            return Dataset({}, np.empty((0, 1), np.int8), np.array([self.case_count]))
        max_rows = min(self._count_cells(names), len(self))
        return self._fetch_rows(self._table.group_by(map(self.get_index, names)), names, max_rows)

    def iter_projections(self, groups: Sequence[Iterable[str]]) -> Iterator[Dataset]:
        name_sets, cache = list(map(frozenset, groups)), self._cache
        for index, names in enumerate(name_sets):
            key = min(filter(names.issubset, cache), key=lambda k: len(cache[k]), default=None)
            if key is None:
                key = names and self._plan_scan(names, name_sets[index + 1 :])
                projection = self._fetch_counts(sorted(key, key=self.get_index))
                while sum(_estimate_bytes(len(cache[k]), k) for k in cache) > _MAX_CACHE_BYTES:
                    del cache[next(iter(cache))]
            else:
                projection = cache.pop(key)
            cache[key] = projection
            yield projection

    def _recode_columns(self, labels: StateLabels, code_maps: Mapping[str, Ints]) -> Self:
        sources = [
            ColumnSource(self.get_index(name), np.append(code_maps[name], MISSING))
            if name in code_maps
            else None
            for name in labels
        ]
        return replace(self, labels=labels, _table=self._table.recode_columns(sources))

    def _fetch_rows(self, table: CodeTable, names: Sequence[str], max_rows: int) -> Dataset:
        """Load `table`. `max_rows` bounds its length, which usually saves a count query."""
        row_limit = MAX_FETCH_BYTES // _estimate_bytes(1, names, len(table.value_keys))
        if max_rows > row_limit and len(table) > row_limit:
            raise TooLargeError(
                f"This needs {len(table):,} different rows of {format_list(names)} in memory, "
                f"above the limit of {MAX_FETCH_BYTES / 1e9:g} GB. Use fewer columns or fewer bins."
            )
        labels = {name: self.states(name) for name in names}
        dtype = get_code_dtype(max(map(len, labels.values())))
        codes, weights, values = table.fetch_arrays(dtype)
        measurements = {names[index]: column for index, column in values.items()}
        return Dataset(labels, codes, weights, self.recipe, measurements)

    def _plan_scan(self, names: _NameSet, next_groups: Sequence[_NameSet]) -> _NameSet:
        """Extend `names` with the uncached `next_groups` that fit, then with other variables."""
        new_groups = [g for g in next_groups if not any(map(g.issubset, self._cache))]
        for group in [*new_groups, *({name} for name in self.variables)]:
            if self._count_cells(names | group) <= MAX_SCAN_CELLS:
                names |= group
        return names

    def _count_cells(self, names: Iterable[str]) -> int:
        return math.prod(len(self.states(n)) + (n in self.incomplete_variables) for n in names)


def _estimate_bytes(row_count: int, names: Sequence[str] | _NameSet, value_count: int = 0) -> int:
    """Return the size of fetched rows, at one byte per code and eight per weight or number."""
    return row_count * (len(names) + 8 * (1 + value_count))
