"""Layout from explicit node positions, with edges routed around other nodes."""

from functools import lru_cache

import numpy as np

from bnapp.charts.layout import Edge, GraphLayout, Point, Route, Size
from bnapp.model.arrays import Floats

_GAP = 12
_DETOUR_OFFSETS = tuple(sign * offset for offset in (45, 70, 100, 140, 190) for sign in (1, -1))
_SAMPLE_FRACTIONS = np.linspace(0, 1, 16)[:, None, None]
# Overlap tests are quadratic, and above these node counts single edges are illegible anyway.
_MAX_OBSTACLES = 100
_MAX_SAMPLED_NODES = 300


@lru_cache(maxsize=64)
def compute_manual_layout(
    sizes: tuple[Size, ...], edges: tuple[Edge, ...], positions: tuple[Point | None, ...]
) -> GraphLayout:
    """Lay out nodes at `positions`. Nodes whose position is None are appended in rows below."""
    extents = np.array(sizes) / 2
    is_fixed = np.array([position is not None for position in positions])
    centres = np.array([position or (0, 0) for position in positions], float)
    centres[is_fixed] *= _compute_scale(centres[is_fixed], extents[is_fixed])
    left = x = (centres - extents)[is_fixed, 0].min()
    right, y = (centres + extents)[is_fixed].max(axis=0) + np.array([0, 3 * _GAP])
    for node in np.flatnonzero(~is_fixed):
        centres[node] = np.array([x, y]) + extents[node]
        x += 2 * (extents[node, 0] + _GAP)
        if x > max(right, left + 600):
            x, y = left, y + 2 * (extents[~is_fixed, 1].max() + _GAP)
    routes = tuple(route_edge(centres, extents, edge) for edge in edges)
    return GraphLayout(tuple(map(tuple, centres.tolist())), routes)


def route_edge(centres: Floats, extents: Floats, edge: Edge, is_bent: bool = False) -> Route:
    """Return the route of `edge`, border to border, with the smallest collision-free detour.

    `extents` are half the nodes' sizes. `is_bent` forces a detour, so that the route is visible
    beside the reverse edge.
    """
    start, end = centres[list(edge)]
    normal = (end - start)[::-1] * (1, -1) / (float(np.hypot(*(end - start))) or 1)
    obstacles = np.delete(np.arange(len(centres)), edge)

    def build_path(offset: float) -> Floats:
        bends = [start + fraction * (end - start) + offset * normal for fraction in (0.15, 0.85)]
        return np.array([start, *(bends if offset else []), end])

    def count_collisions(points: Floats) -> int:
        samples = (points[:-1] + _SAMPLE_FRACTIONS * np.diff(points, axis=0)).reshape(-1, 1, 2)
        return int((abs(samples - centres[obstacles]) < extents[obstacles] + 5).all(axis=-1).sum())

    points = build_path(_DETOUR_OFFSETS[0] if is_bent else 0)
    if len(centres) <= _MAX_OBSTACLES and count_collisions(points):
        detour = min(map(build_path, _DETOUR_OFFSETS), key=count_collisions)
        # A detour that still collides is less legible than the straight route.
        points = points if count_collisions(detour) and not is_bent else detour
    for index, inner_index, node in ((0, 1, edge[0]), (-1, -2, edge[1])):
        direction = points[inner_index] - centres[node]
        points[index] = centres[node] + direction / max((abs(direction) / extents[node]).max(), 1)
    return tuple(map(tuple, points.tolist()))


def _compute_scale(centres: Floats, extents: Floats) -> float:
    """Return the factor that separates the nodes if most overlap: other tools draw them smaller."""
    if len(centres) < 3:
        return 1
    sample = slice(_MAX_SAMPLED_NODES)
    distances = np.abs(centres[sample, None] - centres) / (extents[sample, None] + extents)
    clearances = distances.max(axis=-1)
    min_clearances = np.where(clearances > 0, clearances, np.inf).min(axis=1)
    quantile = float(np.quantile(min_clearances.clip(max=10), 0.6, method="lower"))
    return 1 if quantile >= 1 else 1.15 / max(float(min_clearances.min()), quantile / 2)
