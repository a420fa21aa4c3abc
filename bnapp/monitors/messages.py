"""The sentences, verdict texts and option labels of the monitors."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.blanket import list_blanket_families
from bnapp.model.arrays import Ints
from bnapp.model.dataset import MISSING
from bnapp.model.evidence import format_finding
from bnapp.model.formatting import (
    STRENGTH_LABELS,
    format_count,
    format_list,
    format_number,
    format_percent,
    get_strength_index,
)

if TYPE_CHECKING:
    from bnapp.monitors.config import MonitorConfig
    from bnapp.monitors.global_score import GlobalScores, StructureComparison
    from bnapp.monitors.misspecification_tests import MisspecificationTest
    from bnapp.monitors.node import MonitorBand, NodeMonitor
    from bnapp.monitors.overview import MonitorOverview
    from bnapp.monitors.row_scores import RowScores

type Faults = Sequence[MisspecificationTest]
NO_FAULT = "no fault found"
NO_DATA = "no data"
POOR_FORECASTS = "poor forecasts"
SCORES = {"log": "Logarithmic", "brier": "Brier"}
MONITOR_KINDS = {kind: kind.capitalize() for kind in ("marginal", "conditional", "parent-child")}
ROW_MEASURES = {"surprise": "Most surprising", "influence": "Most influential"}
TABLE_MODES = {
    "learned": "Learned from the earlier rows",
    "fixed": "The model's own, never updated",
    "updated": "The model's own, updated by each row",
    "in-sample": "In-sample, as in bnmonitor",
}


def describe_overview(overview: MonitorOverview) -> str:
    config, cases = overview.trial, _format_case_count(overview.trial)
    text = f"No variable's forecasts fail on the {cases}."
    if overview.alarm:
        text = f"No other variable fails on the {cases}."
        if other_names := format_list(overview.flagged[1:], max_items=4):
            text = f"The model also fails at {other_names}."
        text = f"{_summarise_fault(config, overview.faults[0])}. {text}"
    if config.data.weights is not None:
        return f"{text} Drift is not checked, since counts of cases have no order."
    return f"{_describe_file_order(config)} {text}".lstrip() if overview.alarm else text


def describe_faults(config: MonitorConfig, faults: Faults, all_faults: Faults) -> str:
    """Describe one variable's `faults`, omitting poor forecasts if it has a specific fault too."""
    causes = [fault for fault in faults if fault.kind != POOR_FORECASTS] or faults[:1]
    return " ".join(
        _summarise_fault(config, f) + _explain_fault(config, f, all_faults) for f in causes
    )


def _summarise_fault(config: MonitorConfig, fault: MisspecificationTest) -> str:
    name = fault.variable
    match fault.kind:
        case "impossible":
            return f"The model rules out the value of {name} in row {fault.row:,}"
        case "drift":
            return f"{name} changes its behaviour from about {_format_position(config, fault.row)}"
        case "missing arc":
            return f"An arc between {fault.other} and {name} seems to be missing"
        case "wrong probabilities":
            return f"The probabilities of {name} do not match the data"
    position = _format_position(config, fault.row)
    return f"The {fault.other} forecasts of {name} go wrong by {position}"


def _explain_fault(config: MonitorConfig, fault: MisspecificationTest, all_faults: Faults) -> str:
    name, other_name, contrast = fault.variable, fault.other, fault.contrast
    if fault.kind == "impossible":
        return ". Correct the row, or replace the zero in the table with a small probability."
    if fault.kind == "missing arc":
        qualifier = " more than its parents explain" if config.model.parents(name) else ""
        advice = f"Try the arc {other_name} → {name}; the data may not settle its direction."
        return f": {name} depends on {other_name}{qualifier}. {advice}"
    if contrast is None:
        advice = _describe_root_cause(config, name, other_name, all_faults) or (
            "No single arc or lasting drift explains it. Look at its Z plot for a passing change, "
            "or learn the structure afresh and compare the two."
        )
        return f". {advice}"
    baseline, proportion = (format_percent(round(p, 6)) for p in (contrast.first, contrast.second))
    finding = format_finding(name, contrast.state)
    event = f"the share of {finding}{_format_condition(contrast.parents)}"
    if fault.kind == "drift":
        advice = _describe_file_order(config) or (
            "This is drift. Look for what changed, and fit the later rows alone or add the period "
            "as a parent."
        )
        return f": {event} rises from {baseline} to {proportion}. {advice}"
    advice = "Updating is correcting it." if config.tables == "updated" else "Refit or update it."
    return f": {event} is {baseline} in its table and {proportion} in the rows. {advice}"


