"""Read knowledge from JSON, or from Tetrad's format."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain, combinations, permutations, product
from os import PathLike
from pathlib import Path
from typing import Any

from upcause.data.knowledge import Edge, Knowledge
from upcause.data.names import listing
from upcause.data.text import decode, read_bytes
from upcause.errors import InputError

KEYS = ("required", "forbidden", "tiers", "no_edges_within_tiers", "probabilities")
SECTIONS = ("addtemporal", "tierstructure", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")
_EXPECTED = {
    "": f"one of {', '.join(SECTIONS)}",
    **dict.fromkeys(("addtemporal", "tierstructure"), "a tier's number and then its columns"),
    **dict.fromkeys(("forbiddirect", "requiredirect"), "a cause and an effect"),
}
_OPENING = re.compile("|".join([*SECTIONS, r"tierstructure\s.*"]), re.IGNORECASE | re.ASCII)
_TIER = re.compile(r"([0-9]{1,9})([*-]*)(?:[\s,]+(.*))?")


def read_knowledge(path: str | PathLike[str], columns: Sequence[Hashable] = ()) -> Knowledge:
    """Read a file in either format. Tetrad's wildcards, and its dots for spaces, are matched against `columns`."""
    path = Path(path)
    text = decode(read_bytes(path), path.name).read()
    if text.lstrip().startswith(("{", "[")) or path.suffix.lower() == ".json":
        return _from_json(text, path.name)
    return _from_tetrad(text, path.name, [str(column) for column in columns])


def _from_json(text: str, file: str) -> Knowledge:
    try:
        content = json.loads(text, object_pairs_hook=_each_key_once)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None
    if not isinstance(content, dict) or set(content) - set(KEYS):
        raise InputError(f"{file} must hold a JSON object with no other keys than {listing(KEYS)}.")
    closed, soft = content.pop("no_edges_within_tiers", []), content.pop("probabilities", [])
    if not isinstance(soft, list) or any(not isinstance(entry, list) or len(entry) != 3 for entry in soft):
        raise InputError(f'`probabilities` in {file} must be a list like [["cause", "effect", 0.8]].')
    knowledge = Knowledge(**content, probabilities={(str(cause), str(effect)): value for cause, effect, value in soft})
    if not isinstance(closed, list) or any(tier not in range(len(knowledge.tiers)) for tier in closed):
        raise InputError(f"`no_edges_within_tiers` in {file} must list tier numbers, counted from 0.")
    within = [edge for tier in closed for edge in permutations(knowledge.tiers[int(tier)], 2)]
    return replace(knowledge, forbidden=[*knowledge.forbidden, *within])


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"it has {listing(repeated)} twice, so join the two lists")
    return dict(pairs)


def _from_tetrad(text: str, file: str, columns: list[str]) -> Knowledge:
    numbered = enumerate((line.strip() for line in text.splitlines()), 1)
    lines = [(f"Line {number} of {file}", line) for number, line in numbered if line and not line.startswith("//")]
    header = lines.pop(0)[1].lower() if lines and lines[0][1].lower().startswith("/knowledge") else ""
    separator = "," if "comma" in header else " "
    edges: dict[str, list[Edge]] = defaultdict(list)
    orderings = [_Tiers()]  # That of addtemporal, then one for each tierstructure.
    section, causes = "", None
    for place, line in lines:
        words, opening, tier = _names(line, separator, columns), _OPENING.fullmatch(line), _TIER.fullmatch(line)
        if line.startswith("#") and words[0][0] not in columns and (columns or line.split()[0].strip("#") == ""):
            raise InputError(f"{place} starts with {words[0][0][:60]!r}, which is no column. A comment starts with //.")
        if opening and causes is None:
            section = line.split()[0].lower()
            orderings += [_Tiers()] * (section == "tierstructure")
        elif section in ("addtemporal", "tierstructure") and tier:
            if section == "tierstructure" and "-" in tier[2]:
                raise InputError(f"{place} has a - after the tier's number, which holds only under addtemporal.")
            members = chain(*_names(tier[3] or "", separator, columns))
            orderings[0 if section == "addtemporal" else -1].add(int(tier[1]), tier[2], members)
        elif section.endswith("direct") and len(words) == 2:
            edges[section] += (own := _between(*words))
            if section == "requiredirect":
                edges["forbiddirect"] = [edge for edge in edges["forbiddirect"] if edge not in own]
        elif section.endswith("group") and not opening:  # A line of causes, then one of effects.
            edges[section] += _between(causes or [], names := list(chain(*words)))
            causes = names if causes is None else None
        else:
            wanted = _EXPECTED.get(section, "the group's effects")
            raise InputError(f"{place} should hold {wanted}, as in Tetrad's format, but holds {line[:60]!r}.")
    if not (section or header) or causes is not None:
        raise InputError(f"{file} ends too soon: it should hold JSON, or knowledge in Tetrad's format.")
    forbidden = [*edges["forbiddirect"], *edges["forbiddengroup"], *chain(*(own.flagged() for own in orderings))]
    for structure in orderings[1:]:
        for earlier, later in combinations(Knowledge(tiers=structure.in_order()).tiers, 2):
            forbidden += product(later, earlier)
    return Knowledge(edges["requiredirect"] + edges["requiredgroup"], forbidden, orderings[0].in_order())


class _Tiers:
    """One ordering of columns, by the numbers of its tiers."""

    def __init__(self) -> None:
        self._members: dict[int, list[str]] = defaultdict(list)
        self._flags: dict[int, str] = defaultdict(str)

    def add(self, tier: int, flags: str, names: Iterable[str]) -> None:
        self._members[tier] += names
        self._flags[tier] += flags

    def in_order(self) -> list[list[str]]:
        return [self._members[tier] for tier in sorted(self._members)]

    def flagged(self) -> Iterator[Edge]:
        """The edges that `*` forbids within a tier, and `-` beyond the next."""
        for tier, members in self._members.items():
            beyond_next = [name for later, names in self._members.items() if later > tier + 1 for name in names]
            flags = self._flags[tier]
            yield from _between(members, members * ("*" in flags) + beyond_next * ("-" in flags))


def _between(causes: list[str], effects: list[str]) -> list[Edge]:
    return [(cause, effect) for cause, effect in product(causes, effects) if cause != effect]


def _names(line: str, separator: str, columns: list[str]) -> list[list[str]]:
    """The columns that each word of a line stands for. A word that matches none stays, for the error to name it."""
    try:
        words = next(csv.reader([line.replace("\t", " ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        words = [line]
    return [_matching(word.strip(), columns) or [word.strip()] for word in words if word.strip()]


def _matching(word: str, columns: list[str]) -> list[str]:
    pattern = re.sub(r"[?[]", r"[\g<0>]", word.replace(" ", "."))
    return [word] if word in columns else [name for name in columns if fnmatchcase(name.replace(" ", "."), pattern)]
