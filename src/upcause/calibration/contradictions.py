"""Find where the data speak against the user's knowledge. The knowledge holds all the same."""

import numpy as np

from upcause.arrays import Bools
from upcause.data.kinds import MOST_COARSE_LEVELS
from upcause.data.table import Table
from upcause.graphs.features import ancestors
from upcause.samplers.target import Target

# What counts as clear, in nats, and for a direction also in nats per row, since a misfit grows with the rows.
CLEAR, CLEAR_PER_ROW = 10.0, 0.02
MOST_NOTICES = 8
_ON_UNLINKED = (
    "If neither of two such columns causes the other, a hidden cause or the choice of rows ties them, as the design "
    "of an experiment can. The graph leaves that tie out, so effects of either may be off."
)


def contradictions(target: Target, best: Bools, table: Table) -> list[str]:
    names, is_coarse = (
        table.names,
        np.array([len(np.unique(column)) <= MOST_COARSE_LEVELS for column in table.values.T]),
    )
    score, paths, found = target.score, ancestors(best), []

    def arrow(cause: int, effect: int) -> str:
        return f"{str(names[cause])!r} -> {str(names[effect])!r}"

    def gain(cause: int, effect: int) -> float:
        return score.gain(effect, np.setdiff1d(np.flatnonzero(best[:, effect]), [cause]), cause)

    for cause, effect in np.argwhere(best & ~target.allowed.T).tolist():
        support = gain(cause, effect)
        if target.required[cause, effect] and support < 0:
            found.append(
                (-support, f"The required edge {arrow(cause, effect)} is kept, but the data show no sign of it.")
            )
        # The fit says little about the direction at a flag or a count, and a reversal must close no cycle.
        elif not (is_coarse[[cause, effect]].any() or (best[cause] & paths[:, effect]).any()):
            lead = gain(effect, cause) - support
            if lead > CLEAR + CLEAR_PER_ROW * score.rows:
                found.append((lead, _ruled_out(arrow(effect, cause), lead)))
    barred = ~target.allowed & ~paths.T & ~np.eye(len(best), dtype=bool)
    unlinked: dict[tuple[str, ...], float] = {}  # The pairs that may have no edge either way.
    for effect in np.flatnonzero(barred.any(axis=0)).tolist():
        promise = np.where(barred[:, effect], score.assess(effect, np.flatnonzero(best[:, effect])).promise, -np.inf)
        if promise[cause := int(promise.argmax())] > 0 and (support := gain(cause, effect)) > CLEAR:
            if target.allowed[effect, cause]:
                found.append((support, _ruled_out(arrow(cause, effect), support)))
            else:
                pair = tuple(sorted((str(names[cause]), str(names[effect]))))
                unlinked[pair] = max(support, unlinked.get(pair, 0.0))
    found += [(nats, _ruled_out(f"a link between {a!r} and {b!r}", nats)) for (a, b), nats in unlinked.items()]
    notices = [notice for _, notice in sorted(found, reverse=True)]
    more = [f"The data contradict the knowledge in {len(notices) - MOST_NOTICES} more places."]
    return notices[:MOST_NOTICES] + more * (len(notices) > MOST_NOTICES) + [_ON_UNLINKED] * bool(unlinked)


def _ruled_out(what: str, nats: float) -> str:
    return f"The data contradict the knowledge: they favour {what}, which it rules out, by {nats:.0f} nats."
