"""Arguments that several commands share, and the checks of them."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from upcause.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

File = Annotated[Path, Parameter(allow_leading_hyphen=True)]
Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Gaps = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]
Switch = Annotated[bool, Parameter(show_default=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file.

    Args:
        separator: The character between cells, if it is not found by itself.
        decimal: The decimal mark, if it is not found by itself.
        header: Whether a row holds column names, if that is not found by itself.
        encoding: That of the text, such as cp1250, if it is not found by itself.
        sheet: The name of the sheet to read, if a spreadsheet has several.
    """

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    encoding: str | None = None
    sheet: str | None = None

    def read(self, file: Path, unused: int | None = None) -> "pd.DataFrame":
        from upcause.data.reading import read_file

        separator = "\t" if self.separator == "\\t" else self.separator
        return read_file(file, **vars(replace(self, separator=separator)), unused=unused)


def split_names(items: list[str] | None, frame: "pd.DataFrame") -> list[str]:
    """Names may also be separated by commas, unless a column's own name has one."""
    return [name for item in items or () for name in ([item] if item in frame.columns else item.split(","))]


def split_kinds(items: list[str] | None) -> dict[str, str | list[str]]:
    """From `site=categorical`, or `dose=low,medium,high` for an order."""
    kinds: dict[str, str | list[str]] = {}
    for item in items or ():
        name, _, kind = item.rpartition("=")
        if not name:
            raise InputError(f"--kinds takes the form site=categorical or dose=low,medium,high, not {item!r}.")
        kinds[name] = kind.split(",") if "," in kind else kind.strip().lower()
    return kinds


def split_gaps(items: list[str] | None, names: Iterable[Hashable]) -> list[str] | dict[Hashable, list[str]] | None:
    """From `-999,refused` for every column, `age=99` for one, or `none`."""
    everywhere: list[str] | None = None
    by_column: dict[Hashable, list[str]] = {}
    for item in items or ():
        name, cells = named.groups() if (named := re.fullmatch("(.*[^<>])=(.*)", item)) else ("", item)
        values = [] if cells == "none" else [cell for cell in cells.split(",") if cell]
        if name:
            by_column.setdefault(name, []).extend(values)
        else:
            everywhere = [*(everywhere or ()), *values]
    if not by_column:
        return everywhere
    return {
        name: [*(everywhere or ()), *by_column.get(name, ())]
        for name in [*(() if everywhere is None else names), *by_column]
    }
