"""The table of links, with the status of each."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from upcause.samplers.posterior import FIRM, LIKELY_ADJACENCY, Posterior

LISTED_ADJACENCY = 0.05
STATUSES = ("directed", "undecided", "doubtful", "weak")


def list_links(posterior: Posterior, names: Sequence[Hashable]) -> pd.DataFrame:
    forward = posterior.edge_probabilities
    adjacency = np.minimum(forward + forward.T, 1.0)
    first, second = np.nonzero(np.triu(adjacency >= LISTED_ADJACENCY))
    keeps_order = forward[first, second] >= forward[second, first]
    causes, effects = np.where(keeps_order, first, second), np.where(keeps_order, second, first)
    probability, linked = forward[causes, effects], adjacency[causes, effects]
    doubtful, unoriented = posterior.doubtful[causes, effects], posterior.unoriented[causes, effects]
    links = pd.DataFrame(
        {
            "cause": [names[index] for index in causes],
            "effect": [names[index] for index in effects],
            "probability": probability,
            "adjacency": linked,
            "status": np.select(
                [linked < LIKELY_ADJACENCY, doubtful, ~unoriented & (probability >= FIRM * linked)],
                ["weak", "doubtful", "directed"],
                "undecided",
            ),
        }
    )
    return links.iloc[np.lexsort((-probability.round(3), -linked.round(3)))].reset_index(drop=True)


def likely_links(links: pd.DataFrame) -> pd.DataFrame:
    return links[links["status"] != "weak"]
