"""The effect of evidence on each posterior, and the weight of each finding for a hypothesis."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.explanation import messages
from bnapp.explanation.result import TIE_TOLERANCE, compute_gbf
from bnapp.inference.queries import Posteriors, posteriors
from bnapp.inference.range_queries import (
    EventProbability,
    compute_event_probability,
    get_range_probabilities,
    normalise_event,
)
from bnapp.model.arguments import check_type
from bnapp.model.arrays import Floats
from bnapp.model.errors import InputError
from bnapp.model.evidence import Do, Given, format_finding, list_range_labels, normalise_findings
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.progress import Progress, ignore_progress

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class BeliefChange:
    """The probability of one state, or one readable range, before and after the evidence."""

    variable: str
    state: str
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class BeliefUpdate:
    """The result of `belief_update`."""

    before: Posteriors
    after: Posteriors
    given: Given
    do: Do

    def __post_init__(self) -> None:
        freeze_fields(self)

    def moves(self, top: int) -> list[BeliefChange]:
        """List the variables whose posterior changed most, excluding those in `given` and `do`.

        Parameters
        ----------
        top
            The maximum number of variables.

        Returns
        -------
        list of BeliefChange
            For each variable, the state or readable range with the largest increase, largest
            first. Each has `variable`, `state`, `before` and `after`.
        """
        network = self.after.network
        increases = np.round(self.after.flat - self.before.flat, 12)
        maxima = np.maximum.reduceat(increases, network.structure.state_starts)
        for name in network.scales:
            maxima[network.index(name)] = self._compute_increases(name).max()
        order = np.argsort(-maxima, kind="stable")
        names = [network.variables[index] for index in order if maxima[index] > 0]
        names = [name for name in names if name not in self.given and name not in self.do][:top]
        return [self.get_changes(name)[self._compute_increases(name).argmax()] for name in names]

    def get_changes(self, name: str) -> list[BeliefChange]:
        """Return the change of each state of `name`, or of each readable range if it is numeric."""
        labels = list_range_labels(self.after.network, name)
        prior, posterior = (get_range_probabilities(r, name) for r in (self.before, self.after))
        rows = zip(labels, prior.tolist(), posterior.tolist(), strict=True)
        return [BeliefChange(name, *row) for row in rows]

    def _compute_increases(self, name: str) -> Floats:
        return np.round([change.after - change.before for change in self.get_changes(name)], 12)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        changes = (change for name in self.after for change in self.get_changes(name))
        rows = [(c.variable, c.state, c.after, c.before, c.after - c.before) for c in changes]
        return pd.DataFrame(rows, columns=["variable", "state", "probability", "before", "change"])


def belief_update(
    network: Network, given: Given | None = None, do: Do | None = None
) -> BeliefUpdate:
    """Compute every variable's distribution before and after the evidence.

    Parameters
    ----------
    network
        The network to query.
    given
        Findings: a state, a number, a range or each state's likelihood, by variable.
    do
        Interventions: a state, a number or a range by variable.

    Returns
    -------
    BeliefUpdate
        With `before` and `after` (as from `posteriors`), `given`, `do` and `moves(top)`. `table`
        has the columns variable, state, probability, before and change, and a row for each state
        or readable range.

    Raises
    ------
    InputError
        If a variable or state is unknown.
    ImpossibleEvidenceError
        If the evidence has probability 0.
    TooLargeError
        If exact inference exceeds the memory limit.
    """
    check_type(network, "network", Network)
    given, do = normalise_findings(network, given), normalise_findings(network, do, "do")
    before = posteriors(network)
    after = posteriors(network, given, do) if given or do else before
    return BeliefUpdate(before, after, given, do)


@dataclass(frozen=True)
class FindingWeight:
    finding: str
    bayes_factor: float
    """Conditional on the other findings."""
    without: float
    """The probability of the hypothesis given every finding but this one."""
    bayes_factor_alone: float
    alone: float
    """The probability of the hypothesis given only this finding."""


@dataclass(frozen=True)
class FindingWeights:
    """The result of `weigh_findings`."""

    hypothesis: Mapping[str, str]
    posterior: float
    rows: tuple[FindingWeight, ...]
    """By descending absolute log Bayes factor."""
    exact: bool = True
    """False if some probabilities were estimated from a sample."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(map(asdict, self.rows))

    @property
    def sentence(self) -> str:
        return messages.describe_finding_weights(self)


