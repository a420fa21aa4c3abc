"""Layered graph layout, after Sugiyama, Tagawa and Toda (1981).

Nodes are assigned to layers of bounded width, a long edge gets a waypoint in each layer that it
spans, barycentre sweeps order each layer to reduce crossings, and isotonic regression positions
each node near its neighbours. Nodes are indices, so the shared cache stores no user's names.
"""

import math
import random
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from typing import NamedTuple

type Point = tuple[float, float]
type Route = tuple[Point, ...]
type Size = tuple[int, int]
type Edge = tuple[int, int]
type Layers = list[list[int]]
type Adjacency = list[list[int]]

_NODE_GAP = 20
_WAYPOINT_GAP = 9
_LAYER_GAP = 40
_MIN_LAYER_WIDTH = 1000
# Above this node count, the long edges from one node share their waypoints.
_BUNDLING_THRESHOLD = 30
_MAX_WAYPOINTS = 20_000
_SWEEP_BUDGET = 12_000


class GraphLayout(NamedTuple):
    """Coordinates in pixels, with y downward. A route runs between the borders of two nodes."""

    centres: tuple[Point, ...]
    routes: tuple[Route, ...]


@lru_cache(maxsize=64)
def compute_layered_layout(sizes: tuple[Size, ...], edges: tuple[Edge, ...]) -> GraphLayout:
    """Lay out a non-empty graph so that every edge points downward and no nodes overlap."""
    levels = _assign_levels(sizes, edges)
    paths = _insert_waypoints(levels, edges)
    segments = list(dict.fromkeys(segment for path in paths for segment in pairwise(path)))
    parents, children = _build_adjacency(len(levels), segments)
    layers = _order_layers(levels, parents, children)
    widths = [w + _NODE_GAP for w, _ in sizes] + [_WAYPOINT_GAP] * (len(levels) - len(sizes))
    xs = _assign_x_coordinates(layers, widths, [p + children[i] for i, p in enumerate(parents)])

    tops, bottoms = [0.0], []
    for layer in layers:
        bottoms.append(tops[-1] + max(sizes[node][1] for node in layer if node < len(sizes)))
        span = max((abs(xs[node] - xs[end]) for node in layer for end in children[node]), default=0)
        tops.append(bottoms[-1] + _LAYER_GAP + min(span / 20, _LAYER_GAP))

    def get_port_x(node: int, neighbour: int, neighbours: list[int]) -> float:
        """Space the edges along the border of `node`, in the order of their other ends."""
        rank = bisect_right(neighbours, xs[neighbour], key=xs.__getitem__) - len(neighbours) / 2
        return xs[node] + (rank - 0.5) * min(22, 0.8 * sizes[node][0] / len(neighbours))

    for neighbours in (*parents, *children):
        neighbours.sort(key=xs.__getitem__)
    routes = []
    for start, *waypoints, end in paths:
        x = get_port_x(start, [*waypoints, end][0], children[start])
        route = [(x, tops[levels[start]] + sizes[start][1])]
        if route[0][1] < bottoms[levels[start]]:
            route.append((x, bottoms[levels[start]]))
        for node in waypoints:
            route += [(xs[node], tops[levels[node]]), (xs[node], bottoms[levels[node]])]
        x, y = get_port_x(end, [start, *waypoints][-1], parents[end]), tops[levels[end]]
        if abs(x - route[-1][0]) > 1.5 * (y - route[-1][1]):
            # Bend a nearly horizontal edge downward at its end, so that its arrowhead is visible.
            route.append((x - math.copysign(8, x - route[-1][0]), y - 16))
        routes.append((*route, (x, y)))
    centres = [(xs[node], tops[levels[node]] + size[1] / 2) for node, size in enumerate(sizes)]
    return GraphLayout(tuple(centres), tuple(routes))


def _build_adjacency(node_count: int, edges: Sequence[Edge]) -> tuple[Adjacency, Adjacency]:
    parents: Adjacency = [[] for _ in range(node_count)]
    children: Adjacency = [[] for _ in range(node_count)]
    for tail, head in edges:
        parents[head].append(tail)
        children[tail].append(head)
    return parents, children


def _assign_levels(sizes: Sequence[Size], edges: Sequence[Edge]) -> list[int]:
    """Put each node in the first layer below its parents that has capacity, longest paths first."""
    parents, children = _build_adjacency(len(sizes), edges)
    reverse_order = list(TopologicalSorter(dict(enumerate(children))).static_order())
    heights, levels = [0] * len(sizes), [0] * len(sizes)
    for node in reverse_order:
        heights[node] = max((heights[child] + 1 for child in children[node]), default=0)
    area = sum((width + _NODE_GAP) * (height + _LAYER_GAP) for width, height in sizes)
    max_width = max(_MIN_LAYER_WIDTH, math.sqrt(1.4 * area))
    layer_widths: dict[int, float] = defaultdict(float)

    def assign_level(node: int, candidates: range) -> None:
        width = sizes[node][0] + _NODE_GAP
        free_levels = (level for level in candidates if layer_widths[level] + width <= max_width)
        levels[node] = next(free_levels, candidates[-1])
        layer_widths[levels[node]] += width

    for node in sorted(range(len(sizes)), key=lambda i: (-heights[i], -len(parents[i]))):
        min_level = max((levels[parent] + 1 for parent in parents[node]), default=0)
        assign_level(node, range(min_level, len(sizes)))
    for node in reverse_order:
        if len(children[node]) > len(parents[node]):
            layer_widths[levels[node]] -= sizes[node][0] + _NODE_GAP
            max_level = min(levels[child] for child in children[node]) - 1
            assign_level(node, range(max_level, levels[node] - 1, -1))
    ranks = {level: rank for rank, level in enumerate(sorted(set(levels)))}
    return [ranks[level] for level in levels]


