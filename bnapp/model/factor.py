"""Factors: non-negative functions of the joint states of discrete variables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bnapp.model.arrays import Floats, freeze_array
from bnapp.model.errors import InputError, build_name_error
from bnapp.model.formatting import format_list
from bnapp.model.limits import check_table_size
from bnapp.model.variable import Variable

if TYPE_CHECKING:
    import pandas as pd

VALUE_COLUMN = "Value"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Factor:
    """An immutable table of non-negative numbers over the joint states of some variables.

    `left * right` is the factor product, with states matched by label. `factor[assignment]` is
    the value at a mapping that gives a state for every variable.

    Parameters
    ----------
    states
        The state labels of each variable, in axis order.
    values
        Finite non-negative numbers: with one axis per variable, or flat with the last variable
        varying fastest, or with one row per configuration of all variables but the last.

    Attributes
    ----------
    variables
        The variable names, in axis order.
    values
        A read-only array with one axis per variable.
    table
        A data frame with one column per variable and a `Value` column.

    Raises
    ------
    InputError
        If the labels are not distinct strings, or `values` has the wrong shape or a negative or
        non-finite entry.
    TooLargeError
        If the factor exceeds 50 variables or 50 million cells.
    """

    variables: tuple[str, ...]
    values: Floats
    _variables: Mapping[str, Variable]

    def __init__(self, states: Mapping[str, Sequence[str]], values: ArrayLike) -> None:
        variables = {name: Variable(name, labels) for name, labels in states.items()}
        array = validate_values("The factor", values, list(map(len, variables.values())))
        vars(self).update(variables=tuple(variables), values=array, _variables=variables)

    def states(self, name: str) -> tuple[str, ...]:
        """Return the state labels of a variable.

        Parameters
        ----------
        name
            A variable of the factor.

        Returns
        -------
        tuple of str
            The labels, in axis order.

        Raises
        ------
        UnknownNameError
            If `name` is not a variable of the factor.
        """
        return self._get_variable(name).states

    def __mul__(self, other: Factor) -> Factor:
        states = self._get_states(self.variables)
        for name, labels in other._get_states(other.variables).items():
            if set(states.setdefault(name, labels)) != set(labels):
                raise InputError(
                    f"{name!r} has the states {format_list(states[name])} in one factor and "
                    f"{format_list(labels)} in the other. Give both the same states."
                )
        check_table_size("The product", map(len, states.values()))
        with np.errstate(over="ignore"):
            return Factor(states, self._align_values(states) * other._align_values(states))

    def sum_out(self, *names: str) -> Factor:
        """Marginalise variables out of the factor.

        Parameters
        ----------
        *names
            The variables to sum over.

        Returns
        -------
        Factor
            A factor over the remaining variables.

        Raises
        ------
        UnknownNameError
            If a name is not a variable of the factor.
        """
        axes = tuple(map(self.variables.index, self._get_states(names)))
        states = self._get_states(name for name in self.variables if name not in names)
        return Factor(states, self.values.sum(axis=axes))

    def condition(self, given: Mapping[str, str]) -> Factor:
        """Slice the factor at fixed states, without normalising.

        Parameters
        ----------
        given
            The state of each variable to fix.

        Returns
        -------
        Factor
            A factor over the variables that are not in `given`.

        Raises
        ------
        UnknownNameError
            If a variable or state is not in the factor.
        """
        codes = {name: self._get_variable(name).index(state) for name, state in given.items()}
        index = tuple(codes.get(name, slice(None)) for name in self.variables)
        states = self._get_states(name for name in self.variables if name not in given)
        return Factor(states, self.values[index])

    def normalise(self) -> Factor:
        """Divide the values by their sum.

        Returns
        -------
        Factor
            A factor whose values sum to 1.

        Raises
        ------
        InputError
            If every value is zero.
        """
        if (total := self.values.sum()) == 0:
            raise InputError("Every value in the factor is zero, so it cannot be normalised.")
        return Factor(self._get_states(self.variables), self.values / total)

    def reorder(self, names: Sequence[str]) -> Factor:
        """Transpose the axes.

        Parameters
        ----------
        names
            The variables to put first. The others follow in their current order.

        Returns
        -------
        Factor
            The same function with the new axis order.

        Raises
        ------
        UnknownNameError
            If a name is not a variable of the factor.
        """
        states = self._get_states([*names, *self.variables])
        return Factor(states, self._align_values(states))

    def __getitem__(self, assignment: Mapping[str, str]) -> float:
        remainder = self.condition(assignment)
        if remainder.variables:
            raise InputError(f"`assignment` has no state for {format_list(remainder.variables)}.")
        return float(remainder.values)

    @property
    def table(self) -> pd.DataFrame:
        """One column per variable and a `Value` column. The last variable varies fastest."""
        import pandas as pd

        frame, shape = pd.DataFrame(index=range(self.values.size)), self.values.shape
        grid: Sequence[np.ndarray] = np.indices(shape, sparse=True)
        for name, codes in zip(self.variables, grid, strict=True):
            frame[name] = np.broadcast_to(np.array(self.states(name), object)[codes], shape).ravel()
        frame.insert(len(frame.columns), VALUE_COLUMN, self.values.ravel(), allow_duplicates=True)
        return frame

    def __reduce__(self) -> tuple[Any, ...]:
        # The default reduction would restore a writeable array.
        return Factor, (self._get_states(self.variables), self.values)

    def __repr__(self) -> str:
        return f"Factor({', '.join(self.variables)})"

    def _get_variable(self, name: str) -> Variable:
        if name not in self._variables:
            raise build_name_error("variable", name, self._variables)
        return self._variables[name]

    def _get_states(self, names: Iterable[str]) -> dict[str, tuple[str, ...]]:
        return {name: self.states(name) for name in names}

    def _align_values(self, states: Mapping[str, Sequence[str]]) -> Floats:
        """Permute states and axes so that `values` broadcasts against a table over `states`."""
        values = self.values
        for axis, (name, variable) in enumerate(self._variables.items()):
            if variable.states != states[name]:
                values = values.take([variable.index(state) for state in states[name]], axis)
        order = [self.variables.index(name) for name in states if name in self._variables]
        shape = [len(labels) if name in self._variables else 1 for name, labels in states.items()]
        return values.transpose(order).reshape(shape)


def validate_values(label: str, values: ArrayLike, shape: Sequence[int]) -> Floats:
    """Return `values` as a read-only array of `shape`. They must be finite and non-negative."""
    array = freeze_array(flatten_values(label, values, shape))
    if not (array.min() >= 0 and array.max() < np.inf):
        value = array[~((array >= 0) & (array < np.inf))][0]
        raise InputError(f"{label} contains a negative, missing or infinite number: {value:g}.")
    return array.reshape(shape)


def flatten_values(label: str, values: ArrayLike, shape: Sequence[int]) -> Floats:
    """Flatten `values`, which must be flat, of `shape`, or a matrix with `shape[-1]` columns."""
    cell_count = check_table_size(label, shape)
    try:
        array = np.asarray(values, float)
    except TypeError, ValueError:
        raise InputError(f"{label} must be a numeric array, not {values!r:.60}.") from None
    matrix_shape = (cell_count // shape[-1], shape[-1]) if shape else ()
    if array.shape not in ((cell_count,), tuple(shape), matrix_shape):
        raise InputError(f"{label} needs the shape {tuple(shape)}, and has {array.shape}.")
    return array.ravel()
