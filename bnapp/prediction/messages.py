"""The sentences for evaluations, predictor rankings, single cases and scored files."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.messages import format_summary
from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import MISSING
from bnapp.model.evidence import format_finding
from bnapp.model.formatting import (
    format_count,
    format_exact,
    format_list,
    format_mean,
    format_measurement,
    format_number,
    format_percent,
)
from bnapp.model.numeric import is_number

if TYPE_CHECKING:
    from bnapp.model.network import Network
    from bnapp.prediction.case_reading import NewValues
    from bnapp.prediction.confusion import Confusion
    from bnapp.prediction.effect_shape import EffectShape
    from bnapp.prediction.importance import PredictorRanking
    from bnapp.prediction.leaks import Leak
    from bnapp.prediction.result import Evaluation
    from bnapp.prediction.single_case import CasePrediction

OWN_MODEL, CURRENT_MODEL, BASELINE_MODEL = "Prediction network", "Current network", "Base rate"
_MIN_TEXT_PROBABILITY = 0.05
RANGE_MEDIANS = "The predictions are approximate: each range was replaced by its median."
SAMPLED_FORECASTS = "Some predictions are approximate: missing values were sampled."
NO_TARGET_IN_NETWORK = "The current network is not compared: it has no variable {target}."
OTHER_TARGET_STATES = "Its states of {target} differ from the data's."
INCOMPARABLE_NETWORK = "The current network is not compared. {reason}"
SEARCHED_NETWORK = "The current network is searched again in each training set."
REFITTED_NETWORK = (
    "The current network keeps its arcs, and is refitted in each training set. If the arcs were "
    "chosen from these rows, its figures are optimistic."
)
_MIN_GAIN = 0.01
"""The smallest fall in loss, as a proportion of the base rate's, that is called an improvement."""
_MIN_BITS, _MIN_Z_SCORE = 0.001, 2.5


def describe_fixed_network(absent_names: Sequence[str]) -> str:
    return (
        f"The current network cannot be refitted, as the data lacks {format_list(absent_names)}. "
        "It is scored as it is: if it was fitted to these rows, its figures are optimistic."
    )


def describe_folds(fold_count: int, scored_count: float, case_count: float, target: str) -> str:
    text = (
        f"Each of {_format_cases(scored_count)} is predicted by a model that was learned without "
        f"it, in {fold_count} stratified folds."
    )
    unscored_count = round(case_count - scored_count)
    return f"{text} Not scored: {unscored_count:,} without {target}." if unscored_count else text


def describe_periods(
    column: str,
    start: np.datetime64 | np.float64,
    train_count: float,
    test_count: float,
    case_count: float,
) -> str:
    value = (
        np.datetime_as_string(start, "auto")
        if isinstance(start, np.datetime64)
        else format_exact(start)
    )
    text = (
        f"The {_format_cases(test_count)} with {column} from {value} on are predicted by a model "
        f"that was learned from the {train_count:,.0f} before."
    )
    unscored_count = round(case_count - train_count - test_count)
    note = f" Not counted: {unscored_count:,} without {column} or the target."
    return text + note if unscored_count else text


def describe_evaluation(result: Evaluation) -> str:
    scores, cases = result.scores[OWN_MODEL], _format_cases(result.weights.sum(), "held-out case")
    metric, label = ("rmse", "error (RMSE)") if result.is_numeric else ("log_loss", "log loss")
    loss, baseline_loss = scores[metric], result.scores[BASELINE_MODEL][metric]
    baseline = "the average" if result.is_numeric else "the base rate"
    comparison = (
        f"{label} of {format_mean(loss)}, against {format_mean(baseline_loss)} for {baseline}"
    )
    if current_scores := result.scores.get(CURRENT_MODEL):
        comparison += f" and {format_mean(current_scores[metric])} for the current network"
    if loss > (1 - _MIN_GAIN) * baseline_loss:
        return (
            f"On {cases}, the other columns predict {result.target} no better than {baseline}: "
            f"{'an' if result.is_numeric else 'a'} {comparison}."
        )
    if result.is_numeric:
        return (
            f"On {cases}, {result.target} is predicted with an {comparison}. The 90% range holds "
            f"the true value in {format_percent(scores['coverage'])} of them."
        )
    auc = "" if np.isnan(scores["auc"]) else f"an AUC of {scores['auc']:.3f} and "
    return f"On {cases}, {result.target} is predicted with {auc}a {comparison}."


