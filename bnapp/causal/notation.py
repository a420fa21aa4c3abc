"""Mathematical notation for estimands, probabilities, assignments and paths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from bnapp.causal.estimand import Estimand, Probability, Product, Ratio, Sum
from bnapp.causal.query import CausalQuery
from bnapp.model.formatting import format_exact
from bnapp.model.graph import Graph

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
)


@dataclass(frozen=True)
class Notation:
    """Symbols and %-templates. The defaults give plain text."""

    format_name: Callable[[str], str] = str
    prime: str = "′"
    bar: str = " | "
    times: str = " "
    do: str = "do(%s)"
    sum: str = "Σ[%s] %s"
    ratio: str = "(%s) / (%s)"
    brackets: str = "(%s)"


PLAIN_TEXT = Notation()
LATEX = Notation(
    format_name=lambda name: rf"\text{{{' '.join(name.split()).translate(_LATEX_ESCAPES)}}}",
    prime="'",
    bar=r" \mid ",
    times=r"\, ",
    do=r"\operatorname{do}(%s)",
    sum=r"\sum_{%s} %s",
    ratio=r"\frac{%s}{%s}",
    brackets=r"\Big(%s\Big)",
)


def format_equation(query: CausalQuery, estimand: Estimand, notation: Notation) -> str:
    """Format `query = estimand`. A bound variable that shadows another gets a prime."""

    def format_names(names: Sequence[str], primes: Mapping[str, int]) -> str:
        return ", ".join(notation.format_name(n) + notation.prime * primes[n] for n in names)

    def format_node(node: Estimand, primes: Mapping[str, int]) -> str:
        match node:
            case Probability(names, given):
                conditions = notation.bar * bool(given) + format_names(given, primes)
                return f"P({format_names(names, primes)}{conditions})"
            case Product(factors):
                texts = [format_node(factor, primes) for factor in factors]
                for index, factor in enumerate(factors[:-1]):
                    if isinstance(factor, Sum):
                        texts[index] = notation.brackets % texts[index]
                return notation.times.join(texts)
            case Sum(names, body):
                primes = {**primes, **{name: primes.get(name, -1) + 1 for name in names}}
                return notation.sum % (format_names(names, primes), format_node(body, primes))
            case Ratio(numerator, divisor):
                operands = format_node(numerator, primes), format_node(divisor, primes)
                return notation.ratio % operands

    primes = dict.fromkeys(query.variables, 0)
    intervention = notation.do % format_names(query.treatments, primes)
    conditions = ", ".join([intervention, *map(notation.format_name, query.given)])
    outcome = notation.format_name(query.outcome)
    return f"P({outcome}{notation.bar}{conditions}) = {format_node(estimand, primes)}"


def format_distribution(variables: Sequence[str], do: Sequence[str], given: Sequence[str]) -> str:
    """Format as `P(y | do(x), w)`."""
    conditions = ", ".join([*([f"do({', '.join(do)})"] if do else []), *given])
    return f"P({', '.join(variables)}{' | ' if conditions else ''}{conditions})"


def format_level(value: str | float) -> str:
    return value if isinstance(value, str) else format_exact(value)


def format_assignment(states: Mapping[str, str | float]) -> str:
    return ", ".join(f"{name} = {format_level(state)}" for name, state in states.items())


def format_path(graph: Graph, path: Sequence[str]) -> str:
    """Format as `a ← b → c`."""
    steps = (f" {'→' if a in graph.parents(b) else '←'} {b}" for a, b in pairwise(path))
    return path[0] + "".join(steps)
