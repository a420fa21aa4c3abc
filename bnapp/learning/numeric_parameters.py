"""Estimation of a network that has numeric variables: its bins, regressions and tables.

A family with a numeric member gets a regression on the values. Missing values are imputed by
stochastic EM.
"""

import math
from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np
from numpy.random import Generator

from bnapp.learning import messages
from bnapp.learning.bin_selection import select_bins
from bnapp.learning.counts import count_columns, count_groups, estimate_table
from bnapp.learning.numeric_imputation import NumericImputer, find_informative_blanks
from bnapp.learning.regressions.fitting import fit_regression, get_column_specs, refit_regression
from bnapp.model.arrays import Bools, Floats
from bnapp.model.cpds import RegressionCPD
from bnapp.model.dataset import CountSource, Dataset
from bnapp.model.formatting import format_list
from bnapp.model.graph import Graph
from bnapp.model.limits import MAX_COMPILED_CELLS, check_table_size
from bnapp.model.network import Network
from bnapp.model.numeric import Columns
from bnapp.model.progress import Progress, scale_progress

MAX_REGRESSION_ROWS = 500_000
MIN_CASES_PER_CELL = 5
"""From this mean count, a family whose bins are all the user's own also gets a counted table."""
_AIC_MARGIN = 8
"""In nats. It keeps chance from replacing the table of a correct regression with counts."""
_MIN_COMPLETE_PROPORTION = 0.3
"""Below this, a family's first regression uses donor values too, and not only complete rows."""
_MIN_EM_STEPS, _MAX_EM_STEPS, _SELECTION_INTERVAL = 3, 30, 5
_BURN_IN_SWEEPS, _SWEEPS_PER_STEP = 4, 2
_CHAIN_COUNT, _TARGET_CHAIN_COUNT = 3_000, 500


def estimate_numeric_network(
    data: CountSource,
    graph: Graph,
    prior: float,
    rng: Generator,
    progress: Progress,
    target: str | None = None,
    required_parents: Container[str] = (),
) -> tuple[Network, str]:
    """Return the network and its caveat.

    `target` gets a thorough regression, whatever its type. It keeps only the parents that this
    uses, and `required_parents`.
    """
    sample = data.sample_rows(MAX_REGRESSION_ROWS, rng)
    estimator = _Estimator(data, sample, graph, target)
    estimator.fill_empty_columns(rng)
    caveats = [messages.describe_sample(data, sample, has_full_counts=True)]
    if masks := find_informative_blanks(estimator.columns, graph):
        step_count = estimator.run_stochastic_em(masks, rng, progress)
        caveats.append(messages.NUMERIC_EM.format(format_list([*masks], max_items=5), step_count))
    else:
        estimator.fit_families(graph.variables, progress)
    if target is not None:
        estimator.prune_parents(target, required_parents)
    estimator.count_misfitted_families()
    return estimator.build_network(prior), " ".join(caveats).strip()


