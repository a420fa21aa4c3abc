"""Covariation of a row's other entries with one parameter (Renooij 2014), and row distances.

Proportional: the other entries keep their ratios. Uniform: they are all equal.
Order-preserving: the row keeps its ranking. It is interpolated linearly to the row in which the
parameter and all smaller entries are 0, or to the row in which it equals all larger entries.
The largest entry instead decreases until the row is uniform.
"""

from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Floats
from bnapp.model.checks import check_number
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.sensitivity.coefficients import Coefficient, replace_coefficient
from bnapp.sensitivity.parameters import (
    Parameter,
    get_readable_table,
    locate_parameter,
    replace_readable_table,
)

type Scheme = Literal["proportional", "uniform", "order-preserving"]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme.__value__)


def compute_knots(row: Floats, column: int, scheme: Scheme) -> Floats:
    """Return the rows that `scheme` interpolates between, in ascending order of `row[column]`."""
    check_choice(scheme, "covariation (`scheme`)", SCHEMES)
    if len(row) == 1:
        raise InputError("`parameter` cannot vary: its variable has one state, and needs 2.")
    is_varied = np.arange(len(row)) == column
    if scheme == "order-preserving":
        ranks = row.argsort(kind="stable").argsort()
        is_larger = ranks > ranks[column]
        first_knot = row * is_larger if is_larger.any() else np.ones(len(row))
        knots = [first_knot, row, 1.0 * (is_varied | is_larger)]
    else:
        residual = row * ~is_varied
        first_knot = residual if scheme == "proportional" and residual.any() else 1.0 * ~is_varied
        knots = [first_knot, 1.0 * is_varied]
    return np.array([knot / knot.sum() for knot in knots])


def covary_row(row: Floats, column: int, values: Floats, scheme: Scheme) -> Floats:
    """Return the row for each of `values` in `column`; NaN where `scheme` excludes the value."""
    knots = compute_knots(row, column, scheme)
    rows = np.full((len(values), len(row)), np.nan)
    rows[values == knots[0, column]] = knots[0]
    for start, end in pairwise(knots):
        is_inside = (values > start[column]) & (values <= end[column])
        fraction = (values[is_inside, None] - start[column]) / (end[column] - start[column])
        rows[is_inside] = (1 - fraction) * start + fraction * end
    return rows


def replace_parameter(
    network: Network,
    parameter: Parameter | Coefficient,
    value: float,
    scheme: Scheme = "proportional",
) -> Network:
    """Return `network` with `parameter` set to `value` and its row covaried by `scheme`."""
    if isinstance(parameter, Coefficient):
        return replace_coefficient(network, parameter, value)
    check_number(value, "The probability (`value`)", 0, 1)
    row_index, column = locate_parameter(network, parameter)
    row = get_readable_table(network, parameter.variable)[row_index]
    new_row = covary_row(row, column, np.array([value], float), scheme)[0]
    if np.isnan(new_row[0]):
        min_value, *_, max_value = compute_knots(row, column, scheme)[:, column]
        limits = f"from {min_value:g} to {max_value:g}, not {value:g}"
        raise InputError(f"With scheme={scheme!r}, {parameter} must be {limits}.")
    return replace_row(network, parameter.variable, row_index, new_row)


def replace_row(network: Network, name: str, row_index: tuple[int, ...], row: Floats) -> Network:
    table = get_readable_table(network, name).copy()
    table[row_index] = row
    return replace_readable_table(network, name, table)


@np.errstate(all="ignore")
def compute_cd_distance(p: Floats, q: Floats) -> Floats:
    """Return log max(q / p) - log min(q / p) on the last axis (Chan and Darwiche 2005)."""
    log_ratios = np.where(q == p, 0, np.log(q) - np.log(p))
    return log_ratios.max(axis=-1) - log_ratios.min(axis=-1)


def compute_max_shift(cd_distance: Floats | float) -> Floats:
    """Return the upper bound that `cd_distance` puts on the change in any probability."""
    return np.tanh(np.divide(cd_distance, 4))


@np.errstate(all="ignore")
def compute_kl_divergence(p: Floats, q: Floats) -> Floats:
    """Return the sum of p * log(p / q) on the last axis."""
    return np.maximum(np.where(p == 0, 0, p * np.log(p / q)).sum(axis=-1), 0)
