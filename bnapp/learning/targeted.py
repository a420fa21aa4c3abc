"""A network for predicting one column: the target is a leaf with a regression on the others.

The other columns, its predictors, get a sparse network, from which missing values are inferred.
"""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

import numpy as np
from numpy.random import Generator

from bnapp.learning import messages
from bnapp.learning.counts import count_columns
from bnapp.learning.inputs import create_rng
from bnapp.learning.numeric_parameters import estimate_numeric_network
from bnapp.learning.parameters import DEFAULT_PRIOR, FittedNetwork, check_prior
from bnapp.learning.scores import BIC, score_table
from bnapp.learning.search import StructureSearch
from bnapp.model.arguments import check_type
from bnapp.model.dataset import MISSING, CountSource, Dataset, get_code_dtype
from bnapp.model.errors import InputError
from bnapp.model.graph import Arc, Graph
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.preprocessing.planning import get_column_rules
from bnapp.preprocessing.type_inference import CODE_NAME

_MAX_ROWS = 400_000
"""Below `MAX_REGRESSION_ROWS`, so that the recoded sample is not sampled again."""
_MAX_PREDICTOR_PARENTS = 2
_MAX_SEARCH_ROWS = 20_000
"""More rows hardly change a network this sparse."""
_MIN_BLANK_CASES, _MIN_NUMERIC_CODES = 5, 3
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]\d+)?")


def learn_for_target(
    data: CountSource,
    target: str,
    search: StructureSearch = StructureSearch(),  # noqa: B008  Immutable.
    prior: float = DEFAULT_PRIOR,
    seed: int = 0,
    progress: Progress = ignore_progress,
    *,
    link_predictors: bool = True,
) -> FittedNetwork:
    """Run `learn(target=...)`. Without `link_predictors`, they get only their required arcs."""
    check_prior(prior)
    check_target(data, target)
    rng, candidates = create_rng(seed), _list_candidate_parents(data, target, search)
    sample = data.sample_rows(_MAX_ROWS, rng)
    caveat = messages.describe_sample(data, sample, has_full_counts=False)
    if not count_columns(
        [sample.get_column(target)], [len(data.states(target))], sample.weights
    ).any():
        raise InputError(f"No row has a value of target={target!r}, so there is nothing to learn.")
    sample = _recode_predictors(sample, target)
    arcs = [arc for arc in search.required if arc[1] != target]
    if link_predictors and len(data.variables) > 2:
        arcs = _search_predictors(sample, target, search, rng, scale_progress(progress, 0, 0.3))
    required_parents = [parent for parent, child in search.required if child == target]

    def fit_network(parents: list[str], start: float, stop: float) -> FittedNetwork:
        graph = Graph(data.variables, [*arcs, *((parent, target) for parent in parents)])
        arguments = sample, graph, prior, rng, scale_progress(progress, start, stop)
        return FittedNetwork(*estimate_numeric_network(*arguments, target, required_parents))

    max_parents = len(candidates) if search.max_parents is None else search.max_parents
    midpoint = 1.0 if max_parents >= len(candidates) else 0.7
    result = fit_network(candidates, 0.3, midpoint)
    if len(result.network.parents(target)) > max_parents:
        ranking = [*required_parents, *_rank_parents(result.network, sample, target, rng)]
        selection = list(dict.fromkeys(ranking))[:max_parents]
        result = fit_network([name for name in candidates if name in selection], midpoint, 1)
    return result.prepend_caveat(caveat)


def check_target(data: CountSource, target: str) -> None:
    """Reject a `target` that is no variable, with the reason if `read_data` omitted it."""
    check_type(target, "target", str)
    for rule in (data.recipe or Recipe()).rules:
        if rule.column == target and not rule.is_variable:
            raise InputError(f"`target` is {target!r}, which is not a variable. {rule.note}")
    data.get_index(target)


def _list_candidate_parents(data: CountSource, target: str, search: StructureSearch) -> list[str]:
    """Return the columns that the constraints allow as parents, after validating `target`."""
    index, constraints = data.get_index(target), search.build_constraints(data)
    for child in np.array(data.variables, object)[constraints.required[index]]:
        option = "required" if search.group != target else "group"
        raise InputError(
            f"target={target!r} can have no children, but `{option}` gives it the child {child!r}. "
            f"Omit `target` or change `{option}`."
        )
    return [
        name
        for name, is_allowed in zip(data.variables, constraints.allowed[:, index], strict=True)
        if is_allowed
    ]


