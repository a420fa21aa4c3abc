"""Random networks with known arcs, and rows simulated from them.

- "gaussian": linear, with normal noise.
- "mixed": conditional Gaussian, as R's bnlearn defines it. A third of the variables are categorical
  and have only categorical parents. Intercepts, slopes and variances differ between their states.
- "curved": any parent type for any child, with U shapes, saturation, products, logistic links,
  skew, heavy tails, a mass at zero and heteroscedastic noise.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.random import Generator

from bnapp.model.arrays import Floats
from bnapp.model.graph import Arc

KINDS = ("gaussian", "mixed", "curved")
_CURVES = (
    lambda x: x,
    lambda x: np.minimum(x * x, 9),
    lambda x: np.tanh(2 * x),
    lambda x: np.sin(1.5 * x),
    lambda x: np.maximum(x, 0),
)


def simulate_network(
    kind: str, variable_count: int, row_count: int, seed: int
) -> tuple[pd.DataFrame, list[Arc]]:
    """Return rows with shuffled columns, and the arcs. The network depends only on `seed`."""
    rng, noise_rng = np.random.default_rng(seed), np.random.default_rng([seed, row_count])
    is_categorical = rng.random(variable_count) < (0 if kind == "gaussian" else 1 / 3)
    is_categorical[-1] = False
    columns: list[np.ndarray] = []
    arcs = []
    for child in range(variable_count):
        candidates = np.arange(child)
        if kind == "mixed" and is_categorical[child]:
            candidates = candidates[is_categorical[:child]]
        parents = rng.permutation(candidates)[: rng.choice(4, p=[0.1, 0.4, 0.35, 0.15])]
        arcs += [(f"v{parent}", f"v{child}") for parent in parents]
        values = [columns[parent] for parent in parents]
        simulate_column = _simulate_categories if is_categorical[child] else _simulate_numbers
        columns.append(simulate_column(kind, values, row_count, rng, noise_rng))
    frame = {
        f"v{v}": np.array(list("abc"))[columns[v]] if is_categorical[v] else columns[v]
        for v in rng.permutation(variable_count)
    }
    return pd.DataFrame(frame), arcs


def simulate_age_example(
    row_count: int, seed: int, *, is_curved: bool = False, effect: float = 0.0
) -> pd.DataFrame:
    """Age drives a drug and death. The drug adds `effect` to the log odds of death."""
    rng = np.random.default_rng([seed, row_count])
    age = rng.uniform(20, 90, row_count)
    score = (age - 55) / 12
    drug = rng.logistic(size=row_count) < (2 * np.tanh(score) if is_curved else score)
    logits = (0.4 * score**2 + 0.6 * score - 2 if is_curved else score - 1) + effect * drug
    death = rng.logistic(size=row_count) < logits
    return pd.DataFrame({"age": age, "drug": drug.astype(int), "death": death.astype(int)})


def count_wrong_links(arcs: Iterable[Arc], true_arcs: Iterable[Arc]) -> tuple[int, int]:
    """Return the numbers of false and of missing edges, whatever their directions."""
    edges, true_edges = set(map(frozenset, arcs)), set(map(frozenset, true_arcs))
    return len(edges - true_edges), len(true_edges - edges)


def _standardise_values(values: Floats) -> Floats:
    return (values - values.mean()) / values.std()


def _draw_coefficient(rng: Generator) -> float:
    return rng.choice([-1, 1]) * rng.uniform(0.3, 1)


def _draw_effect(kind: str, parent: np.ndarray, rng: Generator) -> Floats:
    if parent.dtype.kind == "i":
        return _draw_coefficient(rng) * _standardise_values(rng.permutation(3)[parent])
    curve = _CURVES[rng.integers(len(_CURVES)) if kind == "curved" else 0]
    return _draw_coefficient(rng) * _standardise_values(curve(_standardise_values(parent)))


def _simulate_categories(
    kind: str, parents: list[np.ndarray], row_count: int, rng: Generator, noise_rng: Generator
) -> np.ndarray:
    logits = noise_rng.gumbel(size=(rng.integers(2, 4), row_count))
    for state_logits in logits[1:]:
        state_logits += rng.normal(0, 0.5) + sum(1.5 * _draw_effect(kind, x, rng) for x in parents)
    return logits.argmax(axis=0)


def _simulate_numbers(
    kind: str, parents: list[np.ndarray], row_count: int, rng: Generator, noise_rng: Generator
) -> Floats:
    effects = [_draw_effect(kind, parent, rng) for parent in parents]
    noise = noise_rng.normal(size=row_count) * rng.uniform(0.5, 1)
    if kind == "mixed":
        for codes in (parent for parent in parents if parent.dtype.kind == "i"):
            noise *= rng.uniform(0.7, 1.4, 3)[codes]
            effects = [
                effect if parent.dtype.kind == "i" else effect * rng.uniform(0.5, 1.5, 3)[codes]
                for effect, parent in zip(effects, parents, strict=True)
            ]
    values = sum(effects) + noise
    match rng.integers(7) if kind == "curved" else None:
        case 0 if len(parents) > 1:
            return values + _standardise_values(effects[0] * effects[1])
        case 1:
            return np.exp(0.7 * _standardise_values(values))
        case 2:
            return sum(effects) + 0.6 * noise_rng.standard_t(3, row_count)
        case 3:
            return np.maximum(_standardise_values(values) + 0.3, 0)
        case 4 if parents:
            return sum(effects) + noise * np.exp(0.6 * np.tanh(2 * effects[0]))
    return values
