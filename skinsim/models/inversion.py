"""The parameters that bring a simulator closest to each measured spectrum, for all spectra at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skinsim.core.spectra import Array

PULL = 0.01  # squared points that it costs to move a parameter one SD of the simulated rows from its start
MOST_STEPS, TOLERANCE = 30, 1e-3
AT_ONCE = 512


class Model(Protocol):
    """Spectra at points of the unit cube, alone or with their slopes, shaped (row, parameter, band)."""

    def predict(self, warped: Array) -> Array: ...

    def linearise(self, warped: Array) -> tuple[Array, Array]: ...


def _squares(total: Array) -> tuple[Array, Array]:
    return total, np.ones_like(total)


@dataclass(frozen=True)
class Inverter:
    """Minimises |R(t) - y|² + (t - t₀)ᵀ P (t - t₀) over the unit cube, by Levenberg-Marquardt steps.

    The `penalty` P leaves what the spectrum cannot determine at t₀, which is `centre`, or else the start. Parameters
    that are `held` keep their start. A `loss` replaces the sum of squares by a function of it, with its derivative.
    """

    model: Model
    penalty: Array
    held: Array
    centre: Array | None = None
    loss: Callable[[Array], tuple[Array, Array]] = _squares
    tolerance: float = TOLERANCE

    def fit(self, targets: Array, starts: Array, steps: int = MOST_STEPS) -> Array:
        cuts = range(AT_ONCE, len(targets), AT_ONCE)
        blocks = zip(np.split(targets, cuts), np.split(starts, cuts), strict=True)
        return np.vstack([self._descend(*block, steps) for block in blocks])

    def _descend(self, targets: Array, starts: Array, steps: int) -> Array:
        best, rows = starts.copy(), np.arange(len(starts))  # `rows` are those still improving
        cost, gradient, curvature = self._quadratic(best, targets, starts)
        damping = np.full(len(starts), 1.0)
        for _ in range(steps):
            move, promise = self._step(best[rows], gradient[rows], curvature[rows], damping[rows])
            worthwhile = promise > self.tolerance * cost[rows] / (1 + damping[rows])
            rows, move = rows[worthwhile], move[worthwhile]
            if not len(rows):
                break
            trial = np.clip(best[rows] + move, 0, 1)
            outcome = self._quadratic(trial, targets[rows], starts[rows])
            better = outcome[0] < cost[rows]
            for kept, new in zip((best, cost, gradient, curvature), (trial, *outcome), strict=True):
                kept[rows[better]] = new[better]
            damping[rows] = np.where(better, damping[rows] / 5, np.maximum(damping[rows] * 8, 0.3))
        return best

    def _quadratic(self, warped: Array, targets: Array, starts: Array) -> tuple[Array, Array, Array]:
        """The cost, and half of its gradient and of its Gauss-Newton curvature."""
        spectra, slopes = self.model.linearise(warped)
        errors, away = spectra - targets, warped - (starts if self.centre is None else self.centre)
        (loss, weight), pull = self.loss((errors**2).sum(axis=1)), away @ self.penalty
        gradient = weight[:, None] * (slopes @ errors[:, :, None])[:, :, 0] + pull
        return loss + (pull * away).sum(axis=1), gradient, weight[:, None, None] * (slopes @ slopes.mT) + self.penalty

    def _step(self, warped: Array, gradient: Array, curvature: Array, damping: Array) -> tuple[Array, Array]:
        """A damped Newton step within the cube, and the fall in cost that it promises."""
        identity = np.eye(warped.shape[1])
        damped = curvature + damping[:, None, None] * identity
        stuck = self.held | ((warped <= 0) & (gradient > 0)) | ((warped >= 1) & (gradient < 0))
        move, rows = np.zeros_like(warped), np.arange(len(warped))
        for _ in range(3):  # a parameter that would leave the cube stops at its face, and the others make up for it
            system = np.where(stuck[rows, :, None], identity, damped[rows])
            wanted = np.linalg.solve(system, np.where(stuck, move, -gradient)[rows, :, None])[:, :, 0]
            move[rows] = np.clip(warped[rows] + wanted, 0, 1) - warped[rows]
            stopped = np.abs(move[rows] - wanted) > 1e-12
            stuck[rows] |= stopped
            rows = rows[stopped.any(axis=1)]
        return move, np.abs((gradient * move).sum(axis=1))
