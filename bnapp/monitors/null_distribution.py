"""The null distribution of the paths: the same monitors on rows simulated from the model.

A network's own tables are sampled directly. Learned tables are unknown, and near 50/50 a path is
very sensitive to them. So each variable's states are permuted within each parent configuration, in
exactly the observed proportions. Every simulated data set then gives the same tables as the real
one, and has no drift and no dependence that the graph lacks. For one variable this is a shuffle.

A table over coarse parents leaves some dependence even in a correct model. There the null data sets
are shuffles of the observed rows, which keep that dependence and remove only the drift.
"""

import numpy as np
from numpy.random import Generator

from bnapp.inference.assignments import sample
from bnapp.learning.counts import compute_cell_indices, ravel_codes
from bnapp.learning.inputs import create_rng
from bnapp.learning.parameters import build_network_from_counts, count_families
from bnapp.model.arrays import Bools, Floats, Ints, find_unique_columns
from bnapp.model.dataset import MISSING, get_code_dtype
from bnapp.model.network import Network
from bnapp.model.numeric import Columns
from bnapp.model.progress import Progress, ignore_progress
from bnapp.model.range_states import build_range_variables
from bnapp.monitors.config import MonitorConfig
from bnapp.monitors.prequential import (
    BATCH_CELLS,
    BATCH_ROWS,
    PathSpec,
    compute_z,
    count_slot_cells,
    score_forecasts,
)

_CHECKPOINT_GROWTH = 0.02
"""At twice this, rows ordered by a variable raise about three times as many false alarms."""
_MIN_ORDER_STRATA, _MAX_STRATUM_ROWS = 50, 200


def compute_checkpoints(row_count: int) -> Ints:
    """Return the row counts at which simulated paths update their tables."""
    sizes = [1]
    while sizes[-1] < row_count:
        sizes.append(min(row_count, sizes[-1] + max(1, int(sizes[-1] * _CHECKPOINT_GROWTH))))
    return np.array(sizes)


