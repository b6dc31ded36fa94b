"""The model that both samplers draw from, for any covariates X and responses Y:

    yᵢ = B bᵀxᵢ + Φ wᵢ + εᵢ,    b[k] ~ N(0, K⁻¹),    wᵢ ~ N(0, diag S(ρ, σ_Z)),    εᵢ ~ N(0, σ²I)

Samplers work on θ = log(ρ, σ_Z, σ²), one row per state.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skinsim.core.spectra import Array
from skinsim.models.bvcm.bases import matern52_density

PUBLISHED_NOISE_PRIOR = (1.0, 1.0)


@dataclass(frozen=True)
class Problem:
    """Bases and priors."""

    splines: Array  # B
    penalty: Array  # K
    sines: Array  # Φ
    frequencies: Array  # ω
    length_scale_prior: tuple[float, float]  # ρ ~ Gamma(shape, rate)
    amplitude_prior: float  # σ_Z ~ HalfNormal(scale)
    noise_prior: tuple[float, float]  # σ² ~ InverseGamma(shape, scale)

    def weight_variances(self, theta: Array) -> Array:
        """S(ω) for each state."""
        return matern52_density(self.frequencies, np.exp(theta[..., 0, None]), np.exp(theta[..., 1, None]))

    def covariance(self, theta: Array) -> Array:
        """Σ = Φ diag(S) Φᵀ + σ²I: that of a record's residual Φw + ε, for one state."""
        return self.sines * self.weight_variances(theta) @ self.sines.T + np.exp(theta[2]) * np.eye(len(self.sines))

    def log_likelihood(self, theta: Array, residuals: Array) -> Array:
        """log N(e; 0, Σ) for each record's residual e."""
        lower = np.linalg.cholesky(self.covariance(theta))
        white = residuals @ np.linalg.inv(lower).T
        return -np.einsum("ij,ij->i", white, white) / 2 - np.log(np.sqrt(2 * np.pi) * np.diag(lower)).sum()

    def harmless_noise_prior(self, data: "Statistics") -> tuple[float, float]:
        """The published IG(1, 1) if that raises σ² by under 15%, or else IG(1, s) with an s that raises it by 1%.

        The posterior's scale is about s plus half the residual sum of squares that the sines cannot explain.
        """
        smooth = self.sines[:, :25]  # 31 sines would explain everything
        scatter = data.yy - data.xy.T @ np.linalg.solve(data.xx, data.xy)
        evidence = float(np.trace(scatter - smooth @ np.linalg.pinv(smooth) @ scatter)) / 2
        return PUBLISHED_NOISE_PRIOR if PUBLISHED_NOISE_PRIOR[1] < 0.15 * evidence else (1.0, max(evidence / 100, 1e-9))

    def log_prior(self, theta: Array) -> Array:
        """Log prior density of θ up to a constant, with the Jacobian of the logarithm."""
        length, amplitude, noise = theta.T
        return (
            (self.length_scale_prior[0] * length - self.length_scale_prior[1] * np.exp(length))
            + (amplitude - 0.5 * (np.exp(amplitude) / self.amplitude_prior) ** 2)
            - (self.noise_prior[0] * noise + self.noise_prior[1] * np.exp(-noise))
        )

    def first_guess(self, count: int, scatter: Array) -> Array:
        """A θ to start from, given the scatter matrix of `count` least-squares residuals."""
        inside = np.trace(self.sines @ np.linalg.pinv(self.sines) @ scatter)
        shape, scale = self.noise_prior
        noise = (scale + abs(np.trace(scatter) - inside) / 2) / (shape + count * len(scatter) / 2)
        amplitude = np.sqrt(abs(inside) / (count * len(scatter)) + noise)
        return np.log([self.length_scale_prior[0] / self.length_scale_prior[1], amplitude, noise])


class Statistics(NamedTuple):
    """All that the posterior needs of the data."""

    n: int
    xx: Array  # XᵀX
    xy: Array  # XᵀY
    yy: Array  # YᵀY


class Schedule(NamedTuple):
    """Each chain runs `tune` discarded iterations, then `draws`, of which every `thin`-th is kept."""

    chains: int
    tune: int
    draws: int
    thin: int


class Draws(NamedTuple):
    """A sampler's output."""

    theta: Array  # (chain, draw, 3)
    coefficients: Array  # b: (chain, draw, covariate, spline)
    acceptance: float  # share of Metropolis proposals accepted after tuning
