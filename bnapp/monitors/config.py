"""The input of every monitor: a network, ordered rows, and the rule that updates its tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bnapp.inference.pruning import prune_network
from bnapp.inference.resolution import has_numeric_parts
from bnapp.learning.counts import find_incomplete_rows
from bnapp.learning.inputs import create_rng
from bnapp.model.arguments import check_choice, check_type
from bnapp.model.arrays import Floats, Ints, freeze_array
from bnapp.model.checks import check_number
from bnapp.model.dataset import MISSING, CountSource, Dataset, require_rows
from bnapp.model.errors import InputError
from bnapp.model.evidence import Evidence, list_ranges, normalise_value
from bnapp.model.formatting import format_list
from bnapp.model.network import Network
from bnapp.model.numeric import Columns
from bnapp.monitors import range_network
from bnapp.monitors.messages import TABLE_MODES
from bnapp.monitors.order import RowOrder, Shuffled, find_sort_variable, sort_rows

if TYPE_CHECKING:
    import pandas as pd

type DataFrame = pd.DataFrame
type MonitorInput = CountSource | DataFrame | Path | str
MAX_EXPANDED_CASES, _DEFAULT_UPDATED_ALPHA = 1_000_000, 20


@dataclass(frozen=True, eq=False)
class MonitorConfig:
    network: Network
    """The tables that are tested: the model's own, or its readable ranges if it has regressions."""
    source: CountSource
    """Aligned to the network's variables and states, in forecasting order."""
    tables: str
    alpha: float
    order_by: str | None = None
    source_indices: Ints | None = None
    """Each row's index in the input, or None if the rows are unchanged."""
    order_values: np.ndarray = field(default_factory=lambda: np.empty(0))
    dropped_row_count: int = 0
    """The number of input rows with a missing `order_by` value."""
    numeric_model: Network | None = None
    """The model with regressions that `network` approximates."""

    @property
    def model(self) -> Network:
        """The network under test."""
        return self.numeric_model or self.network

    @property
    def forecasts_from_values(self) -> bool:
        """Whether the regressions of `model` forecast the rows, and not the tables of `network`."""
        return self.tables == "fixed" and self.numeric_model is not None

    @cached_property
    def columns(self) -> Columns:
        return self.data.to_columns(self.model)

    @cached_property
    def coarse_parents(self) -> Mapping[str, list[str]]:
        """For each approximate table, the parents that it has only as ranges, or omits."""
        names = self.network.variables if self.numeric_model else ()
        parents = {v: range_network.list_coarse_parents(self.model, self.network, v) for v in names}
        return {name: parents[name] for name in names if parents[name]}

    @property
    def truncated_variables(self) -> list[str]:
        """The variables whose tables omit some parents."""
        return [v for v in self.coarse_parents if self.network.parents(v) != self.model.parents(v)]

    @cached_property
    def data(self) -> Dataset:
        """`source` as rows. Raises `TooLargeError` if the rows are in DuckDB or Spark."""
        return require_rows(self.source)

    @property
    def uses_network_tables(self) -> bool:
        """Whether the network's probabilities are tested, and not only its structure."""
        return self.tables in ("fixed", "updated")

    @cached_property
    def row_numbers(self) -> Ints:
        """Each row's 1-based number in the input."""
        indices = np.arange(len(self.data)) if self.source_indices is None else self.source_indices
        return freeze_array(indices + 1, np.intp)

    @cached_property
    def incomplete_row_count(self) -> int:
        return int(find_incomplete_rows(self.data).sum())

    @cached_property
    def unobserved_variables(self) -> tuple[str, ...]:
        return find_unobserved_variables(self.network, self.source)

    @cached_property
    def sorted_variables(self) -> frozenset[str]:
        """The variables whose tables differ between early and late rows because of `order_by`."""
        graph, name = self.model.graph, self.order_by
        ancestors = graph.ancestors([name]) if name and name in graph else set()
        # The order also moves a dependent parent within its range, and with it the child.
        dependents, families = graph.descendants(ancestors), self.coarse_parents.items()
        children = [child for child, parents in families if not dependents.isdisjoint(parents)]
        return frozenset(ancestors).union(children)

    @cached_property
    def file_sort_variable(self) -> str | None:
        """The variable that the input is sorted by, if the rows are forecast in file order."""
        return find_sort_variable(self.data) if self.source_indices is None else None

    def get_pseudo_counts(self, name: str) -> Floats:
        table = self.network.table(name)
        if self.uses_network_tables:
            return self.alpha * table
        return np.full(table.shape, self.alpha / table.shape[-1])

    def check_no_weights(self, analysis: str) -> None:
        if self.data.weights is not None:
            raise InputError(
                f"{analysis} needs the cases in order, and these have none: each row is a count of "
                "cases, as in a frequency table or in data read through Spark. Use a file with one "
                "row for each case, or the shuffled order, which expands integer counts of up to "
                f"{MAX_EXPANDED_CASES:,} cases."
            )

    def select_ancestors(self, names: Iterable[str]) -> MonitorConfig:
        """Restrict the network and the data to `names`, `order_by` and their ancestors."""
        order_names = [name for name in self.network.variables if name == self.order_by]
        ancestors = self.network.graph.ancestors([*names, *order_names])
        if len(ancestors) == len(self.network.variables) or self.forecasts_from_values:
            return self
        network, _ = prune_network(self.network, Evidence.from_findings(self.network), ancestors)
        return replace(self, network=network, source=self.data.select(network.variables))

    def select_parent_configuration(self, name: str, parents: Mapping[str, str]) -> MonitorConfig:
        """Restrict the network to the variable `name`, and the data to rows matching `parents`."""
        names = self.model.parents(name)
        if set(parents) not in (set(names), set(self.network.parents(name))):
            expected = f"a state for {format_list(names)}, and nothing else" if names else "nothing"
            raise InputError(f"For {name!r}, `parents` takes {expected}, not {dict(parents)!r}.")
        if name in self.sorted_variables:
            raise InputError(
                f"The row order (order_by={self.order_by!r}) also sorts {name!r}, so its "
                "parent-child monitor would only detect that. Choose another order."
            )
        labels = {v: str(normalise_value(self.network, v, state)) for v, state in parents.items()}
        codes = {v: self.network.get_variable(v).index(label) for v, label in labels.items()}
        mask = np.ones(len(self.data), bool)
        for parent, code in codes.items():
            mask &= self.data.get_column(parent) == code
        if not mask.any():
            raise InputError(f"No row matches parents={dict(parents)!r} for {name!r}.")
        if self.forecasts_from_values:
            config = replace(self, source=self.data.select_rows(mask))
        else:
            table = self.network.table(name)[*map(codes.__getitem__, self.network.parents(name))]
            network = Network({name: self.network.states(name)}, {}, {name: table})
            data = self.data.select([name]).select_rows(mask)
            config = replace(self, network=network, source=data, numeric_model=None)
        values = self.order_values[mask] if self.order_by else self.order_values
        return replace(config, source_indices=self.row_numbers[mask] - 1, order_values=values)


