"""Gaussian-process regression in one variable, with a noise variance that changes along it.

The mean and the log noise variance are each a straight line plus a squared-exponential GP, and are
fitted in turn. Both GPs use the sine basis of `bvcm.bases`, so the cost is linear in the records.
"""

from typing import NamedTuple

import numpy as np

from skinsim.core.spectra import Array
from skinsim.models.bvcm.bases import sine_basis, sine_frequencies

SIZE, BOUNDARY = 46, 3.5  # for inputs scaled to [-1, 1]; enough for the length scales below
LENGTH_SCALES, AMPLITUDES = (0.25, 0.5, 1.0), (0.03, 0.1, 0.3, 1.0)  # the marginal likelihood chooses
LINE_VARIANCE = 100.0  # a vague prior for standardised responses
ROUNDS = 6


class Posterior(NamedTuple):
    """The basis weights' posterior, and the kernel that gave it."""

    mean: Array
    covariance: Array
    length_scale: float
    amplitude: float


def features(points: Array) -> Array:
    """A line's two terms and the sines. Far from the data, the GP is held at its last value."""
    sines = sine_basis(np.clip(points, -BOUNDARY / 2, BOUNDARY / 2), SIZE, BOUNDARY)
    return np.column_stack([np.ones(len(points)), points, sines])


def regress(design: Array, response: Array, noise: Array) -> Posterior:
    """GP regression with known noise variances, under the kernel of highest marginal likelihood."""
    kernels = np.array([(length, amplitude) for length in LENGTH_SCALES for amplitude in AMPLITUDES])
    length, amplitude = kernels.T[..., None]
    decay = np.exp(-((length * sine_frequencies(SIZE, BOUNDARY)) ** 2) / 2)
    line = np.full((len(kernels), 2), LINE_VARIANCE)
    scales = np.sqrt(np.hstack([line, amplitude**2 * np.sqrt(2 * np.pi) * length * decay]))

    weighted = design / np.sqrt(noise)[:, None]
    precisions = scales[:, :, None] * (weighted.T @ weighted) * scales[:, None] + np.eye(SIZE + 2)
    linear = scales * (design.T @ (response / noise))
    means = np.linalg.solve(precisions, linear[..., None])[..., 0]
    best = np.argmax((means * linear).sum(axis=1) - np.linalg.slogdet(precisions).logabsdet)
    covariance = np.outer(scales[best], scales[best]) * np.linalg.inv(precisions[best])
    return Posterior(scales[best] * means[best], covariance, *kernels[best])


def predictive(x: Array, y: Array, grid: Array) -> tuple[Array, Array]:
    """Mean and SD, noise included, of a new y at each point of `grid`."""
    middle, half_range = (x.max() + x.min()) / 2, np.ptp(x) / 2 or 1.0
    centre, spread = y.mean(), y.std() or 1.0
    standardised = (y - centre) / spread
    # Measured values repeat, and the records at one x enter only through their count, mean and variance.
    points, point, counts = np.unique(x, return_inverse=True, return_counts=True)
    response = np.bincount(point, standardised) / counts
    scatter = np.bincount(point, (standardised - response[point]) ** 2) / counts
    design, at_grid = features((points - middle) / half_range), features((grid - middle) / half_range)

    line = design[point, :2]
    residuals = standardised - line @ np.linalg.lstsq(line, standardised)[0]
    log_noise = np.full(len(points), np.log(residuals.var() + 1e-8))
    for _ in range(ROUNDS):
        curve = regress(design, response, np.exp(log_noise) / counts)
        uncertainty = ((design @ curve.covariance) * design).sum(axis=1)
        squares = scatter + (response - design @ curve.mean) ** 2 + uncertainty
        # One Fisher-scoring step for the log variance of a Gaussian: its working response has variance 2.
        # An outlier would make that step overshoot, so it is capped; the fixed point stays the same.
        working = log_noise + squares / np.exp(log_noise) - 1
        variance = regress(design, working, 2 / counts)
        log_noise += np.minimum(design @ variance.mean - log_noise, 2)

    noise = np.exp(np.clip(at_grid @ variance.mean, log_noise.min(), log_noise.max()))
    uncertainty = ((at_grid @ curve.covariance) * at_grid).sum(axis=1)
    return centre + spread * at_grid @ curve.mean, spread * np.sqrt(uncertainty + noise)
