"""Validation of the tables, bins and regressions that a `Network` is built from."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from bnapp.model.arrays import Floats, freeze_array
from bnapp.model.cpds import LogisticCPD, RegressionCPD
from bnapp.model.errors import InputError, RowError
from bnapp.model.graph import Graph
from bnapp.model.numeric import NumericScale
from bnapp.model.rows import format_parent_configuration, normalise_rows
from bnapp.model.variable import Variable


def check_distributions(
    graph: Graph,
    variables: Mapping[str, Variable],
    tables: Mapping[str, ArrayLike],
    scales: Mapping[str, NumericScale],
    regressions: Mapping[str, RegressionCPD],
) -> None:
    for name in (*tables, *scales, *regressions):
        graph.check_variable(name)
    for name, variable in variables.items():
        if (scale := scales.get(name)) and scale.bin_count > len(variable):
            raise InputError(f"{name!r} has {scale.bin_count} bins but {len(variable)} states.")
        if name in regressions:
            _check_regression(regressions[name], variable, graph.parents(name), scale)
        elif name not in tables:
            raise InputError(f"{name!r} has no probability table. Add one to `tables`.")


def join_tables(
    graph: Graph, variables: Mapping[str, Variable], tables: Mapping[str, Floats], tolerance: float
) -> Floats:
    """Concatenate flat `tables`, with each row validated and normalised."""
    if not tables:
        return freeze_array([])
    parameters = np.concatenate(list(tables.values()))
    widths = np.array([len(variables[name].states) for name in tables])
    row_counts = np.array(list(map(len, tables.values()))) // widths

    def build_row_error(row: int, reason: str) -> RowError:
        index = int(row_counts.cumsum().searchsorted(row, "right"))
        name, row = list(tables)[index], row - int(row_counts[:index].sum())
        labels = {variable.name: variable.states for variable in variables.values()}
        condition = format_parent_configuration(labels, graph.parents(name), row)
        return RowError(f"The probabilities of {name!r}{condition} {reason}", name, row)

    normalise_rows(parameters, widths.repeat(row_counts), tolerance, build_row_error)
    parameters.flags.writeable = False
    return parameters


def _check_regression(
    cpd: RegressionCPD, variable: Variable, parents: tuple[str, ...], scale: NumericScale | None
) -> None:
    subject = f"The regression of {variable.name!r}"
    if other_names := set(cpd.variables) - set(parents):
        raise InputError(f"{subject} uses {min(other_names)!r}, which is not one of its parents.")
    if isinstance(cpd, LogisticCPD):
        if scale or cpd.logits.output_count != len(variable):
            raise InputError(f"{subject} needs one output for each of {len(variable)} categories.")
    elif not scale or scale.find_states(cpd.atoms).max(initial=0) >= len(variable):
        raise InputError(f"{subject} needs bins in `scales`, and a state for each of its atoms.")
