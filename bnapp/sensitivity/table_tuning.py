"""The change to one table that meets a goal with the minimum CD distance.

The problem is that of Chan and Darwiche (2004). With t the table and c the gradient of
P(target, evidence) - goal P(evidence), signed so that c.t < 0, the goal is met when c.t' = 0.
Any table within distance log(1 + r) of t is proportional to t + r z, where 0 <= z <= t and every
row of z has the same sum m. So r = -c.t / c.z, and the optimal z fills each row's cells in
descending order of c, up to the m at which c.z stops increasing.
"""

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.sensitivity.parameters import Segments

# With a larger r, an apparent solution is rounding error.
_MAX_RATIO = 1e10


def find_nearest_table(table: Floats, gradient: Floats) -> Floats | None:
    """Return t' for t = `table` and c = `gradient`, or None if no finite distance suffices.

    Zero entries remain zero.
    """
    old_rows, gradient = table.reshape(-1, table.shape[-1]), gradient.reshape(-1, table.shape[-1])
    order = np.argsort(-gradient, axis=1)
    old_rows, gradient = (np.take_along_axis(array, order, 1) for array in (old_rows, gradient))
    cdf, slope_changes = old_rows.cumsum(axis=1), np.diff(gradient, axis=1)

    breakpoints = np.argsort(cdf[:, :-1], axis=None)
    slopes = gradient[:, 0].sum() + slope_changes.ravel()[breakpoints].cumsum()
    if not (slopes <= 0).any():
        return None
    mass = cdf[:, :-1].ravel()[breakpoints[np.argmax(slopes <= 0)]]
    increment = np.clip(mass - (cdf - old_rows), 0, old_rows)

    # Cells with equal gradients keep their ratios, so a row without influence is unchanged.
    is_group_start = np.ones(old_rows.shape, bool)
    is_group_start[:, 1:] = slope_changes < -1e-11 * np.abs(gradient).max(axis=1, keepdims=True)
    groups = Segments.from_lengths(np.diff(np.flatnonzero(is_group_start), append=old_rows.size))
    group_masses = groups.sum_values(old_rows.ravel())
    fractions = groups.sum_values(increment.ravel()) / np.where(group_masses, group_masses, 1)
    increment = old_rows * groups.repeat_values(fractions).reshape(old_rows.shape)

    deficit, gain = -(gradient * old_rows).sum(), (gradient * increment).sum()
    if not 0 < deficit < _MAX_RATIO * gain:
        return None
    new_rows = old_rows + deficit / gain * increment
    has_influence = is_group_start[:, 1:].any(axis=1, keepdims=True)
    new_rows = np.where(has_influence, new_rows / new_rows.sum(axis=1, keepdims=True), old_rows)
    return np.take_along_axis(new_rows, order.argsort(axis=1), 1).reshape(table.shape)
