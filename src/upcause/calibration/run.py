"""From the posterior under the model to probabilities that allow for the model being wrong."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from upcause.arrays import Floats
from upcause.calibration.checks import check_links
from upcause.calibration.doubt import Doubts, with_doubts
from upcause.calibration.link_cues import Rows, listed_links, measure_links
from upcause.calibration.weighing import doubts_of
from upcause.mechanisms.pnl import PNLScore
from upcause.runtime.progress import Deadline, report
from upcause.samplers.posterior import FIRM, LIKELY_ADJACENCY, Posterior
from upcause.samplers.target import Target

# A link whose arrow the fit had settled is doubtful if it is at least this likely to be a toss.
LIKELY_TOSS = 0.4


def calibrated(
    posterior: Posterior, target: Target, prior: Floats, names: Sequence[Hashable], rows: Rows, deadline: Deadline
) -> Posterior:
    """`prior` has the log odds that the user adds to each edge."""
    assert isinstance(target.score, PNLScore)
    report("Checking the links")
    edges, best = posterior.edge_probabilities, posterior.best_graph
    links, ends = measure_links(target.score, edges, best, rows, deadline), listed_links(edges, best)
    measured = tuple(np.array([link[:2] for link in links], dtype=np.int64).reshape(-1, 2).T)
    false, tossed = np.zeros_like(edges), np.ones_like(edges)  # A link that there was no time for gets no arrow.
    for_link = np.logaddexp(prior, prior.T) - np.log(2)
    false[measured], tossed[measured] = doubts_of(links, for_link[measured])
    false[target.required] = tossed[~target.allowed.T] = 0.0

    adjacency = (edges + edges.T)[measured]
    is_imitable = (edges[measured] >= FIRM * adjacency) & (tossed[measured] >= LIKELY_TOSS)
    is_likely = adjacency * (1.0 - false[measured]) >= LIKELY_ADJACENCY
    likely = [link for link, mark in zip(links, is_likely, strict=True) if mark]
    doubtful = np.zeros_like(best)
    doubtful[measured[0][is_likely], measured[1][is_likely]], sentences = check_links(
        likely, is_imitable[is_likely], names
    )
    if len(links) < len(ends):
        sentences.append(f"max_seconds left no time to check {len(ends) - len(links):,} links, which get no direction.")
    discount = round(max((link.inflation for link in links), default=1.0), 3)
    checked = posterior.noting(*sentences, converged=len(links) == len(ends), discount=discount)
    all_clear = () if sentences else ("The residuals look independent of the causes and of one another.",)
    checked = replace(checked, doubtful=doubtful | doubtful.T, all_clear=all_clear)
    doubts = Doubts(ends, *(own[tuple(ends.T)] for own in (false, tossed, expit(prior - prior.T))))
    return with_doubts(checked, doubts) if len(ends) else checked
