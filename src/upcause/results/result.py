"""The answer to `discover`: probabilities, graphs and their diagnostics."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upcause.arrays import Bools, Floats
from upcause.errors import InputError, whole_number
from upcause.graphs.features import ancestors, causal_order, markov_blankets
from upcause.results.diagnostics import Diagnostics
from upcause.results.files import write_text
from upcause.results.mechanisms import Mechanisms
from upcause.results.parameters import Parameters
from upcause.samplers.posterior import Posterior

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

    from upcause.results.drawing import Drawing

LISTED_ADJACENCY = 0.05
LIKELY_ADJACENCY = 0.5
FIRM_SHARE = 0.9
FEATURE_DRAWS = 20_000
CELLS_PER_BATCH = 20_000_000


@dataclass(frozen=True)
class Run:
    """What was asked for, with `auto` resolved for the method."""

    source: str
    rows: int
    model: str
    method: str
    prior: str | float
    seed: int
    bootstrap: int = 0


class Result:
    """A posterior over causal graphs. In every table, the row is the cause and the column the effect."""

    def __init__(
        self,
        names: tuple[Hashable, ...],
        posterior: Posterior,
        diagnostics: Diagnostics,
        run: Run,
        fitted: Mechanisms | Parameters | None = None,
    ) -> None:
        self.names = names
        self.diagnostics = diagnostics
        self.run = run
        self.mechanisms = fitted if isinstance(fitted, Mechanisms) else None
        """The fitted equations of `graph`, from the methods that find one graph."""
        self._posterior, self._fitted = posterior, fitted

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
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self.names)
        for cause, effect in np.argwhere(self._posterior.best_graph):
            probability = float(self._posterior.edge_probabilities[cause, effect])
            graph.add_edge(self.names[cause], self.names[effect], probability=probability)
        return graph

    @property
    def summary(self) -> str:
        """How many links there are of each status, in a sentence."""
        counts = self.edges()["status"].value_counts()
        *most, last = (f"{counts.get(status, 0)} {status}" for status in ("directed", "undecided", "doubtful", "weak"))
        return f"Links among {len(self.names)} variables: {', '.join(most)} and {last}."

    def edges(self) -> pd.DataFrame:
        """One row per plausible link, in its likelier direction, the surest links first."""
        forward = self._posterior.edge_probabilities
        adjacency = np.minimum(forward + forward.T, 1.0)
        first, second = np.nonzero(np.triu(adjacency >= LISTED_ADJACENCY))
        keeps_order = forward[first, second] >= forward[second, first]
        causes, effects = np.where(keeps_order, first, second), np.where(keeps_order, second, first)
        probability, linked = forward[causes, effects], adjacency[causes, effects]
        doubtful, unoriented = (
            np.zeros(len(causes), bool) if marks is None else marks[causes, effects]
            for marks in (self._posterior.doubtful, self._posterior.unoriented)
        )
        links = pd.DataFrame(
            {
                "cause": [self.names[index] for index in causes],
                "effect": [self.names[index] for index in effects],
                "probability": probability,
                "adjacency": linked,
                "status": np.select(
                    [linked < LIKELY_ADJACENCY, doubtful, ~unoriented & (probability >= FIRM_SHARE * linked)],
                    ["weak", "doubtful", "directed"],
                    "undecided",
                ),
            }
        )
        return links.iloc[np.lexsort((-probability.round(3), -linked.round(3)))].reset_index(drop=True)

    def sample_graphs(self, count: int = 1000, *, seed: int | None = None) -> Bools:
        """Draw DAGs from the posterior: `[k, i, j]` says that graph `k` has the edge i -> j.

        The run's seed is used unless `seed` is given, so repeated calls give the same graphs.
        """
        return self._posterior.draw(whole_number(count, "The number of graphs"), self._rng(seed))

    def sample_parameters(self, count: int = 1000, *, seed: int | None = None) -> dict[str, NDArray[Any]]:
        """Draw graphs together with their parameters, from "vbg" or "jsp-gfn". Each array's first axis is the draw."""
        return self._parameters().sample(whole_number(count, "The number of draws"), self._rng(seed))

    def held_out_log_likelihood(self, table: Any) -> float:
        """The mean log density of further rows under the posterior predictive of "vbg" or "jsp-gfn"."""
        return self._parameters().log_likelihood(table, self._rng(None))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the links that are not weak, on `ax` or on a new matplotlib figure."""
        from upcause.results.plot import plot_graph

        return plot_graph(self._drawing, ax)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML file with the graph, the links and the diagnostics."""
        from upcause.results.report import render_report

        links = self.edges().to_dict("records")
        content = {"run": self.run, "summary": self.summary, "picture": self._drawing, "diagnostics": self.diagnostics}
        return write_text(path, render_report(links=links, mechanisms=self.mechanisms, **content))

    def __repr__(self) -> str:
        links = self.edges()
        table = links.to_string(index=False, float_format="{:.2f}".format, max_rows=60) + "\n" if len(links) else ""
        return f"{self.summary}\n{table}{self.diagnostics}"

    def _rng(self, seed: int | None) -> np.random.Generator:
        return np.random.default_rng(self.run.seed if seed is None else whole_number(seed, "The seed"))

    def _parameters(self) -> Parameters:
        if not isinstance(self._fitted, Parameters):
            raise InputError(f'The method "{self.run.method}" draws no parameters. Use "vbg" or "jsp-gfn".')
        return self._fitted

    @cached_property
    def _drawing(self) -> "Drawing":
        from upcause.results.drawing import lay_out

        return lay_out(self.names, self.edges(), causal_order(self._posterior.best_graph).tolist())

    @cached_property
    def _feature_probabilities(self) -> tuple[Floats, Floats]:
        edges = self._posterior.edge_probabilities
        rng = np.random.default_rng(self.run.seed)
        draws = 1 if self.diagnostics.single_graph else FEATURE_DRAWS
        batches = -(-draws * edges.size // CELLS_PER_BATCH)
        paths, blankets = np.zeros_like(edges), np.zeros_like(edges)
        for _ in range(batches):
            graphs = self._posterior.draw(-(-draws // batches), rng)
            paths += ancestors(graphs).mean(axis=0)
            blankets += markov_blankets(graphs).mean(axis=0)
        # An edge is a path and a blanket link, so sampling error must not put these below it.
        return np.clip(paths / batches, edges, 1.0), np.clip(blankets / batches, edges + edges.T, 1.0)

    def _labelled(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(matrix, index=pd.Index(list(self.names)), columns=pd.Index(list(self.names)), copy=True)
