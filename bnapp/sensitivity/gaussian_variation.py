"""The effect of one parameter of a linear Gaussian network on a prediction and on the model.

From N(m, S) to N(m', S') in n variables, the KL divergence is
(tr(S'^-1 S) - n + (m' - m)^T S'^-1 (m' - m) + log det S' - log det S) / 2.
The Jeffreys distance sums both directions, and the Frobenius distance is the norm of S' - S.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from bnapp.model.arguments import check_choice, to_tuple
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.sensitivity import gaussian_schemes, messages
from bnapp.sensitivity.gaussian import GaussianNetwork, Observations, check_magnitude
from bnapp.sensitivity.gaussian_schemes import GaussianScheme

if TYPE_CHECKING:
    import pandas as pd

type ParameterKind = Literal["mean", "coefficient", "variance", "covariance"]
KINDS: tuple[ParameterKind, ...] = get_args(ParameterKind.__value__)

_POINT_COUNT = 61
# The distances diverge at a limit of the valid range, so a curve covers this fraction of it.
_LIMIT_FRACTION = 0.97


@dataclass(frozen=True, eq=False, repr=False)
class GaussianVariation:
    """The result of `vary_gaussian`: one parameter of a model and the entries that covary."""

    model: GaussianNetwork
    kind: ParameterKind
    names: tuple[str, ...]
    scheme: GaussianScheme
    value: float
    valid: tuple[float, float]
    """The open interval of values that keep the covariance positive definite."""
    reach: float
    """The size of a large change, on the parameter's scale."""
    direction: Floats
    """The change in the means, the coefficients or the covariance per unit of the parameter."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    def __str__(self) -> str:
        return messages.describe_gaussian_parameter(self.kind, self.names)

    @property
    def span(self) -> tuple[float, float]:
        """The default range of a curve."""
        decrease, increase = (
            _LIMIT_FRACTION * abs(limit - self.value) if limit in self.edges else self.reach
            for limit in self.valid
        )
        return self.value - decrease, self.value + increase

    @property
    def edges(self) -> list[float]:
        """The limits of `valid` that `span` approaches."""
        return [limit for limit in self.valid if abs(limit - self.value) < 2 * self.reach]

    @property
    def valid_words(self) -> str:
        return messages.describe_interval(*self.valid)

    def is_valid(self, value: float) -> bool:
        return self.valid[0] < value < self.valid[1]

    def compute_moments(self, value: float) -> tuple[Floats, Floats]:
        """Return the means and the covariance with the parameter at `value`."""
        check_magnitude(value, "The new value (in `values`)")
        if not self.is_valid(value):
            raise InputError(
                f"With {self} at {value:g}, the covariance matrix is not positive definite. "
                f"Keep it {self.valid_words}."
            )
        model, step = self.model, (value - self.value) * self.direction
        if self.kind == "mean":
            return model.means + step, model.covariance
        if self.kind == "coefficient":
            return model.means, model.compute_covariance(model.coefficients + step)
        return model.means, model.covariance + step

    def curve(
        self, target: str, given: Observations | None = None, values: Sequence[float] | None = None
    ) -> GaussianCurve:
        """Return the conditional moments of `target` and the distances at each of `values`.

        By default `values` is a grid over `span`.
        """
        model = self.model
        if values is None:
            values = np.union1d(np.linspace(*self.span, _POINT_COUNT), [self.value]).tolist()
        if not (values := to_tuple(values)):
            raise InputError("`values` is empty. Pass at least one value, or omit it.")
        means, covariances = map(np.array, zip(*map(self.compute_moments, values), strict=True))
        scales = np.outer(model.spreads, model.spreads)
        old_matrix, new_matrices = model.covariance / scales, covariances / scales
        mean_shifts = (means - model.means) / model.spreads
        kl = _compute_kl_divergence(old_matrix, new_matrices, mean_shifts)
        jeffreys = kl + _compute_kl_divergence(new_matrices, old_matrix, mean_shifts)
        frobenius = np.linalg.norm(covariances - model.covariance, axis=(1, 2))
        moments = model.compute_conditionals(target, given, means, covariances)
        return GaussianCurve(self, np.array(values, float), *moments, kl, jeffreys, frobenius)


@dataclass(frozen=True, eq=False, repr=False)
class GaussianCurve:
    """The result of `GaussianVariation.curve`. The arrays have one entry for each of `values`."""

    variation: GaussianVariation
    values: Floats
    means: Floats
    variances: Floats
    kl_divergence: Floats
    jeffreys_distance: Floats
    frobenius_distance: Floats

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        points = {"value": self.values, "mean": self.means, "variance": self.variances}
        points |= {"kl_divergence": self.kl_divergence, "jeffreys_distance": self.jeffreys_distance}
        points["frobenius_distance"] = self.frobenius_distance
        return pd.DataFrame({"scheme": self.variation.scheme, **points})


def vary_gaussian(
    model: Network, kind: ParameterKind, *names: str, scheme: GaussianScheme = "standard"
) -> GaussianVariation:
    """Select one parameter of a linear Gaussian network to vary.

    Changing a mean or a coefficient preserves the graph's independences. Changing one entry of the
    covariance matrix generally violates them, unless other entries are scaled by the same factor
    (Görgen and Leonelli 2020).

    Parameters
    ----------
    model
        A result of `fit_gaussian`, or any other linear Gaussian network, as from `read_network`.
    kind
        "mean", "variance", "coefficient" or "covariance".
    *names
        One variable for a mean or a variance, the parent and the child for a coefficient, or two
        variables for a covariance.
    scheme
        The entries that are scaled with a variance or a covariance. "standard" scales none. "row",
        "column", "partial" and "total" preserve the independences, and "least" is whichever of
        those changes the correlations least.

    Returns
    -------
    GaussianVariation
        `value` is the fitted value, and `valid` is the open interval in which the covariance
        matrix is positive definite. `curve(target, given, values).table` has the columns `scheme`,
        `value`, `mean`, `variance`, `kl_divergence`, `jeffreys_distance` and `frobenius_distance`.

    Raises
    ------
    UnknownNameError
        If a variable, or the value of `kind` or `scheme`, does not exist.
    InputError
        If `model` is not linear Gaussian, the number of `names` does not match `kind`, the graph
        lacks the arc of a coefficient, or `scheme` would scale a covariance of 0.
    """
    model = GaussianNetwork.from_network(model)
    check_choice(kind, "kind of parameter (`kind`)", KINDS)
    check_choice(scheme, "scheme", gaussian_schemes.SCHEMES)
    name_count = 1 if kind in ("mean", "variance") else 2
    if len(names) != name_count or len(set(map(model.index, names))) != name_count:
        expected_text = "one variable" if name_count == 1 else "two variables"
        raise InputError(f"A {kind} belongs to {expected_text}, not names={names!r}.")
    entry = row, column = model.index(names[0]), model.index(names[-1])
    valid_range, deviations = (-np.inf, np.inf), model.spreads
    if kind == "mean":
        value, scale = model.means[row], 2 * deviations[row]
        direction = np.eye(len(deviations))[row]
    elif kind == "coefficient":
        if names not in model.graph.arcs:
            raise InputError(f"The graph has no arc for names={names!r}. Choose one of its arcs.")
        value, scale = model.coefficients[entry], deviations[column] / deviations[row]
        direction = np.zeros_like(model.coefficients)
        direction[entry] = 1
    else:
        value, scale = model.covariance[entry], deviations[row] * deviations[column]
        direction = gaussian_schemes.build_mask(model, entry, scheme).astype(float)
        if scheme != "standard":
            if value == 0:
                raise InputError(
                    f"{names[0]} and {names[1]} are independent in this model, so "
                    f"scheme={scheme!r} cannot scale their covariance. Use scheme='standard'."
                )
            direction *= model.covariance / value
        min_step, max_step = gaussian_schemes.compute_step_limits(model, direction)
        valid_range = (float(value + min_step), float(value + max_step))
    value, scale = float(value), float(scale)
    return GaussianVariation(model, kind, names, scheme, value, valid_range, scale, direction)


def _compute_kl_divergence(old_matrix: Floats, new_matrix: Floats, mean_shifts: Floats) -> Floats:
    precision = np.linalg.inv(new_matrix)
    trace = (precision * (old_matrix - new_matrix)).sum(axis=(-2, -1))
    mahalanobis = (mean_shifts[:, None] @ precision @ mean_shifts[..., None]).ravel()
    log_ratio = np.linalg.slogdet(new_matrix).logabsdet - np.linalg.slogdet(old_matrix).logabsdet
    return np.maximum(trace + mahalanobis + log_ratio, 0) / 2
