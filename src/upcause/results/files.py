"""Write output files, so that a failure leaves the earlier file whole."""

import os
from pathlib import Path
from uuid import uuid4

import pandas as pd

from upcause.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_text(path: str | os.PathLike[str], text: str) -> Path:
    path = Path(path)
    draft = path.parent / f".{uuid4().hex}.part"
    try:
        try:
            draft.write_text(text, encoding="utf-8", errors="replace", newline="")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another place.") from None
    return path


def write_links(path: Path, links: pd.DataFrame) -> Path:
    """Write links as CSV. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = links[["cause", "effect"]].map(
        lambda name: ("'" if str(name).startswith(_FORMULA_STARTS) else "") + str(name)
    )
    return write_text(
        path, links.assign(cause=names["cause"], effect=names["effect"]).to_csv(index=False, float_format="%.4f")
    )
