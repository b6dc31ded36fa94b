"""A mixture of multivariate Student-t distributions: the density behind the filter and the generator."""

from collections.abc import Callable
from copy import copy
from math import lgamma
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.core.spectra import Array

type Blur = Callable[[Array], Array]


def log_sum(logs: Array) -> Array:
    """log Σ exp over the first axis, without the overhead that SciPy's has on every small block."""
    peak = logs.max(axis=0)
    return peak + np.log(np.exp(logs - peak).sum(axis=0))


class StudentMixture(BaseEstimator):
    """f(x) = Σₖ πₖ t(x; μₖ, Σₖ, ν), fitted by `n_steps` of EM with ν = `freedom` held fixed.

    Each Σₖ is shrunk towards the pooled scatter as if by `shrinkage` further points. Arrays with one
    entry per component and point are shaped (component, point).
    """

    def __init__(self, freedom: float = 10.0, shrinkage: float = 5.0, n_steps: int = 10) -> None:
        self.freedom = freedom
        self.shrinkage = shrinkage
        self.n_steps = n_steps

    def fit(self, points: Array, labels: Array, weights: Array, blur: Blur) -> Self:
        """Start from the partition `labels`. `blur` maps the means to a covariance added to each Σₖ."""
        shares = (np.unique(labels)[:, None] == labels).astype(float)
        self._maximise(points, shares, np.ones_like(shares), weights, blur)
        for _ in range(self.n_steps):
            shares, spreads = self._posterior(points)
            alive = shares.sum(axis=1) > 0.5
            self._maximise(points, shares[alive], spreads[alive], weights, blur)
        return self

    def _maximise(self, points: Array, shares: Array, spreads: Array, weights: Array, blur: Blur) -> None:
        masses = shares * weights / spreads  # a t discounts distant points
        masses /= masses.sum(axis=1, keepdims=True)
        self.weights_, means, scatters = shares @ weights / weights.sum(), masses @ points, []
        for share, mass, mean in zip(shares, masses, means, strict=True):
            members = np.flatnonzero(share > 1e-4)  # most points are far from most components
            residuals = (points[members] - mean) * np.sqrt(mass[members, None])
            scatters.append(residuals.T @ residuals)
        counts, pooled = shares.sum(axis=1)[:, None, None], np.average(scatters, 0, self.weights_)
        self._place(means, (counts * scatters + self.shrinkage * pooled) / (counts + self.shrinkage) + blur(means))

    def _place(self, means: Array, scales: Array) -> Self:
        self.means_, self.scales_, self.factors_ = means, scales, np.linalg.cholesky(scales)
        self.whiteners_ = np.linalg.inv(self.factors_)
        return self

    def marginal(self, columns: Array) -> Self:
        """The mixture of x[columns], in that order."""
        return copy(self)._place(self.means_[:, columns], self.scales_[:, columns][:, :, columns])

    def distances(self, points: Array) -> Array:
        """Squared Mahalanobis distances δ² = |L⁻¹(x - μ)|², where Σ = LLᵀ."""
        distances = np.empty((len(self.means_), len(points)))
        for component, (mean, whitener) in enumerate(zip(self.means_, self.whiteners_, strict=True)):
            whitened = points @ whitener.T
            whitened -= whitener @ mean
            distances[component] = np.einsum("ij,ij->i", whitened, whitened)
        return distances

    def log_terms(self, distances: Array) -> Array:
        """log πₖ t(x; μₖ, Σₖ, ν) from the `distances` of x."""
        size = self.means_.shape[1]
        power = (self.freedom + size) / 2
        constant = lgamma(power) - lgamma(self.freedom / 2) - size / 2 * np.log(np.pi * self.freedom)
        heights = np.log(self.weights_) - np.log(self.factors_.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return (heights + constant)[:, None] - power * np.log(1 + distances / self.freedom)

    def log_density(self, points: Array) -> Array:
        """log f(x)."""
        return log_sum(self.log_terms(self.distances(points)))

    def _posterior(self, points: Array) -> tuple[Array, Array]:
        """Each component's probability given the point, and ν + δ²."""
        distances = self.distances(points)
        logs = self.log_terms(distances)
        return np.exp(logs - log_sum(logs)), self.freedom + distances

    def _regression(self, component: int, leading: Array) -> tuple[Array, Array]:
        """A component's mean given the leading coordinates, and a factor of the scale matrix that remains."""
        size, mean, factor = leading.shape[1], self.means_[component], self.factors_[component]
        slopes = factor[:, :size] @ np.linalg.inv(factor[:size, :size])
        return mean + (leading - mean[:size]) @ slopes.T, factor[:, size:]

    def sample(self, leading: Array, rng: np.random.Generator) -> Array:
        """One draw for each row of m ≥ 0 leading coordinates.

        Given them, a component is a t with ν + m degrees of freedom and its scale times (ν + δ²) / (ν + m).
        """
        shares, spreads = self.marginal(np.arange(leading.shape[1]))._posterior(leading)
        chosen = (shares.cumsum(axis=0)[:-1] < rng.random(len(leading))).sum(axis=0)
        draws = np.empty((len(leading), self.means_.shape[1]))
        for component in np.unique(chosen):
            rows = np.flatnonzero(chosen == component)
            mean, factor = self._regression(component, leading[rows])
            spread = spreads[component, rows] / rng.chisquare(self.freedom + leading.shape[1], len(rows))
            noise = rng.standard_normal((len(rows), factor.shape[1])) @ factor.T
            draws[rows] = mean + np.sqrt(spread)[:, None] * noise
        return draws
