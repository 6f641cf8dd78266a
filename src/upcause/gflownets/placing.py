"""The GFlowNet that places one variable a step.

A network picks the next variable, and its parents come from the local scores, tilted by a learned factor per
edge. A second network learns to take a graph apart sink by sink, which shares its weight among its orders.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from upcause.gflownets.parent_sets import AllSets, ListedSets
from upcause.gflownets.parts import NEVER, Array, Layers, balance_about_median, new_layers, perceptron, pick, squashed

# These parameters move this much faster than the networks' weights.
TILT_SCALE, SLOPE_SCALE = 3.0, 5.0
MOST_VARIABLES_FOR_TILTER = 6


class Parameters(NamedTuple):
    forward: Layers
    backward: Layers
    tilts: Array
    forward_slopes: Array
    """For each variable, on its shortfall and on its surplus of prospects."""
    backward_slopes: Array
    """For each sink, on its parents and on those that its removal would make sinks."""
    tilter: Layers
    """On small graphs, a network whose tilts follow the graph so far stands in for `tilts`."""


class World(NamedTuple):
    sets: AllSets | ListedSets
    references: Array
    usual_prospects: Array
    """Each variable's prospects at its place in the best order."""
    tilts: Array = None
    """The tilts that `sets` is drawn with."""


class Trajectory(NamedTuple):
    graph: Array
    order: Array
    prospects: Array
    """Before each step."""
    log_totals: Array
    other_graph: Array
    """A second draw of each variable's parents, from the same placed variables."""


@dataclass(frozen=True)
class Placing:
    variables: int
    hidden: int
    draws_needed: int

    @property
    def noise_shape(self) -> tuple[int, ...]:
        return self.variables, 2 + 2 * self.draws_needed

    @property
    def batch(self) -> int:
        return 64 if self.variables <= 40 else 32

    @property
    def cost(self) -> float:
        return 1e-6 * self.batch * self.variables * (4.0 + 0.2 * self.variables) * max(self.hidden / 128, 1) ** 2

    def cut_short(self, world: World, graphs: Array) -> Array:
        return np.zeros(graphs.shape[:-2], bool)

    def first_parameters(self, rng: np.random.Generator) -> Parameters:
        size, hidden = self.variables, self.hidden
        forward, backward = new_layers([3 * size, hidden, hidden, size], rng), new_layers([2 * size, hidden, size], rng)
        tilter = new_layers([3 * size, hidden, size], rng) if size <= MOST_VARIABLES_FOR_TILTER else []
        return Parameters(forward, backward, np.zeros((size, size)), np.zeros((2, size)), np.zeros((2, size)), tilter)

    def roll_out(
        self, parameters: Parameters, world: World, noise: Array, guide: Array, guided: Array | None
    ) -> Trajectory:
        given = jnp.zeros(self.variables, int) if guided is None else _take_apart(parameters, guide, noise[:, 0])

        def place(
            state: tuple[Array, Array], inputs: tuple[Array, Array]
        ) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
            (placed, sinks), (uniforms, given_child) = state, inputs
            prospects = world.sets.prospects(placed)
            child = pick(_forward_logits(parameters, world, placed, sinks, prospects), uniforms[1])
            child = child if guided is None else jnp.where(guided, given_child, child)
            if parameters.tilter:
                members, log_weights, _ = _tilted_options(parameters, world, child, placed, sinks)
                parents, others, totals = members[pick(log_weights, uniforms[2])], placed, jnp.zeros(1)
            else:
                draw = jax.vmap(partial(world.sets.draw, child, placed))
                (parents, others), totals = draw(uniforms[2:].reshape(2, -1))
            parents = parents if guided is None else jnp.where(guided, guide[:, child], parents)
            itself = jnp.arange(self.variables) == child
            return (placed | itself, sinks & ~parents | itself), (child, parents, others, prospects, totals[0])

        nothing = jnp.zeros(self.variables, bool)
        _, (order, parents, others, prospects, totals) = jax.lax.scan(place, (nothing, nothing), (noise, given))
        position = jnp.argsort(order)
        return Trajectory(parents[position].T, order, prospects, totals, others[position].T)

    def log_weight(self, parameters: Parameters, world: World, trajectory: Trajectory) -> Array:
        graph, steps = trajectory.graph.astype(jnp.float32), jnp.arange(self.variables)
        placed = jnp.argsort(trajectory.order) < jnp.arange(self.variables + 1)[:, None]
        sinks = placed & (placed @ graph.T == 0)
        forward = _forward_logits(parameters, world, placed[:-1], sinks[:-1], trajectory.prospects)
        backward = _backward_logits(parameters, graph, placed[1:])
        choices = (jax.nn.log_softmax(backward) - jax.nn.log_softmax(forward))[steps, trajectory.order]
        if parameters.tilter:
            _, log_weights, tilts = jax.vmap(partial(_tilted_options, parameters, world))(
                trajectory.order, placed[:-1], sinks[:-1]
            )
            return (
                choices.sum() + jax.nn.logsumexp(log_weights, axis=1).sum() - (tilts * graph.T[trajectory.order]).sum()
            )
        # Between refreshes the tilts move on. The second draw tells what that does to the totals, to second order.
        change, surprise = TILT_SCALE * parameters.tilts - world.tilts, graph - trajectory.other_graph
        tilting = world.tilts * graph + change * surprise - 0.25 * (change * surprise) ** 2
        return choices.sum() + trajectory.log_totals.sum() - tilting.sum()

    def loss(self, parameters: Parameters, world: World, trajectories: Trajectory) -> tuple[Array, Array]:
        log_weights = jax.vmap(partial(self.log_weight, parameters, world))(trajectories)
        return balance_about_median(log_weights), log_weights


