"""The one loss of Deep PNL and LinPNL.

The noises' mutual information is the sum of their entropies, less the mean log determinant of the Jacobian
from variables to noises, less a constant. With a learned density for each entropy, that is minus a log likelihood.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from upcause.demixing.networks.layers import Array, Linear, Network, Perceptrons

# The hard-concrete distribution of Louizos, Welling and Kingma (2018).
TEMPERATURE, STRETCH = 2 / 3, 0.1
# This share of each noise follows a Cauchy law, so that one wild row cannot steer a step.
WILD_SHARE = 1e-3
L1_PER_ROW = 1e-3


class Rows(NamedTuple):
    """Features with shape (variables, features, rows)."""

    effects: Array
    effect_slopes: Array
    causes: Array
    cause_slopes: Array | None
    """Given only if the graph may have cycles."""
    weights: Array
    """With shape (2, variables, rows): how much each cell counts in training, and in scoring."""


def log_likelihoods(network: Network, gates: Array, rows: Rows) -> Array:
    """Each variable's share of the log likelihood, with shape (variables, rows)."""
    undistorted, slopes = jax.jvp(network.distortion.__call__, (rows.effects,), (rows.effect_slopes,))
    scales = network.noise_scales[:, None]
    noises = (undistorted - network.driven(rows.causes, gates) - network.noise_centres[:, None]) / scales
    density = (1.0 - WILD_SHARE) * network.noise.density(noises) + WILD_SHARE / (jnp.pi * (1.0 + noises**2))
    terms = jnp.log(density * (jnp.abs(slopes) + 1e-12) / scales)
    # Under a causal order the Jacobian is triangular, and its diagonal is all of the determinant.
    return terms if rows.cause_slopes is None else terms + _feedback(network, gates, rows, slopes) / len(terms)


def _feedback(network: Network, gates: Array, rows: Rows, slopes: Array) -> Array:
    """What cycles add to each row's log determinant."""
    identity = jnp.eye(len(gates), dtype=gates.dtype)
    if isinstance(network.drive, Linear):
        return jnp.linalg.slogdet(identity - gates * network.drive.weights)[1]

    def along(cause: Array) -> Array:
        tangent = cause[:, None, None] * rows.cause_slopes
        return jax.jvp(lambda causes: network.driven(causes, gates), (rows.causes,), (tangent,))[1]

    jacobians = identity * slopes.T[:, None] - jax.vmap(along)(identity).T
    return jnp.linalg.slogdet(jacobians + 1e-9 * identity)[1] - jnp.log(jnp.abs(slopes) + 1e-12).sum(axis=0)


def penalties(network: Network, gates: Array, rows: Array, l1: bool) -> Array:
    """What the weights of each equation cost, in nats."""
    total = network.distortion.penalty() + network.drive.penalty(gates)
    if not l1:
        return total
    sizes = network.drive.sizes()
    if isinstance(network.distortion, Perceptrons) and not isinstance(network.drive, Linear):
        sizes += network.distortion.sizes()
    return total + L1_PER_ROW * rows * sizes


def drawn_gates(logits: Array, logistic_noise: Array) -> Array:
    """Hard-concrete gates: differentiable, yet often exactly 0 or 1."""
    return jnp.clip(jax.nn.sigmoid((logits + logistic_noise) / TEMPERATURE) * (1 + 2 * STRETCH) - STRETCH, 0.0, 1.0)


def open_probabilities(logits: Array) -> Array:
    """The chance that each gate is not 0. Their sum is the expected L0 norm."""
    return jax.nn.sigmoid(logits - TEMPERATURE * jnp.log(STRETCH / (1 + STRETCH)))
