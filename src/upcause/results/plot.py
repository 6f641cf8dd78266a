"""Draw the graph with matplotlib."""

from typing import Literal

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from upcause.results.drawing import BOX_HEIGHT, COLOURS, FONT_SIZE, Drawing

LEGEND_HEIGHT = 24.0
LEGEND_WIDTH = 280.0
LARGEST_INCHES = 60.0
DASHES: dict[str, Literal["solid", "dashed", "dotted"]] = {
    "directed": "solid",
    "undecided": "dashed",
    "doubtful": "dotted",
}


def plot_graph(drawing: Drawing, axes: Axes | None) -> Axes:
    width, height = max(drawing.width, LEGEND_WIDTH), drawing.height + LEGEND_HEIGHT
    if axes is None:
        inches = min(1 / 72, LARGEST_INCHES / max(width, height))
        axes = pyplot.figure(figsize=(width * inches, height * inches)).add_axes((0, 0, 1, 1))
    margin = (width - drawing.width) / 2
    axes.set(xlim=(-margin, width - margin), ylim=(height, 0), aspect="equal")
    axes.set_axis_off()
    zoom = min(axes.bbox.width / width, axes.bbox.height / height) * 72 / axes.figure.dpi

    for line in drawing.lines:
        axes.add_patch(
            FancyArrowPatch(
                path=Path(line.points, [Path.MOVETO] + [Path.CURVE4] * (len(line.points) - 1)),
                arrowstyle="->" if line.status == "directed" else "-",
                mutation_scale=14 * zoom,
                color=COLOURS[line.status],
                linestyle=DASHES[line.status],
                linewidth=line.thickness * zoom,
            )
        )
    for box in drawing.boxes:
        corner = box.x - box.width / 2, box.y - BOX_HEIGHT / 2
        style = "round,pad=0,rounding_size=6"
        axes.add_patch(FancyBboxPatch(corner, box.width, BOX_HEIGHT, style, facecolor="#f3f6fa", edgecolor="#5b6b80"))
        axes.text(box.x, box.y, box.label, ha="center", va="center", size=FONT_SIZE * zoom, parse_math=False)
    keys = [Line2D([], [], color=COLOURS[status], linestyle=DASHES[status], label=status) for status in COLOURS]
    axes.legend(handles=keys, loc="lower center", ncols=3, frameon=False, fontsize=9 * zoom, borderaxespad=0)
    return axes
