"""The fixed first layers: what each column looks like to `g⁻¹`, and as an input of `f`."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from upcause.arrays import Bools, Floats
from upcause.stats.splines import curves

SCORE_CURVES, VALUE_CURVES = 8, 4
WARP_CORNERS = 257
# The place of the normal scores among a column's `CurveFeatures`, after its values.
SCORES = 1
NEWTON_STEPS = 30


class Features(Protocol):
    def __call__(self, values: Floats) -> Floats:
        """From shape (rows, variables) to (variables, features, rows)."""

    def slopes(self, values: Floats) -> Floats:
        """The derivatives of the features."""


class PlainFeatures:
    """The values themselves."""

    def __call__(self, values: Floats) -> Floats:
        return values.T[:, None]

    def slopes(self, values: Floats) -> Floats:
        return np.ones_like(self(values))


@dataclass(frozen=True)
class Warp:
    """A rising broken line for each column, straight beyond its ends. Both arrays have shape (variables, corners)."""

    inputs: Floats
    outputs: Floats

    @classmethod
    def to_normal(cls, values: Floats, chosen: Bools) -> "Warp":
        """Take the chosen columns to their normal scores, and leave the others as they are."""
        scores = np.linspace(-1.0, 1.0, WARP_CORNERS) * -ndtri(0.5 / len(values))
        quantiles = _quantiles(values, scores)
        return cls(np.where(chosen[:, None], quantiles, scores), np.tile(scores, (len(chosen), 1)))

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """The warped values and their slopes, with shape (variables, rows)."""
        pieces = np.array(
            [np.searchsorted(own[1:-1], column) for own, column in zip(self.inputs, values.T, strict=True)]
        )
        inputs, outputs, slopes = (
            np.take_along_axis(part, pieces, axis=1)
            for part in (self.inputs, self.outputs, np.diff(self.outputs) / np.diff(self.inputs))
        )
        return outputs + slopes * (values.T - inputs), slopes


@dataclass(frozen=True)
class RampFeatures:
    """Smooth ramps at a column's quantiles, standardised. Any positive mix of them rises everywhere, tails included.

    A ramp's slope is a hat between the neighbouring knots, and the outer two stay straight beyond the ends.
    """

    warp: Warp
    knots: Floats
    means: Floats
    spreads: Floats

    @classmethod
    def of(cls, values: Floats, warped: Bools) -> "RampFeatures":
        """Ramps of the values, or of their normal scores in the `warped` columns."""
        rows, warp = len(values), Warp.to_normal(values, warped)
        count, reach = 8 if rows < 150 else 16 if rows < 800 else 24, min(-ndtri(2.0 / (rows + 4)), 2.9)
        knots = _quantiles(warp(values)[0].T, np.linspace(-reach, reach, count))
        raw = cls(warp, knots, np.zeros_like(knots), np.ones_like(knots))(values)
        return cls(warp, knots, raw.mean(axis=2), raw.std(axis=2))

    @property
    def identity(self) -> Floats:
        """The mix that is a straight line. Every mix has weights that sum to 1."""
        return np.asarray(self.spreads / self.spreads.sum(axis=1, keepdims=True))

    def __call__(self, values: Floats) -> Floats:
        warped = self.warp(values)[0]
        progress, widths = self._progress(warped), np.diff(self.knots)[..., None]
        rising = 0.5 * widths * progress**2
        ramps = np.pad(widths * progress - rising, ((0, 0), (0, 1), (0, 0)))
        ramps[:, 1:] += rising
        ramps[:, 0] += np.minimum(warped - self.knots[:, :1], 0.0)
        ramps[:, -1] += np.maximum(warped - self.knots[:, -1:], 0.0)
        return np.asarray((ramps - self.means[..., None]) / self.spreads[..., None])

    def slopes(self, values: Floats) -> Floats:
        warped, slopes = self.warp(values)
        padded = np.pad(self._progress(warped), ((0, 0), (1, 1), (0, 0)), constant_values=((0, 0), (1, 0), (0, 0)))
        return np.asarray(-np.diff(padded, axis=1) * slopes[:, None] / self.spreads[..., None])

    def _progress(self, warped: Floats) -> Floats:
        """How far each value has come through each interval between knots, from 0 to 1."""
        return np.asarray(np.clip((warped[:, None] - self.knots[:, :-1, None]) / np.diff(self.knots)[..., None], 0, 1))


def _quantiles(values: Floats, scores: Floats) -> Floats:
    """Each column's quantiles at these normal scores, strictly rising."""
    return np.asarray(np.quantile(values, ndtr(scores), axis=0, method="hazen").T + np.arange(len(scores)) * 1e-12)


def best_mix(squares: Floats, counts: Floats) -> Floats:
    """The mix `a` of ramps that maximises `-aᵀ squares a / 2 + counts · log a`, by Newton's method.

    That bounds the likelihood under Gaussian noise from below, if `counts` are the rows under each hat.
    """
    mix = np.sqrt(counts / np.diag(squares))
    mix *= np.sqrt(counts.sum() / (mix @ squares @ mix))
    for _ in range(NEWTON_STEPS):
        scaled = squares * np.outer(mix, mix)
        step = np.linalg.solve(scaled + np.diag(counts), counts - scaled.sum(axis=1))
        mix *= 1.0 + step * min(1.0, 0.8 / max(-step.min(), 1e-9))
        if np.abs(step).max() < 0.02:
            break
    return np.asarray(mix / mix.sum())


@dataclass(frozen=True)
class CurveFeatures:
    """A column's values, a smooth version of its normal scores, and curves of both."""

    ramps: RampFeatures
    to_scores: Floats
    """The weights of the ramps."""
    means: Floats | float = 0.0

    def __call__(self, values: Floats) -> Floats:
        scores = np.einsum("dk,dkn->dn", self.to_scores, self.ramps(values))
        bent = np.vstack([curves(scores.ravel(), SCORE_CURVES), curves(values.T.ravel(), VALUE_CURVES)])
        features = np.concatenate([[values.T, scores], bent.reshape(-1, *scores.shape)])
        return np.asarray(features.transpose(1, 0, 2) - self.means)

    def slopes(self, values: Floats) -> Floats:
        return (self(values + 1e-6) - self(values - 1e-6)) / 2e-6
