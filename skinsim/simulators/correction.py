"""The misfit as a smooth function of the parameters: Kennedy and O'Hagan's discrepancy term."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.core.spectra import BLOCK, Array
from skinsim.simulators.emulator import gaussian_kernel, ridge_weights

MOST_CENTRES, RIDGE = 300, 0.1


class Correction(BaseEstimator):
    """Kernel ridge regression of √measured - √simulated. Far from any record's parameters it is their mean."""

    def fit(self, warped: Array, simulated: Array, measured: Array) -> Self:
        """Learn from records in random order."""
        gaps = np.sqrt(measured) - np.sqrt(simulated)
        self.mean_ = gaps.mean(axis=0)
        self.scales_ = np.sqrt(warped.shape[1]) * warped.std(axis=0).clip(0.05)
        self.centres_ = warped[:MOST_CENTRES] / self.scales_
        basis = gaussian_kernel(warped / self.scales_, self.centres_)
        self.weights_ = ridge_weights(basis.T @ basis, basis.T @ (gaps - self.mean_), RIDGE)
        return self

    def apply(self, warped: Array, simulated: Array) -> Array:
        blocks = np.split(warped / self.scales_, range(BLOCK, len(warped), BLOCK))
        gaps = self.mean_ + np.vstack([gaussian_kernel(block, self.centres_) @ self.weights_ for block in blocks])
        return np.clip(np.sqrt(simulated.clip(0)) + gaps, 0.1, 9.99) ** 2  # strictly within 0-100%