def simulate_null_paths(
    config: MonitorConfig, spec: PathSpec, path_count: int, seed: int, progress: Progress
) -> Floats:
    """Return Z for `path_count` data sets, as (targets, losses, data sets, checkpoints)."""
    network, data, rng = config.network, config.data, create_rng(seed)
    checkpoints, is_missing = compute_checkpoints(len(data)), data.codes == MISSING
    is_shuffled = bool(config.coarse_parents) and not config.uses_network_tables
    groups = _list_exchangeable_groups(config) if is_shuffled else []
    if not (config.uses_network_tables or is_shuffled):
        counts = count_families(data, network.graph)
        fitted_network = build_network_from_counts(data, network.graph, counts, 0)
        masks = {v: compute_cell_indices(data, network.get_family(v)) < 0 for v in data.variables}
    shape = (len(spec.targets), len(spec.losses), path_count, len(checkpoints))
    paths: np.ndarray = np.empty(shape, np.float32)
    slot_cells = count_slot_cells(config)
    batch_size = max(1, min(2 * BATCH_ROWS // len(data), BATCH_CELLS // (16 * slot_cells)))
    for start in range(0, path_count, batch_size):
        progress(start / path_count, f"simulated data set {start + 1:,} of {path_count:,}")
        dataset_count = min(batch_size, path_count - start)
        if is_shuffled:
            codes = _shuffle_rows(data.codes, groups, dataset_count, rng)
        elif config.uses_network_tables:
            rows = sample(config.model, dataset_count * len(data), rng)
            if config.numeric_model:
                rows = rows.align_to(build_range_variables(config.model)).select(network.variables)
            codes = _sort_like_data(config, rows.codes.copy(), rows.measurements)
        else:
            codes = sample_within_strata(fitted_network, masks, dataset_count, rng)
            codes = _sort_like_data(config, codes, {})
        np.copyto(codes, MISSING, where=is_missing[:, None])
        loss_terms = score_forecasts(config, spec, codes, checkpoints, ignore_progress)
        paths[:, :, start : start + dataset_count] = compute_z(loss_terms)
    return paths


def _sort_like_data(config: MonitorConfig, codes: Ints, numbers: Columns) -> Ints:
    """Split `codes` into data sets, each in the observed order of the ordering variable."""
    codes, name = codes.reshape(len(codes), -1, len(config.data)), config.order_by
    if name is None or name not in config.network.graph:
        return codes
    # Follow the observed sequence of states, which recur if they are a date's weekdays.
    ranks = config.data.get_column(name).argsort(kind="stable").argsort()
    keys = numbers.get(name, codes[config.network.index(name)]).reshape(codes.shape[1:])
    return np.take_along_axis(codes, keys.argsort(kind="stable")[None, :, ranks], axis=2)


def _list_exchangeable_groups(config: MonitorConfig) -> list[tuple[Bools, Ints]]:
    """Return masks of independent groups of variables, each with the strata to shuffle within.

    The rows of a stratum lack the same values and, for the variables that are connected to the
    ordering variable, have the same state of it and nearly the same value.
    """
    data, model, name = config.data, config.model, config.order_by
    connected_names, size = {v for v in model.variables if v == name}, 0
    while size < (size := len(connected_names)):
        connected_names = model.graph.descendants(model.graph.ancestors(connected_names))
    is_connected, groups = np.array([v in connected_names for v in data.variables]), []
    for mask in filter(np.any, (is_connected, ~is_connected)):
        _, strata = find_unique_columns(data.codes[mask] == MISSING)
        if name and mask is is_connected:
            keys = [strata, data.get_column(name)]
            if name in model.scales:
                ranks = config.order_values.searchsorted(config.order_values)
                keys.append(ranks // min(1 + len(data) // _MIN_ORDER_STRATA, _MAX_STRATUM_ROWS))
            _, strata = find_unique_columns(np.array(keys))
        groups.append((mask, strata))
    return groups


def _shuffle_rows(
    codes: Ints, groups: list[tuple[Bools, Ints]], set_count: int, rng: Generator
) -> Ints:
    """Return `set_count` shuffles of `codes`, as (variables, data sets, rows)."""
    shuffled_codes = np.empty((len(codes), set_count, codes.shape[1]), codes.dtype)
    for mask, strata in groups:
        indices = _permute_within_strata(np.tile(strata, set_count), set_count, rng) % len(strata)
        ranks = strata.argsort(kind="stable").argsort()
        shuffled_codes[mask] = codes[mask].take(indices.reshape(set_count, -1)[:, ranks], axis=1)
    return shuffled_codes


def sample_within_strata(
    network: Network, incomplete_masks: dict[str, Bools], set_count: int, rng: Generator
) -> Ints:
    """Return codes, (variables, rows of all sets), in the exact proportions of each table.

    The rows in `incomplete_masks`, whose family has a missing value, form separate strata.
    """
    sizes, row_count = network.structure.sizes, len(incomplete_masks[network.variables[0]])
    set_offsets = 2 * np.arange(set_count, dtype=np.int32)[:, None]
    codes = np.empty((len(sizes), set_count * row_count), get_code_dtype(max(sizes)))
    for name in network.graph.order:
        *parents, child = network.structure.families[network.index(name)]
        cdf = network.table(name).reshape(-1, sizes[child]).cumsum(axis=1)
        columns = [(set_offsets + incomplete_masks[name]).ravel(), *codes[parents]]
        strata = ravel_codes(columns, [2 * set_count, *(sizes[parent] for parent in parents)])
        stratum_sizes = np.bincount(strata, minlength=2 * set_count * len(cdf))
        totals = stratum_sizes.reshape(2 * set_count, -1, 1)
        # Systematic sampling: one offset rounds a stratum's quotas, and preserves integer ones.
        offsets = rng.uniform(1e-6, 1 - 1e-6, totals.shape)
        quotas = np.diff((totals * cdf + offsets).astype(np.intp), prepend=0)
        states = np.tile(np.arange(sizes[child], dtype=codes.dtype), totals.size)
        codes[child, _permute_within_strata(strata, set_count, rng)] = states.repeat(quotas.ravel())
    return codes


def _permute_within_strata(strata: Ints, set_count: int, rng: Generator) -> Ints:
    """Return the case indices sorted by stratum, in random order within each stratum.

    Sorting packed keys (stratum, random bits, index) is much faster than a shuffle and an argsort.
    The strata of each data set are contiguous, so each set is sorted separately.
    """
    index_bits, shift = len(strata).bit_length(), 64 - int(strata.max() + 1).bit_length()
    keys = rng.bit_generator.random_raw(len(strata))
    keys >>= 64 - shift + index_bits
    keys <<= index_bits
    keys |= np.arange(len(strata), dtype=np.uint64)
    keys |= strata.astype(np.uint64) << shift
    keys.reshape(set_count, -1).sort()
    keys &= (1 << index_bits) - 1
    return keys.view(np.int64)
