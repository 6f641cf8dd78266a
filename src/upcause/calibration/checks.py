"""Put the findings on the links into sentences, and mark the links that they make doubtful."""

from collections.abc import Hashable, Sequence

import numpy as np

from upcause.arrays import Bools
from upcause.calibration.link_cues import Link
from upcause.data.names import first_few
from upcause.stats.dependence import CLEAR_DEPENDENCE

# In nats per row: the noise is then under a hundredth of the variable.
NEARLY_EXACT = np.log(100)
NOTABLE_INFLATION, DOUBTFUL_INFLATION = 1.1, 3.0
MOST_NAMED = 4


def check_links(links: list[Link], is_imitable: Bools, names: Sequence[Hashable]) -> tuple[Bools, list[str]]:
    """Which links are doubtful, and why. `is_imitable` marks those whose arrow the calibration mostly took away."""
    most = max((link.inflation for link in links), default=1.0)
    findings = {
        "The effect's residuals still depend on the cause at {}, so the mechanism does not fit there.": [
            link.on_cause > CLEAR_DEPENDENCE for link in links
        ],
        "The residuals of both ends depend on one another at {}, as with a hidden cause or mixed populations.": [
            link.on_noise > CLEAR_DEPENDENCE and link.on_cause <= CLEAR_DEPENDENCE for link in links
        ],
        "The relation is nearly deterministic at {}, which leaves too little noise to tell a direction by.": [
            link.explained > NEARLY_EXACT and link.cues["is faint"] == 0 for link in links
        ],
        "The rows resemble their neighbours so much at {} that they cannot stand for independent draws.": [
            link.inflation >= DOUBTFUL_INFLATION for link in links
        ],
    }
    doubtful = np.array(list(findings.values()), dtype=bool).any(axis=0)
    findings[
        "A hidden cause, errors of measurement, coarse values or a varying spread could explain the arrow at {}."
    ] = list(is_imitable & ~doubtful)
    sentences = [
        sentence.format(_listed([link for link, mark in zip(links, marks, strict=True) if mark], names))
        for sentence, marks in findings.items()
        if any(marks)
    ]
    if most >= NOTABLE_INFLATION:
        sentences.append(
            "The rows look like a time series or like batches: neighbouring rows have similar residuals. "
            f"The evidence for the links concerned is divided by up to {most:.1f}."
        )
    return doubtful | is_imitable, sentences


def _listed(links: list[Link], names: Sequence[Hashable]) -> str:
    return first_few([f"{str(names[link.cause])!r} - {str(names[link.effect])!r}" for link in links], MOST_NAMED)
