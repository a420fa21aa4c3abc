"""Maximum-likelihood fitting of a linear Gaussian network, with a BIC structure search."""

import math
import warnings
from collections.abc import Sequence

import numpy as np

from bnapp.learning.constraints import StructureConstraints
from bnapp.learning.hill_climbing import run_hill_climbing
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.learning.mixed.gram_score import GramScore
from bnapp.model.arguments import GraphLike, to_graph, to_names
from bnapp.model.arrays import Floats
from bnapp.model.cpds import NumericCPD
from bnapp.model.dataset import CountSource, Dataset, require_rows
from bnapp.model.errors import InputError, TooLargeError, build_name_error
from bnapp.model.formatting import format_count, format_list
from bnapp.model.graph import Graph
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress
from bnapp.model.recipe import Recipe
from bnapp.model.terms import Feature, LinearPredictor
from bnapp.model.variable import check_distinct
from bnapp.sensitivity import messages
from bnapp.sensitivity.gaussian import GaussianNetwork
from bnapp.sensitivity.gaussian_bins import select_gaussian_bins

MAX_COLUMNS = 200
_PERTURBATIONS = 2
# A column with a smaller proportion of residual variance is a linear function of the others.
_MIN_RESIDUAL_PROPORTION = 1e-9


def list_numeric_columns(data: CountSource) -> list[str]:
    return [name for name, values in data.measurements.items() if values.dtype.kind == "f"]


