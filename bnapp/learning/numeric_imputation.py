"""Imputation of missing numbers and categories by Markov chain Monte Carlo on their values.

Every move leaves the posterior of the missing values invariant, so stochastic EM is consistent if
they are missing at random. A value that has no observed descendant informs no parameter, and stays
missing.
"""

import operator
from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np
from numpy.random import Generator

from bnapp.model.arrays import Bools, Floats, Ints, iter_blocks
from bnapp.model.compilation import get_cpd
from bnapp.model.cpds import NumericCPD, draw_states
from bnapp.model.graph import Graph
from bnapp.model.network import Network
from bnapp.model.numeric import Columns, is_number, select_rows

_MAX_COPIES = 10
_CANDIDATE_COUNT, _MAX_ENUMERATED_STATES = 8, 16
_LOCAL_STEPS, _JOINT_STEPS = 3, 2
_MIN_MOVE_RATE = 0.6
"""Below this, the children constrain a number so tightly that local proposals are needed too."""
_BLOCK_ROWS = 8_192


def find_informative_blanks(columns: Columns, graph: Graph) -> dict[str, Bools]:
    """Return, for each variable that has any, its missing cells with an observed descendant."""
    has_evidence: dict[str, Bools] = {}
    masks = {}
    for name in reversed(graph.order):
        is_observed = has_evidence[name] = ~np.isnan(columns[name])
        if not is_observed.all() and (children := graph.children(name)):
            child_masks = (has_evidence[child] for child in children)
            has_evidence[name] = reduce(operator.or_, child_masks, is_observed)
            if (mask := has_evidence[name] & ~is_observed).any():
                masks[name] = mask
    return dict(reversed(masks.items()))


