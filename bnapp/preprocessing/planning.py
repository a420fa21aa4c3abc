"""Plan how each column of a table is encoded, and assemble the encoded columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnapp.formats.tables.arrays import cast_to_text, match_regex
from bnapp.formats.tables.notation import detect_decimal_mark
from bnapp.model.arrays import Floats, Ints
from bnapp.model.dataset import Dataset, get_code_dtype
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.formatting import format_list
from bnapp.model.network import Network
from bnapp.model.recipe import ColumnRule, Recipe, get_rules
from bnapp.preprocessing import messages
from bnapp.preprocessing.choices import Choice, ChoiceLike, to_choice
from bnapp.preprocessing.labels import fold_label
from bnapp.preprocessing.raw_column import RawColumn

type EncodingPlan = dict[str, Choice | ColumnRule]
"""For each column, its rule or the choice from which to infer one."""


def create_plan(names: Sequence[str], like: Network | Recipe | None) -> EncodingPlan:
    """Match columns to the rules of `like`, if given, ignoring case, spaces and underscores."""
    if like is None:
        return dict.fromkeys(names, Choice())
    rules = {rule.column: rule for rule in _get_model_rules(like) if rule.kind != "omit"}
    free_rules = {_get_name_key(name): rule for name, rule in rules.items() if name not in names}
    plan: EncodingPlan = {}
    for name in names:
        rule = rules.get(name) or free_rules.pop(_get_name_key(name), None)
        plan[name] = rule or ColumnRule(name, "omit", note=messages.NOT_IN_MODEL)
    if all(step.kind in ("weight", "omit") for step in plan.values()):
        variables = format_list([name for name, rule in rules.items() if rule.is_variable])
        raise InputError(
            f"No column ({format_list(names, max_items=5)}) is named after a variable of the model "
            f"({variables}). Rename the columns to match."
        )
    return plan


def override_plan(plan: EncodingPlan, overrides: Mapping[str, ChoiceLike]) -> EncodingPlan:
    plan = dict(plan)
    for name, value in overrides.items():
        if name not in plan:
            raise build_name_error("column", name, plan)
        plan[name] = choice = to_choice(name, value)
        if choice.kind == "weight":
            plan[name] = ColumnRule(name, "weight", content="Count of cases", note=messages.WEIGHT)
    return plan


def get_weight_column(plan: EncodingPlan) -> str | None:
    names = [name for name, step in plan.items() if step.kind == "weight"]
    if len(names) > 1:
        raise InputError(f"Only one column can weight the rows. Choose {format_list(names, 'or')}.")
    return names[0] if names else None


def get_column_rules(data: Dataset) -> dict[str, ColumnRule]:
    """Return the rules of `data.recipe` that match its states, and a label rule for the rest."""
    saved_rules = (data.recipe or Recipe()).rules
    rules = {r.column: r for r in saved_rules if data.labels.get(r.column, ()) == r.states}
    for name, states in data.labels.items():
        rules.setdefault(name, ColumnRule(name, states=states, content="Labels"))
    return rules


def adapt_rule(rule: ColumnRule, column: RawColumn) -> ColumnRule:
    """Adopt the date order or decimal mark of a new file, unless `column` leaves it ambiguous."""
    if rule.kind == "dates":
        _, day_first, ambiguity = column.parse_dates()
        return rule if ambiguity else replace(rule, day_first=day_first)
    if not (rule.kind == "numbers" or rule.decimal) or (result := column.parse_numbers()).ambiguity:
        return rule
    if result.decimal != rule.decimal == ",":
        text = cast_to_text(column.sample)
        if match_regex(text, r"\d,\d").any() and detect_decimal_mark(text) is None:
            return rule
    return replace(rule, decimal=result.decimal)


def build_dataset(
    recipe: Recipe,
    codes: list[Ints] | Ints,
    weights: Floats | None,
    values: Mapping[str, np.ndarray],
) -> Dataset:
    labels = get_variable_states(recipe)
    matrix = np.asarray(codes, get_code_dtype(max(map(len, labels.values()))))
    return Dataset(labels, matrix, weights, recipe, values)


def get_variable_states(recipe: Recipe) -> dict[str, tuple[str, ...]]:
    if labels := {rule.column: rule.states for rule in recipe.rules if rule.is_variable}:
        return labels
    reasons = " ".join(f"{rule.column[:60]!r}: {rule.note}" for rule in recipe.rules[:5])
    raise InputError(f"No column can be used. {reasons} Check the separator and the header.")


def _get_model_rules(like: Network | Recipe) -> Sequence[ColumnRule]:
    if isinstance(like, Recipe):
        return like.rules
    if not isinstance(like, Network):
        raise InputError(f"`like` must be a network or a recipe, not {type(like).__name__}.")
    rule_map = get_rules(like.recipe)
    rules = [r for r in rule_map.values() if r.kind == "weight" and r.column not in like.variables]
    for name in like.variables:
        rule, states = rule_map.get(name), like.states(name)
        # A rule is stale if the variable's states were edited after learning.
        if rule is None or set(rule.states) != set(states):
            rule = ColumnRule(name, states=states, content="Labels", note=messages.MODEL_STATES)
        if name in like.scales:
            rule = replace(rule, aliases=(*rule.aliases, *_list_range_aliases(like, name)))
        rules.append(rule)
    return rules


def _list_range_aliases(network: Network, name: str) -> Iterator[tuple[str, str]]:
    """Map the label of each readable range that is not a state to the bin of its median."""
    scale, states = network.scales[name], network.states(name)
    for label, start, stop in scale.ranges:
        if label not in states:
            cdf = scale.proportions[start:stop].cumsum()
            yield label, states[start + cdf.searchsorted(cdf[-1] / 2)]


def _get_name_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", fold_label(name))
