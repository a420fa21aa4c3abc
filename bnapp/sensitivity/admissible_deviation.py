"""The interval of each parameter in which the target's most probable state (its mode) is constant.

P(state, evidence) is linear in a parameter for each state of the target, so the mode changes where
its line first crosses another (the admissible deviation of van der Gaag and Renooij 2001).
A target of several variables is compared with its negation.

A *gap* is P(mode, evidence) - P(competing state, evidence), with each parameter at 0 and at 1.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bnapp.inference.resolution import has_numeric_parts
from bnapp.model.arrays import Floats
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress
from bnapp.sensitivity import messages
from bnapp.sensitivity.evaluators import QueryEvaluator
from bnapp.sensitivity.functions import RELATIVE_TOLERANCE, SensitivityFunctions
from bnapp.sensitivity.parameters import get_parameter_layout


@dataclass(frozen=True, eq=False)
class AdmissibleDeviation:
    """Arrays are local to the relevant tables, with NaN where no value changes the mode."""

    mode: str
    """The most probable state, as text."""
    below: Floats
    """The lower threshold: the mode changes when the parameter is below it."""
    above: Floats
    margin: Floats
    """The distance to the nearer threshold."""

    def __post_init__(self) -> None:
        freeze_fields(self)


@np.errstate(all="ignore")
def _find_roots(gap: Floats) -> Floats:
    return gap[0] / (gap[0] - gap[1])


def compute_admissible_deviation(
    functions: SensitivityFunctions, evaluator: QueryEvaluator, progress: Progress
) -> AdmissibleDeviation:
    network, subset = functions.network, functions.relevant
    values, weights = subset.to_local(network.parameters), functions.local_weights
    name, *other_names = functions.target
    gaps: Iterable[Floats]
    if other_names:
        mode = messages.TARGET_MODES[functions.answer >= 0.5]
        gaps = [_compute_binary_gap(functions, functions.answer >= 0.5)]
    else:
        posterior = evaluator.posterior
        state = evaluator.ranges[posterior.argmax()].label
        mode = f"{name} = {state}"
        if len(posterior) == 2:
            gaps = [_compute_binary_gap(functions, state == functions.target[name])]
        elif is_class_variable(evaluator.query.network, name):
            gaps = [subset.to_local(_compute_classifier_gap(functions, name, posterior))]
        else:
            gaps = _iter_state_gaps(functions, evaluator, state, progress) if len(values) else ()
    minima, maxima = np.full((2, len(values)), np.nan)
    # A table that is pruned, or replaced by an intervention, has zero weight at both endpoints.
    can_vary = (subset.row_lengths > 1) & weights.any(axis=0)
    for gap in gaps:
        # The indices of the parameters that change the mode at 0, and at 1.
        i0, i1 = map(np.flatnonzero, (gap < -RELATIVE_TOLERANCE * weights) & can_vary)
        lower_roots = _find_roots(gap[:, i0]).clip(0, values[i0])
        upper_roots = _find_roots(gap[:, i1]).clip(values[i1], 1)
        minima[i0], maxima[i1] = np.fmax(minima[i0], lower_roots), np.fmin(maxima[i1], upper_roots)
    return AdmissibleDeviation(mode, minima, maxima, np.fmin(values - minima, maxima - values))


def _compute_binary_gap(functions: SensitivityFunctions, target_is_mode: bool) -> Floats:
    sign = 1 if target_is_mode else -1
    return functions.local_weights * (2 * functions.local_endpoints - 1) * sign


def _iter_state_gaps(
    functions: SensitivityFunctions, evaluator: QueryEvaluator, mode: str, progress: Progress
) -> Iterator[Floats]:
    [name] = functions.target

    def compute_joint(state: str) -> Floats:
        if state == functions.target[name]:
            return functions.local_weights * functions.local_endpoints
        return functions.relevant.evaluate_endpoints(
            evaluator.compute_gradient({name: state})[None]
        )[0]

    other_states = [item.label for item in evaluator.ranges if item.label != mode]
    other_states.sort(key=lambda state: state != functions.target[name])
    mode_joint = compute_joint(mode)
    remaining_joint = functions.local_weights - mode_joint
    for step, state in enumerate(other_states, 1):
        progress(step / len(other_states), "comparing the states")
        # The joint probabilities sum to P(evidence), so the last state needs no backward pass.
        state_joint = compute_joint(state) if step < len(other_states) else remaining_joint
        yield mode_joint - state_joint
        remaining_joint = remaining_joint - state_joint


def is_class_variable(network: Network, name: str) -> bool:
    """Return whether `name` is uncertain and a parent of all other variables, as in naive Bayes."""
    is_common_parent = len(network.children(name)) == len(network.variables) - 1
    return (
        is_common_parent and not has_numeric_parts(network) and bool(network.table(name).max() < 1)
    )


def _compute_classifier_gap(
    functions: SensitivityFunctions, name: str, posterior: Floats
) -> Floats:
    """Return the gap for a class variable without a backward pass for each of its many states.

    Each parameter belongs to one class, and scales the other classes by a common factor.
    """
    network, weights = functions.network, functions.weights
    classes = np.empty(len(network.parameters), int)
    for variable in network.variables:
        class_axis = network.get_family(variable).index(name)
        class_view = np.moveaxis(network.slice_table(classes, variable), class_axis, -1)
        class_view[...] = np.arange(len(posterior))
    is_mode = classes == posterior.argmax()
    max_other = np.where(is_mode, np.partition(posterior, -2)[-2], posterior.max())
    class_joint, other_joint = weights - (1 - posterior[classes]), np.array([max_other] * 2)
    is_prior = get_parameter_layout(network.structure).variable_indices == network.index(name)
    class_joint[0, is_prior], class_joint[1, is_prior] = 0, weights[1, is_prior]
    other_joint[0, is_prior] = max_other[is_prior] / (1 - network.table(name))
    other_joint[1, is_prior] = 0
    return np.where(is_mode, class_joint - other_joint, other_joint - class_joint)
