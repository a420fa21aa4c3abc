"""The description of a graph drawing, shared by the page's canvas and the report's figure.

All text is unescaped: each renderer escapes it.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from plotly.graph_objects import Figure

from bnapp.charts import style
from bnapp.charts.histogram import Histogram
from bnapp.charts.layout import Point, Route, Size, compute_layered_layout
from bnapp.charts.manual_layout import compute_manual_layout, route_edge
from bnapp.model.formatting import format_bar_percent
from bnapp.model.graph import Arc, Graph
from bnapp.model.immutable import FrozenDict

MAX_BARS = 8
TITLE_HEIGHT = 26
LINE_HEIGHT = 18
HISTOGRAM_LINES = 4
"""One for the title, two for the cells and the axis labels, and one for the caption."""
CELL_HEIGHT = 25
_CHARACTER_WIDTH = 7
_FIGURE_WIDTH = 900


@dataclass(frozen=True)
class StateBar:
    state: str
    probability: float
    previous_probability: float | None = None
    """Drawn as a tick mark."""
    is_selected: bool = False


@dataclass(frozen=True)
class NodeStyle:
    colour: str = ""
    """A colour of `charts.style`, as #RRGGBB. The default is neutral."""
    note: str = ""
    """A short text below the name."""
    dashed: bool = False
    bars: Sequence[StateBar] = ()
    tag: str = ""
    """A short text below the node. Unlike `note`, it does not affect the layout."""
    histogram: Histogram | None = None
    """Drawn above `bars`."""

    @property
    def visible_bars(self) -> list[StateBar]:
        """All bars or, above `MAX_BARS`, only the selected and the most probable ones."""
        if len(self.bars) <= MAX_BARS:
            return list(self.bars)
        ranking = sorted(self.bars, key=lambda bar: (not bar.is_selected, -bar.probability))
        return [bar for bar in self.bars if bar in ranking[: MAX_BARS - 1]]

    @property
    def footnote(self) -> str:
        return f"and {len(self.bars) - MAX_BARS + 1:,} more" if len(self.bars) > MAX_BARS else ""

    def compute_size(self, name: str) -> Size:
        chars = max(1.1 * len(name), 0.85 * len(self.note), 4)
        if self.bars:
            chars = min(max(chars, 14, *(0.85 * len(bar.state) + 6 for bar in self.bars)), 21)
        line_count = bool(self.note) + min(len(self.bars), MAX_BARS)
        if self.histogram:
            # Independent of the posterior, so that evidence does not change the layout.
            chars, line_count = 23, line_count + HISTOGRAM_LINES
        width = 10 * math.ceil((min(chars, 28) * _CHARACTER_WIDTH + 18) / 10)
        return width, TITLE_HEIGHT + LINE_HEIGHT * line_count + 4


@dataclass(frozen=True)
class ArcStyle:
    width: float = 1.4
    colour: str = ""
    dashed: bool = False
    directed: bool = True
    """False omits the arrowhead, for an undetermined direction."""
    note: str = ""


