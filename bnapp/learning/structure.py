"""Learning a complete network: the structure search, then parameter estimation."""

from typing import Any

from bnapp.learning import imputation, messages, parameters
from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.equivalence import PDAG, cpdag, iter_extensions
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.learning.search import MAX_SEARCH_ROWS, StructureSearch
from bnapp.model.dataset import CountSource
from bnapp.model.graph import Arc, Graph
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress


def learn(
    data: DataInput,
    seed: int = 0,
    *,
    target: str | None = None,
    prior: float = parameters.DEFAULT_PRIOR,
    progress: Progress = ignore_progress,
    **options: Any,
) -> Network:
    """Learn the graph and the distributions of a network from every row, complete or not.

    A `UserWarning` is issued if missing values or a sample of the rows make the result approximate.

    Parameters
    ----------
    data
        A `Dataset`, or a data frame, which is read as by `read_data`.
    seed
        The random seed. The same data, options and seed give the same network in any process.
    target
        A column to predict. It becomes a leaf, with a regression on the columns that help to
        predict it. The others get a network with at most 2 parents each, for missing values.
    prior
        The pseudo-count of each table row, as in `fit`.
    progress
        Called with the completed fraction and the name of the current step.
    **options
        - `method`: "hill-climbing" (the default), "mmhc", "pc", "ges", "chow-liu", "naive-bayes"
          or "tan".
        - `score`: "bic" (the default) or "bdeu".
        - `sample_size`: the equivalent sample size of BDeu (1).
        - `perturbations`: how often hill climbing perturbs each variable (3); 0 is a plain climb.
        - `significance`: the level of the independence tests of PC and MMHC (0.05).
        - `group`: the parent of every other column, for naive Bayes and TAN only.
        - `required`, `forbidden`: lists of (parent, child) pairs.
        - `tiers`: lists of columns, earliest first. No arc points to an earlier tier.
        - `max_parents`: the maximum number of parents of a variable (20).

    Returns
    -------
    A `Network` on all columns of `data`. Its `recipe` encodes raw columns as its states.

    Raises
    ------
    InputError
        If `data` is empty, an option is unknown or invalid, or the constraints are contradictory.
    TooLargeError
        If `data` has more columns than the method accepts.
    """
    data, search = to_count_source(data), StructureSearch.from_options(**options)
    if target is not None:
        from bnapp.learning.targeted import learn_for_target

        return learn_for_target(data, target, search, prior, seed, progress).unwrap_network()
    return learn_network(data, search, prior, seed, progress).unwrap_network()


def learn_network(
    data: CountSource,
    search: StructureSearch,
    prior: float,
    seed: int,
    progress: Progress = ignore_progress,
) -> parameters.FittedNetwork:
    """Run `learn`, and return the caveat instead of issuing a warning."""
    parameters.check_prior(prior)
    incomplete_count = data.incomplete_cases
    search_fraction = 0.6 if incomplete_count else 0.98
    graph = search.find_graph(data, create_rng(seed), scale_progress(progress, 0, search_fraction))
    # The score of regressions differs between equivalent graphs, so its directions are kept.
    if search.spec.uses_climbing and not data.numeric_variables:
        graph = _orient_by_column_order(graph, search.build_constraints(data))
    progress = scale_progress(progress, search_fraction, 1)
    result = parameters.estimate_parameters(data, graph, prior, seed, progress)
    if data.numeric_variables:
        is_sampled = len(data) > MAX_SEARCH_ROWS and search.method != "naive-bayes"
        caveat = messages.SAMPLED_NUMERIC_SEARCH.format(MAX_SEARCH_ROWS)
        return result.prepend_caveat(caveat * is_sampled)
    if incomplete_count <= imputation.MAX_IMPUTED_CASES or not search.spec.uses_score:
        return result
    percentage = 100 * imputation.MAX_IMPUTED_CASES / incomplete_count
    return result.prepend_caveat(messages.SAMPLED_SEARCH.format(percentage))


def _orient_by_column_order(graph: Graph, constraints: StructureConstraints) -> Graph:
    """Return the equivalent graph whose reversible arcs point to later columns where possible."""
    indices = {name: index for index, name in enumerate(graph.variables)}

    def get_indices(arc: Arc) -> list[int]:
        return [indices[name] for name in arc]

    pdag = cpdag(graph, constraints.filter_irreversible(graph.arcs))
    edges = [min(edge, edge[::-1], key=get_indices) for edge in pdag.undirected]
    arcs = next(iter_extensions(PDAG(pdag.directed, tuple(sorted(edges, key=get_indices)))))
    return Graph(graph.variables, sorted(arcs, key=get_indices))
