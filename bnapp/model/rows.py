"""Rows of conditional probability tables: one distribution per parent configuration."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bnapp.model.arrays import Floats, Ints
from bnapp.model.errors import InputError


def normalise_rows(
    values: Floats, widths: Ints, tolerance: float, build_error: Callable[[int, str], InputError]
) -> None:
    """Normalise consecutive rows of `widths` in place, if each sums to 1 within `tolerance`.

    For an invalid row, raise `build_error(row_index, reason)`. `reason` completes a sentence whose
    subject is the row's probabilities.
    """
    starts = widths.cumsum() - widths
    if not (values.min() >= 0 and values.max() < 1e300):
        cell = ((values >= 0) & (values < 1e300)).argmin()
        row = int(starts.searchsorted(cell, "right")) - 1
        raise build_error(row, f"include {values[cell]:g}. Each must be from 0 to 1.")
    totals = np.add.reduceat(values, starts)
    deviations = np.abs(totals - 1)
    if (max_deviation := deviations.max()) > tolerance + 1e-9:
        row = int((deviations > tolerance + 1e-9).argmax())
        suffix = f", give or take {tolerance} for rounding" if tolerance > 1e-4 else ""
        raise build_error(row, f"add up to {totals[row]:.7g}. They must add up to 1{suffix}.")
    # Rows within floating-point error stay unchanged, so that a saved network reloads as equal.
    if max_deviation > 1e-12:
        values /= np.where(deviations > 1e-12, totals, 1).repeat(widths)


def format_parent_configuration(
    states: Mapping[str, Sequence[str]], parents: Sequence[str], row: int
) -> str:
    """Return " given a = x, b = y" for table row `row`, or "" if there are no parents."""
    codes = np.unravel_index(row, [len(states[parent]) for parent in parents])
    parent_codes = zip(parents, map(int, codes), strict=True)
    terms = [f"{name} = {states[name][code]}" for name, code in parent_codes]
    return f" given {', '.join(terms)}" if terms else ""
