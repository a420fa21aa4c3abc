"""Conversion between a column's measurements, its state codes and the bins of a network.

A negative code is a missing value.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.arrays import Floats, Ints
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.network import Network
from bnapp.model.numeric import get_text_value, is_number
from bnapp.model.recipe import ColumnRule, Recipe, get_rules

if TYPE_CHECKING:
    from bnapp.model.dataset import CountSource, Dataset


def merge_values(codes: Ints, numbers: Floats, cuts: Sequence[float]) -> Floats:
    """Return `numbers`, with NaN where the code is missing and a value for each text state."""
    values = np.where(codes < 0, np.nan, numbers.clip(-1e300, 1e300))
    for code in np.unique(codes[np.isnan(values) & (codes >= 0)]).tolist():
        if code > len(cuts):
            value = get_text_value(code - len(cuts) - 1)
        elif (bin_numbers := values[(codes == code) & ~np.isnan(values)]).size:
            # A censored value, such as <0.5 or 90+, lies at the outer end of its bin.
            value = bin_numbers.max() if code else bin_numbers.min()
        else:
            value = cuts[code - 1] if code else np.nextafter(cuts[0] if cuts else 0, -np.inf)
        values[(codes == code) & np.isnan(values)] = value
    return values


def get_network_values(data: Dataset, network: Network, name: str) -> Floats:
    """Return the values of column `name` of `data`, which is aligned to `network`."""
    codes = data.get_column(name)
    if not (scale := network.scales.get(name)):
        return np.where(codes < 0, np.nan, codes)
    points = scale.get_state_points(len(network.states(name)))
    values = np.append(points[:, points.shape[1] // 2], np.nan)[codes]
    if (numbers := _get_numbers(data, name)) is None:
        return values
    has_number = (codes >= 0) & (codes < scale.bin_count) & is_number(numbers)
    return np.where(has_number, numbers, values)


def iter_rebinned_columns(data: Dataset, network: Network) -> Iterator[tuple[str, Ints]]:
    """Yield the network's codes of each column that has other bins, or a `missing_state`."""
    rules = get_rules(network.recipe)
    for name in set(data.labels).intersection(network.variables, {*rules, *network.scales}):
        rule, states = rules.get(name), network.states(name)
        codes = _rebin_column(data, network, name, rule)
        if rule and rule.missing_state in filter(None, states):
            if codes is None:
                codes = np.append(map_codes(data, name, states), -1)[data.get_column(name)]
            codes = np.where(codes < 0, states.index(rule.missing_state), codes)
        if codes is not None:
            yield name, codes


def _rebin_column(
    data: Dataset, network: Network, name: str, rule: ColumnRule | None
) -> Ints | None:
    """Return the codes of column `name` in the network's bins, if these differ from its own."""
    states, numbers = network.states(name), _get_numbers(data, name)
    if numbers is None or states == data.labels[name]:
        return None
    if (cuts := get_network_cuts(network, name, rule)) is None:
        return None
    old_codes = data.get_column(name)
    if name in data.numeric_variables:
        numbers = data.get_values(name)
    # A cell that has no number is a text state, which is matched by its label.
    code_map = match_labels(data.labels[name], states)
    has_number = is_number(numbers) & (old_codes >= 0)
    return np.where(has_number, np.searchsorted(cuts, numbers, "right"), code_map[old_codes])


def get_network_cuts(
    network: Network, name: str, rule: ColumnRule | None
) -> Sequence[float] | None:
    """Return the cut points of the variable `name`, or None if its states are not bins."""
    if name in network.scales:
        return network.scales[name].cuts
    is_binned = rule and rule.kind == "numbers" and rule.states == network.states(name)
    return rule.cuts if rule and is_binned else None


def match_labels(labels: Sequence[str], states: Sequence[str]) -> Ints:
    """Return the index in `states` of each label or else -1, followed by -1 for a missing value."""
    indices = {state: index for index, state in enumerate(states)}
    return np.array([*(indices.get(label, -1) for label in labels), -1])


def map_codes(data: CountSource, name: str, states: tuple[str, ...]) -> Ints:
    """Return the index in `states` of each label of column `name`; reject unknown ones in use."""
    code_map = match_labels(data.labels[name], states)[:-1]
    for code in np.flatnonzero(code_map < 0):
        [projection] = data.iter_projections([[name]])
        if (rows := np.flatnonzero(projection.get_column(name) == code)).size:
            error = build_name_error(f"state of {name!r}", data.labels[name][code], states)
            location = f"Row {rows[0] + 1:,}," if projection is data else "In"
            raise InputError(f"{location} column {name!r}: {error}")
    return code_map


def replace_rules(recipe: Recipe | None, rules: Iterable[ColumnRule]) -> Recipe:
    """Return `recipe` with each of `rules` in place of the rule for the same column, or added."""
    recipe = recipe or Recipe()
    return replace(recipe, rules=tuple({r.column: r for r in (*recipe.rules, *rules)}.values()))


def _get_numbers(data: Dataset, name: str) -> Floats | None:
    values = data.measurements.get(name)
    return values if values is not None and values.dtype.kind == "f" else None