@dataclass(frozen=True)
class GraphGeometry:
    """Coordinates in pixels, with y downward. `bounding_box` is (left, top, width, height)."""

    centres: Mapping[str, Point]
    sizes: Mapping[str, Size]
    routes: Mapping[Arc, Route]
    bounding_box: tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class GraphDrawing:
    graph: Graph
    nodes: Mapping[str, NodeStyle] = field(default_factory=dict)
    arcs: Mapping[Arc, ArcStyle] = field(default_factory=dict)
    """An arc that is not in `graph`, such as one that would create a cycle, is drawn too."""
    positions: Mapping[str, Point] = field(default_factory=dict)
    """Node centres in pixels, as in `Project.layout`. If empty, the layout is automatic."""

    def get_node_style(self, name: str) -> NodeStyle:
        return self.nodes.get(name) or NodeStyle()

    def get_arc_style(self, arc: Arc) -> ArcStyle:
        return self.arcs.get(arc) or ArcStyle()

    @cached_property
    def geometry(self) -> GraphGeometry:
        if not (names := self.graph.variables):
            return GraphGeometry({}, {}, {}, (0, 0, 300, 100))
        indices = {name: index for index, name in enumerate(names)}
        sizes = {name: self.get_node_style(name).compute_size(name) for name in names}
        edges = tuple((indices[tail], indices[head]) for tail, head in self.graph.arcs)
        positions = tuple((p[0], p[1]) if p else None for p in map(self.positions.get, names))
        # Some tools save every node at the same position, which is not a usable layout.
        if len(set(positions) - {None}) > 1:
            layout = compute_manual_layout(tuple(sizes.values()), edges, positions)
        else:
            layout = compute_layered_layout(tuple(sizes.values()), edges)
        routes = dict(zip(self.graph.arcs, layout.routes, strict=True))
        centres, extents = np.array(layout.centres), np.array(list(sizes.values())) / 2
        for tail, head in self.arcs:
            if (tail, head) not in routes and tail != head and tail in indices and head in indices:
                edge = indices[tail], indices[head]
                routes[tail, head] = route_edge(centres, extents, edge, is_bent=True)
        bends = np.array([point for route in routes.values() for point in route]).reshape(-1, 2)
        corners = np.concatenate([centres - extents, centres + extents, bends])
        min_corner, max_corner = corners.min(axis=0) - 18, corners.max(axis=0) + 18
        box = (*min_corner.tolist(), *(max_corner - min_corner).tolist())
        centre_map = FrozenDict(zip(names, layout.centres, strict=True))
        return GraphGeometry(centre_map, FrozenDict(sizes), FrozenDict(routes), box)


