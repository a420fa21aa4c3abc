"""The linear Gaussian network: a `Network` whose regressions are all linear, with normal noise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from bnapp.inference.linear_gaussian import (
    LinearSystem,
    compute_moments,
    condition_moments,
    get_linear_system,
)
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.immutable import FrozenDict, freeze_value
from bnapp.model.network import Network

if TYPE_CHECKING:
    import pandas as pd

    from bnapp.sensitivity.gaussian_table import CallableTable

type Observations = Mapping[str, float]


def is_linear_gaussian(network: Network) -> bool:
    has_table = any(map(network.has_given_table, network.variables))
    return not has_table and get_linear_system(network) is not None


@dataclass(frozen=True, init=False, eq=False, repr=False)
class GaussianNetwork(Network):
    """The result of `fit_gaussian`. Arrays are indexed like `variables`."""

    means: Floats
    covariance: Floats
    intercepts: Floats
    coefficients: Floats
    """Indexed by parent, then child."""
    noise: Floats
    """The residual variances."""
    rows: int
    """The number of rows used in the fit, or 0 if it is unknown."""
    skipped_rows: int
    """The number of rows excluded for a missing value."""
    left_out: Mapping[str, str]
    """The reason for each excluded column."""

    def __init__(
        self,
        network: Network,
        rows: int = 0,
        skipped_rows: int = 0,
        left_out: Mapping[str, str] | None = None,
    ) -> None:
        if not is_linear_gaussian(network) or (system := get_linear_system(network)) is None:
            raise InputError(
                "`model` is not linear Gaussian: every variable must be numeric and linear in its "
                "parents, with normal noise. Use `fit_gaussian`, or `sensitivity_curve`."
            )
        super().__init__(**network.to_arguments())
        names = "means", "covariance", "intercepts", "coefficients", "noise"
        arrays = map(freeze_value, (*compute_moments(network, system), *system))
        vars(self).update(zip(names, arrays, strict=True))
        vars(self).update(rows=rows, skipped_rows=skipped_rows, left_out=FrozenDict(left_out or {}))

    @staticmethod
    def from_network(network: Network) -> GaussianNetwork:
        check_type(network, "model", Network)
        return network if isinstance(network, GaussianNetwork) else GaussianNetwork(network)

    @cached_property
    def spreads(self) -> Floats:
        """The standard deviations."""
        return freeze_value(np.sqrt(self.covariance.diagonal()))

    def find_most_correlated(self, name: str) -> str:
        """Return the other variable that has the largest absolute correlation with `name`."""
        scores = np.abs(self.covariance[self.index(name)]) / self.spreads
        scores[self.index(name)] = -1
        return self.variables[scores.argmax()]

    def compute_covariance(self, coefficients: Floats) -> Floats:
        return compute_moments(self, LinearSystem(self.intercepts, coefficients, self.noise))[1]

    def predict(self, target: str, given: Observations | None = None) -> tuple[float, float]:
        """Return the mean and the variance of `target`, conditional on the values in `given`."""
        moments = self.means[None], self.covariance[None]
        mean, variance = self.compute_conditionals(target, given, *moments)
        return float(mean[0]), float(variance[0])

    def compute_conditionals(
        self, target: str, given: Observations | None, means: Floats, covariances: Floats
    ) -> tuple[Floats, Floats]:
        """Vectorize `predict` over a stack of `means` and `covariances` of these variables."""
        index, given = self.index(target), _validate_observations(target, given)
        indices = [*map(self.index, given)]
        new_means, variances, _ = condition_moments(means, covariances, indices, [*given.values()])
        return new_means[:, index], variances[:, index]

    @property
    def table(self) -> CallableTable:
        """The regression of each variable on its parents. `table(name)` is as for any network."""
        from bnapp.sensitivity.gaussian_table import CallableTable

        return CallableTable(self._regression_table, partial(Network.table, self))

    @cached_property
    def _regression_table(self) -> pd.DataFrame:
        import pandas as pd

        betas = [
            FrozenDict(
                {p: float(self.coefficients[self.index(p), child]) for p in self.parents(name)}
            )
            for child, name in enumerate(self.variables)
        ]
        moments = {"mean": self.means, "variance": self.covariance.diagonal()}
        regression = {
            "intercept": self.intercepts,
            "coefficients": betas,
            "noise_variance": self.noise,
        }
        return pd.DataFrame({"variable": self.variables, **moments, **regression})

    def __reduce__(self) -> tuple[Any, ...]:
        network = Network(**self.to_arguments())
        return GaussianNetwork, (network, self.rows, self.skipped_rows, self.left_out)


def check_magnitude(value: object, label: str) -> None:
    if not (isinstance(value, Real) and math.fabs(value) <= 1e100):
        raise InputError(f"{label} must be a number from -1e100 to 1e100, not {value!r}.")


def _validate_observations(target: str, given: Observations | None) -> Observations:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"`given` maps variables to numbers, as in {{'age': 40}}, not {given!r}.")
    for name, value in (given or {}).items():
        check_magnitude(value, f"The value of {name!r} in `given`")
        if name == target:
            raise InputError(f"{target!r} is both the target and in `given`. Choose another.")
    return given or {}
