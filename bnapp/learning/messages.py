"""The sentences and notes of learning results, in Python and on the Learn page."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bnapp.model import formatting
from bnapp.model.dataset import CountSource
from bnapp.model.formatting import format_count, format_list, format_number, format_percent
from bnapp.model.graph import Arc

if TYPE_CHECKING:
    from bnapp.learning.bootstrap import ArcStrengths
    from bnapp.learning.cross_validation import ModelLogScore
    from bnapp.learning.search import SearchRecord
    from bnapp.learning.summary import GraphSummary

BLANK_STATE = "not recorded"
NO_INTERVAL = "There is no credible interval."
SELECTION_BIAS = "The current arcs were chosen with all these rows, which flatters them here."
SCORE_TITLES = {"bic": "BIC", "bdeu": "BDeu"}
METHOD_NOTES = {
    "hill-climbing": "Improves the graph one arc at a time, and shakes it up to escape dead ends.",
    "mmhc": "Rules out pairs by testing them, then climbs among the rest. It keeps fewer arcs.",
    "pc": "Joins only the pairs that no test can separate.",
    "ges": "Adds and then removes links, treating equivalent graphs as one. Slow on wide data.",
    "chow-liu": "The best graph in which each variable has one parent.",
    "naive-bayes": "The group explains every other column, and nothing else links them.",
    "tan": "The group explains every other column, and the best tree links those.",
}
NONCONVERGENCE = "So much is missing that the probabilities had not settled after {:,} rounds."
STOCHASTIC_EM = (
    "The probabilities are approximate: exact EM would take too long, so the blanks were "
    "filled at random {} times and the counts averaged."
)
NUMERIC_EM = (
    "The estimates are approximate: the missing values of {} were imputed by {} steps of "
    "stochastic EM. No row was dropped, and another seed gives slightly different estimates."
)
SAMPLED_NUMERIC_SEARCH = "The search used a random sample of about {:,} rows."
SAMPLED_ROWS = (
    "The probabilities are approximate: too many rows have blanks to bring back, so a sample "
    "of {:,} stands for them. Every complete row is counted."
)
SAMPLED_SEARCH = (
    "So many rows have blanks that the search weighed only {:.2g}% of the cases, so it may lack "
    "the weakest arcs."
)


def describe_sample(data: CountSource, sample: CountSource, has_full_counts: bool) -> str:
    if math.isclose(sample.case_count, data.case_count):
        return ""
    exception = ", except for counted tables that no blank affects" * has_full_counts
    return f"The estimates use a random sample of {len(sample):,} rows{exception}."


def describe_graph(summary: GraphSummary) -> str:
    variables = format_count(len(summary.graph.variables), "variable")
    if not (arcs := list(summary.information)):
        return f"The network has no arcs: it takes its {variables} to be unrelated."
    if len(arcs) == 1:
        return f"Among {variables}, the network's only arc joins {' and '.join(arcs[0])}."
    prefix = f"The network has {format_count(len(arcs), 'arc')} among {variables}."
    return f"{prefix} The strongest link is between {' and '.join(arcs[0])}."


def describe_strengths(result: ArcStrengths, arcs: Sequence[Arc], threshold: float) -> str:
    runs = format_count(result.resamples, "resample")
    if not (strengths := {arc: result.get_strength(*arc) for arc in arcs}):
        edge_count = sum(result.get_strength(*arc) >= 0.5 for arc in result.links) or "none"
        return f"The network has no arcs, and half or more of {runs} find {edge_count}."
    stable_count = sum(strength >= threshold for strength in strengths.values())
    verb = "is" if stable_count == 1 else "are"
    text = f"{stable_count:,} of the network's {format_count(len(arcs), 'arc')} {verb} firm: "
    text += f"found again in at least {formatting.format_rounded_percent(threshold)} of {runs}."
    if stable_count == len(arcs):
        return text
    weakest_arc = min(arcs, key=strengths.__getitem__)
    percentage = formatting.format_rounded_percent(strengths[weakest_arc])
    return f"{text} The shakiest joins {' and '.join(weakest_arc)}, found in {percentage}."


def describe_comparison(winner: ModelLogScore, runner_up: ModelLogScore | None = None) -> str:
    if runner_up is None:
        return f"{winner.model} has a log score of {winner.log_score:.3f} for each unseen case."
    if runner_up.behind < 1e-9:
        return f"{winner.model} and {runner_up.model} forecast unseen cases equally well."
    if runner_up.behind <= 1.96 * runner_up.error:
        text = f"{winner.model} and {runner_up.model} forecast unseen cases about equally well."
        return f"{text} {winner.model} leads, by no more than chance could explain."
    ratio = math.exp(min(runner_up.behind, 700))
    increase, multiple = format_number(100 * ratio - 100), format_number(ratio)
    gap = f"{increase}% more" if ratio < 2 else f"{multiple} times the"
    text = f"{winner.model} forecasts better than {runner_up.model}"
    return f"{text}: it gives a typical unseen case {gap} probability."


def describe_training_data(summary: GraphSummary, record: SearchRecord, is_learned: bool) -> str:
    rows, search = format_count(summary.cases, "row"), record.search
    origin = f"The data has {rows}.{'' if is_learned else ' These arcs were not learned from it.'}"
    if record.is_current:
        constraints = search.options.keys() & {"required", "forbidden", "tiers", "max_parents"}
        qualifier = ", within what you already know" if constraints else ""
        origin = f"{search.spec.title} on {rows}{qualifier}."
    if not summary.incomplete:
        bic_text = "" if summary.bic is None else f", and BIC is {summary.bic:,.1f}"
        baseline = " relative to the graph without arcs" * summary.is_bic_relative
        return f"{origin} No row has a blank{bic_text}{baseline}."
    is_used = record.is_current or is_learned
    usage = "used all the same, with what they do have" if is_used else "kept"
    if summary.incomplete == 1:
        return f"{origin} 1 row has blanks, and is {usage.replace('they do', 'it does')}."
    return f"{origin} {summary.incomplete:,} rows have blanks, and are {usage}."


def format_legend(summary: GraphSummary) -> str:
    if not summary.information:
        return ""
    text = "A thicker arc says more about the variable that it points to."
    if summary.unsettled:
        arcs = format_count(len(summary.unsettled), "dashed arc")
        text += f" The data cannot settle the direction of the {arcs}."
    suffix = f" Linked to nothing: {format_list(summary.isolated)}." if summary.isolated else ""
    return f"{text} No arc proves a cause.{suffix}"


def format_settings(record: SearchRecord) -> dict[str, object]:
    """Return the applicable arguments of a search, keyed by their labels in a report."""
    search = record.search
    settings = {
        "Method": search.spec.title,
        "Score": SCORE_TITLES[search.score] if search.spec.uses_score else None,
        "Equivalent sample size": search.sample_size if search.score == "bdeu" else None,
        "Perturbations": search.options.get("perturbations"),
        "Significance level": search.significance if search.spec.uses_tests else None,
        "Group column": search.group,
        "Required": ", ".join(map(" → ".join, search.required)) or None,
        "Forbidden": ", ".join(map(" → ".join, search.forbidden)) or None,
        "Order in time": "; then ".join(map(", ".join, search.tiers)) or None,
        "Most parents": search.max_parents,
        "Prior": record.prior,
        "Seed": record.seed,
    }
    return {label: value for label, value in settings.items() if value is not None}


def describe_group_result(
    profile: Mapping[str, Sequence[str]],
    group: str,
    row: tuple[str, float, float] | None,
    is_exact: bool,
) -> str:
    """Describe `row`, the best (hypothesis, prior, posterior) of a Groups query."""
    evidence = format_list([f"{name} = {format_list(profile[name], 'or')}" for name in profile])
    if row is None:
        return f"Nothing here is more likely given {evidence}."
    hypothesis, prior, posterior = row[0], *map(format_percent, row[1:])
    if group in profile:
        text = f"What most marks out {evidence} is {hypothesis}: "
        text += f"{posterior} there, against {prior} overall."
    else:
        text = f"A profile of {evidence} points most to {hypothesis}: "
        text += f"its chance goes from {prior} to {posterior}."
    return text if is_exact else f"{text} This is a bounded search, and may miss some."


def describe_edge_changes(old_arcs: Sequence[Arc], new_arcs: Sequence[Arc]) -> str:
    old_edges, new_edges = set(map(frozenset, old_arcs)), set(map(frozenset, new_arcs))
    if old_edges == new_edges:
        return "Done. The links are the same as before."
    additions = format_count(len(new_edges - old_edges), "link")
    return f"Done: {additions} added and {len(old_edges - new_edges):,} removed."