class _Estimator:
    """The current regressions and counts of one fit."""

    def __init__(self, data: CountSource, sample: Dataset, graph: Graph, target: str | None):
        self.columns = sample.to_columns()
        self._weights, self._specs = sample.weights, get_column_specs(sample)
        self._data, self._sample, self._graph, self._target = data, sample, graph, target
        self._bins = select_bins(sample, graph, target)
        self._families = {name: (*graph.parents(name), name) for name in graph.variables}
        self._regression_names = {
            name
            for name, family in self._families.items()
            if name == target or any(member in self._bins.scales for member in family)
        }
        self._regressions: dict[str, RegressionCPD] = {}
        names = [name for name in graph.variables if self._is_counted(name)]
        groups = [self._families[name] for name in names]
        self._counts = dict(zip(names, count_groups(data, groups), strict=True))

    def fill_empty_columns(self, rng: Generator) -> None:
        """Spread a numeric column that has no value, as in a small fold, evenly over its ranges.

        Like a table with no cases, it then has a flat distribution, and informs no other variable.
        """
        for name, scale in self._bins.scales.items():
            is_observed = ~np.isnan(self.columns[name])
            if not np.any(is_observed if self._weights is None else self._weights[is_observed]):
                self.columns[name] = rng.choice(scale.points.ravel(), len(is_observed))

    def fit_families(self, names: Iterable[str], progress: Progress) -> None:
        names = [name for name in names if name in self._regression_names]
        for index, name in enumerate(names):
            progress(index / len(names), f"regression {index + 1:,} of {len(names):,}")
            self._fit_family(name, self.columns, self._weights, name == self._target)

    def run_stochastic_em(
        self, masks: Mapping[str, Bools], rng: Generator, progress: Progress
    ) -> int:
        """Fit every family, with the cells of `masks` imputed. Return the number of steps."""
        names = [v for v, family in self._families.items() if not masks.keys().isdisjoint(family)]
        other_names = [name for name in self._families if name not in names]
        self.fit_families(other_names, scale_progress(progress, 0, 0.1))
        # Predictors only impute, so a fit for a target refits them once, and runs fewer chains.
        chain_count = _CHAIN_COUNT if self._target is None else _TARGET_CHAIN_COUNT
        imputer = NumericImputer(self.columns, self._weights, masks, chain_count, rng)
        for index, name in enumerate(v for v in names if v in self._regression_names):
            progress(0.1 + 0.2 * index / len(names), "fitting the complete rows")
            is_missing = np.array([np.isnan(self.columns[v]) for v in self._families[name]])
            complete_count, child_count = np.sum(~is_missing.any(axis=0)), np.sum(~is_missing[-1])
            if complete_count >= _MIN_COMPLETE_PROPORTION * child_count:
                self._fit_family(name, self.columns, self._weights)
            else:
                self._fit_family(name, imputer.columns, imputer.weights)
        step_count = _select_step_count(masks) if self._target is None else _MIN_EM_STEPS
        for step in range(step_count):
            network = self.build_network(prior=1, for_imputation=True)
            if not step:
                imputer.sample_forward(network)
            for _ in range(_SWEEPS_PER_STEP if step else _BURN_IN_SWEEPS):
                progress(0.3 + 0.7 * step / step_count, "using the incomplete rows")
                imputer.run_sweep(network)
            remaining_count = step_count - 1 - step
            for index, name in enumerate(names):
                progress(0.3 + 0.7 * (step + index / len(names)) / step_count, "refitting")
                if self._target is None:
                    # Terms that were selected on the complete rows can be biased.
                    self._update_family(name, imputer, remaining_count % _SELECTION_INTERVAL == 0)
                elif name == self._target and not remaining_count:
                    # A thorough fit validates on folds, which copies of a row would leak across.
                    columns = imputer.get_single_imputation()
                    self._fit_family(name, columns, self._weights, thorough=True)
                elif name == self._target or not remaining_count:
                    self._update_family(name, imputer, reselect=False)
        self.columns, self._weights = imputer.columns, imputer.weights
        return step_count

    def prune_parents(self, name: str, required_parents: Container[str]) -> None:
        """Drop the unused parents of `name`, and select the bins for its smaller family."""
        used_names = self._regressions[name].variables
        parents = [p for p in self._graph.parents(name) if p in used_names or p in required_parents]
        if len(parents) < len(self._graph.parents(name)):
            arcs = [arc for arc in self._graph.arcs if arc[1] != name or arc[0] in parents]
            self._graph, self._families[name] = Graph(self._graph.variables, arcs), (*parents, name)
            self._bins = select_bins(self._sample, self._graph, name)

    def count_misfitted_families(self) -> None:
        """Count a numeric variable that has no finely binned parent, if AIC prefers the counts.

        A regression smooths over heaped values, such as 10 and 20 cigarettes a day.
        """
        network, automatic_names = self.build_network(prior=1), self._bins.automatic_names
        for name in automatic_names - {self._target}:
            family = self._families[name]
            if automatic_names.isdisjoint(family[:-1]) and self._has_enough_cases(family):
                counts = self._count_family(name, self.columns, self._weights)
                ratios = estimate_table(counts, 0)[counts > 0] / network.table(name)[counts > 0]
                parameter_count = counts.size - counts[..., 0].size
                if counts[counts > 0] @ np.log(ratios) > parameter_count + _AIC_MARGIN:
                    self._counts[name] = counts

    def build_network(self, prior: float, for_imputation: bool = False) -> Network:
        tables = {
            name: estimate_table(counts, prior)
            for name, counts in self._counts.items()
            if not (for_imputation and name in self._regressions)
        }
        parents = {name: family[:-1] for name, family in self._families.items()}
        regressions = {v: self._regressions[v] for v in parents if v in self._regressions}
        bins = self._bins
        return Network(
            bins.states, parents, tables, bins.recipe, scales=bins.scales, regressions=regressions
        )

    def _is_counted(self, name: str) -> bool:
        family = self._families[name]
        if name not in self._regression_names:
            check_table_size(f"The table of {name!r}", self._get_shape(family))
            return True
        has_own_bins = self._bins.automatic_names.isdisjoint(family)
        return has_own_bins and name != self._target and self._has_enough_cases(family)

    def _has_enough_cases(self, family: Sequence[str]) -> bool:
        max_cells = min(self._data.case_count / MIN_CASES_PER_CELL, MAX_COMPILED_CELLS)
        return math.prod(self._get_shape(family)) <= max_cells

    def _get_shape(self, family: Sequence[str]) -> list[int]:
        return [len(self._bins.states[member]) for member in family]

    def _count_family(self, name: str, columns: Columns, weights: Floats | None) -> Floats:
        family = self._families[name]
        codes = [self._bins.find_states(member, columns[member]) for member in family]
        return count_columns(codes, self._get_shape(family), weights)

    def _fit_family(
        self, name: str, columns: Columns, weights: Floats | None, thorough: bool = False
    ) -> None:
        arguments = columns, self._specs, name, self._graph.parents(name), weights
        self._regressions[name] = fit_regression(*arguments, thorough=thorough)

    def _update_family(self, name: str, imputer: NumericImputer, reselect: bool) -> None:
        """Run the M step of one family. Its terms are selected again if `reselect`."""
        columns, weights = imputer.columns, imputer.weights
        if name in self._counts:
            self._counts[name] = self._count_family(name, columns, weights)
        if name not in self._regressions:
            return
        if reselect:
            self._fit_family(name, columns, weights)
        else:
            self._regressions[name] = refit_regression(
                self._regressions[name], columns, name, weights
            )


def _select_step_count(masks: Mapping[str, Bools]) -> int:
    """Return the steps that reduce the initial error 100-fold.

    EM converges at the rate of the missing information, for which the square root of the largest
    missing proportion is a cautious guess.
    """
    rate = math.sqrt(min(max(float(mask.mean()) for mask in masks.values()), 0.99))
    return min(max(math.ceil(math.log(0.01) / math.log(rate)), _MIN_EM_STEPS), _MAX_EM_STEPS)
