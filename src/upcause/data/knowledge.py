"""What the user knows about the graph beforehand."""

import json
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from upcause.arrays import Bools
from upcause.data.names import find_column, listing
from upcause.data.reading import decode, read_bytes
from upcause.errors import InputError

Edge = tuple[Hashable, Hashable]


class Constraints(NamedTuple):
    """Knowledge as matrices, indexed by [cause, effect]."""

    allowed: Bools
    required: Bools


@dataclass(frozen=True)
class Knowledge:
    """Edges that every graph has, edges that none has, and tiers.

    Edges are (cause, effect) pairs of column names. No edge runs from a later tier to an earlier one;
    columns in no tier are free.
    """

    required: Sequence[Edge] = ()
    forbidden: Sequence[Edge] = ()
    tiers: Sequence[Sequence[Hashable]] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "required", _as_edges(self.required, "required"))
        object.__setattr__(self, "forbidden", _as_edges(self.forbidden, "forbidden"))
        object.__setattr__(self, "tiers", _as_lists(self.tiers, "tiers", '[["a"], ["b", "c"]]'))
        self._refuse_contradictions()

    def constraints(self, names: Sequence[Hashable], unused: Sequence[Hashable] = ()) -> Constraints:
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
        used = np.s_[: len(names), : len(names)]
        return Constraints((allowed & ~required.T)[used], required[used])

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


def read_knowledge(path: Path) -> Knowledge:
    """Read a JSON object with any of `required`, `forbidden`, `tiers` and `no_edges_within_tiers`."""
    try:
        content = json.loads(decode(read_bytes(path), path.name))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from None
    keys = ("required", "forbidden", "tiers", "no_edges_within_tiers")
    if not isinstance(content, dict) or set(content) - set(keys):
        raise InputError(f"{path.name} must hold a JSON object with no other keys than {listing(keys)}.")
    closed = content.pop("no_edges_within_tiers", [])
    knowledge = Knowledge(**content)
    if not isinstance(closed, list) or any(tier not in range(len(knowledge.tiers)) for tier in closed):
        raise InputError(f"`no_edges_within_tiers` in {path.name} must list tier numbers, counted from 0.")
    within = [edge for tier in closed for edge in permutations(knowledge.tiers[int(tier)], 2)]
    return replace(knowledge, forbidden=[*knowledge.forbidden, *within])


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


def _arrow(path: Iterable[Hashable]) -> str:
    return " -> ".join(map(repr, path))