class NumericImputer:
    """One Markov chain for each copy of an incomplete row. `masks` is in topological order.

    To reduce the Monte Carlo error, the rows are copied, with divided weights, until there are
    about `chain_count`.
    """

    def __init__(
        self,
        columns: Columns,
        weights: Floats | None,
        masks: Mapping[str, Bools],
        chain_count: int,
        rng: Generator,
    ) -> None:
        is_incomplete = np.any(list(masks.values()), axis=0)
        row_weights = np.ones(len(is_incomplete)) if weights is None else weights
        copy_rate = min(chain_count / (row_weights[is_incomplete].sum() or 1), _MAX_COPIES)
        copy_counts = np.where(is_incomplete, np.ceil(row_weights * copy_rate).clip(1), 1)
        rows = np.repeat(np.arange(len(copy_counts)), copy_counts.astype(np.intp))
        self.columns = select_rows(columns, rows)
        """The current values. `run_sweep` overwrites them."""
        self.weights = weights if copy_counts.max() == 1 else (row_weights / copy_counts)[rows]
        self._first_copies = np.searchsorted(rows, np.arange(len(copy_counts)))
        self._masks, self._rng = {name: mask[rows] for name, mask in masks.items()}, rng
        for name, mask in self._masks.items():
            observed_values = columns[name][~np.isnan(columns[name])]
            donors = observed_values if len(observed_values) else [0.0]
            self.columns[name][mask] = rng.choice(donors, mask.sum())

    def get_single_imputation(self) -> Columns:
        """Return the original rows, each completed by its first chain."""
        return select_rows(self.columns, self._first_copies)

    def sample_forward(self, network: Network) -> None:
        """Draw each value given its parents only, which initialises the chains."""
        self._sample_rows(network, self.columns, self._masks)

    def run_sweep(self, network: Network) -> None:
        for name, mask in self._masks.items():
            rows = np.flatnonzero(mask)
            for block in iter_blocks(len(rows), _BLOCK_ROWS):
                self._update_variable(network, name, rows[block])
        self._update_jointly(network)

    def _update_variable(self, network: Network, name: str, rows: Ints) -> None:
        """Resample `name` in `rows` given its Markov blanket."""
        owners = (name, *network.children(name))
        members = {member for owner in owners for member in network.get_family(owner)}
        columns = {member: self.columns[member][rows] for member in members}
        cpd, state_count = get_cpd(network, name, network.scales), len(network.states(name))
        if name not in network.scales and state_count <= _MAX_ENUMERATED_STATES:
            candidates = np.arange(state_count, dtype=float)[:, None].repeat(len(rows), axis=1)
            log_weights = _sum_log_likelihoods(network, owners, columns | {name: candidates})
            self.columns[name][rows] = self._select_candidates(candidates, log_weights)
            return
        # Iterated importance resampling: the proposal is the CPD, so only the children weigh in.
        draws = [cpd.sample(columns, len(rows), self._rng) for _ in range(_CANDIDATE_COUNT)]
        candidates = np.array([columns[name], *draws])
        log_weights = _sum_log_likelihoods(network, owners[1:], columns | {name: candidates})
        values = self._select_candidates(candidates, log_weights)
        if isinstance(cpd, NumericCPD) and np.mean(values != candidates[0]) < _MIN_MOVE_RATE:
            for _ in range(_LOCAL_STEPS):
                candidates, is_valid = self._propose_nearby(cpd, values, np.array(draws))
                log_weights = _sum_log_likelihoods(network, owners, columns | {name: candidates})
                log_weights = np.where(is_valid, log_weights, -np.inf)
                values = self._select_candidates(candidates, log_weights)
        self.columns[name][rows] = values

    def _propose_nearby(
        self, cpd: NumericCPD, values: Floats, draws: Floats
    ) -> tuple[Floats, Bools]:
        """Return `values` and exchangeable candidates around each, and which of them may be drawn.

        All candidates share a random centre (Tjelmeland's multiple proposals). The step sizes span
        three orders of magnitude below the spread of `draws`.
        """
        numbers = draws[is_number(draws)]
        spread = np.ptp(np.quantile(numbers, [0.1, 0.9])) if len(numbers) else 0
        step_sizes = spread * 10 ** self._rng.uniform(-3, 0, len(values))
        offsets = step_sizes * self._rng.standard_normal((_CANDIDATE_COUNT + 1, len(values)))
        offsets = np.round(offsets) if cpd.is_integer else offsets
        candidates = values + (offsets - offsets[0])
        is_valid = (cpd.minimum <= candidates) & (candidates <= cpd.maximum)
        is_valid &= is_number(values) & ~np.isin(candidates, cpd.atoms)
        is_valid &= is_valid[0]
        is_valid[0] = True
        return np.where(is_valid, candidates, values), is_valid

    def _select_candidates(self, candidates: Floats, log_weights: Floats) -> Floats:
        """Draw one candidate from each column, in proportion to its weight."""
        log_weights = np.broadcast_to(log_weights, candidates.shape).clip(-1e300)
        weights = np.exp(log_weights - log_weights.max(axis=0))
        indices = draw_states(weights.T, len(weights.T), self._rng)
        return candidates[indices, np.arange(len(indices))]

    def _update_jointly(self, network: Network) -> None:
        """Propose at once all values of a row that lie on arcs with two missing endpoints.

        Single updates cannot move two missing values that determine each other, such as duplicates.
        """
        masks: dict[str, Bools] = {}
        for parent, child in network.arcs:
            if parent in self._masks and child in self._masks:
                mask = self._masks[parent] & self._masks[child]
                masks |= {name: masks.get(name, False) | mask for name in (parent, child)}
        if not (masks := {name: masks[name] for name in self._masks if np.any(masks.get(name))}):
            return
        rows = np.flatnonzero(np.any(list(masks.values()), axis=0))
        masks = {name: mask[rows] for name, mask in masks.items()}
        columns = select_rows(self.columns, rows)
        log_weights = _weigh_evidence(network, columns, masks)
        for _ in range(_JOINT_STEPS):
            proposal = columns | {name: columns[name].copy() for name in masks}
            self._sample_rows(network, proposal, masks)
            new_log_weights = _weigh_evidence(network, proposal, masks)
            is_accepted = new_log_weights >= log_weights - self._rng.exponential(size=len(rows))
            log_weights = np.where(is_accepted, new_log_weights, log_weights)
            columns |= {v: np.where(is_accepted, proposal[v], columns[v]) for v in masks}
        for name in masks:
            self.columns[name][rows] = columns[name]

    def _sample_rows(self, network: Network, columns: Columns, masks: Mapping[str, Bools]) -> None:
        for name, mask in masks.items():
            parents = {parent: columns[parent][mask] for parent in network.parents(name)}
            cpd = get_cpd(network, name, network.scales)
            columns[name][mask] = cpd.sample(parents, int(mask.sum()), self._rng)


def _weigh_evidence(network: Network, columns: Columns, masks: Mapping[str, Bools]) -> Floats:
    """Return each row's log-likelihood of the unmasked values that have a masked parent."""
    log_weights = np.zeros(len(next(iter(masks.values()))))
    for name in network.variables:
        if parent_masks := [masks[parent] for parent in network.parents(name) if parent in masks]:
            rows = np.flatnonzero(np.any(parent_masks, axis=0) & ~masks.get(name, np.False_))
            family = {member: columns[member][rows] for member in network.get_family(name)}
            log_weights[rows] += _sum_log_likelihoods(network, [name], family)
    return log_weights


def _sum_log_likelihoods(network: Network, names: Iterable[str], columns: Columns) -> Floats:
    """Sum the log-likelihoods of `names`. A missing value contributes 0, whatever its parents."""
    total: Floats = np.zeros(())
    for name in names:
        family = {member: np.nan_to_num(columns[member]) for member in network.get_family(name)}
        cpd = get_cpd(network, name, network.scales)
        log_likelihoods = cpd.compute_log_likelihood(family[name], family)
        total = total + np.where(np.isnan(columns[name]), 0, log_likelihoods)
    return total
