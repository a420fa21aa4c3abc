"""The prediction network as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from bnapp.backends.reading import read_data
from bnapp.formats.tables.layout import deduplicate_names
from bnapp.learning.parameters import DEFAULT_PRIOR
from bnapp.learning.targeted import learn_for_target
from bnapp.model.arrays import Floats
from bnapp.model.dataset import Dataset
from bnapp.model.errors import InputError
from bnapp.prediction.case_reading import read_cases
from bnapp.prediction.forecasts import forecast_rows
from bnapp.preprocessing.type_inference import MAX_CODE_COUNT

_MAX_EXPANSION, _MIN_EXPANDED_ROWS = 10, 10_000


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that fits `learn(data, target=...)`.

    A data frame may hold numbers, text, categories, dates and missing values, with no encoding or
    imputation. At prediction, new values are handled as by `score_cases`.

    Parameters
    ----------
    prior
        The pseudo-count of each table row, as in `fit`.
    seed
        The random seed of the search.

    Attributes
    ----------
    classes_
        The sorted class labels.
    network_
        The learned `Network`. The columns of an array are named x0, x1 and so on.
    caveat_
        Why the estimates are approximate, as with missing values, or else empty.
    target_
        The name of the target in `network_`: that of `y` if it has one, and otherwise "y".
    n_features_in_, feature_names_in_
        As for any scikit-learn estimator.
    """

    def __init__(self, prior: float = DEFAULT_PRIOR, seed: int = 0) -> None:
        self.prior = prior
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the network. A row's `sample_weight` is the number of cases that it represents."""
        frame, name = self._to_frame(X, reset=True, y=y), getattr(y, "name", None)
        labels = check_array(
            column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"
        )
        check_consistent_length(frame, labels)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"`y` has one class, {self.classes_[0]!r}. It needs at least two.")
        self.target_ = deduplicate_names([*frame, name if isinstance(name, str) else "y"])[-1]
        frame[self.target_] = pd.Categorical.from_codes(codes, pd.Index(map(str, self.classes_)))
        data = _encode_frame(frame, _check_weights(sample_weight, len(frame)))
        fit = learn_for_target(data, self.target_, prior=self.prior, seed=self.seed)
        self.network_, self.caveat_ = fit.network, fit.caveat
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each of `classes_`, with a row per row of `X`."""
        check_is_fitted(self)
        frame = self._to_frame(X, reset=False).assign(**{self.target_: None})
        columns = read_cases(self.network_, frame).to_columns(self.network_)
        return forecast_rows(self.network_, columns, self.target_).probabilities.T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable of `classes_` for each row of `X`."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _to_frame(self, X: Any, *, reset: bool, **target: Any) -> pd.DataFrame:
        """Validate `X`, and name its columns as in `network_`."""
        if isinstance(X, pd.DataFrame) and X.size:
            frame = X
        else:
            frame = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite="allow-nan"))
        validate_data(self, X, reset=reset, skip_check_array=True, **target)
        default_names = (f"x{index}" for index in range(self.n_features_in_))
        names = deduplicate_names([*getattr(self, "feature_names_in_", default_names)])
        return frame.set_axis(names, axis=1).infer_objects()


def _encode_frame(frame: pd.DataFrame, weights: Floats) -> Dataset:
    """Encode the training rows in a canonical form, as the learner's internal folds split rows.

    The result does not depend on the row order, and a small integer weight equals repeated rows.
    """
    max_row_count = max(_MAX_EXPANSION * len(frame), _MIN_EXPANDED_ROWS)
    is_expanded = (weights % 1 == 0).all() and weights.sum() <= max_row_count
    rows = np.arange(len(frame)).repeat((weights if is_expanded else weights > 0).astype(int))
    frame = frame.iloc[rows]
    # The caller chose the features, so none is omitted as an identifier or read as a count.
    kinds = {
        str(name): "numbers"
        for name, column in frame.items()
        if column.dtype.kind in "iuf" and column.nunique() > MAX_CODE_COUNT
    }
    weight_name = deduplicate_names([*frame, "sample_weight"])[-1]
    frame[weight_name] = 1.0 if is_expanded else weights[rows]
    data = read_data(frame, weight=weight_name, columns=kinds)
    data = data.select_rows(np.lexsort([*data.to_columns().values()]))
    return replace(data, weights=None) if is_expanded else data


def _check_weights(sample_weight: ArrayLike | None, row_count: int) -> Floats:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (row_count,)):
        raise InputError(f"`sample_weight` must have shape ({row_count},), not {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("`sample_weight` must be finite, at least zero, and not all zero.")
    return np.broadcast_to(weights, row_count)
