"""Draw fitted mechanisms with matplotlib."""

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from upcause.arrays import Floats
from upcause.results.drawing import shortened

if TYPE_CHECKING:
    from upcause.results.mechanisms import Mechanisms

COLUMNS, PANEL_INCHES = 4, (2.7, 2.1)
MOST_PANELS, MOST_POINTS = 80, 600
DISTORTION_COLOUR, CURVE_COLOUR, POINT_COLOUR = "#b4610b", "#1f4e8c", "#9fb0c5"


def plot_mechanisms(mechanisms: "Mechanisms", figure: Figure | None) -> Figure:
    """One panel per `g⁻¹` and per edge, in causal order."""
    panels = [
        (cause, effect)
        for effect in mechanisms.causal_order
        for cause in [effect] * mechanisms.distorted + mechanisms.parents(effect)
    ]
    shown = panels[:MOST_PANELS]
    columns = min(COLUMNS, max(len(shown), 1))
    rows = max(-(-len(shown) // columns), 1)
    figure = figure or pyplot.figure()
    figure.set_size_inches(columns * PANEL_INCHES[0], rows * PANEL_INCHES[1])
    # Fixed margins, since matplotlib's layout engines take seconds for this many panels.
    margins = {"left": 0.25 / columns, "right": 1 - 0.04 / columns, "bottom": 0.24 / rows, "top": 1 - 0.14 / rows}
    grid = figure.add_gridspec(rows, columns, wspace=0.42, hspace=0.45, **margins)
    for place, (cause, effect) in enumerate(shown):
        axes = figure.add_subplot(grid[place])
        if cause == effect:
            axes.plot(*_points(mechanisms.distortion(effect)), color=DISTORTION_COLOUR)
        else:
            residuals = mechanisms.partial_residuals(cause, effect).dropna()
            residuals = residuals.sample(min(len(residuals), MOST_POINTS), random_state=0)
            axes.plot(*_points(residuals), ".", markersize=2, color=POINT_COLOUR)
            axes.plot(*_points(mechanisms.curve(cause, effect)), color=CURVE_COLOUR)
        axes.set_xlabel(shortened(cause), size=9, parse_math=False, labelpad=2)
        axes.set_ylabel(
            f"{'g⁻¹' if cause == effect else 'f'} of {shortened(effect)}", size=9, parse_math=False, labelpad=2
        )
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    if len(shown) < len(panels) or not panels:
        figure.suptitle(f"The first {len(shown)} of {len(panels)} curves" if panels else "No edges", y=1 - 0.02 / rows)
    return figure


def _points(series: pd.Series) -> tuple[Floats, Floats]:
    return series.index.to_numpy(), series.to_numpy()
