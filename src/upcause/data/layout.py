"""Work out how a saved table is laid out, from its first lines."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from upcause.data.cells import MISSING, is_measurement, tidy
from upcause.errors import InputError

SAMPLE_LINES = 200
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
Grid = list[list[str]]


def split_lines(lines: list[str], separator: str) -> Grid:
    """One row of cells per line. A space stands for any run of blanks."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    rows: Grid = []
    with suppress(csv.Error):  # The full reader reports a broken line.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for row in reader:
            rows += [row] + [[]] * (reader.line_num - len(rows) - 1)
    return rows


def find_separator(lines: list[str]) -> str:
    """The separator that gives even rows and the most numbers."""

    def merit(separator: str) -> float:
        rows = [row for row in split_lines(lines, separator) if _filled(row)]
        width = usual_width(rows)
        if width < 2:
            return 0.0
        even = [row for row in rows if len(row) == width]
        cells = [cell for row in even for cell in row[:50] if cell.strip()]
        numbers = sum(map(is_measurement, cells)) / max(len(cells), 1)
        return round((0.5 + numbers) * len(even) / len(rows), 6)

    best = max(SEPARATORS, key=merit)
    return best if merit(best) else ","


def usual_width(rows: Grid) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def column_names(rows: Grid, header: bool | None, name: str) -> tuple[list[str], int]:
    """The column names, and the first row below them."""
    width = usual_width(rows)
    if width == 0:
        raise InputError(f"{name} is empty. It needs a row for each observation and a column for each variable.")
    header_row, start = find_header(rows, header)
    if header_row is None:
        return numbered(width), start
    names = [" ".join(cell.split()) for cell in rows[header_row]]
    if header is None and _looks_measured(names):
        raise InputError(
            f"Line {header_row + 1} of {name} could be the header, or a row with a stray word. "
            "Say which with --header or --no-header, or with upcause.read_table(path, header=...)."
        )
    if len(names) == width - 1:
        ends_open = all(not row[-1].strip() for row in rows[start:] if len(row) == width)
        first = [row[0] for row in rows[start:] if len(row) == width]
        if ends_open or len(set(first)) == len(first):  # R gives the column of row names no name.
            return [*names, ""] if ends_open else ["", *names], start
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"The header on line {header_row + 1} of {name} has {len(names)} names, but the rows have {width} cells. "
            "Put quotation marks around cells that hold the separator, or name the separator with --separator."
        )
    return names[:width], start


def numbered(width: int) -> list[str]:
    return [f"x{column}" for column in range(width)]


def refuse_covariances(lines: list[str], name: str) -> None:
    """Tetrad saves them as a count of rows, the names, and a lower triangle."""
    kept = (line for line in lines if line.strip() and not line.lstrip().startswith("/"))
    rows = [re.findall(r"[^\s,;]+", line) for line in islice(kept, 5)]
    widths = list(map(len, rows))
    if len(rows) > 3 and widths[0] == 1 and rows[0][0].isdigit() and widths[2:] == [1, 2, 3][: len(rows) - 2]:
        raise InputError(
            f"{name} is a covariance matrix in Tetrad's format. upcause needs the rows that it was computed from."
        )


def find_header(rows: Grid, header: bool | None) -> tuple[int | None, int]:
    """The row of column names, if any, and the first row below it. Rows above both are a title."""
    width = usual_width(rows)
    body = [row for row in rows if len(row) == width and _filled(row)]
    numeric = [
        column
        for column, cells in enumerate(zip(*body, strict=True))
        if 2 * sum(map(is_measurement, cells)) > max(sum(tidy(cell) not in MISSING for cell in cells), len(cells) / 5)
    ]

    def holds_data(row: list[str]) -> bool:
        cells = [row[column] for column in numeric if column < len(row) and tidy(row[column]) not in MISSING]
        return len(row) >= width and _filled(row) >= min(2, width) and bool(cells) and all(map(is_measurement, cells))

    first_data = next((index for index, row in enumerate(rows) if holds_data(row)), len(rows))
    fullest = max(range(first_data), key=lambda index: _filled(rows[index][: width + 1]), default=None)
    if fullest is not None and (
        2 * _filled(rows[fullest]) > max(map(_filled, body), default=0) or first_data == len(rows)
    ):
        return (None, fullest) if header is False else (fullest, fullest + 1)
    if header or (header is None and _numbers_as_names(rows[first_data:], width, numeric)):
        return first_data, first_data + 1
    return None, first_data


def _looks_measured(names: list[str]) -> bool:
    """Whether at least half are fractions, and not in order as doses or wavelengths would be."""
    fractions = [float(name.replace(",", ".")) for name in names if re.fullmatch("-?[0-9]*[.,][0-9]+", name)]
    is_scale = len(fractions) > 2 and sorted(fractions) in (fractions, fractions[::-1])
    return 2 * len(fractions) >= len(names) and not is_scale


def _numbers_as_names(rows: Grid, width: int, numeric: list[int]) -> bool:
    """Whether the first row counts the columns, or has whole numbers such as years above fractions."""
    if len(rows) < 2:
        return False
    names = [rows[0][column].strip() for column in numeric if rows[0][column].strip()]
    if names == [str(count) for count in range(len(names))]:
        return True
    below = [row[column].strip() for row in rows[1:] if len(row) == width for column in numeric[-len(names) :]]
    whole = sum(cell.lstrip("-").isdigit() for cell in below)
    return all(map(str.isdigit, names)) and len(set(names)) == len(names) and whole < 0.02 * len(below)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
