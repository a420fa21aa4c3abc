"""Forecast each row from the preceding rows, and score the forecasts.

With a loss L(x) for each state, -log p(x) or Brier's Σ_k (p_k - [k = x])²,

    S = L(observed),   E = Σ p L,   V = Σ p (L - E)²,   Z = (Σ S - Σ E) / sqrt(Σ V)

summed over the rows so far (the prequential monitors of Leonelli, Ramanathan and Wilkerson's
bnmonitor). The tables before each row are cumulative sums of counts, so nothing is refitted, and
the engine evaluates the tables of thousands of rows in one pass.

A uniform forecast has the same loss for every state, so Z has no power near 50/50. A loss of 1 for
one state and 0 for the rest gives that state's *surplus*, its observed minus its expected count,
which does have power there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnapp.inference import blanket
from bnapp.inference.cases import build_evidence_vectors, compute_batch_size, propagate_batch
from bnapp.inference.program import GradientTarget
from bnapp.learning.counts import count_columns, ravel_codes
from bnapp.model.arrays import Floats, Ints, iter_blocks
from bnapp.model.dataset import MISSING
from bnapp.model.errors import TooLargeError
from bnapp.model.network import Network
from bnapp.model.progress import Progress
from bnapp.monitors.config import MonitorConfig

MAX_PARAMETER_UPDATES, MAX_PATH_POINTS = 10_000_000_000, 20_000_000
BATCH_CELLS, BATCH_ROWS = 2_000_000, 40_000
_MIN_VARIANCE = 1e-22  # Anything smaller is the rounding error of a uniform forecast.


@dataclass(frozen=True)
class PathSpec:
    """The paths to compute: one for each target and loss."""

    targets: Sequence[tuple[str, str]]
    """Pairs of a variable and a kind. For a table, a parent-child monitor is a marginal one."""
    losses: Sequence[str | int]
    """Each is "log", "brier", or the code of a state for its surplus."""


@dataclass(frozen=True)
class RowBatch:
    """Consecutive blocks of rows from several data sets. A slot is one block of one data set."""

    network: Network
    blocks: slice
    codes: Ints
    """Shape (variables, cases)."""
    cells: Sequence[Ints]
    """For each variable, each case's flat index into its table, or MISSING."""
    slots: Ints
    """The slot of each case."""
    starts: Ints
    """The first case of each slot."""
    parameters: Floats
    """Shape (parameters, slots), or (parameters, 1) for fixed tables."""

    @property
    def columns(self) -> Ints:
        """The column of `parameters` that forecasts each case."""
        return self.slots if self.parameters.shape[1] > 1 else np.zeros_like(self.slots)

    def run_inference(self, cases: Ints, gradients: GradientTarget) -> tuple[Floats, Floats]:
        """Return the log probability and the state gradient of `cases`, under their own tables."""
        outputs, is_shared = [], self.parameters.shape[1] == 1
        for block in iter_blocks(len(cases), compute_batch_size(self.network)):
            block_cases = cases[block]
            slots = slice(1) if is_shared else self.slots[block_cases]
            parameters = self.parameters[:, slots]
            vectors = build_evidence_vectors(self.network, self.codes[:, block_cases])
            outputs.append(propagate_batch(self.network, parameters, vectors, gradients))
        log_probabilities, _, state_gradients = zip(*outputs, strict=True)
        return np.concatenate(log_probabilities), np.concatenate(state_gradients, axis=-1)

    def compute_marginals(self) -> Floats:
        """Return the prior marginals, as (all states, columns of `parameters`)."""
        network, vectors = self.network, np.ones((sum(self.network.structure.sizes), 1))
        blocks = iter_blocks(self.parameters.shape[1], compute_batch_size(network))
        tables = (self.parameters[:, block] for block in blocks)
        outputs = (propagate_batch(network, p, vectors, GradientTarget.STATES) for p in tables)
        return np.hstack([state_gradient for _, _, state_gradient in outputs])

    def iter_conditionals(self, names: Sequence[str]) -> Iterator[Floats]:
        """Yield each variable's distribution given the rest of each case, as (states, cases).

        Only the cases with a missing value in a Markov blanket need inference.
        """
        network, columns = self.network, self.columns
        owners = {owner for v in names for owner in blanket.list_blanket_families(network, v)}
        min_cells = np.min([self.cells[network.index(owner)] for owner in owners], axis=0)
        if (inference_cases := np.flatnonzero(min_cells == MISSING)).size:
            log_probabilities, gradient = self.run_inference(inference_cases, GradientTarget.STATES)
            impossible_cases = inference_cases[np.isneginf(log_probabilities)]
        for name in names:
            weights = blanket.compute_blanket_weights(
                network, name, self.parameters, self.codes, columns
            )
            if inference_cases.size:
                weights[:, inference_cases] = network.slice_states(gradient, name)
            if inference_cases.size and impossible_cases.size:
                # The gradient of an impossible case is zero, so mask the variable and repeat.
                batch = replace(self, codes=self.codes.copy())
                batch.codes[network.index(name)] = MISSING
                _, masked_gradient = batch.run_inference(impossible_cases, GradientTarget.STATES)
                weights[:, impossible_cases] = network.slice_states(masked_gradient, name)
            yield blanket.normalise_columns(weights)


