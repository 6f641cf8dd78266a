"""Train a batch of restarts with Adam."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from upcause.arrays import Bools, Floats
from upcause.demixing.networks.layers import Array, Network, Ramps, softmax
from upcause.demixing.networks.loss import Rows, drawn_gates, log_likelihoods, open_probabilities, penalties
from upcause.demixing.networks.starts import Start
from upcause.demixing.settings import NetworkSettings
from upcause.errors import InputError
from upcause.runtime.progress import Deadline, report

BATCH, MOST_BATCHES = 256, 64
MOST_ROWS = BATCH * MOST_BATCHES
STEPS_PER_CALL = 64
# Gates first move freely, so that the weights can find a use for them; then open ones are charged.
PRESSURES = (0.0, 1.0, 1.0)
# The rate falls when a call gains fewer nats than this per row and variable, and training ends after a few falls.
SMALLEST_GAIN, RATE_FALL, FALLS = 0.002, 0.35, 3
RETRIES, RETRY_RATE = 3, 0.1

TRAINING, SCORING = 0, 1

_ADAM = optax.flatten(optax.scale_by_adam(b2=0.98))
_first_state = jax.vmap(_ADAM.init)


class Batches(NamedTuple):
    """The rows, dealt into batches. The arrays have one size for all tables, so that compiled code is reused."""

    rows: Rows
    count_used: Array
    total: Array


class Gating(NamedTuple):
    """By [effect, cause]: the edges that are present for sure, and those that a gate decides."""

    present: Array
    gated: Array


@dataclass(frozen=True)
class Trained:
    network: Network
    graph: Bools
    scores: Floats
    """Each equation's log likelihood less its penalties, before the charge for its parents."""
    settled: bool

    @property
    def mixes(self) -> Floats:
        """The weights of each `g⁻¹`'s ramps."""
        assert isinstance(self.network.distortion, Ramps)
        return np.asarray(softmax(self.network.distortion.logits))


