"""All sensitivity functions of one query, from two backward passes of the inference engine.

Under proportional covariation, P(target, evidence) and P(evidence) are both linear in a parameter
x (Coupé and van der Gaag 2002). With a0, a1 the answer at x = 0 and 1, and w0, w1 the probability
of the evidence there, relative to its value at the current x,

    f(x) = ((1 - x) w0 a0 + x w1 a1) / ((1 - x) w0 + x w1),    f'(current x) = w0 w1 (a1 - a0).

If a parameter is 1, the other entries of its row have no proportions and covary uniformly.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.evidence import Do, Given
from bnapp.model.immutable import freeze_fields, freeze_value
from bnapp.model.network import Network
from bnapp.sensitivity.evaluators import QueryEvaluator, build_evaluator
from bnapp.sensitivity.parameters import find_distinct_parameters, get_parameter_layout
from bnapp.sensitivity.relevance import RelevantTables

type Target = Mapping[str, str]

RELATIVE_TOLERANCE = 1e-12
"""A smaller relative difference is rounding error."""
PERTURBATION = 0.1
"""The change in a parameter whose effect a ranking reports."""


@dataclass(frozen=True, eq=False, repr=False)
class SensitivityFunctions:
    """Arrays are indexed like `network.parameters`, and `local_*` arrays like `relevant.indices`.

    The two rows of the weights and the endpoints are for x = 0 and x = 1.
    """

    network: Network
    """The readable tables of the network, and a placeholder for each of `regression_names`."""
    regression_names: frozenset[str]
    target: Target
    given: Given
    do: Do
    answer: float
    is_exact: bool
    relevant: RelevantTables
    local_gradients: Floats
    """The gradients of P(target, evidence) and of P(evidence), in units of P(evidence)."""
    local_weights: Floats
    """w0 and w1."""
    local_endpoints: Floats
    """a0 and a1. Where the evidence is impossible at an endpoint, the limit."""
    local_derivative: Floats

    def __post_init__(self) -> None:
        freeze_fields(self)

    @cached_property
    def gradients(self) -> Floats:
        return self.relevant.to_global(self.local_gradients, 0)

    @cached_property
    def weights(self) -> Floats:
        return self.relevant.to_global(self.local_weights, 1)

    @cached_property
    def endpoints(self) -> Floats:
        return self.relevant.to_global(self.local_endpoints, self.answer)

    @cached_property
    def derivative(self) -> Floats:
        return self.relevant.to_global(self.local_derivative, 0)

    @cached_property
    def is_listed(self) -> Bools:
        """False for the entries of the placeholder tables."""
        mask = np.array([name not in self.regression_names for name in self.network.variables])
        return freeze_value(get_parameter_layout(self.network.structure).cells.repeat_values(mask))

    @cached_property
    def is_distinct(self) -> Bools:
        mask = find_distinct_parameters(self.network, {**self.given, **self.target})
        return freeze_value(mask & self.is_listed)

    def compute_answers(self, indices: Ints, values: Floats) -> Floats:
        """Return the answer with each parameter in `indices`, separately, set to its value."""
        weights = self.weights[:, indices] * [1 - values, values]
        evidence, joint = weights.sum(axis=0), (weights * self.endpoints[:, indices]).sum(axis=0)
        return np.divide(joint, evidence, out=np.full_like(joint, self.answer), where=evidence > 0)


def compute_sensitivity_functions(
    network: Network, target: Target, given: Given | None = None, do: Do | None = None
) -> SensitivityFunctions:
    """Return P(target | given, do) as a function of each parameter of a table."""
    return build_functions(build_evaluator(network, target, given, do))


def build_functions(evaluator: QueryEvaluator) -> SensitivityFunctions:
    subset, answer, evidence = evaluator.relevant, evaluator.answer, evaluator.query.evidence
    gradients = np.array([*map(evaluator.compute_gradient, (evaluator.target, {}))])
    joint, weights = subset.evaluate_endpoints(gradients)
    with np.errstate(all="ignore"):
        endpoints = np.minimum(joint / weights, 1)
        change = endpoints[1] - endpoints[0]
        # Impossible evidence at an endpoint gives NaN here, and the function is then constant.
        can_vary = (np.abs(change) > RELATIVE_TOLERANCE * endpoints[1]) & (subset.row_lengths > 1)
        derivative = np.where(can_vary, weights[0] * weights[1] * change, 0.0)
    query = dict(evaluator.target), evidence.given, evidence.do, answer, evaluator.is_exact
    arrays = gradients, weights, np.where(can_vary, endpoints, answer), derivative
    return SensitivityFunctions(subset.network, evaluator.regression_names, *query, subset, *arrays)
