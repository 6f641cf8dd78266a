"""A smooth curve of one sample, fitted to others."""

import numpy as np

from upcause.arrays import Floats

PENALTIES = np.geomspace(1e-2, 1e6, 17)[:, None]


class Smoother:
    """Penalised cubic splines, whose knots lie halfway between even in the values and even in the ranks."""

    def __init__(self, values: Floats, ranks: Floats) -> None:
        """`ranks` run from 0 to 1."""
        size = int(np.clip(3.0 * len(values) ** 0.27, 6, 24))
        place = (ranks + (values - values.min()) / np.ptp(values)) / 2 * (size - 3)
        distance = np.abs(place[:, None] - np.arange(-1, size - 1))
        outer, inner = np.maximum(2.0 - distance, 0.0), np.maximum(1.0 - distance, 0.0)
        basis = np.column_stack([(outer * outer * outer - 4 * inner * inner * inner) / 6, values])
        bends = np.pad(np.diff(np.eye(size), 2, axis=0), ((0, 0), (0, 1)))
        products = basis.T @ basis
        whiten = np.linalg.inv(np.linalg.cholesky(products + bends.T @ bends + 1e-6 * np.eye(size + 1)))
        shares, axes = np.linalg.eigh(whiten @ products @ whiten.T)
        kept = shares > 1e-5
        self._basis = basis @ (whiten.T @ axes[:, kept] / np.sqrt(shares[kept]))
        self._shrinkage = shares[kept] / (shares[kept] + PENALTIES * np.maximum(1.0 - shares[kept], 0.0))

    def fit(self, target: Floats) -> tuple[Floats, float]:
        """The curve at each row and its degrees of freedom, by generalised cross-validation."""
        along, freedom = target @ self._basis, self._shrinkage.sum(axis=1)
        squares = target @ target - (self._shrinkage * (2.0 - self._shrinkage)) @ along**2
        best = np.argmin(squares / np.maximum(len(target) - 1.4 * freedom, 1e-3) ** 2)
        return self._basis @ (self._shrinkage[best] * along), float(freedom[best])
