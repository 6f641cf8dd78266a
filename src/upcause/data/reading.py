"""Read a table from a file, by the format that its name ends in."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from upcause.data.delimited import read_delimited
from upcause.data.gaps import columns_of, stated_gaps, without_stated_gaps
from upcause.data.sheets import SPREADSHEETS, read_spreadsheet
from upcause.data.text import read_unpacked
from upcause.data.typed_files import ARROW, JSON, STATISTICAL, read_arrow, read_json, read_statistical
from upcause.errors import InputError

_UNREAD = dict.fromkeys((".rds", ".rda", ".rdata"), "R's own format") | {".pkl": "a pickle", ".mat": "MATLAB's format"}


def read_table(
    path: str | PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    missing: Any = None,
) -> pd.DataFrame:
    """Read a file for `discover`. Each option is worked out unless it is given.

    Args:
        path: Delimited text, a spreadsheet, Parquet, Feather, JSON, or a file of Stata, SPSS or SAS. It may be
            compressed. `-` is text on standard input.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        header: Whether a row holds the names of the columns.
        encoding: That of the text, such as "cp1250".
        sheet: A sheet's name, or its position from 0.
        missing: The values that mark a gap, as in `discover`.

    Returns:
        A frame, whose index holds the line numbers of text or of a sheet. Columns that are not plain numbers stay
        text, for `discover` to read.

    Raises:
        InputError: The file cannot be read, or can be read in more than one way.
    """
    frame = read_file(path, separator=separator, decimal=decimal, header=header, encoding=encoding, sheet=sheet)
    if stated := stated_gaps(missing, list(frame.columns)):
        for at, column in zip(stated, columns_of(frame, stated), strict=True):
            frame.isetitem(at, without_stated_gaps(column, stated[at]).array)
        # Numbers have lost theirs already, and only need no guess.
        left = {at: () if pd.api.types.is_numeric_dtype(frame.dtypes.iloc[at]) else own for at, own in stated.items()}
        frame.attrs["stated_gaps"] = {frame.columns[at]: gaps for at, gaps in left.items()}
        frame.attrs["options"] += f", missing={missing!r}"
    return frame


def read_file(
    path: str | PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    unused: int | None = None,
) -> pd.DataFrame:
    """Given how many columns will go `unused`, text that is past the limits is refused before it is parsed."""
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if separator is not None and (len(separator) != 1 or separator in '\r\n"'):
        raise InputError(f"The separator must be one character, not {separator!r}.")
    path = Path(path)
    name = "standard input" if str(path) == "-" else path.name
    content, suffix = read_unpacked(path)
    if suffix in _UNREAD:
        raise InputError(f"{name} is in {_UNREAD[suffix]}, which upcause does not read. Save it as CSV or Parquet.")
    if suffix in SPREADSHEETS:
        frame = read_spreadsheet(content, name, header, sheet)
    elif sheet is not None:
        raise InputError(f"{name} is no spreadsheet, so it has no sheet {sheet!r}. Leave the sheet out.")
    elif suffix in ARROW:
        frame = read_arrow(content, name, suffix)
    elif suffix in JSON:
        frame = read_json(content, name, suffix, encoding)
    elif suffix in STATISTICAL:
        frame = read_statistical(content, path, suffix, encoding)
    else:
        frame = read_delimited(content, name, separator, decimal, header, encoding, unused)
    given = {"separator": separator, "decimal": decimal, "header": header, "encoding": encoding, "sheet": sheet}
    options = "".join(f", {key}={value!r}" for key, value in given.items() if value is not None)
    frame.attrs = {"form": ""} | frame.attrs | {"source": name, "options": options}
    if decimal:
        frame.attrs["decimal"] = decimal
    return frame
