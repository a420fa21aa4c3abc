"""The surprise and the influence of each row."""

from dataclasses import dataclass, replace

import numpy as np

from bnapp.inference.program import GradientTarget
from bnapp.inference.propagation import compute_log
from bnapp.learning.counts import compute_cell_indices, count_states
from bnapp.model.arguments import check_choice
from bnapp.model.arrays import Floats, Ints
from bnapp.model.checks import check_integer
from bnapp.model.dataset import MISSING, get_incomplete_mask
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.monitors import messages
from bnapp.monitors.config import DataFrame, MonitorConfig, MonitorInput, build_config
from bnapp.monitors.order import RowOrder
from bnapp.monitors.paths import forecast_observed_states
from bnapp.monitors.prequential import iter_batches


@dataclass(frozen=True, eq=False)
class RowScores:
    """The result of `row_monitor`, which documents the attributes."""

    trial: MonitorConfig
    by: str
    values: Floats
    culprits: Ints
    """The index of each row's least probable variable, or MISSING if no family is complete."""
    chances: Floats
    """The probability of that variable's state, given its parents."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> DataFrame:
        return self.top(len(self.values))

    def top(self, count: int) -> DataFrame:
        """Return the first `count` rows of `table`."""
        import pandas as pd

        check_integer(count, "The number of rows (`count`)", 1)
        config, indices = self.trial, (-self.values).argsort(kind="stable")[:count]
        categories = pd.Index(config.network.variables)
        names = pd.Categorical.from_codes(self.culprits[indices], categories)
        scores = {"row": config.row_numbers[indices], self.by: self.values[indices]}
        columns = scores | {"least_expected": names, "its_probability": self.chances[indices]}
        states = config.data.select_rows(indices).to_frame()
        states = states.rename(columns={name: f"{name} (state)" for name in columns})
        return pd.concat([pd.DataFrame(columns), states], axis=1)

    @property
    def sentence(self) -> str:
        return messages.describe_row_scores(self)


def row_monitor(
    network: Network,
    data: MonitorInput,
    by: str = "surprise",
    alpha: float | None = None,
    *,
    tables: str = "learned",
    order_by: RowOrder = None,
    progress: Progress = ignore_progress,
) -> RowScores:
    """Score each row by its surprise or by its influence on the global score.

    Surprise is `-log P(row | preceding rows)`. Influence is `-log P(row | all other rows)`, as in
    Leonelli, Ramanathan and Wilkerson's bnmonitor. Both come from counts, without refitting.

    Parameters
    ----------
    network
        The network to check.
    data
        A data set, a data frame or a path.
    by
        "surprise" or "influence".
    alpha
        The pseudo-count of each row of a table, as for `node_monitor`.
    tables
        "learned", "fixed", "updated" or "in-sample", as for `node_monitor`.
    order_by
        A column to sort by, or `Shuffled`. By default the file order.
    progress
        Called with the fraction complete and a description of the step.

    Returns
    -------
    RowScores
        `values` has the scores in forecasting order. `table` is sorted highest first, with `row`,
        the score in a column named after `by`, the `least_expected` variable, `its_probability`,
        and the row's states. `top(count)` gives its first rows, and `sentence` describes the first.

    Raises
    ------
    InputError
        If an argument is invalid, or the surprise of weighted rows needs tables that are updated.
    TooLargeError
        If the surprise needs more than 10,000,000,000 parameter updates.
    """
    return compute_row_scores(build_config(network, data, alpha, tables, order_by), by, progress)


def compute_row_scores(
    config: MonitorConfig, by: str, progress: Progress = ignore_progress
) -> RowScores:
    check_choice(by, "row measure (`by`)", messages.ROW_MEASURES)
    network, data, row_count = config.network, config.data, len(config.data)
    scores, minima = np.zeros(row_count), np.full(row_count, np.inf)
    min_indices, order_index = np.full(row_count, MISSING), None
    if by == "surprise" and config.tables != "fixed":
        config.check_no_weights("The surprise of each row")
        # Condition on the ordering variable, or each of its new states would be a surprise.
        if config.order_by and config.sorted_variables:
            order_index = network.index(config.order_by)

    def add_scores(index: int, rows: slice, cells: Ints, probabilities: Floats) -> None:
        scores[rows] -= compute_log(np.where(cells != MISSING, probabilities, 1))
        is_lower = (cells != MISSING) & (probabilities < minima[rows]) & (index != order_index)
        min_indices[rows][is_lower], minima[rows][is_lower] = index, probabilities[is_lower]

    if config.forecasts_from_values:
        for index, name in enumerate(network.variables):
            progress(index / len(network.variables), "forecasting each row")
            names = config.model.get_family(name) if by == "influence" else [name]
            probabilities = forecast_observed_states(config, name, names)
            add_scores(
                index, slice(None), np.where(np.isnan(probabilities), MISSING, 0), probabilities
            )
    elif by == "influence":
        for index, name in enumerate(network.variables):
            progress(index / len(network.variables), "leaving out each row")
            cells = compute_cell_indices(data, network.get_family(name))
            add_scores(index, slice(None), cells, _predict_leave_one_out(config, name, cells))
    else:
        for batch in iter_batches(config, data.codes[:, None], np.arange(1, row_count + 1)):
            rows, columns = batch.blocks, batch.columns
            progress(rows.start / row_count, "forecasting each row")
            for index, cells in enumerate(batch.cells):
                table = network.slice_table(batch.parameters, network.variables[index])
                add_scores(index, rows, cells, table.reshape(-1, table.shape[-1])[cells, columns])
            if (indices := np.flatnonzero(get_incomplete_mask(batch.codes))).size:
                scores[rows][indices] = -batch.run_inference(indices, GradientTarget.NONE)[0]
            if order_index is not None:
                masked_batch = replace(batch, codes=np.full_like(batch.codes, MISSING))
                masked_batch.codes[order_index] = batch.codes[order_index]
                indices = np.arange(len(columns))
                log_marginals, _ = masked_batch.run_inference(indices, GradientTarget.NONE)
                scores[rows] += np.nan_to_num(log_marginals, neginf=0)
    minima[min_indices == MISSING] = np.nan
    return RowScores(config, by, scores, min_indices, minima)


def _predict_leave_one_out(config: MonitorConfig, name: str, cells: Ints) -> Floats:
    """Return the probability of each row's cell with one of its cases removed from the counts."""
    if config.tables == "fixed":
        return config.network.table(name).ravel()[cells]
    counts = count_states(config.data, config.network.get_family(name))
    decrement = 1 if config.data.weights is None else np.minimum(config.data.weights, 1)
    totals = np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape)
    counts, totals = (np.maximum(table.ravel()[cells] - decrement, 0) for table in (counts, totals))
    return (counts + config.get_pseudo_counts(name).ravel()[cells]) / (totals + config.alpha)
