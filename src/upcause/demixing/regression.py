"""Least squares from a Gram matrix in which each variable has a block of features."""

import numpy as np

from upcause.arrays import Floats, Ints

# Keeps a Gram matrix invertible, as a share of its diagonal.
JITTER = 1e-13


class Regression:
    """Regressions on one set of parents. `cross` holds every feature's product with a response."""

    def __init__(self, gram: Floats, width: int, parents: Ints) -> None:
        self._gram, self._width, self._parents = gram, width, parents
        self.features = (parents[:, None] * width + np.arange(width)).ravel()
        self._rows = gram[self.features]
        self._own = self._rows[:, self.features]

    def weights(self, cross: Floats) -> Floats:
        return self.solve(cross[self.features])

    def solve(self, own_cross: Floats) -> Floats:
        """The weights, given the products for the parents' features alone."""
        return np.asarray(np.linalg.solve(self._own, own_cross), dtype=np.float64)

    def toggle_gains(self, cross: Floats, squares: float, rows: int) -> Floats:
        """The change in Gaussian log likelihood from adding or removing each variable.

        `squares` is the response's product with itself.
        """
        width, count = self._width, len(self._parents)
        variables = len(self._gram) // width
        weights, inverse = self.weights(cross), np.linalg.inv(self._own)
        left = max(squares - weights @ cross[self.features], JITTER * squares)
        # An outsider brings what the parents do not explain of it; a parent holds what the others cannot replace.
        whole = np.einsum("jajb->jab", self._gram.reshape(variables, width, variables, width))
        outer = self._rows.reshape(count * width, variables, width).transpose(1, 2, 0)
        blocks = whole * (1.0 + JITTER) - outer @ (outer @ inverse).transpose(0, 2, 1)
        blocks[self._parents] = np.einsum("jajb->jab", inverse.reshape(count, width, count, width))
        vectors = (cross - weights @ self._rows).reshape(variables, width)
        vectors[self._parents] = weights.reshape(count, width)
        try:
            shares = np.abs(np.sum(vectors * np.linalg.solve(blocks, vectors[..., None])[..., 0], axis=1)) / left
        except np.linalg.LinAlgError:  # Some variable repeats the parents exactly.
            shares = np.abs(np.einsum("ja,jab,jb->j", vectors, np.linalg.pinv(blocks), vectors)) / left
        shares[self._parents] *= -1.0
        return np.asarray(-0.5 * rows * np.log(np.maximum(1.0 - shares, JITTER)))


def gram_of(features: Floats, ridge: Floats | float = 0.0) -> Floats:
    """The products of centred features, given one per row, with `ridge` added to the diagonal."""
    gram = features @ features.T
    gram[np.diag_indices_from(gram)] += ridge + JITTER * features.shape[1]
    return gram