def _describe_file_order(config: MonitorConfig) -> str:
    if config.file_sort_variable is None:
        return ""
    return (
        f"The rows are sorted by {config.file_sort_variable}, which looks just like drift. Unless "
        "that is their order in time, shuffle them."
    )


def _describe_root_cause(config: MonitorConfig, name: str, kind: str, all_faults: Faults) -> str:
    """Name a fault in a table that the forecasts of `name` use, or return an empty string."""
    network = config.model
    related_names = network.graph.ancestors([name]) if kind == "marginal" else {name}
    if kind == "conditional":
        families = map(network.get_family, list_blanket_families(network, name))
        related_names = {member for family in families for member in family}
    for fault in all_faults:
        is_related = fault.variable in related_names or fault.other == name
        if is_related and fault.kind != POOR_FORECASTS:
            cause = f"the fault at {fault.variable}"
            return f"This probably follows from {cause}, so put that right first."
    return ""


def describe_monitor(monitor: NodeMonitor, band: MonitorBand | None) -> str:
    kind = "" if monitor.parents else f"{monitor.kind} "
    subject = f"The {kind}forecasts of {monitor.variable}{_format_condition(monitor.parents)}"
    if (row_numbers := monitor.impossible).size:
        rows = format_count(row_numbers.size, "row")
        return f"{subject} rule out what happened in {rows}, first in row {row_numbers[0]:,}."
    if band is None:
        return f"{subject}, as yet without the band that judges them."
    if not band.outside.any():
        rows = format_count(len(monitor.z) - monitor.blanks, "row")
        return f"{subject} stay inside the band over {rows}: no alarm."
    row, path_index = np.argwhere(band.outside.T)[0]
    direction = "more" if monitor.paths[path_index, row] > band.high[path_index, row] else "less"
    cause = f"the rows surprise them {direction} than they should"
    if path_index:
        cause = f"“{monitor.states[path_index - 1]}” comes {direction} often than it should"
    position = _format_position(monitor.trial, monitor.rows[row])
    return f"{subject} leave the band at {position}: {cause}."


def describe_remedy(
    overview: MonitorOverview, monitor: NodeMonitor, band: MonitorBand | None
) -> str:
    """Interpret one monitor, given the direct tests of all variables in `overview`."""
    has_alarm = band is not None and band.outside.any()
    verdict = overview.verdicts[monitor.variable]
    if verdict.faults:
        prefix = "A direct test of its table finds more. " if band and not has_alarm else ""
        return prefix + verdict.message
    if not has_alarm:
        return ""
    cause = _describe_root_cause(overview.trial, monitor.variable, monitor.kind, overview.faults)
    return cause or (
        "No missing arc or lasting drift stands out. One monitor in 20 leaves its band by chance, "
        "so go by the verdicts, which allow for that."
    )


def describe_global_scores(result: GlobalScores) -> str:
    if not (scores := {v: score for v, score in result.scores.items() if not math.isnan(score)}):
        return "No row has a variable together with its parents, so nothing can be scored."
    worst_name = max(scores, key=scores.__getitem__)
    if math.isinf(result.total):
        return f"The model rules out some of the values of {worst_name}, so its score is infinite."
    text = f"The model's score is {result.total:,.1f}, and lower is better."
    text += f" {worst_name} is the hardest to forecast, at {scores[worst_name]:,.1f}."
    return text + _describe_truncation(result.truncated_variables)


