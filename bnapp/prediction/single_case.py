"""The prediction for one case, the weight of each finding, and the value of each missing one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.explanation.findings import FindingWeights, weigh_findings
from bnapp.inference.messages import describe_extrapolation
from bnapp.inference.queries import posteriors
from bnapp.inference.range_queries import get_range_probabilities
from bnapp.model.arguments import check_type
from bnapp.model.errors import InputError
from bnapp.model.evidence import Given, list_range_labels, normalise_findings
from bnapp.model.immutable import freeze_fields
from bnapp.model.network import Network
from bnapp.model.numeric import NumericSummary
from bnapp.model.progress import Progress, ignore_progress, scale_progress
from bnapp.prediction import messages
from bnapp.prediction.forecasts import find_state, select_default_state
from bnapp.sensitivity.information import mutual_information

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class CasePrediction:
    """The result of `predict_case`."""

    target: str
    state: str
    distribution: Mapping[str, float]
    prior: float
    summary: NumericSummary | None
    exact: bool
    weights: FindingWeights | None
    information: Mapping[str, float]
    """The mutual information with the target, in bits, of each unobserved variable, best first."""
    extrapolation_note: str
    text_probability: float
    """Of the text states of a numeric target, such as "refused", which `summary` excludes."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @property
    def probability(self) -> float:
        return self.distribution[self.state]

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        with np.errstate(divide="ignore"):
            rows = [
                (row.finding, np.log10(row.bayes_factor), row.bayes_factor, row.without)
                for row in (self.weights.rows if self.weights else ())
            ]
        return pd.DataFrame(rows, columns=["finding", "log_gbf", "bayes_factor", "without"])

    @property
    def information_table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(list(self.information.items()), columns=["column", "bits"])

    @property
    def sentence(self) -> str:
        return messages.describe_case(self)

    @property
    def information_sentence(self) -> str:
        return messages.describe_information(self)


def predict_case(
    network: Network,
    target: str,
    given: Given | None = None,
    state: str | None = None,
    progress: Progress = ignore_progress,
) -> CasePrediction:
    """Predict one variable for one case, and explain the prediction.

    The probabilities are those of `posteriors`, and the weights those of `weigh_findings`. The
    value of a variable X without a finding is its `mutual_information` with the target: the
    expected fall in the entropy of the target once X is known (Lindley 1956).

    Parameters
    ----------
    network
        The network to predict with.
    target
        The variable to predict.
    given
        The findings, as for `posteriors`.
    state
        The state that the findings are weighed for, by default as in `evaluate_predictions`. For a
        numeric target, a readable range, by default the most probable.
    progress
        Called with the completed fraction and the name of the current step.

    Returns
    -------
    CasePrediction
        With `state`, its `probability` and `prior`, `distribution`, `summary` (the mean and 90%
        range of a numeric target), `exact`, `sentence` and `information_sentence`. `table` has the
        columns finding, log_gbf (base 10), bayes_factor and without (the probability without the
        finding). `information_table` has the columns column and bits, best first.

    Raises
    ------
    InputError
        If a variable or state is unknown, or `given` has a finding on `target`.
    ImpossibleEvidenceError
        If the findings have probability 0.
    """
    check_type(network, "network", Network)
    labels, scale = list_range_labels(network, target), network.scales.get(target)
    given = normalise_findings(network, given)
    if target in given:
        raise InputError(f"`given` has a finding on the target, {target!r}. Remove it.")
    before, after = posteriors(network), posteriors(network, given)
    prior, posterior = (get_range_probabilities(result, target) for result in (before, after))
    if state is not None:
        state = find_state(target, labels, state)
    elif scale:
        state = labels[posterior.argmax()]
    else:
        state = select_default_state(labels, prior)
    weights, weight_progress = None, scale_progress(progress, 0, 0.7)
    if given:
        weights = weigh_findings(
            network, {target: state}, given, progress=weight_progress, alone=False
        )
    progress = scale_progress(progress, 0.7, 1)
    information = mutual_information(network, target, given, progress=progress)
    return CasePrediction(
        target,
        state,
        dict(zip(labels, posterior.tolist(), strict=True)),
        float(prior[labels.index(state)]),
        after.summarise(target) if scale else None,
        after.exact and information.exact and (weights is None or weights.exact),
        weights,
        information.bits,
        describe_extrapolation(network, given),
        min(float(after.get_vector(target)[scale.bin_count :].sum()), 1) if scale else 0.0,
    )
