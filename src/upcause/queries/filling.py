"""Fill in missing cells with draws that agree with the rest of their rows, and censored ones beyond their limits.

A rough start gives a first graph. Its equations then redraw each cell given its parents, its children and their
other parents, and the search for the graph is repeated on the result.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from upcause.arrays import Bools, Floats
from upcause.data.censoring import Interval, intervals, normal_beyond
from upcause.data.incomplete_rows import gappiest
from upcause.data.table import LEAST_COMPLETE, Table, varying_columns
from upcause.data.thinning import thinned
from upcause.equations.system import System
from upcause.graphs.features import causal_order
from upcause.runtime.progress import Deadline, report
from upcause.stats.ranks import normal_scores

SEARCHES, SWEEPS, ROUGH_SWEEPS = 2, 5, 12
# The first sweeps after a search fit each equation on its known cells alone, so that the rough start leaves no trace.
FRESH_SWEEPS = 2
# If no more than this share of the rows have a gap, the rough start cannot mislead the first search.
FEW_ROWS = 0.05
# No measured value anchors a censored tail, which drifts if it is drawn again and again from fits to its own draws.
CENSORED_SWEEPS = 2
CANDIDATES, CELLS_AT_ONCE, MOST_DONORS = 32, 4096, 20_000


def filled(table: Table, model: str, find_graph: Callable[[Table], Bools], deadline: Deadline) -> Table:
    """The stream is fixed, so that the seed does not change which posterior is sampled."""
    rng = np.random.default_rng(0)
    gaps = table.missing
    table = replace(table, values=_rough_draws(table, rng), missing=gaps | table.censored)
    searches, sweeps = SEARCHES, round(SWEEPS / (1.0 - table.missing.mean(axis=0).max()))
    if table.missing.any(axis=1).mean() <= FEW_ROWS:
        searches, sweeps = 1, FRESH_SWEEPS + 1
    if not gaps.any():
        searches, sweeps = 1, CENSORED_SWEEPS
    for search in range(searches):
        graph = find_graph(table)
        for sweep in range(sweeps):
            if not deadline.passed:
                report("Filling in missing cells", f"sweep {sweep + 1} of {sweeps}")
                cells = table.missing if search == 0 and sweep < CENSORED_SWEEPS else gaps
                table = replace(table, values=_redrawn(table, cells, model, graph, sweep < FRESH_SWEEPS, rng))
    if not gaps.any():
        return table
    return table.noting(
        f"{gaps.sum():,} missing cells in {gaps.any(axis=1).sum():,} of {len(gaps):,} rows, mostly of "
        f"{gappiest(table.names, gaps)}, are filled in with draws from the mechanisms. That assumes that "
        "whether a cell is missing does not depend on its own value."
    )


def charge_for_filling(missing: Bools) -> Floats | float:
    """The nats that each edge must gain beyond the usual, since filled cells repeat and add to a chance pattern."""
    if not missing.any():
        return 0.0
    known = (~missing).astype(np.float32)
    share = np.maximum(known.T @ known / len(known), LEAST_COMPLETE).astype(np.float64)
    # The variance of a chance correlation, over that on complete rows: from fewer rows, and from the draws.
    inflation = 1.0 / share + (1.0 - share) / (1.0 - (1.0 - share) ** 2)
    return np.asarray((inflation - 1.0) * (0.5 * np.log(len(known)) + np.log(missing.shape[1])))


def _rough_draws(table: Table, rng: np.random.Generator) -> Floats:
    """Draws as if the columns' normal scores were jointly normal."""
    values, scores = table.values.copy(), rng.normal(size=table.values.shape)
    for own, column, gaps in zip(scores.T, values.T, table.missing.T, strict=True):
        own[~gaps] = normal_scores(column[~gaps])
    rows, size = values.shape
    beyond = [(at, own, ndtri(np.mean(values[~table.missing[:, at], at] < own.limit))) for at, own in _intervals(table)]
    for _ in range(ROUGH_SWEEPS):
        precision = np.linalg.inv(scores.T @ scores / rows + size / rows * np.eye(size))
        for at, gaps in enumerate(table.missing.T):
            deviation = precision[at, at] ** -0.5
            scores[gaps, at] += deviation * (rng.normal(size=gaps.sum()) - deviation * scores[gaps] @ precision[at])
        for at, interval, limit in beyond:
            deviation, own = precision[at, at] ** -0.5, scores[interval.rows]
            mean = own[:, at] - deviation**2 * own @ precision[at]
            scores[interval.rows, at] = normal_beyond(mean, deviation, limit, interval.side, 1 - rng.random(len(own)))
    for at, interval, _ in beyond:
        values[interval.rows[np.argsort(scores[interval.rows, at])], at] = interval.quantiles
    for own, column, gaps in zip(scores.T, values.T, table.missing.T, strict=True):
        places = np.searchsorted(normal_scores(np.arange(rows - gaps.sum(), dtype=float))[1:], own[gaps])
        column[gaps] = np.sort(column[~gaps])[places]
    return values