def _insert_waypoints(levels: list[int], edges: Sequence[Edge]) -> list[list[int]]:
    """Return each edge as a path through waypoints, whose levels are appended to `levels`."""
    is_bundled = len(levels) > _BUNDLING_THRESHOLD
    if sum(levels[head] - levels[tail] - 1 for tail, head in edges) > _MAX_WAYPOINTS:
        return [list(edge) for edge in edges]
    waypoints: dict[tuple[int, int, int], int] = {}
    paths = []
    for tail, head in edges:
        bundle_key = tail, -1 if is_bundled else head
        keys = [(*bundle_key, level) for level in range(levels[tail] + 1, levels[head])]
        for key in keys:
            if key not in waypoints:
                waypoints[key] = len(levels)
                levels.append(key[2])
        paths.append([tail, *map(waypoints.__getitem__, keys), head])
    return paths


def _order_layers(levels: Sequence[int], parents: Adjacency, children: Adjacency) -> Layers:
    """Return the order with the fewest crossings that sweeps reach from seeded random restarts."""
    layers: Layers = [[] for _ in range(max(levels) + 1)]
    for node, level in enumerate(levels):
        layers[level].append(node)
    ranks, rng = [0.0] * len(levels), random.Random(0)

    def update_ranks(layer: list[int]) -> None:
        for index, node in enumerate(layer):
            ranks[node] = (index + 0.5) / len(layer)

    best_layers, min_crossings = layers, math.inf
    for sweep in range(max(4, min(96, _SWEEP_BUDGET // len(levels)))):
        if sweep % 8 == 0:
            for layer in layers:
                if sweep:
                    rng.shuffle(layer)
                update_ranks(layer)
        adjacency = children if sweep % 2 else parents
        for layer in reversed(layers) if sweep % 2 else layers:
            layer.sort(key=lambda node: _compute_mean(ranks, adjacency[node], ranks[node]))
            update_ranks(layer)
        for layer in layers:
            _swap_adjacent_nodes(layer, ranks, parents, children)
        crossing_count = sum(_count_crossings(layer, ranks, children) for layer in layers)
        if crossing_count < min_crossings:
            best_layers, min_crossings = [list(layer) for layer in layers], crossing_count
        if not min_crossings:
            break
    return best_layers


def _compute_mean(values: Sequence[float], nodes: Sequence[int], default: float) -> float:
    return sum(map(values.__getitem__, nodes)) / len(nodes) if nodes else default


def _swap_adjacent_nodes(layer: list[int], ranks: list[float], *adjacencies: Adjacency) -> None:
    for index in range(len(layer) - 1):
        left, right = layer[index : index + 2]
        crossing_reduction = sum(
            (ranks[left_end] > ranks[right_end]) - (ranks[left_end] < ranks[right_end])
            for adjacency in adjacencies
            for left_end in adjacency[left]
            for right_end in adjacency[right]
        )
        if crossing_reduction > 0:
            layer[index : index + 2] = right, left
            ranks[left], ranks[right] = ranks[right], ranks[left]


def _count_crossings(layer: Sequence[int], ranks: Sequence[float], children: Adjacency) -> int:
    child_ranks: list[float] = []
    crossing_count = 0
    for node in layer:
        for child in children[node]:
            crossing_count += len(child_ranks) - bisect_right(child_ranks, ranks[child])
        for child in children[node]:
            insort(child_ranks, ranks[child])
    return crossing_count


def _assign_x_coordinates(layers: Layers, widths: list[int], adjacency: Adjacency) -> list[float]:
    """Move each node towards its neighbours, subject to its layer's order and the total width."""
    layer_widths = [sum(widths[node] for node in layer) for layer in layers]
    span = max(*layer_widths, min(1.15 * max(layer_widths), _MIN_LAYER_WIDTH))
    xs, min_xs = [0.0] * len(widths), [0.0] * len(widths)
    for layer, layer_width in zip(layers, layer_widths, strict=True):
        for node, right in zip(layer, accumulate(widths[node] for node in layer), strict=True):
            min_xs[node] = right - widths[node] / 2
            xs[node] = min_xs[node] + (span - layer_width) / 2
    for sweep in range(max(4, min(20, 3 * _SWEEP_BUDGET // len(widths)))):
        for layer, width in list(zip(layers, layer_widths, strict=True))[:: -1 if sweep % 2 else 1]:
            shifts = [_compute_mean(xs, adjacency[node], xs[node]) - min_xs[node] for node in layer]
            for node, shift in zip(layer, _fit_isotonic(shifts), strict=True):
                xs[node] = min_xs[node] + min(max(shift, 0), span - width)
    return xs


def _fit_isotonic(values: Sequence[float]) -> list[float]:
    """Pool adjacent violators. Importing scipy's version would cost more than the whole layout."""
    pools: list[tuple[float, int]] = []
    for pool_sum in values:
        pool_size = 1
        while pools and pools[-1][0] * pool_size > pool_sum * pools[-1][1]:
            last_sum, last_size = pools.pop()
            pool_sum, pool_size = pool_sum + last_sum, pool_size + last_size
        pools.append((pool_sum, pool_size))
    return [pool_sum / pool_size for pool_sum, pool_size in pools for _ in range(pool_size)]
