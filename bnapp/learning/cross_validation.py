"""Model comparison by the cross-validated log score."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bnapp.inference.cases import propagate_cases
from bnapp.inference.numeric_cases import compute_row_log_likelihoods
from bnapp.inference.propagation import compute_log
from bnapp.learning import messages
from bnapp.learning.counts import ravel_codes
from bnapp.learning.inputs import DataInput, create_rng, to_count_source
from bnapp.learning.parameters import DEFAULT_PRIOR, estimate_parameters
from bnapp.learning.search import StructureSearch
from bnapp.learning.structure import learn_network
from bnapp.model.arguments import GraphLike, to_graph
from bnapp.model.arrays import Floats
from bnapp.model.checks import check_integer, check_number
from bnapp.model.dataset import Dataset, get_incomplete_mask, require_rows
from bnapp.model.errors import InputError
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress, scale_progress

if TYPE_CHECKING:
    import pandas as pd

MAX_FOLDS = 100


@dataclass(frozen=True)
class ModelLogScore:
    model: str
    log_score: float
    behind: float
    """The best model's log score minus this one."""
    error: float
    """The standard error of `behind`."""


@dataclass(frozen=True)
class CrossValidationResult:
    standings: tuple[ModelLogScore, ...]
    folds: int
    caveat: str = ""

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(map(vars, self.standings))

    @property
    def sentence(self) -> str:
        return messages.describe_comparison(*self.standings[:2])


def cross_validate(
    data: DataInput,
    models: Mapping[str, GraphLike | Mapping[str, Any]],
    folds: int = 10,
    seed: int = 0,
    prior: float = DEFAULT_PRIOR,
    progress: Progress = ignore_progress,
) -> CrossValidationResult:
    """Compare models by the mean log probability of held-out cases.

    The score is (1 / N) Σ log P(observed values of a case | the model learned without its fold).
    Higher is better. A number contributes its density, so the score does not depend on the bins.
    All models use the same folds, so the standard error of a difference is
    computed from the paired differences of the cases.

    Parameters
    ----------
    data
        A `Dataset` in memory, or a data frame, which is read as by `read_data`.
    models
        Named models, as in `{"mine": arcs, "tree": {"method": "chow-liu"}}`. In each fold, arcs are
        refitted, and a mapping of the options of `learn` is searched again.
    folds
        The number of folds, from 2 to 100.
    seed
        The random seed of the folds and the searches.
    prior
        The pseudo-count of each table row, as in `fit`, and at least 0.001.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    A `CrossValidationResult` with `standings` (best first), `folds`, `caveat` and `sentence`. Its
    `table` has the columns `model`, `log_score`, `behind` (the gap to the best model) and `error`
    (the standard error of that gap).

    Raises
    ------
    InputError
        If an argument is invalid, there are fewer cases than folds, or the rows are in an engine.
    """
    data = require_rows(to_count_source(data))
    data = replace(data, measurements={v: data.measurements[v] for v in data.numeric_variables})
    check_integer(folds, "The number of folds (`folds`)", 2, MAX_FOLDS)
    # With prior 0, one state that is absent from a training set would make the score -inf.
    check_number(prior, "For cross-validation, the pseudo-count (`prior`)", 0.001)
    if not isinstance(models, Mapping) or not models:
        example = "{'mine': arcs, 'tree': {'method': 'chow-liu'}}"
        raise InputError(f"`models` must map names to models, as in {example}, not {models!r}.")
    if (case_count := data.case_count) < folds:
        raise InputError(f"`data` has fewer cases ({case_count:g}) than `folds` ({folds}).")
    learners = [_create_learner(data, model) for model in models.values()]
    score_sums, squared_gaps, caveat = np.zeros(len(models)), np.zeros((len(models),) * 2), ""
    for fold, test_weights in enumerate(_iter_folds(data, folds, create_rng(seed))):
        train_weights = (1 if data.weights is None else data.weights) - test_weights
        if not test_weights.any():
            continue
        if not (train_weights > 0).any():
            raise InputError(f"`data` has too few cases ({case_count:g}) to hold any out.")
        train_data, test_data = (_reweight_rows(data, w) for w in (train_weights, test_weights))
        scores = np.empty((len(models), len(test_data)))
        for index, learner in enumerate(learners):
            bounds = [(fold + (index + offset) / len(models)) / folds for offset in (0, 0.9, 1)]
            train_progress = scale_progress(progress, *bounds[:2])
            train_progress(0, f"fold {fold + 1} of {folds}")
            fit = learner(train_data, prior=prior, seed=seed, progress=train_progress)
            caveat, test_progress = caveat or fit.caveat, scale_progress(progress, *bounds[1:])
            scores[index] = compute_log_probabilities(fit.network, test_data, test_progress)
        # A text state that the training rows lack is impossible in every model.
        scores[:, np.isneginf(scores).all(axis=0)] = 0
        weights = test_weights[test_weights > 0]
        score_sums += scores @ weights
        squared_gaps += [(scores - reference) ** 2 @ weights for reference in scores]
    means = score_sums / case_count
    gaps = means.max() - means
    variances = np.maximum(squared_gaps[means.argmax()] / case_count - gaps**2, 0)
    errors = np.sqrt(variances / (case_count - 1))
    rows = map(ModelLogScore, models, means.tolist(), gaps.tolist(), errors.tolist(), strict=True)
    return CrossValidationResult(tuple(sorted(rows, key=lambda row: row.behind)), folds, caveat)


def compute_log_probabilities(
    network: Network, data: Dataset, progress: Progress = ignore_progress
) -> Floats:
    """Return the log probability, or density, of the observed values of each row."""
    if network.regressions:
        return compute_row_log_likelihoods(network, data.to_columns(network))
    codes, scores = data.get_aligned_codes(network), np.zeros(len(data))
    for name, family in zip(network.variables, network.structure.families, strict=True):
        table = network.table(name)
        scores += compute_log(table).ravel()[ravel_codes([codes[v] for v in family], table.shape)]
    if (incomplete_rows := np.flatnonzero(get_incomplete_mask(codes))).size:
        for batch in propagate_cases(network, codes[:, incomplete_rows]):
            progress(batch.cases.start / len(incomplete_rows), "scoring incomplete rows")
            scores[incomplete_rows[batch.cases]] = batch.log_probability
    return scores


def _create_learner(data: Dataset, model: GraphLike | Mapping[str, Any]) -> partial[Any]:
    """Validate `model` against `data`, and return the function that fits it to a training set."""
    if not isinstance(model, Mapping):
        return partial(estimate_parameters, graph=to_graph(model, data.variables, strict=True))
    search = StructureSearch.from_options(**model)
    search.build_constraints(data)
    return partial(learn_network, search=search)


def _iter_folds(data: Dataset, fold_count: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield each fold's held-out weight per row. A weighted row is split case by case."""
    row_folds = rng.permutation(len(data)) % fold_count
    if data.weights is None:
        yield from ((row_folds == fold).astype(float) for fold in range(fold_count))
        return
    remaining_counts = (np.ceil(data.weights) - 1).clip(0).astype(np.int64)
    remainders = data.weights - remaining_counts
    for fold in range(fold_count):
        fold_counts = rng.binomial(remaining_counts, 1 / (fold_count - fold))
        remaining_counts -= fold_counts
        yield fold_counts + remainders * (row_folds == fold)


def _reweight_rows(data: Dataset, weights: Floats) -> Dataset:
    """Select the rows with positive `weights`. Unweighted data stays unweighted."""
    subset = data.select_rows(weights > 0)
    return subset if data.weights is None else replace(subset, weights=weights[weights > 0])
