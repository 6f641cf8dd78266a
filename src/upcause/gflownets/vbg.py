"""VBG: closed-form Gaussian updates of linear mechanisms, in turn with a GFlowNet over graphs.

Each variable has one Gaussian over all its possible weights. A graph conditions it on the absent weights being 0.
Masking them, as the paper does, would make an edge that is rare early on too costly ever to come back.
"""

import numpy as np
from scipy.special import gammaln

from upcause.arrays import Bools, Floats
from upcause.gflownets.equations import NOISE_CENTRE, NOISE_SCALE
from upcause.gflownets.settings import VBG
from upcause.mechanisms.bge import all_log_determinants
from upcause.samplers.exact.subsets import sets_without

# An unknown noise variance has an inverse gamma prior with this shape and scale.
NOISE_SHAPE, NOISE_PRIOR_SCALE = 1.0, 0.1
# The learned ridge starts here, and is drawn towards it with the weight of this many edges.
FIRST_RIDGE, RIDGE_EDGES = 0.3, 4.0
DRAWS_PER_UPDATE, RIDGE_STEPS = 128, 8


class GaussianUpdates:
    """The weights' prior variance is the noise variance over `ridge`."""

    def __init__(self, settings: VBG, values: Floats, observed: Bools) -> None:
        self._settings, self._rows = settings, observed.sum(axis=0)
        # Each child's own rows are centred, which integrates its intercept out under a flat prior.
        self._means = np.array([values[rows].mean(axis=0) for rows in observed.T])
        self._products = np.array([rows.sum() * np.cov(values[rows].T, bias=True) for rows in observed.T])
        self._ridge = (settings.noise_variance or 1.0) / (settings.weight_variance or 1.0)
        if settings.noise_variance is None and settings.weight_variance is None:
            self._ridge = FIRST_RIDGE
        self._first_ridge = self._ridge

    def log_evidences(self, parameters: object, draws: Bools | None) -> Floats:
        """Update the Gaussians from the draws, and tabulate what each parent set then adds to the ELBO."""
        if draws is not None and self._settings.weight_variance is None:
            for _ in range(RIDGE_STEPS):
                self._update_ridge(draws[:: max(len(draws) // DRAWS_PER_UPDATE, 1)])
        tables, size, known = [], len(self._rows), dict[bytes, Floats]()
        for child, (products, rows) in enumerate(zip(self._products, self._rows, strict=True)):
            if products.tobytes() not in known:
                known = {products.tobytes(): all_log_determinants(products + self._ridge * np.eye(size))}
            sets, determinants = sets_without(child, size), known[products.tobytes()]
            squares = np.maximum(np.exp(determinants[sets | 1 << child] - determinants[sets]) - self._ridge, 0.0)
            occam = determinants[sets] - np.bitwise_count(sets) * np.log(self._ridge)
            tables.append(self._fit(squares, rows) - 0.5 * (occam + rows * np.log(2 * np.pi)))
        return np.array(tables)

    def draw_parameters(self, parameters: object, graphs: Bools, rng: np.random.Generator) -> Floats:
        drawn = np.zeros((*graphs.shape[:2], 2 + len(self._rows)))
        for child in range(len(self._rows)):
            parents = graphs[:, :, child]
            means, covariances, shape, scales = self._conditionals(child, parents)
            variances = self._settings.noise_variance or scales / rng.gamma(shape, size=len(graphs))
            spread = (np.linalg.cholesky(covariances) @ rng.normal(size=(*means.shape, 1)))[..., 0]
            drawn[:, child, 0] = (0.5 * np.log(variances) - NOISE_CENTRE) / NOISE_SCALE
            drawn[:, child, 1:-1] = weights = parents * (means + np.reshape(np.sqrt(variances), (-1, 1)) * spread)
            intercepts = self._means[child, child] - weights @ self._means[child]
            drawn[:, child, -1] = rng.normal(intercepts, np.sqrt(variances / self._rows[child]))
        return drawn

    def _fit(self, squares: Floats, rows: int) -> Floats:
        if variance := self._settings.noise_variance:
            return np.asarray(-0.5 * (rows * np.log(variance) + squares / variance))
        shape, prior = NOISE_SHAPE + rows / 2, NOISE_SHAPE * np.log(NOISE_PRIOR_SCALE) - gammaln(NOISE_SHAPE)
        return np.asarray(prior + gammaln(shape) - shape * np.log(NOISE_PRIOR_SCALE + squares / 2))

    def _conditionals(self, child: int, parents: Bools) -> tuple[Floats, Floats, float, Floats]:
        """For each parent set: the weights' mean, their covariance over the noise variance, and its inverse gamma."""
        products = self._products[child]
        covariances = np.linalg.inv(
            products * parents[:, None] * parents[..., None] + self._ridge * np.eye(len(products))
        )
        means = (covariances @ (parents * products[child])[..., None])[..., 0]
        squares = np.maximum(products[child, child] - means @ products[child], 0.0)
        return means, covariances, NOISE_SHAPE + self._rows[child] / 2, NOISE_PRIOR_SCALE + squares / 2

    def _update_ridge(self, graphs: Bools) -> None:
        """The ridge that maximises the ELBO under the present Gaussians and graphs."""
        sizes = 0.0
        for child in range(len(self._rows)):
            means, covariances, shape, scales = self._conditionals(child, parents := graphs[:, :, child])
            variances = self._settings.noise_variance or scales / shape
            sizes += np.mean((means**2).sum(axis=1) / variances + np.einsum("kii,ki->k", covariances, parents))
        self._ridge = (graphs.sum() / len(graphs) + RIDGE_EDGES) / (sizes + RIDGE_EDGES / self._first_ridge)
