"""Likelihood weighting on the values: draw what is missing, and weight by what is observed."""

from collections.abc import Container

import numpy as np
from numpy.random import Generator

from bnapp.inference.backtracking import draw_posterior_codes
from bnapp.inference.conflict import check_possible
from bnapp.inference.propagation import compute_log, propagate_evidence
from bnapp.inference.resolution import NumericQuery
from bnapp.model.arrays import Floats
from bnapp.model.compilation import draw_values, find_states, get_cpd
from bnapp.model.cpds import draw_states
from bnapp.model.errors import TooLargeError
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network
from bnapp.model.numeric import Columns

MIN_EFFECTIVE_SIZE = 50
_SAMPLE_SIZES, _TARGET_EFFECTIVE_SIZE = (20_000, 200_000), 2_000
_MAX_SAMPLE_CELLS = 20_000_000


class _StratifiedGenerator(Generator):
    """Draws in runs of `run_length`, each with one value from every equally probable stratum.

    All runs of a draw are the same, so that equal rows get equal answers.
    """

    def __init__(self, rng: Generator, run_length: int) -> None:
        super().__init__(rng.bit_generator)
        self._run_length = run_length

    def random(self, count: int) -> Floats:  # type: ignore[override]
        return np.resize((self.permutation(self._run_length) + 0.5) / self._run_length, count)

    def standard_normal(self, count: int) -> Floats:  # type: ignore[override]
        from scipy.special import ndtri

        return np.resize(ndtri(self.random(self._run_length)), count)


def draw_particles(
    network: Network,
    columns: Columns,
    particle_count: int,
    rng: Generator,
    number_names: Container[str],
    fixed_names: Container[str] = (),
) -> tuple[dict[str, Floats], Floats]:
    """Complete each row `particle_count` times. Return the values, and the log weights by row.

    `columns` has some variables and all their ancestors, apart from those of `fixed_names`, which
    are neither drawn nor weighted. `number_names` are as `observed_names` in `get_cpd`.
    """
    rng = _StratifiedGenerator(rng, particle_count) if particle_count > 1 else rng
    particles = {name: values.repeat(particle_count) for name, values in columns.items()}
    is_missing = {name: np.isnan(values) for name, values in columns.items()}
    log_weights = np.zeros((len(next(iter(columns.values()))), particle_count))
    for name in network.graph.order:
        if name not in columns or name in fixed_names:
            continue
        cpd, parents = get_cpd(network, name, number_names), network.parents(name)
        if (indices := np.flatnonzero(is_missing[name].repeat(particle_count))).size:
            parent_values = {parent: particles[parent][indices] for parent in parents}
            particles[name][indices] = cpd.sample(parent_values, len(indices), rng)
        # A family that is fully observed has one likelihood for all the particles of its row.
        has_drawn_parent = np.any([is_missing[parent] for parent in parents], axis=0)
        for is_drawn, source, width in ((False, columns, 1), (True, particles, particle_count)):
            if (rows := ~is_missing[name] & (has_drawn_parent == is_drawn)).any():
                family = {member: source[member][rows.repeat(width)] for member in (*parents, name)}
                log_likelihoods = cpd.compute_log_likelihood(family[name], family)
                log_weights[rows] += log_likelihoods.reshape(-1, width)
    return particles, log_weights


def draw_weighted_sample(
    query: NumericQuery, count: int, rng: Generator
) -> tuple[dict[str, Floats], Floats]:
    """Return `count` values of each variable, and log weights whose mean is P(findings).

    The findings that exact inference covers are sampled exactly, and give equal weights.
    """
    network, evidence, values = query.network, query.evidence, query.values
    columns = {name: np.full(count, values.get(name, np.nan)) for name in network.variables}
    tabular_names = query.find_tabular_variables() if evidence.given else set()
    exact_findings = [name for name in evidence.given if name in tabular_names]
    codes, log_probability = {}, 0.0
    if exact_findings:
        subnetwork, given, do, log_offset = query.resolve((), exact_findings)
        subevidence = Evidence.from_findings(subnetwork, given, do)
        log_probability = propagate_evidence(subnetwork, subevidence).log_probability + log_offset
        check_possible(log_probability, subnetwork, subevidence)
        matrix = draw_posterior_codes(subnetwork, subevidence, count, rng)
        codes = dict(zip(subnetwork.variables, matrix, strict=True))
    for name in (name for name in evidence.do if name not in codes):
        codes[name] = draw_states(query.get_intervention_table(name), count, rng)
    columns |= {n: draw_values(network, n, codes[n], rng) for n in codes if n not in values}
    columns, log_weights = draw_particles(network, columns, 1, rng, query.numbers, codes)
    log_weights = log_weights[:, 0] + log_probability
    for name in evidence.given:
        if name not in exact_findings and (name not in values or name in evidence.do):
            likelihoods = network.slice_states(evidence.weights, name)
            log_weights += compute_log(likelihoods)[find_states(network, name, columns[name])]
    return columns, log_weights


def sample_posterior(query: NumericQuery) -> tuple[dict[str, Floats], Floats, float]:
    """Return a seeded sample, its weights, which add up to 1, and log P(findings)."""
    max_count = _MAX_SAMPLE_CELLS // len(query.network.variables)
    for count in (min(size, max_count) for size in _SAMPLE_SIZES):
        columns, log_weights = draw_weighted_sample(query, count, np.random.default_rng(0))
        weights, log_probability = normalise_log_weights(log_weights)
        if compute_effective_size(weights) >= _TARGET_EFFECTIVE_SIZE:
            break
    check_effective_size(weights)
    return columns, weights, float(log_probability)


def normalise_log_weights(log_weights: Floats) -> tuple[Floats, Floats]:
    """Return weights that add up to 1 (or 0) along the last axis, and the log of their mean."""
    shift = np.maximum(log_weights.max(axis=-1, keepdims=True), -np.finfo(float).max)
    weights = np.exp(log_weights - shift)
    totals = weights.sum(axis=-1, keepdims=True)
    log_means = shift + compute_log(totals / weights.shape[-1])
    return weights / (totals + (totals == 0)), log_means[..., 0]


def compute_effective_size(weights: Floats) -> float:
    """Return Kish's effective sample size of `weights`, which add up to 1 or 0."""
    return float(1 / (weights @ weights)) if weights.any() else 0.0


def check_effective_size(weights: Floats) -> None:
    if compute_effective_size(weights) < MIN_EFFECTIVE_SIZE:
        raise TooLargeError(
            "This network is too large for an exact answer, and the findings in `given` are too "
            f"rare to estimate one: fewer than {MIN_EFFECTIVE_SIZE} of {len(weights):,} samples "
            "fit them. Remove some findings, or learn a network with a lower `max_parents`."
        )
