"""The white noise in one spectrum, estimated from that spectrum alone."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.core.spectra import Array

SKINS_OWN = 3  # rough directions in which the haemoglobin bands show


class NoiseGauge(BaseEstimator):
    """σ ∝ √(|r|² - max over bands j of (r · uⱼ)²), in points.

    r is the spectrum's part in twelve rough directions, and uⱼ the unit direction of a spike at band j among them.
    Leaving out the best spike keeps one wrong band from passing for noise in all.
    """

    def fit(self, values: Array) -> Self:
        """Find the rough directions in which these spectra of skin have least of their own."""
        # The patterns with the largest third differences: neither a smooth spectrum nor a smooth fault has any.
        n_bands = values.shape[1]
        roughest = np.linalg.svd(np.diff(np.eye(n_bands), 3, axis=0)).Vh[: n_bands // 2]
        rough = values @ roughest.T
        quietest_first = np.linalg.eigh(rough.T @ rough).eigenvectors
        self.directions_ = roughest.T @ quietest_first[:, :-SKINS_OWN]
        self.spikes_ = self.directions_ / np.linalg.norm(self.directions_, axis=1, keepdims=True)
        self.unit_ = self._roughness(np.random.default_rng(0).standard_normal((4000, n_bands))).mean()
        return self

    def _roughness(self, values: Array) -> Array:
        rough = self.directions_.T @ values.T
        spikes = self.spikes_ @ rough
        best_spike = np.square(spikes, out=spikes).max(axis=0)
        return np.sqrt(np.maximum(np.einsum("an,an->n", rough, rough) - best_spike, 0))

    def estimate(self, values: Array) -> Array:
        """Each spectrum's noise SD in points: unbiased for white noise, and good to about a quarter."""
        return self._roughness(values) / self.unit_