def fit_gaussian(
    data: DataInput,
    arcs: GraphLike | None = None,
    columns: Sequence[str] | None = None,
    *,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> GaussianNetwork:
    """Fit a linear Gaussian network to numeric columns.

    Each variable is a linear regression on its parents with normal noise. The fit is by maximum
    likelihood on the complete rows, with the values as they were before discretization.
    Categorical columns are left out with a `UserWarning`, unless `columns` is given; `learn`
    models both kinds.

    Parameters
    ----------
    data
        A data set or a data frame. Row weights count as cases.
    arcs
        The structure: (parent, child) pairs, a graph or a network. By default it is learned by
        hill climbing on BIC.
    columns
        The numeric columns to model. By default all of them, except those that are constant,
        mostly missing, row identifiers or linear functions of earlier columns.
    seed
        The seed of the structure search.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    GaussianNetwork
        A `Network`, so it can be queried, sampled, scored and saved. `table` has the columns
        `variable`, `mean`, `variance`, `intercept`, `coefficients` and `noise_variance`.
        `predict(target, given)` returns a conditional mean and variance. `graph` is the structure,
        `rows` and `skipped_rows` count the complete and the incomplete rows, and `left_out` has
        the reason for each excluded column.

    Raises
    ------
    UnknownNameError
        If a name in `arcs` or `columns` is not a numeric column.
    CycleError
        If `arcs` has a cycle.
    TooLargeError
        If there are more than 200 columns.
    InputError
        If there are fewer than 2 usable columns, no more complete rows than columns, or a column
        in `arcs` or `columns` is constant or collinear.
    """
    model = estimate_gaussian(data, arcs, columns, seed=seed, progress=progress)
    if names := messages.list_categorical_columns(model):
        warnings.warn(messages.describe_categorical_columns(names), stacklevel=2)
    return model


def estimate_gaussian(
    data: DataInput,
    arcs: GraphLike | None = None,
    columns: Sequence[str] | None = None,
    *,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> GaussianNetwork:
    """Like `fit_gaussian`, but without the warning."""
    if not isinstance(data, CountSource):
        from bnapp.backends.reading import read_data

        data = read_data(data, measure_all=True)
    data, rng = to_count_source(data), create_rng(seed)
    # A variable without an arc need not be numeric.
    graph = None if arcs is None else Graph.from_arcs(to_graph(arcs).arcs)
    columns = None if columns is None else to_names(columns)
    names, exclusions = _select_columns(data, columns, graph.variables if graph else ())
    means, covariance, weights = _compute_moments(require_rows(data), names)
    for name, reason in _find_redundant_columns(names, covariance).items():
        if columns is not None or (graph is not None and name in graph):
            raise InputError(f"{name!r} {reason}, so it cannot be modelled. Exclude it.")
        exclusions[name] = reason
    indices = np.flatnonzero([name not in exclusions for name in names])
    names, covariance = [names[index] for index in indices], covariance[np.ix_(indices, indices)]
    _check_column_count(names)
    deviations = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(deviations, deviations)
    if graph is None:
        score = GramScore.from_correlation(correlation, float(weights.sum()))
        constraints = StructureConstraints.from_variables(names)
        adjacency = run_hill_climbing(score, constraints, rng, _PERTURBATIONS, progress=progress)
        graph = constraints.to_graph(adjacency)
    else:
        graph = Graph(names, graph.arcs)

    network = _build_network(graph, means[indices], deviations, correlation, data.recipe)
    return GaussianNetwork(network, len(weights), len(data) - len(weights), exclusions)


def _build_network(
    graph: Graph, means: Floats, deviations: Floats, correlation: Floats, recipe: Recipe | None
) -> Network:
    """Regress each variable on the standard scores of its parents."""
    names, regressions = graph.variables, {}
    terms = [
        (Feature(name, "line", (mean, mean + deviation), (0, 1)),)
        for name, mean, deviation in zip(names, means, deviations, strict=True)
    ]
    for child, name in enumerate(names):
        indices = np.array([names.index(parent) for parent in graph.parents(name)], int)
        betas = np.linalg.solve(correlation[np.ix_(indices, indices)], correlation[indices, child])
        coefficients = np.append(means[child], betas * deviations[child])[:, None]
        location = LinearPredictor(((), *(terms[index] for index in indices)), coefficients)
        log_scale = (
            math.log(deviations[child]) + math.log1p(-betas @ correlation[indices, child]) / 2
        )
        regressions[name] = NumericCPD(location, LinearPredictor.from_constant(log_scale))
    bins = select_gaussian_bins(graph, means, deviations, recipe)
    parents = {name: graph.parents(name) for name in names}
    return Network(
        bins.states, parents, {}, bins.recipe, scales=bins.scales, regressions=regressions
    )


def _select_columns(
    data: CountSource, columns: Sequence[str] | None, required_names: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """Return the columns to model, and the reason for each excluded one."""
    numeric_names, exclusions = list_numeric_columns(data), {}
    for name in (*(columns or ()), *required_names):
        if name not in numeric_names:
            raise build_name_error("numeric column", name, numeric_names)
    rules = data.recipe.rules if data.recipe else ()
    identifiers = {rule.column for rule in rules if rule.content == "Identifier"}
    if columns is None:
        categorical_names = (name for name in data.variables if name not in numeric_names)
        exclusions = dict.fromkeys(categorical_names, messages.CATEGORICAL_COLUMN)
    for name in numeric_names if columns is None else ():
        if name not in required_names and np.isnan(data.measurements[name]).mean() > 0.5:
            exclusions[name] = messages.SPARSE_COLUMN
        elif name not in required_names and name in identifiers:
            exclusions[name] = messages.IDENTIFIER_COLUMN
    names = [n for n in (numeric_names if columns is None else columns) if n not in exclusions]
    check_distinct("column", names)
    _check_column_count(names)
    return names, exclusions


def _check_column_count(names: Sequence[str]) -> None:
    if len(names) < 2:
        count_text = f"only {names[0]!r} is one" if names else "there are none"
        requirement = "A Gaussian network needs at least two numeric columns that vary"
        raise InputError(f"{requirement}, and {count_text}. Add or choose more.")
    if len(names) > MAX_COLUMNS:
        message = f"There are {len(names):,} numeric columns, and the limit is {MAX_COLUMNS}"
        raise TooLargeError(f"{message}. Choose some of them.")


def _compute_moments(data: Dataset, names: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """Return the means, the covariance and the weights of the complete rows."""
    values = np.array([data.measurements[name] for name in names])
    weights = np.ones(len(data)) if data.weights is None else data.weights
    is_complete = np.isfinite(values).all(axis=0)
    values, weights = values[:, is_complete], weights[is_complete]
    if (row_count := int(np.count_nonzero(weights))) <= len(names):
        raise InputError(
            f"Only {format_count(row_count, 'row')} can be used, with a number in each of "
            f"{format_list(names)}. The minimum is {len(names) + 1}. Choose fewer columns."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        covariance = np.cov(values - values[:, :1], aweights=weights, bias=True)
    if not np.isfinite(covariance).all():
        name = names[int(np.abs(values).max(axis=1).argmax())]
        raise InputError(f"Column {name!r} has values too large to square. Use larger units.")
    return np.average(values, axis=1, weights=weights), covariance, weights


def _find_redundant_columns(names: Sequence[str], covariance: Floats) -> dict[str, str]:
    """Return the reason for each column that is constant or collinear with earlier columns."""
    reasons, residual = {}, covariance.copy()
    for index, name in enumerate(names):
        if covariance[index, index] == 0:
            reasons[name] = messages.CONSTANT_COLUMN
        elif residual[index, index] < _MIN_RESIDUAL_PROPORTION * covariance[index, index]:
            reasons[name] = messages.COLLINEAR_COLUMN
        else:
            residual -= np.outer(residual[index] / residual[index, index], residual[index])
    return reasons
