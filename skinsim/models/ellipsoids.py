"""A Gaussian mixture seen as a set of ellipsoids."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.core.constraints import RandomState
from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.core.threads import one_thread


@dataclass(repr=False, eq=False)
class Ellipsoids(BaseEstimator):
    """scikit-learn's full-covariance mixture, kept as plain arrays so that it can be checkpointed."""

    n_components: int
    random_state: RandomState

    def fit(self, points: Array) -> Self:
        """Fit by EM."""
        from sklearn.mixture import GaussianMixture  # slow to import, and not needed for scoring

        if len(points) < self.n_components:
            raise InputError(f"{self.n_components} mixture components need as many records, not {len(points)}.")
        seed = self.random_state
        if isinstance(seed, np.random.Generator):  # scikit-learn takes only the older kind
            seed = np.random.RandomState(seed.bit_generator)
        with one_thread():
            mixture = GaussianMixture(self.n_components, random_state=seed).fit(points)
        self.weights_, self.means_, self.covariances_ = mixture.weights_, mixture.means_, mixture.covariances_
        self.whiteners_ = mixture.precisions_cholesky_.swapaxes(1, 2)
        self.labels_ = mixture.predict(points)
        return self

    def outlines(self, radii: Array | float) -> list[tuple[Array, Array, float]]:
        """Each component's centre, covariance and radius."""
        return list(zip(self.means_, self.covariances_, np.broadcast_to(radii, self.n_components), strict=True))

    def distances(self, points: Array) -> Array:
        """Mahalanobis distance of every point from every component: (component, point)."""
        whitened = self.whiteners_ @ (points.T - self.means_[..., None])
        return np.sqrt(np.einsum("kdn,kdn->kn", whitened, whitened))
