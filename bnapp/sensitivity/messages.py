"""The sentences of the sensitivity analyses, as plain text."""

import math
from collections.abc import Sequence
from itertools import starmap
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.evidence import Given, format_finding
from bnapp.model.formatting import (
    format_count,
    format_list,
    format_percent,
    format_probability,
    format_quantity,
)
from bnapp.sensitivity.coefficients import MAX_STEPS, Coefficient
from bnapp.sensitivity.covariation import compute_max_shift
from bnapp.sensitivity.functions import SensitivityFunctions
from bnapp.sensitivity.gaussian import GaussianNetwork, Observations
from bnapp.sensitivity.parameters import Parameter

if TYPE_CHECKING:
    from bnapp.sensitivity.curves import SensitivityCurve
    from bnapp.sensitivity.gaussian_variation import GaussianVariation
    from bnapp.sensitivity.information import ArcInfluence, MutualInformation
    from bnapp.sensitivity.ranking import ParameterInfluence, ParameterRanking
    from bnapp.sensitivity.surfaces import SensitivitySurface
    from bnapp.sensitivity.tuning import TuningResult

TARGET_MODES = {True: "the target", False: "the target's opposite"}
SPARSE_COLUMN, IDENTIFIER_COLUMN = "is mostly blank", "seems to number the rows"
CONSTANT_COLUMN, COLLINEAR_COLUMN = "never varies", "follows exactly from other columns"
CATEGORICAL_COLUMN = "is not numeric"
_MAX_LISTED_FINDINGS = 3
_SAMPLING_NOTE = ", estimated from a sample"


def _describe_findings(findings: Given, noun: str) -> str:
    if len(findings) > _MAX_LISTED_FINDINGS:
        return format_count(len(findings), noun)
    return format_list([*starmap(format_finding, findings.items())])


def _describe_query(functions: SensitivityFunctions) -> str:
    """Return the subject of a sentence, as in "Given a = x, the chance of b = y"."""
    do, given = functions.do, functions.given
    parts = [f"after setting {_describe_findings(do, 'variable')}"] if do else []
    parts += [f"given {_describe_findings(given, 'finding')}"] if given else []
    text = ", ".join([*parts, f"the chance of {_describe_findings(functions.target, 'state')}"])
    return text[0].upper() + text[1:]


def format_value(parameter: Parameter | Coefficient, value: float) -> str:
    return (format_probability if isinstance(parameter, Parameter) else format_quantity)(value)


def _describe_values(
    parameter: Parameter | Coefficient, start: float, end: float, bound: str = ""
) -> str:
    text = f"from {format_value(parameter, start)} to {bound}{format_value(parameter, end)}"
    if isinstance(parameter, Coefficient) and parameter.parent and parameter.parent_state is None:
        return f"{text} per unit of {parameter.parent}"
    return text


def _describe_parameter(parameter: Parameter | Coefficient) -> str:
    if isinstance(parameter, Coefficient):
        return f"the {parameter}"
    parents = [*starmap(format_finding, parameter.parents.items())]
    condition = f" when {format_list(parents, max_items=len(parents))}" if parents else ""
    return f"the chance of {format_finding(parameter.variable, parameter.state)}{condition}"


def _describe_answer(functions: SensitivityFunctions) -> str:
    answer = format_probability(functions.answer)
    return f"{_describe_query(functions)} is {answer}{_SAMPLING_NOTE * (not functions.is_exact)}."


def _describe_range(start: float, end: float) -> str:
    return f"from {format_probability(start)} to {format_probability(end)}"


def describe_ranking(ranking: ParameterRanking, influences: Sequence[ParameterInfluence]) -> str:
    prefix = _describe_answer(ranking.functions)
    if ranking.by == "margin":
        return f"{prefix} {describe_margin(ranking, influences)}"
    if not influences:
        return f"{prefix} No one parameter can change that."
    influence = influences[0]
    prefix += f" That hangs most on {_describe_parameter(influence.parameter)}:"
    if ranking.by == "range":
        answer_range = _describe_range(*sorted(influence.ends))
        limit = f"within {MAX_STEPS} steps, " * isinstance(influence.parameter, Coefficient)
        return f"{prefix} {limit}this alone can put the answer anywhere {answer_range}."
    is_raised = influence.perturbed_values[1] > influence.value
    verb = "raising" if is_raised else "lowering"
    change = _describe_values(
        influence.parameter, influence.value, influence.perturbed_values[is_raised]
    )
    new_answer = format_probability(influence.nudged[is_raised])
    return f"{prefix} {verb} this {change} makes the answer {new_answer}."


