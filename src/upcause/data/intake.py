"""From a user's table to a `Table`: choose its columns and rows, and read them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from upcause.arrays import Floats
from upcause.data.columns import Unusable, Variable, as_discrete, as_measured, as_numbers, as_variable, notices_on
from upcause.data.experiments import observed_cells
from upcause.data.frames import as_frame
from upcause.data.gaps import Stated, columns_of, stated_gaps
from upcause.data.incomplete_rows import without_negligible_rows
from upcause.data.kinds import FEWEST_ROWS_PER_CATEGORY, MOST_CATEGORIES, Kind, is_counter, is_identifier
from upcause.data.limits import FEWEST_ROWS, check_shape
from upcause.data.names import as_name, as_names, find_column, listing
from upcause.data.redundancy import without_repeats
from upcause.data.table import Table, set_aside
from upcause.errors import InputError

MOST_MISSING, MOST_PLAIN_ROWS = 0.8, 10_000


def as_table(
    source: Any,
    *,
    exclude: Iterable[Hashable] = (),
    interventions: Hashable | None = None,
    context: Iterable[Hashable] = (),
    kinds: Mapping[Hashable, object] | None = None,
    missing: object = None,
    discrete: bool = False,
) -> Table:
    """Check a path, a pandas, polars or Arrow frame, or a 2-D array, and leave it unchanged.

    If `discrete`, every column holds categories.
    """
    exclude = list(as_names(exclude))
    frame = as_frame(source, len(exclude) + (interventions is not None))
    everything = [*map(as_name, frame.columns.tolist())]
    if repeated := [name for name, count in Counter(map(str, everything)).items() if count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}. Give each column its own name.")
    excluded = {find_column(name, everything, "exclude") for name in exclude}
    if interventions is not None:
        excluded.add(marker := find_column(interventions, everything, "interventions"))
    check_shape(len(frame), len(everything) - len(excluded))

    contexts = [find_column(name, everything, "context") for name in as_names(context)]
    wanted, gaps = _wanted_kinds(kinds, everything), stated_gaps(missing, everything)
    declared = tuple(everything[at] for at in {*wanted, *contexts} - excluded)
    read: dict[int, Variable | Unusable] = {
        at: as_measured(own, gaps.get(at)) for at, own in _plain_numbers(frame, discrete).items() if at not in excluded
    }
    others = [
        at for at in range(len(everything)) if at not in excluded and (at not in read or everything[at] in declared)
    ]
    for at, column in zip(others, columns_of(frame, others), strict=True):
        if at in contexts and at not in wanted:
            read[at] = _as_context(column, gaps.get(at))
        else:
            read[at] = (as_discrete if discrete else as_variable)(column, wanted.get(at), gaps.get(at))
    numbers = [own.values for own in read.values() if isinstance(own, Variable) and not own.levels]
    _refuse_matrix(numbers)
    _refuse_totals(numbers)
    variables, notices = _usable(read, everything, declared)
    names, values = [everything[at] for at in variables], np.array([own.values for own in variables.values()]).T
    observed = np.ones_like(values, bool)
    if interventions is not None:
        observed = observed_cells(frame.iloc[:, marker], everything)[:, list(variables)]
    table = Table(
        tuple(names),
        tuple(own.kind for own in variables.values()),
        tuple(own.levels for own in variables.values()),
        _with_stand_ins(values),
        np.isnan(values),
        observed,
        frame.index,
        tuple(name for at, name in enumerate(everything) if at not in variables),
        str(frame.attrs.get("source") or "the table"),
        frame.attrs.get("form", ""),
        tuple(notices),
        declared,
        _limits(list(variables.values())),
        str(frame.attrs.get("options", "")),
    )
    table = without_negligible_rows(table)
    table = _few_valued(table) if discrete else without_repeats(table)
    for name, column, counts in zip(table.names, table.values.T, table.observed.T, strict=True):
        if interventions is not None and (counts.sum() < FEWEST_ROWS or np.ptp(column[counts]) == 0):
            raise InputError(
                f"Column {name!r} is set from outside in nearly every row where it varies. "
                f"Leave it out of {interventions!r}, and declare it as `context` instead."
            )
    return table


def numbers_of(source: Any, names: Iterable[Hashable]) -> Floats:
    """The named columns of further rows, which must be complete. Nothing is set aside."""
    frame = as_frame(source)
    columns = []
    for cells in columns_of(frame, [find_column(name, list(frame.columns), "The fitted model") for name in names]):
        read = as_numbers(cells, gaps=())
        # Two words are coded by their order, which one word alone does not give.
        if isinstance(read, Unusable) or _is_incomplete(read) or _is_one_word(cells):
            raise InputError(f"Column {cells.name!r} must hold a number in every row. Fill or drop the other rows.")
        columns.append(read.values)
    if not len(frame):
        raise InputError("The table has no rows.")
    return np.column_stack(columns)


def _is_incomplete(variable: Variable) -> bool:
    return variable.limits is not None or bool(np.isnan(variable.values).any())


def _is_one_word(cells: pd.Series) -> bool:
    return cells.nunique() == 1 and str(cells.iloc[0])[:1].isalpha() and not pd.api.types.is_bool_dtype(cells)


def _plain_numbers(frame: pd.DataFrame, discrete: bool) -> dict[int, Floats]:
    """The columns of a frame that is one block of finite numbers, which need not be taken out one by one."""
    if discrete or len(frame) > MOST_PLAIN_ROWS or "stated_gaps" in frame.attrs or (frame.dtypes != np.float64).any():
        return {}
    columns = np.ascontiguousarray(frame.to_numpy().T)
    return {} if np.isinf(columns).any() else dict(enumerate(columns))


def _wanted_kinds(kinds: object, names: list[Hashable]) -> dict[int, object]:
    if not isinstance(kinds, Mapping | None):
        raise InputError(f"`kinds` must be like {{'site': 'categorical'}}, not {kinds!r}.")
    return {find_column(name, names, "kinds"): kind for name, kind in (kinds or {}).items()}


def _as_context(column: pd.Series, gaps: Stated | None) -> Variable | Unusable:
    """Its values name groups, numbers too, unless they are plainly measurements."""
    try:
        return as_variable(column, Kind.CATEGORICAL, gaps)
    except InputError:
        read = as_variable(column, None, gaps)
    count = column.astype(str).nunique()
    is_fractional = isinstance(read, Variable) and (read.values % 1 > 0).any()
    if is_fractional and FEWEST_ROWS_PER_CATEGORY * count > column.count():
        return read
    raise InputError(
        f"The context {column.name!r} must name up to {MOST_CATEGORIES} groups, and has {count:,} values. "
        "Merge them into fewer groups. If it is an amount, such as an age, give it the kind continuous."
    )


def _refuse_matrix(columns: list[Floats]) -> None:
    """Correlations or covariances, whole or as a triangle."""
    if not columns or len(columns) != len(columns[0]):
        return
    values = np.array(columns)
    if (values.diagonal() > 0).all() and (np.isclose(values, values.T) | np.isnan(values + values.T)).all():
        raise InputError(
            "The table is a covariance or correlation matrix. upcause needs the rows that it was computed from."
        )


def _refuse_totals(columns: list[Floats]) -> None:
    """A spreadsheet's last row often sums the others."""
    ending_high = (own for own in columns if own[-1] > 0 and not own[-1] <= np.fmax.reduce(own[:-1]))
    if sum(np.isclose(np.nansum(own[:-1]), own[-1], 1e-6, 0) for own in ending_high) >= 2:
        raise InputError("The table's last row holds the totals of the others. Remove it.")


