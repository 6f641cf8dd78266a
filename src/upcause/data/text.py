"""From a path to bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from codecs import lookup
from collections.abc import Callable
from itertools import islice
from pathlib import Path, PurePath

import charset_normalizer

from upcause.data.names import listing
from upcause.errors import InputError

# Of those that fit alike, the first counts.
ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "gbk": "GBK",
    "cp932": "Shift-JIS",
}
MOST_JUDGED_LINES = 200
# The library takes a few short words with accents for a mess of about this size.
ACCENTS = 0.55
_COMPRESSED: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


def read_bytes(path: Path) -> bytes:
    return read_unpacked(path, archives=False)[0]


def read_unpacked(path: Path, archives: bool = True) -> tuple[bytes, str]:
    """The content without its compression, and the ending that says its format."""
    suffix = path.suffix.lower()
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.expanduser().read_bytes()
        if suffix in _COMPRESSED:
            return _COMPRESSED[suffix](content), Path(path.stem).suffix.lower()
        return _only_member(content) if archives and suffix == ".zip" else (content, suffix)
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(path)!r}: {reason}. Check the path and the file.") from None


def _only_member(content: bytes) -> tuple[bytes, str]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]*$", name)]  # Nor hidden files.
        if len(names) != 1:
            raise ValueError(f"it holds {listing(names) or 'nothing'}, and not one file. Unpack the one with the table")
        return archive.read(names[0]), PurePath(names[0]).suffix.lower()


def decode(content: bytes, name: str, encoding: str | None = None) -> io.TextIOWrapper:
    """The text, decoded as it is read, so that a large file is never held twice."""
    encoding = encoding or _encoding_of(content, name)
    try:
        stream = io.TextIOWrapper(io.BytesIO(content), "utf_8_sig" if lookup(encoding).name == "utf-8" else encoding)
        if any("\0" in part for part in iter(lambda: stream.read(1 << 20), "")):
            raise UnicodeError
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Name one such as utf-8 or cp1250.") from None
    except UnicodeError:
        raise _not_text(name, ENCODINGS.get(encoding, encoding)) from None
    stream.seek(0)
    return stream


def _encoding_of(content: bytes, name: str) -> str:
    """It is judged on the words, since a table's digits would drown them."""
    lines = islice((line for line in io.BytesIO(content) if not line.isascii()), MOST_JUDGED_LINES)
    words = b" ".join(dict.fromkeys(re.findall(rb"[@-\xff]+", b"".join(lines))))
    order = list(ENCODINGS)
    matches = charset_normalizer.from_bytes(content if b"\0" in content else words, cp_isolation=order, threshold=10.0)
    ranked = [
        (encoding != "utf_8", match.chaos - ACCENTS * (encoding == "cp1252"), order.index(encoding))
        for match in matches
        for encoding in match.could_be_from_charset
    ]
    if not ranked:
        raise _not_text(name, ", ".join(ENCODINGS.values()))
    return order[min(ranked)[-1]]


def _not_text(name: str, tried: str) -> InputError:
    return InputError(
        f"{name} is not text in {tried}. If it is text, name its encoding with --encoding, or with "
        "upcause.read_table(path, encoding=...). Any other format needs its usual ending, such as .xlsx or .dta."
    )