def with_new_tilts(parameters: Parameters, world: World, draws: object) -> World:
    tilts = TILT_SCALE * np.asarray(parameters.tilts)
    return world._replace(sets=world.sets.tilted(tilts), tilts=tilts)


def _tilted_options(
    parameters: Parameters, world: World, child: Array, placed: Array, sinks: Array
) -> tuple[Array, Array, Array]:
    """All of the child's sets, their tilted log weights among the placed variables, and the tilts."""
    members, log_weights = map(jnp.asarray, world.sets.options(child))
    tilts = perceptron(parameters.tilter, jnp.concatenate([placed - 0.5, sinks, jnp.arange(len(placed)) == child]))
    return members, jnp.where((members & ~placed).any(axis=1), NEVER, log_weights + members @ tilts), tilts


def _forward_logits(parameters: Parameters, world: World, placed: Array, sinks: Array, prospects: Array) -> Array:
    leads = jnp.where(placed, 0.0, squashed(prospects - world.usual_prospects))
    slopes = SLOPE_SCALE * parameters.forward_slopes
    logits = perceptron(parameters.forward, jnp.concatenate([placed - 0.5, sinks, leads], axis=-1))
    logits += (2.0 + slopes[0]) * jnp.minimum(leads, 0.0) + slopes[1] * jnp.maximum(leads, 0.0)
    return jnp.where(placed | (prospects < NEVER / 2), NEVER, logits)


def _backward_logits(parameters: Parameters, graph: Array, placed: Array) -> Array:
    children = placed @ graph.T
    sinks, slopes = placed & (children == 0), SLOPE_SCALE * parameters.backward_slopes
    logits = perceptron(parameters.backward, jnp.concatenate([placed - 0.5, sinks], axis=-1))
    logits += slopes[0] * jnp.log1p(graph.sum(axis=0)) + slopes[1] * jnp.log1p((children == 1) @ graph)
    return jnp.where(sinks, logits, NEVER)


def _take_apart(parameters: Parameters, graph: Array, uniforms: Array) -> Array:
    """An order of the graph, drawn by the backward policy."""

    def remove(placed: Array, uniform: Array) -> tuple[Array, Array]:
        sink = pick(_backward_logits(parameters, graph.astype(jnp.float32), placed), uniform)
        return placed & (jnp.arange(len(graph)) != sink), sink

    return jax.lax.scan(remove, jnp.ones(len(graph), bool), uniforms, reverse=True)[1]
