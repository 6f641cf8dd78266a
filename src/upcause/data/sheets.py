"""Read the table in a spreadsheet."""

import io
from typing import Any

import pandas as pd

from upcause.data.cells import is_measurement
from upcause.data.kinds import FEWEST_ROWS_PER_CATEGORY
from upcause.data.layout import SAMPLE_LINES, Grid, column_names
from upcause.data.limits import FEWEST_ROWS
from upcause.data.names import listing
from upcause.errors import InputError

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CHOOSE = "Name one with --sheet, or with upcause.read_table(path, sheet=...)."


def read_spreadsheet(content: bytes, name: str, header: bool | None, wanted: str | int | None) -> pd.DataFrame:
    """The sheet that is `wanted`, or else the only visible one with data."""
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
            titles = _titles(book.book, name, wanted)
            sheets = pd.read_excel(book, titles, header=None, dtype=object, keep_default_na=False, na_values=[""])
    except InputError:
        raise
    except (CalamineError, ValueError) as error:
        raise InputError(f"{name} is not a spreadsheet that can be read: {error}. Save it again, or as CSV.") from None
    grids = {str(title): _first_rows(sheet) for title, sheet in sheets.items()}
    titles = [title for title, rows in grids.items() if len(grids) == 1 or _holds_data(rows)]
    if len(titles) != 1:
        found = f"several sheets of data, {listing(titles)}" if titles else f"no clear table in {listing(list(grids))}"
        raise InputError(f"{name} has {found}. {_CHOOSE}")
    sheet = sheets[title := titles[0]]
    names, start = column_names(grids[title], header, f"{name}, sheet {title!r},")
    frame = sheet.iloc[start:].infer_objects().set_axis(names, axis=1)
    frame.index = pd.RangeIndex(start + 1, len(sheet) + 1, name="row")
    frame.attrs["form"] = f", sheet {title!r}"
    return frame


def _titles(book: Any, name: str, wanted: str | int | None) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [own.name for own in sheets if own.visible == SheetVisibleEnum.Visible]
    for at, own in enumerate(sheets):
        if wanted.strip().casefold() == own.name.strip().casefold() if isinstance(wanted, str) else wanted == at:
            return [own.name]
    raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {listing([own.name for own in sheets])}.")


def _first_rows(sheet: pd.DataFrame) -> Grid:
    return [["" if pd.isna(cell) else str(cell) for cell in row] for row in sheet.head(SAMPLE_LINES).to_numpy()]


def _holds_data(rows: Grid) -> bool:
    """Whether two columns have numbers or values that repeat, as a sheet of notes or of definitions has not."""
    columns = [[cell for cell in column if cell] for column in zip(*rows, strict=True)]
    variables = sum(
        sum(map(is_measurement, cells)) >= FEWEST_ROWS or FEWEST_ROWS_PER_CATEGORY * len(set(cells[1:])) < len(cells)
        for cells in columns
        if len(cells) >= FEWEST_ROWS
    )
    return variables >= 2
