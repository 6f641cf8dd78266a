"""Read the formats that store each column's name and type."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import pandas as pd

from upcause.data.cells import plain
from upcause.data.layout import numbered
from upcause.data.text import decode
from upcause.errors import InputError

ARROW = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".arrow": "Feather"}
JSON = {".json": "JSON", ".jsonl": "JSON Lines", ".ndjson": "JSON Lines"}
STATISTICAL = {".dta": "Stata", ".sav": "SPSS", ".zsav": "SPSS", ".por": "SPSS", ".sas7bdat": "SAS", ".xpt": "SAS"}
_READERS = {".zsav": "read_sav", ".xpt": "read_xport"}


def read_arrow(content: bytes, name: str, suffix: str) -> pd.DataFrame:
    with _as_format(name, ARROW[suffix]):
        try:
            return (pd.read_parquet if ARROW[suffix] == "Parquet" else pd.read_feather)(io.BytesIO(content))
        except ImportError:
            raise InputError(f"Reading {name} needs pyarrow. Install it with: pip install pyarrow") from None


def read_json(content: bytes, name: str, suffix: str, encoding: str | None) -> pd.DataFrame:
    """A list of rows, a mapping of columns, or any other form that pandas writes."""
    text = decode(content, name, encoding)
    with _as_format(name, JSON[suffix], "It should hold a list of rows, or one row a line if it ends in .jsonl"):
        cells = json.load(text) if suffix == ".json" else [json.loads(line) for line in text if line.strip()]
        if isinstance(cells, dict) and "data" in cells and set(cells) <= {"data", "columns", "index", "schema"}:
            frame = pd.DataFrame(cells["data"], columns=cells.get("columns"))
        else:
            frame = pd.DataFrame(cells)
    if isinstance(frame.columns, pd.RangeIndex):
        return frame.set_axis(numbered(frame.shape[1]), axis=1)
    is_by_row = all(str(own).isdigit() for own in frame.columns) and not any(str(own).isdigit() for own in frame.index)
    return frame.T.infer_objects() if is_by_row else frame


def read_statistical(content: bytes, path: Path, suffix: str, encoding: str | None) -> pd.DataFrame:
    """Declared gaps are empty. A column whose every value has a label holds those, and `attrs` has their codes."""
    import pyreadstat

    options: dict[str, Any] = {"encoding": encoding} if encoding else {}
    with _as_format(path.name, STATISTICAL[suffix]):
        read = getattr(pyreadstat, _READERS.get(suffix, f"read_{suffix[1:]}"))
        frame, described = read(io.BytesIO(content), dates_as_pandas_datetime=True, **options)
        labels = described.value_labels
        # SAS keeps its labels in a file of their own.
        for catalogue in (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")):
            if suffix == ".sas7bdat" and catalogue.expanduser().is_file():
                labels = labels | pyreadstat.read_sas7bcat(catalogue.expanduser(), **options)[1].value_labels
    codes = {}
    for name, form in described.variable_to_label.items():
        present = sorted(code for code in frame[name].dropna().unique().tolist() if code != "")
        codes[name] = own = _codes(present, labels.get(form, {}))
        if 0 < len(own) == len(present):  # Or else only some have a label, as a scale's two ends.
            is_ordered = described.variable_measure.get(name) in ("ordinal", "scale")
            cells = frame[name].map({code: label for label, code in own.items()})
            frame[name] = pd.Categorical(cells, list(own), ordered=is_ordered)
    frame.attrs["value_codes"] = codes
    return cast(pd.DataFrame, frame)


def _codes(present: list[Any], labels: Mapping[Any, str]) -> dict[str, Any]:
    """By label, in the order of the codes."""
    present = [code for code in present if code in labels]
    names = [labels[code] for code in present]
    return {
        name if names.count(name) == 1 else f"{name} ({plain(code)})": code
        for name, code in zip(names, present, strict=True)
    }


@contextmanager
def _as_format(name: str, form: str, remedy: str = "Save it again, or as CSV") -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has many ways to refuse broken bytes.
        raise InputError(f"{name} is not a {form} file that can be read: {str(error).rstrip('.')}. {remedy}.") from None
