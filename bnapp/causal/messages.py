"""The sentences and notes that describe causal results."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING

from bnapp.causal.methods import EstimationMethod, IdentificationKind
from bnapp.causal.notation import format_assignment, format_distribution, format_path
from bnapp.causal.query import CausalQuery
from bnapp.causal.separation import Path, find_colliders, find_open_path
from bnapp.model import formatting
from bnapp.model.formatting import format_count, format_list, format_percent, format_ratio
from bnapp.model.graph import Graph

if TYPE_CHECKING:
    from bnapp.causal.bounds import Bounds
    from bnapp.causal.covariate_diagnostics import CovariateBalance, SimpsonReversal
    from bnapp.causal.do_calculus import DoCalculusResult
    from bnapp.causal.e_value import ConfounderStrength
    from bnapp.causal.equivalent_graphs import EquivalentGraphEffects
    from bnapp.causal.id_algorithm import Hedge
    from bnapp.causal.identification import Identification
    from bnapp.causal.implications import ImplicationTests
    from bnapp.causal.result import CausalEffect, EffectContrast
    from bnapp.causal.source import Outcome

RULE_NAMES = ("ignore an observation", "exchange doing for seeing", "ignore an action")
NO_BOUNDS_NOTE = (
    "There are no bounds for an average, which could be anything, or for a subgroup that the "
    "treatment changes. Ask about one state of the outcome, among everyone."
)
BINNING_NOTE = "A number is held equal only to within its bins. Finer bins may clear the graph."
INDEPENDENCE_NOTE = "“a ⊥ b | c” says that a and b are unrelated at equal c. A pass is no proof."
CURVE_NOTE = "This is the E-value. No confounder below a curve is strong enough, even at its worst."
_MIN_LEVEL_CASES, _MAX_LISTED_LEVELS = 10, 8
_MAX_TRUNCATED_PROPORTION = 0.02
_RELATIVE_TOLERANCE = 1e-9


def format_value(outcome: Outcome, value: float) -> str:
    """Format a probability as a percentage, or a mean in its own units."""
    return formatting.format_mean(value) if outcome.is_number else format_percent(value)


def format_difference(outcome: Outcome, difference: float, with_unit: bool = True) -> str:
    sign = "+" if difference > 0 else "−" if difference < 0 else ""
    return sign + _format_magnitude(outcome, difference, with_unit)


def format_sets(sets: Sequence[Sequence[str]], is_complete: bool = True) -> str:
    texts = [f"{{{', '.join(names)}}}" if names else "the empty set" for names in sets]
    return ("; ".join(texts) or "none") + ("" if is_complete else "; there may be more")


def describe_identification(result: Identification) -> str:
    treatments, outcome = format_list(result.query.treatments), result.query.outcome
    return {
        IdentificationKind.NO_PATH: f"No causal path: in this graph, setting {treatments} cannot "
        f"change {outcome}{' in this subgroup' if result.query.given else ''}.",
        IdentificationKind.UNCONFOUNDED: "Nothing to adjust for: no back-door path is open from "
        f"{treatments} to {outcome}, so seeing and doing agree.",
        IdentificationKind.ADJUSTMENT: "It can be known: adjusting for "
        f"{format_list(result.adjust)} blocks every back-door path from {treatments} to {outcome}.",
        IdentificationKind.FRONT_DOOR: "It can be known by the front door: no adjustment works, "
        f"but the whole effect passes through {format_list(result.through)}, where it can be "
        "traced.",
        IdentificationKind.ID_ALGORITHM: "It can be known: no adjustment or front-door set works, "
        "but the ID algorithm finds a formula.",
        IdentificationKind.UNIDENTIFIABLE: f"Not identifiable: {result.obstacle}. No amount of "
        f"this data can tell that apart from the effect of {treatments} on {outcome}.",
    }[result.kind]


def describe_unidentifiable_effect(result: Identification) -> str:
    return f"{result.sentence} Measure a hidden cause, or run an experiment."


def describe_criterion(result: Identification) -> str:
    if result.through:
        return f"front door through {format_list(result.through)}"
    return f"adjusting for {format_list(result.adjust)}" if result.adjust else str(result.kind)


def describe_hedge(hedge: Hedge) -> str:
    causes = [f"{cause} is a hidden cause of {format_list(names)}" for cause, names in hedge.causes]
    return format_list(causes, max_items=4)


def describe_covariate(query: CausalQuery, name: str, role: str, cause: str) -> str:
    """Explain why `name`, which has `role` because of `cause`, must not be adjusted for."""
    treatments = format_list(query.treatments)
    return {
        "hidden": f"{name} is hidden, so there is nothing to adjust with.",
        "query variable": f"{name} is part of the question itself.",
        "mediator": f"{name} is a mediator: it carries part of the effect of {treatments} on "
        f"{query.outcome}, which adjusting would remove.",
        "collider": f"{name} is a collider: an effect of both {treatments} and {cause}.",
        "mediator proxy": f"{name} is an effect of the mediator {cause}, and stands in for it.",
        "outcome descendant": f"{name} is an effect of the outcome, {cause}.",
        "treatment descendant": f"{name} is an effect of {treatments}, which cannot be used within "
        "a subgroup.",
        "subgroup": f"The subgroup depends on {name}, which the treatment changes, so no "
        "adjustment set applies.",
    }[role]


def describe_open_path(graph: Graph, path: Path, given: Sequence[str]) -> str:
    if not (colliders := find_colliders(graph, path)):
        return f"The back-door path {format_path(graph, path)} stays open."
    name, role = colliders[0], "a collider"
    if name not in given:
        role, descendants = f"an effect of the collider {name}", graph.descendants([name])
        name = next(filter(descendants.__contains__, given))
    return f"{name} is {role}: holding it fixed opens the path {format_path(graph, path)}."


def describe_path_status(blockers: Sequence[str], closed_colliders: Sequence[str]) -> str:
    if blockers:
        return f"blocked by {format_list(blockers)}"
    return f"blocked at the collider {closed_colliders[0]}" if closed_colliders else "open"


def describe_confounding(query: CausalQuery) -> str:
    """Explain why the observed and the interventional distributions can or cannot differ."""
    treatments = format_list(query.treatments)
    graph = query.graph.remove_arcs(out_of=query.treatments)
    if path := find_open_path(graph, query.treatments, [query.outcome], query.given):
        return (
            f"Seeing and doing can differ because {path[0]} and {query.outcome} are also linked by "
            f"a path that is no effect of {path[0]}: {format_path(graph, path)}. Setting "
            f"{treatments} cuts the dashed arcs, which breaks that path."
        )
    return (
        f"Seeing and doing cannot differ here: no back-door path is open from {treatments} to "
        f"{query.outcome}, so any link between them is the effect itself."
    )


def describe_observed_and_causal(effect: CausalEffect) -> str:
    contrast, treatments = effect.contrast(), effect.verdict.query.treatments
    outcome, raw_gap, do_gap = (effect.outcome, contrast.seen_difference, contrast.difference)
    level, baseline = _format_level(treatments, contrast.level), contrast.baseline
    tolerance = _RELATIVE_TOLERANCE * effect.spread
    source = f"In {_name_source(effect)}"
    comparison = f"{_format_magnitude(outcome, raw_gap)} {'higher' if raw_gap > 0 else 'lower'}"
    comparison = comparison if abs(raw_gap) > tolerance else "no higher"
    prefix = f"Where {format_assignment(effect.given)}" if effect.given else source
    prefix += f", {_format_quantity(outcome)} is {comparison} with {level} than with {baseline}."
    if abs(do_gap.value) <= tolerance:
        return f"{prefix} Setting {format_list(treatments)} would not change it."
    verb, amount = "Setting", _format_magnitude(outcome, do_gap.value)
    if abs(do_gap.value - raw_gap) <= tolerance:
        amount = "just as much"
    elif raw_gap * do_gap.value < 0:
        verb = "Yet setting"
    elif abs(do_gap.value) < 0.8 * abs(raw_gap):
        amount = f"only {amount}"
    caveat = ", which could be chance" * (do_gap.low < 0 < do_gap.high)
    return f"{prefix} {verb} {level} would {_get_change_verb(do_gap.value)} it by {amount}{caveat}."


def describe_contrast(effect: CausalEffect, contrast: EffectContrast) -> str:
    outcome, (value, low, high) = effect.outcome, astuple(contrast.difference)
    if effect.verdict.kind is IdentificationKind.NO_PATH:
        return f"{effect.verdict.sentence} That is the graph's assumption, and no finding."
    prefix = f"Where {format_assignment(effect.given)}, setting" if effect.given else "Setting"
    text = (
        f"{prefix} {_format_level(effect.verdict.query.treatments, contrast.level)} rather than "
        f"{contrast.baseline} would {_get_change_verb(value)} {_format_quantity(outcome)} by "
        f"{_format_magnitude(outcome, value)}"
    )
    if effect.estimate.method is EstimationMethod.NETWORK:
        return f"{text}."
    caveat = " The data cannot tell that from no effect." * (low <= 0 <= high)
    return f"{text} (95% interval {_format_range(outcome, low, high)}).{caveat}"


def list_measures(effect: CausalEffect, contrast: EffectContrast) -> list[tuple[str, str, str]]:
    """Return the name, the value and the interval of each effect measure."""
    outcome, (value, low, high) = effect.outcome, astuple(contrast.difference)
    rows = [("Difference", format_difference(outcome, value), _format_range(outcome, low, high))]
    for name, estimate, formatter in (
        ("Ratio", contrast.ratio, format_ratio),
        ("Relative change", contrast.relative_change, formatting.format_percent_change),
    ):
        if estimate:
            value_text, *limits = map(formatter, astuple(estimate))
            rows.append((name, value_text, " to ".join(limits)))
    is_exact = effect.estimate.method is EstimationMethod.NETWORK
    return [(name, text, "" if is_exact else f"95% interval {span}") for name, text, span in rows]


def describe_level_values(effect: CausalEffect) -> str:
    outcome, query = effect.outcome, effect.verdict.query
    estimates = zip(effect.levels[:_MAX_LISTED_LEVELS], effect.do, strict=False)
    values = "; ".join(f"{format_value(outcome, value)} at {level}" for level, value in estimates)
    distribution = format_distribution([str(outcome)], query.treatments, query.given)
    suffix = "; and so on" * (len(effect.levels) > _MAX_LISTED_LEVELS)
    source = _name_source(effect)
    return f"On {source}, {outcome if outcome.is_number else distribution} is {values}{suffix}."


def _name_source(effect: CausalEffect) -> str:
    return "the network" if effect.cases is None or not effect.exact else "the data"


def describe_method(effect: CausalEffect) -> str:
    if effect.cases is None:
        text = "These are exact, from the network's own tables. With no data there is no interval."
        if not effect.exact:
            text = "These are approximate: the network is too large for tables, so it is sampled."
        caveat = " They include the hidden causes: data without those could not give this answer."
        return text if effect.verdict.identifiable else text + caveat
    method_text = {
        EstimationMethod.STRATA: ", stratum by stratum" * bool(effect.verdict.adjust),
        EstimationMethod.DOUBLY_ROBUST: ". The estimate is regression-based and doubly robust: it "
        "holds if either its model of the outcome or its model of the treatment is right",
        EstimationMethod.FORMULA: ", with the formula evaluated on the counts",
    }[effect.estimate.method]
    case_text = format_count(
        round(effect.cases.sum()), "case" if effect.exact else "simulated case"
    )
    note = f" Another {round(effect.left_out):,} lacked a value." * bool(effect.left_out)
    return f"From {case_text}: {effect.verdict.label}{method_text}.{note} Intervals are 95%."


def list_warnings(effect: CausalEffect) -> list[str]:
    estimate, warnings = effect.estimate, []
    if absent_levels := format_list(effect.absent, max_items=5):
        warnings.append(f"Levels that never occur, and are left out: {absent_levels}.")
    if estimate.gap_count:
        suffix = f"; and {estimate.gap_count - 3:,} more" * (estimate.gap_count > 3)
        uses_marginals = estimate.method is EstimationMethod.FORMULA
        warnings.append(
            f"No row has {'; '.join(estimate.gaps[:3])}{suffix}. There the estimate leans on "
            f"{'the overall rates' if uses_marginals else 'a regression'}, and the interval allows "
            "for it."
        )
    if effect.coarse:
        warnings.append(
            f"The estimate knows {format_list(effect.coarse)} only to within a bin, which leaves "
            "some bias. Finer bins leave less."
        )
    if estimate.thin > _MAX_TRUNCATED_PROPORTION:
        warnings.append(
            f"For {format_percent(estimate.thin)} of cases, some level hardly ever occurs among "
            "cases like them. The estimate there is an extrapolation."
        )
    counts = () if effect.cases is None else zip(effect.levels, effect.cases, strict=True)
    if labels := format_list([level for level, n in counts if n < _MIN_LEVEL_CASES], max_items=5):
        warnings.append(f"Levels with under {_MIN_LEVEL_CASES} cases, and so rough: {labels}.")
    return warnings


def describe_bounds(bounds: Bounds) -> str:
    ranges = [
        f"{format_percent(bounds.low[i])} to {format_percent(bounds.high[i])} at {bounds.levels[i]}"
        for i in dict.fromkeys([0, len(bounds.levels) - 1])
    ]
    text = f"Under the action, the chance of {bounds.outcome} could be from {format_list(ranges)}."
    instruments = format_list(bounds.instruments)
    return f"{text} The instrument {instruments} narrows this." if instruments else text


def describe_balance(balance: CovariateBalance, treatments: Sequence[str]) -> str:
    if balance.imbalance < 0.005:
        return f"{balance.variable} has almost the same mix at every level."
    column, state = balance.shares[:, balance.widest], balance.states[balance.widest]
    max_text, min_text = (
        f"{format_percent(column[i])} of cases with {_format_level(treatments, balance.levels[i])}"
        for i in (column.argmax(), column.argmin())
    )
    return f"The groups are not alike: {balance.variable} = {state} in {max_text}, but {min_text}."


def describe_reversal(reversal: SimpsonReversal, outcome: Outcome) -> str:
    state_count = len(reversal.states)
    return (
        f"Simpson's reversal: the gap of {format_difference(outcome, reversal.pooled)} becomes "
        f"{format_difference(outcome, reversal.within)} at equal {reversal.variable}, and turns "
        f"round in {'each' if reversal.opposed == state_count else reversal.opposed} of its "
        f"{format_count(state_count, 'state')}."
    )


def interpret_reversals(reversals: Sequence[SimpsonReversal], treatments: Sequence[str]) -> str:
    """State which difference of the first reversal is causal, and name the other reversals."""
    name, other_names = reversals[0].variable, ", ".join(item.variable for item in reversals[1:])
    suffix = f" It also turns round at equal {other_names}." * bool(other_names)
    if not reversals[0].is_mediator:
        return (
            f"In this graph {name} is a confounder, so the pooled gap misleads. Believe the gaps "
            f"within it.{suffix}"
        )
    return (
        f"In this graph {name} is a mediator, so the two answer different questions. The total "
        f"effect of {format_list(treatments)} includes the route through {name}. The gaps within "
        f"{name} leave that route out; to estimate this direct effect, set {name} as well, and "
        f"compare two levels that share it.{suffix}"
    )


def describe_e_value(strength: ConfounderStrength) -> str:
    e_value, limit = format_ratio(strength.e_value), format_ratio(strength.e_value_of_limit)
    text = (
        "To erase this effect, a hidden confounder would have to be "
        f"{'roughly ' * strength.approximate}{e_value} times as common at one level, and make "
        f"{'a high' if strength.approximate else 'the'} outcome {e_value} times as likely."
    )
    if strength.limit == 1:
        return f"{text} The interval already includes no effect."
    is_exact = strength.limit == strength.ratio
    return text if is_exact else f"{text} At {limit} the interval would include no effect."


def describe_implications(tests: ImplicationTests) -> str:
    total_text, rejections = format_count(len(tests.claims), "independence"), tests.contradicted
    suffix = f" {format_count(tests.untested, 'pair')} could not be tested." * bool(tests.untested)
    if not tests.claims:
        return f"The graph implies no independence that this data can test.{suffix}"
    if not rejections:
        return f"The data does not contradict the {total_text} that the graph implies.{suffix}"
    test, count_text = rejections[0], f"{len(rejections)} of " * (len(tests.claims) > 1)
    return (
        f"The data contradicts {count_text}the {total_text} that the graph implies. "
        f"{'Most clearly' if rejections[1:] else 'In fact'}, {test.first} and {test.second} are "
        f"related{' even at equal ' * bool(test.given)}{format_list(test.given)}: an arc or a "
        f"hidden cause may be missing.{suffix}"
    )


def describe_equivalent_graphs(result: EquivalentGraphEffects, outcome: Outcome) -> str:
    if result.graphs == 1:
        return "No other graph fits the data equally well, so the data settles these directions."
    graph_text = f"the {'first ' * result.is_truncated}{result.graphs} graphs"
    graph_text += " that fit the data equally well"
    if len(result.found) == 1:
        return f"The answer is the same in {graph_text}."
    if not (values := [group.difference.value for group in result.found if group.difference]):
        return f"The effect cannot be estimated in {graph_text}."
    failure_count = sum(group.graphs for group in result.found if not group.difference)
    suffix = f" In {failure_count} it cannot be estimated." * bool(failure_count)
    limits = _format_range(outcome, min(values), max(values))
    return f"The answer depends on directions: over {graph_text}, it runs from {limits}.{suffix}"


def describe_rules(result: DoCalculusResult) -> str:
    if not (rules := [rule for rule in result.rules if rule.applies]):
        return "None of the three rules applies here."
    numbers = format_list([str(rule.number) for rule in rules])
    prefix = f"Rules {numbers} apply" if len(rules) > 1 else f"Rule {numbers} applies"
    return f"{prefix}: {'; '.join(rule.equation for rule in rules)}."


def _format_magnitude(outcome: Outcome, difference: float, with_unit: bool = True) -> str:
    if outcome.is_number:
        return formatting.format_mean(abs(difference))
    return formatting.format_number(100 * abs(difference)) + " points" * with_unit


def _format_range(outcome: Outcome, low: float, high: float) -> str:
    return f"{format_difference(outcome, low, False)} to {format_difference(outcome, high)}"


def _format_quantity(outcome: Outcome) -> str:
    return str(outcome) if outcome.is_number else f"the chance of {outcome}"


def _format_level(treatments: Sequence[str], level: str) -> str:
    return f"{treatments[0]} = {level}" if len(treatments) == 1 else level


def _get_change_verb(difference: float) -> str:
    return "raise" if difference > 0 else "lower" if difference < 0 else "change"
