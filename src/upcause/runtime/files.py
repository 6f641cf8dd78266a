"""Write files so that a failure leaves the earlier ones whole, and a replaced file keeps its links and permissions."""

import errno
import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from upcause.errors import InputError

_drafts: ContextVar[dict[Path, Path] | None] = ContextVar("drafts", default=None)


def write_bytes(path: str | os.PathLike[str], content: bytes) -> Path:
    with writing(Path(path)) as file:
        file.write(content)
    return Path(path).expanduser()


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A draft, which takes the place of the file that the path leads to once it is complete."""
    path = path.expanduser()
    with all_or_none() as drafts, explained(path):
        if path.exists() and not path.is_file():  # A device or a pipe is written to, and never replaced.
            with path.open("wb") as stream:
                yield stream
            return
        check_not_read_only(path)
        target = Path(os.path.realpath(path))
        drafts[draft := _beside(target)] = target
        with _created_like(target, draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())


def checksum_line(page: bytes) -> bytes:
    """The end of a page, by which a later run sees whether someone has changed it."""
    return b"\n<!-- checksum %08x -->\n" % zlib.crc32(page)


def check_not_read_only(path: Path) -> None:
    """Renaming over a file would get round its own protection."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")


@contextmanager
def all_or_none() -> Iterator[dict[Path, Path]]:
    """The files written inside the block take their places together, at its end."""
    if (outer := _drafts.get()) is not None:
        yield outer
        return
    drafts: dict[Path, Path] = {}
    token = _drafts.set(drafts)
    try:
        yield drafts
        _move_into_place(drafts)
    finally:
        _drafts.reset(token)
        for draft in drafts:
            _remove(draft)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another place.") from None


def _move_into_place(drafts: dict[Path, Path]) -> None:
    """If one file cannot be replaced, as while a spreadsheet has it open, those before it are put back."""
    with ExitStack() as cleanup, ExitStack() as undo:
        spares = {path: _beside(path) for path in drafts.values() if len(drafts) > 1 and path.exists()}
        for path, spare in spares.items():
            cleanup.callback(_remove, spare)
            with explained(path):
                _keep_spare(path, spare)
        for draft, path in drafts.items():
            with explained(path):
                draft.replace(path)
            undo.callback(_put_back, spares.get(path), path)
        undo.pop_all()


def _keep_spare(path: Path, spare: Path) -> None:
    try:
        os.link(path, spare)
    except OSError:  # Some file systems have no hard links.
        with path.open("rb") as earlier, _created_like(path, spare) as file:
            shutil.copyfileobj(earlier, file)


def _put_back(spare: Path | None, path: Path) -> None:
    with explained(path):
        spare.replace(path) if spare else path.unlink()


@contextmanager
def _created_like(model: Path, path: Path) -> Iterator[BinaryIO]:
    """A new file, which at no moment has more readers than the `model`, if there is one."""
    earlier = model.stat() if model.exists() else None
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if earlier else 0o666)) as file:
        if earlier:
            for owner in (-1, earlier.st_uid) if hasattr(os, "chown") else ():  # Only root may pass a file on.
                with suppress(OSError):
                    os.chown(path, owner, earlier.st_gid)
            with suppress(OSError):  # Some file systems have no permissions.
                if path.stat().st_gid == earlier.st_gid:
                    shutil.copystat(model, path)  # With its access lists.
                else:
                    path.chmod(stat.S_IMODE(earlier.st_mode) & ~stat.S_IRWXG)
        yield file


def _beside(path: Path) -> Path:
    return path.parent / f".{uuid4().hex}.part"


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