def weigh_findings(
    network: Network,
    hypothesis: Mapping[str, str],
    given: Given,
    do: Do | None = None,
    progress: Progress = ignore_progress,
    *,
    alone: bool = True,
) -> FindingWeights:
    """Compute the Bayes factor of each finding for a hypothesis.

    The factor of a finding f for a hypothesis h is odds(h | all findings) / odds(h | all findings
    but f). Its logarithm is Good's (1985) conditional weight of evidence. Two findings that each
    imply h both get a factor of 1, so each is also scored alone: odds(h | f) / odds(h).

    Parameters
    ----------
    network
        The network to query.
    hypothesis
        A state or a readable range for each of one or more variables.
    given
        The findings to score: a state, a number, a range or each state's likelihood, by variable.
    do
        Interventions: a state, a number or a range by variable. They apply throughout.
    progress
        A callback that receives the completed proportion and the name of the step.
    alone
        Whether to score each finding alone too. If not, those two columns are NaN.

    Returns
    -------
    FindingWeights
        With `hypothesis`, `posterior`, `rows`, `exact` (False if sampling was needed) and
        `sentence`. `table` has a row per finding, by descending absolute log factor, and the
        columns finding, bayes_factor, without (the posterior without the finding),
        bayes_factor_alone and alone (the posterior given only it).

    Raises
    ------
    InputError
        If `hypothesis` or `given` is empty, or names an unknown variable or state.
    ImpossibleEvidenceError
        If the evidence has probability 0.
    TooLargeError
        If exact inference exceeds the memory limit.
    """
    check_type(network, "network", Network)
    hypothesis = normalise_event(network, hypothesis, "hypothesis")
    if not (given := normalise_findings(network, given)):
        raise InputError("`given` is empty. Give at least one finding to weigh.")
    results: dict[tuple[str, ...], EventProbability] = {}

    def compute_probability(*names: str) -> EventProbability:
        if names not in results:
            findings = {name: given[name] for name in names}
            results[names] = compute_event_probability(network, hypothesis, findings, do)
        return results[names]

    posterior = compute_probability(*given)
    rows: list[FindingWeight] = []
    for name, finding in given.items():
        progress(len(rows) / len(given), "weighing the findings")
        without = compute_probability(*(other for other in given if other != name))
        conditional_weight = _compute_factor(without, posterior), without.probability
        marginal_weight = math.nan, math.nan
        if alone:
            marginal = compute_probability(name)
            marginal_weight = _compute_factor(compute_probability(), marginal), marginal.probability
        label = format_finding(name, finding)
        rows.append(FindingWeight(label, *conditional_weight, *marginal_weight))
    rows.sort(
        key=lambda row: (
            -_compute_magnitude(row.bayes_factor),
            -_compute_magnitude(row.bayes_factor_alone) if alone else 0,
        )
    )
    is_exact = all(result.is_exact for result in results.values())
    return FindingWeights(hypothesis, posterior.probability, tuple(rows), is_exact)


def _compute_factor(prior: EventProbability, posterior: EventProbability) -> float:
    """Return the GBF, or 1 if it is within rounding error of 1 or the prior is 0 or 1."""
    factor = float(compute_gbf(*np.array([*prior[:2], *posterior[:2]])))
    return 1.0 if math.isnan(factor) or abs(factor - 1) < TIE_TOLERANCE else factor


def _compute_magnitude(factor: float) -> float:
    """Return the absolute log of a Bayes factor."""
    return abs(math.log(factor)) if factor else math.inf
