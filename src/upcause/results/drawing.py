"""Where the variables and links go in a picture of the graph. Lengths are in points, and y runs down."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from fast_sugiyama import from_edges

from upcause.arrays import Floats

FONT_SIZE = 11.0
BOX_HEIGHT = 24.0
LONGEST_LABEL = 28
LAYER_HEIGHT = 62.0
GAP = 16.0
PAGE_WIDTH = 760.0
COLOURS = {"directed": "#1f4e8c", "undecided": "#b5651d", "doubtful": "#8a8f98"}


@dataclass(frozen=True)
class Box:
    name: str
    label: str
    x: float
    y: float
    width: float


@dataclass(frozen=True)
class Line:
    """A link, as a cubic Bézier path from the cause to the effect: a point, then three per piece."""

    cause: str
    effect: str
    probability: float
    adjacency: float
    status: str
    points: Floats

    @property
    def thickness(self) -> float:
        return 2.4 * self.adjacency - 0.6


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    lines: list[Line]
    width: float
    height: float


def lay_out(names: Sequence[Hashable], links: pd.DataFrame, order: Sequence[int]) -> Drawing:
    """Arrange the links that are not weak in layers. `order` lists the variables from the top down."""
    texts = [str(name) for name in names]
    labels = [text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…" for text in texts]
    widths = [14 + FONT_SIZE * sum(0.62 if ord(letter) < 0x2E80 else 1.0 for letter in label) for label in labels]
    shown = links[links["status"] != "weak"].to_dict("records")
    rank = {texts[variable]: place for place, variable in enumerate(order)}
    ends = [sorted((str(link["cause"]), str(link["effect"])), key=rank.__getitem__) for link in shown]
    places, routes, width, height = _arrange(
        [(texts.index(upper), texts.index(lower)) for upper, lower in ends], widths
    )
    lines = []
    for link, (upper, lower) in zip(shown, ends, strict=True):
        points = _curve(
            routes[texts.index(upper), texts.index(lower)], widths[texts.index(upper)], widths[texts.index(lower)]
        )
        cause, effect = str(link["cause"]), str(link["effect"])
        points = points if upper == cause else points[::-1]
        lines.append(Line(cause, effect, link["probability"], link["adjacency"], link["status"], points))
    boxes = [Box(texts[at], labels[at], *places[at], widths[at]) for at in range(len(names))]
    return Drawing(boxes, lines, width, height)


def _arrange(
    edges: list[tuple[int, int]], widths: list[float]
) -> tuple[dict[int, tuple[float, float]], dict[tuple[int, int], Floats], float, float]:
    """The centre of each box, the points that each edge passes, and the picture's size."""
    # The layout numbers its bends upwards from the number of nodes, so the nodes must count from 0.
    linked = sorted({variable for edge in edges for variable in edge})
    number = {variable: at for at, variable in enumerate(linked)}
    layouts = from_edges([(number[a], number[b]) for a, b in edges], vertex_spacing=1000) if edges else []
    parts = sorted(
        ((dict(positions), steps) for positions, _, _, steps in layouts), key=lambda part: (-len(part[0]), min(part[0]))
    )
    parts += [({at: (0.0, 0.0)}, []) for at in range(len(linked), len(widths))]
    variables = linked + [variable for variable in range(len(widths)) if variable not in number]

    places, routes = {}, {}
    left, top, width, height = 0.0, 0.0, 0.0, 0.0
    for index, (positions, steps) in enumerate(parts):
        boxed = {node: widths[variables[node]] for node in positions if node < len(linked) or not steps}
        spread, extent = _spread(positions, boxed)
        starts_unlinked = index == len(layouts)
        if left and (starts_unlinked or left + extent[0] > max(width, PAGE_WIDTH)):
            left, top = 0.0, height
        points = {node: point + np.array([left, top]) for node, point in spread.items()}
        places.update({variables[node]: (float(points[node][0]), float(points[node][1])) for node in boxed})
        onward = dict(steps)
        for start, node in steps:
            if start in boxed:
                route = [start, node]
                while route[-1] not in boxed:
                    route.append(onward[route[-1]])
                routes[variables[start], variables[route[-1]]] = np.array([points[stop] for stop in route])
        left += extent[0]
        width, height = max(width, left), max(height, top + extent[1])
    return places, routes, width, height


def _spread(positions: dict[int, tuple[float, float]], widths: dict[int, float]) -> tuple[dict[int, Floats], Floats]:
    """Scale one connected part to points, and push apart what would overlap. Also returns its size."""
    layers = defaultdict(list)
    for node in sorted(positions, key=lambda node: positions[node][0]):
        layers[positions[node][1]].append(node)
    unit = (np.mean(list(widths.values())) + GAP) / 2000
    points = {}
    for depth, level in enumerate(sorted(layers, reverse=True)):
        nodes = layers[level]
        sizes = np.array([widths.get(node, 0.0) + GAP for node in nodes])
        packed = np.cumsum(sizes) - sizes / 2
        slack = unit * np.array([positions[node][0] for node in nodes]) - packed
        xs = packed + (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
        points.update({node: np.array([x, GAP + depth * LAYER_HEIGHT]) for node, x in zip(nodes, xs, strict=True)})
    lowest = min(point[0] - widths.get(node, 0.0) / 2 for node, point in points.items()) - GAP / 2
    highest = max(point[0] + widths.get(node, 0.0) / 2 for node, point in points.items()) + GAP / 2
    extent = np.array([highest - lowest, (len(layers) - 1) * LAYER_HEIGHT + 2 * GAP + BOX_HEIGHT / 2])
    return {node: point - [lowest, 0.0] for node, point in points.items()}, extent


def _curve(route: Floats, upper_width: float, lower_width: float) -> Floats:
    """Run from the upper box's bottom to the lower box's top, leaving each on the side that it heads for."""
    route = route.copy()
    for end, neighbour, width, side in ((0, 1, upper_width, 1), (-1, -2, lower_width, -1)):
        route[end] += (
            0.45 * width * np.tanh((route[neighbour, 0] - route[end, 0]) / (1.5 * width)),
            side * BOX_HEIGHT / 2,
        )
    tangents = np.gradient(route, axis=0) / 3
    tangents[1:-1, 0] *= 0.3  # Nearly upright between the boxes of a layer.
    pieces = [(route[a] + tangents[a], route[b] - tangents[b], route[b]) for a, b in pairwise(range(len(route)))]
    return np.vstack([route[:1], *pieces])
