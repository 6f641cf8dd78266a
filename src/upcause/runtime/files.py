"""Write a file so that a failure leaves the earlier one whole."""

import os
from pathlib import Path
from uuid import uuid4

from upcause.errors import InputError


def write_bytes(path: str | os.PathLike[str], content: bytes) -> Path:
    path = Path(path)
    draft = path.parent / f".{uuid4().hex}.part"
    try:
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another place.") from None
    return path
