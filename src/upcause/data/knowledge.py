"""What the user knows about the graph beforehand."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np

from upcause.arrays import Bools, Floats
from upcause.data.names import find_column
from upcause.errors import InputError
from upcause.graphs.features import ancestors

Edge = tuple[Hashable, Hashable]


class Constraints(NamedTuple):
    """Knowledge as matrices, indexed by [cause, effect]."""

    allowed: Bools
    required: Bools
    log_odds: Floats
    """NaN where the user gave no probability."""


@dataclass(frozen=True)
class Knowledge:
    """Edges that every graph has, edges that none has, and tiers.

    Edges are (cause, effect) pairs of column names. No edge runs from a later tier to an earlier one;
    columns in no tier are free. `probabilities` gives some edges a prior of their own, which the data can overturn.
    """

    required: Sequence[Edge] = ()
    forbidden: Sequence[Edge] = ()
    tiers: Sequence[Sequence[Hashable]] = ()
    probabilities: Mapping[Edge, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "required", _as_edges(self.required, "required"))
        object.__setattr__(self, "forbidden", _as_edges(self.forbidden, "forbidden"))
        object.__setattr__(self, "tiers", _as_lists(self.tiers, "tiers", '[["a"], ["b", "c"]]'))
        object.__setattr__(self, "probabilities", _as_probabilities(self.probabilities))
        self._refuse_contradictions()

    def constraints(
        self, names: Sequence[Hashable], unused: Sequence[Hashable] = (), context: Iterable[Hashable] = ()
    ) -> Constraints:
        """Apply the knowledge to the columns `names`. What it forbids of `unused` columns is moot."""
        everything = [*names, *unused]
        allowed = ~np.eye(len(everything), dtype=bool)
        required = np.zeros_like(allowed)
        for edge in self.required:
            ends = tuple(find_column(name, everything, "A required edge") for name in edge)
            if max(ends) >= len(names):
                raise InputError(
                    f"The required edge {_arrow(edge)} needs column {everything[max(ends)]!r}, "
                    "which is excluded or set aside. Drop the edge, or mend the column."
                )
            required[ends] = True
        for edge in self.forbidden:
            allowed[tuple(find_column(name, everything, "A forbidden edge") for name in edge)] = False
        earlier: list[int] = []
        for tier in self.tiers:
            members = [find_column(name, everything, "A tier") for name in tier]
            allowed[np.ix_(members, earlier)] = False
            earlier += members
        for name in context:
            if required[:, place := find_column(name, everything, "context")].any():
                raise InputError(f"Column {name!r} is context, which nothing causes. Drop the required edges into it.")
            allowed[:, place] = False
        used = np.s_[: len(names), : len(names)]
        allowed &= ~required.T
        log_odds = self._log_odds(everything, allowed, required)
        if len(self.required) > 1:  # An edge against a chain of required ones would close a cycle.
            allowed &= ~ancestors(required).T
        return Constraints(allowed[used], required[used], log_odds[used])

    def _log_odds(self, names: Sequence[Hashable], allowed: Bools, required: Bools) -> Floats:
        """The odds of each edge against no link. An edge and its reverse cannot both be there."""
        given = np.full(allowed.shape, np.nan)
        for edge, probability in self.probabilities.items():
            ends = tuple(find_column(name, names, "An edge with a probability") for name in edge)
            if required[ends] or not allowed[ends]:
                raise InputError(
                    f"The edge {_arrow(edge)} has a probability, but other knowledge settles it. Drop one."
                )
            given[ends] = probability
        unlinked = 1.0 - given - np.nan_to_num(given.T)
        if (unlinked <= 0).any():
            edge = tuple(names[end] for end in np.argwhere(unlinked <= 0)[0])
            raise InputError(f"The probabilities of {_arrow(edge)} and its reverse must add up to less than 1.")
        return np.asarray(np.log(given / unlinked))

    def _refuse_contradictions(self) -> None:
        tier_of: dict[str, int] = {}
        for tier, members in enumerate(self.tiers):
            for name in members:
                if tier_of.setdefault(str(name), tier) != tier:
                    raise InputError(f"Column {name!r} is in two tiers. Keep it in one.")
        if not self.required:
            return
        import networkx as nx

        graph = nx.DiGraph((str(cause), str(effect)) for cause, effect in self.required)
        for edge in self.forbidden:
            if graph.has_edge(*map(str, edge)):
                raise InputError(f"The edge {_arrow(edge)} is both required and forbidden. Drop one of the two.")
        if cycle := next(nx.simple_cycles(graph), None):
            raise InputError(f"The required edges form a cycle, {_arrow([*cycle, cycle[0]])}. Drop one of them.")
        for cause in filter(tier_of.__contains__, graph):
            for effect, path in nx.shortest_path(graph, cause).items():
                if tier_of.get(effect, tier_of[cause]) < tier_of[cause]:
                    raise InputError(
                        f"{_arrow(path)} is required, but {cause!r} is in a later tier than {effect!r}. "
                        "Drop the requirement, or change the tiers."
                    )


def _as_lists(given: Iterable[Iterable[Hashable]] | None, what: str, example: str) -> tuple[tuple[Hashable, ...], ...]:
    entries = [] if given is None else list(given) if isinstance(given, Iterable) else [given]
    for entry in entries:
        if isinstance(entry, str) or not isinstance(entry, Iterable):
            raise InputError(f"`{what}` must be a list like {example}, but it holds {entry!r}.")
    return tuple(map(tuple, entries))


def _as_edges(given: Iterable[Edge], what: str) -> tuple[tuple[Hashable, ...], ...]:
    edges = _as_lists(given, what, '[("cause", "effect")]')
    for edge in edges:
        if len(edge) != 2:
            raise InputError(f"Each {what} edge is a pair (cause, effect), and {edge!r} is not.")
    return edges


def _as_probabilities(given: object) -> dict[tuple[Hashable, ...], float]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"`probabilities` must be like {{('cause', 'effect'): 0.8}}, not {given!r}.")
    probabilities = dict(zip(_as_edges(given or (), "probabilities"), (given or {}).values(), strict=True))
    for edge, probability in probabilities.items():
        if not (isinstance(probability, Real) and 0 < float(probability) < 1):
            raise InputError(
                f"The probability of {_arrow(edge)} must lie between 0 and 1, not {probability!r}. "
                "To be certain of an edge, require or forbid it."
            )
    return probabilities


def _arrow(path: Iterable[Hashable]) -> str:
    return " -> ".join(map(repr, path))
