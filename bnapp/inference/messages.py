"""The sentences of inference results."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bnapp.model.evidence import Do, Given, format_finding, normalise_findings
from bnapp.model.factor import Factor
from bnapp.model.formatting import (
    format_count,
    format_list,
    format_measurement,
    format_percent,
    format_quantity,
)
from bnapp.model.limits import MAX_COMPILED_CELLS
from bnapp.model.network import Network
from bnapp.model.numeric import NumericSummary

if TYPE_CHECKING:
    from bnapp.inference.queries import Posteriors
    from bnapp.inference.response_curves import ResponseCurve

SAMPLING_NOTE = "The figures are estimated by sampling, as exact inference is too large here."

RESAMPLED = "The rows are approximate: they were resampled from about {:,.0f} effective samples."


def describe_conflict(findings: Given, do: Do, is_minimum: bool) -> str:
    adverb, target = (" together", "one of these findings") if len(findings) > 1 else ("", "it")
    text = f"{_format_findings(findings, 20)} cannot happen{adverb} in this model"
    text += f" after setting {_format_findings(do)}" if do else ""
    caveat = "" if is_minimum else " Each is needed for this clash, though a smaller one may exist."
    return f"{text}. Remove or change {target}.{caveat}"


def describe_overview(network: Network, given: Given, do: Do) -> str:
    findings = [format_finding(*item) for item in given.items()]
    findings += [f"{format_finding(*item)} (set)" for item in do.items()]
    variable_count, arc_count = len(network.variables), len(network.arcs)
    counts = f"{format_count(variable_count, 'variable')} and {format_count(arc_count, 'arc')}"
    return (
        f"{counts}, with the chance of each state given {format_list(findings) or 'no findings'}."
    )


def format_summary(summary: NumericSummary) -> tuple[str, str]:
    """Format the mean, and the 90% range as "low to high"."""
    mean, low, high = (
        format_measurement(number, summary.high - summary.low)
        for number in (summary.mean, summary.low, summary.high)
    )
    return mean, f"{low} to {high}"


def describe_extrapolation(network: Network, findings: Given) -> str:
    """Name the numbers in `findings` that are outside the data's range. Empty if there is none."""
    clauses = []
    for name, value in normalise_findings(network, findings).items():
        if isinstance(value, float):
            scale = network.scales[name]
            if not scale.minimum <= value <= scale.maximum:
                spread = scale.maximum - scale.minimum
                low, high = (format_measurement(x, spread) for x in (scale.minimum, scale.maximum))
                clauses.append(f"{format_finding(name, value)} (the data has {low} to {high})")
    return f"The answer is extrapolated to {format_list(clauses, max_items=3)}." if clauses else ""


def list_query_notes(result: Posteriors, given: Given, do: Do) -> list[str]:
    """Return the caveats of a query: sampling and extrapolation."""
    extrapolation_note = describe_extrapolation(result.network, {**given, **do})
    return list(filter(None, [SAMPLING_NOTE * (not result.exact), extrapolation_note]))


def describe_regression(prior: Posteriors, name: str) -> str:
    """Describe the regression of `name`: the parents that it uses, or else its distribution."""
    parents, used_names = prior.network.parents(name), prior.network.regressions[name].variables
    if used_names:
        kind = "regression" if name in prior.network.scales else "logistic regression"
        text = f"{name} is a {kind} on {format_list(used_names, max_items=6)}."
    elif name in prior.network.scales:
        mean, interval = format_summary(prior.summarise(name))
        text = f"{name} has a fitted distribution, with mean {mean} and a 90% range of {interval}."
    else:
        text = f"{name} has fitted probabilities."
    if unused_names := [parent for parent in parents if parent not in used_names]:
        text += f" It does not depend on {format_list(unused_names, 'or', 6)}."
    return text


def describe_response_curve(curve: ResponseCurve) -> str:
    subject = "The mean and 90% range" if curve.is_numeric else "The chance of each state"
    values = [
        f"{name} = {value if isinstance(value, str) else format_quantity(value)}"
        for name, value in curve.fixed_values.items()
    ]
    condition = f", at {format_list(values, max_items=6)}" if values else ""
    return f"{subject} of {curve.name} by {curve.parent}{condition}."


def describe_compiled_tables(network: Network) -> str:
    """Say that tables stand for regressions, and which are too large. Empty if there is none."""
    text = "The table of a regression is its average over each bin." if network.regressions else ""
    if names := [name for name in network.regressions if not network.can_compile(name)]:
        text += f" No table is listed for {format_list(names)}: it would have over "
        text += f"{MAX_COMPILED_CELLS:,} cells. The Network page's Edit tab shows the regression."
    return text


def describe_conditioning(name: str, states: Mapping[str, str]) -> str:
    return f"Keep the rows of {name} where {_format_findings(states)}."


def describe_product(names: Sequence[str], variable: str | None) -> str:
    selection = f"mention {variable}" if variable else "are left"
    return f"Multiply the factors that {selection}: {format_list(names, max_items=4)}."


def describe_summation(name: str, variable: str) -> str:
    return f"Sum {variable} out of {name}."


def describe_normalisation(name: str, total: float, posterior: Factor) -> str:
    mode, probability = _format_mode(posterior)
    return f"Divide {name} by its total, {total:.4g}: {mode} has probability {probability}."


def describe_walkthrough(step_count: int, max_cell_count: int, posterior: Factor) -> str:
    steps, (mode, probability) = format_count(step_count, "step"), _format_mode(posterior)
    cost = f"with no factor over {format_count(max_cell_count, 'row')}"
    return f"In {steps}, {cost}, the chance of {mode} comes out as {probability}."


def describe_calculation(
    names: Sequence[str], given: Given, sum_over: Sequence[str], is_normalised: bool, result: Factor
) -> str:
    """Describe `result`: the product of `names`, conditioned, marginalised and normalised."""
    steps = [" × ".join(names)]
    steps += [f"where {_format_findings(given)}"] if given else []
    steps += [f"with {format_list(sum_over)} summed out"] if sum_over else []
    steps += ["normalised"] if is_normalised else []
    subject, total = ", ".join(steps) + "," * (len(steps) > 1), f"{result.values.sum():.6g}"
    if not result.variables:
        return f"{subject} is the single number {total}."
    rows = format_count(result.values.size, "row")
    return f"{subject} is a factor over {format_list(result.variables)}: {rows}, totalling {total}."


def _format_findings(findings: Given, max_items: int = 10) -> str:
    return format_list([format_finding(*item) for item in findings.items()], max_items=max_items)


def _format_mode(posterior: Factor) -> tuple[str, str]:
    """Format the most probable state of a one-variable factor, and its probability."""
    (name,), values = posterior.variables, posterior.values
    return f"{name} = {posterior.states(name)[values.argmax()]}", format_percent(values.max())