def describe_confusion(result: Confusion) -> str:
    counts = result.counts
    if result.threshold is None:
        totals = counts.sum(axis=1)
        accuracy = _compare_accuracy(float(counts.trace()), totals, result.labels)
        return f"In {_format_cases(totals.sum(), 'held-out case')}, {accuracy}."
    finding = format_finding(result.target, result.labels[0])
    text = (
        f"A threshold of {format_percent(result.threshold)} flags {counts[0, 0]:,.0f} of the "
        f"{_format_cases(counts[0].sum())} with {finding}, and {counts[1, 0]:,.0f} of the "
        f"{counts[1].sum():,.0f} others."
    )
    if result.cost is None or result.baseline_cost is None:
        return text
    return (
        f"{text} The errors cost {format_mean(result.cost)} a case, against "
        f"{format_mean(result.baseline_cost)} for the cheaper of flagging all or none."
    )


def describe_leak_reason(leak: Leak) -> str:
    finding = format_finding(leak.target, leak.state)
    return {
        "copy": f"is a copy of {leak.target}, or nearly so",
        "recoding": f"is a recoding of {leak.target}, or nearly so",
        "filled": f"is filled in almost only where {finding}",
        "blank": f"is blank almost only where {finding}",
        "varies": f"has the same value almost everywhere but where {finding}",
    }[leak.kind]


def describe_leak(leak: Leak) -> str:
    return f"{leak.column} {leak.reason}. Leave it out unless it is known before {leak.target}."


def describe_ranking(result: PredictorRanking) -> str:
    if leaks := [leak.column for leak in result.leaks]:
        return f"{format_list(leaks)} may give {result.target} away. {result.leaks[0].sentence}"
    rows = [row for row in result.rows if row.importance > _MIN_Z_SCORE * row.error]
    if not rows:
        return f"No column clearly improves the held-out predictions of {result.target}."
    text = (
        f"{rows[0].column} matters most: shuffling it raises the held-out {result.metric} by "
        f"{format_mean(rows[0].importance)}."
    )
    names = [row.column for row in rows[1:4]]
    return f"{text} Also clearly useful: {format_list(names)}." if names else text


def describe_effect_shape(result: EffectShape) -> str:
    predictions, state = result.predictions, result.state
    subject = f"the mean of {result.target}"
    if state is not None:
        subject = f"the chance of {format_finding(result.target, state)}"
    if np.isnan(predictions).all():
        return f"No case has a forecast of {result.target}."
    extremes = [int(np.nanargmin(predictions)), int(np.nanargmax(predictions))]
    spread = np.ptp(predictions[extremes])

    def format_value(value: float) -> str:
        return format_measurement(value, spread) if state is None else format_percent(value)

    if spread <= (1e-12 * np.nanmax(np.abs(predictions)) if state is None else 1e-6):
        return f"With the other columns as they are, {result.column} does not change {subject}."
    first, second = (
        f"{format_value(predictions[index])} at "
        + format_finding(result.column, result.values[index])
        for index in (sorted(extremes) if result.is_numeric else extremes)
    )
    return f"With the other columns as they are, {subject} goes from {first} to {second}."


def describe_case(result: CasePrediction) -> str:
    probability, prior = format_percent(result.probability), format_percent(result.prior)
    if summary := result.summary:
        mean, interval = format_summary(summary)
        text = f"{result.target} is predicted to be {mean}, with a 90% range of {interval}."
        if result.text_probability >= _MIN_TEXT_PROBABILITY:
            condition = "" if np.isnan(summary.mean) else f" Otherwise, {text}"
            probability = format_percent(result.text_probability)
            text = f"The chance that {result.target} is not a number is {probability}.{condition}"
    else:
        text = f"The chance of {format_finding(result.target, result.state)} is {probability}"
        text += f", against {prior} with no findings." if result.weights else " with no findings."
        mode = max(result.distribution, key=result.distribution.__getitem__)
        if len(result.distribution) > 2 and result.distribution[mode] > result.probability:
            text += f" The most likely is {mode}, at {format_percent(result.distribution[mode])}."
    if result.weights and (top_row := result.weights.rows[0]).bayes_factor != 1:
        text += f" The finding that weighs most is {top_row.finding}."
    sampling_note = "" if result.exact else "Some figures are approximate: they were sampled."
    return " ".join(filter(None, [text, result.extrapolation_note, sampling_note]))


def describe_information(result: CasePrediction) -> str:
    if not result.information:
        return "No value is missing."
    name, bits = next(iter(result.information.items()))
    if bits < _MIN_BITS:
        return f"No missing value is expected to tell much more about {result.target}."
    gain = f"{format_number(bits)} bits of information"
    return f"Collect {name} next: it is expected to give {gain} about {result.target}."