def iter_batches(config: MonitorConfig, codes: Ints, checkpoints: Ints) -> Iterator[RowBatch]:
    """Split `codes`, (variables, data sets, rows), updating the tables at the `checkpoints`."""
    network, dataset_count, in_sample = config.network, codes.shape[1], config.tables == "in-sample"
    families, sizes = network.structure.families, network.structure.sizes
    parameter_count, block_count = len(network.parameters), len(checkpoints)
    if config.tables != "fixed" and parameter_count * block_count > MAX_PARAMETER_UPDATES:
        raise TooLargeError(
            f"Updating {parameter_count:,} probabilities for each of {block_count:,} rows exceeds "
            f"the limit of {MAX_PARAMETER_UPDATES:,} updates. Use fewer rows, or fixed tables."
        )
    priors = (config.get_pseudo_counts(name) * (not in_sample) for name in network.variables)
    totals = [np.tile(prior.reshape(-1, 1), dataset_count) for prior in priors]
    start_block, max_blocks = 0, max(1, BATCH_CELLS // (count_slot_cells(config) * dataset_count))
    max_rows = min(BATCH_ROWS, 2 * BATCH_CELLS // sum(sizes)) // dataset_count
    while start_block < block_count:
        start_row = int(checkpoints[start_block - 1]) if start_block else 0
        end_block = int(np.searchsorted(checkpoints, start_row + max_rows, "right"))
        end_block = min(max(end_block, start_block + 1), start_block + max_blocks)
        cases = codes[:, :, start_row : checkpoints[end_block - 1]].reshape(len(codes), -1)
        lengths = np.tile(
            np.diff(checkpoints[start_block:end_block], prepend=start_row), dataset_count
        )
        slots, starts = np.repeat(np.arange(len(lengths)), lengths), lengths.cumsum() - lengths
        cells = [
            ravel_codes(
                [cases[variable] for variable in family], [sizes[variable] for variable in family]
            )
            for family in families
        ]
        parameters = network.parameters[:, None]
        if config.tables != "fixed":
            parameters = np.empty((parameter_count, len(lengths)))
            for name, indices, total in zip(network.variables, cells, totals, strict=True):
                _fill_table(network.slice_table(parameters, name), indices, slots, total, in_sample)
        blocks, start_block = slice(start_block, end_block), end_block
        yield RowBatch(network, blocks, cases, cells, slots, starts, parameters)


def count_slot_cells(config: MonitorConfig) -> int:
    """Return the largest number of cells that one slot needs in any one array."""
    network = config.network
    return sum(network.structure.sizes) if config.tables == "fixed" else len(network.parameters)


def _fill_table(table: Floats, cells: Ints, slots: Ints, totals: Floats, in_sample: bool) -> None:
    """Write each slot's probabilities to `table`, and add the cases to `totals` (cells, sets)."""
    state_count, slot_count = table.shape[-2:]
    counts = count_columns([cells, slots], [len(totals), slot_count], None)
    counts = counts.reshape(*totals.shape, -1)
    running_counts = table.reshape(counts.shape)
    running_counts[:, :, 0] = totals + counts[:, :, 0] * in_sample
    running_counts[:, :, 1:] = counts[:, :, 1:] if in_sample else counts[:, :, :-1]
    running_counts.cumsum(axis=2, out=running_counts)
    totals[:] = running_counts[:, :, -1] + counts[:, :, -1] * (not in_sample)
    rows = table.reshape(-1, state_count, slot_count)
    if in_sample:
        rows += ~rows.any(axis=1, keepdims=True)
    rows /= rows.sum(axis=1, keepdims=True)


def score_forecasts(
    config: MonitorConfig, spec: PathSpec, codes: Ints, checkpoints: Ints, progress: Progress
) -> Floats:
    """Return S, E and V, each as (targets, losses, data sets, blocks). S is ∞ if impossible."""
    network, set_count, block_count = config.network, codes.shape[1], len(checkpoints)
    check_path_size(spec, block_count)
    loss_terms = np.zeros((3, len(spec.targets), len(spec.losses), set_count, block_count))
    conditional_names = [name for name, kind in spec.targets if kind == "conditional"]
    for batch in iter_batches(config, codes, checkpoints):
        progress(batch.blocks.start / block_count, "forecasting each row")
        if len(conditional_names) < len(spec.targets):
            marginals = batch.compute_marginals()
        conditionals, slot_count = batch.iter_conditionals(conditional_names), len(batch.starts)
        for target_index, (name, kind) in enumerate(spec.targets):
            column = batch.codes[network.index(name)]
            if kind != "conditional":
                forecast = network.slice_states(marginals, name)
                counts = count_columns([column, batch.slots], [len(forecast), slot_count], None)
            else:
                forecast = next(conditionals)
                counts = column == np.arange(len(forecast), dtype=column.dtype)[:, None]
            for loss_index, loss in enumerate(spec.losses):
                terms = compute_loss_terms(forecast, counts, loss, config.tables == "in-sample")
                for total, term in zip(loss_terms[:, target_index, loss_index], terms, strict=True):
                    term = np.add.reduceat(term, batch.starts) if len(term) > slot_count else term
                    total[:, batch.blocks] = term.reshape(set_count, -1)
    return loss_terms


def check_path_size(spec: PathSpec, checkpoint_count: int) -> None:
    if (point_count := len(spec.targets) * len(spec.losses) * checkpoint_count) > MAX_PATH_POINTS:
        raise TooLargeError(
            f"These paths would have {point_count:,} points, and the limit is {MAX_PATH_POINTS:,}. "
            "Use fewer rows or variables, or the global monitor."
        )


def compute_z(loss_terms: Floats) -> Floats:
    """Standardise `score_forecasts`'s result, skipping impossible rows. Z is NaN while Σ V is 0."""
    surprise, expectation, variance = loss_terms
    is_possible = np.isfinite(surprise)
    excess = np.where(is_possible, surprise - expectation, 0).cumsum(axis=-1)
    sd = np.sqrt((variance * is_possible).cumsum(axis=-1))
    return np.divide(excess, sd, out=np.full_like(excess, np.nan), where=sd > 0)


def compute_loss_terms(
    forecast: Floats, counts: np.ndarray, loss: str | int, skip_zeros: bool
) -> tuple[Floats, Floats, Floats]:
    """Return S, E and V by column. Skip all-zero forecasts, or with `skip_zeros` any with a 0."""
    is_zero = forecast == 0
    if loss == "log":
        losses = -np.log(forecast + is_zero)
    elif loss == "brier":
        losses = 1 + np.einsum("ij,ij->j", forecast, forecast) - 2 * forecast
    else:
        losses = np.zeros_like(forecast)
        losses[int(loss)] = 1
    case_counts, surprise = counts.sum(axis=0), (counts * losses).sum(axis=0)
    expectation = np.einsum("ij,ij->j", forecast, losses)
    losses -= expectation
    variance = np.einsum("ij,ij,ij->j", forecast, losses, losses)
    variance[variance < _MIN_VARIANCE] = 0
    if is_zero.any():
        is_scored = ~(is_zero.any(axis=0) if skip_zeros else is_zero.all(axis=0))
        case_counts, is_impossible = case_counts * is_scored, (counts * is_zero).any(axis=0)
        surprise = np.where(is_scored, np.where(is_impossible, np.inf, surprise), 0)
    return surprise, case_counts * expectation, case_counts * variance
