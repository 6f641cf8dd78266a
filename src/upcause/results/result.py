"""The answer to `discover`: probabilities, graphs and their diagnostics."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upcause.arrays import Bools, Floats
from upcause.equations.system import System
from upcause.errors import InputError, whole_number
from upcause.graphs.features import ancestors, markov_blankets
from upcause.queries import effects, interventions, rows
from upcause.queries.effects import Effect, Question
from upcause.queries.experiments import rank_experiments
from upcause.results import exports
from upcause.results.contents import Contents
from upcause.results.drawing import lay_out
from upcause.results.files import write_text
from upcause.results.links import STATUSES, list_links
from upcause.results.mechanisms import Mechanisms
from upcause.results.parameters import Parameters
from upcause.results.saving import read_contents, write_contents
from upcause.runtime.threads import in_parallel
from upcause.runtime.working import working

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

# How many graphs an effect, a dose-response curve, new rows and the ranking of experiments rest on.
EFFECT_GRAPHS, CURVE_GRAPHS, ROW_GRAPHS, EXPERIMENT_GRAPHS = 500, 200, 200, 2000
ROW_EQUATIONS, PARTS = 3000, 8
Place = str | PathLike[str]


def load(path: Place) -> "Result":
    """Open a result that `Result.save` or `upcause discover --out` wrote.

    Raises:
        InputError: The file is damaged, is no result, or comes from a newer release.
    """
    return Result(read_contents(Path(path)))


class Result:
    """A posterior over causal graphs. In every table, the row is the cause and the column the effect."""

    def __init__(self, contents: Contents) -> None:
        self.names, self.diagnostics, self.run = contents.table.names, contents.diagnostics, contents.run
        self.mechanisms = contents.fitted if isinstance(contents.fitted, Mechanisms) else None
        """The fitted equations of `graph`, from the methods that find one graph."""
        self._contents, self._posterior, self._pool = contents, contents.posterior, contents.pool
        self._table, self._system = contents.table, System(contents.table, contents.equations)

    @property
    def kinds(self) -> pd.Series:
        """The kind of variable that each column was taken for."""
        return pd.Series([str(kind) for kind in self._table.kinds], pd.Index(list(self.names)), name="kind")

    @property
    def edge_probabilities(self) -> pd.DataFrame:
        """The probability that the row is a direct cause of the column."""
        return self._labelled(self._posterior.edge_probabilities)

    @property
    def ancestor_probabilities(self) -> pd.DataFrame:
        """The probability that a directed path leads from the row to the column."""
        return self._labelled(self._feature_probabilities[0])

    @property
    def markov_blanket_probabilities(self) -> pd.DataFrame:
        """The probability that the row is a parent, child or co-parent of the column."""
        return self._labelled(self._feature_probabilities[1])

    @property
    def graph(self) -> "nx.DiGraph":
        """The most probable DAG. Where a link is undecided, its arrow here is one of the possible ones."""
        return exports.as_digraph(self._posterior, self.names, self.edges())

    @property
    def summary(self) -> str:
        """How many links there are of each status, in a sentence."""
        counts = self.edges()["status"].value_counts()
        *most, last = (f"{counts.get(status, 0)} {status}" for status in STATUSES)
        return f"Links among {len(self.names)} variables: {', '.join(most)} and {last}."

    def edges(self) -> pd.DataFrame:
        """One row per plausible link, in its likelier direction, the surest links first."""
        return list_links(self._posterior, self.names)

    def sample_graphs(self, count: int = 1000, *, seed: int | None = None) -> Bools:
        """Draw DAGs from the posterior: `[k, i, j]` says that graph `k` has the edge i -> j.

        The run's seed is used unless `seed` is given, so repeated calls give the same graphs.
        """
        if whole_number(count, "The number of graphs") <= self._pool.size and seed in (None, self.run.seed):
            return self._pool.first(count)
        return self._posterior.draw(count, self._rng(seed))

    def effect(
        self, cause: Hashable, outcome: Hashable, start: Any = None, end: Any = None, *, level: Any = None
    ) -> Effect:
        """E[outcome | do(cause = end)] - E[outcome | do(cause = start)], over graphs and mechanisms.

        Args:
            cause: The column that is set from outside.
            outcome: The column that responds.
            start: A value of the cause, in the table's units. Its lower quartile unless given.
            end: The value to compare with that. Its upper quartile unless given.
            level: A value of the outcome. The effect is then on its probability.
        """
        question = Question.of(self._table, cause, outcome, level)
        given = zip((start, end), question.usual_change(), strict=True)
        doses = [usual if dose is None else self._table.encode(question.cause, dose) for dose, usual in given]
        with working():
            graphs = self._pool.about(EFFECT_GRAPHS)
            return effects.estimate_effect(question, self._system, graphs, doses, self._cautions(), self._rng(None))

    def dose_response(
        self, cause: Hashable, outcome: Hashable, doses: Iterable[Any] | None = None, *, level: Any = None
    ) -> pd.DataFrame:
        """The outcome's mean at each dose of the cause: `dose`, `mean`, `low`, `high` and `outside_data`."""
        question = Question.of(self._table, cause, outcome, level)
        values = question.usual_doses() if doses is None else rows.doses_of(self._table, question.cause, doses)
        with working():
            return effects.estimate_curve(
                question, self._system, self._pool.about(CURVE_GRAPHS), values, self._rng(None)
            )

    def intervene(self, settings: Mapping[Hashable, Any], n: int = 1000, *, seed: int | None = None) -> pd.DataFrame:
        """Draw `n` new rows, over graphs and mechanisms, with the columns in `settings` set from outside."""
        setting, count = self._setting(settings), whole_number(n, "The number of rows")
        with working():
            graphs = self.sample_graphs(min(count, ROW_GRAPHS, max(ROW_EQUATIONS // len(self.names), 20)), seed=seed)
            return self._table.as_frame(
                interventions.imagined_rows(self._system, graphs, setting, count, self._rng(seed))
            )

    def counterfactual(
        self, row: Any, settings: Mapping[Hashable, Any], n: int = 500, *, seed: int | None = None
    ) -> pd.DataFrame:
        """Draw `n` times what one row would have been, had the columns in `settings` been set from outside.

        `row` is the label of a row of the table, or a mapping or Series with a value for every column.
        """
        unit, setting = rows.unit_of(self._table, row), self._setting(settings)
        with working():
            graphs = self.sample_graphs(whole_number(n, "The number of draws", 1), seed=seed)
            return self._table.as_frame(
                interventions.altered_rows(self._system, graphs, *unit, setting, self._rng(seed))
            )

    def next_experiments(self, count: int = 5, *, among: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """The variables to set from outside next: `variable`, `bits` and `settles`, each given those above it."""
        if self.diagnostics.single_graph:
            raise InputError('A single graph leaves nothing to learn. Run with `bootstrap`, or with the method "auto".')
        candidates = rows.marked(self._table, among)
        ranked = rank_experiments(self._pool.about(EXPERIMENT_GRAPHS), candidates, whole_number(count, "The count"))
        lines = [(self.names[target], bits, settled) for target, bits, settled in ranked]
        return pd.DataFrame(lines, columns=["variable", "bits", "settles"])

    def sample_parameters(self, count: int = 1000, *, seed: int | None = None) -> dict[str, NDArray[Any]]:
        """Draw graphs together with their parameters, from "vbg" or "jsp-gfn". Each array's first axis is the draw."""
        return self._parameters().sample(
            whole_number(count, "The number of draws"), None if seed is None else self._rng(seed)
        )

    def held_out_log_likelihood(self, table: Any) -> float:
        """The mean log density of further rows under the posterior predictive of "vbg" or "jsp-gfn"."""
        return self._parameters().log_likelihood(table)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the links that are not weak, on `ax` or on a new matplotlib figure."""
        from upcause.results.plot import plot_graph

        return plot_graph(lay_out(self.names, self.edges(), self._posterior.best_graph), ax)

    def equivalence_class(self) -> "nx.DiGraph":
        """The Markov equivalence class of `graph`. An edge that some member reverses is given both ways."""
        return exports.as_class(self._posterior, self.names)

    def to_dot(self) -> str:
        """The links that are not weak, for Graphviz. Only directed ones have an arrowhead; the others go both ways."""
        return exports.as_dot(self.names, self.edges())

    def to_dagitty(self) -> str:
        """The same for DAGitty, with `--` for a link that is not directed."""
        return exports.as_dagitty(self.names, self.edges())

    def to_graphml(self) -> str:
        """Every link of `edges()`, with its probability, adjacency and status. An open one goes both ways."""
        return exports.as_graphml(self.names, self.edges())

    def report(self, path: Place) -> Path:
        """Write one self-contained HTML file with the findings, the graph, the mechanisms, effects and checks."""
        from upcause.results.report import render_report

        with working():
            return write_text(path, render_report(self._contents, self._system, self.summary))

    def save(self, path: Place) -> Path:
        """Write all that `upcause.load` needs to answer every question again. That includes the table's rows."""
        return write_contents(Path(path), self._contents)

    def __reduce__(self) -> tuple[Any, ...]:
        """For other processes, which fit their own equations."""
        return Result, (self._contents,)

    def _repr_html_(self) -> str:
        from upcause.results.report import render_display

        return render_display(self._contents, self.summary)

    def __repr__(self) -> str:
        links = self.edges()
        table = links.to_string(index=False, float_format="{:.2f}".format, max_rows=60) + "\n" if len(links) else ""
        return f"{self.summary}\n{table}{self.diagnostics}"

    def _rng(self, seed: int | None) -> np.random.Generator:
        return np.random.default_rng(self.run.seed if seed is None else whole_number(seed, "The seed"))

    def _parameters(self) -> Parameters:
        if not isinstance(self._contents.fitted, Parameters):
            raise InputError(f'The method "{self.run.method}" draws no parameters. Use "vbg" or "jsp-gfn".')
        return self._contents.fitted

    def _setting(self, settings: Mapping[Hashable, Any]) -> dict[int, float]:
        setting = rows.setting_of(self._table, settings)
        for note in effects.outside_notes(self._table, setting.items()):
            warnings.warn(note, stacklevel=3)
        return setting

    def _cautions(self) -> list[str]:
        one_graph = "This rests on a single graph, and leaves out the doubt about it. Run with `bootstrap` for that."
        unfinished = "The run did not converge, so the graphs behind this may be far off."
        return [one_graph] * self.diagnostics.single_graph + [unfinished] * (not self.diagnostics.converged)

    @cached_property
    def _feature_probabilities(self) -> tuple[Floats, Floats]:
        edges, count = self._posterior.edge_probabilities, 1 if self.diagnostics.single_graph else self._pool.size
        paths, blankets = np.zeros_like(edges), np.zeros_like(edges)
        for graphs in self._pool.blocks(count):
            parts = np.array_split(graphs, PARTS)
            paths += sum(in_parallel(lambda part: ancestors(part).sum(axis=0), parts))
            blankets += sum(in_parallel(lambda part: markov_blankets(part).sum(axis=0), parts))
        # An edge is a path and a blanket link, so sampling error must not put these below it.
        return np.clip(paths / count, edges, 1.0), np.clip(blankets / count, edges + edges.T, 1.0)

    def _labelled(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(matrix, index=pd.Index(list(self.names)), columns=pd.Index(list(self.names)), copy=True)
