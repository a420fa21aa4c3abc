"""Most Relevant Explanation: the hypotheses with the highest or lowest GBF."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice

from bnapp.explanation.beam_search import BeamSearch
from bnapp.explanation.conditionals import build_conditionals
from bnapp.explanation.lattice import HypothesisLattice, HypothesisMarginals
from bnapp.explanation.result import Explanations, Rule
from bnapp.inference.posterior_samples import select_target_method
from bnapp.inference.range_queries import compute_range_joint, normalise_event
from bnapp.inference.resolution import NumericQuery
from bnapp.model.arguments import Names, check_choice, check_type, to_names, to_tuple
from bnapp.model.checks import check_integer
from bnapp.model.errors import InputError, TooLargeError, build_name_error
from bnapp.model.evidence import (
    Do,
    Evidence,
    Given,
    is_instantiated,
    list_range_labels,
    list_ranges,
)
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.model.variable import check_distinct

MAX_EXACT_HYPOTHESES = 17_000_000


def explain(
    network: Network,
    given: Given,
    targets: Names | None = None,
    top: int | None = 10,
    rule: Rule = "minimal",
    refuted: bool = False,
    do: Do | None = None,
    without: Sequence[Mapping[str, str]] = (),
    progress: Progress = ignore_progress,
) -> Explanations:
    """Rank hypotheses about the targets by their generalized Bayes factor (GBF).

    A hypothesis h assigns states to a non-empty subset of the targets, and
    GBF(h; e) = P(e | h) / P(e | not h) (Yuan, Lim and Lu 2011). A hypothesis with a prior of 0 or 1
    has no GBF and is omitted. Up to 17 million hypotheses are enumerated; beyond that, a beam
    search is used. A numeric target is assigned one of its readable ranges. If a regression is too
    large for a table, the beam search uses a seeded sample, and the GBFs are estimates.

    Parameters
    ----------
    network
        The network to query.
    given
        The evidence to explain: a state, a number, a range or each state's likelihood, by variable.
    targets
        The variables that hypotheses assign. By default, the unobserved ancestors of `given`, or
        all unobserved variables if there are none.
    top
        The maximum number of hypotheses, or None for no limit.
    rule
        "concise" keeps a hypothesis if no subset of it has a GBF as extreme. "minimal" also
        requires that no superset has a more extreme GBF. "all" keeps every hypothesis.
    refuted
        Return the hypotheses with a GBF below 1 instead of those above 1.
    do
        Interventions: a state, a number or a range by variable. They also apply to the prior.
    without
        Assignments to exclude, together with every hypothesis that contains one.
    progress
        A callback that receives the completed proportion and the name of the step.

    Returns
    -------
    Explanations
        With `rows` (each has `hypothesis`, `gbf`, `prior`, `posterior` and `words`), `given`,
        `refuted`, `exact` (False after a beam search), `weighed` (the number of hypotheses scored),
        `is_sampled` and `sentence`. `table` has the columns hypothesis, gbf, prior, posterior,
        update_ratio and strength.

    Raises
    ------
    InputError
        If `given` is empty, a target is already observed, or an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability 0.
    TooLargeError
        If exact inference exceeds the memory limit.
    """
    check_type(network, "network", Network)
    evidence = Evidence.from_findings(network, given, do)
    if not evidence.given:
        raise InputError("There is nothing to explain: `given` is empty. Observe a variable.")
    check_search_options(top, rule)
    targets = _resolve_targets(network, evidence, targets)
    partitions = {name: list_ranges(network, name) for name in targets}
    without = [
        _normalise_exclusion(network, item) for item in to_tuple(() if without is None else without)
    ]
    prior_evidence = Evidence.from_findings(network, None, do)
    queries = NumericQuery(network, prior_evidence), NumericQuery(network, evidence)
    hypothesis_count = count_hypotheses(network, targets)
    is_tabular = all(select_target_method(query, targets) == "tables" for query in queries)
    if is_tabular and hypothesis_count <= MAX_EXACT_HYPOTHESES:
        try:
            progress(0, "weighing every hypothesis")
            posterior = HypothesisMarginals(compute_range_joint(network, partitions, given, do))
            prior = HypothesisMarginals(compute_range_joint(network, partitions, None, do))
        except TooLargeError:
            pass  # The beam search needs no joint table, so it may still fit in memory.
        else:
            progress(0.6, "choosing the best")
            rows = HypothesisLattice(prior, posterior, without).find_best(top, rule, refuted)
            return Explanations(rows, evidence.given, refuted, True, hypothesis_count)

    def create_search(seed: int) -> BeamSearch:
        prior_source, posterior_source = (build_conditionals(q, partitions, seed) for q in queries)
        return BeamSearch(prior_source, posterior_source, partitions, refuted)

    search = create_search(0)
    rows = tuple(islice(search.iter_best(rule, without, progress), top))
    if rows and not is_tabular:
        # The best of many estimates is biased, so those reported come from an independent sample.
        estimates = map(create_search(1).score_hypothesis, (row.hypothesis for row in rows))
        confirmed_rows = [row for row in estimates if (row.gbf < 1) == refuted]
        rows = tuple(sorted(confirmed_rows, key=lambda row: row.gbf, reverse=not refuted))
    return Explanations(rows, evidence.given, refuted, False, search.scored_count, not is_tabular)


def count_hypotheses(network: Network, targets: Sequence[str]) -> int:
    return math.prod(len(list_ranges(network, name)) + 1 for name in targets) - 1


def check_search_options(top: int | None, rule: str) -> None:
    check_choice(rule, "rule", ("minimal", "concise", "all"))
    if top is not None:
        check_integer(top, "The number of hypotheses (`top`)", 1)


def _normalise_exclusion(network: Network, assignment: Mapping[str, str]) -> dict[str, str]:
    assignment = normalise_event(network, assignment, "without")
    for name, label in assignment.items():
        if label not in (labels := list_range_labels(network, name)):
            raise build_name_error(f"range of {name!r} (`without`)", label, labels)
    return assignment


def _resolve_targets(network: Network, evidence: Evidence, targets: Names | None) -> list[str]:
    given, do = evidence.given, evidence.do
    if targets is None:
        candidates = [name for name in network.variables if name not in given and name not in do]
        ancestors = network.graph.ancestors(given)
        targets = [name for name in candidates if name in ancestors] or candidates
    targets = list(to_names(targets))
    check_distinct("target", map(network.graph.check_variable, targets))
    for name in targets:
        if is_instantiated(name, given, do):
            raise InputError(
                f"{name!r} in `targets` is already known (observed or set). Remove it."
            )
    if not targets:
        raise InputError("`targets` is empty. Choose at least one unobserved variable.")
    return targets