def describe_comparison(comparison: StructureComparison, label: str, other_label: str) -> str:
    if set(comparison.rival.arcs) == set(comparison.trial.model.arcs):
        return "The two structures have the same arcs."
    log_bf, factors = comparison.log_bayes_factor, comparison.log_bayes_factors
    if (strength_index := get_strength_index(log_bf / math.log(10))) < 2:
        text = f"The {_format_case_count(comparison.trial)} hardly tell {label} from {other_label}"
        return f"{text}: the log Bayes factor is {abs(log_bf):,.1f}."
    best_label, worst_label = (label, other_label) if log_bf > 0 else (other_label, label)
    variable = max(factors, key=lambda name: factors[name] * log_bf)
    text = f"The evidence for {best_label} over {worst_label} is {STRENGTH_LABELS[strength_index]}"
    return f"{text}: a log Bayes factor of {abs(log_bf):,.1f}, to which {variable} adds the most."


def describe_bic(sample_size: int | None) -> str:
    sample = f", from a random sample of {sample_size:,} cases" if sample_size else ""
    return f"That is the BIC approximation{sample}."


def describe_row_scores(result: RowScores) -> str:
    config, values, index = result.trial, result.values, int(result.values.argmax())
    row, median = f"Row {config.row_numbers[index]:,}", format_number(float(np.median(values)))
    text = f"{row} is the {ROW_MEASURES[result.by].lower()}"
    text += f", at {format_number(values[index])} against a typical {median}"
    if impossible_count := int(np.isinf(values).sum()):
        text = f"The model rules out {format_count(impossible_count, 'row')}. {row} is the first"
    if result.culprits[index] == MISSING:
        return f"{text}."
    name = config.network.variables[result.culprits[index]]
    finding = format_finding(name, config.network.states(name)[config.data.get_column(name)[index]])
    return f"{text}: the chance of its {finding} was {format_percent(result.chances[index])}."


def describe_rows(config: MonitorConfig) -> str:
    """Count the rows, and report how incomplete, weighted and dropped ones were handled."""
    network, order_by = config.model, config.order_by
    text = f"{format_count(len(config.data), 'row')}."
    if config.data.weights is not None:
        text += " Each is a count of cases."
    if order_by and config.sorted_variables:
        related_names = config.sorted_variables.union(network.children(order_by)) - {order_by}
        if names := format_list([v for v in network.variables if v in related_names], max_items=5):
            text += f" The model already lets {names} vary with {order_by};"
            text += " that much does not count as drift."
    if names := format_list(config.unobserved_variables, max_items=5):
        text += f" There are no values of {names}."
    if config.incomplete_row_count:
        text += f" With blanks, and used wherever they can be: {config.incomplete_row_count:,}."
    if config.dropped_row_count:
        text += f" Left out for having no {order_by}: {config.dropped_row_count:,}."
    if config.model.scales:
        text += " Numbers are forecast as ranges."
    return text + _describe_truncation(
        () if config.tables == "fixed" else config.truncated_variables
    )


def _describe_truncation(names: Sequence[str]) -> str:
    names_text = format_list(names, max_items=5)
    return f" Only the strongest parents forecast {names_text}." if names else ""


def format_order_values(config: MonitorConfig, indices: Ints) -> list[str]:
    """Format the `order_by` values of the rows at `indices`, or return empty strings."""
    if config.order_by is None:
        return [""] * len(indices)
    if (values := config.order_values[indices]).dtype.kind == "M":
        return [str(date).replace("T", " ") for date in np.datetime_as_string(values, "auto")]
    return [f"{value:.10g}" if isinstance(value, float) else value for value in values.tolist()]


def _format_position(config: MonitorConfig, row_number: int | None) -> str:
    """Name a row by its number and, if a column orders the rows, by that column's value."""
    if config.order_by is None:
        return f"row {row_number:,}"
    [value] = format_order_values(config, np.flatnonzero(config.row_numbers == row_number))
    return f"{format_finding(config.order_by, value)} (row {row_number:,})"


def _format_condition(parents: Mapping[str, str]) -> str:
    findings = format_list([format_finding(name, state) for name, state in parents.items()])
    return f" where {findings}" if parents else ""


def _format_case_count(config: MonitorConfig) -> str:
    return format_count(round(config.source.case_count), "case")
