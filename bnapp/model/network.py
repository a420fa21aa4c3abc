"""The immutable Bayesian network."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bnapp.model.arrays import Floats, Ints, compute_digest, freeze_array
from bnapp.model.compilation import fits_table_limit, get_compiled_table
from bnapp.model.cpds import RegressionCPD
from bnapp.model.errors import InputError
from bnapp.model.factor import Factor, flatten_values
from bnapp.model.graph import Arc, Graph
from bnapp.model.immutable import FrozenDict, freeze_value
from bnapp.model.numeric import NumericScale
from bnapp.model.validation import check_distributions, join_tables
from bnapp.model.variable import Variable, check_distinct

if TYPE_CHECKING:
    from bnapp.model.recipe import Recipe

type _LabelsByVariable = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class NetworkStructure:
    """The cache key of a plan: each variable's state count, and its family as variable indices."""

    sizes: tuple[int, ...]
    families: tuple[tuple[int, ...], ...]

    @cached_property
    def state_offsets(self) -> tuple[int, ...]:
        """Each variable's offset in a vector over all states, followed by the vector's length."""
        return tuple(accumulate(self.sizes, initial=0))

    @cached_property
    def state_starts(self) -> Ints:
        return freeze_array(self.state_offsets[:-1], np.intp)

    @cached_property
    def state_variable_indices(self) -> Ints:
        """The variable index of each entry in a vector over all states."""
        return freeze_array(np.repeat(np.arange(len(self.sizes)), self.sizes), np.intp)

    @cached_property
    def _hash(self) -> int:
        return hash((self.sizes, self.families))

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Network:
    """An immutable Bayesian network: a graph with a probability table per variable.

    The joint distribution is the product of the conditional tables P(variable | parents). The
    states of a numeric variable are bins. A variable that has a regression needs no table: one is
    computed from the regression when it is first used.

    Parameters
    ----------
    states
        The state labels of each variable. The key order is the order of `variables`.
    parents
        The parents of each variable. A root may be omitted.
    tables
        The table of each variable, with one axis per parent, in order, and a last axis for the
        variable, along which it sums to 1. It may also be flat, or have one row per parent
        configuration.
    recipe
        The encoding of raw columns as these states, if the network was learned from data.
    tolerance
        The largest deviation of a row's sum from 1. Rows within it are normalised.
    scales
        The bins of each numeric variable.
    regressions
        The regression of some variables on the values of their parents.

    Attributes
    ----------
    variables
        The variable names.
    arcs
        The pairs (parent, child).
    graph
        The `Graph` of the variables and arcs.
    parameters
        All tables, flattened and concatenated in the order of `variables`. Read-only.
    recipe
        The `recipe` argument.
    scales, regressions
        Those arguments, read-only.
    fingerprint
        A digest that is equal for networks with the same names, states, arcs and parameters.

    Raises
    ------
    CycleError
        If the parents form a directed cycle.
    UnknownNameError
        If `parents` or `tables` names a variable that is not in `states`.
    TooLargeError
        If there are more than 20,000 variables, or a table exceeds 50 million cells.
    InputError
        If a table is absent or has the wrong shape, or a row is not a probability distribution.
    """

    graph: Graph
    variables: tuple[str, ...]
    recipe: Recipe | None
    scales: Mapping[str, NumericScale]
    regressions: Mapping[str, RegressionCPD]
    _given_parameters: Floats
    _given_offsets: Mapping[str, int]
    _variables: Mapping[str, Variable]
    _indices: Mapping[str, int]
    _shapes: Sequence[tuple[int, ...]]

    def __init__(
        self,
        states: Mapping[str, Sequence[str]],
        parents: Mapping[str, Sequence[str]],
        tables: Mapping[str, ArrayLike],
        recipe: Recipe | None = None,
        tolerance: float = 1e-6,
        *,
        scales: Mapping[str, NumericScale] | None = None,
        regressions: Mapping[str, RegressionCPD] | None = None,
    ) -> None:
        if not states:
            raise InputError("`states` is empty. A network needs at least one variable.")
        for name, parent_names in parents.items():
            if len(parent_names) > 1:
                check_distinct(f"parent of {name!r}", parent_names)
        graph = Graph(states, [(parent, name) for name in parents for parent in parents[name]])
        variables = {name: Variable(name, labels) for name, labels in states.items()}
        scales, regressions = FrozenDict(scales or {}), FrozenDict(regressions or {})
        if scales or regressions or tables.keys() != states.keys():
            check_distributions(graph, variables, tables, scales, regressions)
        sizes = {name: len(variable.states) for name, variable in variables.items()}
        shapes = [tuple(map(sizes.__getitem__, (*parents.get(name, ()), name))) for name in states]
        flat_tables = {
            name: flatten_values(f"The table of {name!r}", tables[name], shape)
            for name, shape in zip(states, shapes, strict=True)
            if name in tables
        }
        parameters = join_tables(graph, variables, flat_tables, tolerance)
        offsets = dict(
            zip(flat_tables, accumulate(map(len, flat_tables.values()), initial=0), strict=False)
        )
        indices = {name: index for index, name in enumerate(states)}
        fields = vars(self)
        fields.update(graph=graph, variables=graph.variables, recipe=recipe)
        fields.update(scales=scales, regressions=regressions)
        fields.update(_variables=variables, _indices=indices, _shapes=shapes)
        fields.update(_given_parameters=parameters, _given_offsets=offsets)

    @cached_property
    def parameters(self) -> Floats:
        """All tables, flattened and concatenated in the order of `variables`."""
        if len(self._given_offsets) == len(self.variables):
            return self._given_parameters
        # A table that is too large is rejected before any other is compiled.
        tables = {name: self.table(name) for name in sorted(self.variables, key=self.can_compile)}
        return freeze_value(np.concatenate([tables[name].ravel() for name in self.variables]))

    @cached_property
    def _offsets(self) -> tuple[int, ...]:
        return tuple(accumulate(map(math.prod, self._shapes), initial=0))

    @property
    def arcs(self) -> tuple[Arc, ...]:
        """The pairs (parent, child)."""
        return self.graph.arcs

    def index(self, name: str) -> int:
        """Return the index of a variable.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        int
            The index in `variables`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        return self._indices[self.graph.check_variable(name)]

    def get_variable(self, name: str) -> Variable:
        """Return a variable with its states.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        Variable
            It has `name`, `states`, and `index(state)` for the code of a state.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        return self._variables[self.graph.check_variable(name)]

    def states(self, name: str) -> tuple[str, ...]:
        """Return the state labels of a variable.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        tuple of str
            The labels, in the order of the table's last axis.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        return self.get_variable(name).states

    def parents(self, name: str) -> tuple[str, ...]:
        """Return the parents of a variable.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        tuple of str
            The parents, in the order of the table's axes.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        return self.graph.parents(name)

    def children(self, name: str) -> tuple[str, ...]:
        """Return the children of a variable.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        tuple of str
            The children, in the order of `variables`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        return self.graph.children(name)

    def get_family(self, name: str) -> tuple[str, ...]:
        """Return the variables on the axes of a table.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        tuple of str
            The parents, followed by `name`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        return (*self.parents(name), name)

    def table(self, name: str) -> Floats:
        """Return the conditional probability table of a variable.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        numpy.ndarray
            A read-only array with one axis per parent and a last axis for the variable.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        TooLargeError
            If the table of a regression would exceed a million cells.
        """
        shape = self._shapes[self.index(name)]
        if (start := self._given_offsets.get(name)) is not None:
            return self._given_parameters[start : start + math.prod(shape)].reshape(shape)
        return get_compiled_table(self, name)

    def has_given_table(self, name: str) -> bool:
        """Return whether a variable's table was given, rather than computed from a regression.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        bool
            Whether `name` is a key of the argument `tables`.
        """
        return name in self._given_offsets

    def can_compile(self, name: str) -> bool:
        """Return whether `table(name)` is within the size limit.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        bool
            False only for a regression whose table would exceed a million cells.
        """
        return name in self._given_offsets or fits_table_limit(self._shapes[self.index(name)])

    def slice_table(self, flat: Floats, name: str) -> Floats:
        """Select one table's entries from an array that is aligned with `parameters`.

        Parameters
        ----------
        flat
            An array whose first axis has one entry per parameter.
        name
            A variable of the network.

        Returns
        -------
        numpy.ndarray
            A view with the table's axes, followed by the other axes of `flat`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        index = self.index(name)
        entries = flat[self._offsets[index] : self._offsets[index + 1]]
        return entries.reshape(self._shapes[index] + flat.shape[1:])

    def slice_states(self, flat: Floats, name: str) -> Floats:
        """Select one variable's entries from an array over all states.

        Parameters
        ----------
        flat
            An array whose first axis has one entry per state of each variable.
        name
            A variable of the network.

        Returns
        -------
        numpy.ndarray
            A view whose first axis has one entry per state of `name`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        offsets, index = self.structure.state_offsets, self.index(name)
        return flat[offsets[index] : offsets[index + 1]]

    def factor(self, name: str) -> Factor:
        """Return the table of a variable as a factor.

        Parameters
        ----------
        name
            A variable of the network.

        Returns
        -------
        Factor
            P(name given its parents), over the parents followed by `name`.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the network.
        """
        return Factor({axis: self.states(axis) for axis in self.get_family(name)}, self.table(name))

    def with_tables(self, tables: Mapping[str, ArrayLike]) -> Network:
        """Return a copy with some tables replaced.

        Parameters
        ----------
        tables
            The new table of each variable to change, as for the constructor.

        Returns
        -------
        Network
            A network with the same states, arcs and recipe. A replaced table's regression is
            removed.

        Raises
        ------
        InputError
            If a name is unknown, a shape is wrong, or a row is not a probability distribution.
        """
        arguments = self.to_arguments()
        arguments["tables"] |= tables
        arguments["regressions"] = {k: v for k, v in self.regressions.items() if k not in tables}
        return Network(**arguments)

    def to_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments, from which to build a modified network.

        Returns
        -------
        dict
            `recipe`, and new dictionaries `states`, `parents`, `tables` (only those that were
            given), `scales` and `regressions`.
        """
        return {
            "states": {name: variable.states for name, variable in self._variables.items()},
            "parents": {name: self.graph.parents(name) for name in self.variables},
            "tables": {name: self.table(name) for name in self._given_offsets},
            "recipe": self.recipe,
            "scales": dict(self.scales),
            "regressions": dict(self.regressions),
        }

    def to_dicts(self) -> tuple[_LabelsByVariable, _LabelsByVariable, dict[str, Floats]]:
        """Return the network as plain tables, with those of its regressions compiled.

        Returns
        -------
        tuple of dict
            New dictionaries `states`, `parents` and `tables`. The arrays are read-only.
        """
        arguments, tables = self.to_arguments(), {name: self.table(name) for name in self.variables}
        return arguments["states"], arguments["parents"], tables

    @cached_property
    def structure(self) -> NetworkStructure:
        """The state counts (`sizes`) and the `families` as variable indices."""
        get_index = self._indices.__getitem__
        families = tuple(tuple(map(get_index, self.get_family(name))) for name in self.variables)
        return NetworkStructure(tuple(map(len, self._variables.values())), families)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the names, states, arcs, tables, bins and regressions."""
        parts: list[object] = [self._variables, self.arcs, self._given_parameters]
        for name in self.variables if self.scales or self.regressions else ():
            parts += [name in self._given_offsets, self.regressions.get(name)]
            parts += vars(self.scales[name]).values() if name in self.scales else ()
        return compute_digest(*parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        # The default reduction would restore a writeable array.
        return partial(Network, **self.to_arguments()), ()

    def __repr__(self) -> str:
        return f"Network({len(self.variables)} variables, {len(self.arcs)} arcs)"
