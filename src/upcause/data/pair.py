"""Check a pair of samples."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from upcause.arrays import Floats
from upcause.data.censoring import pooled
from upcause.data.columns import Unusable, Variable, as_numbers, notices_on
from upcause.data.frames import as_series
from upcause.data.gaps import Stated, stated_gaps
from upcause.data.intake import as_table
from upcause.data.names import find_column, listing
from upcause.errors import InputError


def two_columns(frame: pd.DataFrame, x: str | None, y: str | None) -> tuple[pd.Series, pd.Series]:
    """The named columns of a table, or its only two that can be variables."""
    if x is None or y is None:
        names = as_table(frame).names if frame.shape[1] > 2 else list(frame.columns)
        if len(names) != 2 or x is not None:
            raise InputError(f"Name two columns after the file. It has {listing(list(frame.columns))}.")
        x, y = map(str, names)
    first, second = (find_column(name, list(frame.columns), "The command") for name in (x, y))
    if first == second:
        raise InputError(f"Both columns are {x!r}. Name two different ones.")
    return frame.iloc[:, first], frame.iloc[:, second]


def _aligned(sample: Any, other: Any) -> Any:
    """A Series in the order of another that has the same labels."""
    if not (isinstance(sample, pd.Series) and isinstance(other, pd.Series) and len(sample) == len(other)):
        return sample
    is_shuffled = sample.index.is_unique and sample.index.isin(other.index).all()
    return sample.reindex(other.index) if is_shuffled else sample


def names_of(x: Any, y: Any) -> tuple[Hashable, ...]:
    return tuple(role if getattr(own, "name", None) in (None, "") else own.name for own, role in ((x, "x"), (y, "y")))


def as_pair(x: Any, y: Any, fewest_rows: int, missing: object) -> tuple[Floats, list[str]]:
    """The complete rows, and notices on how they were read."""
    names = names_of(x, y)
    gaps = stated_gaps(missing, names)
    variables = _as_sample(x, "x", gaps.get(0)), _as_sample(_aligned(y, x), "y", gaps.get(1))
    samples = [own.values if own.limits is None else pooled(own.values, own.limits) for own in variables]
    notices = notices_on(zip(names, variables, strict=True))
    if len(samples[0]) != len(samples[1]):
        raise InputError(f"x and y must be equally long, but have {len(samples[0]):,} and {len(samples[1]):,} values.")
    pair = np.column_stack(samples)
    pair = pair[~np.isnan(pair).any(axis=1)]
    if len(pair) < fewest_rows:
        raise InputError(f"At least {fewest_rows} rows with both x and y are needed, and there are {len(pair)}.")
    for name, sample in zip("xy", pair.T, strict=True):
        if sample.min() == sample.max():
            raise InputError(f"{name} is constant, so there is nothing to test.")
    return pair, notices


def _as_sample(given: Any, name: str, gaps: Stated | None) -> Variable:
    if not isinstance(given := as_series(given), pd.Series):
        cells = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
        if cells.shape[1:] not in ((), (1,)) or cells.ndim == 0:
            raise InputError(f"{name} must be one column of numbers, but has the shape {cells.shape}.")
        masked = np.ma.getmaskarray(given).ravel() if np.ma.isMaskedArray(given) else np.zeros(len(cells), bool)
        given = pd.Series(cells.ravel()).infer_objects().mask(masked)
    sample = as_numbers(given.rename(name) if given.name is None else given, gaps)
    if isinstance(sample, Unusable):
        raise InputError(
            f"{name} must hold numbers only, but it {sample.reason}. Code any categories as numbers first."
        )
    return sample