def _intervals(table: Table) -> list[tuple[int, Interval]]:
    """Each with its column."""
    if table.limits is None:
        return []
    given = np.where(table.missing, np.nan, np.where(np.isnan(table.limits), table.values, table.limits))
    sides = np.nan_to_num(np.sign(table.values - table.limits))
    return [
        (at, own) for at in np.flatnonzero(sides.any(axis=0)).tolist() for own in intervals(given[:, at], sides[:, at])
    ]


def _redrawn(table: Table, cells: Bools, model: str, graph: Bools, is_fresh: bool, rng: np.random.Generator) -> Floats:
    values, sample = table.values.copy(), thinned(table)
    known = sample.observed & (~sample.missing | sample.censored)  # The measured cells alone are a biased sample.
    varies = varying_columns(sample.values, known)
    system = System(replace(sample, observed=np.where(is_fresh & varies, known, sample.observed)), model)
    has_gaps = np.asarray(cells.any(axis=0))
    system.prepare(graph[None], (has_gaps | graph[has_gaps].any(axis=0))[None])
    for variable in causal_order(graph).tolist():
        gaps = np.flatnonzero(cells[:, variable])
        for start in range(0, len(gaps), CELLS_AT_ONCE):
            rows = gaps[start : start + CELLS_AT_ONCE]
            values[rows, variable] = _redraw(
                system,
                graph,
                variable,
                values[rows],
                table.observed[rows],
                np.nan if table.limits is None else table.limits[rows, variable],
                rng,
            )
    return values


def _limits(table: Table, variable: int) -> tuple[float, float]:
    """A filled cell may lie beyond the known ones by their range, but not beyond 0 if none of them does."""
    known = table.values[~table.missing[:, variable], variable]
    low, high = known.min() - np.ptp(known), known.max() + np.ptp(known)
    return max(low, 0.0) if known.min() >= 0 else low, high


def _redraw(
    system: System,
    graph: Bools,
    variable: int,
    units: Floats,
    observed: Bools,
    limits: Floats | float,
    rng: np.random.Generator,
) -> Floats:
    """Propose values from the variable's own equation, and choose among those and the present one by its children."""
    parents, table = np.flatnonzero(graph[:, variable]), system.table
    equation = system.equation(variable, parents)
    donors = table.values[system.natural_rows(variable)[:: 1 + len(table.values) // MOST_DONORS]]
    best = equation.draw(1, None)
    noises = equation.noise(best, list(donors.T[parents, None]), donors.T[None, variable], rng.random((1, len(donors))))
    noise = rng.choice(noises[0], (CANDIDATES, len(units)))
    candidates = system.value(variable, parents, best, list(units.T[parents, None]), noise)
    candidates = np.vstack([units[:, variable], system.possible(variable, candidates.clip(*_limits(table, variable)))])
    log_weights = rng.gumbel(size=candidates.shape)
    log_weights[(candidates - limits) * (candidates[0] - limits) <= 0] = -np.inf  # On the wrong side.
    for child in np.flatnonzero(graph[variable]).tolist():
        others = np.flatnonzero(graph[:, child])
        inputs = [candidates if other == variable else units[None, :, other] for other in others]
        own = system.equation(child, others)
        log_weights += observed[:, child] * own.log_density(own.draw(1, None), inputs, units[None, :, child])
    return np.asarray(candidates[log_weights.argmax(axis=0), np.arange(len(units))])
