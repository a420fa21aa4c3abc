"""Expressions over the observed distribution: construction, simplification and evaluation.

A sum binds its variables, so a name can be both free and bound in one expression.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import chain

import numpy as np

from bnapp.model.arrays import Floats


@dataclass(frozen=True)
class Probability:
    """P(variables | given)."""

    variables: tuple[str, ...]
    given: tuple[str, ...] = ()


@dataclass(frozen=True)
class Product:
    factors: tuple[Estimand, ...]


@dataclass(frozen=True)
class Sum:
    variables: tuple[str, ...]
    body: Estimand


@dataclass(frozen=True)
class Ratio:
    numerator: Estimand
    denominator: Estimand


type Estimand = Probability | Product | Sum | Ratio


def build_product(operands: Iterable[Estimand]) -> Estimand:
    """Return the flattened product, with sums last so that they need no brackets."""
    factors = [factor for operand in operands for factor in _get_factors(operand)]
    factors.sort(key=lambda factor: isinstance(factor, Sum))
    return factors[0] if len(factors) == 1 else Product(tuple(factors))


def build_sum(variables: Iterable[str], body: Estimand) -> Estimand:
    """Sum `body` over `variables`. Drop terms that sum to 1, and factor out constants."""
    bound_vars, factors = list(variables), list(_get_factors(body))
    use_counts = Counter(name for factor in factors for name in get_free_variables(factor))
    while unit_terms := [
        factor
        for factor in factors
        if isinstance(factor, Probability)
        and all(name in bound_vars and use_counts[name] == 1 for name in factor.variables)
    ]:
        for term in unit_terms:
            factors.remove(term)
            use_counts.subtract(get_free_variables(term))
            bound_vars = [name for name in bound_vars if name not in term.variables]
    summands = [factor for factor in factors if get_free_variables(factor).intersection(bound_vars)]
    constants = [factor for factor in factors if get_free_variables(factor).isdisjoint(bound_vars)]
    sum_factors = [Sum(tuple(bound_vars), build_product(summands))] if bound_vars else []
    return build_product([*constants, *sum_factors])


def build_ratio(numerator: Estimand, denominator: Estimand) -> Estimand:
    """Return the ratio, with common factors cancelled."""
    factors, divisors = list(_get_factors(numerator)), []
    for factor in _get_factors(denominator):
        if factor in factors:
            factors.remove(factor)
        else:
            divisors.append(factor)
    product = build_product(factors)
    return Ratio(product, build_product(divisors)) if divisors else product


def get_free_variables(estimand: Estimand) -> set[str]:
    if isinstance(estimand, Probability):
        return {*estimand.variables, *estimand.given}
    names = set().union(*map(get_free_variables, _get_operands(estimand)))
    return names - set(estimand.variables) if isinstance(estimand, Sum) else names


def get_variables(estimand: Estimand) -> set[str]:
    """Return the free and the bound variables."""
    return set().union(*map(get_free_variables, iter_terms(estimand)))


def iter_terms(estimand: Estimand) -> Iterator[Probability]:
    if isinstance(estimand, Probability):
        return iter([estimand])
    return chain.from_iterable(map(iter_terms, _get_operands(estimand)))


def evaluate_estimand(estimand: Estimand, tables: Floats, variables: Sequence[str]) -> Floats:
    """Evaluate `estimand` on positive joint `tables`, whose last axes are `variables`.

    The result has the same axes, with length 1 for each variable that is not free.
    """
    axes = {name: index - len(variables) for index, name in enumerate(variables)}

    @cache
    def compute_marginal(names: frozenset[str]) -> Floats:
        return tables.sum(tuple(axes[name] for name in axes if name not in names), keepdims=True)

    def evaluate_node(node: Estimand) -> Floats:
        match node:
            case Probability(names, given):
                joint = compute_marginal(frozenset(names + given))
                return joint / compute_marginal(frozenset(given))
            case Product(factors):
                return reduce(np.multiply, map(evaluate_node, factors))
            case Sum(names, body):
                return evaluate_node(body).sum(tuple(axes[name] for name in names), keepdims=True)
            case Ratio(numerator, denominator):
                return evaluate_node(numerator) / evaluate_node(denominator)

    return evaluate_node(estimand)


def _get_factors(estimand: Estimand) -> tuple[Estimand, ...]:
    return estimand.factors if isinstance(estimand, Product) else (estimand,)


def _get_operands(estimand: Product | Sum | Ratio) -> tuple[Estimand, ...]:
    if isinstance(estimand, Ratio):
        return estimand.numerator, estimand.denominator
    return (estimand.body,) if isinstance(estimand, Sum) else _get_factors(estimand)
