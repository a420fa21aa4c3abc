"""Findings and interventions, validated against a network."""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.binning import get_network_cuts
from bnapp.model.errors import InputError, UnknownNameError, build_name_error
from bnapp.model.formatting import format_input, format_list
from bnapp.model.immutable import FrozenDict
from bnapp.model.network import Network
from bnapp.model.numeric import StateRange
from bnapp.model.recipe import get_rules
from bnapp.model.variable import Variable

type Finding = str | float | Mapping[str, float]
"""A state, a number or a range's label (hard evidence), or each state's likelihood (virtual)."""
type Given = Mapping[str, Finding]
type Do = Mapping[str, str | float]

_BOOLEAN_SPELLINGS = {"true": ("true", "yes", "1"), "false": ("false", "no", "0")}
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


@dataclass(frozen=True)
class Evidence:
    """Findings and interventions, with their evidence vector.

    A number selects its bin here. `inference.resolution` evaluates the regressions at the number.
    """

    given: Given
    do: Do
    weights: Floats
    """A likelihood for each state of each variable, scaled to a maximum of 1 per finding."""
    log_scale: float
    """The logarithm of the product of the scale factors."""
    instantiation: Mapping[str, str]
    """The state of each variable that a finding or an intervention restricts to one state."""

    @classmethod
    def from_findings(
        cls, network: Network, given: Given | None = None, do: Do | None = None
    ) -> Evidence:
        check_type(network, "network", Network)
        given, do = normalise_findings(network, given), normalise_findings(network, do, "do")
        weights, log_scale = np.ones(network.structure.state_offsets[-1]), 0.0
        instantiation = {}
        for name, finding in (*given.items(), *do.items()):
            variable, vector = network.get_variable(name), network.slice_states(weights, name)
            if isinstance(finding, str | float):
                start, stop = find_state_span(network, name, finding)
                vector[:start] = vector[stop:] = 0
                if stop == start + 1:
                    instantiation[name] = variable.states[start]
            else:
                likelihoods = _parse_likelihoods(variable, finding)
                scale = likelihoods.max() or 1.0
                vector *= likelihoods / scale
                log_scale += math.log(scale)
        weights.flags.writeable = False
        return cls(FrozenDict(given), FrozenDict(do), weights, log_scale, FrozenDict(instantiation))


def normalise_findings(
    network: Network, findings: Mapping[str, Any] | None, parameter: str = "given"
) -> dict[str, Any]:
    """Validate `findings`, and convert each with `normalise_value` unless it is likelihoods."""
    if findings is not None and not isinstance(findings, Mapping):
        raise InputError(f"`{parameter}` must be a dict of variable: state, not {findings!r}.")
    result: dict[str, Finding] = {}
    for name, finding in (findings or {}).items():
        if isinstance(finding, str) or not isinstance(finding, Mapping):
            result[name] = normalise_value(network, name, finding)
        elif parameter == "given":
            result[network.graph.check_variable(name)] = FrozenDict(finding)
        else:
            raise InputError(f"`{parameter}` must set {name!r} to one state, not to {finding!r}.")
    return result


def normalise_value(network: Network, name: str, value: object) -> str | float:
    """Return a state's label, a range's label, or a float if the variable has a scale."""
    states, scale = network.states(name), network.scales.get(name)
    if isinstance(value, str) and (value in states or (scale and scale.get_range(value))):
        return str(value)
    number = _parse_number(value)
    if scale and number is not None:
        return number
    rule = get_rules(network.recipe).get(name)
    if number is not None and (cuts := get_network_cuts(network, name, rule)) is not None:
        return states[bisect_right(cuts, number)]
    # A spelling that the data had, such as the censored value "<0.5".
    if rule and isinstance(value, str) and (state := dict(rule.aliases).get(value, "")) in states:
        return state
    if (label := match_label(states, value)) is not None:
        return label
    if scale:
        labels = format_list([*map(repr, list_range_labels(network, name))], "or")
        raise UnknownNameError(f"{name!r} must be a finite number, or {labels}, not {value!r}.")
    raise build_name_error(f"state of {name!r}", value, states)


def match_label(labels: Sequence[str], value: object) -> str | None:
    """Return the one label that spells `value`: "1.0" for 1, or "TRUE", "yes" or "1" for True."""
    if isinstance(value, str) and value in labels:
        return value
    if isinstance(value, bool | np.bool_) or str(value).casefold() in _BOOLEAN_SPELLINGS:
        spellings = _BOOLEAN_SPELLINGS[str(value).casefold()]
        matches = [label for label in labels if label.casefold() in spellings]
    else:
        number = _parse_number(value)
        matches = [
            label for label in labels if number is not None and _parse_number(label) == number
        ]
        # Booleans equal 0 and 1. "yes" does not, as 1 might be meant as the index of a state.
        if not matches and number in (0, 1):
            matches = [label for label in labels if label.casefold() == str(number == 1).casefold()]
    return matches[0] if len(matches) == 1 else None


def list_ranges(network: Network, name: str) -> tuple[StateRange, ...]:
    """Return a variable's readable ranges, and a range for each state that is in none."""
    states, ranges = network.states(name), getattr(network.scales.get(name), "ranges", ())
    indices = range(ranges[-1].stop if ranges else 0, len(states))
    return (*ranges, *(StateRange(states[index], index, index + 1) for index in indices))


def list_range_labels(network: Network, name: str) -> tuple[str, ...]:
    return tuple(item.label for item in list_ranges(network, name))


def find_state_span(network: Network, name: str, value: str | float) -> tuple[int, int]:
    """Return the start and stop of the states that a result of `normalise_value` allows."""
    scale = network.scales.get(name)
    if scale and (state_range := scale.get_range(value)):
        return state_range.start, state_range.stop
    if isinstance(value, str):
        index = network.get_variable(name).index(value)
    else:
        index = int(network.scales[name].find_states(value))
    return index, index + 1


def is_instantiated(name: str, given: Given, do: Do) -> bool:
    """Return whether `name` has hard evidence or an intervention. Likelihoods do not count."""
    return name in do or not isinstance(given.get(name, {}), Mapping)


def format_finding(name: str, finding: Finding) -> str:
    if isinstance(finding, str):
        return f"{name} = {finding}"
    if not isinstance(finding, Mapping):
        return f"{name} = {finding if isinstance(finding, bool) else format_input(finding)}"
    likelihoods = ", ".join(f"{state}: {weight:g}" for state, weight in finding.items())
    return f"{name} with likelihoods {likelihoods}"


def _parse_number(value: object) -> float | None:
    """Return a real number or its text as a float, or None if it is not within ±1e300."""
    if isinstance(value, str):
        value = value.strip().replace("−", "-")
        value = value.replace(",", "") if _GROUPED_NUMBER.fullmatch(value) else value
    elif isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return None
    try:
        number = float(value)
    except ValueError, OverflowError:
        return None
    return number if abs(number) <= 1e300 else None


def _parse_likelihoods(variable: Variable, finding: Mapping[str, float]) -> Floats:
    likelihoods = np.zeros(len(variable))
    for state, weight in finding.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            subject = f"The likelihood of {variable.name} = {state}"
            raise InputError(f"{subject} must be a number of at least 0, not {weight!r}.")
        likelihoods[variable.index(state)] = weight
    for state in variable.states:
        if state not in finding:
            raise InputError(
                f"The likelihoods for {variable.name!r} in `given` omit {state!r}. "
                "Give one for every state, with 0 to exclude a state."
            )
    return likelihoods
