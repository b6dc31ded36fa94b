"""A union of ellipsoids in the space of the leading principal components."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import chdtri

from skinsim.core.constraints import Count, RandomState, Share
from skinsim.core.shape import derivative, largest_departure
from skinsim.core.spectra import BANDS, Array, Spectra, as_array
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.verdicts import phrases
from skinsim.models.ellipsoids import Ellipsoids


@dataclass(repr=False, eq=False)
class PCAGMMFilter(SpectrumFilter):
    """Accept a spectrum whose `n_pcs` scores fall in the χ² `level` ellipsoid of any mixture component.

    With `derivative`, the PCA is of first derivatives. `pca_gmm_distance` is the Mahalanobis distance
    from the nearest component.
    """

    n_pcs: Annotated[int, Field(ge=1, le=len(BANDS))] = 2
    n_components: Count = 5
    level: Share = 0.95
    derivative: bool = False
    random_state: RandomState = 0

    def _features(self, values: Array) -> Array:
        return derivative(values) if self.derivative else values

    def _fit(self, values: Array, subjects: Array | None) -> None:
        from sklearn.decomposition import PCA  # slow to import, and not needed for scoring

        pca = PCA(self.n_pcs, svd_solver="covariance_eigh").fit(self._features(values))
        self.centre_, self.axes_ = pca.mean_, pca.components_
        self.mixture_ = Ellipsoids(self.n_components, self.random_state).fit(self.transform(values))
        self.offset_ = -float(np.sqrt(chdtri(self.n_pcs, 1 - self.level)))

    def transform(self, X: Spectra) -> Array:
        """Principal-component scores."""
        return (self._features(as_array(X)) - self.centre_) @ self.axes_.T

    def _scores(self, values: Array) -> Scores:
        distance = self.mixture_.distances(self.transform(values)).min(axis=0)
        return {"score": -distance, "pca_gmm_distance": distance}

    def _reasons(self, values: Array, scores: Scores) -> Array:
        points = self.transform(values)
        gaps = (points - self.mixture_.means_[self.mixture_.distances(points).argmin(axis=0)]) @ self.axes_
        words = ("falls too fast", "rises too fast") if self.derivative else ("is too low", "is too high")
        return phrases(
            lambda band, high: (
                f"outside every ellipsoid: against the nearest it {words[high]}, most at {BANDS[band]} nm"
            ),
            *largest_departure(gaps),
        )
