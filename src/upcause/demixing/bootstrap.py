"""Edge probabilities from refitting on resampled rows."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import copy_context
from dataclasses import replace
from itertools import count
from threading import Event

import numpy as np

from upcause.arrays import Bools
from upcause.data.scaling import standardise
from upcause.demixing.problem import Fit, Problem
from upcause.errors import InputError
from upcause.runtime.progress import Deadline, listening, report
from upcause.runtime.threads import in_parallel

Fitter = Callable[[Problem, np.random.Generator, Deadline], Fit]
MOST_REDRAWS, DRAWS_AT_ONCE = 200, 256


def bootstrap_graphs(fit: Fitter, problem: Problem, draws: int, rng: np.random.Generator, deadline: Deadline) -> Bools:
    """The graph of each resample that was finished in time, with shape (graphs, d, d)."""
    finished, abandoned, caller = count(1), Event(), copy_context()

    def stop_if_abandoned(stage: str, detail: str) -> None:
        if abandoned.is_set():
            raise CancelledError

    def refit(own_rng: np.random.Generator) -> Bools | None:
        if deadline.passed:
            return None
        with listening(stop_if_abandoned):
            graph = fit(_resampled(problem, own_rng), own_rng, deadline).graph
        caller.copy().run(report, "Refitting on resampled rows", f"{next(finished)} of {draws}")
        return None if deadline.passed else graph

    graphs: list[Bools] = []
    try:
        for first in range(0, draws, DRAWS_AT_ONCE):
            fits = in_parallel(refit, rng.spawn(min(DRAWS_AT_ONCE, draws - first)))
            graphs += [graph for graph in fits if graph is not None]
            if deadline.passed:
                break
    finally:
        abandoned.set()  # So that Ctrl-C need not wait for the fits under way.
    return np.array(graphs, dtype=bool).reshape(-1, problem.variables, problem.variables)


def draw_among(graphs: Bools, count: int, rng: np.random.Generator) -> Bools:
    """Each graph comes up equally often, as far as `count` allows."""
    return graphs.take(np.resize(rng.permutation(len(graphs)), count), axis=0)


def _resampled(problem: Problem, rng: np.random.Generator) -> Problem:
    for _ in range(MOST_REDRAWS):
        rows = rng.integers(problem.rows, size=problem.rows)
        values, observed = problem.values[rows], problem.observed[rows]
        if (
            values.max(axis=0, where=observed, initial=-np.inf) > values.min(axis=0, where=observed, initial=np.inf)
        ).all():
            return replace(problem, values=standardise(values), observed=observed, copies=problem.copies + 1.0)
    raise InputError(
        "Resampling the rows keeps leaving some column constant. Exclude the columns that vary in only a few rows, "
        "or leave `bootstrap` at 0."
    )