def deal(rows: Rows, rng: np.random.Generator) -> Batches:
    total = rows.weights.shape[-1]
    count = -(-total // BATCH)
    places = np.arange(count * BATCH).reshape(BATCH, count).T
    chosen = rng.permutation(total)[places % total]

    def dealt(features: Floats) -> Array:
        batches = np.zeros((MOST_BATCHES, *features.shape[:-1], BATCH), np.float32)
        batches[:count] = np.moveaxis(features[..., chosen], -2, 0)
        return batches

    dealt_rows = jax.tree.map(dealt, rows)
    dealt_rows.weights[:count] *= (places < total)[:, None, None]
    return Batches(jax.device_put(dealt_rows), np.int32(count), np.float32(total))


def train(
    starts: list[Start],
    batches: Batches,
    charges: Floats,
    settings: NetworkSettings,
    rng: np.random.Generator,
    deadline: Deadline,
    stage: str,
) -> list[Trained | None]:
    """Train the restarts side by side. One that diverges gives None, and if all do, they are retried more slowly.

    `charges` is what each number of parents costs, in nats.
    """
    for retry in range(RETRIES + 1):
        rate = settings.learning_rate * RETRY_RATE**retry
        with jax.default_matmul_precision("highest"), np.errstate(all="ignore"):
            trained = _train(starts, batches, charges, settings, rate, rng, deadline, stage)
        if any(trained):
            return trained
    raise InputError(
        f"Training diverged in every restart, also at a learning rate of {rate:g}. "
        'Lower `learning_rate`, or use the method "auto".'
    )


def _train(
    starts: list[Start],
    batches: Batches,
    charges: Floats,
    settings: NetworkSettings,
    rate: float,
    rng: np.random.Generator,
    deadline: Deadline,
    stage: str,
) -> list[Trained | None]:
    stacked = jax.tree.map(lambda *parts: np.stack(parts).astype(np.float32), *starts)
    networks, gating = stacked.network, Gating(stacked.present.mT > 0, stacked.gated.mT > 0)
    state = jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), jax.eval_shape(_first_state, networks))
    required, steps = gating.present, 0

    def advance(count: int, pressure: float = 0.0) -> Floats:
        nonlocal networks, state, steps
        report(stage, f"step {steps}")
        count = 0 if deadline.passed else min(count, settings.max_steps - steps)
        noise = rng.logistic(size=(len(starts), STEPS_PER_CALL, *gating.gated.shape[1:])).astype(np.float32)
        schedule = _Schedule(np.int32(steps), np.int32(count), np.float32(rate), np.float32(pressure * charges))
        networks, state, scores = _advance(
            networks, state, stacked.rates, gating, noise, batches, schedule, settings.sparsity == "l1"
        )
        steps += count
        return np.nan_to_num(np.asarray(scores, np.float64), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)

    first = advance(0)
    for pressure in PRESSURES if gating.gated.any() else ():
        advance(min(STEPS_PER_CALL, settings.max_steps // 5), pressure)
    gating = Gating(gating.present | gating.gated & (np.asarray(networks.gate_logits) > 0), gating.gated & False)

    def close_idle_gates(scores: Floats) -> Floats:
        """Shut each gate that is not worth its charge even before the other weights adapt."""
        nonlocal gating
        unchecked = gating.present & ~required
        while unchecked.any():
            chosen = unchecked & (unchecked.cumsum(axis=2) == 1)
            unchecked &= ~chosen
            before, counts = gating, gating.present.sum(axis=2)
            gating = gating._replace(present=gating.present & ~chosen)
            without = advance(0)
            idle = scores - without < charges[counts] - charges[counts - 1]
            gating = before._replace(present=before.present & ~(chosen & idle[..., None]))
            scores = np.where(idle, without, scores)
        return scores

    scores, falls = close_idle_gates(advance(0)), 0
    while steps < settings.max_steps and not deadline.passed and falls < FALLS:
        earlier, scores = scores, advance(STEPS_PER_CALL)
        gains = np.nan_to_num((scores - earlier).mean(axis=1), nan=0.0) / batches.total
        if settings.early_stopping and gains.max() < SMALLEST_GAIN:
            rate, falls = rate * RATE_FALL, falls + 1

    scores = close_idle_gates(scores)
    settled = falls == FALLS or (not settings.early_stopping and steps == settings.max_steps)
    # Training that ends well below its start has diverged, even if every number is finite.
    sound = np.isfinite(scores).all(axis=1) & ((scores - first).mean(axis=1) > -0.25 * batches.total)
    networks = jax.tree.map(lambda part: np.asarray(part, np.float64), networks)
    return [
        Trained(jax.tree.map(lambda part, k=k: part[k], networks), gating.present[k].T, scores[k], settled)
        if sound[k]
        else None
        for k in range(len(starts))
    ]


class _Schedule(NamedTuple):
    first_step: Array
    steps: Array
    rate: Array
    charges: Array


@partial(jax.jit, static_argnums=7)
@partial(jax.vmap, in_axes=(0, 0, 0, 0, 0, None, None, None))
def _advance(
    network: Network,
    state: Any,
    rates: Network,
    gating: Gating,
    logistic_noise: Array,
    batches: Batches,
    schedule: _Schedule,
    l1: bool,
) -> tuple[Network, Any, Array]:
    """Take some steps, and then score each equation on all rows, with every gate fully open or shut."""

    def likelihood(network: Network, gates: Array, batch: Array, purpose: int) -> Array:
        rows = jax.tree.map(lambda features: features[batch], batches.rows)
        return (rows.weights[purpose] * log_likelihoods(network, gates, rows)).sum(axis=1)

    def loss(network: Network, step: Array) -> Array:
        gates = jnp.where(gating.gated, drawn_gates(network.gate_logits, logistic_noise[step]), gating.present)
        parents = jnp.where(gating.gated, open_probabilities(network.gate_logits), gating.present).sum(axis=1)
        # The charge for a fractional number of parents lies on the line between two whole ones.
        shares = jnp.clip(parents[:, None] - jnp.arange(len(parents) - 1, dtype=parents.dtype), 0.0, 1.0)
        costs = shares @ jnp.diff(schedule.charges) + penalties(network, gates, batches.total, l1)
        fit = batches.count_used * likelihood(
            network, gates, (schedule.first_step + step) % batches.count_used, TRAINING
        )
        return (costs - fit).sum() / batches.total

    def take_step(step: Array, carried: tuple[Network, Any]) -> tuple[Network, Any]:
        network, state = carried
        direction, state = _ADAM.update(jax.grad(loss)(network, step), state)
        return jax.tree.map(lambda old, move, own: old - schedule.rate * own * move, network, direction, rates), state

    network, state = jax.lax.fori_loop(0, schedule.steps, take_step, (network, state))
    gates = (gating.present | gating.gated & (network.gate_logits > 0)).astype(jnp.float32)
    costs = penalties(network, gates, batches.total, l1)
    scores = jax.lax.fori_loop(
        0, batches.count_used, lambda batch, so_far: so_far + likelihood(network, gates, batch, SCORING), -costs
    )
    return network, state, scores
