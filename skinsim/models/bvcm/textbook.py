"""The hybrid Gibbs sampler of the published analysis: b, w and σ² from their conditionals, then Metropolis.

It is correct but mixes slowly, because b and the records' weights w explain nearly the same thing.
"""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from tqdm import trange

from skinsim.core.spectra import Array
from skinsim.models.bvcm.problem import Draws, Problem, Schedule


def draw_gaussian(precision: Array, linear: Array, rng: np.random.Generator) -> Array:
    """One draw from N(P⁻¹h, P⁻¹) for each row h of `linear`."""
    upper = np.linalg.cholesky(precision).T
    noise = solve_triangular(upper, rng.standard_normal(linear.T.shape), check_finite=False)
    return (cho_solve((upper, False), linear.T, check_finite=False) + noise).T


def draw_weights(problem: Problem, theta: Array, residuals: Array, rng: np.random.Generator) -> Array:
    """w given θ and b, for each record's residual yᵢ − B bᵀxᵢ."""
    noise = np.exp(theta[2])
    precision = problem.sines.T @ problem.sines / noise + np.diag(1 / problem.weight_variances(theta))
    return draw_gaussian(precision, residuals @ problem.sines / noise, rng)


def _log_conditional(problem: Problem, theta: Array, weights_square: Array, n: int) -> float:
    variances = problem.weight_variances(theta)
    return float(problem.log_prior(theta) - (n * np.log(variances) + weights_square / variances).sum() / 2)


def _chain(problem: Problem, x: Array, y: Array, schedule: Schedule, rng: np.random.Generator) -> Draws:
    splines, (shape, scale) = problem.splines, problem.noise_prior
    gram, penalty = np.kron(x.T @ x, splines.T @ splines), np.kron(np.eye(x.shape[1]), problem.penalty)
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    theta = problem.first_guess(len(y), residuals.T @ residuals)
    deviations, step, moves, kept = np.zeros_like(y), 1 / np.sqrt(len(y)), 0, []
    for iteration in trange(1 - schedule.tune, schedule.draws + 1, desc="Textbook Gibbs", delay=5, leave=False):
        noise = np.exp(theta[2])
        linear = (x.T @ (y - deviations) @ splines).ravel() / noise
        coefficients = draw_gaussian(gram / noise + penalty, linear, rng).reshape(x.shape[1], -1)

        residuals = y - x @ (coefficients @ splines.T)
        weights = draw_weights(problem, theta, residuals, rng)
        deviations = weights @ problem.sines.T

        square = ((residuals - deviations) ** 2).sum()
        theta = np.append(theta[:2], np.log((scale + square / 2) / rng.gamma(shape + y.size / 2)))

        proposal = theta + np.append(step * rng.standard_normal(2), 0)
        old, new = (_log_conditional(problem, t, (weights**2).sum(axis=0), len(y)) for t in (theta, proposal))
        accepted = new - old > -rng.exponential()
        theta = proposal if accepted else theta

        if iteration <= 0:
            step *= np.exp(0.05 * (accepted - 0.3))  # tune towards 30% acceptance
        else:
            moves += accepted
            if iteration % schedule.thin == 0:
                kept.append((theta, coefficients))
    thetas, draws = zip(*kept, strict=True)
    return Draws(np.array(thetas), np.array(draws), moves / schedule.draws)


def sample_textbook(problem: Problem, x: Array, y: Array, schedule: Schedule, rng: np.random.Generator) -> Draws:
    """Run the chains one after another. Every iteration visits every record."""
    theta, coefficients, acceptance = zip(
        *(_chain(problem, x, y, schedule, rng) for _ in range(schedule.chains)), strict=True
    )
    return Draws(np.array(theta), np.array(coefficients), float(np.mean(acceptance)))
