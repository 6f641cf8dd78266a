"""Where a command may write: never over a file that it reads, or one that upcause did not write.

A file is known by its contents, so that the answer holds when a folder is copied.
"""

import json
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from upcause.errors import InputError
from upcause.runtime.files import check_not_read_only, checksum_line, explained

Recogniser = Callable[[Path], bool]

_NAME = rb'(?:[^",\r\n]*|"(?:[^"]|"")*")'
_LINKS = rb"cause,effect,probability,adjacency,status\r?\n(?:%b,%b(?:,[01]\.\d{4}){2},[a-z]+\r?\n)*+" % (_NAME, _NAME)
_REPORT = rb'\s*<!DOCTYPE html>\s<html lang="en">\s<head>\s(?:<meta .*\s)+<title>What causes what in '


def check_outputs(outputs: Mapping[Path, Recogniser], inputs: Iterable[Path | None] = ()) -> None:
    """Find out whether the files can be written, and may be. Each comes with what knows an earlier one."""
    read = [status for path in inputs if path and (status := _status(path))]
    for given, is_ours in outputs.items():
        check_folder((path := given.expanduser()).parent)
        if path.is_dir():
            raise _refusal(path, "is a folder")
        if not path.is_file():
            continue
        with explained(path):
            if any(os.path.samestat(path.stat(), status) for status in read):
                raise _refusal(path, "this command reads")
            if path.stat().st_size and not is_ours(path):
                raise _refusal(path, "upcause did not write, or which was changed since")
            check_not_read_only(path)


def check_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {str(folder)!r}: {error.strerror}. Choose another --out."
        ) from None


def is_links(path: Path) -> bool:
    return bool(re.fullmatch(_LINKS, path.read_bytes()))


def is_report(path: Path) -> bool:
    """One without a checksum is known by its head alone."""
    page, *end = path.read_bytes().rpartition(b"\n<!-- checksum ")
    return b"".join(end) == checksum_line(page) if page else bool(re.match(_REPORT, end[1]))


def is_picture(path: Path) -> bool:
    return b"tEXtSoftware\0upcause" in path.read_bytes()


def is_result(path: Path) -> bool:
    from upcause.results.saving import FORMAT

    with suppress(Exception), zipfile.ZipFile(path) as archive:  # Whatever fails, it is no result.
        return bool(json.loads(archive.read("manifest.json"))["format"] == FORMAT)
    return False


def is_simulation(path: Path) -> bool:
    """Whether its folder has a table of exactly standardised columns x0, x1, ..., and edges among those."""
    import numpy as np
    import pandas as pd

    with suppress(OSError, ValueError):
        if re.fullmatch(rb"cause,effect\n(?:x\d+,x\d+\n)*+", path.with_name("true_edges.csv").read_bytes()):
            table = pd.read_csv(path.with_name("data.csv"), dtype=float)
            is_standard = np.allclose([table.mean(skipna=False), table.var(ddof=0) - 1], 0, atol=1e-11)
            return is_standard and list(table.columns) == [f"x{at}" for at in range(table.shape[1])]
    return False


def _status(path: Path) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        return os.fstat(sys.stdin.fileno()) if str(path) == "-" else path.expanduser().stat()
    return None


def _refusal(path: Path, which: str) -> InputError:
    return InputError(f"Cannot replace {str(path)!r}, which {which}. Choose another --out, or move it away.")