def build_config(
    network: Network, data: MonitorInput, alpha: float | None, tables: str, order_by: RowOrder
) -> MonitorConfig:
    check_type(network, "network", Network)
    check_choice(tables, "choice of tables (`tables`)", TABLE_MODES)
    alpha = get_default_alpha(network, tables) if alpha is None else alpha
    check_number(alpha, "The pseudo-count (`alpha`)", 0.001, 1_000_000_000)
    if not isinstance(data, CountSource):
        from bnapp.backends.reading import read_data

        data = read_data(data, like=network, measure_all=isinstance(order_by, str))
    if has_numeric_parts(network):
        ranges = range_network.build_range_network(network)
        source = range_network.align_to_ranges(data, network, ranges)
        config = MonitorConfig(ranges, source, tables, float(alpha), numeric_model=network)
    else:
        config = MonitorConfig(network, data.align_to(network), tables, float(alpha))
    if isinstance(order_by, Shuffled):
        rows, weights = config.data, config.data.weights
        indices: Ints = np.arange(len(rows))
        if weights is not None and weights.sum() <= MAX_EXPANDED_CASES and not (weights % 1).any():
            rows, indices = replace(rows, weights=None), indices.repeat(weights.astype(int))
        create_rng(order_by.seed).shuffle(indices)
        config = replace(config, source=rows.select_rows(indices), source_indices=indices)
    elif order_by is not None:
        indices, values = sort_rows(require_rows(data), order_by)
        config = replace(config, source=config.data.select_rows(indices), source_indices=indices)
        config = replace(config, order_by=order_by, order_values=values)
        config = replace(config, dropped_row_count=len(data) - len(indices))
    if config.source.case_count <= 0:
        raise InputError("The data (`data`) has no rows to check the model against.")
    if not config.uses_network_tables and (names := config.unobserved_variables):
        raise InputError(
            f"The data has no values of {format_list(names)}, so the tables cannot be learned from "
            f"it ({tables=}). Add those columns, or check the model's own tables, fixed or updated."
        )
    if config.numeric_model and config.uses_network_tables:
        ranges = range_network.average_tables(network, config.network, config.source)
        return replace(config, network=ranges)
    return config


def get_default_alpha(network: Network, tables: str) -> float:
    if tables == "updated":
        return _DEFAULT_UPDATED_ALPHA
    return max(len(list_ranges(network, name)) for name in network.variables)


def find_unobserved_variables(network: Network, data: CountSource) -> tuple[str, ...]:
    """Return the variables of `network` that have no value in any row."""
    columns = [name for name in network.variables if name in data.labels]
    projections = zip(columns, data.iter_projections([[name] for name in columns]), strict=True)
    max_codes = {name: rows.get_column(name).max(initial=MISSING) for name, rows in projections}
    return tuple(name for name in network.variables if max_codes.get(name, MISSING) == MISSING)


def build_frame(columns: Mapping[str, Any]) -> DataFrame:
    """Build a result table. Only this imports pandas, so that the monitors run without it."""
    import pandas as pd

    return pd.DataFrame(columns)