def _usable(
    read: dict[int, Variable | Unusable], names: list[Hashable], declared: tuple[Hashable, ...]
) -> tuple[dict[int, Variable], list[str]]:
    counters = [at for at, own in read.items() if isinstance(own, Variable) and is_counter(own.values)]
    kept, reasons = {}, {}
    for at, own in read.items():
        if isinstance(own, Unusable):
            reasons[names[at]] = own.reason
        elif not (known := int(np.count_nonzero(~np.isnan(own.values)))):
            reasons[names[at]] = "is empty"
        elif np.fmin.reduce(own.values) == np.fmax.reduce(own.values):
            reasons[names[at]] = "is constant"
        elif known < max(FEWEST_ROWS, (1 - MOST_MISSING) * len(own.values)):
            reasons[names[at]] = f"has a value in only {known:,} of {len(own.values):,} rows"
        elif names[at] not in declared and is_identifier(names[at], own.values, counters == [at] and len(read) > 2):
            reasons[names[at]] = "numbers the rows"
        else:
            kept[at] = own
    notices = notices_on((names[at], own) for at, own in read.items() if isinstance(own, Variable))
    return kept, set_aside(reasons, len(kept), declared) + notices


def _limits(variables: list[Variable]) -> Floats | None:
    if all(own.limits is None for own in variables):
        return None
    return np.column_stack([own.values * np.nan if own.limits is None else own.limits for own in variables])


def _with_stand_ins(values: Floats) -> Floats:
    """Until mechanisms can fill them in, missing cells get a middle value of their column."""
    gaps = np.isnan(values)
    return np.where(gaps, np.nanquantile(values, 0.5, axis=0, method="lower"), values) if gaps.any() else values


def _few_valued(table: Table) -> Table:
    counts = (len(np.unique(column)) for column in table.values.T)
    if fine := [name for name, count in zip(table.names, counts, strict=True) if count > MOST_CATEGORIES]:
        raise InputError(
            f'The model "discrete" takes up to {MOST_CATEGORIES} values in a column, and there are more in '
            f'{listing(fine, most=5)}. Cut those into bins, exclude them, or use the model "auto".'
        )
    return table
