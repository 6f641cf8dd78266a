"""The networks. Each array's first axis is the variable whose equation it belongs to, and rows come last.

They run on JAX arrays in training and on NumPy arrays afterwards. Penalties are in nats, one per variable.
"""

from typing import Any, NamedTuple

from upcause.demixing.networks.features import SCORES

Array = Any

# The scale of a bend in the log slope of g⁻¹. Larger bends cost little more.
BEND = 0.3
# Prior variances of a curve's weight, and of what a hidden unit adds.
CURVE_VARIANCE, HIDDEN_VARIANCE = 4.0, 0.25


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * values.__array_namespace__().tanh(0.5 * values)


def softmax(logits: Array) -> Array:
    xp = logits.__array_namespace__()
    weights = xp.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


class Ramps(NamedTuple):
    """A strictly increasing `g⁻¹`: a hidden layer of fixed ramps, with positive output weights."""

    logits: Array
    straight: Array
    """The logits of a line."""

    def __call__(self, features: Array) -> Array:
        return (softmax(self.logits)[:, None] @ features)[:, 0]

    def penalty(self) -> Array:
        xp = self.logits.__array_namespace__()
        return xp.log1p((xp.diff(self.logits - self.straight, n=2) / BEND) ** 2).sum(axis=1)


class Linear(NamedTuple):
    """LinPNL's `f`: a weighted sum of the other variables' `g⁻¹`. The unit diagonal of `W` is implied."""

    weights: Array

    def __call__(self, undistorted: Array, gates: Array) -> Array:
        return (gates * self.weights) @ undistorted[:, 0]

    def penalty(self, gates: Array) -> Array:
        return 0.0 * gates[:, 0]

    def sizes(self) -> Array:
        return abs(self.weights).sum(axis=1)


class Curves(NamedTuple):
    """Deep PNL's `f`: a curve of each parent, plus a hidden layer on all of them together.

    The hidden units are bumps. Being even, they take up interactions sooner than sigmoids do.
    """

    curves: Array
    first: Array
    bias: Array
    second: Array

    def __call__(self, features: Array, gates: Array) -> Array:
        variables, _, rows = features.shape
        additive = (gates[..., None] * self.curves).reshape(variables, -1) @ features.reshape(-1, rows)
        mixed = (gates[:, None] * self.first).reshape(-1, variables) @ features[:, SCORES]
        hidden = 2.0 / (1.0 + 0.5 * (mixed.reshape(variables, -1, rows) + self.bias[..., None]) ** 2) - 1.2
        return additive + (self.second[:, None] @ hidden)[:, 0]

    def penalty(self, gates: Array) -> Array:
        curves = ((gates[..., None] * self.curves)[..., SCORES + 1 :] ** 2).sum(axis=(1, 2)) / CURVE_VARIANCE
        steepness = 1.0 + ((gates[:, None] * self.first) ** 2).sum(axis=2)
        return 0.5 * (curves + (self.second**2 * steepness).sum(axis=1) / HIDDEN_VARIANCE)

    def sizes(self) -> Array:
        return _sizes(self)


class Perceptrons(NamedTuple):
    """The paper's networks: a hidden layer of ReLU units and a sigmoid output. As `g⁻¹`, one need not be monotone."""

    first: Array
    bias: Array
    second: Array
    offset: Array

    def __call__(self, features: Array, gates: Array | None = None) -> Array:
        """Without gates, each variable's network reads that variable alone."""
        xp = features.__array_namespace__()
        mixed = self.first * features if gates is None else (gates[:, None] * self.first) @ features[:, 0]
        hidden = xp.maximum(mixed + self.bias[..., None], 0.0)
        return sigmoid((self.second[:, None] @ hidden)[:, 0] + self.offset[:, None])

    def penalty(self, gates: Array | None = None) -> Array:
        return 0.0 * self.offset

    def sizes(self) -> Array:
        return _sizes(self)


def _sizes(layer: tuple[Array, ...]) -> Array:
    return sum(abs(weights).reshape(len(weights), -1).sum(axis=1) for weights in layer)


class Mixture(NamedTuple):
    """A Gaussian mixture for each noise."""

    logits: Array
    centres: Array
    log_widths: Array
    narrowest: Array

    def density(self, noises: Array) -> Array:
        xp = noises.__array_namespace__()
        sharpness = 1.0 / (xp.exp(self.log_widths) + self.narrowest[:, None])
        distances = (noises[:, None] - self.centres[..., None]) * sharpness[..., None]
        heights = softmax(self.logits) * sharpness * (2.0 * xp.pi) ** -0.5
        return (heights[..., None] * xp.exp(-0.5 * distances**2)).sum(axis=1)


class CDF(NamedTuple):
    """MISEP's ψ for each noise: sigmoid units with positive weights. Its slope is the density."""

    log_weights: Array
    centres: Array
    log_widths: Array
    narrowest: Array
    offset: Array

    def density(self, noises: Array) -> Array:
        xp = noises.__array_namespace__()
        sharpness = 1.0 / (xp.exp(self.log_widths) + self.narrowest[:, None])[..., None]
        weights = xp.exp(self.log_weights)[..., None]
        hidden = sigmoid((noises[:, None] - self.centres[..., None]) * sharpness)
        share = sigmoid((weights * (hidden - 0.5)).sum(axis=1) + self.offset[:, None])
        return share * (1.0 - share) * (weights * sharpness * hidden * (1.0 - hidden)).sum(axis=1)


Distortion = Ramps | Perceptrons
Drive = Linear | Curves | Perceptrons
Noise = Mixture | CDF


class Network(NamedTuple):
    """All equations of one restart. Gates are indexed by [effect, cause]."""

    distortion: Distortion
    drive: Drive
    noise: Noise
    noise_centres: Array
    noise_scales: Array
    """The noise model sees the noises in these units, which stay as the start set them."""
    gate_logits: Array

    def driven(self, causes: Array, gates: Array) -> Array:
        return self.drive(self.distortion(causes)[:, None] if isinstance(self.drive, Linear) else causes, gates)
