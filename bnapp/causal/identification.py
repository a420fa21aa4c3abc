"""Identification of an effect by the simplest criterion that applies."""

from dataclasses import dataclass, replace

from bnapp.causal import adjustment_sets, messages
from bnapp.causal.estimand import Estimand, Probability, Product, Sum, get_variables
from bnapp.causal.frames import DataFrame, build_frame
from bnapp.causal.id_algorithm import Hedge, derive_estimand, is_identifiable
from bnapp.causal.methods import IdentificationKind
from bnapp.causal.notation import LATEX, PLAIN_TEXT, format_equation
from bnapp.causal.query import CausalQuery
from bnapp.causal.separation import find_open_path
from bnapp.model.arguments import GraphLike, Names, to_names

# An estimand is simplified only if its variable count is in this range.
_MIN_SIMPLIFIED_VARIABLES, _MAX_SIMPLIFIED_VARIABLES = 6, 80


@dataclass(frozen=True)
class Identification:
    query: CausalQuery
    kind: IdentificationKind
    estimand: Estimand | None = None
    adjust: tuple[str, ...] = ()
    through: tuple[str, ...] = ()
    """The front-door set."""
    hedge: Hedge | None = None

    @property
    def identifiable(self) -> bool:
        return self.estimand is not None

    @property
    def formula(self) -> str:
        return format_equation(self.query, self.estimand, PLAIN_TEXT) if self.estimand else ""

    @property
    def latex(self) -> str:
        return format_equation(self.query, self.estimand, LATEX) if self.estimand else ""

    @property
    def obstacle(self) -> str:
        return messages.describe_hedge(self.hedge) if self.hedge else ""

    @property
    def label(self) -> str:
        return messages.describe_criterion(self)

    @property
    def sentence(self) -> str:
        return messages.describe_identification(self)

    @property
    def table(self) -> DataFrame:
        row = str(self.kind), self.formula, self.obstacle
        return build_frame([row], ["answer", "formula", "obstacle"])


def identify(
    arcs: GraphLike,
    treatment: Names,
    outcome: str,
    adjust: Names | None = None,
    hidden: Names = (),
    given: Names = (),
) -> Identification:
    """Decide whether P(outcome | do(treatment), given) follows from the observed distribution.

    The criteria are tried in order: no causal path, no confounding, adjustment, the front door,
    and the complete ID algorithm of Shpitser and Pearl. No data is needed.

    Parameters
    ----------
    arcs
        The causal graph: (cause, effect) pairs, a graph or a network.
    treatment
        The variable to intervene on, or several.
    outcome
        The outcome variable.
    adjust
        An adjustment set to validate and use. None selects the most efficient minimal set.
    hidden
        The variables of the graph that are not measured.
    given
        The variables that define a subgroup.

    Returns
    -------
    Identification
        `identifiable`; `kind` and `label`, the criterion; `estimand`, with its text in `formula`
        and `latex`; `adjust`, the adjustment set; `through`, the front-door set; `hedge` and
        `obstacle`, the reason if the effect is not identifiable; `query`; `sentence`; and `table`,
        with the columns answer, formula and obstacle.

    Raises
    ------
    InputError
        If `adjust` is invalid, or a query variable is hidden or has two roles.
    UnknownNameError
        If a variable is not in the graph.
    CycleError
        If `arcs` contains a cycle.
    TooLargeError
        If the query variables and their ancestors exceed 500, or the formula exceeds 5,000 terms.
    """
    return identify_query(CausalQuery.from_arcs(arcs, treatment, outcome, given, hidden), adjust)


def identify_query(query: CausalQuery, adjust: Names | None = None) -> Identification:
    graph, x, y, w = query.graph, query.treatments, (query.outcome,), query.given
    if adjust is not None:
        z = tuple(name for name in dict.fromkeys(to_names(adjust)) if name not in w)
        adjustment_sets.check_adjustment_set(query, z)
    elif not find_open_path(graph.remove_arcs(into=set(x) - graph.ancestors(w)), x, y, w):
        return Identification(query, IdentificationKind.NO_PATH, Probability(y, w))
    elif not find_open_path(graph.remove_arcs(out_of=x), x, y, w):
        z = ()
    elif (default_set := adjustment_sets.find_default_set(query)) is not None:
        z = default_set
    else:
        return _identify_without_adjustment(query)
    if not z:
        return Identification(query, IdentificationKind.UNCONFOUNDED, Probability(y, x + w))
    body = Product((Probability(y, x + z + w), Probability(z, w)))
    return Identification(query, IdentificationKind.ADJUSTMENT, Sum(z, body), z)


def _identify_without_adjustment(query: CausalQuery) -> Identification:
    if front_door_sets := adjustment_sets.find_front_door_sets(query).found:
        x, m, y = query.treatments, front_door_sets[0], (query.outcome,)
        mediator_effect = Sum(x, Product((Probability(y, x + m), Probability(x))))
        body = Product((Probability(m, x), mediator_effect))
        return Identification(query, IdentificationKind.FRONT_DOOR, Sum(m, body), through=m)
    if isinstance(result := derive_estimand(query), Hedge):
        return Identification(query, IdentificationKind.UNIDENTIFIABLE, hedge=result)
    return Identification(query, IdentificationKind.ID_ALGORITHM, _simplify_estimand(query, result))


def _simplify_estimand(query: CausalQuery, estimand: Estimand) -> Estimand:
    """Hide each covariate that identification does not need, to reduce the estimand's table."""
    if not _MIN_SIMPLIFIED_VARIABLES <= len(get_variables(estimand)) <= _MAX_SIMPLIFIED_VARIABLES:
        return estimand
    for name in filter(query.covariates.__contains__, query.graph.order):
        if is_identifiable(candidate := replace(query, hidden=query.hidden | {name})):
            query = candidate
    reduced_estimand = derive_estimand(query)
    assert not isinstance(reduced_estimand, Hedge)
    return min(estimand, reduced_estimand, key=lambda formula: len(get_variables(formula)))