def describe_margin(ranking: ParameterRanking, influences: Sequence[ParameterInfluence]) -> str:
    """Describe the smallest change of the most probable state. `influences` is sorted by margin."""
    prefix = f"The most probable state is {ranking.verdict.mode}"
    if not influences or (threshold := influences[0].flips_at) is None:
        limit = f" within {MAX_STEPS} steps" * bool(ranking.responses)
        return f"{prefix}, and no one parameter can change that{limit}."
    value, name = influences[0].value, _describe_parameter(parameter := influences[0].parameter)
    if math.isclose(threshold, value):
        return f"{prefix}, in a tie that the least change to {name} can break."
    change = _describe_values(
        parameter, value, threshold, "above " if threshold > value else "below "
    )
    return f"{prefix}. That changes soonest if {name} goes {change}."


def describe_curve(curve: SensitivityCurve, functions: SensitivityFunctions) -> str:
    prefix, name = _describe_answer(functions), _describe_parameter(curve.parameter)
    indices = np.flatnonzero(~np.isnan(curve.answers))
    if np.allclose(curve.answers[indices], curve.answer, 1e-10, 0):
        return f"{prefix} That does not depend on {name}."
    answers = _describe_range(*curve.answers[indices[[0, -1]]])
    values = _describe_values(curve.parameter, *curve.values[indices[[0, -1]]])
    current_value = format_value(curve.parameter, curve.value)
    return f"{prefix} That goes {answers} as {name}, now {current_value}, goes {values}."


def describe_surface(surface: SensitivitySurface, functions: SensitivityFunctions) -> str:
    answer_range = _describe_range(np.nanmin(surface.answers), np.nanmax(surface.answers))
    note = _SAMPLING_NOTE * (not functions.is_exact)
    return f"{_describe_query(functions)} runs {answer_range} as both parameters move{note}."


def describe_tuning(tuning: TuningResult) -> str:
    prefix, goal = _describe_answer(tuning.functions), format_probability(tuning.goal)
    if tuning.met:
        return f"{prefix} That meets the goal of {tuning.relation} {tuning.goal:g}."
    if len(tuning):
        (min_change,) = tuning.top(1)
        subject = f"{format_count(len(tuning), 'parameter')} can{' each' * (len(tuning) > 1)}"
        name = _describe_parameter(min_change.parameter)
        value_range = _describe_values(min_change.parameter, min_change.value, min_change.new_value)
        change = f"The smallest change takes {name} {value_range}"
        return f"{prefix} {subject} bring that to {goal}. {change}."
    prefix += f" No one parameter can bring that to {goal}."
    if (nearest_change := tuning.nearest) is None:
        return f"{prefix} None brings it any nearer."
    answer = format_probability(nearest_change.answer)
    value = format_value(nearest_change.parameter, nearest_change.new_value)
    name = _describe_parameter(nearest_change.parameter)
    return f"{prefix} The nearest is {answer}, with {name} at {value}."


def describe_table_change(tuning: TuningResult, name: str | None, parameter_count: int = 0) -> str:
    """Describe the change to the table of `name`, or with None, that no table meets the goal."""
    prefix = _describe_answer(tuning.functions)
    effect = f"bring that to {format_probability(tuning.goal)}"
    if name is None:
        text = f"{prefix} No one table can {effect}, short of turning a probability to or from 0."
        note = " A regression has no table to change: it changes by its baseline or by an effect."
        return text + note * bool(tuning.functions.regression_names)
    parameters = format_count(parameter_count, "parameter")
    return f"{prefix} Changing {parameters} in the table of {name} will {effect}."


def describe_cd_bound(cd_distance: float) -> str:
    if math.isnan(cd_distance):
        return (
            "This changes one regression and keeps the rest of the model. It has no CD distance, "
            "so there is no bound on its effect on other answers."
        )
    if cd_distance > 30:
        return (
            "This change takes a probability to or from 0, or very nearly, so its CD distance "
            "puts no useful bound on other answers."
        )
    return (
        f"Its CD distance is {cd_distance:.3g}. Whatever else is asked, the odds change by at most "
        f"a factor of {math.exp(cd_distance):.4g}, and the probability by at most "
        f"{format_probability(float(compute_max_shift(cd_distance)))}."
    )


def describe_information(result: MutualInformation) -> str:
    name = next(iter(result.bits), None)
    if name is None or not (reduction := result.get_entropy_reduction(name)):
        return f"No one further finding would tell anything about {result.target}."
    return (
        f"Find out {name} next: on average it removes {format_percent(reduction)} of the "
        f"uncertainty about {result.target} ({result.bits[name]:.2g} of {result.entropy:.2g} bits"
        f"{_SAMPLING_NOTE * (not result.exact)})."
    )


