"""A fast, smooth stand-in for a simulator, learnt from its table of parameters and spectra."""

from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist
from scipy.special import exprel
from sklearn.base import BaseEstimator

from skinsim.core.spectra import BLOCK, Array

CENTRES, TUNING_CENTRES, TUNING_ROWS, TUNING_STEPS = 700, 200, 1500, 50
RIDGES = 10.0 ** np.arange(-13, -3)  # per row
TUNING_RIDGE = 1e-9
MOST_BEND = 14.0  # a logarithmic scale over six decades
BEND_UNIT = 5.0  # makes a step in a bend count about as much as one in the metric


def warp(unit: Array, bends: Array) -> Array:
    """log(1 + (eᵇ - 1) u) / b, which maps 0-1 to itself: a logarithmic scale for b > 0, and linear as b → 0."""
    bends = np.where(np.abs(bends) < 1e-8, 1e-8, bends)
    return np.log1p(np.expm1(bends) * unit) / bends


def unwarp(warped: Array, bends: Array) -> Array:
    return warped * exprel(bends * warped) / exprel(bends)


def gaussian_kernel(points: Array, centres: Array) -> Array:
    exponents = cdist(points, centres, "sqeuclidean")
    exponents *= -0.5
    return np.exp(exponents, out=exponents)


def ridge_weights(gram: Array, moments: Array, ridge: float) -> Array:
    return cho_solve(cho_factor(gram + ridge * np.eye(len(gram)), check_finite=False), moments, check_finite=False)


class Emulator(BaseEstimator):
    """√R = mean + Σ_c w_c exp(-|(t - t_c) A|² / 2), where t is the warped parameters and t_c are some of the rows.

    The warps and the matrix A are learnt, so it finds each parameter's natural scale, ignores one that does
    nothing, and sees when two act only through their product. Every method but `fit` takes warped parameters.
    """

    def fit(self, unit: Array, values: Array) -> Self:
        """Learn from rows in random order: parameters from 0 to 1, and spectra in percent."""
        roots = np.sqrt(values.clip(0))
        self.mean_ = roots.mean(axis=0)
        roots = roots - self.mean_
        self.bends_, self.metric_ = _tune(unit[:TUNING_ROWS], roots[:TUNING_ROWS])
        points = warp(unit, self.bends_) @ self.metric_
        self.centres_ = points[: min(CENTRES, len(points) // 2)]

        # The last rows choose the ridge, which is what averages out a Monte Carlo simulator's noise.
        basis, spare = gaussian_kernel(points, self.centres_), len(points) // 8
        gram, moments = basis.T @ basis, basis.T @ roots
        others = gram - basis[-spare:].T @ basis[-spare:], moments - basis[-spare:].T @ roots[-spare:]
        ridges = RIDGES * len(points)
        errors = [np.std(basis[-spare:] @ ridge_weights(*others, ridge) - roots[-spare:]) for ridge in ridges]
        self.weights_ = ridge_weights(gram, moments, ridges[np.argmin(errors)])
        # With these, the same matrix product gives the roots and their derivatives.
        by_parameter = (self.centres_ @ self.metric_.T)[:, :, None] * self.weights_[:, None]
        self.slope_weights_ = np.concatenate([self.weights_[:, None], by_parameter], axis=1)
        return self

    def predict(self, warped: Array) -> Array:
        """Spectra in percent."""
        blocks = np.split(warped @ self.metric_, range(BLOCK, len(warped), BLOCK))
        return np.vstack(
            [(self.mean_ + gaussian_kernel(block, self.centres_) @ self.weights_) ** 2 for block in blocks]
        )

    def linearise(self, warped: Array) -> tuple[Array, Array]:
        """Spectra in percent, and their derivatives, shaped (row, parameter, band)."""
        points = warped @ self.metric_
        sums = gaussian_kernel(points, self.centres_) @ self.slope_weights_.reshape(len(self.centres_), -1)
        sums = sums.reshape(len(warped), *self.slope_weights_.shape[1:])
        roots = self.mean_ + sums[:, 0]
        slopes = sums[:, 1:] - (points @ self.metric_.T)[:, :, None] * sums[:, :1]
        return roots**2, 2 * roots[:, None] * slopes


def _tune(unit: Array, roots: Array) -> tuple[Array, Array]:
    """The bends and the metric that let a small emulator fit best, its weights being solved for at each step."""
    count, centres = unit.shape[1], min(TUNING_CENTRES, len(unit) // 4)
    ridge = TUNING_RIDGE * len(unit)

    def unpack(guess: Array) -> tuple[Array, Array]:
        return guess[:count] * BEND_UNIT, guess[count:].reshape(count, count)

    def loss(guess: Array) -> tuple[float, Array]:
        bends, metric = unpack(guess)
        warped = warp(unit, bends)
        points = warped @ metric
        basis = gaussian_kernel(points, points[:centres])
        weights = ridge_weights(basis.T @ basis, basis.T @ roots, ridge)
        errors = basis @ weights - roots
        total = (errors**2).sum() + ridge * (weights**2).sum() + 1e-12

        pulls = 2 * (errors @ weights.T) * basis / total  # on the distance from each row to each centre
        by_point = pulls @ points[:centres] - pulls.sum(axis=1)[:, None] * points
        by_point[:centres] += pulls.T @ points - pulls.sum(axis=0)[:, None] * points[:centres]
        bend_slopes = (warp(unit, bends + 1e-4) - warp(unit, bends - 1e-4)) / 2e-4
        by_bend = (by_point @ metric.T * bend_slopes).sum(axis=0)
        return np.log(total), np.append(BEND_UNIT * by_bend, warped.T @ by_point)

    levels = [np.unique(column) for column in unit.T]
    medians = np.clip([np.median(values) for values in levels], 1e-6, 1 - 1e-6)
    centring_bends = np.clip(2 * np.log(1 / medians - 1), -MOST_BEND, MOST_BEND)  # put each median at a half
    start = np.append(centring_bends / BEND_UNIT, np.eye(count) / 2)
    # A kernel narrower than a grid's spacing would fit its rows and nothing between them.
    sharpest = np.clip([len(values) - 1 for values in levels], 1, 10) / 2
    limits = np.append(np.full(count, MOST_BEND / BEND_UNIT), np.repeat(sharpest, count))
    bounds, options = Bounds(-limits, limits), {"maxfun": TUNING_STEPS}
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
