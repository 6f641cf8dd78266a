"""Read delimited text as people save it."""

import re
import warnings
from itertools import islice, zip_longest
from typing import Any

import pandas as pd

from upcause.data.cells import ALSO_CATEGORIES, MISSING, ambiguity, decimal_mark, is_ambiguous, is_number, tidy
from upcause.data.layout import (
    SAMPLE_LINES,
    SEPARATORS,
    Grid,
    column_names,
    find_header,
    find_separator,
    numbered,
    refuse_covariances,
    split_lines,
    usual_width,
)
from upcause.data.limits import check_not_too_large
from upcause.data.text import ENCODINGS, decode
from upcause.errors import InputError
from upcause.runtime.filters import own_filters

# The layout is worked out from fewer lines if they are long.
FEWEST_SAMPLE_LINES, SAMPLE_LETTERS = 25, 200_000
# Their usual spellings, so that a column of numbers with gaps is parsed as one.
_GAPS = ["NaN", *(spell(gap) for gap in MISSING - ALSO_CATEGORIES for spell in (str.lower, str.upper))]


def read_delimited(
    content: bytes,
    name: str,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    encoding: str | None,
    unused: int | None,
) -> pd.DataFrame:
    stream = decode(content, name, encoding)
    lines = list(islice(stream, SAMPLE_LINES))
    refuse_covariances(lines, name)
    lines = lines[: max(FEWEST_SAMPLE_LINES, SAMPLE_LETTERS // max(map(len, ["\n", *lines])))]
    separator = separator or find_separator(lines)
    rows = split_lines(lines, separator)
    if unused is not None:
        check_not_too_large(content.count(b"\n") - SAMPLE_LINES, usual_width(rows) - unused - 1)
    names, start = column_names(rows, header, name)
    decimal = decimal or decimal_mark(cell for row in rows[start:] for cell in row)
    # 1.234 may be a whole number among semicolons, which go with decimal commas, and beside the likes of 900.
    for column in zip_longest(*rows[start:], fillvalue="") if decimal is None else ():
        may_be_whole = separator == ";" or any(re.fullmatch("-?[0-9]{3}", cell.strip()) for cell in column)
        if may_be_whole and (unclear := next(filter(is_ambiguous, column), None)):
            raise ambiguity(unclear, name)

    gaps = _gaps_by_column(rows[start:], len(names) + 1)

    def parse(in_chunks: bool) -> pd.DataFrame:
        stream.seek(0)
        for _ in range(start):
            stream.readline()
        with own_filters():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("error", pd.errors.DtypeWarning)
            return pd.read_csv(
                stream,
                sep=r"\s+" if separator == " " else separator,
                names=range(len(names) + 1),  # One spare column takes a separator at the end of a line.
                index_col=False,
                decimal=decimal if decimal and decimal != separator else ".",
                keep_default_na=False,  # pandas would take the category "None" for a gap.
                na_values=gaps,
                skip_blank_lines=False,
                skipinitialspace=separator != "\t",
                low_memory=in_chunks,
            )

    try:
        try:
            frame = parse(in_chunks=True)
        except pd.errors.DtypeWarning:  # Some column is numbers in one chunk and text in another.
            frame = parse(in_chunks=False)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        where = re.search(r"fields in line (\d+)", str(error))
        if where or isinstance(error, Warning):
            raise _too_many_cells(name, start + (int(where[1]) if where else 1), len(names)) from None
        raise InputError(f"{name} has a quotation mark that is never closed. Close or remove it.") from None
    frame.index = pd.RangeIndex(start + 1, start + 1 + len(frame), name="line")
    if (overflow := frame.iloc[:, -1].first_valid_index()) is not None:
        raise _too_many_cells(name, overflow, len(names))
    if b'"' in content:
        _check_no_rows_are_quoted(frame, separator, name)
    frame = frame.iloc[:, :-1].set_axis(names, axis=1)
    if separator == "\t" and find_header(rows, header)[0] is None:
        frame = frame.dropna(axis=1, how="all")  # Without a header, these come from tabs that line the numbers up.
        frame.columns = pd.Index(numbered(frame.shape[1]))
    form = f", separated by {SEPARATORS.get(separator, repr(separator))}"
    form += f", in {ENCODINGS[stream.encoding]}" if stream.encoding in ENCODINGS else ""
    writes_na = any(
        cell.strip() == "NA" and gaps[at] is _GAPS for row in rows[start:] for at, cell in enumerate(row[: len(gaps)])
    )
    frame.attrs.update(decimal=decimal, form=form, writes_na=writes_na)
    return frame


def _gaps_by_column(rows: Grid, width: int) -> dict[Any, list[str]]:
    """A column of words keeps its text, since "NA" may be one of them."""
    gaps = dict.fromkeys(range(width), _GAPS)
    for at, column in enumerate(islice(zip_longest(*rows, fillvalue=""), width)):
        first = list(islice((cell for cell in map(tidy, column) if cell not in MISSING), 3))
        if not (first and all(is_number(cell) or cell in ("true", "false") for cell in first)):
            gaps[at] = [""]
    return gaps


def _check_no_rows_are_quoted(frame: pd.DataFrame, separator: str, name: str) -> None:
    """Two stray quotation marks make one cell of all the rows between them."""
    for _, cells in frame.select_dtypes(exclude=["number", "bool"]).items():
        for line, cell in cells[cells.astype(str).str.contains("\n", regex=False, na=False)].items():
            row = cell.split("\n")[1].split(separator)
            if len(row) == frame.shape[1] - 1 and 2 * sum(map(is_number, row)) >= len(row):
                raise InputError(
                    f"A quotation mark on line {line} of {name} takes in the rows below. Close or remove it."
                )


def _too_many_cells(name: str, line: object, width: int) -> InputError:
    return InputError(
        f"Line {line} of {name} has more cells than the table's {width} columns. "
        "Put quotation marks around cells that hold the separator, or name the separator with --separator."
    )