def describe_modes(
    target: str, states: Sequence[str], codes: Ints, observed: Floats, weights: Floats
) -> str:
    """Describe the most probable states `codes`, and compare them with the `observed` ones."""
    counts = np.bincount(codes + 1, weights, len(states) + 1)[1:]
    if not counts.any():
        return f"No case has a forecast of {target}."
    finding, cases = (
        format_finding(target, states[int(counts.argmax())]),
        _format_cases(weights.sum()),
    )
    text = f"{finding} is the most likely state in {counts.max():,.0f} of {cases}."
    if not weights @ (is_filled := ~np.isnan(observed)):
        return text
    totals = np.bincount(observed[is_filled].astype(int), weights[is_filled]).astype(float)
    accuracy = _compare_accuracy(weights @ (codes == observed), totals, states)
    return f"{text} In the {totals.sum():,.0f} where {target} is filled in, {accuracy}."


def describe_flags(
    target: str, state: str, threshold: float, flags: Bools, is_positive: Bools, weights: Floats
) -> str:
    finding = format_finding(target, state)
    text = (
        f"The chance of {finding} is at least {format_percent(threshold)} in "
        f"{weights @ flags:,.0f} of {_format_cases(weights.sum())}."
    )
    if not (positive_count := weights @ is_positive):
        return text
    found_count = weights @ (flags & is_positive)
    return f"{text} That flags {found_count:,.0f} of the {positive_count:,.0f} that have {finding}."


def describe_means(target: str, summaries: Floats, observed: Floats, weights: Floats) -> str:
    weights = weights * ~np.isnan(summaries[0])
    if not weights.any():
        return f"No case has a forecast of {target}."
    mean, low, high = np.average(np.nan_to_num(summaries), axis=1, weights=weights)
    average = format_measurement(mean, high - low)
    text = f"The predicted {target} averages {average} in {_format_cases(weights.sum())}."
    if (is_filled := is_number(observed) & (weights > 0)).sum() < 2:
        return text
    (mean, low, high), values = summaries[:, is_filled], observed[is_filled]
    weights = weights[is_filled]
    error, baseline_error = (
        format_mean(np.sqrt(np.average((values - forecast) ** 2, weights=weights)))
        for forecast in (mean, np.average(values, weights=weights))
    )
    coverage = format_percent(np.average((low <= values) & (values <= high), weights=weights))
    return (
        f"{text} In the {weights.sum():,.0f} where it is filled in, the error (RMSE) is {error}, "
        f"against {baseline_error} for their average, and the 90% range holds {coverage}."
    )


def describe_impossible_rows(indices: Sequence[int]) -> str:
    rows = format_count(len(indices), "row")
    return f" {rows} cannot happen in this model, starting with row {indices[0] + 1:,}."


def describe_new_rows(network: Network, new_values: Mapping[str, NewValues]) -> str:
    if not new_values:
        return ""
    row_count = len(np.unique(np.concatenate([values.rows for values in new_values.values()])))
    # An unseen label loses more information than a number beyond the range, so it is the example.
    name, values = min(new_values.items(), key=lambda item: (item[1].codes.min(), item[1].rows[0]))
    index = int(values.codes.argmin())
    return (
        f" {format_count(row_count, 'row has', 'rows have')} a value that the model has not seen, "
        f"as in row {values.rows[index] + 1:,}: {_describe_cell(network, name, values, index)}."
    )


def list_row_notes(
    network: Network, new_values: Mapping[str, NewValues], row_count: int
) -> list[str]:
    """Describe the new values in each of the first `row_count` rows."""
    notes = [""] * row_count
    for name, values in new_values.items():
        for index, row in enumerate(values.rows[values.rows < row_count].tolist()):
            notes[row] += "; " * bool(notes[row]) + _describe_cell(network, name, values, index)
    return notes


def _describe_cell(network: Network, name: str, values: NewValues, index: int) -> str:
    if values.is_number[index]:
        scale = network.scales[name]
        spread = scale.maximum - scale.minimum
        low, high = (format_measurement(value, spread) for value in (scale.minimum, scale.maximum))
        treatment = f"outside {low} to {high}"
    elif (code := values.codes[index]) == MISSING:
        treatment = "counted as missing"
    else:
        treatment = f"counted as {network.states(name)[code]}"
    return f"{format_finding(name, values.cells[index])} ({treatment})"


def _compare_accuracy(correct_count: float, totals: Floats, states: Sequence[str]) -> str:
    """Compare with the most frequent state. `totals` has the observed count of each state."""
    if np.count_nonzero(totals) == 1:
        return f"the prediction is right in {correct_count:,.0f}"
    baseline = f"always answering {states[int(totals.argmax())]}"
    if correct_count <= totals.max() * (1 + 1e-12):
        return f"the prediction is right no more often than {baseline}"
    accuracy, base_rate = (format_percent(n / totals.sum()) for n in (correct_count, totals.max()))
    return f"the prediction is right {accuracy} of the time, against {base_rate} for {baseline}"


def _format_cases(count: float, noun: str = "case") -> str:
    return format_count(round(count), noun)
