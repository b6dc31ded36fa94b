"""A fast, smooth stand-in for a simulator, learnt from its table of parameters and spectra."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import Bounds, minimize
from scipy.special import exprel

from skinsim.core.spectra import BLOCK, Array
from skinsim.simulators.conventions import converted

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
    """exp(-|p - c|² / 2), with the exponents from one matrix product."""
    left = np.column_stack([points, np.ones(len(points)), -(points**2).sum(axis=1) / 2])
    exponents = left @ np.vstack([centres.T, -(centres**2).sum(axis=1) / 2, np.ones(len(centres))])
    return np.exp(exponents, out=exponents)


def ridge_weights(gram: Array, moments: Array, ridge: float) -> Array:
    return cho_solve(cho_factor(gram + ridge * np.eye(len(gram)), check_finite=False), moments, check_finite=False)


def kernel_sums(points: Array, centres: Array, weights: Array) -> Array:
    blocks = np.split(points, range(BLOCK, len(points), BLOCK))
    return np.vstack([gaussian_kernel(block, centres) @ weights for block in blocks])


@dataclass(frozen=True)
class Emulator:
    """√R = mean + Σ_c w_c exp(-|(t - t_c) A|² / 2), where t is the warped parameters and t_c are some of the rows.

    The warps and the matrix A are learnt, so it finds each parameter's natural scale, ignores one that does
    nothing, and sees when two act only through their product. Its spectra get the `surface` and the `passband`.
    """

    bends: Array
    metric: Array
    centres: Array
    mean: Array
    weights: Array  # by centre: those of the roots, and then those that give the derivative by each parameter
    surface: float = 0.0
    passband: float = 0.0

    @classmethod
    def of(cls, unit: Array, values: Array, like: "Emulator | None" = None) -> "Emulator":
        """Learn from rows in random order: parameters from 0 to 1, and spectra in percent. `like` spares tuning."""
        roots = np.sqrt(values.clip(0))
        roots = roots - (mean := roots.mean(axis=0))
        bends, metric = (like.bends, like.metric) if like else _tune(unit[:TUNING_ROWS], roots[:TUNING_ROWS])
        points = warp(unit, bends) @ metric
        centres = points[: min(CENTRES, len(points) // 2)]

        # The last rows choose the ridge, which is what averages out a Monte Carlo simulator's noise.
        basis, spare = gaussian_kernel(points, centres), len(points) // 8
        gram, moments = basis.T @ basis, basis.T @ roots
        others = gram - basis[-spare:].T @ basis[-spare:], moments - basis[-spare:].T @ roots[-spare:]
        ridges = RIDGES * len(points)
        errors = [np.std(basis[-spare:] @ ridge_weights(*others, ridge) - roots[-spare:]) for ridge in ridges]
        weights = ridge_weights(gram, moments, ridges[np.argmin(errors)])[:, None]
        return cls(bends, metric, centres, mean, np.hstack([weights, (centres @ metric.T)[:, :, None] * weights]))

    def predict(self, warped: Array) -> Array:
        """Spectra in percent."""
        roots = self.mean + kernel_sums(warped @ self.metric, self.centres, self.weights[:, 0])
        return converted(roots**2, self.surface, self.passband)

    def linearise(self, warped: Array) -> tuple[Array, Array]:
        """Spectra in percent, and their derivatives, shaped (row, parameter, band)."""
        points = warped @ self.metric
        sums = kernel_sums(points, self.centres, self.weights.reshape(len(self.centres), -1))
        sums = sums.reshape(len(warped), *self.weights.shape[1:])
        roots = self.mean + sums[:, 0]
        slopes = 2 * roots[:, None] * (sums[:, 1:] - (points @ self.metric.T)[:, :, None] * sums[:, :1])
        return converted(roots**2, self.surface, self.passband), converted(slopes, 0, self.passband)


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
    sharpest = np.clip([len(values) - 1 for values in levels], 1, 20) / 4
    limits = np.append(np.full(count, MOST_BEND / BEND_UNIT), np.repeat(sharpest, count))
    bounds, options = Bounds(-limits, limits), {"maxfun": TUNING_STEPS}
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
