"""Write output files."""

import os
import warnings
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from upcause.runtime.files import write_bytes
from upcause.runtime.filters import own_filters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_text(path: str | os.PathLike[str], text: str) -> Path:
    return write_bytes(path, text.encode(errors="replace"))


def as_png(plot: Callable[["Figure"], "Figure"]) -> bytes:
    from matplotlib.figure import Figure

    picture = BytesIO()
    with own_filters():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plot(Figure()).savefig(picture, format="png", dpi=110, metadata={"Software": "upcause"})
    return picture.getvalue()


def write_figure(path: Path, plot: Callable[["Figure"], "Figure"]) -> Path:
    return write_bytes(path, as_png(plot))


def write_links(path: Path, links: pd.DataFrame) -> Path:
    """Write links as CSV. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = links[["cause", "effect"]].map(
        lambda name: ("'" if str(name).startswith(_FORMULA_STARTS) else "") + str(name)
    )
    return write_text(
        path, links.assign(cause=names["cause"], effect=names["effect"]).to_csv(index=False, float_format="%.4f")
    )
