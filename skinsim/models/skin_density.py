"""The density of √R over all skin, widened for other instruments and for each spectrum's own noise."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.core.indices import RED, erythema_index, melanin_index
from skinsim.core.people import person_weights
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.models.instruments import instrument_covariance
from skinsim.models.student import StudentMixture, log_sum

RECORDS_PER_COMPONENT = 150
MOST_FITTED = 4000  # common tones weigh so little that a sample of them says as much
OWN_AXES = 16  # of a component; the narrower ones, which hold little but grain, share one variance
ORDINARY = 12.0  # a squared distance from the likeliest component, which four in five real spectra keep within
HALF_WIDTHS = (5, 10, 20, 40, 80)  # nm at half height, of the bumps that describe a departure
BUMPS = np.vstack([0.5 ** (((WAVELENGTHS[:, None] - WAVELENGTHS) / width) ** 2) for width in HALF_WIDTHS])


class Departure(NamedTuple):
    """The bump that best explains how each spectrum departs from skin."""

    bump: Array  # its row in `BUMPS`
    height: Array  # in √points
    share: Array  # of the squared distance that it explains


def tone_weights(tones: Array, person: Array) -> Array:
    """Every person weighs one, and then every five units of MI about the same, so that rare tones get components."""
    weights, bins = person_weights(person), (tones / 5).astype(int)
    return weights / (5 + np.bincount(bins, weights)[bins])


def _slices(keys: Array, weights: Array, count: int) -> Array:
    """Numbers from 0 for `count` slices of equal weight."""
    return np.digitize(keys, np.quantile(keys, np.arange(1, count) / count, weights=weights, method="inverted_cdf"))


@dataclass(repr=False, eq=False)
class SkinDensity(BaseEstimator):
    """f(x) = Σₖ πₖ t₄(x; μₖ, Σₖ), where Σₖ is the scatter of x = √R plus `tolerance` times that of instruments.

    For a spectrum with noise σ, each distance is taken under Σₖ + (`noise_allowance` · σ · μ̄ₖ / x̄)² Dₖ.
    Dₖ = diag(1 / 4μₖ²) is white noise in R on the scale of roots, and the ratio of means over the bands carries
    it from the component's level to the spectrum's. The components keep their heights.
    """

    n_components: int
    tolerance: float = 1.0
    noise_allowance: float = 1.48  # over 1, since the noise adds to the distance in every direction

    def fit(self, values: Array, person: Array, rng: np.random.Generator) -> Self:
        tones = melanin_index(values)
        weights = tone_weights(tones, person)
        if len(values) > MOST_FITTED:
            chances = np.minimum(MOST_FITTED * weights / weights.sum(), 1)
            kept = rng.random(len(values)) < chances
            values, tones, weights = values[kept], tones[kept], (weights / chances)[kept]
        count = max(min(self.n_components, len(values) // RECORDS_PER_COMPONENT), 1)
        labels = 2 * _slices(tones, weights, ceil(count / 2))
        for label in np.unique(labels)[count % 2 :]:  # each tone starts with a paler and a redder component
            rows = labels == label
            labels[rows] += _slices(erythema_index(values[rows]), weights[rows], 2)
        self.mixture_ = StudentMixture(freedom=4, shrinkage=20, n_steps=5)
        self.mixture_.fit(np.sqrt(values), labels, weights, self._instrument_blur)
        return self._diagonalised()

    def on_last(self, n_bands: int) -> Self:
        """The marginal density of the last bands."""
        marginal = copy(self)
        marginal.mixture_ = self.mixture_.marginal(np.arange(-n_bands, 0))
        return marginal._diagonalised()

    def _diagonalised(self) -> Self:
        # Axes along which Σₖ is diagonal and white noise has unit variance, so that any σ costs only a division.
        stretch = 2 * self.mixture_.means_[:, :, None]
        self.variances_, rotations = np.linalg.eigh(stretch * self.mixture_.scales_ * stretch.mT)
        self.axes_ = (stretch * rotations).mT
        narrow = self.variances_[:, :-OWN_AXES]
        narrow[:] = np.exp(np.log(narrow).mean(axis=1, keepdims=True))  # which keeps the determinant
        return self

    def _instrument_blur(self, means: Array) -> Array:
        """The instrument covariance at each mean, carried to the scale of roots by d√R = dR / 2√R."""
        covariances = np.array([instrument_covariance(mean**2) for mean in means])
        blur = covariances / (4 * means[:, :, None] * means[:, None, :])
        return self.tolerance * blur + 1e-8 * np.eye(means.shape[1])

    def _allowances(self, roots: Array, noise: Array) -> Array:
        """The variance that noise adds along every axis, shaped (component, spectrum)."""
        return np.outer(self.mixture_.means_.mean(axis=1), self.noise_allowance * noise / roots.mean(axis=0)) ** 2

    def _log_terms(self, values: Array, noise: Array) -> Array:
        """With coordinates c, variances v + s and the shared variance u, δ² = Σ c² / (v + s) is computed as

        (|c|² - Σ c² (v - u) / (v + s)) / (u + s), which needs no narrow axis and so half of the products.
        """
        lifted = np.ones((values.shape[1] + 1, len(values)))  # a row of ones lets a product subtract the mean too
        roots, means = np.sqrt(values.T, out=lifted[:-1]), self.mixture_.means_
        allowances, shared = self._allowances(roots, noise), self.variances_[:, :1]
        squares = 4 * means**2 @ values.T + np.column_stack([-8 * means**3, 4 * (means**4).sum(axis=1)]) @ lifted
        wide = self.variances_[:, -OWN_AXES:, None]
        axes = self.axes_[:, -OWN_AXES:] * np.sqrt(wide - shared[..., None])
        axes = np.concatenate([axes, -axes @ means[..., None]], axis=2)
        coordinates, weighted = np.empty((2, OWN_AXES, len(values)))  # allocating anew takes longer than filling
        for component in range(len(means)):
            np.matmul(axes[component], lifted, out=coordinates)
            np.divide(coordinates, np.add(wide[component], allowances[component], out=weighted), out=weighted)
            squares[component] -= np.einsum("an,an->n", coordinates, weighted)
        return self.mixture_.log_terms(squares / (shared + allowances))

    def log_density(self, values: Array, noise: Array) -> Array:
        """log f(√R), for spectra and their noise SDs in points."""
        return log_sum(self._log_terms(values, noise))

    def log_tone_density(self, reds: Array) -> Array:
        """log f(√R680)."""
        return self.mixture_.marginal(np.array([RED - len(WAVELENGTHS)])).log_density(np.sqrt(reds)[:, None])

    def _by_likeliest(self, values: Array, noise: Array) -> Iterator[tuple[int, Array, Array, Array]]:
        """Each component, the rows for which it is the likeliest, and their coordinates and variances."""
        likeliest = self._log_terms(values, noise).argmax(axis=0)
        for component in np.unique(likeliest):
            rows = np.flatnonzero(likeliest == component)
            roots = np.sqrt(values[rows]).T
            coordinates = self.axes_[component] @ (roots - self.mixture_.means_[component, :, None])
            variances = self.variances_[component, :, None] + self._allowances(roots, noise[rows])[component]
            yield component, rows, coordinates, variances

    def nearest(self, values: Array) -> Array:
        """The closest spectrum, in points, that is no further from the likeliest component than ordinary skin."""
        roots = np.empty_like(values)
        for component, rows, coordinates, variances in self._by_likeliest(values, np.zeros(len(values))):
            # The projection on an ellipsoid shrinks each coordinate by v / (v + λ). Bisect for log λ.
            log_multiplier = np.zeros(len(rows))
            for step in 12 * 0.5 ** np.arange(10):
                shrunk = coordinates * variances / (variances + np.exp(log_multiplier))
                log_multiplier += np.where((shrunk**2 / variances).sum(axis=0) > ORDINARY, step, -step)
            roots[rows] = self.mixture_.means_[component] + np.linalg.solve(self.axes_[component], shrunk).T
        return roots**2

    def departure(self, values: Array, noise: Array) -> Departure:
        """Of all `BUMPS` b, the one of largest z² = (bᵀP(x - μ))² / bᵀPb under the likeliest component."""
        found = Departure(np.empty(len(values), int), np.empty(len(values)), np.empty(len(values)))
        seen = np.flatnonzero(BUMPS[:, -values.shape[1] :].max(axis=1) == 1)  # those that peak at a band in hand
        for component, rows, coordinates, variances in self._by_likeliest(values, noise):
            bumps = self.axes_[component] @ BUMPS[seen, -values.shape[1] :].T
            weighted = coordinates / variances
            matches = weighted.T @ bumps
            heights = matches / ((1 / variances).T @ bumps**2)
            explained = np.multiply(matches, heights, out=matches)
            best = np.arange(len(rows)), explained.argmax(axis=1)
            found.bump[rows], found.height[rows] = seen[best[1]], heights[best]
            found.share[rows] = explained[best] / (coordinates * weighted).sum(axis=0)
        return found
