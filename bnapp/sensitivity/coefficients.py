"""The parameters of a regression: its baseline and each parent's effect, in the data's units.

A regression may have curves, products and a transform, so its stored coefficients are not readable.
Each `Coefficient` is instead varied by adding a multiple of one term to the linear predictor: a
constant, a parent's indicator, or a line through a parent's median. Its value is read off the
regression at the *reference case*: each numeric parent at its median, and each other in its first
state.

A *step* is the change that moves a probability of 0.5 by about `PERTURBATION`, which makes
coefficients in any units comparable with each other and with the entries of tables.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnapp.model.arrays import Floats, Ints
from bnapp.model.cpds import LogisticCPD, NumericCPD, RegressionCPD
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_exact, format_list, get_default_target_state
from bnapp.model.network import Network
from bnapp.model.numeric import Columns, NumericSummary, is_number
from bnapp.model.terms import Feature, LinearPredictor, Term

LOG_ODDS_STEP = 0.4
MAX_STEPS = 10
"""Rankings and curves vary a coefficient by up to this many steps in each direction."""
_DEVIATION_STEP = 0.25
"""The step of a numeric variable, in residual standard deviations."""
_MAX_SOLVED_STEPS = 2.0**60


@dataclass(frozen=True)
class Coefficient:
    """The baseline of a variable's regression, or the effect of one of its parents.

    The baseline is the variable's median, or the log odds of `state`, with each numeric parent at
    its median and each other parent in its first state. An effect is the change from there: per
    unit of a numeric parent, on average over its central 90%, or for `parent_state`. The names are
    validated when the coefficient is used with a network.

    Parameters
    ----------
    variable
        A variable that has a regression.
    parent
        The parent whose effect is meant. Omit it for the baseline.
    state
        The state whose log odds are meant. Omit it for the number of a numeric variable, and
        optionally for a variable that has two states.
    parent_state
        The state of a categorical parent. It may be omitted if the parent has two states.
    """

    variable: str
    parent: str | None = None
    state: str | None = None
    parent_state: str | None = None

    def __str__(self) -> str:
        response = self.variable if self.state is None else f"{self.variable} = {self.state}"
        if self.parent is None:
            return f"baseline{'' if self.state is None else ' log odds'} of {response}"
        parent = (
            self.parent if self.parent_state is None else f"{self.parent} = {self.parent_state}"
        )
        return f"effect of {parent} on {'' if self.state is None else 'the log odds of '}{response}"


@dataclass(frozen=True, eq=False)
class CoefficientAxis:
    """The regressions that differ from that of a network in one coefficient, by number of steps."""

    coefficient: Coefficient
    cpd: RegressionCPD
    output_index: int | None
    """The index of the varied logit, or None to vary the location."""
    term: Term
    reference: Columns
    contrast: tuple[float, float] | None
    """The two values of the parent between which its effect is measured."""

    @cached_property
    def value(self) -> float:
        return self.compute_value(0)

    @cached_property
    def step(self) -> float:
        """One step in the coefficient's units, on average over the two directions."""
        return (self.compute_value(1) - self.compute_value(-1)) / 2

    @cached_property
    def _predictor_step(self) -> float:
        if self.output_index is not None or not isinstance(cpd := self.cpd, NumericCPD):
            return LOG_ODDS_STEP
        means, deviations = np.array(cpd.noise.means), np.array(cpd.noise.deviations)
        variance = (deviations**2 + (means - means @ cpd.noise.weights) ** 2) @ cpd.noise.weights
        log_scale = cpd.log_scale.evaluate(self.reference).item()
        return float(_DEVIATION_STEP * np.exp(log_scale) * np.sqrt(variance))

    def build_cpd(self, step_count: float) -> RegressionCPD:
        cpd, shift = self.cpd, step_count * self._predictor_step
        if isinstance(cpd, NumericCPD) and self.output_index is None:
            return replace(cpd, location=_add_term(cpd.location, self.term, 0, shift))
        logistic = LogisticCPD(_add_term(_get_logits(cpd), self.term, self.output_index, shift))
        return replace(cpd, selector=logistic) if isinstance(cpd, NumericCPD) else logistic

    def find_affected_cases(self, columns: Columns) -> Ints | slice:
        """Return the cases of `columns` in which the varied term is not 0."""
        if not self.term:
            return slice(None)
        return np.flatnonzero(self.term[0].evaluate(columns[self.term[0].variable]))

    def compute_value(self, step_count: float) -> float:
        """Return the coefficient of `build_cpd(step_count)`."""
        cpd, parent = self.build_cpd(step_count), self.coefficient.parent
        if parent is None or self.contrast is None:
            return float(self._evaluate_response(cpd, self.reference))
        columns = {**self.reference, parent: np.array(self.contrast)}
        change = np.diff(self._evaluate_response(cpd, columns)).item()
        return change / (
            1 if self.coefficient.parent_state is not None else np.diff(self.contrast).item()
        )

    def find_step_count(self, value: float) -> float:
        """Invert `compute_value`, which is increasing."""
        from scipy.optimize import brentq

        limit = 1.0
        while not self.compute_value(-limit) <= value <= self.compute_value(limit):
            if (limit := limit * 4) > _MAX_SOLVED_STEPS:
                raise InputError(f"`value` is out of range for {self.coefficient}: {value!r}.")
        return float(brentq(lambda count: self.compute_value(count) - value, -limit, limit))

    def _evaluate_response(self, cpd: RegressionCPD, columns: Columns) -> Floats:
        """Return the median of the continuous part, or the log odds of the varied output."""
        if isinstance(cpd, NumericCPD) and self.output_index is None:
            median_noise = cpd.noise.quantiles[len(cpd.noise.quantiles) // 2]
            scale = np.exp(cpd.log_scale.evaluate(columns))
            scores = (cpd.location.evaluate(columns) + scale * median_noise)[..., 0]
            if not (line := cpd.transform):
                return scores
            return replace(line, knots=line.values, values=line.knots).evaluate(scores)
        logits, index = _get_logits(cpd).evaluate(columns), self.output_index or 0
        return logits[..., index] - np.logaddexp.reduce(np.delete(logits, index, -1), axis=-1)


def iter_axes(network: Network, name: str) -> Iterator[CoefficientAxis]:
    """Yield an axis for each coefficient of `name`. A variable with two states counts once."""
    cpd = network.regressions[name]
    summaries = {p: summarise_marginal(network, p) for p in cpd.variables if p in network.scales}
    reference = {p: np.array(summaries[p].median if p in summaries else 0.0) for p in cpd.variables}
    for state, output_index in _list_outputs(network, name).items():
        is_location = isinstance(cpd, NumericCPD) and output_index is None
        predictor = cpd.location if is_location else _get_logits(cpd)  # type: ignore[union-attr]
        terms: dict[tuple[str | None, str | None], tuple[Term, tuple[float, float] | None]]
        terms = {(None, None): ((), None)}
        for parent in predictor.variables:
            if (summary := summaries.get(parent)) is None:
                for code, parent_state in enumerate(network.states(parent)[1:], 1):
                    indicator = Feature(parent, "lookup", (code,), (1,))
                    terms[parent, parent_state] = (indicator,), (0, code)
            elif (upper_knot := summary.median + summary.deviation) > summary.median:
                line = Feature(parent, "line", (summary.median, upper_knot), (0, 1))
                high = summary.high if summary.high > summary.low else upper_knot
                terms[parent, None] = (line,), (summary.low, high)
        for (parent_name, parent_label), (term, contrast) in terms.items():
            coefficient = Coefficient(name, parent_name, state, parent_label)
            yield CoefficientAxis(coefficient, cpd, output_index, term, reference, contrast)


def find_axis(network: Network, coefficient: Coefficient) -> CoefficientAxis:
    """Return the one axis that matches `coefficient`, whose states may be omitted."""
    name = network.graph.check_variable(coefficient.variable)
    if name not in network.regressions:
        raise InputError(f"{name!r} has a table and no regression. Use a `Parameter` for it.")
    axes = list(iter_axes(network, name))
    matches = [axis for axis in axes if axis.coefficient == coefficient] or [
        axis
        for axis in axes
        if axis.coefficient.parent == coefficient.parent
        and coefficient.parent_state in (None, axis.coefficient.parent_state)
        and coefficient.state in (axis.coefficient.state, *[None] * (name not in network.scales))
    ]
    if len(matches) != 1:
        options = format_list([repr(axis.coefficient) for axis in matches or axes], "or", 6)
        raise InputError(f"{coefficient!r} must name one coefficient of {name!r}: {options}.")
    return matches[0]


def replace_coefficient(network: Network, coefficient: Coefficient, value: float) -> Network:
    """Return `network` with `coefficient` set to `value`."""
    axis = find_axis(network, coefficient)
    cpd = axis.build_cpd(axis.find_step_count(value))
    return replace_regression(network, coefficient.variable, cpd)


def replace_regression(network: Network, name: str, cpd: RegressionCPD) -> Network:
    arguments = network.to_arguments()
    arguments["tables"].pop(name, None)
    arguments["regressions"][name] = cpd
    return Network(**arguments)


def summarise_marginal(network: Network, name: str) -> NumericSummary:
    """Summarize a numeric variable as it was in the data, which no parameter changes."""
    scale = network.scales[name]
    return scale.summarise(scale.proportions)


def _list_outputs(network: Network, name: str) -> dict[str | None, int | None]:
    """Return the index of each state's logit, and None for both in the case of the location."""
    cpd, states = network.regressions[name], network.states(name)
    if isinstance(cpd, NumericCPD):
        labels = (
            format_exact(atom) if is_number(atom) else states[code]
            for atom, code in zip(
                cpd.atoms, network.scales[name].find_states(cpd.atoms), strict=True
            )
        )
        return {None: None} | {label: index for index, label in enumerate(labels, 1)}
    varied_states = (
        states if len(states) > 2 else [get_default_target_state(states)] * (len(states) - 1)
    )
    return {state: states.index(state) for state in varied_states}


def _get_logits(cpd: RegressionCPD) -> LinearPredictor:
    logistic = cpd if isinstance(cpd, LogisticCPD) else cpd.selector
    assert logistic is not None
    return logistic.logits


def _add_term(
    predictor: LinearPredictor, term: Term, output_index: int | None, shift: float
) -> LinearPredictor:
    terms = predictor.terms if term in predictor.terms else (*predictor.terms, term)
    coefficients = np.zeros((len(terms), predictor.output_count))
    coefficients[: len(predictor.terms)] = predictor.coefficients
    coefficients[terms.index(term), output_index] += shift
    return LinearPredictor(terms, coefficients)
