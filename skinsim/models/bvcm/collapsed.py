"""The collapsed Gibbs sampler: θ by Metropolis with b and w integrated out, then b exactly given θ.

Rotating the records by the eigenvectors of XᵀX (eigenvalues d) leaves n − p rows of pure residual,
Φw + ε, and one independent row per covariate, y = √d B b + Φw + ε. In a spline basis that makes both
BᵀB and K diagonal, b integrates out of such a row elementwise, leaving one M × M system for w.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from skinsim.core.spectra import Array
from skinsim.models.bvcm.problem import Draws, Problem, Schedule, Statistics

BATCH = 1000  # states evaluated at once, so that memory does not grow with the schedule
PROPOSAL_DF = 6  # polynomial tails dominate the posterior's, which makes the chain uniformly ergodic


class Marginal:
    """p(θ | Y) and p(b | θ, Y). Arrays keep the states on their last axis, where arithmetic is fastest."""

    def __init__(self, problem: Problem, data: Statistics) -> None:
        self.problem, self.n = problem, data.n
        self.d, self.rotation = np.linalg.eigh(data.xx)
        rows = self.rotation.T @ data.xy / np.sqrt(self.d)[:, None]
        self.scatter = data.yy - rows.T @ rows
        self.total_square = np.trace(data.yy)

        gram = problem.splines.T @ problem.splines
        self.gram, self.to_splines = eigh(gram, gram + problem.penalty)
        self.penalty = np.maximum(1 - self.gram, 0)
        curves, sines = problem.splines @ self.to_splines, problem.sines
        self.cross = sines.T @ curves
        self.cross_products = (self.cross[:, None] * self.cross).reshape(-1, len(gram))
        self.row_curves, self.row_sines = (rows @ curves)[..., None], (rows @ sines)[..., None]
        self.sine_gram, self.sine_scatter = sines.T @ sines, sines.T @ self.scatter @ sines

    def _systems(self, theta: Array) -> tuple[Array, Array, Array, Array]:
        """Precision of w in a residual row; per covariate row, that of b given w, and w's system."""
        noise, size = np.exp(theta[:, 2]), len(self.sine_gram)
        residual = self.sine_gram[..., None] / noise
        residual[range(size), range(size)] += 1 / self.problem.weight_variances(theta).T
        precision = np.outer(self.d, self.gram)[..., None] / noise + self.penalty[:, None]
        absorbed = self.d[:, None, None] / noise**2 / precision
        lower = _cholesky(residual - (self.cross_products @ absorbed).reshape(-1, *residual.shape))
        whitened = _solve_lower(lower, self.row_sines / noise - self.cross @ (absorbed * self.row_curves))
        return residual, precision, lower, whitened

    def log_density(self, theta: Array) -> Array:
        """log p(θ | Y) up to a constant."""
        residual, precision, lower, whitened = self._systems(theta)
        noise, residual_lower = np.exp(theta[:, 2]), _cholesky(residual)
        inverse_lower = _solve_lower(residual_lower, np.eye(len(residual))[..., None])
        scattered = np.tensordot(self.sine_scatter, inverse_lower, axes=1)
        square = (
            self.total_square / noise
            - np.einsum("ijs,ijs->s", scattered, inverse_lower) / noise**2
            - (self.d[:, None, None] * self.row_curves**2 / precision).sum(axis=(0, 1)) / noise**2
            - (whitened**2).sum(axis=(0, 1))
        )
        log_determinant = (
            self.n * (len(self.scatter) * theta[:, 2] + np.log(self.problem.weight_variances(theta)).sum(axis=1))
            + (self.n - len(self.d)) * _log_determinant(residual_lower)
            + _log_determinant(lower).sum(axis=0)
            + np.log(precision).sum(axis=(0, 1))
        )
        return self.problem.log_prior(theta) - (square + log_determinant) / 2

    def draw_coefficients(self, theta: Array, rng: np.random.Generator) -> Array:
        """One exact draw of b per state: each row's w from its marginal, then b given that w."""
        _, precision, lower, whitened = self._systems(theta)
        shifted = whitened + rng.standard_normal(whitened.shape)
        # Reversing both axes turns the upper-triangular transpose into a lower-triangular matrix.
        weights = _solve_lower(lower.swapaxes(1, 2)[:, ::-1, ::-1], shifted[:, ::-1])[:, ::-1]
        pull = np.sqrt(self.d)[:, None, None] * (self.row_curves - self.cross.T @ weights) / np.exp(theta[:, 2])
        rotated = (pull + np.sqrt(precision) * rng.standard_normal(precision.shape)) / precision
        return np.tensordot(self.rotation, self.to_splines @ rotated, axes=1).transpose(2, 0, 1)