def describe_arc_influence(result: ArcInfluence) -> str:
    (parent, child), strength = next(iter(result.strengths.items()))
    effect = f"can shift the probabilities of {child} by {format_probability(strength)}"
    return f"The strongest arc is {parent} → {child}: {parent} alone {effect}."


def list_categorical_columns(model: GaussianNetwork) -> list[str]:
    return [name for name, reason in model.left_out.items() if reason == CATEGORICAL_COLUMN]


def describe_gaussian_fit(model: GaussianNetwork) -> str:
    variables = format_count(len(model.variables), "variable")
    arcs, rows = format_count(len(model.graph.arcs), "arc"), format_count(model.rows, "row")
    text = f"A linear Gaussian network of {variables} and {arcs}"
    text += f", fitted to {rows}." if model.rows else "."
    if model.skipped_rows:
        text += f" It leaves out {format_count(model.skipped_rows, 'row')} with a blank."
    labels = list_categorical_columns(model)
    reasons = [f"{name} {reason}" for name, reason in model.left_out.items() if name not in labels]
    if labels:
        reasons.append(f"{format_list(labels)} {'are' if len(labels) > 1 else 'is'} not numeric")
    if reasons:
        text += f" Not used: {'; '.join(reasons)}."
    return text


def describe_categorical_columns(names: Sequence[str]) -> str:
    return (
        f"A linear Gaussian network has only numeric variables, so it leaves out "
        f"{format_list([*map(repr, names)])}. Use `learn` to model every column, or pass `columns`."
    )


def describe_separate_model(model: GaussianNetwork, has_network: bool) -> str:
    text = "This is a separate linear model of the numeric columns"
    if names := list_categorical_columns(model):
        text += f", without {format_list(names)}"
    if has_network:
        return f"{text}. Its answers can differ from those of the project's network."
    return f"{text}. The project has no network yet."


def describe_gaussian_parameter(kind: str, names: Sequence[str]) -> str:
    return f"the {kind} of {(' → ' if kind == 'coefficient' else ' and ').join(names)}"


def describe_interval(low: float, high: float) -> str:
    if math.isfinite(low) and math.isfinite(high):
        return f"between {format_quantity(low)} and {format_quantity(high)}"
    side, limit = ("above", low) if math.isfinite(low) else ("below", high)
    return f"{side} {format_quantity(limit)}"


def describe_gaussian_change(
    variation: GaussianVariation, target: str, given: Observations, value: float
) -> str:
    findings = format_list([f"{name} = {format_quantity(given[name])}" for name in given])
    mean, variance = map(format_quantity, variation.model.predict(target, given))
    condition = f"Given {findings}, " if findings else ""
    prefix = f"{condition}{target} has mean {mean} and variance {variance}."
    old_text, new_text = format_quantity(variation.value), format_quantity(value)
    if not variation.is_valid(value):
        return f"{prefix} No distribution has {variation} at {new_text} and all else the same."
    effect = _describe_gaussian_effect(variation, target, given, value)
    return f"{prefix} Taking {variation} from {old_text} to {new_text} {effect}."


def describe_valid_range(
    variations: Sequence[GaussianVariation], target: str, given: Observations, value: float
) -> str:
    """Describe the standard variation, then the model-preserving one if there is one."""
    base_variation, covariation = variations[0], variations[-1]
    if not any(map(math.isfinite, base_variation.valid)):
        return f"Any {base_variation.kind} is valid, and keeps the graph's independences."
    text = f"Changed alone, this {base_variation.kind} is valid {base_variation.valid_words}."
    if covariation is base_variation:
        return f"{text} The graph says that it is 0, so any change breaks an independence."
    text += f" With the independences kept, it is valid {covariation.valid_words}"
    if not covariation.is_valid(value):
        return f"{text}."
    effect = _describe_gaussian_effect(covariation, target, given, value)
    return f"{text}, and {format_quantity(value)} {effect}."


def _describe_gaussian_effect(
    variation: GaussianVariation, target: str, given: Observations, value: float
) -> str:
    point = variation.curve(target, given, [value])
    mean, variance = format_quantity(point.means[0]), format_quantity(point.variances[0])
    if (mean, variance) == tuple(map(format_quantity, variation.model.predict(target, given))):
        return "leaves them as they are"
    return f"makes them {mean} and {variance}"
