"""Probabilities of readable ranges, summed from the fine bins as `posteriors` computes them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bnapp.inference.posterior_samples import WeightedSample, select_target_method
from bnapp.inference.queries import Posteriors, joint, posteriors
from bnapp.inference.resolution import NumericQuery, resolve_query
from bnapp.model.arguments import check_states
from bnapp.model.arrays import Floats, Ints
from bnapp.model.errors import InputError
from bnapp.model.evidence import (
    Do,
    Evidence,
    Given,
    list_range_labels,
    list_ranges,
    normalise_value,
)
from bnapp.model.factor import Factor
from bnapp.model.formatting import format_list
from bnapp.model.network import Network
from bnapp.model.numeric import StateRange

type Event = Mapping[str, str]
"""A state or a readable range for each of one or more variables."""
type Partitions = Mapping[str, Sequence[StateRange]]
"""For each of some variables, consecutive ranges that cover its states."""


class EventProbability(NamedTuple):
    probability: float
    complement: float
    """1 - `probability`, without cancellation."""
    is_exact: bool


def normalise_event(
    network: Network, event: Mapping[str, object], parameter: str
) -> dict[str, str]:
    """Validate `event`, and convert values such as 1 and True to their labels."""
    if not isinstance(event, Mapping) or not event:
        check_states(network, event, parameter)  # type: ignore[arg-type]
    labels = {}
    for name, value in event.items():
        if not isinstance(label := normalise_value(network, name, value), str):
            options = format_list([*map(repr, list_range_labels(network, name))], "or")
            raise InputError(
                f"`{parameter}` needs a range of {name!r}, not the number {value!r}. Use {options}."
            )
        labels[name] = label
    return labels


def sum_ranges(values: Floats, ranges: Sequence[StateRange], axis: int = 0) -> Floats:
    """Sum `values`, whose `axis` is over the states of a variable, within each of `ranges`."""
    if len(ranges) == values.shape[axis]:
        return values
    return np.add.reduceat(values, [item.start for item in ranges], axis)


def get_range_probabilities(result: Posteriors, name: str) -> Floats:
    """Return the probability of each of `list_ranges(result.network, name)`."""
    return sum_ranges(result.get_vector(name), list_ranges(result.network, name))


def compute_range_joint(
    network: Network, partitions: Partitions, given: Given | None, do: Do | None
) -> Factor:
    """Return the exact joint posterior of the ranges, without forming that of the fine bins."""
    network, given, do, _ = resolve_query(network, given, do, partitions)
    labels = {name: _list_labels(ranges) for name, ranges in partitions.items()}
    if all(len(ranges) == len(network.states(name)) for name, ranges in partitions.items()):
        return Factor(labels, joint(network, list(partitions), given, do).values)
    # Each variable gets a deterministic child, its range, so that its bins are summed out.
    states, parents, tables = network.to_dicts()
    range_names = {name: name + "'" * max(map(len, network.variables)) for name in partitions}
    for name, range_name in range_names.items():
        states[range_name], parents[range_name] = labels[name], (name,)
        tables[range_name] = sum_ranges(np.eye(len(states[name])), partitions[name], 1)
    extended_network = Network(states, parents, tables)
    return Factor(labels, joint(extended_network, [*range_names.values()], given, do).values)


def draw_range_sample(
    query: NumericQuery, partitions: Partitions, seed: int = 0
) -> tuple[WeightedSample, dict[str, Ints]]:
    """Return a sample whose ranges have the marginals of `posteriors`, and their codes."""
    sample = WeightedSample.from_query(query, seed)
    result = posteriors(query.network, query.evidence.given, query.evidence.do)
    codes = {name: sample.find_codes(name, ranges) for name, ranges in partitions.items()}
    marginals = {name: sum_ranges(result.get_vector(name), partitions[name]) for name in codes}
    return sample.rake_weights(codes, marginals), codes


def compute_event_probability(
    network: Network, event: Event, given: Given | None, do: Do | None
) -> EventProbability:
    """Return P(`event` | `given`, `do`), for an event from `normalise_event`."""
    query = NumericQuery(network, Evidence.from_findings(network, given, do))
    partitions = {name: list_outcomes(network, name, label) for name, label in event.items()}
    cell = [_list_labels(partitions[name]).index(label) for name, label in event.items()]
    if is_exact := select_target_method(query, event) == "tables":
        values = compute_range_joint(network, partitions, given, do).values
    elif len(event) == 1:
        [(name, ranges)], result = partitions.items(), posteriors(network, given, do)
        values, is_exact = sum_ranges(result.get_vector(name), ranges), result.exact
    else:
        sample, codes = draw_range_sample(query, partitions)
        is_match = np.equal([*codes.values()], np.array(cell)[:, None]).all(axis=0)
        values, cell = np.bincount(is_match, sample.weights, 2), [1]
    index = np.ravel_multi_index(cell, values.shape)
    probability = float(values.flat[index])
    complement = float(np.delete(values, index).sum()) if probability > 0.5 else 1 - probability
    return EventProbability(probability, complement, is_exact)


def list_outcomes(network: Network, name: str, label: str) -> tuple[StateRange, ...]:
    """Return the readable ranges of `name`, or each of its bins if `label` is that of a bin."""
    if name in network.scales and label in _list_labels(ranges := list_ranges(network, name)):
        return ranges
    return to_single_ranges(network.states(name))


@lru_cache(maxsize=256)
def to_single_ranges(states: tuple[str, ...]) -> tuple[StateRange, ...]:
    """Return one range per state. It is cached because a variable may have thousands."""
    return tuple(StateRange(state, index, index + 1) for index, state in enumerate(states))


def _list_labels(ranges: Sequence[StateRange]) -> tuple[str, ...]:
    return tuple(item.label for item in ranges)
