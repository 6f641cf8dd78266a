"""A link that knowledge allows only one way is directed, whatever the method and its checks made of it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from upcause.arrays import Bools
from upcause.data.names import first_few
from upcause.samplers.posterior import LIKELY_ADJACENCY, Posterior

ONLY_KNOWN = "Only the knowledge directs"
MOST_NAMED = 30


def with_known_directions(posterior: Posterior, allowed: Bools, names: Sequence[Hashable]) -> Posterior:
    """The links that would otherwise be doubtful are named in a finding of their own."""
    is_open = allowed & allowed.T
    misfits = np.argwhere(posterior.doubtful & ~is_open & (posterior.edge_probabilities >= LIKELY_ADJACENCY))
    if arrows := sorted(f"{str(names[cause])!r} -> {str(names[effect])!r}" for cause, effect in misfits):
        posterior = posterior.noting(
            f"{ONLY_KNOWN} {first_few(arrows, MOST_NAMED)}. A check failed there, so such a link may have another "
            "explanation, and effects along it may be off."
        )
    return replace(posterior, doubtful=posterior.doubtful & is_open, unoriented=posterior.unoriented & is_open)
