"""One query as a function of two parameters."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.queries import log_evidence
from bnapp.inference.range_queries import compute_event_probability
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.errors import ImpossibleEvidenceError, InputError, TooLargeError
from bnapp.model.evidence import Do, Given
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.sensitivity import covariation
from bnapp.sensitivity.coefficients import MAX_STEPS, Coefficient, find_axis
from bnapp.sensitivity.covariation import replace_parameter
from bnapp.sensitivity.curves import compute_conditional
from bnapp.sensitivity.evaluators import QueryEvaluator, add_target, build_evaluator
from bnapp.sensitivity.functions import Target
from bnapp.sensitivity.parameters import (
    Parameter,
    get_parameter_value,
    get_readable_table,
    locate_parameter,
)

if TYPE_CHECKING:
    import pandas as pd


_SURFACE_POINT_COUNT = 41
# The number of points on each axis if each pair costs a query.
_SURFACE_QUERY_COUNT = 9


@dataclass(frozen=True, eq=False, repr=False)
class SensitivitySurface:
    """The result of `sensitivity_surface`."""

    parameters: tuple[Parameter | Coefficient, Parameter | Coefficient]
    now: tuple[float, float]
    """The current values of `parameters`."""
    values: Floats
    answers: Floats
    """Indexed by the first parameter's value, then the second's. NaN for an impossible pair."""
    second_values: Floats
    """The grid of the second parameter. It equals `values` unless either is a coefficient."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        first_grid, second_grid = np.meshgrid(self.values, self.second_values, indexing="ij")
        columns = {"first": first_grid, "second": second_grid, "answer": self.answers}
        return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def sensitivity_surface(
    network: Network,
    target: Target,
    given: Given | None,
    first: Parameter | Coefficient,
    second: Parameter | Coefficient,
    *,
    do: Do | None = None,
    progress: Progress = ignore_progress,
) -> SensitivitySurface:
    """Compute P(target | given, do) as two parameters vary, under proportional covariation.

    P(target, evidence) and P(evidence) are bilinear in the two parameters, so inference at the
    corners of the domain determines the surface exactly. With a `Coefficient`, or where the query
    needs sampling, it is instead repeated on a 9 by 9 grid.

    Parameters
    ----------
    network
        The network.
    target
        The event of interest: one state or readable range each of one or more variables.
    given
        The findings by variable: a state, a number, a range or a likelihood per state; or None.
    first
        The first parameter to vary.
    second
        The second parameter to vary. It may be in the same row as `first`.
    do
        The interventions by variable: a state, a number or a range.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    SensitivitySurface
        `answers` is a 41 by 41 array over the grids `values` and `second_values`, with NaN for an
        impossible pair, and `now` has the two current values. `table` has the columns `first`,
        `second` and `answer`.

    Raises
    ------
    UnknownNameError
        If a variable or a state does not exist.
    ImpossibleEvidenceError
        If `given` has probability 0.
    InputError
        If a target variable is observed or set, a parameter does not match the network, or
        `first` determines `second`.
    """
    evaluator = build_evaluator(network, target, given, do)
    check_type(first, "first", Parameter | Coefficient)
    check_type(second, "second", Parameter | Coefficient)
    if isinstance(first, Coefficient) or isinstance(second, Coefficient):
        return _evaluate_surface(evaluator, first, second, progress)
    is_same_row = (first.variable, first.parents) == (second.variable, second.parents)
    if not (evaluator.is_exact or is_same_row):
        return _evaluate_surface(evaluator, first, second, progress)
    current_values = get_parameter_value(network, first), get_parameter_value(network, second)
    values = np.linspace(0, 1, _SURFACE_POINT_COUNT)
    x, y = np.meshgrid(values, values, indexing="ij")
    if is_same_row:
        corners = _build_simplex_corners(network, first, second)
        weights = [x, y, np.where(x + y > 1 + 1e-9, np.nan, np.maximum(1 - x - y, 0))]
    else:
        edges = [replace_parameter(network, first, value) for value in (0, 1)]
        corners = [replace_parameter(edge, second, value) for edge in edges for value in (0, 1)]
        weights = [x_weight * y_weight for x_weight, y_weight in product((1 - x, x), (1 - y, y))]
    given = evaluator.query.evidence.given
    queries = add_target(network, given, evaluator.target), given
    log_masses = np.empty((2, len(corners)))
    for index, corner in enumerate(corners):
        progress(index / len(corners), f"corner {index + 1} of {len(corners)}")
        log_masses[:, index] = [log_evidence(corner, findings, do) for findings in queries]
    masses = np.tensordot(np.exp(log_masses - log_masses.max()), weights, axes=1)
    answers = compute_conditional(*masses)
    return SensitivitySurface((first, second), current_values, values, answers, values)


def _evaluate_surface(
    evaluator: QueryEvaluator,
    first: Parameter | Coefficient,
    second: Parameter | Coefficient,
    progress: Progress,
) -> SensitivitySurface:
    network, evidence = evaluator.query.network, evaluator.query.evidence
    x, y = (_GridAxis.from_parameter(network, parameter) for parameter in (first, second))
    if x.parameter == y.parameter:
        raise InputError(f"`first` and `second` are both the {x.parameter}. Choose another.")
    answers = np.full((_SURFACE_QUERY_COUNT,) * 2, np.nan)
    for row in range(len(answers)):
        progress(row / len(answers), f"row {row + 1} of {len(answers)}")
        row_network = x.apply_point(network, row)
        for column in range(len(answers)):
            query = (
                y.apply_point(row_network, column),
                evaluator.target,
                evidence.given,
                evidence.do,
            )
            # An extreme pair can make the findings impossible, or too rare to sample.
            with suppress(ImpossibleEvidenceError, TooLargeError):
                answers[row, column] = compute_event_probability(*query).probability
    parameters, current_values = (x.parameter, y.parameter), (x.current_value, y.current_value)
    return SensitivitySurface(parameters, current_values, x.values, answers, y.values)


@dataclass(frozen=True, eq=False)
class _GridAxis:
    parameter: Parameter | Coefficient
    current_value: float
    values: Floats

    @classmethod
    def from_parameter(cls, network: Network, parameter: Parameter | Coefficient) -> _GridAxis:
        if isinstance(parameter, Parameter):
            values = np.linspace(0, 1, _SURFACE_QUERY_COUNT)
            return cls(parameter, get_parameter_value(network, parameter), values)
        axis = find_axis(network, parameter)
        step_counts = np.linspace(-MAX_STEPS, MAX_STEPS, _SURFACE_QUERY_COUNT)
        return cls(axis.coefficient, axis.value, np.array([*map(axis.compute_value, step_counts)]))

    def apply_point(self, network: Network, index: int) -> Network:
        return replace_parameter(network, self.parameter, float(self.values[index]))


def _build_simplex_corners(network: Network, x: Parameter, y: Parameter) -> list[Network]:
    """Return the networks with the shared row's mass on `x`, on `y` and on neither."""
    row_index, column = locate_parameter(network, x)
    row = get_readable_table(network, x.variable)[row_index]
    masks = [np.arange(len(row)) == i for i in (column, locate_parameter(network, y)[1])]
    is_other = ~(masks[0] | masks[1])
    if x.state == y.state or not is_other.any():
        raise InputError(
            f"{x} determines {y}, so they cannot vary independently. "
            "Choose another second parameter (`second`)."
        )
    other_entries = row * is_other if row[is_other].any() else is_other
    rows = [corner / corner.sum() for corner in (*masks, other_entries)]
    return [covariation.replace_row(network, x.variable, row_index, row) for row in rows]
