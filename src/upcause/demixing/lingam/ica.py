"""ICA-LiNGAM's causal order: unmix the noises, match each to its variable, and peel off the sources."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.demixing.regression import gram_of
from upcause.runtime.progress import Deadline, report

# The iteration ends when no component turns by more than this, as 1 - cos(angle).
TOLERANCE = 1e-5
# Whole steps can cycle for ever among components that are nearly normal. Half steps settle.
WHOLE_STEPS = 25
# Entries under this many standard errors are shrunk, so that chance cannot win the assignment.
CHANCE_SIZE = 3.0


def unmix(values: Floats, most_iterations: int, rng: np.random.Generator, deadline: Deadline) -> tuple[Floats, bool]:
    """The matrix whose rows give independent components of variance 1, by symmetric FastICA, and whether it settled."""
    rows, size = values.shape
    # Of all whitenings, this one stays closest to the variables, and so to their noises.
    whitening = _inverse_root(gram_of(values.T) / rows)
    white = (whitening @ values.T).astype(np.float32)
    rotation = _orthogonalised(np.eye(size) + rng.normal(size=(size, size)) * 0.1 / np.sqrt(size))
    for iteration in range(most_iterations):
        report("Separating the noises", f"step {iteration + 1}")
        turned = _orthogonalised(_fixed_point_step(rotation.astype(np.float32) @ white)) @ rotation
        movement = 1.0 - np.sum(turned * rotation, axis=1).min()
        rotation = turned if iteration < WHOLE_STEPS else _orthogonalised(turned + rotation)
        if movement < TOLERANCE or deadline.passed:
            break
    return rotation @ whitening, bool(movement < TOLERANCE)


def _fixed_point_step(components: Singles) -> Floats:
    """Each component's next direction, in terms of the present ones.

    Its contrast mixes log cosh with an odd one, each by how far it is from its value for a normal sample.
    """
    rows = components.shape[1]
    step = np.zeros((len(components), len(components)))
    squashed = np.tanh(components)
    squares = squashed * squashed
    for bent, slope, variance in (
        (squashed, 1.0 - squares.mean(axis=1), 0.0274),
        (squares, 2.0 * np.mean(squashed - squashed * squares, axis=1), 0.0975),
    ):
        pull = (bent @ components.T / rows).astype(np.float64) - np.diag(slope)
        step += np.diag(pull)[:, None] / variance * pull
    return step


def _inverse_root(matrix: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(matrix)
    return np.asarray(axes / np.sqrt(np.maximum(sizes, 1e-15 * sizes[-1])) @ axes.T)


def _orthogonalised(matrix: Floats) -> Floats:
    return np.asarray(_inverse_root(matrix @ matrix.T) @ matrix)


def order_from(unmixing: Floats, rows: int, earlier: Bools) -> Ints:
    """The order that makes the matrix most nearly triangular, with i before j wherever `earlier[i, j]`."""
    # With unit columns, every entry has about the same standard error, whatever the variables' units.
    sizes = np.abs(unmixing / np.linalg.norm(unmixing, axis=0))
    beyond_chance = sizes**5 / (sizes**4 + (CHANCE_SIZE / np.sqrt(rows)) ** 4)
    _, owners = linear_sum_assignment(np.log(beyond_chance + 1e-60), maximize=True)
    needs = sizes[np.argsort(owners)]
    np.fill_diagonal(needs, 0.0)
    needs[earlier.T] = 2.0  # More than any entry.
    order = []
    for _ in range(len(needs)):
        order.append(source := needs.max(axis=1).argmin())
        needs[:, source] = np.where(np.isinf(needs[:, source]), np.inf, 0.0)
        needs[source] = np.inf
    return np.array(order)