def _cholesky(matrices: Array) -> Array:
    """Lower factors of (..., M, M, state) matrices. For thousands of small ones this beats LAPACK's loop."""
    lower = np.zeros_like(matrices)
    for j in range(matrices.shape[-2]):
        known = np.einsum("...iks,...ks->...is", lower[..., j:, :j, :], lower[..., j, :j, :])
        column = matrices[..., j:, j, :] - known
        lower[..., j:, j, :] = column / np.sqrt(column[..., :1, :])
    return lower


def _solve_lower(lower: Array, right: Array) -> Array:
    solution = np.empty((*right.shape[:-1], lower.shape[-1]))
    for j in range(right.shape[-2]):
        known = np.einsum("...ks,...ks->...s", lower[..., j, :j, :], solution[..., :j, :])
        solution[..., j, :] = (right[..., j, :] - known) / lower[..., j, j, :]
    return solution


def _log_determinant(lower: Array) -> Array:
    return 2 * np.log(np.einsum("...jjs->...js", lower)).sum(axis=-2)


def _in_batches(function: Callable[[Array], Array], theta: Array) -> Array:
    return np.concatenate([function(theta[start : start + BATCH]) for start in range(0, len(theta), BATCH)])


def _laplace(marginal: Marginal) -> tuple[Array, Array]:
    """Mode and inverse curvature of p(θ | Y). Derivatives come from one batch of central differences."""
    step = 2e-3
    stencil = step * np.array(list(product((-1, 0, 1), repeat=3)))

    @lru_cache(maxsize=1)
    def expansion(*theta: float) -> tuple[float, Array, Array]:
        cube = -marginal.log_density(theta + stencil).reshape(3, 3, 3)
        slopes = np.array(np.gradient(cube, step, edge_order=2))
        return (
            cube[1, 1, 1],
            slopes[:, 1, 1, 1],
            np.array(np.gradient(slopes, step, axis=(1, 2, 3)))[..., 1, 1, 1],
        )

    mode = minimize(
        lambda theta: expansion(*theta)[:2],
        marginal.problem.first_guess(marginal.n, marginal.scatter),
        jac=True,
        hess=lambda theta: expansion(*theta)[2],
        method="trust-exact",
        options={"gtol": 0.01 * np.sqrt(marginal.n), "max_trust_radius": 2},  # about 1% of a posterior SD
    )
    return mode.x, np.linalg.inv(mode.hess)


def _propose(
    marginal: Marginal, centre: Array, scale: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Student-t proposals and their log importance weights."""
    steps = rng.standard_normal((count, 3)) * np.sqrt(PROPOSAL_DF / rng.chisquare(PROPOSAL_DF, (count, 1)))
    theta = centre + steps @ np.linalg.cholesky(scale).T
    log_proposal = -(PROPOSAL_DF + 3) / 2 * np.log1p((steps**2).sum(axis=1) / PROPOSAL_DF)
    with np.errstate(all="ignore"):  # a proposal far enough out to overflow has no posterior mass
        log_weights = _in_batches(marginal.log_density, theta) - log_proposal
    return theta, np.where(np.isfinite(log_weights), log_weights, -np.inf)


def sample_collapsed(problem: Problem, data: Statistics, schedule: Schedule, rng: np.random.Generator) -> Draws:
    """Independence Metropolis (Tierney 1994): proposals ignore the state, so all are evaluated at once.

    Tuning iterations move the proposal from the Laplace approximation to the posterior's own mean and
    covariance, which matters when a small reference leaves the posterior skewed.
    """
    marginal = Marginal(problem, data)
    centre, scale = _laplace(marginal)
    if schedule.tune:
        theta, log_weights = _propose(marginal, centre, scale, schedule.chains * schedule.tune, rng)
        weights = np.exp(log_weights - log_weights.max())
        effective = weights.sum() ** 2 / (weights**2).sum()
        trust = effective / (effective + 30)  # a handful of tuning draws must not spoil the proposal
        centre = (1 - trust) * centre + trust * np.average(theta, axis=0, weights=weights)
        scale = (1 - trust) * scale + trust * np.cov(theta.T, aweights=weights, ddof=0)

    kept, moves = [], 0
    for _ in range(schedule.chains):
        theta, log_weights = _propose(marginal, centre, scale, schedule.draws + 1, rng)
        hurdles, heights = (log_weights + rng.exponential(size=len(theta))).tolist(), log_weights.tolist()
        state, path = 0, []
        for proposal in range(1, len(theta)):
            if hurdles[proposal] > heights[state]:
                state, moves = proposal, moves + 1
            path.append(state)
        kept.append(theta[path[schedule.thin - 1 :: schedule.thin]])
    coefficients = [_in_batches(lambda batch: marginal.draw_coefficients(batch, rng), chain) for chain in kept]
    return Draws(np.array(kept), np.array(coefficients), moves / (schedule.chains * schedule.draws))
