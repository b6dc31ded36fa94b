"""A mixture of multivariate Student-t distributions: the density behind the filter and the generator."""

from collections.abc import Callable
from copy import copy
from math import lgamma
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.spectra import Array


def log_sum(logs: Array) -> Array:
    """log Σ exp over the first axis; several times faster than SciPy's on small blocks."""
    peak = logs.max(axis=0)
    return peak + np.log(np.exp(logs - peak).sum(axis=0))


class StudentMixture(BaseEstimator):
    """f(x) = Σₖ πₖ t(x; μₖ, Σₖ, ν), fitted by EM (Peel and McLachlan 2000) with ν = `freedom` held fixed.

    Each Σₖ is shrunk towards the pooled scatter as if by `shrinkage` further points. Arrays with one
    entry per component and point are shaped (component, point).
    """

    def __init__(self, freedom: float = 10.0, shrinkage: float = 5.0, n_steps: int = 10) -> None:
        self.freedom = freedom
        self.shrinkage = shrinkage
        self.n_steps = n_steps

    def fit(self, points: Array, labels: Array, weights: Array, blur: Callable[[Array], Array]) -> Self:
        """Start from the partition `labels`. `blur` maps the means to a covariance added to each Σₖ."""
        shares = (np.unique(labels)[:, None] == labels).astype(float)
        self._maximise(points, shares, np.ones_like(shares), weights, blur)
        for _ in range(self.n_steps):
            shares, spreads = self._given(points)
            alive = shares.sum(axis=1) > 0.5
            self._maximise(points, shares[alive], spreads[alive], weights, blur)
        return self

    def _maximise(
        self, points: Array, shares: Array, spreads: Array, weights: Array, blur: Callable[[Array], Array]
    ) -> None:
        masses = shares * weights / spreads  # a t discounts distant points
        masses /= masses.sum(axis=1, keepdims=True)  # this divisor converges faster, to the same optimum
        self.weights_ = shares @ weights / weights.sum()
        self.means_ = masses @ points
        scatters = []
        for share, mass, mean in zip(shares, masses, self.means_, strict=True):
            members = np.flatnonzero(share > 1e-4)  # most points are far from most components
            residuals = (points[members] - mean) * np.sqrt(mass[members, None])
            scatters.append(residuals.T @ residuals)
        own = (shares.sum(axis=1) / (shares.sum(axis=1) + self.shrinkage))[:, None, None]
        pooled = np.average(scatters, axis=0, weights=self.weights_)
        self._set_scales(own * scatters + (1 - own) * pooled + blur(self.means_))

    def _set_scales(self, scales: Array) -> None:
        self.scales_ = scales
        # Lower triangular, so the first m whitened coordinates belong to the first m of x alone.
        self.whiteners_ = np.tril(np.linalg.inv(np.linalg.cholesky(self.scales_)))

    def reordered(self, order: Array) -> Self:
        """The mixture of x[order], which can be conditioned on other coordinates."""
        other = copy(self)
        other.means_ = self.means_[:, order]
        other._set_scales(self.scales_[:, order][:, :, order])
        return other

    def distances(self, leading: Array) -> Array:
        """Squared Mahalanobis distances of points of which only the leading coordinates may be given."""
        size = leading.shape[1]
        whiteners = self.whiteners_[:, :size, :size]
        affine = np.concatenate([whiteners, -whiteners @ self.means_[:, :size, None]], axis=2)
        padded = np.ones((size + 1, len(leading)))
        padded[:size] = leading.T
        distances, whitened = np.empty((len(affine), len(leading))), np.empty((size, len(leading)))
        for matrix, row in zip(affine, distances, strict=True):
            np.matmul(matrix, padded, out=whitened)
            np.einsum("dn,dn->n", whitened, whitened, out=row)
        return distances

    def _log_terms(self, distances: Array, size: int) -> Array:
        """log πₖ tₖ of the marginal of the first `size` coordinates, from their `distances`."""
        power = (self.freedom + size) / 2
        constant = lgamma(power) - lgamma(self.freedom / 2) - size / 2 * np.log(np.pi * self.freedom)
        volumes = np.log(self.whiteners_.diagonal(axis1=1, axis2=2)[:, :size]).sum(axis=1)
        heights = np.log(self.weights_) + volumes + constant
        return heights[:, None] - power * np.log(1 + distances / self.freedom)

    def log_terms(self, leading: Array) -> Array:
        """log πₖ tₖ(x) for every component."""
        return self._log_terms(self.distances(leading), leading.shape[1])

    def log_density(self, leading: Array) -> Array:
        """log f(x), or the log of the marginal density if only leading coordinates are given."""
        return log_sum(self.log_terms(leading))

    def _given(self, leading: Array) -> tuple[Array, Array]:
        """Each component's probability given m leading coordinates, and ν + δ², on which its spread depends."""
        distances = self.distances(leading)
        logs = self._log_terms(distances, leading.shape[1])
        return np.exp(logs - log_sum(logs)), self.freedom + distances

    def _regression(self, component: int, leading: Array) -> tuple[Array, Array]:
        """A component's mean given the leading coordinates, and a root of the scale matrix that remains."""
        size, mean = leading.shape[1], self.means_[component]
        root = np.linalg.cholesky(self.scales_[component])
        slopes = root[:, :size] @ self.whiteners_[component, :size, :size]
        return mean + (leading - mean[:size]) @ slopes.T, root[:, size:]

    def moments(self, leading: Array) -> tuple[Array, Array]:
        """Mean and variance of every coordinate given the leading ones."""
        first, second = np.zeros((2, len(leading), self.means_.shape[1]))
        for component, (share, spread) in enumerate(zip(*self._given(leading), strict=True)):
            mean, root = self._regression(component, leading)
            variance = np.outer(spread / (self.freedom + leading.shape[1] - 2), (root**2).sum(axis=1))
            first += share[:, None] * mean
            second += share[:, None] * (variance + mean**2)
        return first, np.maximum(second - first**2, 0)

    def sample(self, leading: Array, rng: np.random.Generator) -> Array:
        """One draw for each row of m ≥ 0 leading coordinates: a t with ν + m degrees of freedom (Ding 2016)."""
        shares, spreads = self._given(leading)
        chosen = (shares.cumsum(axis=0)[:-1] < rng.random(len(leading))).sum(axis=0)
        draws = np.empty((len(leading), self.means_.shape[1]))
        for component in np.unique(chosen):
            rows = np.flatnonzero(chosen == component)
            mean, root = self._regression(component, leading[rows])
            spread = spreads[component, rows] / rng.chisquare(self.freedom + leading.shape[1], len(rows))
            noise = rng.standard_normal((len(rows), root.shape[1])) @ root.T
            draws[rows] = mean + np.sqrt(spread)[:, None] * noise
        return draws
