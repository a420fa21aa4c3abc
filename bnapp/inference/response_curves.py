"""A regression's prediction as one parent varies, with the other parents at typical values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnapp.inference.queries import Posteriors
from bnapp.model.arrays import Floats
from bnapp.model.cpds import LogisticCPD

if TYPE_CHECKING:
    import pandas as pd

_POINT_COUNT = 80


@dataclass(frozen=True, eq=False)
class ResponseCurve:
    name: str
    parent: str
    inputs: tuple[float, ...] | tuple[str, ...]
    """The parent's numbers or states."""
    outputs: Mapping[str, Floats]
    """The probability of each state, or a numeric variable's "mean" and 90% "low" and "high"."""
    is_numeric: bool
    fixed_values: Mapping[str, str | float]
    """The other parents' medians or most probable states."""

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows = zip(self.inputs, *self.outputs.values(), strict=True)
        template = "{1} {0}" if self.is_numeric else "P({0} = {1})"
        labels = [template.format(self.name, label) for label in self.outputs]
        return pd.DataFrame(rows, columns=[self.parent, *labels])


def compute_response_curve(prior: Posteriors, name: str, parent: str) -> ResponseCurve:
    """Evaluate the regression of `name` over the range or the states of `parent`."""
    network = prior.network
    cpd = network.regressions[name]
    columns: dict[str, Floats] = {}
    fixed_values: dict[str, str | float] = {}
    for other in (variable for variable in cpd.variables if variable != parent):
        code, scale = int(prior.get_vector(other).argmax()), network.scales.get(other)
        if scale:
            fixed_values[other] = value = scale.summarise(scale.proportions).median
        else:
            fixed_values[other], value = network.states(other)[code], code
        columns[other] = np.array(float(value))
    inputs: tuple[float, ...] | tuple[str, ...] = network.states(parent)
    columns[parent] = np.arange(len(inputs), dtype=float)
    if scale := network.scales.get(parent):
        points = scale.points[scale.proportions > 0]
        values = np.linspace(points.min(), points.max(), _POINT_COUNT)
        columns[parent] = np.unique(values.round() if scale.is_integer else values)
        inputs = tuple(columns[parent].tolist())
    if isinstance(cpd, LogisticCPD):
        outputs = dict(zip(network.states(name), cpd.compute_probabilities(columns).T, strict=True))
    else:
        summary = cpd.summarise(columns)
        outputs = {"mean": summary.mean, "low": summary.low, "high": summary.high}
    return ResponseCurve(name, parent, inputs, outputs, name in network.scales, fixed_values)
