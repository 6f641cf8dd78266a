"""Train the small networks."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from upcause.calibration.network import Layers, Network

BATCH = 512
Loss = Callable[[Callable[[Any], Any], Any, Any], Any]
"""From the network as a function, a batch of inputs and their labels, to the loss of each example."""


def fit_network(
    names: list[str],
    inputs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    loss: Loss,
    *,
    outputs: int,
    hidden: int,
    members: int,
    steps: int,
    decay: float,
) -> Network:
    """Train several networks from different starts, and join them into one whose output is their mean."""
    inputs = np.nan_to_num(inputs, posinf=30.0, neginf=-30.0)
    flat = inputs.reshape(-1, len(names))
    low, high = np.quantile(flat, [0.001, 0.999], axis=0)
    centres, scales = flat.clip(low, high).mean(axis=0), flat.clip(low, high).std(axis=0) + 1e-6
    standard, labels = jnp.asarray((inputs.clip(low, high) - centres) / scales), jnp.asarray(labels)
    optimiser = optax.adamw(optax.cosine_decay_schedule(0.01, steps), weight_decay=decay)

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        layers, moments = state
        gradient = jax.grad(lambda own: loss(own.apply, standard[batch], labels[batch]).mean())(layers)
        change, moments = optimiser.update(gradient, moments, layers)
        return (optax.apply_updates(layers, change), moments), None

    train = jax.jit(lambda layers, batches: jax.lax.scan(step, (layers, optimiser.init(layers)), batches)[0][0])
    trained = []
    for rng in np.random.default_rng(0).spawn(members):
        first = rng.normal(size=(len(names), hidden)) / np.sqrt(len(names))
        start = Layers(first, np.zeros(hidden), 0.1 * rng.normal(size=(hidden, outputs)), np.zeros(outputs))
        trained.append(train(start, rng.choice(len(inputs), (steps, BATCH), p=weights / weights.sum())))
    first, shifts, second, offsets = (np.array(part, dtype=float) for part in zip(*trained, strict=True))
    joined = Layers(np.hstack(first), np.hstack(shifts), np.vstack(second) / members, offsets.mean(axis=0))
    return Network(tuple(names), np.array([low, high, centres, scales]), joined)
