"""Networks with hand-set regressions, whose true answers have closed forms."""

import math

import numpy as np

from bnapp import Network
from bnapp.model.cpds import LogisticCPD, NumericCPD
from bnapp.model.numeric import NumericScale, StateRange
from bnapp.model.terms import Feature, LinearPredictor


def build_terms(names):
    return ((), *((Feature(name, "line", (0, 1), (0, 1)),) for name in names))


def build_normal(intercept, deviation, **slopes):
    coefficients = np.array([intercept, *slopes.values()])[:, None]
    location = LinearPredictor(build_terms(slopes), coefficients)
    return NumericCPD(location, LinearPredictor.from_constant(math.log(deviation)))


def build_logistic(intercept, **slopes):
    coefficients = np.outer([intercept, *slopes.values()], [0, 1])
    return LogisticCPD(LinearPredictor(build_terms(slopes), coefficients))


def build_network(regressions, bin_count=30):
    """Build a network from `regressions`, which are in topological order."""
    rng, columns, states, scales = np.random.default_rng(0), {}, {}, {}
    for name, cpd in regressions.items():
        columns[name] = values = cpd.sample(columns, 20_000, rng)
        states[name] = ("no", "yes")
        if isinstance(cpd, NumericCPD):
            cuts = np.linspace(*np.quantile(values, [0.002, 0.998]), bin_count - 1)
            middle = bin_count // 2
            ranges = StateRange("low", 0, middle), StateRange("high", middle, bin_count)
            scales[name] = NumericScale.from_values(values, None, cuts, ranges)
            states[name] = tuple(f"bin {index}" for index in range(bin_count))
    parents = {name: cpd.variables for name, cpd in regressions.items()}
    return Network(states, parents, {}, scales=scales, regressions=regressions)
