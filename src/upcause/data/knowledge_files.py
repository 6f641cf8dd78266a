"""Read knowledge from JSON, or from Tetrad's format."""

import csv
import json
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import permutations, product
from os import PathLike
from pathlib import Path
from typing import Any

from upcause.data.knowledge import Edge, Knowledge
from upcause.data.names import listing
from upcause.data.text import decode, read_bytes
from upcause.errors import InputError

KEYS = ("required", "forbidden", "tiers", "no_edges_within_tiers", "probabilities")
SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")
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
    tiers: dict[int, list[str]] = {}
    flags: dict[int, str] = {}
    edges: dict[str, list[Edge]] = {"forb": [], "requ": []}
    section, separator, causes = "", " ", None
    for number, line in enumerate((line.strip() for line in text.splitlines()), 1):
        place = f"Line {number} of {file}"
        if line.lower().startswith("/knowledge"):
            separator = "," if "comma" in line.lower() else " "
        elif not line or line.startswith(("//", "#")):
            continue
        elif line.lower() in SECTIONS and causes is None:
            section = line.lower()
        elif section == "addtemporal" and (match := _TIER.fullmatch(line)):
            tier = int(match[1])
            flags[tier] = flags.get(tier, "") + match[2]
            tiers.setdefault(tier, []).extend(
                name for own in _names(match[3] or "", separator, columns) for name in own
            )
        elif section.endswith("direct") and len(ends := _names(line, separator, columns)) == 2:
            edges[section[:4]] += _between(*ends)
        elif section.endswith("group") and line.lower() not in SECTIONS:  # A line of causes, then one of effects.
            names = [name for own in _names(line, separator, columns) for name in own]
            edges[section[:4]] += _between(causes or [], names)
            causes = names if causes is None else None
        else:
            expected = {"": f"one of {', '.join(SECTIONS)}", "addtemporal": "a tier's number and then its columns"}
            wanted = expected.get(section, "a cause and an effect" if causes is None else "the group's effects")
            raise InputError(f"{place} should hold {wanted}, as in Tetrad's format, but holds {line[:60]!r}.")
    if not section or causes is not None:
        raise InputError(f"{file} ends too soon: it should hold JSON, or knowledge in Tetrad's format.")
    for tier, members in tiers.items():
        beyond_next = [name for later, names in tiers.items() if later > tier + 1 for name in names]
        edges["forb"] += _between(members, members * ("*" in flags[tier]) + beyond_next * ("-" in flags[tier]))
    return Knowledge(edges["requ"], edges["forb"], [tiers[tier] for tier in sorted(tiers)])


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
