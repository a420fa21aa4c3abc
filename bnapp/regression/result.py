"""A fitted regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bnapp.model.arrays import Floats
from bnapp.regression import messages
from bnapp.regression.design import DesignMatrix
from bnapp.regression.diagnostics import compute_ess, compute_r_hat
from bnapp.regression.likelihood import BinomialModel
from bnapp.regression.observations import BinomialObservations
from bnapp.regression.sampling import PosteriorSample

INTERVAL_QUANTILES = (0.025, 0.975)


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """The result of `regress`, which documents the attributes."""

    family: str
    predictors: tuple[str, ...]
    rows: BinomialObservations
    design: DesignMatrix
    model: BinomialModel
    sample: PosteriorSample
    seed: int

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each term, in the predictors' own units, with the intercept at zero."""
        points, terms = self.sample.points, self.design.terms
        values = points[:, : len(terms)] / [term.scale for term in terms]
        values[:, 0] -= values @ [term.centre for term in terms]
        names = [term.name for term in terms]
        if self.family == "beta-binomial":
            values, names = np.column_stack([values, np.exp(points[:, -1])]), [*names, "phi"]
        return pd.DataFrame(values, columns=names)

    @cached_property
    def _table(self) -> pd.DataFrame:
        draws = self.draws
        values = draws.to_numpy()
        quantiles = np.quantile(np.sort(values.T), [0.5, *INTERVAL_QUANTILES], axis=1)
        increments = np.full(values.shape[1], np.nan)
        increments[1 : len(self.design.terms)] = [term.per for term in self.design.terms[1:]]
        odds_ratios = np.exp((quantiles * increments).clip(-700, 700))
        chains = values.reshape(self.sample.chains.shape)
        return pd.DataFrame(
            {"term": draws.columns, "mean": values.mean(0), "sd": values.std(0, ddof=1)}
            | {"low": quantiles[1], "high": quantiles[2]}
            | dict(zip(("odds_ratio", "odds_low", "odds_high"), odds_ratios, strict=True))
            | {"per": increments, "ess": compute_ess(chains).round()}
            | {"r_hat": compute_r_hat(chains)}
        )

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy(deep=False)

    @property
    def ess(self) -> float:
        return float(self._table["ess"].min())

    @property
    def r_hat(self) -> float:
        return float(self._table["r_hat"].max())

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        return tuple(messages.iter_caveats(self))

    @cached_property
    def sentence(self) -> str:
        return messages.describe_effect(self)

    def subsample_points(self, count: int) -> Floats:
        """Return at most `count` posterior points, chosen at random from all chains and steps."""
        points = self.sample.points
        return points[np.random.default_rng(self.seed).permutation(len(points))[:count]]

    def __repr__(self) -> str:
        return f"Regression({self.family}, {len(self.rows):,} rows, {len(self.design.terms)} terms)"
