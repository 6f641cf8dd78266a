"""Write output files."""

import os
from pathlib import Path

import pandas as pd

from upcause.runtime.files import write_bytes

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_text(path: str | os.PathLike[str], text: str) -> Path:
    return write_bytes(path, text.encode(errors="replace"))


def write_links(path: Path, links: pd.DataFrame) -> Path:
    """Write links as CSV. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = links[["cause", "effect"]].map(
        lambda name: ("'" if str(name).startswith(_FORMULA_STARTS) else "") + str(name)
    )
    return write_text(
        path, links.assign(cause=names["cause"], effect=names["effect"]).to_csv(index=False, float_format="%.4f")
    )
