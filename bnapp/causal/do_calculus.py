"""Pearl's three rules of do-calculus."""

from dataclasses import dataclass

from bnapp.causal import messages
from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.notation import format_distribution, format_path
from bnapp.causal.separation import Nodes, find_open_path
from bnapp.model.arguments import GraphLike, Names, to_graph, to_names
from bnapp.model.errors import InputError
from bnapp.model.variable import check_distinct


@dataclass(frozen=True)
class DoCalculusRule:
    number: int
    name: str
    equation: str
    into: tuple[str, ...]
    out_of: tuple[str, ...]
    """The rule's d-separation test removes the arcs into `into` and out of `out_of`."""
    open_path: str
    """The path that violates the rule's condition, or an empty string."""

    @property
    def applies(self) -> bool:
        return not self.open_path


@dataclass(frozen=True)
class DoCalculusResult:
    rules: tuple[DoCalculusRule, DoCalculusRule, DoCalculusRule]

    @property
    def table(self) -> DataFrame:
        rows = [(r.number, r.name, r.equation, r.applies, r.open_path) for r in self.rules]
        return build_frame(rows, ["rule", "name", "equation", "applies", "open path"])


def do_calculus(
    arcs: GraphLike, outcome: Names, change: Names, do: Names = (), given: Names = ()
) -> DoCalculusResult:
    """Test which rules of do-calculus can delete or exchange the variables in `change`.

    Each rule holds if X and W d-separate Y from Z in the graph without the arcs into X, and::

        1. P(y | do(x), z, w)     = P(y | do(x), w)      with no other arcs removed
        2. P(y | do(x), do(z), w) = P(y | do(x), z, w)   without the arcs out of Z
        3. P(y | do(x), do(z), w) = P(y | do(x), w)      without the arcs into Z ∖ An(W)

    Parameters
    ----------
    arcs
        The causal graph: (cause, effect) pairs, a graph or a network.
    outcome
        The variables Y.
    change
        The variables Z, to delete or to exchange between observation and intervention.
    do
        The variables X, which are intervened on in both sides of each equation.
    given
        The variables W, which are observed in both sides of each equation.

    Returns
    -------
    DoCalculusResult
        `rules`, each with `number`, `name`, `equation`, `applies`, `open_path`, `into` and
        `out_of`; and `table`, with the columns rule, name, equation, applies and "open path".

    Raises
    ------
    InputError
        If `outcome` or `change` is empty, or a variable has two roles.
    UnknownNameError
        If a variable is not in the graph.
    """
    graph, groups = to_graph(arcs), (outcome, change, do, given)
    y, z, x, w = (tuple(map(graph.check_variable, to_names(group))) for group in groups)
    if not y or not z:
        message = "Choose an outcome, and at least one variable to drop or exchange"
        raise InputError(f"{message}, not outcome={list(y)} and change={list(z)}.")
    check_distinct("variable in the rule", [*y, *z, *x, *w])

    def check_rule(number: int, equation: str, into: Nodes, out_of: Nodes) -> DoCalculusRule:
        name, heads = messages.RULE_NAMES[number - 1], (*x, *into)
        path = find_open_path(graph.remove_arcs(heads, out_of), z, y, [*x, *w])
        path_text = format_path(graph, path) if path else ""
        return DoCalculusRule(number, name, equation, heads, tuple(out_of), path_text)

    p_without_z, p_given_z = format_distribution(y, x, w), format_distribution(y, x, z + w)
    p_do_z, ancestors = format_distribution(y, x + z, w), graph.remove_arcs(x).ancestors(w)
    rule_1 = check_rule(1, f"{p_given_z} = {p_without_z}", (), ())
    rule_2 = check_rule(2, f"{p_do_z} = {p_given_z}", (), z)
    rule_3 = check_rule(3, f"{p_do_z} = {p_without_z}", [n for n in z if n not in ancestors], ())
    return DoCalculusResult((rule_1, rule_2, rule_3))
