"""One query as a function of one parameter.

P(target, evidence) and P(evidence) are linear in any one row, so their gradients give the answer
for any new row. The distances are between the joint distributions before and after the change. For
the row of parent configuration u, the CD distance is that of the row, and the KL divergence is P(u)
times that of the row (Chan and Darwiche 2005). The Jeffreys distance sums both KL divergences.

A coefficient of a regression has no such form, so the query is repeated on a grid.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.queries import log_evidence
from bnapp.inference.range_queries import compute_event_probability
from bnapp.model.arguments import check_choice, check_type, to_tuple
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.evidence import Do, Given
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.sensitivity import covariation
from bnapp.sensitivity.coefficients import MAX_STEPS, Coefficient, find_axis
from bnapp.sensitivity.covariation import Scheme, compute_kl_divergence
from bnapp.sensitivity.evaluators import QueryEvaluator, build_evaluator
from bnapp.sensitivity.functions import Target, build_functions
from bnapp.sensitivity.parameters import (
    Parameter,
    build_regression_error,
    get_readable_table,
    locate_parameter,
)
from bnapp.sensitivity.responses import CoefficientFunction

if TYPE_CHECKING:
    import pandas as pd

    from bnapp.sensitivity.gaussian_variation import GaussianCurve

_CURVE_POINT_COUNT = 101
# The number of points if each costs a query.
_CURVE_QUERY_COUNT = 21
# A larger ratio of P(evidence) between the endpoints gives a curve that needs extra points.
_MAX_EVIDENCE_RATIO = 10


@dataclass(frozen=True, eq=False, repr=False)
class SensitivityCurve:
    """The result of `sensitivity_curve`. The arrays have one entry for each of `values`."""

    parameter: Parameter | Coefficient
    scheme: Scheme
    value: float
    answer: float
    values: Floats
    answers: Floats
    """NaN where the evidence is impossible."""
    cd_distance: Floats
    kl_divergence: Floats
    jeffreys_distance: Floats

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        labels = {"parameter": str(self.parameter), "covariation": self.scheme}
        points = {"value": self.values, "answer": self.answers, "cd_distance": self.cd_distance}
        points |= {"kl_divergence": self.kl_divergence, "jeffreys_distance": self.jeffreys_distance}
        return pd.DataFrame({**labels, **points})


def sensitivity_curve(
    network: Network,
    target: Target,
    given: Given | None,
    parameter: Parameter | Coefficient,
    scheme: Scheme = "proportional",
    *,
    do: Do | None = None,
) -> SensitivityCurve:
    """Compute P(target | given, do), and the distance from the network, as one parameter varies.

    Parameters
    ----------
    network
        The network.
    target
        The event of interest: one state or readable range each of one or more variables.
    given
        The findings by variable: a state, a number, a range or a likelihood per state; or None.
    parameter
        The parameter to vary. A `Coefficient` is varied by 10 steps in each direction.
    scheme
        How the other entries of its row covary (Renooij 2014): "proportional", "uniform" or
        "order-preserving". The last restricts the range of the parameter.
    do
        The interventions by variable: a state, a number or a range.

    Returns
    -------
    SensitivityCurve
        `value` and `answer` are the current point. `table` has the columns `parameter`,
        `covariation`, `value`, `answer`, `cd_distance`, `kl_divergence` and `jeffreys_distance`.
        The distances are between the joint distributions before and after the change. An answer
        is NaN where the evidence is impossible, and the distances are NaN for a coefficient.

    Raises
    ------
    UnknownNameError
        If a variable, a state or the value of `scheme` does not exist.
    ImpossibleEvidenceError
        If `given` has probability 0.
    InputError
        If a target variable is observed or set, `parameter.parents` does not match the network,
        or the parameter's variable has one state.
    """
    evaluator = build_evaluator(network, target, given, do)
    check_type(parameter, "parameter", Parameter | Coefficient)
    if isinstance(parameter, Coefficient):
        check_choice(scheme, "covariation (`scheme`)", covariation.SCHEMES)
        return _compute_coefficient_curve(evaluator, parameter, scheme)
    if parameter.variable in evaluator.regression_names:
        raise build_regression_error(parameter.variable)
    functions = build_functions(evaluator)
    row_index, column = locate_parameter(network, parameter)
    other_rows = get_readable_table(network, parameter.variable).copy()
    row, other_rows[row_index] = other_rows[row_index].copy(), 0
    end_rows = covariation.compute_knots(row, column, scheme)[[0, -1]]
    gradients = [
        functions.network.slice_table(array, parameter.variable) for array in functions.gradients
    ]

    def compute_masses(rows: Floats) -> list[Floats]:
        """Return P(target, evidence) and P(evidence) for each of `rows`."""
        return [(table * other_rows).sum() + rows @ table[row_index] for table in gradients]

    values = _build_grid(end_rows[:, column], compute_masses(end_rows)[1], row[column])
    rows = covariation.covary_row(row, column, values, scheme)
    if gradients[1].any():
        answers = compute_conditional(*compute_masses(rows))
    else:  # The table is pruned or replaced by an intervention.
        answers = np.full_like(values, functions.answer)

    if row_probability := _compute_row_probability(network, parameter):
        forward_kl = row_probability * compute_kl_divergence(row, rows)
        backward_kl = row_probability * compute_kl_divergence(rows, row)
        distances = covariation.compute_cd_distance(row, rows), forward_kl, forward_kl + backward_kl
    else:
        distances = (np.zeros(len(values)),) * 3
    current_point = float(row[column]), functions.answer
    return SensitivityCurve(parameter, scheme, *current_point, values, answers, *distances)


def compute_curves(
    network: Network,
    target: Target,
    given: Given,
    variants: Sequence[tuple[Parameter | Coefficient, Scheme]],
    *,
    do: Do,
    progress: Progress = ignore_progress,
) -> list[SensitivityCurve]:
    """Return `sensitivity_curve` for each parameter and scheme in `variants`."""
    curves: list[SensitivityCurve] = []
    for variant in variants:
        progress(len(curves) / len(variants), f"curve {len(curves) + 1} of {len(variants)}")
        curves.append(sensitivity_curve(network, target, given, *variant, do=do))
    return curves


def _compute_row_probability(network: Network, parameter: Parameter) -> float:
    if not (network.regressions and parameter.parents):
        return float(np.exp(log_evidence(network, parameter.parents)))
    return compute_event_probability(network, parameter.parents, None, None).probability


def _compute_coefficient_curve(
    evaluator: QueryEvaluator, coefficient: Coefficient, scheme: Scheme
) -> SensitivityCurve:
    axis = find_axis(evaluator.query.network, coefficient)
    step_counts = np.linspace(-MAX_STEPS, MAX_STEPS, _CURVE_QUERY_COUNT).tolist()
    values = np.array([*map(axis.compute_value, step_counts)])
    answers = np.full_like(values, evaluator.answer)
    if coefficient.variable in evaluator.relevant_regressions:
        answers[:] = [*map(CoefficientFunction(evaluator, axis).compute_answer, step_counts)]
    distances, current_point = [np.full_like(values, np.nan)] * 3, (axis.value, evaluator.answer)
    return SensitivityCurve(axis.coefficient, scheme, *current_point, values, answers, *distances)


def curves_table(curves: Iterable[SensitivityCurve | GaussianCurve]) -> pd.DataFrame:
    """Concatenate the tables of several curves.

    Parameters
    ----------
    curves
        Results of `sensitivity_curve`, or of the `curve` method of `vary_gaussian` results.

    Returns
    -------
    pandas.DataFrame
        The rows of each curve's `table`, in order, with a new index.

    Raises
    ------
    InputError
        If `curves` is empty.
    """
    import pandas as pd

    if not (tables := [curve.table for curve in to_tuple(curves)]):
        raise InputError("`curves` is empty. Pass at least one curve.")
    return pd.concat(tables, ignore_index=True)


def _build_grid(limits: Floats, evidence: Floats, current_value: float) -> Floats:
    """Return equal steps in the parameter and, for high curvature, equal steps in the answer."""
    fractions = np.linspace(0, 1, _CURVE_POINT_COUNT)
    if 0 < _MAX_EVIDENCE_RATIO * evidence.min() < evidence.max():
        start_weights, end_weights = fractions * evidence[0], (1 - fractions) * evidence[1]
        fractions = np.append(fractions, start_weights / (start_weights + end_weights))
    values = (1 - fractions) * limits[0] + fractions * limits[1]
    return np.union1d(values.clip(*limits), [current_value])


@np.errstate(invalid="ignore")
def compute_conditional(joint: Floats, evidence: Floats) -> Floats:
    return np.minimum(joint / evidence, 1)