def _search_predictors(
    data: Dataset, target: str, search: StructureSearch, rng: Generator, progress: Progress
) -> list[Arc]:
    names = [name for name in data.variables if name != target]
    required = [arc for arc in search.required if target not in arc]
    min_limit = max(sum(child == name for _, child in required) for name in names)
    parent_limit = max(_MAX_PREDICTOR_PARENTS, min_limit + (search.group is not None))
    search = replace(
        search,
        required=required,
        forbidden=[arc for arc in search.forbidden if target not in arc],
        tiers=[[name for name in tier if name != target] for tier in search.tiers],
        max_parents=min(
            parent_limit, parent_limit if search.max_parents is None else search.max_parents
        ),
        perturbations=search.options.get("perturbations", 0),
    )
    predictors = data.select(names).sample_rows(_MAX_SEARCH_ROWS, rng)
    return list(search.find_graph(predictors, rng, progress).arcs)


def _recode_predictors(data: Dataset, target: str) -> Dataset:
    """Make number codes numeric, and add a state for blanks that are informative about `target`."""
    rules = get_column_rules(data)
    labels = dict(data.labels)
    codes = data.codes.astype(get_code_dtype(max(map(len, labels.values())) + 1))
    for name, column in zip(data.variables, codes, strict=True):
        if name == target:
            continue
        rule = _convert_number_codes(rules[name]) if name in data.measurements else rules[name]
        if _is_blank_informative(data, name, target):
            state = messages.BLANK_STATE
            while state in rule.states:
                state = f"({state})"
            column[column == MISSING] = len(rule.states)
            rule = replace(rule, states=(*rule.states, state), missing_state=state)
        rules[name], labels[name] = rule, rule.states
    recipe = replace(data.recipe or Recipe(), rules=tuple(rules.values()))
    return replace(data, labels=labels, codes=codes, recipe=recipe)


def _convert_number_codes(rule: ColumnRule) -> ColumnRule:
    """Give each code its own bin, so that a value between or beyond the codes is usable too."""
    if (rule.kind, rule.content) != ("categories", "Number codes") or CODE_NAME.search(rule.column):
        return rule
    values = list(map(float, takewhile(_NUMBER.fullmatch, rule.states)))
    if len(values) < _MIN_NUMERIC_CODES:
        return rule
    cuts = tuple(lower / 2 + upper / 2 for lower, upper in pairwise(values))
    return replace(rule, kind="numbers", cuts=cuts, method="cuts")


def _is_blank_informative(data: Dataset, name: str, target: str) -> bool:
    """Return whether BIC prefers a dependence of `target` on whether `name` is missing."""
    if not (is_missing := data.get_column(name) == MISSING).any():
        return False
    columns = [is_missing.astype(np.int8), data.get_column(target)]
    counts = count_columns(columns, [2, len(data.states(target))], data.weights)
    counts = counts[:, counts.any(axis=0)]
    is_frequent = counts[1].sum() >= _MIN_BLANK_CASES
    return is_frequent and score_table(BIC, counts) > score_table(BIC, counts.sum(axis=0))


def _rank_parents(network: Network, data: Dataset, target: str, rng: Generator) -> list[str]:
    """Sort the parents by the log-likelihood that remains when each is permuted, lowest first."""
    data = data.select_rows(data.get_column(target) != MISSING)
    cpd, columns = network.regressions[target], {}
    for name in network.get_family(target):
        is_missing = np.isnan(values := data.get_values(name))
        donors = [0.0] if is_missing.all() else values[~is_missing]
        columns[name] = np.where(is_missing, rng.choice(donors, len(values)), values)

    def score_permutation(name: str) -> float:
        permuted_columns = columns | {name: rng.permutation(columns[name])}
        scores = cpd.compute_log_likelihood(columns[target], permuted_columns)
        return float(np.average(scores, weights=data.weights))

    return sorted(network.parents(target), key=score_permutation)
