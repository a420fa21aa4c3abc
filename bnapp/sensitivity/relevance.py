"""The tables and the regressions that a query depends on."""

from collections.abc import Collection, Iterable

import numpy as np

from bnapp.inference.resolution import NumericQuery, has_numeric_parts
from bnapp.model.arrays import Floats
from bnapp.model.editing import create_uniform_table
from bnapp.model.immutable import freeze_value
from bnapp.model.network import Network
from bnapp.sensitivity.parameters import (
    Segments,
    get_parameter_layout,
    get_readable_table,
    list_columns,
)


def find_requisite_variables(query: NumericQuery, targets: Collection[str]) -> set[str]:
    """Return the variables whose CPDs can affect the posterior of `targets` (Shachter 1998).

    Their families are connected to a target in the moral ancestral graph, without known variables.
    """
    graph, known_names = query.graph, query.values.keys()
    ancestors = graph.ancestors([*targets, *query.evidence.given])
    families = {name: {name, *graph.parents(name)} - known_names for name in ancestors}
    connected_names, requisite_names = set(targets), set()
    while names := [name for name, family in families.items() if family & connected_names]:
        connected_names.update(*map(families.pop, names))
        requisite_names.update(names)
    return requisite_names - query.evidence.do.keys()


def build_readable_network(network: Network, names: Collection[str]) -> Network:
    """Return the readable tables, with a parentless placeholder for each regression in `names`."""
    if not has_numeric_parts(network):
        return network
    states = {n: [item.label for item in list_columns(network, n)] for n in network.variables}
    tables = {name: get_readable_table(network, name) for name in states if name not in names}
    parents = {name: network.parents(name) for name in tables}
    return Network(states, parents, tables | {n: create_uniform_table(states[n]) for n in names})


class RelevantTables:
    """A *local* array has one entry per parameter of the tables of `names`, in network order."""

    def __init__(self, network: Network, names: Iterable[str]) -> None:
        self.network, self.names = network, frozenset(names)
        layout = get_parameter_layout(network.structure)
        mask = np.array([name in self.names for name in network.variables])
        self.indices = freeze_value(np.flatnonzero(layout.cells.repeat_values(mask)))
        self.row_lengths = freeze_value(layout.row_lengths[self.indices])
        self._rows = Segments.from_lengths(layout.rows.lengths[layout.tables.repeat_values(mask)])
        self._tables = Segments.from_lengths(layout.tables.lengths[mask])

    def to_local(self, values: np.ndarray) -> np.ndarray:
        """Restrict an array whose last axis has one entry per parameter of the network."""
        return values.take(self.indices, axis=-1)

    def to_global(self, local_values: Floats, fill_value: float) -> Floats:
        """Invert `to_local`, with `fill_value` for the other parameters. Read-only."""
        shape = (*local_values.shape[:-1], len(self.network.parameters))
        values = np.full(shape, float(fill_value))
        values[..., self.indices] = local_values
        return freeze_value(values)

    def evaluate_endpoints(self, gradients: Floats) -> Floats:
        """Return the probabilities that have these `gradients`, with each parameter at 0 and 1.

        The axes are gradient, endpoint and parameter. Nothing is divided by a parameter.
        """
        rows, tables, values = self._rows, self._tables, self.to_local(self.network.parameters)
        masses = np.concatenate([gradients * values, values[None]])
        row_totals = rows.sum_values(masses)
        other_sums = rows.sum_other_values(masses, row_totals)
        table_totals = tables.sum_values(row_totals[:-1])
        other_row_sums = rows.repeat_values(tables.sum_other_values(row_totals[:-1], table_totals))
        if (is_certain := other_sums[-1] == 0).any():
            other_gradients = rows.sum_other_values(gradients, rows.sum_values(gradients))
            other_sums[:-1, is_certain] = other_gradients[:, is_certain]
            other_sums[-1, is_certain] = np.maximum(self.row_lengths[is_certain] - 1, 1)
        return other_row_sums[:, None] + np.stack([other_sums[:-1] / other_sums[-1], gradients], 1)
