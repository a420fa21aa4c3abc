"""The sentences for explanations, belief updates and finding weights."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from bnapp.inference.messages import format_summary
from bnapp.model import formatting
from bnapp.model.evidence import Finding, format_finding
from bnapp.model.formatting import format_count, format_list, format_percent

if TYPE_CHECKING:
    from bnapp.explanation.findings import BeliefChange, BeliefUpdate, FindingWeights
    from bnapp.explanation.result import Explanations
    from bnapp.inference.assignments import MostProbable
    from bnapp.learning.intervals import CredibleIntervals
    from bnapp.model.network import Network

SAMPLED_PRIOR_NOTE = "The figures with no evidence are sampled. Those with it are exact."
LEARNED_ARCS_NOTE = "The arcs were learned from data, so reading them as causes is an assumption."
NO_INTERVAL_NOTE = "There is no credible interval, as some tables do not come from the data."
SAMPLING_NOTE = " The figures are estimates from a sample."


def format_findings(findings: Mapping[str, Finding], max_items: int = 10) -> str:
    return format_list([format_finding(*item) for item in findings.items()], max_items=max_items)


def get_strength_level(gbf: float) -> int:
    """Return the index of `gbf` in `STRENGTH_LABELS`."""
    return formatting.get_strength_index(math.log10(gbf) if gbf > 0 else math.inf)


def describe_strength(gbf: float) -> str:
    label = formatting.STRENGTH_LABELS[get_strength_level(gbf)]
    return f"{'supports' if gbf >= 1 else 'refutes'}: {label}"


def describe_explanations(result: Explanations) -> str:
    refuted = result.refuted
    note = f" This is a bounded search of {result.weighed:,} hypotheses, and may miss some."
    note = ("" if result.exact else note) + SAMPLING_NOTE * result.is_sampled
    if not result.rows:
        return f"The evidence {'counts against' if refuted else 'favours'} no hypothesis.{note}"
    top_row = result.rows[0]
    prefix = "The evidence counts most against" if refuted else "The best explanation is"
    if top_row.gbf in (0, math.inf):
        effect = "leaves no doubt of it" if top_row.gbf else "rules it out"
    else:
        ratio = formatting.format_number(1 / top_row.gbf if refuted else top_row.gbf)
        direction = "without it as with it" if refuted else "with it as without it"
        effect = f"is {ratio} times as likely {direction}"
    change = _describe_change(top_row.prior, top_row.posterior)
    return f"{prefix} {top_row.words}: the evidence {effect}. Its chance goes {change}.{note}"


def describe_finding_weights(weights: FindingWeights) -> str:
    return _describe_top_finding(weights) + SAMPLING_NOTE * (not weights.exact)


def _describe_top_finding(weights: FindingWeights) -> str:
    hypothesis, top_row = format_findings(weights.hypothesis), weights.rows[0]
    posterior = format_percent(weights.posterior)
    if top_row.bayes_factor != 1:
        return (
            f"For {hypothesis}, the finding that matters most is {top_row.finding}: without it the "
            f"chance would be {format_percent(top_row.without)}, not {posterior}."
        )
    prefix = f"For {hypothesis}, any one finding can go and the chance stays {posterior}."
    if math.isnan(top_row.bayes_factor_alone):
        return prefix
    if top_row.bayes_factor_alone != 1:
        return f"{prefix} The strongest on its own is {top_row.finding}."
    return f"No finding bears on {hypothesis}: its chance stays {posterior}."


def describe_network_size(network: Network) -> str:
    variables = format_count(len(network.variables), "variable")
    return f"The network has {variables} and {format_count(len(network.arcs), 'arc')}."


def describe_beliefs(update: BeliefUpdate, change: BeliefChange | None, has_focus: bool) -> str:
    """Describe `change`: of the variable in focus if `has_focus`, and otherwise the largest."""
    condition = _describe_evidence(update)
    if change is None and not condition:
        return "With no evidence, these are the chances that the network starts from."
    if change is None:
        return f"{condition}, no other variable moves."
    subject = f"the chance of {format_finding(change.variable, change.state)}"
    posterior = format_percent(change.after)
    if not condition:
        return f"With no evidence, {subject} is {posterior}."
    if has_focus and format_percent(change.before) == posterior:
        return f"{condition}, {subject} stays at {posterior}."
    verb = "goes" if has_focus else "rises most:"
    return f"{condition}, {subject} {verb} {_describe_change(change.before, change.after)}."


def describe_evidence_probability(update: BeliefUpdate) -> str:
    # A number has a density, and likelihoods above 1 are only ratios. Neither has a probability.
    if not update.given or any(
        max(finding.values()) > 1 if isinstance(finding, Mapping) else isinstance(finding, float)
        for finding in update.given.values()
    ):
        return ""
    probability = formatting.format_log_probability(update.after.log_evidence)
    return f"The probability of the evidence is {probability}."


def describe_interval(change: BeliefChange, intervals: CredibleIntervals) -> str:
    low, high = map(format_percent, intervals.interval(change.variable, change.state))
    basis = f"The tables rest on {format_count(intervals.cases, 'row')}"
    if intervals.rows < intervals.cases:
        basis += f", of which {format_count(intervals.rows, 'matches', 'match')} the evidence"
        basis += ", with numbers compared by bin" * bool(intervals.posteriors.network.scales)
    subject = format_finding(change.variable, change.state)
    return f"95% credible interval for {subject}: {low} to {high}. {basis}."


def describe_numeric_belief(update: BeliefUpdate, name: str) -> str:
    """Describe the mean and the 90% range of the numeric variable `name`."""
    prior_mean, _ = format_summary(update.before.summarise(name))
    mean, interval = format_summary(update.after.summarise(name))
    condition = _describe_evidence(update) or "With no evidence"
    change = f"is {mean}" if mean == prior_mean else f"goes from {prior_mean} to {mean}"
    return f"{condition}, the mean of {name} {change}, with a 90% range of {interval}."


def describe_mean_interval(name: str, intervals: CredibleIntervals) -> str:
    low, high = intervals.get_mean_interval(name)
    low_text, high_text = (formatting.format_measurement(x, high - low) for x in (low, high))
    basis = f"The model rests on {format_count(intervals.cases, 'row')}"
    return f"95% credible interval for the mean of {name}: {low_text} to {high_text}. {basis}."


def describe_most_probable(result: MostProbable, unobserved_names: list[str]) -> str:
    if not unobserved_names:
        return "Every variable is known, so there is only one full assignment."
    states = format_findings({name: result.assignment[name] for name in unobserved_names}, 6)
    probability = formatting.format_log_probability(result.log_probability)
    return f"The most probable full picture, at {probability}, is {states}."


def _describe_change(prior: float, posterior: float) -> str:
    return f"from {format_percent(prior)} to {format_percent(posterior)}"


def _describe_evidence(update: BeliefUpdate) -> str:
    findings = [
        f"an uncertain finding on {name}"
        if isinstance(value, Mapping)
        else format_finding(name, value)
        for name, value in update.given.items()
    ]
    given = format_list(findings) if len(findings) <= 3 else format_count(len(findings), "finding")
    interventions = [
        f"{name} is set to {value if isinstance(value, str) else formatting.format_exact(value)}"
        for name, value in update.do.items()
    ]
    if do := format_list(interventions, max_items=3):
        return f"If {do}, and given {given}" if given else f"If {do}"
    return given and f"Given {given}"
