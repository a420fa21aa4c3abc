"""The metrics and curves of one model's predictions. Cases are the last axis of each array."""

import numpy as np

from bnapp.model.arrays import Bools, Floats, Ints

type Curve = dict[str, Floats]

_MAX_CURVE_POINTS, _CALIBRATION_BINS, _MIN_CASES_PER_BIN = 200, 10, 15


def score_classification(
    codes: Ints, probabilities: Floats, scores: Floats, weights: Floats, positive_code: int
) -> dict[str, float]:
    """`scores` rank the cases. With over two states, ranking metrics are macro one-vs-rest."""
    from sklearn import metrics

    labels = np.arange(len(probabilities))
    ranked_codes = [positive_code] if len(labels) == 2 else labels
    pairs = [(codes == code, scores[code]) for code in ranked_codes]
    pairs = [(is_positive, score) for is_positive, score in pairs if 0 < is_positive.mean() < 1]

    def average_metric(metric: str) -> float:
        values = [getattr(metrics, metric)(*pair, sample_weight=weights) for pair in pairs]
        return float(np.mean(values)) if values else np.nan

    options = {"labels": labels, "sample_weight": weights}
    return {
        "log_loss": metrics.log_loss(codes, probabilities.T, **options),
        "auc": average_metric("roc_auc_score"),
        "average_precision": average_metric("average_precision_score"),
        "brier": metrics.brier_score_loss(codes, probabilities.T, **options),
        "accuracy": float(np.average(codes == find_modes(probabilities), weights=weights)),
    }


def score_regression(values: Floats, summaries: Floats, weights: Floats) -> dict[str, float]:
    """`summaries` has the rows mean, low and high."""
    from sklearn import metrics

    mean, low, high = summaries
    return {
        "rmse": metrics.root_mean_squared_error(values, mean, sample_weight=weights),
        "mae": metrics.mean_absolute_error(values, mean, sample_weight=weights),
        "r2": metrics.r2_score(values, mean, sample_weight=weights) if len(mean) > 1 else np.nan,
        "coverage": float(np.average((low <= values) & (values <= high), weights=weights)),
        "interval_width": float(np.average(high - low, weights=weights)),
    }


def find_modes(probabilities: Floats) -> Ints:
    # Rounding resolves a tie by the lowest state code instead of by rounding error.
    return probabilities.round(12).argmax(axis=0)


def compute_roc_points(is_positive: Bools, scores: Floats, weights: Floats) -> Curve:
    from sklearn.metrics import roc_curve

    false_rates, true_rates, thresholds = roc_curve(is_positive, scores, sample_weight=weights)
    curve = {"false_positive_rate": false_rates, "true_positive_rate": true_rates}
    return _downsample_curve({"threshold": thresholds.clip(max=1), **curve})


def compute_precision_recall_points(is_positive: Bools, scores: Floats, weights: Floats) -> Curve:
    from sklearn.metrics import precision_recall_curve

    precision, recall, thresholds = precision_recall_curve(
        is_positive, scores, sample_weight=weights, drop_intermediate=True
    )
    # With no case flagged, precision is undefined. Continue the last value instead of using 1.
    precision[-1] = precision[-2]
    curve = {"threshold": np.append(thresholds, 1), "recall": recall, "precision": precision}
    return _downsample_curve({name: values[::-1] for name, values in curve.items()})


def compute_calibration_points(outcomes: np.ndarray, scores: Floats, weights: Floats) -> Curve:
    """Average `outcomes` in quantile bins of `scores`. scikit-learn's function takes no weights."""
    bin_count = int(np.clip(weights.sum() // _MIN_CASES_PER_BIN, 2, _CALIBRATION_BINS))
    cuts = compute_quantiles(scores, np.arange(1, bin_count) / bin_count, weights)
    if outcomes.dtype == bool:
        # For a rare state, the last quantile bin spans most of the axis, so it is subdivided.
        for cut in (0.8, 0.6, 0.4, 0.2):
            upper = cuts[cuts > cut].min(initial=np.inf)
            lower = cuts[cuts <= cut].max(initial=-np.inf)
            sides = (scores > lower) & (scores <= cut), (scores > cut) & (scores <= upper)
            if min(weights[side].sum() for side in sides) >= 2 * _MIN_CASES_PER_BIN:
                cuts = np.sort(np.append(cuts, cut))
    _, bins = np.unique_inverse(np.searchsorted(cuts, scores))
    case_counts = np.bincount(bins, weights).astype(float)
    return {
        "predicted": np.bincount(bins, weights * scores) / case_counts,
        "observed": np.bincount(bins, weights * outcomes) / case_counts,
        "cases": case_counts,
    }


def compute_quantiles(values: Floats, levels: Floats | list[float], weights: Floats) -> Floats:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def _downsample_curve(curve: Curve) -> Curve:
    """Keep points that are equally spaced along the curve, whose last two items are its axes."""
    *_, x, y = curve.values()
    if len(x) <= _MAX_CURVE_POINTS:
        return curve
    lengths = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    indices = np.searchsorted(lengths, np.linspace(0, lengths[-1], _MAX_CURVE_POINTS))
    return {name: values[np.unique(indices)] for name, values in curve.items()}
