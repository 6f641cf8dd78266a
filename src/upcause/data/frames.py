"""Turn whatever holds a table into a pandas frame."""

from os import PathLike
from typing import Any, cast

import numpy as np
import pandas as pd

from upcause.data.layout import numbered
from upcause.data.limits import check_not_too_large
from upcause.data.reading import read_file
from upcause.errors import InputError


def as_frame(source: Any, unused: int | None = None) -> pd.DataFrame:
    """A path, a pandas, polars or Arrow frame, or a 2-D array, without its empty rows.

    Given how many columns will go `unused`, it refuses a table past the limits before it has read it all.
    """
    if isinstance(source, str | PathLike):
        return _without_blanks(_without_arrow_types(read_file(source, unused=unused)))
    shape: Any = getattr(source, "shape", ())
    if unused is not None and len(shape) == 2 and isinstance(shape[0], int):
        check_not_too_large(shape[0], shape[1] - unused)
    return _without_blanks(_as_frame(source))


def as_series(column: Any) -> Any:
    """A column of any frame library as one of pandas. Anything else stays as it is."""
    if _is_arrow(column) and not hasattr(column, "column_names"):
        return column.to_pandas(date_as_object=False)
    return _as_frame(column.to_frame()).iloc[:, 0].rename(column.name) if hasattr(column, "to_frame") else column


def _is_arrow(source: object) -> bool:
    return type(source).__module__.startswith("pyarrow.")


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return _without_arrow_types(source)
    if isinstance(source, np.ndarray | list | tuple):
        cells = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
        if cells.ndim != 2:
            raise InputError(f"An array needs rows and columns, but this one has the shape {cells.shape}.")
        return pd.DataFrame(cells, columns=numbered(cells.shape[1]), copy=False).infer_objects()
    if _is_arrow(source) and hasattr(source, "column_names"):
        return _without_arrow_types(_from_arrow(source))
    import narwhals

    frame = narwhals.from_native(source, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"A {type(source).__name__} is not a table. Pass a path, a pandas, polars or Arrow frame, or a 2-D array."
        )
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    return pd.DataFrame({name: _from_polars(frame[name]) for name in frame.columns})


def _from_arrow(table: Any) -> Any:
    """Arrow cannot convert categories of an extension type, such as the intervals of `pandas.cut`, but as text."""
    import pyarrow  # type: ignore[import-untyped]

    for at, field in enumerate((table := pyarrow.table(table)).schema):
        if isinstance(getattr(field.type, "value_type", None), pyarrow.ExtensionType) and hasattr(
            field.type, "ordered"
        ):
            cells = table[at].combine_chunks()
            labels = list(map(str, cells.dictionary.to_pandas()))
            table = table.set_column(
                at, field.name, cells.from_arrays(cells.indices, labels, ordered=field.type.ordered)
            )
    return table.to_pandas(date_as_object=False)


def _from_polars(column: Any) -> Any:
    """Polars' own conversion needs pyarrow."""
    import narwhals

    kind = column.dtype
    if kind == narwhals.Enum:
        return pd.Categorical(column.to_numpy(), list(kind.categories), ordered=True)
    if kind == narwhals.Categorical:
        return pd.Categorical(column.to_numpy())
    if kind.is_nested() or kind == narwhals.Unknown:
        return pd.Series(column.to_list(), dtype=object)
    return (column.cast(narwhals.Float64) if kind in (narwhals.Decimal, narwhals.Int128) else column).to_numpy()


def _without_arrow_types(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas does not take a column that Arrow holds for categories, whatever its type there."""
    held = [at for at, dtype in enumerate(frame.dtypes.tolist()) if isinstance(dtype, pd.ArrowDtype)]
    if held:
        frame = frame.copy(deep=False)
        for at in held:
            frame.isetitem(at, as_series(cast(Any, frame.iloc[:, at].array).__arrow_array__()).array)
    return frame


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, and empty columns that have no name."""
    filled = frame.notna().to_numpy()
    unnamed = np.array([str(name) == "" for name in frame.columns.tolist()], dtype=bool)
    rows, columns = filled.any(axis=1), filled.any(axis=0) | ~unnamed
    return frame if rows.all() and columns.all() else frame.iloc[np.flatnonzero(rows), np.flatnonzero(columns)]
