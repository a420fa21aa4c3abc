"""The changes to regressions that follow from editing the states of a categorical variable.

`sources` has the old code of each new state, or None for an added state.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.cpds import LogisticCPD, RegressionCPD
from bnapp.model.terms import Feature, LinearPredictor

type Sources = Sequence[int | None]


def recode_outcome(cpd: LogisticCPD, sources: Sources) -> LogisticCPD:
    """Retained states keep their relative odds. An added state gets the mean of the old logits."""
    return LogisticCPD(
        LinearPredictor(cpd.logits.terms, _select_states(cpd.logits.coefficients, sources))
    )


def recode_parent(cpd: RegressionCPD, name: str, old_count: int, sources: Sources) -> RegressionCPD:
    """Retained states of the parent `name` keep their effects. An added state gets their mean."""

    def recode_feature(feature: Feature) -> Feature:
        if feature.variable != name:
            return feature
        values = _select_states(feature.evaluate(np.arange(old_count, dtype=float)), sources)
        return Feature(name, "lookup", tuple(range(len(sources))), tuple(values))

    def recode_predictor(predictor: LinearPredictor) -> LinearPredictor:
        terms = tuple(tuple(map(recode_feature, term)) for term in predictor.terms)
        return LinearPredictor(terms, predictor.coefficients)

    if isinstance(cpd, LogisticCPD):
        return LogisticCPD(recode_predictor(cpd.logits))
    location, log_scale = recode_predictor(cpd.location), recode_predictor(cpd.log_scale)
    selector = cpd.selector and LogisticCPD(recode_predictor(cpd.selector.logits))
    return replace(cpd, location=location, log_scale=log_scale, selector=selector)


def _select_states(values: Floats, sources: Sources) -> Floats:
    columns = [values.mean(axis=-1) if code is None else values[..., code] for code in sources]
    return np.stack(columns, axis=-1)
