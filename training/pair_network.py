"""Learn which of two columns is the cause."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from training.pairs import Pair, real_pair, real_pairs, simulated_pair
from upcause.calibration.network import Network
from upcause.calibration.pair_cues import measure_pair
from upcause.orientation import arrange_pair
from upcause.runtime.threads import all_cores

VARIANTS = 4
REAL_SHARE, CONFOUNDED_WEIGHT = 0.3, 3.0


class PairExample(NamedTuple):
    cues: list[dict[str, float]]
    forward: float
    kind: str


def simulated_examples(seed: int) -> list[PairExample]:
    return [_measured(simulated_pair(seed))]


def real_examples(index: int) -> list[PairExample]:
    return [_measured(real_pair(real_pairs().iloc[index], variant)) for variant in range(VARIANTS)]


def _measured(pair: Pair) -> PairExample:
    arranged = arrange_pair(pair.values)
    with all_cores():
        cues = measure_pair(arranged.values).cues
    return PairExample(cues[::-1] if arranged.is_swapped else cues, pair.forward, pair.kind)


def train_pair_network(examples: list[PairExample]) -> Network:
    import jax

    from training.fitting import fit_network

    def loss(network: Callable[[Any], Any], inputs: Any, labels: Any) -> Any:
        first, second = network(inputs)[..., 0].T
        return jax.nn.softplus(first - second) - labels * (first - second)

    cues, labels, kinds = zip(*examples, strict=True)
    inputs, is_real = np.array([[list(own.values()) for own in both] for both in cues]), np.equal(kinds, "real")
    weights = np.where(is_real, REAL_SHARE / is_real.sum(), (1 - REAL_SHARE) / (~is_real).sum())
    weights[np.equal(kinds, "confounded")] *= CONFOUNDED_WEIGHT
    size = {"outputs": 1, "hidden": 12, "members": 4, "steps": 2500, "decay": 0.6}
    return fit_network(list(cues[0][0]), inputs, np.array(labels), weights, loss, **size)
