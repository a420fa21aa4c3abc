"""The distribution of one variable given its Markov blanket, for many cases at once.

    P(x | all other variables) ∝ P(x | parents of x) Π P(child | parents of child)

No variable is summed out, so the cost does not depend on the treewidth and no plan is needed.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from bnapp.model.arrays import Floats, Ints
from bnapp.model.network import Network

type _Codes = Ints | Mapping[int, Ints]

# The number of factors between normalisations, which prevent underflow.
_NORMALISATION_INTERVAL = 8


def list_blanket_families(network: Network, name: str) -> tuple[str, ...]:
    """Return the variables whose tables involve `name`: itself, then its children."""
    return name, *network.children(name)


def iter_blanket_factors(
    network: Network, name: str, parameters: np.ndarray, codes: _Codes, columns: Ints | None = None
) -> Iterator[np.ndarray]:
    """Yield the entries of the table of `name`, then of each child's, as states by cases.

    `parameters` is aligned with `network.parameters` and may be transformed, e.g. to logarithms.
    If it has a second axis, `columns` gives each case's index on it. `codes[i]` has each case's
    code of variable i, for `name` and its blanket. The codes of `name` are ignored; a case with
    another missing code gets arbitrary entries.
    """
    variable = network.index(name)
    arity, case_count = network.structure.sizes[variable], len(codes[variable])
    for table_name in list_blanket_families(network, name):
        table = network.slice_table(parameters, table_name)
        family = network.structure.families[network.index(table_name)]
        axis = family.index(variable)
        # Transposing a table that is smaller than the result saves an index for each state.
        is_transposed = table.size <= arity * case_count
        offsets: np.ndarray = np.zeros(case_count, np.int16 if table.size < 1 << 15 else np.intp)
        for member, axis_size in zip(family, table.shape, strict=False):
            if member != variable or not is_transposed:
                offsets *= axis_size
            if member != variable:
                offsets += codes[member]
        if columns is not None and table.shape[-1] > 1:
            offsets = offsets * table.shape[-1] + columns
        if is_transposed:
            yield (
                np.moveaxis(table, axis, 0).reshape(arity, -1).take(offsets, axis=1, mode="clip")
            )
        else:
            state_offsets = np.arange(arity)[:, None] * math.prod(table.shape[axis + 1 :])
            yield table.take(state_offsets + offsets, mode="clip")


def compute_blanket_weights(
    network: Network, name: str, parameters: Floats, codes: Ints, columns: Ints | None = None
) -> Floats:
    """Return the product of `iter_blanket_factors`: unnormalised, states by cases."""
    factors = iter_blanket_factors(network, name, parameters, codes, columns)
    weights = next(factors)
    for factor_count, factor in enumerate(factors, 2):
        weights *= factor
        if factor_count % _NORMALISATION_INTERVAL == 0:
            normalise_columns(weights)
    return weights


def normalise_columns(weights: Floats) -> Floats:
    """Divide each column by its sum, in place. A column of zeros is unchanged."""
    totals = weights.sum(axis=0)
    weights /= totals + (totals == 0)
    return weights
