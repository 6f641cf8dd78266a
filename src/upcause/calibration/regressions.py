"""Plain regressions of each column of a pair on the other."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from upcause.arrays import Floats
from upcause.calibration.shapes import TINY, Cues
from upcause.stats.entropy import entropy, spread_ties
from upcause.stats.hsic import kernel_features
from upcause.stats.ranks import normal_scores, ranks
from upcause.stats.smoothing import Smoother


class Sample:
    """One standardised column, with the forms of it that the cues use."""

    def __init__(self, values: Floats, rng: np.random.Generator) -> None:
        self.values, self.ranks = values, ranks(values)
        self.scores = ndtri(self.ranks)
        self.spread = spread_ties(values[:, None], rng)[:, 0]
        self.spread_scores = normal_scores(self.spread)
        self.entropy = entropy(self.spread)
        self.smoother = Smoother(values, self.ranks)

    @cached_property
    def kernels(self) -> Floats:
        return _centred(kernel_features(self.scores))

    @cached_property
    def powers(self) -> Floats:
        return np.vander(self.values / np.ptp(self.values), 4)


def regression_cues(cause: Sample, effect: Sample) -> Cues:
    """How well plain regressions fit the effect's values and normal scores, with one scale and a varying one."""
    cubic = np.linalg.lstsq(cause.powers, effect.values)[0]
    cues = {"cubic error": np.log(np.std(effect.values - cause.powers @ cubic) / np.ptp(effect.values) + TINY)}
    for name, target, own_entropy in (("values", effect.spread, cause.entropy), ("scores", effect.spread_scores, 0.0)):
        mean, freedom = cause.smoother.fit(target)
        residuals = target - mean
        size = np.sqrt(np.abs(residuals) + TINY)
        scales = np.maximum(cause.smoother.fit(size)[0], 0.3 * size.mean()) ** 2
        scaled, log_scale = residuals / scales, np.mean(np.log(scales))
        cues |= {
            f"{name}: freedom": np.log(freedom),
            f"{name}: error": np.log(residuals.std() + TINY),
            f"{name}: entropy": entropy(residuals) + own_entropy,
            f"{name}: dependence": dependence(cause, residuals),
            f"{name}: varying scale": np.std(np.log(scales)),
            f"{name}: scaled error": np.log(scaled.std() + TINY) + log_scale,
            f"{name}: scaled entropy": entropy(scaled) + log_scale + own_entropy,
            f"{name}: scaled dependence": dependence(cause, scaled),
        }
    return cues


def dependence(cause: Sample, noise: Floats) -> float:
    """The logarithm of the HSIC statistic, with wide kernels and so for smooth departures, plus a floor."""
    products = cause.kernels.T @ kernel_features(normal_scores(noise))
    return float(np.log(np.sum(products**2) / len(noise) + 0.2))


def _centred(features: Floats) -> Floats:
    return np.asarray(features - features.mean(axis=0))