def get_midpoint(route: Route) -> Point:
    """Return the midpoint of the middle segment, which anchors an arc's note."""
    (x0, y0), (x1, y1) = route[len(route) // 2 - 1 : len(route) // 2 + 1]
    return (x0 + x1) / 2, (y0 + y1) / 2


def plot_graph(drawing: GraphDrawing) -> Figure:
    """Return `drawing` as a static figure, for a report."""
    geometry, builder = drawing.geometry, _TraceBuilder()
    left, top, width, height = geometry.bounding_box
    for arc, route in geometry.routes.items():
        builder.add_arc(route, drawing.get_arc_style(arc))
    for name, centre in geometry.centres.items():
        builder.add_node(name, centre, geometry.sizes[name], drawing.get_node_style(name))
    scale = min(1, _FIGURE_WIDTH / width)
    return style.build_figure(
        builder.build_traces(scale),
        height=max(round(height * scale), 60),
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        showlegend=False,
        hovermode=False,
        xaxis={"visible": False, "range": [left, left + width]},
        yaxis={"visible": False, "range": [top + height, top], "scaleanchor": "x"},
    )


class _TraceBuilder:
    """Groups paths and texts by style, because plotly is slow with many traces."""

    def __init__(self) -> None:
        self._paths: dict[tuple[str, float, bool, float], list[Point | None]] = defaultdict(list)
        self._texts: dict[tuple[str, int], list[tuple[float, float, str]]] = defaultdict(list)

    def add_arc(self, route: Route, arc: ArcStyle) -> None:
        colour = arc.colour or style.GREY
        self._paths[colour, arc.width, arc.dashed, 0] += [*route, None]
        if arc.directed:
            tip = complex(*route[-1])
            shaft = complex(*route[-2]) - tip
            shaft *= (8 + arc.width) / (abs(shaft) or 1)
            arrowhead = [tip, tip + shaft * (1 + 0.4j), tip + shaft * (1 - 0.4j), tip]
            self._paths[colour, 0, False, 1] += [*((z.real, z.imag) for z in arrowhead), None]
        self._add_text(get_midpoint(route), arc.note, 200, "right")

    def add_node(self, name: str, centre: Point, size: Size, node: NodeStyle) -> None:
        (x, y), (width, height) = centre, size
        left, y = x - width / 2, y - height / 2
        border = (node.colour or style.GREY, 2 if node.colour else 1, node.dashed, 0.1)
        self._paths[border] += _build_rectangle(left, y, width, height)
        self._add_text((x, y + TITLE_HEIGHT / 2 + 2), name, width, "center", size=13)
        self._add_text((left, y + height + 9), node.tag, width, "right")
        y += TITLE_HEIGHT + LINE_HEIGHT / 2
        self._add_text((x, y), node.note, width, "center")
        y += LINE_HEIGHT * bool(node.note)
        if node.histogram:
            self._add_histogram(node.histogram, (left + 7, y), width - 14, node.colour)
            y += LINE_HEIGHT * HISTOGRAM_LINES
        for bar in node.visible_bars:
            outline = _build_rectangle(left + 4, y - 8, bar.probability * (width - 8), 16)
            self._paths[node.colour or style.BLUE, 0, False, 0.4] += outline
            self._add_text((left + 7, y), bar.state, width - 48, "right")
            percent = format_bar_percent(bar.probability)
            self._add_text((left + width - 7, y), percent, width, "left")
            y += LINE_HEIGHT
        self._add_text((x, y), node.footnote, width, "center")

    def build_traces(self, scale: float) -> list[style.Trace]:
        traces: list[style.Trace] = []
        for (colour, width, is_dashed, opacity), points in self._paths.items():
            xs, ys = ([point and round(point[axis], 1) for point in points] for axis in (0, 1))
            line = {"color": colour, "width": width * scale, "dash": ("solid", "dash")[is_dashed]}
            trace = style.build_scatter("lines", xs, ys, fill="toself" if opacity else "none")
            traces.append(trace | {"line": line, "fillcolor": style.to_rgba(colour, opacity)})
        for (side, size), texts in self._texts.items():
            xs, ys, labels = map(list, zip(*texts, strict=True))
            options = {"textposition": f"middle {side}", "textfont": {"size": max(size * scale, 1)}}
            traces.append(style.build_scatter("text", xs, ys, text=labels, **options))
        return traces

    def _add_histogram(
        self, histogram: Histogram, origin: Point, width: float, colour: str
    ) -> None:
        """`origin` is the left end of the title's centre line."""
        (left, y), colour = origin, colour or style.BLUE
        base, cell_width = y + LINE_HEIGHT / 2 + CELL_HEIGHT, width / len(histogram.heights)
        self._add_text((left + width / 2, y), histogram.title, width, "center")
        for heights, key in (
            (histogram.heights, (colour, 0, False, 0.4)),
            (histogram.previous_heights, (style.GREY, 1, False, 0)),
        ):
            steps = [
                (left + (index + side) * cell_width, base - height * CELL_HEIGHT)
                for index, height in enumerate(heights)
                for side in (0, 1)
            ]
            self._paths[key] += [(left, base), *steps, (left + width, base), None]
        if histogram.value is not None:
            x = left + width * histogram.get_fraction(histogram.value)
            self._paths[colour, 3, False, 0] += [(x, base), (x, base - CELL_HEIGHT), None]
        low_label, high_label = histogram.axis_labels
        self._add_text((left, base + 7), low_label, width, "right", size=9)
        self._add_text((left + width, base + 7), high_label, width, "left", size=9)
        self._add_text((left + width / 2, y + 3 * LINE_HEIGHT), histogram.caption, width, "center")

    def _add_text(self, anchor: Point, text: str, width: float, side: str, size: int = 11) -> None:
        if text:
            max_length = int(width / (0.55 * size))
            text = text if len(text) <= max_length else f"{text[: max_length - 1]}…"
            self._texts[side, size].append((*anchor, style.escape_label(text)))


def _build_rectangle(x: float, y: float, width: float, height: float) -> list[Point | None]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y), None]
